/* What `why` can tell without the source: the last items that were filtered or too old, which are
 * kept in a ring, and the stored deferred items. */
#include "common/json/json.h"
#include "common/text/text.h"
#include "coordinator/gate/deferred.h"
#include "coordinator/gate/read.h"

enum { WHOLE_BYTES = KIB, MAX_BYTES = 2 * KIB, FIELD_BYTES = 200 };
/* Stored: the numbers never change. */
enum { WAS_FILTERED = 0, WAS_TOO_OLD = 1 };

static Key ring_key(uint64_t subscription, uint64_t number) {
    Key key = key_of(TABLE_PASSED_OVER);
    key_add_u64(&key, subscription);
    key_add_u64(&key, number % PASSED_OVER_KEPT);
    return key;
}

/* Enough to know a large item by: the start of each text, and the other fields that are small. */
static Str abridge(Str json, Arena *arena) {
    if (json.len <= WHOLE_BYTES)
        return json;
    const Value *item = json_parse_own(json, arena);
    Value *kept = value_map(arena);
    size_t bytes = 0;
    for (size_t i = 0; value_kind(item) == VALUE_MAP && i < item->count; i++) {
        Member member = item->members[i];
        if (value_kind(member.value) == VALUE_STRING)
            member.value = value_string(arena, text_cut_bytes(member.value->text, FIELD_BYTES));
        const size_t size = member.name.len + json_text(arena, member.value).len;
        if (size > 3 * FIELD_BYTES || bytes + size > MAX_BYTES)
            continue;
        value_add_member(arena, kept, member.name, member.value);
        bytes += size;
    }
    return json_text(arena, kept);
}

void passed_over_add(const Gate *gate, Verdict verdict, Str json) {
    if (store_room(gate->store) != STORE_ROOM_ENOUGH)
        return;
    SubscriptionState *subscription = gate->subscription;
    CLEANUP(arena_free) Arena arena = {0};
    CLEANUP(buf_free) Buf record = {0};
    record_add_uint(&record, verdict == VERDICT_TOO_OLD ? WAS_TOO_OLD : WAS_FILTERED);
    record_add_int(&record, gate->now.wall_ms);
    record_add_str(&record, abridge(json, &arena));
    const Key key = ring_key(subscription->number, subscription->passed_over++);
    store_put(gate->store, key_str(&key), buf_str(&record));
    subscription->dirty = true;
}

/* A filtered item whose count of comments has moved is no news, unless edits fire. */
bool passed_over_is_newly_filtered(const Gate *gate, GateRead *read, const Entry *entry) {
    return entry->verdict == VERDICT_FILTERED && !present_had_raw(read, entry->item.raw) &&
           (gate->spec->trigger->fire_on_edit || !entry->seen ||
            !present_had_key(read, &entry->seen->id));
}

static bool is_news(const Gate *gate, GateRead *read, const Entry *entry) {
    if (entry->item.json.len == 0 || entry->wants_run)
        return false;
    if (entry->verdict == VERDICT_TOO_OLD)
        return entry->is_unknown && !entry->is_renamed;
    return passed_over_is_newly_filtered(gate, read, entry);
}

/* A feed or page has its newest item first, and a table last. */
void passed_over_note_entries(const Gate *gate, GateRead *read) {
    if (!gate->subscription->has_read)
        return;
    const Entry *newest[PASSED_OVER_KEPT];
    size_t count = 0;
    for (size_t i = 0; i < read->count && count < COUNT_OF(newest); i++) {
        const Entry *entry = &read->entries[read->buffered ? i : read->count - 1 - i];
        if (is_news(gate, read, entry))
            newest[count++] = entry;
    }
    while (count-- > 0)
        passed_over_add(gate, newest[count]->verdict, newest[count]->item.json);
}

static bool recall_passed_over(Store *store, uint64_t subscription, uint64_t number, Arena *arena,
                               Recalled *out) {
    const Key key = ring_key(subscription, number);
    RecordReader reader = {0};
    bool damaged;
    if (!store_get_if_sound(store, key_str(&key), arena, &reader.rest, &damaged))
        return false;
    const bool too_old = record_uint(&reader) == WAS_TOO_OLD;
    out->verdict = too_old ? VERDICT_TOO_OLD : VERDICT_FILTERED;
    out->reason = too_old ? REASON_TOO_OLD : REASON_FILTERED;
    out->at_ms = record_int(&reader);
    out->json = record_str(&reader);
    return !reader.damaged;
}

/* A place below PASSED_OVER_KEPT counts back through the ring. The rest number deferred items. */
bool gate_recall(Store *store, const SubscriptionState *subscription, uint64_t *place, Arena *arena,
                 Recalled *out) {
    while (*place < PASSED_OVER_KEPT && *place < subscription->passed_over) {
        const uint64_t number = subscription->passed_over - ++*place;
        if (recall_passed_over(store, subscription->number, number, arena, out))
            return true;
    }
    if (*place < PASSED_OVER_KEPT + subscription->deferred_first)
        *place = PASSED_OVER_KEPT + subscription->deferred_first;
    while (*place < PASSED_OVER_KEPT + subscription->deferred_next) {
        const uint64_t number = (*place)++ - PASSED_OVER_KEPT;
        Deferred deferred;
        if (deferred_load(store, subscription->number, number, arena, &deferred)) {
            *out = (Recalled){VERDICT_DEFERRED, REASON_STORED, deferred.at_ms, deferred.item.json};
            return true;
        }
    }
    return false;
}
