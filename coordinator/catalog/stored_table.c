#include "coordinator/catalog/stored_table.h"

#include "common/json/json.h"
#include "common/text/text.h"
#include "coordinator/store/record.h"

/* Beside the StoredKinds. */
enum { PART_KEY = 'k' };

static uint64_t generation;

void stored_entries_add(StoredEntries *entries, StoredEntry entry, Arena *arena) {
    if (entries->count == entries->capacity) {
        entries->capacity = 2 * entries->capacity + 4;
        StoredEntry *more = arena_alloc_raw(arena, entries->capacity * sizeof *more);
        if (entries->count)
            memcpy(more, entries->at, entries->count * sizeof *more);
        entries->at = more;
    }
    entries->at[entries->count++] = entry;
}

/* The name is the seal's label, so that no entry can be passed off as another. */
static StoredEntry sealed(const StoreKey *key, StoredEntry entry, const Value *value,
                          Arena *arena) {
    CLEANUP(buf_free) Buf bytes = {0};
    seal(key, entry.name, json_text(arena, value), &bytes);
    entry.sealed = arena_copy(arena, buf_str(&bytes));
    return entry;
}

StoredEntry stored_entry_of_definition(const StoreKey *key, const char *name,
                                       const Value *definition, Arena *arena) {
    return sealed(key, (StoredEntry){STORED_DEFINITION, str_of(name), .parent = STR("")},
                  definition, arena);
}

StoredEntry stored_entry_of_source(const StoreKey *key, const char *parent, const Value *source,
                                   Arena *arena) {
    const Str name = arena_printf(arena, "%s.%s", parent, value_get_text(source, "name"));
    return sealed(key, (StoredEntry){STORED_SOURCE, name, .parent = str_of(parent)}, source, arena);
}

const Value *stored_entry_open(const StoreKey *key, const StoredEntry *entry, Arena *arena) {
    CLEANUP(buf_free) Buf text = {0};
    return seal_open(key, entry->name, entry->sealed, &text) ? json_parse_own(buf_str(&text), arena)
                                                             : NULL;
}

const char *stored_entry_etag(const StoredEntry *entry, Arena *arena) {
    CLEANUP(buf_free) Buf hex = {0};
    if (entry->sealed.len >= SEAL_NONCE_SIZE)
        text_add_hex(&hex, (Str){entry->sealed.data, SEAL_NONCE_SIZE});
    return arena_printf(arena, "\"%s\"", buf_str(&hex).data).data;
}

static Str key_for(int part, const char *name, Arena *arena) {
    return arena_printf(arena, "%c%c%s", TABLE_STORED, part, name);
}

static StoredEntry decode(Store *store, Str key, Str value, Arena *arena) {
    RecordReader reader = {.rest = value};
    StoredEntry entry = {.kind = (StoredKind)key.data[1]};
    entry.name = arena_copy(arena, str_from(key, 2));
    entry.parent = arena_copy(arena, record_str(&reader));
    entry.sealed = arena_copy(arena, record_str(&reader));
    if (reader.damaged)
        store_report_damage(store, "a stored definition");
    return entry;
}

bool stored_table_get(Store *store, StoredKind kind, const char *name, Arena *arena,
                      StoredEntry *out) {
    const Str key = key_for((int)kind, name, arena);
    Str value;
    if (!store_get(store, key, arena, &value))
        return false;
    *out = decode(store, key, value, arena);
    return true;
}

typedef struct {
    Store *store;
    size_t room;
    Arena *arena;
    StoredEntries *entries;
} StoredScan;

static bool take(void *context, Str key, Str value) {
    StoredScan *scan = context;
    stored_entries_add(scan->entries, decode(scan->store, key, value, scan->arena), scan->arena);
    return --scan->room > 0;
}

void stored_table_list(Store *store, StoredKind kind, const char *prefix, const char *after,
                       size_t limit, Arena *arena, StoredEntries *out) {
    Str from = after ? key_for((int)kind, after, arena) : STR("");
    /* With its NUL, a key is the least of those beyond it. */
    from.len += after != NULL;
    store_scan(store, key_for((int)kind, prefix, arena), from, take,
               &(StoredScan){store, limit, arena, out});
}

bool stored_table_is_empty(Store *store) {
    CLEANUP(arena_free) Arena arena = {0};
    StoredEntries found = {0};
    stored_table_list(store, STORED_DEFINITION, "", NULL, 1, &arena, &found);
    stored_table_list(store, STORED_SOURCE, "", NULL, 1, &arena, &found);
    return found.count == 0;
}

Str stored_table_locked_key(Store *store, Arena *arena) {
    Str locked;
    return store_get(store, key_for(PART_KEY, "", arena), arena, &locked) ? locked : STR("");
}

void stored_table_write(Store *store, const StoreKey *key, const StoredEntries *entries) {
    CLEANUP(arena_free) Arena arena = {0};
    CLEANUP(buf_free) Buf record = {0};
    const uint64_t writes = store_write_count(store);
    const Str locked = key ? (Str){key->locked, sizeof key->locked} : STR("");
    if (key && !str_equal(locked, stored_table_locked_key(store, &arena)))
        store_put(store, key_for(PART_KEY, "", &arena), locked);
    for (const StoredEntry *entry = entries->at; entry && entry < entries->at + entries->count;
         entry++) {
        arena_reset(&arena);
        buf_clear(&record);
        record_add_str(&record, entry->parent);
        record_add_str(&record, entry->sealed);
        const Str where = key_for((int)entry->kind, entry->name.data, &arena);
        if (entry->sealed.len)
            store_put(store, where, buf_str(&record));
        else
            store_delete(store, where);
    }
    generation += entries->count;
    if (store_write_count(store) != writes)
        store_require_sync(store);
}

uint64_t stored_table_generation(void) {
    return generation;
}
