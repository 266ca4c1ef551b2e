#include "coordinator/delivery/deliveries.h"

#include "common/base/counter_map.h"
#include "common/base/hash.h"
#include "common/base/redact.h"

#include <stdlib.h>
#include <uthash.h>
#include <utlist.h>

enum {
    DEADLINE_MARGIN_MS = 10000,
    MAX_WORKER_DEATHS = 8,
    /* Longer than a worker takes to restart, or a step that kills it would lose count of that. */
    HAND_BACK_MS = 10000,
};

typedef struct Delivery {
    Deliveries *owner;
    UT_hash_handle hh;
    uint64_t ticket;
    Effect effect;
    FleetJob job;
    const Channel *file;
    JobNeeds needs;
    struct Delivery *prev, *next;
    enum { AWAITING_SYNC, WITHDRAWN, QUEUED, SENT } stage;
    int64_t timeout_ms, start_ms, queued_ms;
    uint8_t deaths;
    bool promised; /* it is not with a worker yet, and some worker fitted at the last tick */
    size_t len;
    char json[];
} Delivery;

struct Deliveries {
    Fleet *fleet;
    SyncQueue *effects;
    Meters *meters;
    DeliveriesIo io;
    uint64_t salt;
    Delivery *by_ticket;
    Delivery *queue;
    size_t in_flight, alerts;
    CounterMap promised; /* by pool and budget: their number plus one, as the map holds no 0 */
};

static uint64_t pool_key(const JobNeeds *needs) {
    return hash_fast(str_of(needs->pool.name), needs->budget == BUDGET_RENDERS);
}

static uint32_t count_promised(const Deliveries *self, const JobNeeds *needs) {
    const uint32_t stored = counter_map_get(&self->promised, pool_key(needs));
    return stored ? stored - 1 : 0;
}

static void set_promised(Delivery *delivery, bool promised) {
    Deliveries *self = delivery->owner;
    if (promised == delivery->promised)
        return;
    delivery->promised = promised;
    const uint32_t count = count_promised(self, &delivery->needs);
    counter_map_set(&self->promised, pool_key(&delivery->needs), promised ? count + 2 : count);
}

/* The worker that is started for alerts alone is in no pool. */
static bool suits_alert_worker(const Delivery *delivery) {
    return !delivery->file && delivery->needs.is_alert &&
           !worker_pool_is_named(&delivery->needs.pool);
}

static void land(Delivery *delivery) {
    Deliveries *self = delivery->owner;
    self->in_flight--;
    fleet_cancel(self->fleet, &delivery->job);
}

/* Takes the delivery out of everything but the sync queue. */
static void unlink_delivery(Delivery *delivery) {
    Deliveries *self = delivery->owner;
    HASH_DEL(self->by_ticket, delivery);
    if (delivery->stage == SENT)
        land(delivery);
    if (delivery->file)
        return;
    if (delivery->stage == QUEUED)
        DL_DELETE(self->queue, delivery);
    set_promised(delivery, false);
    self->alerts -= suits_alert_worker(delivery);
}

static void discard(Delivery *delivery) {
    unlink_delivery(delivery);
    free(delivery);
}

static void finish(Delivery *delivery, const Outcome *outcome, Now now) {
    Deliveries *self = delivery->owner;
    const uint64_t ticket = delivery->ticket;
    histogram_add(&self->meters->delivery_time, (now.mono_ms - delivery->start_ms) * 1000);
    ++*(outcome->ok ? &self->meters->deliveries_ok : &self->meters->deliveries_failed);
    discard(delivery);
    CLEANUP(buf_free) Buf error = {0};
    CLEANUP(buf_free) Buf hint = {0};
    Outcome redacted = *outcome;
    if (!outcome->ok) {
        redact_text(&error, outcome->error);
        redact_text(&hint, outcome->hint);
    }
    redacted.error = buf_str(&error);
    redacted.hint = buf_str(&hint);
    self->io.done(self->io.context, ticket, &redacted, now);
}

