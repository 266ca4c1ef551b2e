/* Health, stats and workers. All but readiness answer while the store is broken. */
#include "common/base/log_queue.h"
#include "coordinator/api/attention_counts.h"
#include "coordinator/api/cluster_status.h"
#include "coordinator/api/routes.h"
#include "coordinator/api/state.h"

static void answer_ok(Call *call) {
    call_answer(call, STATUS_OK, "application/json", STR("{\"ok\":true}\n"));
}

void route_health(Call *call) {
    answer_ok(call);
}

void route_ready(Call *call) {
    if (cluster_status_follows(call)) {
        answer_ok(call);
        return;
    }
    const Engine *engine = call_engine(call);
    if (!engine)
        return;
    const StoreStatus *store = call->host->stats(call->host->context).store;
    if (store->room.level != STORE_ROOM_ENOUGH)
        call_refuse(call, STATUS_UNAVAILABLE, NULL, "%s", store->troubles[STORE_TROUBLE_ROOM]);
    else if (engine_worker_count(engine) == 0)
        call_refuse(call, STATUS_UNAVAILABLE, "Start a picket-worker, or run with --workers.",
                    "no worker is present");
    else
        answer_ok(call);
}

/* A worker's counts are of all workflows, and its key and pool are the operator's business. Here
 * and below, a count that clients can rely on to be there is 0 for a token with a prefix. */
static const Value *describe_workers(Call *call) {
    static const char *const for_anyone[] = {"name", "version", "local", "draining"};
    static const char *const counts[] = {"workflows", "in_flight", "polls"};
    Arena *arena = &call->arena;
    Engine *engine = call_engine_if_up(call);
    const Value *all = engine ? engine_describe_workers(engine, arena) : value_list(arena);
    if (!*call->prefix)
        return all;
    Value *list = value_list(arena);
    for (size_t i = 0; i < value_count(all); i++) {
        Value *worker = value_map(arena);
        for (size_t at = 0; at < COUNT_OF(for_anyone); at++)
            value_set(arena, worker, for_anyone[at], value_get(value_at(all, i), for_anyone[at]));
        for (size_t at = 0; at < COUNT_OF(counts); at++)
            value_set_int(arena, worker, counts[at], 0);
        value_push(arena, list, worker);
    }
    return list;
}

static const Value *describe_workflow_counts(Arena *arena, const uint64_t *counts) {
    uint64_t total = 0;
    for (WorkflowState state = 0; state < WORKFLOW_STATE_COUNT; state++)
        total += counts[state];
    Value *out = value_map(arena);
    value_set_int(arena, out, "total", (int64_t)total);
    for (WorkflowState state = 0; state < WORKFLOW_STATE_COUNT; state++)
        value_set_int(arena, out, workflow_state_name(state), (int64_t)counts[state]);
    return out;
}

static const Value *describe_run_counts(Arena *arena, const RunCounts *counts) {
    Value *out = value_map(arena);
    for (RunState state = 0; state < RUN_STATE_COUNT; state++)
        value_set_int(arena, out, run_state_name(state), (int64_t)counts->by_state[state]);
    return out;
}

static const Value *describe_polls(Arena *arena, const Meters *meters, bool whole) {
    Value *out = value_map(arena);
    static const Meters none;
    const Meters *ended = whole ? meters : &none;
    value_set_int(arena, out, "total", (int64_t)history_poll_total(ended));
    value_set_int(arena, out, "not_modified", (int64_t)ended->polls[POLL_OUTCOME_NOT_MODIFIED]);
    value_set_int(arena, out, "failed", (int64_t)ended->polls[POLL_OUTCOME_FAILED]);
    value_set_int(arena, out, "waiting", (int64_t)meters->waiting_lag.count);
    value_set_int(arena, out, "put_back", (int64_t)ended->polls_put_back);
    return out;
}

static const Value *describe_lag(Arena *arena, const Meters *meters) {
    Histogram lag = meters->schedule_lag;
    histogram_merge(&lag, &meters->waiting_lag);
    Value *out = value_map(arena);
    value_set(arena, out, "p50", history_quantile_ms(arena, &lag, 0.5));
    value_set(arena, out, "p99", history_quantile_ms(arena, &lag, 0.99));
    value_set_int(arena, out, "longest_wait", meters->longest_wait_ms);
    return out;
}

/* The causes of the store's troubles name paths and workflows. */
static const Value *describe_store(Call *call, const StoreStatus *status) {
    Arena *arena = &call->arena;
    const Value *all =
        store_status_describe(status, call->host->store_failure(call->host->context), arena);
    if (!*call->prefix)
        return all;
    Value *out = value_map(arena);
    value_set_int(arena, out, "bytes", 0);
    if (value_get(all, "error"))
        value_set_text(arena, out, "error", "the store is unavailable or full");
    value_set(arena, out, "warnings", value_list(arena));
    return out;
}

void route_stats(Call *call) {
    Arena *arena = &call->arena;
    const CallerStats seen = caller_stats(call);
    const Meters *meters = seen.meters;
    const HostStats host = seen.host;
    const bool whole = !*call->prefix;

    Value *stats = value_map(arena);
    value_set_text(arena, stats, "version", PICKET_VERSION);
    value_set_int(arena, stats, "uptime_s", host.uptime_ms / SECOND_MS);
    const AttentionCounts attention = attention_count(call, &seen);
    value_set(arena, stats, "attention", attention_describe(&attention, arena));
    value_set(arena, stats, "workflows", describe_workflow_counts(arena, host.workflows));
    value_set(arena, stats, "polls", describe_polls(arena, meters, whole));
    value_set(arena, stats, "runs", describe_run_counts(arena, &host.runs));
    value_set_int(arena, stats, "discarded", whole ? (int64_t)host.runs.discarded : 0);
    value_set(arena, stats, "schedule_lag_ms", describe_lag(arena, meters));
    if (whole)
        value_set_int(arena, stats, "log_lines_dropped", (int64_t)log_queue_dropped());
    value_set(arena, stats, "workers", describe_workers(call));
    value_set(arena, stats, "store", describe_store(call, host.store));
    call_answer_json(call, STATUS_OK, stats);
}

void route_stats_history(Call *call) {
    call_answer_json(call, STATUS_OK,
                     history_describe(*call->prefix ? NULL : call->api->history, &call->arena));
}

/* The worker whose name comes first among those after the given one. A fleet is small. */
static const Value *worker_after(const Value *workers, const char *after) {
    const Value *first = NULL;
    for (size_t i = 0; i < value_count(workers); i++) {
        const char *name = value_get_text(value_at(workers, i), "name");
        if (strcmp(name, after) > 0 && (!first || strcmp(name, value_get_text(first, "name")) < 0))
            first = value_at(workers, i);
    }
    return first;
}

void route_workers(Call *call) {
    Arena *arena = &call->arena;
    Error err = {0};
    size_t limit = 0;
    if (call_page_limit(call, &limit, &err) < 0) {
        call_fail(call, &err);
        return;
    }
    const Value *all = describe_workers(call);
    const char *after = str_of(call_parameter(call, "after")).data;
    const Value *worker = worker_after(all, after);
    Value *workers = value_list(arena);
    while (worker && value_count(workers) < limit) {
        value_push(arena, workers, worker);
        after = value_get_text(worker, "name");
        worker = worker_after(all, after);
    }
    Value *page = value_map(arena);
    value_set(arena, page, "workers", workers);
    value_set_text(arena, page, "next", worker ? after : NULL);
    call_answer_json(call, STATUS_OK, page);
}
