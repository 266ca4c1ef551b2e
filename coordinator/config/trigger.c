#include "coordinator/config/trigger.h"

#include "common/json/json.h"
#include "coordinator/config/fetch_key.h"
#include "coordinator/config/pools.h"
#include "coordinator/config/schedule.h"
#include "coordinator/config/untrusted_rules.h"
#include "coordinator/config/worker_revision.h"

#include <ctype.h>

const Node *trigger_option(const TriggerText *text, const char *name) {
    const Node *own = node_find(text->overlay, name);
    return own ? own : node_find(text->base.value, name);
}

const char *trigger_root(Loader *loader, const TriggerText *text) {
    const Str name = node_text(node_find(text->base.value, "name"));
    char *root = arena_alloc(&loader->scratch, name.len + 1);
    size_t len = 0;
    for (size_t i = 0; i < name.len; i++)
        if (!char_is_space(name.data[i]))
            root[len++] = (char)tolower((unsigned char)name.data[i]);
    return len ? root : trigger_kind_name(text->kind);
}

static const SourceType *source_of(const TriggerText *text) {
    const Node *type = trigger_option(text, "sourceType");
    return source_type_choose(text->kind, type ? node_text(type).data : NULL);
}

/* The mode decides how its own options are read, so it is looked at first. */
static OptionScope scope_for(const TriggerText *text, const SourceType *source) {
    OptionScope scope = {.type = &source->variant};
    const Option *row = option_find(&options_trigger, STR("mode"), scope);
    const Node *given = trigger_option(text, "mode");
    if (row)
        scope.mode = option_variant_find(
            mode_types, given ? str_trim(node_text(given))
                              : str_of(option_default(&options_trigger, row, scope)));
    return scope;
}

/* What differs between the workflows that share a trigger is left out. */
static void add_signature(Buf *out, const Node *map) {
    static const char *const own[] = {"url", "title", "category", "vars", "was", "onResult", NULL};
    if (map && map->kind != NODE_MAP)
        node_add_signature(out, map);
    for (size_t i = 0; node_is(map, NODE_MAP) && i < map->count; i++) {
        buf_add_char(out, i < map->own_count ? 'o' : 'm');
        node_add_signature(out, map->pairs[i].key);
        if (option_choice(own, node_text(map->pairs[i].key)) < 0)
            node_add_signature(out, map->pairs[i].value);
    }
    buf_add_char(out, '.');
}

static bool is(const Value *options, const char *name, const char *text) {
    return str_is(value_str(value_get(options, name)), text);
}

static void settle_every(Loader *loader, Section *section) {
    if (!section_node(section, "pollingInterval") && !section_node(section, "pollingUnit"))
        return;
    const int64_t unit = is(section->values, "polling_unit", "seconds") ? SECOND_MS
                         : is(section->values, "polling_unit", "hours") ? HOUR_MS
                                                                        : MINUTE_MS;
    value_set_int(&loader->scratch, section->values, "every",
                  value_get_int(section->values, "polling_interval", 0) * unit);
}

static void settle_request(Loader *loader, Section *section) {
    Arena *arena = &loader->scratch;
    const Node *body = section_node(section, "body");
    const Str written = node_text(section_node(section, "method"));
    const char *const *methods = option_find(&options_trigger, STR("method"), FOR_ALL)->choices;
    const int method = option_choice(methods, str_trim(written));
    value_set_text(arena, section->values, "method",
                   method >= 0 ? methods[method]
                   : body      ? "POST"
                               : "GET");
    const ModeType *mode = mode_type_of(section->values);
    if (mode && mode->default_path && !value_get(section->values, "path"))
        value_set_text(arena, section->values, "path", mode->default_path);
    if (!body || body->kind == NODE_SCALAR)
        return;
    const Value *given = value_get(section->values, "headers");
    Value *headers = value_map(arena);
    for (size_t i = 0; i < value_count(given); i++) {
        if (str_is_nocase(given->members[i].name, "content-type"))
            return;
        value_add_member(arena, headers, given->members[i].name, given->members[i].value);
    }
    value_set_text(arena, headers, "Content-Type", "application/json");
    value_set(arena, section->values, "headers", headers);
}

