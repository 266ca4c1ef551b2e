#include "coordinator/engine/tasks.h"

#include "common/base/revision.h"
#include "coordinator/config/fetch_key.h"
#include "coordinator/engine/task_needs.h"

#include <stdlib.h>
#include <utlist.h>

enum {
    START_SLICE = 2000,
    WAKE_SLICE = 4,
    NO_WORKER_RETRY_MS = 50,
    STRANDED_RETRY_MS = 1000,
    DEADLINE_MARGIN_MS = 15000,
    SUSPECT_AFTER_CRASHES = 2,
    FAIL_AFTER_CRASHES = 3,
    STALL_MS = 250,
    BEHIND_RETRY_MS = 50,
};

/* What waits for the workers of one pool, so that a pool that is full or empty holds up no other.
 */
typedef struct PoolLine {
    WorkerPool pool;
    const Tasks *tasks;
    const TimerLine *timers;
    Heap overdue[STANDING_COUNT]; /* of tasks that are out, by when they may have to give way */
    /* Of tasks that came through their host's queue and found no room, by their due time. */
    Heap polls[STANDING_COUNT], renders[STANDING_COUNT];
    struct PoolLine *next;
} PoolLine;

struct Tasks {
    Events *events;
    Meters *meters;
    Fleet *fleet;
    const Registry *registry;
    Timers *timers;
    TaskDueFn *on_due;
    void *context;
    Hosts hosts;
    Fetches fetches;
    PoolLine *lines; /* the first is for the workers in no pool */
    Heap wakes;      /* of tasks */
    Heap watches;    /* of tasks whose type has a watch */
    Task *all;
    bool stopping;
    int64_t tick_due_ms, caught_up_ms; /* no poll gives way before the second */
};

static int64_t now_ms(const Tasks *tasks) {
    return event_now(tasks->events).mono_ms;
}

Tasks *tasks_new(Events *events, Meters *meters, Fleet *fleet, const Registry *registry,
                 Timers *timers, const Config *config, TaskDueFn *on_due, void *context) {
    Tasks *tasks = mem_alloc(sizeof *tasks);
    *tasks =
        (Tasks){events, meters, fleet, registry, timers, on_due, context, .hosts.config = config};
    tasks->lines = mem_alloc(sizeof *tasks->lines);
    *tasks->lines = (PoolLine){.tasks = tasks, .timers = timers_lines(timers)};
    return tasks;
}

void tasks_destroy(Tasks **tasks) {
    Tasks *self = *tasks;
    CHECK(tasks_are_idle(self));
    hosts_free(&self->hosts);
    for (PoolLine *line = self->lines, *next = NULL; line; line = next) {
        next = line->next;
        for (size_t i = 0; i < STANDING_COUNT; i++) {
            heap_free(&line->overdue[i]);
            heap_free(&line->polls[i]);
            heap_free(&line->renders[i]);
        }
        free(line);
    }
    heap_free(&self->wakes);
    heap_free(&self->watches);
    free(self);
    *tasks = NULL;
}

void tasks_configure(Tasks *tasks, const Config *config) {
    hosts_configure(&tasks->hosts, config, now_ms(tasks));
}

static PoolLine *line_for(Tasks *tasks, const WorkerPool *pool) {
    PoolLine *line = tasks->lines;
    for (; !worker_pool_equal(&line->pool, pool); line = line->next) {
        if (!line->next) {
            line->next = mem_alloc(sizeof *line);
            *line->next = (PoolLine){
                .pool = *pool, .tasks = tasks, .timers = timers_line_for(tasks->timers, pool)};
        }
    }
    return line;
}

bool tasks_hasten(Tasks *tasks, Workflow *workflow) {
    const Task *own = workflow->tasks.own;
    return workflow_state(workflow) == WORKFLOW_HEALTHY && (!own || own->state >= TASK_OUT) &&
           timers_hasten(tasks->timers, workflow);
}

void tasks_pause(Tasks *tasks, Workflow *workflow) {
    timers_unschedule(tasks->timers, workflow);
    Task *task = workflow->tasks.own;
    if (task && !task->awaited)
        task->type->cancel(task, NULL);
}

