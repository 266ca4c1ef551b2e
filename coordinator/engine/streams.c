#include "coordinator/engine/streams.h"

#include "common/base/log.h"
#include "coordinator/engine/poll_log.h"
#include "coordinator/engine/pushes.h"
#include "coordinator/engine/remarks.h"
#include "coordinator/schedule/timing.h"

#include <stdlib.h>

enum { FIRST_RETRY_MS = 500, STEADY_AFTER_MS = 10000, ROOM_CHECK_MS = 100 };

typedef struct {
    Task task;
    const Parts *parts;
    bool connected, warned_of_key;
    /* Chunks, as one frame, that wait for room, and how far they are taken. */
    Buf backlog;
    size_t backlog_chunk, backlog_item;
} StreamTask;

static StreamTask *stream_of(Task *task) {
    return CONTAINER_OF(task, StreamTask, task);
}

static size_t count_backlog(const StreamTask *stream) {
    CLEANUP(arena_free) Arena arena = {0};
    Batch batch = {0};
    Error err;
    if (stream->backlog.len == 0 ||
        message_read(buf_str(&stream->backlog), &arena, &batch, &err) < 0)
        return 0;
    size_t count = 0;
    for (size_t n = stream->backlog_chunk, i = stream->backlog_item; n < batch.count; n++, i = 0)
        for (const Chunk *chunk = &batch.messages[n].chunk; i < chunk->count; i++)
            count += !(chunk->items[i].flags & ITEM_FILTERED);
    return count;
}

static void close_stream(Task *task, const Error *err) {
    (void)err;
    StreamTask *stream = stream_of(task);
    const size_t missed = count_backlog(stream);
    remarks_miss(stream->parts, task->workflow, missed,
                 "the stream is closed, and the messages that waited at `max_pending`");
    task_close(task);
    buf_free(&stream->backlog);
    free(stream);
}

/* Gives how many of the items, from the first, the gate took. */
static size_t take_items(StreamTask *stream, const Item *items, size_t count) {
    Workflow *workflow = stream->task.workflow;
    size_t taken = 0;
    for (uint64_t run; taken < count; taken++) {
        if (pushes_take(stream->parts, workflow, &items[taken], &run) == VERDICT_DEFERRED)
            break;
        if ((items[taken].flags & ITEM_KEY_MISSING) && !stream->warned_of_key) {
            stream->warned_of_key = true;
            log_warn(workflow->spec->name, GATE_MISSING_KEY_WARNING);
        }
    }
    return taken;
}

static void wait_for_room(StreamTask *stream) {
    task_wake_at(&stream->task, event_now(stream->parts->events).mono_ms + ROOM_CHECK_MS);
}

/* A chunk that finds no room keeps its credit, so the worker stops reading. */
static bool take_backlog(Task *task) {
    StreamTask *stream = stream_of(task);
    CLEANUP(arena_free) Arena arena = {0};
    Batch batch = {0};
    Error err;
    if (runs_room(stream->parts->runs, task->workflow->spec) == 0 ||
        message_read(buf_str(&stream->backlog), &arena, &batch, &err) < 0) {
        wait_for_room(stream);
        return true;
    }
    for (; stream->backlog_chunk < batch.count; stream->backlog_chunk++, stream->backlog_item = 0) {
        const Chunk *chunk = &batch.messages[stream->backlog_chunk].chunk;
        stream->backlog_item += take_items(stream, chunk->items + stream->backlog_item,
                                           chunk->count - stream->backlog_item);
        if (stream->backlog_item < chunk->count) {
            wait_for_room(stream);
            return true;
        }
        task_tell(task, MESSAGE_CREDIT);
    }
    buf_free(&stream->backlog);
    stream->backlog_chunk = 0;
    if (task->state == TASK_ENDED)
        close_stream(task, NULL);
    return true;
}

static void note_connected(StreamTask *stream, Now now) {
    Workflow *workflow = stream->task.workflow;
    const int64_t last_ms = workflow->polls.last_ms;
    stream->connected = true;
    char gap[CLOCK_TEXT_SIZE];
    if (last_ms > 0 && now.wall_ms > last_ms)
        log_warn(workflow->spec->name,
                 "reconnected after a gap of %s; messages sent in the gap are missed",
                 clock_format_duration(now.wall_ms - last_ms, gap));
    else
        log_info(workflow->spec->name, "connected to %s", workflow->spec->shown_url);
    health_succeed(stream->parts->health, workflow);
}

static void on_chunk(StreamTask *stream, const Message *message, Now now) {
    const Chunk *chunk = &message->chunk;
    if (!stream->connected)
        note_connected(stream, now);
    poll_log_set_time(stream->task.workflow, now.wall_ms);
    if (stream->backlog.len == 0) {
        stream->backlog_item = take_items(stream, chunk->items, chunk->count);
        if (stream->backlog_item == chunk->count) {
            task_tell(&stream->task, MESSAGE_CREDIT);
            return;
        }
        wait_for_room(stream);
    }
    message_write(&stream->backlog, 0, message);
}

static void reconnect_later(StreamTask *stream, int64_t asked_ms, Now now) {
    Task *task = &stream->task;
    Workflow *workflow = task->workflow;
    task_end(task, NULL);
    if (stream->connected)
        poll_log_set_time(workflow, now.wall_ms);
    if (stream->connected && now.mono_ms - task->start_ms >= STEADY_AFTER_MS)
        workflow->streams.reconnects = 0;
    int64_t wait_ms = timing_backoff(FIRST_RETRY_MS, MINUTE_MS, workflow->streams.reconnects,
                                     hash_next_random(stream->parts->random));
    if (asked_ms > wait_ms)
        wait_ms = asked_ms < HOUR_MS ? asked_ms : HOUR_MS;
    if (workflow->streams.reconnects < UINT8_MAX)
        workflow->streams.reconnects++;
    timers_schedule(stream->parts->timers, workflow, now.mono_ms + wait_ms);
    if (stream->backlog.len == 0)
        close_stream(task, NULL);
}

static void on_message(FleetJob *job, const Message *message, Now now) {
    Task *task = CONTAINER_OF(job, Task, job);
    StreamTask *stream = stream_of(task);
    if (message->kind == MESSAGE_CHUNK) {
        on_chunk(stream, message, now);
    } else if (message->kind == MESSAGE_PERMIT) {
        task_tell(task, MESSAGE_GRANT);
    } else {
        remarks_set_warnings(stream->parts, task->workflow, message->end.warning);
        health_fail(stream->parts->health, task->workflow, message->end.error, message->end.hint);
        reconnect_later(stream, message->end.retry_after_ms, now);
    }
}

static void on_lost(FleetJob *job, Loss loss, Now now) {
    (void)loss;
    reconnect_later(stream_of(CONTAINER_OF(job, Task, job)), 0, now);
}

static void start(Task *task, Worker *worker) {
    const WorkflowSpec *spec = task->workflow->spec;
    task_send(task, worker,
              &(Message){.kind = MESSAGE_POLL,
                         .poll = {.options = spec->trigger->options_json,
                                  .url = str_of(spec->url),
                                  .shown_url = str_of(spec->shown_url)}});
}

void streams_start_due(const Parts *parts, Workflow *workflow) {
    static const TaskType type = {
        start, take_backlog, close_stream, {on_message, on_lost, MESSAGE_END}, .endless = true};
    StreamTask *stream = mem_alloc(sizeof *stream);
    stream->parts = parts;
    task_open(parts->tasks, &stream->task, &type, workflow, false);
}
