#include "coordinator/gate/claim.h"

#include "coordinator/gate/read.h"

#include <inttypes.h>

bool claim_is_numbered(const Trigger *trigger) {
    return trigger->fire_on_edit || trigger->fire_always || trigger_tracks_departures(trigger);
}

bool claim_may_outlast_key(const Gate *gate) {
    const Trigger *trigger = gate->spec->trigger;
    return !claim_is_numbered(trigger) &&
           (gate->subscription->swept_ms != 0 || trigger->dedupe_group);
}

/* With a NULL item_key, the key of a group's revision. */
static Key claim_key(const Gate *gate, const Sha256 *item_key) {
    const char *group = gate->spec->trigger->dedupe_group;
    Key key = key_of(TABLE_CLAIM);
    if (group) {
        const Sha256 name = hash_sha256(str_of(group));
        key_add_u64(&key, hash_short(&name));
    } else {
        key_add_u64(&key, gate->subscription->number);
    }
    if (item_key)
        key_add_bytes(&key, item_key->bytes, SHA256_SIZE);
    return key;
}

uint32_t claim_group_revision(const Gate *gate) {
    if (!gate->spec->trigger->dedupe_group)
        return 0;
    CLEANUP(arena_free) Arena arena = {0};
    const Key key = claim_key(gate, NULL);
    RecordReader reader = {0};
    store_get(gate->store, key_str(&key), &arena, &reader.rest);
    return (uint32_t)record_added_uint(&reader, 0);
}

void claim_set_group_revision(const Gate *gate, uint32_t revision) {
    CLEANUP(buf_free) Buf record = {0};
    const Key key = claim_key(gate, NULL);
    record_add_uint(&record, revision);
    store_put(gate->store, key_str(&key), buf_str(&record));
}

Key ended_key(uint8_t kind, uint64_t subscription) {
    Key key = key_of(TABLE_ENDED);
    key_add_byte(&key, kind);
    key_add_u64(&key, subscription);
    return key;
}

/* run is 0 in a reservation. Clean-up reads it too: see runs/archive.c. */
static void put_claim(const Gate *gate, const Key *key, uint64_t run) {
    CLEANUP(buf_free) Buf record = {0};
    record_add_uint(&record, run);
    record_add_uint(&record, gate->subscription->number);
    store_put(gate->store, key_str(key), buf_str(&record));
}

static Claim get_claim(Store *store, Str key, Arena *arena) {
    RecordReader reader = {0};
    Claim claim = {.stands = store_get(store, key, arena, &reader.rest)};
    if (!claim.stands)
        return claim;
    claim.run = record_uint(&reader);
    claim.subscription = record_uint(&reader);
    if (reader.damaged)
        store_report_damage(store, "a claim");
    return claim;
}

Claim claim_load(const Gate *gate, const Sha256 *item_key) {
    CLEANUP(arena_free) Arena arena = {0};
    Key key = claim_key(gate, item_key);
    const Claim claim = get_claim(gate->store, key_str(&key), &arena);
    if (!claim.stands || claim.subscription == gate->subscription->number)
        return claim;
    key = ended_key(ENDED_MARK, claim.subscription);
    Str mark;
    return store_get(gate->store, key_str(&key), &arena, &mark) ? (Claim){0} : claim;
}

Key claim_reserve(const Gate *gate, const Sha256 *item_key) {
    const Key key = claim_key(gate, item_key);
    put_claim(gate, &key, 0);
    return key;
}

void claim_drop_reservation(Store *store, Str key, uint64_t subscription) {
    CLEANUP(arena_free) Arena arena = {0};
    const Claim claim = key.len ? get_claim(store, key, &arena) : (Claim){0};
    if (claim.stands && !claim.run && claim.subscription == subscription)
        store_delete(store, key);
}

void claim_write_name(const Gate *gate, const Sha256 *key, Buf *out) {
    const Trigger *trigger = gate->spec->trigger;
    char hex[SHA256_HEX_SIZE];
    hash_hex(key, hex);
    buf_printf(out, "%s:%s:%s", trigger_kind_name(trigger->kind),
               trigger->dedupe_group ? trigger->dedupe_group : gate->spec->name, hex);
}

void claim_pass_lost_numbers(const Gate *gate) {
    const uint64_t floor = runs_counts(gate->runs).id_floor;
    if (gate->subscription->counter >= floor)
        return;
    gate->subscription->counter = floor;
    gate->subscription->dirty = true;
}

uint64_t claim_fire(const Gate *gate, const Claimant *claimant) {
    const Item *item = claimant->item;
    CLEANUP(buf_free) Buf text = {0};
    claim_write_name(gate, &item->key, &text);
    char hex[SHA256_HEX_SIZE];
    if (claimant->numbered) {
        /* Such an item is never a repeat. */
        if (gate->spec->trigger->fire_always)
            claim_pass_lost_numbers(gate);
        hash_hex(&item->fingerprint, hex);
        buf_printf(&text, ":%" PRIu64 ":%s", ++gate->subscription->counter, hex);
        gate->subscription->dirty = true;
    }
    if (claimant->name)
        buf_add_str(claimant->name, buf_str(&text));
    if (claimant->previous)
        hash_hex(claimant->previous, hex);
    const Key key = claim_key(gate, &item->key);
    const Firing firing = {
        .workflow = gate->spec,
        .subscription = gate->subscription->salt,
        .claim = buf_str(&text),
        .claim_key = claimant->numbered ? STR("") : key_str(&key),
        .item = item,
        .previous_fingerprint = claimant->previous ? str_of(hex) : STR(""),
        .feed = claimant->feed,
        .hold = claimant->hold,
        .is_delete = claimant->is_delete,
    };
    const uint64_t run = runs_create(gate->runs, &firing, gate->now);
    if (run && !claimant->numbered)
        put_claim(gate, &key, run);
    store_require_sync(gate->store);
    return run;
}

bool gate_has_claimed(const Gate *gate, const Item *item) {
    return claim_load(gate, &item->key).run != 0;
}

Verdict gate_push(const Gate *gate, const Item *item, uint64_t *run) {
    *run = 0;
    if (item->flags & ITEM_FILTERED) {
        if (item->json.len > 0)
            passed_over_add(gate, VERDICT_FILTERED, item->json);
        return VERDICT_FILTERED;
    }
    const bool numbered = gate->spec->trigger->fire_always;
    *run = numbered ? 0 : claim_load(gate, &item->key).run;
    if (*run)
        return VERDICT_KNOWN;
    if (runs_room(gate->runs, gate->spec) == 0)
        return VERDICT_DEFERRED;
    *run = claim_fire(gate, &(Claimant){.item = item, .numbered = numbered});
    return *run ? VERDICT_FIRED : VERDICT_DISCARDED;
}

uint64_t gate_fire(const Gate *gate, const Item *item, Buf *claim) {
    const Trigger *trigger = gate->spec->trigger;
    const bool numbered = trigger->changed || claim_is_numbered(trigger);
    return claim_fire(gate, &(Claimant){.item = item, .numbered = numbered, .name = claim});
}
