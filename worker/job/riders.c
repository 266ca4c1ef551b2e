#include "worker/job/riders.h"

#include "worker/job/job_private.h"

#include <stdlib.h>
#include <utlist.h>

typedef struct Rider Rider;

/* Exists while it has riders. */
struct AwaitedFetch {
    uint64_t id;
    Rider *riders;
    UT_hash_handle hh;
};

struct Rider {
    Job *job;
    RiderFn *done;
    void *context;
    AwaitedFetch *fetch;    /* while it waits */
    HttpExchange *exchange; /* afterwards */
    Rider *prev, *next;
};

static AwaitedFetch *fetch_of(const Job *job) {
    AwaitedFetch *fetch = NULL;
    HASH_FIND(hh, job->jobs->fetches, &job->poll.fetch, sizeof job->poll.fetch, fetch);
    return fetch;
}

static void stop_waiting(Rider *rider) {
    AwaitedFetch *fetch = rider->fetch;
    rider->fetch = NULL;
    DL_DELETE(fetch->riders, rider);
    if (fetch->riders)
        return;
    HASH_DEL(rider->job->jobs->fetches, fetch);
    free(fetch);
}

static void release_rider(void *context) {
    Rider *rider = context;
    if (rider->fetch)
        stop_waiting(rider);
    if (rider->exchange)
        http_exchange_free(rider->exchange);
}

void riders_wait(Job *job, RiderFn *done, void *context) {
    AwaitedFetch *fetch = fetch_of(job);
    if (!fetch) {
        fetch = mem_alloc(sizeof *fetch);
        fetch->id = job->poll.fetch;
        HASH_ADD(hh, job->jobs->fetches, id, sizeof fetch->id, fetch);
    }
    Rider *rider = arena_alloc(&job->arena, sizeof *rider);
    *rider = (Rider){.job = job, .done = done, .context = context, .fetch = fetch};
    DL_APPEND(fetch->riders, rider);
    job_on_release(job, release_rider, rider);
}

static Rider *take_rider(const Job *lead) {
    const AwaitedFetch *fetch = fetch_of(lead);
    Rider *rider = fetch ? fetch->riders : NULL;
    if (rider)
        stop_waiting(rider);
    return rider;
}

static void send_riders_back(void *lead) {
    for (Rider *rider; (rider = take_rider(lead));)
        job_end(rider->job, &(End){.status = END_FAILED, .unfetched = true});
}

void riders_lead(Job *job) {
    if (job->poll.fetch && !(job->poll.flags & POLL_RIDES))
        job_on_release(job, send_riders_back, job);
}

/* A 304 speaks only of the validators that were sent. */
static void keep_validators_if_sent(Poll *poll, const Poll *sent) {
    if (!str_equal(poll->etag, sent->etag) || !str_equal(poll->last_modified, sent->last_modified))
        poll->etag = poll->last_modified = STR("");
}

void riders_serve(Job *lead, const HttpResponse *response) {
    if (!lead->poll.fetch || lead->gave_way)
        return;
    /* The time that others take over the body is not the source's. */
    const int64_t came_ms = clock_mono_us() / 1000;
    for (Rider *rider; (rider = take_rider(lead));) {
        Job *job = rider->job;
        rider->exchange = http_share_last_exchange(lead);
        keep_validators_if_sent(&job->poll, &lead->poll);
        job_note_wait(job, lead->queued_ms + clock_mono_us() / 1000 - came_ms, lead->unsent_ms);
        rider->done(job, response, rider->context);
    }
    lead->queued_ms += clock_mono_us() / 1000 - came_ms;
}
