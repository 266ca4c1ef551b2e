/* Frames between a coordinator and its workers, over ZeroMQ, on a libevent loop. */
#pragma once

#include "common/base/error.h"
#include "proto/wire/peer.h"

struct event_base;

/* CURVE keys, in Z85. */
typedef struct {
    char public_key[KEY_TEXT_SIZE], secret_key[KEY_TEXT_SIZE], coordinator_key[KEY_TEXT_SIZE];
    WorkerPool pool;
} FleetKey;

int fleet_key_generate(FleetKey *out, Error *err);
int fleet_key_read(const char *path, FleetKey *out, Error *err);
/* Creates path, readable by its owner alone. ERR_CONFLICT if it exists. */
int fleet_key_write(const char *path, const FleetKey *key, Error *err);

/* A worker's end. */
typedef struct Link Link;
typedef void LinkReceiveFn(void *context, Str frame);

/* Connects in the background, and again whenever the connection drops. key is NULL only for the
 * ipc:// endpoint of a local worker. Destroying a link inside its own callback is not allowed. */
int link_new(struct event_base *base, const char *endpoint, const FleetKey *key,
             LinkReceiveFn *receive, void *context, Link **out, Error *err);
/* Gives frames that are still queued a moment to leave. */
void link_destroy(Link **link);
/* Never blocks. False if the frame was dropped because the link is down or full. */
bool link_send(Link *link, Str frame);
/* Why the last attempt to connect failed, such as a refused key; NULL if none did. */
const char *link_trouble(Link *link);

/* The coordinator's end. */
typedef struct Hub Hub;
typedef struct {
    void (*receive)(void *context, const Peer *peer, Str frame);
    bool (*admits)(void *context, const char *public_key);
    void *context;
} HubHandler;

/* Listens on a private endpoint that only this user's processes may join. */
int hub_new(struct event_base *base, HubHandler handler, Hub **out, Error *err);
void hub_destroy(Hub **hub);
const char *hub_local_endpoint(const Hub *hub);
/* Also listens on a tcp:// endpoint, always with CURVE. */
int hub_listen(Hub *hub, const char *endpoint, const FleetKey *key, Error *err);
/* Never blocks. False if the peer is gone or cannot take more. */
bool hub_send(Hub *hub, Str address, Str frame);
