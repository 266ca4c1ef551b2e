/* A node's state, by the thread that owns it, and what its threads ask of each other. */
#pragma once

#include "common/base/pool.h"
#include "coordinator/cluster/cluster.h"
#include "coordinator/cluster/folder.h"
#include "coordinator/cluster/follower.h"
#include "coordinator/cluster/leader.h"
#include "coordinator/cluster/tables.h"

#include <pthread.h>

struct Cluster {
    ClusterHandler handler;
    Pool *pool;
    const char *url;

    /* The node's thread: node.c, which calls joining.c and term.c. During a term the loop has the
     * disk, and its share of the leader. */
    Tables tables;
    NodeFolder folder;
    Disk *disk;
    Follower follower;
    Leader leader;
    bool damaged;         /* the store is to be built anew */
    uint64_t unreleased;  /* a term of this node's whose lease it has yet to let go */
    int64_t yield_ms;     /* until then, it leaves a free lease to others */
    int64_t unfounded_ms; /* since when the database has been empty, or 0 */
    Error term_failure;   /* the loop reads these two when it is told to */
    int64_t send_us;

    Error damage; /* that upkeep.c has found; the loop reads it when it is told to */

    /* Set with cluster_raise, which wakes cluster_await. */
    atomic_bool stopping, sealed, resigned, disk_closed, report_due;
    atomic_bool upkeep_cancelled, upkeep_ended;
    _Atomic int64_t turned_ms; /* when the leader's loop last showed that it runs */

    pthread_mutex_t lock; /* over what follows */
    pthread_cond_t raised;
    struct {
        ClusterNode self;
        int64_t at_end_ms; /* when its store last had the whole journal */
        bool caught_up, database_lost;
        Error trouble;           /* of the node's thread; code 0 if there is none */
        ClusterView view;        /* as presence.c last read it */
        ClusterNode last_leader; /* in any view */
    } shared;

    /* The loop's. */
    ClusterView view;
    Error excuse, refusal;
    bool leading, term_ended, disk_returned;
};

/* cluster.c */
void cluster_raise(Cluster *cluster, atomic_bool *flag);
/* Waits until either flag is set, or for that long. b may be NULL. Gives whether one is. */
bool cluster_await(Cluster *cluster, const atomic_bool *a, const atomic_bool *b, int64_t wait_ms);
/* The node's store has reached seq. at_end_ms is when that was the journal's end, or 0. */
void cluster_note_progress(Cluster *cluster, uint64_t seq, int64_t at_end_ms);
/* For pool_post. */
PoolFn cluster_on_news, cluster_on_elected, cluster_on_sent, cluster_on_term_failed,
    cluster_on_damage, cluster_on_term_ended, cluster_on_refused;

/* joining.c. ERR_INVALID if the folder can be no part of the cluster that has this lease. */
int joining_check(const NodeFolder *folder, const LeaseRow *lease, Error *err);
/* Makes the folder one of that cluster's. If there is none yet, founds it or waits a little, and
 * gives ERR_CONFLICT to have the lease read again. */
int joining_settle(Cluster *cluster, const LeaseRow *lease, Error *err);

/* term.c. Leads until the loop has given the disk back, which is then closed. */
void term_serve(Cluster *cluster);

/* One thread each. */
PoolFn node_run, presence_run, upkeep_run;