void tasks_cancel(Tasks *tasks, Workflow *workflow, const Error *err) {
    if (workflow->tasks.own)
        workflow->tasks.own->type->cancel(workflow->tasks.own, err);
    if (workflow->tasks.extra_count == 0)
        return;
    Task *task, *next;
    DL_FOREACH_SAFE(tasks->all, task, next) {
        if (task->workflow == workflow && task->type->extra)
            task->type->cancel(task, err);
    }
}

void tasks_stop(Tasks *tasks, bool at_once) {
    tasks->stopping = true;
    Task *task, *next;
    DL_FOREACH_SAFE(tasks->all, task, next) {
        if (at_once || task->type->endless || task->type->watch || task->state < TASK_OUT)
            task->type->cancel(task, &error_stopping);
    }
}

bool tasks_are_stopping(const Tasks *tasks) {
    return tasks->stopping;
}

bool tasks_are_idle(const Tasks *tasks) {
    return !tasks->all;
}

int64_t tasks_next_poll_ms(const Workflow *workflow, Now now) {
    if (workflow->timers.node.place)
        return now.wall_ms + (workflow->timers.due_ms - now.mono_ms);
    const Task *task = workflow->tasks.own;
    const bool polling = task && !task->type->endless;
    return polling && !workflow->paused && !workflow->health.disabled ? now.wall_ms : 0;
}

const Worker *tasks_worker(const Tasks *tasks, const Workflow *workflow) {
    const Task *task = workflow->tasks.own;
    if (task && task->type->endless && task->job.worker)
        return task->job.worker;
    return workflow->spec->trigger->kind == TRIGGER_WEBHOOK
               ? NULL
               : fleet_worker(tasks->fleet, registry_owner(tasks->registry, workflow));
}

const Hosts *tasks_hosts(const Tasks *tasks) {
    return &tasks->hosts;
}

void tasks_each_waiting(const Tasks *tasks, int64_t at_ms, WaitingPollFn *visit, void *context) {
    for (const TimerLine *line = timers_lines(tasks->timers); line; line = line->next)
        timers_each_due(line, at_ms, false, visit, context);
    for (const Task *task = tasks->all; task; task = task->next)
        if (task->state < TASK_OUT && !task->type->endless && !task->type->extra)
            visit(context, task->workflow, at_ms - task->due_ms);
}

Stranded task_why_stranded(const Task *task) {
    return task->state < TASK_OUT ? task_needs_why_unmet(task->tasks->fleet, task->workflow)
                                  : STRANDED_NOT;
}

Stranded tasks_why_stranded(const Workflow *workflow) {
    const Task *task = workflow->tasks.own;
    return task ? task_why_stranded(task) : timers_why_stranded(workflow);
}

static void count_stranded(StrandedPolls *found, Stranded why, const Workflow *workflow) {
    if (why && found->count++ == 0) {
        found->why = why;
        found->pool = workflow->spec->trigger->pool;
    }
}

static void count_in_empty_pool(void *found, const Workflow *workflow, int64_t waited_ms) {
    (void)waited_ms;
    count_stranded(found, STRANDED_POOL, workflow);
}

/* While its pool has no worker, what is due does not even become a task. */
StrandedPolls tasks_stranded(const Tasks *tasks) {
    StrandedPolls found = {0};
    for (const TimerLine *line = timers_lines(tasks->timers); line; line = line->next)
        if (fleet_why_stranded(tasks->fleet, (JobNeeds){.pool = line->pool}))
            timers_each_due(line, now_ms(tasks), true, count_in_empty_pool, &found);
    for (const Task *task = tasks->all; task; task = task->next)
        count_stranded(&found, task_why_stranded(task), task->workflow);
    return found;
}

static bool has_room(const PoolLine *line, JobBudget budget, Standing standing) {
    return fleet_room(line->tasks->fleet,
                      (JobNeeds){.budget = budget, .standing = standing, .pool = line->pool}) > 0;
}

static Heap *room_queue_of(const Task *task) {
    PoolLine *line = task->line;
    return &(task->job.budget == BUDGET_RENDERS ? line->renders : line->polls)[task->job.standing];
}

static void leave_slots(Task *task) {
    Tasks *tasks = task->tasks;
    hosts_leave(&tasks->hosts, &task->turn, now_ms(tasks));
    hosts_leave(&tasks->hosts, &task->connection_turn, now_ms(tasks));
    heap_remove(&task->line->overdue[task->job.standing], &task->overdue);
}

