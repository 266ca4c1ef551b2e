#include "coordinator/engine/registry.h"

#include "common/base/log.h"
#include "coordinator/catalog/stored_table.h"
#include "coordinator/fleet/shard.h"
#include "coordinator/store/lineage.h"
#include "coordinator/store/steady.h"

#include <stdlib.h>

enum { EXPIRE_SLICE = 1000 };

typedef struct {
    HeapNode node;
    char name[];
} RemovedWorkflow;

struct Registry {
    Events *events;
    const Fleet *fleet;
    /* By slot. */
    size_t count, capacity;
    Workflow **workflows;
    uint8_t *states;
    uint64_t *hosts;
    uint16_t *owners;
    uint64_t by_state[WORKFLOW_STATE_COUNT];

    Shard *shards;
    bool unbalanced;
    bool has_pools; /* a workflow or worker has been in one */
    size_t drift;   /* workflows that came or went since all were shared out */
    Heap removed;   /* by the wall time of removal */
    bool reclaiming;
    CounterMap edit_counts;
    /* Counts up from a random start. Workflows are first polled in the order that they subscribe,
     * so a big config fills the store in key order, which spares RocksDB most of its compaction. */
    uint64_t next_subscription;
    Lineage lineage;
};

static void resize(Registry *registry, size_t capacity) {
    registry->capacity = capacity;
    registry->workflows = mem_resize(registry->workflows, capacity, sizeof(Workflow *));
    registry->states = mem_resize(registry->states, capacity, sizeof *registry->states);
    registry->hosts = mem_resize(registry->hosts, capacity, sizeof *registry->hosts);
    registry->owners = mem_resize(registry->owners, capacity, sizeof *registry->owners);
}

Registry *registry_new(Events *events, const Fleet *fleet, size_t expected, uint64_t seed) {
    Registry *registry = mem_alloc(sizeof *registry);
    *registry = (Registry){.events = events,
                           .fleet = fleet,
                           .unbalanced = true,
                           .reclaiming = true,
                           .next_subscription = seed,
                           .lineage = lineage_begin(event_store(events), hash_mix(seed, 1))};
    resize(registry, expected + 1);
    return registry;
}

void registry_destroy(Registry **registry) {
    Registry *self = *registry;
    for (size_t i = 0; i < self->count; i++)
        workflow_destroy(&self->workflows[i]);
    for (size_t i = 0; i < self->removed.count; i++)
        free(CONTAINER_OF(self->removed.nodes[i], RemovedWorkflow, node));
    heap_free(&self->removed);
    counter_map_free(&self->edit_counts);
    free(self->shards);
    free(self->workflows);
    free(self->states);
    free(self->hosts);
    free(self->owners);
    free(self);
    *registry = NULL;
}

static void subscribe(Registry *registry, Workflow *workflow, uint64_t salt) {
    event_save(registry->events, workflow);
    const uint64_t counter = workflow->subscription.counter;
    subscription_free(&workflow->subscription);
    workflow->subscription = (SubscriptionState){
        .counter = counter,
        .salt = salt,
        .number = registry->next_subscription++,
        .created_ms = event_now(registry->events).wall_ms,
        .created_mono_ms = event_now(registry->events).mono_ms,
    };
    store_require_sync(event_store(registry->events));
}

static void end_subscription(Registry *registry, const char *name, const Workflow *workflow) {
    const size_t stored = subscription_stored(&workflow->subscription);
    if (stored > 0)
        log_warn(name, "%zu deferred items are dropped with the subscription", stored);
    gate_end_subscription(event_store(registry->events), workflow->subscription.number);
    registry->reclaiming = true;
}

void registry_resubscribe(Registry *registry, Workflow *workflow) {
    end_subscription(registry, workflow->spec->name, workflow);
    /* The floor tells this reset from one that a restore has lost. */
    const uint64_t floor = registry->lineage.id_floor;
    subscribe(registry, workflow, hash_mix(workflow->subscription.salt, floor));
}

