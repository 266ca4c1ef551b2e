#include "common/net/http_loop.h"

#include "common/base/timer.h"

#include <event2/event.h>
#include <stdlib.h>

typedef struct Watch Watch;
struct Watch {
    struct event *event;
    Watch *next_free;
};

struct HttpLoop {
    struct event_base *base;
    CURLM *curl;
    struct event *timer;
    Watch *free_watches;
};

static void act(HttpLoop *loop, curl_socket_t socket, int events) {
    int count = 0;
    curl_multi_socket_action(loop->curl, socket, events, &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(loop->curl, &count));) {
        char *owner = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
        HttpHandle *handle = (HttpHandle *)(void *)owner;
        if (message->msg == CURLMSG_DONE)
            handle->done(handle, message->data.result);
    }
}

static void on_socket_ready(evutil_socket_t socket, short what, void *loop) {
    act(loop, socket,
        (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static void on_timer(evutil_socket_t fd, short what, void *loop) {
    (void)fd, (void)what;
    act(loop, CURL_SOCKET_TIMEOUT, 0);
}

static Watch *take_watch(HttpLoop *loop) {
    Watch *watch = loop->free_watches;
    if (watch) {
        loop->free_watches = watch->next_free;
        return watch;
    }
    watch = mem_alloc(sizeof *watch);
    watch->event = event_new(loop->base, -1, 0, on_socket_ready, loop);
    return watch;
}

static int watch_socket(CURL *easy, curl_socket_t socket, int what, void *context, void *assigned) {
    (void)easy;
    HttpLoop *loop = context;
    Watch *watch = assigned ? assigned : take_watch(loop);
    event_del(watch->event);
    if (what == CURL_POLL_REMOVE) {
        watch->next_free = loop->free_watches;
        loop->free_watches = watch;
        return 0;
    }
    const int events = (what & CURL_POLL_IN ? EV_READ : 0) | (what & CURL_POLL_OUT ? EV_WRITE : 0);
    event_assign(watch->event, loop->base, socket, (short)(events | EV_PERSIST), on_socket_ready,
                 loop);
    event_add(watch->event, NULL);
    if (!assigned)
        curl_multi_assign(loop->curl, socket, watch);
    return 0;
}

static int set_timer(CURLM *curl, long timeout_ms, void *context) {
    (void)curl;
    const HttpLoop *loop = context;
    if (timeout_ms < 0)
        evtimer_del(loop->timer);
    else
        timer_start_ms(loop->timer, timeout_ms);
    return 0;
}

HttpLoop *http_loop_new(struct event_base *base, long max_idle_connections) {
    HttpLoop *loop = mem_alloc(sizeof *loop);
    loop->base = base;
    loop->timer = evtimer_new(base, on_timer, loop);
    loop->curl = curl_multi_init();
    curl_multi_setopt(loop->curl, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(loop->curl, CURLMOPT_SOCKETDATA, loop);
    curl_multi_setopt(loop->curl, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(loop->curl, CURLMOPT_TIMERDATA, loop);
    curl_multi_setopt(loop->curl, CURLMOPT_MAXCONNECTS, max_idle_connections);
    return loop;
}

void http_loop_destroy(HttpLoop **loop) {
    HttpLoop *self = *loop;
    if (!self)
        return;
    curl_multi_cleanup(self->curl);
    while (self->free_watches) {
        Watch *watch = take_watch(self);
        event_free(watch->event);
        free(watch);
    }
    event_free(self->timer);
    free(self);
    *loop = NULL;
}

bool http_loop_attach(HttpLoop *loop, HttpHandle *handle) {
    curl_easy_setopt(handle->easy, CURLOPT_PRIVATE, handle);
    handle->attached = curl_multi_add_handle(loop->curl, handle->easy) == CURLM_OK;
    return handle->attached;
}

void http_loop_detach(HttpLoop *loop, HttpHandle *handle) {
    if (handle->attached)
        curl_multi_remove_handle(loop->curl, handle->easy);
    handle->attached = false;
}
