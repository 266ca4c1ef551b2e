/* Finds the separator and the header of CSV text, from its first rows. */
#pragma once

#include "worker/parse/csv_rows.h"

typedef struct {
    Str text; /* without Excel's "sep=;" line */
    CsvDialect dialect;
    size_t header;     /* the number of its row */
    bool skips_cells;  /* a row above it has more than a title's one cell */
    bool may_be_prose; /* as a server's "Sorry, try again later", on one line or several */
} CsvLayout;

/* delimiter is 0 if it is not known. */
CsvLayout csv_find_layout(Str text, char delimiter);
/* Whether text has two rows or more, and all below its title have the same several cells. Prose,
 * with a space after each comma, does not count. */
bool csv_is_regular(Str text);
