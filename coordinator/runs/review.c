#include "coordinator/runs/review.h"

#include "common/base/log.h"
#include "coordinator/runs/digest.h"
#include "coordinator/runs/queues.h"
#include "coordinator/runs/steps/edits.h"

#include <inttypes.h>

enum { RUNS_PER_SLICE = 512, ENTRIES_PER_SLICE = 64 * KIB };

/* The log names the first run that is held, since there may be thousands. */
static void hold(Runs *runs, RunRecord *record, Str reason, Str hint, Now now) {
    if (runs_held(runs, record->workflow.data) == 0)
        log_warn(record->workflow.data, "run %" PRIu64 " is held, as others may be: %s", record->id,
                 reason.data);
    record->state = RUN_HELD;
    record->reason = reason;
    record->hint = hint;
    queues_save(runs, record, now);
}

void review_hold_removed(Runs *runs, RunRecord *record, Now now) {
    digest_seal(runs, record, now);
    record->orphan = true;
    hold(runs, record, STR("its workflow was removed from the config"),
         STR("Put the workflow back and release the run, or cancel it."), now);
}

void review_hold_moved(Runs *runs, RunRecord *record, Now now) {
    hold(runs, record, STR("an edit moved steps that it has finished and that have no id"),
         STR("Release it to go on without repeating them, or cancel it. A step with an id may "
             "move freely."),
         now);
}

/* A run that waits in a lane goes on, as the edit may have given its step another. */
static void review_steps(Runs *runs, RunRecord *record, const Definition *definition, Now now) {
    const EditVerdict verdict = edits_match(record, definition, false, &runs->arena);
    if (verdict == EDIT_MOVED)
        review_hold_moved(runs, record, now);
    else if (verdict == EDIT_RESCHEDULED || (verdict == EDIT_MATCHED && record->place.parked))
        queues_move(runs, record, RUN_PENDING, STR(""), now);
    else if (verdict == EDIT_MATCHED)
        run_record_put(runs->store, record);
}

/* A running run is matched with an edit when its action has been answered, and a held one when it
 * is released. */
static void review_run(Runs *runs, Run *run, Now now) {
    arena_reset(&runs->arena);
    RunRecord record;
    if (!queues_load(runs, run->id, &runs->arena, &record))
        return;
    const WorkflowSpec *workflow = run->queue->workflow;
    queues_line_up(runs, run);
    if (!workflow && record.orphan) {
        queues_set_timer(runs, run, &record, now);
    } else if (!workflow) {
        review_hold_removed(runs, &record, now);
    } else if (record.orphan) {
        record.orphan = false;
        queues_move(runs, &record, RUN_HELD,
                    STR("its workflow was removed from the config, and is back"), now);
    } else if (record.gathering) {
        if (record.edit_hash != workflow->definition->edit_hash)
            digest_reschedule(runs, &record, workflow->definition, now);
    } else if (record.step_count > 0 && (run->state == RUN_WAITING || run->state == RUN_PENDING)) {
        review_steps(runs, &record, workflow->definition, now);
    }
}

void review_queue(Runs *runs, Queue *queue) {
    queue->stale = true;
    runs->reviewing = true;
    runs->review_from = 0;
}

/* A review finishes no run, so the index stays as it is. */
void review_some(Runs *runs, Now now) {
    if (!runs->reviewing)
        return;
    const RunIndex *index = &runs->index;
    size_t at = run_index_seek(index, runs->review_from);
    const size_t end = at + ENTRIES_PER_SLICE;
    for (size_t reviewed = 0; at < index->count; at++) {
        if (reviewed == RUNS_PER_SLICE || at == end) {
            runs->review_from = index->entries[at].id;
            return;
        }
        Run *run = index->entries[at].run;
        if (run && run->queue->stale) {
            review_run(runs, run, now);
            reviewed++;
        }
    }
    for (Queue *queue = runs->queues; queue; queue = queue->hh.next)
        queue->stale = false;
    runs->reviewing = false;
}
