#include "worker/http/transfer.h"

#include "common/base/clock.h"
#include "common/base/timer.h"
#include "worker/http/shared.h"

#include <event2/event.h>
#include <netdb.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <utlist.h>

enum { MAX_LOOKUPS = 256, RECEIVE_BYTES = 64 * KIB, SLOW_RECEIVE_BYTES = 16 * KIB };

/* A look-up takes a thread. One may start while fewer than this are running. */
static const size_t LOOKUP_LIMITS[STANDING_COUNT] = {
    [STANDING_PROMPT] = MAX_LOOKUPS, [STANDING_ORDINARY] = 192, [STANDING_STALLED] = 64};

/* A look-up of a host that a proxy is about to be asked for. It may outlive its transfer. */
struct HttpVetting {
    HttpTransfer *transfer; /* NULL once that has stopped */
    char *host;
    struct addrinfo *addresses;
};

static int64_t now_ms(void) {
    return clock_mono_us() / 1000;
}

static bool admit(HttpTransfer *transfer, const IpAddress *address) {
    if (http_policy_allows(&transfer->http->policy, address))
        return true;
    char buffer[IP_TEXT_SIZE];
    const char *text = ip_format(address, buffer), *host = transfer->route.url.host.data;
    const char *hint = "To allow it, add its range to settings.allow_private.";
    const char *url_is = value_get_text(transfer->route.options, "url_is");
    if (http_is_untrusted(transfer->route.options))
        error_set(&transfer->refusal, ERR_INVALID, hint,
                  "%s is a private address, which %s may not reach", host,
                  url_is ? url_is : "a URL from the API");
    else if (strcmp(text, host) == 0)
        error_set(&transfer->refusal, ERR_INVALID, hint,
                  "%s is a private address that the config does not name", text);
    else
        error_set(&transfer->refusal, ERR_INVALID, hint,
                  "%s has the private address %s, and the config does not name it", host, text);
    return false;
}

static void end_lookup(HttpTransfer *transfer) {
    HttpLookups *lookups = &transfer->http->lookups;
    lookups->running -= transfer->looking_up;
    transfer->looking_up = false;
    for (size_t i = 0; i < STANDING_COUNT; i++)
        if (lookups->waiting[i] && lookups->running < LOOKUP_LIMITS[i])
            event_active(lookups->wake, EV_TIMEOUT, 0);
}

/* False if it has to wait. */
static bool begin_lookup(HttpTransfer *transfer) {
    HttpLookups *lookups = &transfer->http->lookups;
    transfer->looking_up = lookups->running < LOOKUP_LIMITS[transfer->standing];
    transfer->awaits_lookup = !transfer->looking_up;
    lookups->running += transfer->looking_up;
    return transfer->looking_up;
}

static void stop_clock(HttpTransfer *transfer) {
    if (!transfer->held)
        transfer->held_since_ms = now_ms();
    transfer->held = true;
}

/* Gives how long it was stopped. */
static int64_t start_clock(HttpTransfer *transfer) {
    const int64_t held_ms = transfer->held ? now_ms() - transfer->held_since_ms : 0;
    transfer->held = false;
    transfer->held_ms += held_ms;
    transfer->deadline_ms += held_ms;
    return held_ms;
}

static void await_lookup(HttpTransfer *transfer) {
    stop_clock(transfer);
    DL_APPEND(transfer->http->lookups.waiting[transfer->standing], transfer);
}

/* libcurl cannot put a look-up off, so one too many fails its transfer, which is started again. */
static int on_lookup_start(void *resolver, void *reserved, void *context) {
    (void)resolver, (void)reserved;
    HttpTransfer *transfer = context;
    IpAddress literal;
    if (transfer->looking_up || (!transfer->proxy && ip_parse(transfer->route.url.host, &literal)))
        return 0;
    return begin_lookup(transfer) ? 0 : 1;
}

static curl_socket_t on_open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *to) {
    (void)purpose;
    HttpTransfer *transfer = context;
    IpAddress address;
    end_lookup(transfer);
    if (!transfer->any_address && !(ip_of_socket(&to->addr, &address) && admit(transfer, &address)))
        return CURL_SOCKET_BAD;
    return socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
}

