#include "coordinator/runs/prefixes.h"

#include "coordinator/config/index.h"
#include "coordinator/config/tokens.h"
#include "coordinator/runs/instances.h"

#include <inttypes.h>
#include <stdlib.h>
#include <utlist.h>

/* The second and third bytes of the keys, after TABLE_RUN_META. Part of the store's format. */
enum { PART_PREFIXES = 'x', PART_HEAD = 'h', PART_ENTRY = 'e' };
enum { FILL_SLICE = 200, EMPTY_SLICE = 2000 };

#define FILLED UINT64_MAX

typedef struct PrefixHead {
    uint64_t serial;
    char prefix[MAX_NAME_BYTES + 1];
    bool dropped;
    uint64_t filled[2]; /* the id up to which it has the runs, and the instances */
    uint64_t counts[RUN_STATE_COUNT];
    Key emptied; /* the last entry deleted; not stored */
    struct PrefixHead *next;
} PrefixHead;

struct Prefixes {
    PrefixHead *heads;
    Index by_prefix; /* those that are not dropped */
    bool has_length[MAX_NAME_BYTES + 1];
    bool stale, busy;
};

static Key part_key(uint8_t part, uint64_t serial) {
    Key key = key_of(TABLE_RUN_META);
    key_add_byte(&key, PART_PREFIXES);
    if (part)
        key_add_byte(&key, part);
    if (serial)
        key_add_u64(&key, serial);
    return key;
}

static Key list_key(const PrefixHead *head, uint8_t list) {
    Key key = part_key(PART_ENTRY, head->serial);
    key_add_byte(&key, list);
    return key;
}

static void save_head(Store *store, const PrefixHead *head) {
    CLEANUP(buf_free) Buf bytes = {0};
    record_add_str(&bytes, str_of(head->prefix));
    record_add_uint(&bytes, head->dropped);
    record_add_uint(&bytes, head->filled[0]);
    record_add_uint(&bytes, head->filled[1]);
    for (RunState state = RUN_SUCCEEDED; state < RUN_STATE_COUNT; state++)
        record_add_uint(&bytes, head->counts[state]);
    const Key key = part_key(PART_HEAD, head->serial);
    store_put(store, key_str(&key), buf_str(&bytes));
}

static PrefixHead *add_head(Prefixes *prefixes, uint64_t serial, Str prefix) {
    PrefixHead *head = mem_alloc(sizeof *head);
    head->serial = serial;
    if (prefix.len > 0 && prefix.len <= MAX_NAME_BYTES)
        memcpy(head->prefix, prefix.data, prefix.len);
    LL_PREPEND(prefixes->heads, head);
    return head;
}

static bool load_head(void *context, Str key, Str value) {
    Runs *runs = context;
    RecordReader reader = {.rest = value};
    PrefixHead *head = add_head(runs->prefixes, key_read_u64(key, 3), record_str(&reader));
    head->dropped = record_uint(&reader) != 0;
    head->filled[0] = record_uint(&reader);
    head->filled[1] = record_uint(&reader);
    for (RunState state = RUN_SUCCEEDED; state < RUN_STATE_COUNT; state++)
        head->counts[state] = record_uint(&reader);
    if (reader.damaged)
        store_report_damage(runs->store, "the index of a prefix");
    return !reader.damaged;
}

static void index_heads(Prefixes *prefixes) {
    index_free(&prefixes->by_prefix);
    memset(prefixes->has_length, 0, sizeof prefixes->has_length);
    for (const PrefixHead *head = prefixes->heads; head; head = head->next) {
        if (head->dropped)
            continue;
        index_put(&prefixes->by_prefix, str_of(head->prefix), head);
        prefixes->has_length[strlen(head->prefix)] = true;
    }
}

void prefixes_load(Runs *runs) {
    runs->prefixes = mem_alloc(sizeof *runs->prefixes);
    const Key key = part_key(PART_HEAD, 0);
    store_scan(runs->store, key_str(&key), STR(""), load_head, runs);
    index_heads(runs->prefixes);
    prefixes_configure(runs);
}

void prefixes_free(Runs *runs) {
    PrefixHead *head = NULL, *next = NULL;
    LL_FOREACH_SAFE(runs->prefixes->heads, head, next) {
        free(head);
    }
    index_free(&runs->prefixes->by_prefix);
    free(runs->prefixes);
}

