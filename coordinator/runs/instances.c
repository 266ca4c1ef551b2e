#include "coordinator/runs/instances.h"

#include "common/json/json.h"
#include "coordinator/runs/archive.h"
#include "coordinator/runs/expiry.h"
#include "coordinator/runs/prefixes.h"
#include "coordinator/runs/queues.h"
#include "coordinator/store/steady.h"

#include <inttypes.h>
#include <stdlib.h>
#include <utlist.h>

struct Cohort {
    UT_hash_handle hh;
    uint64_t serial, version;
    Run *runs;
    Heap active;
};

/* An instance that has ended keeps its record until it expires, for the runs that outlive it. */
typedef struct {
    uint64_t serial;
    Str name, id;
    Str data, previous; /* JSON */
    uint64_t updates;
    int64_t created_ms, updated_ms;
    bool ended;
    uint64_t older, newer; /* parallel instances with the same id, or 0 */
} Instance;

/* The first byte after TABLE_INSTANCE_INDEX. Part of the store's format. */
enum { INDEX_NEWEST = 'h', INDEX_LIST = 'n', INDEX_IDLE_SINCE = 't' };

static Key instance_key(uint64_t serial) {
    Key key = key_of(TABLE_INSTANCE);
    key_add_u64(&key, serial);
    return key;
}

static Key index_key(uint8_t index, uint64_t number) {
    Key key = key_of(TABLE_INSTANCE_INDEX);
    key_add_byte(&key, index);
    key_add_u64(&key, number);
    return key;
}

static Key newest_key(Str name, Str id) {
    Key key = index_key(INDEX_NEWEST, hash_fast(name, 0));
    const Sha256 hash = hash_sha256(id);
    key_add_bytes(&key, hash.bytes, sizeof hash.bytes);
    return key;
}

/* The empty name lists all instances. */
static Key list_prefix(Str name) {
    return index_key(INDEX_LIST, name.len ? hash_fast(name, 0) : 0);
}

static Key list_key(Str name, uint64_t serial) {
    Key key = list_prefix(name);
    key_add_u64(&key, serial);
    return key;
}

static uint64_t get_number(Runs *runs, Key key) {
    RecordReader reader = {0};
    return store_get(runs->store, key_str(&key), &runs->arena, &reader.rest) ? record_uint(&reader)
                                                                             : 0;
}

/* 0 deletes the key. */
static void put_number(Runs *runs, Key key, uint64_t number) {
    if (number == 0) {
        store_delete(runs->store, key_str(&key));
        return;
    }
    CLEANUP(buf_free) Buf bytes = {0};
    record_add_uint(&bytes, number);
    store_put(runs->store, key_str(&key), buf_str(&bytes));
}

static bool load(Runs *runs, uint64_t serial, Arena *arena, Instance *out) {
    const Key key = instance_key(serial);
    RecordReader reader = {0};
    if (serial == 0 || !store_get(runs->store, key_str(&key), arena, &reader.rest))
        return false;
    out->serial = serial;
    out->name = record_str(&reader);
    out->id = record_str(&reader);
    out->data = record_str(&reader);
    out->previous = record_str(&reader);
    out->updates = record_uint(&reader);
    out->created_ms = record_int(&reader);
    out->updated_ms = record_int(&reader);
    out->ended = record_uint(&reader) != 0;
    out->older = record_uint(&reader);
    out->newer = record_uint(&reader);
    if (reader.damaged)
        store_report_damage(runs->store, "an instance");
    return !reader.damaged;
}

static void save(Runs *runs, const Instance *instance) {
    CLEANUP(buf_free) Buf bytes = {0};
    record_add_str(&bytes, instance->name);
    record_add_str(&bytes, instance->id);
    record_add_str(&bytes, instance->data);
    record_add_str(&bytes, instance->previous);
    record_add_uint(&bytes, instance->updates);
    record_add_int(&bytes, instance->created_ms);
    record_add_int(&bytes, instance->updated_ms);
    record_add_uint(&bytes, instance->ended);
    record_add_uint(&bytes, instance->older);
    record_add_uint(&bytes, instance->newer);
    const Key key = instance_key(instance->serial);
    store_put(runs->store, key_str(&key), buf_str(&bytes));
}

