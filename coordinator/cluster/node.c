/* The node's thread: follows the journal, builds the store anew when it cannot, and takes the lease
 * when it is free. */
#include "coordinator/cluster/cluster_private.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "coordinator/cluster/snapshots.h"
#include "coordinator/store/lineage.h"
#include "coordinator/store/replica.h"

#include <inttypes.h>

enum { LOOK_EVERY_MS = 100, RETRY_MS = 250, DISK_RETRY_MS = 1000, YIELD_MS = 700 };
enum { HEIR_WAIT_MS = 1000 };

typedef struct {
    Cluster *cluster;
    LeaseRow lease;
    int64_t looked_ms;
    int64_t held_ms; /* when it last saw the lease held */
} Round;

static int rebuild(Cluster *cluster, const char *why, Error *err) {
    log_warn(NULL, "building this node's store anew: %s", why);
    disk_close(&cluster->disk);
    if (folder_drop_store(&cluster->folder, err) < 0)
        return err->code;
    cluster->damaged = false;
    pthread_mutex_lock(&cluster->lock);
    cluster->shared.caught_up = false;
    cluster->shared.self.seq = 0;
    pthread_mutex_unlock(&cluster->lock);
    return 0;
}

/* An opening that finds its own log cut notes a restore, which the journal knows nothing of. */
static bool has_noted_cut(Store *store) {
    const Lineage lineage = lineage_load(store);
    return lineage.fresh && lineage.cause == RESTORE_LOG_CUT;
}

/* May succeed and leave no disk, if the store had to be dropped. */
static int open_store(Round *round, Error *err) {
    Cluster *cluster = round->cluster;
    if (cluster->damaged)
        return rebuild(cluster, "it is damaged", err);
    const bool missing = !folder_has_store(&cluster->folder);
    if (missing) {
        log_info(NULL, "taking the cluster's snapshot, of %" PRIu64 " bytes",
                 round->lease.snapshot_bytes);
        if (snapshots_download(&cluster->tables, &round->lease, &cluster->folder, err) < 0)
            return err->code;
    }
    if (disk_open(cluster->folder.path, &cluster->disk, err) < 0) {
        cluster->damaged = err->code == ERR_INVALID;
        return err->code = ERR_UNAVAILABLE;
    }
    cluster->follower = follower_of(disk_store(cluster->disk));
    cluster->damaged =
        !missing && (disk_needs_repair(cluster->disk) || has_noted_cut(cluster->follower.store));
    return cluster->damaged ? rebuild(cluster, "it is damaged", err) : 0;
}

static int report_loss(Round *round, Error *err) {
    Cluster *cluster = round->cluster;
    const JournalPlace seen = cluster->folder.seen;
    if (tables_report_loss(&cluster->tables, seen, err) < 0)
        return err->code;
    log_error(NULL,
              "the database has lost the journal's end: it had taken group %" PRIu64
              ", and no longer has it. This is treated as a restore",
              seen.seq);
    folder_note_seen(&cluster->folder, (JournalPlace){0});
    disk_close(&cluster->disk);
    return 0;
}

static int read_on(Cluster *cluster, Error *err) {
    const Journal journal = tables_journal(&cluster->tables);
    Follower *follower = &cluster->follower;
    const int status = follower_read(follower, &journal, err);
    if (status == ERR_NOT_FOUND)
        return rebuild(cluster, err->message, err);
    if (follower->checked && follower->place.seq > cluster->folder.seen.seq)
        folder_note_seen(&cluster->folder, follower->place);
    if (status == 0 && replica_write_log(cluster->disk, err) == 0)
        return 0;
    if (status == 0 || store_failure(follower->store)) {
        cluster->damaged = err->code == ERR_INVALID;
        disk_close(&cluster->disk);
    }
    return err->code = ERR_UNAVAILABLE;
}

static void note_trouble(Cluster *cluster, const Error *trouble) {
    const bool lost = trouble && !cluster->tables.database.connection;
    if (lost)
        cluster->yield_ms = NEVER_MS;
    pthread_mutex_lock(&cluster->lock);
    const bool had = cluster->shared.trouble.code != 0;
    const bool same =
        trouble && had && strcmp(cluster->shared.trouble.message, trouble->message) == 0;
    cluster->shared.trouble = trouble ? *trouble : (Error){0};
    cluster->shared.database_lost |= lost;
    cluster->shared.caught_up &= !trouble;
    pthread_mutex_unlock(&cluster->lock);
    if (trouble && !same)
        log_failure(LOG_LEVEL_ERROR, NULL, "this node cannot follow or lead, and keeps trying",
                    trouble);
    else if (!trouble && had)
        log_info(NULL, "this node has caught up with the journal again");
    if (trouble || had)
        pool_post(cluster->pool, cluster_on_news, cluster);
}

