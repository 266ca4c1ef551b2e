/* Sessions: who is a worker, and who no longer is. */
#include "coordinator/fleet/fleet_private.h"

#include "common/base/log.h"
#include "common/text/text.h"
#include "coordinator/fleet/policy.h"

#include <stdlib.h>

enum { MAX_WORKERS = 4096, MAX_NAME_BYTES = 96, FRAME_BYTES = 256 * KIB, STALL_MS = 2500 };

Fleet *fleet_new(FleetIo io, uint64_t first_id) {
    Fleet *fleet = mem_alloc(sizeof *fleet);
    fleet->io = io;
    fleet->next_id = first_id;
    return fleet;
}

static void send_frame(Fleet *fleet, Worker *worker) {
    if (worker->frame.len > 0 && !worker->unreachable)
        worker->unreachable =
            !fleet->io.send(fleet->io.context, buf_str(&worker->address), buf_str(&worker->frame));
    if (worker->frame.capacity > (size_t)4 * FRAME_BYTES)
        buf_free(&worker->frame);
    buf_clear(&worker->frame);
}

void fleet_queue(Fleet *fleet, Worker *worker, const Message *message) {
    message_write(&worker->frame, worker->session, message);
    if (worker->frame.len >= FRAME_BYTES)
        send_frame(fleet, worker);
}

/* To a peer that is not a worker. */
static void answer(Fleet *fleet, Str address, uint64_t session, Message message) {
    CLEANUP(buf_free) Buf frame = {0};
    message_write(&frame, session, &message);
    fleet->io.send(fleet->io.context, address, buf_str(&frame));
}

static void worker_destroy(Worker *worker) {
    free(worker->name);
    free(worker->version);
    free(worker->key_name);
    buf_free(&worker->address);
    buf_free(&worker->frame);
    free(worker);
}

void fleet_destroy(Fleet **fleet) {
    Fleet *self = *fleet;
    if (!self)
        return;
    for (size_t i = 0; i < self->places; i++) {
        Worker *worker = self->workers[i];
        if (!worker)
            continue;
        answer(self, buf_str(&worker->address), worker->session, (Message){.kind = MESSAGE_BYE});
        worker_destroy(worker);
    }
    free(self->workers);
    buf_free(&self->policy);
    arena_free(&self->arena);
    heap_free(&self->deadlines);
    free(self);
    *fleet = NULL;
}

static void send_policy(Fleet *fleet, Worker *worker) {
    CLEANUP(arena_free) Arena arena = {0};
    const Str policy = policy_for_pool(buf_str(&fleet->policy), &worker->pool, &arena);
    fleet_queue(fleet, worker, &(Message){.kind = MESSAGE_POLICY, .text = policy});
}

void fleet_set_policy(Fleet *fleet, Str policy) {
    if (str_equal(policy, buf_str(&fleet->policy)))
        return;
    buf_clear(&fleet->policy);
    buf_add_str(&fleet->policy, policy);
    for (size_t i = 0; i < fleet->places; i++)
        if (fleet->workers[i])
            send_policy(fleet, fleet->workers[i]);
}

void fleet_set_epoch(Fleet *fleet, uint64_t epoch) {
    fleet->epoch = epoch;
}

size_t fleet_places(const Fleet *fleet) {
    return fleet->places;
}

Worker *fleet_worker(const Fleet *fleet, size_t place) {
    return place < fleet->places ? fleet->workers[place] : NULL;
}

bool fleet_is_working(const Worker *worker) {
    return worker && !worker->draining && !worker->alerts_only && !worker->unreachable;
}

bool fleet_is_local(const Worker *worker) {
    return worker && !worker->public_key[0];
}

size_t fleet_working_count(const Fleet *fleet) {
    size_t count = 0;
    for (size_t i = 0; i < fleet->places; i++)
        count += fleet_is_working(fleet->workers[i]);
    return count;
}

bool fleet_serves_pool(const Fleet *fleet, const WorkerPool *pool) {
    for (size_t i = 0; i < fleet->places; i++)
        if (fleet_is_working(fleet->workers[i]) &&
            worker_pool_equal(&fleet->workers[i]->pool, pool))
            return true;
    return false;
}

void fleet_drop(Fleet *fleet, Worker *worker, Loss loss, const char *why, Now now) {
    if (loss == LOSS_DIED)
        log_warn(NULL, "worker %s is lost with %u jobs: %s", worker->name, worker->in_flight, why);
    else
        log_info(NULL, "worker %s left: %s", worker->name, why);
    fleet->workers[worker->place] = NULL;
    answer(fleet, buf_str(&worker->address), worker->session, (Message){.kind = MESSAGE_UNKNOWN});
    jobs_lose_all(fleet, worker, loss, now);
    worker_destroy(worker);
    fleet->io.changed(fleet->io.context, loss == LOSS_DIED);
}

