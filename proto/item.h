/* Turns a parsed item into what the gate decides on: filter verdict, key and fingerprint. */
#pragma once

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/hash.h"
#include "common/json/value.h"
#include "common/text/timezone_set.h"

enum {
    /* Failed `where`. It has no fingerprint or json, and a key only with ITEM_OWN_KEY. */
    ITEM_FILTERED = 1 << 0,
    /* The key is not the fingerprint. */
    ITEM_OWN_KEY = 1 << 1,
    /* The key is a feed's default one, so the gate may tell apart items that share it. */
    ITEM_DEFAULT_KEY = 1 << 2,
    /* The configured key was missing or empty, so the fingerprint stands in. */
    ITEM_KEY_MISSING = 1 << 3,
};

/* The places in Item.parts, from its low end. Each holds a hash, or 0 if the item lacks the part.
 */
enum { ITEM_PART_TITLE, ITEM_PART_LINK, ITEM_PART_DATE, ITEM_PART_COUNT, ITEM_PART_BITS = 16 };

typedef struct {
    uint32_t flags;
    uint64_t raw;       /* a short hash of the item as the source wrote it; 0 if there is none */
    Sha256 key;         /* SHA-256 of the key's text; a fingerprint as key is its hex text */
    Sha256 fingerprint; /* SHA-256 of the canonical JSON, less the ignored fields */
    int64_t date_ms;    /* NO_DATE if undated */
    /* Short hashes by which an item is recognised under another key. 0 where a part is absent. */
    uint64_t title_date, title_link;
    uint64_t title_stem; /* the title, and a default key less its query; 0 if that has none */
    uint64_t parts;      /* of a feed item: its title, link and date, each in ITEM_PART_BITS */
    Str json;
    Str correlation; /* the instance id; empty if there is none */
    Str error;       /* why `where`, the key or the correlation failed; the run fails with this */
    Str formers;     /* see former.h; empty if older revisions read the item the same */
} Item;

typedef struct ItemRules ItemRules;

/* Reads a trigger's options (see proto/options/options.h). *out belongs to arena and is read-only.
 * zones may be NULL; see TemplateRules. */
int item_rules_compile(const Value *options, TimezoneSet *zones, Arena *arena,
                       const ItemRules **out, Error *err);

/* Fills all of *out but raw. The date is the isoDate of a feed item, else NO_DATE. given_key, if
 * not empty, is the key where the options name none. key_text, if not NULL, receives the key
 * before hashing. An item whose `where` or key fails has an error, and its fingerprint as key. */
void item_judge(const ItemRules *rules, const Value *item, Str given_key, Arena *arena, Item *out,
                Str *key_text);
/* What a caller of item_judge has or does not need, so that the work is saved. */
typedef struct {
    int64_t date_ms; /* of the item; NO_DATE to have it read from a feed item's isoDate */
    bool no_json;
} ItemSavings;
void item_judge_saving(const ItemRules *rules, const Value *item, ItemSavings savings, Arena *arena,
                       Item *out);
/* Sets out->correlation, or out->error, alone. */
void item_correlate(const ItemRules *rules, const Value *item, Arena *arena, Item *out);
