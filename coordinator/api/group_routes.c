/* The workflows that have `sources:`, with those that have none yet and so are in no catalog. */
#include "coordinator/api/access.h"
#include "coordinator/api/routes.h"
#include "coordinator/catalog/stored_table.h"
#include "coordinator/config/layers.h"
#include "coordinator/engine/stored_commands.h"

#include <stdlib.h>

enum { DEFINITIONS_PER_TURN = 256 };

typedef struct {
    const char *after;
    const char *seen; /* the last stored definition looked at, or NULL */
    size_t limit;
    Value *found;
} GroupSearch;

static void add_group(Call *call, const char *name, bool stored) {
    GroupSearch *search = call->state;
    if (strcmp(name, search->after) <= 0 || !call_may_see(call, name))
        return;
    Value *group = value_map(&call->arena);
    value_set_text(&call->arena, group, "name", name);
    value_set(&call->arena, group, "stored", value_bool(stored));
    value_push(&call->arena, search->found, group);
}

static void add_group_of_file(void *call, const void *definition) {
    add_group(call, ((const Definition *)definition)->name, false);
}

static int by_name(const void *left, const void *right) {
    return strcmp(value_get_text(*(const Value *const *)left, "name"),
                  value_get_text(*(const Value *const *)right, "name"));
}

static void answer_groups(Call *call, const Catalog *catalog) {
    const GroupSearch *search = call->state;
    Value *found = search->found, *page = value_map(&call->arena);
    config_visit_groups(catalog_config(catalog), add_group_of_file, call);
    if (found->count > 1)
        qsort(found->items, found->count, sizeof(Value *), by_name);
    const Value *last = found->count > search->limit ? found->items[search->limit - 1] : NULL;
    if (last)
        found->count = (uint32_t)search->limit;
    value_set(&call->arena, page, "groups", found);
    value_set_text(&call->arena, page, "next", value_get_text(last, "name"));
    call_answer_synced(call, page);
}

/* A stored definition that is no workflow itself has sources, so none needs to be decrypted. */
static void go_on_searching(Call *call) {
    GroupSearch *search = call->state;
    Engine *engine = call_engine(call);
    if (!engine)
        return;
    CLEANUP(arena_free) Arena scratch = {0};
    const StoredEdit edit = engine_begin_edit(engine, NULL, access_limits(call), &scratch);
    StoredEntries entries = {0};
    stored_table_list(edit.store, STORED_DEFINITION, call->prefix, search->seen,
                      DEFINITIONS_PER_TURN, &scratch, &entries);
    for (size_t i = 0; i < entries.count; i++)
        if (!catalog_find(edit.catalog, entries.at[i].name.data, NULL))
            add_group(call, entries.at[i].name.data, true);
    if (entries.count < DEFINITIONS_PER_TURN || search->found->count > search->limit) {
        answer_groups(call, edit.catalog);
        return;
    }
    search->seen = arena_copy(&call->arena, entries.at[entries.count - 1].name).data;
    call_yield(call, go_on_searching);
}

void route_groups(Call *call) {
    GroupSearch *search = call->state = arena_alloc(&call->arena, sizeof *search);
    *search = (GroupSearch){.after = str_of(call_parameter(call, "after")).data,
                            .found = value_list(&call->arena)};
    if (strcmp(search->after, call->prefix) > 0)
        search->seen = search->after;
    Error err = {0};
    if (call_page_limit(call, &search->limit, &err) < 0)
        call_fail(call, &err);
    else
        go_on_searching(call);
}
