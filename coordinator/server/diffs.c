/* Makes the diffs of changed lists on a thread of their own. Each begins once the run of the last
 * is stored, so the loop has a pass between any two of those large batches. */
#include "coordinator/server/server_private.h"

#include <stdlib.h>
#include <utlist.h>

/* Beyond this the loop makes them itself, and so reads no more pages than can be compared. */
enum { MAX_WAITING_BYTES = 256 * MIB };

struct QueuedDiff {
    Server *server;
    DiffWork *work;
    QueuedDiff *prev, *next;
};

static void make(void *context) {
    diff_work_do(((QueuedDiff *)context)->work);
}

static void finish_first(Server *server) {
    QueuedDiff *first = server->diffs;
    DL_DELETE(server->diffs, first);
    server->diff_bytes -= change_report_bytes(first->work->report);
    diff_work_finish(first->work, clock_now());
    free(first);
}

static void on_made(void *context) {
    Server *server = ((QueuedDiff *)context)->server;
    do
        finish_first(server);
    while (server->diffs && !server->diffs->work->read);
    if (server->diffs)
        pool_submit(server->diff_pool, make, on_made, server->diffs);
}

bool server_offload_diff(void *context, DiffWork *work) {
    Server *server = context;
    if (server->diff_bytes > MAX_WAITING_BYTES)
        return false;
    server->diff_bytes += change_report_bytes(work->report);
    QueuedDiff *queued = mem_alloc(sizeof *queued);
    *queued = (QueuedDiff){.server = server, .work = work};
    DL_APPEND(server->diffs, queued);
    if (server->diffs == queued)
        pool_submit(server->diff_pool, make, on_made, queued);
    return true;
}
