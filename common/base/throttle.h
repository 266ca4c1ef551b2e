/* Shares a loop's time, where the cost of a piece of work is known only once it is done.
 *
 * A party that holds the loop for longer than a slice is marked as costly. All who are marked then
 * wait three times as long, so together they get a quarter of the loop at most. */
#pragma once

#include "common/base/counter_map.h"

enum { SLICE_US = 10000 };

/* The CPU time of the calling thread, to within 0.2ms. It stands at 0 until work_clock_start, so
 * that a simulation is never sliced by time, and repeats exactly. */
int64_t work_clock_us(void);
void work_clock_start(void);

/* A zeroed one is ready for use. */
typedef struct {
    CounterMap costly;
    int64_t rest_until_ms;
} Throttle;

void throttle_free(Throttle *throttle);
/* The party has been served since the work clock read began_us, which was at about now_ms. */
void throttle_note(Throttle *throttle, const char *party, int64_t began_us, int64_t now_ms);
bool throttle_is_costly(const Throttle *throttle, const char *party);
/* Whether the party has to wait for rest_until_ms. */
bool throttle_holds(const Throttle *throttle, const char *party, int64_t now_ms);
