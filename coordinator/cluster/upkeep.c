/* A leader's second thread: takes snapshots, trims behind them, and flushes the store. */
#include "coordinator/cluster/cluster_private.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "coordinator/cluster/snapshots.h"
#include "coordinator/store/replica.h"

enum {
    LOOK_EVERY_MS = 250,
    RETRY_MS = 5000,
    FOLLOWERS_WAIT_MS = 5000,
    FLUSH_EVERY_MS = 30000, /* about the most that the folder of a dead leader is behind */
    /* Most of such a store may be deleted data that waits for a compaction, which is quick. */
    SMALL_STORE_BYTES = 256 * MIB,
};
#define PATIENCE_MS (10 * MINUTE_MS)

static bool rest(Cluster *cluster, int64_t ms) {
    return !cluster_await(cluster, &cluster->upkeep_cancelled, NULL, ms);
}

static bool is_follower_behind(Cluster *cluster, uint64_t seq) {
    pthread_mutex_lock(&cluster->lock);
    const ClusterView *view = &cluster->shared.view;
    bool behind = false;
    for (const ClusterNode *node = view->nodes; node < view->nodes + view->count; node++)
        behind |= !node->is_self && node->seq < seq;
    pthread_mutex_unlock(&cluster->lock);
    return behind;
}

static int take_snapshot(Cluster *cluster, Tables *tables, const LeaseRow *lease, Error *err) {
    const Leader *leader = &cluster->leader;
    Snapshot snapshot = {.seq = lease->head, .journal_bytes = lease->journal_bytes};
    if (snapshots_upload(tables, leader->term, cluster->disk, &cluster->folder, &snapshot, err) < 0)
        return err->code;
    snapshot.newest = leader->newest;
    while (leader->head < snapshot.newest && rest(cluster, LOOK_EVERY_MS / 10))
        continue;
    if (snapshots_publish(tables, leader->term, &snapshot, err) < 0)
        return err->code;
    /* A follower that the trim overtakes has to take the whole snapshot. */
    const int64_t until_ms = clock_now().mono_ms + FOLLOWERS_WAIT_MS;
    while (is_follower_behind(cluster, snapshot.seq) && clock_now().mono_ms < until_ms &&
           rest(cluster, LOOK_EVERY_MS / 10))
        continue;
    return 0;
}

/* *untidy is set while the tables may hold what an unfinished snapshot or trim has left. */
static int tend(Cluster *cluster, Tables *tables, bool *untidy, Error *err) {
    LeaseRow lease;
    if (tables_look(tables, (JournalPlace){0}, &lease, err) < 0)
        return err->code;
    if (lease.term != cluster->leader.term)
        return 0;
    const uint64_t store_bytes = disk_size(cluster->folder.path);
    if (!*untidy && snapshots_are_due(&lease, store_bytes)) {
        *untidy = true;
        if (store_bytes < SMALL_STORE_BYTES)
            replica_compact(cluster->disk);
        if (take_snapshot(cluster, tables, &lease, err) < 0)
            return err->code;
    }
    if (*untidy && snapshots_trim(tables, lease.term, err) < 0)
        return err->code;
    *untidy = false;
    return 0;
}

void upkeep_run(void *context) {
    Cluster *cluster = context;
    Tables tables = {{cluster->url, PATIENCE_MS, &cluster->upkeep_cancelled, NULL},
                     .node = cluster->tables.node};
    bool untidy = true;
    int64_t flush_ms = clock_now().mono_ms + FLUSH_EVERY_MS;
    /* The first rest lets the followers of the leader before catch up. */
    for (int64_t wait_ms = SECOND_MS; rest(cluster, wait_ms);) {
        Error err;
        int status = tend(cluster, &tables, &untidy, &err);
        if (status == 0 && clock_now().mono_ms >= flush_ms) {
            flush_ms = clock_now().mono_ms + FLUSH_EVERY_MS;
            status = replica_flush(cluster->disk, &err);
        }
        if (status == ERR_INVALID) {
            cluster->damage = err;
            pool_post(cluster->pool, cluster_on_damage, cluster);
            break;
        }
        wait_ms = status < 0 ? RETRY_MS : LOOK_EVERY_MS;
        /* If the term ends at once, that is the news. */
        if (status < 0 && rest(cluster, SECOND_MS))
            log_failure(LOG_LEVEL_ERROR, NULL, "the journal grows until a snapshot succeeds", &err);
    }
    database_close(&tables.database);
    cluster_raise(cluster, &cluster->upkeep_ended);
}
