#include "coordinator/runs/digest.h"

#include "common/base/log.h"
#include "common/json/json.h"
#include "coordinator/runs/by_time.h"
#include "coordinator/runs/queues.h"
#include "coordinator/runs/steps/scope.h"
#include "coordinator/store/losses.h"

#include <inttypes.h>

enum { MAX_DIGEST_BYTES = 512 * KIB };

bool digest_takes(Runs *runs, const WorkflowSpec *workflow, RunRecord *record,
                  const RunPayload *payload, Now now) {
    const DigestRule *rule = workflow->definition->digest;
    if (!rule || !rule->condition)
        return rule != NULL;
    RunContext context = {.runs = runs,
                          .workflow = workflow,
                          .record = record,
                          .payload = payload,
                          .arena = &runs->arena,
                          .now = now};
    const Scope scope = scope_of(&context, NULL);
    Error err;
    bool holds = false;
    if (template_test(rule->condition, &scope, &runs->arena, &holds, &err) < 0) {
        log_failure(LOG_LEVEL_WARN, workflow->name,
                    "an item runs alone, because the digest's `if` failed", &err);
        holds = false;
    }
    inputs_destroy(&context.inputs);
    return holds;
}

static int64_t due_ms(const Definition *definition, int64_t opened_ms) {
    const DigestRule *rule = definition->digest;
    if (rule->every_ms > 0)
        return opened_ms + rule->every_ms;
    if (rule->cron)
        return cron_next_ms(rule->cron, opened_ms);
    return timezone_next_ms(rule->zone, rule->at_minute, opened_ms);
}

static Str entry_json(const WorkflowSpec *workflow, const RunPayload *payload, Arena *arena) {
    const Value *item = json_parse_own(payload->item, arena);
    const Value *feed = payload->feed.len ? json_parse_own(payload->feed, arena) : NULL;
    Value *entry = value_map(arena);
    if (value_kind(item) != VALUE_MAP)
        value_set(arena, entry, "value", item);
    for (size_t i = 0; value_kind(item) == VALUE_MAP && i < item->count; i++)
        value_add_member(arena, entry, item->members[i].name, item->members[i].value);
    Value *source = scope_source(workflow, feed, arena);
    if (payload->is_delete || trigger_tracks_departures(workflow->trigger))
        value_set_text(arena, source, "op", scope_op(payload));
    value_set(arena, entry, "source", source);
    return json_text(arena, entry);
}

/* The claim covers every entry, so that digests which differ after a restore differ in their
 * delivery ids. Gives the number of entries that could be read. */
static uint64_t gather(Runs *runs, const RunRecord *record, Arena *arena, RunPayload *out) {
    CLEANUP(buf_free) Buf items = {0};
    CLEANUP(buf_free) Buf claims = {0};
    CLEANUP(buf_free) Buf claim_keys = {0};
    uint64_t count = 0;
    for (uint64_t number = 1; number <= record->attachments; number++) {
        RecordReader entry = {.rest = run_attachment_get(runs->store, record->id, number, arena)};
        const Str claim = record_str(&entry);
        const uint64_t subscription = record_uint(&entry);
        const Str keys = record_str(&entry);
        const Str json = record_str(&entry);
        if (entry.damaged)
            continue;
        record_add_str(&claims, claim);
        record_add_uint(&claims, subscription);
        buf_add_str(&claim_keys, keys);
        if (count++ > 0)
            buf_add_char(&items, ',');
        buf_add_str(&items, json);
    }
    char hex[SHA256_HEX_SIZE];
    const Sha256 hash = hash_sha256(buf_str(&claims));
    hash_hex(&hash, hex);
    *out = (RunPayload){.claim = arena_printf(arena, "digest:%s:%s", record->workflow.data, hex),
                        .item = arena_printf(arena, "{\"count\":%" PRIu64 ",\"items\":[%s]}", count,
                                             count ? items.data : ""),
                        .claim_keys = arena_copy(arena, buf_str(&claim_keys))};
    return count;
}

RunPayload digest_payload(Runs *runs, const RunRecord *record, Arena *arena) {
    RunPayload payload;
    gather(runs, record, arena, &payload);
    return payload;
}

