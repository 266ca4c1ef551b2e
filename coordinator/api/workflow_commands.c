/* Poll, pause, resume, reset and remove, a slice at a time: of the workflow in the path with all
 * its sources, or in bulk of those that fit the filters. */
#include <stdlib.h>

#include "common/base/log.h"
#include "coordinator/api/access.h"
#include "coordinator/api/routes.h"
#include "coordinator/api/workflow_filter.h"
#include "coordinator/engine/stored_commands.h"
#include "coordinator/engine/workflow.h"

enum { COMMANDS_PER_TURN = 256, MAX_POLLS_IN_FLIGHT = 256, REMOVAL_TURN_US = 5000 };

static const char *const summed_counts[] = {"items", "fired", "held", "deferred"};

/* The first member of each command's state. */
typedef struct {
    WorkflowFilter filter;
    bool dry_run;
    int64_t done;
    size_t in_turn; /* dealt with since the loop last served others */
} Progress;

/* NULL, with the call answered, if the filters are bad. A forgotten one must not mean all. */
static void *begin(Call *call, size_t state_size) {
    Progress *progress = call->state = arena_alloc(&call->arena, state_size);
    Error err = {0};
    if (workflow_filter_read(call, &progress->filter, &err) == 0 &&
        call_parameter_flag(call, "dry_run", &progress->dry_run, &err) == 0 &&
        workflow_filter_is_empty(&progress->filter))
        error_set(&err, ERR_INVALID, "Give workflow, state, q, category, error or cause.",
                  "a bulk command needs a filter");
    if (!err.code)
        return progress;
    call_fail(call, &err);
    return NULL;
}

static Value *describe_progress(Call *call, bool ok) {
    const Progress *progress = call->state;
    Value *result = value_map(&call->arena);
    value_set(&call->arena, result, "ok", value_bool(ok));
    value_set_int(&call->arena, result, "workflows", progress->done);
    if (!call->subject)
        value_set(&call->arena, result, "dry_run", value_bool(progress->dry_run));
    return result;
}

static const Value *describe_command(Call *call, const Engine *engine) {
    Value *result = describe_progress(call, true);
    size_t place;
    if (call->subject)
        value_set_text(&call->arena, result, "name", call->subject);
    if (call->subject && catalog_find(engine_catalog(engine), call->subject, &place))
        value_set_text(&call->arena, result, "state",
                       workflow_state_name(engine_workflow_state(engine, place)));
    return result;
}

static bool command_one(Call *call, Engine *engine, Workflow *workflow) {
    Progress *progress = call->state;
    if (!progress->dry_run && progress->in_turn++ == COMMANDS_PER_TURN)
        return false;
    if (!progress->dry_run)
        engine_command(engine, workflow, (WorkflowCommand)call->variant, clock_now());
    progress->done++;
    return true;
}

static void go_on_commanding(Call *call) {
    Progress *progress = call->state;
    Engine *engine = call_engine(call);
    if (!engine)
        return;
    Error err;
    progress->in_turn = 0;
    const int end = workflow_filter_walk(call, engine, &progress->filter, command_one, &err);
    if (end < 0)
        call_fail(call, &err);
    else if (end == WALK_DONE)
        call_answer_synced(call, describe_command(call, engine));
    else
        call_yield_synced(call, go_on_commanding);
}

void route_workflow_command(Call *call) {
    if (begin(call, sizeof(Progress)))
        go_on_commanding(call);
}

typedef struct {
    Progress progress;
    int64_t kept;
    /* Of the next edit: one workflow, or sources that are written in one definition. */
    Arena *arena;
    Value *names;
    const Definition *written_in;
} Removal;

/* A removal changes the catalog, so the walk stops at the next. Written sources go together, since
 * each edit compiles their whole definition. */
static bool find_removable(Call *call, Engine *engine, Workflow *workflow) {
    (void)engine;
    Removal *removal = call->state;
    const WorkflowSpec *spec = workflow->spec;
    const bool stored = spec->definition->stored || spec->is_stored_source;
    if (stored && !removal->progress.dry_run) {
        const Definition *written_in =
            spec->source_name && !spec->is_stored_source ? spec->definition : NULL;
        if (removal->names->count && (!written_in || written_in != removal->written_in))
            return false;
        removal->written_in = written_in;
        value_push(removal->arena, removal->names, value_cstring(removal->arena, spec->name));
    }
    removal->kept += !stored;
    removal->progress.done += stored;
    return true;
}

static int remove_found(Call *call, Engine *engine, const Removal *removal, Error *err) {
    const char *first = value_str(value_at(removal->names, 0)).data;
    const StoreKey *key = NULL;
    if (call->host->store_key(call->host->context, false, &key, err) < 0)
        return err->code;
    CLEANUP(stored_edit_free)
    StoredEdit edit = engine_begin_edit(engine, key, access_limits(call), removal->arena);
    if ((removal->written_in ? stored_edit_remove_written(&edit, removal->names, err)
                             : stored_edit_remove(&edit, first, err)) < 0)
        return error_prefix(err, "stopped at \"%s\"", first);
    engine_apply_edit(engine, &edit, clock_now());
    for (size_t i = 0; i < removal->names->count; i++)
        log_info(value_str(removal->names->items[i]).data, "removed");
    return 0;
}

