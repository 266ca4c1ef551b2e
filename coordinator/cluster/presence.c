/* A thread that tells the other nodes of this one, and reads what they have told. */
#include "coordinator/cluster/cluster_private.h"

#include "common/base/clock.h"

#include <stdio.h>

enum { REPORT_EVERY_MS = 500 };
enum { EPOCH, JOURNAL_BYTES, SNAPSHOT_BYTES, NAME, ADDRESS, PIN, CONFIG, SEQ, LEADS, BEHIND_MS };

/* A report that is lost is made again, so it need not wait for the database's disk. */
static int report(Database *database, const ClusterNode *self, Error *err) {
    return database_query(
        database,
        "WITH gone AS (DELETE FROM picket_nodes WHERE name IN (SELECT name FROM picket_nodes WHERE"
        "  name <> $1::text AND seen < clock_timestamp() - interval '1 h' FOR UPDATE SKIP LOCKED))"
        " INSERT INTO picket_nodes VALUES ($1::text, $2::text, $3::text, $4, $5,"
        "  clock_timestamp() - $6 * interval '1 ms', clock_timestamp())"
        " ON CONFLICT (name) DO UPDATE SET address = excluded.address, pin = excluded.pin,"
        "  config = $4, seq = $5, caught_up = excluded.caught_up, seen = excluded.seen"
        " RETURNING set_config('synchronous_commit', 'off', true)",
        SQL_ARGUMENTS(SQL_TEXT(self->name), SQL_TEXT(self->address), SQL_TEXT(self->pin),
                      SQL_NUMBER(self->config_hash), SQL_NUMBER(self->seq),
                      SQL_NUMBER(self->behind_ms)),
        NULL, err);
}

static int read_view(Database *database, const char *own_name, ClusterView *view, Error *err) {
    CLEANUP(rows_free) PGresult *rows = NULL;
    if (database_query(
            database,
            "SELECT * FROM (SELECT epoch, journal_bytes, snapshot_bytes, name, address, pin, "
            "config,"
            "  seq, name = holder AND snapshot <> 0 AND " SQL_LEASE_IS_HELD " AS leads,"
            "  CASE WHEN seq < head THEN greatest(0,"
            "   extract(epoch FROM clock_timestamp() - caught_up) * 1000)::bigint END, seen"
            "  FROM picket_nodes LEFT JOIN picket_lease ON one) nodes"
            " WHERE leads OR " SQL_NODE_IS_LIVE " ORDER BY name LIMIT $1",
            SQL_ARGUMENTS(SQL_NUMBER(CLUSTER_MAX_NODES)), &rows, err) < 0)
        return err->code;
    *view = (ClusterView){.count = (size_t)PQntuples(rows)};
    for (int row = 0; row < PQntuples(rows); row++) {
        ClusterNode *node = &view->nodes[row];
        (void)snprintf(node->name, sizeof node->name, "%s", rows_bytes(rows, row, NAME).data);
        (void)snprintf(node->address, sizeof node->address, "%s",
                       rows_bytes(rows, row, ADDRESS).data);
        (void)snprintf(node->pin, sizeof node->pin, "%s", rows_bytes(rows, row, PIN).data);
        node->config_hash = rows_number(rows, row, CONFIG);
        node->seq = rows_number(rows, row, SEQ);
        node->leads = rows_number(rows, row, LEADS);
        node->is_self = strcmp(node->name, own_name) == 0;
        node->behind_ms = node->leads ? 0 : (int64_t)rows_number(rows, row, BEHIND_MS);
        view->epoch = rows_number(rows, row, EPOCH);
        view->journal_bytes = rows_number(rows, row, JOURNAL_BYTES);
        view->snapshot_bytes = rows_number(rows, row, SNAPSHOT_BYTES);
    }
    return 0;
}

void presence_run(void *context) {
    Cluster *cluster = context;
    Database database = {cluster->url, LEASE_MS, &cluster->stopping, NULL};
    const char *name = cluster->tables.node;
    Error err;
    while (!cluster->stopping) {
        cluster->report_due = false;
        pthread_mutex_lock(&cluster->lock);
        ClusterNode self = cluster->shared.self;
        self.behind_ms = clock_now().mono_ms - cluster->shared.at_end_ms;
        pthread_mutex_unlock(&cluster->lock);
        ClusterView view;
        const bool up =
            report(&database, &self, &err) == 0 && read_view(&database, name, &view, &err) == 0;
        pthread_mutex_lock(&cluster->lock);
        if (up)
            cluster->shared.view = view;
        cluster->shared.view.database_up = up;
        const ClusterNode *leader = cluster_view_leader(&cluster->shared.view);
        if (leader)
            cluster->shared.last_leader = *leader;
        pthread_mutex_unlock(&cluster->lock);
        pool_post(cluster->pool, cluster_on_news, cluster);
        cluster_await(cluster, &cluster->stopping, &cluster->report_due, REPORT_EVERY_MS);
    }
    database.cancelled = NULL;
    database.patience_ms = REPORT_EVERY_MS;
    if (database.connection)
        database_query(&database, "DELETE FROM picket_nodes WHERE name = $1::text",
                       SQL_ARGUMENTS(SQL_TEXT(name)), NULL, &err);
    database_close(&database);
}
