#include "coordinator/engine/polls.h"

#include "coordinator/engine/poll_log.h"
#include "coordinator/engine/read_task.h"
#include "coordinator/engine/remarks.h"
#include "coordinator/schedule/timing.h"

#define MAX_RETRY_AFTER_MS (7 * DAY_MS)

static const Value *describe_poll(ReadTask *read, const End *end, const ReadCounts *counts) {
    Arena *arena = &read->arena;
    Value *result = read_task_describe_end(read, end);
    value_set_int(arena, result, "items", (int64_t)counts->items);
    value_set_int(arena, result, "fired", (int64_t)counts->fired);
    value_set_int(arena, result, "held", (int64_t)counts->held);
    value_set_int(arena, result, "deferred", (int64_t)counts->deferred);
    value_set_text(arena, result, "hint", read->task.workflow->health.hint);
    return result;
}

static void record_poll(const Parts *parts, const Task *task, const End *end,
                        const ReadCounts *counts) {
    const int64_t took_ms = event_now(parts->events).mono_ms - task->start_ms;
    if (end->status == END_FAILED)
        health_fail(parts->health, task->workflow, end->error, end->hint);
    else
        health_succeed(parts->health, task->workflow);
    if (counts->fired + counts->held > 0)
        health_note_items(parts->health, task->workflow);
    parts->meters->polls[poll_log_add(parts->events, task->workflow, end, counts, took_ms)]++;
    remarks_note_poll(parts, task->workflow, end, counts);
    histogram_add(&parts->meters->poll_time, took_ms * 1000);
    if (!task->urgent)
        histogram_add(&parts->meters->schedule_lag,
                      (task->start_ms - task->due_ms + task_within_job_ms(task, end->unsent_ms)) *
                          1000);
}

static int64_t wait_after_failure_ms(const Parts *parts, const Task *task, const End *end) {
    const Trigger *trigger = task->workflow->spec->trigger;
    const int64_t asked_ms = int64_min(end->retry_after_ms, MAX_RETRY_AFTER_MS);
    if (!trigger->backoff && !task_keeps_crashing(task))
        return asked_ms;
    /* Those that share a fetch fail together, and so try again together. */
    const uint32_t failures = task->workflow->health.failures;
    const int64_t backoff_ms =
        timing_backoff(trigger->every_ms, HOUR_MS, failures,
                       hash_mix(timers_source_hash(parts->timers, task->workflow), failures));
    return int64_max(backoff_ms, asked_ms);
}

static void schedule_next(const Parts *parts, const Task *task, const End *end) {
    Workflow *workflow = task->workflow;
    const int64_t now_ms = event_now(parts->events).mono_ms;
    int64_t due_ms = timers_next_tick(parts->timers, workflow, task->start_ms);
    if (workflow->spec->trigger->cron) {
        /* A restart goes by the time of the last poll. */
        event_save(parts->events, workflow);
        due_ms = now_ms;
    }
    if (end->status == END_FAILED) {
        const int64_t wait_ms = wait_after_failure_ms(parts, task, end);
        if (now_ms + wait_ms > due_ms)
            due_ms = now_ms + wait_ms;
        health_back_off(parts->health, workflow, due_ms - now_ms);
    }
    timers_schedule(parts->timers, workflow, due_ms);
}

static const Value *on_ended(ReadTask *read, const End *end) {
    const Parts *parts = read->parts;
    const ReadCounts counts = gate_read_counts(read->gate_read);
    /* To a broken store every item is new, and none of them is kept. */
    if (!store_failure(parts->store))
        record_poll(parts, &read->task, end, &counts);
    if (end->status != END_FAILED && counts.deferred == 0 && !counts.cut_short &&
        read->from_the_top)
        poll_log_note_complete(read->task.workflow, read->began_ms);
    schedule_next(parts, &read->task, end);
    if (!read->waiters) {
        event_let_sync_wait(parts->events);
        return value_null();
    }
    if (event_has_changes(parts->events, read->task.workflow))
        store_require_sync(parts->store);
    return describe_poll(read, end, &counts);
}

static const ReadTaskType poll_type = {READ_TASK_TYPE(false), NULL, NULL, on_ended};

void polls_start_due(const Parts *parts, Workflow *workflow) {
    if (store_take_damaged_subscription(parts->store, workflow->subscription.number)) {
        timers_unschedule(parts->timers, workflow);
        health_note_damage(parts->health, workflow);
        return;
    }
    read_task_open(parts, &poll_type, workflow, false);
}

void polls_ask(const Parts *parts, Workflow *workflow, ReplyFn *reply, void *context) {
    Task *task = workflow->tasks.own;
    CHECK(!task || task->type == &poll_type.task);
    read_task_await(task ? CONTAINER_OF(task, ReadTask, task)
                         : read_task_open(parts, &poll_type, workflow, true),
                    reply, context);
}
