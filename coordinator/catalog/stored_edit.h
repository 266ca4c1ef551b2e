/* One change of the stored workflows. These check and compile it, and change nothing themselves:
 * engine_apply_edit does, and must come before any other event.
 *
 * They fail with ERR_INVALID if edit->findings has errors, ERR_CONFLICT for a name that is the
 * file's or is taken, ERR_LIMIT for what the caller's limits forbid, ERR_NOT_FOUND, and
 * ERR_UNAVAILABLE if the store is damaged. */
#pragma once

#include "coordinator/catalog/catalog.h"
#include "coordinator/catalog/stored_table.h"
#include "coordinator/config/untrusted.h"

typedef struct {
    Store *store;
    const Catalog *catalog;
    const StoreKey *key; /* may be NULL as long as nothing is stored, or is to be */
    DefinitionLimits limits;
    Arena *arena; /* for all that comes out */

    /* What is to be done. */
    StoredEntries entries;
    Config *config;     /* its workflows are put; may be NULL */
    Value *removed;     /* names of workflows; may be NULL */
    const char *purged; /* a name whose runs, instances and memory are erased; or NULL */

    /* What the caller may want to say. Each may be NULL. */
    const char *name, *etag;
    bool created;
    Value *added, *existing; /* names of sources */
    const Value *findings;   /* see untrusted_finish */
} StoredEdit;

void stored_edit_free(StoredEdit *edit);

/* text is a definition in JSON or YAML; or a source, if name is a stored one. */
int stored_edit_put(StoredEdit *edit, const char *name, Str text, Error *err);
int stored_edit_remove(StoredEdit *edit, const char *name, Error *err);
/* names are of one or more sources that are written in the same stored definition. */
int stored_edit_remove_written(StoredEdit *edit, const Value *names, Error *err);
/* text is a source, a list of them, or OPML. */
int stored_edit_add_sources(StoredEdit *edit, const char *parent, Str text, Error *err);
int stored_edit_move(StoredEdit *edit, const char *name, const char *url, Error *err);

/* Fails unless name is a definition with `sources`, stored or not. */
int stored_edit_check_parent(StoredEdit *edit, const char *name, Error *err);
/* The stored definition or source of that name. */
bool stored_edit_find(const StoredEdit *edit, const char *name, StoredEntry *out);
/* It, with its secrets hidden. NULL if it is damaged, which breaks the store. */
const Value *stored_edit_show(const StoredEdit *edit, const StoredEntry *entry);