static void set_listed(Runs *runs, const Instance *instance, bool listed) {
    put_number(runs, list_key(STR(""), instance->serial), listed);
    put_number(runs, list_key(instance->name, instance->serial), listed);
    prefixes_note(runs, PREFIX_INSTANCES, instance->name, instance->serial, listed);
}

Str instances_name_of(Runs *runs, uint64_t serial, Arena *arena) {
    Instance instance;
    return load(runs, serial, arena, &instance) ? instance.name : STR("");
}

Key instances_list_key(void) {
    return list_prefix(STR(""));
}

static Cohort *find_cohort(const Runs *runs, uint64_t serial) {
    Cohort *cohort = NULL;
    HASH_FIND(hh, runs->cohorts, &serial, sizeof serial, cohort);
    return cohort;
}

void instances_join(Runs *runs, Run *run, uint64_t serial) {
    Cohort *cohort = find_cohort(runs, serial);
    if (!cohort) {
        cohort = mem_alloc(sizeof *cohort);
        cohort->serial = serial;
        HASH_ADD(hh, runs->cohorts, serial, sizeof serial, cohort);
    }
    run->cohort = cohort;
    DL_APPEND(cohort->runs, run);
}

void instances_leave(Runs *runs, Run *run, Now now) {
    Cohort *cohort = run->cohort;
    if (!cohort)
        return;
    run->cohort = NULL;
    DL_DELETE(cohort->runs, run);
    if (cohort->runs)
        return;
    /* A replayed run may belong to an instance that has expired, and must leave nothing behind. */
    Instance instance;
    if (load(runs, cohort->serial, &runs->arena, &instance))
        put_number(runs, index_key(INDEX_IDLE_SINCE, cohort->serial),
                   (uint64_t)steady_latest(runs->store, now));
    HASH_DEL(runs->cohorts, cohort);
    free(cohort);
}

Heap *instances_active(const Run *run) {
    return &run->cohort->active;
}

uint64_t instances_version(const Run *run) {
    return run->cohort ? run->cohort->version : 0;
}

void instances_free(Runs *runs) {
    Cohort *cohort = runs->cohorts;
    HASH_CLEAR(hh, runs->cohorts);
    for (Cohort *next = NULL; cohort; cohort = next) {
        next = cohort->hh.next;
        heap_free(&cohort->active);
        free(cohort);
    }
}

/* From here on no item finds the instance. */
static void unlink_instance(Runs *runs, const Instance *instance) {
    Instance other;
    if (load(runs, instance->older, &runs->arena, &other)) {
        other.newer = instance->newer;
        save(runs, &other);
    }
    if (load(runs, instance->newer, &runs->arena, &other)) {
        other.older = instance->older;
        save(runs, &other);
    } else {
        put_number(runs, newest_key(instance->name, instance->id), instance->older);
    }
    set_listed(runs, instance, false);
}

static void cancel_runs(Runs *runs, uint64_t serial, uint64_t before_run, Str reason, Now now) {
    const Cohort *cohort = find_cohort(runs, serial);
    const Run *next = NULL;
    for (const Run *run = cohort ? cohort->runs : NULL; run; run = next) {
        next = run->next;
        RunRecord record;
        if (run->id < before_run && queues_load(runs, run->id, &runs->arena, &record))
            queues_move(runs, &record, RUN_CANCELLED, reason, now);
    }
}

void instances_close(Runs *runs, uint64_t serial, uint64_t before_run, Str reason, Now now) {
    Instance instance;
    if (load(runs, serial, &runs->arena, &instance) && !instance.ended) {
        unlink_instance(runs, &instance);
        instance.ended = true;
        save(runs, &instance);
    }
    cancel_runs(runs, serial, before_run, reason, now);
}

static void update(Runs *runs, Instance *instance, const Item *item, Now now) {
    instance->previous = instance->data;
    instance->data = item->json;
    instance->updates++;
    instance->updated_ms = steady_latest(runs->store, now);
    save(runs, instance);
    Cohort *cohort = find_cohort(runs, instance->serial);
    if (cohort)
        cohort->version++;
}

