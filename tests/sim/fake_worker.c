/* A worker that follows the protocol, reads the model's sources and delivers to the model. */
#include "tests/sim/sim.h"

#include "common/base/counter_map.h"
#include "common/base/revision.h"
#include "common/json/json.h"

static bool is_in_pool(const Sim *sim, size_t worker) {
    return sim->has_pool && worker == WORKERS - 1;
}

Peer fake_worker_peer(const Sim *sim, const char *address) {
    if (!is_in_pool(sim, (size_t)*address))
        return (Peer){.address = {address, 1}};
    return (Peer){{address, 1}, .public_key = "a key", .key_name = "edge", .pool = {SIM_POOL}};
}

static void check_pool(Sim *sim, size_t worker, const Message *job) {
    if (job->kind != MESSAGE_POLL && job->kind != MESSAGE_ACTION)
        return;
    const Str text = job->kind == MESSAGE_POLL ? job->poll.options : job->text;
    const bool is_secret = str_contains(text, STR(SIM_POOL_SECRET));
    if (is_secret != is_in_pool(sim, worker))
        sim_fail(sim, is_secret ? "a pool's secret reached another worker"
                                : "a pool's worker was given another job");
}

void fake_worker_say(Sim *sim, size_t worker, Message message) {
    CLEANUP(buf_free) Buf frame = {0};
    message_write(&frame, sim->workers[worker].session, &message);
    sim_send(sim, EVENT_TO_COORDINATOR, worker, buf_str(&frame));
}

/* The fleet begins on the oldest revision, and is upgraded piecemeal, or in part never. */
void fake_worker_restart(Sim *sim, size_t worker) {
    const bool upgraded =
        sim->workers[worker].revision == REVISION_LATEST || (sim->stormy && sim_chance(sim, 40));
    sim->workers[worker] = (FakeWorker){.session = hash_next_random(&sim->random),
                                        .revision = upgraded ? REVISION_LATEST : REVISION_0_1};
}

/* Some workflows use options that the oldest workers may not be given. */
static bool needs_an_upgrade(const Sim *sim, size_t worker) {
    for (size_t i = 0; i < WORKERS; i++)
        if (sim->workers[i].revision == REVISION_LATEST &&
            is_in_pool(sim, i) == is_in_pool(sim, worker))
            return false;
    return !sim->stormy;
}

void fake_worker_beat(Sim *sim, size_t worker) {
    static const char *const names[WORKERS] = {"one", "two", "three"};
    const FakeWorker *self = &sim->workers[worker];
    if (sim->now.mono_ms < self->frozen_until_ms)
        return;
    if (needs_an_upgrade(sim, worker)) {
        sim->workers[worker].revision = REVISION_LATEST;
        fake_worker_restart(sim, worker);
    }
    if (self->joined && sim->now.mono_ms - self->heard_ms > SILENCE_MS)
        fake_worker_restart(sim, worker);
    const Hello hello = {.name = str_of(names[worker]), .capacity = 2, .revision = self->revision};
    fake_worker_say(
        sim, worker,
        (Message){.kind = self->joined ? MESSAGE_HEARTBEAT : MESSAGE_HELLO, .hello = hello});
}

static void deliver(Sim *sim, size_t worker, const Message *job) {
    if (sim_hub_take_request(sim, worker, job))
        return;
    CLEANUP(arena_free) Arena arena = {0};
    const bool refused = sim->stormy && sim_chance(sim, 10);
    if (!refused)
        model_receive(sim, value_str(value_get(json_parse_own(job->text, &arena), "event")));
    /* The receiver may also take it, and its answer be lost. */
    const bool ok = !refused && !(sim->stormy && sim_chance(sim, 5));
    const Outcome outcome = {.ok = ok, .retry = true, .error = ok ? STR("") : STR("HTTP 503")};
    fake_worker_say(sim, worker,
                    (Message){.kind = MESSAGE_OUTCOME, .job = job->job, .outcome = outcome});
}

/* A rider's answer is the one to its lead's request. No check of the worker's own stands between,
 * so the coordinator has to get the validators right. */
static void ride(Sim *sim, size_t worker, const Batch *batch, size_t place) {
    Message rider = batch->messages[place];
    if (sim->workers[worker].revision < REVISION_0_2)
        sim_fail(sim, "a worker that cannot share a fetch was given a rider");
    for (const Message *lead = batch->messages + place; lead < batch->messages + batch->count;
         lead++) {
        if (lead->kind != MESSAGE_POLL || lead->poll.fetch != rider.poll.fetch ||
            (lead->poll.flags & POLL_RIDES))
            continue;
        if (!str_equal(lead->poll.url, rider.poll.url))
            sim_fail(sim, "polls of two URLs share a fetch");
        rider.poll.etag = lead->poll.etag;
        const End unfetched = {.status = END_FAILED, .unfetched = true};
        if (sim->stormy && sim_chance(sim, 5))
            fake_worker_say(sim, worker,
                            (Message){.kind = MESSAGE_END, .job = rider.job, .end = unfetched});
        else
            model_serve(sim, worker, &rider);
        return;
    }
    sim_fail(sim, "a rider came with no lead");
}

void fake_worker_receive(Sim *sim, const Event *event) {
    const size_t worker = event->worker;
    const Str frame = {event->bytes, event->len};
    FakeWorker *self = &sim->workers[worker];
    if (sim->now.mono_ms < self->frozen_until_ms) {
        sim_post(sim, EVENT_TO_WORKER, self->frozen_until_ms - sim->now.mono_ms, worker, frame)
            ->repeat = event->repeat;
        return;
    }
    CLEANUP(arena_free) Arena arena = {0};
    Batch batch;
    Error err;
    if (message_read(frame, &arena, &batch, &err) < 0) {
        sim_fail(sim, "the coordinator sent nonsense: %s", err.message);
        return;
    }
    for (size_t i = 0; i < batch.count && batch.session == self->session; i++) {
        const Message *message = &batch.messages[i];
        self->heard_ms = sim->now.mono_ms;
        check_pool(sim, worker, message);
        if (message->kind == MESSAGE_WELCOME)
            self->joined = true;
        else if (message->kind == MESSAGE_UNKNOWN || message->kind == MESSAGE_BYE)
            fake_worker_restart(sim, worker);
        else if (message->kind == MESSAGE_ACTION)
            deliver(sim, worker, message);
        else if (event->repeat) /* one job is one read */
            continue;
        else if (message->kind == MESSAGE_POLL && (message->poll.flags & POLL_RIDES))
            ride(sim, worker, &batch, i);
        else
            model_serve(sim, worker, message);
    }
}
