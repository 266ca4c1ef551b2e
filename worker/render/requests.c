#include "worker/render/requests.h"

#include "common/base/clock.h"
#include "common/text/text.h"
#include "common/text/word.h"
#include "worker/http/headers.h"
#include "worker/job/sink.h"

#include <stdlib.h>
#include <strings.h>
#include <utlist.h>

enum {
    MAX_AT_ONCE = 16,
    MAX_REQUESTS = 1000,
    MAX_RESOURCE_BYTES = 32 * MIB,
    MAX_TOTAL_BYTES = 128 * MIB,
    MAX_WARNINGS = 3,
};

typedef struct PageRequest {
    PageRequests *owner;
    Arena arena;
    const char *id;
    HttpUrl url;
    HttpRequest request;
    bool is_document;       /* of the main frame */
    bool is_needed;         /* a script, or what a script asked for */
    HttpExchange *exchange; /* NULL while it waits */
    struct PageRequest *prev, *next;
} PageRequest;

struct PageRequests {
    PageLink link;
    PageTraffic traffic;
    PageRequest *all; /* those that are sent come first */
    size_t count, bytes, warnings;
};

PageRequests *page_requests_new(PageLink link) {
    PageRequests *requests = mem_alloc(sizeof *requests);
    requests->link = link;
    return requests;
}

static void drop(PageRequests *requests, PageRequest *request) {
    DL_DELETE(requests->all, request);
    requests->traffic.open--;
    requests->traffic.active_ms = clock_now().mono_ms;
    requests->traffic.navigating &= !request->is_document;
    if (request->exchange)
        http_exchange_free(request->exchange);
    arena_free(&request->arena);
    free(request);
}

void page_requests_destroy(PageRequests **requests) {
    while (*requests && (*requests)->all)
        drop(*requests, (*requests)->all);
    free(*requests);
    *requests = NULL;
}

PageTraffic page_requests_state(const PageRequests *requests) {
    return requests->traffic;
}

static void refuse(const PageLink *link, const char *id) {
    browser_call(link->browser, link->session, "Fetch.failRequest",
                 "\"requestId\":\"%s\",\"errorReason\":\"BlockedByClient\"", id);
}

static void fulfil(const PageLink *link, const char *id, const HttpResponse *response) {
    CLEANUP(buf_free) Buf lines = {0}, headers = {0}, body = {0};
    for (Str rest = response->headers; rest.len > 0;) {
        const Str line = {rest.data, text_find_any(rest, 0, "\n")};
        const Str name = {line.data, text_find_any(line, 0, ":")};
        rest = str_from(rest, line.len + 1);
        /* The body is decoded, and whole. */
        if (name.len == line.len || !http_is_token(name) || str_is_nocase(name, "content-length") ||
            str_is_nocase(name, "content-encoding") || str_is_nocase(name, "transfer-encoding"))
            continue;
        buf_printf(&lines, "%.*s: %.*s", STR_ARG(name),
                   STR_ARG(str_trim(str_from(line, name.len + 1))));
        buf_add_char(&lines, '\0');
    }
    text_add_base64(&headers, buf_str(&lines));
    text_add_base64(&body, response->body);
    browser_call(link->browser, link->session, "Fetch.fulfillRequest",
                 "\"requestId\":\"%s\",\"responseCode\":%u,\"responsePhrase\":\"%s\","
                 "\"binaryResponseHeaders\":\"%s\",\"body\":\"%s\"",
                 id, response->status, response->status / 100 == 2 ? "OK" : "Other",
                 buf_str(&headers).data, buf_str(&body).data);
}

