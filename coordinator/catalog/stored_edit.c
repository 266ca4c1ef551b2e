#include "coordinator/catalog/stored_edit_private.h"

#include "coordinator/catalog/span.h"
#include "coordinator/config/layers.h"
#include "coordinator/config/stored_definition.h"

static const char EDIT_THE_FILE[] = "Change it there, and reload.";

void stored_edit_free(StoredEdit *edit) {
    config_destroy(&edit->config);
}

static bool get(const StoredEdit *edit, StoredKind kind, const char *name, StoredEntry *out) {
    return stored_table_get(edit->store, kind, name, edit->arena, out);
}

bool stored_edit_find(const StoredEdit *edit, const char *name, StoredEntry *out) {
    return get(edit, STORED_DEFINITION, name, out) ||
           (strchr(name, '.') && get(edit, STORED_SOURCE, name, out));
}

int stored_edit_open(const StoredEdit *edit, const StoredEntry *entry, const Value **out,
                     Error *err) {
    *out = stored_entry_open(edit->key, entry, edit->arena);
    if (*out)
        return 0;
    store_report_damage(edit->store, "a stored definition");
    return error_set(err, ERR_UNAVAILABLE, "Restore a backup.", "\"%s\" is damaged in the store",
                     entry->name.data);
}

const Value *stored_edit_show(const StoredEdit *edit, const StoredEntry *entry) {
    const Value *value;
    Error err;
    if (stored_edit_open(edit, entry, &value, &err) < 0)
        return NULL;
    Member *url = entry->kind == STORED_SOURCE ? definition_member(value, "url") : NULL;
    if (url)
        url->value = value_string(edit->arena, definition_hide_url(url->value->text, edit->arena));
    else
        definition_hide(value, edit->arena);
    return value;
}

int stored_edit_check_prefix(const StoredEdit *edit, const char *name, Error *err) {
    if (str_starts_with(str_of(name), str_of(edit->limits.prefix)))
        return 0;
    return error_set(err, ERR_LIMIT, NULL, "this token may use only names that start with \"%s\"",
                     edit->limits.prefix);
}

static size_t count_with_prefix(const StoredEdit *edit) {
    const WorkflowSpan span = span_of_prefix(edit->catalog, str_of(edit->limits.prefix).data);
    return span.end - span.first;
}

static int refuse_more(const StoredEdit *edit, Error *err) {
    return error_set(err, ERR_LIMIT, "Remove one, or ask for a higher limit.",
                     "that would be more workflows than max_workflows (%zu)",
                     edit->limits.max_workflows);
}

int stored_edit_compile(StoredEdit *edit, UntrustedLoad **load, Error *err) {
    edit->config = untrusted_finish(load, edit->arena, &edit->findings);
    if (edit->config)
        return 0;
    const Value *errors = value_get(edit->findings, "errors");
    const size_t more = value_count(errors) - 1;
    return error_set(err, ERR_INVALID, value_get_text(value_at(errors, 0), "hint"), "%s%s",
                     value_get_text(value_at(errors, 0), "message"),
                     more ? arena_printf(edit->arena, ", and %zu more", more).data : "");
}

int stored_edit_check_room(const StoredEdit *edit, Error *err) {
    size_t added = 0;
    for (size_t i = 0; i < edit->config->workflow_count; i++)
        added += !catalog_find(edit->catalog, edit->config->workflows[i].name, NULL);
    const size_t removed = value_count(edit->removed), max = edit->limits.max_workflows;
    if (added <= removed)
        return 0;
    if (catalog_count(edit->catalog) + added - removed > MAX_WORKFLOWS)
        return error_set(err, ERR_LIMIT, "Split them among several coordinators.",
                         "that would be over the limit of 1,000,000 workflows");
    return max && count_with_prefix(edit) + added - removed > max ? refuse_more(edit, err) : 0;
}

/* A definition with no sources yet is no workflow, but must not be a way round the limit. */
static int check_room_for_empty(const StoredEdit *edit, Error *err) {
    StoredEntries own = {0};
    const size_t max = edit->limits.max_workflows;
    if (max && edit->config->workflow_count == 0)
        stored_table_list(edit->store, STORED_DEFINITION, str_of(edit->limits.prefix).data, NULL,
                          max, edit->arena, &own);
    return max && own.count == max ? refuse_more(edit, err) : 0;
}

