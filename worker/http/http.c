/* A request and its response, over as many transfers as its redirects take. */
#include "worker/http/http.h"

#include "worker/http/cookies.h"
#include "worker/http/shared.h"
#include "worker/job/job_private.h"

#include <ctype.h>
#include <event2/event.h>
#include <stdlib.h>

enum { MAX_HEADER_BYTES = 256 * KIB, DEFAULT_TIMEOUT_MS = 30000, DEFAULT_MAX_BODY = 10 * MIB };

typedef void DoneFn(Job *job, const HttpResponse *response, void *context);

struct HttpExchange {
    Job *job;
    DoneFn *done;
    void *context;
    uint32_t sharers; /* owners beside the first */
    Arena arena;

    const char *method, *shown_url;
    Str payload, etag, last_modified;
    HttpLines lines;
    HttpCookies cookies;
    uint32_t redirects, max_redirects;
    uint32_t permanent_redirects; /* those before the first of any other kind */
    const char *first_url, *moved_to;
    Str (*find_refresh)(Arena *arena, Str body);
    const HttpResponse *refreshed;
    HttpTransfer transfer;
    bool starting;         /* inside http_send, which must not call done */
    struct event *deliver; /* calls done for a request that failed while starting */

    Buf headers;
    size_t header_bytes;
    HttpBody body;
    bool body_begun;
    bool body_refused; /* response.error says why */
    HttpResponse response;
};

static bool is_method(const HttpExchange *exchange, const char *method) {
    return strcmp(exchange->method, method) == 0;
}

static size_t on_header(char *data, size_t size, size_t count, void *context) {
    HttpExchange *exchange = context;
    const Str line = {data, size * count};
    exchange->header_bytes += line.len;
    if (exchange->header_bytes > MAX_HEADER_BYTES) {
        error_set(&exchange->response.error, ERR_LIMIT, NULL,
                  "the response's headers are larger than the limit of 256KiB");
        return 0;
    }
    /* Only the last response counts: a 100 or 103 may come before it. */
    if (str_starts_with(line, STR("HTTP/")))
        buf_clear(&exchange->headers);
    else
        buf_add_str(&exchange->headers, line);
    return line.len;
}

static int begin_body(HttpExchange *exchange, Error *err) {
    curl_off_t length = -1;
    curl_easy_getinfo(exchange->transfer.handle.easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    Str lines = buf_str(&exchange->headers);
    exchange->body_begun = true;
    return http_body_begin(&exchange->body, http_next_header(&lines, "content-encoding"), length,
                           err);
}

static size_t on_body(char *data, size_t size, size_t count, void *context) {
    HttpExchange *exchange = context;
    Error *err = &exchange->response.error;
    if (exchange->body_refused)
        return 0;
    int result = exchange->body_begun ? 0 : begin_body(exchange, err);
    if (result == 0)
        result = http_body_add(&exchange->body, (Str){data, size * count}, err);
    exchange->body_refused = result < 0;
    return result == HTTP_BODY_WAITS ? CURL_WRITEFUNC_PAUSE : result < 0 ? 0 : size * count;
}

static CURL *take_easy(HttpMulti *multi) {
    CURL *easy = http_multi_take_spare(multi);
    if (easy)
        return easy;
    easy = http_transfer_easy_new();
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    http_cookies_enable(easy);
    return easy;
}

static void stop_transfer(HttpExchange *exchange) {
    HttpTransfer *transfer = &exchange->transfer;
    if (!transfer->handle.easy)
        return;
    http_transfer_stop(transfer);
    job_note_wait(exchange->job, transfer->held_ms, transfer->unsent_ms);
    transfer->held_ms = transfer->unsent_ms = 0;
    http_cookies_take_back(&exchange->cookies, transfer->handle.easy);
    /* Of the steps, only one that reads pages behaves as a browser does. */
    if (!job_poll(exchange->job) && !exchange->find_refresh)
        http_cookies_free(&exchange->cookies);
    if (http_transfer_left_handle_clean(transfer))
        http_multi_give_spare(transfer->http->multi, transfer->handle.easy);
    else
        curl_easy_cleanup(transfer->handle.easy);
    transfer->handle.easy = NULL;
    http_body_close(&exchange->body);
}

HttpExchange *http_share_last_exchange(Job *job) {
    job->exchange->sharers++;
    return job->exchange;
}

void http_exchange_free(HttpExchange *exchange) {
    if (exchange->sharers > 0) {
        exchange->sharers--;
        return;
    }
    stop_transfer(exchange);
    http_body_clear(&exchange->body);
    if (exchange->deliver)
        event_free(exchange->deliver);
    http_cookies_free(&exchange->cookies);
    buf_free(&exchange->headers);
    arena_free(&exchange->arena);
    free(exchange);
}

static void release_exchange(void *context) {
    Job *job = context;
    http_exchange_free(job->exchange);
    job->exchange = NULL;
}

static void on_deliver(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    const HttpExchange *exchange = context;
    exchange->done(exchange->job, &exchange->response, exchange->context);
}

static void say_where(HttpExchange *exchange) {
    Error *err = &exchange->response.error;
    const char *host = exchange->transfer.route.url.authority.data;
    if (exchange->shown_url && exchange->redirects > 0)
        error_prefix(err, "%s, redirected to %s", exchange->shown_url, host);
    else if (exchange->shown_url || host)
        error_prefix(err, "%s", exchange->shown_url ? exchange->shown_url : host);
}

static void finish(HttpExchange *exchange) {
    HttpResponse *response = &exchange->response;
    response->url = exchange->transfer.route.url.text;
    response->moved_to = exchange->moved_to;
    response->refreshed = exchange->refreshed;
    if (response->error.code < 0) {
        say_where(exchange);
        http_body_clear(&exchange->body);
    }
    response->body = buf_str(&exchange->body.bytes);
    if (exchange->starting) {
        exchange->deliver = evtimer_new(job_loop(exchange->job), on_deliver, exchange);
        event_active(exchange->deliver, EV_TIMEOUT, 0);
    } else {
        exchange->done(exchange->job, response, exchange->context);
    }
}

static void set_method(const HttpExchange *exchange, CURL *easy) {
    const bool is_get = is_method(exchange, "GET"), is_head = is_method(exchange, "HEAD");
    const bool expects_payload =
        is_method(exchange, "POST") || is_method(exchange, "PUT") || is_method(exchange, "PATCH");
    const bool has_payload = !is_head && (expects_payload || exchange->payload.len > 0);
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)exchange->payload.len);
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, has_payload ? exchange->payload.data : NULL);
    if (!has_payload)
        curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L);
    curl_easy_setopt(easy, CURLOPT_NOBODY, (long)is_head);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, is_get && !has_payload ? NULL : exchange->method);
}

