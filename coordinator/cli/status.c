/* `stats`, `workers`, `hosts`, `workflows` and `instances`. */
#include "common/base/clock.h"
#include "coordinator/cli/listing.h"
#include "coordinator/cli/show.h"

#include <inttypes.h>

static void add_members(Columns *table, const Value *map, const char *const *names, Arena *arena) {
    for (; *names; names++)
        columns_add(table, STYLE_PLAIN, show_member(map, *names, arena));
}

#define ADD_MEMBERS(table, map, arena, ...)                                                        \
    add_members(table, map, (const char *const[]){__VA_ARGS__, NULL}, arena)

/* Prints a map of counts as "3 total, 2 healthy, 1 failing", with the zeros dimmed. */
static void print_counts(const char *label, const Value *counts, Arena *arena) {
    if (value_kind(counts) != VALUE_MAP)
        return;
    show_label(0, label);
    for (size_t i = 0; i < counts->count; i++) {
        char *name = (char *)arena_copy(arena, counts->members[i].name).data;
        for (char *gap = name; (gap = strchr(gap, '_'));)
            *gap = ' ';
        const int64_t count = value_to_int(counts->members[i].value, 0);
        fputs(i ? ", " : "", stdout);
        terminal_print(stdout, count ? terminal_style_of(name) : STYLE_DIM, "%" PRId64 " %s", count,
                       name);
    }
    putchar('\n');
}

static const Columns worker_table = {.titles = {"WORKER", "STATE", "PLACE", "VERSION", ">WORKFLOWS",
                                                ">IN FLIGHT", ">POLLS", "KEY", "POOL"}};

static void add_worker(Columns *table, const Value *worker, Arena *arena) {
    const char *state = value_get_bool(worker, "draining", false) ? "draining" : "ready";
    ADD_MEMBERS(table, worker, arena, "name");
    columns_add(table, terminal_style_of(state), state);
    columns_add(table, STYLE_PLAIN, value_get_bool(worker, "local", false) ? "local" : "remote");
    ADD_MEMBERS(table, worker, arena, "version", "workflows", "in_flight", "polls", "key", "pool");
}

static void print_attention(const Value *attention, Arena *arena) {
    Value *counts = value_map(arena);
    for (size_t i = 0; i < value_count(attention); i++)
        value_set_member(arena, counts, value_str(value_get(value_at(attention, i), "kind")),
                         value_get(value_at(attention, i), "count"));
    if (counts->count > 0)
        print_counts("attention", counts, arena);
}

static void print_store(const Value *store, Arena *arena) {
    const Value *warnings = value_get(store, "warnings"), *restored = value_get(store, "restored");
    const char *error = show_member(store, "error", arena);
    if (value_get_int(store, "bytes", 0) > 0)
        show_field(0, "store", STYLE_PLAIN, show_bytes(value_get_int(store, "bytes", 0), arena));
    show_field(0, "store error", STYLE_BAD, error);
    for (size_t i = 0; i < value_count(warnings); i++)
        if (!str_is(value_str(value_at(warnings, i)), error))
            show_field(0, "warning", STYLE_WARN, show_text(value_at(warnings, i), arena));
    show_field(0, "backup", STYLE_PLAIN, show_age(store, "last_backup_at", arena));
    if (restored)
        show_field(0, "restored", STYLE_PLAIN,
                   arena_printf(arena, "%s, as of %s; run ids go on from %s",
                                show_age(restored, "at", arena),
                                show_member(restored, "as_of", arena),
                                show_member(restored, "first_run_id", arena))
                       .data);
}

static void print_stats(const Value *stats, Arena *arena) {
    const Value *lag = value_get(stats, "schedule_lag_ms"), *store = value_get(stats, "store");
    const Value *workers = value_get(stats, "workers");
    show_value(0, "version", value_get(stats, "version"));
    show_field(0, "uptime", STYLE_PLAIN,
               show_duration(value_get_int(stats, "uptime_s", 0) * SECOND_MS, arena));
    print_attention(value_get(stats, "attention"), arena);
    print_counts("workflows", value_get(stats, "workflows"), arena);
    print_counts("polls", value_get(stats, "polls"), arena);
    print_counts("runs", value_get(stats, "runs"), arena);
    show_field(0, "lag", STYLE_PLAIN,
               arena_printf(arena, "p50 %s ms, p99 %s ms", show_member(lag, "p50", arena),
                            show_member(lag, "p99", arena))
                   .data);
    if (value_get_int(stats, "log_lines_dropped", 0) > 0)
        show_field(0, "log", STYLE_BAD,
                   arena_printf(arena, "%s lines dropped, as its reader is too slow",
                                show_member(stats, "log_lines_dropped", arena))
                       .data);
    print_store(store, arena);
    if (value_count(workers) == 0) {
        show_field(0, "workers", STYLE_BAD, "none, so nothing is polled");
        return;
    }
    CLEANUP(columns_free) Columns table = worker_table;
    for (size_t i = 0; i < value_count(workers); i++)
        add_worker(&table, value_at(workers, i), arena);
    putchar('\n');
    columns_print(&table);
}

