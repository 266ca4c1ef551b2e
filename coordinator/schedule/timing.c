#include "coordinator/schedule/timing.h"

enum { WIDEST_GAP_US = 2000, WAKES_AN_INTERVAL = 12, WIDEST_WAKE_MS = 50, JITTER_PART = 6 };

int64_t timing_pace(Pacer *pacer, uint64_t key, int64_t every_ms) {
    const uint32_t given = key ? counter_map_get(&pacer->given, key) : 0;
    if (given)
        return pacer->from_ms + given - 1;
    const int64_t passed_ms = pacer->passed_us / 1000;
    const int64_t gap_us = every_ms * 1000 / (int64_t)(pacer->count ? pacer->count : 1);
    pacer->passed_us += gap_us > 0 && gap_us < WIDEST_GAP_US ? gap_us : WIDEST_GAP_US;
    if (key)
        counter_map_set(&pacer->given, key, (uint32_t)passed_ms + 1);
    return pacer->from_ms + passed_ms;
}

void timing_pacer_free(Pacer *pacer) {
    counter_map_free(&pacer->given);
}

int64_t timing_wake(int64_t due_ms, int64_t every_ms) {
    int64_t step_ms = every_ms / WAKES_AN_INTERVAL;
    if (step_ms > WIDEST_WAKE_MS)
        step_ms = WIDEST_WAKE_MS;
    return step_ms > 1 ? (due_ms + step_ms - 1) / step_ms * step_ms : due_ms;
}

/* A poll must not be followed by the next at once. If the next tick is too near, and the one after
 * it too far, the poll goes halfway between them: with ticks at 0, 60 and 120, one at 50 is
 * followed by 90 and 120. The least wait is under a half, so that the one at 90 may be a little
 * late. */
int64_t timing_next_tick(int64_t phase_ms, int64_t start_ms, int64_t now_ms, int64_t every_ms) {
    const int64_t rested_ms = start_ms + (every_ms * 2 + 4) / 5, latest_ms = start_ms + every_ms;
    const int64_t earliest_ms = rested_ms > now_ms ? rested_ms : now_ms;
    const int64_t tick_ms =
        earliest_ms + ((phase_ms - earliest_ms) % every_ms + every_ms) % every_ms;
    if (tick_ms <= latest_ms || now_ms > latest_ms)
        return tick_ms;
    const int64_t halfway_ms = tick_ms - every_ms / 2;
    return halfway_ms >= earliest_ms && halfway_ms <= latest_ms ? halfway_ms : latest_ms;
}

int64_t timing_backoff(int64_t base_ms, int64_t limit_ms, uint32_t failures, uint64_t random) {
    int64_t wait_ms = base_ms;
    for (uint32_t i = 0; i < failures && wait_ms < limit_ms; i++)
        wait_ms *= 2;
    if (wait_ms > limit_ms)
        wait_ms = limit_ms;
    wait_ms -= (int64_t)(random % (uint64_t)(wait_ms / JITTER_PART + 1));
    return wait_ms > base_ms ? wait_ms : base_ms;
}
