/* Gathers the polls that wait to make the same request. One of them, the lead, queues at the host
 * and makes it. The others ride: they take its response. A poll joins only before the request is
 * sent, so no answer is older than the poll that gets it. */
#pragma once

#include "proto/standing.h"
#include "proto/wire/message.h"

#include <uthash.h>

/* Riders take no slot at a worker, so these bound what they hold. */
enum { FETCH_MAX_POLLS = 1000, MAX_RIDERS_OUT = 20000 };

/* A poll's part in a fetch. It lives inside its owner, zeroed. */
typedef struct FetchSeat {
    struct FetchSeat *lead, *prev, *next; /* of a rider */
    struct FetchSeat *riders;             /* of a lead */
    uint32_t rider_count;
    Standing standing;
    bool gathers;   /* it is a lead that others may still join */
    bool rides_out; /* it was sent as a rider, and has not left */
    bool mixed;     /* the riders that were sent differ in their validators */
    uint64_t key, id, validators;
    UT_hash_handle hh;
} FetchSeat;

typedef struct {
    FetchSeat *gathering; /* by key */
    size_t riders_out;
    uint64_t last_id;
} Fetches;

/* Gives the seat that rides as a result, or NULL if seat leads a new fetch. That is the former lead
 * if seat has a better standing, since a fetch waits only as long as the best of its polls would.
 */
FetchSeat *fetches_join(Fetches *fetches, FetchSeat *seat, uint64_t key, Standing standing);
/* Lets no more join. */
void fetches_close(Fetches *fetches, FetchSeat *lead);
/* Whether its riders may be sent now. */
bool fetches_have_room(const Fetches *fetches, const FetchSeat *lead);
/* Fills in what a poll that is being sent says of its fetch. The riders go first. */
void fetches_send(Fetches *fetches, FetchSeat *seat, Poll *poll);
/* Parts a rider from its lead, if it has one. */
void fetches_part(FetchSeat *rider);
/* A lead's riders must have been parted from it. */
void fetches_leave(Fetches *fetches, FetchSeat *seat);
