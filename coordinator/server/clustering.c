/* The server as a node of a cluster: it has an engine for as long as it leads. */
#include "coordinator/server/server_private.h"

#include "common/base/log.h"

#include <event2/event.h>

/* A takeover reads the config once more, but does not wait longer than this for it. */
enum { CONFIG_WAIT_MS = 700 };

static void on_elected(void *context, Disk *disk, uint64_t epoch) {
    Server *server = context;
    server->disk = disk;
    server->epoch = epoch;
    server->take_over_ms = clock_now().mono_ms + CONFIG_WAIT_MS;
    server->fresh.wanted = true;
}

static void on_synced(void *context, int64_t took_us) {
    histogram_add(&((Server *)context)->meters.sync_time, took_us);
    server_watch_room(context);
}

/* What this node counted as leader is now the new leader's to tell. */
static void forget_counts(Server *server) {
    uint64_t *attention = server->meters.attention;
    const uint64_t refused = attention[ATTENTION_RELOAD_REFUSED];
    memset(attention, 0, sizeof server->meters.attention);
    attention[ATTENTION_RELOAD_REFUSED] = refused;
    memset(server->stats.workflows, 0, sizeof server->stats.workflows);
    server->stats.runs = (RunCounts){0};
    server->store_status.backup_every_ms = 0;
    server_set_store_trouble(server, STORE_TROUBLE_DAMAGE, NULL);
}

static void on_view_changed(void *context) {
    Server *server = context;
    const ClusterView *view = cluster_view(server->cluster);
    const ClusterNode *leader = cluster_view_leader(view);
    if (!leader || leader->is_self || server->engine)
        return;
    if (view->epoch != server->epoch)
        log_info(NULL, "this node follows %s at %s", leader->name, leader->address);
    server->epoch = view->epoch;
    server->fresh.wanted |= leader->config_hash != server->fresh.leader_hash;
    server->fresh.leader_hash = leader->config_hash;
    server->store_status.bytes = disk_size(server->options->data_dir);
    forget_counts(server);
}

static void on_refused(void *context, const Error *why) {
    Server *server = context;
    server->refusal = *why;
    server->stop_by_ms = clock_now().mono_ms;
}

int server_check_cluster(Server *server, Error *err) {
    const ServerOptions *options = server->options;
    if (!options->cluster && cluster_owns_folder(options->data_dir))
        return error_set(err, ERR_INVALID,
                         "Add --cluster URL. To leave the cluster, take a backup with `picket "
                         "backup`, and restore it into a new folder.",
                         "the data folder %s belongs to a cluster, and does not start without "
                         "--cluster",
                         options->data_dir);
    if (!options->cluster)
        return 0;
    char address[NODE_ADDRESS_SIZE];
    if (api_public_address(options->api, options->advertise, address, err) < 0)
        return err->code;
    return cluster_new(options->cluster, options->data_dir, address, &server->cluster, err);
}

void server_join_cluster(Server *server) {
    server_describe_node(server);
    cluster_start(server->cluster, server->base,
                  (ClusterHandler){on_elected, on_synced, on_view_changed, on_refused, server});
}

void server_describe_node(Server *server) {
    if (server->cluster && server->api)
        cluster_describe(server->cluster, api_pin(server->api),
                         server_config_hash(server->config) + keyring_hash(&server->keys));
}

void server_tend_term(Server *server, Now now) {
    if (!server->disk || server->engine)
        return;
    if (server->take_over_ms && !server->stop_by_ms) {
        if (!server_has_fresh_config(server) && now.mono_ms < server->take_over_ms)
            return;
        server->take_over_ms = 0;
        Error err;
        /* A store that broke meanwhile only ends the term. */
        if (server_start_engine(server, &err) < 0 && !store_failure(disk_store(server->disk)))
            on_refused(server, &err);
        event_active(server->wake, EV_TIMEOUT, 0);
        return;
    }
    cluster_resign(server->cluster);
    if (server->backups == 0) {
        server->disk = NULL;
        cluster_return_disk(server->cluster);
    }
}

void server_sync(Server *server, bool everything) {
    if (server->cluster)
        cluster_sync(server->cluster, everything);
    else
        disk_sync(server->disk, everything);
}

bool server_may_act(const Server *server) {
    if (!server->cluster || !server->engine)
        return true;
    cluster_check_lease(server->cluster);
    return !store_failure(disk_store(server->disk));
}
