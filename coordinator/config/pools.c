#include "coordinator/config/pools.h"

#include "coordinator/config/untrusted_rules.h"

void pools_read(Loader *loader, Section *section, WorkerPool *pool) {
    const Node *node = section_node(section, "pool");
    if (!node)
        return;
    if (loader_is_untrusted(loader))
        report_fault(&loader->report, node->place,
                     "Use a channel or connection that is in the pool, or define this workflow in "
                     "the config file.",
                     "pool is refused: a workflow from the API may not name a pool");
    else if (node->kind != NODE_SCALAR || node_is_null(node) ||
             !worker_pool_parse(str_trim(node_text(node)), pool))
        report_fault(&loader->report, node->place, POOL_NAME_HINT,
                     "pool must be the name of one pool");
    else
        value_set_text(&loader->scratch, section->shown, "pool", pool->name);
}

void pools_inherit(Loader *loader, const char *user, WorkerPool *pool, PoolSource source) {
    if (!worker_pool_is_named(source.pool))
        return;
    if (worker_pool_is_named(pool) && !worker_pool_equal(pool, source.pool))
        report_fault(&loader->report, source.place,
                     "A worker is in one pool. Name the same in both, or remove one.",
                     "the %s is in pool %s, but its %s \"%s\" is in pool %s", user, pool->name,
                     source.kind, source.name, source.pool->name);
    *pool = *source.pool;
}

void pools_inherit_connection(Loader *loader, const char *user, WorkerPool *pool,
                              const Section *section, const Connection *connection) {
    if (connection)
        pools_inherit(loader, user, pool,
                      (PoolSource){"connection", connection->name, &connection->pool,
                                   section_place(section, "connectionRef")});
}

void pools_refuse(Loader *loader, const Section *section, const char *what) {
    if (section_node(section, "pool") && !loader_is_untrusted(loader))
        report_fault(&loader->report, section_place(section, "pool"), "Remove pool.",
                     "%s takes no pool, as the coordinator does that itself", what);
}
