/* Jobs that are out: who gets one, and which answers still count. */
#include "coordinator/fleet/fleet_private.h"

#include <utlist.h>

enum { MIN_STEP_SLOTS = 8, RESERVE_PART = 8 };

static uint32_t lower(uint32_t room, uint32_t limit, uint32_t taken) {
    const uint32_t left = limit > taken ? limit - taken : 0;
    return left < room ? left : room;
}

static uint32_t slots_of(const Worker *worker, JobBudget budget) {
    if (budget == BUDGET_RENDERS)
        return RENDER_SLOTS;
    if (budget != BUDGET_STEPS)
        return worker->capacity;
    return worker->capacity / 2 > MIN_STEP_SLOTS ? worker->capacity / 2 : MIN_STEP_SLOTS;
}

static uint32_t room_of(const Worker *worker, JobNeeds needs) {
    const uint32_t slots = slots_of(worker, needs.budget);
    if (needs.budget == BUDGET_NONE)
        return slots;
    const uint32_t *taken = worker->slots_taken[needs.budget];
    const uint32_t not_prompt = taken[STANDING_ORDINARY] + taken[STANDING_STALLED];
    uint32_t room = lower(slots, slots, not_prompt + taken[STANDING_PROMPT]);
    if (needs.standing != STANDING_PROMPT)
        room = lower(room, slots - slots / RESERVE_PART, not_prompt);
    if (needs.standing == STANDING_STALLED)
        room = lower(room, slots - slots / 2, taken[STANDING_STALLED]);
    return room;
}

static bool fits(const Worker *worker, JobNeeds needs) {
    if (!worker_pool_equal(&worker->pool, &needs.pool))
        return false;
    if (worker->alerts_only)
        return needs.is_alert && !worker->draining;
    return fleet_is_working(worker) && (worker->allow_exec || !needs.needs_exec) &&
           (worker->allow_browser || needs.budget != BUDGET_RENDERS) &&
           (worker->suspects == 0 || !needs.suspect) && worker->revision >= needs.revision;
}

size_t fleet_room(const Fleet *fleet, JobNeeds needs) {
    size_t room = 0;
    for (size_t i = 0; i < fleet->places; i++)
        if (fleet->workers[i] && fits(fleet->workers[i], needs))
            room += room_of(fleet->workers[i], needs);
    return room;
}

bool fleet_has_share(const Fleet *fleet, JobNeeds needs, size_t held) {
    return fleet_room(fleet, needs) > held;
}

static bool is_better(const Worker *worker, const Worker *other, JobNeeds needs) {
    const bool has_room = room_of(worker, needs) > 0;
    return has_room == (room_of(other, needs) > 0) ? worker->in_flight < other->in_flight
                                                   : has_room;
}

bool fleet_can_take(const Worker *worker, JobNeeds needs) {
    return worker && fits(worker, needs) && room_of(worker, needs) > 0;
}

Worker *fleet_pick(const Fleet *fleet, JobNeeds needs) {
    Worker *best = fleet_worker(fleet, needs.home);
    if (fleet_can_take(best, needs))
        return best;
    best = NULL;
    for (size_t i = 0; i < fleet->places; i++) {
        Worker *worker = fleet->workers[i];
        if (worker && fits(worker, needs) && (!best || is_better(worker, best, needs)))
            best = worker;
    }
    return best;
}

Stranded fleet_why_stranded(const Fleet *fleet, JobNeeds needs) {
    needs.suspect = false;
    if (fleet_pick(fleet, needs) ||
        (!worker_pool_is_named(&needs.pool) && fleet_working_count(fleet) == 0))
        return STRANDED_NOT;
    if (!fleet_serves_pool(fleet, &needs.pool))
        return STRANDED_POOL;
    needs.revision = 0;
    return fleet_pick(fleet, needs) ? STRANDED_OLD
           : needs.needs_exec       ? STRANDED_EXEC
                                    : STRANDED_BROWSER;
}

const char *fleet_stranded_text(Stranded why, const WorkerPool *pool, Arena *arena) {
    const bool named = worker_pool_is_named(pool);
    const char *of = named ? arena_printf(arena, " of pool %s", pool->name).data : "";
    switch (why) {
    case STRANDED_POOL:
        return named ? arena_printf(arena, "pool %s has no worker", pool->name).data
                     : "every worker is in a pool, and it is in none";
    case STRANDED_EXEC:
        return arena_printf(arena, "no worker%s was started with --allow-exec", of).data;
    case STRANDED_BROWSER:
        return arena_printf(arena, "no worker%s has chromium and --allow-browser", of).data;
    case STRANDED_OLD:
        return arena_printf(arena, "every worker%s is too old for it", of).data;
    default:
        return NULL;
    }
}

