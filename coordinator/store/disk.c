/* Opens the store, checks its format, and syncs it. */
#include "coordinator/store/disk.h"

#include "common/base/clock.h"
#include "common/base/pool.h"
#include "coordinator/store/inspect.h"
#include "coordinator/store/lineage.h"
#include "coordinator/store/losses.h"
#include "coordinator/store/reclaim.h"
#include "coordinator/store/record.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct Disk {
    Rocks rocks;
    Store *store;
    Pool *writer;
    Reclaimer *reclaimer;
    DiskSyncedFn *synced;
    void *context;
    /* The sync under way. The writer thread owns what follows syncing until it is done. */
    bool syncing;
    Witness witness;
    LogMark mark;
    uint64_t position;
    Error error;
    int64_t took_us;
};

static void sync_log(void *context) {
    Disk *disk = context;
    const int64_t start_us = clock_mono_us();
    char *problem = NULL;
    rocksdb_flush_wal(disk->rocks.db, true, &problem);
    if (rocks_check(problem, "sync the store", &disk->error) == 0)
        witness_write(&disk->witness, disk->mark);
    disk->took_us = clock_mono_us() - start_us;
}

static void sync_now(Disk *disk) {
    disk->mark = disk->rocks.mark;
    sync_log(disk);
}

static int commit_now(Disk *disk, Error *err) {
    store_commit(disk->store);
    sync_now(disk);
    const Error *failure = disk->error.code ? &disk->error : store_failure(disk->store);
    if (failure)
        *err = *failure;
    return failure ? err->code : 0;
}

static void after_sync(void *context) {
    Disk *disk = context;
    disk->syncing = false;
    if (disk->error.code)
        store_break(disk->store, &disk->error);
    store_note_synced(disk->store, disk->position);
    if (disk->synced)
        disk->synced(disk->context, disk->took_us);
}

void disk_sync(Disk *disk, bool everything) {
    const uint64_t position = store_committed_position(disk->store);
    const bool wanted =
        position > store_synced_position(disk->store) || (everything && disk->rocks.unsynced);
    if (disk->syncing || !wanted || store_failure(disk->store))
        return;
    disk->syncing = true;
    disk->position = position;
    disk->mark = disk->rocks.mark;
    disk->rocks.unsynced = false;
    pool_submit(disk->writer, sync_log, after_sync, disk);
}

int disk_check_format(Store *store, const char *data_dir, Error *err) {
    const Key key = key_of_meta("format");
    CLEANUP(arena_free) Arena arena = {0};
    RecordReader stored = {0};
    store_get(store, key_str(&key), &arena, &stored.rest);
    const uint64_t format = record_added_uint(&stored, STORE_FORMAT);
    if (format <= STORE_FORMAT)
        return 0;
    return error_set(err, ERR_INVALID, "Run the version of Picket that wrote it, or later.",
                     "the store in %s has format %" PRIu64
                     ", and this Picket reads up to format %d",
                     data_dir, format, STORE_FORMAT);
}

/* Format 2 adds tables, and fields that read as their defaults from a record of format 1. So the
 * number is all that a migration changes. Writing it each time proves that the disk takes writes.
 */
static int settle_format(Disk *disk, const char *data_dir, bool log_cut, Error *err) {
    if (disk_check_format(disk->store, data_dir, err) < 0)
        return err->code;
    CLEANUP(buf_free) Buf record = {0};
    record_add_uint(&record, STORE_FORMAT);
    const Key key = key_of_meta("format");
    store_put(disk->store, key_str(&key), buf_str(&record));
    if (log_cut) {
        const Now now = clock_now();
        losses_add(disk->store, NULL,
                   "the very end of the store's log is cut off, so its last writes are lost", now);
        lineage_restore(disk->store, RESTORE_LOG_CUT, now.wall_ms, now);
    }
    return commit_now(disk, err);
}

/* An empty file among RocksDB's carries each level of care to the next opening. */
enum { CARE_PATH_SIZE = PATH_MAX + 32 };

