/* Prometheus text. Every label has a fixed set of values, so the number of series is fixed too. */
#include <inttypes.h>

#include "common/base/log_queue.h"
#include "coordinator/api/attention_counts.h"
#include "coordinator/api/cluster_status.h"
#include "coordinator/api/routes.h"

/* One in this many of a histogram's bounds becomes a series. */
enum { BUCKET_STRIDE = 4 };

static void add_family(Buf *out, const char *name, const char *type, const char *help) {
    buf_printf(out, "# HELP picket_%s %s\n# TYPE picket_%s %s\n", name, help, name, type);
}

static void add_single(Buf *out, const char *name, const char *type, const char *help,
                       uint64_t value) {
    add_family(out, name, type, help);
    buf_printf(out, "picket_%s %" PRIu64 "\n", name, value);
}

static void add_labelled(Buf *out, const char *name, const char *label, const char *label_value,
                         uint64_t value) {
    buf_printf(out, "picket_%s{%s=\"%s\"} %" PRIu64 "\n", name, label, label_value, value);
}

static void add_histogram(Buf *out, const char *name, const char *help,
                          const Histogram *histogram) {
    add_family(out, name, "histogram", help);
    uint64_t within = 0;
    for (size_t bucket = 0; bucket + 1 < HISTOGRAM_BUCKETS; bucket++) {
        within += histogram->buckets[bucket];
        if (bucket % BUCKET_STRIDE == 0)
            buf_printf(out, "picket_%s_bucket{le=\"%.10g\"} %" PRIu64 "\n", name,
                       (double)histogram_bound_us(bucket) / 1e6, within);
    }
    buf_printf(out, "picket_%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", name, histogram->count);
    buf_printf(out, "picket_%s_sum %.6f\n", name, (double)histogram->sum_us / 1e6);
    buf_printf(out, "picket_%s_count %" PRIu64 "\n", name, histogram->count);
}

/* The gauges that can be told for the names under a prefix. */
static void add_states(Buf *out, const CallerStats *seen) {
    const Meters *meters = seen->meters;
    add_family(out, "workflows", "gauge", "Workflows by state.");
    for (WorkflowState state = 0; state < WORKFLOW_STATE_COUNT; state++)
        add_labelled(out, "workflows", "state", workflow_state_name(state),
                     seen->host.workflows[state]);
    add_single(out, "polls_waiting", "gauge", "Polls that are due and not yet sent.",
               meters->waiting_lag.count);
    add_single(out, "longest_wait_seconds", "gauge", "How long the oldest of those has waited.",
               (uint64_t)(meters->longest_wait_ms / SECOND_MS));
    add_family(out, "runs", "gauge", "Stored runs by state.");
    for (RunState state = 0; state < RUN_STATE_COUNT; state++)
        add_labelled(out, "runs", "state", run_state_name(state), seen->host.runs.by_state[state]);
    add_single(out, "items_deferred", "gauge", "Items that wait for a later poll.",
               meters->items_deferred);
}

static void add_polls(Buf *out, const Meters *meters) {
    add_family(out, "polls_total", "counter", "Finished polls by outcome.");
    for (PollOutcome outcome = 0; outcome < POLL_OUTCOME_COUNT; outcome++)
        add_labelled(out, "polls_total", "outcome", poll_outcome_name(outcome),
                     meters->polls[outcome]);
    add_histogram(out, "poll_duration_seconds", "How long polls took.", &meters->poll_time);
    add_histogram(out, "schedule_lag_seconds", "How long after they were due polls were sent.",
                  &meters->schedule_lag);
    add_single(out, "polls_put_back_total", "counter",
               "Polls that gave way to others, and were queued again.", meters->polls_put_back);
}

static void add_runs(Buf *out, const Meters *meters, const RunCounts *runs) {
    add_single(out, "runs_created_total", "counter", "Runs created.", meters->runs_created);
    add_single(out, "items_discarded_total", "counter", "Items that MapOrDiscard dropped.",
               runs->discarded);
    add_single(out, "items_missed_total", "counter", "Items that were read and could not be kept.",
               meters->items_missed);
    add_single(out, "gaps_total", "counter",
               "Reads of a feed with no item in common with the last.", meters->gaps);
    add_family(out, "deliveries_total", "counter", "Attempts at a step's effect, by outcome.");
    add_labelled(out, "deliveries_total", "outcome", "ok", meters->deliveries_ok);
    add_labelled(out, "deliveries_total", "outcome", "failed", meters->deliveries_failed);
    add_histogram(out, "delivery_duration_seconds", "How long attempts at a step's effect took.",
                  &meters->delivery_time);
}

