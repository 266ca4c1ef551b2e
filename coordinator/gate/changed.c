/* `changed: true`: one run when the whole list differs from the last. */
#include "common/base/revision.h"
#include "common/json/json.h"
#include "coordinator/gate/change_report.h"
#include "coordinator/gate/claim.h"
#include "coordinator/gate/list_diff.h"
#include "coordinator/gate/read.h"
#include "proto/former.h"

#include <stdlib.h>

/* A stored list is its fingerprint, then each item's fingerprint and JSON. */
typedef struct {
    Str record;
    Sha256 fingerprint;
    RecordReader items;
} List;

typedef struct {
    List before, now;
    List comparable; /* now, with its fingerprints under the revision of before */
} ListChange;

struct ChangeReport {
    Arena arena;
    ListChange change;
    bool any_order;
    Str json;
};

Key list_key(const Gate *gate, uint8_t which) {
    Key key = key_of(TABLE_LIST);
    key_add_u64(&key, gate->subscription->number);
    key_add_byte(&key, which);
    return key;
}

static List list_from(Str record) {
    List list = {.record = record};
    if (record.len >= SHA256_SIZE) {
        memcpy(list.fingerprint.bytes, record.data, SHA256_SIZE);
        list.items.rest = (Str){record.data + SHA256_SIZE, record.len - SHA256_SIZE};
    }
    return list;
}

static List list_load(const Gate *gate, uint8_t which, Arena *arena) {
    const Key key = list_key(gate, which);
    Str record = {0};
    store_get(gate->store, key_str(&key), arena, &record);
    return list_from(record);
}

static void list_store(const Gate *gate, const GateRead *read, uint8_t which, const List *list) {
    if (read->explain)
        return;
    const Key key = list_key(gate, which);
    if (list)
        store_put(gate->store, key_str(&key), list->record);
    else
        store_delete(gate->store, key_str(&key));
    store_require_sync(gate->store);
}

static bool is_listed(const Item *item) {
    return !(item->flags & ITEM_FILTERED) && item->error.len == 0;
}

/* The batch's list, with the fingerprints that the given revision finds. A row that two pages both
 * hold is listed once, as in identity.c. */
static List list_under(const Trigger *trigger, const GateRead *read, uint32_t revision,
                       Arena *arena) {
    const bool drops_copies = trigger->paged && revision >= REVISION_0_2;
    CLEANUP(counter_map_free) CounterMap met = {0};
    CLEANUP(buf_free) Buf fingerprints = {0};
    CLEANUP(buf_free) Buf record = {0};
    buf_add(&record, &(Sha256){0}, SHA256_SIZE);
    for (const Entry *entry = read->entries; entry < read->entries + read->count; entry++) {
        const Item item = revision == read->revision
                              ? entry->item
                              : former_get(&entry->item, revision - read->oldest);
        if (drops_copies && is_listed(&item) && (item.flags & ITEM_OWN_KEY) &&
            counter_map_add(&met, hash_mix(hash_short(&item.key), hash_short(&item.fingerprint))) >
                1)
            continue;
        if (is_listed(&item))
            buf_add(&fingerprints, &item.fingerprint, SHA256_SIZE);
        if (!is_listed(&entry->item))
            continue;
        record_add_uint(&record,
                        hash_short(&(is_listed(&item) ? &item : &entry->item)->fingerprint));
        record_add_str(&record, item.json);
    }
    const Sha256 whole = hash_sha256(buf_str(&fingerprints));
    memcpy(record.data, whole.bytes, SHA256_SIZE);
    return list_from(arena_copy(arena, buf_str(&record)));
}

/* Takes the list's items out of the batch. Those that are filtered or failed go the usual way. */
static void drop_listed(GateRead *read) {
    size_t kept = 0;
    for (const Entry *entry = read->entries; entry < read->entries + read->count; entry++)
        if (!is_listed(&entry->item))
            read->entries[kept++] = *entry;
    read->count = kept;
}

static bool same_list(const List *a, const List *b) {
    return a->record.len > 0 && b->record.len > 0 &&
           memcmp(&a->fingerprint, &b->fingerprint, SHA256_SIZE) == 0;
}

static uint64_t unordered_hash(const List *list) {
    uint64_t sum = 0;
    for (RecordReader reader = list->items; reader.rest.len > 0 && !reader.damaged;
         record_str(&reader))
        sum += record_uint(&reader);
    return sum;
}

/* The stored fingerprint always has the order, so an edit of `order` alone fires nothing. */
static bool counts_as_same(const Trigger *trigger, const List *a, const List *b) {
    return same_list(a, b) || (trigger->ignores_order && a->record.len > 0 && b->record.len > 0 &&
                               unordered_hash(a) == unordered_hash(b));
}

