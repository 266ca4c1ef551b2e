/* Polls of `web`, `rss` and `rest_api`: fetch, stop early if nothing changed, parse, page. */
#include "common/base/redact.h"
#include "common/base/revision.h"
#include "common/json/json.h"
#include "common/net/url.h"
#include "common/text/text.h"
#include "proto/types/mode_type.h"
#include "proto/types/source_type.h"
#include "worker/http/headers.h"
#include "worker/job/riders.h"
#include "worker/parse/feed_links.h"
#include "worker/parse/html_fragment.h"
#include "worker/parse/parse.h"
#include "worker/render/render.h"
#include "worker/sources/pages.h"
#include "worker/sources/sitemaps.h"
#include "worker/sources/sources.h"

#include <inttypes.h>
#include <stdlib.h>

enum { HTTP_NO_CONTENT = 204, HTTP_NOT_MODIFIED = 304, SHORTEST_KEY = 8 };

typedef struct {
    const Poll *poll;
    bool paged;
    Pages pages;
    Sitemaps sitemaps;
    End end; /* gathers the first page's validators */

    const HttpResponse *response; /* the page in hand */
    ParseInput input;
    Arena page_arena;
    const Value *document;
    Error parse_error;
    const Value *feed_links; /* see POLL_FIND_FEEDS */
    HubLinks hub_links;      /* of the body; see POLL_FIND_HUB */
} WebPoll;

static void release(void *context) {
    WebPoll *web = context;
    pages_free(&web->pages);
    sitemaps_free(&web->sitemaps);
    arena_free(&web->page_arena);
    free(web);
}

static Str redacted_url(Arena *arena, Str url) {
    CLEANUP(buf_free) Buf redacted = {0};
    redact_url(&redacted, url);
    return arena_copy(arena, buf_str(&redacted));
}

static bool mode_has(Job *job, uint32_t trait) {
    return mode_type_has(mode_type_of(job_options(job)), trait);
}

static bool is_first_page(const WebPoll *web) {
    return web->pages.read == 0 && web->poll->resume.len == 0 && !web->sitemaps.current;
}

/* Whether the first page's validators and hash can tell that the source is unchanged. */
static bool may_stop_early(const WebPoll *web) {
    if (web->sitemaps.current)
        return false;
    return !web->paged || (web->pages.read == 0 && pages_first_stands_for_all(&web->pages));
}

/* The next page's own URL may hold a secret in any part, so an error names it by number. */
static const char *shown_url(Job *job, const WebPoll *web) {
    if (web->sitemaps.current)
        return arena_printf(job_arena(job), "%s, sitemap %zu of its index",
                            web->poll->shown_url.data, web->sitemaps.read)
            .data;
    if (web->pages.read == 0)
        return web->poll->shown_url.data;
    return arena_printf(job_arena(job), "%s, page %zu", web->poll->shown_url.data,
                        web->pages.read + 1)
        .data;
}

static void fail(Job *job, const WebPoll *web, const Error *err) {
    End end = {.status = END_FAILED, .error = str_of(err->message), .hint = str_of(err->hint)};
    end.found = web->end.found;
    if (web->response) {
        end.http_status = web->response->status;
        end.retry_after_ms = web->response->retry_after_ms;
        end.rate_limited = web->response->rate_limited;
    }
    job_end(job, &end);
}

static void end_as(Job *job, WebPoll *web, EndStatus status) {
    web->end.status = status;
    if ((web->poll->flags & POLL_TELL_FRESHNESS) && web->response)
        web->end.fresh_ms = http_fresh_ms(web->response);
    job_end(job, &web->end);
}

static void end_at_max(Job *job, WebPoll *web) {
    if (source_type_has(source_type_of(job_options(job)), SOURCE_ALL_PAGES)) {
        job_flush(job, NULL, NULL);
        Error err;
        error_set(&err, ERR_LIMIT, "Raise pages.max, or ask the API for larger pages.",
                  "the source has more pages than pages.max (%zu)", web->pages.max);
        fail(job, web, &err);
        return;
    }
    web->end.resume = pages_resume_point(&web->pages);
    end_as(job, web, END_READ);
}

