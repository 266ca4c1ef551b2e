#include "coordinator/api/http/listener.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <event2/listener.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "common/base/timer.h"
#include "coordinator/api/http/linger.h"

enum {
    MAX_CLIENTS = 2048,
    MAX_HEADER_BYTES = 32 * KIB,
    MAX_BODY_BYTES = MIB,
    MAX_REQUEST_BYTES = 2 * MIB,    /* as sent: with headers and the framing of chunks */
    MAX_ARRIVING_BYTES = 128 * MIB, /* of all clients' incomplete requests */
    FIRST_BYTE_MS = 10000,
    KEEP_ALIVE_MS = 75000,
    REQUEST_MS = 5000,     /* for a request to arrive, */
    MIN_BYTES_PER_MS = 16, /* and more for a long one that keeps this pace */
    ANSWER_MS = 30000,
    HANG_UP_CHECK_MS = 1000,
    ACCEPT_PAUSE_MS = 100,
    ACCEPT_BURST = 16,
};

typedef enum {
    CLIENT_NEW, /* evhttp has yet to make its connection */
    CLIENT_IDLE,
    CLIENT_SENDING,
    CLIENT_WAITING,
    CLIENT_RECEIVING,
    CLIENT_TO_REFUSE,
    CLIENT_REFUSED,
} ClientState;

typedef struct {
    HttpStatus status;
    const char *detail;
} Refusal;

static const Refusal MALFORMED = {STATUS_BAD_REQUEST, "the request is not valid HTTP/1.1"};
static const Refusal TOO_SLOW = {STATUS_TIMEOUT, "the request took longer than 5s to arrive"};
static const Refusal BODY_TOO_LARGE = {
    STATUS_TOO_LARGE, "the request body is over the size limit of 1MiB, or its chunks are broken"};
static const Refusal HEADERS_TOO_LARGE = {STATUS_HEADERS_TOO_LARGE,
                                          "the URL and headers are over the size limit of 32KiB"};
static const Refusal UNKNOWN_METHOD = {STATUS_NOT_IMPLEMENTED, "the method is unknown"};
static const Refusal OVERLOADED = {STATUS_UNAVAILABLE,
                                   "the API is at its limit of requests in progress"};

struct ApiClient {
    Listener *listener;
    ClientState state;
    struct bufferevent *stream;
    struct evhttp_connection *connection;
    struct event *timer; /* what it means depends on state */
    int64_t started_ms;
    size_t received; /* of the request that is arriving */
    const Refusal *refusal;
    struct evhttp_request *request;
    void *owner;
    TAILQ_ENTRY(ApiClient) link;
};

struct Listener {
    struct event_base *base;
    struct evhttp *http;
    struct evconnlistener *acceptor;
    ListenerHandler handler;
    SSL_CTX *tls;
    TAILQ_HEAD(ClientList, ApiClient) clients; /* the longest without a request first */
    size_t client_count, max_clients, arriving_bytes;
    Linger linger;
};

/* libevent gives an accept error no context of ours. A process has one listener. */
static struct event *accept_pause;

static void enter(ApiClient *client, ClientState state, int64_t timeout_ms) {
    client->state = state;
    timer_start_ms(client->timer, timeout_ms);
}

static void forget_received(ApiClient *client) {
    client->listener->arriving_bytes -= client->received;
    client->received = 0;
}

/* For callers inside evhttp or a buffer's callback. The refusal is written in this turn of the
 * loop, so before anything that evhttp has queued can leave. */
static void refuse_soon(ApiClient *client, const Refusal *refusal) {
    client->state = CLIENT_TO_REFUSE;
    client->refusal = refusal;
    event_active(client->timer, EV_TIMEOUT, 0);
}

static void on_refusal_written(struct bufferevent *stream, void *context) {
    ApiClient *client = context;
    linger_add(&client->listener->linger, client->listener->base, bufferevent_getfd(stream));
    evhttp_connection_free(client->connection);
}

static void on_refusal_event(struct bufferevent *stream, short what, void *context) {
    (void)stream;
    ApiClient *client = context;
    if (what != BEV_EVENT_CONNECTED)
        evhttp_connection_free(client->connection);
}

