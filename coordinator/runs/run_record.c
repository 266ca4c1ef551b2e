#include "coordinator/runs/run_record.h"

/* Stored: the numbers never change. */
enum {
    FLAG_DIGEST = 1 << 0,
    FLAG_GATHERING = 1 << 1,
    FLAG_BAD_ITEM = 1 << 2,
    FLAG_UNSORTED = 1 << 3,
    FLAG_ORPHAN = 1 << 4,
    FLAG_CREATED_INSTANCE = 1 << 5,
};

static Str read_text(RecordReader *reader, Arena *arena) {
    const Str text = record_str(reader);
    return text.len ? arena_copy(arena, text) : STR("");
}

static unsigned read_enum(RecordReader *reader, unsigned count) {
    const uint64_t number = record_uint(reader);
    reader->damaged |= number >= count;
    return number < count ? (unsigned)number : 0;
}

static void encode_step(const StepState *step, Buf *out) {
    record_add_str(out, step->name);
    record_add_str(out, step->identity);
    record_add_uint(out, step->named);
    record_add_uint(out, step->type->number);
    record_add_uint(out, step->hash);
    record_add_uint(out, step->status);
    record_add_uint(out, step->phase);
    record_add_uint(out, step->attempts);
    record_add_uint(out, step->failures);
    record_add_int(out, step->until_ms);
    record_add_str(out, step->error);
    record_add_str(out, step->tolerated);
    record_add_uint(out, step->result);
    record_add_uint(out, step->result_size);
    record_add_uint(out, step->list);
    record_add_uint(out, step->count);
    record_add_uint(out, step->position);
}

static void decode_step(RecordReader *reader, Arena *arena, RunRecord *record) {
    StepState *step = run_record_add_step(record, read_text(reader, arena), arena);
    step->identity = read_text(reader, arena);
    step->named = record_uint(reader) != 0;
    step->type = step_type_of(record_uint(reader));
    reader->damaged |= !step->type;
    step->hash = record_uint(reader);
    step->status = (StepStatus)read_enum(reader, STEP_STATUS_COUNT);
    step->phase = (StepPhase)read_enum(reader, PHASE_COUNT);
    step->attempts = record_uint(reader);
    step->failures = record_uint(reader);
    step->until_ms = record_int(reader);
    step->error = read_text(reader, arena);
    step->tolerated = read_text(reader, arena);
    step->result = record_uint(reader);
    step->result_size = record_uint(reader);
    step->list = record_uint(reader);
    step->count = record_uint(reader);
    step->position = record_uint(reader);
}

static void encode_place(PartPlace place, Buf *out) {
    record_add_uint(out, place.number);
    record_add_uint(out, place.line);
    record_add_uint(out, place.byte);
}

static void decode_place(RecordReader *reader, PartPlace *out) {
    out->number = record_added_uint(reader, 0);
    out->line = record_added_uint(reader, 0);
    out->byte = record_added_uint(reader, 0);
}

static void encode_added(const StepState *step, Buf *out) {
    CLEANUP(buf_free) Buf added = {0};
    encode_place(step->part, &added);
    encode_place(step->next_part, &added);
    record_add_str(&added, step->history);
    record_add_str(out, buf_str(&added));
}

static void decode_added(RecordReader *reader, Arena *arena, StepState *step) {
    RecordReader added = record_added_part(reader);
    decode_place(&added, &step->part);
    decode_place(&added, &step->next_part);
    step->history = arena_copy(arena, record_added_str(&added));
    reader->damaged |= added.damaged;
}

static uint64_t flags_of(const RunRecord *record) {
    return (record->digest ? FLAG_DIGEST : 0U) | (record->gathering ? FLAG_GATHERING : 0U) |
           (record->bad_item ? FLAG_BAD_ITEM : 0U) | (record->unsorted ? FLAG_UNSORTED : 0U) |
           (record->orphan ? FLAG_ORPHAN : 0U) |
           (record->created_instance ? FLAG_CREATED_INSTANCE : 0U);
}