static const Value *settle_pages(Loader *loader, const Value *given) {
    Arena *arena = &loader->scratch;
    Value *pages = value_map(arena);
    for (size_t i = 0; i < given->count; i++)
        value_add_member(arena, pages, given->members[i].name, given->members[i].value);
    if (option_same_name(value_str(value_get(pages, "next")), "link_header"))
        value_set_text(arena, pages, "next", "link_header");
    return pages;
}

static const Value *settle_cursor(Loader *loader, const Section *section, const Value *given) {
    Arena *arena = &loader->scratch;
    const Str text = str_trim(value_str(value_get(given, "overlap")));
    const Value *overlap = json_parse_own(text, arena);
    int64_t ms = 0;
    const bool is_time = value_kind(overlap) != VALUE_NUMBER;
    if (is_time ? !clock_parse_duration(text, &ms) : text.data[0] == '-')
        report_fault(&loader->report, node_find(section_node(section, "cursor"), "overlap")->place,
                     "Write 5m for a time column, or 1000 for a numeric one.",
                     "overlap must be a duration or a number from 0, not \"%.*s\"", STR_ARG(text));
    Value *cursor = value_map(arena);
    value_set(arena, cursor, "column", value_get(given, "column"));
    value_set(arena, cursor, "overlap", is_time ? value_int(arena, ms) : overlap);
    value_set(arena, cursor, "overlap_is_time", value_bool(is_time));
    if (value_get(given, "start"))
        value_set(arena, cursor, "start", value_get(given, "start"));
    return cursor;
}

/* Gives the options in the form that proto/options/options.h promises. */
static const Value *settle(Loader *loader, Section *section, const SourceType *source,
                           const Value *connection) {
    Arena *arena = &loader->scratch;
    settle_every(loader, section);
    if (source_type_has(source, SOURCE_REQUESTS))
        settle_request(loader, section);
    Value *options = value_map(arena);
    value_set_text(arena, options, "kind", trigger_kind_name(source->kind));
    for (size_t i = 0; i < section->values->count; i++) {
        Member member = section->values->members[i];
        if (str_is(member.name, "idempotency_key")) {
            const bool is_true = member.value->kind == VALUE_BOOL && member.value->boolean;
            member = (Member){STR("key"), is_true ? NULL : member.value};
        } else if (str_is(member.name, "pages")) {
            member.value = settle_pages(loader, member.value);
        } else if (str_is(member.name, "cursor")) {
            member.value = settle_cursor(loader, section, member.value);
        }
        if (member.value && !str_starts_with(member.name, STR("polling_")))
            value_add_member(arena, options, member.name, member.value);
    }
    if (connection)
        value_set(arena, options, "connection", connection);
    /* Any other source is reached by its connection alone. */
    if (loader_is_untrusted(loader) && source_type_has(source, SOURCE_HAS_URL))
        value_set(arena, options, "untrusted", value_bool(true));
    return options;
}

/* Triggers that differ in one option share the rest, which are mostly defaults. */
static Member keep_option(Loader *loader, Member option) {
    CLEANUP(buf_free) Buf key = {0};
    buf_add(&key, option.name.data, option.name.len + 1);
    json_write(&key, option.value);
    const Member *known = index_get(&loader->trigger_options, buf_str(&key));
    if (known)
        return *known;
    Member *kept = arena_alloc(&loader->load, sizeof *kept);
    *kept = (Member){arena_copy(loader->kept, option.name), value_copy(loader->kept, option.value)};
    index_put(&loader->trigger_options, buf_str(&key), kept);
    return *kept;
}

static const Value *keep_options(Loader *loader, const Value *options) {
    Value *kept = value_map(loader->kept);
    kept->members = arena_alloc(loader->kept, options->count * sizeof(Member));
    kept->count = kept->capacity = options->count;
    for (size_t i = 0; i < options->count; i++)
        kept->members[i] = keep_option(loader, options->members[i]);
    return kept;
}

static uint32_t count_of(const Value *options, const char *name, int64_t fallback) {
    return (uint32_t)value_get_int(options, name, fallback);
}

