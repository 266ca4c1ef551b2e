/* A read's state, shared by the files of the gate and private to it.
 *
 * A `web` or `rss` read is bounded by max_body, and is *buffered*: it is decided whole at its end,
 * in one batch. A `polling` read may be of any size, and each chunk is a batch of its own. */
#pragma once

#include "common/base/counter_map.h"
#include "coordinator/gate/claim.h"
#include "coordinator/gate/seen.h"

enum { FLOOD_SIZE = 5, PASSED_OVER_KEPT = 200 };
/* The last byte of a TABLE_LIST key. */
enum { LIST_CONFIRMED = 'c', LIST_UNCONFIRMED = 'u', LIST_COLUMNS = 'h', LIST_UNSTORED = 'm' };

#define REASON_FILTERED "it does not pass `where`"
#define REASON_TOO_OLD "it is dated before the workflow was first loaded"
#define REASON_STORED "it is stored, and fires on a later poll"

typedef struct Legacy Legacy;

typedef struct Entry {
    Item item;
    Seen *seen;     /* NULL if the item has no key, or keys are not remembered */
    Legacy *legacy; /* NULL unless it takes over from a former key */
    int splits;     /* how often its key is split, or a former key of it was */
    uint64_t version;
    bool replaces; /* its version takes the place of all that the key had */
    bool wants_run;
    bool is_unknown, is_renamed; /* its key is new; yet it is surely a known item */
    bool unstored;               /* deferred, and left in the source */
    Verdict verdict;
    const char *reason;
    const char *hold;
    uint64_t run;
} Entry;

/* A row of TABLE_PRESENT: an item of the last buffered read. */
typedef struct {
    unsigned char raw[8]; /* little-endian; zeros if the item was not settled */
    SeenId id;            /* zeros if it has no key */
    unsigned char filtered;
} Present;

typedef struct Sweep Sweep;
typedef struct ColumnChange ColumnChange;

struct GateRead {
    RulingFn *explain;
    void *context;
    bool buffered, baseline, unconditional, resumed;
    bool after_edit; /* of what is selected; and flooded, once that has led to five runs */
    bool flooded;
    bool complete; /* keys holds every key that is in the source */
    ReadCounts counts;
    size_t cap_used, released_bytes;
    size_t dry_released; /* the stored items that a dry read would have fired */

    bool rekeyed; /* an edit has changed how items are remembered */
    bool has_rekeyed_from;
    CounterMap rekeyed_from; /* the data of what was remembered until then */
    CounterMap *edit_counts; /* see gate_read_count_edits */
    ColumnChange *columns;   /* NULL unless they differ from the last read's */
    Buf unstored;            /* the marks of the items that this read leaves in the source */
    CounterMap awaited;      /* those of the last read */

    /* The items are read under revision, and their formers begin at oldest. That is own_oldest,
     * unless the workflow shares its claims. */
    uint32_t revision, oldest, own_oldest;
    bool converts;        /* no read under this revision has been completed */
    CounterMap converted; /* the keys that it has moved on, with their old revision plus one */
    CounterMap former_versions; /* as versions, for the formers */

    /* The batch. */
    Arena arena;
    SeenCache cache;
    Entry *entries;
    size_t count, capacity;
    Str feed;
    const struct ChangeReport *report; /* or NULL */
    size_t kept_bytes;                 /* of the items in a `changed` list, or in parked */
    /* New entries of earlier batches, while the read may yet fail for `min_items`. */
    Buf parked;
    Arena parked_texts;

    /* Of a buffered read: the raw hashes that the worker skipped, and the old and new lists. */
    Buf matched, present;
    Str was_present;
    CounterMap had;  /* its raw hashes and keys, once they are asked for */
    Seen **departed; /* the keys in it that this read lacks */
    size_t departed_count;
    bool all_departed;
    bool shows_filtered;
    size_t filtered_count;
    size_t fresh;         /* of a paged read: the items that no earlier read settled */
    size_t last_unstored; /* its place, from 1 */

    CounterMap keys;     /* how often each key has come */
    CounterMap versions; /* how often each key has come with each fingerprint */
    CounterMap settled;  /* see SubscriptionState.settled */
    CounterMap replaced; /* the versions that keys had before this read replaced them */
    CounterMap noted;    /* the keys in stale */
    Buf stale;           /* SeenIds of keys that may have versions which are gone */
    size_t keys_remembered;
    size_t keys_before; /* that were in the source when the read began */
    bool lacks_keys;    /* an item came without the key that it should have */
    Sweep *sweep;
};

/* identity.c: gives each entry its final key and its Seen. */
void identity_resolve(const Gate *gate, GateRead *read);
/* The same for entries that stand for the batch as an older revision reads it. */
void identity_resolve_formers(const Gate *gate, GateRead *read, Entry *entries, size_t count,
                              uint32_t revision);

/* upgrade.c: chooses the read's revisions. */
void upgrade_begin(const Gate *gate, GateRead *read, uint32_t worker_revision, Poll *poll);
/* Before the read writes anything. */
void upgrade_note_revision(const Gate *gate, const GateRead *read);
/* Before identity_resolve: finds what is remembered under the entries' former keys. */
void upgrade_find_legacies(const Gate *gate, GateRead *read);
/* After it: moves that to their keys. */
void upgrade_carry_over(const Gate *gate, GateRead *read);