ExitStatus command_stats(const Invocation *call) {
    return client_show(call, &(ClientRequest){.path = "/v1/stats"}, print_stats);
}

ExitStatus command_workers(const Invocation *call) {
    Listing listing = {.request = {.path = "/v1/workers"},
                       .member = "workers",
                       .table = worker_table,
                       .add_row = add_worker};
    return listing_print(call, &listing);
}

static const char *show_seconds(const Value *map, const char *name, Arena *arena) {
    const int64_t seconds = value_get_int(map, name, 0);
    char *text = arena_alloc(arena, CLOCK_TEXT_SIZE);
    return seconds > 0 ? clock_format_duration(seconds * SECOND_MS, text) : "";
}

static void add_host(Columns *table, const Value *host, Arena *arena) {
    ADD_MEMBERS(table, host, arena, "name", "sources", "waiting");
    columns_add(table, STYLE_PLAIN, show_seconds(host, "oldest_s", arena));
    ADD_MEMBERS(table, host, arena, "in_flight", "concurrency", "rate");
    columns_add(table, STYLE_BAD, show_seconds(host, "rest_s", arena));
}

ExitStatus command_hosts(const Invocation *call) {
    Listing listing = {.request = {.path = "/v1/hosts"},
                       .member = "hosts",
                       .table = {.titles = {"HOST", ">SOURCES", ">WAITING", "OLDEST", ">IN FLIGHT",
                                            ">CONCURRENCY", "RATE", "REST"}},
                       .add_row = add_host};
    return listing_print(call, &listing);
}

/* A source's name may be made up, so its error comes with its title and URL. */
static const char *describe_error(const Value *workflow, Arena *arena) {
    const char *error = show_member(workflow, "last_error", arena);
    const char *const about[] = {value_get_text(workflow, "url"),
                                 value_get_text(workflow, "title")};
    for (size_t i = 0; i < COUNT_OF(about) && value_get_text(workflow, "last_error"); i++)
        if (about[i] && !str_starts_with(str_of(error), str_of(about[i])))
            error = arena_printf(arena, "%s: %s", about[i], error).data;
    return error;
}

static void add_workflow(Columns *table, const Value *workflow, Arena *arena) {
    const char *state = show_member(workflow, "state", arena);
    ADD_MEMBERS(table, workflow, arena, "name");
    columns_add(table, terminal_style_of(state), state);
    ADD_MEMBERS(table, workflow, arena, "failures");
    columns_add(table, STYLE_PLAIN, show_age(workflow, "last_poll", arena));
    columns_add(table, STYLE_PLAIN, show_age(workflow, "next_poll", arena));
    ADD_MEMBERS(table, workflow, arena, "worker");
    columns_add(table, STYLE_PLAIN, describe_error(workflow, arena));
}

static void print_polls(const Value *polls, Arena *arena) {
    CLEANUP(columns_free)
    Columns table = {.titles = {"POLLED", "OUTCOME", ">TOOK", ">ITEMS", ">FIRED", "ERROR"}};
    for (size_t i = 0; i < value_count(polls); i++) {
        const Value *poll = value_at(polls, i);
        const char *outcome = show_member(poll, "outcome", arena);
        columns_add(&table, STYLE_PLAIN, show_age(poll, "at", arena));
        columns_add(&table, terminal_style_of(outcome), outcome);
        columns_add(&table, STYLE_PLAIN,
                    show_duration(value_get_int(poll, "duration_ms", 0), arena));
        ADD_MEMBERS(&table, poll, arena, "items", "fired", "error");
    }
    if (value_count(polls))
        putchar('\n');
    columns_print(&table);
}

