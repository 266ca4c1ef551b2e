#include "coordinator/config/fetch_key.h"

#include "common/json/json.h"
#include "proto/types/mode_type.h"
#include "proto/types/source_type.h"

#include <stdlib.h>

/* What only says when to ask, or what becomes of the answer. Any other option counts as part of the
 * request, so one that is missing here costs a request, and never leaks an answer. Sorted. */
static const char *const beside_request[] = {
    "accept",  "changed",      "confirm",      "correlation_expression",
    "cron",    "dedupe_group", "delimiter",    "disable_after",
    "every",   "expect",       "fields",       "forget_after",
    "history", "ignore",       "instances",    "key",
    "kind",    "max_every",    "max_per_poll", "min_items",
    "mode",    "name",         "namespaces",   "on_delete",
    "on_edit", "on_failure",   "on_match",     "on_return",
    "order",   "overlap",      "path",         "remember",
    "remove",  "selector",     "source_type",  "tz",
    "websub",  "where",        "xpath",
};

static int compare_name(const void *name, const void *entry) {
    return strcmp(name, *(const char *const *)entry);
}

static bool shapes_request(const Member *option) {
    return !bsearch(option->name.data, beside_request, COUNT_OF(beside_request),
                    sizeof *beside_request, compare_name);
}

static bool is_one_request(const Value *options) {
    return source_type_has(source_type_of(options), SOURCE_REQUESTS) &&
           !mode_type_has(mode_type_of(options), MODE_LISTS_SITEMAPS) &&
           !value_get(options, "pages") && !value_get(options, "render");
}

uint64_t fetch_hash_options(const Value *options) {
    if (!is_one_request(options))
        return 0;
    CLEANUP(buf_free) Buf text = {0};
    uint64_t sum = 0; /* so that their order does not matter */
    for (const Member *option = options->members; option < options->members + options->count;
         option++) {
        if (!shapes_request(option))
            continue;
        buf_clear(&text);
        json_write(&text, option->value);
        sum += hash_fast(buf_str(&text), hash_fast(option->name, 0));
    }
    return sum | 1;
}

uint64_t fetch_key(const WorkflowSpec *spec) {
    const Trigger *trigger = spec->trigger;
    if (!trigger->fetch_hash || trigger->uses_role || spec->poll_values)
        return 0;
    const uint64_t key =
        hash_fast(str_of(spec->url), hash_fast(str_of(trigger->pool.name), trigger->fetch_hash));
    return key ? key : 1;
}

static bool asks_all_of(const Value *options, const Value *other) {
    for (const Member *option = other->members; option < other->members + other->count; option++)
        if (shapes_request(option) &&
            !value_equal(option->value, value_get(options, option->name.data)))
            return false;
    return true;
}

/* An error quotes the URL as it is shown, and what is a secret to one may be none to the other. */
bool fetch_is_same(const WorkflowSpec *a, const WorkflowSpec *b) {
    const Trigger *first = a->trigger, *second = b->trigger;
    return fetch_key(a) && fetch_key(b) && strcmp(a->url, b->url) == 0 &&
           strcmp(a->shown_url, b->shown_url) == 0 &&
           worker_pool_equal(&first->pool, &second->pool) &&
           (first == second || (asks_all_of(first->options, second->options) &&
                                asks_all_of(second->options, first->options)));
}