static void fill(Trigger *trigger, const Value *options) {
    const Value *key = value_get(options, "key");
    const char *const *matches = option_find(&options_trigger, STR("onMatch"), FOR_ALL)->choices;
    const int match = option_choice(matches, value_str(value_get(options, "on_match")));
    trigger->options = options;
    trigger->every_ms =
        trigger->cron ? cron_least_gap_ms(trigger->cron) : value_get_int(options, "every", 0);
    trigger->max_every_ms = trigger->cron ? 0 : value_get_int(options, "max_every", 0);
    trigger->uses_role = value_get_bool(value_get(options, "connection"), "role", false);
    trigger->timeout_ms = value_get_int(options, "timeout", 0);
    trigger->forget_after_ms = value_get_int(options, "forget_after", 0);
    trigger->history = is(options, "history", "baseline")  ? HISTORY_BASELINE
                       : is(options, "history", "by_date") ? HISTORY_BY_DATE
                                                           : HISTORY_FIRE;
    trigger->fire_on_edit = is(options, "on_edit", "fire");
    trigger->fire_on_delete = is(options, "on_delete", "fire");
    trigger->fire_on_return = is(options, "on_return", "fire");
    trigger->fire_always = value_kind(key) == VALUE_BOOL;
    trigger->changed = value_get_bool(options, "changed", false);
    trigger->ignores_order = is(options, "order", "ignore");
    trigger->paged = value_get(options, "pages") != NULL;
    trigger->backoff = is(options, "on_failure", "backoff");
    trigger->confirm = count_of(options, "confirm", 1);
    trigger->max_per_poll = count_of(options, "max_per_poll", 0);
    trigger->disable_after = count_of(options, "disable_after", 0);
    trigger->remember = count_of(options, "remember", 0);
    trigger->dedupe_group = value_get_text(options, "dedupe_group");
    trigger->correlated = value_get(options, "correlation_expression") != NULL;
    trigger->on_match = match < 0 ? ON_MATCH_MAP_OR_CREATE : (OnMatch)match;
    trigger->instances = value_get_text(options, "instances");
}

static void add_hashes(Loader *loader, const Section *section, TriggerPlan *plan) {
    /* These count with their defaults. Any other is marked OPTION_SELECTS, and counts if set. */
    static const char *const selecting[] = {"query",  "mode",  "selector", "path",
                                            "fields", "where", "ignore",   "idempotency_key"};
    Arena *arena = &loader->scratch;
    Value *selection = value_map(arena), *all = value_map(arena);
    for (size_t i = 0; i < COUNT_OF(selecting); i++) {
        const bool is_key = strcmp(selecting[i], "idempotency_key") == 0;
        const Value *value = value_get(plan->trigger->options, is_key ? "key" : selecting[i]);
        if (value)
            value_set(arena, selection, selecting[i], value);
    }
    for (size_t i = 0; i < section->rows.count; i++) {
        char name[OPTION_NAME_SIZE];
        const Option *row = section->rows.at[i];
        if ((row->flags & OPTION_SELECTS) &&
            value_get(section->written, option_snake_case(row->name, name)))
            value_set(arena, selection, row->name, value_get(section->written, name));
    }
    plan->selection_hash = section_hash(selection, 0);
    for (size_t i = 0; i < section->written->count; i++) {
        const Member *member = &section->written->members[i];
        if (!str_starts_with(member->name, STR("polling_")) && !str_is(member->name, "max_every"))
            value_add_member(arena, all, member->name, member->value);
    }
    value_set_int(arena, all, "every", plan->trigger->every_ms);
    value_set_int(arena, all, "variant", plan->source->stored_id);
    plan->hash = section_hash(all, plan->connection ? plan->connection->url_hash : 0);
}

/* A source's own `every` stands over its workflow's `cron`, and a source's own `cron` over its
 * workflow's `every` and `max_every`. */