static Worker *find_by_address(const Fleet *fleet, Str address) {
    for (size_t i = 0; i < fleet->places; i++)
        if (fleet->workers[i] && str_equal(buf_str(&fleet->workers[i]->address), address))
            return fleet->workers[i];
    return NULL;
}

Worker *fleet_find_local(const Fleet *fleet, Str name) {
    for (size_t i = 0; i < fleet->places; i++) {
        Worker *worker = fleet->workers[i];
        if (fleet_is_local(worker) && str_is(name, worker->name))
            return worker;
    }
    return NULL;
}

Worker *fleet_find(const Fleet *fleet, Str name) {
    for (size_t i = 0; i < fleet->places; i++)
        if (fleet->workers[i] && str_is(name, fleet->workers[i]->name))
            return fleet->workers[i];
    return NULL;
}

static char *printable_copy(Str text) {
    CLEANUP(buf_free) Buf valid = {0};
    CLEANUP(buf_free) Buf printable = {0};
    text_add_utf8(&valid, text);
    text_add_printable(&printable, text_cut_bytes(buf_str(&valid), MAX_NAME_BYTES));
    return str_dup(buf_str(&printable));
}

static char *unique_name(const Fleet *fleet, Str wanted) {
    char *base = printable_copy(wanted.len ? wanted : STR("worker"));
    Buf name = {0};
    buf_add_text(&name, base);
    for (unsigned n = 2; fleet_find(fleet, buf_str(&name)); n++) {
        buf_clear(&name);
        buf_printf(&name, "%s-%u", base, n);
    }
    free(base);
    return name.data;
}

static Worker *enrol(Fleet *fleet, const Peer *peer, uint64_t session, const Hello *hello) {
    size_t place = 0;
    while (fleet_worker(fleet, place))
        place++;
    if (place == MAX_WORKERS)
        return NULL;
    Worker *worker = mem_alloc(sizeof *worker);
    *worker = (Worker){
        .name = unique_name(fleet, hello->name),
        .version = printable_copy(hello->version),
        .key_name = peer->key_name ? printable_copy(str_of(peer->key_name)) : NULL,
        .pool = peer->pool,
        .session = session,
        .place = (uint16_t)place,
        .allow_exec = hello->allow_exec,
        .allow_browser = hello->allow_browser,
        .alerts_only = !peer->public_key && str_is(hello->name, FLEET_ALERT_WORKER),
        .revision = hello->revision,
        .capacity = hello->capacity ? hello->capacity : 1,
    };
    buf_add_str(&worker->address, peer->address);
    if (peer->public_key)
        strncpy(worker->public_key, peer->public_key, KEY_TEXT_SIZE - 1);
    if (place == fleet->places)
        fleet->workers = mem_resize(fleet->workers, ++fleet->places, sizeof(Worker *));
    fleet->workers[place] = worker;
    log_info(NULL, "worker %s joined%s%s", worker->name,
             worker_pool_is_named(&worker->pool) ? " pool " : "", worker->pool.name);
    fleet->io.changed(fleet->io.context, false);
    return worker;
}

/* A faulty peer must not be able to fill the log. */
static void complain(Fleet *fleet, const char *text, Now now) {
    if (now.mono_ms >= fleet->complained_ms)
        log_warn(NULL, "%s", text);
    fleet->complained_ms = now.mono_ms + SECOND_MS;
}

static void refuse(Fleet *fleet, const Peer *peer, uint64_t session, Str why, Now now) {
    complain(fleet, arena_printf(&fleet->arena, "refused a worker: %s", why.data).data, now);
    answer(fleet, peer->address, session, (Message){.kind = MESSAGE_REFUSE, .text = why});
}

static bool version_fits(Fleet *fleet, const Peer *peer, const Batch *batch, Now now) {
    if (batch->version >= PROTOCOL_OLDEST_VERSION && batch->version <= PROTOCOL_VERSION)
        return true;
    refuse(fleet, peer, batch->session,
           arena_printf(&fleet->arena,
                        "the worker speaks protocol version %u, and the coordinator (picket %s) "
                        "versions %d to %d; upgrade the %s",
                        batch->version, PICKET_VERSION, PROTOCOL_OLDEST_VERSION, PROTOCOL_VERSION,
                        batch->version > PROTOCOL_VERSION ? "coordinator first" : "worker"),
           now);
    return false;
}

