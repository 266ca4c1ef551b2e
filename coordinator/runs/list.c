/* Runs as the API shows them. A page merges the unfinished runs, which memory knows, with the
 * indexes of the finished ones. */
#include "common/json/json.h"
#include "common/json/search.h"
#include "coordinator/runs/archive.h"
#include "coordinator/runs/by_time.h"
#include "coordinator/runs/digest.h"
#include "coordinator/runs/order.h"
#include "coordinator/runs/queues.h"
#include "coordinator/runs/steps/retries.h"
#include "coordinator/runs/steps/walk.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_LISTED_RESULT_BYTES = 4 * KIB, /* a larger result shows only where one run is asked for */
    RUNS_PER_SEARCH = 250,             /* about 5 ms of reading from a large store */
};

static const char *status_name(const StepState *state, RunState run) {
    static const char *const names[] = {
        [STEP_STATUS_SUCCEEDED] = "succeeded",
        [STEP_STATUS_SKIPPED] = "skipped",
        [STEP_STATUS_CONTINUED] = "failed",
        [STEP_STATUS_FAILED] = "failed",
    };
    if (state->status != STEP_STATUS_OPEN)
        return names[state->status];
    return run_state_name(run_is_finished(run) ? RUN_CANCELLED : run);
}

static void set_text(Arena *arena, Value *map, const char *name, Str text) {
    value_set(arena, map, name, text.len ? value_string(arena, text) : value_null());
}

static const Value *describe_step(Runs *runs, const RunRecord *record, const StepState *state,
                                  bool detail, Arena *arena) {
    Value *step = value_map(arena);
    set_text(arena, step, "id", state->name);
    value_set_text(arena, step, "kind", step_type_name(state->type));
    value_set_text(arena, step, "state", status_name(state, record->state));
    value_set_int(arena, step, "attempts", (int64_t)state->attempts);
    set_text(arena, step, "error", state->error.len ? state->error : state->tolerated);
    value_set(arena, step, "history", retries_describe(state, arena));
    if (state->count > 0) {
        value_set_int(arena, step, "elements", (int64_t)state->count);
        value_set_int(arena, step, "elements_done", (int64_t)state->position);
    }
    if (state->result && (detail || state->result_size <= MAX_LISTED_RESULT_BYTES)) {
        const Str json = run_attachment_get(runs->store, record->id, state->result, arena);
        value_set(arena, step, "result", json_parse_own(json, arena));
    }
    return step;
}

static RunPayload payload_of(Runs *runs, const RunRecord *record, Arena *arena) {
    return record->gathering ? digest_payload(runs, record, arena)
                             : run_payload_get(runs->store, record->id, arena);
}

/* What a run waits for changes while it waits, so that is not stored. */
static Str reason_of(const Runs *runs, const RunRecord *record, Arena *arena) {
    const Run *run = queues_find_run(runs, record->id);
    const Run *earlier =
        run && run->state == RUN_PENDING && !run->member ? order_blocker(run) : NULL;
    if (earlier)
        return arena_printf(arena, "it is ordered, and waits for run %" PRIu64, earlier->id);
    const Str in_lane = run ? lanes_explain(runs->lanes, run->member, arena) : STR("");
    return in_lane.len ? in_lane : record->reason;
}

/* Adds the size of the item to *bytes. */
static const Value *describe(Runs *runs, uint64_t id, bool detail, size_t *bytes, Arena *arena) {
    RunRecord record;
    if (!queues_load(runs, id, arena, &record))
        return NULL;
    const RunPayload payload = payload_of(runs, &record, arena);
    *bytes += payload.item.len;
    Value *steps = value_list(arena);
    for (size_t i = 0; i < record.step_count; i++)
        value_push(arena, steps, describe_step(runs, &record, record.steps[i], detail, arena));
    const bool is_error = record.state == RUN_FAILED || record.state == RUN_WAITING;

    Value *run = value_map(arena);
    set_text(arena, run, "id", arena_printf(arena, "%" PRIu64, id));
    set_text(arena, run, "workflow", record.workflow);
    value_set_text(arena, run, "state", run_state_name(record.state));
    set_text(arena, run, "key", payload.claim);
    value_set(arena, run, "item", json_parse_own(payload.item, arena));
    value_set_time(arena, run, "created_at", record.created_ms);
    value_set_time(arena, run, "finished_at",
                   run_is_finished(record.state) ? record.changed_ms : NO_DATE);
    value_set_time(arena, run, "wake_at",
                   record.state == RUN_WAITING && !record.place.parked ? record.wake_ms : NO_DATE);
    value_set(arena, run, "steps", steps);
    set_text(arena, run, "error", is_error ? record.reason : STR(""));
    set_text(arena, run, "reason", reason_of(runs, &record, arena));
    set_text(arena, run, "hint", record.hint);
    set_text(arena, run, "instance", payload.instance_id);
    value_set(arena, run, "digest", value_bool(record.digest));
    value_set_int(arena, run, "replay", (int64_t)record.replay);
    return run;
}

const Value *runs_describe(Runs *runs, uint64_t run, Arena *arena) {
    return describe(runs, run, true, &(size_t){0}, arena);
}