static void start_transfer(Job *job, void *context) {
    HttpExchange *exchange = context;
    CURL *easy = exchange->transfer.handle.easy = take_easy(job->jobs->http->multi);
    set_method(exchange, easy);
    http_cookies_lend(&exchange->cookies, &exchange->lines, easy);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, http_user_agent(job));
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, exchange);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, exchange);
    http_transfer_start(&exchange->transfer);
}

static void start_when_permitted(HttpExchange *exchange) {
    if (job_poll(exchange->job))
        job_ask_permit(exchange->job, exchange->transfer.route.url.authority, start_transfer,
                       exchange);
    else
        start_transfer(exchange->job, exchange);
}

/* The lines that carry no secret, and so may go to any origin. */
static void add_standard_lines(HttpExchange *exchange) {
    HttpLines *lines = &exchange->lines;
    http_lines_add_default(lines, "Accept-Encoding", STR(HTTP_ACCEPTED_ENCODINGS));
    if (is_method(exchange, "GET") && exchange->etag.len > 0)
        http_lines_add_default(lines, "If-None-Match", exchange->etag);
    if (is_method(exchange, "GET") && exchange->last_modified.len > 0)
        http_lines_add_default(lines, "If-Modified-Since", exchange->last_modified);
    const Str payload = str_trim(exchange->payload);
    if (payload.len > 0)
        http_lines_add_default(lines, "Expect", STR(""));
    if (payload.len > 0 && (payload.data[0] == '{' || payload.data[0] == '['))
        http_lines_add_default(lines, "Content-Type", STR("application/json"));
}

static bool is_redirect(uint32_t status) {
    return (status >= 301 && status <= 303) || status == 307 || status == 308;
}

static void keep_lines(HttpExchange *exchange, bool (*keeps)(Str name)) {
    const struct curl_slist *line = exchange->lines.first;
    for (exchange->lines = (HttpLines){.arena = &exchange->arena}; line; line = line->next)
        if (keeps((Str){line->data, strcspn(line->data, ":;")}))
            http_lines_add_copy(&exchange->lines, line);
}

/* A detour that comes back, as for a cookie, is no move, whatever its statuses say. */
static void note_move(HttpExchange *exchange, const HttpUrl *target) {
    const uint32_t status = exchange->response.status;
    if ((status == 301 || status == 308) && exchange->permanent_redirects == exchange->redirects) {
        exchange->permanent_redirects++;
        exchange->moved_to = target->text;
    }
    if (strcmp(target->text, exchange->first_url) == 0)
        exchange->moved_to = NULL;
}

