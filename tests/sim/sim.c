/* The clock, the network, the disk and the faults. */
#include "tests/sim/sim.h"

#include "common/base/counter_map.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { STORM_MS = 90000, STEP_MS = 500, SETTLE_MS = 8000, MAX_TURNS_AN_INSTANT = 10000 };
#define FIRST_WALL_MS INT64_C(1767225600000)
#define CALM_LIMIT_MS (3 * HOUR_MS)

const char *model_name(SourceKind kind) {
    static const char *const names[] = {"feed", "echo", "page", "rows", "stored", "hook"};
    return names[kind];
}

uint32_t sim_pick(Sim *sim, uint32_t below) {
    return (uint32_t)(hash_next_random(&sim->random) % below);
}

bool sim_chance(Sim *sim, unsigned percent) {
    return sim_pick(sim, 100) < percent;
}

void sim_fail(Sim *sim, const char *fmt, ...) {
    va_list args;
    va_start(args, fmt);
    if (!sim->failure[0])
        (void)vsnprintf(sim->failure, sizeof sim->failure, fmt, args);
    va_end(args);
}

/* An event's place in the heap is its time, then the order of posting. */
enum { ORDER_BITS = 20 };

Event *sim_post(Sim *sim, EventKind kind, int64_t delay_ms, size_t worker, Str bytes) {
    Event *event = mem_alloc(sizeof *event + bytes.len);
    event->kind = kind;
    event->worker = worker;
    event->len = bytes.len;
    memcpy(event->bytes, bytes.data, bytes.len);
    heap_set(&sim->events, &event->node,
             (sim->now.mono_ms + delay_ms) << ORDER_BITS | (sim->posted++ % (1 << ORDER_BITS)));
    return event;
}

void sim_send(Sim *sim, EventKind kind, size_t worker, Str frame) {
    const unsigned percent = sim->stormy ? sim->loss_percent : 0;
    if (sim_chance(sim, percent))
        return;
    sim_post(sim, kind, sim_chance(sim, percent) ? sim_pick(sim, 12000) : 2, worker, frame);
    if (sim_chance(sim, 2 * percent))
        sim_post(sim, kind, sim_pick(sim, 12000), worker, frame)->repeat = true;
}

static bool send_frame(void *context, Str address, Str frame) {
    sim_send(context, EVENT_TO_WORKER, (size_t)address.data[0], frame);
    return true;
}

static void write_file(void *context, const Channel *channel, uint64_t ticket, Str line) {
    (void)channel;
    Sim *sim = context;
    if (sim->cluster)
        sim_cluster_check_effect(sim);
    model_receive(sim, line);
    sim_post(sim, EVENT_SINK_DONE, sim_pick(sim, 50), 0, STR(""))->ticket = ticket;
}

typedef struct {
    DiffWork *work;
    const Engine *engine;
} SimDiff;

static void post_diff(Sim *sim, SimDiff diff) {
    const uint32_t delay_ms = 1 + sim_pick(sim, sim->stormy && sim_chance(sim, 50) ? 6000 : 20);
    sim_post(sim, EVENT_DIFF_MADE, delay_ms, 0, (Str){(const char *)&diff, sizeof diff});
}

static bool offload_diff(void *context, DiffWork *work) {
    Sim *sim = context;
    if (sim_chance(sim, 10))
        return false;
    post_diff(sim, (SimDiff){work, sim->engine});
    return true;
}

/* A leader that is only frozen gets it when it wakes. */
static void finish_diff(Sim *sim, const Event *event) {
    SimDiff diff;
    memcpy(&diff, event->bytes, sizeof diff);
    if (diff.work->read && diff.engine != sim->engine) {
        post_diff(sim, diff);
        return;
    }
    diff_work_do(diff.work);
    diff_work_finish(diff.work, sim->now);
}

static void ignore_change(void *context) {
    (void)context;
}

static void ignore_reply(void *context, const Value *result, const Error *err) {
    (void)context;
    (void)result;
    (void)err;
}

static void start_engine(Sim *sim) {
    sim->store = sim->cluster ? sim_cluster_elect(sim) : memory_disk_open(sim->disk);
    if (!sim->store)
        return;
    CLEANUP(stored_set_free) StoredSet stored = {0};
    sim_stored_compile(sim, &stored);
    sim->engine = engine_new(sim->store, stored.config ? stored.config : sim->configs[sim->config],
                             &sim->meters,
                             (EngineIo){send_frame, write_file, ignore_change, sim, offload_diff},
                             hash_next_random(&sim->random), sim->now);
    sim->loads++;
}