void digest_drop_entry(Store *store, uint64_t run, uint64_t number) {
    run_attachment_put(store, run, number, STR(""));
}

void digest_mend(Runs *runs, const RunRecord *record, Now now) {
    CLEANUP(arena_free) Arena arena = {0};
    uint64_t lost = 0;
    for (uint64_t number = 1; number <= record->attachments; number++) {
        const Key key = run_attachment_key(record->id, number);
        Str entry;
        bool damaged;
        if (!store_get_if_sound(runs->store, key_str(&key), &arena, &entry, &damaged)) {
            digest_drop_entry(runs->store, record->id, number);
            lost++;
        }
    }
    store_forget_damaged_run(runs->store, record->id);
    if (lost == 0 || store_failure(runs->store))
        return;
    const Str what = arena_printf(
        &arena, "the digest in run %" PRIu64 " goes on without its damaged entries: %" PRIu64,
        record->id, lost);
    losses_add(runs->store, record->workflow.data, what.data, now);
}

void digest_seal(Runs *runs, RunRecord *record, Now now) {
    if (!record->gathering)
        return;
    RunPayload payload;
    const uint64_t count = gather(runs, record, &runs->arena, &payload);
    if (store_has_damaged_run(runs->store, record->id))
        digest_mend(runs, record, now);
    if (count > 0)
        run_payload_put(runs->store, record->id, &payload);
    else
        store_note_damaged_run(runs->store, record->id);
    run_attachments_clear(runs->store, record);
    record->gathering = false;
}

static void send_now(Runs *runs, RunRecord *record, Now now) {
    digest_seal(runs, record, now);
    queues_move(runs, record, RUN_PENDING, STR(""), now);
}

static bool is_full(const RunRecord *record, const DigestRule *rule) {
    return record->attachments >= rule->max || record->gathered_bytes >= MAX_DIGEST_BYTES;
}

void digest_reschedule(Runs *runs, RunRecord *record, const Definition *definition, Now now) {
    if (!definition->digest || is_full(record, definition->digest)) {
        send_now(runs, record, now);
        return;
    }
    record->edit_hash = definition->edit_hash;
    record->wake_ms = due_ms(definition, record->created_ms);
    queues_save(runs, record, now);
}

/* Gives the open digest if it has room for size more bytes, else a new one that is not saved. */
static RunRecord open_digest(Runs *runs, const Definition *definition, size_t size, Now now) {
    const Str name = str_of(definition->name);
    const Queue *queue = queues_find(runs, name);
    RunRecord record;
    if (queue && queue->gathering &&
        queues_load(runs, queue->gathering->id, &runs->arena, &record)) {
        if (record.gathered_bytes + size <= MAX_DIGEST_BYTES)
            return record;
        send_now(runs, &record, now);
    }
    return (RunRecord){.id = by_time_next_id(runs, now),
                       .state = RUN_WAITING,
                       .workflow = name,
                       .definition = name,
                       .digest = true,
                       .gathering = true,
                       .created_ms = now.wall_ms,
                       .wake_ms = due_ms(definition, now.wall_ms),
                       .edit_hash = definition->edit_hash};
}

uint64_t digest_add(Runs *runs, const WorkflowSpec *workflow, const RunPayload *payload, Now now) {
    const Str json = entry_json(workflow, payload, &runs->arena);
    RunRecord record = open_digest(runs, workflow->definition, json.len + 1, now);
    CLEANUP(buf_free) Buf entry = {0};
    record_add_str(&entry, payload->claim);
    record_add_uint(&entry, payload->subscription);
    record_add_str(&entry, payload->claim_keys);
    record_add_str(&entry, json);
    run_attachment_put(runs->store, record.id, ++record.attachments, buf_str(&entry));
    record.gathered_bytes += json.len + 1;
    store_require_sync(runs->store);
    if (is_full(&record, workflow->definition->digest))
        send_now(runs, &record, now);
    else if (record.attachments == 1)
        queues_save(runs, &record, now);
    else
        run_record_put(runs->store, &record); /* leaves its timer on the monotonic clock */
    return record.id;
}
