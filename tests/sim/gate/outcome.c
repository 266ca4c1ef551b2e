/* What must hold once the storm is over. */
#include "tests/sim/gate/gate_sim.h"

#include "coordinator/config/tokens.h"

#include <inttypes.h>

static bool has_fired(const GateModel *model, const Story *story) {
    for (uint32_t i = 0; i < story->run_count; i++)
        if (story->finished[i] && story->runs[i]->id > story->floor &&
            restore_spared(model, story->runs[i]->id))
            return true;
    return false;
}

/* Only where deferred items cannot all be stored may one be missed, and then it is counted. */
static void check_stories(const Sim *sim, const Subject *subject, Buf *why) {
    const char *name = subject_rules[subject->kind].name;
    int64_t owed = 0, unfired = 0;
    for (uint32_t i = 0; i < subject->count && why->len == 0; i++) {
        const Story *story = &subject->stories[i];
        if (has_fired(sim->gate, story))
            continue;
        if (story->in || (story->owed && subject->kind != SUBJECT_TIGHT))
            buf_printf(why, "%s: item %u%s never fired%s", name, i,
                       story->in ? "" : ", which has left,", story->floor ? " after a reset" : "");
        owed += story->owed;
        unfired++;
    }
    if (why->len > 0 || subject->kind != SUBJECT_TIGHT)
        return;
    CLEANUP(arena_free) Arena arena = {0};
    const Workflow *workflow = engine_workflow(sim->engine, subject_place(sim, subject->kind, 0));
    const int64_t missed = value_get_int(
        engine_describe_workflow(sim->engine, workflow, false, &arena, sim->now), "missed", 0);
    if (missed < owed || missed > unfired)
        buf_printf(why, "%s: %" PRId64 " items are counted as missed, not %" PRId64 " to %" PRId64,
                   name, missed, owed, unfired);
}

static const SeenRun *next_change(const Sim *sim, uint64_t after) {
    const SeenRun *next = NULL;
    for (const SeenRun *run = sim->gate->runs; run < sim->gate->runs + sim->runs_seen; run++)
        if (run->kind == SUBJECT_LIST && run->id > after && restore_spared(sim->gate, run->id) &&
            (!next || run->id < next->id))
            next = run;
    return next;
}

/* Each change begins where the last ended, from the empty baseline to the list as it is. */
static void check_changes(const Sim *sim, Buf *why) {
    uint32_t list = 0;
    for (const SeenRun *run = next_change(sim, 0); run; run = next_change(sim, run->id)) {
        if (run->list_before != list) {
            buf_printf(why, "list: run %" PRIu64 " does not follow from the change before",
                       run->id);
            return;
        }
        list = run->list_after;
    }
    if (list != sim->gate->list || list == 0)
        buf_add_text(why, "list: the last change never fired");
}

static void check_instances(const Sim *sim, Buf *why) {
    const Subject *subject = &sim->gate->subjects[SUBJECT_ORDERS];
    int64_t runs[ORDERS] = {0}, creators[ORDERS] = {0}, counted[ORDERS] = {0};
    for (uint32_t i = 0; i < subject->count; i++) {
        for (uint32_t n = 0; n < subject->stories[i].run_count; n++) {
            const SeenRun *run = subject->stories[i].runs[n];
            runs[i % ORDERS] += restore_spared(sim->gate, run->id);
            creators[i % ORDERS] += restore_spared(sim->gate, run->id) && run->created_instance;
        }
    }
    CLEANUP(arena_free) Arena arena = {0};
    const Value *instances =
        value_get(runs_list_instances(engine_runs(sim->engine), NULL, NULL, MAX_STORIES, &arena),
                  "instances");
    for (size_t i = 0; i < value_count(instances); i++) {
        const Value *instance = value_at(instances, i);
        counted[value_get_int(value_get(instance, "data"), "order", 0)] +=
            1 + value_get_int(instance, "updates", 0);
    }
    for (size_t i = 0; i < ORDERS && why->len == 0; i++)
        if (creators[i] != (runs[i] > 0) || counted[i] != runs[i])
            buf_printf(why,
                       "orders: instance %zu was created %" PRId64 " times, and counts %" PRId64
                       " of %" PRId64 " items",
                       i, creators[i], counted[i], runs[i]);
}

