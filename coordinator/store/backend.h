/* What a store needs of the disk beneath it. Private to this folder and to cluster/. */
#pragma once

#include "coordinator/store/store.h"

typedef struct {
    Str key, value;
    bool deleted;
} StoreWrite;

typedef struct {
    /* As store_get_many. ERR_INVALID is damage. */
    int (*get)(void *disk, const Str *keys, size_t count, Arena *arena, Str *out, Error *err);
    /* Visits the keys from `from` that are below `to`. An empty `to` is no bound. */
    int (*scan)(void *disk, Str from, Str to, bool descending, StoreVisitFn *visit, void *context,
                Error *err);
    /* All or nothing, and in order with earlier writes, also after a crash. Keys do not repeat. */
    int (*write)(void *disk, const StoreWrite *writes, size_t count, Error *err);
    /* As store_expect_repeats. NULL for a disk that has no cache. */
    void (*expect_repeats)(void *disk, bool expected);
} StoreBackend;

/* steady.c's. */
typedef struct {
    bool started, doubting;
    int64_t offset_ms; /* of the steady time from the monotonic */
    int64_t doubted_ms, save_ms;
} SteadyClock;

/* Borrows disk. */
Store *store_new(const StoreBackend *backend, void *disk);
/* The position that a sync which starts now will reach. */
uint64_t store_committed_position(const Store *store);
/* Sees each batch just before the disk does. A put that it then makes goes to the disk alone.
 * The tap keeps another copy, so any damage then breaks the store, and no record is given up. */
typedef void StoreTapFn(void *context, const StoreWrite *writes, size_t count);
void store_set_tap(Store *store, StoreTapFn *tap, void *context);
void store_note_synced(Store *store, uint64_t position);
SteadyClock *store_clock(Store *store);
/* About how much has been deleted since the store was opened. */
uint64_t store_freed_bytes(const Store *store);
/* The count of freed bytes at which clean-up waits while the disk is full. */
void store_set_freed_limit(Store *store, uint64_t bytes);
void store_break(Store *store, const Error *cause);