/* False if the visit ends with it. */
static bool take_document(Visit *visit, const HttpResponse *response) {
    if (response->error.code == 0 && response->status / 100 == 3 &&
        http_header(response, "location").len > 0)
        return true;
    visit->response = (HttpResponse){.error = response->error,
                                     .body_error = response->body_error,
                                     .status = response->status,
                                     .url = visit->url.text,
                                     .headers = arena_copy(&visit->arena, response->headers),
                                     .body = STR(""),
                                     .retry_after_ms = response->retry_after_ms,
                                     .rate_limited = response->rate_limited};
    if (response->error.code < 0 || response->body.len == 0 ||
        (response->status / 100 != 2 &&
         !http_status_is_accepted(visit_options(visit), response->status)))
        return false;
    const Str type = http_header(&visit->response, "content-type");
    if (type.len == 0 || strncasecmp(type.data, "text/html", strlen("text/html")) == 0 ||
        str_starts_with(type, STR("application/xhtml")))
        return true;
    CLEANUP(buf_free) Buf shown = {0};
    text_add_printable(&shown, (Str){type.data, text_find_any(type, 0, ";")});
    error_set(&visit->response.error, ERR_INVALID, "Read it without render.",
              "render needs a page, and this is %.60s", buf_str(&shown).data);
    return false;
}

/* A page that lacks its data looks like one that has none. */
static void note_lack(const PageRequest *request, const HttpResponse *response) {
    Visit *visit = request->owner->link.visit;
    Error err = response->error;
    if (err.code == 0 && response->status >= 400 &&
        !http_status_is_accepted(visit_options(visit), response->status))
        http_status_error(response, &err);
    if (err.code < 0 && request->is_needed)
        visit_note_lack(visit, &request->url, &err);
}

/* Other sites' outages are only noise. */
static void warn_of_failure(const PageRequest *request, const HttpResponse *response) {
    PageRequests *requests = request->owner;
    const Visit *visit = requests->link.visit;
    const bool at_home = str_equal(request->url.host, visit->url.host);
    Error err = response->error;
    if (at_home && err.code == 0 &&
        (response->status >= (request->is_needed ? 400U : 500U) || response->rate_limited))
        http_status_error(response, &err);
    if (err.code < 0 && (at_home || err.code != ERR_UNAVAILABLE) && job_poll(visit->job) &&
        requests->warnings++ < MAX_WARNINGS)
        sink_warn(job_sink(visit->job), "a request of the page failed: %s", err.message);
}

static bool is_within_limits(PageRequests *requests) {
    Visit *visit = requests->link.visit;
    Error *err = &visit->response.error;
    if (requests->traffic.documents > visit->request.max_redirects + 1)
        error_set(err, ERR_LIMIT, "Use the final URL, or raise max_redirects.",
                  "more redirects than max_redirects (%u)", visit->request.max_redirects);
    else if (requests->count > MAX_REQUESTS)
        error_set(err, ERR_LIMIT, NULL, "the page makes more than %d requests", MAX_REQUESTS);
    else if (requests->bytes > MAX_TOTAL_BYTES)
        error_set(err, ERR_LIMIT, NULL, "the page's requests carry more than %dMiB",
                  MAX_TOTAL_BYTES / MIB);
    return err->code == 0;
}

static void send_waiting(PageRequests *requests);

static void on_response(Job *job, const HttpResponse *response, void *context) {
    (void)job;
    PageRequest *request = context;
    PageRequests *requests = request->owner;
    const PageLink *link = &requests->link;
    requests->bytes += response->body.len;
    if ((request->is_document && !take_document(link->visit, response)) ||
        !is_within_limits(requests)) {
        link->end(link->context);
        return;
    }
    note_lack(request, response);
    warn_of_failure(request, response);
    if (response->error.code < 0)
        refuse(link, request->id);
    else
        fulfil(link, request->id, response);
    drop(requests, request);
    send_waiting(requests);
}

static void send_waiting(PageRequests *requests) {
    PageRequest *request = requests->all;
    for (size_t i = 0; request && i < MAX_AT_ONCE; i++, request = request->next)
        if (!request->exchange)
            request->exchange = http_exchange_start(requests->link.visit->job, &request->request,
                                                    on_response, request);
}

static const Member *find_header(const Value *headers, Str name) {
    for (size_t i = 0; i < value_count(headers); i++)
        if (str_is_nocase(headers->members[i].name, name.data))
            return &headers->members[i];
    return NULL;
}

/* The trigger's headers fill in what the page leaves out. They replace what only the browser says,
 * and a cookie joins the page's. */
