#include "coordinator/store/reclaim.h"

#include "common/base/clock.h"
#include "common/base/pool.h"

#include <stdlib.h>

/* A compaction waits for a clean-up to end, but not for ever. After it comes a rest several times
 * as long as it took. */
#define MAX_WAIT_MS MINUTE_MS
enum { REST_FACTOR = 4, MIN_FREED = MIB };

struct Reclaimer {
    const Rocks *rocks;
    Pool *pool;
    bool busy, owed;
    /* The count as last told, at the start of the last compaction, and of the last that ended. */
    uint64_t freed, reclaimed, given_back;
    uint64_t free_bytes;
    int64_t due_since_ms, started_ms, rest_until_ms;
};

/* What was deleted just before the last stop is in no count. */
static bool has_many_deletions(const Rocks *rocks) {
    const rocksdb_livefiles_t *files = rocksdb_livefiles(rocks->db);
    uint64_t entries = 0, deletions = 0;
    for (int i = 0; i < rocksdb_livefiles_count(files); i++) {
        entries += rocksdb_livefiles_entries(files, i);
        deletions += rocksdb_livefiles_deletions(files, i);
    }
    rocksdb_livefiles_destroy(files);
    return deletions > entries / 5;
}

Reclaimer *reclaimer_new(struct event_base *base, const Rocks *rocks) {
    Reclaimer *reclaimer = mem_alloc(sizeof *reclaimer);
    *reclaimer =
        (Reclaimer){.rocks = rocks, .pool = pool_new(base, 1), .owed = has_many_deletions(rocks)};
    return reclaimer;
}

void reclaimer_destroy(Reclaimer **reclaimer) {
    if (!*reclaimer)
        return;
    rocksdb_disable_manual_compaction((*reclaimer)->rocks->db);
    pool_destroy(&(*reclaimer)->pool);
    free(*reclaimer);
    *reclaimer = NULL;
}

static void set_blob_cutoff(const Rocks *rocks, const char *share) {
    char *problem = NULL;
    rocksdb_set_options(rocks->db, 1, (const char *[]){"blob_garbage_collection_age_cutoff"},
                        &share, &problem);
    rocksdb_free(problem);
}

/* One run that still waits keeps its whole blob file. If that is most of them, the rest is moved.
 */
static void reclaim(void *context) {
    const Reclaimer *reclaimer = context;
    const Rocks *rocks = reclaimer->rocks;
    rocks_compact(rocks, false);
    const uint64_t all = rocks_number(rocks, "rocksdb.live-blob-file-size");
    const uint64_t dead = rocks_number(rocks, "rocksdb.live-blob-file-garbage-size");
    if (rocks->care != ROCKS_CARE_NONE || dead <= all / 2 || all - dead > reclaimer->free_bytes / 2)
        return;
    set_blob_cutoff(rocks, "1.0");
    rocks_compact(rocks, true);
    set_blob_cutoff(rocks, ROCKS_BLOB_CUTOFF);
}

static void after_reclaim(void *context) {
    Reclaimer *reclaimer = context;
    const int64_t now_ms = clock_now().mono_ms;
    reclaimer->busy = false;
    reclaimer->given_back = reclaimer->reclaimed;
    reclaimer->rest_until_ms = now_ms + REST_FACTOR * (now_ms - reclaimer->started_ms);
}

void reclaimer_tend(Reclaimer *reclaimer, uint64_t freed, uint64_t store_bytes, const Room *room,
                    int64_t now_ms) {
    const bool quiet = freed == reclaimer->freed;
    reclaimer->freed = freed;
    const uint64_t worth = room_is_low(room, store_bytes) ? room->reserve_bytes / 16
                           : store_bytes / 4 > MIN_FREED  ? store_bytes / 4
                                                          : MIN_FREED;
    if (freed - reclaimer->reclaimed < worth && !reclaimer->owed) {
        reclaimer->due_since_ms = now_ms;
        return;
    }
    const bool timely = now_ms >= reclaimer->rest_until_ms &&
                        (quiet || now_ms - reclaimer->due_since_ms >= MAX_WAIT_MS);
    if (reclaimer->busy || (room->level == STORE_ROOM_ENOUGH && !timely) ||
        reclaimer->rocks->care == ROCKS_CARE_NO_COMPACTION)
        return;
    reclaimer->busy = true;
    reclaimer->owed = false;
    reclaimer->reclaimed = freed;
    reclaimer->free_bytes = room->free_bytes;
    reclaimer->started_ms = reclaimer->due_since_ms = now_ms;
    pool_submit(reclaimer->pool, reclaim, after_reclaim, reclaimer);
}

uint64_t reclaimer_freed_limit(const Reclaimer *reclaimer, const Room *room) {
    if (reclaimer->rocks->care == ROCKS_CARE_NO_COMPACTION)
        return UINT64_MAX;
    return reclaimer->given_back + room->reserve_bytes / 4;
}