/* A worker of 0.1.0 tells the status only in its error, and takes no 403 for a rate limit. */
static Outcome with_status(Outcome outcome) {
    static const char words[] = " answered HTTP ";
    const Str error = outcome.error;
    const char *at = outcome.ok || outcome.http_status || error.len == 0
                         ? NULL
                         : memchr(error.data, ' ', error.len);
    Str rest = at ? str_from(error, (size_t)(at - error.data)) : STR("");
    if (!str_starts_with(error, STR("http")) || !str_starts_with(rest, str_of(words)))
        return outcome;
    rest = str_from(rest, sizeof words - 1);
    for (size_t i = 0; i < 3 && i < rest.len && char_is_digit(rest.data[i]); i++)
        outcome.http_status = 10 * outcome.http_status + (uint32_t)(rest.data[i] - '0');
    outcome.rate_limited =
        outcome.http_status == 429 || (outcome.http_status == 403 && outcome.retry_after_ms > 0);
    outcome.retry |= outcome.rate_limited;
    return outcome;
}

static void on_outcome(FleetJob *job, const Message *message, Now now) {
    const Outcome outcome = with_status(message->outcome);
    finish(CONTAINER_OF(job, Delivery, job), &outcome, now);
}

static void on_lost(FleetJob *job, Loss loss, Now now) {
    Delivery *delivery = CONTAINER_OF(job, Delivery, job);
    if (loss == LOSS_TOO_LATE || (loss == LOSS_DIED && ++delivery->deaths == MAX_WORKER_DEATHS)) {
        const Str why = loss == LOSS_DIED ? STR("each worker that took this step was lost")
                                          : STR("the worker did not answer within `timeout`");
        finish(delivery, &(Outcome){.retry = true, .error = why}, now);
        return;
    }
    land(delivery);
    delivery->stage = QUEUED;
    delivery->queued_ms = now.mono_ms;
    set_promised(delivery, true);
    DL_APPEND(delivery->owner->queue, delivery);
}

static void on_synced(Effect *effect, bool synced) {
    Delivery *delivery = CONTAINER_OF(effect, Delivery, effect);
    Deliveries *self = delivery->owner;
    if (delivery->stage == WITHDRAWN) {
        free(delivery);
    } else if (!synced) {
        discard(delivery);
    } else if (delivery->file) {
        delivery->stage = SENT;
        self->in_flight++;
        self->io.write_file(self->io.context, delivery->file, delivery->ticket ^ self->salt,
                            (Str){delivery->json, delivery->len});
    } else {
        delivery->stage = QUEUED;
        DL_APPEND(self->queue, delivery);
    }
}

static JobNeeds as_step(JobNeeds needs) {
    needs.home = SIZE_MAX;
    if (needs.budget != BUDGET_RENDERS)
        needs.budget = BUDGET_STEPS;
    return needs;
}

void deliveries_add(Deliveries *self, const Action *action, Now now) {
    static const JobType type = {on_outcome, on_lost, MESSAGE_OUTCOME};
    Delivery *delivery = mem_alloc(sizeof *delivery + action->json.len);
    delivery->owner = self;
    delivery->ticket = action->ticket;
    delivery->effect.release = on_synced;
    delivery->job.type = &type;
    delivery->file = action->file;
    delivery->needs = as_step(action->needs);
    delivery->job.budget = delivery->needs.budget;
    delivery->job.standing = delivery->needs.standing;
    set_promised(delivery, !action->file);
    self->alerts += suits_alert_worker(delivery);
    delivery->timeout_ms = action->timeout_ms;
    delivery->start_ms = delivery->queued_ms = now.mono_ms;
    delivery->len = action->json.len;
    memcpy(delivery->json, action->json.data, action->json.len);
    HASH_ADD(hh, self->by_ticket, ticket, sizeof delivery->ticket, delivery);
    sync_queue_add(self->effects, &delivery->effect);
}

static Delivery *find(const Deliveries *self, uint64_t ticket) {
    Delivery *delivery = NULL;
    HASH_FIND(hh, self->by_ticket, &ticket, sizeof ticket, delivery);
    return delivery;
}

void deliveries_withdraw(Deliveries *self, uint64_t ticket) {
    Delivery *delivery = find(self, ticket);
    if (delivery && delivery->stage == AWAITING_SYNC) {
        unlink_delivery(delivery);
        delivery->stage = WITHDRAWN;
    } else if (delivery) {
        discard(delivery);
    }
}

