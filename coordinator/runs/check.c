#include "coordinator/runs/check.h"

#include "coordinator/runs/archive.h"
#include "coordinator/runs/digest.h"
#include "coordinator/runs/prefixes.h"

#include <inttypes.h>

typedef struct {
    Runs runs; /* just enough of one for the archive */
    Store *original;
    Findings *findings;
    uint64_t finished[RUN_STATE_COUNT];
    uint64_t last_orphan;
} RunCheck;

static uint64_t id_of(Str key) {
    return key_read_u64(key, key.len - sizeof(uint64_t));
}

static void mend_by_deleting(RunCheck *check, Str key) {
    if (check->original) {
        store_delete(check->runs.store, key);
        store_commit(check->runs.store);
    }
}

/* A walk over the original can step over a sound record that lies between two damaged ones. */
static bool has_data(RunCheck *check, uint64_t id, uint64_t number) {
    const Key key = run_attachment_key(id, number);
    Str data;
    bool damaged;
    if (store_get_if_sound(check->runs.store, key_str(&key), &check->runs.arena, &data, &damaged))
        return true;
    if (!check->original ||
        !store_get_if_sound(check->original, key_str(&key), &check->runs.arena, &data, &damaged))
        return false;
    store_put(check->runs.store, key_str(&key), data);
    return true;
}

/* A digest can do without some of its entries. Gives whether it has any. */
static bool check_entries(RunCheck *check, const RunRecord *record) {
    uint64_t lost = 0;
    for (uint64_t entry = 1; entry <= record->attachments; entry++) {
        if (has_data(check, record->id, entry))
            continue;
        lost++;
        if (check->original)
            digest_drop_entry(check->runs.store, record->id, entry);
    }
    if (lost > 0 && lost < record->attachments)
        findings_add(check->findings,
                     "entries of the digest in run %" PRIu64
                     " of %s are damaged or missing: %" PRIu64,
                     record->id, record->workflow.data, lost);
    return lost < record->attachments;
}

static bool is_whole(RunCheck *check, const RunRecord *record) {
    for (uint64_t number = 1; check->original && number <= record->attachments; number++)
        has_data(check, record->id, number);
    bool whole = record->gathering ? check_entries(check, record) : has_data(check, record->id, 0);
    for (size_t i = 0; i < record->step_count; i++)
        whole &= !record->steps[i]->result || has_data(check, record->id, record->steps[i]->result);
    return whole;
}

static bool has_record(RunCheck *check, uint64_t id, bool finished, RunRecord *out) {
    return run_record_get(check->runs.store, id, finished, &check->runs.arena, out);
}

static void check_listing(RunCheck *check, const RunRecord *record) {
    check->finished[record->state]++;
    if (check->original)
        archive_add(&check->runs, record, (Now){0});
    else if (!archive_is_listed(&check->runs, record))
        findings_add(check->findings, "run %" PRIu64 " is missing from an index", record->id);
}

static bool check_run(void *context, Str key, Str value) {
    RunCheck *check = context;
    Runs *runs = &check->runs;
    const uint64_t id = id_of(key);
    const bool finished = key.data[1];
    RunRecord record, twin;
    arena_reset(&runs->arena);
    if (!run_record_decode(id, value, &runs->arena, &record) ||
        run_is_finished(record.state) != finished) {
        findings_add(check->findings, "run %" PRIu64 " cannot be read", id);
        mend_by_deleting(check, key);
    } else if (!finished && has_record(check, id, true, &twin)) {
        if (!check->original)
            findings_add(check->findings, "run %" PRIu64 " is both finished and unfinished", id);
        mend_by_deleting(check, key);
    } else if (!is_whole(check, &record)) {
        findings_add(check->findings,
                     "the data of run %" PRIu64 " of %s (%s) is damaged or missing", id,
                     record.workflow.data, run_state_name(record.state));
        check->finished[record.state] += finished && !check->original;
        if (check->original) {
            run_attachments_clear(runs->store, &record);
            run_payload_delete(runs->store, id);
        }
        mend_by_deleting(check, key);
    } else {
        check->findings->runs++;
        if (finished)
            check_listing(check, &record);
        if (id > runs->counts.last_id)
            runs->counts.last_id = id;
        store_commit(runs->store);
    }
    return true;
}

static bool check_index_entry(void *context, Str key, Str value) {
    (void)value;
    RunCheck *check = context;
    const uint8_t state = (uint8_t)key.data[key.len - sizeof(uint64_t) - 1];
    RunRecord record;
    arena_reset(&check->runs.arena);
    if (has_record(check, id_of(key), true, &record) && record.state == state)
        return true;
    if (!check->original)
        findings_add(check->findings, "an index lists run %" PRIu64 ", which is not there",
                     id_of(key));
    mend_by_deleting(check, key);
    return true;
}

static bool check_data(void *context, Str key, Str value) {
    (void)value;
    RunCheck *check = context;
    const uint64_t id = key_read_u64(key, 1);
    RunRecord record;
    arena_reset(&check->runs.arena);
    if (has_record(check, id, true, &record) || has_record(check, id, false, &record))
        return true;
    if (id != check->last_orphan)
        findings_add(check->findings, "run %" PRIu64 " has its data, but its record is missing",
                     id);
    check->last_orphan = id;
    mend_by_deleting(check, key);
    return true;
}

static void scan_table(RunCheck *check, Table table, StoreVisitFn *visit) {
    const Key prefix = key_of(table);
    store_scan(check->runs.store, key_str(&prefix), STR(""), visit, check);
}

static void check_counts(RunCheck *check) {
    Runs *runs = &check->runs;
    for (RunState state = RUN_SUCCEEDED; state < RUN_STATE_COUNT; state++) {
        if (!check->original && runs->counts.by_state[state] != check->finished[state])
            findings_add(check->findings, "%" PRIu64 " runs are counted as %s, and %" PRIu64 " are",
                         runs->counts.by_state[state], run_state_name(state),
                         check->finished[state]);
        runs->counts.by_state[state] = check->finished[state];
    }
    if (check->original)
        archive_save_counts(runs);
    store_commit(runs->store);
}

void runs_check(Store *store, Store *original, Findings *findings) {
    static const Config no_config;
    RunCheck check = {
        .runs = {.store = store, .config = &no_config}, .original = original, .findings = findings};
    archive_load_counts(&check.runs);
    scan_table(&check, TABLE_RUN, check_run);
    /* After a read has failed, the rest would only report its echoes. */
    if (!store_failure(store)) {
        scan_table(&check, TABLE_RUN_BY_STATE, check_index_entry);
        scan_table(&check, TABLE_RUN_BY_WORKFLOW, check_index_entry);
        scan_table(&check, TABLE_PAYLOAD, check_data);
        check_counts(&check);
        prefixes_check(store, original != NULL, findings);
    }
    arena_free(&check.runs.arena);
}
