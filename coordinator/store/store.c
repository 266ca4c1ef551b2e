/* The open batch, and the rule that a broken store commits nothing. */
#include "coordinator/store/backend.h"

#include "common/base/buf.h"
#include "common/base/hash.h"
#include "coordinator/store/record.h"

#include <stdlib.h>

enum { FIRST_SLOTS = 64, SMALL_VALUE_BYTES = 32 };

struct Store {
    const StoreBackend *backend;
    void *disk;
    StoreTapFn *tap;
    void *tap_context;
    /* The open batch, with an open-addressed index of 1-based positions in writes. */
    Arena arena;
    StoreWrite *writes;
    size_t count;
    uint32_t *slots;
    size_t slot_count;
    bool sync_required;
    uint64_t write_count, committed, synced;
    Error failure;
    Buf damaged_runs; /* of uint64_t */
    uint64_t damaged_subscription;
    StoreRoom room;
    uint64_t freed_bytes, freed_limit;
    SteadyClock clock;
};

static uint32_t *find_slot(const Store *store, Str key) {
    const size_t mask = store->slot_count - 1;
    size_t at = hash_fast(key, 0) & mask;
    while (store->slots[at] && !str_equal(store->writes[store->slots[at] - 1].key, key))
        at = (at + 1) & mask;
    return &store->slots[at];
}

static void resize_batch(Store *store, size_t slot_count) {
    free(store->slots);
    store->slots = mem_alloc(slot_count * sizeof *store->slots);
    store->slot_count = slot_count;
    store->writes = mem_resize(store->writes, slot_count / 2, sizeof *store->writes);
    for (size_t i = 0; i < store->count; i++)
        *find_slot(store, store->writes[i].key) = (uint32_t)i + 1;
}

Store *store_new(const StoreBackend *backend, void *disk) {
    Store *store = mem_alloc(sizeof *store);
    store->backend = backend;
    store->disk = disk;
    store->freed_limit = UINT64_MAX;
    resize_batch(store, FIRST_SLOTS);
    return store;
}

void store_destroy(Store **store) {
    if (!*store)
        return;
    arena_free(&(*store)->arena);
    buf_free(&(*store)->damaged_runs);
    free((*store)->writes);
    free((*store)->slots);
    free(*store);
    *store = NULL;
}

void store_break(Store *store, const Error *cause) {
    if (!store->failure.code)
        store->failure = *cause;
}

/* key is where the read began. These tables go on with a subscription's number. */
static void break_at(Store *store, Str key, const Error *cause) {
    static const char tables[] = {TABLE_SEEN,  TABLE_PRESENT,  TABLE_LIST,
                                  TABLE_CLAIM, TABLE_DEFERRED, TABLE_PASSED_OVER};
    if (!store->failure.code && cause->code == ERR_INVALID && key.len > sizeof(uint64_t) &&
        memchr(tables, key.data[0], sizeof tables))
        store->damaged_subscription = key_read_u64(key, 1);
    store_break(store, cause);
}

uint64_t store_damaged_subscription(const Store *store) {
    return store->damaged_subscription;
}

void store_set_damaged_subscription(Store *store, uint64_t subscription) {
    store->damaged_subscription = subscription;
}

bool store_take_damaged_subscription(Store *store, uint64_t subscription) {
    if (store->failure.code || subscription == 0 || store->damaged_subscription != subscription)
        return false;
    store->damaged_subscription = 0;
    return true;
}

void store_report_damage(Store *store, const char *what) {
    Error err;
    error_set(&err, ERR_INVALID, STORE_DAMAGE_HINT, "the store is damaged: cannot read %s", what);
    store_break(store, &err);
}

void store_note_damaged_run(Store *store, uint64_t run) {
    buf_add(&store->damaged_runs, &run, sizeof run);
}

bool store_has_damaged_run(const Store *store, uint64_t run) {
    const uint64_t *runs = (const uint64_t *)store->damaged_runs.data;
    for (size_t i = store->damaged_runs.len / sizeof run; i-- > 0;)
        if (runs[i] == run)
            return true;
    return false;
}

uint64_t store_take_damaged_run(Store *store) {
    uint64_t run = 0;
    if (store->damaged_runs.len > 0) {
        store->damaged_runs.len -= sizeof run;
        memcpy(&run, store->damaged_runs.data + store->damaged_runs.len, sizeof run);
    }
    return run;
}

void store_forget_damaged_run(Store *store, uint64_t run) {
    uint64_t *runs = (uint64_t *)store->damaged_runs.data;
    size_t kept = 0;
    for (size_t i = 0; i < store->damaged_runs.len / sizeof run; i++)
        if (runs[i] != run)
            runs[kept++] = runs[i];
    store->damaged_runs.len = kept * sizeof run;
}

StoreRoom store_room(const Store *store) {
    return store->room;
}

void store_set_room(Store *store, StoreRoom room) {
    store->room = room;
}

void store_note_freed(Store *store, uint64_t bytes) {
    store->freed_bytes += bytes;
}

uint64_t store_freed_bytes(const Store *store) {
    return store->freed_bytes;
}

void store_set_freed_limit(Store *store, uint64_t bytes) {
    store->freed_limit = bytes;
}

bool store_may_clean_up(const Store *store) {
    return store->room == STORE_ROOM_ENOUGH || store->freed_bytes < store->freed_limit;
}

SteadyClock *store_clock(Store *store) {
    return &store->clock;
}

const Error *store_failure(const Store *store) {
    return store->failure.code ? &store->failure : NULL;
}