static void care_path(const char *folder, RocksCare care, char out[CARE_PATH_SIZE]) {
    (void)snprintf(out, CARE_PATH_SIZE, "%s/%s", folder,
                   care == ROCKS_CARE_LEAVE_BLOBS ? "LEAVE-BLOBS" : "NEEDS-REPAIR");
}

static RocksCare take_care(const char *folder) {
    char path[CARE_PATH_SIZE];
    care_path(folder, ROCKS_CARE_NO_COMPACTION, path);
    if (access(path, F_OK) == 0)
        return ROCKS_CARE_NO_COMPACTION;
    care_path(folder, ROCKS_CARE_LEAVE_BLOBS, path);
    return unlink(path) == 0 ? ROCKS_CARE_LEAVE_BLOBS : ROCKS_CARE_NONE;
}

static bool has_met_damage(const Disk *disk) {
    return disk->rocks.write_met_damage || disk->error.code == ERR_INVALID;
}

static void ask_for_care(const Disk *disk) {
    char path[CARE_PATH_SIZE];
    care_path(disk->witness.folder,
              disk->rocks.care ? ROCKS_CARE_NO_COMPACTION : ROCKS_CARE_LEAVE_BLOBS, path);
    const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (fd >= 0)
        close(fd);
}

bool disk_needs_repair(const Disk *disk) {
    return disk->rocks.care == ROCKS_CARE_NO_COMPACTION;
}

static int open_once(const char *data_dir, Disk **out, bool *met_damage, Error *err) {
    char path[PATH_MAX];
    rocks_path(data_dir, path);
    bool log_cut = false;
    if (inspect_files(path, &log_cut, err) < 0)
        return err->code;
    Disk *disk = mem_alloc(sizeof *disk);
    if (rocks_open(&disk->rocks, path, take_care(path), err) < 0) {
        free(disk);
        return err->code;
    }
    witness_open(&disk->witness, path);
    disk->store = store_new(&rocks_backend, &disk->rocks);
    if (settle_format(disk, data_dir, log_cut, err) < 0) {
        *met_damage = has_met_damage(disk);
        disk_close(&disk);
        return err->code;
    }
    *out = disk;
    return 0;
}

/* A compaction can begin, and meet damage, before the first write. */
int disk_open(const char *data_dir, Disk **out, Error *err) {
    for (RocksCare care = ROCKS_CARE_NONE;; care++) {
        bool met_damage = false;
        const int status = open_once(data_dir, out, &met_damage, err);
        if (!met_damage || care == ROCKS_CARE_NO_COMPACTION)
            return status;
    }
}

void disk_attach(Disk *disk, struct event_base *base, DiskSyncedFn *synced, void *context) {
    /* This thread would otherwise count every comparison of two keys. */
    rocksdb_set_perf_level(rocksdb_disable);
    disk->writer = pool_new(base, 1);
    disk->reclaimer = reclaimer_new(base, &disk->rocks);
    disk->synced = synced;
    disk->context = context;
}

void disk_close(Disk **disk) {
    Disk *self = *disk;
    if (!self)
        return;
    self->synced = NULL;
    if (self->writer)
        pool_destroy(&self->writer);
    reclaimer_destroy(&self->reclaimer);
    if (!store_failure(self->store))
        sync_now(self);
    if (has_met_damage(self))
        ask_for_care(self);
    witness_close(&self->witness);
    store_destroy(&self->store);
    rocks_close(&self->rocks);
    free(self);
    *disk = NULL;
}

int disk_finish(Disk **disk, Error *err) {
    const int status = commit_now(*disk, err);
    disk_close(disk);
    return status;
}

Store *disk_store(Disk *disk) {
    return disk->store;
}

Rocks *disk_rocks(Disk *disk) {
    return &disk->rocks;
}

void disk_reclaim(Disk *disk, uint64_t store_bytes, const Room *room, int64_t now_ms) {
    reclaimer_tend(disk->reclaimer, store_freed_bytes(disk->store), store_bytes, room, now_ms);
    store_set_freed_limit(disk->store, reclaimer_freed_limit(disk->reclaimer, room));
}

uint64_t disk_size(const char *data_dir) {
    char path[PATH_MAX];
    rocks_path(data_dir, path);
    return rocks_file_bytes(path, "*");
}
