/* Reads and writes on RocksDB. */
#include "coordinator/store/rocks.h"

#include "coordinator/store/record.h"
#include "coordinator/store/room.h"

#include <dirent.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

/* Writes count as firm once this much has followed them. */
enum { TORN_END_BYTES = KIB };
enum { FORCE_LAST_LEVEL = 2, LARGE_BATCH_BYTES = 256 * KIB, SMALL_BATCHES = 100 };

/* About 100 MB in all: three write buffers, and one cache that also holds indexes and filters.
 * Those are partitioned, so that a store which outgrows the cache reads small pieces of them.
 * The first level is small, because every flush overlaps all of it.
 * Large values, which are mostly items, go to blob files, so that compaction does not copy them.
 * The info log is all but off, because a write to it on a full disk can abort the process. */
static const char tuning[] =
    "create_if_missing=true;manual_wal_flush=true;info_log_level=HEADER_LEVEL;keep_log_file_num=2;"
    "stats_dump_period_sec=0;stats_persist_period_sec=0;allow_fallocate=false;max_open_files=512;"
    "max_background_jobs=2;max_bgerror_resume_count=0;allow_concurrent_memtable_write=false;"
    "avoid_flush_during_shutdown=true;max_write_buffer_number=3;memtable_whole_key_filtering=true;"
    "memtable_insert_with_hint_prefix_extractor=rocksdb.CappedPrefix.2;"
    "memtable_prefix_bloom_size_ratio=0.02;level_compaction_dynamic_level_bytes=true;"
    "level0_file_num_compaction_trigger=8;"
    "level0_slowdown_writes_trigger=40;level0_stop_writes_trigger=64;compression=kLZ4Compression;"
    "enable_blob_files=true;min_blob_size=1536;blob_compression_type=kLZ4Compression;"
    "enable_blob_garbage_collection=true;blob_garbage_collection_age_cutoff=" ROCKS_BLOB_CUTOFF ";"
    "blob_garbage_collection_force_threshold=0.6;"
    "block_based_table_factory={block_cache={capacity=58720256;num_shard_bits=2};"
    "cache_index_and_filter_blocks=true;pin_l0_filter_and_index_blocks_in_cache=true;"
    "index_type=kTwoLevelIndexSearch;partition_filters=true;enable_index_compression=false;"
    "filter_policy=bloomfilter:10:false;data_block_index_type=kDataBlockBinaryAndHash}";

int rocks_check(char *problem, const char *doing, Error *err) {
    if (!problem)
        return 0;
    /* A table that is missing is looked for under LevelDB's name last, and reported under that. */
    char *legacy = strstr(problem, ".ldb");
    for (size_t i = 0; legacy && i < strlen(".sst"); i++)
        legacy[i] = ".sst"[i];
    const bool full = strstr(problem, "No space") || strstr(problem, "quota") ||
                      strstr(problem, "File too large");
    const bool lost =
        strstr(problem, "No such file") &&
        (strstr(problem, ".sst") || strstr(problem, ".blob") || strstr(problem, "MANIFEST-"));
    const bool damaged = strstr(problem, "Corruption") || lost;
    error_set(err, damaged ? ERR_INVALID : ERR_UNAVAILABLE,
              full      ? "The disk is full. Free some space."
              : damaged ? STORE_DAMAGE_HINT
                        : NULL,
              "cannot %s: %s", doing, problem);
    rocksdb_free(problem);
    return err->code;
}

void rocks_path(const char *data_dir, char out[PATH_MAX]) {
    (void)snprintf(out, PATH_MAX, "%s/store", data_dir);
}

uint64_t rocks_number(const Rocks *rocks, const char *property) {
    uint64_t number = 0;
    return rocksdb_property_int(rocks->db, property, &number) == 0 ? number : 0;
}

void rocks_compact(const Rocks *rocks, bool last_level_too) {
    rocksdb_compactoptions_t *options = rocksdb_compactoptions_create();
    rocksdb_compactoptions_set_exclusive_manual_compaction(options, false);
    if (last_level_too)
        rocksdb_compactoptions_set_bottommost_level_compaction(options, FORCE_LAST_LEVEL);
    rocksdb_compact_range_opt(rocks->db, options, NULL, 0, NULL, 0);
    rocksdb_compactoptions_destroy(options);
}

uint64_t rocks_file_bytes(const char *path, const char *pattern) {
    DIR *folder = opendir(path);
    if (!folder)
        return 0;
    uint64_t bytes = 0;
    struct stat info;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (fnmatch(pattern, entry->d_name, 0) == 0 &&
            fstatat(dirfd(folder), entry->d_name, &info, 0) == 0 && S_ISREG(info.st_mode))
            bytes += (uint64_t)info.st_size;
    closedir(folder);
    return bytes;
}

