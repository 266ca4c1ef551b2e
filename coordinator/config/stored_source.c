/* Sources that are added to a definition after it was compiled. */
#include "common/json/json.h"
#include "common/net/url.h"
#include "coordinator/config/fetch_key.h"
#include "coordinator/config/stored_definition.h"
#include "coordinator/config/untrusted_rules.h"
#include "coordinator/config/worker_revision.h"
#include "coordinator/config/workflows.h"

/* What a load keeps of a definition with `sources`, so that a later one can add to it. */
struct SourceParent {
    const Config *owner;
    TriggerText text;
    TriggerPlan plan;   /* its trigger is NULL unless a URL alone makes a source */
    bool follows_fault; /* so its load fails, and no plan was tried */
    bool has_credentials;
    const char *origins; /* that get those credentials already, each between two spaces */
};

static const Option rows[] = {
    {"url", OPTION_URL, .help = "What to read.", .flags = OPTION_OWN_READER, .required = true},
    {"name", OPTION_TEXT, .help = "Its name. The default is made from the URL."},
    {"title", OPTION_TEXT, .help = "What steps see as source.title.", .flags = OPTION_OWN_READER},
    {"category", OPTION_TEXT, .help = "What steps see as source.category.",
     .flags = OPTION_OWN_READER},
    {"vars", OPTION_TREE, .help = "What steps see as source.vars.", .flags = OPTION_OWN_READER},
};
static const OptionTable options_source = {.name = "source", .rows = rows, .count = COUNT_OF(rows)};

/* target_bind asks only whether an option is given, and for the text of a few. */
static const Node *kept_outline(const Node *node, const char *name, Arena *arena) {
    Node *copy = arena_alloc(arena, sizeof *copy);
    *copy = (Node){.place = {name, 0, 0}, .kind = NODE_SCALAR, .text = "", .plain = true};
    if (!node_is(node, NODE_MAP))
        return copy;
    Pair *pairs = arena_alloc(arena, (node->count + 1) * sizeof *pairs);
    for (size_t i = 0; i < node->count; i++) {
        Node *key = (Node *)kept_outline(NULL, name, arena);
        key->text = arena_copy(arena, node_text(node->pairs[i].key)).data;
        key->count = node->pairs[i].key->count;
        pairs[i] = (Pair){key, key};
    }
    *copy = (Node){.place = copy->place, .kind = NODE_MAP, .pairs = pairs, .count = node->count};
    return copy;
}

static const Trigger *untrusted_copy(const Trigger *trigger, Arena *arena) {
    if (value_get(trigger->options, "untrusted"))
        return trigger;
    Trigger *copy = arena_alloc(arena, sizeof *copy);
    Value *options = value_map(arena);
    for (size_t i = 0; i < trigger->options->count; i++)
        value_add_member(arena, options, trigger->options->members[i].name,
                         trigger->options->members[i].value);
    value_set(arena, options, "untrusted", value_bool(true));
    *copy = *trigger;
    copy->options = options;
    copy->options_json = json_text(arena, options);
    copy->worker_revision = worker_revision_for_trigger(options);
    copy->fetch_hash = fetch_hash_options(options);
    return copy;
}

/* If every source has options of its own, the trigger alone may be incomplete. That is no fault. */
static const TriggerPlan *plan_alone(Loader *loader, const TriggerText *text) {
    const Report outer = loader->report;
    loader->report = (Report){0};
    const TriggerPlan *plan = trigger_plan(loader, text);
    const bool sound = loader->report.faults == 0;
    report_free(&loader->report);
    loader->report = outer;
    return sound && source_type_has(plan->source, SOURCE_HAS_URL) ? plan : NULL;
}

static bool sends_credentials(const TriggerText *text, const TriggerPlan *plan) {
    const Node *headers = trigger_option(text, "headers");
    for (size_t i = 0; node_is(headers, NODE_MAP) && i < headers->count; i++)
        if (untrusted_header_may_be_secret(node_text(headers->pairs[i].key)) ||
            secrets_next_expression(node_text(headers->pairs[i].value)).len)
            return true;
    return trigger_option(text, "body") || trigger_option(text, "subscribe") ||
           (plan->connection && untrusted_connection_has_credentials(plan->connection));
}

static bool sends_the_same(const Trigger *a, const Trigger *b) {
    static const char *const sent[] = {"headers", "body", "subscribe", "connection"};
    for (size_t i = 0; a != b && i < COUNT_OF(sent); i++)
        if (!value_equal(value_get(a->options, sent[i]), value_get(b->options, sent[i])))
            return false;
    return true;
}