static void print_websub(const Value *websub, Arena *arena) {
    const char *state = value_get_text(websub, "state"), *hub = value_get_text(websub, "hub");
    if (state)
        show_field(0, "websub", terminal_style_of(state),
                   arena_printf(arena, "%s%s%s; %s pushes, %s with a bad signature ignored", state,
                                hub ? " at " : "", hub ? show_member(websub, "hub", arena) : "",
                                show_member(websub, "pushes", arena),
                                show_member(websub, "bad_signatures", arena))
                       .data);
}

static void print_interval(const char *label, const Value *seconds, Arena *arena) {
    if (value_kind(seconds) == VALUE_NUMBER)
        show_field(0, label, STYLE_PLAIN,
                   show_duration((int64_t)(value_to_double(seconds, 0) * SECOND_MS + 0.5), arena));
}

static void print_workflow(const Value *workflow, Arena *arena) {
    const char *state = show_member(workflow, "state", arena);
    show_value(0, "workflow", value_get(workflow, "name"));
    print_counts("sources", value_get(workflow, "sources"), arena);
    show_value(0, "showing", value_get(workflow, "source"));
    show_field(0, "state", terminal_style_of(state), state);
    show_value(0, "title", value_get(workflow, "title"));
    show_value(0, "trigger", value_get(workflow, "trigger"));
    show_value(0, "url", value_get(workflow, "url"));
    print_interval("every", value_get(workflow, "every_s"), arena);
    if (value_kind(value_get(workflow, "max_every_s")) == VALUE_NUMBER) {
        print_interval("max every", value_get(workflow, "max_every_s"), arena);
        print_interval("interval", value_get(workflow, "interval_s"), arena);
    }
    show_field(0, "last poll", STYLE_PLAIN, show_age(workflow, "last_poll", arena));
    show_field(0, "next poll", STYLE_PLAIN, show_age(workflow, "next_poll", arena));
    show_field(0, "last item", STYLE_PLAIN, show_age(workflow, "last_item", arena));
    show_value(0, "worker", value_get(workflow, "worker"));
    show_value(0, "failures", value_get(workflow, "failures"));
    show_field(0, "last error", STYLE_BAD, show_member(workflow, "last_error", arena));
    show_value(0, "hint", value_get(workflow, "hint"));
    show_value(0, "moved to", value_get(workflow, "moved_to"));
    print_websub(value_get(workflow, "websub"), arena);
    static const char *const if_any[] = {"deferred", "missed"};
    for (size_t i = 0; i < COUNT_OF(if_any); i++)
        if (value_get_int(workflow, if_any[i], 0) > 0)
            show_value(0, if_any[i], value_get(workflow, if_any[i]));
    const Value *warnings = value_get(workflow, "warnings");
    for (size_t i = 0; i < value_count(warnings); i++)
        show_field(0, "warning", STYLE_WARN, show_text(value_at(warnings, i), arena));
    print_polls(value_get(workflow, "polls"), arena);
}

ExitStatus command_workflows(const Invocation *call) {
    const char *name = call->arg_count ? call->args[0] : NULL;
    const char *state = call->flags[FLAG_WORKFLOW_STATE];
    const char *category = call->flags[FLAG_CATEGORY], *error = call->flags[FLAG_ERROR];
    if (name && !state && !category && !error && !call->flags[FLAG_LIMIT]) {
        const ClientRequest request = {.path = client_path(call->arena, "workflows", name, NULL)};
        return client_show(call, &request, print_workflow);
    }
    Listing listing = {.request = {.path = "/v1/workflows",
                                   .query = {{"workflow", name},
                                             {"state", state},
                                             {"category", category},
                                             {"error", error}}},
                       .member = "workflows",
                       .table = {.titles = {"WORKFLOW", "STATE", ">FAILURES", "LAST POLL",
                                            "NEXT POLL", "WORKER", "LAST ERROR"}},
                       .add_row = add_workflow};
    return listing_print(call, &listing);
}

static void add_instance(Columns *table, const Value *instance, Arena *arena) {
    ADD_MEMBERS(table, instance, arena, "name", "id", "updates", "unfinished_runs");
    columns_add(table, STYLE_PLAIN, show_age(instance, "updated_at", arena));
    columns_add(table, STYLE_PLAIN, show_item(value_get(instance, "data"), arena));
}

ExitStatus command_instances(const Invocation *call) {
    Listing listing = {
        .request = {.path = "/v1/instances", .query = {{"workflow", call->flags[FLAG_WORKFLOW]}}},
        .member = "instances",
        .table = {.titles = {"INSTANCES", "ID", ">UPDATES", ">OPEN RUNS", "UPDATED", "DATA"}},
        .add_row = add_instance};
    return listing_print(call, &listing);
}