/* The manifest is kept small, because the witness hashes it whole. */
rocksdb_options_t *rocks_options(const char *path, const char *extra) {
    char parent[PATH_MAX];
    (void)snprintf(parent, sizeof parent, "%s", path);
    const uint64_t unit = room_unit(dirname(parent));
    CLEANUP(buf_free) Buf text = {0};
    buf_printf(&text,
               "%s;write_buffer_size=%" PRIu64 ";target_file_size_base=%" PRIu64
               ";max_bytes_for_level_base=%" PRIu64 ";max_compaction_bytes=%" PRIu64
               ";max_manifest_file_size=%" PRIu64 "%s",
               tuning, unit, unit, 2 * unit, 8 * unit, unit / 4, extra);
    rocksdb_options_t *defaults = rocksdb_options_create();
    rocksdb_options_t *options = rocksdb_options_create();
    char *problem = NULL;
    rocksdb_get_options_from_string(defaults, text.data, options, &problem);
    CHECK(!problem);
    rocksdb_options_destroy(defaults);
    return options;
}

static int adopt(Rocks *rocks, rocksdb_t *db, char *problem, Error *err) {
    if (rocks_check(problem, "open the store", err) < 0)
        return err->code;
    const uint64_t sequence = rocksdb_get_latest_sequence_number(db);
    *rocks = (Rocks){
        .db = db,
        .read = rocksdb_readoptions_create(),
        .read_uncached = rocksdb_readoptions_create(),
        .write = rocksdb_writeoptions_create(),
        .batch = rocksdb_writebatch_create(),
        .mark = {sequence, sequence},
        .next_firm = sequence,
    };
    rocksdb_readoptions_set_fill_cache(rocks->read_uncached, false);
    return 0;
}

int rocks_open(Rocks *rocks, const char *path, RocksCare care, Error *err) {
    static const char *const extras[] = {
        [ROCKS_CARE_NONE] = "",
        [ROCKS_CARE_LEAVE_BLOBS] = ";enable_blob_garbage_collection=false",
        [ROCKS_CARE_NO_COMPACTION] = ";disable_auto_compactions=true",
    };
    rocksdb_options_t *options = rocks_options(path, extras[care]);
    char *problem = NULL;
    rocksdb_t *db = rocksdb_open(options, path, &problem);
    rocksdb_options_destroy(options);
    if (adopt(rocks, db, problem, err) < 0)
        return err->code;
    rocks->care = care;
    return 0;
}

int rocks_open_to_read(Rocks *rocks, const char *path, const char *extra, Error *err) {
    rocksdb_options_t *options = rocks_options(path, extra);
    rocksdb_options_set_create_if_missing(options, false);
    char *problem = NULL;
    rocksdb_t *db = rocksdb_open_for_read_only(options, path, false, &problem);
    rocksdb_options_destroy(options);
    return adopt(rocks, db, problem, err);
}

void rocks_close(Rocks *rocks) {
    rocksdb_writebatch_destroy(rocks->batch);
    rocksdb_writeoptions_destroy(rocks->write);
    rocksdb_readoptions_destroy(rocks->read);
    rocksdb_readoptions_destroy(rocks->read_uncached);
    rocksdb_close(rocks->db);
}

static Str take_value(char *value, size_t len, Arena *arena) {
    const Str copy = value ? arena_copy(arena, (Str){value, len}) : (Str){0};
    rocksdb_free(value);
    return copy;
}

static int get_many(const Rocks *rocks, const Str *keys, size_t count, Arena *arena, Str *out,
                    Error *err) {
    CLEANUP(arena_free) Arena scratch = {0};
    const char **key_data = arena_alloc(&scratch, count * sizeof(char *));
    char **values = arena_alloc(&scratch, count * sizeof(char *));
    char **problems = arena_alloc(&scratch, count * sizeof(char *));
    size_t *key_lens = arena_alloc(&scratch, count * sizeof(size_t));
    size_t *value_lens = arena_alloc(&scratch, count * sizeof(size_t));
    for (size_t i = 0; i < count; i++) {
        key_data[i] = keys[i].data;
        key_lens[i] = keys[i].len;
    }
    rocksdb_multi_get(rocks->db, rocks->read, count, key_data, key_lens, values, value_lens,
                      problems);
    int status = 0;
    for (size_t i = 0; i < count; i++) {
        out[i] = take_value(values[i], value_lens[i], arena);
        if (rocks_check(problems[i], "read the store", err) < 0)
            status = err->code;
    }
    return status;
}

