/* A hash map from text to a pointer, for the time of one load. A zeroed Index is ready for use. */
#pragma once

#include "common/base/arena.h"

typedef struct IndexEntry IndexEntry;
typedef struct {
    IndexEntry *entries;
    Arena arena;
} Index;

/* NULL if key is not there. */
const void *index_get(const Index *index, Str key);
/* Copies key, and replaces what it stood for. */
void index_put(Index *index, Str key, const void *value);
/* For an Index that is a set: false if key was there already. */
bool index_add(Index *index, Str key);
void index_visit(const Index *index, void (*visit)(void *context, const void *value),
                 void *context);
/* The key that word is most likely a misspelling of, or NULL. */
const char *index_nearest(const Index *index, Str word);
void index_free(Index *index);
