/* What a person types to find something: words, each of which must be somewhere in the text. */
#pragma once

#include "common/base/arena.h"
#include "common/base/buf.h"

enum { MAX_SEARCH_WORDS = 64 }; /* further ones are not looked for */

typedef struct {
    Str words[MAX_SEARCH_WORDS]; /* folded, and without the quotes around them */
    size_t count;
    Str typed;
} Search;

/* NULL for a NULL text. A NULL search finds everything. */
const Search *search_new(const char *text, Arena *arena);
/* Appends text and a space, in one spelling: without letter case, accents and invisible characters,
 * and with one kind of quote and of space. */
void search_add_folded(Buf *out, Str text);
bool search_finds(const Search *search, Str folded);
/* Looks in the values of an item, not in the names of its members. The key is found only by a part
 * that is no chance: one with a colon, or seven digits of a hash. */
bool search_finds_item(const Search *search, Str json, Str key);
