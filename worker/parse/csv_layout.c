#include "worker/parse/csv_layout.h"

#include "common/text/text.h"

enum { SAMPLE_ROWS = 100, MAX_TITLE_ROWS = 5 };

/* Of two that fit equally, the first wins: commas are also in numbers and prose. */
static const char DELIMITERS[] = "\t;|,";

typedef struct {
    size_t number, cells;
    size_t filled, numbers; /* of those cells */
    bool is_spaced;         /* a space follows each delimiter */
} CsvRowShape;

/* The first rows that are not empty, as one delimiter splits them. */
typedef struct {
    char delimiter;
    CsvRowShape rows[SAMPLE_ROWS];
    size_t count;
    size_t first_split;  /* the first row with several cells, or count */
    size_t split, alike; /* rows with several cells; the most of them with the same number */
    size_t width;        /* that number */
    size_t with_quotes;  /* rows with a quote left in a cell, as a wrong delimiter leaves them */
} CsvSample;

static bool is_number(Str cell) {
    for (size_t i = 0; i < cell.len; i++)
        if (char_is_letter(cell.data[i]))
            return false;
    return text_find_any(cell, 0, "0123456789") < cell.len;
}

static int add_row(const CsvRow *row, void *context, Error *err) {
    (void)err;
    CsvSample *sample = context;
    CsvRowShape shape = {.number = row->number, .cells = row->count, .is_spaced = row->count > 1};
    bool has_quote = false;
    for (size_t i = 0; i < row->count; i++) {
        shape.filled += str_trim(row->cells[i]).len > 0;
        shape.is_spaced &= i == 0 || str_starts_with(row->cells[i], STR(" "));
        shape.numbers += is_number(row->cells[i]);
        has_quote = has_quote || str_contains(row->cells[i], STR("\""));
    }
    sample->with_quotes += has_quote;
    if (shape.filled > 0)
        sample->rows[sample->count++] = shape;
    return sample->count == SAMPLE_ROWS;
}

/* A fault only ends the sample. It is reported when the rows are read. */
static CsvSample sample_of(Str text, char delimiter) {
    CsvSample sample = {.delimiter = delimiter};
    csv_read_rows(text, (CsvDialect){.delimiter = delimiter}, add_row, &sample, &(Error){0});
    sample.first_split = sample.count;
    for (size_t i = 0; i < sample.count; i++) {
        if (sample.rows[i].cells < 2)
            continue;
        if (sample.split++ == 0)
            sample.first_split = i;
        size_t alike = 0;
        for (size_t later = i; later < sample.count; later++)
            alike += sample.rows[later].cells == sample.rows[i].cells;
        if (alike > sample.alike) {
            sample.alike = alike;
            sample.width = sample.rows[i].cells;
        }
    }
    return sample;
}

/* In a file of one column, a few values may hold a delimiter too. */
static bool has_columns(const CsvSample *sample) {
    if (sample->split > 0 && sample->first_split == 0)
        return true;
    return sample->split >= 2 && 2 * sample->split > sample->count - sample->first_split &&
           3 * sample->split > sample->count;
}

static size_t fit_of(const CsvSample *sample) {
    return has_columns(sample)
               ? SAMPLE_ROWS + sample->split + sample->alike - sample->with_quotes + 1
               : 0;
}

static CsvSample best_sample(Str text) {
    CsvSample best = {0};
    for (const char *delimiter = DELIMITERS; *delimiter; delimiter++) {
        const CsvSample sample = sample_of(text, *delimiter);
        const size_t fit = fit_of(&sample), best_fit = fit_of(&best);
        /* With one column it ends on the comma, the last. */
        if (best_fit == 0 || fit > best_fit || (fit == best_fit && sample.width > best.width))
            best = sample;
    }
    return best;
}

static size_t next_with_cells(const CsvSample *sample, size_t from) {
    while (from < sample->count && sample->rows[from].filled < 2)
        from++;
    return from;
}

/* Whether a row of several cells is a title, like "Prices, March" or "Exported:,2026-03-01", and
 * names is the header. A header with an unnamed column must not pass for one. */
static bool is_title_of(const CsvRowShape *title, const CsvRowShape *names, bool has_next) {
    const bool is_unlike_header =
        title->cells < names->cells || 2 * title->filled <= names->filled || title->numbers > 0;
    const bool stands_apart = names->number > names[-1].number + 1;
    const bool heads_numbers = has_next && names[1].numbers > 0;
    return is_unlike_header && names->numbers == 0 && (stands_apart || heads_numbers);
}

/* first is the first row with two filled cells, which a sheet takes for its header. */
static size_t find_header(const CsvSample *sample, size_t first) {
    const CsvRowShape *rows = sample->rows;
    for (size_t at = first + 1; at < sample->count && at <= first + MAX_TITLE_ROWS; at++)
        if (rows[at].filled > rows[first].filled)
            return is_title_of(&rows[first], &rows[at], at + 1 < sample->count) ? at : first;
    return first;
}

static char take_declared_delimiter(Str *text) {
    const Str mark = STR("sep=");
    const size_t end = text_find_any(*text, 0, "\r\n");
    if (end != mark.len + 1 || !str_starts_with(*text, mark) || text->data[mark.len] == '"')
        return 0;
    const char delimiter = text->data[mark.len];
    *text = str_from(*text, end);
    return delimiter;
}

/* Prose has a space after each comma, and not the same number in each line. Quoted cells
 * after such spaces spoil that count. */
static bool may_be_prose(const CsvSample *sample, size_t header) {
    if (!has_columns(sample))
        return true;
    const size_t rows = sample->count - header;
    if (sample->rows[header].is_spaced)
        return rows == 1 || (sample->with_quotes == 0 && 2 * sample->alike <= rows + 1);
    return rows > 1 && sample->split == 1;
}

CsvLayout csv_find_layout(Str text, char delimiter) {
    const char declared = take_declared_delimiter(&text);
    if (!delimiter)
        delimiter = declared;
    const CsvSample sample = delimiter ? sample_of(text, delimiter) : best_sample(text);
    size_t first = next_with_cells(&sample, 0), header = 0;
    if (has_columns(&sample) && first < sample.count)
        header = find_header(&sample, first);
    return (CsvLayout){.text = text,
                       .dialect = {sample.delimiter, sample.rows[header].is_spaced},
                       .header = sample.rows[header].number,
                       .skips_cells = header > first,
                       .may_be_prose = may_be_prose(&sample, header)};
}

bool csv_is_regular(Str text) {
    const CsvSample sample = best_sample(text);
    return has_columns(&sample) && sample.alike >= 2 && !sample.rows[sample.count - 1].is_spaced &&
           sample.alike == sample.count - sample.first_split;
}
