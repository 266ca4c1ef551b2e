/* Reading workflows: a filtered page, or one by name. */
#include "coordinator/api/routes.h"
#include "coordinator/api/state.h"
#include "coordinator/catalog/span.h"

/* How many workflows a turn may read or index before the loop serves others. */
enum { TURN_BUDGET = 2048 };

typedef struct {
    const char *workflow; /* may be NULL */
    const Search *search; /* likewise */
    size_t state;         /* WORKFLOW_STATE_COUNT for any */
    size_t limit;
    const char *after; /* the last workflow looked at */
    Value *found;
} WorkflowSearch;

static size_t next_in_state(const Engine *engine, size_t state, size_t from, size_t end) {
    return state == WORKFLOW_STATE_COUNT || from >= end
               ? from
               : engine_next_in_state(engine, (WorkflowState)state, from, end);
}

static bool is_listed(const WorkflowSearch *listing, const Engine *engine, const WorkflowSpan *span,
                      size_t place) {
    const WorkflowSpec *workflow = catalog_at(engine_catalog(engine), place);
    return span_has(span, workflow) &&
           next_in_state(engine, listing->state, place, place + 1) == place &&
           (!listing->search || finder_matches(workflow, listing->search));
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
    const Catalog *catalog = engine_catalog(engine);
    WorkflowSpan span = {.end = catalog_count(catalog)};
    Error err = {0};
    if (listing->workflow && span_resolve(catalog, listing->workflow, &span, &err) < 0) {
        call_fail(call, &err);
        return;
    }
    span_skip_past(catalog, listing->after, &span);

    const Now now = clock_now();
    size_t cost = 0, place = span.first;
    for (;; place++) {
        place = next_in_state(engine, listing->state, place, span.end);
        if (listing->search && place < span.end)
            place =
                finder_next_candidate(&call->api->finder, catalog, listing->search, place, &cost);
        if (place >= span.end)
            break;
        if (is_listed(listing, engine, &span, place)) {
            if (value_count(listing->found) == listing->limit)
                break;
            const Workflow *workflow = engine_workflow(engine, place);
            value_push(&call->arena, listing->found,
                       engine_describe_workflow(engine, workflow, false, &call->arena, now));
        }
        if (++cost >= TURN_BUDGET) {
            listing->after =
                arena_copy(&call->arena, str_of(catalog_at(catalog, place)->name)).data;
            call_yield(call, go_on_listing);
            return;
        }
    }
    answer_page(call, listing->found, place < span.end);
}

void route_workflows(Call *call) {
    WorkflowSearch *listing = call->state = arena_alloc(&call->arena, sizeof(*listing));
    *listing = (WorkflowSearch){.workflow = call_parameter(call, "workflow"),
                                .search = search_new(call_parameter(call, "q"), &call->arena),
                                .state = WORKFLOW_STATE_COUNT,
                                .after = call_parameter(call, "after"),
                                .found = value_list(&call->arena)};
    const char *states[WORKFLOW_STATE_COUNT];
    for (WorkflowState state = 0; state < WORKFLOW_STATE_COUNT; state++)
        states[state] = workflow_state_name(state);
    Error err = {0};
    if (call_parameter_choice(call, "state", states, COUNT_OF(states), &listing->state, &err) < 0 ||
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
    Value *out =
        engine_describe_workflow(engine, engine_workflow(engine, worst), true, arena, clock_now());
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
                         engine_describe_workflow(engine, engine_workflow(engine, span.first), true,
                                                  &call->arena, clock_now()));
}