/* Takes the stream away from evhttp, which has no way to answer a request it has not read. */
static void refuse(ApiClient *client, const Refusal *refusal) {
    enter(client, CLIENT_REFUSED, REQUEST_MS);
    forget_received(client);
    CLEANUP(buf_free) Buf body = {0};
    problem_write(&body, refusal->status, str_of(refusal->detail), NULL);
    struct evbuffer *output = bufferevent_get_output(client->stream);
    evbuffer_unfreeze(output, 1);
    evbuffer_drain(output, evbuffer_get_length(output));
    evbuffer_add_printf(output,
                        "HTTP/1.1 %d %s\r\nContent-Type: " PROBLEM_MEDIA_TYPE "\r\n"
                        "Content-Length: %zu\r\nConnection: close\r\n\r\n%s",
                        refusal->status, problem_status_phrase(refusal->status), body.len,
                        body.data);
    bufferevent_setcb(client->stream, NULL, on_refusal_written, on_refusal_event, client);
    bufferevent_disable(client->stream, EV_READ);
    bufferevent_enable(client->stream, EV_WRITE);
}

static void note_arrival(ApiClient *client, size_t bytes) {
    if (client->state == CLIENT_IDLE) {
        client->started_ms = clock_now().mono_ms;
        enter(client, CLIENT_SENDING, REQUEST_MS);
    }
    if (client->state != CLIENT_SENDING)
        return;
    client->received += bytes;
    client->listener->arriving_bytes += bytes;
    if (client->received > MAX_REQUEST_BYTES)
        refuse_soon(client, &BODY_TOO_LARGE);
    else if (client->listener->arriving_bytes > MAX_ARRIVING_BYTES &&
             client->received > MAX_HEADER_BYTES)
        refuse_soon(client, &OVERLOADED);
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *context) {
    (void)input;
    if (change->n_added > 0)
        note_arrival(context, change->n_added);
}

/* While a request is arriving, evhttp writes only "100 Continue" or a refusal of its own. */
static void on_output(struct evbuffer *output, const struct evbuffer_cb_info *change,
                      void *context) {
    ApiClient *client = context;
    if (client->state != CLIENT_SENDING || change->n_added == 0)
        return;
    const char *added = (const char *)evbuffer_pullup(output, -1) + change->orig_size;
    const Str status_line = {added, change->n_added};
    if (str_contains(status_line, STR(" 100 ")))
        return;
    if (str_contains(status_line, STR(" 413 ")))
        refuse_soon(client, &BODY_TOO_LARGE);
    else if (str_contains(status_line, STR(" 501 ")))
        refuse_soon(client, &UNKNOWN_METHOD);
    else
        refuse_soon(client, client->received > MAX_HEADER_BYTES ? &HEADERS_TOO_LARGE : &MALFORMED);
}

static void client_free(Listener *listener, ApiClient *client) {
    forget_received(client);
    evbuffer_remove_cb(bufferevent_get_input(client->stream), on_input, client);
    evbuffer_remove_cb(bufferevent_get_output(client->stream), on_output, client);
    bufferevent_decref(client->stream);
    event_free(client->timer);
    TAILQ_REMOVE(&listener->clients, client, link);
    listener->client_count--;
    free(client);
}

static void on_closed(struct evhttp_connection *connection, void *context) {
    (void)connection;
    ApiClient *client = context;
    /* After a read error, evhttp leaves an unanswered request to its handler. */
    if (client->request && !evhttp_request_get_connection(client->request))
        evhttp_request_free(client->request);
    if (client->owner)
        client->listener->handler.hung_up(client->owner);
    client_free(client->listener, client);
}

/* Closes the connection that has gone longest without a request, so that idle and slow clients
 * cannot lock others out. */
static bool make_room(Listener *listener) {
    for (ApiClient *client = TAILQ_FIRST(&listener->clients); client;
         client = TAILQ_NEXT(client, link)) {
        if (client->state != CLIENT_NEW && client->state != CLIENT_WAITING) {
            evhttp_connection_free(client->connection);
            return true;
        }
    }
    return false;
}

/* evhttp 2.1 announces no connection, but makes it the argument of the stream's callbacks. */
static void adopt(ApiClient *client) {
    Listener *listener = client->listener;
    void *connection = NULL;
    bufferevent_getcb(client->stream, NULL, NULL, NULL, &connection);
    if (!connection) {
        client_free(listener, client);
        return;
    }
    client->connection = connection;
    evhttp_connection_set_closecb(connection, on_closed, client);
    if (listener->client_count > listener->max_clients && !make_room(listener))
        refuse(client, &OVERLOADED);
    else
        enter(client, CLIENT_IDLE, FIRST_BYTE_MS);
}

static void check_pace(ApiClient *client) {
    const int64_t allowed_ms = REQUEST_MS + (int64_t)(client->received / MIN_BYTES_PER_MS);
    const int64_t left_ms = client->started_ms + allowed_ms - clock_now().mono_ms;
    if (left_ms > 0)
        timer_start_ms(client->timer, left_ms);
    else
        refuse(client, &TOO_SLOW);
}

