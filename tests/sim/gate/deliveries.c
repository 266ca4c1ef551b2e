/* What must never be delivered. */
#include "tests/sim/gate/gate_sim.h"

#include "common/json/json.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    SubjectKind kind;
    const char *name;
    uint64_t run, id;
    size_t step;
    const Value *item;
    Str message;
    uint32_t content; /* a hash of the item, and never 0 */
} Arrival;

/* A digest that was open in the backup gathers other items after each restore. */
static bool may_differ(const GateModel *model, const SeenRun *run) {
    return run->kind == SUBJECT_DIGEST && model->backup.restores > 0 &&
           run->id <= model->backup.last_run;
}

static SeenRun *note_run(Sim *sim, const Arrival *arrival) {
    GateModel *model = sim->gate;
    const uint64_t key = hash_mix(arrival->run, 0);
    if (!counter_map_get(&model->run_places, key)) {
        CHECK(sim->runs_seen < MAX_RUNS);
        model->runs[sim->runs_seen++] =
            (SeenRun){.id = arrival->run, .kind = arrival->kind, .content = arrival->content};
        counter_map_set(&model->run_places, key, (uint32_t)sim->runs_seen);
    }
    SeenRun *run = &model->runs[counter_map_get(&model->run_places, key) - 1];
    const uint64_t before = run->deliveries[arrival->step];
    if (run->kind != arrival->kind || (run->content != arrival->content && !may_differ(model, run)))
        sim_fail(sim, "%s: the run id %" PRIu64 " is used again", arrival->name, run->id);
    if (before && before != arrival->id && !may_differ(model, run))
        sim_fail(sim, "%s: run %" PRIu64 " came under two delivery ids", arrival->name, run->id);
    if (arrival->step > 0 && !run->deliveries[arrival->step - 1])
        sim_fail(sim, "%s: run %" PRIu64 " skipped a step", arrival->name, run->id);
    run->deliveries[arrival->step] = arrival->id;
    return run;
}

static uint32_t bits_of(const Value *item, const char *field) {
    const Value *list = value_get(item, field);
    uint32_t bits = 0;
    for (size_t i = 0; i < value_count(list); i++)
        bits |= 1U << value_get_int(value_at(list, i), "story", 0);
    return bits;
}

/* A receiver drops an id that it has had. That is right only for what a restore repeats. */
static void check_id_is_new(Sim *sim, const Arrival *arrival, const SeenRun *run) {
    GateModel *model = sim->gate;
    const uint32_t place = counter_map_get(&model->delivery_places, arrival->id);
    const SeenRun *other = place ? &model->runs[place - 1] : run;
    const uint32_t content = counter_map_get(&model->delivery_contents, arrival->id);
    if ((content && content != arrival->content) ||
        (other != run && restore_era(model, other->id) == restore_era(model, run->id)))
        sim_fail(sim, "%s: run %" PRIu64 " would be dropped as a repeat", arrival->name, run->id);
    counter_map_set(&model->delivery_places, arrival->id, (uint32_t)(run - model->runs) + 1);
    counter_map_set(&model->delivery_contents, arrival->id, arrival->content);
}

static void check_second_run(Sim *sim, const Arrival *arrival, uint32_t number,
                             const SeenRun *run) {
    const GateModel *model = sim->gate;
    const Subject *subject = &model->subjects[arrival->kind];
    const Story *story = &subject->stories[number];
    /* A member that comes to a story after `keep_runs` finds the other's claim gone. */
    if (arrival->kind == SUBJECT_GROUP && sim->wall_offset_ms > HOUR_MS)
        return;
    for (uint32_t i = 0; i < story->run_count; i++) {
        const SeenRun *other = story->runs[i];
        const bool same_era = restore_era(model, other->id) == restore_era(model, run->id) &&
                              !may_differ(model, run) && !may_differ(model, other);
        if (story->run_count >= story->allowed || (subject->resets == 0 && same_era))
            sim_fail(sim, "%s: item %u has two runs, %" PRIu64 " and %" PRIu64, arrival->name,
                     number, other->id, run->id);
        if (subject->resets == 0 && subject_rules[arrival->kind].keeps_ids &&
            other->deliveries[0] != run->deliveries[0])
            sim_fail(sim, "%s: item %u has a new delivery id after a restore", arrival->name,
                     number);
    }
}

