/* Makes the diffs of changed lists on a thread of their own. */
#include "coordinator/server/server_private.h"

#include <stdlib.h>

/* Beyond this the loop makes them itself, and so reads no more pages than can be compared. */
enum { MAX_WAITING_BYTES = 256 * MIB };

typedef struct {
    Server *server;
    DiffWork *work;
} QueuedDiff;

static void make(void *context) {
    diff_work_do(((QueuedDiff *)context)->work);
}

static void on_made(void *context) {
    QueuedDiff *queued = context;
    queued->server->diff_bytes -= change_report_bytes(queued->work->report);
    diff_work_finish(queued->work, clock_now());
    free(queued);
}

bool server_offload_diff(void *context, DiffWork *work) {
    Server *server = context;
    if (server->diff_bytes > MAX_WAITING_BYTES)
        return false;
    server->diff_bytes += change_report_bytes(work->report);
    QueuedDiff *queued = mem_alloc(sizeof *queued);
    *queued = (QueuedDiff){server, work};
    pool_submit(server->diff_pool, make, on_made, queued);
    return true;
}
