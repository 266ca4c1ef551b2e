/* A workflow as the engine holds it, and its record in the store.
 *
 * Any part may read a workflow. Each group of fields is written only by the part that it is named
 * for, which calls event_save when it changes one that is stored. Stored times are on the wall
 * clock, and 0 for never. */
#pragma once

#include "common/base/heap.h"
#include "coordinator/config/config.h"
#include "coordinator/engine/workflow_state.h"
#include "coordinator/gate/subscription.h"
#include "coordinator/schedule/slowing.h"
#include "coordinator/store/store.h"
#include "proto/standing.h"

enum { RECENT_POLLS = 10 };

typedef struct {
    uint32_t at_s, items, fired;
    uint32_t duration_ms : 30, outcome : 2; /* the second is a PollOutcome */
} RecentPoll;

typedef struct {
    /* Stored. A time is when that last happened, for as long as it is shown. */
    char *warnings, *moved_to;
    int64_t missed_ms, gap_ms, reused_ms;
    uint64_t missed;
    uint8_t growth; /* polls at which the deferred items grew */
    /* What the meters have of it. */
    uint8_t shown;
    uint64_t deferred;
} Remarks;

typedef struct {
    uint64_t basis; /* stands for what was polled */
    Slowing slowing;
} IntervalState;

struct Workflow {
    /* The registry's. paused and removed_ms are stored. */
    const WorkflowSpec *spec;
    int64_t removed_ms;
    uint32_t slot;
    bool paused;

    struct {
        uint8_t reconnects;
    } streams;

    struct {
        bool wanted;       /* its feed may have a callback */
        bool names_no_hub; /* stored: as its feed was last parsed */
    } websub;
    struct CallbackUser *callback_user; /* websub's too; NULL unless there is a callback */

    SubscriptionState subscription; /* the gate's; stored */

    struct { /* all stored */
        char *last_error, *hint;
        int64_t last_item_ms;
        int64_t not_before_ms; /* by a backoff or Retry-After */
        uint32_t failures;
        bool disabled;
    } health;

    struct {
        HeapNode node;
        int64_t due_ms;
        struct PoolLine *line; /* where its timer is, or was last; NULL before that */
        uint8_t standing;      /* a Standing; stored */
        bool hastened;         /* the source has had news since its last poll was sent */
        bool was_pushed;       /* it had when that poll was sent */
    } timers;

    struct {
        struct Task *own; /* the poll or stream under way */
        uint32_t extra_count;
        uint16_t took_ds; /* tenths of a second that the source took over its last poll */
        uint8_t crashes;  /* of workers that held its poll, in a row */
        bool refused;     /* its last poll was, for a rate limit */
    } tasks;

    struct {                 /* poll_log's */
        int64_t last_ms;     /* stored */
        int64_t complete_ms; /* stored: when the last complete read with poll.since began */
        RecentPoll recent[RECENT_POLLS]; /* the newest first; at_s is 0 where there is none */
        char **errors;                   /* beside recent, once a poll has failed; see poll_log.c */
    } polls;

    IntervalState *interval; /* poll_interval's; stored; NULL without `max_every` */

    Remarks *remarks; /* NULL until it has had any */

    struct {
        bool changed;
        uint32_t place;   /* in the event's list, from 1 */
        int64_t saved_ms; /* monotonic */
    } events;
};

void workflow_destroy(Workflow **workflow);
WorkflowState workflow_state(const Workflow *workflow);
/* All zeros if it has none. */
const Remarks *workflow_remarks(const Workflow *workflow);

void workflow_save(Store *store, const char *name, Workflow *workflow);
void workflow_delete(Store *store, const char *name);
/* These give a workflow with no spec, or NULL if there is no record. */
Workflow *workflow_load(Store *store, const char *name);
Workflow *workflow_decode(Store *store, Str record);
