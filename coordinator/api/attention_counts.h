/* How much of each kind of trouble there is now, for stats and metrics. */
#pragma once

#include "coordinator/api/caller_stats.h"

typedef struct {
    uint64_t by_kind[ATTENTION_KIND_COUNT];
} AttentionCounts;

AttentionCounts attention_count(Call *call, const CallerStats *stats);
/* Gives [{kind, count}], without the kinds of which there is none. */
const Value *attention_describe(const AttentionCounts *counts, Arena *arena);
