#include "coordinator/engine/probes.h"

#include "common/base/redact.h"
#include "common/json/json.h"
#include "coordinator/config/poll_request.h"
#include "coordinator/engine/parts.h"

#include <stdlib.h>

enum { MAX_KEPT_BYTES = 4 * MIB, MAX_COUNTED = 10000, MAX_WARNINGS = 10 };

typedef struct {
    Task task;
    Workflow workflow; /* in no registry */
    const Parts *parts;
    ProbeRequest request;
    ReplyFn *reply;
    void *context;

    /* Of the present attempt. */
    Arena arena;
    Value *items, *warnings;
    size_t count, filtered, kept_bytes;
} Probe;

static Probe *probe_of(Task *task) {
    return CONTAINER_OF(task, Probe, task);
}

static void close_probe(Probe *probe, const Value *result, const Error *err) {
    event_answer(probe->parts->events, result, err, probe->reply, probe->context);
    task_close(&probe->task);
    config_destroy(&probe->request.config);
    arena_free(&probe->arena);
    free(probe);
}

static void cancel(Task *task, const Error *err) {
    close_probe(probe_of(task), NULL, err ? err : &error_stopping);
}

static void forget_attempt(Probe *probe) {
    arena_reset(&probe->arena);
    probe->items = value_list(&probe->arena);
    probe->warnings = value_list(&probe->arena);
    probe->count = probe->filtered = probe->kept_bytes = 0;
}

static const Value *redacted(Arena *arena, Str text) {
    return text.len ? value_string(arena, redact_copy(arena, text)) : NULL;
}

static void warn(Probe *probe, Str text) {
    if (text.len && probe->warnings->count < MAX_WARNINGS)
        value_push(&probe->arena, probe->warnings, redacted(&probe->arena, text));
}

static const Value *parsed(Arena *arena, Str json) {
    return json.len ? json_parse_own(json, arena) : NULL;
}

static void answer(Probe *probe, const End *end, bool complete) {
    Arena *arena = &probe->arena;
    const bool ok = end->status != END_FAILED;
    char *lines = (char *)arena_copy(arena, end->warning).data;
    for (const char *line; (line = strsep(&lines, "\n"));)
        warn(probe, str_of(line));
    Value *result = value_map(arena);
    value_set(arena, result, "ok", value_bool(ok));
    value_set(arena, result, "items", probe->items);
    value_set_int(arena, result, "count", (int64_t)probe->count);
    value_set_int(arena, result, "filtered", (int64_t)probe->filtered);
    value_set(arena, result, "complete", value_bool(ok && complete));
    value_set(arena, result, "feed", parsed(arena, end->feed));
    value_set(arena, result, "warnings", probe->warnings);
    value_set(arena, result, "error", redacted(arena, end->error));
    value_set(arena, result, "hint", redacted(arena, end->hint));
    value_set(arena, result, "http_status",
              end->http_status ? value_int(arena, end->http_status) : NULL);
    if (probe->request.finds_feeds) {
        value_set(arena, result, "found", parsed(arena, end->found));
        value_set(arena, result, "rate_limited", value_bool(end->rate_limited));
    }
    close_probe(probe, result, NULL);
}

static void fail(Probe *probe, const char *error, const char *hint) {
    answer(probe, &(End){.status = END_FAILED, .error = str_of(error), .hint = str_of(hint)},
           false);
}

/* poll.since is a day ago, so that there is something to see. */
static void start(Task *task, Worker *worker) {
    Probe *probe = probe_of(task);
    const WorkflowSpec *spec = probe->workflow.spec;
    const Now now = event_now(probe->parts->events);
    Message request = {.kind = MESSAGE_POLL,
                       .poll = {.flags = (probe->request.finds_feeds ? POLL_FIND_FEEDS : 0) |
                                         (probe->request.max_items ? 0 : POLL_NO_JSON),
                                .options = spec->trigger->options_json,
                                .url = str_of(spec->url),
                                .shown_url = str_of(spec->shown_url),
                                .created_ms = now.wall_ms,
                                .revision = worker->revision,
                                .oldest_revision = worker->revision}};
    poll_request_complete(spec, now.wall_ms - DAY_MS, now, &probe->arena, &request.poll);
    task_send(task, worker, &request);
}