/* decide.c: gives each entry its verdict, or marks it as wanting a run. */
void decide_entries(const Gate *gate, GateRead *read);
/* Records that the entry's item has been seen. */
void decide_remember(const Gate *gate, GateRead *read, const Entry *entry);
/* For an entry that wants a run, and turns out not to be new. */
void decide_known(const Gate *gate, GateRead *read, Entry *entry, const char *reason);
size_t decide_count_wanting(const GateRead *read);
/* Whether the key has that version, or had it until this read. */
bool decide_has_version(const GateRead *read, const Seen *seen, uint64_t version);
/* For a key that no two items have shared, once its item has come with other data. */
void decide_drop_versions(GateRead *read, Seen *seen);
/* Has decide_prune look at the key. */
void decide_note_stale(GateRead *read, const Seen *seen);
/* At the end of a read: drops the versions that it did not meet. */
void decide_prune(const Gate *gate, GateRead *read);

/* admit.c: fires, holds or defers the entries that want a run. */
void admit_entries(const Gate *gate, GateRead *read);

/* Defers an entry without storing it. */
void admit_leave(const Gate *gate, GateRead *read, Entry *entry, const char *reason);
/* The same as admit_entries for a change of the list, or a delete. False if it is neither fired nor
 * stored. */
bool admit_change(const Gate *gate, GateRead *read, const Claimant *claimant, Ruling *ruling);
/* Fires as many stored items as the read still may. */
void admit_stored(const Gate *gate, GateRead *read);

/* departures.c: has the entry's key keep the item, for its delete to fire with. */
void departures_keep_item(const Gate *gate, GateRead *read, const Entry *entry);
/* After the last batch of a complete read is flushed. False if some wait for the next read. */
bool departures_judge(const Gate *gate, GateRead *read);

/* arrivals.c: for an entry that has just been decided. */
void arrivals_note(const Gate *gate, GateRead *read, const Entry *entry);
void arrivals_finish(const Gate *gate, GateRead *read);

/* boundary.c */
void boundary_correct(const Gate *gate);
void boundary_note(const Gate *gate, const Item *item);
bool boundary_excludes(const Gate *gate, const Item *item);

/* These three judge the entries that want a run: some they find known, and some they hold. */
void renamed_judge(const Gate *gate, GateRead *read);
void columns_recognise(const Gate *gate, GateRead *read);
/* False if the entries must wait: a later chunk may yet make these few a flood. */
bool edits_judge(const Gate *gate, GateRead *read);

/* edits.c: sets after_edit and rekeyed; and at the end of a read, takes note of the trigger. */
void edits_begin(const Gate *gate, GateRead *read);
void edits_finish(const Gate *gate, const GateRead *read);

/* columns.c: names is a Chunk's. */
void columns_note(const Gate *gate, GateRead *read, Str names);
void columns_finish(const Gate *gate, const GateRead *read);
void columns_destroy(ColumnChange **columns);

/* missed.c: a mark stands for an item in the list of those that are deferred and not stored. */
uint64_t missed_mark(const Gate *gate, const Entry *entry);
void missed_await(GateRead *read, uint64_t mark);
void missed_meet(const Gate *gate, GateRead *read, uint64_t mark);
void missed_meet_entries(const Gate *gate, GateRead *read);
/* Counts those of the last list that have left, and stores the new one. */
void missed_finish(const Gate *gate, GateRead *read);
/* For a buffered read, once its entries are judged. */
bool missed_is_feed(const Trigger *trigger);
void missed_find_gap(const Gate *gate, GateRead *read);

/* passed_over.c */
void passed_over_add(const Gate *gate, Verdict verdict, Str json);
bool passed_over_is_newly_filtered(const Gate *gate, GateRead *read, const Entry *entry);
void passed_over_note_entries(const Gate *gate, GateRead *read);

/* present.c */
/* The raw hashes of the stored list, as a poll carries them. Borrows from the subscription. */
Str present_known(const Gate *gate);
/* The number of rows in the stored list. */
size_t present_count(const Gate *gate);
/* Starts the new list with the items that the worker skipped. */
void present_begin(const Gate *gate, GateRead *read);
/* Whether the read has met the key, on an item that passes `where` or not. */
bool present_has(const GateRead *read, const SeenId *id);
/* Whether the last buffered read had it. */
bool present_had_raw(GateRead *read, uint64_t raw);
bool present_had_key(GateRead *read, const SeenId *id);
/* Visits every remembered key, as it was before this batch. */
typedef void SeenVisitFn(void *context, const Seen *seen, bool is_present);
void present_scan_seen(const Gate *gate, const GateRead *read, SeenVisitFn *visit, void *context);
/* Once the entries are decided. */
void present_find_departed(const Gate *gate, GateRead *read);
/* The skipped items under one key now stand under another. */
void present_rename(GateRead *read, const SeenId *from, const SeenId *to);
/* Adds the entries, marks the keys that have left, and stores the list. */
void present_finish(const Gate *gate, GateRead *read);
/* Whether the list is short enough to tell a filtered item that is new from one that is not. */
bool present_tracks_filtered(const Gate *gate, const GateRead *read);
/* These two keep the list of a read that is not buffered. */
void present_add_filtered(GateRead *read, const Item *item);
void present_finish_filtered(const Gate *gate, GateRead *read);

/* changed.c: decides the whole list of a `changed` trigger, and takes its items out of the batch.
 * unchanged says that the source is as the last poll saw it. */
void changed_decide(const Gate *gate, GateRead *read, bool unchanged);
/* For a trigger that no longer is one: the short fingerprints of its last list, and their end. */
void changed_add_fingerprints(const Gate *gate, GateRead *read, CounterMap *out);
void changed_forget(const Gate *gate);
Key list_key(const Gate *gate, uint8_t which);

/* sweep.c */
void sweep_destroy(Sweep **sweep);
