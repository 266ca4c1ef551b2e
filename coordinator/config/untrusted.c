#include "coordinator/config/untrusted.h"

#include "coordinator/config/stored_definition.h"
#include "coordinator/config/workflows.h"
#include "coordinator/config/yaml/node_value.h"
#include "coordinator/config/yaml/reader.h"

#include <stdlib.h>

enum { MAX_POINTER_BYTES = 512 };

struct UntrustedLoad {
    Loader loader;
    DefinitionLimits limits;
    const Node *text; /* what untrusted_read read, or NULL */
    Arena nodes;      /* of the definition or source in hand */
    Index names;      /* of the first named_count workflows */
    size_t named_count;
};

/* A name that is not listed is not even suggested. With no list, the result borrows from all. */
static Index visible(const Index *all, const Value *names) {
    Index listed = {.entries = names ? NULL : all->entries};
    for (size_t i = 0; i < value_count(names); i++) {
        const Str name = value_str(value_at(names, i));
        if (index_get(all, name))
            index_put(&listed, name, index_get(all, name));
    }
    return listed;
}

UntrustedLoad *untrusted_begin(const Config *base, const DefinitionLimits *limits) {
    UntrustedLoad *load = mem_alloc(sizeof *load);
    Loader *loader = &load->loader;
    const Loaded *file = CONTAINER_OF(base, const Loaded, config);
    if (limits)
        load->limits = *limits;
    loader_start(loader, (ConfigOptions){0}, base);
    Loaded *result = loader->result;
    result->hosts = file->hosts;
    result->host_count = file->host_count;
    loader->channels = visible(&file->channels, load->limits.channels);
    loader->connections = visible(&file->connections, load->limits.connections);
    return load;
}

void untrusted_note_no_secrets(UntrustedLoad *load) {
    load->loader.secrets.isolated = true;
}

const Value *untrusted_read(UntrustedLoad *load, Str text, Arena *arena) {
    Loader *loader = &load->loader;
    const Node *documents = yaml_read(text, "", &loader->load, &loader->report);
    if (documents && documents->count != 1)
        report_fault(&loader->report, documents->place, "Send one, as JSON or YAML.",
                     documents->count ? "the body has several documents" : "the body is empty");
    if (!documents || documents->count != 1)
        return NULL;
    load->text = documents->items[0];
    const Value *value = node_value(load->text, MAX_DEFINITION_BYTES, arena);
    if (value)
        return value;
    report_fault(&loader->report, load->text->place, "Add its sources to it one by one.",
                 "with its aliases written out, the body is over the limit of 1MiB");
    return NULL;
}

/* The compiler knows only places, so a place's file is the JSON pointer, or else the name of the
 * workflow. written is the same value in the text; NULL if it is not there. */
typedef struct {
    Place place;
    const Node *written;
    bool points;
} Whereabouts;

static Whereabouts below(UntrustedLoad *load, Whereabouts at, Str name, size_t index) {
    if (!at.points)
        return at;
    CLEANUP(buf_free) Buf pointer = {0};
    buf_printf(&pointer, "%s/", at.place.file);
    for (size_t i = 0; i < name.len; i++) {
        if (char_is_one_of(name.data[i], "~/"))
            buf_add_text(&pointer, name.data[i] == '~' ? "~0" : "~1");
        else
            buf_add_char(&pointer, name.data[i]);
    }
    const Node *parent = at.written;
    at.written = NULL;
    if (parent && parent->kind != NODE_SCALAR && index < parent->count) {
        at.written = node_child(parent, index);
        at.place.line = at.written->place.line;
        at.place.column = at.written->place.column;
    }
    if (pointer.len <= MAX_POINTER_BYTES)
        at.place.file = arena_copy(&load->nodes, buf_str(&pointer)).data;
    return at;
}

static Node *scalar(UntrustedLoad *load, Place place, Str text, bool plain) {
    Node *node = arena_alloc(&load->nodes, sizeof *node);
    *node = (Node){.place = place,
                   .kind = NODE_SCALAR,
                   .text = text.data,
                   .count = (uint32_t)strnlen(text.data, text.len),
                   .plain = plain};
    return node;
}

static const Node *node_of(UntrustedLoad *load, const Value *value, Whereabouts at);

static const Node *list_of(UntrustedLoad *load, const Value *list, Whereabouts at) {
    const Node **items = arena_alloc(&load->nodes, (list->count + 1) * sizeof(Node *));
    for (size_t i = 0; i < list->count; i++) {
        const Str number = at.points ? arena_printf(&load->nodes, "%zu", i) : STR("");
        items[i] = node_of(load, list->items[i], below(load, at, number, i));
    }
    Node *node = arena_alloc(&load->nodes, sizeof *node);
    *node = (Node){.place = at.place, .kind = NODE_LIST, .items = items, .count = list->count};
    return node;
}

