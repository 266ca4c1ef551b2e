#include "coordinator/config/step_type.h"

#include "common/json/json.h"

#include <pthread.h>

extern const StepType step_notify, step_http, step_read, step_exec, step_sql, step_wait, step_group,
    step_close;

const StepType *const step_types[] = {
    &step_notify, &step_http,  &step_read,  &step_exec, &step_sql,
    &step_wait,   &step_group, &step_close, NULL,
};

static const Option common_options[] = {
    {"id", OPTION_TEXT, .help = "Names the step, so that later ones can read steps.ID."},
    {"if", OPTION_CONDITION, .help = "Skips the step unless this is true."},
    {"foreach", OPTION_TREE,
     .help = "A list. The step runs for each element, which is then `item`."},
    {"retry", OPTION_DELAYS, "[5s, 5m, 30m, 2h, 5h, 10h, 14h, 20h, 24h]",
     .help = "The delay before each retry."},
    {"timeout", OPTION_DURATION, "30s", .help = "The longest that one attempt may take."},
    {"on_error", OPTION_ENUM, "fail",
     .help = "With continue, the run goes on and steps.ID.error says why.",
     .choices = OPTION_CHOICES("fail", "continue")},
    {"pool", OPTION_TEXT, .help = "Only the workers of this pool run the step.",
     .flags = OPTION_OWN_READER},
};

enum { TYPE_COUNT = COUNT_OF(step_types) - 1 };

static Option rows[TYPE_COUNT + COUNT_OF(common_options)];
_Static_assert(COUNT_OF(rows) <= OPTION_MAX_ROWS, "raise OPTION_MAX_ROWS");

static void fill_rows(void) {
    for (size_t i = 0; i < TYPE_COUNT; i++) {
        CHECK(step_type_of(step_types[i]->number) == step_types[i]);
        rows[i] = step_types[i]->option;
    }
    memcpy(rows + TYPE_COUNT, common_options, sizeof common_options);
}

const OptionTable *step_options(void) {
    static const OptionTable table = {.name = "step", .rows = rows, .count = COUNT_OF(rows)};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_rows);
    return &table;
}

const StepType *step_type_of(uint64_t number) {
    for (size_t i = 0; i < TYPE_COUNT; i++)
        if (step_types[i]->number == number)
            return step_types[i];
    return NULL;
}

const Value *step_shown(const Step *step, const Value *fields, Arena *arena) {
    Value *shown = value_map(arena);
    if (step->type->show)
        step->type->show(step->compiled, shown, arena);
    for (const char *const *name = step->type->shown; name && *name; name++) {
        const Value *value = value_get(fields, *name);
        if (value && (value_kind(value) != VALUE_MAP || value_count(value) > 0))
            value_set(arena, shown, *name, value_copy(arena, value));
    }
    return shown;
}

int step_render_text(const char *name, const Template *template, const Scope *scope, Arena *arena,
                     Str *out, Error *err) {
    *out = STR("");
    if (template && template_render(template, scope, arena, out, err) < 0)
        return error_prefix(err, "%s", name);
    return 0;
}

const Value *step_as_text(const Value *value, Arena *arena) {
    if (value_kind(value) == VALUE_STRING)
        return value;
    return value_string(arena, value_kind(value) == VALUE_NULL ? STR("") : json_text(arena, value));
}
