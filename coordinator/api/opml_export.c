/* The sources of a workflow as OPML, a slice at a time. */
#include "common/base/redact.h"
#include "common/net/url.h"
#include "common/text/text.h"
#include "common/text/word.h"
#include "coordinator/api/access.h"
#include "coordinator/api/routes.h"
#include "coordinator/catalog/span.h"
#include "coordinator/config/opml.h"
#include "coordinator/config/stored_definition.h"
#include "coordinator/engine/stored_commands.h"

enum { SOURCES_PER_TURN = 2000 };

typedef struct OpmlPart {
    Str text;
    struct OpmlPart *next;
} OpmlPart;

typedef struct {
    const char *after; /* the last source written */
    OpmlPart *first, **last;
} OpmlExport;

/* Known to be no key, by its name and its value together. */
static bool is_public(Str name, Str value) {
    enum { MAX_DIGITS = 6, CHANNEL_ID_BYTES = 24 };
    if (word_in(name, " feed format alt type output mode view action do page "))
        return word_in(value, " rss rss2 rss2.0 rss_2.0 atom rdf xml json feed comments-rss2 ");
    if (word_in(name, " cat author tag_id limit count max-results "))
        return value.len <= MAX_DIGITS && strspn(value.data, "0123456789") == value.len;
    return str_is(name, "channel_id") && value.len == CHANNEL_ID_BYTES &&
           str_starts_with(value, STR("UC"));
}

static bool is_public_query(Str query) {
    while (query.len) {
        const Str pair = {query.data, text_find_any(query, 0, "&")};
        const size_t equals = text_find_any(pair, 0, "=");
        if (!is_public((Str){pair.data, equals}, str_from(pair, equals + 1)))
            return false;
        query = str_from(query, pair.len + 1);
    }
    return true;
}

/* What may be a key is not shown. Its place is marked, so that no import takes a broken URL. */
static const char *url_of(const WorkflowSpec *spec, Arena *arena) {
    const Str url = str_of(spec->url), shown = str_of(spec->shown_url);
    const UrlParts parts = url_split(url);
    const Str query = {url.data + parts.query, text_find_any(url, parts.query, "#") - parts.query};
    const size_t host = url_split(shown).host;
    return arena_printf(arena, "%.*s%s%s%s", (int)host, shown.data,
                        parts.host > parts.user ? HIDDEN "@" : "", shown.data + host,
                        is_public_query(str_from(query, 1)) ? redact_copy(arena, query).data
                                                            : "?" HIDDEN)
        .data;
}

static OpmlFeed feed_of(const WorkflowSpec *spec, Arena *arena) {
    return (OpmlFeed){.url = url_of(spec, arena),
                      .title =
                          spec_labels(spec).title ? spec_labels(spec).title : spec->source_name,
                      .category = spec_labels(spec).category};
}

static void go_on_exporting(Call *call) {
    OpmlExport *export = call->state;
    Engine *engine = call_engine(call);
    if (!engine)
        return;
    const Catalog *catalog = engine_catalog(engine);
    CLEANUP(buf_free) Buf text = {0};
    CLEANUP(arena_free) Arena scratch = {0};
    WorkflowSpan span = {0};
    span_find(catalog, call->subject, &span);
    span_skip_past(catalog, export->after, &span);
    size_t place = span.first;
    for (; place < span.end && place < span.first + SOURCES_PER_TURN; place++)
        if (*catalog_at(catalog, place)->url)
            opml_write_feed(&text, feed_of(catalog_at(catalog, place), &scratch));
    OpmlPart *part = *export->last = arena_alloc(&call->arena, sizeof *part);
    part->text = arena_copy(&call->arena, buf_str(&text));
    export->last = &part->next;
    if (place < span.end) {
        export->after = arena_copy(&call->arena, str_of(catalog_at(catalog, place - 1)->name)).data;
        call_yield(call, go_on_exporting);
        return;
    }
    buf_clear(&text);
    opml_write_start(&text, call->subject);
    for (part = export->first; part; part = part->next)
        buf_add_str(&text, part->text);
    opml_write_end(&text);
    call_answer(call, STATUS_OK, "text/x-opml; charset=utf-8", buf_str(&text));
}

void route_sources(Call *call) {
    Engine *engine = call_engine(call);
    if (!engine)
        return;
    StoredEdit edit = engine_begin_edit(engine, NULL, access_limits(call), &call->arena);
    Error err;
    call->host->store_key(call->host->context, false, &edit.key, &err);
    if (stored_edit_check_parent(&edit, call->subject, &err) < 0) {
        call_refuse(call, STATUS_NOT_FOUND, err.hint, "%s", err.message);
        return;
    }
    OpmlExport *export = call->state = arena_alloc(&call->arena, sizeof *export);
    export->last = &export->first;
    go_on_exporting(call);
}
