/* The API's connections. evhttp parses HTTP; this adds TLS, deadlines for whole requests, limits on
 * connections and memory, problems in place of evhttp's HTML refusals, and notice of hang-ups. */
#pragma once

#include <openssl/ssl.h>

#include "coordinator/api/http/problem.h"

struct event_base;
typedef struct Listener Listener;
typedef struct ApiClient ApiClient;

typedef struct {
    /* A whole request has arrived. It lasts until listener_respond or hung_up. */
    void (*request)(void *context, ApiClient *client);
    /* The client left before its answer. Takes what listener_set_owner was given. */
    void (*hung_up)(void *owner);
    void *context;
} ListenerHandler;

/* Takes over fd, a listening socket. */
Listener *listener_new(struct event_base *base, int fd, ListenerHandler handler);
/* Sends as much of the queued answers as the sockets take at once, and closes everything. */
void listener_destroy(Listener **listener);
size_t listener_client_limit(const Listener *listener);
/* Takes over tls, which is NULL for plain HTTP, and uses it for new connections. */
void listener_set_tls(Listener *listener, SSL_CTX *tls);

/* The client's request, valid until it is answered. A HEAD is given as GET, and its answer is sent
 * without the body. The path and the query are as sent; the query may be NULL. */
const char *listener_method(const ApiClient *client);
Str listener_path(const ApiClient *client);
const char *listener_query(const ApiClient *client);
/* The IP address that it connects from. */
const char *listener_address(const ApiClient *client);
/* NULL if it is absent. */
const char *listener_header(const ApiClient *client, const char *name);
typedef void ListenerHeaderFn(void *context, const char *name, const char *value);
void listener_each_header(const ApiClient *client, ListenerHeaderFn *visit, void *context);
Str listener_body(const ApiClient *client);

/* Adds a header to the answer. */
void listener_set_header(ApiClient *client, const char *name, const char *value);
void listener_set_owner(ApiClient *client, void *owner);
/* Answers the client's request. The caller must not use either again. */
void listener_respond(ApiClient *client, HttpStatus status, const char *media_type, Str body);