static void read_schedule(Loader *loader, const TriggerText *text, Section *section,
                          Trigger *trigger) {
    static const char *const intervals[] = {"every", "pollingInterval", "pollingUnit"};
    const bool own_cron = node_find(text->overlay, "cron") != NULL;
    bool overruled = false;
    for (size_t i = 0; i < COUNT_OF(intervals); i++) {
        const bool own = node_find(text->overlay, intervals[i]) != NULL;
        if (own == own_cron)
            section_refuse_both(loader, section, intervals[i], "cron");
        overruled |= own && !own_cron;
    }
    const Cron *cron = schedule_read_cron(loader, section, section_zone(loader, section));
    trigger->cron = overruled ? NULL : cron;
    if (!overruled && (!own_cron || node_find(text->overlay, "max_every")))
        section_refuse_both(loader, section, "cron", "max_every");
}

static void build(Loader *loader, const TriggerText *text, TriggerPlan *plan) {
    const size_t faults = loader->report.faults;
    Trigger *trigger = plan->trigger;
    Section section;
    if (!section_open(
            loader, &section, &options_trigger, scope_for(text, plan->source),
            arena_printf(&loader->scratch, "the %s trigger", plan->source->variant.name).data,
            text->base))
        return;
    section_overlay(loader, &section, text->overlay);
    PollValueList poll_values = {.kept = loader->kept, .zones = loader->zones};
    loader->secrets.poll_values =
        source_type_has(plan->source, SOURCE_REQUESTS) ? &poll_values : NULL;
    section_read(loader, &section);
    loader->secrets.poll_values = NULL;
    plan->poll_values = poll_values.first;
    read_schedule(loader, text, &section, trigger);
    plan->url_is_misspelt = section_pair(&section, "url").key && !section_node(&section, "url");
    if (value_get(section.values, "connection_ref"))
        plan->connection = connections_find(loader, section_node(&section, "connectionRef"));
    pools_read(loader, &section, &trigger->pool);
    pools_inherit_connection(loader, "trigger", &trigger->pool, &section, plan->connection);
    const Value *connection = plan->connection ? target_connect(loader, &section, plan) : NULL;
    fill(trigger, keep_options(loader, settle(loader, &section, plan->source, connection)));
    trigger->root = arena_copy(loader->kept, str_of(trigger_root(loader, text))).data;
    trigger_check(loader, &section, plan);
    plan->fires_existing_rows =
        text->kind == TRIGGER_POLLING && !section_pair(&section, "history").key &&
        !node_find(section_node(&section, "cursor"), "start") && !trigger->changed;
    if (loader->report.faults != faults)
        return;
    Error err;
    if (item_rules_compile(trigger->options, loader->zones, loader->kept, &trigger->rules, &err))
        report_fault(&loader->report, section.place, err.hint, "%s", err.message);
    trigger->options_json = json_text(loader->kept, trigger->options);
    trigger->worker_revision = worker_revision_for_trigger(trigger->options);
    trigger->fetch_hash = fetch_hash_options(trigger->options);
    add_hashes(loader, &section, plan);
    plan->shown = json_text(&loader->load, section.shown);
}

const TriggerPlan *trigger_plan(Loader *loader, const TriggerText *text) {
    CLEANUP(buf_free) Buf signature = {0};
    buf_add_char(&signature, (char)text->kind);
    add_signature(&signature, text->base.value);
    add_signature(&signature, text->overlay);
    const TriggerPlan *known = index_get(&loader->triggers, buf_str(&signature));
    if (known)
        return known;

    const size_t faults = loader->report.faults;
    TriggerPlan *plan = arena_alloc(&loader->load, sizeof *plan);
    *plan = (TriggerPlan){.trigger = arena_alloc(loader->kept, sizeof(Trigger)),
                          .source = source_of(text),
                          .host = "",
                          .shown_url = "",
                          .shown = STR("{}")};
    plan->trigger->kind = text->kind;
    const size_t mark = hosts_mark(loader);
    build(loader, text, plan);
    hosts_assign(loader, mark, &plan->trigger->pool);
    /* One with a fault is read again wherever it is written, so that each place is reported. */
    if (loader->report.faults == faults)
        index_put(&loader->triggers, buf_str(&signature), plan);
    return plan;
}
