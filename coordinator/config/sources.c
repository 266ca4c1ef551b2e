/* `sources`: one workflow for each URL of a list, entry of a map, or feed of an OPML file. */
#include "common/json/json.h"
#include "common/text/text.h"
#include "coordinator/config/field.h"
#include "coordinator/config/files.h"
#include "coordinator/config/opml.h"
#include "coordinator/config/untrusted_rules.h"
#include "coordinator/config/workflows.h"

enum { MAX_OPML_BYTES = KIB * MIB };

typedef struct {
    Loader *loader;
    const TriggerText *text;
    const Definition *definition;
    const TriggerPlan *shared; /* made when the first source needs it */
    const Value *vars;         /* the trigger's own */
    Index made_up;             /* the names so far */
    Index categories;          /* to one kept copy */
    size_t count;
} Sources;

typedef struct {
    Str name; /* empty if it is to be made up */
    Place place;
    Target target;
    const Node *options;
    Str title, category;
} SourceEntry;

static const TriggerPlan *shared_plan(Sources *sources) {
    if (!sources->shared)
        sources->shared = trigger_plan(sources->loader, sources->text);
    return sources->shared;
}

static const char *kept_category(Sources *sources, Str category) {
    const char *kept = index_get(&sources->categories, category);
    if (!kept && category.len) {
        kept = arena_copy(sources->loader->kept, category).data;
        index_put(&sources->categories, category, kept);
    }
    return kept;
}

/* Empty, after a fault or a warning, if the source is to be left out. */
static Str make_up_name(Sources *sources, const SourceEntry *source, Target target) {
    Loader *loader = sources->loader;
    const Str written = str_trim(node_text(target.node));
    if (!written.len) {
        report_fault(&loader->report, source->place,
                     "Give it a url, or write sources as a map of names.",
                     "a source in a list needs a URL");
        return written;
    }
    const Str name = written_url_make_name(written, &loader->scratch);
    if (index_add(&sources->made_up, name))
        return name;
    if (source->options)
        report_fault(&loader->report, source->place,
                     "To read one URL in two ways, write sources as a map of names.",
                     "this URL is in the list already");
    else
        report_warning(&loader->report, source->place, "Remove one of the two.",
                       "this URL is listed already, and is watched once");
    return STR("");
}

static void show(Sources *sources, const TriggerPlan *plan, const WorkflowSpec *spec) {
    Buf *out = &sources->loader->result->snapshot;
    buf_add(out, ",", sources->count++ > 0);
    json_write_string(out, str_of(spec->source_name));
    buf_add_char(out, ':');
    if (plan == sources->shared)
        json_write_string(out, str_of(spec->shown_url));
    else
        workflows_show_trigger(sources->loader, plan, *spec->url ? spec->shown_url : NULL);
}

const SourceLabels *sources_keep_labels(Loader *loader, SourceLabels labels) {
    if (!labels.title && !labels.category && !labels.vars && !labels.was)
        return NULL;
    return memcpy(arena_alloc(loader->kept, sizeof labels), &labels, sizeof labels);
}

const Value *sources_read_vars(Loader *loader, const Node *node) {
    static const Node key = {.kind = NODE_SCALAR, .text = "vars"};
    const Field field = {loader,
                         option_find(&options_trigger, STR("vars"), FOR_ALL),
                         {&key, node},
                         .scope = FOR_ALL};
    Reading vars;
    if (node_is_null(node))
        return NULL;
    if (node->kind != NODE_MAP)
        field_fault(&field, node, "Write {team: ops}.", "must be a map, but this is %s",
                    node_describe(node));
    return node->kind == NODE_MAP && field_read_tree(&field, &vars)
               ? value_copy(loader->kept, vars.value)
               : NULL;
}

/* A source in a list is named after its URL. One in a map has a name that it may have changed. */
static const char *former_name(Loader *loader, const Node *was) {
    const Str text = str_trim(node_text(was));
    if (!was)
        return NULL;
    if (text_find_any(text, 0, "/$?") < text.len)
        return written_url_make_name(text, loader->kept).data;
    workflows_check_name(loader, was, "source");
    return arena_copy(loader->kept, text).data;
}

static void add(Sources *sources, const SourceEntry *source) {
    Loader *loader = sources->loader;
    const TriggerText text = {sources->text->kind, sources->text->base, source->options};
    const TriggerPlan *plan = source->options ? trigger_plan(loader, &text) : shared_plan(sources);
    const Target target = source->options ? target_of(&text, plan) : source->target;
    if (!source->options && !source_type_has(plan->source, SOURCE_HAS_URL)) {
        report_fault(&loader->report, source->place,
                     "Write each source as a map of options, such as {query: ...}.",
                     "this kind of trigger takes no URL");
        return;
    }
    const Str name = source->name.len ? source->name : make_up_name(sources, source, target);
    if (!name.len)
        return;
    const char *own = sources->definition->name;
    WorkflowSpec spec = {.definition = sources->definition,
                         .name = arena_printf(loader->kept, "%s.%.*s", own, STR_ARG(name)).data};
    SourceLabels labels = {.title = source->title.len ? arena_copy(loader->kept, source->title).data
                                                      : NULL,
                           .category = kept_category(sources, source->category)};
    spec.source_name = spec.name + strlen(own) + 1;
    labels.was = former_name(loader, node_find(source->options, "was"));
    labels.vars = node_find(source->options, "vars")
                      ? sources_read_vars(loader, node_find(source->options, "vars"))
                      : sources->vars;
    spec.labels = sources_keep_labels(loader, labels);
    workflows_add(loader, &text, plan, target, &spec);
    show(sources, plan, &spec);
}

