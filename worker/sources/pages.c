#include "worker/sources/pages.h"

#include "common/json/json.h"
#include "common/text/text.h"
#include "worker/http/headers.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_PAGE_NUMBER (INT64_MAX / 2)

static bool counts_pages(const Pages *pages) {
    return pages->param && !pages->by_link_header && !pages->next_path;
}

/* False if the page was read before. */
static bool visit(Pages *pages) {
    return counter_map_add(&pages->visited, hash_fast(pages_resume_point(pages), 0)) == 1;
}

Str pages_resume_point(const Pages *pages) {
    return pages->body_path ? pages->cursor : str_of(pages->url.text);
}

static int put_cursor_in_body(Pages *pages, Str cursor, Arena *scratch, Error *err) {
    const Value *value = json_parse_own(cursor, scratch);
    const Value *body =
        value ? jsonpath_set(pages->body_path, pages->first_body, value, scratch) : NULL;
    if (!body || !pages->first_body)
        return error_set(err, ERR_INVALID, "Write the trigger's body as a map.",
                         "pages.body does not name a place in a JSON body");
    pages->cursor = arena_copy(pages->arena, cursor);
    pages->body = json_text(pages->arena, body);
    return 0;
}

static int64_t page_number_in(const HttpUrl *url, const char *param) {
    const Str text = http_url_param(url, param);
    const int64_t number =
        text.len > 0 && char_is_digit(text.data[0]) ? strtoll(text.data, NULL, 10) : 1;
    return number < MAX_PAGE_NUMBER ? number : MAX_PAGE_NUMBER;
}

int pages_init(Pages *pages, const Value *options, const Poll *poll, Arena *arena, Error *err) {
    const Value *rule = value_get(options, "pages");
    const Str next = value_str(value_get(rule, "next"));
    const bool by_path = str_starts_with(next, STR("$"));
    *pages = (Pages){.arena = arena,
                     .poll = poll,
                     .param = value_get_text(rule, "param"),
                     .max = (size_t)value_get_int(rule, "max", 10),
                     .min_items = (size_t)value_get_int(options, "min_items", 0)};
    pages->params = value_get(rule, "params");
    pages->by_link_header = !by_path && !pages->params && (next.len > 0 || !pages->param);
    const Str body_path = value_str(value_get(rule, "body"));
    if (body_path.len > 0 && jsonpath_compile(body_path, arena, &pages->body_path, err) < 0)
        return error_prefix(err, "pages.body");
    if (pages->body_path)
        pages->first_body = json_parse_own(value_str(value_get(options, "body")), arena);
    if (by_path && jsonpath_compile(next, arena, &pages->next_path, err) < 0)
        return error_prefix(err, "pages.next");
    if (http_url_parse(poll->url, NULL, arena, &pages->first, err) < 0)
        return err->code;
    pages->url = pages->first;
    if (poll->resume.len > 0 &&
        (pages->body_path
             ? put_cursor_in_body(pages, poll->resume, arena, err)
             : http_url_parse(poll->resume, &pages->first, arena, &pages->url, err)) < 0)
        return err->code;
    if (counts_pages(pages))
        pages->number = page_number_in(&pages->url, pages->param);
    visit(pages);
    return 0;
}

void pages_free(Pages *pages) {
    counter_map_free(&pages->visited);
}

bool pages_first_stands_for_all(const Pages *pages) {
    const Poll *poll = pages->poll;
    return (poll->flags & POLL_STOP_AT_KNOWN) && poll->pass_known == 0 && poll->resume.len == 0;
}

bool pages_repeats_last(Pages *pages, uint64_t body_hash) {
    const bool repeats = counts_pages(pages) && body_hash == pages->last_body_hash;
    pages->last_body_hash = body_hash;
    return repeats;
}

