/* A task that reads a source through the gate: what a poll and a dry poll share. */
#pragma once

#include "coordinator/engine/parts.h"

typedef struct ReadTask ReadTask;

typedef struct {
    TaskType task;     /* READ_TASK_TYPE */
    RulingFn *explain; /* if set, the read is dry; its context is the ReadTask */
    void (*started)(ReadTask *read);
    /* Once the gate has had the end. Gives what those who wait are told, in the task's arena. */
    const Value *(*ended)(ReadTask *read, const End *end);
} ReadTaskType;

struct ReadTask {
    Task task;
    const Parts *parts;
    GateRead *gate_read; /* from TASK_OUT on */
    int64_t began_ms;    /* on the wall clock */
    bool from_the_top;   /* it does not take up a read that paging cut short */
    bool finds_hub;
    /* In TASK_ENDED: first perhaps the diff that the gate waits for, with the end; then the result.
     */
    DiffWork *diff;
    End end;
    const Value *result;
    Waiter *waiters;
    Waiter *next_waiters; /* those who asked for a fresh read while this one was out */
    Arena arena;
    void *state; /* the type's own, in arena */
};

#define READ_TASK_TYPE(is_extra)                                                                   \
    {                                                                                              \
        read_task_start, read_task_wake, read_task_cancel,                                         \
            {read_task_message, read_task_lost, MESSAGE_END}, .extra = (is_extra)                  \
    }
void read_task_start(Task *task, Worker *worker);
bool read_task_wake(Task *task);
void read_task_cancel(Task *task, const Error *err);
void read_task_message(FleetJob *job, const Message *message, Now now);
void read_task_lost(FleetJob *job, Loss loss, Now now);

/* The task frees itself when it is done. */
ReadTask *read_task_open(const Parts *parts, const ReadTaskType *type, Workflow *workflow,
                         bool urgent);
/* Answers with the result of a read that begins from now on. */
void read_task_await(ReadTask *read, ReplyFn *reply, void *context);
/* Gives {ok, error}, for `ended` to add to. */
Value *read_task_describe_end(ReadTask *read, const End *end);
