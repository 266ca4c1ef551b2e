#include "worker/render/sockets.h"

#include "common/base/clock.h"
#include "worker/http/transfer.h"
#include "worker/job/job_private.h"
#include "worker/render/peer_user.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <utlist.h>

/* Chromium greets with three bytes, then asks with five, the last of which is the length of the
 * host; the host and a port follow (RFC 1928). */
enum { GREETING_BYTES = 3, ASKING_BYTES = 5, PORT_BYTES = 2 };
enum { MAX_TUNNELS = 16, BUFFER_BYTES = 64 * KIB };

typedef struct Tunnel {
    PageSockets *owner;
    enum { TUNNEL_NEW, TUNNEL_GREETED, TUNNEL_CONNECTING, TUNNEL_OPEN, TUNNEL_CLOSING } state;
    Arena arena;
    struct bufferevent *page;
    HttpTransfer transfer;
    struct event *readable, *writable; /* of the server's side */
    struct Tunnel *prev, *next;
} Tunnel;

struct PageSockets {
    Visit *visit;
    struct evconnlistener *listener;
    uint16_t port;
    Tunnel *tunnels;
    size_t count;
    int64_t active_ms;
};

static void tunnel_close(PageSockets *sockets, Tunnel *tunnel) {
    DL_DELETE(sockets->tunnels, tunnel);
    sockets->count--;
    if (tunnel->readable) {
        event_free(tunnel->readable);
        event_free(tunnel->writable);
    }
    if (tunnel->transfer.handle.easy) {
        http_transfer_stop(&tunnel->transfer);
        curl_easy_cleanup(tunnel->transfer.handle.easy);
    }
    bufferevent_free(tunnel->page);
    arena_free(&tunnel->arena);
    free(tunnel);
}

/* The next piece is read once the page has taken the last. */
static void carry_to_page(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    Tunnel *tunnel = context;
    char piece[BUFFER_BYTES];
    size_t len = 0;
    if (curl_easy_recv(tunnel->transfer.handle.easy, piece, sizeof piece, &len) == CURLE_AGAIN) {
        event_add(tunnel->readable, NULL);
    } else if (len == 0) {
        tunnel_close(tunnel->owner, tunnel);
    } else {
        tunnel->owner->active_ms = clock_now().mono_ms;
        bufferevent_write(tunnel->page, piece, len);
    }
}

static void on_page_written(struct bufferevent *page, void *context) {
    (void)page;
    if (((Tunnel *)context)->state == TUNNEL_OPEN)
        carry_to_page(-1, EV_READ, context);
}

/* A fault shows when reading. */
static void carry_to_server(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    Tunnel *tunnel = context;
    struct evbuffer *input = bufferevent_get_input(tunnel->page);
    size_t sent = 0;
    const CURLcode code = curl_easy_send(tunnel->transfer.handle.easy, evbuffer_pullup(input, -1),
                                         evbuffer_get_length(input), &sent);
    evbuffer_drain(input, sent);
    if (evbuffer_get_length(input) > 0 && (code == CURLE_OK || code == CURLE_AGAIN))
        event_add(tunnel->writable, NULL);
}

/* The browser closes a connection that it is refused. */
static void on_connected(HttpTransfer *transfer, const Error *err) {
    Tunnel *tunnel = CONTAINER_OF(transfer, Tunnel, transfer);
    const uint8_t reply[10] = {5, err != NULL, 0, 1};
    bufferevent_write(tunnel->page, reply, sizeof reply);
    tunnel->state = err ? TUNNEL_CLOSING : TUNNEL_OPEN;
    tunnel->owner->active_ms = clock_now().mono_ms;
    if (err) {
        visit_note_lack(tunnel->owner->visit, &transfer->route.url, err);
        http_transfer_stop(transfer);
        return;
    }
    curl_socket_t fd = CURL_SOCKET_BAD;
    curl_easy_getinfo(transfer->handle.easy, CURLINFO_ACTIVESOCKET, &fd);
    struct event_base *base = bufferevent_get_base(tunnel->page);
    tunnel->readable = event_new(base, fd, EV_READ, carry_to_page, tunnel);
    tunnel->writable = event_new(base, fd, EV_WRITE, carry_to_server, tunnel);
}

