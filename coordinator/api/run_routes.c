/* Reading and steering runs, and reading instances. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/text/date.h"
#include "coordinator/api/routes.h"

enum { MAX_WAIT_SECONDS = 300, RUNS_PER_TURN = 100, MAX_SKIP_REASONS = 10 };

typedef struct {
    RunQuery query;
    Value *found;
    uint64_t id;
    int64_t deadline_ms;
} RunWatch;

/* A time, or a duration ago. Leaves *wall_ms as it is if the parameter is absent. */
static int read_time(const Call *call, const char *name, int64_t *wall_ms, Error *err) {
    const char *text = call_parameter(call, name);
    int64_t ago_ms = 0;
    if (!text)
        return 0;
    if (clock_parse_duration(str_of(text), &ago_ms)) {
        *wall_ms = clock_now().wall_ms - ago_ms;
        return 0;
    }
    /* The "+" of an offset arrives as a space unless it was encoded. */
    CLEANUP(buf_free) Buf time = {0};
    buf_add_text(&time, text);
    char *space = strchr(time.data, ' ');
    if (space && char_is_digit(text[0]) && char_is_digit(space[1]) &&
        memchr(text, 'T', (size_t)(space - time.data)))
        *space = '+';
    if (date_parse(buf_str(&time), wall_ms))
        return 0;
    return error_set(err, ERR_INVALID, "Write 2026-01-31T09:00:00Z, 2026-01-31 or 2h.",
                     "%s must be a time or a duration, not \"%s\"", name, text);
}

static int read_times(const Call *call, RunQuery *query, Error *err) {
    query->by_time = call_parameter(call, "since") || call_parameter(call, "until");
    query->since_ms = NO_DATE;
    query->until_ms = NEVER_MS;
    if (read_time(call, "since", &query->since_ms, err) < 0 ||
        read_time(call, "until", &query->until_ms, err) < 0)
        return err->code;
    if (query->since_ms > query->until_ms)
        return error_set(err, ERR_INVALID, "Durations count back, as in since=2h and until=1h.",
                         "since is later than until");
    return 0;
}

static int read_filter(const Call *call, RunQuery *query, Error *err) {
    const char *states[RUN_STATE_COUNT];
    for (RunState state = 0; state < RUN_STATE_COUNT; state++)
        states[state] = run_state_name(state);
    size_t chosen = RUN_STATE_COUNT;
    if (call_parameter_choice(call, "state", states, COUNT_OF(states), &chosen, err) < 0)
        return err->code;
    query->workflow = call_parameter(call, "workflow");
    query->prefix = call->prefix;
    query->text = call_parameter(call, "q");
    query->by_state = chosen != RUN_STATE_COUNT;
    query->state = query->by_state ? (RunState)chosen : RUN_PENDING;
    return read_times(call, query, err);
}

/* `wait` is a number of seconds or a duration. */
static int read_deadline(const Call *call, int64_t *deadline_ms, Error *err) {
    const char *text = call_parameter(call, "wait");
    int64_t wait_ms = 0;
    if (text && !clock_parse_duration(str_of(text), &wait_ms)) {
        char *end = NULL;
        const double seconds = strtod(text, &end);
        if (*end || !(seconds >= 0))
            return error_set(err, ERR_INVALID, "Write 30 or 30s.",
                             "wait must be a duration, not \"%s\"", text);
        wait_ms = (int64_t)((seconds < MAX_WAIT_SECONDS ? seconds : MAX_WAIT_SECONDS) * 1000);
    }
    const int64_t max_ms = MAX_WAIT_SECONDS * SECOND_MS;
    *deadline_ms = clock_now().mono_ms + (wait_ms < max_ms ? wait_ms : max_ms);
    return 0;
}

static void answer_or_wait(Call *call, const Value *result, bool worth_telling, CallFn *again) {
    const RunWatch *watch = call->state;
    if (worth_telling || call_is_abandoned(call) || clock_now().mono_ms >= watch->deadline_ms)
        call_answer_synced(call, result);
    else
        call_await_runs(call,
                        watch->id ? changes_topic_of_run(watch->id)
                                  : changes_topic_of_list(&watch->query),
                        watch->deadline_ms, again);
}

