#include "proto/item.h"

#include "common/base/redact.h"
#include "common/expr/template.h"
#include "common/json/json.h"
#include "common/jsonpath/jsonpath.h"
#include "common/text/date.h"
#include "common/text/decimal.h"
#include "common/text/regex.h"
#include "common/text/text.h"
#include "proto/types/mode_type.h"
#include "proto/types/source_type.h"

/* How an option picks a value out of an item. At most one member is set. */
typedef struct {
    const Template *template;
    const JsonPath *path;
    const Regex *regex;
    Str field;
} Picker;

struct ItemRules {
    const Template *where;
    Picker key, correlation, *ignored;
    size_t ignored_count;
    DefaultKey default_key;
    bool link_first; /* the link comes before the default key */
    bool reads_feed, correlates_items;
};

static const char *const item_root[] = {"item", NULL};
/* Feeds rewrite these without a change that a reader would notice. */
static const char *const restless_feed_fields[] = {"updated", "pubDate", "extensions"};

static bool is_set(const Picker *picker) {
    return picker->template || picker->path || picker->regex || picker->field.len;
}

static int compile_picker(Str text, bool or_regex, const TemplateRules *syntax, Arena *arena,
                          Picker *out, Error *err) {
    if (str_contains(text, STR("${{")))
        return template_compile(str_trim(text), syntax, arena, &out->template, err);
    if (str_starts_with(text, STR("$")))
        return jsonpath_compile(str_trim(text), arena, &out->path, err);
    if (text.len && or_regex)
        return regex_compile(text, REGEX_ANYWHERE, arena, &out->regex, err);
    out->field = arena_copy(arena, text);
    return 0;
}

static int compile_where(const Value *where, const TemplateRules *syntax, Arena *arena,
                         ItemRules *rules, Error *err) {
    if (value_kind(where) == VALUE_NULL)
        return 0;
    if (template_compile_tree(where, syntax, arena, &rules->where, err))
        return err->code;
    if (where->kind == VALUE_BOOL || template_is_expression(rules->where))
        return 0;
    return error_set(err, ERR_INVALID, "Put the whole condition inside one ${{ }}.",
                     "this is text, not one expression, so every item would pass");
}

static int compile_ignored(const Value *ignore, const TemplateRules *syntax, Arena *arena,
                           ItemRules *rules, Error *err) {
    const bool single = value_kind(ignore) == VALUE_STRING;
    rules->ignored_count = single ? 1 : value_count(ignore);
    rules->ignored = arena_alloc(arena, rules->ignored_count * sizeof(Picker));
    for (size_t i = 0; i < rules->ignored_count; i++) {
        const Str text = value_str(single ? ignore : value_at(ignore, i));
        if (str_contains(text, STR("${{")))
            return error_set(err, ERR_INVALID, "Write a field's name, or a JSONPath.",
                             "an expression names no field");
        /* Names such as $schema and $id are fields here. */
        if (text.len < 2 || !char_is_one_of(text.data[1], ".["))
            rules->ignored[i].field = arena_copy(arena, text);
        else if (compile_picker(text, false, syntax, arena, &rules->ignored[i], err))
            return err->code;
    }
    return 0;
}

int item_rules_compile(const Value *options, TimezoneSet *zones, Arena *arena,
                       const ItemRules **out, Error *err) {
    const TemplateRules syntax = {.roots = item_root, .zones = zones};
    ItemRules *rules = arena_alloc(arena, sizeof *rules);
    if (compile_where(value_get(options, "where"), &syntax, arena, rules, err))
        return error_prefix(err, "where");
    if (compile_ignored(value_get(options, "ignore"), &syntax, arena, rules, err))
        return error_prefix(err, "ignore");
    if (compile_picker(value_str(value_get(options, "key")), false, &syntax, arena, &rules->key,
                       err))
        return error_prefix(err, "key");
    if (compile_picker(value_str(value_get(options, "correlation_expression")), true, &syntax,
                       arena, &rules->correlation, err))
        return error_prefix(err, "correlationExpression");
    const SourceType *source = source_type_of(options);
    const ModeType *mode = mode_type_of(options);
    const DefaultKey default_key = source ? source->default_key : DEFAULT_KEY_FINGERPRINT;
    rules->reads_feed =
        mode ? mode_type_has(mode, MODE_FEED_ITEMS) : default_key == DEFAULT_KEY_FEED;
    if (value_get_bool(options, "key", true))
        rules->default_key = default_key;
    if (mode_type_has(mode, MODE_KEYED_BY_LINK) && !value_get(options, "key"))
        rules->key.field = STR("link");
    rules->link_first = value_str(value_get(options, "dedupe_group")).len > 0;
    rules->correlates_items = !value_get_bool(options, "changed", false);
    *out = rules;
    return 0;
}

/* Splits "author.name" at its first dot. False if it has none. */
static bool split_field(Str field, Str *head, Str *rest) {
    const char *dot = memchr(field.data, '.', field.len);
    if (!dot)
        return false;
    *head = (Str){field.data, (size_t)(dot - field.data)};
    *rest = str_from(field, head->len + 1);
    return true;
}