/* Appends, as a JSON array, the items of list that other does not have. Gives their number. */
static size_t write_difference(Buf *out, const List *list, const List *other) {
    CLEANUP(counter_map_free) CounterMap in_other = {0};
    CLEANUP(counter_map_free) CounterMap met = {0};
    for (RecordReader reader = other->items; reader.rest.len > 0 && !reader.damaged;) {
        counter_map_add(&in_other, record_uint(&reader));
        record_str(&reader);
    }
    size_t count = 0;
    buf_add_char(out, '[');
    for (RecordReader reader = list->items; reader.rest.len > 0 && !reader.damaged;) {
        const uint64_t fingerprint = record_uint(&reader);
        const Str json = record_str(&reader);
        if (counter_map_add(&met, fingerprint) <= counter_map_get(&in_other, fingerprint))
            continue;
        if (count++ > 0)
            buf_add_char(out, ',');
        buf_add_str(out, json);
    }
    buf_add_char(out, ']');
    return count;
}

static Str describe_change(const ListChange *change, bool any_order, Arena *arena) {
    const List *now = &change->now;
    CLEANUP(buf_free) Buf items = {0};
    CLEANUP(buf_free) Buf json = {0};
    const size_t count = write_difference(&items, now, &(List){0});
    buf_printf(&json, "{\"count\":%zu,\"items\":%s,\"added\":", count, items.data);
    write_difference(&json, &change->comparable, &change->before);
    buf_add_text(&json, ",\"removed\":");
    write_difference(&json, &change->before, &change->comparable);
    CLEANUP(buf_free) Buf diff = {0};
    list_diff_write(&diff, change->before.items, change->comparable.items, any_order);
    buf_add_text(&json, ",\"diff\":");
    json_write_string(&json, buf_str(&diff));
    buf_add_char(&json, '}');
    return arena_copy(arena, buf_str(&json));
}

static Item item_of_list(const Trigger *trigger, const List *now, Str json, Arena *arena) {
    char hex[SHA256_HEX_SIZE];
    hash_hex(&now->fingerprint, hex);
    Item item = {
        .key = hash_sha256(str_of(hex)),
        .fingerprint = now->fingerprint,
        .date_ms = NO_DATE,
        .json = json,
    };
    if (trigger->correlated)
        item_correlate(trigger->rules, json_parse_own(json, arena), arena, &item);
    return item;
}

static bool is_report_of(const ChangeReport *report, const ListChange *change, bool any_order) {
    return report && report->any_order == any_order &&
           str_equal(report->change.before.record, change->before.record) &&
           str_equal(report->change.now.record, change->now.record) &&
           str_equal(report->change.comparable.record, change->comparable.record);
}

static Item item_of_change(const Gate *gate, GateRead *read, const ListChange *change) {
    const Trigger *trigger = gate->spec->trigger;
    const Str json = is_report_of(read->report, change, trigger->ignores_order)
                         ? read->report->json
                         : describe_change(change, trigger->ignores_order, &read->arena);
    return item_of_list(trigger, &change->now, json, &read->arena);
}

Item gate_change_of(const Trigger *trigger, const Item *items, size_t count, Str json,
                    Arena *arena) {
    GateRead read = {.entries = arena_alloc(arena, count * sizeof(Entry)), .count = count};
    for (size_t i = 0; i < count; i++)
        read.entries[i].item = items[i];
    const List list = list_under(trigger, &read, read.revision, arena);
    const ListChange change = {.now = list, .comparable = list};
    return item_of_list(trigger, &list,
                        json.len ? json : describe_change(&change, trigger->ignores_order, arena),
                        arena);
}

static void set_agreeing(const Gate *gate, uint32_t polls) {
    gate->subscription->dirty |= gate->subscription->agreeing != polls;
    gate->subscription->agreeing = polls;
}

static void confirm(const Gate *gate, const GateRead *read, const List *list) {
    list_store(gate, read, LIST_CONFIRMED, list);
    gate->subscription->dirty |= gate->subscription->oldest_revision != read->revision;
    gate->subscription->oldest_revision = read->revision;
    if (gate->subscription->agreeing > 0)
        list_store(gate, read, LIST_UNCONFIRMED, NULL);
    set_agreeing(gate, 0);
}

/* How many polls agree on the list, with this one. */
static uint32_t count_agreeing(const Gate *gate, const List *now) {
    CLEANUP(arena_free) Arena arena = {0};
    const uint32_t earlier = gate->subscription->agreeing;
    const List unconfirmed = earlier > 0 ? list_load(gate, LIST_UNCONFIRMED, &arena) : (List){0};
    return counts_as_same(gate->spec->trigger, now, &unconfirmed) ? earlier + 1 : 1;
}

