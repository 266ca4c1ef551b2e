#include "coordinator/runs/archive.h"

#include "coordinator/runs/expiry.h"
#include "coordinator/runs/prefixes.h"
#include "coordinator/store/lineage.h"

typedef struct {
    uint64_t *ids;
    size_t count, max;
    uint64_t floor;
} Found;

static Key counts_key(void) {
    Key key = key_of(TABLE_RUN_META);
    key_add_byte(&key, 'c');
    return key;
}

static void read_counts(Runs *runs) {
    const Key key = counts_key();
    RecordReader reader = {0};
    if (!store_get(runs->store, key_str(&key), &runs->arena, &reader.rest))
        return;
    runs->counts.last_id = record_uint(&reader);
    runs->last_instance = record_uint(&reader);
    runs->counts.discarded = record_uint(&reader);
    for (int state = RUN_SUCCEEDED; state < RUN_STATE_COUNT; state++)
        runs->counts.by_state[state] = record_uint(&reader);
    if (reader.damaged)
        store_report_damage(runs->store, "the counts of runs");
}

void archive_load_counts(Runs *runs) {
    read_counts(runs);
    const uint64_t floor = lineage_load(runs->store).id_floor;
    runs->counts.id_floor = floor;
    if (runs->counts.last_id < floor)
        runs->counts.last_id = floor;
    if (runs->last_instance < floor)
        runs->last_instance = floor;
}

void archive_save_counts(Runs *runs) {
    CLEANUP(buf_free) Buf bytes = {0};
    record_add_uint(&bytes, runs->counts.last_id);
    record_add_uint(&bytes, runs->last_instance);
    record_add_uint(&bytes, runs->counts.discarded);
    for (int state = RUN_SUCCEEDED; state < RUN_STATE_COUNT; state++)
        record_add_uint(&bytes, runs->counts.by_state[state]);
    const Key key = counts_key();
    store_put(runs->store, key_str(&key), buf_str(&bytes));
}

/* name is a workflow's or a definition's, or empty for the index of all runs. */
static Key index_prefix(Str name, RunState state) {
    Key key = key_of(name.len ? TABLE_RUN_BY_WORKFLOW : TABLE_RUN_BY_STATE);
    if (name.len)
        key_add_u64(&key, hash_fast(name, 0));
    key_add_byte(&key, (uint8_t)state);
    return key;
}

static Key index_key(Str name, RunState state, uint64_t id) {
    Key key = index_prefix(name, state);
    key_add_u64(&key, id);
    return key;
}

static void set_indexed(Runs *runs, const RunRecord *record, bool indexed) {
    const Str names[] = {STR(""), record->workflow, record->definition};
    const size_t count = str_equal(record->workflow, record->definition) ? 2 : 3;
    for (size_t i = 0; i < count; i++) {
        const Key key = index_key(names[i], record->state, record->id);
        if (indexed)
            store_put(runs->store, key_str(&key), STR(""));
        else
            store_delete(runs->store, key_str(&key));
    }
    prefixes_note(runs, (uint8_t)record->state, record->workflow, record->id, indexed);
}

void archive_add(Runs *runs, const RunRecord *record, Now now) {
    set_indexed(runs, record, true);
    expiry_add(runs, EXPIRY_OF_RUNS, record->id, record->changed_ms, now);
    if (record->id < runs->run_floor[record->state])
        runs->run_floor[record->state] = record->id;
    runs->counts.by_state[record->state]++;
    archive_save_counts(runs);
}

static void unlist(Runs *runs, const RunRecord *record) {
    set_indexed(runs, record, false);
    run_record_delete(runs->store, record->id, true);
    runs->counts.by_state[record->state]--;
    archive_save_counts(runs);
}

void archive_remove(Runs *runs, const RunRecord *record) {
    expiry_remove(runs, EXPIRY_OF_RUNS, record->id, record->changed_ms);
    unlist(runs, record);
}

static bool has_key(Runs *runs, Key key) {
    Str value;
    return store_get(runs->store, key_str(&key), &runs->arena, &value);
}

