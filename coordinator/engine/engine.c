/* Wires the parts together, and turns what the edge brings into events. */
#include "coordinator/engine/engine_edge.h"

#include "common/base/log.h"
#include "coordinator/config/layers.h"
#include "coordinator/delivery/deliveries.h"
#include "coordinator/engine/audit_log.h"
#include "coordinator/engine/config_versions.h"
#include "coordinator/engine/lane_watch.h"
#include "coordinator/engine/lifecycle.h"
#include "coordinator/engine/polls.h"
#include "coordinator/engine/remarks.h"
#include "coordinator/engine/starts.h"
#include "coordinator/engine/streams.h"
#include "coordinator/engine/waiting.h"
#include "coordinator/store/steady.h"

#include <inttypes.h>
#include <stdlib.h>

struct Engine {
    Parts parts;
    PoolLine *lines;
    Starts *starts;
    Deliveries *deliveries;
    LaneWatch lane_watch;
    EngineIo io;
    uint64_t random;
    Effect runs_changed;
    bool runs_changed_queued, runs_changed_again;
    int64_t chores_ms;
};

const Parts *engine_parts(const Engine *engine) {
    return &engine->parts;
}

static void perform(void *context, const Action *action) {
    Engine *engine = context;
    deliveries_add(engine->deliveries, action, event_now(engine->parts.events));
}

static void withdraw(void *context, uint64_t ticket) {
    deliveries_withdraw(((Engine *)context)->deliveries, ticket);
}

static size_t room_for(void *context, JobNeeds needs) {
    return deliveries_room(((Engine *)context)->deliveries, needs);
}

static Stranded why_stranded(void *context, JobNeeds needs) {
    return deliveries_why_stranded(((Engine *)context)->deliveries, needs);
}

static void announce_runs(Effect *effect, bool synced) {
    Engine *engine = CONTAINER_OF(effect, Engine, runs_changed);
    engine->runs_changed_queued = synced && engine->runs_changed_again;
    engine->runs_changed_again = false;
    if (engine->runs_changed_queued)
        sync_queue_add(events_effects(engine->parts.events), effect);
    if (synced)
        engine->io.runs_changed(engine->io.context);
}

static void on_run_changed(void *context, const char *workflow, uint64_t run, RunState state,
                           const char *reason) {
    Engine *engine = context;
    const Parts *parts = &engine->parts;
    if (state == RUN_FAILED)
        log_error(workflow, "run %" PRIu64 " failed: %s", run, reason ? reason : "");
    /* While runs are being loaded there is no Runs to ask yet. */
    if (parts->runs)
        alerts_note_run(parts->alerts, parts->runs, workflow, state, reason,
                        event_now(parts->events));
    if (!engine->runs_changed_queued)
        sync_queue_add(events_effects(parts->events), &engine->runs_changed);
    engine->runs_changed_again = engine->runs_changed_queued;
    engine->runs_changed_queued = true;
}

static void on_delivered(void *context, uint64_t ticket, const Outcome *outcome, Now now) {
    const Parts *parts = engine_parts(context);
    /* The next step of its run or its lane waits for this. */
    event_hurry_sync(parts->events);
    if (ticket & ALERT_TICKET)
        alerts_outcome(parts->alerts, ticket, outcome, now);
    else
        runs_outcome(parts->runs, ticket, outcome, now);
}

static void write_file(void *context, const Channel *channel, uint64_t id, Str line) {
    Engine *engine = context;
    engine->io.write_file(engine->io.context, channel, id, line);
}

static bool send_frame(void *context, Str address, Str frame) {
    Engine *engine = context;
    return engine->io.send(engine->io.context, address, frame);
}

static void on_fleet_changed(void *context, bool lost) {
    Engine *engine = context;
    const Parts *parts = &engine->parts;
    parts->meters->workers_lost += lost;
    registry_note_workers_changed(parts->registry);
    lanes_workers_changed(runs_lanes(parts->runs));
    health_note_workers(parts->health, fleet_working_count(parts->fleet));
}

static void on_due(void *context, Workflow *workflow) {
    if (trigger_is_polled(workflow->spec->trigger))
        polls_start_due(engine_parts(context), workflow);
    else
        streams_start_due(engine_parts(context), workflow);
}

