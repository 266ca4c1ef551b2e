/* What a trigger's options must say about each other. */
#include "common/json/json.h"
#include "common/jsonpath/jsonpath.h"
#include "coordinator/config/trigger.h"

/* Compiles one option alone, so that a fault is reported where it stands. */
static void check_rule(Loader *loader, const Section *section, const Trigger *trigger,
                       const char *row, const char *name) {
    const Value *value = value_get(trigger->options, name);
    if (!value)
        return;
    Value *options = value_map(&loader->scratch);
    value_set(&loader->scratch, options, name, value);
    const ItemRules *rules = NULL;
    Error err;
    if (item_rules_compile(options, NULL, &loader->scratch, &rules, &err))
        report_fault(&loader->report, section_place(section, row),
                     *err.hint ? err.hint : "Only `item` may be used here.", "%s", err.message);
}

static void check_keys(Loader *loader, const Section *section, const Trigger *trigger) {
    const Str key = value_str(value_get(trigger->options, "key"));
    const Place place = section_place(section, "idempotency_key");
    if (str_starts_with(key, STR("item.")))
        report_warning(&loader->report, place, "For an expression, write \"${{ item.id }}\".",
                       "the key is read as the name of a field");
    if (value_kind(value_get(trigger->options, "correlation_expression")) == VALUE_BOOL)
        report_fault(&loader->report, section_place(section, "correlationExpression"),
                     "Write a path such as $.id.",
                     "correlationExpression must be an expression, a JSONPath or a regex");
    else
        check_rule(loader, section, trigger, "correlationExpression", "correlation_expression");
    check_rule(loader, section, trigger, "where", "where");
    check_rule(loader, section, trigger, "idempotency_key", "key");
    check_rule(loader, section, trigger, "ignore", "ignore");
    if (trigger->fire_always && !(section->scope.type->traits & SOURCE_POLLED))
        report_fault(&loader->report, place, "Remove it, and have the sender give each item an id.",
                     "the key can be false only for a polled trigger");
}

static void check_dedupe_group(Loader *loader, const Section *section, const Trigger *trigger) {
    const char *cause = trigger->changed        ? "changed: true"
                        : trigger->fire_always  ? "deduplicationKey: false"
                        : trigger->fire_on_edit ? "on_edit: fire"
                                                : NULL;
    if (trigger->dedupe_group && cause)
        report_fault(&loader->report, section_place(section, "dedupe_group"),
                     trigger->changed || trigger->fire_always
                         ? "Remove one of the two."
                         : "Set on_edit: ignore, or remove dedupe_group.",
                     "dedupe_group cannot be used with %s, where a key may fire again", cause);
}

static void check_departures(Loader *loader, const Section *section, const TriggerPlan *plan) {
    const Trigger *trigger = plan->trigger;
    if (!trigger_tracks_departures(trigger))
        return;
    const char *name = trigger->fire_on_delete ? "on_delete" : "on_return";
    const Place place = section_place(section, name);
    const char *partial = value_get(trigger->options, "cursor") ? "cursor"
                          : trigger->paged                      ? "pages"
                          : plan->poll_values                   ? "poll.since"
                                                                : NULL;
    if (partial)
        report_fault(&loader->report, place, "Remove one of the two.",
                     "%s needs whole reads, so it cannot be used with %s", name, partial);
    if (trigger->changed || trigger->dedupe_group)
        report_fault(&loader->report, place, "Remove one of the two.", "%s cannot be used with %s",
                     name, trigger->changed ? "changed: true" : "dedupe_group");
    if (trigger->fire_always ||
        (!value_get(trigger->options, "key") && plan->source->default_key != DEFAULT_KEY_OBJECT))
        report_fault(&loader->report, place, "Set deduplicationKey, such as $.id.",
                     "%s needs a stable key", name);
}

/* The mode that needs the option, else the first that lists it; NULL if it is not a matter of
 * modes. */
static const OptionVariant *mode_with(const char *name) {
    const OptionVariant *first = NULL;
    for (const OptionVariant *const *mode = mode_types; *mode; mode++) {
        if (str_is(str_of(((const ModeType *)*mode)->needs), name))
            return *mode;
        if (!first && option_variant_row(*mode, name))
            first = *mode;
    }
    return first;
}

