/* The sources, and what must and must not come of them. */
#include "tests/sim/sim.h"

#include "common/json/json.h"

#include <inttypes.h>
#include <stdlib.h>

enum { REMEMBER = 3, ROWS = 6, BASELINE_ITEMS = 4 };

#define STEPS_OF(label)                                                                            \
    "    steps:\n"                                                                                 \
    "      - {id: a, notify: {channel: hook, message: '0 " label                                   \
    " ${{ trigger.op }}'}, retry: *retry}\n"                                                       \
    "      - {id: w, wait: 3s}\n"                                                                  \
    "      - {id: b, notify: {channel: log, message: '1 " label                                    \
    " ${{ trigger.op }}'}, retry: *retry}\n"

/* It has so little room that its validators often lag behind the feed's. */
#define ECHO(every, label)                                                                         \
    "  echo:\n"                                                                                    \
    "    max_pending: 2\n"                                                                         \
    "    trigger: {rss: {url: 'http://sim.test/feed', every: " every ", timeout: 1s,\n"            \
    "      on_failure: next_tick, remember: 3, forget_after: 10s}}\n" STEPS_OF(label)

#define CONFIG(every, slowest, label, more, of_channel, of_connection)                             \
    "settings: {keep_runs: 3h, public_url: 'http://picket.test',\n"                                \
    "  hosts: {sim.test: {min_every: 1s, concurrency: 2}}}\n"                                      \
    "channels: {hook: {type: webhook, url: 'http://in.test/'" of_channel                           \
    "}, log: {type: file, path: log}}\n"                                                           \
    "connections: {db: {url: 'sqlite:db'" of_connection "}}\n"                                     \
    "workflows:\n"                                                                                 \
    "  unused:\n"                                                                                  \
    "    trigger: {webhook: {token: not-a-secret}}\n"                                              \
    "    steps: [{notify: {channel: log, message: x}, retry: &retry\n"                             \
    "      [1s, 1s, 1s, 2s, 2s, 2s, 3s, 3s, 3s, 5s, 5s, 5s, 9s, 9s, 9s, 9s, 9s, 9s, 9s, 9s]}]\n"   \
    "  feed:\n"                                                                                    \
    "    concurrency: 3\n"                                                                         \
    "    trigger: {rss: {url: 'http://sim.test/feed', every: " every ", timeout: 1s,\n"            \
    "      max_every: " slowest ", max_per_poll: 2, remember: 3, forget_after: 10s}}\n" STEPS_OF(  \
        label) "  page:\n"                                                                         \
               "    max_pending: 4\n"                                                              \
               "    trigger: {web: {url: 'http://sim.test/page', mode: json, every: 3s, timeout: " \
               "1s,\n"                                                                             \
               "      max_every: " slowest                                                         \
               ", where: '${{ item.wanted }}', remember: 3, forget_after: 10s}}\n" STEPS_OF(       \
                   label) "  rows:\n"                                                              \
                          "    concurrency: 2\n"                                                   \
                          "    trigger: {polling: {connectionRef: db, query: 'SELECT 1', "         \
                          "deduplicationKey: guid, on_delete: fire, on_return: fire,\n"            \
                          "      every: " every                                                    \
                          ", timeout: 1s, remember: 3, forget_after: 10s}}\n" STEPS_OF(            \
                              label) "  hook:\n"                                                   \
                                     "    max_pending: 3\n"                                        \
                                     "    trigger: {webhook: {token: not-a-secret}}\n" STEPS_OF(   \
                                         label) ECHO(every, label) more

#define MORE "  more: {trigger: {webhook: {token: not-a-secret}}}\n"
#define IN_POOL ", pool: " SIM_POOL ", headers: {X-Key: " SIM_POOL_SECRET "}"

enum { PLAIN_CONFIGS = 2, CONFIGS = 4 };