/* A workflow that a restored store lacks may have been added at any time since the backup. */
static void subscribe_first(Registry *registry, Workflow *workflow, const char *name) {
    const Lineage *lineage = &registry->lineage;
    subscribe(registry, workflow, lineage_salt(event_store(registry->events), lineage, name));
    if (!lineage->fresh)
        return;
    char time[CLOCK_TEXT_SIZE];
    workflow->subscription.created_ms = lineage->backup_ms;
    log_warn(name, "the restored store does not know this workflow, so it counts as added at %s",
             clock_format(lineage->backup_ms, time));
}

void registry_note_loaded(Registry *registry) {
    lineage_settle(event_store(registry->events), &registry->lineage);
}

void registry_bind_spec(Registry *registry, Workflow *workflow, const WorkflowSpec *spec) {
    const WorkerPool *pool = &spec->trigger->pool;
    registry->has_pools |= worker_pool_is_named(pool);
    if (workflow->spec && !worker_pool_equal(&workflow->spec->trigger->pool, pool))
        registry->unbalanced = true;
    workflow->spec = spec;
    registry->hosts[workflow->slot] = hash_fast(str_of(spec->host[0] ? spec->host : spec->name), 0);
}

/* Sharing out all takes time in proportion to their number, so it waits until that many have
 * changed as could matter. Gives true while the loads are still kept up one by one. */
static bool note_drift(Registry *registry) {
    enum { DRIFT_SHARE = 16 };
    registry->unbalanced |= ++registry->drift > registry->count / DRIFT_SHARE;
    return !registry->unbalanced;
}

/* Empties the places of all workers but those of pool. Gives the load of these. */
static size_t open_shards(Registry *registry, const WorkerPool *pool) {
    size_t load = 0;
    for (size_t i = 0; i < fleet_places(registry->fleet); i++) {
        const Worker *worker = fleet_worker(registry->fleet, i);
        const bool serves = fleet_is_working(worker) && worker_pool_equal(&worker->pool, pool);
        registry->shards[i].seed = serves ? hash_fast(str_of(worker->name), 0) | 1 : 0;
        load += serves ? registry->shards[i].load : 0;
    }
    return load;
}

static const WorkerPool *pool_at(const Registry *registry, size_t slot) {
    return &registry->workflows[slot]->spec->trigger->pool;
}

static void place_one(Registry *registry, size_t slot) {
    const size_t count =
        registry->has_pools ? open_shards(registry, pool_at(registry, slot)) + 1 : registry->count;
    registry->owners[slot] =
        shard_place(registry->hosts[slot], count, registry->shards, fleet_places(registry->fleet));
}

Workflow *registry_add(Registry *registry, const WorkflowSpec *spec, Workflow *stored) {
    Workflow *workflow = stored ? stored : mem_alloc(sizeof *workflow);
    if (!stored)
        subscribe_first(registry, workflow, spec->name);
    if (workflow->removed_ms != 0)
        event_save(registry->events, workflow);
    workflow->removed_ms = 0;
    if (registry->count == registry->capacity)
        resize(registry, registry->capacity + registry->capacity / 4 + 16);
    const size_t slot = registry->count++;
    workflow->slot = (uint32_t)slot;
    registry->workflows[slot] = workflow;
    registry->owners[slot] = SHARD_NONE;
    registry->states[slot] = (uint8_t)workflow_state(workflow);
    registry->by_state[registry->states[slot]]++;
    registry_bind_spec(registry, workflow, spec);
    if (note_drift(registry))
        place_one(registry, slot);
    return workflow;
}

void registry_retire(Registry *registry, const char *name, Workflow *stored) {
    if (stored->removed_ms == 0) {
        stored->removed_ms =
            steady_latest(event_store(registry->events), event_now(registry->events));
        workflow_save(event_store(registry->events), name, stored);
    }
    const size_t size = strlen(name) + 1;
    RemovedWorkflow *removed = mem_alloc(sizeof *removed + size);
    memcpy(removed->name, name, size);
    heap_set(&registry->removed, &removed->node, stored->removed_ms);
    workflow_destroy(&stored);
}