static const StoreWrite *find_write(const Store *store, Str key) {
    const uint32_t place = store->count > 0 ? *find_slot(store, key) : 0;
    return place ? &store->writes[place - 1] : NULL;
}

static Str value_written(const StoreWrite *write, Arena *arena) {
    return write->deleted ? (Str){0} : arena_copy(arena, write->value);
}

void store_get_many(Store *store, const Str *keys, size_t count, Arena *arena, Str *out) {
    Error err;
    if (count > 0 && store->backend->get(store->disk, keys, count, arena, out, &err) < 0) {
        break_at(store, keys[0], &err);
        memset(out, 0, count * sizeof *out);
    }
    for (size_t i = 0; i < count && store->count > 0; i++) {
        const StoreWrite *write = find_write(store, keys[i]);
        if (write)
            out[i] = value_written(write, arena);
    }
}

bool store_get(Store *store, Str key, Arena *arena, Str *out) {
    const StoreWrite *write = find_write(store, key);
    if (write)
        *out = value_written(write, arena);
    else
        store_get_many(store, &key, 1, arena, out);
    return out->data != NULL;
}

bool store_get_if_sound(Store *store, Str key, Arena *arena, Str *out, bool *damaged) {
    *damaged = false;
    if (find_write(store, key))
        return store_get(store, key, arena, out);
    Error err;
    if (store->backend->get(store->disk, &key, 1, arena, out, &err) == 0)
        return out->data != NULL;
    *out = (Str){0};
    *damaged = err.code == ERR_INVALID && !store->tap;
    if (!*damaged)
        store_break(store, &err);
    return false;
}

void store_expect_repeats(Store *store, bool expected) {
    if (store->backend->expect_repeats)
        store->backend->expect_repeats(store->disk, expected);
}

static StoreWrite *write_for(Store *store, Str key) {
    store->write_count++;
    if (store->count == store->slot_count / 2)
        resize_batch(store, store->slot_count * 2);
    uint32_t *slot = find_slot(store, key);
    if (!*slot) {
        store->writes[store->count] = (StoreWrite){.key = arena_copy(&store->arena, key)};
        *slot = (uint32_t)++store->count;
    }
    return &store->writes[*slot - 1];
}

void store_put(Store *store, Str key, Str value) {
    StoreWrite *write = write_for(store, key);
    write->value = arena_copy(&store->arena, value);
    write->deleted = false;
}

void store_delete(Store *store, Str key) {
    write_for(store, key)->deleted = true;
    store->freed_bytes += key.len + SMALL_VALUE_BYTES;
}

/* Visits the keys with prefix that are not below from, and are below before unless that is empty.
 */
static void scan_range(Store *store, Str prefix, Str from, Str before, bool descending,
                       StoreVisitFn *visit, void *context) {
    /* The first key beyond the prefix. Without that bound, a scan would wade through whatever
     * deleted keys come next. */
    char *end = str_dup(prefix);
    size_t end_len = prefix.len;
    while (end_len > 0 && (unsigned char)end[end_len - 1] == UINT8_MAX)
        end_len--;
    if (end_len > 0)
        end[end_len - 1] = (char)((unsigned char)end[end_len - 1] + 1);
    const Str start = str_compare(from, prefix) > 0 ? from : prefix;
    Str stop = {end, end_len};
    if (before.len > 0 && (stop.len == 0 || str_compare(before, stop) < 0))
        stop = before;
    Error err;
    if ((stop.len == 0 || str_compare(start, stop) < 0) &&
        store->backend->scan(store->disk, start, stop, descending, visit, context, &err) < 0)
        break_at(store, prefix, &err);
    free(end);
}

void store_scan(Store *store, Str prefix, Str from, StoreVisitFn *visit, void *context) {
    scan_range(store, prefix, from, STR(""), false, visit, context);
}

void store_scan_back(Store *store, Str prefix, Str before, StoreVisitFn *visit, void *context) {
    scan_range(store, prefix, STR(""), before, true, visit, context);
}

void store_require_sync(Store *store) {
    store->sync_required = true;
}

bool store_has_writes(const Store *store) {
    return store->count > 0;
}

uint64_t store_write_count(const Store *store) {
    return store->write_count;
}

static int by_key(const void *left, const void *right) {
    return str_compare(((const StoreWrite *)left)->key, ((const StoreWrite *)right)->key);
}

void store_commit(Store *store) {
    store->committed += store->sync_required;
    store->sync_required = false;
    if (store->count == 0)
        return;
    if (store->tap && !store->failure.code)
        store->tap(store->tap_context, store->writes, store->count);
    /* RocksDB inserts a key much faster next to the one before. */
    qsort(store->writes, store->count, sizeof *store->writes, by_key);
    Error err;
    if (!store->failure.code &&
        store->backend->write(store->disk, store->writes, store->count, &err) < 0)
        store_break(store, &err);
    store->count = 0;
    arena_reset(&store->arena);
    if (store->slot_count > FIRST_SLOTS)
        resize_batch(store, FIRST_SLOTS);
    else
        memset(store->slots, 0, FIRST_SLOTS * sizeof *store->slots);
}

uint64_t store_position(const Store *store) {
    return store->committed + store->sync_required;
}

uint64_t store_committed_position(const Store *store) {
    return store->committed;
}

uint64_t store_synced_position(const Store *store) {
    return store->synced;
}

void store_set_tap(Store *store, StoreTapFn *tap, void *context) {
    store->tap = tap;
    store->tap_context = context;
}

void store_note_synced(Store *store, uint64_t position) {
    if (!store->failure.code && position > store->synced)
        store->synced = position;
}