static void check_mode(Loader *loader, const Section *section) {
    const ModeType *mode = mode_type_of(section->values);
    if (!mode)
        return;
    for (size_t i = 0; i < section->rows.count; i++) {
        const char *name = section->rows.at[i]->name;
        const OptionVariant *home = section->given[i].value ? mode_with(name) : NULL;
        if (home && !option_variant_row(&mode->variant, name))
            report_fault(&loader->report, section->given[i].key->place,
                         arena_printf(&loader->scratch, "Set mode: %s.", home->name).data,
                         "%s has no effect with mode %s", name, mode->variant.name);
    }
    if (mode->needs && !section_pair(section, mode->needs).key)
        report_fault(&loader->report, section_place(section, "mode"), mode->needs_hint,
                     "mode %s needs \"%s\"", mode->variant.name, mode->needs);
    static const char *const of_pages[] = {"remove", "expect"};
    for (size_t i = 0; i < COUNT_OF(of_pages); i++)
        if (!mode->needs && option_variant_row(&mode->variant, of_pages[i]) &&
            section_pair(section, of_pages[i]).key && !section_pair(section, "selector").key)
            report_fault(&loader->report, section_place(section, of_pages[i]),
                         "Add selector, if the JSON is in a page.",
                         "%s has no effect without selector", of_pages[i]);
    if (mode_type_has(mode, MODE_LISTS_SITEMAPS) && section_pair(section, "pages").key)
        report_fault(&loader->report, section_place(section, "pages"),
                     "Remove it: a sitemap index is followed by itself.",
                     "pages has no effect with mode %s", mode->variant.name);
}

static void check_page_cursors(Loader *loader, const Section *section, const Value *pages) {
    const Node *node = section_node(section, "pages");
    const Value *params = value_get(pages, "params");
    Arena *arena = &loader->scratch;
    const JsonPath *path = NULL;
    Error err;
    if (params &&
        (value_get(pages, "next") || value_get(pages, "param") || value_get(pages, "body")))
        report_fault(&loader->report, node->place, "Give params a JSONPath for each parameter.",
                     "pages.params cannot be used with next, param or body");
    for (size_t i = 0; params && i < value_count(params); i++)
        if (jsonpath_compile(value_str(params->members[i].value), arena, &path, &err))
            report_fault(&loader->report, node_find(node, "params")->pairs[i].value->place,
                         "Write a path such as $.next_token.", "params is not valid: %s",
                         err.message);
    if (params || jsonpath_compile(value_str(value_get(pages, "body")), arena, &path, &err))
        return;
    const Place place = node_find(node, "body")->place;
    const Str body = value_str(value_get(section->values, "body"));
    const Value *json = json_parse_own(body, arena);
    if (!str_starts_with(value_str(value_get(pages, "next")), STR("$")) ||
        value_get(pages, "param"))
        report_fault(&loader->report, place,
                     "Write {next: $.data.cursor, body: $.variables.after}.",
                     "pages.body needs a JSONPath as next, and no param");
    else if (!json && !str_contains(body, STR(POLL_VALUE_PREFIX)) &&
             !secrets_skipped_in(&loader->secrets, body))
        report_fault(&loader->report, place, "Write the trigger's body as a map.",
                     "pages.body needs a JSON body");
    else if (!jsonpath_set(path, json, value_bool(true), arena))
        report_fault(&loader->report, place, "Write names alone, as in $.variables.after.",
                     "pages.body does not name one place in the body");
}