const char *model_config(size_t variant, Arena *arena) {
    static const char *const texts[CONFIGS] = {
        CONFIG("3s", "12s", "first", "", "", ""),
        CONFIG("4s", "9s", "second", MORE, "", ""),
        CONFIG("3s", "12s", "first", "", IN_POOL, IN_POOL),
        CONFIG("4s", "9s", "second", MORE, "", IN_POOL),
    };
    (void)arena;
    return variant < CONFIGS ? texts[variant] : NULL;
}

/* With a pool, reloads move a channel and a connection into it and out again. */
size_t model_next_config(const Sim *sim) {
    return (sim->config + 1) % (sim->has_pool ? CONFIGS : PLAIN_CONFIGS);
}

static void add(Source *source, uint32_t id, bool may_fire) {
    if (source->count < MAX_ITEMS)
        source->things[source->count++] = (Thing){.id = id, .present = true, .may_fire = may_fire};
}

static bool is_history(SourceKind kind, uint32_t thing) {
    return kind == SOURCE_PAGE && thing < BASELINE_ITEMS;
}

void model_begin(Sim *sim) {
    sim->has_pool = sim->seed % 4 == 0;
    sim->config = sim->has_pool ? PLAIN_CONFIGS : 0;
    for (uint32_t i = 0; i < BASELINE_ITEMS; i++)
        add(&sim->sources[SOURCE_PAGE], i, false);
    for (uint32_t i = 0; i < ROWS; i++)
        add(&sim->sources[SOURCE_ROWS], i, true);
}

void model_end(Sim *sim) {
    (void)sim;
}

const Value *model_item(const Source *source, uint32_t thing, Arena *arena) {
    Value *item = value_map(arena);
    value_set_text(arena, item, "guid", arena_printf(arena, "%u", source->things[thing].id).data);
    value_set_int(arena, item, "thing", thing);
    value_set(arena, item, "wanted",
              value_bool(source->things[thing].may_fire || thing < BASELINE_ITEMS));
    return item;
}

/* Items vanish for a while, and leave for good once they have had their run. History stays: with no
 * claim behind it, it may rightly fire if it comes back after it was forgotten. */
static void stir(Sim *sim, SourceKind kind) {
    Source *source = &sim->sources[kind];
    for (uint32_t i = 0; i < source->count; i++) {
        Thing *thing = &source->things[i];
        if (!thing->present || is_history(kind, i))
            continue;
        thing->hidden = sim->stormy && sim_chance(sim, thing->hidden ? 70 : 3);
        const bool has_run =
            thing->run && (kind != SOURCE_FEED || sim->sources[SOURCE_ECHO].things[i].run);
        if (sim->stormy && (has_run || !thing->may_fire) && sim_chance(sim, 10))
            thing->present = false;
    }
}

static void echo_feed(Sim *sim) {
    const Source *feed = &sim->sources[SOURCE_FEED];
    Source *echo = &sim->sources[SOURCE_ECHO];
    while (echo->count < feed->count)
        add(echo, echo->count, true);
    for (uint32_t i = 0; i < feed->count; i++)
        echo->things[i].present = feed->things[i].present;
}

/* A row is deleted once it has fired, comes back once that has, and is left alone until its return
 * has fired too. So each of these is seen by some read, and is owed a run. */
static bool is_away(const Source *rows, const Thing *row) {
    return row->deleted_as && !(row->returned_as && rows->things[row->returned_as].run);
}

static uint32_t owe(Source *rows, uint32_t id) {
    rows->things[rows->count] = (Thing){.id = id, .may_fire = true, .owed = true};
    return rows->count++;
}

/* So few at a time that no delete is held. */
static void delete_and_restore_rows(Sim *sim) {
    Source *rows = &sim->sources[SOURCE_ROWS];
    for (uint32_t i = 0; i < rows->count && rows->count < MAX_ITEMS; i++) {
        Thing *row = &rows->things[i];
        if (!row->present || !row->run || row->id >= ROWS / 2 || !sim_chance(sim, 10))
            continue;
        if (!row->deleted_as)
            row->deleted_as = owe(rows, row->id);
        else if (!row->returned_as && rows->things[row->deleted_as].run)
            row->returned_as = owe(rows, row->id);
        row->hidden = !row->returned_as;
    }
}

