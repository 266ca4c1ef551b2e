#include "coordinator/engine/timers.h"

#include "coordinator/config/fetch_key.h"
#include "coordinator/engine/cron_due.h"
#include "coordinator/engine/poll_interval.h"
#include "coordinator/engine/task_needs.h"
#include "coordinator/schedule/timing.h"
#include "coordinator/store/lineage.h"

#include <stdlib.h>

struct Timers {
    Events *events;
    const Registry *registry;
    PoolLine *lines;
    uint64_t identity;       /* the store's */
    int64_t clock_offset_ms; /* of the wall clock, as ticks and `cron` go by it */
};

static int64_t now_ms(const Timers *timers) {
    return event_now(timers->events).mono_ms;
}

Timers *timers_new(Events *events, const Registry *registry, PoolLine *lines) {
    Timers *timers = mem_alloc(sizeof *timers);
    *timers = (Timers){events, registry, .lines = lines};
    timers->identity = lineage_load(event_store(events)).identity;
    timers->clock_offset_ms = event_now(events).wall_ms - now_ms(timers);
    return timers;
}

static Heap *heap_of(Timers *timers, const Workflow *workflow) {
    PoolLine *line = workflow->timers.line ? workflow->timers.line : timers->lines;
    return &line->timers[workflow->timers.standing];
}

void timers_schedule(Timers *timers, Workflow *workflow, int64_t due_ms) {
    const Trigger *trigger = workflow->spec->trigger;
    if (workflow->paused || workflow->health.disabled || trigger->kind == TRIGGER_WEBHOOK)
        return;
    if (trigger->cron)
        due_ms = cron_due_ms(workflow, event_now(timers->events));
    if (workflow->timers.hastened && workflow->health.failures == 0)
        due_ms = int64_min(due_ms, now_ms(timers));
    PoolLine *line = pool_lines_for(timers->lines, &trigger->pool);
    if (line != workflow->timers.line)
        timers_unschedule(timers, workflow);
    workflow->timers.line = line;
    workflow->timers.due_ms = due_ms;
    const bool at_once = due_ms <= now_ms(timers) || trigger->kind == TRIGGER_STREAM;
    heap_set(heap_of(timers, workflow), &workflow->timers.node,
             at_once ? due_ms : timing_wake(due_ms, trigger->every_ms));
}

void timers_schedule_soon(Timers *timers, Workflow *workflow, int64_t due_ms) {
    const Trigger *trigger = workflow->spec->trigger;
    const int64_t moment_ms = int64_min(trigger->every_ms, SECOND_MS);
    timers_schedule(timers, workflow,
                    trigger->kind == TRIGGER_STREAM ? due_ms : due_ms + moment_ms);
}

void timers_unschedule(Timers *timers, Workflow *workflow) {
    heap_remove(heap_of(timers, workflow), &workflow->timers.node);
}

void timers_put_off(Timers *timers, Workflow *workflow, int64_t at_ms) {
    heap_set(heap_of(timers, workflow), &workflow->timers.node, at_ms);
}

void timers_set_standing(Timers *timers, Workflow *workflow, Standing standing) {
    const HeapNode was = workflow->timers.node;
    timers_unschedule(timers, workflow);
    workflow->timers.standing = (uint8_t)standing;
    if (was.place)
        timers_put_off(timers, workflow, was.at);
}

bool timers_hasten(Timers *timers, Workflow *workflow) {
    if (workflow->timers.hastened)
        return false;
    workflow->timers.hastened = true;
    if (workflow->timers.node.place)
        timers_schedule(timers, workflow, workflow->timers.due_ms);
    return true;
}

void timers_note_sent(Workflow *workflow) {
    workflow->timers.was_pushed = workflow->timers.hastened;
    workflow->timers.hastened = false;
}

void timers_follow_clock(Timers *timers) {
    const Now now = event_now(timers->events);
    if (llabs(now.wall_ms - now.mono_ms - timers->clock_offset_ms) < SECOND_MS)
        return;
    timers->clock_offset_ms = now.wall_ms - now.mono_ms;
    for (size_t slot = 0; slot < registry_count(timers->registry); slot++) {
        Workflow *workflow = registry_workflow(timers->registry, slot);
        if (workflow->spec->trigger->cron && workflow->timers.node.place)
            timers_schedule(timers, workflow, now.mono_ms);
    }
}

uint64_t timers_source_hash(const Timers *timers, const Workflow *workflow) {
    const uint64_t key = fetch_key(workflow->spec);
    return hash_mix(timers->identity, key ? key : hash_fast(str_of(workflow->spec->name), 0));
}

/* Ticks lie on the wall clock, so a restart keeps them. Those of an interval are also ticks of any
 * that divides it. */
int64_t timers_next_tick(const Timers *timers, const Workflow *workflow, int64_t start_ms) {
    const int64_t every_ms = poll_interval_ms(workflow);
    const int64_t phase_ms = (int64_t)(timers_source_hash(timers, workflow) % (uint64_t)every_ms);
    return timing_next_tick(phase_ms - timers->clock_offset_ms, start_ms, now_ms(timers), every_ms);
}

/* Nothing below a timer in its heap is due sooner. */
static void visit_due(const Heap *heap, size_t index, int64_t at_ms, bool streams_too,
                      WaitingPollFn *visit, void *context) {
    if (index >= heap->count || heap->nodes[index]->at > at_ms)
        return;
    const Workflow *workflow = CONTAINER_OF(heap->nodes[index], Workflow, timers.node);
    if (!workflow->tasks.own && (streams_too || trigger_is_polled(workflow->spec->trigger)))
        visit(context, workflow, at_ms - workflow->timers.due_ms);
    visit_due(heap, 2 * index + 1, at_ms, streams_too, visit, context);
    visit_due(heap, 2 * index + 2, at_ms, streams_too, visit, context);
}

void timers_each_due(const PoolLine *line, int64_t at_ms, bool streams_too, WaitingPollFn *visit,
                     void *context) {
    for (size_t i = 0; i < STANDING_COUNT; i++)
        visit_due(&line->timers[i], 0, at_ms, streams_too, visit, context);
}

Stranded timers_why_stranded(const Workflow *workflow) {
    const HeapNode *node = &workflow->timers.node;
    const PoolLine *line = workflow->timers.line;
    return node->place && node->at <= events_last_time(line->events).mono_ms
               ? task_needs_why_unmet(line->fleet, workflow)
               : STRANDED_NOT;
}
