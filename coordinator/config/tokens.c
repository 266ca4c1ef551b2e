#include "coordinator/config/tokens.h"

#include "coordinator/config/section.h"
#include "coordinator/config/workflows.h"

#include <stdlib.h>

/* Values are looked up by their hashes, so the time that it takes tells nothing of them. */
typedef struct {
    Sha256 hash;
    const ApiToken *token;
} TokenValue;

struct ApiTokens {
    const TokenValue *values; /* sorted */
    size_t count;
    bool required;
    const Value *prefixes;
    Sha256 hash;
};

typedef struct {
    Loader *loader;
    Buf values;   /* of TokenValue */
    Index owners; /* each value's token */
    Buf hashed;
    Value *prefixes;
} TokenReader;

const char *role_name(Role role) {
    return option_find(&options_token, STR("role"), FOR_ALL)->choices[role];
}

static int compare_values(const void *left, const void *right) {
    return memcmp(left, right, sizeof(Sha256));
}

bool tokens_required(const Config *config) {
    return config->tokens->required;
}

const ApiToken *tokens_find(const Config *config, const Sha256 *value) {
    const TokenValue *found = bsearch(value, config->tokens->values, config->tokens->count,
                                      sizeof *found, compare_values);
    return found ? found->token : NULL;
}

const Value *tokens_prefixes(const Config *config) {
    return config->tokens->prefixes;
}

Sha256 tokens_hash(const Config *config) {
    return config->tokens->hash;
}

/* given is one value or a list of them. */
static void add_token(TokenReader *reader, ApiToken token, const Value *given, Place place) {
    Loader *loader = reader->loader;
    const ApiToken *kept = memcpy(arena_alloc(loader->kept, sizeof token), &token, sizeof token);
    const bool is_list = value_kind(given) == VALUE_LIST;
    for (size_t i = 0; i < (is_list ? value_count(given) : 1); i++) {
        const Str text = str_trim(value_str(is_list ? value_at(given, i) : given));
        if (!text.len || secrets_skipped_in(&loader->secrets, text))
            continue;
        const ApiToken *owner = index_get(&reader->owners, text);
        if (owner && owner != kept)
            report_fault(&loader->report, place, "Give each its own value.", "%s is the same as %s",
                         token.name, owner->name);
        index_put(&reader->owners, text, kept);
        const TokenValue value = {hash_sha256(text), kept};
        buf_add(&reader->values, &value, sizeof value);
        buf_add(&reader->hashed, &value.hash, sizeof value.hash);
    }
    buf_printf(&reader->hashed, "%s %d %s\n", token.name, (int)token.role,
               str_of(token.limits.prefix).data);
}

/* With a prefix, what is not listed is not allowed. */
static const Value *listed(Loader *loader, const Section *section, const char *name) {
    const Value *names = value_get(section->values, name);
    if (names)
        return value_copy(loader->kept, names);
    return value_get(section->values, "prefix") ? value_list(loader->kept) : NULL;
}

static void check_list(Loader *loader, const Node *token, const char *name, const Index *defined) {
    const Node *list = node_find(token, name);
    const bool is_list = node_is(list, NODE_LIST);
    for (size_t i = 0; !node_is_null(list) && i < (is_list ? list->count : 1); i++) {
        const Node *one = is_list ? list->items[i] : list;
        if (one->kind == NODE_SCALAR && !index_get(defined, node_text(one)))
            report_fault(&loader->report, one->place,
                         section_suggest(loader, index_nearest(defined, node_text(one)),
                                         "Define it, or take it off the list."),
                         "\"%s\" is not one of the %s", one->text, name);
    }
}

void tokens_check_lists(Loader *loader, const Node *settings) {
    const Node *map = node_find(settings, "tokens");
    for (size_t i = 0; node_is(map, NODE_MAP) && i < map->count; i++) {
        check_list(loader, map->pairs[i].value, "channels", &loader->channels);
        check_list(loader, map->pairs[i].value, "connections", &loader->connections);
    }
}

