/* When a workflow is next due. Times are on the monotonic clock. */
#pragma once

#include "common/base/counter_map.h"
#include "coordinator/config/config.h"

/* Spreads the workflows that are due at once, so that a big config takes its interval to start. */
typedef struct {
    int64_t from_ms, passed_us;
    size_t count;     /* of workflows to be spread */
    CounterMap given; /* by fetch key: its time after from_ms, plus 1 */
} Pacer;

/* Those with one fetch key, unless it is 0, get one time. */
int64_t timing_pace(Pacer *pacer, uint64_t key, int64_t every_ms);
void timing_pacer_free(Pacer *pacer);
/* When to wake for a poll: a little after it is due, so that many polls share a wake-up. */
int64_t timing_wake(int64_t due_ms, int64_t every_ms);
/* When the poll after one that started at start_ms is due. A workflow's ticks lie every_ms apart,
 * and one of them at phase_ms. A poll that was off its ticks is followed by at most two shorter
 * waits, and never by a longer one, unless it took longer itself. Missed ticks become one. */
int64_t timing_next_tick(int64_t phase_ms, int64_t start_ms, int64_t now_ms, int64_t every_ms);
/* The wait after so many failures in a row: doubled for each, less some jitter, up to limit_ms,
 * and never below base_ms. */
int64_t timing_backoff(int64_t base_ms, int64_t limit_ms, uint32_t failures, uint64_t random);
