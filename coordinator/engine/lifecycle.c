#include "coordinator/engine/lifecycle.h"

#include "common/base/log.h"
#include "coordinator/config/fetch_key.h"
#include "coordinator/config/layers.h"
#include "coordinator/engine/poll_interval.h"
#include "coordinator/engine/reload_plan.h"
#include "coordinator/engine/remarks.h"
#include "coordinator/schedule/timing.h"

#include <stdlib.h>

enum { WORKFLOWS_AN_EVENT = 2000 };

typedef struct {
    const Parts *parts;
    Pacer pacer;
    size_t done;
    /* Of a reload. */
    Arena *arena;
    Value *report;
} LifecyclePass;

static LifecyclePass pass_over(const Parts *parts, size_t count) {
    return (LifecyclePass){parts,
                           .pacer = {.from_ms = event_now(parts->events).mono_ms, .count = count}};
}

static void pass_free(LifecyclePass *pass) {
    timing_pacer_free(&pass->pacer);
}

static int64_t paced_ms(LifecyclePass *pass, const WorkflowSpec *spec) {
    return timing_pace(&pass->pacer, fetch_key(spec), spec->trigger->every_ms);
}

static void count_one(LifecyclePass *pass) {
    if (++pass->done % WORKFLOWS_AN_EVENT == 0)
        event_split(pass->parts->events);
}

/* How long the stored times say that the workflow has yet to wait. Each is capped at what it can
 * have been when stored, in case the wall clock has gone back since. */
static int64_t stored_wait_ms(const Workflow *workflow, int64_t wall_ms) {
    const WorkflowSpec *spec = workflow->spec;
    const SubscriptionState *subscription = &workflow->subscription;
    const int64_t last_ms = workflow->polls.last_ms;
    if (spec->trigger->kind == TRIGGER_STREAM || last_ms == 0)
        return 0;
    const bool edited =
        subscription->has_read && (subscription->trigger_hash != spec->trigger_hash ||
                                   subscription->selection_hash != spec->selection_hash);
    int64_t period_ms = edited || workflow->health.failures > 0 ? 0 : poll_interval_ms(workflow);
    if (workflow->health.not_before_ms - last_ms > period_ms)
        period_ms = workflow->health.not_before_ms - last_ms;
    const int64_t passed_ms = wall_ms - last_ms;
    return passed_ms > 0 ? period_ms - passed_ms : period_ms;
}

static int64_t first_due_ms(LifecyclePass *pass, const Workflow *workflow) {
    const Now now = event_now(pass->parts->events);
    const int64_t wait_ms = stored_wait_ms(workflow, now.wall_ms);
    const int64_t every_ms = poll_interval_ms(workflow);
    if (wait_ms <= 0)
        return paced_ms(pass, workflow->spec);
    if (workflow->health.failures > 0 || wait_ms > every_ms)
        return now.mono_ms + wait_ms;
    return timers_next_tick(pass->parts->timers, workflow, now.mono_ms + wait_ms - every_ms);
}

/* stored is what the store had, or NULL. */
static void start(LifecyclePass *pass, const WorkflowSpec *spec, size_t slot, Workflow *stored) {
    const Parts *parts = pass->parts;
    const bool is_back = stored && stored->removed_ms != 0;
    Workflow *workflow = registry_add(parts->registry, spec, stored);
    CHECK(workflow->slot == slot);
    remarks_add(parts, workflow);
    websub_bind(parts->websub, workflow);
    if (is_back && (workflow->paused || workflow->health.disabled))
        log_warn(spec->name, "is back in the config, and still %s; `picket resume %s` starts it",
                 workflow_state_name(workflow_state(workflow)), spec->name);
    timers_schedule(parts->timers, workflow, first_due_ms(pass, workflow));
    count_one(pass);
}

/* NULL once all are started. */
static const WorkflowSpec *next_to_start(const Parts *parts) {
    const size_t place = registry_count(parts->registry);
    return place < catalog_count(parts->catalog) ? catalog_at(parts->catalog, place) : NULL;
}

static void start_next(LifecyclePass *pass, Workflow *stored) {
    const Parts *parts = pass->parts;
    start(pass, next_to_start(parts),
          catalog_slot_at(parts->catalog, registry_count(parts->registry)), stored);
}

/* The store and the catalog are both in order of name. */
static bool load_record(void *context, Str key, Str value) {
    LifecyclePass *pass = context;
    const Parts *parts = pass->parts;
    const Str name = str_from(key, 1);
    const WorkflowSpec *spec;
    while ((spec = next_to_start(parts)) && str_compare(str_of(spec->name), name) < 0)
        start_next(pass, NULL);
    Workflow *stored = workflow_decode(parts->store, value);
    if (spec && str_is(name, spec->name)) {
        start_next(pass, stored);
        return true;
    }
    char *text = str_dup(name);
    health_clear_alerts(parts->health, text);
    registry_retire(parts->registry, text, stored);
    free(text);
    count_one(pass);
    return true;
}

void lifecycle_load(const Parts *parts, const Config *config) {
    CLEANUP(renames_free) Renames renames = {0};
    renames_find_all(&renames, parts->store, config);
    renames_apply(&renames, parts);
    CLEANUP(pass_free) LifecyclePass pass = pass_over(parts, catalog_count(parts->catalog));
    remarks_clear_meters(parts->meters);
    const Key prefix = key_of(TABLE_WORKFLOW);
    store_scan(parts->store, key_str(&prefix), STR(""), load_record, &pass);
    while (next_to_start(parts))
        start_next(&pass, NULL);
    registry_note_loaded(parts->registry);
}

