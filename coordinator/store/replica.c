#include "coordinator/store/replica.h"

#include "coordinator/store/rocks.h"

void replica_skip_log(Disk *disk, bool skip) {
    rocksdb_writeoptions_disable_WAL(disk_rocks(disk)->write, skip);
}

int replica_write_log(Disk *disk, Error *err) {
    char *problem = NULL;
    rocksdb_flush_wal(disk_rocks(disk)->db, false, &problem);
    return rocks_check(problem, "write to the store", err);
}

int replica_flush(Disk *disk, Error *err) {
    rocksdb_flushoptions_t *options = rocksdb_flushoptions_create();
    char *problem = NULL;
    rocksdb_flush(disk_rocks(disk)->db, options, &problem);
    rocksdb_flushoptions_destroy(options);
    return rocks_check(problem, "flush the store", err);
}

void replica_compact(Disk *disk) {
    if (disk_rocks(disk)->care == ROCKS_CARE_NONE)
        rocks_compact(disk_rocks(disk), false);
}

int replica_checkpoint(Disk *disk, const char *directory, Error *err) {
    char *problem = NULL;
    rocksdb_checkpoint_t *checkpoint =
        rocksdb_checkpoint_object_create(disk_rocks(disk)->db, &problem);
    if (!problem) {
        rocksdb_checkpoint_create(checkpoint, directory, 0, &problem);
        rocksdb_checkpoint_object_destroy(checkpoint);
    }
    return rocks_check(problem, "take a snapshot of the store", err);
}

int replica_check(const char *directory, int (*go_on)(void *context, Error *err), void *context,
                  Error *err) {
    enum { STRETCH_BYTES = 4 * MIB };
    Rocks rocks;
    if (rocks_open_to_read(&rocks, directory, "", err) < 0)
        return err->code;
    rocksdb_iterator_t *cursor = rocksdb_create_iterator(rocks.db, rocks.read_uncached);
    int status = 0;
    size_t stretch = 0;
    for (rocksdb_iter_seek_to_first(cursor); status == 0 && rocksdb_iter_valid(cursor);
         rocksdb_iter_next(cursor)) {
        size_t key_len = 0, value_len = 0;
        rocksdb_iter_key(cursor, &key_len);
        rocksdb_iter_value(cursor, &value_len);
        stretch += key_len + value_len;
        if (stretch >= STRETCH_BYTES) {
            stretch = 0;
            status = go_on(context, err);
        }
    }
    char *problem = NULL;
    if (status == 0) {
        rocksdb_iter_get_error(cursor, &problem);
        status = rocks_check(problem, "read the store", err);
    }
    rocksdb_iter_destroy(cursor);
    rocks_close(&rocks);
    return status;
}

void replica_path(const char *data_dir, char out[PATH_MAX]) {
    rocks_path(data_dir, out);
}