/* A connection that is reused may have been opened for a request that was allowed more. */
static int on_connected(void *context, char *peer, char *local, int peer_port, int local_port) {
    (void)local, (void)peer_port, (void)local_port;
    HttpTransfer *transfer = context;
    IpAddress address;
    transfer->attempts++;
    transfer->refusal.code = 0;
    if (transfer->any_address || (ip_parse(str_of(peer), &address) && admit(transfer, &address)))
        return CURL_PREREQFUNC_OK;
    return CURL_PREREQFUNC_ABORT;
}

static CURLcode on_tls_start(CURL *easy, void *connection, void *context) {
    (void)easy;
    HttpTransfer *transfer = context;
    /* An idle connection then holds no record buffers. */
    SSL_CTX_set_mode(connection, SSL_MODE_RELEASE_BUFFERS);
    const int result = http_trust_apply(&transfer->http->trust, transfer->route.ca_file, connection,
                                        &transfer->refusal);
    return result < 0 ? CURLE_SSL_CACERT_BADFILE : CURLE_OK;
}

CURL *http_transfer_easy_new(void) {
    CURL *easy = curl_easy_init();
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    /* Otherwise a transfer that is stopped waits, on the loop, for its look-up to end. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
    curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, NULL);
    curl_easy_setopt(easy, CURLOPT_RESOLVER_START_FUNCTION, on_lookup_start);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, on_open_socket);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_connected);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, on_tls_start);
    return easy;
}

static void set_route(HttpTransfer *transfer) {
    const HttpRoute *route = &transfer->route;
    CURL *easy = transfer->handle.easy;
    curl_easy_setopt(easy, CURLOPT_URL, route->url.text);
    curl_easy_setopt(easy, CURLOPT_PROXY, transfer->proxy ? transfer->proxy : "");
    curl_easy_setopt(easy, CURLOPT_SHARE,
                     http_multi_cache_for(transfer->http->multi, route->url.host));
    /* Trust comes from on_tls_start. libcurl loads nothing from this path, but it reuses a
     * connection or a TLS session only where the path is the same. */
    const char *trust_label = route->ca_file ? route->ca_file : X509_get_default_cert_dir();
    curl_easy_setopt(easy, CURLOPT_CAPATH, route->url.secure ? trust_label : NULL);
    curl_easy_setopt(easy, CURLOPT_PROXY_CAPATH, transfer->proxy ? trust_label : NULL);
    /* A transfer that waits for memory keeps two of these, and slow ones wait by the hundred. */
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE,
                     transfer->standing == STANDING_PROMPT ? (long)RECEIVE_BYTES
                                                           : (long)SLOW_RECEIVE_BYTES);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->curl_error);
    curl_easy_setopt(easy, CURLOPT_RESOLVER_START_DATA, transfer);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_DATA, transfer);
}

int http_route_timed_out(const HttpRoute *route, Error *err) {
    char limit[CLOCK_TEXT_SIZE];
    return error_set(err, ERR_UNAVAILABLE, "If the server is only slow, raise timeout.",
                     "timed out: no whole answer within the timeout of %s",
                     clock_format_duration(route->timeout_ms, limit));
}

/* libcurl's own words are used only for faults where they cannot hold more of a URL than a host. */
static void explain(const HttpTransfer *transfer, CURLcode code, Error *err) {
    const char *brief = curl_easy_strerror(code);
    const char *detail = *transfer->curl_error ? transfer->curl_error : brief;
    const char *host = transfer->route.url.authority.data;
    long system_error = 0;
    switch (code) {
    case CURLE_OPERATION_TIMEDOUT:
        http_route_timed_out(&transfer->route, err);
        break;
    case CURLE_COULDNT_RESOLVE_HOST:
        error_set(err, ERR_UNAVAILABLE, "Check the host's name, and the worker's DNS.",
                  "cannot resolve the host %s", transfer->route.url.host.data);
        break;
    case CURLE_COULDNT_RESOLVE_PROXY:
        error_set(err, ERR_UNAVAILABLE, "Check `proxy`, or the worker's proxy variables.",
                  "cannot resolve the proxy");
        break;
    case CURLE_COULDNT_CONNECT:
        curl_easy_getinfo(transfer->handle.easy, CURLINFO_OS_ERRNO, &system_error);
        error_set(err, ERR_UNAVAILABLE, NULL, "cannot connect to %s: %s",
                  transfer->proxy ? "the proxy" : host,
                  system_error ? strerror((int)system_error) : brief);
        break;
    case CURLE_PEER_FAILED_VERIFICATION:
        error_set(err, ERR_UNAVAILABLE, "For a private certificate authority, set ca_file.",
                  "TLS verification failed: %s", detail);
        break;
    case CURLE_SSL_CONNECT_ERROR:
        error_set(err, ERR_UNAVAILABLE, "Check that this port speaks TLS.",
                  "the TLS handshake failed: %s", detail);
        break;
    case CURLE_PARTIAL_FILE:
        error_set(err, ERR_UNAVAILABLE, NULL, "the body was cut short: %s", detail);
        break;
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WEIRD_SERVER_REPLY:
        error_set(err, ERR_UNAVAILABLE, "Check the scheme and the port.", "the answer is not HTTP");
        break;
    case CURLE_RECV_ERROR:
    case CURLE_SEND_ERROR:
    case CURLE_PROXY:
        error_set(err, ERR_UNAVAILABLE, NULL, "the connection failed: %s", detail);
        break;
    default:
        error_set(err, ERR_UNAVAILABLE, NULL, "the connection failed: %s", brief);
    }
}