static void go_on_removing(Call *call) {
    Removal *removal = call->state;
    Engine *engine = call_engine(call);
    if (!engine)
        return;
    const int64_t until_us = clock_mono_us() + REMOVAL_TURN_US;
    Error err;
    int end;
    do {
        CLEANUP(arena_free) Arena arena = {0};
        removal->arena = &arena;
        removal->names = value_list(&arena);
        end = workflow_filter_walk(call, engine, &removal->progress.filter, find_removable, &err);
        if (removal->names->count && remove_found(call, engine, removal, &err) < 0)
            end = err.code;
        removal->arena = NULL;
    } while (end == WALK_STOPPED && clock_mono_us() < until_us);
    if (end < 0) {
        call_fail(call, &err);
    } else if (end == WALK_DONE) {
        Value *result = describe_progress(call, true);
        value_set_int(&call->arena, result, "kept", removal->kept);
        call_answer_synced(call, result);
    } else {
        call_yield_synced(call, go_on_removing);
    }
}

void route_bulk_remove(Call *call) {
    if (begin(call, sizeof(Removal)))
        go_on_removing(call);
}

typedef struct {
    Progress progress;
    size_t in_flight;
    bool all_started;
    int64_t sums[COUNT_OF(summed_counts)], failed;
    const char *first_error;
    Error stop; /* why the round cannot be completed, if its code is set */
} PollRound;

/* The context of one source's poll. */
typedef struct {
    Call *call;
    char name[];
} SourcePoll;

static void go_on_polling(Call *call);

static void on_source_polled(void *context, const Value *result, const Error *err) {
    SourcePoll *poll = context;
    Call *call = poll->call;
    PollRound *round = call->state;
    round->in_flight--;
    for (size_t i = 0; i < COUNT_OF(summed_counts); i++)
        round->sums[i] += value_get_int(result, summed_counts[i], 0);
    if (!value_get_bool(result, "ok", false) && round->failed++ == 0) {
        const Str cause = err ? str_of(err->message) : value_str(value_get(result, "error"));
        round->first_error =
            arena_printf(&call->arena, "%s: %.*s", poll->name, STR_ARG(cause)).data;
    }
    if (err && err->code == ERR_UNAVAILABLE)
        round->stop = *err;
    free(poll);
    /* Refilling by halves keeps the workers busy without a turn for every answer. */
    if (round->in_flight <= MAX_POLLS_IN_FLIGHT / 2)
        call_yield(call, go_on_polling);
}

/* Filters pass over a trigger that is not polled. One that is named says so. */
static bool start_poll(Call *call, Engine *engine, Workflow *workflow) {
    PollRound *round = call->state;
    if (!call->subject && !trigger_is_polled(workflow->spec->trigger))
        return true;
    if (round->in_flight == MAX_POLLS_IN_FLIGHT)
        return false;
    round->progress.done++;
    if (round->progress.dry_run)
        return true;
    const size_t name_size = strlen(workflow->spec->name) + 1;
    SourcePoll *poll = mem_alloc(sizeof(*poll) + name_size);
    poll->call = call;
    memcpy(poll->name, workflow->spec->name, name_size);
    round->in_flight++;
    engine_poll(engine, workflow, on_source_polled, poll, clock_now());
    return true;
}

static const Value *describe_round(Call *call, const PollRound *round) {
    Arena *arena = &call->arena;
    Value *result = describe_progress(call, round->failed == 0);
    for (size_t i = 0; i < COUNT_OF(summed_counts); i++)
        value_set_int(arena, result, summed_counts[i], round->sums[i]);
    value_set_text(arena, result, "error", round->first_error);
    value_set_int(arena, result, "failed", round->failed);
    return result;
}

static void go_on_polling(Call *call) {
    PollRound *round = call->state;
    Engine *engine = call_engine_if_up(call);
    if (engine && !round->all_started && !round->stop.code) {
        const int end =
            workflow_filter_walk(call, engine, &round->progress.filter, start_poll, &round->stop);
        round->all_started = end == WALK_DONE;
        if (end == WALK_OUT_OF_TIME) {
            call_yield(call, go_on_polling);
            return;
        }
    }
    if (round->in_flight > 0 || !call_engine(call))
        return;
    if (round->stop.code)
        call_fail(call, &round->stop);
    else
        call_answer_json(call, STATUS_OK, describe_round(call, round));
}

void route_workflow_poll(Call *call) {
    Engine *engine = call_engine(call);
    size_t place;
    if (engine && call->subject && catalog_find(engine_catalog(engine), call->subject, &place))
        engine_poll(engine, engine_workflow(engine, place), call_relay, call, clock_now());
    else if (engine && begin(call, sizeof(PollRound)))
        go_on_polling(call);
}