static void add_written(Sources *sources, const Node *key, const Node *node) {
    static const char *const shared_options[] = {"name", "onResult"};
    Loader *loader = sources->loader;
    const Node *options = node->kind == NODE_MAP ? node : NULL;
    const TriggerText text = {sources->text->kind, sources->text->base, options};
    if (key)
        workflows_check_name(loader, key, "source");
    for (size_t i = 0; i < COUNT_OF(shared_options); i++)
        if (node_find(options, shared_options[i]))
            report_fault(&loader->report, node_find(options, shared_options[i])->place,
                         "To name sources, write them as a map; for a label, use title.",
                         "%s is the same for all sources, so it belongs in the trigger",
                         shared_options[i]);
    add(sources, &(SourceEntry){node_text(key),
                                node->place,
                                {node, false},
                                options,
                                node_text(trigger_option(&text, "title")),
                                node_text(trigger_option(&text, "category"))});
}

/* A subscription list comes from other software, so one bad entry does not stop the rest. */
static void add_feed(Sources *sources, const OpmlFeed *feed, const char *file) {
    Loader *loader = sources->loader;
    const Node node = {.place = {file, feed->line, 1},
                       .kind = NODE_SCALAR,
                       .text = feed->url,
                       .count = (uint32_t)strlen(feed->url)};
    Error err;
    if (opml_check_feed(feed, &loader->scratch, &err))
        report_warning(&loader->report, node.place, err.hint, "%s", err.message);
    else
        add(sources, &(SourceEntry){.place = node.place,
                                    .target = {&node, true},
                                    .title = str_of(feed->title),
                                    .category = str_of(feed->category)});
}

static void warn_of_ignored(Loader *loader, const Node *node, const Opml *opml) {
    CLEANUP(buf_free) Buf names = {0};
    for (size_t i = 0; i < opml->ignored_count; i++)
        buf_printf(&names, "%s%s", i ? ", " : "", opml->ignored[i]);
    if (names.len)
        report_warning(&loader->report, node->place,
                       "To give a feed options of its own, write sources as a map.",
                       "these OPML attributes are ignored: %s", names.data);
}

static void read_opml(Sources *sources, const Node *node) {
    Loader *loader = sources->loader;
    if (loader_is_untrusted(loader)) {
        report_fault(&loader->report, node->place,
                     "Write a list, or `sources: []` and then send the OPML with `picket add`.",
                     "sources as text is refused: a workflow from the API may not read a file");
        return;
    }
    if (written_url_is_absolute(node_text(node)) || secrets_next_expression(node_text(node)).len) {
        report_fault(&loader->report, node->place,
                     "Put URLs in a list, or save the OPML file beside the config.",
                     "sources as text must be the path of an OPML file");
        return;
    }
    if (loader->options.isolated)
        return;
    CLEANUP(buf_free) Buf bytes = {0};
    CLEANUP(arena_free) Arena arena = {0};
    const char *path = files_resolve(loader->secrets.directory, node_text(node), &loader->load);
    Opml opml;
    Error err;
    if (files_read(path, MAX_OPML_BYTES, &bytes, &err) ||
        opml_read(buf_str(&bytes), &arena, &opml, &err)) {
        report_fault(&loader->report, node->place, *err.hint ? err.hint : "Export the list again.",
                     "cannot read %s: %s", path, err.message);
        return;
    }
    buf_free(&bytes);
    warn_of_ignored(loader, node, &opml);
    if (!workflows_have_room(loader, opml.feed_count, node->place))
        return;
    for (size_t i = 0; i < opml.feed_count; i++) {
        arena_reset(&loader->scratch);
        add_feed(sources, &opml.feeds[i], path);
    }
}

static void read_any(Sources *sources, const Node *node) {
    Loader *loader = sources->loader;
    if (node_is_null(node))
        return;
    if (node->kind == NODE_SCALAR) {
        read_opml(sources, node);
        return;
    }
    if (!workflows_have_room(loader, node->count, node->place))
        return;
    for (size_t i = 0; i < node->count; i++) {
        arena_reset(&loader->scratch);
        if (node->kind == NODE_LIST)
            add_written(sources, NULL, node->items[i]);
        else
            add_written(sources, node->pairs[i].key, node->pairs[i].value);
    }
}

const TriggerPlan *sources_read(Loader *loader, const Node *node, const TriggerText *text,
                                const Definition *definition) {
    Sources sources = {.loader = loader, .text = text, .definition = definition};
    const size_t faults = loader->report.faults;
    sources.vars = sources_read_vars(loader, trigger_option(text, "vars"));
    /* The workflow's own scratch must outlast that of each source. */
    const Arena outer = loader->scratch;
    loader->scratch = (Arena){0};
    buf_add_char(&loader->result->snapshot, '{');
    read_any(&sources, node);
    buf_add_char(&loader->result->snapshot, '}');
    if (sources.count == 0 && loader->report.faults == faults && !loader_is_untrusted(loader))
        report_warning(&loader->report, node->place, "List at least one, or use `picket add`.",
                       "\"%s\" has no sources in the file", definition->name);
    if (sources.count == 0)
        shared_plan(&sources);
    const Node *url = node_find(text->base.value, "url");
    if (url && sources.shared && sources.count)
        report_warning(&loader->report, url->place, "Remove it.",
                       "url is not used for a source that is a URL itself");
    arena_free(&loader->scratch);
    loader->scratch = outer;
    index_free(&sources.made_up);
    index_free(&sources.categories);
    return sources.shared;
}
