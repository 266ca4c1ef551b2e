/* Takes a poll or stream from its due time, through its host's queue, to a worker. What the job
 * says, and what is made of its answers, is up to the task's type. */
#pragma once

#include "coordinator/engine/timers.h"
#include "coordinator/metrics/meters.h"
#include "coordinator/schedule/fetches.h"
#include "coordinator/schedule/hosts.h"

typedef struct Tasks Tasks;
typedef struct Task Task;

/* The slot of a probe's workflow, which no registry has and no worker owns. */
#define NO_SLOT UINT32_MAX

enum { NO_WORKER_RETRY_MS = 50 };

typedef enum {
    TASK_QUEUED,    /* for a slot at its connection, and then at its host; or with its lead */
    TASK_NO_WORKER, /* none could take it, so it will queue again */
    TASK_OUT,       /* a worker has its job */
    TASK_ENDED,     /* the job is over, and the task has work of its own to finish */
} TaskState;

typedef struct {
    /* Sends the job, by task_send. */
    void (*start)(Task *task, Worker *worker);
    /* At the time given to task_wake_at. Gives whether that took a slice of the loop's time. */
    bool (*wake)(Task *task);
    /* Closes the task, and tells those who wait err. If that is NULL, it may queue again for them.
     */
    void (*cancel)(Task *task, const Error *err);
    JobType job;
    bool extra;   /* goes beside the workflow's own task, and leaves its timer alone */
    bool endless; /* holds no slot at its host or its worker, and is not waited for in a drain */
    /* If set, it is called every second, in any state, and may close the task. Such a task is not
     * waited for in a drain either. */
    void (*watch)(Task *task);
} TaskType;

/* Lives inside its owner, who may read it, and set awaited. */
struct Task {
    const TaskType *type;
    Workflow *workflow;
    TaskState state;
    bool urgent;  /* was asked for, and goes before those that are merely due */
    bool awaited; /* someone is owed an answer */
    int64_t due_ms, start_ms;
    FleetJob job;

    Tasks *tasks;
    HostTurn connection_turn, turn;
    FetchSeat seat;
    PoolLine *line;
    HeapNode wake, overdue, room_turn, watch;
    Task *prev, *next;
};

Tasks *tasks_new(Events *events, Meters *meters, Fleet *fleet, const Registry *registry,
                 Timers *timers, PoolLine *lines, const Config *config);
/* Every task must have been closed. */
void tasks_destroy(Tasks **tasks);
void tasks_configure(Tasks *tasks, const Config *config);
/* Calls the tasks whose time to wake or to watch has come, or a slice of them. */
void tasks_wake(Tasks *tasks);
int64_t tasks_next_wake_ms(const Tasks *tasks);
/* Gives a slot to the first of that queue of the hosts, which must be ready. NULL if that was a
 * connection's slot: its task then queues at its host. */
Task *tasks_admit(Tasks *tasks, size_t queue);
/* A task that should give its host's slot to a prompt source, or NULL. */
Task *tasks_find_blocker(Tasks *tasks);

/* The source has news: a poll is due now, or after the one that is out. It waits for its host as
 * any other, and a source that is failing keeps to its next turn. Gives whether that adds a poll.
 */
bool tasks_hasten(Tasks *tasks, Workflow *workflow);
/* Unschedules the workflow, and cancels its task unless someone awaits it. */
void tasks_pause(Tasks *tasks, Workflow *workflow);
/* Cancels each of the workflow's tasks. */
void tasks_cancel(Tasks *tasks, Workflow *workflow, const Error *err);
/* Starts no more, and cancels all but, unless at_once, those that are out and will end. */
void tasks_stop(Tasks *tasks, bool at_once);
bool tasks_are_stopping(const Tasks *tasks);
bool tasks_are_idle(const Tasks *tasks);

/* The wall time of the workflow's next poll, or 0 if there is to be none. */
int64_t tasks_next_poll_ms(const Workflow *workflow, Now now);
/* The worker that holds its stream or that its polls prefer outside a convoy; or NULL. */
const Worker *tasks_worker(const Tasks *tasks, const Workflow *workflow);

const Hosts *tasks_hosts(const Tasks *tasks);
/* Calls visit for each poll that is due and that no worker has. */
void tasks_each_waiting(const Tasks *tasks, int64_t at_ms, WaitingPollFn *visit, void *context);

/* The polls and streams that are due, and that no worker may take. */
typedef struct {
    size_t count;
    Stranded why; /* for the first of them, as is pool */
    WorkerPool pool;
} StrandedPolls;
StrandedPolls tasks_stranded(const Tasks *tasks);
Stranded tasks_why_stranded(const Workflow *workflow);
Stranded task_why_stranded(const Task *task);

/* Queues a zeroed task. A workflow has one at a time that is not extra. */
void task_open(Tasks *tasks, Task *task, const TaskType *type, Workflow *workflow, bool urgent);
/* Takes back whatever the task has out or holds, and queues it afresh. */
void task_requeue(Task *task, bool urgent);
/* Takes back the same. The owner then frees the task. */
void task_close(Task *task);
/* The task has been given a slot at a host: for its first request, or for a later one. */
void task_use_slot(Task *task);
/* Gives that slot back, for others of its host, and waits in its pool's line. */
void task_wait_for_room(Task *task);
void task_send(Task *task, Worker *worker, Message *request);
/* Sends CREDIT or GRANT. */
void task_tell(Task *task, MessageKind kind);
/* The job has shown progress, so its time begins anew. */
void task_renew_deadline(Task *task);
/* It has also brought items, so it is not among those that must give way. */
void task_renew_patience(Task *task);
/* The job has held what others wait for. The workflow counts as stalled until a poll of it ends,
 * and the caller queues the task afresh. */
void task_give_way(Task *task);
/* The job's next request goes to host, and is granted when that has a slot. */
void task_ask_permit(Task *task, Str host);
/* The job has left the fleet. end gives the workflow its standing, and may rest its host. It is
 * NULL for an endless task. */
void task_end(Task *task, const End *end);
/* A time that the job's worker reports, cut to what it can have been. */
int64_t task_within_job_ms(const Task *task, int64_t reported_ms);
void task_wake_at(Task *task, int64_t at_ms);

/* Every poll on a worker that dies is under suspicion. After two deaths it no longer shares a
 * worker with another suspect, so a third is its own doing: then this gives true. */
bool task_note_worker_death(Task *task);
/* Its worker has lived to end the job. */
void task_clear_suspicion(Task *task);
bool task_keeps_crashing(const Task *task);
