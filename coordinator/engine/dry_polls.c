#include "coordinator/engine/dry_polls.h"

#include "common/json/json.h"
#include "common/json/search.h"
#include "coordinator/engine/read_task.h"

enum { MAX_RULINGS = 1000 };

typedef struct {
    const Search *search;
    Value *rulings;
} DryPoll;

static void note_ruling(void *context, const Ruling *ruling) {
    ReadTask *read = context;
    const DryPoll *dry = read->state;
    Arena *arena = &read->arena;
    const Str json = ruling->item->json;
    if (value_count(dry->rulings) >= MAX_RULINGS ||
        !search_finds_item(dry->search, json, ruling->claim))
        return;
    Value *entry = value_map(arena);
    const Value *run = ruling->run ? runs_describe(read->parts->runs, ruling->run, arena) : NULL;
    const bool held = str_is(value_str(value_get(run, "state")), run_state_name(RUN_HELD));
    value_set_text(arena, entry, "verdict", verdict_name(held ? VERDICT_HELD : ruling->verdict));
    value_set_text(arena, entry, "reason", held ? value_get_text(run, "reason") : ruling->reason);
    value_set_text(arena, entry, "run", value_get_text(run, "id"));
    value_set(arena, entry, "key", ruling->claim.len ? value_string(arena, ruling->claim) : NULL);
    value_set(arena, entry, "item", json_parse_own(json, arena));
    value_push(arena, dry->rulings, entry);
}

static void on_started(ReadTask *read) {
    ((DryPoll *)read->state)->rulings = value_list(&read->arena);
}

static const Value *on_ended(ReadTask *read, const End *end) {
    Value *result = read_task_describe_end(read, end);
    value_set(&read->arena, result, "items", ((DryPoll *)read->state)->rulings);
    return result;
}

void dry_polls_ask(const Parts *parts, Workflow *workflow, const char *text, ReplyFn *reply,
                   void *context) {
    static const ReadTaskType type = {READ_TASK_TYPE(true), note_ruling, on_started, on_ended};
    ReadTask *read = read_task_open(parts, &type, workflow, true);
    DryPoll *dry = read->state = arena_alloc(&read->arena, sizeof *dry);
    dry->search = search_new(text, &read->arena);
    read_task_await(read, reply, context);
}

bool engine_recall(Engine *engine, const Workflow *workflow, Recall *recall, Arena *arena) {
    CLEANUP(arena_free) Arena scratch = {0};
    Recalled recalled;
    while (recall->budget_bytes > 0 && value_count(recall->found) < MAX_RULINGS) {
        arena_reset(&scratch);
        if (!gate_recall(engine_parts(engine)->store, &workflow->subscription, &recall->place,
                         &scratch, &recalled))
            return true;
        recall->budget_bytes -= KIB + (int64_t)recalled.json.len;
        if (!search_finds_item(recall->search, recalled.json, STR("")))
            continue;
        Value *entry = value_map(arena);
        value_set_text(arena, entry, "workflow", workflow->spec->name);
        value_set_text(arena, entry, "verdict", verdict_name(recalled.verdict));
        value_set_text(arena, entry, "reason", recalled.reason);
        value_set_time(arena, entry, "at", recalled.at_ms);
        value_set(arena, entry, "item", json_parse_own(recalled.json, arena));
        value_push(arena, recall->found, entry);
    }
    return value_count(recall->found) >= MAX_RULINGS;
}
