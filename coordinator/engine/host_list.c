#include "coordinator/engine/host_list.h"

#include "coordinator/catalog/span.h"
#include "coordinator/engine/parts.h"
#include "coordinator/engine/task_needs.h"

#include <stdlib.h>
#include <uthash.h>

typedef struct {
    UT_hash_handle hh;
    const char *shown; /* no host's name has the space that a connection's has here */
    HostName name;
    HostLimit limit;
    uint64_t sources, waiting, out;
    int64_t longest_ms;
} HostRow;

typedef struct {
    const Config *config;
    Str prefix;
    HostRow *by_name;
    Arena arena;
    Buf key;
} HostRows;

/* NULL for an empty name. */
static HostRow *row_of(HostRows *rows, HostName name) {
    if (name.name.len == 0)
        return NULL;
    const HostLimit limit = name.concurrency
                                ? (HostLimit){.concurrency = name.concurrency}
                                : config_host_limit(rows->config, name.name, &name.name);
    buf_clear(&rows->key);
    buf_add_text(&rows->key, name.concurrency ? "connection " : "");
    buf_add_str(&rows->key, name.name);
    HostRow *row = NULL;
    HASH_FIND(hh, rows->by_name, rows->key.data, (unsigned)rows->key.len, row);
    if (row)
        return row;
    row = arena_alloc(&rows->arena, sizeof *row);
    *row = (HostRow){
        .shown = arena_copy(&rows->arena, buf_str(&rows->key)).data, .name = name, .limit = limit};
    HASH_ADD_KEYPTR(hh, rows->by_name, row->shown, (unsigned)rows->key.len, row);
    return row;
}

/* A negative wait counts the workflow as a source. */
static void count_workflow(void *context, const Workflow *workflow, int64_t waited_ms) {
    const HostRows *rows = context;
    if (!str_starts_with(str_of(workflow->spec->name), rows->prefix))
        return;
    const Task *task = workflow->tasks.own;
    const HostName names[] = {{str_of(workflow->spec->host), 0},
                              task_needs_connection(workflow->spec)};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        HostRow *row = row_of(context, names[i]);
        if (!row)
            continue;
        ++*(waited_ms < 0 ? &row->sources : &row->waiting);
        row->out += waited_ms < 0 && task && task->state == TASK_OUT && !task->type->endless;
        if (waited_ms > row->longest_ms)
            row->longest_ms = waited_ms;
    }
}

static const Value *describe_rate(HostLimit limit, Arena *arena) {
    if (limit.rate_count == 0)
        return NULL;
    char text[CLOCK_TEXT_SIZE];
    const char *period = clock_format_duration(limit.rate_ms, text);
    const bool is_one_unit = period[0] == '1' && strlen(period) == 2;
    return value_string(arena,
                        arena_printf(arena, "%u/%s", limit.rate_count, period + is_one_unit));
}

static const Value *describe_row(const HostRow *row, HostLoad load, Arena *arena) {
    Value *map = value_map(arena);
    value_set(arena, map, "name", value_string(arena, str_of(row->shown)));
    value_set_int(arena, map, "sources", (int64_t)row->sources);
    value_set_int(arena, map, "waiting", (int64_t)row->waiting);
    value_set_int(arena, map, "oldest_s", row->longest_ms / SECOND_MS);
    value_set_int(arena, map, "in_flight", load.in_flight);
    value_set_int(arena, map, "concurrency", row->limit.concurrency);
    value_set(arena, map, "rate", describe_rate(row->limit, arena));
    value_set_int(arena, map, "rest_s", (load.rest_ms + SECOND_MS - 1) / SECOND_MS);
    return map;
}

static bool is_behind(const Parts *parts, const HostRow *row, Now now) {
    return row->waiting > 0 ||
           hosts_load(tasks_hosts(parts->tasks), row->name, now.mono_ms).rest_ms > 0;
}

static int by_shown_name(const void *left, const void *right) {
    return strcmp((*(const HostRow *const *)left)->shown, (*(const HostRow *const *)right)->shown);
}

const Value *host_list_describe(Engine *engine, const char *prefix, bool only_behind,
                                const char *after, size_t limit, Arena *arena, Now now) {
    const Parts *parts = engine_parts(engine);
    HostRows rows = {.config = catalog_config(parts->catalog), .prefix = str_of(prefix)};
    const WorkflowSpan span = span_of_prefix(parts->catalog, prefix);
    for (size_t place = span.first; place < span.end; place++)
        count_workflow(&rows, engine_workflow(engine, place), -1);
    tasks_each_waiting(parts->tasks, now.mono_ms, count_workflow, &rows);

    const HostRow **sorted =
        arena_alloc(&rows.arena, (HASH_COUNT(rows.by_name) + 1) * sizeof(HostRow *));
    size_t count = 0;
    for (const HostRow *row = rows.by_name; row; row = row->hh.next)
        if ((!after || strcmp(row->shown, after) > 0) &&
            (!only_behind || is_behind(parts, row, now)))
            sorted[count++] = row;
    qsort(sorted, count, sizeof(HostRow *), by_shown_name);

    Value *list = value_list(arena), *page = value_map(arena);
    for (size_t i = 0; i < count && i < limit; i++) {
        HostLoad load = hosts_load(tasks_hosts(parts->tasks), sorted[i]->name, now.mono_ms);
        if (*prefix)
            load.in_flight = (uint32_t)sorted[i]->out;
        value_push(arena, list, describe_row(sorted[i], load, arena));
    }
    value_set(arena, page, "hosts", list);
    value_set(arena, page, "next",
              count > limit ? value_string(arena, str_of(sorted[limit - 1]->shown)) : NULL);
    HASH_CLEAR(hh, rows.by_name);
    arena_free(&rows.arena);
    buf_free(&rows.key);
    return page;
}
