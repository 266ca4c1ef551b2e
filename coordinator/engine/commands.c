/* What an operator or a webhook asks of the engine. Each command is one event. */
#include "coordinator/engine/engine.h"

#include "common/base/log.h"
#include "coordinator/engine/dry_polls.h"
#include "coordinator/engine/engine_edge.h"
#include "coordinator/engine/poll_log.h"
#include "coordinator/engine/polls.h"
#include "coordinator/engine/pushes.h"
#include "coordinator/engine/remarks.h"

static const Parts *begin(Engine *engine, Now now) {
    const Parts *parts = engine_parts(engine);
    event_begin(parts->events, now);
    return parts;
}

void engine_reply(Engine *engine, const Value *result, ReplyFn *reply, void *context) {
    const Parts *parts = begin(engine, events_last_time(engine_parts(engine)->events));
    event_answer(parts->events, result, NULL, reply, context);
    event_end(parts->events);
}

static void pause_workflow(const Parts *parts, Workflow *workflow) {
    registry_set_paused(parts->registry, workflow, true);
    tasks_pause(parts->tasks, workflow);
}

static void resume_workflow(const Parts *parts, Workflow *workflow) {
    remarks_acknowledge(parts, workflow);
    if (!workflow->paused && !workflow->health.disabled)
        return;
    registry_set_paused(parts->registry, workflow, false);
    if (workflow->health.disabled)
        health_clear_failures(parts->health, workflow);
    /* A poll that has ended has passed the point at which it schedules the next. */
    if (!workflow->tasks.own || workflow->tasks.own->state == TASK_ENDED)
        timers_schedule_soon(parts->timers, workflow, event_now(parts->events).mono_ms);
}

static void reset_workflow(const Parts *parts, Workflow *workflow) {
    remarks_reset(parts, workflow);
    registry_resubscribe(parts->registry, workflow);
    health_clear_failures(parts->health, workflow);
    poll_log_set_time(workflow, 0);
    timers_schedule_soon(parts->timers, workflow, event_now(parts->events).mono_ms);
    tasks_cancel(parts->tasks, workflow, NULL);
}

void engine_command(Engine *engine, Workflow *workflow, WorkflowCommand command, Now now) {
    static const struct {
        void (*apply)(const Parts *parts, Workflow *workflow);
        const char *done;
    } commands[] = {
        [WORKFLOW_PAUSE] = {pause_workflow, "paused"},
        [WORKFLOW_RESUME] = {resume_workflow, "resumed"},
        [WORKFLOW_RESET] = {reset_workflow, "reset"},
    };
    const Parts *parts = begin(engine, now);
    commands[command].apply(parts, workflow);
    log_info(workflow->spec->name, "%s", commands[command].done);
    store_require_sync(parts->store);
    event_end(parts->events);
}

int engine_run_command(Engine *engine, uint64_t run, RunCommand command, Now now, Error *err) {
    const Parts *parts = begin(engine, now);
    const int status = runs_command(parts->runs, run, command, now, err);
    event_end(parts->events);
    return status;
}

/* If the workflow cannot be polled, answers why. */
static bool may_poll(const Parts *parts, const Workflow *workflow, ReplyFn *reply, void *context) {
    const Trigger *trigger = workflow->spec->trigger;
    Error err = error_stopping;
    if (!trigger_is_polled(trigger))
        error_set(&err, ERR_CONFLICT, NULL, "%s has a %s trigger, which is not polled",
                  workflow->spec->name, trigger_kind_name(trigger->kind));
    else if (!tasks_are_stopping(parts->tasks))
        return true;
    event_answer(parts->events, NULL, &err, reply, context);
    return false;
}

void engine_poll(Engine *engine, Workflow *workflow, ReplyFn *reply, void *context, Now now) {
    const Parts *parts = begin(engine, now);
    if (may_poll(parts, workflow, reply, context))
        polls_ask(parts, workflow, reply, context);
    event_end(parts->events);
}

void engine_why(Engine *engine, Workflow *workflow, const char *text, ReplyFn *reply, void *context,
                Now now) {
    const Parts *parts = begin(engine, now);
    if (may_poll(parts, workflow, reply, context))
        dry_polls_ask(parts, workflow, text, reply, context);
    event_end(parts->events);
}

void engine_push(Engine *engine, Workflow *workflow, const Value *item, HookId id, ReplyFn *reply,
                 void *context, Now now) {
    const Parts *parts = begin(engine, now);
    pushes_take_hook(parts, workflow, item, id, reply, context);
    event_end(parts->events);
}

void engine_drain_worker(Engine *engine, const char *name, Now now) {
    const Parts *parts = begin(engine, now);
    Worker *worker = fleet_find(parts->fleet, str_of(name));
    if (worker && !worker->alerts_only && !worker->draining) {
        log_info(NULL, "worker %s is drained, and gets no new job", worker->name);
        fleet_drain(parts->fleet, worker, now);
    }
    event_end(parts->events);
}

void engine_set_epoch(Engine *engine, uint64_t epoch) {
    fleet_set_epoch(engine_parts(engine)->fleet, epoch);
}