void sim_crash(Sim *sim) {
    engine_destroy(&sim->engine);
    if (sim->cluster) {
        sim_cluster_depose(sim);
    } else {
        store_destroy(&sim->store);
        memory_disk_crash(sim->disk, sim_pick(sim, 4));
    }
    sim->down_until_ms = sim->now.mono_ms + sim_pick(sim, 3000);
}

static void reload(Sim *sim) {
    CLEANUP(arena_free) Arena arena = {0};
    sim->config = model_next_config(sim);
    CLEANUP(stored_set_free) StoredSet stored = {0};
    sim_stored_compile(sim, &stored);
    if (store_failure(sim->store) || !stored.config)
        return;
    engine_reply(sim->engine, engine_configure(sim->engine, stored.config, &arena, sim->now),
                 ignore_reply, NULL);
    sim->loads++;
}

static void strike(Sim *sim) {
    const size_t worker = sim_pick(sim, WORKERS);
    switch (sim_pick(sim, 120)) {
    case 0:
        if (sim->engine)
            sim_crash(sim);
        break;
    case 1:
        sim->disk_fails_until_ms = sim->now.mono_ms + sim_pick(sim, 4000);
        break;
    case 2:
    case 3:
        fake_worker_restart(sim, worker);
        break;
    case 4:
    case 5:
        sim->workers[worker].frozen_until_ms = sim->now.mono_ms + sim_pick(sim, 10000);
        break;
    case 6:
    case 7:
        if (sim->engine)
            reload(sim);
        break;
    case 8:
        sim->wall_offset_ms = ((int64_t)sim_pick(sim, 3) - 1) * HOUR_MS;
        break;
    default:
        break;
    }
}

static void step(Sim *sim) {
    sim_post(sim, EVENT_STEP, STEP_MS, 0, STR(""));
    if (sim->stormy)
        strike(sim);
    if (sim->stormy && sim->cluster)
        sim_cluster_strike(sim);
    model_change(sim);
    if (!sim->engine && sim->now.mono_ms >= sim->down_until_ms)
        start_engine(sim);
    if (sim->engine)
        model_ask(sim);
}

/* The moment before a sync is where a crash has the most to lose. */
static void sync_disk(Sim *sim) {
    sim->sync_pending = false;
    if (sim->engine && sim->stormy && sim_chance(sim, 2))
        sim_crash(sim);
    if (sim->engine && sim->cluster)
        sim_cluster_sync(sim);
    else if (sim->engine)
        memory_disk_sync(sim->disk, sim->store);
}

static void handle(Sim *sim, const Event *event) {
    const Str bytes = {event->bytes, event->len};
    const char address = (char)event->worker;
    const Peer peer = fake_worker_peer(sim, &address);
    switch (event->kind) {
    case EVENT_TO_COORDINATOR:
        if (sim->engine)
            engine_receive(sim->engine, &peer, bytes, sim->now);
        break;
    case EVENT_TO_WORKER:
        fake_worker_receive(sim, event);
        break;
    case EVENT_WORKER_BEAT:
        sim_post(sim, EVENT_WORKER_BEAT, HEARTBEAT_MS, event->worker, STR(""));
        fake_worker_beat(sim, event->worker);
        break;
    case EVENT_SINK_DONE:
        if (sim->engine)
            engine_file_written(sim->engine, &event->ticket, 1, &(Outcome){.ok = true}, sim->now);
        else /* a leader that is only frozen gets it when it wakes */
            sim_post(sim, EVENT_SINK_DONE, STEP_MS, 0, STR(""))->ticket = event->ticket;
        break;
    case EVENT_DIFF_MADE:
        finish_diff(sim, event);
        break;
    case EVENT_SYNC:
        sync_disk(sim);
        break;
    case EVENT_STEP:
        step(sim);
        break;
    }
}

static bool wants_sync(Sim *sim) {
    return sim->cluster ? sim_cluster_wants_sync(sim) : engine_wants_sync(sim->engine);
}

/* What the server does after each pass of its loop. */
static void turn(Sim *sim) {
    if (sim->cluster)
        sim_cluster_before_tick(sim);
    sim->tick_ms = sim->engine ? engine_tick(sim->engine, sim->now) : NEVER_MS;
    if (sim->engine && store_failure(sim->store))
        sim_crash(sim);
    if (sim->engine && wants_sync(sim) && !sim->sync_pending) {
        sim->sync_pending = true;
        sim_post(sim, EVENT_SYNC, 1 + sim_pick(sim, sim_chance(sim, 10) ? 400 : 10), 0, STR(""));
    }
}

