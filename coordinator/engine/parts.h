/* Handles to the engine's parts, for the files that keep no state of their own. Each part's state
 * is private to its one file. */
#pragma once

#include "coordinator/engine/diff_work.h"
#include "coordinator/engine/engine.h"
#include "coordinator/engine/health.h"
#include "coordinator/engine/tasks.h"
#include "coordinator/engine/websub.h"
#include "coordinator/metrics/meters.h"

typedef struct {
    Store *store;
    Meters *meters;
    Catalog *catalog;
    Events *events;
    Fleet *fleet;
    Runs *runs;
    Alerts *alerts;
    Registry *registry;
    Health *health;
    Timers *timers;
    Tasks *tasks;
    Websub *websub;
    uint64_t *random;            /* for hash_next_random */
    DiffOffloadFn *offload_diff; /* or NULL */
    void *edge;                  /* its context */
} Parts;

/* For commands.c and describe.c, which answer what the API asks. */
const Parts *engine_parts(const Engine *engine);

/* Counts the runs made since the last one was last_id. Many items may have joined one digest. */
static inline void parts_count_runs(const Parts *parts, uint64_t last_id) {
    parts->meters->runs_created += runs_counts(parts->runs).last_id - last_id;
}

static inline Gate parts_gate(const Parts *parts, Workflow *workflow) {
    return event_gate(parts->events, parts->runs, workflow);
}