static void request_page(Job *job, void *context);

static int take_index(Job *job, WebPoll *web, Error *err) {
    if (!web->response)
        return error_set(err, ERR_INVALID, "Give its URL, so that they can be fetched.",
                         "the file is an index of other sitemaps");
    /* An index may stay the same while the sitemaps that it lists change. */
    web->end.etag = web->end.last_modified = STR("");
    web->end.body_hash = 0;
    return sitemaps_add(&web->sitemaps, web->poll->url, web->response->url, web->document,
                        job_arena(job), err);
}

static Str describe_found(Job *job, const WebPoll *web) {
    Arena *arena = job_arena(job);
    Value *found = value_map(arena);
    value_set_text(arena, found, "url", web->response->url);
    value_set_text(arena, found, "moved_to", web->response->moved_to);
    value_set_text(arena, found, "hash", arena_printf(arena, "%" PRIx64, web->end.body_hash).data);
    value_set(arena, found, "links", web->feed_links);
    return json_text(arena, found);
}

static bool finds_feeds(const WebPoll *web) {
    return (web->poll->flags & POLL_FIND_FEEDS) && web->response;
}

static bool finds_hub(const WebPoll *web) {
    return (web->poll->flags & POLL_FIND_HUB) && web->response && is_first_page(web);
}

/* Each Link header stands over the body's link of that relation. */
static void note_hub(Job *job, WebPoll *web) {
    const Str hub = http_link(web->response, "hub"), self = http_link(web->response, "self");
    const HubLinks links = hub_links_resolve(
        job_arena(job), redacted_url(job_arena(job), str_of(web->response->url)),
        (HubLinks){hub.len ? hub : web->hub_links.hub, self.len ? self : web->hub_links.topic});
    web->end.hub = links.hub;
    web->end.topic = links.hub.len ? links.topic : STR("");
}

static void on_parsed(Job *job, void *context) {
    WebPoll *web = context;
    if (finds_hub(web))
        note_hub(job, web);
    if (finds_feeds(web))
        web->end.found = describe_found(job, web);
    PagesVerdict verdict = PAGES_DONE;
    Error *err = &web->parse_error;
    if (err->code < 0 && web->pages.read > 0)
        error_prefix(err, "page %zu", web->pages.read + 1);
    if (err->code < 0 && web->sitemaps.current)
        error_prefix(err, "sitemap %zu of the index", web->sitemaps.read);
    if (err->code == 0 && web->document && mode_has(job, MODE_LISTS_SITEMAPS))
        take_index(job, web, err);
    if (sitemaps_advance(&web->sitemaps))
        verdict = PAGES_GO_ON;
    if (err->code == 0 && web->paged)
        pages_advance(&web->pages, web->response, web->document, sink_counts(job_sink(job)),
                      &web->page_arena, &verdict, err);
    arena_reset(&web->page_arena);

    if (err->code < 0)
        fail(job, web, err);
    else if (verdict == PAGES_GO_ON)
        job_flush(job, request_page, web);
    else if (verdict == PAGES_AT_MAX)
        end_at_max(job, web);
    else
        end_as(job, web, END_READ);
}

/* Paging goes by the document of the first reading. */
static int read_page(ItemSink *sink, void *context, Error *err) {
    WebPoll *web = context;
    ParseInput input = web->input;
    const HttpResponse *refreshed = web->response ? web->response->refreshed : NULL;
    /* A page that refreshes was itself read, where a page was asked for. */
    if (refreshed && str_is(value_str(value_get(input.options, "mode")), "html_text") &&
        !revision_has(REVISION_0_2)) {
        input.body = refreshed->body;
        input.content_type = http_header(refreshed, "content-type");
    }
    return parse_body(&input, &web->page_arena, sink, web->document ? NULL : &web->document, err);
}