static bool is_of_workflow(const RunIndexEntry *entry, const char *name, uint32_t tag) {
    if (entry->workflow_tag == tag)
        return str_is(str_of(entry->run->queue->name), name);
    return entry->definition_tag == tag &&
           str_starts_with(str_of(entry->run->queue->name), str_of(name));
}

static bool is_under(const char *name, const char *prefix) {
    return !prefix || !*prefix || (name && strncmp(name, prefix, strlen(prefix)) == 0);
}

static size_t list_unfinished(const Runs *runs, const RunQuery *query, uint64_t *ids, size_t max) {
    if (query->by_state && (run_is_finished(query->state) || !runs->counts.by_state[query->state]))
        return 0;
    const RunIndex *index = &runs->index;
    const uint32_t tag = run_index_tag(str_of(query->workflow));
    size_t count = 0;
    const bool down = query->newest_first;
    const size_t edge =
        down && !query->after ? index->count : run_index_seek(index, query->after + !down);
    const size_t reach = down ? edge : index->count - edge;
    for (size_t i = 0; i < reach && count < max; i++) {
        const RunIndexEntry *entry = &index->entries[down ? edge - 1 - i : edge + i];
        if (entry->run && (!query->by_state || entry->state == query->state) &&
            (!query->workflow || is_of_workflow(entry, query->workflow, tag)) &&
            is_under(entry->run->queue->name, query->prefix))
            ids[count++] = entry->id;
    }
    return count;
}

static int ascending(const void *left, const void *right) {
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static int descending(const void *left, const void *right) {
    return -ascending(left, right);
}

/* Gives at most max ids that fit query, its text and times aside. */
static size_t find_ids_of_any_time(Runs *runs, const RunQuery *query, size_t max, Arena *arena,
                                   uint64_t **out) {
    uint64_t *ids = arena_alloc(arena, (1 + RUN_STATE_COUNT - RUN_SUCCEEDED) * max * sizeof *ids);
    size_t count = list_unfinished(runs, query, ids, max);
    for (RunState state = RUN_SUCCEEDED; state < RUN_STATE_COUNT; state++)
        if (!query->by_state || query->state == state)
            count += archive_list(runs, query, state, ids + count, max);
    qsort(ids, count, sizeof *ids, query->newest_first ? descending : ascending);
    *out = ids;
    return count < max ? count : max;
}

static size_t find_ids(Runs *runs, const RunQuery *query, size_t max, Arena *arena,
                       uint64_t **out) {
    if (!query->by_time)
        return find_ids_of_any_time(runs, query, max, arena, out);
    RunIdRange ranges[MAX_STRETCHES];
    const size_t range_count = by_time_find(runs, query->since_ms, query->until_ms, ranges);
    *out = arena_alloc(arena, max * sizeof **out);
    size_t count = 0;
    for (size_t i = 0; i < range_count && count < max; i++) {
        const RunIdRange range = ranges[query->newest_first ? range_count - 1 - i : i];
        RunQuery within = *query;
        if (query->newest_first && (!query->after || query->after > range.end))
            within.after = range.end;
        else if (!query->newest_first && query->after < range.first)
            within.after = range.first - 1;
        uint64_t *ids = NULL;
        const size_t found = find_ids_of_any_time(runs, &within, max - count, arena, &ids);
        for (size_t at = 0; at < found && ids[at] >= range.first && ids[at] < range.end; at++)
            (*out)[count++] = ids[at];
    }
    return count;
}

static bool mentions(Runs *runs, uint64_t id, const Search *search, size_t *bytes) {
    CLEANUP(arena_free) Arena scratch = {0};
    RunRecord record;
    if (!queues_load(runs, id, &scratch, &record))
        return false;
    const RunPayload payload = payload_of(runs, &record, &scratch);
    *bytes += payload.item.len;
    return search_finds_item(search, payload.item, payload.claim);
}

const Value *runs_list(Runs *runs, const RunQuery *query, Arena *arena) {
    const size_t window =
        query->text && query->limit < RUNS_PER_SEARCH ? RUNS_PER_SEARCH : query->limit;
    uint64_t *ids = NULL;
    const bool is_foreign = query->workflow && !is_under(query->workflow, query->prefix);
    const bool past_the_end = !query->newest_first && query->after >= runs->counts.last_id;
    const size_t count =
        past_the_end || is_foreign ? 0 : find_ids(runs, query, window + 1, arena, &ids);
    const Search *search = search_new(query->text, arena);
    Value *list = value_list(arena);
    const size_t end = count < window ? count : window;
    size_t seen = 0, bytes = 0;
    store_expect_repeats(runs->store, true);
    for (; seen < end && value_count(list) < query->limit && bytes < MAX_PAGE_BYTES; seen++) {
        if (search && !mentions(runs, ids[seen], search, &bytes))
            continue;
        const Value *run = describe(runs, ids[seen], false, &bytes, arena);
        /* Until a prefix has its index, the ids are those of all runs. */
        if (run && is_under(value_get_text(run, "workflow"), query->prefix))
            value_push(arena, list, run);
    }
    store_expect_repeats(runs->store, false);
    Value *page = value_map(arena);
    value_set(arena, page, "runs", list);
    set_text(arena, page, "next",
             seen > 0 && seen < count ? arena_printf(arena, "%" PRIu64, ids[seen - 1]) : STR(""));
    return page;
}
