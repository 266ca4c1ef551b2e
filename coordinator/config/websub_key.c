#include "coordinator/config/websub_key.h"

#include "common/base/hash.h"
#include "common/base/redact.h"
#include "common/net/url.h"
#include "common/text/text.h"
#include "common/text/word.h"
#include "proto/types/mode_type.h"

#include <string.h>

/* It errs toward yes, which only costs the pushes. */
static bool query_may_hold_credential(Str query, Arena *arena) {
    static const char *const parts[] = {"token", "key", "secret", "auth", "sig", "pass", "private"};
    while (query.len > 0) {
        const Str name = arena_copy(arena, (Str){query.data, text_find_any(query, 0, "=&")});
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            if (strcasestr(name.data, parts[i]))
                return true;
        query = str_from(query, text_find_any(query, 0, "&") + 1);
    }
    return false;
}

static bool url_is_secret(const WorkflowSpec *spec) {
    CLEANUP(arena_free) Arena arena = {0};
    const Str url = str_of(spec->url);
    const UrlParts parts = url_split(url);
    return parts.host > parts.user || strstr(spec->shown_url, "***") ||
           !str_equal(redact_copy(&arena, url), url) ||
           query_may_hold_credential(str_from(url, parts.query), &arena);
}

static bool sends_credentials(const Value *options) {
    const Value *headers = value_get(options, "headers");
    for (size_t i = 0; i < value_count(headers); i++)
        if (!word_in(headers->members[i].name, " user-agent accept accept-language "))
            return true;
    const Value *connection = value_get(options, "connection");
    return value_get(options, "body") || value_get(connection, "bearer") ||
           value_get(connection, "basic") || value_get(connection, "oauth2") ||
           value_count(value_get(connection, "headers")) > 0;
}

const char *websub_proxy(const WorkflowSpec *spec) {
    const Value *options = spec->trigger->options;
    const char *own = value_get_text(options, "proxy");
    return own ? own : value_get_text(value_get(options, "connection"), "proxy");
}

uint64_t websub_key(const WorkflowSpec *spec) {
    const Trigger *trigger = spec->trigger;
    const Value *options = trigger->options, *headers = value_get(options, "headers");
    if (!mode_type_has(mode_type_of(options), MODE_FEED_ITEMS) || trigger->cron ||
        !value_get_bool(options, "websub", true) || sends_credentials(options) ||
        url_is_secret(spec))
        return 0;
    uint64_t key = hash_fast(str_of(trigger->pool.name), value_get(options, "untrusted") != NULL);
    /* By these a proxy or a server may give another feed. */
    const Str proxy = str_of(websub_proxy(spec));
    key = hash_fast(str_from(proxy, url_split(proxy).host), key);
    for (size_t i = 0; i < value_count(headers); i++)
        key = hash_fast(value_str(headers->members[i].value), key);
    return hash_fast(str_of(spec->url), key) | 1;
}
