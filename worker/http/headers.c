#include "worker/http/headers.h"

#include "common/json/json.h"
#include "common/text/date.h"
#include "common/text/word.h"

#include <ctype.h>
#include <curl/curl.h>
#include <stdlib.h>
#include <strings.h>

#define MAX_RETRY_AFTER_MS (7 * DAY_MS)
/* A reset time is seconds from now, or since 1970, or milliseconds since 1970. Size tells which. */
#define EPOCH_SECONDS_FROM INT64_C(1000000000)
#define EPOCH_MS_FROM (1000 * EPOCH_SECONDS_FROM)

bool http_is_token(Str text) {
    for (size_t i = 0; i < text.len; i++)
        if (!char_is_alnum(text.data[i]) && !char_is_one_of(text.data[i], "!#$%&'*+-.^_`|~"))
            return false;
    return text.len > 0;
}

static void append(HttpLines *lines, struct curl_slist *node) {
    *(lines->last ? &lines->last->next : &lines->first) = node;
    lines->last = node;
}

static void add_line(HttpLines *lines, Str name, char separator, Str value) {
    struct curl_slist *node = arena_alloc(lines->arena, sizeof *node + name.len + value.len + 3);
    char *next = node->data = (char *)(node + 1);
    next = mempcpy(next, name.data, name.len);
    *next++ = separator;
    if (value.len > 0)
        *next++ = ' ';
    for (size_t i = 0; i < value.len; i++)
        *next++ = (char)(iscntrl((unsigned char)value.data[i]) ? ' ' : value.data[i]);
    append(lines, node);
}

void http_lines_add_copy(HttpLines *lines, const struct curl_slist *line) {
    struct curl_slist *node = arena_alloc(lines->arena, sizeof *node);
    node->data = line->data;
    append(lines, node);
}

bool http_header_is_public(Str name) {
    return word_in(name, " user-agent accept accept-language ");
}

void http_lines_add(HttpLines *lines, Str name, Str value) {
    value = str_trim(value);
    /* "Name;" is how libcurl is told to send an empty value. */
    add_line(lines, name, value.len > 0 ? ':' : ';', value);
}

int http_lines_add_map(HttpLines *lines, const Value *headers, Error *err) {
    for (size_t i = 0; value_kind(headers) == VALUE_MAP && i < headers->count; i++) {
        const Member *header = &headers->members[i];
        if (!http_is_token(header->name))
            return error_set(err, ERR_INVALID, "A name has letters, digits and '-', and no space.",
                             "\"%s\" cannot be the name of a header", header->name.data);
        const ValueKind kind = value_kind(header->value);
        const bool is_text = kind == VALUE_STRING || kind == VALUE_NULL;
        http_lines_add(lines, header->name,
                       is_text ? value_str(header->value) : json_text(lines->arena, header->value));
    }
    return 0;
}

void http_lines_add_default(HttpLines *lines, const char *name, Str value) {
    const size_t len = strlen(name);
    for (const struct curl_slist *node = lines->first; node; node = node->next)
        if (strncasecmp(node->data, name, len) == 0 && strchr(":;", node->data[len]))
            return;
    add_line(lines, (Str){name, len}, ':', value);
}

/* The text before the first stop, which is taken off *rest with the stop. */
static Str take_until(Str *rest, char stop) {
    const char *end = rest->len > 0 ? memchr(rest->data, stop, rest->len) : NULL;
    const Str taken = {rest->data, end ? (size_t)(end - rest->data) : rest->len};
    *rest = end ? str_from(*rest, taken.len + 1) : STR("");
    return taken;
}

Str http_next_header(Str *lines, const char *name) {
    const size_t len = strlen(name);
    while (lines->len > 0) {
        const Str line = take_until(lines, '\n');
        if (line.len > len && line.data[len] == ':' && strncasecmp(line.data, name, len) == 0)
            return str_trim(str_from(line, len + 1));
    }
    return (Str){0};
}

Str http_header(const HttpResponse *response, const char *name) {
    Str lines = response->headers;
    const Str value = http_next_header(&lines, name);
    return value.data ? value : STR("");
}

/* Takes one parameter or directive off *rest, up to a ';' or ',' that is not in quotes. */
static Str take_parameter(Str *rest) {
    size_t len = 0;
    for (bool quoted = false; len < rest->len; len++) {
        const char c = rest->data[len];
        if (!quoted && (c == ';' || c == ','))
            break;
        if (quoted && c == '\\' && len + 1 < rest->len)
            len++;
        quoted ^= c == '"';
    }
    const Str parameter = {rest->data, len};
    *rest = str_from(*rest, len);
    return parameter;
}