/* older is the newest instance with the same id so far, or NULL. */
static uint64_t create(Runs *runs, Str name, const Item *item, Instance *older, Now now) {
    const Instance instance = {.serial = ++runs->last_instance,
                               .name = name,
                               .id = item->correlation,
                               .data = item->json,
                               .created_ms = now.wall_ms,
                               .updated_ms = steady_latest(runs->store, now),
                               .older = older ? older->serial : 0};
    if (older) {
        older->newer = instance.serial;
        save(runs, older);
    }
    save(runs, &instance);
    put_number(runs, newest_key(name, instance.id), instance.serial);
    set_listed(runs, &instance, true);
    expiry_add(runs, EXPIRY_OF_INSTANCES, instance.serial, now.wall_ms, now);
    archive_save_counts(runs);
    return instance.serial;
}

bool instances_map(Runs *runs, const WorkflowSpec *workflow, const Item *item, RunRecord *record,
                   Now now) {
    const Trigger *trigger = workflow->trigger;
    const Str name = str_of(trigger->instances ? trigger->instances : workflow->name);
    Instance newest;
    bool known =
        load(runs, get_number(runs, newest_key(name, item->correlation)), &runs->arena, &newest);
    if (!known && trigger->on_match == ON_MATCH_MAP_OR_DISCARD)
        return false;
    while (known && trigger->on_match == ON_MATCH_MAP_OR_REPLACE) {
        instances_close(runs, newest.serial, UINT64_MAX, STR("a newer item replaced its instance"),
                        now);
        known = load(runs, newest.older, &runs->arena, &newest);
    }
    record->created_instance = !known || trigger->on_match == ON_MATCH_ALWAYS_CREATE;
    if (record->created_instance) {
        record->instance = create(runs, name, item, known ? &newest : NULL, now);
    } else {
        update(runs, &newest, item, now);
        record->instance = newest.serial;
    }
    return true;
}

static void erase(Runs *runs, uint64_t serial) {
    put_number(runs, index_key(INDEX_IDLE_SINCE, serial), 0);
    const Key key = instance_key(serial);
    store_delete(runs->store, key_str(&key));
}

/* The expiry index is not rewritten for each item: an entry that comes due early is put back. */
void instances_expire(Runs *runs, uint64_t serial, Now now) {
    arena_reset(&runs->arena);
    Instance instance;
    if (!load(runs, serial, &runs->arena, &instance))
        return;
    int64_t since_ms = (int64_t)get_number(runs, index_key(INDEX_IDLE_SINCE, serial));
    if (since_ms < instance.updated_ms)
        since_ms = instance.updated_ms;
    if (find_cohort(runs, serial))
        since_ms = steady_latest(runs->store, now) + 1;
    if (since_ms + runs->config->keep_runs_ms > steady_earliest(runs->store, now)) {
        expiry_add(runs, EXPIRY_OF_INSTANCES, serial, since_ms, now);
        return;
    }
    if (!instance.ended)
        unlink_instance(runs, &instance);
    erase(runs, serial);
}

typedef struct {
    Runs *runs;
    Str from, to;
} InstanceCarry;

/* Those with one id come oldest first, so the newest is the last to be noted as such. */
static bool carry_instance(void *context, Str key, Str value) {
    (void)value;
    const InstanceCarry *carry = context;
    Runs *runs = carry->runs;
    arena_reset(&runs->arena);
    Instance instance;
    if (!load(runs, key_read_u64(key, key.len - sizeof(uint64_t)), &runs->arena, &instance) ||
        !str_equal(instance.name, carry->from))
        return true;
    set_listed(runs, &instance, false);
    put_number(runs, newest_key(carry->from, instance.id), 0);
    if (carry->to.len == 0) {
        erase(runs, instance.serial);
        return true;
    }
    instance.name = carry->to;
    save(runs, &instance);
    set_listed(runs, &instance, true);
    put_number(runs, newest_key(carry->to, instance.id), instance.serial);
    return true;
}

void instances_carry(Runs *runs, Str from, Str to) {
    const Key prefix = list_prefix(from);
    store_scan(runs->store, key_str(&prefix), STR(""), carry_instance,
               &(InstanceCarry){runs, from, to});
}

