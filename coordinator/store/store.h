/* The ordered key-value store that holds all state.
 *
 * Writes gather in one open batch, which the engine commits whole after each event. A committed
 * batch survives a crash once it is synced, and the engine holds back every effect until then.
 *
 * No call here returns an error. A failed read or write *breaks* the store: nothing more is
 * committed or synced, so no decision that rests on the failure has any effect, and the engine is
 * rebuilt from the disk. */
#pragma once

#include "common/base/arena.h"
#include "common/base/error.h"

#define STORE_DAMAGE_HINT                                                                          \
    "Restore a backup, or save what is left with `picket verify --data DIR --repair`."

typedef struct Store Store;

/* Stores come from disk.h and memory.h. Drops the open batch. */
void store_destroy(Store **store);

/* Sees the open batch. *out is NUL-terminated and belongs to arena. */
bool store_get(Store *store, Str key, Arena *arena, Str *out);
/* The same, for a record that its owner can do without. If it is damaged the store does not break,
 * and the record reads as missing. */
bool store_get_if_sound(Store *store, Str key, Arena *arena, Str *out, bool *damaged);
/* The same for many keys, and cheaper. A missing key gets NULL data. */
void store_get_many(Store *store, const Str *keys, size_t count, Arena *arena, Str *out);
/* While set, what is read is likely to be read again, as a page of a list is, and is cached. */
void store_expect_repeats(Store *store, bool expected);
/* These copy their arguments. */
void store_put(Store *store, Str key, Str value);
void store_delete(Store *store, Str key);

/* Returns false to stop. key and value last for the call, which may use the store. */
typedef bool StoreVisitFn(void *context, Str key, Str value);
/* Visits, in order, the keys that start with prefix and are not below from, which may be empty.
 * Does not see the open batch. */
void store_scan(Store *store, Str prefix, Str from, StoreVisitFn *visit, void *context);
/* The same from the highest key down, for the keys below before, which may be empty. */
void store_scan_back(Store *store, Str prefix, Str before, StoreVisitFn *visit, void *context);

/* Breaks the store because a record cannot be read. An earlier failure stays the cause. */
void store_report_damage(Store *store, const char *what);
/* A list, in memory, of the runs whose data was found damaged. Any reader may add to it, and the
 * runs' tick empties it. store_take_damaged_run gives 0 when there is none. */
void store_note_damaged_run(Store *store, uint64_t run);
bool store_has_damaged_run(const Store *store, uint64_t run);
uint64_t store_take_damaged_run(Store *store);
void store_forget_damaged_run(Store *store, uint64_t run);
/* The subscription in whose memory a read met the damage that broke the store, or 0. Whoever opens
 * the store again passes it on, and the first to take it keeps away from that memory, or the same
 * read would break each new engine. */
uint64_t store_damaged_subscription(const Store *store);
void store_set_damaged_subscription(Store *store, uint64_t subscription);
bool store_take_damaged_subscription(Store *store, uint64_t subscription);
/* Why the store is broken, or NULL. */
const Error *store_failure(const Store *store);

typedef enum {
    STORE_ROOM_ENOUGH,
    STORE_ROOM_FULL,      /* no new item is taken */
    STORE_ROOM_EXHAUSTED, /* nor is a step started; only clean-up goes on */
} StoreRoom;

/* What the store's owner last said of its disk. */
StoreRoom store_room(const Store *store);
void store_set_room(Store *store, StoreRoom room);
/* Tells the size of a large value that is being deleted, so that its room is given back soon. */
void store_note_freed(Store *store, uint64_t bytes);
/* Deletions take room until they are compacted. So on a full disk a clean-up goes in slices, and
 * this is false between them. */
bool store_may_clean_up(const Store *store);

/* Marks the open batch as one that something will act on, so that it is synced soon. */
void store_require_sync(Store *store);
bool store_has_writes(const Store *store);
/* Counts the puts and deletes so far, so that a caller can tell whether it has made one. */
uint64_t store_write_count(const Store *store);
void store_commit(Store *store);
/* Counts the batches that required a sync: those so far, the open one too, and those synced. */
uint64_t store_position(const Store *store);
uint64_t store_synced_position(const Store *store);