static void run_for(Sim *sim, int64_t span_ms) {
    const int64_t until_ms = sim->now.mono_ms + span_ms;
    for (int turns = 0; sim->now.mono_ms < until_ms && !sim->failure[0];) {
        HeapNode *node = heap_first(&sim->events);
        const int64_t event_ms = node->at >> ORDER_BITS;
        const int64_t next_ms = sim->tick_ms < event_ms ? sim->tick_ms : event_ms;
        turns = next_ms > sim->now.mono_ms ? 0 : turns + 1;
        if (turns > MAX_TURNS_AN_INSTANT)
            sim_fail(sim, "the engine spins");
        if (next_ms > sim->now.mono_ms)
            sim->now.mono_ms = next_ms;
        sim->now.wall_ms = FIRST_WALL_MS + sim->now.mono_ms + sim->wall_offset_ms;
        memory_disk_set_failing(sim->disk, sim->now.mono_ms < sim->disk_fails_until_ms);
        if (event_ms <= sim->now.mono_ms) {
            heap_remove(&sim->events, node);
            Event *event = CONTAINER_OF(node, Event, node);
            handle(sim, event);
            free(event);
        }
        turn(sim);
    }
}

static bool is_settled(const Sim *sim, Buf *why) {
    buf_clear(why);
    if (!model_is_complete(sim, why) || !sim->engine)
        return false;
    const RunCounts counts = runs_counts(engine_runs(sim->engine));
    const RunCounts expected = model_run_counts(sim);
    for (RunState state = 0; state < RUN_STATE_COUNT; state++)
        if (counts.by_state[state] != expected.by_state[state])
            buf_printf(why, "%" PRIu64 " runs are %s, and %" PRIu64 " should be. ",
                       counts.by_state[state], run_state_name(state), expected.by_state[state]);
    /* The crash that follows would undo it. */
    if (why->len == 0 && store_position(sim->store) > store_synced_position(sim->store))
        buf_add_text(why, "the last write is never synced");
    return why->len == 0;
}

static void check_that_all_comes_through(Sim *sim) {
    CLEANUP(buf_free) Buf why = {0};
    const int64_t limit_ms = sim->now.mono_ms + CALM_LIMIT_MS;
    do
        run_for(sim, SETTLE_MS);
    while (!sim->failure[0] && !is_settled(sim, &why) && sim->now.mono_ms < limit_ms);
    if (why.len > 0)
        sim_fail(sim, "%s", why.data);
}

static void check_that_state_is_bounded(Sim *sim) {
    enum { TRIES = 500 };
    /* The coordinator is down for longer than keep_runs. */
    if (sim->engine)
        sim_crash(sim);
    sim->wall_offset_ms += 6 * HOUR_MS;
    run_for(sim, SETTLE_MS);
    /* A node also stores its place in the journal. */
    const size_t bound = model_key_bound(sim) + (sim->cluster != NULL);
    for (int i = 0; i < TRIES && !sim->failure[0] &&
                    (!sim->engine || memory_disk_key_count(sim->disk) > bound);
         i++)
        run_for(sim, SETTLE_MS);
    if (memory_disk_key_count(sim->disk) > bound)
        sim_fail(sim, "the store keeps %zu keys, where %zu would do",
                 memory_disk_key_count(sim->disk), bound);
}

bool sim_run(Sim *sim) {
    sim->random = hash_mix(sim->seed, 1);
    sim->now = (Now){.mono_ms = SECOND_MS, .wall_ms = FIRST_WALL_MS};
    sim->tick_ms = NEVER_MS;
    sim->loss_percent = sim_pick(sim, 5);
    sim->disk = memory_disk_new();
    if (sim->seed % 3 == 0)
        sim_cluster_begin(sim);
    model_begin(sim);
    for (size_t i = 0; i < WORKERS; i++) {
        fake_worker_restart(sim, i);
        sim_post(sim, EVENT_WORKER_BEAT, sim_pick(sim, HEARTBEAT_MS), i, STR(""));
    }
    sim_post(sim, EVENT_STEP, 0, 0, STR(""));

    sim->stormy = true;
    run_for(sim, STORM_MS);
    sim->stormy = false;
    check_that_all_comes_through(sim);
    if (!sim->failure[0])
        check_that_state_is_bounded(sim);

    if (sim->engine)
        sim_crash(sim);
    if (sim->cluster)
        sim_cluster_end(sim);
    model_end(sim);
    memory_disk_destroy(&sim->disk);
    for (HeapNode *node; (node = heap_first(&sim->events));) {
        heap_remove(&sim->events, node);
        Event *event = CONTAINER_OF(node, Event, node);
        if (event->kind == EVENT_DIFF_MADE)
            finish_diff(sim, event);
        free(event);
    }
    heap_free(&sim->events);
    return !sim->failure[0];
}