/* evhttp does not watch a socket while its answer is being prepared. */
static void check_presence(ApiClient *client) {
    struct pollfd socket = {.fd = bufferevent_getfd(client->stream), .events = POLLRDHUP};
    if (poll(&socket, 1, 0) > 0)
        evhttp_connection_free(client->connection);
    else
        timer_start_ms(client->timer, HANG_UP_CHECK_MS);
}

static void on_timer(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    ApiClient *client = context;
    switch (client->state) {
    case CLIENT_NEW:
        adopt(client);
        break;
    case CLIENT_SENDING:
        check_pace(client);
        break;
    case CLIENT_WAITING:
        check_presence(client);
        break;
    case CLIENT_TO_REFUSE:
        refuse(client, client->refusal);
        break;
    default:
        evhttp_connection_free(client->connection);
    }
}

static void pause_accepting(struct evconnlistener *acceptor, int64_t ms) {
    evconnlistener_disable(acceptor);
    timer_start_ms(accept_pause, ms);
}

static struct bufferevent *on_accepted(struct event_base *base, void *context) {
    Listener *listener = context;
    ApiClient *client = mem_alloc(sizeof(*client));
    client->listener = listener;
    client->stream =
        listener->tls
            ? bufferevent_openssl_socket_new(base, -1, SSL_new(listener->tls),
                                             BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE)
            : bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    bufferevent_incref(client->stream);
    evbuffer_add_cb(bufferevent_get_input(client->stream), on_input, client);
    evbuffer_add_cb(bufferevent_get_output(client->stream), on_output, client);
    client->timer = evtimer_new(base, on_timer, client);
    event_active(client->timer, EV_TIMEOUT, 0);
    TAILQ_INSERT_TAIL(&listener->clients, client, link);
    /* libevent would take the whole backlog before any room is made. */
    if (++listener->client_count > listener->max_clients + ACCEPT_BURST)
        pause_accepting(listener->acceptor, 0);
    return client->stream;
}

static void on_request(struct evhttp_request *request, void *context) {
    Listener *listener = context;
    const struct evhttp_connection *connection = evhttp_request_get_connection(request);
    ApiClient *client = TAILQ_LAST(&listener->clients, ClientList);
    while (client->connection != connection)
        client = TAILQ_PREV(client, ClientList, link);
    TAILQ_REMOVE(&listener->clients, client, link);
    TAILQ_INSERT_TAIL(&listener->clients, client, link);
    forget_received(client);
    bufferevent_disable(client->stream, EV_READ);
    event_del(client->timer);
    enter(client, CLIENT_WAITING, HANG_UP_CHECK_MS);
    client->request = request;
    listener->handler.request(listener->handler.context, client);
}

const char *listener_address(const ApiClient *client) {
    char *address = NULL;
    ev_uint16_t port = 0;
    evhttp_connection_get_peer(evhttp_request_get_connection(client->request), &address, &port);
    return address;
}

const char *listener_method(const ApiClient *client) {
    switch (evhttp_request_get_command(client->request)) {
    case EVHTTP_REQ_GET:
    case EVHTTP_REQ_HEAD:
        return "GET";
    case EVHTTP_REQ_POST:
        return "POST";
    case EVHTTP_REQ_PUT:
        return "PUT";
    case EVHTTP_REQ_PATCH:
        return "PATCH";
    case EVHTTP_REQ_DELETE:
        return "DELETE";
    default:
        return "OPTIONS"; /* listener_new allows no other */
    }
}

Str listener_path(const ApiClient *client) {
    return str_of(evhttp_uri_get_path(evhttp_request_get_evhttp_uri(client->request)));
}

const char *listener_query(const ApiClient *client) {
    return evhttp_uri_get_query(evhttp_request_get_evhttp_uri(client->request));
}

const char *listener_header(const ApiClient *client, const char *name) {
    return evhttp_find_header(evhttp_request_get_input_headers(client->request), name);
}

void listener_each_header(const ApiClient *client, ListenerHeaderFn *visit, void *context) {
    for (const struct evkeyval *header =
             TAILQ_FIRST(evhttp_request_get_input_headers(client->request));
         header; header = TAILQ_NEXT(header, next))
        visit(context, header->key, header->value);
}

Str listener_body(const ApiClient *client) {
    struct evbuffer *body = evhttp_request_get_input_buffer(client->request);
    const size_t len = evbuffer_get_length(body);
    return len ? (Str){(const char *)evbuffer_pullup(body, -1), len} : STR("");
}

void listener_set_header(ApiClient *client, const char *name, const char *value) {
    evhttp_add_header(evhttp_request_get_output_headers(client->request), name, value);
}

