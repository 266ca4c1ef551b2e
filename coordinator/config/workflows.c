#include "coordinator/config/workflows.h"

#include "common/json/json.h"
#include "common/text/text.h"
#include "coordinator/config/steps.h"
#include "coordinator/config/untrusted_rules.h"

#include <utf8proc.h>

bool workflows_have_room(Loader *loader, size_t more, Place place) {
    const bool fits = loader->result->workflows.len / sizeof(WorkflowSpec) + more <= MAX_WORKFLOWS;
    if (!fits)
        report_fault(&loader->report, place, "Split them among several coordinators.",
                     "the config is over the limit of 1,000,000 workflows");
    return fits;
}

static bool is_name_character(uint32_t c, bool first) {
    if (c < 0x80)
        return char_is_alnum((char)c) || char_is_one_of((char)c, first ? "_" : "_-.");
    const utf8proc_category_t category = utf8proc_category((utf8proc_int32_t)c);
    return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO;
}

void workflows_check_name(Loader *loader, const Node *key, const char *what) {
    Str rest = node_text(key);
    bool valid = rest.len > 0 && rest.len <= MAX_NAME_BYTES;
    for (bool first = true; valid && rest.len; first = false)
        valid = is_name_character(text_take_char(&rest), first);
    if (valid)
        return;
    const Str name = written_url_is_absolute(node_text(key))
                         ? STR("***")
                         : text_cut_bytes(node_text(key), MAX_NAME_BYTES);
    report_fault(&loader->report, key->place,
                 "Use up to 128 letters, digits, _, - and dots, and start with a letter or digit.",
                 "\"%.*s\" cannot be the name of a %s", STR_ARG(name), what);
}

void workflows_add(Loader *loader, const TriggerText *text, const TriggerPlan *plan, Target target,
                   WorkflowSpec *spec) {
    target_bind(loader, text, plan, target, spec);
    untrusted_check_target(loader, plan, spec, (target.node ? target.node : text->base.key)->place);
    buf_add(&loader->result->workflows, spec, sizeof *spec);
    if (plan->fires_existing_rows)
        report_warning(&loader->report, text->base.key->place,
                       "Set history: baseline to skip them, cursor.start to bound them, or "
                       "history: fire if you want them.",
                       "the first poll of \"%s\" will fire every existing row",
                       spec->definition->name);
}

void workflows_show_trigger(Loader *loader, const TriggerPlan *plan, const char *shown_url) {
    Buf *out = &loader->result->snapshot;
    buf_add_char(out, '{');
    if (shown_url) {
        buf_add_text(out, "\"url\":");
        json_write_string(out, str_of(shown_url));
        buf_add(out, ",", !str_is(plan->shown, "{}"));
    }
    buf_add_str(out, str_from(plan->shown, 1));
}

/* False, after a fault, unless the workflow has exactly one kind of trigger. */
static bool find_trigger(Loader *loader, Pair given, TriggerText *out) {
    const size_t faults = loader->report.faults;
    Section kinds;
    if (!given.value ||
        !section_open(loader, &kinds, &options_trigger_kinds, FOR_ALL, "trigger", given))
        return false;
    for (size_t kind = 0; kind < options_trigger_kinds.count; kind++) {
        if (kinds.given[kind].value && out->base.key)
            report_fault(&loader->report, kinds.given[kind].key->place, "Make a workflow for each.",
                         "a workflow has only one trigger");
        else if (kinds.given[kind].value)
            *out = (TriggerText){.kind = (TriggerKind)kind, .base = kinds.given[kind]};
    }
    if (!out->base.key && loader->report.faults == faults)
        report_fault(&loader->report, given.key->place, "Add web, rss, polling, webhook or stream.",
                     "trigger is empty");
    return out->base.key != NULL;
}

static const Node *find_steps(Loader *loader, const Section *section, const TriggerText *text) {
    const Node *own = section_node(section, "steps"),
               *inner = node_find(text->base.value, "onResult");
    if (own && inner)
        report_fault(&loader->report, inner->place, "Remove one of the two.",
                     "onResult is another name for steps, which this workflow has already");
    return own ? own : inner;
}

static const char *kept_option(Loader *loader, const TriggerText *text, const char *name) {
    const Str value = node_text(trigger_option(text, name));
    return value.len ? arena_copy(loader->kept, value).data : NULL;
}

static Ordered read_ordered(Loader *loader, const Section *section, const TriggerText *text) {
    const Str scope = value_str(value_get(section->values, "ordered"));
    if (!str_is(scope, "instance"))
        return scope.len ? ORDERED_WORKFLOW : ORDERED_NONE;
    if (text->base.key && !section_node(section, "sources") &&
        !trigger_option(text, "correlationExpression"))
        report_fault(&loader->report, section_place(section, "ordered"),
                     "Give the trigger a correlationExpression, or write ordered: workflow.",
                     "ordered: instance needs instances, and this workflow has none");
    return ORDERED_INSTANCE;
}

