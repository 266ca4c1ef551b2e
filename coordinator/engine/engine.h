/* The coordinator's pure core: schedule, fleet, gate and runs, wired together over one store.
 * This header is what the API asks of it; engine_edge.h is how the edge drives it. */
#pragma once

#include "common/json/search.h"
#include "coordinator/catalog/catalog.h"
#include "coordinator/engine/reply.h"
#include "coordinator/engine/workflow_state.h"
#include "coordinator/runs/runs.h"

typedef struct Engine Engine;

/* For reading. Runs change only by engine_run_command. */
Runs *engine_runs(Engine *engine);

/* Answers come once all that they rest on is synced: never inside the call that asked, and exactly
 * once. One of result and err is set, and lasts for the call. If the store breaks or the engine is
 * destroyed first, err is ERR_UNAVAILABLE. */
/* Answers with a copy of result once every command so far is synced. */
void engine_reply(Engine *engine, const Value *result, ReplyFn *reply, void *context);

const Catalog *engine_catalog(const Engine *engine);
/* By its place in the catalog. A Workflow lasts until the catalog changes. */
Workflow *engine_workflow(Engine *engine, size_t place);
WorkflowState engine_workflow_state(const Engine *engine, size_t place);
/* The first place in that state from `from` on, or end. */
size_t engine_next_in_state(const Engine *engine, WorkflowState state, size_t from, size_t end);
/* {name, state, failures, last_error, hint, last_poll, next_poll, last_item, worker, trigger, url,
 * every_s, title, category}, and with detail `polls`: [{at, outcome, duration_ms, items, fired,
 * error}], newest first. Times are RFC 3339 or null. */
Value *engine_describe_workflow(Engine *engine, const Workflow *workflow, bool detail, Arena *arena,
                                Now now);

typedef enum { WORKFLOW_PAUSE, WORKFLOW_RESUME, WORKFLOW_RESET } WorkflowCommand;
void engine_command(Engine *engine, Workflow *workflow, WorkflowCommand command, Now now);
/* As runs_command. */
int engine_run_command(Engine *engine, uint64_t run, RunCommand command, Now now, Error *err);
/* Answers {ok, items, fired, held, deferred, error}. ERR_CONFLICT for a pushed trigger. */
void engine_poll(Engine *engine, Workflow *workflow, ReplyFn *reply, void *context, Now now);
/* A dry poll. Answers {ok, error, items: [{verdict, reason, run, key, item}]} for the items that
 * contain text, which may be NULL. */
void engine_why(Engine *engine, Workflow *workflow, const char *text, ReplyFn *reply, void *context,
                Now now);

typedef struct {
    const Search *search; /* may be NULL */
    Value *found;         /* a list of {workflow, verdict, reason, at, item} */
    uint64_t place;       /* 0 at first */
    int64_t budget_bytes; /* what may still be read */
} Recall;

/* Adds the items that were filtered or too old, and the stored deferred ones. Gives false if the
 * budget ran out first. */
bool engine_recall(Engine *engine, const Workflow *workflow, Recall *recall, Arena *arena);

typedef struct {
    Str text;             /* the default key; may be empty */
    bool was_fingerprint; /* 0.1.0 knew such a request by its fingerprint */
} HookId;
/* An item for a `webhook` trigger. Answers {status, id}:
 * status is "created", "repeat", "filtered" or "discarded", and id the run's or null.
 * ERR_UNAVAILABLE at `max_pending`, and while the workflow is paused. */
void engine_push(Engine *engine, Workflow *workflow, const Value *item, HookId id, ReplyFn *reply,
                 void *context, Now now);

/* As fleet_drain, if there is such a worker. */
void engine_drain_worker(Engine *engine, const char *name, Now now);
/* A list of {name, version, local, key, pool, draining, workflows, in_flight, polls}. */
const Value *engine_describe_workers(Engine *engine, Arena *arena);
size_t engine_worker_count(const Engine *engine);
/* Gives {versions: [{version, loaded_at, workflows}], next}. */
const Value *engine_config_versions(Engine *engine, uint64_t after, size_t limit, Arena *arena);
/* Gives the JSON text of {version, loaded_at, workflows, config}, or empty text. */
Str engine_config_version(Engine *engine, uint64_t version, Arena *arena);
void engine_count_workflows(const Engine *engine, uint64_t out[WORKFLOW_STATE_COUNT]);
