/* What a cluster's node does with its disk. Its durable log is the journal, not RocksDB's own. */
#pragma once

#include "coordinator/store/disk.h"

#include <limits.h>

/* Writes that skip RocksDB's log are gone when the store is opened again, unless it was flushed.
 * No write may go to the log after one of them. */
void replica_skip_log(Disk *disk, bool skip);
/* Hands the log to the kernel, without a sync, so that it outlasts the process. */
int replica_write_log(Disk *disk, Error *err);

/* These three block, and may run on any thread. */
int replica_flush(Disk *disk, Error *err);
void replica_compact(Disk *disk);
/* Makes directory, which must be missing, a store of its own: links to the disk's files. */
int replica_checkpoint(Disk *disk, const char *directory, Error *err);
/* Reads all of a checkpoint: ERR_INVALID if it is damaged. Calls go_on every few MiB, and gives up
 * if that fails. */
int replica_check(const char *directory, int (*go_on)(void *context, Error *err), void *context,
                  Error *err);

/* Where a data folder keeps its store. */
void replica_path(const char *data_dir, char out[PATH_MAX]);