void registry_remove(Registry *registry, Workflow *workflow) {
    CHECK(!workflow->tasks.own && workflow->tasks.extra_count == 0 && !workflow->timers.node.place);
    const size_t slot = workflow->slot, last = --registry->count;
    registry->by_state[registry->states[slot]]--;
    registry->workflows[slot] = registry->workflows[last];
    registry->workflows[slot]->slot = (uint32_t)slot;
    registry->states[slot] = registry->states[last];
    registry->hosts[slot] = registry->hosts[last];
    if (note_drift(registry) && registry->owners[slot] != SHARD_NONE)
        registry->shards[registry->owners[slot]].load--;
    registry->owners[slot] = registry->owners[last];
    event_let_go(registry->events, workflow);
    registry_retire(registry, workflow->spec->name, workflow);
}

size_t registry_count(const Registry *registry) {
    return registry->count;
}

Workflow *registry_workflow(const Registry *registry, size_t slot) {
    CHECK(slot < registry->count);
    return registry->workflows[slot];
}

const uint8_t *registry_states(const Registry *registry) {
    return registry->states;
}

void registry_count_states(const Registry *registry, uint64_t out[WORKFLOW_STATE_COUNT]) {
    memcpy(out, registry->by_state, sizeof registry->by_state);
}

void registry_restate(Registry *registry, const Workflow *workflow) {
    uint8_t *state = &registry->states[workflow->slot];
    registry->by_state[*state]--;
    *state = (uint8_t)workflow_state(workflow);
    registry->by_state[*state]++;
}

void registry_set_paused(Registry *registry, Workflow *workflow, bool paused) {
    event_save(registry->events, workflow);
    workflow->paused = paused;
    registry_restate(registry, workflow);
}

CounterMap *registry_edit_counts(Registry *registry) {
    return &registry->edit_counts;
}

void registry_note_edit(Registry *registry, const Definition *definition) {
    gate_forget_edit(&registry->edit_counts, definition);
}

void registry_note_workers_changed(Registry *registry) {
    registry->unbalanced = true;
}

/* Shares the workflows of one pool among its workers, and sets their owners. */
static void balance_pool(Registry *registry, const WorkerPool *pool, uint16_t *owners) {
    uint64_t *hosts = mem_resize(NULL, registry->count + 1, sizeof *hosts);
    uint16_t *own = mem_resize(NULL, registry->count + 1, sizeof *own);
    size_t count = 0;
    for (size_t slot = 0; slot < registry->count; slot++) {
        hosts[count] = registry->hosts[slot];
        own[count] = registry->owners[slot];
        count += worker_pool_equal(pool_at(registry, slot), pool);
    }
    open_shards(registry, pool);
    shard_balance(hosts, own, count, registry->shards, fleet_places(registry->fleet));
    for (size_t slot = 0, next = 0; next < count; slot++)
        if (worker_pool_equal(pool_at(registry, slot), pool))
            owners[slot] = own[next++];
    free(own);
    free(hosts);
}

static bool is_first_of_its_pool(const Fleet *fleet, const Worker *worker) {
    for (size_t i = 0; i < worker->place; i++) {
        const Worker *other = fleet_worker(fleet, i);
        if (fleet_is_working(other) && worker_pool_equal(&other->pool, &worker->pool))
            return false;
    }
    return true;
}

