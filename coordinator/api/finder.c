#include "coordinator/api/finder.h"

#include <stdlib.h>

enum {
    WORD_BITS = 64,
    HASH_BITS = 10,
    INDEXED_ROW = 1 << HASH_BITS,
    ROWS_PER_TRIGRAM = 2,
    MAX_QUERY_ROWS = 32 * ROWS_PER_TRIGRAM,
};

static void add_searched_text(Buf *out, const WorkflowSpec *workflow) {
    const char *const fields[] = {workflow->name, workflow->shown_url, spec_labels(workflow).title,
                                  spec_labels(workflow).category};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        search_add_folded(out, str_of(fields[i]));
}

bool finder_matches(const WorkflowSpec *workflow, const Search *search) {
    CLEANUP(buf_free) Buf text = {0};
    add_searched_text(&text, workflow);
    return search_finds(search, buf_str(&text));
}

static uint64_t *trigram_row(const Finder *finder, const char *text, unsigned which) {
    const unsigned char *c = (const unsigned char *)text;
    const uint64_t trigram = (uint64_t)(c[0] << 16 | c[1] << 8 | c[2]);
    const uint64_t hash = trigram * UINT64_C(0x9e3779b97f4a7c15);
    const size_t row = (hash << (which * HASH_BITS)) >> (WORD_BITS - HASH_BITS);
    return finder->bits + row * finder->row_words;
}

static void index_text(Finder *finder, Str text, size_t place) {
    for (size_t at = 0; at + 3 <= text.len; at++)
        for (unsigned which = 0; which < ROWS_PER_TRIGRAM; which++)
            trigram_row(finder, text.data + at, which)[place / WORD_BITS] |= UINT64_C(1)
                                                                             << (place % WORD_BITS);
}

/* Indexes the workflows of one word, unless that is done. Gives whether it did. */
static bool index_word(Finder *finder, const Catalog *catalog, size_t word) {
    uint64_t *indexed = &finder->bits[INDEXED_ROW * finder->row_words + word];
    if (*indexed)
        return false;
    *indexed = 1;
    const size_t first = word * WORD_BITS;
    CLEANUP(buf_free) Buf text = {0};
    for (size_t place = first; place < first + WORD_BITS && place < catalog_count(catalog);
         place++) {
        buf_clear(&text);
        add_searched_text(&text, catalog_at(catalog, place));
        index_text(finder, buf_str(&text), place);
    }
    return true;
}

size_t finder_next_candidate(Finder *finder, const Catalog *catalog, const Search *search,
                             size_t from, size_t *cost) {
    if (!finder->bits || finder->generation != catalog_generation(catalog)) {
        finder_clear(finder);
        finder->generation = catalog_generation(catalog);
        finder->row_words = catalog_count(catalog) / WORD_BITS + 1;
        finder->bits = mem_alloc((INDEXED_ROW + 1) * finder->row_words * sizeof(uint64_t));
    }
    const uint64_t *rows[MAX_QUERY_ROWS];
    size_t row_count = 0;
    for (size_t i = 0; i < search->count; i++)
        for (size_t at = 0; at + 3 <= search->words[i].len && row_count < MAX_QUERY_ROWS; at++)
            for (unsigned which = 0; which < ROWS_PER_TRIGRAM; which++)
                rows[row_count++] = trigram_row(finder, search->words[i].data + at, which);

    for (size_t place = from; place < catalog_count(catalog);) {
        const size_t word = place / WORD_BITS;
        /* Indexing takes time, so the caller gets the chance to let others be served. */
        if (index_word(finder, catalog, word)) {
            *cost += WORD_BITS;
            return place;
        }
        uint64_t candidates = UINT64_MAX << (place % WORD_BITS);
        for (size_t i = 0; i < row_count && candidates; i++)
            candidates &= rows[i][word];
        if (candidates)
            return word * WORD_BITS + (size_t)__builtin_ctzll(candidates);
        place = (word + 1) * WORD_BITS;
    }
    return catalog_count(catalog);
}

void finder_clear(Finder *finder) {
    free(finder->bits);
    *finder = (Finder){0};
}
