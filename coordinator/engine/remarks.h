/* What a workflow that works may still have to tell a person: its warnings, a new address, deferred
 * items that keep growing, missed items and gaps. The last three need attention, and alert. */
#pragma once

#include "coordinator/engine/parts.h"

/* A workflow counts in the meters from the first of these to the second. */
void remarks_add(const Parts *parts, Workflow *workflow);
void remarks_remove(const Parts *parts, Workflow *workflow);
/* Adds what the workflow counts for to other meters. */
void remarks_count(const Workflow *workflow, Meters *meters);
/* Whether it counts for this kind: deferred, missed, gap or stranded. */
bool remarks_has(const Workflow *workflow, AttentionKind kind);
/* Before the first is added: an earlier engine may have left its counts. */
void remarks_clear_meters(Meters *meters);

void remarks_note_poll(const Parts *parts, Workflow *workflow, const End *end,
                       const ReadCounts *counts);
/* Replaces the warnings, and logs them if they differ. lines come from outside. */
void remarks_set_warnings(const Parts *parts, Workflow *workflow, Str lines);
/* which begins the sentence "… are missed". */
void remarks_miss(const Parts *parts, Workflow *workflow, size_t count, const char *which);

/* A person has seen the missed items and the gap, which need no more attention. */
void remarks_acknowledge(const Parts *parts, Workflow *workflow);
/* Before the subscription is ended. */
void remarks_reset(const Parts *parts, Workflow *workflow);
/* Once a second: lets old remarks lapse, for a slice of the workflows. */
void remarks_check(const Parts *parts);

/* Sets warnings, deferred, missed and moved_to. */
void remarks_describe(const Workflow *workflow, Value *map, Arena *arena);
