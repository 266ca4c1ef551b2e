#include "coordinator/runs/carry.h"

#include "coordinator/config/index.h"
#include "coordinator/runs/archive.h"
#include "coordinator/runs/digest.h"
#include "coordinator/runs/expiry.h"
#include "coordinator/runs/instances.h"
#include "coordinator/runs/queues.h"
#include "coordinator/runs/review.h"

/* The first byte after TABLE_RUN_META. Part of the store's format. */
enum { PART_ORDER = 'o' };
enum { RUNS_PER_SLICE = 256 };

/* Orders are worked off oldest first, so a run follows a chain of renames. */
typedef struct {
    uint64_t serial;
    Str from, to, definition;
    uint64_t last_id;      /* later runs belong to a new workflow of that name */
    uint64_t state, after; /* how far it has come */
} CarryOrder;

static Key order_key(uint64_t serial) {
    Key key = key_of(TABLE_RUN_META);
    key_add_byte(&key, PART_ORDER);
    if (serial)
        key_add_u64(&key, serial);
    return key;
}

static void save_order(Runs *runs, const CarryOrder *order) {
    CLEANUP(buf_free) Buf bytes = {0};
    record_add_str(&bytes, order->from);
    record_add_str(&bytes, order->to);
    record_add_str(&bytes, order->definition);
    record_add_uint(&bytes, order->last_id);
    record_add_uint(&bytes, order->state);
    record_add_uint(&bytes, order->after);
    const Key key = order_key(order->serial);
    store_put(runs->store, key_str(&key), buf_str(&bytes));
}

typedef struct {
    Store *store;
    Arena *arena;
    CarryOrder order;
} OrderScan;

static bool take_order(void *context, Str key, Str value) {
    OrderScan *scan = context;
    RecordReader reader = {.rest = value};
    CarryOrder *order = &scan->order;
    order->serial = key_read_u64(key, 2);
    order->from = arena_copy(scan->arena, record_str(&reader));
    order->to = arena_copy(scan->arena, record_str(&reader));
    order->definition = arena_copy(scan->arena, record_str(&reader));
    order->last_id = record_uint(&reader);
    order->state = record_uint(&reader);
    order->after = record_uint(&reader);
    if (reader.damaged)
        store_report_damage(scan->store, "a rename of runs");
    return false;
}

static void carry_unfinished(Runs *runs, Run *run, const RunsCarry *carry, Now now) {
    arena_reset(&runs->arena);
    RunRecord record;
    if (!queues_load(runs, run->id, &runs->arena, &record))
        return;
    if (carry->to) {
        record.workflow = str_of(carry->to);
        record.definition = str_of(carry->definition);
        queues_rename(runs, run, &record);
        review_queue(runs, run->queue);
    } else {
        digest_seal(runs, &record, now);
        queues_move(runs, &record, RUN_CANCELLED, STR("its workflow was purged"), now);
    }
}

static void carry_all_unfinished(Runs *runs, const Index *by_name, Now now) {
    for (size_t at = 0; at < runs->index.count;) {
        const RunIndexEntry entry = runs->index.entries[at];
        const RunsCarry *carry =
            entry.run ? index_get(by_name, str_of(entry.run->queue->name)) : NULL;
        if (carry)
            carry_unfinished(runs, entry.run, carry, now);
        /* A run that finishes moves the entries. */
        at = carry ? run_index_seek(&runs->index, entry.id + 1) : at + 1;
    }
}

void runs_carry(Runs *runs, const RunsCarry *carries, size_t count, Now now) {
    CLEANUP(index_free) Index by_name = {0};
    CLEANUP(arena_free) Arena arena = {0};
    OrderScan last = {runs->store, &arena, {0}};
    const Key prefix = order_key(0);
    store_scan_back(runs->store, key_str(&prefix), STR(""), take_order, &last);
    uint64_t serial = last.order.serial > runs->carried ? last.order.serial : runs->carried;
    for (const RunsCarry *carry = carries; carry < carries + count; carry++) {
        if (queues_find(runs, str_of(carry->from)))
            index_put(&by_name, str_of(carry->from), carry);
        if (carry->with_instances)
            instances_carry(runs, str_of(carry->from), str_of(carry->to));
        save_order(runs, &(CarryOrder){++serial, str_of(carry->from), str_of(carry->to),
                                       str_of(carry->definition), runs->counts.last_id,
                                       RUN_SUCCEEDED, 0});
    }
    if (by_name.entries)
        carry_all_unfinished(runs, &by_name, now);
    runs->carries_done = false;
    store_require_sync(runs->store);
}

bool runs_are_carrying(const Runs *runs) {
    return !runs->carries_done;
}

/* A definition's name also lists the runs of its sources. They are erased with it, but each source
 * has an order of its own for a rename. */
static void carry_finished(Runs *runs, const CarryOrder *order, uint64_t id, Now now) {
    CLEANUP(arena_free) Arena arena = {0};
    RunRecord record;
    if (!run_record_get(runs->store, id, true, &arena, &record))
        return;
    const bool own = str_equal(record.workflow, order->from);
    if (order->to.len == 0 && (own || str_equal(record.definition, order->from))) {
        instances_erase_ended(runs, record.instance);
        expiry_remove(runs, EXPIRY_OF_RUNS, id, record.changed_ms);
        archive_expire(runs, id, now);
    } else if (own) {
        archive_remove(runs, &record);
        record.workflow = order->to;
        record.definition = order->definition;
        run_record_put(runs->store, &record);
        archive_add(runs, &record, now);
    }
}

/* Gives the work done. */
static size_t work_on(Runs *runs, CarryOrder *order, Now now) {
    size_t work = 0;
    while (order->state < RUN_STATE_COUNT && work < RUNS_PER_SLICE) {
        uint64_t ids[RUNS_PER_SLICE];
        const RunQuery query = {.workflow = order->from.data, .after = order->after};
        const size_t count = archive_list(runs, &query, (RunState)order->state, ids, COUNT_OF(ids));
        size_t done = 0;
        for (; done < count && ids[done] <= order->last_id; done++)
            carry_finished(runs, order, ids[done], now);
        const bool more = done == COUNT_OF(ids);
        order->after = more ? ids[done - 1] : 0;
        order->state += !more;
        work += done;
    }
    return work;
}

void runs_carry_some(Runs *runs, Now now) {
    CLEANUP(arena_free) Arena arena = {0};
    const Key prefix = order_key(0);
    for (size_t idle = 0; !runs->carries_done && idle < RUNS_PER_SLICE / 4; idle++) {
        const Key from = order_key(runs->carried + 1);
        OrderScan next = {runs->store, &arena, {0}};
        store_scan(runs->store, key_str(&prefix), key_str(&from), take_order, &next);
        runs->carries_done = next.order.serial == 0;
        if (runs->carries_done)
            return;
        const size_t work = work_on(runs, &next.order, now);
        const Key key = order_key(next.order.serial);
        if (next.order.state < RUN_STATE_COUNT) {
            save_order(runs, &next.order);
        } else {
            store_delete(runs->store, key_str(&key));
            runs->carried = next.order.serial;
        }
        /* The next order's scans must see what this one wrote. */
        if (work > 0) {
            store_require_sync(runs->store);
            return;
        }
    }
}
