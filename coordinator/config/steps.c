#include "coordinator/config/steps.h"

#include "common/json/json.h"
#include "coordinator/config/field.h"
#include "coordinator/config/pools.h"

static const char *type_hint(Loader *loader) {
    CLEANUP(buf_free) Buf names = {0};
    for (const StepType *const *type = step_types; *type; type++)
        buf_printf(&names, "%s%s",
                   type == step_types ? ""
                   : type[1]          ? ", "
                                      : " or ",
                   step_type_name(*type));
    return arena_printf(&loader->scratch, "Add %s.", names.data).data;
}

/* Reports a fault unless exactly one type is given. NULL if none is. */
static const StepType *read_type(Loader *loader, const Section *section, size_t faults_before) {
    const StepType *found = NULL;
    for (const StepType *const *type = step_types; *type; type++) {
        const Pair given = section_pair(section, step_type_name(*type));
        if (given.value && found)
            report_fault(&loader->report, given.key->place, "Start each step with its own dash.",
                         "a step does one thing, but this has \"%s\" and \"%s\"",
                         step_type_name(found), step_type_name(*type));
        else if (given.value)
            found = *type;
    }
    if (!found && loader->report.faults == faults_before)
        report_fault(&loader->report, section->place, type_hint(loader), "this step does nothing");
    return found;
}

static void read_id(StepReader *reader, const Section *section, Step *step) {
    Loader *loader = reader->loader;
    const Str id = value_str(value_get(section->values, "id"));
    const Node *node = section_node(section, "id");
    if (!id.len)
        return;
    /* An id that looked like a position could be taken for another step. */
    bool valid = char_is_letter(id.data[0]) || id.data[0] == '_';
    for (size_t i = 0; i < id.len; i++)
        valid &= char_is_alnum(id.data[i]) || char_is_one_of(id.data[i], "_-");
    const Node *first = index_get(&reader->ids, id);
    if (!valid)
        report_fault(&loader->report, node->place,
                     "Use letters, digits, _ and -, and start with a letter.",
                     "\"%s\" cannot be a step's id", id.data);
    else if (first)
        report_fault(&loader->report, node->place, "Give each step of a workflow its own id.",
                     "repeated step id \"%s\", first given at %s:%u", id.data, first->place.file,
                     first->place.line);
    else
        index_put(&reader->ids, id, node);
    step->id = arena_copy(loader->kept, id).data;
}

static void read_attempts(Loader *loader, const Section *section, const Step *group, Step *step) {
    const Value *delays = value_get(section->values, "retry");
    step->timeout_ms = group && !section_node(section, "timeout")
                           ? group->timeout_ms
                           : value_get_int(section->values, "timeout", 0);
    step->continue_on_error = str_is(value_str(value_get(section->values, "on_error")), "continue");
    step->own_retry = section_node(section, "retry") || (group && group->own_retry);
    if (group && !section_node(section, "retry")) {
        step->retry_ms = group->retry_ms;
        step->retry_count = group->retry_count;
        return;
    }
    step->retry_count = value_count(delays);
    int64_t *ms = arena_alloc(loader->kept, step->retry_count * sizeof *ms);
    for (size_t i = 0; i < step->retry_count; i++)
        ms[i] = value_to_int(value_at(delays, i), 0);
    step->retry_ms = ms;
}

static void read_foreach(StepReader *reader, Section *section, Step *step) {
    Loader *loader = reader->loader;
    const Value *list = value_get(section->values, "foreach");
    if (list && list->kind != VALUE_LIST) {
        if (!field_is_one_expression(value_str(list)))
            report_fault(&loader->report, section_place(section, "foreach"),
                         "Write \"${{ item.tags }}\".",
                         "foreach must be a list, or one expression");
        value_set(&loader->scratch, section->values, "foreach",
                  value_string(&loader->scratch, str_trim(value_str(list))));
    }
    step->foreach = steps_compile(reader, section, "foreach");
}

