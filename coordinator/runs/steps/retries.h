/* The attempts at a step: what is kept of them, and when the next one comes. */
#pragma once

#include "coordinator/runs/run_record.h"

enum { RETRY_NEVER = -1, RETRY_IN_LINE = -2 };

/* Gives the delay before the next attempt, or one of the above, and spends a retry if that takes
 * one. held_ms is what lanes_answer gave. */
int64_t retries_plan(const Step *step, StepState *state, const LanePlace *place,
                     const Outcome *outcome, int64_t held_ms, int64_t now_ms);

/* Adds the attempt that has just ended, with the step's error, to the last ten. */
void retries_note_attempt(StepState *state, uint32_t status, int64_t now_ms, Arena *arena);
/* Gives [{at, status, error}], oldest first. */
const Value *retries_describe(const StepState *state, Arena *arena);
