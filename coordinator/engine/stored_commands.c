#include "coordinator/engine/stored_commands.h"

#include "coordinator/engine/config_versions.h"
#include "coordinator/engine/lifecycle.h"
#include "coordinator/engine/reload_plan.h"

StoredEdit engine_begin_edit(Engine *engine, const StoreKey *key, DefinitionLimits limits,
                             Arena *arena) {
    const Parts *parts = engine_parts(engine);
    return (StoredEdit){parts->store, parts->catalog, key, limits, .arena = arena};
}

/* The entries are in the first batch. After a crash, the start then does whatever is left. */
void engine_apply_edit(Engine *engine, const StoredEdit *edit, Now now) {
    const Parts *parts = engine_parts(engine);
    event_begin(parts->events, now);
    stored_table_write(parts->store, edit->entries.count ? edit->key : NULL, &edit->entries);
    lifecycle_edit(parts, edit->config, edit->removed);
    if (edit->purged)
        renames_purge(parts, edit->purged);
    event_end(parts->events);
}

bool engine_has_traces(Engine *engine, const char *name) {
    return renames_has_traces(engine_parts(engine), name);
}

void engine_settle_stored(Engine *engine, const StoredSet *set, const StoreKey *key, Now now) {
    const Parts *parts = engine_parts(engine);
    event_begin(parts->events, now);
    stored_table_write(parts->store, key, &set->changes);
    websub_set_key(parts->websub, key ? &key->secret : NULL);
    event_end(parts->events);
}

Value *engine_plan(Engine *engine, const Config *config, Arena *arena) {
    const Parts *parts = engine_parts(engine);
    CLEANUP(renames_free) Renames renames = {0};
    renames_find_all(&renames, parts->store, config);
    Value *plan = reload_plan(parts, config, &renames, true, arena);
    value_set_int(arena, plan, "version", (int64_t)config_versions_last(parts->store) + 1);
    return plan;
}
