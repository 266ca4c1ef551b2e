/* Decides which poll or stream goes next, and which must give way for it. */
#pragma once

#include "coordinator/engine/tasks.h"

typedef struct Starts Starts;

/* Opens a task for a workflow that is due. */
typedef void TaskDueFn(void *context, Workflow *workflow);

/* Free the result. */
Starts *starts_new(Events *events, PoolLine *lines, Timers *timers, Tasks *tasks, TaskDueFn *on_due,
                   void *context);
/* Starts what is due, and gives the time at which more is. Comes first in its event, as a task that
 * wakes may scan the store. */
int64_t starts_tick(Starts *starts);
