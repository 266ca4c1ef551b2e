/* The loop's side of a node, and the hand-over between it and the threads. */
#include "coordinator/cluster/cluster_private.h"

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "coordinator/store/backend.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { THREADS = 3 };

void cluster_raise(Cluster *cluster, atomic_bool *flag) {
    pthread_mutex_lock(&cluster->lock);
    *flag = true;
    pthread_mutex_unlock(&cluster->lock);
    pthread_cond_broadcast(&cluster->raised);
}

bool cluster_await(Cluster *cluster, const atomic_bool *a, const atomic_bool *b, int64_t wait_ms) {
    const int64_t until_ms = clock_now().mono_ms + wait_ms;
    const struct timespec until = {until_ms / SECOND_MS, until_ms % SECOND_MS * 1000000};
    pthread_mutex_lock(&cluster->lock);
    while (!*a && !(b && *b) && clock_now().mono_ms < until_ms)
        pthread_cond_clockwait(&cluster->raised, &cluster->lock, CLOCK_MONOTONIC, &until);
    pthread_mutex_unlock(&cluster->lock);
    return *a || (b && *b);
}

void cluster_note_progress(Cluster *cluster, uint64_t seq, int64_t at_end_ms) {
    pthread_mutex_lock(&cluster->lock);
    const bool first = at_end_ms && !cluster->shared.caught_up;
    cluster->shared.self.seq = seq;
    if (at_end_ms) {
        cluster->shared.at_end_ms = at_end_ms;
        cluster->shared.caught_up = true;
    }
    pthread_mutex_unlock(&cluster->lock);
    if (first)
        cluster_raise(cluster, &cluster->report_due);
}

/* The view lags, and this node knows better whether it leads. */
static void correct_view(Cluster *cluster) {
    ClusterView *view = &cluster->view;
    if (cluster->leading)
        view->epoch = term_epoch(cluster->leader.term);
    for (ClusterNode *node = view->nodes; node < view->nodes + view->count; node++)
        if (cluster->leading || node->is_self)
            node->leads = cluster->leading && node->is_self;
    const ClusterNode *leader = cluster_view_leader(view);
    for (ClusterNode *node = view->nodes; node < view->nodes + view->count; node++)
        node->config_differs = leader && node->config_hash != leader->config_hash;
}

void cluster_on_news(void *context) {
    Cluster *cluster = context;
    pthread_mutex_lock(&cluster->lock);
    cluster->view = cluster->shared.view;
    cluster->view.database_up &= !cluster->shared.database_lost;
    cluster->view.caught_up = cluster->shared.caught_up;
    cluster->excuse = cluster->shared.trouble;
    pthread_mutex_unlock(&cluster->lock);
    correct_view(cluster);
    if (!cluster->excuse.code)
        error_set(&cluster->excuse, ERR_UNAVAILABLE, NULL, "%s",
                  !cluster->view.database_up ? "the cluster's database does not answer"
                  : !cluster->view.caught_up ? "this node is catching up with the cluster"
                  : cluster_view_leader(&cluster->view) ? "this node follows, and another leads"
                                                        : "no node of the cluster leads yet");
    if (!cluster->stopping)
        cluster->handler.view_changed(cluster->handler.context);
}

void cluster_on_elected(void *context) {
    Cluster *cluster = context;
    cluster->leading = true;
    if (cluster->stopping) {
        cluster_resign(cluster);
        cluster_return_disk(cluster);
        return;
    }
    cluster->handler.elected(cluster->handler.context, cluster->disk,
                             term_epoch(cluster->leader.term));
    cluster_on_news(cluster);
}

void cluster_on_sent(void *context) {
    Cluster *cluster = context;
    if (!cluster->leading)
        return;
    leader_confirm(&cluster->leader);
    cluster->handler.synced(cluster->handler.context, cluster->send_us);
}

void cluster_on_term_failed(void *context) {
    Cluster *cluster = context;
    if (cluster->leading)
        store_break(cluster->leader.store, &cluster->term_failure);
}

void cluster_on_damage(void *context) {
    Cluster *cluster = context;
    if (cluster->leading)
        store_break(cluster->leader.store, &cluster->damage);
}

/* The disk has events on the loop by now, so it is closed there. */
static void close_disk_if_free(Cluster *cluster) {
    if (!cluster->term_ended || !cluster->disk_returned)
        return;
    cluster->term_ended = cluster->disk_returned = false;
    disk_close(&cluster->disk);
    cluster_raise(cluster, &cluster->disk_closed);
}

void cluster_on_term_ended(void *context) {
    Cluster *cluster = context;
    cluster->term_ended = true;
    close_disk_if_free(cluster);
}