static int check_not_the_files(const StoredEdit *edit, const char *name, Error *err) {
    const Config *file = catalog_config(edit->catalog);
    if (config_definition(file, name) || config_find(file, name))
        return error_set(err, ERR_CONFLICT, EDIT_THE_FILE, "\"%s\" is in the config file", name);
    return 0;
}

static bool is_definition(const StoredEdit *edit, const char *name) {
    StoredEntry entry;
    return config_definition(catalog_config(edit->catalog), name) ||
           get(edit, STORED_DEFINITION, name, &entry);
}

static const char *with_dot(const StoredEdit *edit, const char *name) {
    return arena_printf(edit->arena, "%s.", name).data;
}

static bool has_definitions_below(const StoredEdit *edit, const char *name) {
    StoredEntries below = {0};
    stored_table_list(edit->store, STORED_DEFINITION, with_dot(edit, name), NULL, 1, edit->arena,
                      &below);
    return below.count || config_definition_below(catalog_config(edit->catalog), name);
}

static int check_new_name(const StoredEdit *edit, const char *name, Error *err) {
    if (check_not_the_files(edit, name, err) < 0)
        return err->code;
    if (config_successor(catalog_config(edit->catalog), name))
        return error_set(err, ERR_CONFLICT, "Remove that `was` from the file, and reload.",
                         "the config file has \"%s\" as a former name", name);
    for (const char *dot = strchr(name, '.'); dot && dot - name < MAX_NAME_BYTES;
         dot = strchr(dot + 1, '.')) {
        const Str above = arena_copy(edit->arena, (Str){name, (size_t)(dot - name)});
        if (is_definition(edit, above.data))
            return error_set(err, ERR_CONFLICT, "Use - in place of the dot, or add it as a source.",
                             "\"%s\" reads as a source of the workflow \"%s\"", name, above.data);
    }
    if (has_definitions_below(edit, name))
        return error_set(err, ERR_CONFLICT, "Choose another name.",
                         "there are workflows that would read as sources of \"%s\"", name);
    return 0;
}

static StoredEntries sources_of(const StoredEdit *edit, const char *parent) {
    StoredEntries all = {0}, own = {0};
    stored_table_list(edit->store, STORED_SOURCE, with_dot(edit, parent), NULL, SIZE_MAX,
                      edit->arena, &all);
    for (size_t i = 0; i < all.count; i++)
        if (str_is(all.at[i].parent, parent))
            stored_entries_add(&own, all.at[i], edit->arena);
    return own;
}

static void delete_entry(StoredEdit *edit, StoredEntry entry) {
    stored_entries_add(&edit->entries, stored_entry_deletion(entry), edit->arena);
}

/* Notes that the workflows of that name go, but for those that edit->config has. */
static void remove_workflows(StoredEdit *edit, const char *name) {
    WorkflowSpan span = {0};
    span_find(edit->catalog, name, &span);
    if (!edit->removed)
        edit->removed = value_list(edit->arena);
    for (size_t place = span.first; place < span.end; place++) {
        const WorkflowSpec *spec = catalog_at(edit->catalog, place);
        if (span_has(&span, spec) && !(edit->config && config_find(edit->config, spec->name)))
            value_push(edit->arena, edit->removed, value_cstring(edit->arena, spec->name));
    }
}

/* Compiles the sources that were added to parent as sources of definition. */
static int take_sources(StoredEdit *edit, UntrustedLoad *load, const Definition *definition,
                        const char *parent, Error *err) {
    const StoredEntries sources = sources_of(edit, parent);
    const bool renamed = strcmp(parent, definition->name) != 0;
    if (sources.count && !definition->has_sources)
        untrusted_fault(load, "", "Keep `sources: []`, or remove them first.",
                        "sources were added to this workflow, so it needs \"sources\"");
    for (size_t i = 0; definition->has_sources && i < sources.count; i++) {
        const Value *source;
        if (stored_edit_open(edit, &sources.at[i], &source, err) < 0)
            return err->code;
        const bool listed = untrusted_has(load, arena_printf(edit->arena, "%s.%s", definition->name,
                                                             value_get_text(source, "name"))
                                                    .data);
        if (listed || renamed)
            delete_entry(edit, sources.at[i]);
        if (!listed && untrusted_add_source(load, definition, source, NULL) && renamed)
            stored_entries_add(
                &edit->entries,
                stored_entry_of_source(edit->key, definition->name, source, edit->arena),
                edit->arena);
    }
    return 0;
}

