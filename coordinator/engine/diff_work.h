/* The diff of a changed list, on its way from the engine to a thread of the edge and back. The poll
 * waits for it with nothing written, as if its end had not come yet. */
#pragma once

#include "coordinator/gate/change_report.h"

#include <stdatomic.h>

typedef struct {
    ChangeReport *report;
    _Atomic(struct ReadTask *) read; /* NULL once that is cancelled, or its engine is gone */
} DiffWork;

/* False if the edge has no room for it. Otherwise it owns work, calls diff_work_do on any thread,
 * and later diff_work_finish on the loop. */
typedef bool DiffOffloadFn(void *context, DiffWork *work);

static inline void diff_work_do(DiffWork *work) {
    if (work->read)
        change_report_write(work->report);
}

/* Ends the poll in an event of its own, if it still waits, and frees work. */
void diff_work_finish(DiffWork *work, Now now);
