#include "coordinator/api/attention_counts.h"

#include "coordinator/api/cluster_status.h"

AttentionCounts attention_count(Call *call, const CallerStats *stats) {
    const HostStats *host = &stats->host;
    const Engine *engine = call_engine_if_up(call);
    AttentionCounts counts;
    memcpy(counts.by_kind, stats->meters->attention, sizeof counts.by_kind);
    counts.by_kind[ATTENTION_FAILING] = host->workflows[WORKFLOW_FAILING];
    counts.by_kind[ATTENTION_DISABLED] = host->workflows[WORKFLOW_DISABLED];
    counts.by_kind[ATTENTION_RUNS_FAILED] = host->runs.by_state[RUN_FAILED];
    counts.by_kind[ATTENTION_RUNS_HELD] = host->runs.by_state[RUN_HELD];
    counts.by_kind[ATTENTION_NO_WORKER] = engine && engine_worker_count(engine) == 0;
    counts.by_kind[ATTENTION_STORE] += !engine && !cluster_status_follows(call);
    return counts;
}

const Value *attention_describe(const AttentionCounts *counts, Arena *arena) {
    Value *list = value_list(arena);
    for (AttentionKind kind = 0; kind < ATTENTION_KIND_COUNT; kind++) {
        if (counts->by_kind[kind] == 0)
            continue;
        Value *entry = value_map(arena);
        value_set_text(arena, entry, "kind", attention_kind_name(kind));
        value_set_int(arena, entry, "count", (int64_t)counts->by_kind[kind]);
        value_push(arena, list, entry);
    }
    return list;
}
