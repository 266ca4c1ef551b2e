/* mode: csv. The text is read twice, so that nothing is given out of a file that has a fault. */
#include "worker/parse/body_kind.h"
#include "worker/parse/csv_layout.h"
#include "worker/parse/csv_rows.h"
#include "worker/parse/field_names.h"

/* Every item repeats the names. */
enum { MAX_NAME_BYTES = KIB };

typedef struct {
    const ParseContext *reading;
    size_t header, width;
    Str *names;
    Arena scratch;
} CsvTable;

static int measure_row(const CsvRow *row, void *context, Error *err) {
    (void)err;
    CsvTable *table = context;
    if (row->count > table->width)
        table->width = row->count;
    return 0;
}

static int name_columns(CsvTable *table, const CsvRow *header, Error *err) {
    Arena *arena = table->reading->arena;
    table->names = arena_alloc(arena, (table->width + 1) * sizeof *table->names);
    for (size_t i = 0; i < table->width; i++) {
        const Str name = i < header->count ? str_trim(header->cells[i]) : STR("");
        if (name.len > MAX_NAME_BYTES)
            return error_set(err, ERR_LIMIT, NULL,
                             "a name in the CSV's header, row %zu, is over the limit of 1KiB",
                             header->number + 1);
        table->names[i] = name.len ? arena_copy(arena, name) : field_name_by_letter(i + 1, arena);
    }
    field_names_make_unique(table->names, table->width, arena);
    sink_set_columns(table->reading->out, table->names, table->width);
    return 0;
}

static int give_row(const CsvRow *row, void *context, Error *err) {
    CsvTable *table = context;
    if (row->number <= table->header)
        return row->number == table->header ? name_columns(table, row, err) : 0;
    Arena *scratch = &table->scratch;
    arena_reset(scratch);
    Value *item = value_map(scratch);
    bool is_blank = true;
    for (size_t i = 0; i < row->count; i++) {
        if (row->cells[i].len > 0)
            value_add_member(scratch, item, table->names[i], value_string(scratch, row->cells[i]));
        is_blank = is_blank && str_trim(row->cells[i]).len == 0;
    }
    return is_blank ? 0 : parse_emit(table->reading, item, err);
}

int csv_items_parse(ParseContext *reading, Error *err) {
    const BodyKind kind = body_kind(reading);
    if (kind != BODY_CSV && kind != BODY_TEXT)
        return body_refuse(reading, kind, err);
    const char *delimiter = value_get_text(reading->input->options, "delimiter");
    const CsvLayout layout = csv_find_layout(reading->text, (char)(delimiter ? *delimiter : 0));
    CsvTable table = {.reading = reading, .header = layout.header};
    if (csv_read_rows(layout.text, layout.dialect, measure_row, &table, err) < 0)
        return err->code;
    if (layout.may_be_prose && !delimiter && kind != BODY_CSV)
        return error_set(
            err, ERR_INVALID,
            "It may be an error message. If it is CSV, such as of one column, set `delimiter`.",
            "expected CSV, but got plain text with no columns");
    if (layout.skips_cells)
        sink_warn(reading->out, "row %zu of the CSV is its header, and those above were left out",
                  layout.header + 1);
    const int result = csv_read_rows(layout.text, layout.dialect, give_row, &table, err);
    arena_free(&table.scratch);
    return result;
}
