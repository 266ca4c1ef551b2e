/* What the API may read of the engine. */
#include "coordinator/engine/engine.h"

#include "coordinator/engine/config_versions.h"
#include "coordinator/engine/parts.h"
#include "coordinator/engine/poll_interval.h"
#include "coordinator/engine/poll_log.h"
#include "coordinator/engine/remarks.h"

Runs *engine_runs(Engine *engine) {
    return engine_parts(engine)->runs;
}

const Catalog *engine_catalog(const Engine *engine) {
    return engine_parts(engine)->catalog;
}

Workflow *engine_workflow(Engine *engine, size_t place) {
    const Parts *parts = engine_parts(engine);
    return registry_workflow(parts->registry, catalog_slot_at(parts->catalog, place));
}

WorkflowState engine_workflow_state(const Engine *engine, size_t place) {
    const Parts *parts = engine_parts(engine);
    return registry_states(parts->registry)[catalog_slot_at(parts->catalog, place)];
}

size_t engine_next_in_state(const Engine *engine, WorkflowState state, size_t from, size_t end) {
    const Parts *parts = engine_parts(engine);
    return catalog_next_marked(parts->catalog, registry_states(parts->registry), (uint8_t)state,
                               from, end);
}

void engine_count_workflows(const Engine *engine, uint64_t out[WORKFLOW_STATE_COUNT]) {
    registry_count_states(engine_parts(engine)->registry, out);
}

size_t engine_worker_count(const Engine *engine) {
    return fleet_working_count(engine_parts(engine)->fleet);
}

const Value *engine_config_versions(Engine *engine, uint64_t after, size_t limit, Arena *arena) {
    return config_versions_list(engine_parts(engine)->store, after, limit, arena);
}

Str engine_config_version(Engine *engine, uint64_t version, Arena *arena) {
    return config_versions_get(engine_parts(engine)->store, version, arena);
}

static void set_time(Arena *arena, Value *map, const char *name, int64_t ms_or_never) {
    value_set_time(arena, map, name, ms_or_never ? ms_or_never : NO_DATE);
}

static void set_seconds(Arena *arena, Value *map, const char *name, int64_t ms_or_none) {
    value_set(arena, map, name, ms_or_none ? value_double(arena, (double)ms_or_none / 1000) : NULL);
}

Value *engine_describe_workflow(Engine *engine, const Workflow *workflow, bool detail, Arena *arena,
                                Now now) {
    const WorkflowSpec *spec = workflow->spec;
    const Worker *worker = tasks_worker(engine_parts(engine)->tasks, workflow);
    Value *map = value_map(arena);
    value_set_text(arena, map, "name", spec->name);
    value_set_text(arena, map, "state", workflow_state_name(workflow_state(workflow)));
    value_set_int(arena, map, "failures", workflow->health.failures);
    value_set_text(arena, map, "last_error", workflow->health.last_error);
    value_set_text(arena, map, "hint", workflow->health.hint);
    set_time(arena, map, "last_poll", workflow->polls.last_ms);
    set_time(arena, map, "next_poll", tasks_next_poll_ms(workflow, now));
    set_time(arena, map, "last_item", workflow->health.last_item_ms);
    value_set_text(arena, map, "worker", worker ? worker->name : NULL);
    value_set_text(arena, map, "trigger", trigger_kind_name(spec->trigger->kind));
    value_set_text(arena, map, "url", spec->shown_url[0] ? spec->shown_url : NULL);
    const bool polled = trigger_is_polled(spec->trigger);
    set_seconds(arena, map, "every_s", polled ? spec->trigger->every_ms : 0);
    set_seconds(arena, map, "max_every_s", spec->trigger->max_every_ms);
    set_seconds(arena, map, "interval_s", polled ? poll_interval_ms(workflow) : 0);
    value_set_text(arena, map, "title", spec_labels(spec).title);
    value_set_text(arena, map, "category", spec_labels(spec).category);
    remarks_describe(workflow, map, arena);
    websub_describe(workflow, map, arena, now);
    if (!detail)
        return map;
    value_set(arena, map, "polls", poll_log_describe(workflow, arena));
    value_set_text(arena, map, "group", spec->source_name ? spec->definition->name : NULL);
    value_set(arena, map, "stored", value_bool(spec->definition->stored));
    value_set(arena, map, "added", value_bool(spec->is_stored_source));
    value_set(arena, map, "changed", value_bool(spec->trigger->changed));
    return map;
}

const Value *engine_describe_workers(Engine *engine, Arena *arena) {
    const Parts *parts = engine_parts(engine);
    registry_balance(parts->registry);
    Value *list = value_list(arena);
    for (size_t i = 0; i < fleet_places(parts->fleet); i++) {
        const Worker *worker = fleet_worker(parts->fleet, i);
        if (!worker || worker->alerts_only)
            continue;
        Value *entry = value_map(arena);
        value_set_text(arena, entry, "name", worker->name);
        value_set_text(arena, entry, "version", worker->version);
        value_set(arena, entry, "local", value_bool(fleet_is_local(worker)));
        value_set_text(arena, entry, "key", worker->key_name);
        value_set_text(arena, entry, "pool",
                       worker_pool_is_named(&worker->pool) ? worker->pool.name : NULL);
        value_set(arena, entry, "draining", value_bool(worker->draining));
        value_set_int(arena, entry, "workflows", (int64_t)registry_load(parts->registry, i));
        value_set_int(arena, entry, "in_flight", worker->in_flight);
        value_set_int(arena, entry, "polls", (int64_t)worker->polls);
        value_push(arena, list, entry);
    }
    return list;
}
