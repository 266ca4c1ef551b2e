/* A source that is added through the API, and is edited, moved and renamed during the storm. */
#include "tests/sim/sim.h"

#include "coordinator/engine/stored_commands.h"

static const StoreKey key = {.secret = {{1}}, .locked = "any"};

static const char DEFINITION[] =
    "was: '%s'\n"
    "concurrency: %u\n"
    "trigger: {rss: {every: %us, timeout: 1s, remember: 3, forget_after: 10s}}\n"
    "sources: []\n"
    "steps:\n"
    "  - {id: a, notify: {channel: hook, message: '0 %u'}, retry: &retry [1s, 1s, 1s, 2s, 2s, 2s,\n"
    "      3s, 3s, 3s, 5s, 5s, 5s, 9s, 9s, 9s, 9s, 9s, 9s, 9s, 9s]}\n"
    "  - {id: w, wait: 3s}\n"
    "  - {id: b, notify: {channel: log, message: '1'}, retry: *retry}\n";

void sim_stored_compile(Sim *sim, StoredSet *set) {
    CLEANUP(buf_free) Buf report = {0};
    stored_set_copy(set, sim->store);
    if (!stored_set_compile(set, sim->configs[sim->config], &key, &report))
        sim_fail(sim, "the stored workflows do not compile: %s", report.data);
}

void sim_stored_give_key(Sim *sim) {
    engine_settle_stored(sim->engine, &(StoredSet){0}, &key, sim->now);
}

static int put(Sim *sim, StoredEdit *edit, const char *name, const char *was, Error *err) {
    const unsigned variant = sim_pick(sim, 3);
    return stored_edit_put(
        edit, name, arena_printf(edit->arena, DEFINITION, was, 1 + variant, 3 + variant, variant),
        err);
}

/* A crash may have undone any edit that was not synced, so each starts from what is there. */
static int plan(Sim *sim, StoredEdit *edit, Error *err) {
    Arena *arena = edit->arena;
    StoredEntries found = {0};
    stored_table_list(sim->store, STORED_DEFINITION, "", NULL, SIZE_MAX, arena, &found);
    const char *fresh = arena_printf(arena, "%s%u", model_name(SOURCE_STORED), ++sim->edits).data;
    if (found.count == 0)
        return put(sim, edit, fresh, fresh, err);
    if (found.count > 1)
        return error_set(err, ERR_CONFLICT, NULL, "a rename left both names");
    const char *name = found.at[0].name.data, *source = arena_printf(arena, "%s.s", name).data;
    const char *url = arena_printf(arena, "http://sim.test/stored?%u", sim->edits).data;
    if (!catalog_find(edit->catalog, source, NULL))
        return stored_edit_add_sources(edit, name, arena_printf(arena, "{name: s, url: '%s'}", url),
                                       err);
    switch (sim->stormy ? sim_pick(sim, 30) : 30) {
    case 0:
        return put(sim, edit, name, name, err);
    case 1:
        return stored_edit_move(edit, source, url, err);
    case 2:
    case 3:
        sim->renames++;
        return put(sim, edit, fresh, name, err);
    default:
        return 0;
    }
}

void sim_stored_edit(Sim *sim) {
    CLEANUP(arena_free) Arena arena = {0};
    CLEANUP(stored_edit_free)
    StoredEdit edit = engine_begin_edit(sim->engine, &key, (DefinitionLimits){0}, &arena);
    Error err;
    const int status = plan(sim, &edit, &err);
    if (status < 0 && !store_failure(sim->store))
        sim_fail(sim, "a stored edit was refused: %s", err.message);
    if (status == 0 && edit.entries.count > 0)
        engine_apply_edit(sim->engine, &edit, sim->now);
}