void cluster_on_refused(void *context) {
    Cluster *cluster = context;
    if (!cluster->stopping)
        cluster->handler.refused(cluster->handler.context, &cluster->refusal);
}

void cluster_sync(Cluster *cluster, bool everything) {
    if (cluster->leading && leader_seal(&cluster->leader, everything))
        cluster_raise(cluster, &cluster->sealed);
}

void cluster_check_lease(Cluster *cluster) {
    if (!cluster->leading)
        return;
    cluster->turned_ms = clock_now().mono_ms;
    leader_check(&cluster->leader, cluster->turned_ms);
}

void cluster_resign(Cluster *cluster) {
    if (!cluster->leading)
        return;
    cluster->leading = false;
    correct_view(cluster);
    if (store_failure(cluster->leader.store))
        cluster->excuse = *store_failure(cluster->leader.store);
    cluster_raise(cluster, &cluster->resigned);
}

void cluster_return_disk(Cluster *cluster) {
    CHECK(!cluster->leading);
    cluster->disk_returned = true;
    close_disk_if_free(cluster);
}

const ClusterView *cluster_view(const Cluster *cluster) {
    return &cluster->view;
}

const Error *cluster_excuse(const Cluster *cluster) {
    return &cluster->excuse;
}

void cluster_describe(Cluster *cluster, const char *pin, uint64_t config_hash) {
    pthread_mutex_lock(&cluster->lock);
    ClusterNode *self = &cluster->shared.self;
    const bool changed = self->config_hash != config_hash || strcmp(self->pin, pin) != 0;
    (void)snprintf(self->pin, sizeof self->pin, "%s", pin);
    self->config_hash = config_hash;
    pthread_mutex_unlock(&cluster->lock);
    if (changed)
        cluster_raise(cluster, &cluster->report_due);
}

bool cluster_owns_folder(const char *data_dir) {
    return folder_has_mark(data_dir);
}

/* Several nodes may share a machine, and several machines a name or a loopback address. */
static void name_node(ClusterNode *self, const char *address, const char *data_dir) {
    char path[PATH_MAX];
    const uint64_t place = hash_fast(str_of(realpath(data_dir, path)), 0);
    char host[HOST_NAME_MAX + 1] = "node";
    gethostname(host, sizeof host - 1);
    (void)snprintf(self->name, sizeof self->name, "%s-%06" PRIx64, host,
                   hash_fast(str_of(address), place) >> 40);
    (void)snprintf(self->address, sizeof self->address, "%s", address);
    self->is_self = true;
}

static int ask_to_join(Cluster *cluster, Error *err) {
    LeaseRow lease;
    if (database_connect(&cluster->tables.database, err) == 0 &&
        tables_look(&cluster->tables, cluster->folder.seen, &lease, err) == 0)
        return joining_check(&cluster->folder, &lease, err);
    return err->code == ERR_UNAVAILABLE && cluster->folder.is_member ? 0 : err->code;
}

int cluster_new(const char *url, const char *data_dir, const char *address, Cluster **out,
                Error *err) {
    Cluster *cluster = mem_alloc(sizeof *cluster);
    pthread_mutex_init(&cluster->lock, NULL);
    pthread_cond_init(&cluster->raised, NULL);
    name_node(&cluster->shared.self, address, data_dir);
    cluster->url = url;
    cluster->tables =
        (Tables){{url, LEASE_MS, &cluster->stopping, NULL}, .node = cluster->shared.self.name};
    if (folder_open(&cluster->folder, data_dir, err) < 0 || database_check_url(url, err) < 0 ||
        ask_to_join(cluster, err) < 0) {
        cluster_destroy(&cluster);
        return err->code;
    }
    *out = cluster;
    return 0;
}

void cluster_start(Cluster *cluster, struct event_base *base, ClusterHandler handler) {
    cluster->handler = handler;
    cluster->shared.at_end_ms = clock_now().mono_ms;
    cluster->shared.view =
        (ClusterView){.count = 1, .nodes = {cluster->shared.self}, .database_up = true};
    cluster_on_news(cluster);
    cluster->pool = pool_new(base, THREADS);
    pool_submit(cluster->pool, presence_run, NULL, cluster);
    pool_submit(cluster->pool, node_run, NULL, cluster);
}

void cluster_destroy(Cluster **cluster) {
    Cluster *self = *cluster;
    if (!self)
        return;
    CHECK(!self->leading);
    cluster_raise(self, &self->stopping);
    /* The threads go on posting to self->pool until they end. */
    Pool *pool = self->pool;
    pool_destroy(&pool);
    database_close(&self->tables.database);
    folder_close(&self->folder);
    pthread_cond_destroy(&self->raised);
    pthread_mutex_destroy(&self->lock);
    free(self);
    *cluster = NULL;
}
