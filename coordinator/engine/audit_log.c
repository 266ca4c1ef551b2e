#include "coordinator/engine/audit_log.h"

#include "coordinator/engine/parts.h"
#include "coordinator/store/lineage.h"
#include "coordinator/store/record.h"
#include "coordinator/store/steady.h"

#include <inttypes.h>

/* The second byte of a TABLE_AUDIT key. Part of the store's format. */
enum { PART_ENTRY = 'e', PART_RANGE = 'n' };
enum { EXPIRE_SLICE = 4000 };

/* No entry lies outside it, so a scan need not cross those that were deleted. */
typedef struct {
    uint64_t first, last;
} AuditRange;

static Key part_key(uint8_t part) {
    Key key = key_of(TABLE_AUDIT);
    key_add_byte(&key, part);
    return key;
}

static Key entry_key(uint64_t id) {
    Key key = part_key(PART_ENTRY);
    key_add_u64(&key, id);
    return key;
}

static AuditRange load_range(Store *store) {
    CLEANUP(arena_free) Arena arena = {0};
    const Key key = part_key(PART_RANGE);
    RecordReader reader = {0};
    AuditRange range = {0};
    if (!store_get(store, key_str(&key), &arena, &reader.rest))
        return range;
    range.first = record_uint(&reader);
    range.last = record_uint(&reader);
    if (reader.damaged)
        store_report_damage(store, "the range of the audit log");
    return range;
}

static void save_range(Store *store, AuditRange range) {
    CLEANUP(buf_free) Buf bytes = {0};
    record_add_uint(&bytes, range.first);
    record_add_uint(&bytes, range.last);
    const Key key = part_key(PART_RANGE);
    store_put(store, key_str(&key), buf_str(&bytes));
}

static bool decode(Str key, Str value, AuditEntry *out) {
    RecordReader reader = {.rest = value};
    *out = (AuditEntry){.id = key_read_u64(key, 2)};
    out->at_ms = record_int(&reader);
    out->status = record_uint(&reader);
    out->dropped = record_uint(&reader);
    Str *const texts[] = {&out->token,    &out->address, &out->action, &out->route,
                          &out->workflow, &out->run,     &out->detail};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = record_str(&reader);
    return !reader.damaged;
}

static void save_entry(Store *store, const AuditEntry *entry) {
    CLEANUP(buf_free) Buf bytes = {0};
    record_add_int(&bytes, entry->at_ms);
    record_add_uint(&bytes, entry->status);
    record_add_uint(&bytes, entry->dropped);
    const Str texts[] = {entry->token,    entry->address, entry->action, entry->route,
                         entry->workflow, entry->run,     entry->detail};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        record_add_str(&bytes, texts[i].len ? texts[i] : STR(""));
    const Key key = entry_key(entry->id);
    store_put(store, key_str(&key), buf_str(&bytes));
}

void audit_log_put(Engine *engine, AuditEntry *entry, Now now) {
    const Parts *parts = engine_parts(engine);
    event_begin(parts->events, now);
    if (!entry->id) {
        AuditRange range = load_range(parts->store);
        /* A reader that follows the log by id must not miss what comes after a restore. */
        const uint64_t floor = lineage_load(parts->store).id_floor;
        entry->id = range.last = (range.last > floor ? range.last : floor) + 1;
        entry->at_ms = steady_latest(parts->store, now);
        save_range(parts->store, range);
    }
    save_entry(parts->store, entry);
    event_end(parts->events);
}

void audit_log_delete(Engine *engine, uint64_t id, Now now) {
    const Parts *parts = engine_parts(engine);
    const Key key = entry_key(id);
    event_begin(parts->events, now);
    store_delete(parts->store, key_str(&key));
    event_end(parts->events);
}

void audit_log_sync(Engine *engine, Now now) {
    const Parts *parts = engine_parts(engine);
    event_begin(parts->events, now);
    save_range(parts->store, load_range(parts->store));
    store_require_sync(parts->store);
    event_end(parts->events);
}

bool audit_log_get(Engine *engine, uint64_t id, Arena *arena, AuditEntry *out) {
    const Key key = entry_key(id);
    Str value;
    return store_get(engine_parts(engine)->store, key_str(&key), arena, &value) &&
           decode(key_str(&key), value, out);
}

typedef struct {
    Store *store;
    AuditVisitFn *visit;
    void *context;
} AuditScan;

static bool visit_record(void *context, Str key, Str value) {
    const AuditScan *scan = context;
    AuditEntry entry;
    if (decode(key, value, &entry))
        return scan->visit(scan->context, &entry);
    store_report_damage(scan->store, "an entry of the audit log");
    return false;
}

void audit_log_scan(Engine *engine, uint64_t after, bool newest_first, AuditVisitFn *visit,
                    void *context) {
    AuditScan scan = {engine_parts(engine)->store, visit, context};
    const AuditRange range = load_range(scan.store);
    const Key prefix = part_key(PART_ENTRY);
    if (newest_first) {
        const Key before = entry_key(after ? after : UINT64_MAX);
        store_scan_back(scan.store, key_str(&prefix), key_str(&before), visit_record, &scan);
    } else if (after < range.last) {
        const Key from = entry_key(after < range.first ? range.first : after + 1);
        store_scan(scan.store, key_str(&prefix), key_str(&from), visit_record, &scan);
    }
}

typedef struct {
    Store *store;
    int64_t before_ms;
    AuditRange range;
    size_t deleted;
} AuditSweep;

static bool sweep_entry(void *context, const AuditEntry *entry) {
    AuditSweep *sweep = context;
    if (entry->at_ms >= sweep->before_ms)
        return false;
    const Key key = entry_key(entry->id);
    store_delete(sweep->store, key_str(&key));
    sweep->range.first = entry->id + 1;
    return ++sweep->deleted < EXPIRE_SLICE;
}

void audit_log_expire(Store *store, int64_t keep_ms, Now now) {
    AuditSweep sweep = {store, steady_earliest(store, now) - keep_ms, load_range(store), 0};
    if (!sweep.range.last || sweep.range.first > sweep.range.last || !store_may_clean_up(store))
        return;
    const Key prefix = part_key(PART_ENTRY), from = entry_key(sweep.range.first);
    store_scan(store, key_str(&prefix), key_str(&from), visit_record,
               &(AuditScan){store, sweep_entry, &sweep});
    if (sweep.deleted)
        save_range(store, sweep.range);
}

typedef struct {
    Store *store;
    bool mend;
    Findings *findings;
    uint64_t last;
} AuditCheck;

static bool check_record(void *context, Str key, Str value) {
    AuditCheck *check = context;
    AuditEntry entry;
    if (!decode(key, value, &entry)) {
        findings_add(check->findings, "entry %" PRIu64 " of the audit log cannot be read",
                     entry.id);
        if (check->mend)
            store_delete(check->store, key);
    }
    check->last = entry.id;
    return true;
}

void audit_log_check(Store *store, bool mend, Findings *findings) {
    AuditCheck check = {store, mend, findings, 0};
    const Key prefix = part_key(PART_ENTRY);
    store_scan(store, key_str(&prefix), STR(""), check_record, &check);
    const AuditRange range = load_range(store);
    if (range.last < check.last) {
        findings_add(findings, "the audit log has entries beyond its last id");
        if (mend)
            save_range(store, (AuditRange){0, check.last});
    }
    if (mend)
        store_commit(store);
}