static int check_not_a_source(const StoredEdit *edit, const char *name, Error *err) {
    const WorkflowSpec *spec = catalog_find(edit->catalog, name, NULL);
    if (spec && spec->source_name)
        return error_set(err, ERR_CONFLICT, NULL, "\"%s\" is still a source of \"%s\"", name,
                         spec->definition->name);
    return 0;
}

/* The name that a new definition takes over from, or NULL. */
static const char *former_name(StoredEdit *edit, UntrustedLoad *load, const Value *definition) {
    const Member *member = definition_member(definition, "was");
    const Value *given = member ? member->value : NULL;
    /* The compiler takes true and false as names too. */
    const Str was = value_kind(given) == VALUE_BOOL ? str_of(given->boolean ? "true" : "false")
                                                    : value_str(given);
    Error err;
    if (!was.len || str_is(was, edit->name))
        return NULL;
    if (stored_edit_check_prefix(edit, was.data, &err) < 0 ||
        (edit->created && (check_not_the_files(edit, was.data, &err) < 0 ||
                           check_not_a_source(edit, was.data, &err) < 0))) {
        untrusted_fault(load, "/was", "It takes a stored workflow, or one that has been removed.",
                        err.message);
        return NULL;
    }
    return edit->created ? was.data : NULL;
}

/* Ends load. old is NULL unless a stored definition has the name. */
static int put_definition(StoredEdit *edit, UntrustedLoad *load, const Value *given,
                          const StoredEntry *old, Error *err) {
    const char *name = edit->name;
    const char *was = given ? former_name(edit, load, given) : NULL;
    StoredEntry former;
    const bool replaces = was && get(edit, STORED_DEFINITION, was, &former);
    const Value *before = NULL;
    int status = old || replaces ? stored_edit_open(edit, old ? old : &former, &before, err) : 0;
    if (given && status == 0) {
        definition_unhide(given, before, edit->arena);
        if (edit->limits.prefix)
            definition_add_prefix(given, edit->limits.prefix, edit->arena);
        const Definition *definition = untrusted_add_definition(load, name, given);
        if (definition && was)
            status = take_sources(edit, load, definition, was, err);
        if (definition && status == 0)
            status = take_sources(edit, load, definition, name, err);
    }
    Error invalid;
    if (stored_edit_compile(edit, &load, status ? &invalid : err) < 0 || status < 0)
        return err->code;
    remove_workflows(edit, name);
    if (replaces) {
        remove_workflows(edit, was);
        delete_entry(edit, former);
    }
    const StoredEntry entry = stored_entry_of_definition(edit->key, name, given, edit->arena);
    edit->etag = stored_entry_etag(&entry, edit->arena);
    if (!old || !str_equal(old->sealed, entry.sealed))
        stored_entries_add(&edit->entries, entry, edit->arena);
    if (!old && !replaces && check_room_for_empty(edit, err) < 0)
        return err->code;
    return stored_edit_check_room(edit, err);
}

int stored_edit_put(StoredEdit *edit, const char *name, Str text, Error *err) {
    StoredEntry old;
    edit->name = name;
    if (stored_edit_check_prefix(edit, name, err) < 0)
        return err->code;
    edit->created = !stored_edit_find(edit, name, &old);
    if (!edit->created && old.kind == STORED_SOURCE)
        return stored_edit_change_source(edit, &old, text, NULL, err);
    if (edit->created && check_new_name(edit, name, err) < 0)
        return err->code;
    UntrustedLoad *load = untrusted_begin(catalog_config(edit->catalog), &edit->limits);
    return put_definition(edit, load, untrusted_read(load, text, edit->arena),
                          edit->created ? NULL : &old, err);
}

static int refuse_unknown(const char *name, Error *err) {
    return error_set(err, ERR_NOT_FOUND, "`picket workflows` lists them.",
                     "there is no workflow \"%s\"", name);
}

/* The stored definition in which the workflow is written. */
static int open_definition_of(StoredEdit *edit, const WorkflowSpec *spec, StoredEntry *entry,
                              const Value **definition, Error *err) {
    if (!get(edit, STORED_DEFINITION, spec->definition->name, entry))
        return refuse_unknown(spec->name, err);
    /* The prefix "acme." covers the sources of "acme", but not that definition. */
    if (stored_edit_check_prefix(edit, entry->name.data, err) < 0)
        return err->code;
    return stored_edit_open(edit, entry, definition, err);
}

