/* All stored workflows, compiled against one config of the file: for a start, and for a reload.
 *
 * The file has the last word. A stored workflow or source whose name it defines gives way, and a
 * stored source follows a `was`. One whose definition is gone rests, until that is back. */
#pragma once

#include "coordinator/catalog/stored_table.h"
#include "coordinator/config/config.h"

/* A zeroed set is ready for use. */
typedef struct {
    const Config *config;  /* what is to be in force; see config/layers.h */
    StoredEntries changes; /* to be written once it is */
    StoredEntries entries;
    uint64_t generation; /* stored_table_generation, when the entries were copied */
    Arena arena;
} StoredSet;

void stored_set_copy(StoredSet *set, Store *store);
/* Touches no store, so it may run on the thread that owns file. key may be NULL if there are no
 * entries. Appends a line for each fault and warning to report, and gives false after a fault. */
bool stored_set_compile(StoredSet *set, const Config *file, const StoreKey *key, Buf *report);
void stored_set_free(StoredSet *set);
