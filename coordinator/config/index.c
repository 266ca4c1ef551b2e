#include "coordinator/config/index.h"

#include "common/text/text.h"

#include <uthash.h>

/* Bounds the cost of a hint, where a huge config has a fault in every workflow. */
enum { MAX_CANDIDATES = 256 };

struct IndexEntry {
    UT_hash_handle hh;
    const void *value;
};

static IndexEntry *find(const Index *index, Str key) {
    IndexEntry *entry = NULL;
    HASH_FIND(hh, index->entries, key.data ? key.data : "", (unsigned)key.len, entry);
    return entry;
}

const void *index_get(const Index *index, Str key) {
    const IndexEntry *entry = find(index, key);
    return entry ? entry->value : NULL;
}

void index_put(Index *index, Str key, const void *value) {
    IndexEntry *entry = find(index, key);
    if (!entry) {
        const Str copy = arena_copy(&index->arena, key);
        entry = arena_alloc(&index->arena, sizeof *entry);
        HASH_ADD_KEYPTR(hh, index->entries, copy.data, (unsigned)copy.len, entry);
    }
    entry->value = value;
}

bool index_add(Index *index, Str key) {
    if (find(index, key))
        return false;
    index_put(index, key, "");
    return true;
}

void index_visit(const Index *index, void (*visit)(void *context, const void *value),
                 void *context) {
    for (const IndexEntry *entry = index->entries; entry; entry = entry->hh.next)
        visit(context, entry->value);
}

const char *index_nearest(const Index *index, Str word) {
    const char *keys[MAX_CANDIDATES];
    size_t count = 0;
    for (const IndexEntry *entry = index->entries; entry && count < MAX_CANDIDATES;
         entry = entry->hh.next)
        keys[count++] = entry->hh.key;
    return text_nearest(word, keys, count);
}

void index_free(Index *index) {
    HASH_CLEAR(hh, index->entries);
    arena_free(&index->arena);
}
