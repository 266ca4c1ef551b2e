/* Aligned columns on stdout. On a terminal, the last column is cut to fit. */
#pragma once

#include "coordinator/cli/terminal.h"

enum { MAX_COLUMNS = 9 };

typedef struct ColumnCell ColumnCell;
typedef struct {
    /* The columns' titles. One that starts with ">" is aligned to the right. */
    const char *titles[MAX_COLUMNS];
    size_t widths[MAX_COLUMNS];
    bool started;
    ColumnCell *first, **end;
    Arena arena;
} Columns;

/* Adds the next cell, row by row. Empty text shows as "-". */
void columns_add(Columns *table, Style style, const char *text);
/* Prints and drops the rows so far, under the titles if they are the first. Later rows keep the
 * columns' widths, unless they need more. */
void columns_print(Columns *table);
void columns_free(Columns *table);