static void join_host(Task *task, Str host, bool urgent) {
    hosts_join(&task->tasks->hosts, &task->turn, (HostName){host, 0}, task->job.standing, urgent,
               now_ms(task->tasks));
}

static void leave_queues(Task *task) {
    leave_slots(task);
    heap_remove(&task->tasks->wakes, &task->wake);
    heap_remove(room_queue_of(task), &task->room_turn);
}

static Task *task_in(FetchSeat *seat) {
    return CONTAINER_OF(seat, Task, seat);
}

/* A poll that was asked for fetches afresh, and one that may crash its worker goes alone. */
static bool may_share(const Task *task) {
    return !task->urgent && !task->type->extra &&
           task->workflow->tasks.crashes < SUSPECT_AFTER_CRASHES;
}

static void queue_up(Task *task) {
    Tasks *tasks = task->tasks;
    const WorkflowSpec *spec = task->workflow->spec;
    const uint64_t key = may_share(task) ? fetch_key(spec) : 0;
    FetchSeat *rider =
        key ? fetches_join(&tasks->fetches, &task->seat, key, task->job.standing) : NULL;
    if (rider) {
        leave_queues(task_in(rider));
        task_in(rider)->state = TASK_QUEUED;
    }
    if (rider == &task->seat)
        return;
    const HostName connection = task_needs_connection(spec);
    if (connection.name.len)
        hosts_join(&tasks->hosts, &task->connection_turn, connection, task->job.standing,
                   task->urgent, now_ms(tasks));
    else
        join_host(task, str_of(spec->host), task->urgent);
}

/* A rider that waits finds another lead. One that is out has the response, or will say that it has
 * none. */
static void let_go(Task *rider) {
    fetches_part(&rider->seat);
    if (rider->state == TASK_OUT)
        task_renew_deadline(rider);
    else
        queue_up(rider);
}

static void leave_fetch(Task *task) {
    fetches_close(&task->tasks->fetches, &task->seat);
    while (task->seat.riders)
        let_go(task_in(task->seat.riders));
    fetches_leave(&task->tasks->fetches, &task->seat);
}

static void recall(Task *task) {
    fleet_cancel(task->tasks->fleet, &task->job);
    leave_queues(task);
    leave_fetch(task);
}

void task_requeue(Task *task, bool urgent) {
    Tasks *tasks = task->tasks;
    CHECK(!tasks->stopping);
    recall(task);
    if (!task->type->extra)
        timers_unschedule(tasks->timers, task->workflow);
    task->state = TASK_QUEUED;
    task->urgent |= urgent;
    task->job.standing = task->workflow->timers.standing;
    task->job.budget = task_needs_budget(task->workflow->spec->trigger);
    task->line = line_for(tasks, &task->workflow->spec->trigger->pool);
    queue_up(task);
}

void task_open(Tasks *tasks, Task *task, const TaskType *type, Workflow *workflow, bool urgent) {
    CHECK(type->extra || !workflow->tasks.own);
    *task = (Task){type, workflow, .due_ms = workflow->timers.due_ms, .tasks = tasks,
                   .line = tasks->lines};
    if (urgent)
        task->due_ms = now_ms(tasks);
    task->job.type = &type->job;
    task->job.endless = type->endless;
    DL_APPEND(tasks->all, task);
    if (type->watch)
        heap_set(&tasks->watches, &task->watch, now_ms(tasks) + SECOND_MS);
    if (type->extra)
        workflow->tasks.extra_count++;
    else
        workflow->tasks.own = task;
    task_requeue(task, urgent);
}

void task_close(Task *task) {
    recall(task);
    heap_remove(&task->tasks->watches, &task->watch);
    DL_DELETE(task->tasks->all, task);
    if (task->type->extra)
        task->workflow->tasks.extra_count--;
    else
        task->workflow->tasks.own = NULL;
}

void task_send(Task *task, Worker *worker, Message *request) {
    CHECK(task->state == TASK_QUEUED);
    task->state = TASK_OUT;
    if (!task->type->extra)
        timers_note_sent(task->workflow);
    request->poll.standing = task->job.standing;
    fetches_send(&task->tasks->fetches, &task->seat, &request->poll);
    fleet_start(task->tasks->fleet, &task->job, worker, request);
    task_renew_deadline(task);
    task_renew_patience(task);
}

void task_tell(Task *task, MessageKind kind) {
    fleet_tell(task->tasks->fleet, &task->job, kind);
}

