/* Finds workflows by words in their name, URL, title or category. */
#pragma once

#include "common/json/search.h"
#include "coordinator/catalog/catalog.h"

/* A Bloom filter of each workflow's trigrams, stored so that one word tests 64 workflows. Those are
 * indexed when a search first reaches them, so a catalog that nobody searches costs nothing.
 * Zeroed, it is ready for use. */
typedef struct {
    uint64_t *bits; /* for each hash a row with a bit a workflow, then a row of the words indexed */
    size_t row_words;
    uint64_t generation; /* of the catalog */
} Finder;

void finder_clear(Finder *finder);
/* The first place from `from` on that may fit search, or the catalog's count. *cost grows by the
 * number of workflows that had to be indexed. */
size_t finder_next_candidate(Finder *finder, const Catalog *catalog, const Search *search,
                             size_t from, size_t *cost);
/* Ignores the case of ASCII letters. */
bool finder_matches(const WorkflowSpec *workflow, const Search *search);
