#include "proto/wire/socket.h"

#include "common/base/clock.h"

#include <event2/event.h>
#include <pthread.h>

enum { TURN_US = 4000, QUEUE_FRAMES = 10000, MAX_FRAME_BYTES = 512 * MIB };

static size_t receive_parts(void *handle, zmq_msg_t parts[SOCKET_MAX_PARTS]) {
    size_t count = 0;
    for (bool more = true; more;) {
        zmq_msg_t extra;
        zmq_msg_t *part = count < SOCKET_MAX_PARTS ? &parts[count] : &extra;
        zmq_msg_init(part);
        int size;
        do
            size = zmq_msg_recv(part, handle, ZMQ_DONTWAIT);
        while (size < 0 && zmq_errno() == EINTR);
        more = size >= 0 && zmq_msg_more(part);
        if (size < 0 || part == &extra)
            zmq_msg_close(part);
        else
            count++;
    }
    return count;
}

/* ZMQ_FD is edge-triggered, and any call on the socket may swallow the edge. A timer, unlike an
 * activated event, lets the loop look at its other descriptors first. */
static void recheck_soon(const Socket *socket) {
    static const struct timeval at_once = {0, 0};
    if (!evtimer_pending(socket->recheck, NULL))
        evtimer_add(socket->recheck, &at_once);
}

static void drain(evutil_socket_t fd, short what, void *context) {
    (void)fd;
    (void)what;
    Socket *socket = context;
    const int64_t stop_us = clock_mono_us() + TURN_US;
    zmq_msg_t parts[SOCKET_MAX_PARTS];
    for (size_t count; (count = receive_parts(socket->handle, parts)) > 0;) {
        socket->receive(socket->context, parts, count);
        for (size_t i = 0; i < count; i++)
            zmq_msg_close(&parts[i]);
        if (clock_mono_us() > stop_us) {
            recheck_soon(socket);
            return;
        }
    }
    evtimer_del(socket->recheck);
}

/* A context's threads start with its first socket, and inherit this thread's policy. Under
 * SCHED_BATCH they interrupt no other thread for each frame, and so carry more at a time. ZeroMQ's
 * own option for that aborts where the system refuses it. */
static void *new_socket(void *zmq, int type) {
    int policy = 0;
    struct sched_param priority;
    const bool batched = pthread_getschedparam(pthread_self(), &policy, &priority) == 0 &&
                         policy == SCHED_OTHER &&
                         pthread_setschedparam(pthread_self(), SCHED_BATCH, &priority) == 0;
    void *handle = zmq_socket(zmq, type);
    if (batched)
        pthread_setschedparam(pthread_self(), SCHED_OTHER, &priority);
    return handle;
}

int socket_open(Socket *socket, void *zmq, int type, struct event_base *base,
                SocketReceiveFn *receive, void *context, Error *err) {
    void *handle = zmq ? new_socket(zmq, type) : NULL;
    if (!handle)
        return error_set(err, ERR_UNAVAILABLE, NULL, "cannot open a socket: %s",
                         zmq_strerror(zmq_errno()));
    *socket = (Socket){.handle = handle, .receive = receive, .context = context};
    socket_set(socket, ZMQ_LINGER, 0);
    socket_set(socket, ZMQ_SNDHWM, QUEUE_FRAMES);
    socket_set(socket, ZMQ_RCVHWM, QUEUE_FRAMES);
    const int64_t max_frame = MAX_FRAME_BYTES;
    zmq_setsockopt(handle, ZMQ_MAXMSGSIZE, &max_frame, sizeof max_frame);
    int fd = -1;
    size_t size = sizeof fd;
    zmq_getsockopt(handle, ZMQ_FD, &fd, &size);
    socket->readable = event_new(base, fd, EV_READ | EV_PERSIST, drain, socket);
    socket->recheck = evtimer_new(base, drain, socket);
    event_add(socket->readable, NULL);
    recheck_soon(socket);
    return 0;
}

void socket_close(Socket *socket) {
    if (!socket->handle)
        return;
    event_free(socket->readable);
    event_free(socket->recheck);
    zmq_close(socket->handle);
    socket->handle = NULL;
}

void socket_set(const Socket *socket, int option, int value) {
    zmq_setsockopt(socket->handle, option, &value, sizeof value);
}

bool socket_send(const Socket *socket, const Str *parts, size_t count) {
    recheck_soon(socket);
    for (size_t i = 0; i < count; i++) {
        const int flags = ZMQ_DONTWAIT | (i + 1 < count ? ZMQ_SNDMORE : 0);
        while (zmq_send(socket->handle, parts[i].data, parts[i].len, flags) < 0)
            if (zmq_errno() != EINTR)
                return false;
    }
    return true;
}