static Ruling judge_change(const Gate *gate, GateRead *read, const ListChange *change) {
    const List *now = &change->now;
    const uint32_t agreeing = count_agreeing(gate, now);
    Ruling ruling = {.verdict = VERDICT_DEFERRED,
                     .reason = "the change waits for `confirm` polls to agree"};
    if (agreeing >= gate->spec->trigger->confirm) {
        const Item item = item_of_change(gate, read, change);
        const Claimant claimant = {.item = &item,
                                   .numbered = true,
                                   .previous = &change->before.fingerprint,
                                   .feed = read->feed};
        missed_meet(gate, read, hash_short(&now->fingerprint));
        if (admit_change(gate, read, &claimant, &ruling)) {
            confirm(gate, read, now);
            return ruling;
        }
        missed_await(read, hash_short(&now->fingerprint));
    }
    if (agreeing == 1)
        list_store(gate, read, LIST_UNCONFIRMED, now);
    set_agreeing(gate, agreeing);
    return ruling;
}

void changed_add_fingerprints(const Gate *gate, GateRead *read, CounterMap *out) {
    for (RecordReader reader = list_load(gate, LIST_CONFIRMED, &read->arena).items;
         reader.rest.len > 0 && !reader.damaged; record_str(&reader))
        counter_map_add(out, record_uint(&reader));
}

void changed_forget(const Gate *gate) {
    const Key confirmed = list_key(gate, LIST_CONFIRMED);
    const Key unconfirmed = list_key(gate, LIST_UNCONFIRMED);
    store_delete(gate->store, key_str(&confirmed));
    store_delete(gate->store, key_str(&unconfirmed));
    set_agreeing(gate, 0);
}

static ListChange load_change(const Gate *gate, const GateRead *read, bool unchanged,
                              Arena *arena) {
    const Trigger *trigger = gate->spec->trigger;
    ListChange change = {
        .before = list_load(gate, LIST_CONFIRMED, arena),
        .now = unchanged ? list_load(gate, LIST_UNCONFIRMED, arena)
                         : list_under(trigger, read, read->revision, arena),
    };
    change.comparable = read->own_oldest != read->revision
                            ? list_under(trigger, read, read->own_oldest, arena)
                            : change.now;
    return change;
}

ChangeReport *change_report_new(const Gate *gate, GateRead *read, const End *end) {
    const Trigger *trigger = gate->spec->trigger;
    const bool unchanged = end->status != END_READ;
    if (!trigger->changed || end->status == END_FAILED ||
        (unchanged && gate->subscription->agreeing == 0))
        return NULL;
    ChangeReport *report = mem_alloc(sizeof *report);
    report->any_order = trigger->ignores_order;
    report->change = load_change(gate, read, unchanged, &report->arena);
    const ListChange *change = &report->change;
    if (!read->explain && (change->before.record.len == 0 ||
                           counts_as_same(trigger, &change->comparable, &change->before) ||
                           count_agreeing(gate, &change->now) < trigger->confirm))
        change_report_destroy(&report);
    return report;
}

void change_report_destroy(ChangeReport **report) {
    arena_free(&(*report)->arena);
    free(*report);
    *report = NULL;
}

size_t change_report_bytes(const ChangeReport *report) {
    return report->change.before.record.len + report->change.now.record.len;
}

void change_report_write(ChangeReport *report) {
    report->json = describe_change(&report->change, report->any_order, &report->arena);
}

void change_report_offer(const ChangeReport *report, GateRead *read) {
    read->report = report;
}

void changed_decide(const Gate *gate, GateRead *read, bool unchanged) {
    if (unchanged && gate->subscription->agreeing == 0)
        return;
    const Trigger *trigger = gate->spec->trigger;
    const bool is_older = read->own_oldest != read->revision;
    const ListChange change = load_change(gate, read, unchanged, &read->arena);
    drop_listed(read);
    Ruling ruling = {.verdict = VERDICT_KNOWN, .reason = "the list has not changed"};
    if (change.before.record.len == 0) {
        ruling = (Ruling){.verdict = VERDICT_BASELINE,
                          .reason = "the first read only records what is there"};
        confirm(gate, read, &change.now);
    } else if (!counts_as_same(trigger, &change.comparable, &change.before)) {
        ruling = judge_change(gate, read, &change);
    } else if (gate->subscription->agreeing > 0 || is_older ||
               !same_list(&change.now, &change.before)) {
        confirm(gate, read, &change.now);
    }
    if (read->explain) {
        const Item item = item_of_change(gate, read, &change);
        ruling.item = &item;
        read->explain(read->context, &ruling);
    }
}
