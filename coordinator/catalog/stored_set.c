#include "coordinator/catalog/stored_set.h"

#include "common/text/text.h"
#include "coordinator/config/index.h"
#include "coordinator/config/layers.h"
#include "coordinator/config/untrusted.h"

enum { MAX_FAULTS_SHOWN = 100 };

typedef struct {
    StoredSet *set;
    const Config *file;
    const StoreKey *key;
    Buf *report;
    UntrustedLoad *load;
    Index parents; /* the stored definitions with sources */
    Index resting; /* the parents that are gone */
    size_t faults, sources_replaced;
} SetCompiler;

void stored_set_copy(StoredSet *set, Store *store) {
    stored_set_free(set);
    set->generation = stored_table_generation();
    stored_table_list(store, STORED_DEFINITION, "", NULL, SIZE_MAX, &set->arena, &set->entries);
    stored_table_list(store, STORED_SOURCE, "", NULL, SIZE_MAX, &set->arena, &set->entries);
}

static void refuse(SetCompiler *compiler, const char *name, const char *message, const char *hint) {
    if (++compiler->faults > MAX_FAULTS_SHOWN)
        return;
    buf_printf(compiler->report, "stored workflow \"%s\": error: ", name);
    text_add_printable(compiler->report, str_of(message));
    buf_printf(compiler->report, " (hint: %s)\n", hint);
}

static const Value *open_entry(SetCompiler *compiler, const StoredEntry *entry, Arena *arena) {
    const Value *value = stored_entry_open(compiler->key, entry, arena);
    if (!value)
        refuse(compiler, entry->name.data, "it is damaged", "Restore a backup.");
    return value;
}

static void drop(SetCompiler *compiler, const StoredEntry *entry) {
    stored_entries_add(&compiler->set->changes, stored_entry_deletion(*entry),
                       &compiler->set->arena);
}

/* The definition of the file that name could not stand beside. */
static const Definition *clash_with(const Config *file, const char *name, Arena *arena) {
    const Definition *other = config_successor(file, name);
    other = other ? other : config_definition_below(file, name);
    for (const char *dot = strchr(name, '.'); dot && !other; dot = strchr(dot + 1, '.'))
        other = config_definition(file, arena_copy(arena, (Str){name, (size_t)(dot - name)}).data);
    return other;
}

static void add_definition(SetCompiler *compiler, const StoredEntry *entry, Arena *scratch) {
    const char *name = entry->name.data;
    if (config_definition(compiler->file, name)) {
        buf_printf(compiler->report,
                   "stored workflow \"%s\": warning: the config file has this name, and takes it "
                   "over\n",
                   name);
        drop(compiler, entry);
        return;
    }
    const Definition *other = clash_with(compiler->file, name, scratch);
    if (other) {
        refuse(compiler, name,
               arena_printf(scratch, "its name clashes with \"%s\" in the config file", other->name)
                   .data,
               "Rename one of the two, or remove the stored one first.");
        return;
    }
    const Value *value = open_entry(compiler, entry, scratch);
    const Definition *definition =
        value ? untrusted_add_definition(compiler->load, name, value) : NULL;
    if (definition && definition->has_sources)
        index_put(&compiler->parents, entry->name, definition);
}

static const Definition *parent_of(const SetCompiler *compiler, Str name) {
    const Definition *parent = index_get(&compiler->parents, name);
    parent = parent ? parent : config_definition(compiler->file, name.data);
    parent = parent ? parent : config_successor(compiler->file, name.data);
    return parent && parent->has_sources ? parent : NULL;
}

static void add_source(SetCompiler *compiler, const StoredEntry *entry, Arena *scratch) {
    StoredSet *set = compiler->set;
    const Definition *parent = parent_of(compiler, entry->parent);
    if (!parent) {
        if (index_add(&compiler->resting, entry->parent))
            buf_printf(compiler->report,
                       "stored sources of \"%s\": warning: no such workflow has sources, so they "
                       "are not watched (hint: Put it back within keep_runs to keep them.)\n",
                       entry->parent.data);
        return;
    }
    const bool follows = !str_is(entry->parent, parent->name);
    const char *name =
        follows
            ? arena_printf(scratch, "%s%s", parent->name, entry->name.data + entry->parent.len).data
            : entry->name.data;
    if (config_find(compiler->file, name) || untrusted_has(compiler->load, name)) {
        compiler->sources_replaced++;
        drop(compiler, entry);
        return;
    }
    const Value *source = open_entry(compiler, entry, scratch);
    if (!source || !untrusted_add_source(compiler->load, parent, source, NULL) || !follows)
        return;
    drop(compiler, entry);
    stored_entries_add(&set->changes,
                       stored_entry_of_source(compiler->key, parent->name, source, &set->arena),
                       &set->arena);
}

bool stored_set_compile(StoredSet *set, const Config *file, const StoreKey *key, Buf *report) {
    if (set->entries.count == 0) {
        set->config = config_retain(file);
        return true;
    }
    CLEANUP(arena_free) Arena scratch = {0};
    SetCompiler compiler = {set, file, key, report, .load = untrusted_begin(file, NULL)};
    for (size_t i = 0; i < set->entries.count; i++) {
        const StoredEntry *entry = &set->entries.at[i];
        (entry->kind == STORED_DEFINITION ? add_definition : add_source)(&compiler, entry,
                                                                         &scratch);
        arena_reset(&scratch);
    }
    const Value *findings;
    set->config = untrusted_finish(&compiler.load, &scratch, &findings);
    const Value *errors = value_get(findings, "errors");
    for (size_t i = 0; i < value_count(errors); i++)
        refuse(&compiler, value_get_text(value_at(errors, i), "workflow"),
               value_get_text(value_at(errors, i), "message"),
               "Keep the config file as it was until this workflow is edited or removed.");
    if (compiler.faults > MAX_FAULTS_SHOWN)
        buf_printf(report, "and %zu more\n", compiler.faults - MAX_FAULTS_SHOWN);
    if (compiler.sources_replaced)
        buf_printf(report,
                   "stored sources: warning: the config file has %zu of them, and takes "
                   "them over\n",
                   compiler.sources_replaced);
    index_free(&compiler.parents);
    index_free(&compiler.resting);
    return compiler.faults == 0;
}

void stored_set_free(StoredSet *set) {
    config_release(set->config);
    arena_free(&set->arena);
    *set = (StoredSet){0};
}