static int prepare_redirect(HttpExchange *exchange, Str location, Error *err) {
    HttpRoute *route = &exchange->transfer.route;
    HttpUrl target;
    if (exchange->redirects == exchange->max_redirects)
        return error_set(err, ERR_LIMIT, "Use the final URL, or raise max_redirects.",
                         "more redirects than max_redirects (%u)", exchange->max_redirects);
    if (http_url_parse(location, &route->url, &exchange->arena, &target, err) < 0)
        return error_prefix(err, "cannot follow a redirect");

    const uint32_t status = exchange->response.status;
    if (status == 303 || !is_redirect(status) ? !is_method(exchange, "HEAD")
                                              : status < 303 && is_method(exchange, "POST")) {
        exchange->method = "GET";
        exchange->payload = STR("");
    }
    if (!http_url_same_origin(&target, &route->url)) {
        if (exchange->payload.len && http_is_untrusted(route->options))
            return error_set(err, ERR_INVALID, "Use the final URL.",
                             "a redirect would send the body to another origin");
        keep_lines(exchange, http_header_is_public);
        add_standard_lines(exchange);
    }
    note_move(exchange, &target);
    route->private_ok = route->private_ok && str_equal(target.host, route->url.host);
    route->url = target;
    exchange->redirects++;
    return 0;
}

static void forget_response(HttpExchange *exchange) {
    exchange->response = (HttpResponse){0};
    exchange->header_bytes = 0;
    exchange->body_begun = exchange->body_refused = false;
    buf_clear(&exchange->headers);
    http_body_clear(&exchange->body);
}

static void read_response(HttpExchange *exchange, const Error *failure) {
    HttpResponse *response = &exchange->response;
    long status = 0;
    if (exchange->header_bytes > 0)
        curl_easy_getinfo(exchange->transfer.handle.easy, CURLINFO_RESPONSE_CODE, &status);
    response->status = (uint32_t)status;
    response->headers = buf_str(&exchange->headers);
    if (response->error.code == 0 && failure)
        response->error = *failure;
    if (response->error.code == 0)
        http_body_check_whole(&exchange->body, &response->error);
    stop_transfer(exchange);
    /* A redirect or a refusal stands even if its body cannot be had. */
    if (response->error.code < 0 && status >= 300 && exchange->body_begun) {
        response->body_error = response->error;
        response->error = (Error){0};
        http_body_clear(&exchange->body);
    }
    response->body = buf_str(&exchange->body.bytes);
    if (status >= 400)
        http_read_rate_limit(response, clock_now().wall_ms);
}

static bool is_unconditional(Str name) {
    return !str_is_nocase(name, "if-none-match") && !str_is_nocase(name, "if-modified-since");
}

static Str take_refresh(HttpExchange *exchange) {
    Arena *arena = &exchange->arena;
    const Str body = buf_str(&exchange->body.bytes), target = exchange->find_refresh(arena, body);
    if (target.len == 0 || exchange->refreshed)
        return target;
    HttpResponse *page = arena_alloc(arena, sizeof *page);
    page->headers = arena_copy(arena, exchange->response.headers);
    page->body = arena_copy(arena, body);
    exchange->refreshed = page;
    /* The validators are those of the page that refreshes. */
    exchange->etag = exchange->last_modified = STR("");
    keep_lines(exchange, is_unconditional);
    return target;
}

/* Empty if the response is the last. */
static Str next_location(HttpExchange *exchange) {
    const HttpResponse *response = &exchange->response;
    if (response->error.code < 0 || exchange->max_redirects == 0)
        return STR("");
    if (is_redirect(response->status))
        return http_header(response, "location");
    return response->status / 100 == 2 && exchange->find_refresh ? take_refresh(exchange) : STR("");
}

static void on_transfer_done(HttpTransfer *transfer, const Error *failure) {
    HttpExchange *exchange = CONTAINER_OF(transfer, HttpExchange, transfer);
    HttpResponse *response = &exchange->response;
    read_response(exchange, failure);
    const Str location = next_location(exchange);
    if (location.len == 0 || prepare_redirect(exchange, location, &response->error) < 0) {
        finish(exchange);
        return;
    }
    forget_response(exchange);
    start_when_permitted(exchange);
}

static void give_way(BodyGrant *grant) {
    static const Error too_slow = {
        ERR_UNAVAILABLE, .message = "the body came too slowly, while others waited for its memory"};
    HttpExchange *exchange = CONTAINER_OF(grant, HttpExchange, body.grant);
    exchange->job->gave_way = true;
    on_transfer_done(&exchange->transfer, &too_slow);
}

bool http_is_held(const Job *job) {
    return job->exchange && job->exchange->transfer.held;
}

static const char *copy_text(Arena *arena, const char *text) {
    return text ? arena_copy(arena, str_of(text)).data : NULL;
}

