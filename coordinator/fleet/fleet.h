/* The workers and the jobs that they hold. A pure state machine: frames and the time go in. */
#pragma once

#include "common/base/heap.h"
#include "proto/standing.h"
#include "proto/wire/message.h"
#include "proto/wire/peer.h"

/* The local worker of this name is started only to send an alert when no other is left. */
#define FLEET_ALERT_WORKER "alerts"

typedef struct Fleet Fleet;
typedef struct FleetJob FleetJob;

typedef enum {
    LOSS_LEFT,    /* the worker said goodbye, or the coordinator sent it away */
    LOSS_DIED,    /* it crashed, froze or was cut off */
    LOSS_TOO_LATE /* it lives, and missed the job's deadline */
} Loss;

typedef struct {
    /* A job that gets END or OUTCOME, or is lost, has already left the fleet. */
    void (*message)(FleetJob *job, const Message *message, Now now);
    void (*lost)(FleetJob *job, Loss loss, Now now);
    MessageKind last; /* the message that ends such a job */
} JobType;

/* A worker has slots for `capacity` polls and half as many steps. One that allows a browser has
 * RENDER_SLOTS more for polls that render. None takes another's. */
typedef enum { BUDGET_NONE, BUDGET_POLLS, BUDGET_STEPS, BUDGET_RENDERS, BUDGET_COUNT } JobBudget;

typedef struct {
    char *name, *version;
    char *key_name; /* NULL for a local worker */
    WorkerPool pool;
    Buf address;
    char public_key[KEY_TEXT_SIZE]; /* empty for a local worker */
    uint64_t session;
    uint16_t place;
    bool allow_exec, allow_browser, draining, alerts_only, unreachable;
    uint32_t revision; /* see Hello */
    uint32_t capacity, in_flight, suspects;
    uint32_t slots_taken[BUDGET_COUNT][STANDING_COUNT];
    uint64_t polls;
    uint64_t served_job; /* as its heartbeats say; 0 if they do not */
    int64_t heard_ms;
    Buf frame;
    FleetJob *jobs;
} Worker;

/* Lives inside its owner, who sets the first five fields while it is not out. */
struct FleetJob {
    const JobType *type;
    JobBudget budget;
    Standing standing;
    bool suspect; /* may be what crashes workers, so each worker gets one such at a time */
    bool endless; /* a stream, which a worker that drains would never finish */
    uint64_t id;
    Worker *worker; /* NULL unless it is out */
    uint32_t chunks;
    HeapNode deadline;
    FleetJob *prev, *next, *next_in_bucket;
};

typedef struct {
    bool (*send)(void *context, Str address, Str frame);
    /* A worker came, went, or began to drain. */
    void (*changed)(void *context, bool lost);
    void *context;
} FleetIo;

/* Job ids count up from first_id, which differs from one coordinator to the next. */
Fleet *fleet_new(FleetIo io, uint64_t first_id);
/* Says goodbye to the workers. Every job must have been cancelled. */
void fleet_destroy(Fleet **fleet);
/* Copies policy, and tells the workers. */
void fleet_set_policy(Fleet *fleet, Str policy);
/* What workers are told when they join. */
void fleet_set_epoch(Fleet *fleet, uint64_t epoch);

void fleet_receive(Fleet *fleet, const Peer *peer, Str frame, Now now);
/* Notices silence and missed deadlines, and sends heartbeats. */
void fleet_tick(Fleet *fleet, Now now);
/* Sends each worker its batch. Gives the time of the next tick. */
int64_t fleet_flush(Fleet *fleet, Now now);
void fleet_drop(Fleet *fleet, Worker *worker, Loss loss, const char *why, Now now);

/* Places run from 0 to fleet_places, and one may be empty. */
size_t fleet_places(const Fleet *fleet);
Worker *fleet_worker(const Fleet *fleet, size_t place);
Worker *fleet_find(const Fleet *fleet, Str name);
Worker *fleet_find_local(const Fleet *fleet, Str name);
/* Whether worker, which may be NULL, takes ordinary jobs. */
bool fleet_is_working(const Worker *worker);
/* Whether worker, which may be NULL, is on the coordinator's machine and needed no key. */
bool fleet_is_local(const Worker *worker);
size_t fleet_working_count(const Fleet *fleet);
bool fleet_serves_pool(const Fleet *fleet, const WorkerPool *pool);
/* The worker gets no new job. Those that it has end there, but for the endless ones, which move. */
void fleet_drain(Fleet *fleet, Worker *worker, Now now);

typedef struct {
    size_t home; /* the place to prefer; any other value for none */
    bool needs_exec, suspect, is_alert;
    uint32_t revision; /* the least that the worker must know */
    JobBudget budget;
    Standing standing;
    WorkerPool pool;
} JobNeeds;
/* The slots that workers which fit have free for such a job. Those that are stalled get half of a
 * budget at most, and an eighth of it is kept for those that are prompt. */
size_t fleet_room(const Fleet *fleet, JobNeeds needs);
/* Whether a party that has `held` such jobs out may start another: only while more than that many
 * slots are free. So of N parties that hang, each gets one part in N + 1. */
bool fleet_has_share(const Fleet *fleet, JobNeeds needs, size_t held);
/* The worker at home if it has room, else the least busy one that fits, even a full one, or NULL.
 */
Worker *fleet_pick(const Fleet *fleet, JobNeeds needs);
/* Whether worker, which may be NULL, fits and has room. */
bool fleet_can_take(const Worker *worker, JobNeeds needs);

/* What the workers lack, if none may take a job. */
typedef enum {
    STRANDED_NOT,
    STRANDED_POOL,
    STRANDED_EXEC,
    STRANDED_BROWSER,
    STRANDED_OLD
} Stranded;
/* A fleet with no worker at all has an alert of its own, and strands only the jobs of pools. */
Stranded fleet_why_stranded(const Fleet *fleet, JobNeeds needs);
/* Such as "pool dmz has no worker". */
const char *fleet_stranded_text(Stranded why, const WorkerPool *pool, Arena *arena);

/* Gives job a new id, and sends request under it. */
void fleet_start(Fleet *fleet, FleetJob *job, Worker *worker, Message *request);
/* NEVER_MS for none. */
void fleet_set_deadline(Fleet *fleet, FleetJob *job, int64_t at_ms);
/* Whether the poll's worker, by its own account, has yet to give it time enough for an answer. */
bool fleet_is_behind_with(const FleetJob *job);
/* Sends CREDIT or GRANT. */
void fleet_tell(Fleet *fleet, const FleetJob *job, MessageKind kind);
/* Takes job back, if it is out. Whatever still arrives for it is dropped. */
void fleet_cancel(Fleet *fleet, FleetJob *job);
