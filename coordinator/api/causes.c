/* Counts the broken workflows by the cause of their last error. */
#include "coordinator/api/routes.h"
#include "coordinator/api/workflow_filter.h"
#include "coordinator/engine/workflow.h"

#include <stdlib.h>

enum { MAX_CAUSES = 1000 };

typedef struct {
    uint64_t hash;
    const char *text;
    int64_t count;
    const Value *example;
} Cause;

typedef struct {
    WorkflowFilter filter;
    Cause causes[MAX_CAUSES];
    size_t count;
    int64_t total, other;
} CauseCount;

static const Value *example_of(const Workflow *workflow, Arena *arena) {
    Value *example = value_map(arena);
    value_set_text(arena, example, "name", workflow->spec->name);
    value_set_text(arena, example, "error", workflow->health.last_error);
    value_set_text(arena, example, "hint", workflow->health.hint);
    return example;
}

static bool count_cause(Call *call, Engine *engine, Workflow *workflow) {
    (void)engine;
    CauseCount *all = call->state;
    CLEANUP(buf_free) Buf storage = {0};
    const Str text = str_of(workflow_cause(workflow, &storage));
    if (text.len == 0)
        return true;
    const uint64_t hash = hash_fast(text, 0);
    size_t at = 0;
    while (at < all->count && all->causes[at].hash != hash)
        at++;
    if (at == all->count && at < MAX_CAUSES)
        all->causes[all->count++] = (Cause){hash, arena_copy(&call->arena, text).data,
                                            .example = example_of(workflow, &call->arena)};
    if (at < MAX_CAUSES)
        all->causes[at].count++;
    else
        all->other++;
    all->total++;
    return true;
}

static int compare_causes(const void *left, const void *right) {
    const Cause *a = left, *b = right;
    return a->count == b->count ? strcmp(a->text, b->text) : a->count > b->count ? -1 : 1;
}

static const Value *describe(CauseCount *all, Arena *arena) {
    qsort(all->causes, all->count, sizeof(Cause), compare_causes);
    Value *list = value_list(arena), *result = value_map(arena);
    for (const Cause *cause = all->causes; cause < all->causes + all->count; cause++) {
        Value *row = value_map(arena);
        value_set_text(arena, row, "cause", cause->text);
        value_set_int(arena, row, "count", cause->count);
        value_set(arena, row, "example", cause->example);
        value_push(arena, list, row);
    }
    value_set(arena, result, "causes", list);
    value_set_int(arena, result, "total", all->total);
    value_set_int(arena, result, "other", all->other);
    return result;
}

static void go_on_counting(Call *call) {
    CauseCount *all = call->state;
    Engine *engine = call_engine(call);
    if (!engine)
        return;
    Error err;
    const int end = workflow_filter_walk(call, engine, &all->filter, count_cause, &err);
    if (end < 0)
        call_fail(call, &err);
    else if (end == WALK_DONE || call_is_abandoned(call))
        call_answer_json(call, STATUS_OK, describe(all, &call->arena));
    else
        call_yield(call, go_on_counting);
}

void route_causes(Call *call) {
    CauseCount *all = call->state = arena_alloc(&call->arena, sizeof *all);
    Error err;
    if (workflow_filter_read(call, &all->filter, &err) < 0)
        call_fail(call, &err);
    else
        go_on_counting(call);
}
