#include "worker/parse/feed_links.h"

#include "common/net/url.h"
#include "common/text/charset.h"
#include "common/text/text.h"
#include "common/text/word.h"
#include "worker/parse/html_fragment.h"
#include "worker/parse/link.h"
#include "worker/parse/prolog.h"

enum { MAX_LINKS = 100, MAX_TITLE_BYTES = 256 };

typedef struct {
    Arena *arena;
    Str base, host;
    MarkupCursor cursor;
    MarkupToken token;
} LinkScan;

static Str attribute(const LinkScan *scan, const char *name, Buf *out) {
    markup_add_unescaped(out, markup_attribute(&scan->cursor, &scan->token, name), html_entity);
    return str_trim(buf_str(out));
}

static bool has_relation(const LinkScan *scan, const char *relations) {
    for (Str rest = markup_attribute(&scan->cursor, &scan->token, "rel"); rest.len;) {
        const size_t len = text_find_any(rest, 0, " \t\r\n\f");
        if (word_in((Str){rest.data, len}, relations))
            return true;
        rest = str_from(rest, len + 1);
    }
    return false;
}

/* WordPress advertises its API as plain JSON too. */
static bool is_advertised(const LinkScan *scan, Str href) {
    Str type = markup_attribute(&scan->cursor, &scan->token, "type");
    type = str_trim((Str){type.data, text_find_any(type, 0, ";")});
    if (word_in(type, " application/rss+xml application/atom+xml application/feed+json "))
        return !has_relation(scan, " edit service.post service.edit ");
    return has_relation(scan, " feed ") ||
           (has_relation(scan, " alternate ") && !str_contains(href, STR("/wp-json/")) &&
            word_in(type, " application/rdf+xml application/json application/xml text/xml "));
}

static bool looks_like_feed(Str href) {
    Str path = {href.data, text_find_any(href, 0, "?#")};
    path.len -= path.len && path.data[path.len - 1] == '/';
    const char *slash = memrchr(path.data, '/', path.len);
    const Str last = str_from(path, slash ? (size_t)(slash - path.data) + 1 : 0);
    const char *dot = memrchr(last.data, '.', last.len);
    return word_in(last, " feed rss atom feed.xml rss.xml atom.xml index.xml feed.json ") ||
           (dot && word_in(str_from(last, (size_t)(dot - last.data)), " .rss .atom "));
}

/* feed://host/ stands for http, and feed:https://host/ for what follows it. */
static Str resolve(const LinkScan *scan, Str href) {
    if (str_starts_with(href, STR("feed:"))) {
        href = str_from(href, strlen("feed:"));
        if (!link_is_absolute(href))
            href = arena_printf(scan->arena, "http:%.*s", STR_ARG(href));
    }
    const Str url = link_resolve(scan->arena, scan->base, href);
    return arena_copy(scan->arena, (Str){url.data, text_find_any(url, 0, "#")});
}

static void add_link(const LinkScan *scan, Str url, Value *links) {
    for (size_t i = 0; i < links->count; i++)
        if (str_equal(value_str(value_get(links->items[i], "url")), url))
            return;
    CLEANUP(buf_free) Buf title = {0};
    Value *link = value_map(scan->arena);
    value_set(scan->arena, link, "url", value_string(scan->arena, url));
    value_set(scan->arena, link, "title",
              value_string(scan->arena,
                           text_cut_bytes(attribute(scan, "title", &title), MAX_TITLE_BYTES)));
    value_push(scan->arena, links, link);
}

/* A plain link to another site's feed is likely a blogroll. */
static void take_link(const LinkScan *scan, Value *advertised, Value *likely) {
    CLEANUP(buf_free) Buf storage = {0};
    const Str href = attribute(scan, "href", &storage);
    if (href.len == 0 || href.len > LINK_MAX_BASE_BYTES)
        return;
    const bool is_anchor = str_is_nocase(scan->token.name, "a"), typed = is_advertised(scan, href);
    Value *links = is_anchor ? likely : advertised;
    if (links->count == MAX_LINKS || !(typed || (is_anchor && looks_like_feed(href))))
        return;
    const Str url = resolve(scan, href);
    if (link_is_web(url) &&
        (typed || str_is_nocase(url_host(url.data, scan->arena), scan->host.data)))
        add_link(scan, url, links);
}

/* The first <base> holds for the whole page, even for the links before it. */
static Str find_base(LinkScan scan) {
    while (html_next(&scan.cursor, &scan.token)) {
        CLEANUP(buf_free) Buf href = {0};
        if (scan.token.kind == MARKUP_START && str_is_nocase(scan.token.name, "base") &&
            attribute(&scan, "href", &href).len)
            return resolve(&scan, str_trim(buf_str(&href)));
    }
    return scan.base;
}

const Value *feed_links_find(Str bytes, Str content_type, Str url, Arena *arena) {
    CLEANUP(buf_free) Buf storage = {0};
    const CharsetLabels labels = {.transport = charset_of_content_type(content_type),
                                  .declared = html_declared_charset(bytes)};
    const Str html = charset_decode(bytes, labels, &storage);
    if (!prolog_read(html).is_html)
        return NULL;
    url = arena_copy(arena, url);
    LinkScan scan = {arena, url, url_host(url.data, arena), .cursor = markup_cursor(html)};
    scan.base = find_base(scan);
    Value *advertised = value_list(arena), *likely = value_list(arena);
    while (html_next(&scan.cursor, &scan.token))
        if (scan.token.kind == MARKUP_START && word_in(scan.token.name, " link a "))
            take_link(&scan, advertised, likely);
    return advertised->count ? advertised : likely;
}