static int take_method(HttpExchange *exchange, Str method, Error *err) {
    if (method.len > 0 && !http_is_token(method))
        return error_set(err, ERR_INVALID, "Use a method such as GET or POST.",
                         "the method is not one word");
    char *upper = arena_alloc(&exchange->arena, method.len + 1);
    for (size_t i = 0; i < method.len; i++)
        upper[i] = (char)toupper((unsigned char)method.data[i]);
    exchange->method = method.len > 0 ? upper : "GET";
    return 0;
}

static int take_request(HttpExchange *exchange, const HttpRequest *request, Error *err) {
    Arena *arena = &exchange->arena;
    const int64_t timeout_ms = request->timeout_ms > 0 ? request->timeout_ms : DEFAULT_TIMEOUT_MS;
    HttpRoute *route = &exchange->transfer.route;
    *route = (HttpRoute){.proxy = copy_text(arena, request->proxy),
                         .ca_file = copy_text(arena, request->ca_file),
                         .private_ok = request->private_ok,
                         .options = job_options(exchange->job),
                         .timeout_ms = timeout_ms,
                         .left_ms = timeout_ms};
    exchange->shown_url = copy_text(arena, request->shown_url);
    exchange->payload = arena_copy(arena, request->body);
    exchange->etag = arena_copy(arena, request->etag);
    exchange->last_modified = arena_copy(arena, request->last_modified);
    exchange->max_redirects = request->max_redirects;
    exchange->find_refresh = request->find_refresh;
    exchange->body.limit = request->max_body > 0 ? request->max_body : DEFAULT_MAX_BODY;
    exchange->body.limit_name = copy_text(arena, request->max_body_name);
    exchange->lines.arena = arena;
    if (http_url_parse(str_of(request->url), NULL, arena, &route->url, err) < 0 ||
        take_method(exchange, str_of(request->method), err) < 0 ||
        http_lines_add_map(&exchange->lines, request->headers, err) < 0)
        return err->code;
    exchange->first_url = route->url.text;
    add_standard_lines(exchange);
    return 0;
}

static const char *own_or_connections(const Value *options, const char *name) {
    const char *own = value_get_text(options, name);
    return own ? own : value_get_text(value_get(options, "connection"), name);
}

HttpRequest http_request_for(const Value *options) {
    return (HttpRequest){.proxy = own_or_connections(options, "proxy"),
                         .ca_file = own_or_connections(options, "ca_file"),
                         .timeout_ms = value_get_int(options, "timeout", DEFAULT_TIMEOUT_MS)};
}

const HttpResponse *http_last_response(const Job *job) {
    return &job->exchange->response;
}

static HttpExchange *exchange_new(Job *job, DoneFn *done, void *context) {
    HttpExchange *exchange = mem_alloc(sizeof *exchange);
    exchange->job = job;
    exchange->done = done;
    exchange->context = context;
    exchange->transfer.http = job->jobs->http;
    exchange->transfer.done = on_transfer_done;
    exchange->transfer.standing = job_standing(job);
    exchange->body.grant = (BodyGrant){.budget = &job->jobs->http->bodies,
                                       .transfer = &exchange->transfer,
                                       .give_way = job_poll(job) ? give_way : NULL};
    return exchange;
}

HttpExchange *http_exchange_start(Job *job, const HttpRequest *request, DoneFn *done,
                                  void *context) {
    CHECK(request->max_redirects == 0);
    HttpExchange *exchange = exchange_new(job, done, context);
    exchange->starting = true;
    if (take_request(exchange, request, &exchange->response.error) < 0)
        finish(exchange);
    else
        start_transfer(job, exchange);
    exchange->starting = false;
    return exchange;
}

void http_send(Job *job, const HttpRequest *request, DoneFn *done, void *context) {
    HttpExchange *exchange = exchange_new(job, done, context), *previous = job->exchange;
    /* The request may point into the previous response, so that is freed only now. */
    const int result = take_request(exchange, request, &exchange->response.error);
    job->exchange = exchange;
    if (previous) {
        exchange->cookies = previous->cookies;
        previous->cookies = (HttpCookies){0};
        http_exchange_free(previous);
    } else {
        job_on_release(job, release_exchange, job);
    }

    exchange->starting = true;
    if (result < 0)
        finish(exchange);
    else if (previous)
        start_when_permitted(exchange);
    else
        start_transfer(job, exchange);
    exchange->starting = false;
}

static void wake_thread(Job *job, const HttpResponse *response, void *context) {
    (void)response, (void)context;
    job_unblock(job);
}

static void send_for_thread(Job *job, void *request) {
    http_send(job, request, wake_thread, NULL);
}

const HttpResponse *http_send_and_wait(Job *job, const HttpRequest *request) {
    static const HttpResponse cancelled = {
        .error = {.code = ERR_CANCELLED, .message = "the job was cancelled"}};
    HttpRequest copy = *request;
    return job_block(job, send_for_thread, &copy) ? http_last_response(job) : &cancelled;
}
