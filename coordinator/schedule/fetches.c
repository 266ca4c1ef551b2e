#include "coordinator/schedule/fetches.h"

#include <utlist.h>

static int rank_of(Standing standing) {
    return standing == STANDING_PROMPT ? 2 : standing == STANDING_ORDINARY;
}

static void gather(Fetches *fetches, FetchSeat *lead) {
    lead->gathers = true;
    HASH_ADD(hh, fetches->gathering, key, sizeof lead->key, lead);
}

void fetches_close(Fetches *fetches, FetchSeat *lead) {
    if (!lead->gathers)
        return;
    lead->gathers = false;
    HASH_DEL(fetches->gathering, lead);
}

static void add_rider(FetchSeat *lead, FetchSeat *rider) {
    fetches_part(rider);
    rider->lead = lead;
    DL_APPEND(lead->riders, rider);
    lead->rider_count++;
}

void fetches_part(FetchSeat *rider) {
    FetchSeat *lead = rider->lead;
    if (!lead)
        return;
    DL_DELETE(lead->riders, rider);
    lead->rider_count--;
    rider->lead = NULL;
}

FetchSeat *fetches_join(Fetches *fetches, FetchSeat *seat, uint64_t key, Standing standing) {
    FetchSeat *lead = NULL;
    seat->key = key;
    seat->standing = standing;
    HASH_FIND(hh, fetches->gathering, &key, sizeof key, lead);
    if (lead && lead->rider_count + 1 < FETCH_MAX_POLLS) {
        if (rank_of(standing) <= rank_of(lead->standing)) {
            add_rider(lead, seat);
            return seat;
        }
        fetches_close(fetches, lead);
        add_rider(seat, lead);
        while (lead->riders)
            add_rider(seat, lead->riders);
        gather(fetches, seat);
        return lead;
    }
    if (lead)
        fetches_close(fetches, lead);
    gather(fetches, seat);
    return NULL;
}

bool fetches_have_room(const Fetches *fetches, const FetchSeat *lead) {
    return fetches->riders_out + lead->rider_count <= MAX_RIDERS_OUT;
}

/* The request is conditional only if all have the same validators. Otherwise each gets the body,
 * and with it the same validators for the next time. */
void fetches_send(Fetches *fetches, FetchSeat *seat, Poll *poll) {
    FetchSeat *lead = seat->lead ? seat->lead : seat;
    if (!lead->riders)
        return;
    const uint64_t validators = hash_fast(poll->etag, hash_fast(poll->last_modified, 0));
    if (!lead->id) {
        lead->id = ++fetches->last_id;
        lead->validators = validators;
    }
    lead->mixed |= validators != lead->validators;
    poll->fetch = lead->id;
    if (seat != lead) {
        poll->flags |= POLL_RIDES;
        seat->rides_out = true;
        fetches->riders_out++;
    } else if (lead->mixed) {
        poll->etag = poll->last_modified = STR("");
    }
}

void fetches_leave(Fetches *fetches, FetchSeat *seat) {
    CHECK(!seat->riders);
    fetches_close(fetches, seat);
    fetches_part(seat);
    fetches->riders_out -= seat->rides_out;
    *seat = (FetchSeat){0};
}
