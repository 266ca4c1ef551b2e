/* Gets each callback its lease and renews it: asks the hub through a worker, hears its verification
 * or denial, and backs off after a failure.
 *
 * The requests have host queues of their own and a share of the slots for steps, so a hub that
 * hangs holds nothing that a poll needs. */
#pragma once

#include "coordinator/engine/callback.h"
#include "coordinator/engine/hub_intent.h"

typedef struct HubRequests HubRequests;

HubRequests *hub_requests_new(Events *events, Meters *meters, Fleet *fleet, const Config *config);
/* Every callback must have been removed. */
void hub_requests_destroy(HubRequests **requests);
void hub_requests_configure(HubRequests *requests, const Config *config);
/* Copies the store's key, which is NULL if there is none to be had. */
void hub_requests_set_key(HubRequests *requests, const Sha256 *key);
const Sha256 *hub_requests_key(const HubRequests *requests);

/* The hub is asked at callback->ask_ms. By then the callback has a user, or has been removed. */
void hub_requests_add(HubRequests *requests, Callback *callback);
void hub_requests_remove(Callback *callback);
/* Asks anew if the URL that the hub has is no longer the callback's. */
void hub_requests_check_address(Callback *callback);
/* The least time between two requests for it. */
int64_t hub_requests_gap_ms(const Callback *callback);
/* Sends what is due, and gives the time at which more is. */
int64_t hub_requests_tick(HubRequests *requests);
/* Gives whether Picket agrees. */
bool hub_requests_hear(Callback *callback, const HubIntent *intent);