/* A long page is read in slices, each in a turn of its own. */
static void look_at_runs(Call *call) {
    RunWatch *watch = call->state;
    Engine *engine = call_engine(call);
    if (!engine)
        return;
    const size_t wanted = watch->query.limit - value_count(watch->found);
    RunQuery slice = watch->query;
    slice.limit = wanted < RUNS_PER_TURN ? wanted : RUNS_PER_TURN;
    CLEANUP(arena_free) Arena scratch = {0};
    const Value *listed = runs_list(engine_runs(engine), &slice, &scratch);
    const Value *runs = value_get(listed, "runs");
    const char *next = value_get_text(listed, "next");
    for (size_t i = 0; i < value_count(runs); i++)
        value_push(&call->arena, watch->found, value_copy(&call->arena, value_at(runs, i)));
    if (next && value_count(runs) == slice.limit && slice.limit < wanted &&
        call_parse_number(next, &watch->query.after)) {
        call_yield(call, look_at_runs);
        return;
    }
    Value *page = value_map(&scratch);
    value_set(&scratch, page, "runs", watch->found);
    value_set_text(&scratch, page, "next", next);
    answer_or_wait(call, page, next || value_count(watch->found) > 0, look_at_runs);
}

static int read_order(const Call *call, RunQuery *query, Error *err) {
    static const char *const orders[] = {"oldest", "newest"};
    size_t chosen = 0;
    const int rc = call_parameter_choice(call, "order", orders, COUNT_OF(orders), &chosen, err);
    query->newest_first = chosen == 1;
    return rc;
}

void route_runs(Call *call) {
    RunWatch *watch = call->state = arena_alloc(&call->arena, sizeof(*watch));
    watch->found = value_list(&call->arena);
    Error err = {0};
    if (read_filter(call, &watch->query, &err) < 0 || read_order(call, &watch->query, &err) < 0 ||
        call_parameter_number(call, "after", &watch->query.after, &err) < 0 ||
        call_page_limit(call, &watch->query.limit, &err) < 0 ||
        read_deadline(call, &watch->deadline_ms, &err) < 0)
        call_fail(call, &err);
    else
        look_at_runs(call);
}

static void refuse_run(Call *call) {
    call_refuse(call, STATUS_NOT_FOUND, "A finished run is kept for `keep_runs`.",
                "there is no run %s", call->subject);
}

static bool has_ended(const Value *run) {
    RunState state = RUN_PENDING;
    return run_state_parse(value_str(value_get(run, "state")), &state) &&
           (state == RUN_SUCCEEDED || state == RUN_FAILED || state == RUN_CANCELLED);
}

static void look_at_run(Call *call) {
    const RunWatch *watch = call->state;
    Engine *engine = call_engine(call);
    if (!engine)
        return;
    CLEANUP(arena_free) Arena scratch = {0};
    const Value *run = runs_describe(engine_runs(engine), watch->id, &scratch);
    /* A rename may have taken it out of the prefix meanwhile. */
    if (run && call_may_see(call, value_get_text(run, "workflow")))
        answer_or_wait(call, run, has_ended(run), look_at_run);
    else
        refuse_run(call);
}

void route_run(Call *call) {
    RunWatch *watch = call->state = arena_alloc(&call->arena, sizeof(*watch));
    Error err = {0};
    if (!call_parse_number(call->subject, &watch->id))
        refuse_run(call);
    else if (read_deadline(call, &watch->deadline_ms, &err) < 0)
        call_fail(call, &err);
    else
        look_at_run(call);
}

void route_run_command(Call *call) {
    Engine *engine = call_engine(call);
    if (!engine)
        return;
    Runs *runs = engine_runs(engine);
    uint64_t id = 0;
    Error err = {0};
    if (!call_parse_number(call->subject, &id))
        refuse_run(call);
    else if (engine_run_command(engine, id, (RunCommand)call->variant, clock_now(), &err) < 0)
        call_fail(call, &err);
    else
        call_answer_synced(call, runs_describe(runs, id, &call->arena));
}

