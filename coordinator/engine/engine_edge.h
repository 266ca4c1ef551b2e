/* How the edge, or a simulation, drives the engine. It is given events and the time, and reads no
 * clock, socket or file of its own. */
#pragma once

#include "coordinator/alerts/alerts.h"
#include "coordinator/engine/diff_work.h"
#include "coordinator/engine/engine.h"
#include "coordinator/metrics/meters.h"
#include "proto/wire/peer.h"

typedef struct {
    bool (*send)(void *context, Str address, Str frame);
    /* Answered later by engine_file_written. */
    void (*write_file)(void *context, const Channel *channel, uint64_t ticket, Str line);
    /* Runs were created or changed state, and that is synced. */
    void (*runs_changed)(void *context);
    void *context;
    DiffOffloadFn *offload_diff; /* without it, the engine makes diffs itself */
} EngineIo;

/* Borrows store and meters, and shares layers, which must have the stored workflows if there are
 * any; see catalog/stored_set.h. seed differs from one engine to the next. If the
 * store breaks, now or later, the engine has no more effect, and must be destroyed and made anew.
 */
Engine *engine_new(Store *store, const Config *layers, Meters *meters, EngineIo io, uint64_t seed,
                   Now now);
void engine_destroy(Engine **engine);
/* For the leader of a cluster, before any frame. */
void engine_set_epoch(Engine *engine, uint64_t epoch);
/* Gives {version, added, changed, removed, renamed, warnings}. */
Value *engine_configure(Engine *engine, const Config *layers, Arena *arena, Now now);

/* Raises an alert about Picket as a whole, or ends it if detail is NULL. subject may be NULL. Each
 * subject is a trouble of its own, so that one which lasts hides no other. */
void engine_alert(Engine *engine, AlertKind kind, const char *subject, const char *detail, Now now);

void engine_receive(Engine *engine, const Peer *peer, Str frame, Now now);
void engine_file_written(Engine *engine, const uint64_t *tickets, size_t count,
                         const Outcome *outcome, Now now);
/* Does what is due. Call it after any event or sync, and at the mono_ms that it gives. */
int64_t engine_tick(Engine *engine, Now now);
/* After a tick: whether the store should be synced now. What a poll wrote may wait a moment. */
bool engine_wants_sync(const Engine *engine);

/* A local worker's process has ended. */
void engine_worker_exited(Engine *engine, const char *name, Now now);
bool engine_has_worker(const Engine *engine, const char *name);
/* Sends away the remote workers whose keys are no longer admitted to their pools. */
void engine_revoke(Engine *engine,
                   bool (*admits)(void *context, const char *public_key, const WorkerPool *pool),
                   void *context, Now now);
/* Whether an alert waits for, or is with, the worker named FLEET_ALERT_WORKER. */
bool engine_needs_alert_worker(const Engine *engine);

/* Starts no more polls or steps. */
void engine_drain(Engine *engine, Now now);
/* Whether all that was started is finished and synced. */
bool engine_is_idle(const Engine *engine);