static void finish(HttpTransfer *transfer, CURLcode code) {
    transfer->route.left_ms = transfer->deadline_ms - now_ms();
    transfer->succeeded = code == CURLE_OK;
    if (transfer->succeeded) {
        transfer->done(transfer, NULL);
        return;
    }
    Error err = transfer->refusal;
    if (err.code == 0)
        explain(transfer, code, &err);
    transfer->done(transfer, &err);
}

static void on_handle_done(HttpHandle *handle, CURLcode code) {
    HttpTransfer *transfer = CONTAINER_OF(handle, HttpTransfer, handle);
    if (transfer->awaits_lookup) {
        http_loop_detach(http_multi_loop(transfer->http->multi), handle);
        await_lookup(transfer);
    }
    end_lookup(transfer);
    if (!transfer->awaits_lookup)
        finish(transfer, code);
}

static void run(HttpTransfer *transfer) {
    const int64_t left_ms = transfer->deadline_ms - now_ms();
    transfer->handle.done = on_handle_done;
    curl_easy_setopt(transfer->handle.easy, CURLOPT_TIMEOUT_MS, (long)left_ms);
    if (left_ms <= 0)
        finish(transfer, CURLE_OPERATION_TIMEDOUT);
    else if (!http_loop_attach(http_multi_loop(transfer->http->multi), &transfer->handle))
        finish(transfer, CURLE_OUT_OF_MEMORY);
}

static void stop_waiting(HttpTransfer *transfer) {
    if (transfer->prev)
        DL_DELETE(transfer->http->lookups.waiting[transfer->standing], transfer);
    transfer->prev = NULL;
    transfer->awaits_lookup = false;
}

static void look_up_for_vetting(void *context) {
    HttpVetting *vetting = context;
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_IDN};
    if (getaddrinfo(vetting->host, NULL, &hints, &vetting->addresses) != 0)
        vetting->addresses = NULL;
}

static bool admit_all(HttpTransfer *transfer, const struct addrinfo *addresses) {
    IpAddress address;
    for (const struct addrinfo *entry = addresses; entry; entry = entry->ai_next)
        if (ip_of_socket(entry->ai_addr, &address) && !admit(transfer, &address))
            return false;
    return true;
}

static void on_vetted(void *context) {
    HttpVetting *vetting = context;
    HttpTransfer *transfer = vetting->transfer;
    if (transfer) {
        transfer->vetting = NULL;
        transfer->needs_vetting = false;
        end_lookup(transfer);
        /* A name that is unknown here passes: on many networks only the proxy can look one up. */
        if (admit_all(transfer, vetting->addresses))
            run(transfer);
        else
            finish(transfer, CURLE_COULDNT_CONNECT);
    }
    if (vetting->addresses)
        freeaddrinfo(vetting->addresses);
    free(vetting->host);
    free(vetting);
}

