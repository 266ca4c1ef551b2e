/* Reads the files of a config, joins them into one, and has each part read its section. */
#include "coordinator/config/config.h"

#include "common/json/json.h"
#include "coordinator/config/files.h"
#include "coordinator/config/quantity.h"
#include "coordinator/config/secrets/needs.h"
#include "coordinator/config/section.h"
#include "coordinator/config/yaml/reader.h"

#include <malloc.h>
#include <stdlib.h>

enum { MAX_FILE_BYTES = KIB * MIB };

/* One section of the top level, of which every document may write a part. */
static Pair join_section(Loader *loader, const Section *documents, size_t count, const char *name) {
    CLEANUP(buf_free) Buf pairs = {0};
    Pair first = {0};
    size_t parts = 0;
    for (size_t i = 0; i < count; i++) {
        const Pair part = section_pair(&documents[i], name);
        if (node_is_null(part.value))
            continue;
        if (part.value->kind != NODE_MAP)
            return part;
        first = parts++ ? first : part;
        buf_add(&pairs, part.value->pairs, part.value->count * sizeof(Pair));
    }
    const size_t total = pairs.len / sizeof(Pair);
    if (parts > 1)
        first.value = node_new_map(first.value->place, (const Pair *)pairs.data, total, total,
                                   &loader->load, &loader->report);
    return first;
}

static void show(Loader *loader, const char *name, const Value *shown) {
    Buf *out = &loader->result->snapshot;
    buf_printf(out, "\"%s\":", name);
    json_write(out, shown);
    buf_add_char(out, ',');
}

static void read_sections(Loader *loader, const Section *documents, size_t count) {
    Buf *snapshot = &loader->result->snapshot;
    Value *policy = value_map(&loader->load);
    const Pair settings = join_section(loader, documents, count, "settings");
    const Node *connections = join_section(loader, documents, count, "connections").value;
    const Node *workflows = join_section(loader, documents, count, "workflows").value;
    if (loader->options.source_of)
        needs_want_for_source(&loader->secrets, loader->options.source_of, settings.value,
                              connections, workflows);
    buf_add_char(snapshot, '{');
    show(loader, "settings", settings_read(loader, settings, policy));
    show(loader, "channels",
         channels_read(loader, join_section(loader, documents, count, "channels").value));
    show(loader, "connections", connections_read(loader, connections));
    tokens_check_lists(loader, settings.value);
    show(loader, "alerts",
         alerts_rule_read(loader, join_section(loader, documents, count, "alerts")));
    buf_add_text(snapshot, "\"workflows\":");
    workflows_read(loader, workflows);
    buf_add_char(snapshot, '}');
    hosts_add_to_policy(loader, policy);
    loader->result->config.policy_json = json_text(loader->kept, policy);
}

/* documents collects a Section for each that is not empty. False if the YAML is unreadable. */
static bool add_documents(Loader *loader, Str bytes, const char *file, Buf *documents) {
    const Node *list = yaml_read(bytes, file, &loader->load, &loader->report);
    for (size_t i = 0; list && i < list->count; i++) {
        if (node_is_null(list->items[i]))
            continue;
        Section section;
        section_open(loader, &section, &options_config, FOR_ALL, "the config",
                     (Pair){NULL, list->items[i]});
        buf_add(documents, &section, sizeof section);
    }
    return list != NULL;
}

static void read_documents(Loader *loader, const Buf *documents, const char *name) {
    /* A file that is being rewritten is empty for a moment, and must not remove every workflow. */
    if (documents->len == 0)
        report_fault(&loader->report, (Place){name, 1, 1},
                     "To run with no workflows, write \"workflows: {}\".", "the config is empty");
    else
        read_sections(loader, (const Section *)documents->data, documents->len / sizeof(Section));
}

void loader_share(Loader *loader, const Config *other) {
    Buf *shared = &loader->result->shared;
    const Config *const *known = (const Config *const *)shared->data;
    const size_t count = shared->len / sizeof(Config *);
    if (other == &loader->result->config ||
        (count && (other == known[0] || other == known[count - 1])))
        return;
    other = config_retain(other);
    buf_add(shared, &other, sizeof(Config *));
}

void loader_start(Loader *loader, ConfigOptions options, const Config *base) {
    *loader = (Loader){.options = options, .result = mem_alloc(sizeof(Loaded))};
    loader->kept = &loader->result->arena;
    loader->result->config.base = base;
    if (base) {
        loader_share(loader, base);
        loader->zones = CONTAINER_OF(base, const Loaded, config)->zones;
    } else if (!options.isolated) {
        loader->zones = loader->result->zones = timezone_set_new(loader->kept);
    }
    loader->secrets.untrusted = base != NULL;
    loader->secrets.skip = options.skip_secrets || options.isolated;
    loader->secrets.isolated = options.isolated;
    loader->named.for_all = value_list(&loader->load);
    loader->named.by_pool = value_map(&loader->load);
}

static void set_directory(Loader *loader, const char *directory) {
    loader->result->config.directory = arena_copy(loader->kept, str_of(directory)).data;
    loader->secrets.directory = loader->result->config.directory;
}

static int compare_workflows(const void *left, const void *right) {
    return strcmp(((const WorkflowSpec *)left)->name, ((const WorkflowSpec *)right)->name);
}

static void shrink(Buf *buf) {
    buf->data = mem_resize(buf->data, buf->len + 1, 1);
    buf->capacity = buf->len + 1;
}

