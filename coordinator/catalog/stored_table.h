/* The stored definitions and sources, as the store has them: each under its name, as sealed JSON.
 * Memory keeps only what they compile to. */
#pragma once

#include "common/json/value.h"
#include "coordinator/store/seal.h"
#include "coordinator/store/store.h"

/* The second byte of a TABLE_STORED key. Part of the store's format. */
typedef enum { STORED_DEFINITION = 'd', STORED_SOURCE = 's' } StoredKind;

/* Its texts are NUL-terminated. */
typedef struct {
    StoredKind kind;
    Str name;   /* of a source: DEFINITION.SOURCE */
    Str parent; /* of a source: DEFINITION */
    Str sealed; /* empty in an entry that is to be deleted */
} StoredEntry;

/* A zeroed list is ready for use. It lies in the arena that its entries are added with. */
typedef struct {
    StoredEntry *at;
    size_t count, capacity;
} StoredEntries;

void stored_entries_add(StoredEntries *entries, StoredEntry entry, Arena *arena);
StoredEntry stored_entry_of_definition(const StoreKey *key, const char *name,
                                       const Value *definition, Arena *arena);
/* source has a name. */
StoredEntry stored_entry_of_source(const StoreKey *key, const char *parent, const Value *source,
                                   Arena *arena);
static inline StoredEntry stored_entry_deletion(StoredEntry entry) {
    return (StoredEntry){.kind = entry.kind, .name = entry.name};
}
/* NULL if it is damaged. */
const Value *stored_entry_open(const StoreKey *key, const StoredEntry *entry, Arena *arena);
/* In quotes. It changes with the entry, and tells nothing of it. */
const char *stored_entry_etag(const StoredEntry *entry, Arena *arena);

bool stored_table_get(Store *store, StoredKind kind, const char *name, Arena *arena,
                      StoredEntry *out);
/* Adds, in order, up to limit entries whose names start with prefix and lie beyond after, which may
 * be NULL. Does not see the open batch. */
void stored_table_list(Store *store, StoredKind kind, const char *prefix, const char *after,
                       size_t limit, Arena *arena, StoredEntries *out);
bool stored_table_is_empty(Store *store);
/* key, if not NULL, is stored too, in its locked form. */
void stored_table_write(Store *store, const StoreKey *key, const StoredEntries *entries);
/* Empty if there is none. */
Str stored_table_locked_key(Store *store, Arena *arena);
/* Counts this process's changes of entries, so that a copy of them can be known to be stale. */
uint64_t stored_table_generation(void);