/* A name that holds a dot comes before a path. */
static const Value *find_field(const Value *map, Str field) {
    const Value *found = value_member(map, field);
    Str head = {0};
    if (found || !map || !split_field(field, &head, &field))
        return found;
    return find_field(value_member(map, head), field);
}

/* Borrows what it keeps. A path goes on into every element of a list. */
static const Value *without_field(const Value *value, Str field, Arena *arena) {
    if (value_count(value) == 0)
        return value;
    if (value->kind == VALUE_LIST) {
        Value *list = value_list(arena);
        for (size_t i = 0; i < value->count; i++)
            value_push(arena, list, without_field(value->items[i], field, arena));
        return list;
    }
    Str head = field;
    Str rest = {0};
    const bool deeper = !value_member(value, field) && split_field(field, &head, &rest);
    if (!value_member(value, head))
        return value;
    Value *map = value_map(arena);
    map->capacity = value->count;
    map->members = arena_alloc_raw(arena, value->count * sizeof(Member));
    for (size_t i = 0; i < value->count; i++) {
        const Member member = value->members[i];
        if (!str_equal(member.name, head))
            map->members[map->count++] = member;
        else if (deeper)
            map->members[map->count++] =
                (Member){member.name, without_field(member.value, rest, arena)};
    }
    return map;
}

static Scope scope_of(const Value *item, Arena *arena) {
    Value *roots = value_map(arena);
    value_add_member(arena, roots, STR("item"), item);
    return (Scope){.roots = roots};
}

/* Text is itself, an empty list or map is nothing, and all else is its canonical JSON. */
static Str identity_text(const Value *value, Arena *arena) {
    const ValueKind kind = value_kind(value);
    if (kind == VALUE_STRING || (kind == VALUE_NUMBER && decimal_is_plain_integer(value->text)))
        return value->text;
    if (kind != VALUE_NUMBER && kind != VALUE_BOOL && value_count(value) == 0)
        return STR("");
    CLEANUP(buf_free) Buf text = {0};
    json_write_canonical(&text, value);
    return arena_copy(arena, buf_str(&text));
}

/* *out is empty if the item has no such value. */
static int pick(const Picker *picker, const Value *item, Arena *arena, Str *out, Error *err) {
    const Value *value = NULL;
    if (picker->template) {
        const Scope scope = scope_of(item, arena);
        if (template_eval(picker->template, &scope, arena, &value, err))
            return err->code;
    } else if (picker->path) {
        JsonPathResult result = {0};
        if (jsonpath_select(picker->path, item, arena, &result, err))
            return err->code;
        value = value_count(result.nodes) == 1 ? value_at(result.nodes, 0) : result.nodes;
    } else if (picker->regex) {
        Str found = {0};
        if (regex_find(picker->regex, json_text(arena, item), &found, err) < 0)
            return err->code;
        value = value_string(arena, found);
    } else {
        value = find_field(item, picker->field);
    }
    *out = identity_text(value, arena);
    return 0;
}

/* An item keeps the first of its faults. */
static void set_error(Item *out, const char *option, Error *err, Arena *arena) {
    if (out->error.len)
        return;
    redact_error(err);
    out->error = arena_printf(arena, "%s failed: %s%s%s", option, err->message,
                              err->hint[0] ? ". " : "", err->hint);
}

static Str field_text(const Value *item, const char *name) {
    return value_str(value_get(item, name));
}

static Str feed_key(const Value *item, Arena *arena) {
    if (field_text(item, "guid").len)
        return field_text(item, "guid");
    if (field_text(item, "link").len)
        return field_text(item, "link");
    const Str title = field_text(item, "title");
    const Str date = field_text(item, value_get(item, "isoDate") ? "isoDate" : "pubDate");
    return title.len && date.len ? arena_printf(arena, "%s\n%s", title.data, date.data) : STR("");
}

/* Empty where the fingerprint is the key. */
static Str choose_key(const ItemRules *rules, const Value *item, Str given_key, Arena *arena,
                      Item *out) {
    Str key = STR("");
    if (is_set(&rules->key)) {
        Error err;
        if (pick(&rules->key, item, arena, &key, &err))
            set_error(out, "the key", &err, arena);
        else if (key.len == 0)
            out->flags |= ITEM_KEY_MISSING;
        return key;
    }
    if (given_key.len)
        return given_key;
    if (rules->link_first)
        key = field_text(item, "link");
    if (key.len == 0 && rules->default_key == DEFAULT_KEY_OBJECT)
        return field_text(item, "key");
    if (key.len == 0 && rules->default_key == DEFAULT_KEY_FEED)
        key = feed_key(item, arena);
    if (key.len)
        out->flags |= ITEM_DEFAULT_KEY;
    return key;
}