static void note_story(Sim *sim, const Arrival *arrival, const Value *item, SeenRun *run) {
    Subject *subject = &sim->gate->subjects[arrival->kind];
    const int64_t number = value_get_int(item, "story", -1);
    if (number < 0 || number >= subject->count) {
        sim_fail(sim, "%s: a delivery of nothing that exists", arrival->name);
        return;
    }
    Story *story = &subject->stories[number];
    if (story->barred)
        sim_fail(sim, "%s: item %" PRId64 " fired during a pause", arrival->name, number);
    uint32_t at = 0;
    while (at < story->run_count && story->runs[at] != run)
        at++;
    if (at == story->run_count) {
        check_second_run(sim, arrival, (uint32_t)number, run);
        CHECK(at < MAX_STORY_RUNS);
        story->runs[story->run_count++] = run;
    }
    story->finished[at] |= arrival->step == STEPS - 1;
}

static void note_change(Sim *sim, const Arrival *arrival, SeenRun *run) {
    const uint32_t added = bits_of(arrival->item, "added"),
                   removed = bits_of(arrival->item, "removed");
    run->list_after = bits_of(arrival->item, "items");
    run->list_before = (run->list_after & ~added) | removed;
    if ((added | removed) == 0 || (added & ~run->list_after) || (removed & run->list_after))
        sim_fail(sim, "list: run %" PRIu64 " is of no change", run->id);
    const Str diff = value_str(value_get(arrival->item, "diff"));
    if ((added && !str_contains(diff, STR("{+"))) || (removed && !str_contains(diff, STR("[-"))))
        sim_fail(sim, "list: run %" PRIu64 " has the diff of another change", run->id);
}

static void note_digest(Sim *sim, const Arrival *arrival, SeenRun *run) {
    const Value *items = value_get(arrival->item, "items");
    const size_t count = value_count(items);
    if (count == 0 || count > DIGEST_MAX ||
        value_get_int(arrival->item, "count", 0) != (int64_t)count)
        sim_fail(sim, "digest: run %" PRIu64 " has the wrong size, %zu", run->id, count);
    for (size_t i = 0; i < count; i++) {
        note_story(sim, arrival, value_at(items, i), run);
        for (size_t n = 0; n < i; n++)
            if (value_get_int(value_at(items, n), "story", 0) ==
                value_get_int(value_at(items, i), "story", 0))
                sim_fail(sim, "digest: run %" PRIu64 " holds an item twice", run->id);
    }
}

static void note_instance(Sim *sim, const Arrival *arrival, SeenRun *run) {
    if (strtoll(arrival->message.data + 1, NULL, 10) != value_get_int(arrival->item, "order", -1))
        sim_fail(sim, "orders: run %" PRIu64 " has the wrong instance", run->id);
    run->created_instance = str_contains(arrival->message, STR("true"));
}

void model_receive(Sim *sim, Str event) {
    CLEANUP(arena_free) Arena arena = {0};
    const Value *parsed = json_parse_own(event, &arena), *data = value_get(parsed, "data");
    Arrival arrival = {
        .run = strtoull(value_str(value_get(data, "run")).data, NULL, 10),
        .id = hash_fast(value_str(value_get(parsed, "id")), 0),
        .item = value_get(data, "item"),
        .message = value_str(value_get(data, "message")),
    };
    while (!str_starts_with(value_str(value_get(data, "workflow")),
                            str_of(subject_rules[arrival.kind].name)))
        CHECK(++arrival.kind < SUBJECT_COUNT);
    arrival.name = subject_rules[arrival.kind].name;
    arrival.step = str_starts_with(arrival.message, STR("1"));
    arrival.content = (uint32_t)hash_fast(json_text(&arena, arrival.item), 0) | 1;
    SeenRun *run = note_run(sim, &arrival);
    check_id_is_new(sim, &arrival, run);
    if (arrival.kind == SUBJECT_LIST)
        note_change(sim, &arrival, run);
    else if (arrival.kind == SUBJECT_DIGEST)
        note_digest(sim, &arrival, run);
    else
        note_story(sim, &arrival, arrival.item, run);
    if (arrival.kind == SUBJECT_ORDERS && arrival.step == 0)
        note_instance(sim, &arrival, run);
}