static void edit_row(Sim *sim) {
    Source *rows = &sim->sources[SOURCE_ROWS];
    const uint32_t id = sim_pick(sim, ROWS);
    for (uint32_t i = 0; i < rows->count; i++)
        if (rows->things[i].id == id && is_away(rows, &rows->things[i]))
            return;
    for (uint32_t i = 0; i < rows->count && rows->count < MAX_ITEMS; i++)
        rows->things[i].present &= rows->things[i].id != id;
    add(rows, id, true);
}

/* So few that the first read after a move is no flood. */
static void add_to_stored(Sim *sim) {
    Source *stored = &sim->sources[SOURCE_STORED];
    uint32_t unfired = 0;
    for (uint32_t i = 0; i < stored->count; i++)
        unfired += !stored->things[i].run;
    if (unfired < 3 && sim_chance(sim, 15))
        add(stored, stored->count, true);
}

void model_change(Sim *sim) {
    Source *feed = &sim->sources[SOURCE_FEED], *page = &sim->sources[SOURCE_PAGE];
    Source *hook = &sim->sources[SOURCE_HOOK];
    stir(sim, SOURCE_FEED);
    stir(sim, SOURCE_PAGE);
    if (!sim->stormy)
        return;
    for (uint32_t n = sim_chance(sim, 10) ? 1 + sim_pick(sim, 7) : 0; n > 0; n--)
        add(feed, feed->count, true);
    echo_feed(sim);
    /* In every fifth seed the page is quiet enough to slow down. */
    const bool is_quiet = sim->seed % 5 == 0;
    const bool has_news = page->has_baseline && sim_chance(sim, is_quiet ? 1 : 8);
    for (uint32_t n = has_news ? 1 + sim_pick(sim, is_quiet ? 1 : 6) : 0; n > 0; n--)
        add(page, page->count, sim_chance(sim, 70));
    add_to_stored(sim);
    if (sim_chance(sim, 30))
        edit_row(sim);
    delete_and_restore_rows(sim);
    if (sim_chance(sim, 15))
        add(hook, hook->count, true);
}

static void on_baseline(void *context, const Value *result, const Error *err) {
    Source *page = context;
    page->asking = false;
    page->has_baseline |= !err && value_get_bool(result, "ok", false);
}

static void on_hook_answer(void *context, const Value *result, const Error *err) {
    (void)result;
    Thing *thing = context;
    thing->asking = false;
    thing->accepted |= !err;
}

static Workflow *find_workflow(const Sim *sim, SourceKind kind) {
    return engine_workflow(sim->engine,
                           catalog_seek(engine_catalog(sim->engine), model_name(kind)));
}

void model_ask(Sim *sim) {
    sim_hub_call(sim);
    sim_stored_edit(sim);
    Source *page = &sim->sources[SOURCE_PAGE], *hook = &sim->sources[SOURCE_HOOK];
    if (!page->asking && (!page->has_baseline || (sim->stormy && sim_chance(sim, 5)))) {
        page->asking = true;
        engine_poll(sim->engine, find_workflow(sim, SOURCE_PAGE), on_baseline, page, sim->now);
    }
    CLEANUP(arena_free) Arena arena = {0};
    for (uint32_t i = 0; i < hook->count; i++) {
        Thing *thing = &hook->things[i];
        /* A sender also repeats what was accepted, when it misses the answer. */
        if (thing->asking || (thing->accepted && !(sim->stormy && sim_chance(sim, 2))))
            continue;
        thing->asking = true;
        engine_push(sim->engine, find_workflow(sim, SOURCE_HOOK), model_item(hook, i, &arena),
                    (HookId){arena_printf(&arena, "request-%u", i)}, on_hook_answer, thing,
                    sim->now);
    }
}