void prefixes_configure(Runs *runs) {
    runs->prefixes->stale = runs->prefixes->busy = true;
}

bool prefixes_have_work(const Runs *runs) {
    return runs->prefixes->busy && store_room(runs->store) == STORE_ROOM_ENOUGH;
}

static PrefixHead *find_head(const Runs *runs, Str prefix) {
    return (PrefixHead *)index_get(&runs->prefixes->by_prefix, prefix);
}

/* The next head whose prefix starts name and is longer than *len. */
static PrefixHead *next_over(const Runs *runs, Str name, size_t *len) {
    PrefixHead *head = NULL;
    while (!head && ++*len <= name.len && *len <= MAX_NAME_BYTES)
        if (runs->prefixes->has_length[*len])
            head = find_head(runs, (Str){name.data, *len});
    return head;
}

static Key entry_key(const PrefixHead *head, uint8_t list, uint64_t id) {
    Key key = list_key(head, list);
    key_add_u64(&key, id);
    return key;
}

static void set_entry(Runs *runs, PrefixHead *head, uint8_t list, uint64_t id, bool listed) {
    const Key key = entry_key(head, list, id);
    if (listed)
        store_put(runs->store, key_str(&key), STR(""));
    else
        store_delete(runs->store, key_str(&key));
    if (list == PREFIX_INSTANCES)
        return;
    head->counts[list] = listed ? head->counts[list] + 1 : head->counts[list] - 1;
    save_head(runs->store, head);
}

static void unlist_wherever(Runs *runs, uint8_t list, uint64_t id) {
    for (PrefixHead *head = runs->prefixes->heads; head; head = head->next) {
        const Key key = entry_key(head, list, id);
        Str value;
        if (store_get(runs->store, key_str(&key), &runs->arena, &value))
            set_entry(runs, head, list, id, false);
    }
}

void prefixes_note(Runs *runs, uint8_t list, Str name, uint64_t id, bool listed) {
    if (!runs->prefixes || !runs->prefixes->heads)
        return;
    if (!name.len && !listed)
        unlist_wherever(runs, list, id);
    size_t len = 0;
    for (PrefixHead *head; (head = next_over(runs, name, &len));)
        if (id <= head->filled[list == PREFIX_INSTANCES])
            set_entry(runs, head, list, id, listed);
}

static void follow_config(Runs *runs) {
    Prefixes *prefixes = runs->prefixes;
    const Value *listed = tokens_prefixes(runs->config);
    CLEANUP(index_free) Index wanted = {0};
    uint64_t serial = prefixes->heads ? prefixes->heads->serial : 0; /* the newest is first */
    for (size_t i = 0; i < value_count(listed); i++) {
        const Str prefix = value_str(value_at(listed, i));
        if (index_add(&wanted, prefix) && !find_head(runs, prefix))
            save_head(runs->store, add_head(prefixes, ++serial, prefix));
    }
    for (PrefixHead *head = prefixes->heads; head; head = head->next) {
        if (head->dropped || index_get(&wanted, str_of(head->prefix)))
            continue;
        head->dropped = true;
        save_head(runs->store, head);
    }
    index_heads(prefixes);
    prefixes->stale = false;
}

typedef struct {
    Runs *runs;
    bool instances;
    size_t count;
    uint64_t last;
} Filling;

static bool fill_with(void *context, Str key, Str value) {
    (void)value;
    Filling *filling = context;
    Runs *runs = filling->runs;
    const uint64_t id = filling->last = key_read_u64(key, key.len - sizeof(uint64_t));
    CLEANUP(arena_free) Arena arena = {0};
    RunRecord record = {0};
    Str name = STR("");
    if (filling->instances)
        name = instances_name_of(runs, id, &arena);
    else if (run_record_get(runs->store, id, true, &arena, &record))
        name = record.workflow;
    size_t len = 0;
    for (PrefixHead *head; (head = next_over(runs, name, &len));)
        if (id > head->filled[filling->instances])
            set_entry(runs, head, filling->instances ? PREFIX_INSTANCES : (uint8_t)record.state, id,
                      true);
    return ++filling->count < FILL_SLICE;
}

