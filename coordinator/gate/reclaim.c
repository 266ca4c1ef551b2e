/* Deletes what ended subscriptions left, a slice at a time. */
#include "coordinator/gate/deferred.h"

enum { RECLAIM_SLICE = 2000 };

void gate_end_subscription(Store *store, uint64_t subscription) {
    const Key mark = ended_key(ENDED_MARK, subscription);
    const Key to_reclaim = ended_key(ENDED_TO_RECLAIM, subscription);
    store_put(store, key_str(&mark), STR(""));
    store_put(store, key_str(&to_reclaim), STR(""));
    store_require_sync(store);
}

typedef struct {
    Store *store;
    size_t budget;
    Buf last;
} Reclaim;

static bool delete_key(void *context, Str key, Str value) {
    Reclaim *reclaim = context;
    if (key.data[0] == TABLE_DEFERRED)
        deferred_abandon(reclaim->store, key_read_u64(key, 1), value);
    store_delete(reclaim->store, key);
    buf_clear(&reclaim->last);
    buf_add_str(&reclaim->last, key);
    return --reclaim->budget > 0;
}

/* The value of a TO_RECLAIM key is the last key deleted, so that no slice wades through the earlier
 * ones. Claims are not reclaimed: they go with their runs. */
static bool reclaim_subscription(void *context, Str key, Str value) {
    static const Table in_key_order[] = {TABLE_DEFERRED, TABLE_PASSED_OVER, TABLE_LIST,
                                         TABLE_PRESENT, TABLE_SEEN};
    Reclaim *reclaim = context;
    /* What is damaged cannot be walked. It stays, and nothing reads it. */
    const bool damaged = store_take_damaged_subscription(reclaim->store, key_read_u64(key, 2));
    for (size_t i = 0; !damaged && i < COUNT_OF(in_key_order) && reclaim->budget > 0; i++) {
        Key prefix = key_of(in_key_order[i]);
        key_add_u64(&prefix, key_read_u64(key, 2));
        store_scan(reclaim->store, key_str(&prefix), value, delete_key, reclaim);
    }
    if (reclaim->budget == 0) {
        store_put(reclaim->store, key, buf_str(&reclaim->last));
        return false;
    }
    store_delete(reclaim->store, key);
    return --reclaim->budget > 0;
}

bool gate_reclaim(Store *store) {
    Reclaim reclaim = {.store = store, .budget = RECLAIM_SLICE};
    Key prefix = key_of(TABLE_ENDED);
    key_add_byte(&prefix, ENDED_TO_RECLAIM);
    store_scan(store, key_str(&prefix), STR(""), reclaim_subscription, &reclaim);
    buf_free(&reclaim.last);
    return reclaim.budget == 0;
}
