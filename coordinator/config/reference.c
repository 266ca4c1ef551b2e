/* The option tables as plain text, for `picket help config`. */
#include "coordinator/config/step_type.h"
#include "proto/options/option_table.h"

static const char *const type_names[] = {
    [OPTION_TEXT] = "text",
    [OPTION_TEXTS] = "list",
    [OPTION_CREDENTIAL] = "secret text",
    [OPTION_CREDENTIALS] = "secret texts",
    [OPTION_PROPERTIES] = "map",
    [OPTION_BOOL] = "true or false",
    [OPTION_COUNT] = "number",
    [OPTION_DURATION] = "duration",
    [OPTION_SIZE] = "size",
    [OPTION_RATE] = "rate",
    [OPTION_ENUM] = "",
    [OPTION_PATH] = "path",
    [OPTION_URL] = "URL",
    [OPTION_HEADERS] = "map",
    [OPTION_BODY] = "text or JSON",
    [OPTION_JSONPATH] = "JSONPath",
    [OPTION_SELECTOR] = "CSS selector",
    [OPTION_SELECTOR_LIST] = "CSS selectors",
    [OPTION_FIELDS] = "map",
    [OPTION_XPATH] = "XPath",
    [OPTION_XPATHS] = "map",
    [OPTION_TEXT_MAP] = "map",
    [OPTION_DELIMITER] = "character",
    [OPTION_STATUSES] = "numbers",
    [OPTION_KEY] = "text",
    [OPTION_CONDITION] = "expression",
    [OPTION_TEMPLATE] = "template",
    [OPTION_TREE] = "any value",
    [OPTION_DELAYS] = "durations",
    [OPTION_GROUP] = "options",
    [OPTION_NAMED] = "map of names",
    [OPTION_STEPS] = "list of steps",
    [OPTION_SOURCES] = "list, map or path",
};

/* A question about each type of a table: whether it has the row, and more. */
typedef struct {
    const OptionTable *table;
    const Option *row;
    bool required;        /* and needs it */
    const char *fallback; /* and has this default, if not NULL */
} TypeTest;

static bool passes(TypeTest test, const OptionVariant *type) {
    const OptionScope scope = {.type = type};
    return option_applies(test.table, test.row, type) &&
           (!test.required || option_required(test.table, test.row, scope)) &&
           (!test.fallback ||
            str_is(str_of(option_default(test.table, test.row, scope)), test.fallback));
}

/* Of the types in family, or of all if it is NULL. */
static size_t count_failing(TypeTest test, const OptionVariant *family) {
    size_t count = 0;
    for (const OptionVariant *const *type = test.table->types; type && *type; type++)
        count += (!family || (*type)->family == family) && !passes(test, *type);
    return count;
}

/* A family whose members all pass is named in their place. */
static void add_types(Buf *out, TypeTest test) {
    const OptionVariant *last = NULL;
    for (const OptionVariant *const *type = test.table->types; *type; type++) {
        const OptionVariant *family = (*type)->family;
        const OptionVariant *named = family && !count_failing(test, family) ? family : *type;
        if (named == last || !passes(test, *type))
            continue;
        buf_printf(out, "%s%s", last ? ", " : "", named->name);
        last = named;
    }
}

static void add_required(Buf *out, const OptionTable *table, const Option *row) {
    const TypeTest has = {.table = table, .row = row}, needs = {table, row, .required = true};
    bool any = !table->types && row->required;
    for (const OptionVariant *const *type = table->types; type && *type; type++)
        any |= passes(needs, *type);
    if (any)
        buf_add_text(out, "; required");
    if (any && count_failing(needs, NULL) > count_failing(has, NULL)) {
        buf_add_text(out, " for ");
        add_types(out, needs);
    }
}

static void add_defaults(Buf *out, const OptionTable *table, const Option *row) {
    if (row->fallback && *row->fallback)
        buf_printf(out, "; default %s", row->fallback);
    for (const OptionVariant *const *type = table->types; type && *type; type++) {
        const TypeTest same = {
            table, row, .fallback = option_default(table, row, (OptionScope){.type = *type})};
        if (!same.fallback || str_is(str_of(row->fallback), same.fallback))
            continue;
        const OptionVariant *const *first = table->types;
        while (first < type && !passes(same, *first))
            first++;
        if (first == type) {
            buf_printf(out, "; %s for ", same.fallback);
            add_types(out, same);
        }
    }
}

static void add_row(Buf *out, const OptionTable *table, const Option *row) {
    buf_printf(out, "  %s%s%s: %s", row->name, row->alias ? " or " : "",
               row->alias ? row->alias : "", type_names[row->type]);
    for (size_t i = 0; row->type == OPTION_ENUM && row->choices[i]; i++)
        buf_printf(out, "%s%s", i ? " | " : "", row->choices[i]);
    add_required(out, table, row);
    add_defaults(out, table, row);
    buf_printf(out, "\n      %s\n", row->help);
    const TypeTest has = {.table = table, .row = row};
    if (count_failing(has, NULL)) {
        buf_add_text(out, "      For ");
        add_types(out, has);
        buf_add_text(out, ".\n");
    }
}

static void add_table(Buf *out, const char *owner, const char *heading, const OptionTable *table) {
    buf_printf(out, "\n%s%s\n", owner, heading);
    OptionRows rows;
    option_rows(table, FOR_ALL, &rows);
    for (size_t row = 0; row < rows.count; row++)
        add_row(out, table, rows.at[row]);
}

void config_write_reference(Buf *out) {
    static const struct {
        const char *heading;
        const OptionTable *table;
    } parts[] = {
        {"The top level", &options_config},
        {"settings", &options_settings},
        {"settings.tokens.NAME", &options_token},
        {"settings.tls", &options_tls},
        {"settings.backup", &options_backup},
        {"settings.hosts.HOST", &options_host},
        {"channels.NAME", &options_channel},
        {"connections.NAME", &options_connection},
        {"connections.NAME.basic", &options_basic},
        {"connections.NAME.oauth2", &options_oauth2},
        {"alerts", &options_alerts},
        {"workflows.NAME", &options_workflow},
        {"workflows.NAME.digest", &options_digest},
        {"workflows.NAME.trigger", &options_trigger_kinds},
        {"A trigger's options", &options_trigger},
        {"A trigger's pages", &options_pages},
        {"A trigger's cursor", &options_cursor},
        {"A trigger's render", &options_render},
    };
    buf_add_text(
        out,
        "A config is a YAML file or a folder of them. Option names and their choices ignore case, "
        "_ and -.\n"
        "Durations read 90s, 5m, 1h30m or 7d, and sizes 2MiB. Paths are relative to the config "
        "file.\n"
        "A secret is ${{ env.NAME }}, ${{ file('path') }} or ${{ vault('mount/path#key') }}.\n");
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        add_table(out, "", parts[i].heading, parts[i].table);
    add_table(out, "", "A step", step_options());
    for (const StepType *const *type = step_types; *type; type++)
        if ((*type)->option.table)
            add_table(out, "A step's ", step_type_name(*type), (*type)->option.table);
}