/* One pass serves all the prefixes that are behind. Gives whether there was any. */
static bool fill_some(Runs *runs, bool instances) {
    uint64_t from_id = FILLED;
    for (const PrefixHead *head = runs->prefixes->heads; head; head = head->next)
        if (!head->dropped && head->filled[instances] < from_id)
            from_id = head->filled[instances];
    if (from_id == FILLED)
        return false;
    const Key all = instances ? instances_list_key() : run_record_prefix(true);
    Key from = all;
    key_add_u64(&from, from_id + 1);
    Filling filling = {.runs = runs, .instances = instances};
    store_scan(runs->store, key_str(&all), key_str(&from), fill_with, &filling);
    const uint64_t reached = filling.count < FILL_SLICE ? FILLED : filling.last;
    for (PrefixHead *head = runs->prefixes->heads; head; head = head->next) {
        if (head->dropped || head->filled[instances] >= reached)
            continue;
        head->filled[instances] = reached;
        save_head(runs->store, head);
    }
    return true;
}

typedef struct {
    Store *store;
    size_t count, max;
    Key last;
} Emptying;

static bool delete_record(void *context, Str key, Str value) {
    (void)value;
    Emptying *emptying = context;
    store_delete(emptying->store, key);
    emptying->last.len = 0;
    key_add_bytes(&emptying->last, key.data, key.len);
    return ++emptying->count < emptying->max;
}

static bool empty_some(Runs *runs) {
    PrefixHead *head = NULL;
    LL_SEARCH_SCALAR(runs->prefixes->heads, head, dropped, true);
    if (!head)
        return false;
    Emptying emptying = {.store = runs->store, .max = EMPTY_SLICE};
    const Key entries = part_key(PART_ENTRY, head->serial), own = part_key(PART_HEAD, head->serial);
    store_scan(runs->store, key_str(&entries), key_str(&head->emptied), delete_record, &emptying);
    head->emptied = emptying.last;
    if (emptying.count < EMPTY_SLICE) {
        store_delete(runs->store, key_str(&own));
        LL_DELETE(runs->prefixes->heads, head);
        free(head);
    }
    return true;
}

void prefixes_work(Runs *runs) {
    if (!prefixes_have_work(runs))
        return;
    if (runs->prefixes->stale)
        follow_config(runs);
    const bool had_runs = fill_some(runs, false), had_instances = fill_some(runs, true);
    runs->prefixes->busy = had_runs || had_instances || empty_some(runs);
}

bool prefixes_list_key(const Runs *runs, const char *prefix, uint8_t list, Key *out) {
    const PrefixHead *head = prefix && *prefix ? find_head(runs, str_of(prefix)) : NULL;
    if (!head || head->filled[list == PREFIX_INSTANCES] != FILLED)
        return false;
    *out = list_key(head, list);
    return true;
}

void prefixes_count(const Runs *runs, const char *prefix, RunCounts *counts) {
    const PrefixHead *head = find_head(runs, str_of(prefix));
    for (RunState state = RUN_SUCCEEDED; head && state < RUN_STATE_COUNT; state++)
        counts->by_state[state] = head->counts[state];
}

static bool count_record(void *count, Str key, Str value) {
    (void)key, (void)value;
    ++*(uint64_t *)count;
    return true;
}

void prefixes_check(Store *store, bool mend, Findings *findings) {
    if (mend) {
        const Key all = part_key(0, 0);
        store_scan(store, key_str(&all), STR(""), delete_record,
                   &(Emptying){.store = store, .max = SIZE_MAX});
        store_commit(store);
        return;
    }
    Runs *runs = mem_alloc(sizeof *runs);
    runs->store = store;
    prefixes_load(runs);
    for (const PrefixHead *head = runs->prefixes->heads; head; head = head->next) {
        for (RunState state = RUN_SUCCEEDED; !head->dropped && state < RUN_STATE_COUNT; state++) {
            const Key list = list_key(head, (uint8_t)state);
            uint64_t count = 0;
            store_scan(store, key_str(&list), STR(""), count_record, &count);
            if (count != head->counts[state])
                findings_add(findings,
                             "%" PRIu64 " runs under \"%s\" are counted as %s, and %" PRIu64
                             " are listed",
                             head->counts[state], head->prefix, run_state_name(state), count);
        }
    }
    prefixes_free(runs);
    free(runs);
}