static void connect_to(Tunnel *tunnel, Str host, unsigned port) {
    const Visit *visit = tunnel->owner->visit;
    const bool is_ipv6 = memchr(host.data, ':', host.len) != NULL;
    const Str url = arena_printf(&tunnel->arena, "http://%s%.*s%s:%u/", is_ipv6 ? "[" : "",
                                 STR_ARG(host), is_ipv6 ? "]" : "", port);
    HttpTransfer *transfer = &tunnel->transfer;
    *transfer = (HttpTransfer){.http = visit->job->jobs->http,
                               .route = {.proxy = visit->request.proxy,
                                         .ca_file = visit->request.ca_file,
                                         .options = job_options(visit->job),
                                         .timeout_ms = visit->request.timeout_ms,
                                         .left_ms = visit->request.timeout_ms},
                               .standing = job_standing(visit->job),
                               .done = on_connected};
    Error err;
    if (http_url_parse(url, NULL, &tunnel->arena, &transfer->route.url, &err) < 0) {
        tunnel_close(tunnel->owner, tunnel);
        return;
    }
    transfer->route.private_ok = visit_vouches_for(visit, &transfer->route.url);
    tunnel->state = TUNNEL_CONNECTING;
    CURL *easy = transfer->handle.easy = http_transfer_easy_new();
    curl_easy_setopt(easy, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, 1L);
    curl_easy_setopt(easy, CURLOPT_HTTPPROXYTUNNEL, 1L);
    http_transfer_start(transfer);
}

static void on_page_readable(struct bufferevent *page, void *context) {
    Tunnel *tunnel = context;
    struct evbuffer *input = bufferevent_get_input(page);
    const size_t len = evbuffer_get_length(input);
    const uint8_t *bytes = evbuffer_pullup(input, -1);
    if (tunnel->state == TUNNEL_OPEN) {
        carry_to_server(-1, EV_WRITE, tunnel);
    } else if (tunnel->state == TUNNEL_NEW && len >= GREETING_BYTES) {
        evbuffer_drain(input, len);
        bufferevent_write(page, (const uint8_t[]){5, 0}, 2);
        tunnel->state = TUNNEL_GREETED;
    } else if (tunnel->state == TUNNEL_GREETED && len >= ASKING_BYTES &&
               len == (size_t)ASKING_BYTES + bytes[ASKING_BYTES - 1] + PORT_BYTES) {
        const Str host = arena_copy(
            &tunnel->arena, (Str){(const char *)bytes + ASKING_BYTES, bytes[ASKING_BYTES - 1]});
        const unsigned port = (unsigned)bytes[len - 2] << 8 | bytes[len - 1];
        evbuffer_drain(input, len);
        connect_to(tunnel, host, port);
    }
}

static void on_page_closed(struct bufferevent *page, short what, void *context) {
    (void)page, (void)what;
    Tunnel *tunnel = context;
    tunnel_close(tunnel->owner, tunnel);
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *peer,
                      int peer_len, void *context) {
    (void)peer_len;
    PageSockets *sockets = context;
    /* Chromium cannot log in to a SOCKS port, and any user of this machine can connect to one. */
    if (sockets->count == MAX_TUNNELS ||
        !peer_is_own_user((const struct sockaddr_in *)(void *)peer, sockets->port)) {
        evutil_closesocket(fd);
        return;
    }
    Tunnel *tunnel = mem_alloc(sizeof *tunnel);
    tunnel->owner = sockets;
    tunnel->page =
        bufferevent_socket_new(evconnlistener_get_base(listener), fd, BEV_OPT_CLOSE_ON_FREE);
    bufferevent_setcb(tunnel->page, on_page_readable, on_page_written, on_page_closed, tunnel);
    bufferevent_setwatermark(tunnel->page, EV_READ, 0, BUFFER_BYTES);
    bufferevent_enable(tunnel->page, EV_READ);
    DL_APPEND(sockets->tunnels, tunnel);
    sockets->count++;
    sockets->active_ms = clock_now().mono_ms;
}

int page_sockets_new(Visit *visit, PageSockets **out, Error *err) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t len = sizeof address;
    PageSockets *sockets = mem_alloc(sizeof *sockets);
    sockets->visit = visit;
    sockets->listener = evconnlistener_new_bind(job_loop(visit->job), on_accept, sockets,
                                                LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC,
                                                MAX_TUNNELS, (struct sockaddr *)&address, (int)len);
    if (!sockets->listener) {
        error_set(err, ERR_UNAVAILABLE, NULL, "cannot listen for the browser: %s", strerror(errno));
        free(sockets);
        return err->code;
    }
    getsockname(evconnlistener_get_fd(sockets->listener), (struct sockaddr *)&address, &len);
    sockets->port = ntohs(address.sin_port);
    *out = sockets;
    return 0;
}

void page_sockets_destroy(PageSockets **sockets) {
    while ((*sockets)->tunnels)
        tunnel_close(*sockets, (*sockets)->tunnels);
    evconnlistener_free((*sockets)->listener);
    free(*sockets);
    *sockets = NULL;
}

uint16_t page_sockets_port(const PageSockets *sockets) {
    return sockets->port;
}

int64_t page_sockets_active_ms(const PageSockets *sockets) {
    for (const Tunnel *tunnel = sockets->tunnels; tunnel; tunnel = tunnel->next)
        if (tunnel->state == TUNNEL_CONNECTING)
            return clock_now().mono_ms;
    return sockets->active_ms;
}