/* *out is NULL on the last page. */
static int select_cursor(const JsonPath *path, const char *option, const Value *document,
                         Arena *scratch, const Value **out, Error *err) {
    JsonPathResult selected;
    if (!document)
        return error_set(err, ERR_INVALID, "Use `next: link_header`, or `param` alone.",
                         "%s is a JSONPath, but the page is not JSON", option);
    if (jsonpath_select(path, document, scratch, &selected, err) < 0)
        return error_prefix(err, "%s", option);
    const Value *next = value_at(selected.nodes, 0);
    const ValueKind kind = value_kind(next);
    if (kind == VALUE_MAP || kind == VALUE_LIST || (kind == VALUE_BOOL && next->boolean))
        return error_set(err, ERR_INVALID, "Point it at the next page's URL or cursor.",
                         "%s selects something that is neither text nor a number", option);
    *out = value_str(next).len > 0 ? next : NULL;
    return 0;
}

/* Writes the first page's URL with each parameter that has a value, or nothing if none has. */
static int find_next_by_params(const Pages *pages, const Value *document, Arena *scratch, Buf *out,
                               Error *err) {
    HttpUrl url = pages->first;
    for (size_t i = 0; i < pages->params->count; i++) {
        const Member *param = &pages->params->members[i];
        const JsonPath *path = NULL;
        const Value *cursor = NULL;
        if (jsonpath_compile(value_str(param->value), scratch, &path, err) < 0 ||
            select_cursor(path, "pages.params", document, scratch, &cursor, err) < 0)
            return err->code;
        if (!cursor)
            continue;
        buf_clear(out);
        http_url_add_with_param(out, &url, param->name.data, value_str(cursor));
        if (http_url_parse(buf_str(out), NULL, scratch, &url, err) < 0)
            return err->code;
    }
    return 0;
}

/* Writes the reference to the next page into out, or nothing on the last page. */
static int find_next(Pages *pages, const HttpResponse *response, const Value *document,
                     bool page_is_empty, Arena *scratch, Buf *out, Error *err) {
    if (pages->params)
        return find_next_by_params(pages, document, scratch, out, err);
    Str next = {0};
    const Value *cursor = NULL;
    if (pages->by_link_header)
        next = http_link(response, "next");
    else if (counts_pages(pages) && !page_is_empty)
        next = arena_printf(scratch, "%" PRId64, ++pages->number);
    else if (pages->next_path &&
             select_cursor(pages->next_path, "pages.next", document, scratch, &cursor, err) < 0)
        return err->code;
    if (cursor)
        next = pages->body_path ? json_text(scratch, cursor) : value_str(cursor);

    if (next.len > 0 && pages->param && !pages->by_link_header)
        http_url_add_with_param(out, &pages->first, pages->param, next);
    else
        buf_add_str(out, str_trim(next));
    return 0;
}

static int move_to(Pages *pages, Str reference, const HttpResponse *response, Arena *scratch,
                   Error *err) {
    if (pages->body_path)
        return put_cursor_in_body(pages, reference, scratch, err);
    HttpUrl base;
    if (http_url_parse(str_of(response->url), NULL, scratch, &base, err) < 0 ||
        http_url_parse(reference, &base, pages->arena, &pages->url, err) < 0)
        return error_prefix(err, "cannot follow the link to the next page");
    return 0;
}

int pages_advance(Pages *pages, const HttpResponse *response, const Value *document,
                  SinkCounts counts, Arena *scratch, PagesVerdict *out, Error *err) {
    const size_t items = counts.items - pages->before.items;
    const bool settled = (pages->poll->flags & POLL_STOP_AT_KNOWN) && items > 0 &&
                         counts.known - pages->before.known == items;
    const bool past_backlog = pages->before.known >= pages->poll->pass_known;
    pages->before = counts;
    pages->read++;
    pages->counted += !settled;
    *out = PAGES_DONE;
    if (settled && past_backlog && counts.items >= pages->min_items)
        return 0;

    CLEANUP(buf_free) Buf next = {0};
    if (find_next(pages, response, document, items == 0, scratch, &next, err) < 0)
        return err->code;
    if (next.len == 0)
        return 0;
    if (move_to(pages, buf_str(&next), response, scratch, err) < 0)
        return err->code;
    if (visit(pages))
        *out = pages->counted < pages->max ? PAGES_GO_ON : PAGES_AT_MAX;
    /* An API that is made for polling ends with an empty page that points to itself. */
    else if (items > 0)
        return error_set(err, ERR_INVALID, "Check pages.next and pages.param.",
                         "the next page's URL or cursor repeats an earlier one");
    return 0;
}
