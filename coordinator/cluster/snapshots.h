/* A copy of the store in the database: the files of a checkpoint, in parts. It lets an empty node
 * start, and the journal before it go. Memory holds one part at a time. */
#pragma once

#include "coordinator/cluster/folder.h"
#include "coordinator/cluster/tables.h"
#include "coordinator/store/disk.h"

typedef struct {
    uint64_t id, parts, bytes;
    uint64_t seq, newest;   /* it holds all groups up to seq, and nothing after newest */
    uint64_t journal_bytes; /* of the groups up to seq, since the snapshot before */
    bool founds;            /* the cluster: each part then renews the lease */
} Snapshot;

/* Whether the journal, or a snapshot of a store that has since shrunk, takes too much room. */
bool snapshots_are_due(const LeaseRow *lease, uint64_t store_bytes);
/* Checkpoints the disk and sends it, filling in id, parts and bytes. ERR_INVALID if the disk is
 * damaged: such a snapshot would replace the last sound copy. */
int snapshots_upload(Tables *tables, uint64_t term, Disk *disk, const NodeFolder *folder,
                     Snapshot *snapshot, Error *err);
/* Makes it the one that nodes start from. The journal must have taken all that it holds. */
int snapshots_publish(Tables *tables, uint64_t term, const Snapshot *snapshot, Error *err);
/* Deletes the other snapshots and the groups before the published one, and frees their room. */
int snapshots_trim(Tables *tables, uint64_t term, Error *err);
/* Makes the lease's snapshot the folder's store, which must be missing. */
int snapshots_download(Tables *tables, const LeaseRow *lease, const NodeFolder *folder, Error *err);
