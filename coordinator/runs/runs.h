/* Runs: their queues, steps, timers, instances and digests. A pure state machine over the store.
 *
 * Calls write to the store's open batch and never commit. Whatever must outlast a crash is marked
 * with store_require_sync; the engine holds back each action until all before it is synced. */
#pragma once

#include "coordinator/catalog/catalog.h"
#include "coordinator/delivery/lanes.h"
#include "coordinator/store/store.h"

typedef struct Runs Runs;

/* Stored: the numbers never change. */
typedef enum {
    RUN_PENDING = 0,
    RUN_RUNNING = 1,
    RUN_WAITING = 2,
    RUN_HELD = 3,
    RUN_SUCCEEDED = 4,
    RUN_FAILED = 5,
    RUN_CANCELLED = 6,
    RUN_STATE_COUNT
} RunState;

const char *run_state_name(RunState state);
bool run_state_parse(Str name, RunState *out);

typedef struct {
    Performer performer;
    /* Called with the performer's context when a run is created or changes state. */
    void (*changed)(void *context, const char *workflow, uint64_t run, RunState state,
                    const char *reason);
} RunsHandler;

/* Loads the unfinished runs. Borrows catalog. */
Runs *runs_new(Store *store, const Catalog *catalog, RunsHandler handler, Now now);
void runs_destroy(Runs **runs);
/* Must follow a reload. Holds the unfinished runs of workflows that it no longer
 * has. Costs nothing for a workflow that has no unfinished run. */
void runs_configure(Runs *runs, Now now);
/* The same for one workflow that was put or removed, at a cost that does not grow with the others.
 * Its runs are looked at from the next tick on. */
void runs_note_change(Runs *runs, const WorkflowSpec *workflow);

/* For reading, and for lanes_workers_changed. */
Lanes *runs_lanes(const Runs *runs);

/* What the gate let through. */
typedef struct {
    const WorkflowSpec *workflow;
    uint64_t subscription;
    Str claim;        /* the run's `key` */
    Str claim_key;    /* where the claim is stored, or empty; deleted when the run is cleaned up */
    const Item *item; /* with an error, the run is created as failed */
    Str previous_fingerprint; /* hex, or empty */
    Str feed;                 /* JSON, or empty */
    const char *hold;         /* why the run is created as held, or NULL */
    bool is_delete;           /* the item has left its source */
} Firing;

/* Gives the id of the run that carries the item, which may be a digest's, or 0 if `MapOrDiscard`
 * dropped it. */
uint64_t runs_create(Runs *runs, const Firing *firing, Now now);
/* How many more runs the workflow may have before `max_pending`. */
size_t runs_room(const Runs *runs, const WorkflowSpec *workflow);

/* Starts runs, fires timers and cleans up, for a few milliseconds at most. Gives the mono_ms at
 * which it next has work: now if there is more, NEVER_MS if there is none. Called after every
 * event, with the batch committed, so it is cheap when nothing is due. */
int64_t runs_tick(Runs *runs, Now now);
/* outcome is already redacted. An unknown ticket is ignored. With NULL the step was not performed,
 * and asks its lane again. */
void runs_outcome(Runs *runs, uint64_t ticket, const Outcome *outcome, Now now);

typedef enum { RUN_RETRY, RUN_REPLAY, RUN_RELEASE, RUN_CANCEL } RunCommand;
/* ERR_NOT_FOUND, or ERR_CONFLICT if the run's state does not allow it. Retry takes a failed run or
 * one that is due a retry or waits in a lane, replay a finished one, release a held one, and cancel
 * an unfinished or failed one. */
int runs_command(Runs *runs, uint64_t run, RunCommand command, Now now, Error *err);

typedef struct {
    const char *workflow; /* a workflow or the name of its definition; NULL for all */
    const char *prefix;   /* what the workflow's name must start with; NULL for anything */
    const char *text;     /* what the item or key must contain; NULL for any */
    bool by_state;
    RunState state;
    bool by_time;
    int64_t since_ms, until_ms; /* created from, or NO_DATE; and before, or NEVER_MS */
    uint64_t after;             /* the last id of the page before, or 0 */
    bool newest_first;
    size_t limit;
} RunQuery;

/* Gives {runs: [{id, workflow, state, key, item, created_at, steps, …}], next}, oldest first. Ids
 * are decimal text. next is null on the last page; large items, or a search, may make a page short.
 */
const Value *runs_list(Runs *runs, const RunQuery *query, Arena *arena);
/* NULL if there is no such run. */
const Value *runs_describe(Runs *runs, uint64_t run, Arena *arena);
/* Gives {instances: […], next}. name and after may be NULL. */
const Value *runs_list_instances(Runs *runs, const char *name, const char *after, size_t limit,
                                 Arena *arena);
/* The same for the names that start with a token's prefix. A page may be short. */
const Value *runs_list_instances_under(Runs *runs, const char *prefix, const char *after,
                                       size_t limit, Arena *arena);

typedef struct {
    uint64_t by_state[RUN_STATE_COUNT];
    uint64_t discarded;
    uint64_t last_id;
    uint64_t id_floor; /* of the last restore, or 0; see store/lineage.h */
} RunCounts;
RunCounts runs_counts(const Runs *runs);
/* Only by_state, for the workflows whose names start with a token's prefix. */
RunCounts runs_counts_under(const Runs *runs, const char *prefix);
size_t runs_held(const Runs *runs, const char *workflow);
