/* `runs`: a list, one run, or either as it goes on. */
#include "common/base/buf.h"
#include "coordinator/cli/listing.h"
#include "coordinator/cli/progress.h"
#include "coordinator/cli/run_views.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define LONG_POLL "2s"

static const char *const unfinished_states[] = {"held", "waiting", "pending", "running"};

static uint64_t id_of(const Value *run) {
    return strtoull(value_str(value_get(run, "id")).data, NULL, 10);
}

static const char *id_text(uint64_t id, Arena *arena) {
    return arena_printf(arena, "%" PRIu64, id).data;
}

static ClientRequest request_for(const Invocation *call, const char *state, const char *search,
                                 const char *name, const char *value) {
    return (ClientRequest){.path = "/v1/runs",
                           .query = {{"workflow", call->flags[FLAG_WORKFLOW]},
                                     {"state", state},
                                     {"since", call->flags[FLAG_SINCE]},
                                     {"until", call->flags[FLAG_UNTIL]},
                                     {"q", search},
                                     {name, value}}};
}

static bool note_last_id(void *id, const Value *runs) {
    if (value_count(runs))
        *(uint64_t *)id = id_of(value_at(runs, value_count(runs) - 1));
    return true;
}

/* The id of the nth run in state and order, or of the last if there are fewer, or 0 if none. */
static int find_nth(const Invocation *call, const char *state, const char *search,
                    const char *order, size_t n, uint64_t *id, Error *err) {
    *id = 0;
    return client_each_page(call, request_for(call, state, search, "order", order), "runs", NULL, n,
                            note_last_id, id, err);
}

/* The id after which the latest --limit runs lie. */
static int find_start(const Invocation *call, uint64_t *after, Error *err) {
    size_t limit = 0;
    *after = 0;
    if (arguments_number(call, FLAG_LIMIT, 1, ANY_NUMBER, &limit, err) < 0 ||
        (limit && find_nth(call, call->flags[FLAG_RUN_STATE], call->flags[FLAG_SEARCH], "newest",
                           limit, after, err) < 0))
        return err->code;
    *after -= *after > 0;
    return 0;
}

typedef struct {
    const Invocation *call;
    Columns table;
    uint64_t start, after;
    Buf printed; /* a bit for each id above start */
} RunTail;

static void tail_free(RunTail *tail) {
    columns_free(&tail->table);
    buf_free(&tail->printed);
}

static bool is_first_sight(RunTail *tail, uint64_t id) {
    if (id <= tail->start)
        return false;
    const uint64_t bit = id - tail->start;
    while (tail->printed.len <= bit / 8)
        buf_add_char(&tail->printed, 0);
    uint8_t *byte = (uint8_t *)&tail->printed.data[bit / 8];
    const uint8_t mask = (uint8_t)(1U << bit % 8), before = *byte;
    *byte |= mask;
    return !(before & mask);
}

static bool print_news(void *context, const Value *runs) {
    RunTail *tail = context;
    CLEANUP(arena_free) Arena arena = {0};
    for (size_t i = 0; i < value_count(runs); i++) {
        const Value *run = value_at(runs, i);
        tail->after = id_of(run);
        if (!is_first_sight(tail, tail->after))
            continue;
        if (tail->call->flags[FLAG_JSON])
            terminal_json_line(run);
        else
            run_view_add_row(&tail->table, run, &arena);
    }
    columns_print(&tail->table);
    return fflush(stdout) == 0;
}

/* The id up to which all runs have finished. */
static int find_settled(const Invocation *call, uint64_t *settled, Error *err) {
    if (find_nth(call, NULL, NULL, "newest", 1, settled, err) < 0)
        return err->code;
    for (size_t i = 0; i < COUNT_OF(unfinished_states); i++) {
        uint64_t oldest = 0;
        if (find_nth(call, unfinished_states[i], NULL, NULL, 1, &oldest, err) < 0)
            return err->code;
        if (oldest && oldest <= *settled)
            *settled = oldest - 1;
    }
    return 0;
}

/* Runs reach a state in any order. So with --state a round cannot wait for a higher id: it goes
 * back to the oldest run that was unfinished in the round before. A search goes on from the newest
 * run, found or not. */
static int follow_once(RunTail *tail, Error *err) {
    const Invocation *call = tail->call;
    const char *state = call->flags[FLAG_RUN_STATE], *search = call->flags[FLAG_SEARCH];
    CLEANUP(arena_free) Arena arena = {0};
    uint64_t settled = 0;
    const uint64_t after = tail->after;
    if (state && find_settled(call, &settled, err) < 0)
        return err->code;
    if (!state && search && find_nth(call, NULL, NULL, "newest", 1, &settled, err) < 0)
        return err->code;
    const int result =
        client_each_page(call, request_for(call, state, search, "wait", state ? NULL : LONG_POLL),
                         "runs", id_text(after, &arena), SIZE_MAX, print_news, tail, err);
    if (state)
        tail->after = result < 0 ? after : settled;
    else if (result == 0 && settled > tail->after)
        tail->after = settled;
    return result;
}

/* Outlasts a restart of the coordinator, once it has been reached at all. */
static ExitStatus follow_runs(const Invocation *call, uint64_t after) {
    CLEANUP(tail_free)
    RunTail tail = {.call = call, .table = run_view_table, .start = after, .after = after};
    bool reached = false, lost = false;
    while (!ferror(stdout) && !terminal_reader_left()) {
        Error err = {0};
        const int result = follow_once(&tail, &err);
        if (result < 0 && (!reached || result != ERR_UNAVAILABLE))
            return terminal_error(&err);
        if (result < 0 && !lost)
            terminal_note("%s; trying again", err.message);
        reached = true;
        lost = result < 0;
        if (lost || call->flags[FLAG_RUN_STATE])
            sleep(1);
    }
    return CLI_OK;
}

static bool is_unfinished(const Value *run) {
    for (size_t i = 0; i < COUNT_OF(unfinished_states); i++)
        if (str_is(value_str(value_get(run, "state")), unfinished_states[i]))
            return true;
    return false;
}

static int await_end(const Invocation *call, const char *path, Error *err) {
    const ClientRequest request = {.path = path, .query = {{"wait", LONG_POLL}}};
    progress_show("Waiting for run %s to end", call->args[0]);
    for (;;) {
        CLEANUP(arena_free) Arena arena = {0};
        const Value *run = NULL;
        const int result = client_send(call, &request, &arena, &run, err);
        if (result < 0 || !is_unfinished(run))
            return result;
    }
}

ExitStatus command_runs(const Invocation *call) {
    const bool follow = call->flags[FLAG_FOLLOW] != NULL;
    Error err = {0};
    if (call->arg_count) {
        const ClientRequest one = {.path = client_path(call->arena, "runs", call->args[0], NULL)};
        if (follow && await_end(call, one.path, &err) < 0)
            return terminal_error(&err);
        return client_show(call, &one, run_view_print);
    }
    uint64_t after = 0;
    if (find_start(call, &after, &err) < 0 || client_check_workflow_flag(call, &err) < 0)
        return terminal_error(&err);
    if (follow)
        return follow_runs(call, after);
    Listing listing = {.request = request_for(call, call->flags[FLAG_RUN_STATE],
                                              call->flags[FLAG_SEARCH], NULL, NULL),
                       .member = "runs",
                       .after = id_text(after, call->arena),
                       .table = run_view_table,
                       .add_row = run_view_add_row};
    return listing_print(call, &listing);
}