void instances_erase_ended(Runs *runs, uint64_t serial) {
    Instance instance;
    if (!find_cohort(runs, serial) && load(runs, serial, &runs->arena, &instance) && instance.ended)
        erase(runs, serial);
}

static Value *context_of(const Instance *instance, Arena *arena) {
    Value *map = value_map(arena);
    value_set(arena, map, "id", value_string(arena, instance->id));
    value_set(arena, map, "data", json_parse_own(instance->data, arena));
    value_set(arena, map, "previous",
              instance->previous.len ? json_parse_own(instance->previous, arena) : value_null());
    value_set_int(arena, map, "updates", (int64_t)instance->updates);
    return map;
}

Value *instances_context(Runs *runs, uint64_t serial, Arena *arena) {
    Instance instance;
    return load(runs, serial, arena, &instance) ? context_of(&instance, arena) : NULL;
}

typedef struct {
    Runs *runs;
    Arena *arena;
    Value *list;
    Str under; /* what a name must start with */
    size_t limit, bytes;
    uint64_t first, last;
    bool more;
} InstancePage;

static const Value *describe(const Runs *runs, const Instance *instance, Arena *arena) {
    Value *map = context_of(instance, arena);
    value_set(arena, map, "name", value_string(arena, instance->name));
    value_set_time(arena, map, "created_at", instance->created_ms);
    value_set_time(arena, map, "updated_at", instance->updated_ms);
    const Cohort *cohort = find_cohort(runs, instance->serial);
    int64_t unfinished = 0;
    for (const Run *run = cohort ? cohort->runs : NULL; run; run = run->next)
        unfinished++;
    value_set_int(arena, map, "unfinished_runs", unfinished);
    return map;
}

static bool add_to_page(void *context, Str key, Str value) {
    (void)value;
    InstancePage *page = context;
    page->more = value_count(page->list) == page->limit || page->bytes >= MAX_PAGE_BYTES;
    if (page->more)
        return false;
    page->last = key_read_u64(key, key.len - sizeof(uint64_t));
    if (!page->first)
        page->first = page->last;
    Instance instance;
    if (!load(page->runs, page->last, page->arena, &instance))
        return false;
    page->bytes += instance.data.len + instance.previous.len;
    if (str_starts_with(instance.name, page->under))
        value_push(page->arena, page->list, describe(page->runs, &instance, page->arena));
    else
        page->bytes += 4 * KIB; /* so that a page of others' instances ends too */
    return true;
}

static const Value *list_page(InstancePage *page, Key list, const char *after) {
    Runs *runs = page->runs;
    Arena *arena = page->arena;
    const uint64_t after_serial = after ? strtoull(after, NULL, 10) : 0;
    const bool from_start = after_serial <= runs->instance_floor;
    Key from = list;
    key_add_u64(&from, (from_start ? runs->instance_floor : after_serial) + 1);
    page->list = value_list(arena);
    if (after_serial < runs->last_instance)
        store_scan(runs->store, key_str(&list), key_str(&from), add_to_page, page);
    const Key all = instances_list_key();
    if (from_start && page->first && str_equal(key_str(&list), key_str(&all)))
        runs->instance_floor = page->first - 1;

    Value *result = value_map(arena);
    value_set(arena, result, "instances", page->list);
    value_set_text(arena, result, "next",
                   page->more ? arena_printf(arena, "%" PRIu64, page->last).data : NULL);
    return result;
}

const Value *runs_list_instances(Runs *runs, const char *name, const char *after, size_t limit,
                                 Arena *arena) {
    InstancePage page = {.runs = runs, .arena = arena, .under = STR(""), .limit = limit};
    return list_page(&page, list_prefix(str_of(name)), after);
}

const Value *runs_list_instances_under(Runs *runs, const char *prefix, const char *after,
                                       size_t limit, Arena *arena) {
    InstancePage page = {.runs = runs, .arena = arena, .under = str_of(prefix), .limit = limit};
    Key list;
    if (!prefixes_list_key(runs, prefix, PREFIX_INSTANCES, &list))
        list = instances_list_key();
    return list_page(&page, list, after);
}