static uint64_t pair_hash(Str first, Str second) {
    if (first.len == 0 || second.len == 0)
        return 0;
    const uint64_t hash = hash_fast(second, hash_fast(first, 0));
    return hash ? hash : 1;
}

static uint64_t part_hash(Str text, int place) {
    const uint64_t hash = text.len ? 1 + hash_fast(text, 0) % ((1U << ITEM_PART_BITS) - 1) : 0;
    return hash << (place * ITEM_PART_BITS);
}

static void describe_feed_item(const Value *item, Item *out) {
    const Str title = field_text(item, "title");
    const Str date = field_text(item, "isoDate");
    if (out->date_ms == NO_DATE)
        date_parse(date, &out->date_ms);
    out->title_date = pair_hash(title, date);
    const Str link = field_text(item, "link");
    out->title_link = pair_hash(title, link);
    out->parts = part_hash(title, ITEM_PART_TITLE) | part_hash(link, ITEM_PART_LINK) |
                 part_hash(date, ITEM_PART_DATE);
}

static uint64_t stem_hash(const Value *item, Str key) {
    const size_t stem = text_find_any(key, 0, "?#;");
    return stem < key.len ? pair_hash(field_text(item, "title"), (Str){key.data, stem}) : 0;
}

static const Value *without_ignored(const ItemRules *rules, const Value *item, Arena *arena,
                                    Item *out) {
    for (size_t i = 0; rules->reads_feed && i < COUNT_OF(restless_feed_fields); i++)
        item = without_field(item, str_of(restless_feed_fields[i]), arena);
    for (size_t i = 0; i < rules->ignored_count; i++) {
        Error err;
        if (!rules->ignored[i].path)
            item = without_field(item, rules->ignored[i].field, arena);
        else if (jsonpath_remove(rules->ignored[i].path, item, arena, &item, &err))
            set_error(out, "ignore", &err, arena);
    }
    return item;
}

static void set_contents(const ItemRules *rules, const Value *item, bool no_json, Arena *arena,
                         Item *out) {
    CLEANUP(buf_free) Buf text = {0};
    buf_reserve(&text, (size_t)4 * KIB);
    if (!no_json) {
        json_write(&text, item);
        out->json = arena_copy(arena, buf_str(&text));
        buf_clear(&text);
    }
    json_write_canonical(&text, without_ignored(rules, item, arena, out));
    out->fingerprint = hash_sha256(buf_str(&text));
}

static void apply_where(const Template *where, const Value *item, Arena *arena, Item *out) {
    const Scope scope = scope_of(item, arena);
    bool passes = true;
    Error err;
    if (template_test(where, &scope, arena, &passes, &err))
        set_error(out, "where", &err, arena);
    else if (!passes)
        out->flags |= ITEM_FILTERED;
}

static void judge(const ItemRules *rules, const Value *item, Str given_key, ItemSavings savings,
                  Arena *arena, Item *out, Str *key_text) {
    *out = (Item){.date_ms = savings.date_ms};
    if (rules->reads_feed)
        describe_feed_item(item, out);
    if (rules->where)
        apply_where(rules->where, item, arena, out);
    Str key = out->error.len ? STR("") : choose_key(rules, item, given_key, arena, out);
    if (key.len)
        out->flags |= ITEM_OWN_KEY;
    if (out->flags & ITEM_DEFAULT_KEY)
        out->title_stem = stem_hash(item, key);
    char hex[SHA256_HEX_SIZE];
    if (out->flags & ITEM_FILTERED) {
        /* Nobody asked for this item, so a key that it lacks is no fault. */
        out->flags &= ~(uint32_t)ITEM_KEY_MISSING;
        out->error = (Str){0};
    } else {
        set_contents(rules, item, savings.no_json, arena, out);
        if (key.len == 0) {
            hash_hex(&out->fingerprint, hex);
            key = (Str){hex, sizeof hex - 1};
        }
        if (rules->correlates_items && !out->error.len)
            item_correlate(rules, item, arena, out);
    }
    if (key.len)
        out->key = hash_sha256(key);
    if (key_text)
        *key_text = arena_copy(arena, key);
}

void item_judge(const ItemRules *rules, const Value *item, Str given_key, Arena *arena, Item *out,
                Str *key_text) {
    judge(rules, item, given_key, (ItemSavings){.date_ms = NO_DATE}, arena, out, key_text);
}

void item_judge_saving(const ItemRules *rules, const Value *item, ItemSavings savings, Arena *arena,
                       Item *out) {
    judge(rules, item, STR(""), savings, arena, out, NULL);
}

void item_correlate(const ItemRules *rules, const Value *item, Arena *arena, Item *out) {
    if (!is_set(&rules->correlation))
        return;
    Error err;
    Str id = {0};
    if (pick(&rules->correlation, item, arena, &id, &err))
        set_error(out, "correlationExpression", &err, arena);
    else if (id.len)
        out->correlation = arena_copy(arena, id);
    else if (!out->error.len)
        out->error = STR("the item has no id: correlationExpression found no value in it");
}
