/* What may have slipped by: a deferred item that could not be stored and has left the source, and a
 * feed that has turned over between two polls. */
#include "coordinator/gate/read.h"
#include "proto/types/mode_type.h"

#include <endian.h>

enum { GAP_MIN_ITEMS = 10 };
enum { AWAITED = 1, MET = 2 }; /* in GateRead.awaited */

uint64_t missed_mark(const Gate *gate, const Entry *entry) {
    return hash_mix(hash_short(&entry->item.key),
                    gate->spec->trigger->fire_on_edit ? entry->version : 0);
}

void missed_await(GateRead *read, uint64_t mark) {
    buf_add(&read->unstored, &(uint64_t){htole64(mark)}, sizeof mark);
    read->counts.unstored++;
}

static uint64_t mark_at(Str list, size_t at) {
    uint64_t mark;
    memcpy(&mark, list.data + at, sizeof mark);
    return le64toh(mark);
}

static Str load_list(const Gate *gate, Arena *arena) {
    const Key key = list_key(gate, LIST_UNSTORED);
    Str list = {0};
    if (gate->subscription->unstored > 0)
        store_get(gate->store, key_str(&key), arena, &list);
    return list;
}

void missed_meet(const Gate *gate, GateRead *read, uint64_t mark) {
    if (gate->subscription->unstored == 0 || read->explain)
        return;
    if (read->awaited.used == 0) {
        CLEANUP(arena_free) Arena arena = {0};
        const Str list = load_list(gate, &arena);
        for (size_t at = 0; at + sizeof mark <= list.len; at += sizeof mark)
            counter_map_set(&read->awaited, mark_at(list, at), AWAITED);
    }
    if (counter_map_get(&read->awaited, mark))
        counter_map_set(&read->awaited, mark, MET);
}

void missed_meet_entries(const Gate *gate, GateRead *read) {
    for (size_t i = 0; i < read->count && gate->subscription->unstored > 0; i++)
        if (!read->entries[i].wants_run)
            missed_meet(gate, read, missed_mark(gate, &read->entries[i]));
}

/* Whether items have the keys that the last read gave them. */
static bool is_comparable(const GateRead *read) {
    return !read->after_edit && !read->rekeyed && !read->converts;
}

void missed_finish(const Gate *gate, GateRead *read) {
    SubscriptionState *subscription = gate->subscription;
    if (subscription->unstored == 0 && read->unstored.len == 0)
        return;
    CLEANUP(arena_free) Arena arena = {0};
    const Str before = load_list(gate, &arena);
    const bool saw_all = read->complete && !read->counts.cut_short && !read->resumed;
    for (size_t at = 0; at + sizeof(uint64_t) <= before.len; at += sizeof(uint64_t)) {
        if (counter_map_get(&read->awaited, mark_at(before, at)) == MET)
            continue;
        if (!saw_all)
            buf_add(&read->unstored, before.data + at, sizeof(uint64_t));
        else if (is_comparable(read) && !read->columns)
            read->counts.missed++;
    }
    if (str_equal(buf_str(&read->unstored), before))
        return;
    const Key key = list_key(gate, LIST_UNSTORED);
    if (read->unstored.len > 0)
        store_put(gate->store, key_str(&key), buf_str(&read->unstored));
    else
        store_delete(gate->store, key_str(&key));
    store_require_sync(gate->store);
    subscription->unstored = read->unstored.len / sizeof(uint64_t);
    subscription->dirty = true;
}

bool missed_is_feed(const Trigger *trigger) {
    const ModeType *mode = mode_type_of(trigger->options);
    return mode ? mode_type_has(mode, MODE_FEED_ITEMS) : trigger->kind == TRIGGER_RSS;
}

void missed_find_gap(const Gate *gate, GateRead *read) {
    const Trigger *trigger = gate->spec->trigger;
    if (read->was_present.len == 0 || !is_comparable(read) || trigger->changed || read->resumed ||
        read->counts.cut_short)
        return;
    bool shares = read->matched.len > 0, has_news = false;
    for (const Entry *entry = read->entries; entry < read->entries + read->count; entry++) {
        shares = shares || entry->is_renamed || present_had_raw(read, entry->item.raw) ||
                 (entry->seen && present_had_key(read, &entry->seen->id));
        /* A cache that answers with a much older copy has no news. */
        has_news |= entry->verdict == VERDICT_FILTERED || !entry->seen || entry->is_unknown;
    }
    read->counts.overlaps = shares && has_news;
    read->counts.gap = !shares && has_news && read->count >= GAP_MIN_ITEMS &&
                       missed_is_feed(trigger) && !gate->spec->poll_values;
}
