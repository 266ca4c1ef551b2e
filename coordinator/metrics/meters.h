/* What the coordinator has counted since it started. A zeroed struct is ready for use. */
#pragma once

#include "common/base/base.h"
#include "coordinator/metrics/attention.h"

enum { HISTOGRAM_BUCKETS = 96 };

/* Of microseconds, in buckets that are each at most a quarter wider than the last. */
typedef struct {
    uint64_t buckets[HISTOGRAM_BUCKETS];
    uint64_t count, sum_us;
} Histogram;

void histogram_add(Histogram *histogram, int64_t us);
void histogram_merge(Histogram *into, const Histogram *from);
/* A bucket's inclusive upper end. The last bucket has none, and gives INT64_MAX. */
int64_t histogram_bound_us(size_t bucket);
/* 0 if it is empty. */
int64_t histogram_quantile_us(const Histogram *histogram, double quantile);

typedef enum {
    POLL_OUTCOME_READ,
    POLL_OUTCOME_UNCHANGED,
    POLL_OUTCOME_NOT_MODIFIED,
    POLL_OUTCOME_FAILED,
    POLL_OUTCOME_COUNT
} PollOutcome;

const char *poll_outcome_name(PollOutcome outcome);

/* Of channels and origins, as things stand. */
typedef struct {
    uint64_t resting, down, waiting;
    int64_t oldest_ms; /* how long the oldest step has waited */
} LaneMeters;

typedef enum {
    CALLBACK_PENDING,
    CALLBACK_ACTIVE,
    CALLBACK_FAILING,
    CALLBACK_STATE_COUNT
} CallbackState;
typedef enum {
    HUB_PUSH_ACCEPTED,
    HUB_PUSH_BAD_SIGNATURE,
    HUB_PUSH_GONE,
    HUB_PUSH_OUTCOME_COUNT
} HubPushOutcome;

const char *callback_state_name(CallbackState state);
const char *hub_push_outcome_name(HubPushOutcome outcome);

typedef struct {
    uint64_t callbacks[CALLBACK_STATE_COUNT]; /* as things stand */
    uint64_t pushes[HUB_PUSH_OUTCOME_COUNT], failures;
} WebsubMeters;

typedef struct {
    uint64_t polls[POLL_OUTCOME_COUNT];
    uint64_t runs_created, deliveries_ok, deliveries_failed, workers_lost;
    uint64_t polls_put_back; /* to make room for others */
    uint64_t items_missed, gaps;
    Histogram poll_time, delivery_time, schedule_lag, sync_time;
    /* As things stand, not since the start. A new engine's parts set theirs afresh. */
    Histogram waiting_lag; /* of the polls that are due and not yet sent */
    int64_t longest_wait_ms;
    uint64_t attention[ATTENTION_KIND_COUNT];
    uint64_t items_deferred;
    LaneMeters lanes;
    WebsubMeters websub;
} Meters;