/* No time runs while the job waits for a permit, or may be waiting for its lead. */
void task_renew_deadline(Task *task) {
    CHECK(task->state == TASK_OUT);
    const int64_t span_ms = 2 * task->workflow->spec->trigger->timeout_ms + DEADLINE_MARGIN_MS;
    const bool runs = task->turn.holding || (task->seat.rides_out && !task->seat.lead);
    fleet_set_deadline(task->tasks->fleet, &task->job,
                       runs ? now_ms(task->tasks) + span_ms : NEVER_MS);
}

/* Those that are stalled have a share of the workers' slots that no other needs. */
void task_renew_patience(Task *task) {
    if (task->urgent || task->type->endless)
        return;
    const Standing standing = task->job.standing;
    const int64_t usual_ms =
        standing == STANDING_STALLED ? 0 : task->workflow->tasks.took_ds * INT64_C(100);
    const int64_t at_ms = now_ms(task->tasks) + PROMPT_MS + 2 * usual_ms;
    task->turn.overdue_ms = at_ms;
    if (standing != STANDING_STALLED && task->job.budget == BUDGET_POLLS)
        heap_set(&task->line->overdue[standing], &task->overdue, at_ms);
}

void task_ask_permit(Task *task, Str host) {
    Tasks *tasks = task->tasks;
    hosts_leave(&tasks->hosts, &task->turn, now_ms(tasks));
    join_host(task, host, true);
    task_renew_deadline(task);
}

static void tell_hosts(Task *task, HostAnswer answer) {
    answer.source = (uint32_t)timers_source_hash(task->tasks->timers, task->workflow);
    answer.every_ms = task->workflow->spec->trigger->every_ms;
    hosts_note_answer(&task->turn, &answer, now_ms(task->tasks));
    answer.rest_ms = 0;
    hosts_note_answer(&task->connection_turn, &answer, now_ms(task->tasks));
}

void task_give_way(Task *task) {
    timers_set_standing(task->tasks->timers, task->workflow, STANDING_STALLED);
    for (FetchSeat *rider = task->seat.riders; rider; rider = rider->next)
        timers_set_standing(task->tasks->timers, task_in(rider)->workflow, STANDING_STALLED);
    tell_hosts(task, (HostAnswer){.standing = STANDING_STALLED});
    task->tasks->meters->polls_put_back++;
}

int64_t task_within_job_ms(const Task *task, int64_t reported_ms) {
    const int64_t out_ms = now_ms(task->tasks) - task->start_ms;
    return reported_ms < 0 ? 0 : reported_ms < out_ms ? reported_ms : out_ms;
}

static int64_t host_rest_ms(const Trigger *trigger, const End *end) {
    const int64_t asked_ms = end->retry_after_ms > 0 ? end->retry_after_ms : trigger->every_ms;
    return !end->rate_limited ? 0 : asked_ms < MINUTE_MS ? asked_ms : MINUTE_MS;
}

/* The time that the poll spent in Picket's own queues is not held against the source. */
static void judge_source(Task *task, const End *end) {
    Workflow *workflow = task->workflow;
    const int64_t took_ms = task_within_job_ms(task, end->took_ms ? end->took_ms : INT64_MAX);
    const bool ok = end->status != END_FAILED;
    const Standing standing = took_ms <= PROMPT_MS ? STANDING_PROMPT
                              : ok                 ? STANDING_ORDINARY
                                                   : STANDING_STALLED;
    tell_hosts(task, (HostAnswer){.standing = standing,
                                  .ok = ok,
                                  .rest_ms = host_rest_ms(workflow->spec->trigger, end),
                                  .refused_before = workflow->tasks.refused});
    if (task->type->extra)
        return;
    if (standing != workflow->timers.standing)
        event_save(task->tasks->events, workflow);
    timers_set_standing(task->tasks->timers, workflow, standing);
    workflow->tasks.refused = end->rate_limited;
    workflow->tasks.took_ds = (uint16_t)((int64_min(took_ms, HOUR_MS) + 50) / 100);
}

void task_end(Task *task, const End *end) {
    CHECK(task->state == TASK_OUT && !task->job.worker);
    task->state = TASK_ENDED;
    if (end)
        judge_source(task, end);
    leave_slots(task);
    leave_fetch(task);
}