/* A node that has been cut off may not know all that the database had taken. It waits, so that one
 * which does can say what is lost before anybody leads. */
static void note_database_back(Cluster *cluster) {
    cluster->yield_ms = clock_now().mono_ms + YIELD_MS;
    pthread_mutex_lock(&cluster->lock);
    cluster->shared.database_lost = false;
    pthread_mutex_unlock(&cluster->lock);
    cluster_raise(cluster, &cluster->report_due);
}

/* Whether another node has the last leader's config and keys, and this one has not. Its own may
 * still hold a token or a key that has been revoked. */
static bool has_better_heir(Cluster *cluster) {
    pthread_mutex_lock(&cluster->lock);
    const ClusterView *view = &cluster->shared.view;
    const uint64_t wanted = cluster->shared.last_leader.config_hash;
    bool found = false;
    for (const ClusterNode *node = view->nodes; node < view->nodes + view->count; node++)
        found |= !node->is_self && node->config_hash == wanted &&
                 strcmp(node->name, cluster->shared.last_leader.name) != 0;
    found &= cluster->shared.self.config_hash != wanted;
    pthread_mutex_unlock(&cluster->lock);
    return found;
}

static int try_to_lead(Cluster *cluster, Error *err) {
    const Journal journal = tables_journal(&cluster->tables);
    replica_skip_log(cluster->disk, true);
    const int status = leader_begin(&cluster->leader, &journal, disk_store(cluster->disk),
                                    cluster->follower.place, clock_now().wall_ms, err);
    if (status < 0)
        replica_skip_log(cluster->disk, false);
    else
        term_serve(cluster);
    return status;
}

/* The lease is let go only after the look, so that this node's word of a loss comes first. */
static int release_own_lease(Cluster *cluster, Error *err) {
    if (tables_release(&cluster->tables, cluster->unreleased, err) < 0)
        return err->code;
    cluster->unreleased = 0;
    return 0;
}

/* 0 to go on at once, and ERR_CONFLICT if there is nothing to do for now. */
static int play_round(Round *round, Error *err) {
    Cluster *cluster = round->cluster;
    const LeaseRow *lease = &round->lease, before = *lease;
    const Follower *follower = &cluster->follower;
    round->looked_ms = clock_now().mono_ms;
    if (tables_look(&cluster->tables, cluster->folder.seen, &round->lease, err) < 0)
        return err->code;
    if (cluster->yield_ms == NEVER_MS)
        note_database_back(cluster);
    if (joining_settle(cluster, lease, err) < 0)
        return err->code;
    if (lease->held)
        round->held_ms = round->looked_ms;
    if (lease->term != before.term || lease->held != before.held)
        cluster_raise(cluster, &cluster->report_due);
    if (lease->lacks_place)
        return report_loss(round, err);
    if (cluster->unreleased)
        return release_own_lease(cluster, err);
    if (!cluster->disk)
        return open_store(round, err);
    if ((!follower->checked || follower->place.seq != lease->head) && read_on(cluster, err) < 0)
        return err->code;
    if (!cluster->disk)
        return 0;
    const bool at_end = follower_is_at_end(follower);
    if (at_end)
        note_trouble(cluster, NULL);
    cluster_note_progress(cluster, follower->place.seq, at_end ? round->looked_ms : 0);
    if (!at_end)
        return 0;
    if (lease->held || round->looked_ms < cluster->yield_ms ||
        (round->looked_ms < round->held_ms + HEIR_WAIT_MS && has_better_heir(cluster)))
        return error_set(err, ERR_CONFLICT, NULL, "the lease is not for this node yet");
    return try_to_lead(cluster, err);
}

void node_run(void *context) {
    Cluster *cluster = context;
    Round round = {.cluster = cluster};
    while (!cluster->stopping) {
        Error err;
        const int status = play_round(&round, &err);
        if (status == ERR_INVALID) {
            cluster->refusal = err;
            pool_post(cluster->pool, cluster_on_refused, cluster);
            break;
        }
        if (status == ERR_CONFLICT) {
            cluster_await(cluster, &cluster->stopping, NULL, LOOK_EVERY_MS);
        } else if (status < 0 && !cluster->stopping) {
            note_trouble(cluster, &err);
            cluster_await(cluster, &cluster->stopping, NULL,
                          cluster->tables.database.connection ? DISK_RETRY_MS : RETRY_MS);
        }
    }
    disk_close(&cluster->disk);
}
