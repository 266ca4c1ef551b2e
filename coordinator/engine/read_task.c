#include "coordinator/engine/read_task.h"

#include "common/base/redact.h"
#include "coordinator/config/poll_request.h"
#include "coordinator/engine/poll_log.h"

#include <stdlib.h>

/* A poll that someone waits behind is replaced, unless it answers within this time of its start. */
enum { PATIENCE_MS = 3000 };

static ReadTask *read_of(Task *task) {
    return CONTAINER_OF(task, ReadTask, task);
}

static const ReadTaskType *type_of(const ReadTask *read) {
    return CONTAINER_OF(read->task.type, const ReadTaskType, task);
}

ReadTask *read_task_open(const Parts *parts, const ReadTaskType *type, Workflow *workflow,
                         bool urgent) {
    ReadTask *read = mem_alloc(sizeof *read);
    read->parts = parts;
    task_open(parts->tasks, &read->task, &type->task, workflow, urgent);
    return read;
}

static void drop_read(ReadTask *read) {
    if (read->diff)
        read->diff->read = NULL;
    read->diff = NULL;
    gate_read_destroy(&read->gate_read);
}

/* Those who wait get the result if there is one, and else err. */
static void close_read(ReadTask *read, const Error *err) {
    Events *events = read->parts->events;
    CHECK(err || (!read->next_waiters && (read->result || !read->waiters)));
    event_answer_all(events, read->result, read->result ? NULL : err, &read->waiters);
    event_answer_all(events, NULL, err, &read->next_waiters);
    task_close(&read->task);
    drop_read(read);
    arena_free(&read->arena);
    free(read);
}

static void restart(ReadTask *read) {
    if (tasks_are_stopping(read->parts->tasks)) {
        close_read(read, &error_stopping);
        return;
    }
    drop_read(read);
    waiters_move(&read->waiters, &read->next_waiters);
    read->result = NULL;
    task_requeue(&read->task, read->waiters != NULL);
}

static void finish(ReadTask *read) {
    if (read->result)
        event_answer_all(read->parts->events, read->result, NULL, &read->waiters);
    if (read->waiters || read->next_waiters)
        restart(read);
    else
        close_read(read, NULL);
}

void read_task_cancel(Task *task, const Error *err) {
    static const Error pushed = {ERR_CONFLICT, .message = "the workflow is no longer polled"};
    if (!err && !trigger_is_polled(task->workflow->spec->trigger))
        err = &pushed;
    if (err)
        close_read(read_of(task), err);
    else
        finish(read_of(task));
}

/* A read that is already out may have seen the source before the caller changed it. */
void read_task_await(ReadTask *read, ReplyFn *reply, void *context) {
    Task *task = &read->task;
    task->awaited = true;
    waiters_add(task->state >= TASK_OUT ? &read->next_waiters : &read->waiters, reply, context);
    if (task->state < TASK_OUT)
        task_requeue(task, true);
    else if (task->state == TASK_OUT && !task->urgent)
        task_wake_at(task, task->start_ms + PATIENCE_MS);
}

void read_task_start(Task *task, Worker *worker) {
    ReadTask *read = read_of(task);
    if (type_of(read)->started)
        type_of(read)->started(read);
    Message request = {.kind = MESSAGE_POLL};
    const Gate gate = parts_gate(read->parts, task->workflow);
    read->gate_read =
        gate_read_begin(&gate, worker->revision, type_of(read)->explain, read, &request.poll);
    gate_read_count_edits(read->gate_read, registry_edit_counts(read->parts->registry));
    read->began_ms = gate.now.wall_ms;
    read->from_the_top = request.poll.resume.len == 0;
    read->finds_hub =
        !type_of(read)->explain && websub_prepare_poll(task->workflow, worker, &request.poll);
    poll_request_complete(gate.spec, poll_log_since_ms(task->workflow, gate.now), gate.now,
                          &read->arena, &request.poll);
    task_send(task, worker, &request);
}

bool read_task_wake(Task *task) {
    ReadTask *read = read_of(task);
    if (task->state == TASK_OUT) {
        if (task->job.chunks == 0)
            restart(read);
        return false;
    }
    if (read->diff)
        return false;
    const Gate gate = parts_gate(read->parts, task->workflow);
    const bool more = gate_read_tidy(&gate, read->gate_read);
    if (more)
        task_wake_at(task, gate.now.mono_ms + 1);
    else
        finish(read);
    return more;
}

Value *read_task_describe_end(ReadTask *read, const End *end) {
    CLEANUP(buf_free) Buf error = {0};
    redact_text(&error, end->error);
    Value *result = value_map(&read->arena);
    const bool ok = end->status != END_FAILED;
    value_set(&read->arena, result, "ok", value_bool(ok));
    value_set(&read->arena, result, "error",
              ok ? NULL : value_string(&read->arena, buf_str(&error)));
    return result;
}

