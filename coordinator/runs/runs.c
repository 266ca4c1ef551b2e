#include "coordinator/runs/runs.h"

#include "coordinator/runs/archive.h"
#include "coordinator/runs/carry.h"
#include "coordinator/runs/damage.h"
#include "coordinator/runs/digest.h"
#include "coordinator/runs/expiry.h"
#include "coordinator/runs/instances.h"
#include "coordinator/runs/prefixes.h"
#include "coordinator/runs/queues.h"
#include "coordinator/runs/review.h"
#include "coordinator/runs/steps/edits.h"
#include "coordinator/runs/steps/walk.h"
#include "coordinator/store/steady.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    /* Work is counted in steps and in the bytes that were parsed for them, which bounds a batch. It
     * is also timed, as no count tells what an expression costs. */
    WORK_PER_TICK = 128,
    BYTES_PER_WORK = 4 * KIB,
    TIMERS_PER_TICK = 1024,
    /* A ticket is the run's id followed by a counter, so that a late answer fits no later action.
     */
    TICKET_COUNTER_BITS = 16,
};

#define PATIENCE_CHECK_MS (10 * MINUTE_MS)

static const char *const state_names[RUN_STATE_COUNT] = {
    [RUN_PENDING] = "pending",     [RUN_RUNNING] = "running",     [RUN_WAITING] = "waiting",
    [RUN_HELD] = "held",           [RUN_SUCCEEDED] = "succeeded", [RUN_FAILED] = "failed",
    [RUN_CANCELLED] = "cancelled",
};

const char *run_state_name(RunState state) {
    return state_names[state];
}

bool run_state_parse(Str name, RunState *out) {
    for (int state = 0; state < RUN_STATE_COUNT; state++) {
        if (str_is_nocase(name, state_names[state])) {
            *out = (RunState)state;
            return true;
        }
    }
    return false;
}

typedef struct {
    Runs *runs;
    Now now;
} Loading;

static bool load_run(void *context, Str key, Str value) {
    const Loading *loading = context;
    Runs *runs = loading->runs;
    arena_reset(&runs->arena);
    RunRecord record;
    const uint64_t id = key_read_u64(key, key.len - sizeof id);
    if (!run_record_decode(id, value, &runs->arena, &record) || run_is_finished(record.state)) {
        store_report_damage(runs->store, "an unfinished run");
        return false;
    }
    Queue *queue = queues_admit(runs, &record, loading->now)->queue;
    const bool begun = record.step_count > 0 || record.gathering;
    if (!queue->workflow || record.orphan || (begun && record.edit_hash != queue->edit_hash))
        review_queue(runs, queue);
    /* Creating a run does not store the counts, so the highest id may be this one. */
    if (id > runs->counts.last_id)
        runs->counts.last_id = id;
    return true;
}

Runs *runs_new(Store *store, const Catalog *catalog, RunsHandler handler, Now now) {
    Runs *runs = mem_alloc(sizeof *runs);
    runs->store = store;
    runs->catalog = catalog;
    runs->config = catalog_config(catalog);
    runs->handler = handler;
    runs->tickets = (uint64_t)now.mono_ms;
    runs->changes.last = (uint64_t)now.mono_ms << TICKET_COUNTER_BITS;
    runs->run_expiry.next_ms = runs->instance_expiry.next_ms = now.mono_ms;
    runs->lanes = lanes_new(store, runs->config, handler.performer, now);
    archive_load_counts(runs);
    prefixes_load(runs);
    const Key prefix = run_record_prefix(false);
    store_scan(store, key_str(&prefix), STR(""), load_run, &(Loading){runs, now});
    return runs;
}

void runs_destroy(Runs **runs) {
    if (!*runs)
        return;
    queues_free(*runs);
    instances_free(*runs);
    prefixes_free(*runs);
    lanes_destroy(&(*runs)->lanes);
    throttle_free(&(*runs)->throttle);
    arena_free(&(*runs)->arena);
    free(*runs);
    *runs = NULL;
}

Lanes *runs_lanes(const Runs *runs) {
    return runs->lanes;
}

static void rebind(Runs *runs, Queue *queue) {
    const bool was_there = queue->workflow != NULL;
    const uint64_t edit_hash = queue->edit_hash;
    queues_bind(runs, queue);
    if (!was_there || !queue->workflow || queue->edit_hash != edit_hash)
        review_queue(runs, queue);
}

void runs_note_change(Runs *runs, const WorkflowSpec *workflow) {
    const char *const names[] = {workflow->name, workflow->definition->name};
    for (size_t i = 0; runs->queues && i < COUNT_OF(names); i++) {
        Queue *queue = queues_find(runs, str_of(names[i]));
        if (queue)
            rebind(runs, queue);
    }
}