static void set_flags(RunRecord *record, uint64_t flags) {
    record->digest = flags & FLAG_DIGEST;
    record->gathering = flags & FLAG_GATHERING;
    record->bad_item = flags & FLAG_BAD_ITEM;
    record->unsorted = flags & FLAG_UNSORTED;
    record->orphan = flags & FLAG_ORPHAN;
    record->created_instance = flags & FLAG_CREATED_INSTANCE;
}

void run_record_encode(const RunRecord *record, Buf *out) {
    record_add_uint(out, record->state == RUN_RUNNING ? RUN_PENDING : record->state);
    record_add_str(out, record->workflow);
    record_add_str(out, record->definition);
    record_add_uint(out, flags_of(record));
    record_add_uint(out, record->instance);
    record_add_int(out, record->created_ms);
    record_add_int(out, record->changed_ms);
    record_add_int(out, record->wake_ms);
    record_add_uint(out, record->replay);
    record_add_uint(out, record->attachments);
    record_add_uint(out, record->gathered_bytes);
    record_add_str(out, record->reason);
    record_add_str(out, record->hint);
    record_add_uint(out, record->edit_hash);
    record_add_uint(out, record->moves);
    record_add_str(out, record->layout);
    record_add_uint(out, record->step_count);
    for (size_t i = 0; i < record->step_count; i++)
        encode_step(record->steps[i], out);
    /* The part for each step's added fields; see record.h. The run's own come after these. */
    for (size_t i = 0; i < record->step_count; i++)
        encode_added(record->steps[i], out);
    lane_place_encode(&record->place, out);
}

bool run_record_decode(uint64_t id, Str bytes, Arena *arena, RunRecord *out) {
    RecordReader reader = {.rest = bytes};
    *out = (RunRecord){.id = id};
    out->state = (RunState)read_enum(&reader, RUN_STATE_COUNT);
    out->workflow = read_text(&reader, arena);
    out->definition = read_text(&reader, arena);
    set_flags(out, record_uint(&reader));
    out->instance = record_uint(&reader);
    out->created_ms = record_int(&reader);
    out->changed_ms = record_int(&reader);
    out->wake_ms = record_int(&reader);
    out->replay = record_uint(&reader);
    out->attachments = record_uint(&reader);
    out->gathered_bytes = record_uint(&reader);
    out->reason = read_text(&reader, arena);
    out->hint = read_text(&reader, arena);
    out->edit_hash = record_uint(&reader);
    out->moves = record_uint(&reader);
    out->layout = read_text(&reader, arena);
    for (uint64_t left = record_uint(&reader); left > 0 && !reader.damaged; left--)
        decode_step(&reader, arena, out);
    for (size_t i = 0; i < out->step_count; i++)
        decode_added(&reader, arena, out->steps[i]);
    out->place = lane_place_decode(&reader, arena);
    return !reader.damaged;
}

Key run_record_prefix(bool finished) {
    Key key = key_of(TABLE_RUN);
    key_add_byte(&key, finished);
    return key;
}

static Key record_key(uint64_t id, bool finished) {
    Key key = run_record_prefix(finished);
    key_add_u64(&key, id);
    return key;
}

void run_record_put(Store *store, const RunRecord *record) {
    CLEANUP(buf_free) Buf bytes = {0};
    run_record_encode(record, &bytes);
    const Key key = record_key(record->id, run_is_finished(record->state));
    store_put(store, key_str(&key), buf_str(&bytes));
}

bool run_record_get(Store *store, uint64_t id, bool finished, Arena *arena, RunRecord *out) {
    const Key key = record_key(id, finished);
    Str bytes;
    bool damaged;
    if (!store_get_if_sound(store, key_str(&key), arena, &bytes, &damaged) && !damaged)
        return false;
    if (!damaged && run_record_decode(id, bytes, arena, out))
        return true;
    if (finished)
        store_note_damaged_run(store, id);
    else
        store_report_damage(store, "a run");
    return false;
}

void run_record_delete(Store *store, uint64_t id, bool finished) {
    const Key key = record_key(id, finished);
    store_delete(store, key_str(&key));
}