/* A run's data is large and seldom read twice: cached, a burst of runs would fill the memory. */
static bool is_worth_caching(const Rocks *rocks, Str key) {
    return rocks->repeats_expected || key.len == 0 ||
           (key.data[0] != TABLE_PAYLOAD && key.data[0] != TABLE_RUN &&
            key.data[0] != TABLE_INSTANCE);
}

static int rocks_get(void *context, const Str *keys, size_t count, Arena *arena, Str *out,
                     Error *err) {
    const Rocks *rocks = context;
    if (count > 1)
        return get_many(rocks, keys, count, arena, out, err);
    char *problem = NULL;
    size_t len = 0;
    const rocksdb_readoptions_t *options =
        is_worth_caching(rocks, *keys) ? rocks->read : rocks->read_uncached;
    char *value = rocksdb_get(rocks->db, options, keys->data, keys->len, &len, &problem);
    *out = take_value(value, len, arena);
    return rocks_check(problem, "read the store", err);
}

static int rocks_scan(void *context, Str from, Str to, bool descending, StoreVisitFn *visit,
                      void *visit_context, Error *err) {
    const Rocks *rocks = context;
    rocksdb_readoptions_t *options = rocksdb_readoptions_create();
    rocksdb_readoptions_set_fill_cache(options, is_worth_caching(rocks, from));
    if (to.len > 0)
        rocksdb_readoptions_set_iterate_upper_bound(options, to.data, to.len);
    if (descending)
        rocksdb_readoptions_set_iterate_lower_bound(options, from.data, from.len);
    rocksdb_iterator_t *cursor = rocksdb_create_iterator(rocks->db, options);
    if (descending)
        rocksdb_iter_seek_to_last(cursor);
    else
        rocksdb_iter_seek(cursor, from.data, from.len);
    for (; rocksdb_iter_valid(cursor);
         (descending ? rocksdb_iter_prev : rocksdb_iter_next)(cursor)) {
        Str key, value;
        key.data = rocksdb_iter_key(cursor, &key.len);
        value.data = rocksdb_iter_value(cursor, &value.len);
        if (!visit(visit_context, key, value))
            break;
    }
    char *problem = NULL;
    rocksdb_iter_get_error(cursor, &problem);
    rocksdb_iter_destroy(cursor);
    rocksdb_readoptions_destroy(options);
    return rocks_check(problem, "read the store", err);
}

static void advance_mark(Rocks *rocks) {
    if (rocks->bytes_since >= TORN_END_BYTES) {
        rocks->mark.firm = rocks->next_firm;
        rocks->next_firm = rocks->mark.synced;
        rocks->bytes_since = 0;
    }
    size_t bytes = 0;
    rocksdb_writebatch_data(rocks->batch, &bytes);
    rocks->bytes_since += bytes;
    rocks->mark.synced = rocksdb_get_latest_sequence_number(rocks->db);
}

/* A batch keeps the memory of the most that it has held, such as a whole config. Large ones
 * tend to come together, so that is given back only after many small ones. */
static void clear_batch(Rocks *rocks) {
    size_t bytes = 0;
    rocksdb_writebatch_data(rocks->batch, &bytes);
    if (bytes > LARGE_BATCH_BYTES) {
        rocks->batches_until_shrink = SMALL_BATCHES;
    } else if (rocks->batches_until_shrink > 0 && --rocks->batches_until_shrink == 0) {
        rocksdb_writebatch_destroy(rocks->batch);
        rocks->batch = rocksdb_writebatch_create();
    }
    rocksdb_writebatch_clear(rocks->batch);
}

static int rocks_write(void *context, const StoreWrite *writes, size_t count, Error *err) {
    Rocks *rocks = context;
    for (const StoreWrite *write = writes; write < writes + count; write++) {
        if (write->deleted)
            rocksdb_writebatch_delete(rocks->batch, write->key.data, write->key.len);
        else
            rocksdb_writebatch_put(rocks->batch, write->key.data, write->key.len, write->value.data,
                                   write->value.len);
    }
    char *problem = NULL;
    rocksdb_write(rocks->db, rocks->write, rocks->batch, &problem);
    if (!problem && !rocksdb_writeoptions_get_disable_WAL(rocks->write))
        advance_mark(rocks);
    clear_batch(rocks);
    rocks->unsynced = true;
    const int status = rocks_check(problem, "write to the store", err);
    rocks->write_met_damage |= status == ERR_INVALID;
    return status;
}

static void rocks_expect_repeats(void *context, bool expected) {
    ((Rocks *)context)->repeats_expected = expected;
}

const StoreBackend rocks_backend = {rocks_get, rocks_scan, rocks_write, rocks_expect_repeats};
