/* Is an item new? */
#include "coordinator/gate/read.h"

static uint64_t version_hash(const Seen *seen, uint64_t version) {
    return hash_mix(seen_hash(&seen->id), version);
}

void decide_note_stale(GateRead *read, const Seen *seen) {
    if (counter_map_add(&read->noted, seen_hash(&seen->id)) == 1)
        buf_add(&read->stale, &seen->id, sizeof seen->id);
}

/* Where no key has ever been shared, a key's new data replaces the old in the same batch, so that
 * A, B, A fires three times even if the read of B is cut short. In case this read turns out to be
 * the first that shares a key, it keeps in mind what it replaced. */
void decide_drop_versions(GateRead *read, Seen *seen) {
    for (uint32_t i = 0; i < seen->version_count; i++)
        counter_map_add(&read->replaced, version_hash(seen, seen->versions[i]));
    seen->dirty |= seen->version_count > 0;
    seen->version_count = 0;
}

void decide_remember(const Gate *gate, GateRead *read, const Entry *entry) {
    Seen *seen = entry->seen;
    const Item *item = &entry->item;
    if (!seen || seen->split)
        return;
    read->keys_remembered += !seen->exists;
    seen->dirty |= !seen->exists;
    seen->exists = true;
    departures_keep_item(gate, read, entry);
    if (gate->spec->trigger->fire_on_edit && !seen_has_version(seen, entry->version)) {
        if (entry->replaces && !gate->subscription->shares_keys)
            decide_drop_versions(read, seen);
        else if (seen->version_count > 0)
            decide_note_stale(read, seen);
        seen_add_version(seen, &read->arena, entry->version);
    } else if (seen->has_fingerprint &&
               (!entry->replaces || seen->version_count > 1 ||
                memcmp(&seen->fingerprint, &item->fingerprint, SHA256_SIZE) == 0)) {
        return;
    }
    if (item->flags & ITEM_OWN_KEY) {
        seen->has_fingerprint = seen->dirty = true;
        seen_describe(seen, item);
    }
}

void decide_known(const Gate *gate, GateRead *read, Entry *entry, const char *reason) {
    entry->wants_run = false;
    entry->reason = reason;
    decide_remember(gate, read, entry);
}

size_t decide_count_wanting(const GateRead *read) {
    size_t count = 0;
    for (size_t i = 0; i < read->count; i++)
        count += read->entries[i].wants_run;
    return count;
}

static void mark_present(const Gate *gate, Seen *seen) {
    const bool is_back = seen->exists && seen->out_ms != 0;
    seen->dirty |= is_back || seen->held_out;
    seen->held_out = false;
    seen->returned |= is_back && trigger_tracks_departures(gate->spec->trigger);
    seen->out_ms = 0;
}

/* Notes that the entry's key is in the source. Gives whether this read has met the key before. */
static bool meet_key(const Gate *gate, GateRead *read, Entry *entry) {
    Seen *seen = entry->seen;
    const bool again = counter_map_add(&read->keys, seen_hash(&seen->id)) > 1;
    entry->replaces = !again;
    read->keys_remembered += !again && seen->exists && !seen->split;
    mark_present(gate, seen);
    if (!gate->spec->trigger->fire_on_edit)
        return again;
    if (again && !gate->subscription->shares_keys)
        gate->subscription->shares_keys = gate->subscription->dirty = true;
    if (seen->version_count > 1)
        decide_note_stale(read, seen);
    return again;
}

/* A key whose item now fails `where` no longer has the data that it had. */
static void decide_filtered(const Gate *gate, GateRead *read, Entry *entry) {
    entry->verdict = VERDICT_FILTERED;
    entry->reason = REASON_FILTERED;
    if (!entry->seen)
        return;
    if (!gate->spec->trigger->fire_on_edit) {
        /* Counted apart, so that it does not hide a passing item with the same key. */
        mark_present(gate, entry->seen);
        read->keys_remembered +=
            counter_map_add(&read->keys, ~seen_hash(&entry->seen->id)) == 1 && entry->seen->exists;
        return;
    }
    meet_key(gate, read, entry);
    if (!gate->subscription->shares_keys)
        decide_drop_versions(read, entry->seen);
    else if (entry->seen->version_count > 0)
        decide_note_stale(read, entry->seen);
}

