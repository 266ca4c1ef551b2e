/* The inside of a job, for the files that carry jobs. Sources and actions use job.h. */
#pragma once

#include "common/base/pool.h"
#include "proto/standing.h"
#include "worker/http/http.h"
#include "worker/job/compute.h"
#include "worker/job/item_pace.h"
#include "worker/job/jobs.h"
#include "worker/job/options_cache.h"
#include "worker/job/sink.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <uthash.h>

typedef struct AwaitedFetch AwaitedFetch;
typedef struct Render Render;
typedef struct WaitingFrame WaitingFrame;
typedef struct ReleaseHook ReleaseHook;
typedef void JobFn(Job *job, void *context);

typedef struct {
    JobFn *fn;
    void *context;
} JobCall;

struct Jobs {
    struct event_base *base;
    Outbox *outbox;
    struct Http *http;
    struct Renders *renders;
    Pool *blocking_pool;
    Compute *compute;
    OptionsCache options;
    AwaitedFetch *fetches; /* see riders.h */
    Job *by_id;            /* in order of arrival; a cancelled job is not here */
    size_t alive;          /* jobs that are not yet freed */
    bool allow_exec, draining;
};

/* The part of a job that is shared with a pool thread. */
typedef struct {
    Pool *pool; /* NULL unless the job is offloaded */
    JobFn *work, *done;
    void *context;
    JobCall errand; /* what the thread asks of the loop */
    sem_t errand_done;
    bool blocked;           /* the loop has taken up the errand, and the thread waits */
    atomic_bool started;    /* the work has left the pool's queue */
    atomic_bool progressed; /* the work has met an item since the last tick */
    ComputeTurn turn;
    ItemPace pace;
} Offload;

struct Job {
    Jobs *jobs;
    uint64_t id;
    int64_t started_ms;
    Arena arena;
    const Value *options;
    const CompiledOptions *compiled; /* NULL for an action */
    bool is_poll;
    Poll poll;
    ItemSink *sink; /* NULL until it is asked for */

    uint32_t chunks, credit;
    WaitingFrame *waiting;        /* chunks that lack credit, and behind them perhaps the end */
    uint32_t quiet_ticks;         /* since the last chunk */
    int64_t queued_ms, unsent_ms; /* waited for Picket: in all, and before the first request */
    int64_t permit_asked_ms;
    bool has_sent, gave_way;
    bool ended;
    atomic_bool cancelled;

    JobCall ready, granted, drain;
    ReleaseHook *hooks;
    Offload offload;
    HttpExchange *exchange; /* the latest HTTP request */
    Render *render;         /* the latest */
    UT_hash_handle hh;
};

/* Enters an empty job in the table. */
Job *job_new(Jobs *jobs, uint64_t id);
void job_cancel(Job *job);
/* Frees a job that has left the table and that no thread holds. */
void job_free(Job *job);

/* A step has a budget of its own in the coordinator, and counts as prompt here. */
Standing job_standing(const Job *job);
/* Counts what one request waited for the worker: in all, and before it was sent. */
void job_note_wait(Job *job, int64_t queued_ms, int64_t unsent_ms);

/* Numbers the chunk, and sends it or has it wait for credit. */
void job_send_chunk(Job *job, Chunk chunk);
void job_take_credit(Job *job);
/* Calls ready, perhaps at once, when no chunk waits and there is credit for another. */
void job_await_credit(Job *job, JobFn *ready, void *context);

/* Calls granted when the coordinator allows the poll one more request to host. */
void job_ask_permit(Job *job, Str host, JobFn *granted, void *context);
void job_take_permit(Job *job);
/* Makes the call, if one is set, and clears it first. */
void job_call_once(Job *job, JobCall *call);

/* The parts of job_offload. The last two are the PoolFns, and take the job. */
void job_prepare_offload(Job *job, Pool *pool, JobFn *work, JobFn *done, void *context);
void job_run_offload(void *context);
void job_finish_offload(void *context);

/* For a pool thread: has errand called on the loop, and waits until job_unblock is called there.
 * False if the job was cancelled instead. */
bool job_block(Job *job, JobFn *errand, void *context);
/* Does nothing if no thread waits. */
void job_unblock(Job *job);
/* Renews the coordinator's deadline for work that is alive but has nothing to send. */
void job_keep_alive(Job *job);

/* Sends what the sink has buffered; if that is nothing, only with even_empty. */
void sink_send(ItemSink *sink, bool even_empty);
/* Sets the feed and the warning, which last as long as the sink. */
void sink_fill_end(const ItemSink *sink, End *end);
void sink_free(ItemSink *sink);
