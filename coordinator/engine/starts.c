#include "coordinator/engine/starts.h"

enum { START_SLICE = 2000, STALL_MS = 250, BEHIND_RETRY_MS = 50 };

struct Starts {
    Events *events;
    PoolLine *lines;
    Timers *timers;
    Tasks *tasks;
    TaskDueFn *on_due;
    void *context;
    int64_t tick_due_ms, caught_up_ms; /* no poll gives way before the second */
};

static int64_t now_ms(const Starts *starts) {
    return event_now(starts->events).mono_ms;
}

Starts *starts_new(Events *events, PoolLine *lines, Timers *timers, Tasks *tasks, TaskDueFn *on_due,
                   void *context) {
    Starts *starts = mem_alloc(sizeof *starts);
    *starts = (Starts){events, lines, timers, tasks, on_due, .context = context};
    return starts;
}

static void put_back(Starts *starts, Task *task) {
    task_give_way(task);
    task->type->job.lost(&task->job, LOSS_LEFT, event_now(starts->events));
}

/* In a full pool: the poll whose slot one of that standing would get, once it is overdue. Nothing
 * tells a source that will hang from one that will answer but trying, so each gets a second. */
static HeapNode *first_to_give_way(const PoolLine *line, Standing standing) {
    if (standing == STANDING_STALLED || !fleet_serves_pool(line->fleet, &line->pool))
        return NULL;
    HeapNode *ordinary = heap_first(&line->overdue[STANDING_ORDINARY]);
    HeapNode *prompt = pool_line_has_room(line, BUDGET_POLLS, STANDING_PROMPT)
                           ? NULL
                           : heap_first(&line->overdue[STANDING_PROMPT]);
    return ordinary && (!prompt || ordinary->at <= prompt->at) ? ordinary : prompt;
}

/* When work of that standing, which is due at due_ms, can have a slot at a worker. */
static int64_t start_at_ms(const Starts *starts, const PoolLine *line, Standing standing,
                           int64_t due_ms) {
    if (due_ms == NEVER_MS || pool_line_has_room(line, BUDGET_POLLS, standing))
        return due_ms;
    const HeapNode *overdue = first_to_give_way(line, standing);
    return overdue ? int64_max(int64_max(overdue->at, starts->caught_up_ms), due_ms) : NEVER_MS;
}

/* A worker that is behind fills its slots with sources that would answer. To put those back would
 * send them behind all that hang, and give it ever more to catch up with. */
static void spare_untried(PoolLine *line, Standing standing, int64_t at_ms) {
    for (HeapNode *node; (node = first_to_give_way(line, standing)) && node->at <= at_ms;) {
        const FleetJob *job = &CONTAINER_OF(node, Task, overdue)->job;
        if (!fleet_is_behind_with(job))
            return;
        heap_set(&line->overdue[job->standing], node, at_ms + BEHIND_RETRY_MS);
    }
}

static void admit(Starts *starts, size_t queue) {
    Task *task = tasks_admit(starts->tasks, queue);
    if (!task)
        return;
    const Standing standing = (Standing)queue;
    if (queue != HOST_QUEUE_URGENT && task->job.budget == BUDGET_POLLS &&
        !pool_line_has_room(task->line, BUDGET_POLLS, standing)) {
        spare_untried(task->line, standing, now_ms(starts));
        if (start_at_ms(starts, task->line, standing, now_ms(starts)) > now_ms(starts)) {
            task_wait_for_room(task);
            return;
        }
        put_back(starts, CONTAINER_OF(first_to_give_way(task->line, standing), Task, overdue));
    }
    task_use_slot(task);
}

static void open_first(Starts *starts, const Heap *timers) {
    Workflow *workflow = CONTAINER_OF(heap_first(timers), Workflow, timers.node);
    if (workflow->tasks.own)
        timers_put_off(starts->timers, workflow, now_ms(starts) + NO_WORKER_RETRY_MS);
    else
        starts->on_due(starts->context, workflow);
}

/* Opens all that share a wake-up before any is sent, so that they can share a fetch too. Gives how
 * many. */
static int open_due(Starts *starts, PoolLine *line, Standing first) {
    const int64_t at_ms = heap_first_at(&line->timers[first]);
    int count = 0;
    for (size_t i = 0; i < STANDING_COUNT; i++) {
        const Heap *timers = &line->timers[(first + i) % STANDING_COUNT];
        for (; count < START_SLICE && heap_first_at(timers) == at_ms; count++)
            open_first(starts, timers);
    }
    return count;
}