static void take_item(Probe *probe, const Item *item) {
    Arena *arena = &probe->arena;
    probe->count++;
    if (item->error.len && probe->warnings->count < MAX_WARNINGS)
        warn(probe, arena_printf(arena, "item %zu would be a failed run: %.*s", probe->count,
                                 STR_ARG(item->error)));
    if (item->flags & ITEM_FILTERED) {
        probe->filtered++;
        return;
    }
    probe->kept_bytes += item->json.len;
    if (probe->items->count < probe->request.max_items && probe->kept_bytes <= MAX_KEPT_BYTES)
        value_push(arena, probe->items, parsed(arena, item->json));
}

/* A discovery needs the end, for the feed's title, and max_body bounds what it counts. */
static void take_chunk(Probe *probe, const Chunk *chunk) {
    for (size_t i = 0; i < chunk->count; i++)
        take_item(probe, &chunk->items[i]);
    if (probe->count >= MAX_COUNTED && !probe->request.finds_feeds) {
        answer(probe, &(End){.status = END_READ}, false);
        return;
    }
    task_tell(&probe->task, MESSAGE_CREDIT);
    task_renew_deadline(&probe->task);
}

static void try_again(Probe *probe) {
    if (tasks_are_stopping(probe->parts->tasks)) {
        cancel(&probe->task, NULL);
        return;
    }
    forget_attempt(probe);
    task_requeue(&probe->task, false);
}

static void on_message(FleetJob *job, const Message *message, Now now) {
    (void)now;
    Probe *probe = probe_of(CONTAINER_OF(job, Task, job));
    if (message->kind == MESSAGE_END && message->end.gave_way) {
        try_again(probe);
    } else if (message->kind == MESSAGE_END) {
        task_end(&probe->task, &message->end);
        answer(probe, &message->end, message->end.resume.len == 0);
    } else if (message->kind == MESSAGE_PERMIT) {
        task_ask_permit(&probe->task, message->text);
    } else {
        take_chunk(probe, &message->chunk);
    }
}

/* What may have crashed one worker is not given to the next. */
static void on_lost(FleetJob *job, Loss loss, Now now) {
    (void)now;
    Probe *probe = probe_of(CONTAINER_OF(job, Task, job));
    if (loss == LOSS_LEFT)
        try_again(probe);
    else
        fail(probe, "the worker did not finish the read", "Try again.");
}

static void time_out(Probe *probe) {
    if (probe->task.state == TASK_OUT)
        fail(probe, "timed out: the source was not read in the time that this request has", NULL);
    else if (probe->task.state == TASK_NO_WORKER || fleet_working_count(probe->parts->fleet) == 0)
        fail(probe, "no worker could take the read", "It needs one of version 0.2.0 or later.");
    else
        fail(probe, "timed out while waiting for the host's limits", "See `picket hosts`.");
}

static void watch(Task *task) {
    Probe *probe = probe_of(task);
    CLEANUP(arena_free) Arena arena = {0};
    const Stranded why = task_why_stranded(task);
    if (!probe->request.is_wanted(probe->context))
        cancel(task, NULL);
    else if (why == STRANDED_BROWSER || why == STRANDED_POOL)
        fail(probe, fleet_stranded_text(why, &task->workflow->spec->trigger->pool, &arena), NULL);
    else if (event_now(probe->parts->events).mono_ms >= probe->request.deadline_ms)
        time_out(probe);
}

static const TaskType probe_type = {.start = start,
                                    .cancel = cancel,
                                    .job = {on_message, on_lost, MESSAGE_END},
                                    .extra = true,
                                    .watch = watch};

void engine_probe(Engine *engine, ProbeRequest request, ReplyFn *reply, void *context, Now now) {
    const Parts *parts = engine_parts(engine);
    event_begin(parts->events, now);
    if (tasks_are_stopping(parts->tasks)) {
        event_answer(parts->events, NULL, &error_stopping, reply, context);
        config_destroy(&request.config);
        event_end(parts->events);
        return;
    }
    const WorkflowSpec *spec = &request.config->workflows[0];
    Probe *probe = mem_alloc(sizeof *probe);
    *probe = (Probe){.workflow = {.spec = spec, .slot = NO_SLOT},
                     .parts = parts,
                     .request = request,
                     .reply = reply,
                     .context = context};
    forget_attempt(probe);
    /* Someone waits, so it goes first, unless its host has asked for a rest. */
    HostName host = {0};
    config_host_limit(catalog_config(parts->catalog), str_of(spec->host), &host.name);
    const bool rests = hosts_load(tasks_hosts(parts->tasks), host, now.mono_ms).rest_ms > 0;
    task_open(parts->tasks, &probe->task, &probe_type, &probe->workflow, !rests);
    event_end(parts->events);
}