static const Node *map_of(UntrustedLoad *load, const Value *map, Whereabouts at) {
    Pair *pairs = arena_alloc(&load->nodes, (map->count + 1) * sizeof *pairs);
    for (size_t i = 0; i < map->count; i++) {
        const Member *member = &map->members[i];
        const Whereabouts inner = below(load, at, member->name, i);
        Place key = inner.place;
        if (at.written && inner.written && at.written->kind == NODE_MAP)
            key = (Place){key.file, at.written->pairs[i].key->place.line,
                          at.written->pairs[i].key->place.column};
        pairs[i] =
            (Pair){scalar(load, key, member->name, false), node_of(load, member->value, inner)};
    }
    Node *node = arena_alloc(&load->nodes, sizeof *node);
    *node = (Node){.place = at.place,
                   .kind = NODE_MAP,
                   .pairs = pairs,
                   .count = map->count,
                   .own_count = map->count};
    return node;
}

static const Node *node_of(UntrustedLoad *load, const Value *value, Whereabouts at) {
    switch (value_kind(value)) {
    case VALUE_NULL:
        return scalar(load, at.place, STR("null"), true);
    case VALUE_BOOL:
        return scalar(load, at.place, str_of(value->boolean ? "true" : "false"), true);
    case VALUE_LIST:
        return list_of(load, value, at);
    case VALUE_MAP:
        return map_of(load, value, at);
    default:
        if (value->marks == MARK_STILL_HIDDEN)
            report_fault(&load->loader.report, at.place,
                         "Write the value out. A hidden one is kept only under its own option, and "
                         "while it goes to no new origin.",
                         HIDDEN " stands for no stored value here");
        return scalar(load, at.place, value->text, value->kind == VALUE_NUMBER);
    }
}

static Whereabouts top_of_text(const UntrustedLoad *load) {
    const Node *text = load->text;
    return (Whereabouts){
        {"", text ? text->place.line : 1, text ? text->place.column : 1}, text, true};
}

static Whereabouts stored_as(const char *name) {
    return (Whereabouts){.place = {name, 0, 0}};
}

const Definition *untrusted_add_definition(UntrustedLoad *load, const char *name,
                                           const Value *definition) {
    Loader *loader = &load->loader;
    arena_reset(&load->nodes);
    arena_reset(&loader->scratch);
    buf_clear(&loader->result->snapshot);
    const Whereabouts at = load->text ? top_of_text(load) : stored_as(name);
    return workflows_read_one(
        loader, (Pair){scalar(load, at.place, str_of(name), false), node_of(load, definition, at)});
}

/* pointer is empty, or one step down. */
static Whereabouts whereabouts_of(UntrustedLoad *load, const char *pointer) {
    const Whereabouts top = top_of_text(load);
    if (!*pointer)
        return top;
    size_t index = node_is(load->text, NODE_LIST) ? strtoul(pointer + 1, NULL, 10) : SIZE_MAX;
    for (size_t i = 0; node_is(load->text, NODE_MAP) && i < load->text->count; i++)
        if (option_same_name(node_text(load->text->pairs[i].key), pointer + 1))
            index = i;
    return below(load, top, str_of(pointer + 1), index);
}

bool untrusted_add_source(UntrustedLoad *load, const Definition *parent, const Value *source,
                          const char *pointer) {
    Loader *loader = &load->loader;
    const size_t faults = loader->report.faults;
    arena_reset(&load->nodes);
    arena_reset(&loader->scratch);
    const Whereabouts at = pointer
                               ? whereabouts_of(load, pointer)
                               : stored_as(arena_printf(&load->nodes, "%s.%s", parent->name,
                                                        value_str(value_get(source, "name")).data)
                                               .data);
    stored_source_read(loader, parent, node_of(load, source, at));
    return loader->report.faults == faults;
}

bool untrusted_has(UntrustedLoad *load, const char *name) {
    const Buf *added = &load->loader.result->workflows;
    for (; load->named_count < added->len / sizeof(WorkflowSpec); load->named_count++)
        index_add(&load->names,
                  str_of(((const WorkflowSpec *)added->data)[load->named_count].name));
    return index_get(&load->names, str_of(name)) != NULL;
}

void untrusted_fault(UntrustedLoad *load, const char *pointer, const char *hint,
                     const char *message) {
    report_fault(&load->loader.report, whereabouts_of(load, pointer).place, hint, "%s", message);
}

void untrusted_warn(UntrustedLoad *load, uint32_t line, const char *hint, const char *message) {
    report_warning(&load->loader.report, (Place){"", line, 1}, hint, "%s", message);
}

Config *untrusted_finish(UntrustedLoad **load, Arena *arena, const Value **findings) {
    UntrustedLoad *self = *load;
    *findings = report_describe(&self->loader.report, "pointer", arena);
    buf_clear(&self->loader.result->snapshot);
    if (!self->limits.channels)
        self->loader.channels = (Index){0};
    if (!self->limits.connections)
        self->loader.connections = (Index){0};
    Config *config = loader_finish(&self->loader);
    index_free(&self->names);
    arena_free(&self->nodes);
    free(self);
    *load = NULL;
    return config;
}
