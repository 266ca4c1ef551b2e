/* Instances: the stored context that the items with one correlation id share. */
#pragma once

#include "coordinator/runs/state.h"

/* Applies the workflow's `onMatch` to item, and notes the instance in record. Gives false if the
 * item is to be dropped. */
bool instances_map(Runs *runs, const WorkflowSpec *workflow, const Item *item, RunRecord *record,
                   Now now);
/* Ends the instance, and cancels its unfinished runs whose ids are below before_run. */
void instances_close(Runs *runs, uint64_t serial, uint64_t before_run, Str reason, Now now);
/* Gives {id, data, previous, updates}, also for a while after the instance has ended; then NULL. */
Value *instances_context(Runs *runs, uint64_t serial, Arena *arena);
/* Empty if there is no such instance. */
Str instances_name_of(Runs *runs, uint64_t serial, Arena *arena);
/* What the keys of the list of all instances start with; each goes on with a serial. */
Key instances_list_key(void);
/* An ExpireFn. */
void instances_expire(Runs *runs, uint64_t serial, Now now);

/* Gives the instances of one name to another, or erases them if that is empty. Scans the store. */
void instances_carry(Runs *runs, Str from, Str to);
/* Erases an instance if it has ended and no unfinished run needs it. serial may be 0. */
void instances_erase_ended(Runs *runs, uint64_t serial);

/* Memory knows the unfinished runs of each instance. */
void instances_join(Runs *runs, Run *run, uint64_t serial);
void instances_leave(Runs *runs, Run *run, Now now);
/* Those of them that are active; see order.h. The run must have an instance. */
Heap *instances_active(const Run *run);
/* Changes whenever the run's instance takes an item. */
uint64_t instances_version(const Run *run);
void instances_free(Runs *runs);
