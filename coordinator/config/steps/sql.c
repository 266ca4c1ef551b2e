/* The `sql` step: one statement, whose values are bound and never become part of its text. */
#include "coordinator/config/field.h"
#include "coordinator/config/pools.h"
#include "coordinator/config/steps.h"

typedef struct {
    Str lane;
    const Value *connection, *query;
    const Template *params; /* a tree, or NULL */
} SqlStep;

static const Option rows[] = {
    {"connectionRef", OPTION_TEXT, .help = "A database of `connections` that says writable: true.",
     .required = true},
    {"query", OPTION_TEMPLATE, .required = true,
     .help = "One statement, with $1, $2 (PostgreSQL) or ? in place of values."},
    {"params", OPTION_TREE, .help = "The list of those values."},
};
OPTION_TABLE(options_sql, "sql", rows);

static void read_connection(StepReader *reader, const Section *section, SqlStep *step) {
    Loader *loader = reader->loader;
    const Connection *connection = connections_find(loader, section_node(section, "connectionRef"));
    if (!connection)
        return;
    const Place place = section_place(section, "connectionRef");
    /* A url whose secrets were skipped cannot be judged. */
    if (connection->url.url.text.len > 0 ? !written_url_is_database(&connection->url)
                                         : !value_get(connection->options, "url"))
        report_fault(&loader->report, place, "Give it a postgres://, mysql:// or sqlite: url.",
                     "connection \"%s\" is not a database", connection->name);
    else if (!value_get_bool(connection->options, "writable", false))
        report_fault(&loader->report, place, "Add writable: true to the connection.",
                     "connection \"%s\" is not writable", connection->name);
    pools_inherit_connection(loader, "step", &reader->pool, section, connection);
    step->connection = connection->options;
    step->lane = arena_printf(loader->kept, "sql:%s", connection->name);
}

static const void *compile_sql(StepReader *reader, Section *owner) {
    Loader *loader = reader->loader;
    SqlStep *step = arena_alloc(loader->kept, sizeof *step);
    Section section;
    if (!section_load(loader, &section, &options_sql, section_pair(owner, "sql")))
        return step;
    if (value_get(section.values, "connection_ref"))
        read_connection(reader, &section, step);
    const Str query = value_str(value_get(section.values, "query"));
    if (secrets_next_expression(query).len)
        report_fault(&loader->report, section_place(&section, "query"),
                     "Write $1 (PostgreSQL) or ? in its place, and put it in `params`.",
                     "query cannot hold an expression");
    step->query = value_string(loader->kept, query);
    const Value *params = value_get(section.values, "params");
    if (params && params->kind != VALUE_LIST)
        report_fault(&loader->report, section_place(&section, "params"),
                     "Write [\"${{ item.id }}\"].", "params must be a list");
    step->params = steps_compile(reader, &section, "params");
    section_set(loader, owner, "sql", (Reading){section.values, section.written, section.shown});
    return step;
}

static int route_sql(const void *compiled, const StepRender *render, StepRoute *out, Error *err) {
    (void)render, (void)err;
    out->origin = ((const SqlStep *)compiled)->lane;
    return 0;
}

static int render_sql(const void *compiled, StepRender *render, Error *err) {
    const SqlStep *step = compiled;
    Arena *arena = render->arena;
    const Value *params = value_list(arena);
    if (step->params && template_eval(step->params, &render->scope, arena, &params, err) < 0)
        return error_prefix(err, "params");
    value_set(arena, render->fields, "connection", step->connection);
    value_set(arena, render->fields, "query", step->query);
    value_set(arena, render->fields, "params", params);
    return 0;
}

const StepType step_sql = {
    .option = {"sql", OPTION_GROUP, .help = "Runs one statement. Its result is {count, rows}.",
               .flags = OPTION_OWN_READER, .table = &options_sql},
    .number = 6,
    .effect = STEP_ACTS,
    .gives_result = true,
    .compile = compile_sql,
    .route = route_sql,
    .render = render_sql,
    .shown = OPTION_CHOICES("query", "params"),
};