static void vet_then_run(HttpTransfer *transfer) {
    Str host = transfer->route.url.host;
    /* The resolver may not know these spellings of loopback, which a proxy would. */
    if (host.len > 0 && host.data[host.len - 1] == '.')
        host.len--;
    const Str local = STR(".localhost");
    if (host.len > local.len && str_equal(str_from(host, host.len - local.len), local))
        host = STR("localhost");
    transfer->vetting = mem_alloc(sizeof *transfer->vetting);
    *transfer->vetting = (HttpVetting){.transfer = transfer, .host = str_dup(host)};
    pool_submit(transfer->http->lookups.pool, look_up_for_vetting, on_vetted, transfer->vetting);
}

static void proceed(HttpTransfer *transfer) {
    if (!transfer->needs_vetting)
        run(transfer);
    else if (begin_lookup(transfer))
        vet_then_run(transfer);
    else
        await_lookup(transfer);
}

static void on_lookup_free(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    static const Standing order[] = {STANDING_PROMPT, STANDING_ORDINARY, STANDING_STALLED};
    HttpLookups *lookups = context;
    size_t taken = lookups->running;
    for (const Standing *standing = order; standing < order + COUNT_OF(order); standing++) {
        for (; taken < LOOKUP_LIMITS[*standing] && lookups->waiting[*standing]; taken++) {
            HttpTransfer *transfer = lookups->waiting[*standing];
            stop_waiting(transfer);
            transfer->unsent_ms += start_clock(transfer);
            proceed(transfer);
        }
    }
}

void http_transfer_start(HttpTransfer *transfer) {
    const Http *http = transfer->http;
    const HttpRoute *route = &transfer->route;
    const bool named = http_is_untrusted(route->options)
                           ? http_is_connections_own(route->options, &route->url)
                           : route->private_ok || http_policy_names(&http->policy, route->url.host);
    transfer->proxy = route->proxy ? route->proxy : http_proxy_for(&http->proxies, &route->url);
    if (transfer->proxy && !*transfer->proxy)
        transfer->proxy = NULL;
    transfer->any_address = named || transfer->proxy;
    transfer->deadline_ms = now_ms() + route->left_ms;
    transfer->refusal.code = 0;
    transfer->attempts = 0;
    transfer->succeeded = false;
    set_route(transfer);
    transfer->needs_vetting = transfer->proxy && !named;
    proceed(transfer);
}

static void on_time_up(evutil_socket_t fd, short what, void *transfer) {
    (void)fd, (void)what;
    finish(transfer, CURLE_OPERATION_TIMEDOUT);
}

/* libcurl's time-out cannot be moved once it runs, only turned off. */
void http_transfer_hold(HttpTransfer *transfer) {
    stop_clock(transfer);
    curl_easy_setopt(transfer->handle.easy, CURLOPT_TIMEOUT_MS, 0L);
    if (transfer->timer)
        evtimer_del(transfer->timer);
    else
        transfer->timer = evtimer_new(transfer->http->lookups.base, on_time_up, transfer);
}

void http_transfer_resume(HttpTransfer *transfer) {
    start_clock(transfer);
    timer_start_ms(transfer->timer, transfer->deadline_ms - now_ms());
    /* The write callback may refuse what it is given here, and libcurl would not end for that. */
    const CURLcode code = curl_easy_pause(transfer->handle.easy, CURLPAUSE_CONT);
    if (code != CURLE_OK)
        finish(transfer, code);
}

void http_transfer_stop(HttpTransfer *transfer) {
    if (transfer->vetting)
        transfer->vetting->transfer = NULL;
    transfer->vetting = NULL;
    stop_waiting(transfer);
    start_clock(transfer);
    if (transfer->timer)
        event_free(transfer->timer);
    transfer->timer = NULL;
    http_loop_detach(http_multi_loop(transfer->http->multi), &transfer->handle);
    end_lookup(transfer);
    if (transfer->handle.easy)
        curl_easy_setopt(transfer->handle.easy, CURLOPT_ERRORBUFFER, NULL);
}

bool http_transfer_left_handle_clean(const HttpTransfer *transfer) {
    return transfer->succeeded && transfer->attempts == 1;
}

void http_lookups_init(HttpLookups *lookups, struct event_base *base) {
    lookups->wake = evtimer_new(base, on_lookup_free, lookups);
    lookups->base = base;
    lookups->pool = pool_new(base, MAX_LOOKUPS);
}

void http_lookups_free(HttpLookups *lookups) {
    pool_destroy(&lookups->pool);
    event_free(lookups->wake);
}
