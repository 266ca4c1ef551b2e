#include "coordinator/engine/events.h"

#include "coordinator/store/steady.h"

#include <stdlib.h>

/* Polls that share a wake-up end within about this time, and can then share a sync. */
enum { SYNC_WAIT_MS = 25 };

struct Events {
    Store *store;
    SyncQueue effects;
    Now now;
    bool open;
    bool sync_may_wait, sync_hurries; /* of the event in hand */
    uint64_t planned_position, wanted_position;
    int64_t wait_until_ms; /* of the batches beyond wanted_position; NEVER_MS if there are none */
    Workflow **touched;    /* NULL where one was let go */
    size_t touched_count, touched_capacity;
};

Events *events_new(Store *store, Now now) {
    Events *events = mem_alloc(sizeof *events);
    events->store = store;
    events->now = now;
    events->wait_until_ms = NEVER_MS;
    return events;
}

void events_abandon(Events *events) {
    CHECK(!events->open);
    sync_queue_abandon(&events->effects);
}

void events_destroy(Events **events) {
    CHECK(events_are_idle(*events));
    free((*events)->touched);
    free(*events);
    *events = NULL;
}

SyncQueue *events_effects(Events *events) {
    return &events->effects;
}

void events_release(Events *events) {
    CHECK(!events->open);
    sync_queue_release(&events->effects, events->store);
}

bool events_have_ready(const Events *events) {
    return sync_queue_has_ready(&events->effects, events->store);
}

bool events_are_idle(const Events *events) {
    return !events->open && !events->effects.first;
}

bool events_want_sync(const Events *events) {
    return events->wanted_position > store_synced_position(events->store);
}

static void want_all_synced(Events *events) {
    events->wanted_position = store_position(events->store);
    events->wait_until_ms = NEVER_MS;
}

int64_t events_end_wait(Events *events, Now now) {
    if (now.mono_ms >= events->wait_until_ms)
        want_all_synced(events);
    return events->wait_until_ms;
}

static void plan_sync(Events *events) {
    const bool needed = store_position(events->store) > events->planned_position;
    if (events->sync_hurries || (needed && !events->sync_may_wait))
        want_all_synced(events);
    else if (needed && events->wait_until_ms == NEVER_MS)
        events->wait_until_ms = events->now.mono_ms + SYNC_WAIT_MS;
    events->planned_position = store_position(events->store);
    events->sync_may_wait = events->sync_hurries = false;
}

Now events_last_time(const Events *events) {
    return events->now;
}

void event_begin(Events *events, Now now) {
    CHECK(!events->open);
    CHECK(!store_has_writes(events->store));
    events->open = true;
    events->now = now;
    steady_follow(events->store, now);
}

static bool needs_saving(const Workflow *workflow) {
    return workflow->events.changed || workflow->subscription.dirty;
}

static void save_if_changed(Events *events, Workflow *workflow) {
    if (needs_saving(workflow)) {
        workflow_save(events->store, workflow->spec->name, workflow);
        workflow->events.saved_ms = events->now.mono_ms;
    }
    workflow->events.changed = false;
    workflow->events.place = 0;
}

void event_end(Events *events) {
    CHECK(events->open);
    for (size_t i = 0; i < events->touched_count; i++)
        if (events->touched[i])
            save_if_changed(events, events->touched[i]);
    events->touched_count = 0;
    sync_queue_commit(&events->effects, events->store);
    plan_sync(events);
    events->open = false;
}

void event_split(Events *events) {
    event_end(events);
    event_begin(events, events->now);
}

Now event_now(const Events *events) {
    CHECK(events->open);
    return events->now;
}

Store *event_store(const Events *events) {
    CHECK(events->open);
    return events->store;
}

void event_let_sync_wait(Events *events) {
    CHECK(events->open);
    events->sync_may_wait = true;
}

void event_hurry_sync(Events *events) {
    CHECK(events->open);
    events->sync_hurries = true;
}

static void touch(Events *events, Workflow *workflow) {
    CHECK(events->open);
    if (workflow->events.place)
        return;
    /* Otherwise a gate was used after its event, and what it decided was not saved with its runs.
     */
    CHECK(!workflow->subscription.dirty);
    if (events->touched_count == events->touched_capacity) {
        events->touched_capacity = 2 * events->touched_capacity + 16;
        events->touched = mem_resize(events->touched, events->touched_capacity, sizeof(Workflow *));
    }
    events->touched[events->touched_count++] = workflow;
    workflow->events.place = (uint32_t)events->touched_count;
}

void event_save(Events *events, Workflow *workflow) {
    touch(events, workflow);
    workflow->events.changed = true;
}

void event_save_every(Events *events, Workflow *workflow, int64_t period_ms) {
    const int64_t saved_ms = workflow->events.saved_ms;
    if (saved_ms == 0 || events->now.mono_ms - saved_ms >= period_ms)
        event_save(events, workflow);
}

Gate event_gate(Events *events, Runs *runs, Workflow *workflow) {
    touch(events, workflow);
    return (Gate){events->store, runs, workflow->spec, &workflow->subscription, events->now};
}

bool event_has_changes(const Events *events, const Workflow *workflow) {
    return needs_saving(workflow) || store_has_writes(event_store(events));
}

void event_let_go(Events *events, Workflow *workflow) {
    CHECK(events->open);
    if (workflow->events.place)
        events->touched[workflow->events.place - 1] = NULL;
    save_if_changed(events, workflow);
}

typedef struct {
    Effect effect;
    const Store *store;
    Waiter *waiters;
    Arena arena;
    const Value *result;
    const Error *err;
} Answer;

static void release_answer(Effect *effect, bool synced) {
    Answer *answer = CONTAINER_OF(effect, Answer, effect);
    const Error *failure = store_failure(answer->store);
    CHECK(!synced || (!failure && effect->position <= store_synced_position(answer->store)));
    Error lost;
    if (!synced) {
        lost = failure ? *failure : error_stopping;
        lost.code = ERR_UNAVAILABLE;
        answer->err = &lost;
    }
    waiters_reply(&answer->waiters, answer->err ? NULL : answer->result, answer->err);
    arena_free(&answer->arena);
    free(answer);
}

void event_answer_all(Events *events, const Value *result, const Error *err, Waiter **waiters) {
    CHECK(events->open);
    if (!*waiters)
        return;
    event_hurry_sync(events);
    Answer *answer = mem_alloc(sizeof *answer);
    *answer = (Answer){.effect.release = release_answer, .store = events->store};
    waiters_move(&answer->waiters, waiters);
    if (err)
        answer->err = memcpy(arena_alloc(&answer->arena, sizeof *err), err, sizeof *err);
    else
        answer->result = result ? value_copy(&answer->arena, result) : value_null();
    sync_queue_add(&events->effects, &answer->effect);
}

void event_answer(Events *events, const Value *result, const Error *err, ReplyFn *reply,
                  void *context) {
    Waiter *waiter = NULL;
    waiters_add(&waiter, reply, context);
    event_answer_all(events, result, err, &waiter);
}