static bool has_relation(Str parameter, const char *relation) {
    if (!str_is_nocase(str_trim(take_until(&parameter, '=')), "rel"))
        return false;
    Str relations = str_trim(parameter);
    if (relations.len >= 2 && (relations.data[0] == '"' || relations.data[0] == '\''))
        relations = (Str){relations.data + 1, relations.len - 2};
    while (relations.len > 0)
        if (str_is_nocase(take_until(&relations, ' '), relation))
            return true;
    return false;
}

static Str find_link(Str links, const char *relation) {
    for (take_until(&links, '<'); links.len > 0; take_until(&links, '<')) {
        const Str target = take_until(&links, '>');
        for (links = str_trim(links); str_starts_with(links, STR(";"));) {
            links = str_from(links, 1);
            if (has_relation(take_parameter(&links), relation))
                return target;
        }
    }
    return (Str){0};
}

Str http_link(const HttpResponse *response, const char *relation) {
    Str lines = response->headers, target = {0};
    while (lines.len > 0 && !target.data)
        target = find_link(http_next_header(&lines, "link"), relation);
    return target;
}

/* A whole number, rounded up if it has a fraction. A huge one is clamped. */
static bool read_number(Str text, int64_t *out) {
    const Str whole = take_until(&text, '.');
    *out = 0;
    for (size_t i = 0; i < whole.len; i++) {
        if (!char_is_digit(whole.data[i]))
            return false;
        if (*out < 100 * EPOCH_MS_FROM)
            *out = 10 * *out + (whole.data[i] - '0');
    }
    *out += text.len > 0 && !str_is(text, "0");
    return whole.len > 0;
}

static Str unquoted(Str text) {
    const bool quoted = text.len >= 2 && text.data[0] == '"' && text.data[text.len - 1] == '"';
    return quoted ? (Str){text.data + 1, text.len - 2} : text;
}

int64_t http_fresh_ms(const HttpResponse *response) {
    int64_t max_age = -1, age = 0, number = 0;
    for (Str lines = response->headers; lines.len > 0;) {
        for (Str rest = http_next_header(&lines, "cache-control"); rest.len > 0;
             rest = str_from(rest, 1)) {
            Str value = take_parameter(&rest);
            const Str name = str_trim(take_until(&value, '='));
            if (str_is_nocase(name, "no-store") || (str_is_nocase(name, "no-cache") && !value.len))
                return 0;
            if (str_is_nocase(name, "max-age") && max_age < 0)
                max_age = read_number(unquoted(str_trim(value)), &number) ? number : 0;
        }
    }
    Str ages = http_header(response, "age");
    if (read_number(str_trim(take_until(&ages, ',')), &number))
        age = number;
    return max_age > age ? (max_age - age) * SECOND_MS : 0;
}

static int64_t wait_for_retry_after(Str value, int64_t server_ms) {
    int64_t number = 0;
    if (read_number(value, &number))
        return number * SECOND_MS;
    return value.len > 0 && date_parse(value, &number) ? number - server_ms : 0;
}

static int64_t wait_for_reset(Str value, int64_t server_ms) {
    int64_t number = 0;
    if (!read_number(value, &number) || number < EPOCH_SECONDS_FROM)
        return wait_for_retry_after(value, server_ms);
    return (number < EPOCH_MS_FROM ? number * SECOND_MS : number) - server_ms;
}

/* GitHub's secondary limit may come as a 403 that says so only in its body. */
static bool speaks_of_a_limit(Str body) {
    enum { LOOKED_AT = KIB };
    char *start = str_dup((Str){body.data, body.len < LOOKED_AT ? body.len : LOOKED_AT});
    const bool found = strcasestr(start, "rate limit") != NULL;
    free(start);
    return found;
}

void http_read_rate_limit(HttpResponse *response, int64_t wall_ms) {
    if (response->status < 400)
        return;
    const Str retry_after = http_header(response, "retry-after");
    const Str remaining = http_header(response, "x-ratelimit-remaining");
    const bool used_up = str_is(remaining, "0");
    response->rate_limited =
        response->status == 429 || (response->status == 403 && (retry_after.len > 0 || used_up ||
                                                                speaks_of_a_limit(response->body)));

    /* The server's instants are measured by its own clock, which may differ from this one. */
    int64_t server_ms = 0;
    if (!date_parse(http_header(response, "date"), &server_ms))
        server_ms = wall_ms;
    int64_t wait_ms = wait_for_retry_after(retry_after, server_ms);
    /* With requests remaining, another limit was hit than the one whose reset is given. */
    const bool is_secondary = !used_up && (remaining.len > 0 || response->status == 403);
    if (retry_after.len == 0 && response->rate_limited)
        wait_ms = is_secondary
                      ? MINUTE_MS
                      : wait_for_reset(http_header(response, "x-ratelimit-reset"), server_ms);
    wait_ms = wait_ms < MAX_RETRY_AFTER_MS ? wait_ms : MAX_RETRY_AFTER_MS;
    response->retry_after_ms = wait_ms > 0 ? wait_ms : 0;
}