typedef struct {
    const char *reason, *hint;
    int64_t count;
} SkippedRuns;

typedef struct {
    RunQuery query;
    const RunState *later_states; /* still to go through, ending in RUN_STATE_COUNT */
    uint64_t last_id;             /* runs created after the request are left alone */
    uint64_t last_fitting;        /* unlike last_id, it tells nothing of another prefix */
    bool dry;
    int64_t fitting, changed, skipped;
    SkippedRuns reasons[MAX_SKIP_REASONS];
    size_t reason_count;
} BulkCommand;

/* Runs are counted together if their refusals differ only in the id. */
static void note_skipped(BulkCommand *bulk, uint64_t id, const Error *err, Arena *arena) {
    CLEANUP(arena_free) Arena scratch = {0};
    const Str subject = arena_printf(&scratch, "run %" PRIu64 " ", id);
    const char *reason = str_starts_with(str_of(err->message), subject)
                             ? arena_printf(&scratch, "each %s", err->message + subject.len).data
                             : err->message;
    bulk->skipped++;
    for (size_t i = 0; i < bulk->reason_count; i++) {
        if (strcmp(bulk->reasons[i].reason, reason) == 0) {
            bulk->reasons[i].count++;
            return;
        }
    }
    if (bulk->reason_count < MAX_SKIP_REASONS)
        bulk->reasons[bulk->reason_count++] =
            (SkippedRuns){.reason = arena_copy(arena, str_of(reason)).data,
                          .hint = err->hint[0] ? arena_copy(arena, str_of(err->hint)).data : NULL,
                          .count = 1};
}

static const Value *describe_bulk(const BulkCommand *bulk, Arena *arena) {
    Value *result = value_map(arena);
    value_set_int(arena, result, "changed", bulk->changed);
    value_set_int(arena, result, "skipped", bulk->skipped);
    if (bulk->dry) {
        value_set_int(arena, result, "runs", bulk->fitting);
        value_set_text(arena, result, "through",
                       arena_printf(arena, "%" PRIu64, bulk->last_fitting).data);
    }
    Value *reasons = value_list(arena);
    for (size_t i = 0; i < bulk->reason_count; i++) {
        Value *entry = value_map(arena);
        value_set_text(arena, entry, "reason", bulk->reasons[i].reason);
        value_set_text(arena, entry, "hint", bulk->reasons[i].hint);
        value_set_int(arena, entry, "count", bulk->reasons[i].count);
        value_push(arena, reasons, entry);
    }
    if (bulk->skipped > 0)
        value_set(arena, result, "reasons", reasons);
    return result;
}

/* The states that a command takes when the request names none. Runs that have not started are
 * cancelled first, so that none takes the place of a cancelled one. */
static const RunState default_states[][RUN_STATE_COUNT] = {
    [RUN_RETRY] = {RUN_FAILED, RUN_STATE_COUNT},
    [RUN_REPLAY] = {RUN_FAILED, RUN_STATE_COUNT},
    [RUN_RELEASE] = {RUN_HELD, RUN_STATE_COUNT},
    [RUN_CANCEL] = {RUN_HELD, RUN_PENDING, RUN_WAITING, RUN_RUNNING, RUN_STATE_COUNT},
};

/* Gives whether the present state may have more runs. */
static bool command_page(Call *call, Engine *engine) {
    BulkCommand *bulk = call->state;
    CLEANUP(arena_free) Arena scratch = {0};
    const Value *page = runs_list(engine_runs(engine), &bulk->query, &scratch);
    const Value *listed = value_get(page, "runs");
    const Now now = clock_now();
    for (size_t i = 0; i < value_count(listed); i++) {
        uint64_t id = 0;
        if (!call_parse_number(value_get_text(value_at(listed, i), "id"), &id) ||
            id > bulk->last_id)
            return false;
        Error err = {0};
        if (id > bulk->last_fitting)
            bulk->last_fitting = id;
        if (bulk->dry)
            bulk->fitting++;
        else if (engine_run_command(engine, id, (RunCommand)call->variant, now, &err) == 0)
            bulk->changed++;
        else
            note_skipped(bulk, id, &err, &call->arena);
    }
    const Str next = value_str(value_get(page, "next"));
    return next.len > 0 && call_parse_number(next.data, &bulk->query.after);
}

