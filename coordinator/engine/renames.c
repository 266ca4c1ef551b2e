#include "coordinator/engine/renames.h"

#include "common/base/log.h"
#include "coordinator/catalog/stored_table.h"
#include "coordinator/config/layers.h"

enum { CARRIES_AN_EVENT = 2000 };

static void add(Renames *renames, RunsCarry carry) {
    buf_add(&renames->carries, &carry, sizeof carry);
    index_put(&renames->from, str_of(carry.from), carry.to);
}

static bool has_record(Store *store, const char *name, bool only_if_in_force) {
    Workflow *stored = workflow_load(store, name);
    const bool has = stored && (!only_if_in_force || stored->removed_ms == 0);
    workflow_destroy(&stored);
    return has;
}

/* A definition and its source may both have been renamed, and in two steps. */
static size_t former_names(const WorkflowSpec *spec, Arena *arena, const char *out[3]) {
    const char *now = spec->definition->name, *was = spec->definition->was;
    size_t count = 0;
    if (!spec->source_name) {
        out[0] = was;
        return 1;
    }
    if (spec_labels(spec).was)
        out[count++] = arena_printf(arena, "%s.%s", now, spec_labels(spec).was).data;
    if (was)
        out[count++] = arena_printf(arena, "%s.%s", was, spec->source_name).data;
    if (was && spec_labels(spec).was)
        out[count++] = arena_printf(arena, "%s.%s", was, spec_labels(spec).was).data;
    return count;
}

void renames_find(Renames *renames, Store *store, const Config *config, StaysFn *stays,
                  const void *context) {
    for (size_t i = 0; i < config->workflow_count; i++) {
        const WorkflowSpec *spec = &config->workflows[i];
        const Definition *definition = spec->definition;
        if ((!definition->was && !spec_labels(spec).was) || has_record(store, spec->name, true))
            continue;
        const char *names[3], *from = NULL;
        const size_t count = former_names(spec, &renames->arena, names);
        for (size_t n = 0; n < count && !from; n++)
            if (!stays(context, names[n]) && !index_get(&renames->from, str_of(names[n])) &&
                has_record(store, names[n], false))
                from = names[n];
        if (!from)
            continue;
        /* The digests come first, so that no crash can leave them behind. */
        if (spec->source_name && definition->was && !stays(context, definition->was) &&
            !str_starts_with(str_of(from),
                             arena_printf(&renames->arena, "%s.", definition->name)) &&
            !index_get(&renames->from, str_of(definition->was)))
            add(renames, (RunsCarry){definition->was, definition->name, definition->name, false});
        add(renames, (RunsCarry){from, spec->name, definition->name, !spec->trigger->instances});
        index_put(&renames->to, str_of(spec->name), from);
    }
}

static bool is_in_config(const void *config, const char *name) {
    return config_find_in_layers(config, name) != NULL;
}

void renames_find_all(Renames *renames, Store *store, const Config *config) {
    if (config->base)
        renames_find(renames, store, config->base, is_in_config, config);
    renames_find(renames, store, config, is_in_config, config);
}

static void move_memory(const Parts *parts, const RunsCarry *carry, const Renames *renames) {
    if (!index_get(&renames->to, str_of(carry->to)))
        return;
    health_clear_alerts(parts->health, carry->from);
    registry_rename(parts->registry, carry->from, carry->to);
    log_info(carry->to, "takes over from %s", carry->from);
}

/* renames is NULL to erase. */
static void carry_all(const Parts *parts, const Buf *list, const Renames *renames) {
    const RunsCarry *carries = (const RunsCarry *)list->data;
    const size_t count = list->len / sizeof *carries;
    for (size_t first = 0; first < count; first += CARRIES_AN_EVENT) {
        const size_t end = count - first < CARRIES_AN_EVENT ? count : first + CARRIES_AN_EVENT;
        runs_carry(parts->runs, carries + first, end - first, event_now(parts->events));
        for (size_t i = first; i < end; i++) {
            if (renames)
                move_memory(parts, &carries[i], renames);
            else
                registry_forget(parts->registry, carries[i].from);
        }
        event_split(parts->events);
    }
}

void renames_apply(const Renames *renames, const Parts *parts) {
    carry_all(parts, &renames->carries, renames);
}

void renames_free(Renames *renames) {
    buf_free(&renames->carries);
    index_free(&renames->from);
    index_free(&renames->to);
    arena_free(&renames->arena);
}

static void add_to_purge(Renames *purge, Str name) {
    const RunsCarry carry = {arena_copy(&purge->arena, name).data, .with_instances = true};
    buf_add(&purge->carries, &carry, sizeof carry);
}

typedef struct {
    const Parts *parts;
    const char *parent;
    Renames *found;
} SourceSearch;

/* A source's own name may have dots, so "news.blog.eu" need not be a source of "news.blog". */
static bool take_source(void *context, Str key, Str value) {
    (void)value;
    const SourceSearch *search = context;
    Arena *arena = &search->found->arena;
    const Str name = arena_copy(arena, str_from(key, 1));
    StoredEntry resting;
    if (!catalog_find(search->parts->catalog, name.data, NULL) &&
        (!stored_table_get(search->parts->store, STORED_SOURCE, name.data, arena, &resting) ||
         str_is(resting.parent, search->parent)))
        add_to_purge(search->found, name);
    return true;
}

static void find_sources(const Parts *parts, const char *name, Renames *found) {
    store_scan(parts->store, arena_printf(&found->arena, "%c%s.", TABLE_WORKFLOW, name), STR(""),
               take_source, &(SourceSearch){parts, name, found});
}

bool renames_has_traces(const Parts *parts, const char *name) {
    CLEANUP(renames_free) Renames found = {0};
    find_sources(parts, name, &found);
    const Value *page = runs_list(parts->runs, &(RunQuery){name, .limit = 1}, &found.arena);
    return found.carries.len || has_record(parts->store, name, false) ||
           value_count(value_get(page, "runs"));
}

void renames_purge(const Parts *parts, const char *name) {
    CLEANUP(renames_free) Renames purge = {0};
    find_sources(parts, name, &purge);
    add_to_purge(&purge, str_of(name));
    carry_all(parts, &purge.carries, NULL);
    log_info(name, "purged");
}
