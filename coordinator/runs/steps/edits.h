/* Matches the steps that a run has reached with its workflow's present definition. */
#pragma once

#include "coordinator/runs/run_record.h"

typedef enum {
    EDIT_NONE,
    EDIT_MATCHED,     /* record now follows the definition */
    EDIT_RESCHEDULED, /* the same, and the step that it was waiting in is gone */
    EDIT_MOVED,       /* finished, unnamed steps have moved; record is unchanged */
} EditVerdict;

/* A step's id, else its position below parent, which is empty at the top. */
Str edits_step_name(const Step *step, Str parent, size_t index, Arena *arena);
/* Of a step with all that it contains. */
uint64_t edits_step_hash(const Step *step);

/* With follow_moves, a finished step that has moved is known again by what it says, and the verdict
 * is never EDIT_MOVED. */
EditVerdict edits_match(RunRecord *record, const Definition *definition, bool follow_moves,
                        Arena *arena);