static const char *list_origins(Loader *loader, const TriggerText *text, const TriggerPlan *plan,
                                size_t first) {
    CLEANUP(buf_free) Buf list = {0};
    CLEANUP(index_free) Index seen = {0};
    Arena *arena = &loader->scratch;
    Resolved own;
    Error err;
    if (!secrets_resolve(&loader->secrets, str_trim(node_text(trigger_option(text, "url"))), arena,
                         &own, &err))
        buf_printf(&list, " %s ", url_origin(arena_copy(arena, own.text).data, arena).data);
    if (plan->connection)
        buf_printf(&list, " %s ", untrusted_connection_origin(plan->connection, arena).data);
    const WorkflowSpec *specs = (const WorkflowSpec *)loader->result->workflows.data;
    for (size_t i = first; i < loader->result->workflows.len / sizeof *specs; i++) {
        const Str url = str_of(specs[i].url);
        if (sends_the_same(specs[i].trigger, plan->trigger) &&
            index_add(&seen, (Str){url.data, url_split(url).path}))
            buf_printf(&list, " %s ", url_origin(url.data, arena).data);
    }
    return arena_copy(loader->kept, buf_str(&list)).data;
}

const SourceParent *stored_source_parent(Loader *loader, const TriggerText *text,
                                         const Definition *definition, size_t first) {
    SourceParent *parent = arena_alloc(loader->kept, sizeof *parent);
    parent->owner = &loader->result->config;
    parent->follows_fault = loader->report.faults > 0;
    const TriggerPlan *plan = parent->follows_fault ? NULL : plan_alone(loader, text);
    if (!plan)
        return parent;
    parent->text = (TriggerText){text->kind,
                                 {kept_outline(NULL, definition->name, loader->kept),
                                  kept_outline(text->base.value, definition->name, loader->kept)},
                                 NULL};
    parent->plan = *plan;
    parent->plan.shown = STR("{}");
    parent->plan.trigger = (Trigger *)untrusted_copy(plan->trigger, loader->kept);
    parent->has_credentials = sends_credentials(text, plan);
    if (parent->has_credentials)
        parent->origins = list_origins(loader, text, plan, first);
    return parent;
}

static void check_origin(Loader *loader, const SourceParent *parent, const WorkflowSpec *spec,
                         Place place) {
    if (!parent->has_credentials || !*spec->url)
        return;
    const Str origin = url_origin(spec->url, &loader->scratch);
    if (!origin.len ||
        !strstr(parent->origins, arena_printf(&loader->scratch, " %s ", origin.data).data))
        report_fault(
            &loader->report, place,
            "Add it to a workflow whose trigger has no headers, body or connection.",
            "the credentials of \"%s\" may not go to %s, which that workflow does not name",
            spec->definition->name, spec->host);
}

static const char *kept_text(Loader *loader, const Section *section, const char *name) {
    const Node *node = section_node(section, name);
    if (!node_is_null(node) && node->kind != NODE_SCALAR)
        report_fault(&loader->report, node->place, NULL, "%s must be text, but this is %s", name,
                     node_describe(node));
    return !node_is_null(node) && node_text(node).len
               ? arena_copy(loader->kept, node_text(node)).data
               : NULL;
}

void stored_source_read(Loader *loader, const Definition *definition, const Node *node) {
    const SourceParent *parent = definition->parent;
    Section section;
    if (!section_load(loader, &section, &options_source, (Pair){NULL, node}))
        return;
    const Node *url = section_node(&section, "url"), *name = section_node(&section, "name");
    if (!parent->plan.trigger && !parent->follows_fault)
        report_fault(&loader->report, node->place, "Write the source in the workflow itself.",
                     "the trigger of \"%s\" needs more than a URL", definition->name);
    if (str_contains(node_text(url), STR(HIDDEN)))
        report_fault(&loader->report, url->place, "Write the URL out.",
                     "url has a part that is hidden as " HIDDEN);
    if (name)
        workflows_check_name(loader, name, "source");
    if (!parent->plan.trigger || !url || !workflows_have_room(loader, 1, node->place))
        return;
    const Str own_name =
        name ? node_text(name) : written_url_make_name(str_trim(node_text(url)), &loader->scratch);
    const SourceLabels labels = {.title = kept_text(loader, &section, "title"),
                                 .category = kept_text(loader, &section, "category"),
                                 .vars = sources_read_vars(loader, section_node(&section, "vars"))};
    WorkflowSpec spec = {
        .definition = definition,
        .name = arena_printf(loader->kept, "%s.%.*s", definition->name, STR_ARG(own_name)).data,
        .labels = sources_keep_labels(loader, labels),
        .is_stored_source = true};
    spec.source_name = spec.name + strlen(definition->name) + 1;
    target_bind(loader, &parent->text, &parent->plan, (Target){url, false}, &spec);
    check_origin(loader, parent, &spec, url->place);
    buf_add(&loader->result->workflows, &spec, sizeof spec);
    loader_share(loader, parent->owner);
}