Config *loader_finish(Loader *loader) {
    Loaded *loaded = loader->result;
    Config *config = &loaded->config;
    const bool failed = loader->report.faults > 0;
    report_free(&loader->report);
    secrets_free(&loader->secrets);
    if (!config->base) {
        loaded->channels = loader->channels;
        loaded->connections = loader->connections;
        loader->channels = loader->connections = (Index){0};
    }
    Index *indexes[] = {&loader->channels,        &loader->connections,  &loader->hosts,
                        &loader->named.listed,    &loader->named.pooled, &loader->triggers,
                        &loader->trigger_options, &loader->step_lists};
    for (size_t i = 0; i < COUNT_OF(indexes); i++)
        index_free(indexes[i]);
    buf_free(&loader->named.unassigned);
    arena_free(&loader->scratch);
    arena_free(&loader->load);
    if (failed) {
        config_destroy(&config);
        return NULL;
    }
    shrink(&loaded->workflows);
    shrink(&loaded->snapshot);
    config->workflow_count = loaded->workflows.len / sizeof(WorkflowSpec);
    qsort(loaded->workflows.data, config->workflow_count, sizeof(WorkflowSpec), compare_workflows);
    config->workflows = (const WorkflowSpec *)loaded->workflows.data;
    config->snapshot = buf_str(&loaded->snapshot);
    /* The YAML tree lay between the blocks that are kept, so its pages need giving back. */
    if (loaded->snapshot.len > MIB)
        malloc_trim(0);
    return config;
}

static Config *finish(Loader *loader, Buf *report) {
    if (loader->options.json_report)
        json_write(report, report_describe(&loader->report, "file", &loader->load));
    else
        report_write(&loader->report, report);
    return loader_finish(loader);
}

static bool add_file(Loader *loader, const char *path, Buf *documents) {
    CLEANUP(buf_free) Buf bytes = {0};
    Error err;
    if (!files_read(path, MAX_FILE_BYTES, &bytes, &err))
        return add_documents(loader, buf_str(&bytes), path, documents);
    report_fault(&loader->report, (Place){path, 1, 1}, err.hint, "cannot read the config: %s",
                 err.message);
    return false;
}

Config *config_load(const char *path, ConfigOptions options, Buf *report) {
    Loader loader;
    loader_start(&loader, options, NULL);
    ConfigFiles files;
    Error err;
    if (files_list(path, &loader.load, &files, &err)) {
        report_fault(&loader.report, (Place){path, 1, 1}, err.hint, "cannot read the config: %s",
                     err.message);
        return finish(&loader, report);
    }
    set_directory(&loader, files.directory);
    CLEANUP(buf_free) Buf documents = {0};
    bool readable = true;
    for (size_t i = 0; i < files.count; i++)
        readable &= add_file(&loader, files.paths[i], &documents);
    for (size_t i = 0; i < files.json_count; i++)
        report_warning(&loader.report, (Place){files.json_paths[i], 1, 1},
                       "If it is part of the config, name it .yaml: JSON is YAML too.",
                       "a .json file in a config folder is not read");
    /* With a file missing, each reference into it would be one more fault that is not real. */
    if (readable)
        read_documents(&loader, &documents, path);
    return finish(&loader, report);
}

Config *config_parse(Str yaml, const char *name, const char *directory, ConfigOptions options,
                     Buf *report) {
    Loader loader;
    loader_start(&loader, options, NULL);
    set_directory(&loader, directory ? directory : ".");
    CLEANUP(buf_free) Buf documents = {0};
    if (add_documents(&loader, yaml, name, &documents))
        read_documents(&loader, &documents, name);
    return finish(&loader, report);
}

const Config *config_retain(const Config *config) {
    CONTAINER_OF(config, Loaded, config)->shares++;
    return config;
}

void config_release(const Config *config) {
    if (!config)
        return;
    Loaded *loaded = CONTAINER_OF(config, Loaded, config);
    if (loaded->shares-- > 0)
        return;
    Index *indexes[] = {&loaded->channels, &loaded->connections, &loaded->parents,
                        &loaded->successors, &loaded->dotted};
    for (size_t i = 0; i < COUNT_OF(indexes); i++)
        index_free(indexes[i]);
    for (size_t i = 0; i < loaded->shared.len / sizeof(Config *); i++)
        config_release(((const Config **)loaded->shared.data)[i]);
    buf_free(&loaded->shared);
    buf_free(&loaded->workflows);
    buf_free(&loaded->snapshot);
    arena_free(&loaded->arena);
    free(loaded);
}

void config_destroy(Config **config) {
    config_release(*config);
    *config = NULL;
}

const WorkflowSpec *config_find(const Config *config, const char *name) {
    const WorkflowSpec key = {.name = name};
    return bsearch(&key, config->workflows, config->workflow_count, sizeof key, compare_workflows);
}

HostLimit config_host_limit(const Config *config, Str host, Str *name) {
    const Loaded *loaded = CONTAINER_OF(config, const Loaded, config);
    const HostEntry *entry = hosts_find(loaded, host);
    if (name)
        *name = entry ? (Str){host.data, strlen(entry->name)} : host;
    entry = entry ? entry : hosts_find(loaded, STR("*"));
    if (entry)
        return entry->limit;
    int64_t concurrency = 1;
    quantity_parse_count(str_of(option_find(&options_host, STR("concurrency"), FOR_ALL)->fallback),
                         &concurrency);
    return (HostLimit){.concurrency = (uint32_t)concurrency};
}