static void parse(Job *job, void *context) {
    WebPoll *web = context;
    web->document = NULL;
    if (sink_read(job_sink(job), read_page, web, &web->parse_error) == 0)
        web->parse_error.code = 0;
    else if (finds_feeds(web))
        web->feed_links = feed_links_find(web->input.body, web->input.content_type,
                                          str_of(web->response->url), &web->page_arena);
}

/* Where the page came from, or NULL if that may hold a secret: items keep their links, and only the
 * coordinator knows the secrets. It has hidden any in the path, and a redirect may have moved one
 * there from the query. */
static const char *final_url(WebPoll *web) {
    const Str url = web->poll->url;
    if (!web->response || !str_equal(redacted_url(&web->page_arena, url), web->poll->shown_url))
        return NULL;
    const Str final = redacted_url(&web->page_arena, str_of(web->response->url));
    for (size_t at = url_split(url).query; (at = text_find_any(url, at, "=")) < url.len;) {
        const Str value = {url.data + at + 1, text_find_any(url, at, "&#") - at - 1};
        if (value.len >= SHORTEST_KEY && str_contains(final, value))
            return NULL;
        at += value.len + 1;
    }
    return final.data;
}

static void start_parsing(Job *job, WebPoll *web, Str body, Str content_type) {
    web->input = (ParseInput){.options = job_options(job),
                              .body = body,
                              .content_type = content_type,
                              .base_url = web->poll->shown_url.data,
                              .final_url = final_url(web)};
    if (web->poll->flags & POLL_TELL_FRESHNESS)
        web->input.ttl_ms = &web->end.ttl_ms;
    if (finds_hub(web))
        web->input.hub_links = &web->hub_links;
    job_compute(job, parse_cost(&web->input), parse, on_parsed, web);
}

/* Whether the status alone says that there are no items. */
static bool is_empty_answer(Job *job, const HttpResponse *response) {
    return (response->status == HTTP_NO_CONTENT && mode_has(job, MODE_EMPTY_OK)) ||
           (response->body.len == 0 && http_status_is_accepted(job_options(job), response->status));
}

static void take_body(Job *job, WebPoll *web) {
    const HttpResponse *response = web->response;
    const Str content_type = http_header(response, "content-type");
    /* The header's charset is part of what the body says. 0 stands for no hash. */
    const uint64_t hash = hash_fast(response->body, hash_fast(content_type, 0)) | 1;
    web->end.http_status = response->status;
    if (is_first_page(web))
        web->end.body_hash = hash;
    /* The next poll would show the validators to the page that refreshes, and an error's say
     * nothing. */
    if (is_first_page(web) && !response->refreshed && response->status / 100 == 2) {
        web->end.etag = arena_copy(job_arena(job), http_header(response, "etag"));
        web->end.last_modified = arena_copy(job_arena(job), http_header(response, "last-modified"));
    }
    if (may_stop_early(web) && hash == web->poll->body_hash) {
        end_as(job, web, END_UNCHANGED);
    } else if (web->paged && pages_repeats_last(&web->pages, hash)) {
        if (web->pages.read == 1 && web->poll->resume.len == 0)
            sink_warn(job_sink(job), "the second page is the same as the first: if the source "
                                     "has more, pages.param is not its page parameter");
        end_as(job, web, END_READ);
    } else if (is_empty_answer(job, response)) {
        if (sitemaps_advance(&web->sitemaps))
            request_page(job, web);
        else
            end_as(job, web, END_READ);
    } else {
        start_parsing(job, web, response->body, content_type);
    }
}

