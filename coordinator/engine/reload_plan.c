#include "coordinator/engine/reload_plan.h"

#include "coordinator/config/layers.h"
#include "coordinator/runs/foresight.h"

enum { MAX_TWINS_SHOWN = 20 };

typedef struct {
    const Config *config;
    const Renames *renames;
    Arena *arena;
    Value *added, *changed, *removed, *renamed;
    Index removed_urls; /* to the name of the workflow */
} ReloadPlan;

static bool same_text(const char *a, const char *b) {
    return str_is(str_of(a), str_of(b).data);
}

static bool differs(const WorkflowSpec *a, const WorkflowSpec *b) {
    return a->trigger_hash != b->trigger_hash || a->selection_hash != b->selection_hash ||
           a->definition->edit_hash != b->definition->edit_hash ||
           !same_text(spec_labels(a).title, spec_labels(b).title) ||
           !same_text(spec_labels(a).category, spec_labels(b).category) ||
           !value_equal(spec_labels(a).vars, spec_labels(b).vars);
}

static void list_name(ReloadPlan *plan, Value *list, const WorkflowSpec *spec) {
    value_push(plan->arena, list, value_cstring(plan->arena, spec->name));
}

static void note_removed(ReloadPlan *plan, const WorkflowSpec *spec) {
    if (index_get(&plan->renames->from, str_of(spec->name)))
        return;
    list_name(plan, plan->removed, spec);
    if (*spec->url)
        index_put(&plan->removed_urls, str_of(spec->url), spec->name);
}

static void note_added(ReloadPlan *plan, const WorkflowSpec *spec) {
    const char *from = index_get(&plan->renames->to, str_of(spec->name));
    if (!from) {
        list_name(plan, plan->added, spec);
        return;
    }
    Value *rename = value_map(plan->arena);
    value_set_text(plan->arena, rename, "from", from);
    value_set_text(plan->arena, rename, "to", spec->name);
    value_push(plan->arena, plan->renamed, rename);
}

static void compare(ReloadPlan *plan, const Catalog *catalog) {
    ConfigWalk walk = {.config = plan->config};
    const WorkflowSpec *next = config_walk_next(&walk);
    for (size_t place = 0; next || place < catalog_count(catalog);) {
        const WorkflowSpec *old =
            place < catalog_count(catalog) ? catalog_at(catalog, place) : NULL;
        CHECK(old || next);
        const int order = !old ? 1 : !next ? -1 : strcmp(old->name, next->name);
        if (order < 0)
            note_removed(plan, old);
        else if (order > 0)
            note_added(plan, next);
        else if (differs(old, next))
            list_name(plan, plan->changed, next);
        place += order <= 0;
        next = order >= 0 ? config_walk_next(&walk) : next;
    }
}

static void warn_of_twins(const ReloadPlan *plan, Buf *warnings) {
    size_t count = 0;
    for (size_t i = 0; plan->removed_urls.entries && i < plan->added->count; i++) {
        const char *name = plan->added->items[i]->text.data;
        const char *twin =
            index_get(&plan->removed_urls, str_of(config_find_in_layers(plan->config, name)->url));
        if (twin && ++count <= MAX_TWINS_SHOWN)
            buf_printf(warnings,
                       "warning: \"%s\" is removed and \"%s\" is added with the same URL, and "
                       "starts afresh (hint: To rename a workflow with its memory and runs, give "
                       "it `was: OLD_NAME` in the same reload.)\n",
                       twin, name);
    }
    if (count > MAX_TWINS_SHOWN)
        buf_printf(warnings, "and %zu more with the same URL\n", count - MAX_TWINS_SHOWN);
}

static const Definition *successor(void *context, const char *name) {
    const ReloadPlan *plan = context;
    const char *renamed = index_get(&plan->renames->from, str_of(name));
    name = renamed ? renamed : name;
    const WorkflowSpec *spec = config_find_in_layers(plan->config, name);
    const Definition *definition = spec ? spec->definition : config_definition(plan->config, name);
    return definition ? definition : config_definition(config_of_file(plan->config), name);
}

Value *reload_plan(const Parts *parts, const Config *config, const Renames *renames,
                   bool with_holds, Arena *arena) {
    ReloadPlan plan = {.config = config, .renames = renames, .arena = arena};
    Value *report = value_map(arena);
    value_set(arena, report, "added", plan.added = value_list(arena));
    value_set(arena, report, "changed", plan.changed = value_list(arena));
    value_set(arena, report, "removed", plan.removed = value_list(arena));
    value_set(arena, report, "renamed", plan.renamed = value_list(arena));
    compare(&plan, parts->catalog);
    CLEANUP(buf_free) Buf warnings = {0};
    warn_of_twins(&plan, &warnings);
    value_set(arena, report, "warnings", value_string(arena, buf_str(&warnings)));
    index_free(&plan.removed_urls);
    if (with_holds)
        value_set(arena, report, "held", runs_foresee_holds(parts->runs, successor, &plan, arena));
    return report;
}
