#include "coordinator/fleet/policy.h"

#include "common/json/json.h"

static void push_all(Arena *arena, Value *list, const Value *more) {
    for (size_t i = 0; i < value_count(more); i++)
        value_push(arena, list, value_at(more, i));
}

Str policy_for_pool(Str policy, const WorkerPool *pool, Arena *arena) {
    if (!str_contains(policy, STR("\"pool_hosts\"")))
        return policy;
    const Value *whole = json_parse_own(policy, arena), *by_pool = value_get(whole, "pool_hosts");
    Value *told = value_map(arena), *hosts = value_list(arena);
    push_all(arena, hosts, value_get(whole, "hosts"));
    for (size_t i = 0; i < value_count(by_pool); i++)
        if (!pool || str_is(by_pool->members[i].name, pool->name))
            push_all(arena, hosts, by_pool->members[i].value);
    for (size_t i = 0; i < value_count(whole); i++)
        if (!str_is(whole->members[i].name, "pool_hosts"))
            value_add_member(arena, told, whole->members[i].name, whole->members[i].value);
    value_set(arena, told, "hosts", hosts);
    return json_text(arena, told);
}