static bool take_next_state(BulkCommand *bulk) {
    if (!bulk->later_states || *bulk->later_states == RUN_STATE_COUNT)
        return false;
    bulk->query.by_state = true;
    bulk->query.state = *bulk->later_states++;
    bulk->query.after = 0;
    return true;
}

static void go_on_in_bulk(Call *call) {
    BulkCommand *bulk = call->state;
    Engine *engine = call_engine(call);
    if (!engine)
        return;
    const bool is_unwanted = bulk->dry && call_is_abandoned(call);
    if (!is_unwanted && (command_page(call, engine) || take_next_state(bulk)))
        call_yield_synced(call, go_on_in_bulk);
    else
        call_answer_synced(call, describe_bulk(bulk, &call->arena));
}

void route_runs_command(Call *call) {
    Engine *engine = call_engine(call);
    if (!engine)
        return;
    BulkCommand *bulk = call->state = arena_alloc(&call->arena, sizeof(*bulk));
    Error err = {0};
    uint64_t through = 0;
    if (read_filter(call, &bulk->query, &err) < 0 ||
        call_parameter_flag(call, "dry_run", &bulk->dry, &err) < 0 ||
        call_parameter_number(call, "through", &through, &err) < 0) {
        call_fail(call, &err);
        return;
    }
    if (!bulk->query.workflow && !bulk->query.by_state && !bulk->query.by_time) {
        call_refuse(call, STATUS_BAD_REQUEST,
                    "Add ?workflow=NAME, ?state=STATE, ?since= or ?until=.",
                    "a command for many runs has to say which");
        return;
    }
    bulk->query.limit = RUNS_PER_TURN;
    bulk->last_id = runs_counts(engine_runs(engine)).last_id;
    if (call_parameter(call, "through") && through < bulk->last_id)
        bulk->last_id = through;
    if (!bulk->query.by_state) {
        bulk->later_states = default_states[call->variant];
        take_next_state(bulk);
    }
    go_on_in_bulk(call);
}

/* The name under which the instances that a request asks for are kept, or NULL for all. */
static const char *instances_name(const Call *call, const Engine *engine) {
    const char *name = call_parameter(call, "workflow");
    if (!name)
        return call_parameter(call, "name");
    const WorkflowSpec *workflow =
        call_may_see(call, name) ? catalog_find(engine_catalog(engine), name, NULL) : NULL;
    return workflow && workflow->trigger->instances ? workflow->trigger->instances : name;
}

static const Value *empty_page(Call *call, const char *list) {
    Value *page = value_map(&call->arena);
    value_set(&call->arena, page, list, value_list(&call->arena));
    value_set(&call->arena, page, "next", value_null());
    return page;
}

static const Value *list_instances(Call *call, Engine *engine, size_t limit) {
    const char *name = instances_name(call, engine), *after = call_parameter(call, "after");
    if (!name && *call->prefix)
        return runs_list_instances_under(engine_runs(engine), call->prefix, after, limit,
                                         &call->arena);
    return call_may_see(call, name)
               ? runs_list_instances(engine_runs(engine), name, after, limit, &call->arena)
               : empty_page(call, "instances");
}

void route_instances(Call *call) {
    Engine *engine = call_engine(call);
    if (!engine)
        return;
    size_t limit = 0;
    Error err = {0};
    if (call_page_limit(call, &limit, &err) < 0)
        call_fail(call, &err);
    else
        call_answer_synced(call, list_instances(call, engine, limit));
}