void task_wake_at(Task *task, int64_t at_ms) {
    CHECK(task->state >= TASK_OUT);
    heap_set(&task->tasks->wakes, &task->wake, at_ms);
}

bool task_note_worker_death(Task *task) {
    if (!task_keeps_crashing(task))
        task->workflow->tasks.crashes++;
    return task->job.suspect;
}

void task_clear_suspicion(Task *task) {
    task->workflow->tasks.crashes = 0;
}

bool task_keeps_crashing(const Task *task) {
    return task->workflow->tasks.crashes >= FAIL_AFTER_CRASHES;
}

/* Gives back its slots, which others of its host may use meanwhile. */
static void wait_for_room(Tasks *tasks, Task *task) {
    hosts_withdraw(&tasks->hosts, &task->turn, now_ms(tasks));
    leave_slots(task);
    task->state = TASK_NO_WORKER;
    heap_set(room_queue_of(task), &task->room_turn, task->urgent ? INT64_MIN : task->due_ms);
}

/* A worker that can take the lead with its riders, or NULL. */
static Worker *pick_to_share(const Tasks *tasks, const Task *lead, JobNeeds needs) {
    if (!lead->seat.riders || !fetches_have_room(&tasks->fetches, &lead->seat))
        return NULL;
    needs.revision = needs.revision > REVISION_0_2 ? needs.revision : REVISION_0_2;
    return fleet_pick(tasks->fleet, needs);
}

/* Those that cannot go queue again: all, if worker is NULL. A reload may have changed a secret
 * since they joined. */
static void send_riders(Tasks *tasks, Task *lead, Worker *worker) {
    fetches_close(&tasks->fetches, &lead->seat);
    FetchSeat *seat, *next;
    DL_FOREACH_SAFE(lead->seat.riders, seat, next) {
        Task *rider = task_in(seat);
        if (!worker || task_needs_of(rider->workflow, BUDGET_POLLS).revision > worker->revision ||
            !fetch_is_same(lead->workflow->spec, rider->workflow->spec)) {
            let_go(rider);
            continue;
        }
        rider->job.budget = BUDGET_NONE;
        rider->job.suspect = false;
        rider->start_ms = now_ms(tasks);
        rider->type->start(rider, worker);
    }
}

/* The task has been given a slot at a host: for its first request, or for a later one. */
static void use_slot(Tasks *tasks, Task *task) {
    if (task->state == TASK_OUT) {
        task_tell(task, MESSAGE_GRANT);
        task_renew_deadline(task);
        task_renew_patience(task);
        return;
    }
    if (task->job.budget == BUDGET_RENDERS &&
        !has_room(task->line, BUDGET_RENDERS, task->job.standing)) {
        wait_for_room(tasks, task);
        return;
    }
    JobNeeds needs = task_needs_of(task->workflow, task->job.budget);
    needs.home = task->workflow->slot == NO_SLOT ? SIZE_MAX
                                                 : registry_owner(tasks->registry, task->workflow);
    needs.suspect = task->workflow->tasks.crashes >= SUSPECT_AFTER_CRASHES && !task->type->endless;
    needs.standing = task->job.standing;
    Worker *sharing = pick_to_share(tasks, task, needs);
    Worker *worker = sharing ? sharing : fleet_pick(tasks->fleet, needs);
    if (!worker || task->type->endless)
        hosts_withdraw(&tasks->hosts, &task->turn, now_ms(tasks));
    if (!worker) {
        leave_slots(task);
        task->state = TASK_NO_WORKER;
        heap_set(&tasks->wakes, &task->wake,
                 now_ms(tasks) + (fleet_why_stranded(tasks->fleet, needs) ? STRANDED_RETRY_MS
                                                                          : NO_WORKER_RETRY_MS));
        return;
    }
    send_riders(tasks, task, sharing);
    task->job.suspect = needs.suspect;
    task->start_ms = now_ms(tasks);
    task->type->start(task, worker);
}

static void wake_due(Tasks *tasks) {
    HeapNode *node;
    for (int busy = 0;
         busy < WAKE_SLICE && (node = heap_first(&tasks->wakes)) && node->at <= now_ms(tasks);) {
        Task *task = CONTAINER_OF(node, Task, wake);
        heap_remove(&tasks->wakes, node);
        if (task->state == TASK_NO_WORKER)
            task_requeue(task, false);
        else
            busy += task->type->wake(task);
    }
}