Engine *engine_new(Store *store, const Config *layers, Meters *meters, EngineIo io, uint64_t seed,
                   Now now) {
    const Config *config = config_of_file(layers);
    Engine *engine = mem_alloc(sizeof *engine);
    *engine =
        (Engine){.io = io, .random = hash_mix(seed, 0), .runs_changed.release = announce_runs};
    Parts *parts = &engine->parts;
    *parts = (Parts){store,
                     meters,
                     catalog_new(layers),
                     events_new(store, now),
                     .random = &engine->random,
                     .offload_diff = io.offload_diff,
                     .edge = io.context};
    Events *events = parts->events;
    event_begin(events, now);
    parts->fleet = fleet_new((FleetIo){send_frame, on_fleet_changed, engine},
                             hash_next_random(parts->random) >> 2);
    fleet_set_policy(parts->fleet, config->policy_json);
    engine->deliveries = deliveries_new(parts->fleet, events_effects(events), meters,
                                        (DeliveriesIo){on_delivered, write_file, engine},
                                        hash_next_random(parts->random));
    const Performer performer = {perform, withdraw, engine, room_for, why_stranded};
    parts->alerts = alerts_new(store, parts->catalog, performer, now);
    parts->runs = runs_new(store, parts->catalog, (RunsHandler){performer, on_run_changed}, now);
    parts->registry =
        registry_new(events, parts->fleet, config_total(layers), hash_next_random(parts->random));
    parts->health = health_new(events, parts->catalog, parts->registry, parts->alerts);
    engine->lines = pool_lines_new(events, parts->fleet);
    parts->timers = timers_new(events, parts->registry, engine->lines);
    parts->tasks = tasks_new(events, meters, parts->fleet, parts->registry, parts->timers,
                             engine->lines, config);
    engine->starts = starts_new(events, engine->lines, parts->timers, parts->tasks, on_due, engine);
    parts->websub =
        websub_new(events, meters, parts->fleet, parts->tasks, config, hash_mix(seed, 1));
    lifecycle_load(parts, layers);
    config_versions_add(store, config, false, now);
    if (meters->attention[ATTENTION_RELOAD_REFUSED] == 0)
        alerts_clear(parts->alerts, ALERT_RELOAD_REFUSED, NULL, now);
    event_end(events);
    return engine;
}

void engine_destroy(Engine **engine) {
    Engine *self = *engine;
    if (!self)
        return;
    Parts *parts = &self->parts;
    event_begin(parts->events, events_last_time(parts->events));
    tasks_stop(parts->tasks, true);
    event_end(parts->events);
    events_abandon(parts->events);
    websub_destroy(&parts->websub);
    runs_destroy(&parts->runs);
    alerts_destroy(&parts->alerts);
    deliveries_destroy(&self->deliveries);
    fleet_destroy(&parts->fleet);
    free(self->starts);
    tasks_destroy(&parts->tasks);
    free(parts->timers);
    pool_lines_destroy(&self->lines);
    free(parts->health);
    registry_destroy(&parts->registry);
    events_destroy(&parts->events);
    catalog_destroy(&parts->catalog);
    free(self);
    *engine = NULL;
}

Value *engine_configure(Engine *engine, const Config *layers, Arena *arena, Now now) {
    const Config *config = config_of_file(layers);
    const Parts *parts = &engine->parts;
    /* Runs point into the old config until they are told of the new one. */
    const Config *old = config_retain(catalog_config(parts->catalog));
    event_begin(parts->events, now);
    const uint64_t version = config_versions_add(parts->store, config, true, now);
    tasks_configure(parts->tasks, config);
    websub_configure(parts->websub, config);
    fleet_set_policy(parts->fleet, config->policy_json);
    Value *report = lifecycle_reload(parts, layers, arena);
    value_set_int(arena, report, "version", (int64_t)version);
    alerts_configure(parts->alerts);
    runs_configure(parts->runs, now);
    event_end(parts->events);
    config_release(old);
    return report;
}

void engine_alert(Engine *engine, AlertKind kind, const char *subject, const char *detail,
                  Now now) {
    event_begin(engine->parts.events, now);
    if (detail)
        alerts_raise(engine->parts.alerts, kind, subject, detail, now);
    else
        alerts_clear(engine->parts.alerts, kind, subject, now);
    event_end(engine->parts.events);
}

void engine_receive(Engine *engine, const Peer *peer, Str frame, Now now) {
    event_begin(engine->parts.events, now);
    fleet_receive(engine->parts.fleet, peer, frame, now);
    event_end(engine->parts.events);
}

void engine_file_written(Engine *engine, const uint64_t *tickets, size_t count,
                         const Outcome *outcome, Now now) {
    event_begin(engine->parts.events, now);
    for (size_t i = 0; i < count; i++)
        deliveries_file_written(engine->deliveries, tickets[i], outcome, now);
    event_end(engine->parts.events);
}

/* The stages of a tick. Each gives the time at which it next has work. */
typedef int64_t TickStage(Engine *engine, Now now);

static int64_t tick_fleet(Engine *engine, Now now) {
    fleet_tick(engine->parts.fleet, now);
    registry_balance(engine->parts.registry);
    return NEVER_MS;
}

static int64_t tick_tasks(Engine *engine, Now now) {
    (void)now;
    return starts_tick(engine->starts);
}

static int64_t tick_websub(Engine *engine, Now now) {
    (void)now;
    return websub_tick(engine->parts.websub);
}