static void on_response(Job *job, const HttpResponse *response, void *context) {
    WebPoll *web = context;
    const Poll *poll = web->poll;
    const bool was_conditional =
        may_stop_early(web) && (poll->etag.len > 0 || poll->last_modified.len > 0);
    const bool accepted = http_status_is_accepted(job_options(job), response->status);
    web->response = response;
    if (response->moved_to && is_first_page(web))
        web->end.moved_to = redacted_url(job_arena(job), str_of(response->moved_to));
    if (response->error.code < 0) {
        fail(job, web, &response->error);
    } else if (response->status == HTTP_NOT_MODIFIED && was_conditional) {
        /* The stored validators stay: they are the ones known to describe what was read. */
        web->end = (End){.etag = poll->etag,
                         .last_modified = poll->last_modified,
                         .body_hash = poll->body_hash,
                         .http_status = response->status,
                         .moved_to = web->end.moved_to};
        end_as(job, web, END_NOT_MODIFIED);
    } else if (response->status / 100 == 2 || (accepted && response->body_error.code == 0)) {
        take_body(job, web);
    } else {
        Error err = response->body_error;
        if (!accepted)
            http_status_error(response, &err);
        error_prefix(&err, "%s", shown_url(job, web));
        fail(job, web, &err);
    }
}

static void on_fetched(Job *job, const HttpResponse *response, void *context) {
    riders_serve(job, response);
    on_response(job, response, context);
}

static const Value *public_headers(const Value *headers, Arena *arena) {
    Value *kept = value_map(arena);
    for (size_t i = 0; i < value_count(headers); i++)
        if (http_header_is_public(headers->members[i].name))
            value_add_member(arena, kept, headers->members[i].name, headers->members[i].value);
    return kept;
}

static void request_page(Job *job, void *context) {
    WebPoll *web = context;
    const Value *options = job_options(job), *body = value_get(options, "body");
    const bool has_body = value_kind(body) != VALUE_NULL;
    const Sitemap *listed = web->sitemaps.current;
    const HttpUrl *url = listed ? &listed->url : web->paged ? &web->pages.url : NULL;
    const HttpUrl *first = listed ? &web->sitemaps.first->url : &web->pages.first;
    /* Only the configured origin gets the credentials and all the headers. */
    const bool at_home = !url || http_url_same_origin(url, first);
    HttpRequest request = http_request_for(options);
    request.url = url ? url->text : web->poll->url.data;
    request.shown_url = shown_url(job, web);
    request.max_body = (size_t)value_get_int(options, "max_body", 0);
    request.max_redirects = (uint32_t)value_get_int(options, "max_redirects", 0);
    request.private_ok = !url || str_equal(url->host, first->host);
    request.find_refresh = html_find_refresh;
    request.headers = value_get(options, "headers");
    if (!at_home)
        request.headers = public_headers(request.headers, job_arena(job));
    if (at_home && !listed)
        request.method = value_get_text(options, "method");
    if (at_home && !listed && has_body) {
        request.method = request.method ? request.method : "POST";
        request.body = body->kind == VALUE_STRING ? body->text : json_text(job_arena(job), body);
        if (web->pages.body.len > 0)
            request.body = web->pages.body;
    }
    if (may_stop_early(web)) {
        request.etag = web->poll->etag;
        request.last_modified = web->poll->last_modified;
    }
    web->response = NULL;
    (render_is_wanted(options) ? render_send : http_send_authorized)(
        job, at_home ? value_get(options, "connection") : NULL, &request, on_fetched, web);
}

void web_start(Job *job) {
    WebPoll *web = mem_alloc(sizeof *web);
    web->poll = job_poll(job);
    job_on_release(job, release, web);
    if (web->poll->flags & POLL_GIVEN_BODY) {
        start_parsing(job, web, web->poll->body, STR(""));
        return;
    }
    if (web->poll->flags & POLL_RIDES) {
        riders_wait(job, on_response, web);
        return;
    }
    Error err;
    web->paged = value_kind(value_get(job_options(job), "pages")) == VALUE_MAP;
    if (web->paged &&
        pages_init(&web->pages, job_options(job), web->poll, job_arena(job), &err) < 0)
        job_fail(job, &err);
    else
        request_page(job, web);
}