static void check_delivery(Sim *sim, const char *name, Thing *thing, uint64_t run, size_t step,
                           uint64_t id) {
    if (!thing->may_fire)
        sim_fail(sim, "%s: item %u fired, and should not have", name, thing->id);
    if (thing->run && thing->run != run)
        sim_fail(sim, "%s: item %u has two runs, %" PRIu64 " and %" PRIu64, name, thing->id,
                 thing->run, run);
    if (thing->deliveries[step] && thing->deliveries[step] != id)
        sim_fail(sim, "%s: item %u came under two delivery ids", name, thing->id);
    if (step > 0 && !thing->deliveries[step - 1])
        sim_fail(sim, "%s: item %u skipped a step", name, thing->id);
    sim->runs_seen += !thing->run;
    thing->run = run;
    thing->deliveries[step] = id;
}

/* The thing that a run stands for, of those that share its item. */
static Thing *thing_of_run(Sim *sim, Source *source, Thing *thing, uint64_t run, Str message) {
    if (str_contains(message, STR("delete"))) {
        if (!thing->deleted_as)
            sim_fail(sim, "item %u fired a delete, though it never left", thing->id);
        return &source->things[thing->deleted_as];
    }
    const bool is_return =
        thing->returned_as && run != thing->run && str_contains(message, STR("insert"));
    return is_return ? &source->things[thing->returned_as] : thing;
}

void model_receive(Sim *sim, Str event) {
    CLEANUP(arena_free) Arena arena = {0};
    const Value *parsed = json_parse_own(event, &arena), *data = value_get(parsed, "data");
    const int64_t thing = value_get_int(value_get(data, "item"), "thing", -1);
    for (SourceKind kind = 0; kind < SOURCE_COUNT; kind++) {
        Source *source = &sim->sources[kind];
        if (!str_starts_with(value_str(value_get(data, "workflow")), str_of(model_name(kind))) ||
            thing < 0 || thing >= source->count)
            continue;
        const uint64_t run = strtoull(value_str(value_get(data, "run")).data, NULL, 10);
        const Str message = value_str(value_get(data, "message"));
        check_delivery(sim, model_name(kind),
                       thing_of_run(sim, source, &source->things[thing], run, message), run,
                       str_starts_with(message, STR("1")),
                       hash_fast(value_str(value_get(parsed, "id")), 0));
        return;
    }
    sim_fail(sim, "a delivery of nothing that exists: %.*s", STR_ARG(event));
}

bool model_is_complete(const Sim *sim, Buf *why) {
    for (SourceKind kind = 0; kind < SOURCE_COUNT; kind++) {
        const Source *source = &sim->sources[kind];
        for (const Thing *thing = source->things; thing < source->things + source->count; thing++) {
            const bool must_fire = thing->run || thing->owed || (thing->present && thing->may_fire);
            if ((must_fire && !thing->deliveries[STEPS - 1]) ||
                (kind == SOURCE_HOOK && !thing->accepted)) {
                buf_printf(why, "%s: item %u %s", model_name(kind), thing->id,
                           thing->run ? "has a run that never finished" : "never fired");
                return false;
            }
        }
    }
    if (sim->rhythm.page_requests < 2) {
        buf_add_text(why, "the page is no longer asked for");
        return false;
    }
    if (sim->rhythm.shared < 2 || sim->rhythm.in_step < 2) {
        buf_add_text(why, "the feed's two workflows never came to one request an interval");
        return false;
    }
    if (!sim_hub_is_done(sim)) {
        buf_add_text(why, "the feed's hub never came to push");
        return false;
    }
    return true;
}

RunCounts model_run_counts(const Sim *sim) {
    return (RunCounts){.by_state[RUN_SUCCEEDED] = sim->runs_seen};
}

size_t model_key_bound(const Sim *sim) {
    /* Workflows and their lists, the two config texts, a callback, and a few counters. */
    enum { FIXED_KEYS = 19, STORED_KEYS = 5 };
    /* Each name that the stored source has had leaves a mark for its delivery ids. */
    size_t bound = FIXED_KEYS + STORED_KEYS + sim->loads + sim->renames;
    for (SourceKind kind = 0; kind < SOURCE_HOOK; kind++) {
        bound += REMEMBER;
        for (uint32_t i = 0; i < sim->sources[kind].count; i++)
            bound += sim->sources[kind].things[i].present;
    }
    return bound;
}
