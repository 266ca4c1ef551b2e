/* Deletes what ended subscriptions left, a slice at a time. */
#include "coordinator/gate/deferred.h"

enum { PURGE_SLICE = 2000 };

void gate_end_subscription(Store *store, uint64_t subscription) {
    const Key mark = ended_key(ENDED_MARK, subscription);
    const Key to_purge = ended_key(ENDED_TO_PURGE, subscription);
    store_put(store, key_str(&mark), STR(""));
    store_put(store, key_str(&to_purge), STR(""));
    store_require_sync(store);
}

typedef struct {
    Store *store;
    size_t budget;
    Buf last;
} Purge;

static bool delete_key(void *context, Str key, Str value) {
    Purge *purge = context;
    if (key.data[0] == TABLE_DEFERRED)
        deferred_abandon(purge->store, key_read_u64(key, 1), value);
    store_delete(purge->store, key);
    buf_clear(&purge->last);
    buf_add_str(&purge->last, key);
    return --purge->budget > 0;
}

/* The value of a TO_PURGE key is the last key deleted, so that no slice wades through the earlier
 * ones. Claims are not purged: they go with their runs. */
static bool purge_subscription(void *context, Str key, Str value) {
    static const Table in_key_order[] = {TABLE_DEFERRED, TABLE_PASSED_OVER, TABLE_LIST,
                                         TABLE_PRESENT, TABLE_SEEN};
    Purge *purge = context;
    /* What is damaged cannot be walked. It stays, and nothing reads it. */
    const bool damaged = store_take_damaged_subscription(purge->store, key_read_u64(key, 2));
    for (size_t i = 0; !damaged && i < COUNT_OF(in_key_order) && purge->budget > 0; i++) {
        Key prefix = key_of(in_key_order[i]);
        key_add_u64(&prefix, key_read_u64(key, 2));
        store_scan(purge->store, key_str(&prefix), value, delete_key, purge);
    }
    if (purge->budget == 0) {
        store_put(purge->store, key, buf_str(&purge->last));
        return false;
    }
    store_delete(purge->store, key);
    return --purge->budget > 0;
}

bool gate_purge(Store *store) {
    Purge purge = {.store = store, .budget = PURGE_SLICE};
    Key prefix = key_of(TABLE_ENDED);
    key_add_byte(&prefix, ENDED_TO_PURGE);
    store_scan(store, key_str(&prefix), STR(""), purge_subscription, &purge);
    buf_free(&purge.last);
    return purge.budget == 0;
}
