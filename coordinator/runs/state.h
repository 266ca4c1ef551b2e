/* What the files of this folder share. Memory is held for unfinished runs alone. */
#pragma once

#include "common/base/heap.h"
#include "common/base/throttle.h"
#include "coordinator/runs/changes.h"
#include "coordinator/runs/run_index.h"
#include "coordinator/runs/run_record.h"

#include <uthash.h>

/* A page of a list ends early once its items have this many bytes. */
enum { MAX_PAGE_BYTES = 4 * MIB };

typedef struct Cohort Cohort;
typedef struct Inputs Inputs;
typedef struct Prefixes Prefixes;
typedef struct Trace Trace;

/* A workflow that has unfinished runs. The digests of a workflow with `sources:` have their own,
 * under the name of the definition. */
typedef struct Queue {
    UT_hash_handle hh;
    const WorkflowSpec *workflow; /* NULL if the config no longer has it */
    uint64_t edit_hash;           /* of that workflow's definition */
    Heap pending;                 /* by id; without those found to wait for an earlier run */
    Heap active;                  /* see order.h */
    size_t count, running, held;
    Run *gathering; /* its open digest */
    bool stale;     /* its runs await a review */
    bool resting;   /* it can start a run, but its steps have taken their share of the loop */
    struct Queue *prev, *next; /* among those that can start a run; prev is NULL otherwise */
    char name[];
} Queue;

struct Run {
    uint64_t id;
    Queue *queue;
    HeapNode node; /* among its queue's pending runs, or among the timers */
    RunState state;
    bool woken;         /* its timer has fired, whatever the wall clock says */
    bool parked;        /* it is waiting, for its turn in a lane */
    uint64_t ticket;    /* of the action that is out, or 0 */
    Buf record;         /* while it is running: its record, which is ahead of the stored one */
    Inputs *inputs;     /* kept between the elements of a `foreach` */
    LaneMember *member; /* while its record has a place in a lane */
    HeapNode in_workflow, in_instance; /* among the active runs */
    Cohort *cohort;                    /* the unfinished runs of its instance */
    Run *prev, *next;
};

/* An index in order of time, whose entries end `keep_runs` later. */
typedef struct {
    int64_t floor_ms; /* no entry lies before this, so a scan need not cross deleted ones */
    int64_t next_ms;  /* when to look again, on the monotonic clock */
} Expiry;

struct Runs {
    Store *store;
    const Catalog *catalog;
    const Config *config; /* the catalog's */
    RunsHandler handler;
    const Trace *trace; /* set in a rehearsal */

    RunIndex index;
    Queue *queues, *ready, *resting;
    Throttle throttle; /* of definitions */
    RunChanges changes;
    Heap timers;
    Cohort *cohorts;
    Lanes *lanes;
    Prefixes *prefixes; /* NULL in a check */

    RunCounts counts;
    int64_t last_created_ms; /* of the newest run; 0 until one is created */
    uint64_t last_instance;
    uint64_t tickets;

    bool reviewing;
    uint64_t review_from;

    uint64_t carried; /* the last order that carry.c has finished */
    bool carries_done;

    Expiry run_expiry, instance_expiry;
    /* As Expiry.floor_ms, for the lists of finished runs and of instances. */
    uint64_t run_floor[RUN_STATE_COUNT], instance_floor;

    Arena arena; /* for one call of runs_create, runs_outcome or runs_tick */
};