bool archive_is_listed(Runs *runs, const RunRecord *record) {
    return has_key(runs, index_key(STR(""), record->state, record->id)) &&
           has_key(runs, index_key(record->workflow, record->state, record->id)) &&
           has_key(runs, index_key(record->definition, record->state, record->id)) &&
           has_key(runs, expiry_key(EXPIRY_OF_RUNS, record->id, record->changed_ms));
}

bool archive_drop_unreadable(Runs *runs, uint64_t id) {
    for (RunState state = RUN_SUCCEEDED; state < RUN_STATE_COUNT; state++) {
        if (has_key(runs, index_key(STR(""), state, id))) {
            run_payload_delete(runs->store, id);
            unlist(runs, &(RunRecord){.id = id, .state = state});
            return true;
        }
    }
    return false;
}

static uint64_t bytes_of(const RunRecord *record, const RunPayload *payload) {
    uint64_t bytes = payload->item.len + payload->feed.len + payload->claim.len;
    for (size_t i = 0; i < record->step_count; i++)
        bytes += record->steps[i]->result_size;
    return bytes;
}

/* After a reset, a later run may hold the same claim. Its record begins with the run's id. */
static void drop_claim(Runs *runs, Str key, uint64_t id) {
    RecordReader claim = {0};
    if (store_get(runs->store, key, &runs->arena, &claim.rest) && record_uint(&claim) == id)
        store_delete(runs->store, key);
}

void archive_expire(Runs *runs, uint64_t id, Now now) {
    (void)now;
    arena_reset(&runs->arena);
    RunRecord record;
    if (!run_record_get(runs->store, id, true, &runs->arena, &record))
        return;
    const RunPayload payload = run_payload_get(runs->store, id, &runs->arena);
    if (store_has_damaged_run(runs->store, id))
        return;
    store_note_freed(runs->store, bytes_of(&record, &payload));
    RecordReader claims = {.rest = payload.claim_keys};
    while (claims.rest.len > 0 && !claims.damaged)
        drop_claim(runs, record_str(&claims), id);
    run_attachments_clear(runs->store, &record);
    run_payload_delete(runs->store, id);
    unlist(runs, &record);
}

static bool collect(void *context, Str key, Str value) {
    (void)value;
    Found *found = context;
    found->ids[found->count++] = key_read_u64(key, key.len - sizeof(uint64_t));
    return found->count < found->max;
}

static void scan_up(Runs *runs, Key list, uint64_t from_id, Found *found) {
    Key from = list;
    key_add_u64(&from, from_id);
    store_scan(runs->store, key_str(&list), key_str(&from), collect, found);
}

static bool collect_to_floor(void *context, Str key, Str value) {
    const Found *found = context;
    return collect(context, key, value) && found->ids[found->count - 1] > found->floor;
}

static void scan_down(Runs *runs, Key list, uint64_t below_id, Found *found) {
    Key before = list;
    key_add_u64(&before, below_id);
    if (below_id > found->floor)
        store_scan_back(runs->store, key_str(&list), key_str(&before), collect_to_floor, found);
}

/* Clean-up leaves a stretch of deleted keys at the start of each index. It is crossed once. */
static uint64_t raise_floor(Runs *runs, RunState state) {
    Found first = {.ids = &runs->run_floor[state], .max = 1};
    scan_up(runs, index_prefix(STR(""), state), runs->run_floor[state], &first);
    return runs->run_floor[state];
}

size_t archive_list(Runs *runs, const RunQuery *query, RunState state, uint64_t *ids, size_t max) {
    if (runs->counts.by_state[state] == 0)
        return 0;
    Found found = {.max = max};
    found.ids = ids;
    Key list;
    if (query->workflow || !prefixes_list_key(runs, query->prefix, (uint8_t)state, &list))
        list = index_prefix(str_of(query->workflow), state);
    found.floor = raise_floor(runs, state);
    if (query->newest_first)
        scan_down(runs, list, query->after ? query->after : UINT64_MAX, &found);
    else
        scan_up(runs, list, query->after < found.floor ? found.floor : query->after + 1, &found);
    return found.count;
}
