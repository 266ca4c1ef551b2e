/* A deterministic simulation of a coordinator and its fleet.
 *
 * The real engine runs on a fake clock, network and disk. One seed picks every item and fault, so a
 * failure comes back with `simulate SEED`. A stormy spell is followed by a calm one, in which all
 * that should have fired must come through. */
#pragma once

#include "common/base/heap.h"
#include "coordinator/catalog/stored_set.h"
#include "coordinator/engine/engine_edge.h"
#include "coordinator/store/memory.h"

enum { WORKERS = 3, MAX_ITEMS = 400, STEPS = 2, MAX_CONFIGS = 12 };

typedef enum {
    SOURCE_FEED,
    SOURCE_ECHO, /* a second workflow on the feed's URL: the same things, with runs of its own */
    SOURCE_PAGE,
    SOURCE_ROWS,
    SOURCE_STORED,
    SOURCE_HOOK,
    SOURCE_COUNT
} SourceKind;

/* One version of one thing at a source. */
typedef struct {
    uint32_t id;   /* several versions of a row share it */
    bool present;  /* in the source now */
    bool hidden;   /* missing from responses for a while */
    bool may_fire; /* neither history nor filtered */
    bool accepted; /* of a hook: the sender has had its answer */
    bool asking;
    bool owed; /* it is never present, but stands for a row's delete or return, and must fire */
    uint32_t deleted_as, returned_as; /* the things that stand for those, or 0 */
    uint64_t run;
    uint64_t deliveries[STEPS]; /* a hash of the delivery id that each step came with */
} Thing;

typedef struct {
    Thing things[MAX_ITEMS];
    uint32_t count;
    bool has_baseline, asking;
} Source;

/* How the feed is asked for, once the storm has long been over. */
typedef struct {
    int64_t from_ms, last_ms;
    size_t loads;
    unsigned shared;  /* requests */
    unsigned in_step; /* of the latest requests, in a row */
    int64_t page_ms;  /* the last request for the page, which may have slowed */
    unsigned page_requests;
} FeedRhythm;

typedef struct {
    char asked[64], verified[64]; /* the tokens of callbacks */
    size_t loads;
    int64_t pushed_ms; /* of the push that no poll has followed yet, or 0 */
    unsigned followed;
} FakeHub;

typedef struct {
    bool joined;
    uint32_t revision;
    uint64_t session;
    int64_t heard_ms, frozen_until_ms;
} FakeWorker;

typedef enum {
    EVENT_TO_COORDINATOR,
    EVENT_TO_WORKER,
    EVENT_WORKER_BEAT,
    EVENT_DIFF_MADE,
    EVENT_SINK_DONE,
    EVENT_SYNC,
    EVENT_STEP, /* the world changes, and faults strike */
} EventKind;

typedef struct {
    HeapNode node;
    EventKind kind;
    size_t worker;
    uint64_t ticket;
    bool repeat;
    size_t len;
    char bytes[];
} Event;

typedef struct SimCluster SimCluster;
typedef struct GateModel GateModel;

typedef struct {
    uint64_t seed, random;
    Now now;
    int64_t wall_offset_ms;
    bool stormy;
    unsigned loss_percent;
    Heap events;
    int64_t posted;

    const Config *const *configs; /* between which it reloads */
    size_t config;
    bool has_pool; /* the last worker is in SIM_POOL */
    MemoryDisk *disk;
    Store *store;
    Engine *engine;      /* NULL while it is down */
    SimCluster *cluster; /* NULL for a single coordinator; else disk is the last leader's */
    Meters meters;
    int64_t down_until_ms, disk_fails_until_ms, tick_ms;
    bool sync_pending;
    size_t loads;
    unsigned edits; /* numbers the names and URLs of the stored source */
    size_t renames;

    FakeWorker workers[WORKERS];
    Source sources[SOURCE_COUNT];
    FeedRhythm rhythm;
    FakeHub hub;
    GateModel *gate; /* in place of sources, in simulate_gate */
    uint64_t runs_seen;
    char failure[256];
} Sim;

/* sim.c */
const char *model_name(SourceKind kind);
uint32_t sim_pick(Sim *sim, uint32_t below);
bool sim_chance(Sim *sim, unsigned percent);
Event *sim_post(Sim *sim, EventKind kind, int64_t delay_ms, size_t worker, Str bytes);
/* Over the network, which in a storm drops, repeats and delays. */
void sim_send(Sim *sim, EventKind kind, size_t worker, Str frame);
/* Keeps the first failure. */
void sim_fail(Sim *sim, const char *fmt, ...) PRINTF_LIKE(2, 3);
/* The engine must be up. */
void sim_crash(Sim *sim);
/* Gives whether the seed passed. */
bool sim_run(Sim *sim);

/* cluster.c, for every third seed */
void sim_cluster_begin(Sim *sim);
void sim_cluster_end(Sim *sim);
/* Has one node catch up and try for the lease. Gives its store if it leads. */
Store *sim_cluster_elect(Sim *sim);
/* The leader's engine is gone. */
void sim_cluster_depose(Sim *sim);
void sim_cluster_strike(Sim *sim);
void sim_cluster_before_tick(Sim *sim);
bool sim_cluster_wants_sync(Sim *sim);
void sim_cluster_sync(Sim *sim);
void sim_cluster_check_effect(Sim *sim);

/* fake_worker.c */
/* A config puts SIM_POOL_SECRET into whatever it puts into SIM_POOL, and nowhere else. */
#define SIM_POOL "dmz"
#define SIM_POOL_SECRET "only-for-the-pool"
/* Who the transport says that a frame is from. */
Peer fake_worker_peer(const Sim *sim, const char *address);
void fake_worker_say(Sim *sim, size_t worker, Message message);
void fake_worker_receive(Sim *sim, const Event *event);
void fake_worker_beat(Sim *sim, size_t worker);
void fake_worker_restart(Sim *sim, size_t worker);

/* stored.c */
void sim_stored_compile(Sim *sim, StoredSet *set);
void sim_stored_edit(Sim *sim);
void sim_stored_give_key(Sim *sim);

/* hub.c */
#define SIM_TOPIC "http://sim.test/feed"
/* Gives false if the action is not for the hub. */
bool sim_hub_take_request(Sim *sim, size_t worker, const Message *job);
/* A request for the feed has been read, and is not answered yet. */
void sim_hub_note_poll(Sim *sim);
/* Verifies and pushes. The engine is up. */
void sim_hub_call(Sim *sim);
bool sim_hub_is_done(const Sim *sim);

/* model.c, for reads.c */
const Value *model_item(const Source *source, uint32_t thing, Arena *arena);

/* A program has one model: model.c with reads.c, or gate/. */
/* Gives NULL after the last variant. */
const char *model_config(size_t variant, Arena *arena);
size_t model_next_config(const Sim *sim);
void model_begin(Sim *sim);
void model_end(Sim *sim);
void model_change(Sim *sim);
/* What senders and operators ask of the engine, which is up. */
void model_ask(Sim *sim);
/* A worker has a message about a read. */
void model_serve(Sim *sim, size_t worker, const Message *message);
/* The outside world has been given this CloudEvent. */
void model_receive(Sim *sim, Str event);
/* Whether all that must fire has been delivered. If not, what is missing goes to why. */
bool model_is_complete(const Sim *sim, Buf *why);
/* How many runs the store should count as succeeded, and as cancelled. */
RunCounts model_run_counts(const Sim *sim);
/* How many keys the store may hold once every run and all that can be forgotten is gone. */
size_t model_key_bound(const Sim *sim);
