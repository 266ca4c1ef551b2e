#include "coordinator/config/stored_definition.h"

#include "coordinator/config/written_url.h"
#include "proto/options/option_table.h"

Member *definition_member(const Value *map, const char *name) {
    for (size_t i = 0; value_kind(map) == VALUE_MAP && i < map->count; i++)
        if (option_same_name(map->members[i].name, name))
            return &map->members[i];
    return NULL;
}

const Value *definition_trigger(const Value *definition) {
    const Member *kinds = definition_member(definition, "trigger");
    return kinds && value_kind(kinds->value) == VALUE_MAP && kinds->value->count
               ? kinds->value->members[0].value
               : NULL;
}

static const Value **source_at(const Value *sources, size_t index) {
    return sources->kind == VALUE_LIST ? &sources->items[index] : &sources->members[index].value;
}

static void add_prefix(const Value *options, Str prefix, Arena *arena) {
    static const char *const shared_by_name[] = {"dedupe_group", "instances"};
    for (size_t i = 0; i < COUNT_OF(shared_by_name); i++) {
        Member *member = definition_member(options, shared_by_name[i]);
        if (!member)
            continue;
        const Str name = value_kind(member->value) == VALUE_BOOL
                             ? str_of(member->value->boolean ? "true" : "false")
                             : value_str(member->value);
        if (name.len && !str_starts_with(name, prefix))
            member->value =
                value_string(arena, arena_printf(arena, "%s%s", prefix.data, name.data));
    }
}

void definition_add_prefix(const Value *definition, const char *prefix, Arena *arena) {
    const Member *sources = definition_member(definition, "sources");
    add_prefix(definition_trigger(definition), str_of(prefix), arena);
    for (size_t i = 0; sources && i < value_count(sources->value); i++)
        add_prefix(*source_at(sources->value, i), str_of(prefix), arena);
}

/* Where an entry of `sources` has its URL; NULL if it has none of its own. */
static const Value **url_of(const Value **entry) {
    if (value_kind(*entry) != VALUE_MAP)
        return entry;
    Member *url = definition_member(*entry, "url");
    return url ? &url->value : NULL;
}

static Str name_at(const Value *sources, size_t index, Arena *arena) {
    if (sources->kind == VALUE_MAP)
        return sources->members[index].name;
    const Value **url = url_of(source_at(sources, index));
    return url ? written_url_make_name(str_trim(value_str(*url)), arena) : STR("");
}

size_t definition_drop_sources(const Value *definition, const Index *names, Arena *arena) {
    Member *member = definition_member(definition, "sources");
    if (!member || value_count(member->value) == 0)
        return 0;
    const Value *sources = member->value;
    Value *rest = sources->kind == VALUE_LIST ? value_list(arena) : value_map(arena);
    for (size_t i = 0; i < sources->count; i++) {
        if (index_get(names, name_at(sources, i, arena)))
            continue;
        if (sources->kind == VALUE_LIST)
            value_push(arena, rest, sources->items[i]);
        else
            value_add_member(arena, rest, sources->members[i].name, sources->members[i].value);
    }
    member->value = rest;
    return sources->count - rest->count;
}

/* A source in a list is named after its URL, so `was` must lead from the new name to the old. */
static const Value *moved(const Value *entry, const Value *old_url, const char *url, Arena *arena) {
    Value *options = value_map(arena);
    value_set_text(arena, options, "url", url);
    value_set(arena, options, "was", old_url);
    for (size_t i = 0; value_kind(entry) == VALUE_MAP && i < entry->count; i++) {
        const Member *member = &entry->members[i];
        if (!option_same_name(member->name, "url") && !option_same_name(member->name, "was"))
            value_add_member(arena, options, member->name, member->value);
    }
    return options;
}

const char *definition_set_url(const Value *definition, const Value *plain, const char *source,
                               const char *url, Arena *arena) {
    if (!source) {
        Member *own = definition_member(definition_trigger(definition), "url");
        if (own)
            own->value = value_cstring(arena, url);
        return own ? "" : NULL;
    }
    Member *sources = definition_member(definition, "sources");
    const Member *as_written = definition_member(plain, "sources");
    if (!sources || !as_written || !as_written->value)
        return NULL;
    const Value *written = as_written->value;
    const size_t count = value_count(written);
    size_t at = 0;
    while (at < count && !str_is(name_at(written, at, arena), source))
        at++;
    if (at == count)
        return NULL;
    const Value **entry = source_at(sources->value, at), **old_url = url_of(entry);
    if (!old_url)
        return NULL;
    if (written->kind == VALUE_MAP || str_is(value_str(*url_of(source_at(written, at))), url))
        *old_url = value_cstring(arena, url);
    else
        *entry = moved(*entry, *old_url, url, arena);
    return name_at(sources->value, at, arena).data;
}
