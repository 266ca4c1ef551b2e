/* The last hour of polls, runs and lag, for the dashboard's plots. */
#pragma once

#include "common/json/value.h"
#include "coordinator/metrics/meters.h"

struct event_base;
typedef struct StatsHistory StatsHistory;

/* Borrows meters, and samples them on loop. */
StatsHistory *history_new(struct event_base *loop, const Meters *meters);
void history_destroy(StatsHistory **history);
/* Gives {interval_s, samples: [{at, polls, polls_failed, runs, deliveries_failed, lag_p50_ms,
 * lag_p99_ms}]}, oldest first. A sample covers the interval that ends at its time. With
 * NULL for history there are none. */
const Value *history_describe(const StatsHistory *history, Arena *arena);

/* A quantile in milliseconds, to the microsecond. */
const Value *history_quantile_ms(Arena *arena, const Histogram *histogram, double quantile);
uint64_t history_poll_total(const Meters *meters);
