/* A callback: the address that a WebSub hub has for one feed, with what the hub has granted.
 *
 * Its token and its secret are derived from the store's key, so its record holds neither. */
#pragma once

#include "common/base/heap.h"
#include "coordinator/engine/events.h"
#include "coordinator/fleet/fleet.h"
#include "coordinator/metrics/meters.h"
#include "coordinator/schedule/hosts.h"

#include <uthash.h>

typedef struct Callback {
    /* Stored. Times are on the wall clock. */
    uint64_t key; /* see websub_key */
    uint64_t nonce;
    uint64_t address_hash; /* stands for the URL that the hub was given */
    char *hub, *topic;     /* both are empty if the feed's links cannot be used */
    char *error;           /* why the last attempt failed, or NULL */
    int64_t ask_ms, lease_ends_ms;
    int64_t wait_ms; /* how far ahead ask_ms was when it was set */
    uint32_t failures;
    bool asked; /* the hub has yet to verify a request */

    /* websub.c's. */
    UT_hash_handle hh;
    struct CallbackUser *users;
    HeapNode poll_timer;
    int64_t paced_until_ms;
    uint64_t pushes, bad_signatures;

    /* hub_requests.c's. */
    struct HubRequests *requests;
    HeapNode ask_timer;
    HostTurn turn;
    FleetJob job;
    int64_t echoes_until_ms;
    CallbackState counted_as;
} Callback;

/* One of the workflows that read the feed. */
typedef struct CallbackUser {
    Callback *callback;
    Workflow *workflow;
    struct CallbackUser *prev, *next;
} CallbackUser;

void callback_destroy(Callback **callback);
CallbackState callback_state(const Callback *callback);

void callback_save(Store *store, const Callback *callback);
void callback_delete(Store *store, const Callback *callback);
Callback *callback_decode(Store *store, Str key, Str record);

/* The last segment of its URL. */
Str callback_token(const Callback *callback, const Sha256 *store_key, Arena *arena);
/* The key of the callback that token claims to be of, or 0. */
uint64_t callback_key_of_token(Str token);
/* What the hub signs with. */
Str callback_secret(const Callback *callback, const Sha256 *store_key, Arena *arena);