/* Whether an earlier item of this read stands for this one. */
static bool is_repeat(const Gate *gate, GateRead *read, Entry *entry) {
    const Trigger *trigger = gate->spec->trigger;
    const bool key_again = meet_key(gate, read, entry);
    if (!trigger->fire_on_edit)
        return key_again;
    /* The first of identical rows was counted when the repeats were numbered. */
    if (trigger->kind == TRIGGER_POLLING && entry->version == hash_short(&entry->item.fingerprint))
        return false;
    return counter_map_add(&read->versions, version_hash(entry->seen, entry->version)) > 1;
}

bool decide_has_version(const GateRead *read, const Seen *seen, uint64_t version) {
    return seen_has_version(seen, version) ||
           counter_map_get(&read->replaced, version_hash(seen, version));
}

static bool is_known(const Gate *gate, const GateRead *read, const Entry *entry) {
    const Seen *seen = entry->seen;
    if (!seen || !seen->exists || (seen->returned && gate->spec->trigger->fire_on_return))
        return false;
    if (!gate->spec->trigger->fire_on_edit || decide_has_version(read, seen, entry->version))
        return true;
    /* A key that was remembered under `on_edit: ignore` has no versions yet. */
    return gate->subscription->has_read && !gate->subscription->has_versions &&
           seen->version_count == 0 &&
           (!seen->has_fingerprint ||
            memcmp(&seen->fingerprint, &entry->item.fingerprint, SHA256_SIZE) == 0);
}

/* Whether a known key now has another title, link and date. That is hardly an edit. */
static bool is_reused(const Gate *gate, const Entry *entry) {
    const uint64_t was = entry->seen->parts, now = entry->item.parts;
    int differing = 0;
    for (int part = 0; part < ITEM_PART_COUNT && was && now; part++) {
        const uint64_t mask = ((UINT64_C(1) << ITEM_PART_BITS) - 1) << (part * ITEM_PART_BITS);
        if ((was & mask) != (now & mask))
            differing++;
        else if (was & mask)
            return false;
    }
    return differing >= 2 && !gate->spec->trigger->fire_on_edit;
}

static void decide_passed(const Gate *gate, GateRead *read, Entry *entry) {
    const Item *item = &entry->item;
    read->counts.missing_keys += (item->flags & ITEM_KEY_MISSING) != 0;
    entry->verdict = VERDICT_KNOWN;
    if (entry->seen && is_repeat(gate, read, entry)) {
        entry->reason = "an earlier item of this response has its key";
        return;
    }
    const bool known = is_known(gate, read, entry);
    const bool too_old = boundary_excludes(gate, item);
    entry->is_unknown = entry->seen && !entry->seen->exists;
    /* An old item is remembered too, but its age is why it never fired. */
    if (known && !too_old) {
        const bool reused = is_reused(gate, entry);
        read->counts.reused_keys += reused;
        entry->reason = reused
                            ? "its key has been seen before, on another item; see `on_edit: fire`"
                            : "it has been seen before";
    } else if (read->baseline) {
        entry->verdict = VERDICT_BASELINE;
        entry->reason = "the first read only records what is there";
    } else if (too_old) {
        entry->verdict = VERDICT_TOO_OLD;
        entry->reason = REASON_TOO_OLD;
    } else {
        entry->wants_run = true;
        return;
    }
    read->counts.unfired_errors += !known && item->error.len > 0;
    decide_remember(gate, read, entry);
}

void decide_entries(const Gate *gate, GateRead *read) {
    for (Entry *entry = read->entries; entry < read->entries + read->count; entry++) {
        if (entry->wants_run)
            continue;
        boundary_note(gate, &entry->item);
        if (entry->item.flags & ITEM_FILTERED)
            decide_filtered(gate, read, entry);
        else
            decide_passed(gate, read, entry);
        if (gate->spec->trigger->max_every_ms)
            arrivals_note(gate, read, entry);
    }
}

void decide_prune(const Gate *gate, GateRead *read) {
    const size_t count = read->stale.len / sizeof(SeenId);
    Seen **stale = arena_alloc(&read->arena, count * sizeof(Seen *));
    seen_load_many(gate, &read->cache, (const SeenId *)read->stale.data, count, stale);
    for (size_t i = 0; i < count; i++) {
        Seen *seen = stale[i];
        uint32_t kept = 0;
        for (uint32_t n = 0; n < seen->version_count; n++)
            if (counter_map_get(&read->versions, version_hash(seen, seen->versions[n])))
                seen->versions[kept++] = seen->versions[n];
        seen->dirty |= kept != seen->version_count;
        seen->version_count = kept;
    }
}