static void balance_pools(Registry *registry) {
    const size_t places = fleet_places(registry->fleet);
    uint16_t *owners = mem_resize(NULL, registry->capacity, sizeof *owners);
    for (size_t slot = 0; slot < registry->count; slot++)
        owners[slot] = SHARD_NONE;
    for (size_t i = 0; i < places; i++) {
        const Worker *worker = fleet_worker(registry->fleet, i);
        if (fleet_is_working(worker) && is_first_of_its_pool(registry->fleet, worker))
            balance_pool(registry, &worker->pool, owners);
    }
    free(registry->owners);
    registry->owners = owners;
    memset(registry->shards, 0, places * sizeof *registry->shards);
    for (size_t slot = 0; slot < registry->count; slot++)
        if (owners[slot] != SHARD_NONE)
            registry->shards[owners[slot]].load++;
}

void registry_balance(Registry *registry) {
    if (!registry->unbalanced)
        return;
    registry->unbalanced = false;
    registry->drift = 0;
    const size_t places = fleet_places(registry->fleet);
    registry->shards = mem_resize(registry->shards, places + 1, sizeof *registry->shards);
    memset(registry->shards, 0, places * sizeof *registry->shards);
    for (size_t i = 0; i < places; i++) {
        const Worker *worker = fleet_worker(registry->fleet, i);
        registry->has_pools |= worker && worker_pool_is_named(&worker->pool);
    }
    if (registry->has_pools) {
        balance_pools(registry);
        return;
    }
    open_shards(registry, &(WorkerPool){0});
    shard_balance(registry->hosts, registry->owners, registry->count, registry->shards, places);
}

size_t registry_owner(const Registry *registry, const Workflow *workflow) {
    return registry->owners[workflow->slot];
}

size_t registry_load(const Registry *registry, size_t worker_place) {
    CHECK(!registry->unbalanced);
    return registry->shards[worker_place].load;
}

/* A source that was added to a workflow that has gone is forgotten with its memory. */
static void forget(Registry *registry, const char *name, const Workflow *workflow) {
    Store *store = event_store(registry->events);
    CLEANUP(arena_free) Arena arena = {0};
    StoredEntry source;
    end_subscription(registry, name, workflow);
    workflow_delete(store, name);
    lineage_note_forgotten(store, name);
    if (!stored_table_get(store, STORED_SOURCE, name, &arena, &source))
        return;
    source = stored_entry_deletion(source);
    stored_table_write(store, NULL, &(StoredEntries){&source, 1, 1});
}

void registry_forget(Registry *registry, const char *name) {
    Workflow *workflow = workflow_load(event_store(registry->events), name);
    if (workflow)
        forget(registry, name, workflow);
    workflow_destroy(&workflow);
}

void registry_rename(Registry *registry, const char *from, const char *to) {
    Store *store = event_store(registry->events);
    Workflow *workflow = workflow_load(store, from), *replaced = workflow_load(store, to);
    if (workflow && replaced)
        end_subscription(registry, to, replaced);
    if (workflow) {
        workflow_save(store, to, workflow);
        workflow_delete(store, from);
        lineage_note_forgotten(store, from);
    }
    workflow_destroy(&workflow);
    workflow_destroy(&replaced);
}

void registry_expire(Registry *registry, int64_t keep_ms) {
    Store *store = event_store(registry->events);
    const int64_t before_ms = steady_earliest(store, event_now(registry->events)) - keep_ms;
    HeapNode *node;
    for (int i = 0; i < EXPIRE_SLICE && (node = heap_first(&registry->removed)); i++) {
        if (node->at > before_ms)
            return;
        heap_remove(&registry->removed, node);
        RemovedWorkflow *removed = CONTAINER_OF(node, RemovedWorkflow, node);
        /* It may have come back since, and even have gone again. */
        Workflow *workflow = workflow_load(store, removed->name);
        if (workflow && workflow->removed_ms != 0 && workflow->removed_ms <= before_ms) {
            log_info(removed->name, "forgotten, as it has been out of the config for keep_runs");
            forget(registry, removed->name, workflow);
        }
        workflow_destroy(&workflow);
        free(removed);
    }
}

bool registry_reclaim(Registry *registry) {
    if (registry->reclaiming)
        registry->reclaiming = gate_reclaim(event_store(registry->events));
    return registry->reclaiming;
}