void deliveries_file_written(Deliveries *self, uint64_t id, const Outcome *outcome, Now now) {
    Delivery *delivery = find(self, id ^ self->salt);
    if (delivery && delivery->file && delivery->stage == SENT)
        finish(delivery, outcome, now);
}

static void send_to(Deliveries *self, Delivery *delivery, Worker *worker, Now now) {
    CHECK(self->queue);
    DL_DELETE(self->queue, delivery);
    delivery->stage = SENT;
    delivery->start_ms = now.mono_ms;
    set_promised(delivery, false);
    self->in_flight++;
    fleet_start(self->fleet, &delivery->job, worker,
                &(Message){.kind = MESSAGE_ACTION, .text = {delivery->json, delivery->len}});
    /* A step may make two requests, the first for a token. */
    fleet_set_deadline(self->fleet, &delivery->job,
                       now.mono_ms + 2 * delivery->timeout_ms + DEADLINE_MARGIN_MS);
}

static Delivery *first_to_hand_back(const Deliveries *self, Now now) {
    Delivery *delivery = self->queue;
    while (delivery &&
           (delivery->needs.is_alert || now.mono_ms - delivery->queued_ms < HAND_BACK_MS ||
            fleet_why_stranded(self->fleet, delivery->needs) != STRANDED_POOL))
        delivery = delivery->next;
    return delivery;
}

/* In its lane a step says what it waits for, leaves its place in the workflow, and follows an edit.
 */
static void hand_back(Deliveries *self, Now now) {
    for (Delivery *delivery; (delivery = first_to_hand_back(self, now));) {
        const uint64_t ticket = delivery->ticket;
        discard(delivery);
        self->io.done(self->io.context, ticket, NULL, now);
    }
}

/* The lanes let a step go only when there is room, so one stays here only if workers were lost. */
void deliveries_tick(Deliveries *self, Now now) {
    hand_back(self, now);
    for (Delivery *delivery = self->queue, *next = NULL; delivery; delivery = next) {
        next = delivery->next;
        Worker *worker = fleet_pick(self->fleet, delivery->needs);
        JobNeeds any_slot = delivery->needs;
        any_slot.standing = STANDING_PROMPT;
        set_promised(delivery, worker != NULL);
        if (worker && (delivery->needs.is_alert || fleet_room(self->fleet, any_slot) > 0))
            send_to(self, delivery, worker, now);
    }
}

size_t deliveries_room(const Deliveries *self, JobNeeds needs) {
    const size_t room = fleet_room(self->fleet, as_step(needs));
    const size_t promised = count_promised(self, &needs);
    return room > promised ? room - promised : 0;
}

Stranded deliveries_why_stranded(const Deliveries *self, JobNeeds needs) {
    return fleet_why_stranded(self->fleet, as_step(needs));
}

Stranded deliveries_stranded_alert(const Deliveries *self, WorkerPool *pool) {
    const Delivery *delivery = self->queue;
    while (delivery && !delivery->needs.is_alert)
        delivery = delivery->next;
    if (!delivery)
        return STRANDED_NOT;
    *pool = delivery->needs.pool;
    const Stranded why = fleet_why_stranded(self->fleet, delivery->needs);
    return why == STRANDED_POOL && suits_alert_worker(delivery) ? STRANDED_NOT : why;
}

Deliveries *deliveries_new(Fleet *fleet, SyncQueue *effects, Meters *meters, DeliveriesIo io,
                           uint64_t salt) {
    Deliveries *self = mem_alloc(sizeof *self);
    *self =
        (Deliveries){.fleet = fleet, .effects = effects, .meters = meters, .io = io, .salt = salt};
    return self;
}

void deliveries_destroy(Deliveries **deliveries) {
    if (!*deliveries)
        return;
    Delivery *delivery, *next;
    HASH_ITER(hh, (*deliveries)->by_ticket, delivery, next) {
        discard(delivery);
    }
    counter_map_free(&(*deliveries)->promised);
    free(*deliveries);
    *deliveries = NULL;
}

size_t deliveries_in_flight(const Deliveries *self) {
    return self->in_flight;
}

size_t deliveries_alert_count(const Deliveries *self) {
    return self->alerts;
}