/* The worker whose session batch belongs to, which a HELLO may begin. NULL if there is none. */
static Worker *find_session(Fleet *fleet, const Peer *peer, const Batch *batch, Now now) {
    Worker *worker = find_by_address(fleet, peer->address);
    if (worker && worker->session == batch->session)
        return worker;
    if (batch->count == 0 || batch->messages[0].kind != MESSAGE_HELLO) {
        answer(fleet, peer->address, batch->session, (Message){.kind = MESSAGE_UNKNOWN});
        return NULL;
    }
    /* A local worker that has connected anew must keep its name, by which its process is known. */
    if (!worker && !peer->public_key)
        worker = fleet_find_local(fleet, batch->messages[0].hello.name);
    if (worker)
        fleet_drop(fleet, worker, LOSS_LEFT, "it began a new session", now);
    worker = enrol(fleet, peer, batch->session, &batch->messages[0].hello);
    if (!worker)
        refuse(fleet, peer, batch->session, STR("the fleet has its limit of 4096 workers"), now);
    return worker;
}

static void receive_batch(Fleet *fleet, Worker *worker, const Batch *batch, Now now) {
    worker->heard_ms = now.mono_ms;
    for (const Message *message = batch->messages; message < batch->messages + batch->count;
         message++) {
        switch (message->kind) {
        case MESSAGE_HELLO:
            fleet_queue(fleet, worker, &(Message){.kind = MESSAGE_WELCOME, .epoch = fleet->epoch});
            send_policy(fleet, worker);
            break;
        case MESSAGE_HEARTBEAT:
            worker->served_job = message->job;
            break;
        case MESSAGE_DRAIN:
            worker->draining = true;
            fleet->io.changed(fleet->io.context, false);
            break;
        case MESSAGE_BYE:
            fleet_drop(fleet, worker, LOSS_LEFT, "it was stopped", now);
            return;
        case MESSAGE_CHUNK:
        case MESSAGE_END:
        case MESSAGE_OUTCOME:
        case MESSAGE_PERMIT:
            jobs_receive(fleet, worker, message, now);
            break;
        default:
            break;
        }
    }
}

/* A peer may choose its address, so that alone must not give it another's session and pool. */
static void drop_if_replaced(Fleet *fleet, const Peer *peer, Now now) {
    Worker *worker = peer->public_key ? find_by_address(fleet, peer->address) : NULL;
    if (worker && strcmp(worker->public_key, peer->public_key) != 0)
        fleet_drop(fleet, worker, LOSS_DIED, "another key has taken its connection", now);
}

void fleet_receive(Fleet *fleet, const Peer *peer, Str frame, Now now) {
    arena_reset(&fleet->arena);
    drop_if_replaced(fleet, peer, now);
    Batch batch;
    Error err;
    const bool readable = message_read(frame, &fleet->arena, &batch, &err) == 0;
    if ((readable || batch.version != 0) && !version_fits(fleet, peer, &batch, now))
        return;
    Worker *worker =
        readable ? find_session(fleet, peer, &batch, now) : find_by_address(fleet, peer->address);
    if (worker && readable)
        receive_batch(fleet, worker, &batch, now);
    else if (worker)
        fleet_drop(fleet, worker, LOSS_DIED, err.message, now);
    else if (!readable)
        complain(fleet, err.message, now);
}

void fleet_tick(Fleet *fleet, Now now) {
    /* If this process was held up, the silence was its own. */
    const bool stalled = now.mono_ms - fleet->ticked_ms > STALL_MS;
    const bool beat = now.mono_ms >= fleet->heartbeat_ms;
    fleet->ticked_ms = now.mono_ms;
    if (beat)
        fleet->heartbeat_ms = now.mono_ms + HEARTBEAT_MS;
    for (size_t i = 0; i < fleet->places; i++) {
        Worker *worker = fleet->workers[i];
        if (!worker)
            continue;
        if (stalled)
            worker->heard_ms = now.mono_ms;
        if (worker->unreachable)
            fleet_drop(fleet, worker, LOSS_DIED, "its connection is gone", now);
        else if (now.mono_ms - worker->heard_ms >= SILENCE_MS)
            fleet_drop(fleet, worker, LOSS_DIED, "it has been silent for 5s", now);
        else if (beat)
            fleet_queue(fleet, worker, &(Message){.kind = MESSAGE_HEARTBEAT});
    }
    if (!stalled)
        jobs_expire(fleet, now);
}

int64_t fleet_flush(Fleet *fleet, Now now) {
    int64_t next_ms = int64_min(heap_first_at(&fleet->deadlines), fleet->heartbeat_ms);
    for (size_t i = 0; i < fleet->places; i++) {
        Worker *worker = fleet->workers[i];
        if (!worker)
            continue;
        send_frame(fleet, worker);
        const int64_t drop_ms = worker->unreachable ? now.mono_ms : worker->heard_ms + SILENCE_MS;
        if (drop_ms < next_ms)
            next_ms = drop_ms;
    }
    return next_ms;
}