static void check_pages(Loader *loader, const Section *section, const Value *pages) {
    const Node *node = section_node(section, "pages");
    const Str next = value_str(value_get(pages, "next"));
    const JsonPath *path = NULL;
    Error err;
    if (value_get(pages, "params") || value_get(pages, "body"))
        check_page_cursors(loader, section, pages);
    else if (pages && !next.len && !value_get(pages, "param"))
        report_fault(&loader->report, node->place,
                     "Write next: link_header, next: $.next, or param: page.",
                     "pages needs \"next\" or \"param\"");
    if (!next.len || str_is(next, "link_header"))
        return;
    const Place place = node_find(node, "next")->place;
    const ModeType *mode = mode_type_of(section->values);
    if (jsonpath_compile(next, &loader->scratch, &path, &err))
        report_fault(&loader->report, place, "Write link_header, or a path such as $.next.",
                     "next is not valid: %s", err.message);
    else if (mode && !mode_type_has(mode, MODE_MAY_BE_JSON))
        report_fault(&loader->report, place, "Use link_header or param.",
                     "a JSONPath as next needs a JSON body, but the mode is %s",
                     mode->variant.name);
}

static void check_name(Loader *loader, const Section *section, const char *root) {
    static const char *const taken[] = {"item",     "trigger", "steps",    "run",
                                        "workflow", "source",  "instance", "env"};
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        if (strcmp(root, taken[i]) == 0)
            report_fault(&loader->report, section_place(section, "name"), "Choose another name.",
                         "the trigger's name would hide the root \"%s\" of expressions", root);
}

static void check_hook(Loader *loader, const Section *section) {
    if (!section_pair(section, "secret").key && !section_pair(section, "token").key)
        report_fault(&loader->report, section->place,
                     "Anyone who can reach the API could start runs without one.",
                     "the webhook trigger needs \"secret\" or \"token\"");
    const Str verify = value_str(value_get(section->values, "verify"));
    if (verify.len > 0 && !section_pair(section, "secret").key)
        report_fault(&loader->report, section_place(section, "verify"),
                     "Add the secret that the sender was given.", "verify needs \"secret\"");
    if (!section_pair(section, "verify").key || str_is(verify, "svix"))
        channels_check_signing_secret(loader, section_node(section, "secret"),
                                      value_get(section->values, "secret"));
}

static void check_max_every(Loader *loader, const Section *section, const Trigger *trigger) {
    const int64_t max_ms = trigger->max_every_ms, every_ms = trigger->every_ms;
    if (!max_ms || max_ms == every_ms || max_ms >= 2 * every_ms)
        return;
    char max[CLOCK_TEXT_SIZE], every[CLOCK_TEXT_SIZE];
    const Place place = section_place(section, "max_every");
    clock_format_duration(max_ms, max);
    clock_format_duration(every_ms, every);
    if (max_ms < every_ms)
        report_fault(&loader->report, place, "Raise max_every, or lower every.",
                     "max_every is %s, but must be at least every, which is %s", max, every);
    else
        report_warning(&loader->report, place, "A source slows by whole multiples of every.",
                       "max_every of %s has no effect below twice every, which is %s", max, every);
}

static void warn_if_idle(Loader *loader, const Section *section, const char *name, bool idle,
                         const char *needed) {
    const Pair given = section_pair(section, name);
    if (given.value && idle)
        report_warning(&loader->report, given.key->place, "Add that, or remove this.",
                       "%s has no effect without %s", name, needed);
}

void trigger_check(Loader *loader, const Section *section, const TriggerPlan *plan) {
    const Trigger *trigger = plan->trigger;
    const bool uncorrelated = !section_pair(section, "correlationExpression").key;
    check_keys(loader, section, trigger);
    check_dedupe_group(loader, section, trigger);
    check_departures(loader, section, plan);
    check_max_every(loader, section, trigger);
    check_mode(loader, section);
    check_pages(loader, section, value_get(trigger->options, "pages"));
    check_name(loader, section, trigger->root);
    if (source_type_has(plan->source, SOURCE_CHECKS_SENDERS))
        check_hook(loader, section);
    section_refuse_both(loader, section, "every", "pollingInterval");
    section_refuse_both(loader, section, "every", "pollingUnit");
    section_refuse_both(loader, section, "url", "query");
    warn_if_idle(loader, section, "order", !trigger->changed, "changed: true");
    warn_if_idle(loader, section, "confirm", !trigger->changed, "changed: true");
    warn_if_idle(loader, section, "onMatch", uncorrelated, "correlationExpression");
    warn_if_idle(loader, section, "instances", uncorrelated, "correlationExpression");
}