/* After the step's hash, so that a run never repeats a step for its pool. It joins that of the
 * list, so that a run which waits for one pool notices that its step has gone to another. */
static void settle_pool(StepReader *reader, Section *section, Step *step) {
    Loader *loader = reader->loader;
    if (reader->needs_no_worker) {
        pools_refuse(loader, section, "this step");
    } else if (worker_pool_is_named(&reader->pool)) {
        step->pool = reader->pool;
        value_set_text(&loader->scratch, section->written, "pool", step->pool.name);
    }
}

static Reading read_list(StepReader *reader, const Node *list, const Step *group,
                         const Step **steps, size_t *count);

static Reading read_step(StepReader *reader, const Node *node, const Step *group, Step *step) {
    Loader *loader = reader->loader;
    const size_t faults = loader->report.faults, mark = hosts_mark(loader);
    Section section;
    if (!section_load(loader, &section, step_options(), (Pair){NULL, node}))
        return (Reading){0};
    const StepType *type = step->type = read_type(loader, &section, faults);
    read_id(reader, &section, step);
    read_attempts(loader, &section, group, step);
    read_foreach(reader, &section, step);
    step->condition = steps_compile(reader, &section, "if");
    if (!type)
        return (Reading){0};
    reader->pool = group ? group->pool : (WorkerPool){0};
    reader->needs_no_worker = type->effect == STEP_WAITS || type->effect == STEP_CLOSES;
    pools_read(loader, &section, &reader->pool);
    if (type->compile)
        step->compiled = type->compile(reader, &section);
    step->hash = section_hash(section.written, type->number);
    settle_pool(reader, &section, step);
    hosts_assign(loader, mark, &step->pool);
    if (type->effect == STEP_DESCENDS)
        section_set(loader, &section, step_type_name(type),
                    read_list(reader, section_node(&section, step_type_name(type)), step,
                              &step->steps, &step->step_count));
    return (Reading){section.values, section.written, section.shown};
}

static Reading read_list(StepReader *reader, const Node *list, const Step *group,
                         const Step **steps, size_t *count) {
    Loader *loader = reader->loader;
    Value *written = value_list(&loader->scratch), *shown = value_list(&loader->scratch);
    if (!node_is_null(list) && list->kind != NODE_LIST)
        report_fault(&loader->report, list->place, "Start each step with a dash.",
                     "steps must be a list, but this is %s", node_describe(list));
    *count = node_is(list, NODE_LIST) ? list->count : 0;
    Step *read = arena_alloc(loader->kept, *count * sizeof *read);
    for (size_t i = 0; i < *count; i++) {
        const Reading step = read_step(reader, list->items[i], group, &read[i]);
        value_push(&loader->scratch, written, step.written);
        value_push(&loader->scratch, shown, step.shown);
    }
    *steps = read;
    return (Reading){written, written, shown};
}

const StepList *steps_read(Loader *loader, const Node *list, const char *root) {
    CLEANUP(buf_free) Buf signature = {0};
    buf_add(&signature, root, strlen(root) + 1);
    if (list)
        node_add_signature(&signature, list);
    const StepList *known = index_get(&loader->step_lists, buf_str(&signature));
    if (known)
        return known;

    const char *const roots[] = {"item",   "trigger",  "steps", "run", "workflow",
                                 "source", "instance", root,    NULL};
    StepReader reader = {.loader = loader,
                         .rules = {.roots = roots, .short_root = root, .zones = loader->zones}};
    const size_t faults = loader->report.faults;
    StepList *steps = arena_alloc(&loader->load, sizeof *steps);
    const Reading reading = read_list(&reader, list, NULL, &steps->steps, &steps->count);
    index_free(&reader.ids);
    steps->hash = section_hash(reading.written, 0);
    steps->shown = json_text(&loader->load, reading.shown);
    if (loader->report.faults == faults)
        index_put(&loader->step_lists, buf_str(&signature), steps);
    return steps;
}
