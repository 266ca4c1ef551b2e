/* What the files that speak to RocksDB share. Private to this folder. */
#pragma once

#include "coordinator/store/backend.h"
#include "coordinator/store/gaps.h"
#include "coordinator/store/witness.h"

#include <limits.h>
#include <rocksdb/c.h>

/* The oldest share of the blob files whose live values a compaction moves. */
#define ROCKS_BLOB_CUTOFF "0.1"

/* A compaction that meets damage stops all writes, and would again after every reopening. So each
 * time that happens, the next opening leaves more alone. */
typedef enum {
    ROCKS_CARE_NONE,
    ROCKS_CARE_LEAVE_BLOBS,   /* until it is closed */
    ROCKS_CARE_NO_COMPACTION, /* until it is repaired */
} RocksCare;

typedef struct {
    rocksdb_t *db;
    rocksdb_readoptions_t *read, *read_uncached;
    rocksdb_writeoptions_t *write;
    rocksdb_writebatch_t *batch;
    uint32_t batches_until_shrink;
    bool unsynced, repeats_expected;
    RocksCare care;
    bool write_met_damage;
    /* What a sync that starts now can vouch for. */
    LogMark mark;
    uint64_t next_firm, bytes_since;
} Rocks;

extern const StoreBackend rocks_backend;

/* extra is more options, as ";name=value". The caller destroys the result. */
rocksdb_options_t *rocks_options(const char *path, const char *extra);
int rocks_open(Rocks *rocks, const char *path, RocksCare care, Error *err);
/* Changes no file. Unless extra says otherwise, it reads the log up to its first bad record. */
int rocks_open_to_read(Rocks *rocks, const char *path, const char *extra, Error *err);
void rocks_close(Rocks *rocks);
/* Frees problem, which RocksDB set. Gives 0 if it is NULL. */
int rocks_check(char *problem, const char *doing, Error *err);
/* Where a data folder keeps its store. */
void rocks_path(const char *data_dir, char out[PATH_MAX]);
/* As disk_find_gaps, and visits each readable record, in no set order. visit may be NULL. */
int rocks_walk(const Rocks *rocks, StoreVisitFn *visit, void *context, Arena *arena,
               StoreGap **gaps, Error *err);
/* One of RocksDB's integer properties, or 0. */
uint64_t rocks_number(const Rocks *rocks, const char *property);
/* Blocks until all of the store is compacted. */
void rocks_compact(const Rocks *rocks, bool last_level_too);
/* The size of the files in path whose names fit a shell pattern. */
uint64_t rocks_file_bytes(const char *path, const char *pattern);

Rocks *disk_rocks(Disk *disk);
/* Refuses a store of a later format. */
int disk_check_format(Store *store, const char *data_dir, Error *err);
