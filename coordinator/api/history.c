#include "coordinator/api/history.h"

#include <event2/event.h>
#include <stdlib.h>

#include "common/base/clock.h"

enum { INTERVAL_SECONDS = 5, MAX_SAMPLES = 720 };

typedef struct {
    int64_t at_ms;
    uint64_t polls, polls_failed, runs, deliveries_failed;
    int64_t lag_p50_us, lag_p99_us;
} Sample;

struct StatsHistory {
    const Meters *meters;
    struct event *timer;
    Meters previous;
    size_t taken;
    Sample ring[MAX_SAMPLES];
};

uint64_t history_poll_total(const Meters *meters) {
    uint64_t total = 0;
    for (size_t outcome = 0; outcome < POLL_OUTCOME_COUNT; outcome++)
        total += meters->polls[outcome];
    return total;
}

static const Value *milliseconds(Arena *arena, int64_t us) {
    return value_double(arena, (double)us / 1000);
}

const Value *history_quantile_ms(Arena *arena, const Histogram *histogram, double quantile) {
    return milliseconds(arena, histogram_quantile_us(histogram, quantile));
}

static Histogram histogram_since(const Histogram *now, const Histogram *before) {
    Histogram change = {.count = now->count - before->count,
                        .sum_us = now->sum_us - before->sum_us};
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        change.buckets[i] = now->buckets[i] - before->buckets[i];
    return change;
}

static void take_sample(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    StatsHistory *history = context;
    const Meters *now = history->meters, *before = &history->previous;
    Histogram lag = histogram_since(&now->schedule_lag, &before->schedule_lag);
    histogram_merge(&lag, &now->waiting_lag);
    history->ring[history->taken++ % MAX_SAMPLES] = (Sample){
        .at_ms = clock_now().wall_ms,
        .polls = history_poll_total(now) - history_poll_total(before),
        .polls_failed = now->polls[POLL_OUTCOME_FAILED] - before->polls[POLL_OUTCOME_FAILED],
        .runs = now->runs_created - before->runs_created,
        .deliveries_failed = now->deliveries_failed - before->deliveries_failed,
        .lag_p50_us = histogram_quantile_us(&lag, 0.5),
        .lag_p99_us = histogram_quantile_us(&lag, 0.99),
    };
    history->previous = *now;
}

StatsHistory *history_new(struct event_base *loop, const Meters *meters) {
    StatsHistory *history = mem_alloc(sizeof(*history));
    history->meters = meters;
    history->timer = event_new(loop, -1, EV_PERSIST, take_sample, history);
    event_add(history->timer, &(struct timeval){.tv_sec = INTERVAL_SECONDS});
    return history;
}

void history_destroy(StatsHistory **history) {
    if (!*history)
        return;
    event_free((*history)->timer);
    free(*history);
    *history = NULL;
}

static const Value *describe_sample(const Sample *sample, Arena *arena) {
    char at[CLOCK_TEXT_SIZE];
    Value *out = value_map(arena);
    value_set_text(arena, out, "at", clock_format(sample->at_ms, at));
    value_set_int(arena, out, "polls", (int64_t)sample->polls);
    value_set_int(arena, out, "polls_failed", (int64_t)sample->polls_failed);
    value_set_int(arena, out, "runs", (int64_t)sample->runs);
    value_set_int(arena, out, "deliveries_failed", (int64_t)sample->deliveries_failed);
    value_set(arena, out, "lag_p50_ms", milliseconds(arena, sample->lag_p50_us));
    value_set(arena, out, "lag_p99_ms", milliseconds(arena, sample->lag_p99_us));
    return out;
}

const Value *history_describe(const StatsHistory *history, Arena *arena) {
    Value *samples = value_list(arena);
    const size_t taken = history ? history->taken : 0;
    for (size_t i = taken > MAX_SAMPLES ? taken - MAX_SAMPLES : 0; i < taken; i++)
        value_push(arena, samples, describe_sample(&history->ring[i % MAX_SAMPLES], arena));
    Value *out = value_map(arena);
    value_set_int(arena, out, "interval_s", INTERVAL_SECONDS);
    value_set(arena, out, "samples", samples);
    return out;
}
