/* usage: simulate_lanes SEED        runs one seed, with the coordinator's log
 *        simulate_lanes FROM TO     runs the seeds from FROM to TO, and stops at the first that
 * fails
 *
 * This file is the clock, the disk and one worker. */
#include "tests/sim/lanes/lane_sim.h"

#include "common/base/counter_map.h"
#include "common/base/log.h"
#include "common/base/revision.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { CAPACITY = 64, SYNC_MS = 5, MAX_TICKS_AN_INSTANT = 10000 };
#define FIRST_WALL_MS INT64_C(1767225600000)
#define STORM_MS (10 * MINUTE_MS)
#define CALM_LIMIT_MS DAY_MS

/* What the worker will say. */
typedef struct {
    HeapNode node;
    Message message;
} Reply;

typedef struct {
    LaneWorld world;
    const Config *config;
    MemoryDisk *disk;
    Store *store;
    Engine *engine;
    Meters meters;
    Heap replies;
    uint64_t session;
    int64_t step_ms, sync_ms, tick_ms;
} LaneSim;

static bool send_frame(void *context, Str address, Str frame) {
    (void)address;
    LaneSim *sim = context;
    CLEANUP(arena_free) Arena arena = {0};
    Batch batch;
    Error err;
    CHECK(message_read(frame, &arena, &batch, &err) == 0);
    for (const Message *job = batch.messages; job < batch.messages + batch.count; job++) {
        if (job->kind != MESSAGE_ACTION)
            continue;
        int64_t delay_ms = 0;
        Reply *reply = mem_alloc(sizeof *reply);
        reply->message = (Message){.kind = MESSAGE_OUTCOME,
                                   .job = job->job,
                                   .outcome = world_receive(&sim->world, job->text, &delay_ms)};
        heap_set(&sim->replies, &reply->node, sim->world.now.mono_ms + delay_ms);
    }
    if (sim->replies.count > CAPACITY / 2)
        world_fail(&sim->world, "the worker has more steps than it has room for");
    return true;
}

static void ignore_change(void *context) {
    (void)context;
}

static void say(LaneSim *sim, const Message *message) {
    CLEANUP(buf_free) Buf frame = {0};
    message_write(&frame, sim->session, message);
    engine_receive(sim->engine, &(Peer){.address = STR("w")}, buf_str(&frame), sim->world.now);
}

static void start(LaneSim *sim) {
    sim->store = memory_disk_open(sim->disk);
    const EngineIo io = {.send = send_frame, .runs_changed = ignore_change, .context = sim};
    sim->engine = engine_new(sim->store, sim->config, &sim->meters, io,
                             hash_next_random(&sim->world.random), sim->world.now);
    sim->session++;
    say(sim, &(Message){.kind = MESSAGE_HELLO,
                        .hello = {.capacity = CAPACITY, .revision = REVISION_LATEST}});
    world_note_start(&sim->world);
}

static void crash(LaneSim *sim) {
    engine_destroy(&sim->engine);
    store_destroy(&sim->store);
    memory_disk_crash(sim->disk, world_pick(&sim->world, 4));
    for (HeapNode *node; (node = heap_first(&sim->replies));) {
        heap_remove(&sim->replies, node);
        free(CONTAINER_OF(node, Reply, node));
    }
}

static void handle_what_is_due(LaneSim *sim) {
    LaneWorld *world = &sim->world;
    const int64_t now_ms = world->now.mono_ms;
    for (HeapNode *node; (node = heap_first(&sim->replies)) && node->at <= now_ms;) {
        Reply *reply = CONTAINER_OF(node, Reply, node);
        heap_remove(&sim->replies, node);
        say(sim, &reply->message);
        free(reply);
    }
    if (sim->sync_ms <= now_ms) {
        sim->sync_ms = NEVER_MS;
        if (world->stormy && world_pick(world, 500) == 0) {
            crash(sim);
            start(sim);
        }
        memory_disk_sync(sim->disk, sim->store);
    }
    if (sim->step_ms <= now_ms) {
        sim->step_ms += SECOND_MS;
        say(sim, &(Message){.kind = MESSAGE_HEARTBEAT});
        world_step(world, sim->engine);
    }
    sim->tick_ms = engine_tick(sim->engine, world->now);
    if (sim->sync_ms == NEVER_MS && engine_wants_sync(sim->engine))
        sim->sync_ms = now_ms + SYNC_MS;
}

static void run_for(LaneSim *sim, int64_t span_ms) {
    Now *now = &sim->world.now;
    const int64_t until_ms = now->mono_ms + span_ms;
    for (int ticks = 0; now->mono_ms < until_ms && !sim->world.failure[0];) {
        handle_what_is_due(sim);
        const int64_t next_ms = int64_min(int64_min(sim->step_ms, heap_first_at(&sim->replies)),
                                          int64_min(sim->sync_ms, sim->tick_ms));
        ticks = next_ms > now->mono_ms ? 0 : ticks + 1;
        if (ticks > MAX_TICKS_AN_INSTANT)
            world_fail(&sim->world, "the engine spins");
        if (next_ms > now->mono_ms)
            *now = (Now){next_ms, FIRST_WALL_MS + next_ms};
    }
}

static void run_seed(LaneSim *sim, uint64_t seed) {
    LaneWorld *world = &sim->world;
    world->random = hash_mix(seed, 1);
    world->now.wall_ms = FIRST_WALL_MS;
    sim->disk = memory_disk_new();
    start(sim);
    world->stormy = true;
    run_for(sim, STORM_MS);
    world->stormy = false;
    while (!world->failure[0] && world_missing(world) >= 0 && world->now.mono_ms < CALM_LIMIT_MS)
        run_for(sim, MINUTE_MS);
    if (world_missing(world) >= 0)
        world_fail(world, "message %d never arrived", world_missing(world));
    if (runs_counts(engine_runs(sim->engine)).by_state[RUN_FAILED] > 0)
        world_fail(world, "a run failed within three days");
    crash(sim);
    heap_free(&sim->replies);
    memory_disk_destroy(&sim->disk);
}

int main(int argc, char **argv) {
    if (argc < 2 || argc > 3) {
        (void)fputs("usage: simulate_lanes SEED | simulate_lanes FROM TO\n", stderr);
        return 2;
    }
    if (argc == 3)
        log_set_level(LOG_LEVEL_ERROR + 1);
    CLEANUP(buf_free) Buf report = {0};
    Config *config = config_parse(str_of(world_config), "lanes", "/", (ConfigOptions){0}, &report);
    CHECK(config);
    const uint64_t from = strtoull(argv[1], NULL, 10), to = strtoull(argv[argc - 1], NULL, 10);
    int messages = 0;
    bool failed = false;
    for (uint64_t seed = from; seed <= to && !failed; seed++) {
        LaneSim *sim = mem_alloc(sizeof *sim);
        sim->config = config;
        run_seed(sim, seed);
        failed = sim->world.failure[0];
        if (failed)
            printf("seed %" PRIu64 " failed: %s\n", seed, sim->world.failure);
        messages += sim->world.count;
        free(sim);
    }
    if (!failed)
        printf("%" PRIu64 " seeds passed: %d messages\n", to - from + 1, messages);
    config_destroy(&config);
    return failed;
}
