/* The `read` step: a GET whose body is parsed as a trigger's is. */
#include "coordinator/config/steps/http.h"
#include "proto/types/mode_type.h"

typedef struct {
    HttpStep request;
    const Value *parse; /* the options that are no templates, where they are given */
} ReadStep;

static const Option rows[] = {
    {"url", OPTION_TEMPLATE, .help = "What to read. With a connection it may be a path.",
     .flags = OPTION_TAKES_SECRETS},
    {"headers", OPTION_HEADERS, .help = "Request headers.",
     .flags = OPTION_TAKES_SECRETS | OPTION_PER_RUN},
    {"connectionRef", OPTION_TEXT, .help = "The entry of `connections` whose credentials to use."},
    {"accept", OPTION_STATUSES, .help = "Statuses, beside 2xx, whose body is read."},
    {"max_body", OPTION_SIZE,
     .help = "The largest response, after decompression. The default is 10MiB."},
    {"mode", OPTION_ENUM,
     .help = "How the body becomes items. The default is html_text, or text for a PDF.",
     .choices = mode_names},
    {"selector", OPTION_SELECTOR,
     .help = "Each match is an item. Without it, each paragraph of the page's article is."},
    {"fields", OPTION_FIELDS, .help = "For html_text: more fields, such as {link: \"a@href\"}."},
    {"remove", OPTION_SELECTOR_LIST, .help = "Parts of the page to drop first."},
    {"expect", OPTION_SELECTOR, .help = "The step fails unless the page has a match."},
    {"render", OPTION_GROUP, .help = "Reads the page after its scripts have run. Also `true`.",
     .table = &options_render},
    {"path", OPTION_JSONPATH, .help = "For json: where the items are. The default is $."},
    {"delimiter", OPTION_DELIMITER, .help = "For csv: what separates cells."},
    {"xpath", OPTION_XPATH, .help = "For xml: each node that it selects is an item."},
    {"namespaces", OPTION_TEXT_MAP, .help = "For xml: the URI of each prefix in the XPath."},
};
OPTION_TABLE(options_read, "read", rows);

enum {
    FIRST_PLAIN_ROW = 3, /* from here on they go to the worker as they are */
    MODE_ROW = 5,        /* the rows after it belong to modes */
};

static void check_mode(Loader *loader, const Section *section) {
    const ModeType *page = mode_type_find(STR("html_text"));
    const ModeType *mode = section_node(section, "mode") ? mode_type_of(section->values) : page;
    if (!mode)
        return;
    for (const Option *row = rows + MODE_ROW + 1; row < rows + COUNT_OF(rows); row++) {
        const Option *own = option_variant_row(&mode->variant, row->name);
        const bool of_selected = mode == page ? row->type == OPTION_FIELDS
                                              : row->type == OPTION_SELECTOR ||
                                                    row->type == OPTION_SELECTOR_LIST ||
                                                    row->table == &options_render;
        if (!section_node(section, row->name))
            continue;
        if (!own || (own->help && own->type != row->type))
            report_fault(&loader->report, section_place(section, row->name),
                         "Remove it, or set another mode.", "read takes no %s with mode %s",
                         row->name, mode->variant.name);
        else if (of_selected && !section_node(section, "selector"))
            report_fault(&loader->report, section_place(section, row->name), "Add selector.",
                         "%s has no effect without selector", row->name);
    }
    if (mode != page && mode->needs && !section_node(section, mode->needs))
        report_fault(&loader->report, section_place(section, "mode"), mode->needs_hint,
                     "mode %s needs \"%s\"", mode->variant.name, mode->needs);
}

static const void *compile_read(StepReader *reader, Section *owner) {
    Loader *loader = reader->loader;
    ReadStep *step = arena_alloc(loader->kept, sizeof *step);
    Section section;
    if (!section_load(loader, &section, &options_read, section_pair(owner, "read")))
        return step;
    http_step_read_target(reader, &section, &step->request);
    check_mode(loader, &section);
    Value *parse = value_map(loader->kept);
    for (const Option *row = rows + FIRST_PLAIN_ROW; row < rows + COUNT_OF(rows); row++)
        if (value_get(section.values, row->name))
            value_set(loader->kept, parse, row->name,
                      value_copy(loader->kept, value_get(section.values, row->name)));
    step->parse = parse;
    section_set(loader, owner, "read", (Reading){section.values, section.written, section.shown});
    return step;
}

/* A lane waits for one kind of worker, so these must not hold up the origin's other steps. */
static int route_read(const void *compiled, const StepRender *render, StepRoute *out, Error *err) {
    const ReadStep *step = compiled;
    if (http_step_route(&step->request, render, out, err) < 0)
        return err->code;
    out->in_browser = value_get(step->parse, "render") != NULL;
    if (out->in_browser)
        out->origin = arena_printf(render->arena, "%.*s (rendered)", STR_ARG(out->origin));
    return 0;
}

static int render_read(const void *compiled, StepRender *render, Error *err) {
    const ReadStep *step = compiled;
    value_set(render->arena, render->fields, "parse", step->parse);
    return http_step_render(&step->request, render, err);
}

const StepType step_read = {
    .option = {"read", OPTION_GROUP,
               .help = "Fetches a page or document. Its result is {title, text, items}.",
               .flags = OPTION_OWN_READER, .table = &options_read},
    .number = 7,
    .effect = STEP_ACTS,
    .gives_result = true,
    .compile = compile_read,
    .route = route_read,
    .render = render_read,
    .shown = OPTION_CHOICES("url", "headers"),
};