void runs_configure(Runs *runs, Now now) {
    runs->config = catalog_config(runs->catalog);
    prefixes_configure(runs);
    lanes_configure(runs->lanes, runs->config, now);
    runs->run_expiry.next_ms = runs->instance_expiry.next_ms = now.mono_ms;
    for (Queue *queue = runs->queues; queue; queue = queue->hh.next)
        rebind(runs, queue);
    review_some(runs, now);
}

/* The record goes to the store only if it holds a decision: after a crash, a run that has none
 * starts again and arrives at the same action. */
static void keep_running(Runs *runs, Run *run, Walk *walk) {
    RunRecord *record = walk->context.record;
    queues_start(runs, run);
    record->state = RUN_RUNNING;
    record->changed_ms = walk->context.now.wall_ms;
    buf_clear(&run->record);
    run_record_encode(record, &run->record);
    if (walk->dirty) {
        run_record_put(runs->store, record);
        store_require_sync(runs->store);
    }
}

static void send_action(Runs *runs, Run *run, Walk *walk) {
    run->ticket = run->id << TICKET_COUNTER_BITS | (runs->tickets++ % (1U << TICKET_COUNTER_BITS));
    walk->action.ticket = run->ticket;
    runs->handler.performer.perform(runs->handler.performer.context, &walk->action);
}

static void conclude(Runs *runs, Run *run, Walk *walk, Flow flow) {
    static const RunState states[] = {
        [FLOW_NEXT] = RUN_SUCCEEDED, [FLOW_WAIT] = RUN_WAITING,    [FLOW_YIELD] = RUN_PENDING,
        [FLOW_FAIL] = RUN_FAILED,    [FLOW_CLOSE] = RUN_SUCCEEDED,
    };
    RunRecord *record = walk->context.record;
    /* Its steps have seen null in place of its data. The next tick drops it. */
    if (store_has_damaged_run(runs->store, record->id)) {
        walk->work += WORK_PER_TICK;
        return;
    }
    if (flow == FLOW_ACT || flow == FLOW_QUEUE) {
        keep_running(runs, run, walk);
        if (flow == FLOW_ACT)
            send_action(runs, run, walk);
        return;
    }
    if (flow == FLOW_CLOSE && record->instance)
        instances_close(runs, record->instance, record->id,
                        arena_printf(&runs->arena, "run %" PRIu64 " closed its instance", run->id),
                        walk->context.now);
    record->state = states[flow];
    if (record->state == RUN_SUCCEEDED)
        record->layout = STR("");
    queues_save(runs, record, walk->context.now);
}

/* Takes run as far as it goes at once, after outcome if there is one. With a refusal, its step
 * gives up. Gives the work done. */
static size_t take_turn(Runs *runs, Run *run, const Outcome *outcome, const char *refusal,
                        Now now) {
    const int64_t began_us = work_clock_us();
    arena_reset(&runs->arena);
    RunRecord record;
    if (!queues_load(runs, run->id, &runs->arena, &record))
        return WORK_PER_TICK;
    const WorkflowSpec *workflow = run->queue->workflow;
    const char *definition = workflow ? workflow->definition->name : "";
    Walk walk = {.context = {.runs = runs,
                             .workflow = workflow,
                             .record = &record,
                             .inputs = run->inputs,
                             .arena = &runs->arena,
                             .now = now},
                 .run = run,
                 .refusal = refusal,
                 .began_us = began_us,
                 /* Outcomes come unasked and many at a time, so costly steps go back in line. */
                 .must_yield = outcome && throttle_is_costly(&runs->throttle, definition)};
    run->inputs = NULL;
    if (outcome)
        walk_answer(&walk, outcome);
    if (!workflow)
        review_hold_removed(runs, &record, now);
    else if (edits_match(&record, workflow->definition, false, &runs->arena) == EDIT_MOVED)
        review_hold_moved(runs, &record, now);
    else
        conclude(runs, run, &walk, walk_run(&walk));

    /* Parsing the item and the list again for each element would make a long loop quadratic. */
    Inputs *inputs = walk.context.inputs;
    const size_t work = 1 + walk.work + inputs_weight(inputs) / BYTES_PER_WORK;
    run = walk.in_loop && record.state <= RUN_RUNNING ? queues_find_run(runs, record.id) : NULL;
    if (run && (run->ticket || run->state == RUN_PENDING) && inputs && inputs_worth_keeping(inputs))
        run->inputs = inputs;
    else
        inputs_destroy(&inputs);
    throttle_note(&runs->throttle, definition, began_us, now.mono_ms);
    return work;
}

void runs_outcome(Runs *runs, uint64_t ticket, const Outcome *outcome, Now now) {
    Run *run = queues_find_run(runs, ticket >> TICKET_COUNTER_BITS);
    if (!run || run->ticket != ticket)
        return;
    run->ticket = 0;
    take_turn(runs, run, outcome, NULL, now);
}