static void add_workflows(Loader *loader, const Section *section, const TriggerText *text,
                          Definition *definition) {
    Buf *out = &loader->result->snapshot;
    if (trigger_option(text, "was"))
        report_fault(&loader->report, trigger_option(text, "was")->place,
                     "A workflow keeps its memory when only its url changes.",
                     "was belongs in the workflow, or in an entry of sources");
    WorkflowSpec spec = {.name = definition->name, .definition = definition};
    const TriggerPlan *plan = NULL;
    if (definition->has_sources) {
        buf_add_text(out, "\"sources\":");
        const size_t first = loader->result->workflows.len / sizeof spec;
        plan = sources_read(loader, section_node(section, "sources"), text, definition);
        definition->parent = stored_source_parent(loader, text, definition, first);
        index_put(&loader->result->parents, str_of(definition->name), definition);
        buf_add_char(out, ',');
    } else if (!section_pair(section, "sources").key) {
        plan = trigger_plan(loader, text);
        SourceLabels labels = {.title = kept_option(loader, text, "title")};
        labels.category = kept_option(loader, text, "category");
        labels.vars = sources_read_vars(loader, trigger_option(text, "vars"));
        spec.labels = sources_keep_labels(loader, labels);
        if (workflows_have_room(loader, 1, section->place))
            workflows_add(loader, text, plan, target_of(text, plan), &spec);
    }
    buf_printf(out, "\"trigger\":{\"%s\":", trigger_kind_name(text->kind));
    if (plan)
        workflows_show_trigger(loader, plan, spec.url && *spec.url ? spec.shown_url : NULL);
    buf_add_text(out, plan ? "}" : "{}}");
}

/* Notes the names by which a later load, or `was`, must find the definition. */
static void read_names(Loader *loader, const Node *was, Definition *definition) {
    Loaded *result = loader->result;
    const char *name = definition->name;
    for (const char *dot = strchr(name, '.');
         !definition->stored && dot && dot - name < MAX_NAME_BYTES; dot = strchr(dot + 1, '.'))
        index_put(&result->dotted, (Str){name, (size_t)(dot - name)}, definition);
    if (!was)
        return;
    workflows_check_name(loader, was, "workflow");
    if (str_is(node_text(was), name))
        return;
    definition->was = arena_copy(loader->kept, node_text(was)).data;
    const Definition *other = index_get(&result->successors, node_text(was));
    if (other && !definition->stored)
        report_fault(&loader->report, was->place, "Only one can take over its memory.",
                     "\"%s\" has the same `was`", other->name);
    index_put(&result->successors, node_text(was), definition);
}

const Definition *workflows_read_one(Loader *loader, Pair pair) {
    Section section;
    workflows_check_name(loader, pair.key, "workflow");
    if (!section_load(loader, &section, &options_workflow, pair))
        return NULL;
    TriggerText text = {0};
    const bool has_trigger = find_trigger(loader, section_pair(&section, "trigger"), &text);
    const char *root = trigger_root(loader, &text);
    const StepList *steps = steps_read(loader, find_steps(loader, &section, &text), root);
    Definition *definition = arena_alloc(loader->kept, sizeof *definition);
    *definition =
        (Definition){.name = arena_copy(loader->kept, node_text(pair.key)).data,
                     .has_sources = section_node(&section, "sources") != NULL,
                     .steps = steps->steps,
                     .step_count = steps->count,
                     .concurrency = (uint32_t)value_get_int(section.values, "concurrency", 1),
                     .max_pending = (uint32_t)value_get_int(section.values, "max_pending", 1),
                     .ordered = read_ordered(loader, &section, &text),
                     .digest = steps_read_digest(loader, &section, root)};
    definition->stored = loader_is_untrusted(loader);
    read_names(loader, section_node(&section, "was"), definition);
    definition->edit_hash = section_hash(section.written, steps->hash + definition->has_sources);

    Buf *out = &loader->result->snapshot;
    json_write_string(out, node_text(pair.key));
    buf_add_text(out, ":{");
    definition->shown_at = out->len - 1;
    if (has_trigger)
        add_workflows(loader, &section, &text, definition);
    for (size_t i = 0; i < section.shown->count; i++) {
        buf_printf(out, ",\"%s\":", section.shown->members[i].name.data);
        json_write(out, section.shown->members[i].value);
    }
    buf_add_text(out, ",\"steps\":");
    buf_add_str(out, steps->shown);
    buf_add_char(out, '}');
    definition->shown_len = out->len - definition->shown_at;
    return definition;
}

/* "news.daily" beside "news" would pass for one of its sources. */
static void check_dotted_names(Loader *loader, const Node *map) {
    CLEANUP(index_free) Index names = {0};
    for (const Pair *pair = map->pairs; pair < map->pairs + map->count; pair++) {
        const char *name = pair->key->text;
        for (const char *dot = strchr(name, '.'); dot && dot - name < MAX_NAME_BYTES;
             dot = strchr(dot + 1, '.')) {
            for (size_t i = names.entries ? map->count : 0; i < map->count; i++)
                index_add(&names, node_text(map->pairs[i].key));
            if (index_get(&names, (Str){name, (size_t)(dot - name)}))
                report_fault(&loader->report, pair->key->place, "Use - in place of the dot.",
                             "\"%s\" reads as a source of the workflow \"%.*s\"", name,
                             (int)(dot - name), name);
        }
    }
}

static void check_former_names(Loader *loader, const Node *map) {
    for (size_t i = 0; loader->result->successors.entries && i < map->count; i++) {
        const Node *key = map->pairs[i].key;
        const Definition *successor = index_get(&loader->result->successors, node_text(key));
        if (successor)
            report_fault(&loader->report, key->place,
                         "Once the rename has been loaded, remove that `was`.",
                         "\"%s\" is still defined, but \"%s\" has it as its former name", key->text,
                         successor->name);
    }
}

void workflows_read(Loader *loader, const Node *map) {
    Buf *out = &loader->result->snapshot;
    buf_add_char(out, '{');
    if (section_is_named_map(loader, map, "workflows") &&
        workflows_have_room(loader, map->count, map->place)) {
        check_dotted_names(loader, map);
        for (size_t i = 0; i < map->count; i++) {
            arena_reset(&loader->scratch);
            buf_add(out, ",", i > 0);
            workflows_read_one(loader, map->pairs[i]);
        }
        check_former_names(loader, map);
    }
    buf_add_char(out, '}');
}