/* Tidying scans the store, so it waits for an event after this one. */
static void decide(ReadTask *read, const End *end) {
    Task *task = &read->task;
    const Gate gate = parts_gate(read->parts, task->workflow);
    const uint64_t last_id = runs_counts(gate.runs).last_id;
    gate_read_end(&gate, read->gate_read, end);
    parts_count_runs(read->parts, last_id);
    if (read->finds_hub && end->status == END_READ)
        websub_note_links(read->parts->websub, task->workflow, end->hub, end->topic);
    read->result = type_of(read)->ended(read, end);
    if (end->status == END_FAILED)
        finish(read);
    else
        task_wake_at(task, gate.now.mono_ms);
}

static void keep_end(ReadTask *read, const End *end) {
    End *kept = &read->end;
    *kept = *end;
    Str *const texts[] = {&kept->etag,     &kept->last_modified, &kept->cursor, &kept->resume,
                          &kept->feed,     &kept->warning,       &kept->error,  &kept->hint,
                          &kept->moved_to, &kept->hub,           &kept->topic};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = texts[i]->len ? arena_copy(&read->arena, *texts[i]) : STR("");
}

static void diff_work_free(DiffWork *work) {
    change_report_destroy(&work->report);
    free(work);
}

/* Gives whether the read now waits for its diff. */
static bool offload_diff(ReadTask *read, const End *end) {
    const Parts *parts = read->parts;
    const Gate gate = parts_gate(parts, read->task.workflow);
    ChangeReport *report =
        parts->offload_diff ? change_report_new(&gate, read->gate_read, end) : NULL;
    if (!report)
        return false;
    DiffWork *work = mem_alloc(sizeof *work);
    work->report = report;
    work->read = read;
    if (!parts->offload_diff(parts->edge, work)) {
        diff_work_free(work);
        return false;
    }
    read->diff = work;
    keep_end(read, end);
    return true;
}

void diff_work_finish(DiffWork *work, Now now) {
    ReadTask *read = work->read;
    if (read) {
        Events *events = read->parts->events;
        event_begin(events, now);
        read->diff = NULL;
        change_report_offer(work->report, read->gate_read);
        decide(read, &read->end);
        event_end(events);
    }
    diff_work_free(work);
}

static void end_read(ReadTask *read, const End *end) {
    task_end(&read->task, end);
    if (!offload_diff(read, end))
        decide(read, end);
}

static void take_chunk(ReadTask *read, const Chunk *chunk) {
    Task *task = &read->task;
    const Gate gate = parts_gate(read->parts, task->workflow);
    const uint64_t last_id = runs_counts(gate.runs).last_id;
    const Error *limit = gate_read_chunk(&gate, read->gate_read, chunk);
    parts_count_runs(read->parts, last_id);
    if (limit) {
        fleet_cancel(read->parts->fleet, &task->job);
        end_read(read, &(End){.status = END_FAILED,
                              .error = str_of(limit->message),
                              .hint = str_of(limit->hint)});
        return;
    }
    task_tell(task, MESSAGE_CREDIT);
    task_renew_deadline(task);
    if (chunk->count > 0 || chunk->matched.len > 0)
        task_renew_patience(task);
}

void read_task_message(FleetJob *job, const Message *message, Now now) {
    (void)now;
    Task *task = CONTAINER_OF(job, Task, job);
    ReadTask *read = read_of(task);
    if (message->kind == MESSAGE_END && message->end.gave_way) {
        task_give_way(task);
        restart(read);
    } else if (message->kind == MESSAGE_END && message->end.unfetched) {
        restart(read);
    } else if (message->kind == MESSAGE_END) {
        task_clear_suspicion(task);
        end_read(read, &message->end);
    } else if (message->kind == MESSAGE_PERMIT) {
        task_ask_permit(task, message->text);
    } else {
        take_chunk(read, &message->chunk);
    }
}

void read_task_lost(FleetJob *job, Loss loss, Now now) {
    (void)now;
    Task *task = CONTAINER_OF(job, Task, job);
    ReadTask *read = read_of(task);
    if (loss == LOSS_TOO_LATE) {
        end_read(read, &(End){.status = END_FAILED,
                              .error = STR("the worker did not finish the poll within `timeout`")});
    } else if (loss == LOSS_DIED && task_note_worker_death(task)) {
        end_read(read, &(End){.status = END_FAILED,
                              .error = STR("the workers that take this poll keep crashing"),
                              .hint = STR("Look for the cause in a worker's log.")});
    } else {
        restart(read);
    }
}
