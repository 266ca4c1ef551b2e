/* The coordinator as one of three nodes: the real leader and follower, on a fake database.
 *
 * A node's disk falls back to any earlier batch when its term ends, as to RocksDB's last flush, or
 * is lost. The database goes away, also between a commit and its answer. A leader may freeze, and
 * wake when another has taken over. */
#include "tests/sim/sim.h"

#include "coordinator/cluster/follower.h"
#include "coordinator/cluster/leader.h"
#include "coordinator/store/backend.h"

#include <stdlib.h>

enum { NODES = 3, GROUPS_A_READ = 50 };

typedef struct {
    MemoryDisk *disk;
    Store *store; /* during a term */
    Leader leader;
} SimNode;

typedef struct {
    uint64_t term;
    Buf bytes;
} Group;

struct SimCluster {
    Sim *sim;
    Journal journal;
    Group *groups; /* number n is at n - 1 */
    uint64_t head, term;
    int64_t expires_ms, away_until_ms;

    SimNode nodes[NODES];
    SimNode *current; /* whose engine is sim->engine */
    SimNode *acting;  /* whose engine is being ticked */
    SimNode *frozen;
    Engine *frozen_engine;
    int64_t thaw_ms;
};

static int reach(const SimCluster *cluster, Error *err) {
    return cluster->sim->now.mono_ms < cluster->away_until_ms
               ? error_set(err, ERR_UNAVAILABLE, NULL, "the database is away")
               : 0;
}

static bool has_place(const SimCluster *cluster, JournalPlace place) {
    return place.seq == 0 ||
           (place.seq <= cluster->head && cluster->groups[place.seq - 1].term == place.term);
}

static int read_groups(void *context, JournalPlace anchor, uint64_t from, JournalVisitFn *visit,
                       void *visit_context, uint64_t *head, Error *err) {
    const SimCluster *cluster = context;
    if (reach(cluster, err) < 0)
        return err->code;
    if (!has_place(cluster, anchor))
        return error_set(err, ERR_NOT_FOUND, NULL, "not in the journal");
    *head = cluster->head;
    for (uint64_t seq = from ? from : 1; seq <= *head && seq < from + GROUPS_A_READ; seq++) {
        const Group *group = &cluster->groups[seq - 1];
        if (visit(visit_context, (JournalPlace){seq, group->term}, buf_str(&group->bytes), err) < 0)
            return err->code;
    }
    return 0;
}

static int acquire(void *context, JournalPlace at, uint64_t *term, int64_t *cut_ms, Error *err) {
    SimCluster *cluster = context;
    const int64_t now_ms = cluster->sim->now.mono_ms;
    if (now_ms < cluster->expires_ms || at.seq != cluster->head || !has_place(cluster, at))
        return error_set(err, ERR_CONFLICT, NULL, "the lease is held");
    *term = cluster->term = (term_epoch(cluster->term) + 1) << 32;
    *cut_ms = 0;
    cluster->expires_ms = now_ms + LEASE_MS;
    return 0;
}

static int renew(void *context, uint64_t term, uint64_t head, Error *err) {
    SimCluster *cluster = context;
    if (reach(cluster, err) < 0)
        return err->code;
    if (term != cluster->term || head != cluster->head)
        return error_set(err, ERR_CONFLICT, NULL, "fenced out");
    cluster->expires_ms = cluster->sim->now.mono_ms + LEASE_MS;
    return 0;
}

static int append(void *context, JournalPlace place, uint32_t part, bool last, Str data,
                  Error *err) {
    SimCluster *cluster = context;
    CHECK(part == 0 && last);
    if (renew(cluster, place.term, place.seq - 1, err) < 0)
        return err->code;
    if ((cluster->head & (cluster->head + 1)) == 0)
        cluster->groups = mem_resize(cluster->groups, 2 * cluster->head + 1, sizeof(Group));
    cluster->groups[cluster->head] = (Group){.term = place.term};
    buf_add_str(&cluster->groups[cluster->head++].bytes, data);
    if (cluster->sim->stormy && sim_chance(cluster->sim, 1))
        return error_set(err, ERR_UNAVAILABLE, NULL, "the answer to a commit was lost");
    return 0;
}

static int64_t mono_ms(void *context) {
    return ((const SimCluster *)context)->sim->now.mono_ms;
}

void sim_cluster_begin(Sim *sim) {
    SimCluster *cluster = sim->cluster = mem_alloc(sizeof *cluster);
    cluster->sim = sim;
    cluster->journal = (Journal){read_groups, acquire, append, renew, mono_ms, cluster};
    for (size_t i = 0; i < NODES; i++)
        cluster->nodes[i].disk = i == 0 ? sim->disk : memory_disk_new();
}

static void empty_disk(Sim *sim, SimNode *node) {
    const bool watched = sim->disk == node->disk;
    memory_disk_destroy(&node->disk);
    node->disk = memory_disk_new();
    if (watched)
        sim->disk = node->disk;
}

