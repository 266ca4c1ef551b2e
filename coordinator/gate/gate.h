/* The one idempotency gate: it decides which items become runs, and marks each as seen in the same
 * batch that creates its run. A pure state machine over the store; it never commits. */
#pragma once

#include "coordinator/gate/subscription.h"
#include "coordinator/runs/runs.h"

#define GATE_MISSING_KEY_WARNING "the key of an item is missing or empty; its fingerprint is used"

/* What one call acts on. The gate keeps none of it, so a reload may come between two calls. */
typedef struct {
    Store *store;
    Runs *runs;
    const WorkflowSpec *spec;
    SubscriptionState *subscription;
    Now now;
} Gate;

typedef enum {
    VERDICT_FILTERED,
    VERDICT_BASELINE,
    VERDICT_TOO_OLD,
    VERDICT_KNOWN,
    VERDICT_DEFERRED,
    VERDICT_HELD,
    VERDICT_FIRED,
    VERDICT_DISCARDED,
} Verdict;

const char *verdict_name(Verdict verdict);

typedef struct {
    const Item *item;
    Verdict verdict;
    const char *reason;
    Str claim;    /* empty for a filtered item */
    uint64_t run; /* 0 if none is known */
} Ruling;

typedef void RulingFn(void *context, const Ruling *ruling);

/* Counted only under `max_every`. */
typedef struct {
    size_t count;  /* of new items, filtered ones too */
    size_t window; /* the items of a whole read, if new ones may push old ones out; else 0 */
    size_t dated;  /* the items that were parsed and have a date */
    int64_t oldest_ms, newest_ms;
} Arrivals;

typedef struct {
    size_t items, fired, held;
    size_t deferred;      /* all that wait after the read, stored or not */
    size_t unstored;      /* those that it left in the source */
    size_t missed;        /* those that an earlier read left there, and that are gone */
    size_t damaged;       /* stored ones that could not be read back */
    bool gap, overlaps;   /* it has news, and nothing or something in common with the last read */
    size_t reused_keys;   /* known keys that have another title, link and date */
    size_t renamed_again; /* known items whose ids keep changing */
    size_t missing_keys;
    size_t unfired_errors; /* items whose `where` or key failed, but which count as history */
    const char *hold_reason;
    bool cut_short; /* by pages.max */
    Arrivals arrivals;
} ReadCounts;

/* One read of a source, on its way through the gate. */
typedef struct GateRead GateRead;

/* Fills in what the poll should carry; that borrows from the subscription. With explain the read is
 * dry: it changes nothing, and explain hears of each item. worker_revision is the latest
 * that the worker knows. It is not below the subscription's, or known items would get former keys.
 */
GateRead *gate_read_begin(const Gate *gate, uint32_t worker_revision, RulingFn *explain,
                          void *context, Poll *poll);
/* Has the first read after an edit add what it lets through to its definition's entry in counts, so
 * that a flood over many sources shows. counts outlasts the read. */
void gate_read_count_edits(GateRead *read, CounterMap *counts);
void gate_forget_edit(CounterMap *counts, const Definition *definition);
/* Gives NULL, or the limit that the read is past. It has then failed. */
const Error *gate_read_chunk(const Gate *gate, GateRead *read, const Chunk *chunk);
/* Whatever the end, a failure too, it fires the stored deferred items that it may. */
void gate_read_end(const Gate *gate, GateRead *read, const End *end);
/* After the end is committed: forgets old keys, a slice a call. Gives true while there is more. No
 * other read of the workflow may begin meanwhile. */
bool gate_read_tidy(const Gate *gate, GateRead *read);
ReadCounts gate_read_counts(const GateRead *read);
void gate_read_destroy(GateRead **read);

/* For a workflow that has deferred items and is no longer polled. Unstored ones are missed. */
ReadCounts gate_fire_deferred(const Gate *gate);

typedef struct {
    Verdict verdict;
    const char *reason;
    int64_t at_ms;
    Str json;
} Recalled;

/* Goes through the last items that were filtered or too old, newest first, and then the stored
 * deferred ones. *place begins at 0. Gives false at the end. */
bool gate_recall(Store *store, const SubscriptionState *subscription, uint64_t *place, Arena *arena,
                 Recalled *out);

/* For an item of a pushed trigger. Gives VERDICT_DEFERRED at `max_pending`. */
Verdict gate_push(const Gate *gate, const Item *item, uint64_t *run);
bool gate_has_claimed(const Gate *gate, const Item *item);

/* For a rehearsal: fires the item as the gate does a new one, and appends its claim. Gives the run,
 * or 0 if it was discarded. */
uint64_t gate_fire(const Gate *gate, const Item *item, Buf *claim);
/* What a `changed` trigger fires when an empty list becomes these items. json, if not empty, stands
 * for the description of that change. */
Item gate_change_of(const Trigger *trigger, const Item *items, size_t count, Str json,
                    Arena *arena);

/* Ends a subscription: its claims no longer count, and gate_reclaim deletes what it saw. */
void gate_end_subscription(Store *store, uint64_t subscription);
/* Deletes a slice of what ended subscriptions left. Gives true while there is more. */
bool gate_reclaim(Store *store);