static bool trigger_differs(const WorkflowSpec *a, const WorkflowSpec *b) {
    return a->trigger_hash != b->trigger_hash || a->selection_hash != b->selection_hash;
}

/* A new secret is no edit, but it is the likely cure for a source that is failing. */
static bool deserves_retry(const Workflow *workflow, const WorkflowSpec *was) {
    return workflow->health.failures > 0 && !workflow->tasks.own &&
           (strcmp(was->url, workflow->spec->url) != 0 ||
            !str_equal(was->trigger->options_json, workflow->spec->trigger->options_json));
}

static void edit(LifecyclePass *pass, Workflow *workflow, const WorkflowSpec *spec) {
    const Parts *parts = pass->parts;
    const WorkflowSpec *was = workflow->spec;
    const int64_t interval_was_ms = poll_interval_ms(workflow);
    registry_bind_spec(parts->registry, workflow, spec);
    websub_bind(parts->websub, workflow);
    if (was->selection_hash != spec->selection_hash)
        registry_note_edit(parts->registry, spec->definition);
    if (!trigger_differs(was, spec) && !deserves_retry(workflow, was) &&
        worker_pool_equal(&was->trigger->pool, &spec->trigger->pool)) {
        /* A new `max_every` is no edit, but may move the next poll. */
        if (poll_interval_ms(workflow) != interval_was_ms && workflow->timers.node.place)
            timers_schedule(parts->timers, workflow, first_due_ms(pass, workflow));
        return;
    }
    timers_unschedule(parts->timers, workflow);
    timers_schedule_soon(parts->timers, workflow, paced_ms(pass, spec));
    tasks_cancel(parts->tasks, workflow, NULL);
}

static void stop(LifecyclePass *pass, Workflow *workflow) {
    static const Error gone = {ERR_NOT_FOUND,
                               .message = "the workflow was removed from the config"};
    const Parts *parts = pass->parts;
    tasks_cancel(parts->tasks, workflow, &gone);
    timers_unschedule(parts->timers, workflow);
    health_clear_alerts(parts->health, workflow->spec->name);
    remarks_remove(parts, workflow);
    websub_unbind(parts->websub, workflow);
    registry_remove(parts->registry, workflow);
    count_one(pass);
}

/* A workflow may come back as it left: paused, or disabled. */
static void note_if_stopped(LifecyclePass *pass, const Workflow *workflow) {
    const WorkflowState state = workflow_state(workflow);
    if (!pass->report || (state != WORKFLOW_PAUSED && state != WORKFLOW_DISABLED))
        return;
    Value *names = (Value *)value_get(pass->report, workflow_state_name(state));
    if (!names)
        value_set(pass->arena, pass->report, workflow_state_name(state),
                  names = value_list(pass->arena));
    value_push(pass->arena, names, value_cstring(pass->arena, workflow->spec->name));
}

static void follow_change(void *context, const CatalogChange *change) {
    LifecyclePass *pass = context;
    const Parts *parts = pass->parts;
    if (change->was)
        runs_note_change(parts->runs, change->was);
    if (change->spec)
        runs_note_change(parts->runs, change->spec);
    if (!change->was) {
        CHECK(change->spec);
        start(pass, change->spec, change->slot, workflow_load(parts->store, change->spec->name));
        note_if_stopped(pass, registry_workflow(parts->registry, change->slot));
        return;
    }
    Workflow *workflow = registry_workflow(parts->registry, change->slot);
    CHECK(workflow->spec == change->was);
    if (change->spec)
        edit(pass, workflow, change->spec);
    else
        stop(pass, workflow);
}

Value *lifecycle_reload(const Parts *parts, const Config *config, Arena *arena) {
    CLEANUP(pass_free) LifecyclePass pass = pass_over(parts, config_total(config));
    const CatalogObserver observer = {follow_change, &pass};
    CLEANUP(renames_free) Renames renames = {0};
    renames_find_all(&renames, parts->store, config);
    pass.arena = arena;
    pass.report = reload_plan(parts, config, &renames, false, arena);
    if (renames.carries.len) {
        catalog_keep_only(parts->catalog, config, observer);
        renames_apply(&renames, parts);
    }
    catalog_reload(parts->catalog, config, observer);
    CHECK(registry_count(parts->registry) == catalog_count(parts->catalog));
    store_require_sync(parts->store);
    return pass.report;
}

typedef struct {
    const Catalog *catalog;
    const Config *config;
} EditOutcome;

static bool stays_after_edit(const void *context, const char *name) {
    const EditOutcome *outcome = context;
    return catalog_find(outcome->catalog, name, NULL) || config_find(outcome->config, name);
}

void lifecycle_edit(const Parts *parts, const Config *config, const Value *removed) {
    CLEANUP(pass_free) LifecyclePass pass = pass_over(parts, config ? config->workflow_count : 0);
    const CatalogObserver observer = {follow_change, &pass};
    for (size_t i = 0; i < value_count(removed); i++)
        catalog_remove(parts->catalog, value_str(value_at(removed, i)).data, observer);
    if (!config)
        return;
    CLEANUP(renames_free) Renames renames = {0};
    renames_find(&renames, parts->store, config, stays_after_edit,
                 &(EditOutcome){parts->catalog, config});
    renames_apply(&renames, parts);
    for (size_t i = 0; i < config->workflow_count; i++)
        catalog_put(parts->catalog, config, &config->workflows[i], observer);
}