static void check_prefix(Loader *loader, const Section *section) {
    const Node *node = section_node(section, "prefix");
    const Str prefix = value_str(value_get(section->values, "prefix"));
    if (!node && section_pair(section, "prefix").key)
        report_fault(&loader->report, section->place, "Write one, or remove the option.",
                     "prefix is empty");
    if (node && node->kind == NODE_SCALAR)
        workflows_check_name(loader, node, "prefix");
    if (prefix.len && char_is_alnum(prefix.data[prefix.len - 1]))
        report_warning(&loader->report, section_place(section, "prefix"),
                       "End it with a dot, - or _.", "the prefix \"%s\" also covers \"%s2.news\"",
                       prefix.data, prefix.data);
}

static const Value *read_token(TokenReader *reader, Pair pair) {
    Loader *loader = reader->loader;
    const Str name = node_text(pair.key);
    workflows_check_name(loader, pair.key, "token");
    if (str_is(name, "api_token") || str_is(name, "read_token"))
        report_fault(&loader->report, pair.key->place, "Choose another name.",
                     "\"%s\" is the name of the token in settings.%s", name.data, name.data);
    Section section;
    if (!section_load(loader, &section, &options_token, pair))
        return value_null();
    check_prefix(loader, &section);
    const char *prefix = value_get_text(section.values, "prefix");
    const int role = option_choice(option_find(&options_token, STR("role"), FOR_ALL)->choices,
                                   value_str(value_get(section.values, "role")));
    const ApiToken token = {
        .name = arena_copy(loader->kept, name).data,
        .role = role < 0 ? ROLE_READ : (Role)role,
        .limits = {.prefix = prefix ? arena_copy(loader->kept, str_of(prefix)).data : NULL,
                   .channels = listed(loader, &section, "channels"),
                   .connections = listed(loader, &section, "connections"),
                   .max_workflows = (size_t)value_get_int(section.values, "max_workflows", 0)}};
    if (prefix)
        value_push(loader->kept, reader->prefixes, value_cstring(loader->kept, prefix));
    add_token(reader, token, value_get(section.values, "token"), section_place(&section, "token"));
    return section.shown;
}

void tokens_read(Loader *loader, const Section *settings) {
    TokenReader reader = {.loader = loader, .prefixes = value_list(loader->kept)};
    ApiTokens *tokens = arena_alloc(loader->kept, sizeof *tokens);
    const ApiToken plain[] = {{"api_token", .role = ROLE_ADMIN}, {"read_token", .role = ROLE_READ}};
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        add_token(&reader, plain[i], value_get(settings->values, plain[i].name),
                  section_place(settings, plain[i].name));
    const Node *map = section_node(settings, "tokens");
    Value *shown = value_map(&loader->scratch);
    for (size_t i = 0; section_is_named_map(loader, map, "tokens") && i < map->count; i++)
        value_add_member(&loader->scratch, shown, node_text(map->pairs[i].key),
                         read_token(&reader, map->pairs[i]));
    if (map)
        value_set(&loader->scratch, settings->shown, "tokens", shown);
    tokens->required = section_node(settings, "api_token") || value_count(shown) > 0;
    if (section_node(settings, "read_token") && !tokens->required)
        report_warning(&loader->report, section_place(settings, "read_token"), "Set api_token too.",
                       "read_token protects nothing without api_token");
    TokenValue *values = arena_alloc(loader->kept, reader.values.len + 1);
    tokens->count = reader.values.len / sizeof *values;
    memcpy(values, buf_str(&reader.values).data, reader.values.len);
    qsort(values, tokens->count, sizeof *values, compare_values);
    tokens->values = values;
    tokens->prefixes = reader.prefixes;
    tokens->hash = hash_sha256(buf_str(&reader.hashed));
    loader->result->config.tokens = tokens;
    buf_free(&reader.values);
    buf_free(&reader.hashed);
    index_free(&reader.owners);
}