/* A step has been in line for three days. It fails only if that is the receiver's doing. */
static size_t check_patience(Runs *runs, Run *run, Now now) {
    heap_set(&runs->timers, &run->node, now.mono_ms + PATIENCE_CHECK_MS);
    const char *refusal = lanes_refusal(run->member, steady_earliest(runs->store, now));
    return refusal ? TIMERS_PER_TICK / WORK_PER_TICK * take_turn(runs, run, NULL, refusal, now) : 1;
}

/* Gives the work done. */
static size_t fire_timer(Runs *runs, Run *run, Now now) {
    if (run->parked)
        return check_patience(runs, run, now);
    if (run->state == RUN_WAITING && run->queue->gathering != run) {
        queues_wake(runs, run);
        return 1;
    }
    arena_reset(&runs->arena);
    RunRecord record;
    if (!queues_load(runs, run->id, &runs->arena, &record))
        return TIMERS_PER_TICK;
    const size_t work = TIMERS_PER_TICK / WORK_PER_TICK + (size_t)record.attachments;
    if (record.gathering) {
        digest_seal(runs, &record, now);
        queues_move(runs, &record, RUN_PENDING, STR(""), now);
    } else {
        record.orphan = false;
        queues_move(runs, &record, RUN_CANCELLED, STR("its workflow has been gone for keep_runs"),
                    now);
    }
    return work;
}

static Run *first_due(const Runs *runs, Now now) {
    HeapNode *first = heap_first(&runs->timers);
    return first && first->at <= now.mono_ms ? CONTAINER_OF(first, Run, node) : NULL;
}

/* During a review, a later run would overtake the earlier ones that have left the line for it. */
static Run *next_in_lane(Runs *runs, Now now) {
    Run *run = runs->reviewing ? NULL : queues_find_run(runs, lanes_next(runs->lanes, now));
    /* A lane that has gone down calls in those that were due a retry. */
    if (run && run->state == RUN_WAITING && !run->parked)
        run->woken = true;
    return run;
}

static int64_t next_work_ms(const Runs *runs, Now now) {
    if (store_failure(runs->store))
        return NEVER_MS;
    if (runs->ready || runs->reviewing || runs_are_carrying(runs) || prefixes_have_work(runs))
        return now.mono_ms;
    int64_t next_ms = int64_min(heap_first_at(&runs->timers), lanes_next_ms(runs->lanes));
    if (runs->resting)
        next_ms = int64_min(next_ms, runs->throttle.rest_until_ms);
    next_ms =
        int64_min(next_ms, int64_min(runs->run_expiry.next_ms, runs->instance_expiry.next_ms));
    return int64_max(next_ms, now.mono_ms);
}

static void take_turns(Runs *runs, Run *(*next)(Runs *runs, Now now), Now now) {
    Run *run = next(runs, now);
    const int64_t began_us = run ? work_clock_us() : 0;
    for (size_t work = 0; run; run = next(runs, now)) {
        work += take_turn(runs, run, NULL, NULL, now);
        if (work >= WORK_PER_TICK || work_clock_us() - began_us > SLICE_US)
            return;
    }
}

int64_t runs_tick(Runs *runs, Now now) {
    /* The sweeps scan the store, so they come before anything else writes to it. */
    prefixes_work(runs);
    expiry_sweep(runs, EXPIRY_OF_RUNS, archive_expire, now);
    expiry_sweep(runs, EXPIRY_OF_INSTANCES, instances_expire, now);
    runs_carry_some(runs, now);
    if (damage_drop_runs(runs, now))
        return now.mono_ms;
    if (store_room(runs->store) == STORE_ROOM_EXHAUSTED)
        return runs->run_expiry.next_ms;
    review_some(runs, now);
    Run *run = NULL;
    for (size_t work = 0; work < TIMERS_PER_TICK && (run = first_due(runs, now));)
        work += fire_timer(runs, run, now);
    take_turns(runs, queues_next, now);
    take_turns(runs, next_in_lane, now);
    return next_work_ms(runs, now);
}

RunCounts runs_counts(const Runs *runs) {
    return runs->counts;
}

RunCounts runs_counts_under(const Runs *runs, const char *prefix) {
    RunCounts counts = {0};
    const size_t len = strlen(prefix);
    for (size_t i = 0; i < runs->index.count; i++) {
        const RunIndexEntry *entry = &runs->index.entries[i];
        if (entry->run && strncmp(entry->run->queue->name, prefix, len) == 0)
            counts.by_state[entry->state]++;
    }
    prefixes_count(runs, prefix, &counts);
    return counts;
}

size_t runs_held(const Runs *runs, const char *workflow) {
    const Queue *queue = queues_find(runs, str_of(workflow));
    return queue ? queue->held : 0;
}