static const Value *headers_for(PageRequest *request, const Value *of_page, bool is_first) {
    const Visit *visit = request->owner->link.visit;
    const Value *configured = visit->request.headers;
    const bool at_home = http_url_same_origin(&request->url, &visit->url);
    Arena *arena = &request->arena;
    Value *headers = value_map(arena);
    for (size_t i = 0; i < value_count(of_page); i++) {
        const Member *header = &of_page->members[i];
        Str text = value_str(header->value);
        if (str_is_nocase(header->name, "user-agent"))
            text = arena_printf(arena, "%s %s", text.data, http_user_agent(visit->job));
        if (!str_is_nocase(header->name, "accept-encoding"))
            value_add_member(arena, headers, header->name, value_string(arena, text));
    }
    for (size_t i = 0; i < value_count(configured); i++) {
        const Str name = configured->members[i].name;
        const Value *value = configured->members[i].value;
        const Member *own = find_header(headers, name);
        if (!at_home && !http_header_is_public(name))
            continue;
        if (own && str_is_nocase(name, "cookie"))
            value = value_string(arena, arena_printf(arena, "%s; %s", value_str(own->value).data,
                                                     value_str(value).data));
        else if (own && !is_first && !str_is_nocase(name, "user-agent") &&
                 !str_is_nocase(name, "accept-language"))
            continue;
        value_set_member(arena, headers, own ? own->name : name, value);
    }
    return headers;
}

static Str body_of(const Value *asked, Arena *arena) {
    CLEANUP(buf_free) Buf body = {0};
    const Value *parts = value_get(asked, "postDataEntries");
    for (size_t i = 0; i < value_count(parts); i++)
        text_decode_base64(&body, value_str(value_get(value_at(parts, i), "bytes")));
    return arena_copy(arena, buf_str(&body));
}

static void compose(PageRequest *request, const Value *asked) {
    const PageRequests *requests = request->owner;
    const Visit *visit = requests->link.visit;
    const HttpRequest *first = &visit->request;
    const bool is_first = request->is_document && requests->traffic.documents == 1;
    Arena *arena = &request->arena;
    request->request = (HttpRequest){
        .method = is_first ? first->method
                           : arena_copy(arena, value_str(value_get(asked, "method"))).data,
        .url = request->url.text,
        .headers = headers_for(request, value_get(asked, "headers"), is_first),
        .body = is_first ? first->body : body_of(asked, arena),
        .proxy = first->proxy,
        .ca_file = first->ca_file,
        .timeout_ms = first->timeout_ms,
        .max_body = request->is_document ? first->max_body : MAX_RESOURCE_BYTES,
        .max_body_name = request->is_document ? first->max_body_name : "the limit of a resource",
        .private_ok = visit_vouches_for(visit, &request->url),
    };
}

void page_requests_take(PageRequests *requests, const Value *paused) {
    const PageLink *link = &requests->link;
    const Value *asked = value_get(paused, "request");
    const Str id = value_str(value_get(paused, "requestId"));
    const Str kind = value_str(value_get(paused, "resourceType"));
    /* These add nothing to the page's text, or never end. */
    if (word_in(kind, " image media font ping prefetch manifest cspviolationreport eventsource ")) {
        refuse(link, id.data);
        return;
    }
    PageRequest *request = mem_alloc(sizeof *request);
    request->owner = requests;
    request->id = arena_copy(&request->arena, id).data;
    request->is_document = str_is(kind, "Document") &&
                           str_is(value_str(value_get(paused, "frameId")), link->main_frame);
    request->is_needed = word_in(kind, " script xhr fetch ");
    DL_APPEND(requests->all, request);
    requests->count++;
    requests->traffic.open++;
    requests->traffic.active_ms = clock_now().mono_ms;
    requests->traffic.documents += request->is_document;
    requests->traffic.navigating |= request->is_document;
    Error err;
    if (http_url_parse(value_str(value_get(asked, "url")), &link->visit->url, &request->arena,
                       &request->url, &err) < 0) {
        refuse(link, id.data);
        drop(requests, request);
        return;
    }
    compose(request, asked);
    requests->bytes += request->request.body.len;
    if (is_within_limits(requests))
        send_waiting(requests);
    else
        link->end(link->context);
}
