/* `max_every`: how long a quiet source is left between polls. Times are on the wall clock. */
#pragma once

#include "common/base/clock.h"

typedef struct {
    int64_t every_ms, max_every_ms;
} SlowingRule;

/* What the polls of one source have shown. It is zeroed before the first. */
typedef struct {
    int64_t answered_ms; /* the last poll that did not fail */
    int64_t changed_ms;  /* the last that found a change or left a backlog; else the first */
    int64_t usual_ms;    /* between changes; 0 before the first */
    int64_t fresh_ms, ttl_ms;
    int64_t window; /* see SlowingPoll */
    /* The shortest time in which the window has been replaced, or 0; and when that was. */
    int64_t turnover_ms, turned_ms;
    int64_t lap_ms, lap_items; /* since when arrivals have been counted toward the next turnover */
} Slowing;

typedef struct {
    int64_t at_ms;
    bool failed, changed;
    bool backlog; /* work is left for the next poll, or may be */
    int64_t fresh_ms;
    bool was_read; /* the body was parsed, and so the rest is known */
    int64_t ttl_ms;
    /* How many items the source lists, if new ones may push old ones out; else 0. */
    int64_t window;
    int64_t arrivals;             /* those of them that are new */
    int64_t oldest_ms, newest_ms; /* of their dates, if all were seen; else 0 */
} SlowingPoll;

/* Gives whether it has learnt something that the passing of time does not tell. */
bool slowing_note(Slowing *slowing, SlowingRule rule, const SlowingPoll *poll);
/* The interval after a poll at at_ms, which was the last of so many failures in a row. It is
 * `every` times a power of two, or else the last multiple of `every` within `max_every`. So a
 * slowed workflow's ticks are among those that it had, and it still meets others on its URL. */
int64_t slowing_interval_ms(const Slowing *slowing, SlowingRule rule, int64_t at_ms,
                            uint32_t failures);
