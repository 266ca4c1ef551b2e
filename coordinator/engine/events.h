/* The one way into the store: every change is made between event_begin and event_end.
 *
 * The end saves each workflow that changed, and commits it in one batch with all else that the
 * event wrote. So a run, its seen key and its subscription's counts are never apart. An effect that
 * the event added happens only once that batch is synced, and never inside an event. */
#pragma once

#include "coordinator/engine/reply.h"
#include "coordinator/engine/workflow.h"
#include "coordinator/gate/gate.h"
#include "coordinator/store/sync_queue.h"

typedef struct Events Events;

Events *events_new(Store *store, Now now);
/* Gives up the effects that wait. Their owners must still be there. */
void events_abandon(Events *events);
void events_destroy(Events **events);
SyncQueue *events_effects(Events *events);
/* Between events: lets the effects happen whose batches are synced. */
void events_release(Events *events);
bool events_have_ready(const Events *events);
bool events_are_idle(const Events *events);
/* Whether there are batches that should be synced now. */
bool events_want_sync(const Events *events);
/* Lets the batches that have waited long enough be synced. Gives when the next will have. */
int64_t events_end_wait(Events *events, Now now);
/* The time of the latest event. */
Now events_last_time(const Events *events);

void event_begin(Events *events, Now now);
void event_end(Events *events);
/* Ends the event and begins another at the same time, so that a scan sees what was written. */
void event_split(Events *events);

/* The rest are for the event in hand. */
Now event_now(const Events *events);
Store *event_store(const Events *events);
/* Nobody is waiting for what the caller wrote, so its sync may wait a moment for other batches. */
void event_let_sync_wait(Events *events);
/* Overrules that, for this batch and all before it. */
void event_hurry_sync(Events *events);
/* Has the workflow saved at the end. */
void event_save(Events *events, Workflow *workflow);
/* Has it saved if it has not been for that long. */
void event_save_every(Events *events, Workflow *workflow, int64_t period_ms);
/* The gate for one workflow, which is saved if the gate changes its subscription. */
Gate event_gate(Events *events, Runs *runs, Workflow *workflow);
/* Whether the end, as things stand, will write anything. */
bool event_has_changes(const Events *events, const Workflow *workflow);
/* Saves the workflow now if it is to be saved, so that it can be freed. */
void event_let_go(Events *events, Workflow *workflow);

/* Answers with a copy of result or err, once the event is synced. */
void event_answer(Events *events, const Value *result, const Error *err, ReplyFn *reply,
                  void *context);
/* The same for each of a list, which is left empty. */
void event_answer_all(Events *events, const Value *result, const Error *err, Waiter **waiters);