typedef struct {
    int64_t at_ms;
    Standing standing;
    PoolLine *line;
} NextStart;

/* line is NULL for work that need not wait for room. */
static void consider(const Starts *starts, NextStart *best, PoolLine *line, Standing standing,
                     int64_t due_ms) {
    const int64_t at_ms =
        line && due_ms < best->at_ms ? start_at_ms(starts, line, standing, due_ms) : due_ms;
    if (at_ms < best->at_ms)
        *best = (NextStart){at_ms, standing, line};
}

/* Of the standings that have room, what has waited longest goes first. Timers stay where they are
 * while theirs has none, so a backlog takes no memory. Pools share the hosts' queues, so with pools
 * those move on, and a poll that finds no room steps aside. */
static int64_t start_due(Starts *starts) {
    const Hosts *hosts = tasks_hosts(starts->tasks);
    PoolLine *only = starts->lines->next ? NULL : starts->lines;
    for (int i = 0; i < START_SLICE; i++) {
        NextStart turn = {.at_ms = NEVER_MS}, aside = turn, timer = turn;
        for (Standing standing = 0; standing < STANDING_COUNT; standing++) {
            consider(starts, &turn, only, standing, hosts_next_ms(hosts, standing));
            for (PoolLine *line = starts->lines; line; line = line->next) {
                consider(starts, &aside, line, standing, heap_first_at(&line->polls[standing]));
                consider(starts, &timer, line, standing, heap_first_at(&line->timers[standing]));
            }
        }
        if (turn.at_ms <= now_ms(starts))
            admit(starts, turn.standing);
        else if (aside.line && aside.at_ms <= now_ms(starts))
            task_requeue(
                CONTAINER_OF(heap_first(&aside.line->polls[aside.standing]), Task, room_turn),
                false);
        else if (timer.line && timer.at_ms <= now_ms(starts))
            i += open_due(starts, timer.line, timer.standing);
        else
            return int64_min(turn.at_ms, int64_min(aside.at_ms, timer.at_ms));
    }
    return now_ms(starts);
}

/* Queues the render that has waited longest, of those for which a browser now has room. */
static bool resume_render(Starts *starts) {
    HeapNode *best = NULL;
    for (const PoolLine *line = starts->lines; line; line = line->next) {
        for (Standing standing = 0; standing < STANDING_COUNT; standing++) {
            HeapNode *first = heap_first(&line->renders[standing]);
            if (first && (!best || first->at < best->at) &&
                pool_line_has_room(line, BUDGET_RENDERS, standing))
                best = first;
        }
    }
    if (best)
        task_requeue(CONTAINER_OF(best, Task, room_turn), false);
    return best != NULL;
}

int64_t starts_tick(Starts *starts) {
    CHECK(!store_has_writes(event_store(starts->events)));
    const Hosts *hosts = tasks_hosts(starts->tasks);
    const bool stopping = tasks_are_stopping(starts->tasks);
    /* If this process was held up, answers may be waiting that it has not read. */
    if (now_ms(starts) - STALL_MS > starts->tick_due_ms)
        starts->caught_up_ms = now_ms(starts) + STALL_MS;
    const bool may_put_back = !stopping && now_ms(starts) >= starts->caught_up_ms;
    tasks_wake(starts->tasks);
    for (Task *blocker; may_put_back && (blocker = tasks_find_blocker(starts->tasks));)
        put_back(starts, blocker);
    const bool resumed = resume_render(starts);
    while (hosts_next_ms(hosts, HOST_QUEUE_URGENT) <= now_ms(starts))
        admit(starts, HOST_QUEUE_URGENT);
    const int64_t due_ms = stopping ? NEVER_MS : start_due(starts);
    if (resumed)
        return now_ms(starts);
    const int64_t blocker_ms = int64_max(hosts_next_blocker_ms(hosts), starts->caught_up_ms);
    const int64_t next_ms =
        int64_min(int64_min(due_ms, blocker_ms), int64_min(hosts_next_ms(hosts, HOST_QUEUE_URGENT),
                                                           tasks_next_wake_ms(starts->tasks)));
    starts->tick_due_ms = int64_max(next_ms, now_ms(starts));
    return next_ms;
}