static void watch_due(Tasks *tasks) {
    for (HeapNode *node; (node = heap_first(&tasks->watches)) && node->at <= now_ms(tasks);) {
        Task *task = CONTAINER_OF(node, Task, watch);
        heap_set(&tasks->watches, node, now_ms(tasks) + SECOND_MS);
        task->type->watch(task);
    }
}

static void put_back(Tasks *tasks, Task *task) {
    task_give_way(task);
    task->type->job.lost(&task->job, LOSS_LEFT, event_now(tasks->events));
}

/* In a full pool: the poll whose slot one of that standing would get, once it is overdue. Nothing
 * tells a source that will hang from one that will answer but trying, so each gets a second. */
static HeapNode *first_to_give_way(const PoolLine *line, Standing standing) {
    if (standing == STANDING_STALLED || !fleet_serves_pool(line->tasks->fleet, &line->pool))
        return NULL;
    HeapNode *ordinary = heap_first(&line->overdue[STANDING_ORDINARY]);
    HeapNode *prompt = has_room(line, BUDGET_POLLS, STANDING_PROMPT)
                           ? NULL
                           : heap_first(&line->overdue[STANDING_PROMPT]);
    return ordinary && (!prompt || ordinary->at <= prompt->at) ? ordinary : prompt;
}

/* When work of that standing, which is due at due_ms, can have a slot at a worker. */
static int64_t start_at_ms(const PoolLine *line, Standing standing, int64_t due_ms) {
    if (due_ms == NEVER_MS || has_room(line, BUDGET_POLLS, standing))
        return due_ms;
    const HeapNode *overdue = first_to_give_way(line, standing);
    return overdue ? int64_max(int64_max(overdue->at, line->tasks->caught_up_ms), due_ms)
                   : NEVER_MS;
}

/* A worker that is behind fills its slots with sources that would answer. To put those back would
 * send them behind all that hang, and give it ever more to catch up with. */
static void spare_untried(PoolLine *line, Standing standing) {
    const int64_t at_ms = now_ms(line->tasks);
    for (HeapNode *node; (node = first_to_give_way(line, standing)) && node->at <= at_ms;) {
        const FleetJob *job = &CONTAINER_OF(node, Task, overdue)->job;
        if (!fleet_is_behind_with(job))
            return;
        heap_set(&line->overdue[job->standing], node, at_ms + BEHIND_RETRY_MS);
    }
}

static void admit(Tasks *tasks, size_t queue) {
    HostTurn *turn = hosts_admit(&tasks->hosts, queue, now_ms(tasks));
    if (hosts_is_connection(turn)) {
        Task *task = CONTAINER_OF(turn, Task, connection_turn);
        join_host(task, str_of(task->workflow->spec->host), task->urgent);
        return;
    }
    Task *task = CONTAINER_OF(turn, Task, turn);
    const Standing standing = (Standing)queue;
    if (queue != HOST_QUEUE_URGENT && task->job.budget == BUDGET_POLLS &&
        !has_room(task->line, BUDGET_POLLS, standing)) {
        spare_untried(task->line, standing);
        if (start_at_ms(task->line, standing, now_ms(tasks)) > now_ms(tasks)) {
            wait_for_room(tasks, task);
            return;
        }
        put_back(tasks, CONTAINER_OF(first_to_give_way(task->line, standing), Task, overdue));
    }
    use_slot(tasks, task);
}

static void open_first(Tasks *tasks, const Heap *timers) {
    Workflow *workflow = CONTAINER_OF(heap_first(timers), Workflow, timers.node);
    if (workflow->tasks.own)
        timers_put_off(tasks->timers, workflow, now_ms(tasks) + NO_WORKER_RETRY_MS);
    else
        tasks->on_due(tasks->context, workflow);
}

/* Opens all that share a wake-up before any is sent, so that they can share a fetch too. Gives how
 * many. */
static int open_due(Tasks *tasks, PoolLine *line, Standing first) {
    const int64_t at_ms = heap_first_at(&line->timers->by_standing[first]);
    int count = 0;
    for (size_t i = 0; i < STANDING_COUNT; i++) {
        const Heap *timers = &line->timers->by_standing[(first + i) % STANDING_COUNT];
        for (; count < START_SLICE && heap_first_at(timers) == at_ms; count++)
            open_first(tasks, timers);
    }
    return count;
}