static void add_store_care(Buf *out, const HostStats *host) {
    const StoreStatus *store = host->store;
    const int64_t age_ms =
        store->backup_ms ? clock_now().wall_ms - store->backup_ms : host->uptime_ms;
    add_single(out, "store_losses_total", "counter", "Runs and writes that damage has cost.",
               store->losses);
    add_single(out, "backup_age_seconds", "gauge",
               "Age of the last backup, or the uptime while none is known.",
               (uint64_t)(age_ms > 0 ? age_ms / SECOND_MS : 0));
    add_single(out, "backup_interval_seconds", "gauge",
               "Time between scheduled backups; 0 if there are none.",
               (uint64_t)((store->backup_every_ms + SECOND_MS - 1) / SECOND_MS));
}

static void add_lanes(Buf *out, const LaneMeters *lanes) {
    add_family(out, "lanes", "gauge", "Channels and origins that are resting or down.");
    add_labelled(out, "lanes", "state", "resting", lanes->resting);
    add_labelled(out, "lanes", "state", "down", lanes->down);
    add_single(out, "lane_steps", "gauge", "Steps that are in line, being sent or due a retry.",
               lanes->waiting);
    add_single(out, "lane_oldest_seconds", "gauge", "How long the oldest of those has waited.",
               (uint64_t)(lanes->oldest_ms / SECOND_MS));
}

static void add_websub(Buf *out, const WebsubMeters *websub) {
    add_family(out, "websub_callbacks", "gauge", "Feeds that name a WebSub hub, by state.");
    for (CallbackState state = 0; state < CALLBACK_STATE_COUNT; state++)
        add_labelled(out, "websub_callbacks", "state", callback_state_name(state),
                     websub->callbacks[state]);
    add_family(out, "websub_pushes_total", "counter", "Pushes from hubs, by outcome.");
    for (HubPushOutcome outcome = 0; outcome < HUB_PUSH_OUTCOME_COUNT; outcome++)
        add_labelled(out, "websub_pushes_total", "outcome", hub_push_outcome_name(outcome),
                     websub->pushes[outcome]);
    add_single(out, "websub_failures_total", "counter",
               "Requests to hubs that failed, were denied or were never verified.",
               websub->failures);
}

static void add_machinery(Buf *out, const Meters *meters, const HostStats *host,
                          const Engine *engine, bool follows) {
    add_family(out, "build_info", "gauge", "Always 1, with the coordinator's version.");
    add_labelled(out, "build_info", "version", PICKET_VERSION, 1);
    add_single(out, "uptime_seconds", "gauge", "Time since the coordinator started.",
               (uint64_t)(host->uptime_ms / SECOND_MS));
    add_single(out, "workers", "gauge", "Workers present.",
               engine ? engine_worker_count(engine) : 0);
    add_single(out, "workers_lost_total", "counter", "Workers that died or went silent.",
               meters->workers_lost);
    add_single(out, "log_lines_dropped_total", "counter",
               "Lines that the log's reader was too slow for.", log_queue_dropped());
    add_single(out, "store_up", "gauge", "1 while the store can be read and written, else 0.",
               engine || follows);
    add_single(out, "store_bytes", "gauge", "Size of the store on disk.", host->store->bytes);
    add_store_care(out, host);
    add_histogram(out, "store_sync_duration_seconds", "How long synced writes took.",
                  &meters->sync_time);
}

static void add_attention(Buf *out, const AttentionCounts *counts) {
    add_family(out, "attention", "gauge", "What needs a person, by kind.");
    for (AttentionKind kind = 0; kind < ATTENTION_KIND_COUNT; kind++)
        add_labelled(out, "attention", "kind", attention_kind_name(kind), counts->by_kind[kind]);
}

void route_metrics(Call *call) {
    static const char media_type[] = "text/plain; version=0.0.4; charset=utf-8";
    const CallerStats seen = caller_stats(call);
    const HostStats host = seen.host;
    CLEANUP(buf_free) Buf text = {0};
    const AttentionCounts attention = attention_count(call, &seen);
    add_attention(&text, &attention);
    add_states(&text, &seen);
    if (*call->prefix) {
        call_answer(call, STATUS_OK, media_type, buf_str(&text));
        return;
    }
    add_polls(&text, call->host->meters);
    add_runs(&text, call->host->meters, &host.runs);
    add_lanes(&text, &call->host->meters->lanes);
    add_websub(&text, &call->host->meters->websub);
    add_machinery(&text, call->host->meters, &host, call_engine_if_up(call),
                  cluster_status_follows(call));
    cluster_status_add_metrics(&text, call);
    call_answer(call, STATUS_OK, media_type, buf_str(&text));
}