/* Steps are mostly looked up in the order they were added, so the search goes on from the last. */
StepState *run_record_find_step(RunRecord *record, Str name) {
    for (size_t i = 0; i < record->step_count; i++) {
        const size_t index = (record->last_found + i) % record->step_count;
        if (str_equal(record->steps[index]->name, name)) {
            record->last_found = index;
            return record->steps[index];
        }
    }
    return NULL;
}

StepState *run_record_add_step(RunRecord *record, Str name, Arena *arena) {
    if (record->step_count == record->step_capacity) {
        record->step_capacity = 2 * record->step_capacity + 4;
        StepState **steps = arena_alloc(arena, record->step_capacity * sizeof(StepState *));
        for (size_t i = 0; i < record->step_count; i++)
            steps[i] = record->steps[i];
        record->steps = steps;
    }
    StepState *step = arena_alloc(arena, sizeof *step);
    step->name = name;
    record->steps[record->step_count++] = step;
    return step;
}

void run_record_remove_step(RunRecord *record, const StepState *step) {
    size_t kept = 0;
    for (size_t i = 0; i < record->step_count; i++)
        if (record->steps[i] != step)
            record->steps[kept++] = record->steps[i];
    record->step_count = kept;
}

Key run_attachment_key(uint64_t id, uint64_t number) {
    Key key = key_of(TABLE_PAYLOAD);
    key_add_u64(&key, id);
    key_add_u64(&key, number);
    return key;
}

void run_attachment_put(Store *store, uint64_t id, uint64_t number, Str bytes) {
    const Key key = run_attachment_key(id, number);
    store_put(store, key_str(&key), bytes);
}

Str run_attachment_get(Store *store, uint64_t id, uint64_t number, Arena *arena) {
    const Key key = run_attachment_key(id, number);
    Str bytes;
    bool damaged;
    if (store_get_if_sound(store, key_str(&key), arena, &bytes, &damaged))
        return bytes;
    store_note_damaged_run(store, id);
    return STR("null");
}

void run_attachment_delete(Store *store, uint64_t id, uint64_t number) {
    const Key key = run_attachment_key(id, number);
    store_delete(store, key_str(&key));
}

void run_attachments_clear(Store *store, RunRecord *record) {
    for (; record->attachments > 0; record->attachments--)
        run_attachment_delete(store, record->id, record->attachments);
}

void run_payload_put(Store *store, uint64_t id, const RunPayload *payload) {
    CLEANUP(buf_free) Buf bytes = {0};
    buf_reserve(&bytes, payload->item.len + payload->feed.len + KIB / 2);
    record_add_str(&bytes, payload->claim);
    record_add_uint(&bytes, payload->subscription);
    record_add_str(&bytes, payload->item);
    record_add_str(&bytes, payload->fingerprint);
    record_add_str(&bytes, payload->previous_fingerprint);
    record_add_str(&bytes, payload->feed);
    record_add_str(&bytes, payload->url);
    record_add_str(&bytes, payload->instance_id);
    record_add_str(&bytes, payload->claim_keys);
    record_add_uint(&bytes, payload->is_delete);
    run_attachment_put(store, id, 0, buf_str(&bytes));
}

RunPayload run_payload_get(Store *store, uint64_t id, Arena *arena) {
    RecordReader reader = {.rest = run_attachment_get(store, id, 0, arena)};
    RunPayload payload;
    payload.claim = record_str(&reader);
    payload.subscription = record_uint(&reader);
    payload.item = record_str(&reader);
    payload.fingerprint = record_str(&reader);
    payload.previous_fingerprint = record_str(&reader);
    payload.feed = record_str(&reader);
    payload.url = record_str(&reader);
    payload.instance_id = record_str(&reader);
    payload.claim_keys = record_str(&reader);
    payload.is_delete = record_added_uint(&reader, 0) != 0;
    if (!reader.damaged)
        return payload;
    store_note_damaged_run(store, id);
    return (RunPayload){.item = STR("null")};
}

void run_payload_delete(Store *store, uint64_t id) {
    run_attachment_delete(store, id, 0);
}