static int64_t tick_chores(Engine *engine, Now now) {
    const Parts *parts = &engine->parts;
    if (now.mono_ms >= engine->chores_ms) {
        engine->chores_ms = now.mono_ms + SECOND_MS;
        health_check(parts->health);
        timers_follow_clock(parts->timers);
        waiting_survey(parts);
        remarks_check(parts);
        steady_save(parts->store, now);
        config_versions_expire(parts->store, catalog_config(parts->catalog)->keep_runs_ms, now);
        audit_log_expire(parts->store, catalog_config(parts->catalog)->keep_runs_ms, now);
        registry_expire(parts->registry, catalog_config(parts->catalog)->keep_runs_ms);
    }
    return engine->chores_ms;
}

static int64_t tick_reclaim(Engine *engine, Now now) {
    return registry_reclaim(engine->parts.registry) ? now.mono_ms : NEVER_MS;
}

static int64_t tick_runs(Engine *engine, Now now) {
    return runs_tick(engine->parts.runs, now);
}

static int64_t tick_lanes(Engine *engine, Now now) {
    return lane_watch_tick(&engine->lane_watch, &engine->parts, engine->deliveries, now);
}

static int64_t tick_alerts(Engine *engine, Now now) {
    return alerts_tick(engine->parts.alerts, now);
}

static int64_t tick_deliveries(Engine *engine, Now now) {
    if (!tasks_are_stopping(engine->parts.tasks))
        deliveries_tick(engine->deliveries, now);
    return NEVER_MS;
}

/* A stage is an event of its own, as its scans must see what the one before wrote. */
static int64_t run_stage(Engine *engine, TickStage *stage, Now now) {
    event_begin(engine->parts.events, now);
    const int64_t next_ms = stage(engine, now);
    event_end(engine->parts.events);
    return next_ms;
}

int64_t engine_tick(Engine *engine, Now now) {
    static TickStage *const new_work[] = {tick_chores, tick_reclaim, tick_runs, tick_lanes,
                                          tick_alerts};
    const Parts *parts = &engine->parts;
    if (store_failure(parts->store))
        return NEVER_MS;
    run_stage(engine, tick_fleet, now);
    int64_t next_ms = websub_is_in_use(parts->websub) && !tasks_are_stopping(parts->tasks)
                          ? run_stage(engine, tick_websub, now)
                          : NEVER_MS;
    next_ms = int64_min(next_ms, run_stage(engine, tick_tasks, now));
    for (size_t i = 0; i < COUNT_OF(new_work) && !tasks_are_stopping(parts->tasks); i++)
        next_ms = int64_min(next_ms, run_stage(engine, new_work[i], now));
    events_release(parts->events);
    next_ms = int64_min(next_ms, run_stage(engine, tick_deliveries, now));
    if (store_failure(parts->store))
        return NEVER_MS;
    next_ms = int64_min(next_ms, fleet_flush(parts->fleet, now));
    next_ms = int64_min(next_ms, events_end_wait(parts->events, now));
    return events_have_ready(parts->events) ? now.mono_ms : next_ms;
}

bool engine_wants_sync(const Engine *engine) {
    return events_want_sync(engine->parts.events);
}

bool engine_has_worker(const Engine *engine, const char *name) {
    return fleet_find_local(engine->parts.fleet, str_of(name)) != NULL;
}

void engine_worker_exited(Engine *engine, const char *name, Now now) {
    Fleet *fleet = engine->parts.fleet;
    event_begin(engine->parts.events, now);
    Worker *worker = fleet_find_local(fleet, str_of(name));
    if (worker)
        fleet_drop(fleet, worker, worker->draining ? LOSS_LEFT : LOSS_DIED, "its process ended",
                   now);
    event_end(engine->parts.events);
}

void engine_revoke(Engine *engine,
                   bool (*admits)(void *context, const char *public_key, const WorkerPool *pool),
                   void *context, Now now) {
    Fleet *fleet = engine->parts.fleet;
    event_begin(engine->parts.events, now);
    for (size_t i = 0; i < fleet_places(fleet); i++) {
        Worker *worker = fleet_worker(fleet, i);
        if (worker && worker->public_key[0] && !admits(context, worker->public_key, &worker->pool))
            fleet_drop(fleet, worker, LOSS_LEFT, "its key is revoked, or is now in another pool",
                       now);
    }
    event_end(engine->parts.events);
}

bool engine_needs_alert_worker(const Engine *engine) {
    return deliveries_alert_count(engine->deliveries) > 0 &&
           !fleet_serves_pool(engine->parts.fleet, &(WorkerPool){0});
}

void engine_drain(Engine *engine, Now now) {
    event_begin(engine->parts.events, now);
    tasks_stop(engine->parts.tasks, false);
    event_end(engine->parts.events);
}

bool engine_is_idle(const Engine *engine) {
    return tasks_are_idle(engine->parts.tasks) && events_are_idle(engine->parts.events) &&
           deliveries_in_flight(engine->deliveries) == 0;
}