/* Its channels and connections, and the names that it shares, stay whoever the caller is. */
static int put_back(StoredEdit *edit, const Value *definition, const StoredEntry *old, Error *err) {
    edit->name = old->name.data;
    edit->limits = (DefinitionLimits){0};
    return put_definition(edit, untrusted_begin(catalog_config(edit->catalog), NULL), definition,
                          old, err);
}

static int refuse_without_url(const char *name, Error *err) {
    return error_set(err, ERR_CONFLICT, "Put its definition instead.",
                     "\"%s\" has no url of its own", name);
}

static int move_written(StoredEdit *edit, const char *name, const char *url, Error *err) {
    const WorkflowSpec *spec = catalog_find(edit->catalog, name, NULL);
    StoredEntry old;
    const Value *definition = NULL, *plain = NULL;
    if (!spec && is_definition(edit, name))
        return error_set(err, ERR_CONFLICT, "Name one of them.", "\"%s\" has sources", name);
    if (!spec)
        return refuse_unknown(name, err);
    if (open_definition_of(edit, spec, &old, &definition, err) < 0)
        return err->code;
    /* The hidden values then come back by the rule of any other edit. */
    definition_hide(definition, edit->arena);
    stored_edit_open(edit, &old, &plain, err);
    const char *source = definition_set_url(definition, plain, spec->source_name, url, edit->arena);
    if (!source)
        return refuse_without_url(name, err);
    const int status = put_back(edit, definition, &old, err);
    if (*source)
        edit->name = arena_printf(edit->arena, "%s.%s", old.name.data, source).data;
    return status;
}

int stored_edit_remove_written(StoredEdit *edit, const Value *names, Error *err) {
    const char *first = value_str(value_at(names, 0)).data;
    const WorkflowSpec *spec = catalog_find(edit->catalog, first, NULL);
    StoredEntry old;
    const Value *definition = NULL;
    CHECK(spec);
    if (open_definition_of(edit, spec, &old, &definition, err) < 0)
        return err->code;
    CLEANUP(index_free) Index own_names = {0};
    for (size_t i = 0; i < names->count; i++)
        index_add(&own_names, str_from(value_str(names->items[i]), old.name.len + 1));
    if (definition_drop_sources(definition, &own_names, edit->arena) != names->count)
        return refuse_without_url(first, err);
    return put_back(edit, definition, &old, err);
}

int stored_edit_move(StoredEdit *edit, const char *name, const char *url, Error *err) {
    StoredEntry old;
    edit->name = name;
    if (stored_edit_check_prefix(edit, name, err) < 0)
        return refuse_unknown(name, err);
    if (check_not_the_files(edit, name, err) < 0) {
        error_hint(err, "Give it the new url there, with `was: OLD_URL` if it is in a list.");
        return err->code;
    }
    return get(edit, STORED_SOURCE, name, &old)
               ? stored_edit_change_source(edit, &old, STR(""), url, err)
               : move_written(edit, name, url, err);
}

int stored_edit_remove(StoredEdit *edit, const char *name, Error *err) {
    StoredEntry entry;
    edit->name = name;
    if (stored_edit_check_prefix(edit, name, err) < 0)
        return refuse_unknown(name, err);
    if (check_not_the_files(edit, name, err) < 0)
        return err->code;
    if (stored_edit_find(edit, name, &entry)) {
        delete_entry(edit, entry);
    } else if (catalog_find(edit->catalog, name, NULL)) {
        Value *names = value_list(edit->arena);
        value_push(edit->arena, names, value_cstring(edit->arena, name));
        return stored_edit_remove_written(edit, names, err);
    } else if (has_definitions_below(edit, name)) {
        return error_set(err, ERR_CONFLICT, "Name one of them.",
                         "\"%s\" only starts the names of workflows", name);
    }
    const StoredEntries sources = sources_of(edit, name);
    for (size_t i = 0; i < sources.count; i++)
        delete_entry(edit, sources.at[i]);
    remove_workflows(edit, name);
    return edit->entries.count ? 0 : refuse_unknown(name, err);
}