/* The index of a prefix comes and goes with the config, and must agree with the list of all. */
static void check_prefix(const Sim *sim, const char *prefix, Buf *why) {
    CLEANUP(arena_free) Arena arena = {0};
    Runs *runs = engine_runs(sim->engine);
    RunQuery query = {.by_state = true, .state = RUN_SUCCEEDED, .limit = sim->runs_seen + 1};
    const Value *all = value_get(runs_list(runs, &query, &arena), "runs");
    size_t expected = 0;
    for (size_t i = 0; i < value_count(all); i++)
        expected +=
            str_starts_with(value_str(value_get(value_at(all, i), "workflow")), str_of(prefix));
    query.prefix = prefix;
    const size_t listed = value_count(value_get(runs_list(runs, &query, &arena), "runs"));
    const uint64_t counted = runs_counts_under(runs, prefix).by_state[RUN_SUCCEEDED];
    if (listed != expected || counted != expected)
        buf_printf(why, "%s: of %zu runs, %zu are listed and %" PRIu64 " counted", prefix, expected,
                   listed, counted);
}

bool model_is_complete(const Sim *sim, Buf *why) {
    if (!sim->engine)
        buf_add_text(why, "no coordinator is up");
    for (SubjectKind kind = 0; kind < SUBJECT_COUNT && why->len == 0; kind++)
        check_stories(sim, &sim->gate->subjects[kind], why);
    if (why->len == 0)
        check_changes(sim, why);
    if (why->len == 0)
        check_instances(sim, why);
    const Value *prefixes =
        sim->engine ? tokens_prefixes(catalog_config(engine_catalog(sim->engine))) : NULL;
    for (size_t i = 0; i < value_count(prefixes) && why->len == 0; i++)
        check_prefix(sim, value_str(value_at(prefixes, i)).data, why);
    for (const SeenRun *run = sim->gate->runs; run < sim->gate->runs + sim->runs_seen; run++)
        if (why->len == 0 && restore_spared(sim->gate, run->id) && !run->deliveries[STEPS - 1])
            buf_printf(why, "%s: run %" PRIu64 " never finished", subject_rules[run->kind].name,
                       run->id);
    return why->len == 0;
}

RunCounts model_run_counts(const Sim *sim) {
    RunCounts counts = {0};
    for (size_t i = 0; i < sim->runs_seen; i++)
        counts.by_state[RUN_SUCCEEDED] += restore_spared(sim->gate, sim->gate->runs[i].id);
    CLEANUP(arena_free) Arena arena = {0};
    const Value *runs = operator_list_rekeyed(sim, &arena);
    for (size_t i = 0; i < value_count(runs); i++)
        counts.by_state[RUN_CANCELLED] +=
            str_is(value_str(value_get(value_at(runs, i), "state")), run_state_name(RUN_CANCELLED));
    return counts;
}

size_t model_key_bound(const Sim *sim) {
    /* Counters, prefixes and the like; and a workflow's record, list and remarks. */
    enum { FIXED_KEYS = 12, WORKFLOW_KEYS = 3 };
    size_t bound = FIXED_KEYS + sim->loads + sim->config;
    for (SubjectKind kind = 0; kind < SUBJECT_COUNT; kind++) {
        const Subject *subject = &sim->gate->subjects[kind];
        for (size_t member = 0; member < MEMBERS && subject_rules[kind].members[member]; member++) {
            bound += WORKFLOW_KEYS + REMEMBER;
            for (uint32_t i = 0; i < subject->count; i++)
                bound += subject->stories[i].due_in >> member & 1;
        }
    }
    return bound;
}
