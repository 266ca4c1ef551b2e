/* Why an item did or did not fire: the stored runs that match, the items that the gate has kept
 * without a run, and a dry poll of the source. */
#include "coordinator/api/routes.h"
#include "coordinator/catalog/span.h"

enum { RECALL_BYTES_PER_TURN = 2 * MIB };

typedef struct {
    RunQuery query;
    Value *runs; /* the latest that match, newest first */
    Recall recall;
    const char *recalled; /* the last workflow that it is done with */
} Inquiry;

static const Value *describe(Call *call, const Value *poll) {
    const Inquiry *inquiry = call->state;
    Value *oldest_first = value_list(&call->arena);
    for (size_t left = value_count(inquiry->runs); left > 0; left--)
        value_push(&call->arena, oldest_first, value_at(inquiry->runs, left - 1));
    Value *result = value_map(&call->arena);
    value_set(&call->arena, result, "runs", oldest_first);
    value_set(&call->arena, result, "earlier", inquiry->recall.found);
    value_set(&call->arena, result, "poll", poll);
    return result;
}

static void on_dry_poll(void *call, const Value *poll, const Error *err) {
    call_relay(call, err ? NULL : describe(call, poll), err);
}

static void finish(Call *call, Engine *engine) {
    const Inquiry *inquiry = call->state;
    const Catalog *catalog = engine_catalog(engine);
    WorkflowSpan span;
    /* There is a dry poll for one workflow, or for the only source of a definition. */
    if (span_find(catalog, call->subject, &span) && span.end - span.first == 1 &&
        trigger_is_polled(catalog_at(catalog, span.first)->trigger))
        engine_why(engine, engine_workflow(engine, span.first), inquiry->query.text, on_dry_poll,
                   call, clock_now());
    else
        call_answer_synced(call, describe(call, value_null()));
}

static void go_on_recalling(Call *call) {
    Inquiry *inquiry = call->state;
    Engine *engine = call_engine(call);
    if (!engine)
        return;
    const Catalog *catalog = engine_catalog(engine);
    WorkflowSpan span = {0};
    if (span_find(catalog, call->subject, &span) && !call_is_abandoned(call))
        span_skip_past(catalog, inquiry->recalled, &span);
    else
        span.end = span.first;
    inquiry->recall.budget_bytes = RECALL_BYTES_PER_TURN;
    for (size_t place = span.first; place < span.end; place++) {
        if (span_has(&span, catalog_at(catalog, place)) &&
            !engine_recall(engine, engine_workflow(engine, place), &inquiry->recall,
                           &call->arena)) {
            if (place > span.first)
                inquiry->recalled =
                    arena_copy(&call->arena, str_of(catalog_at(catalog, place - 1)->name)).data;
            call_yield(call, go_on_recalling);
            return;
        }
        inquiry->recall.place = 0;
        inquiry->recall.budget_bytes -= KIB / 16;
    }
    finish(call, engine);
}

/* A search for text gives short pages, so that each turn is brief. */
static void go_on_searching(Call *call) {
    Inquiry *inquiry = call->state;
    Engine *engine = call_engine(call);
    if (!engine)
        return;
    const Value *page = runs_list(engine_runs(engine), &inquiry->query, &call->arena);
    const Value *runs = value_get(page, "runs");
    for (size_t i = 0; i < value_count(runs); i++)
        value_push(&call->arena, inquiry->runs, value_at(runs, i));
    inquiry->query.limit -= value_count(runs);
    const Str next = value_str(value_get(page, "next"));
    if (call_is_abandoned(call))
        call_answer_json(call, STATUS_OK, value_null());
    else if (inquiry->query.limit > 0 && next.len > 0 &&
             call_parse_number(next.data, &inquiry->query.after))
        call_yield(call, go_on_searching);
    else
        go_on_recalling(call);
}

void route_workflow_why(Call *call) {
    const Engine *engine = call_engine(call);
    if (!engine)
        return;
    Inquiry *inquiry = call->state = arena_alloc(&call->arena, sizeof(*inquiry));
    inquiry->query =
        (RunQuery){.workflow = call->subject, .limit = PAGE_DEFAULT, .newest_first = true};
    inquiry->runs = value_list(&call->arena);
    WorkflowSpan span;
    Error err = {0};
    if (span_resolve(engine_catalog(engine), call->subject, &span, &err) < 0 ||
        call_argument(call, "text", &inquiry->query.text, &err) < 0) {
        call_fail(call, &err);
        return;
    }
    inquiry->recall =
        (Recall){search_new(inquiry->query.text, &call->arena), .found = value_list(&call->arena)};
    go_on_searching(call);
}