typedef struct {
    int64_t at_ms;
    Standing standing;
    PoolLine *line;
} NextStart;

/* line is NULL for work that need not wait for room. */
static void consider(NextStart *best, PoolLine *line, Standing standing, int64_t due_ms) {
    const int64_t at_ms =
        line && due_ms < best->at_ms ? start_at_ms(line, standing, due_ms) : due_ms;
    if (at_ms < best->at_ms)
        *best = (NextStart){at_ms, standing, line};
}

/* Of the standings that have room, what has waited longest goes first. Timers stay where they are
 * while theirs has none, so a backlog takes no memory. Pools share the hosts' queues, so with pools
 * those move on, and a poll that finds no room steps aside. */
static int64_t start_due(Tasks *tasks) {
    for (const TimerLine *line = timers_lines(tasks->timers)->next; line; line = line->next)
        line_for(tasks, &line->pool);
    PoolLine *only = tasks->lines->next ? NULL : tasks->lines;
    for (int i = 0; i < START_SLICE; i++) {
        NextStart turn = {.at_ms = NEVER_MS}, aside = turn, timer = turn;
        for (Standing standing = 0; standing < STANDING_COUNT; standing++) {
            consider(&turn, only, standing, hosts_next_ms(&tasks->hosts, standing));
            for (PoolLine *line = tasks->lines; line; line = line->next) {
                consider(&aside, line, standing, heap_first_at(&line->polls[standing]));
                consider(&timer, line, standing,
                         heap_first_at(&line->timers->by_standing[standing]));
            }
        }
        if (turn.at_ms <= now_ms(tasks))
            admit(tasks, turn.standing);
        else if (aside.line && aside.at_ms <= now_ms(tasks))
            task_requeue(
                CONTAINER_OF(heap_first(&aside.line->polls[aside.standing]), Task, room_turn),
                false);
        else if (timer.line && timer.at_ms <= now_ms(tasks))
            i += open_due(tasks, timer.line, timer.standing);
        else
            return int64_min(turn.at_ms, int64_min(aside.at_ms, timer.at_ms));
    }
    return now_ms(tasks);
}

/* Queues the render that has waited longest, of those for which a browser now has room. */
static bool resume_render(Tasks *tasks) {
    HeapNode *best = NULL;
    for (const PoolLine *line = tasks->lines; line; line = line->next) {
        for (Standing standing = 0; standing < STANDING_COUNT; standing++) {
            HeapNode *first = heap_first(&line->renders[standing]);
            if (first && (!best || first->at < best->at) &&
                has_room(line, BUDGET_RENDERS, standing))
                best = first;
        }
    }
    if (best)
        task_requeue(CONTAINER_OF(best, Task, room_turn), false);
    return best != NULL;
}

int64_t tasks_tick(Tasks *tasks) {
    CHECK(!store_has_writes(event_store(tasks->events)));
    Hosts *hosts = &tasks->hosts;
    /* If this process was held up, answers may be waiting that it has not read. */
    if (now_ms(tasks) - STALL_MS > tasks->tick_due_ms)
        tasks->caught_up_ms = now_ms(tasks) + STALL_MS;
    const bool may_put_back = !tasks->stopping && now_ms(tasks) >= tasks->caught_up_ms;
    wake_due(tasks);
    watch_due(tasks);
    for (HostTurn *turn; may_put_back && (turn = hosts_find_blocker(hosts, now_ms(tasks)));)
        put_back(tasks, CONTAINER_OF(turn, Task, turn));
    const bool resumed = resume_render(tasks);
    while (hosts_next_ms(hosts, HOST_QUEUE_URGENT) <= now_ms(tasks))
        admit(tasks, HOST_QUEUE_URGENT);
    const int64_t due_ms = tasks->stopping ? NEVER_MS : start_due(tasks);
    if (resumed)
        return now_ms(tasks);
    const int64_t blocker_ms = int64_max(hosts_next_blocker_ms(hosts), tasks->caught_up_ms);
    const int64_t next_ms =
        int64_min(int64_min(int64_min(due_ms, blocker_ms), heap_first_at(&tasks->watches)),
                  int64_min(hosts_next_ms(hosts, HOST_QUEUE_URGENT), heap_first_at(&tasks->wakes)));
    tasks->tick_due_ms = int64_max(next_ms, now_ms(tasks));
    return next_ms;
}