void listener_set_owner(ApiClient *client, void *owner) {
    client->owner = owner;
}

static void on_answered(struct evhttp_request *request, void *context) {
    (void)request;
    ApiClient *client = context;
    enter(client, CLIENT_IDLE, KEEP_ALIVE_MS);
    const size_t pipelined = evbuffer_get_length(bufferevent_get_input(client->stream));
    if (pipelined > 0)
        note_arrival(client, pipelined);
}

void listener_respond(ApiClient *client, HttpStatus status, const char *media_type, Str body) {
    struct evhttp_request *request = client->request;
    client->request = NULL;
    client->owner = NULL;
    enter(client, CLIENT_RECEIVING, ANSWER_MS);

    char length[24];
    (void)snprintf(length, sizeof(length), "%zu", body.len);
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", media_type);
    evhttp_add_header(headers, "Content-Length", length);
    evhttp_add_header(headers, "Cache-Control", "no-store");
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
        evbuffer_add(evhttp_request_get_output_buffer(request), body.data, body.len);
    evhttp_request_set_on_complete_cb(request, on_answered, client);
    evhttp_send_reply(request, (int)status, problem_status_phrase(status), NULL);
    /* evhttp would buffer without limit whatever the client sends while it is being answered. */
    bufferevent_disable(client->stream, EV_READ);
}

static void on_accept_pause_over(evutil_socket_t fd, short what, void *acceptor) {
    (void)fd, (void)what;
    evconnlistener_enable(acceptor);
}

/* With no descriptor left, the socket stays readable and the loop would spin. */
static void on_accept_error(struct evconnlistener *acceptor, void *context) {
    (void)context;
    pause_accepting(acceptor, ACCEPT_PAUSE_MS);
}

/* The store needs descriptors too, and must not lose them to clients. */
static size_t client_limit(void) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur / 4 < MAX_CLIENTS)
        return files.rlim_cur / 4;
    return MAX_CLIENTS;
}

Listener *listener_new(struct event_base *base, int fd, ListenerHandler handler) {
    Listener *listener = mem_alloc(sizeof(*listener));
    listener->base = base;
    listener->handler = handler;
    TAILQ_INIT(&listener->clients);
    listener->max_clients = client_limit();
    listener->http = evhttp_new(base);
    evhttp_set_max_headers_size(listener->http, MAX_HEADER_BYTES);
    evhttp_set_max_body_size(listener->http, MAX_BODY_BYTES);
    evhttp_set_allowed_methods(listener->http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD | EVHTTP_REQ_POST |
                                                   EVHTTP_REQ_PUT | EVHTTP_REQ_PATCH |
                                                   EVHTTP_REQ_DELETE | EVHTTP_REQ_OPTIONS);
    evhttp_set_bevcb(listener->http, on_accepted, listener);
    evhttp_set_gencb(listener->http, on_request, listener);

    listener->acceptor =
        evconnlistener_new(base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);
    evconnlistener_set_error_cb(listener->acceptor, on_accept_error);
    accept_pause = evtimer_new(base, on_accept_pause_over, listener->acceptor);
    evhttp_bind_listener(listener->http, listener->acceptor);
    return listener;
}

size_t listener_client_limit(const Listener *listener) {
    return listener->max_clients;
}

void listener_set_tls(Listener *listener, SSL_CTX *tls) {
    SSL_CTX_free(listener->tls);
    listener->tls = tls;
}

static void flush_answer(const ApiClient *client) {
    struct evbuffer *output = bufferevent_get_output(client->stream);
    const size_t len = evbuffer_get_length(output);
    if (len == 0)
        return;
    const unsigned char *answer = evbuffer_pullup(output, -1);
    SSL *tls = bufferevent_openssl_get_ssl(client->stream);
    if (tls)
        (void)SSL_write(tls, answer, (int)len);
    else
        (void)send(bufferevent_getfd(client->stream), answer, len, MSG_NOSIGNAL);
}

static void listener_free(Listener *listener) {
    for (const ApiClient *client = TAILQ_FIRST(&listener->clients); client;
         client = TAILQ_NEXT(client, link))
        flush_answer(client);
    event_free(accept_pause);
    accept_pause = NULL;
    evhttp_free(listener->http);
    /* Those left were accepted too late to be adopted. */
    while (!TAILQ_EMPTY(&listener->clients))
        client_free(listener, TAILQ_FIRST(&listener->clients));
    linger_free(&listener->linger);
    SSL_CTX_free(listener->tls);
    free(listener);
}

void listener_destroy(Listener **listener) {
    if (*listener)
        listener_free(*listener);
    *listener = NULL;
}
