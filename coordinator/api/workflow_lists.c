/* Reading workflows: a filtered page, or one by name. */
#include "coordinator/api/routes.h"
#include "coordinator/api/workflow_filter.h"
#include "coordinator/catalog/span.h"

typedef struct {
    WorkflowFilter filter;
    size_t limit;
    Value *found;
} WorkflowSearch;

static Value *describe(Call *call, Engine *engine, const Workflow *workflow, bool detail) {
    CLEANUP(buf_free) Buf cause = {0};
    Value *row = engine_describe_workflow(engine, workflow, detail, &call->arena, clock_now());
    value_set_text(&call->arena, row, "cause", workflow_cause(workflow, &cause));
    return row;
}

static bool list_one(Call *call, Engine *engine, Workflow *workflow) {
    WorkflowSearch *listing = call->state;
    if (value_count(listing->found) == listing->limit)
        return false;
    value_push(&call->arena, listing->found, describe(call, engine, workflow, false));
    return true;
}

static void answer_page(Call *call, const Value *workflows, bool more) {
    const Value *last = more ? value_at(workflows, value_count(workflows) - 1) : NULL;
    Value *page = value_map(&call->arena);
    value_set(&call->arena, page, "workflows", workflows);
    value_set_text(&call->arena, page, "next", value_get_text(last, "name"));
    call_answer_json(call, STATUS_OK, page);
}

static void go_on_listing(Call *call) {
    WorkflowSearch *listing = call->state;
    Engine *engine = call_engine(call);
    if (!engine)
        return;
    Error err;
    const int end = workflow_filter_walk(call, engine, &listing->filter, list_one, &err);
    if (end < 0)
        call_fail(call, &err);
    else if (end == WALK_OUT_OF_TIME)
        call_yield(call, go_on_listing);
    else
        answer_page(call, listing->found, end == WALK_STOPPED);
}

void route_workflows(Call *call) {
    WorkflowSearch *listing = call->state = arena_alloc(&call->arena, sizeof(*listing));
    listing->found = value_list(&call->arena);
    Error err;
    if (workflow_filter_read(call, &listing->filter, &err) < 0 ||
        call_page_limit(call, &listing->limit, &err) < 0)
        call_fail(call, &err);
    else
        go_on_listing(call);
}

/* A workflow with `sources:` reads as the source most in need of attention, with counts. */
static const Value *describe_sources(Call *call, Engine *engine, const WorkflowSpan *span) {
    static const int urgency[WORKFLOW_STATE_COUNT] = {[WORKFLOW_PAUSED] = 0,
                                                      [WORKFLOW_HEALTHY] = 1,
                                                      [WORKFLOW_FAILING] = 2,
                                                      [WORKFLOW_DISABLED] = 3};
    Arena *arena = &call->arena;
    const Catalog *catalog = engine_catalog(engine);
    int64_t counts[WORKFLOW_STATE_COUNT] = {0}, total = 0;
    size_t worst = span->first;
    for (size_t i = span->first; i < span->end; i++) {
        if (!span_has(span, catalog_at(catalog, i)))
            continue;
        total++;
        const WorkflowState state = engine_workflow_state(engine, i);
        counts[state]++;
        if (urgency[state] > urgency[engine_workflow_state(engine, worst)])
            worst = i;
    }
    Value *sources = value_map(arena);
    value_set_int(arena, sources, "total", total);
    for (WorkflowState state = 0; state < WORKFLOW_STATE_COUNT; state++)
        value_set_int(arena, sources, workflow_state_name(state), counts[state]);
    Value *out = describe(call, engine, engine_workflow(engine, worst), true);
    value_set_text(arena, out, "name", call->subject);
    value_set_text(arena, out, "source", catalog_at(catalog, worst)->name);
    value_set(arena, out, "sources", sources);
    return out;
}

void route_workflow(Call *call) {
    Engine *engine = call_engine(call);
    if (!engine)
        return;
    WorkflowSpan span;
    Error err = {0};
    if (span_resolve(engine_catalog(engine), call->subject, &span, &err) < 0)
        call_fail(call, &err);
    else if (span.sources_of)
        call_answer_json(call, STATUS_OK, describe_sources(call, engine, &span));
    else
        call_answer_json(call, STATUS_OK,
                         describe(call, engine, engine_workflow(engine, span.first), true));
}