static int catch_up_and_lead(SimCluster *cluster, SimNode *node) {
    Follower follower = follower_of(node->store);
    Error err;
    while (!follower_is_at_end(&follower))
        if (follower_read(&follower, &cluster->journal, &err) < 0)
            return err.code;
    return leader_begin(&node->leader, &cluster->journal, node->store, follower.place,
                        cluster->sim->now.wall_ms, &err);
}

Store *sim_cluster_elect(Sim *sim) {
    SimCluster *cluster = sim->cluster;
    SimNode *node = &cluster->nodes[sim_pick(sim, NODES)];
    if (node == cluster->frozen)
        return NULL;
    memory_disk_set_failing(node->disk, false);
    node->store = memory_disk_open(node->disk);
    const int status = catch_up_and_lead(cluster, node);
    if (status < 0)
        store_destroy(&node->store);
    if (status == ERR_NOT_FOUND)
        empty_disk(sim, node);
    if (status < 0)
        return NULL;
    cluster->current = cluster->acting = node;
    sim->disk = node->disk;
    return node->store;
}

static void end_term(Sim *sim, SimNode *node) {
    const uint64_t batches = store_committed_position(node->store);
    leader_end(&node->leader);
    store_destroy(&node->store);
    memory_disk_crash(node->disk,
                      sim_chance(sim, 25) ? SIZE_MAX : sim_pick(sim, 2 * (uint32_t)batches + 1));
    if (sim_chance(sim, 25))
        empty_disk(sim, node);
}

void sim_cluster_depose(Sim *sim) {
    end_term(sim, sim->cluster->current);
    sim->store = NULL;
}

static void freeze(Sim *sim) {
    SimCluster *cluster = sim->cluster;
    if (!sim->engine || cluster->frozen)
        return;
    cluster->frozen = cluster->current;
    cluster->frozen_engine = sim->engine;
    cluster->thaw_ms = sim->now.mono_ms + sim_pick(sim, 3 * LEASE_MS);
    sim->engine = NULL;
}

void sim_cluster_strike(Sim *sim) {
    if (sim_chance(sim, 1))
        freeze(sim);
    if (sim_chance(sim, 1))
        sim->cluster->away_until_ms = sim->now.mono_ms + sim_pick(sim, 2 * LEASE_MS);
}

static void send_sealed(SimCluster *cluster, SimNode *node) {
    Error err;
    if (!node->leader.sealed || store_failure(node->store))
        return;
    if (leader_send(&node->leader, &cluster->journal, &err) < 0)
        store_break(node->store, &err);
    else
        leader_confirm(&node->leader);
}

static void drop_frozen(Sim *sim) {
    engine_destroy(&sim->cluster->frozen_engine);
    end_term(sim, sim->cluster->frozen);
    sim->cluster->frozen = NULL;
}

/* If another leads by now, the woken node has one turn before the database tells it so. */
static void thaw(Sim *sim) {
    SimCluster *cluster = sim->cluster;
    SimNode *node = cluster->frozen;
    if (!sim->engine) {
        cluster->current = node;
        cluster->frozen = NULL;
        sim->engine = cluster->frozen_engine;
        sim->store = node->store;
        sim->disk = node->disk;
        return;
    }
    cluster->acting = node;
    leader_check(&node->leader, sim->now.mono_ms);
    engine_tick(cluster->frozen_engine, sim->now);
    leader_seal(&node->leader, true);
    send_sealed(cluster, node);
    drop_frozen(sim);
}

void sim_cluster_before_tick(Sim *sim) {
    SimCluster *cluster = sim->cluster;
    if (cluster->frozen && sim->now.mono_ms >= cluster->thaw_ms)
        thaw(sim);
    cluster->acting = cluster->current;
    if (sim->engine)
        leader_check(&cluster->current->leader, sim->now.mono_ms);
}

bool sim_cluster_wants_sync(Sim *sim) {
    Leader *leader = &sim->cluster->current->leader;
    const bool renewal = sim->now.mono_ms >= leader->renewed_ms + LEASE_RENEW_MS;
    Error err;
    if (renewal && leader_renew(leader, &sim->cluster->journal, &err) < 0)
        store_break(sim->store, &err);
    if (renewal || engine_wants_sync(sim->engine))
        leader_seal(leader, renewal);
    return leader->sealed;
}

/* Just after a sync is where a freeze leaves the most effects ready to go. */
void sim_cluster_sync(Sim *sim) {
    send_sealed(sim->cluster, sim->cluster->current);
    if (sim->stormy && sim_chance(sim, 1))
        freeze(sim);
}

void sim_cluster_check_effect(Sim *sim) {
    if (sim->cluster->acting->leader.term != sim->cluster->term)
        sim_fail(sim, "a deposed leader started an effect");
}

void sim_cluster_end(Sim *sim) {
    SimCluster *cluster = sim->cluster;
    if (cluster->frozen)
        drop_frozen(sim);
    for (size_t i = 0; i < NODES; i++)
        memory_disk_destroy(&cluster->nodes[i].disk);
    for (uint64_t i = 0; i < cluster->head; i++)
        buf_free(&cluster->groups[i].bytes);
    free(cluster->groups);
    free(cluster);
    sim->cluster = NULL;
    sim->disk = NULL;
}
