/* The hosts that the config names, and which workers are told of each. */
#include "coordinator/config/section.h"

static void push(Loader *loader, Value *list, Str host) {
    value_push(&loader->load, list, value_string(&loader->load, host));
}

const char *hosts_trust(Loader *loader, Str host) {
    const char *kept = index_get(&loader->hosts, host);
    if (!kept) {
        kept = arena_copy(loader->kept, host).data;
        index_put(&loader->hosts, host, kept);
    }
    buf_add(&loader->named.unassigned, &kept, sizeof kept);
    return kept;
}

size_t hosts_mark(const Loader *loader) {
    return loader->named.unassigned.len / sizeof(const char *);
}

static Str unassigned_at(const Loader *loader, size_t place) {
    return hosts_without_port(str_of(((const char **)loader->named.unassigned.data)[place]));
}

static void assign_to_pool(Loader *loader, Str host, const WorkerPool *pool) {
    NamedHosts *named = &loader->named;
    if (!index_add(&named->listed,
                   arena_printf(&loader->scratch, "%s %.*s", pool->name, STR_ARG(host))))
        return;
    index_add(&named->pooled, host);
    Value *list = (Value *)value_get(named->by_pool, pool->name);
    if (!list) {
        list = value_list(&loader->load);
        value_set(&loader->load, named->by_pool, pool->name, list);
    }
    push(loader, list, host);
}

static void assign_to_all(Loader *loader, Str host) {
    if (index_add(&loader->named.listed, host))
        push(loader, loader->named.for_all, host);
}

void hosts_assign(Loader *loader, size_t mark, const WorkerPool *pool) {
    for (size_t i = mark; i < hosts_mark(loader); i++)
        if (worker_pool_is_named(pool))
            assign_to_pool(loader, unassigned_at(loader, i), pool);
        else
            assign_to_all(loader, unassigned_at(loader, i));
    loader->named.unassigned.len = mark * sizeof(const char *);
}

void hosts_add_to_policy(Loader *loader, Value *policy) {
    const NamedHosts *named = &loader->named;
    /* What is left is of `settings`. A limit on a pool's host does not make it everybody's. */
    for (size_t i = 0; i < hosts_mark(loader); i++)
        if (!index_get(&named->pooled, unassigned_at(loader, i)))
            assign_to_all(loader, unassigned_at(loader, i));
    value_set(&loader->load, policy, "hosts", named->for_all);
    if (value_count(named->by_pool) > 0)
        value_set(&loader->load, policy, "pool_hosts", named->by_pool);
}