void fleet_start(Fleet *fleet, FleetJob *job, Worker *worker, Message *request) {
    request->job = job->id = ++fleet->next_id;
    job->worker = worker;
    job->chunks = 0;
    LL_PREPEND2(fleet->buckets[job->id % JOB_BUCKETS], job, next_in_bucket);
    DL_APPEND(worker->jobs, job);
    worker->in_flight++;
    worker->slots_taken[job->budget][job->standing]++;
    worker->suspects += job->suspect;
    fleet_queue(fleet, worker, request);
}

static void detach(Fleet *fleet, FleetJob *job) {
    Worker *worker = job->worker;
    LL_DELETE2(fleet->buckets[job->id % JOB_BUCKETS], job, next_in_bucket);
    DL_DELETE(worker->jobs, job);
    heap_remove(&fleet->deadlines, &job->deadline);
    worker->in_flight--;
    worker->slots_taken[job->budget][job->standing]--;
    worker->suspects -= job->suspect;
    job->worker = NULL;
}

void fleet_set_deadline(Fleet *fleet, FleetJob *job, int64_t at_ms) {
    if (at_ms == NEVER_MS)
        heap_remove(&fleet->deadlines, &job->deadline);
    else
        heap_set(&fleet->deadlines, &job->deadline, at_ms);
}

bool fleet_is_behind_with(const FleetJob *job) {
    return job->worker && job->worker->served_job && job->worker->served_job < job->id;
}

void fleet_tell(Fleet *fleet, const FleetJob *job, MessageKind kind) {
    if (job->worker)
        fleet_queue(fleet, job->worker, &(Message){.kind = kind, .job = job->id});
}

void fleet_cancel(Fleet *fleet, FleetJob *job) {
    if (!job->worker)
        return;
    fleet_tell(fleet, job, MESSAGE_CANCEL);
    detach(fleet, job);
}

static FleetJob *find_job(const Fleet *fleet, const Worker *worker, uint64_t id) {
    FleetJob *job = fleet->buckets[id % JOB_BUCKETS];
    while (job && job->id != id)
        job = job->next_in_bucket;
    return job && job->worker == worker ? job : NULL;
}

void jobs_receive(Fleet *fleet, Worker *worker, const Message *message, Now now) {
    FleetJob *job = find_job(fleet, worker, message->job);
    if (!job)
        return;
    const bool is_last = message->kind == MESSAGE_END || message->kind == MESSAGE_OUTCOME;
    if (is_last ? message->kind != job->type->last : job->type->last != MESSAGE_END)
        return;
    if (message->kind == MESSAGE_CHUNK && message->chunk.number < job->chunks)
        return;
    /* A read with a chunk missing must never pass for a whole one. */
    if ((message->kind == MESSAGE_CHUNK && message->chunk.number != job->chunks++) ||
        (message->kind == MESSAGE_END && message->end.status == END_READ &&
         message->end.chunks != job->chunks)) {
        fleet_cancel(fleet, job);
        job->type->lost(job, LOSS_LEFT, now);
        return;
    }
    if (is_last) {
        worker->polls += message->kind == MESSAGE_END;
        detach(fleet, job);
    }
    job->type->message(job, message, now);
}

void jobs_expire(Fleet *fleet, Now now) {
    for (HeapNode *node; (node = heap_first(&fleet->deadlines)) && node->at <= now.mono_ms;) {
        FleetJob *job = CONTAINER_OF(node, FleetJob, deadline);
        fleet_cancel(fleet, job);
        job->type->lost(job, LOSS_TOO_LATE, now);
    }
}

void jobs_lose_all(Fleet *fleet, Worker *worker, Loss loss, Now now) {
    for (FleetJob *job; (job = worker->jobs);) {
        detach(fleet, job);
        job->type->lost(job, loss, now);
    }
}

static FleetJob *first_endless(const Worker *worker) {
    FleetJob *job = worker->jobs;
    while (job && !job->endless)
        job = job->next;
    return job;
}

void fleet_drain(Fleet *fleet, Worker *worker, Now now) {
    worker->draining = true;
    for (FleetJob *job; (job = first_endless(worker));) {
        fleet_cancel(fleet, job);
        job->type->lost(job, LOSS_LEFT, now);
    }
    fleet->io.changed(fleet->io.context, false);
}
