#include "coordinator/engine/tasks.h"

#include "common/base/revision.h"
#include "coordinator/config/fetch_key.h"
#include "coordinator/engine/task_needs.h"
#include "coordinator/fleet/convoys.h"

#include <stdlib.h>
#include <utlist.h>

enum {
    WAKE_SLICE = 4,
    STRANDED_RETRY_MS = 1000,
    DEADLINE_MARGIN_MS = 15000,
    SUSPECT_AFTER_CRASHES = 2,
    FAIL_AFTER_CRASHES = 3,
};

struct Tasks {
    Events *events;
    Meters *meters;
    Fleet *fleet;
    const Registry *registry;
    Timers *timers;
    PoolLine *lines;
    Hosts hosts;
    Fetches fetches;
    Convoys convoys;
    Heap wakes;   /* of tasks */
    Heap watches; /* of tasks whose type has a watch */
    Task *all;
    bool stopping;
};

static int64_t now_ms(const Tasks *tasks) {
    return event_now(tasks->events).mono_ms;
}

Tasks *tasks_new(Events *events, Meters *meters, Fleet *fleet, const Registry *registry,
                 Timers *timers, PoolLine *lines, const Config *config) {
    Tasks *tasks = mem_alloc(sizeof *tasks);
    *tasks = (Tasks){events, meters, fleet, registry, timers, lines, .hosts.config = config};
    return tasks;
}

void tasks_destroy(Tasks **tasks) {
    Tasks *self = *tasks;
    CHECK(tasks_are_idle(self));
    hosts_free(&self->hosts);
    heap_free(&self->wakes);
    heap_free(&self->watches);
    free(self);
    *tasks = NULL;
}

void tasks_configure(Tasks *tasks, const Config *config) {
    hosts_configure(&tasks->hosts, config, now_ms(tasks));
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
    for (const PoolLine *line = tasks->lines; line; line = line->next)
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
    for (const PoolLine *line = tasks->lines; line; line = line->next)
        if (fleet_why_stranded(tasks->fleet, (JobNeeds){.pool = line->pool}))
            timers_each_due(line, now_ms(tasks), true, count_in_empty_pool, &found);
    for (const Task *task = tasks->all; task; task = task->next)
        count_stranded(&found, task_why_stranded(task), task->workflow);
    return found;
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
    task->line = pool_lines_for(tasks->lines, &task->workflow->spec->trigger->pool);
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
    return int64_max(0, int64_min(reported_ms, out_ms));
}

static int64_t host_rest_ms(const Trigger *trigger, const End *end) {
    const int64_t asked_ms = end->retry_after_ms > 0 ? end->retry_after_ms : trigger->every_ms;
    return end->rate_limited ? int64_min(asked_ms, MINUTE_MS) : 0;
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

void task_wait_for_room(Task *task) {
    hosts_withdraw(&task->tasks->hosts, &task->turn, now_ms(task->tasks));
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

/* A poll that may crash its worker takes no others there. And a worker may hold a connection's
 * token, which another would have to ask for. */
static bool may_join_convoy(const Task *task) {
    return !task->urgent && task->workflow->tasks.crashes == 0 &&
           !value_get(task->workflow->spec->trigger->options, "connection");
}

void task_use_slot(Task *task) {
    Tasks *tasks = task->tasks;
    if (task->state == TASK_OUT) {
        task_tell(task, MESSAGE_GRANT);
        task_renew_deadline(task);
        task_renew_patience(task);
        return;
    }
    if (task->job.budget == BUDGET_RENDERS &&
        !pool_line_has_room(task->line, BUDGET_RENDERS, task->job.standing)) {
        task_wait_for_room(task);
        return;
    }
    JobNeeds needs = task_needs_of(task->workflow, task->job.budget);
    needs.home = task->workflow->slot == NO_SLOT ? SIZE_MAX
                                                 : registry_owner(tasks->registry, task->workflow);
    needs.suspect = task->workflow->tasks.crashes >= SUSPECT_AFTER_CRASHES && !task->type->endless;
    needs.standing = task->job.standing;
    if (may_join_convoy(task))
        needs.home = convoys_place(&tasks->convoys, tasks->fleet, needs,
                                   str_of(task->workflow->spec->host), task->due_ms, now_ms(tasks));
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

void tasks_wake(Tasks *tasks) {
    wake_due(tasks);
    watch_due(tasks);
}

int64_t tasks_next_wake_ms(const Tasks *tasks) {
    return int64_min(heap_first_at(&tasks->wakes), heap_first_at(&tasks->watches));
}

Task *tasks_find_blocker(Tasks *tasks) {
    HostTurn *turn = hosts_find_blocker(&tasks->hosts, now_ms(tasks));
    return turn ? CONTAINER_OF(turn, Task, turn) : NULL;
}

Task *tasks_admit(Tasks *tasks, size_t queue) {
    HostTurn *turn = hosts_admit(&tasks->hosts, queue, now_ms(tasks));
    if (!hosts_is_connection(turn))
        return CONTAINER_OF(turn, Task, turn);
    Task *task = CONTAINER_OF(turn, Task, connection_turn);
    join_host(task, str_of(task->workflow->spec->host), task->urgent);
    return NULL;
}
