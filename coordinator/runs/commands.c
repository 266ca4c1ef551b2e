/* What an operator can do with a run. */
#include "common/json/json.h"
#include "coordinator/catalog/span.h"
#include "coordinator/runs/archive.h"
#include "coordinator/runs/digest.h"
#include "coordinator/runs/instances.h"
#include "coordinator/runs/queues.h"
#include "coordinator/runs/steps/edits.h"

#include <inttypes.h>

typedef struct {
    Runs *runs;
    const WorkflowSpec *workflow;
    RunRecord *record;
    Now now;
} Order;

static int refuse(const RunRecord *record, const char *rule, Error *err) {
    return error_set(err, ERR_CONFLICT, NULL, "run %" PRIu64 " is %s: %s", record->id,
                     run_state_name(record->state), rule);
}

static void move(const Order *order, RunState state, Str reason) {
    if (run_is_finished(order->record->state))
        archive_remove(order->runs, order->record);
    order->record->orphan = false;
    queues_move(order->runs, order->record, state, reason, order->now);
}

/* The item never passed `where`, its key and its instance id, so the present ones are tried. */
static int restart_bad_item(const Order *order, Error *err) {
    Runs *runs = order->runs;
    RunRecord *record = order->record;
    const Trigger *trigger = order->workflow->trigger;
    if (trigger->changed)
        return refuse(record, "with `changed`, only a poll can judge its item again", err);
    RunPayload payload = run_payload_get(runs->store, record->id, &runs->arena);
    Item item = {0};
    item_judge(trigger->rules, json_parse_own(payload.item, &runs->arena), STR(""), &runs->arena,
               &item, NULL);
    if (item.flags & ITEM_FILTERED) {
        move(order, RUN_CANCELLED, STR("its item does not pass `where`"));
        return 0;
    }
    if (item.error.len)
        return error_set(err, ERR_CONFLICT, "Mend the trigger and reload, or cancel the run.",
                         "run %" PRIu64 " still cannot start: %.*s", record->id,
                         STR_ARG(item.error));
    if (trigger->correlated && !instances_map(runs, order->workflow, &item, record, order->now)) {
        move(order, RUN_CANCELLED, STR("its item matches no instance"));
        return 0;
    }
    payload.instance_id = item.correlation;
    run_payload_put(runs->store, record->id, &payload);
    record->bad_item = false;
    move(order, RUN_PENDING, STR(""));
    return 0;
}

static bool drop_retry_delay(RunRecord *record) {
    bool dropped = false;
    for (size_t i = 0; i < record->step_count; i++) {
        StepState *state = record->steps[i];
        if (state->until_ms && state->phase != PHASE_TIMING) {
            state->until_ms = 0;
            dropped = true;
        }
    }
    return dropped;
}

static int retry(const Order *order, Error *err) {
    RunRecord *record = order->record;
    const Run *run = queues_find_run(order->runs, record->id);
    if (run && run->parked) {
        lanes_hurry(order->runs->lanes, run->member);
        return 0;
    }
    if (record->state != RUN_FAILED && !(record->state == RUN_WAITING && drop_retry_delay(record)))
        return refuse(record, "only a failed run, or one that is due a retry, can be retried", err);
    if (record->bad_item)
        return restart_bad_item(order, err);
    move(order, RUN_PENDING, STR(""));
    return 0;
}

static int replay(const Order *order, Error *err) {
    RunRecord *record = order->record;
    if (!run_is_finished(record->state))
        return refuse(record, "only a finished run can be replayed", err);
    if (record->bad_item)
        return restart_bad_item(order, err);
    run_attachments_clear(order->runs->store, record);
    record->replay++;
    record->step_count = 0;
    record->moves = 0;
    record->unsorted = false;
    move(order, RUN_PENDING, STR(""));
    return 0;
}

/* A flood that is released must not arrive as single messages where a digest was asked for. */
static bool join_digest(const Order *order) {
    Runs *runs = order->runs;
    RunPayload payload = run_payload_get(runs->store, order->record->id, &runs->arena);
    if (!digest_takes(runs, order->workflow, order->record, &payload, order->now))
        return false;
    payload.claim_keys = STR("");
    const uint64_t digest = digest_add(runs, order->workflow, &payload, order->now);
    move(order, RUN_SUCCEEDED,
         arena_printf(&runs->arena, "its item went into the digest of run %" PRIu64, digest));
    return true;
}

static int release(const Order *order, Error *err) {
    RunRecord *record = order->record;
    if (record->state != RUN_HELD)
        return refuse(record, "only a held run can be released", err);
    const bool unsorted = record->unsorted;
    record->unsorted = false;
    if (unsorted && join_digest(order))
        return 0;
    edits_match(record, order->workflow->definition, true, &order->runs->arena);
    move(order, RUN_PENDING, STR(""));
    return 0;
}

static int cancel(const Order *order, Error *err) {
    RunRecord *record = order->record;
    if (record->state == RUN_SUCCEEDED || record->state == RUN_CANCELLED)
        return refuse(record, "only an unfinished or failed run can be cancelled", err);
    digest_seal(order->runs, record, order->now);
    move(order, RUN_CANCELLED, STR("cancelled on request"));
    return 0;
}

int runs_command(Runs *runs, uint64_t run, RunCommand command, Now now, Error *err) {
    static int (*const commands[])(const Order *, Error *) = {
        [RUN_RETRY] = retry,
        [RUN_REPLAY] = replay,
        [RUN_RELEASE] = release,
        [RUN_CANCEL] = cancel,
    };
    arena_reset(&runs->arena);
    RunRecord record;
    if (!queues_load(runs, run, &runs->arena, &record))
        return error_set(err, ERR_NOT_FOUND, "Finished runs are kept for keep_runs.",
                         "there is no run %" PRIu64, run);
    const Order order = {.runs = runs,
                         .workflow = span_first(runs->catalog, record.workflow.data),
                         .record = &record,
                         .now = now};
    if (!order.workflow && command != RUN_CANCEL)
        return error_set(err, ERR_CONFLICT, "Put the workflow back and reload, or cancel the run.",
                         "run %" PRIu64 " belongs to \"%s\", which is no longer in the config", run,
                         record.workflow.data);
    return commands[command](&order, err);
}
