/* Claims: the record that a key has had its run. Private to the gate. */
#pragma once

#include "coordinator/gate/gate.h"

/* The second byte of a TABLE_ENDED key. The lasting mark voids claims in a `dedupe_group`. */
enum { ENDED_MARK = 'm', ENDED_TO_RECLAIM = 'p' };

Key ended_key(uint8_t kind, uint64_t subscription);

/* Whether the trigger's keys may fire again. Such a claim is unique by its number, and not kept. */
bool claim_is_numbered(const Trigger *trigger);

typedef struct {
    bool stands;
    uint64_t run; /* 0 if the claim is only reserved, for a deferred item */
    uint64_t subscription;
} Claim;

Claim claim_load(const Gate *gate, const Sha256 *key);
/* Gives where the reservation is stored. It keeps the item known after its key is forgotten, and to
 * a workflow of the group that reads it under a later revision. */
Key claim_reserve(const Gate *gate, const Sha256 *key);
/* Does nothing if key is empty, or another has the claim by now. */
void claim_drop_reservation(Store *store, Str key, uint64_t subscription);
/* Whether an unknown key may have a claim: it was forgotten, or another workflow made one. */
bool claim_may_outlast_key(const Gate *gate);
/* The latest revision under which the trigger's `dedupe_group` has made a claim; 0 without one. */
uint32_t claim_group_revision(const Gate *gate);
void claim_set_group_revision(const Gate *gate, uint32_t revision);
/* Appends TRIGGER:WORKFLOW:KEY. */
void claim_write_name(const Gate *gate, const Sha256 *key, Buf *out);

typedef struct {
    const Item *item;
    bool numbered, is_delete;
    const Sha256 *previous; /* the key's last fingerprint, or NULL */
    Str feed;
    const char *hold;
    Buf *name; /* if not NULL, it receives the claim */
} Claimant;

/* A restore takes the claims' numbers back, and a new change could get the delivery id of a lost
 * one. So they leap, as run ids do, once the source has been read again: what that read finds was
 * most likely sent before, and keeps its number. */
void claim_pass_lost_numbers(const Gate *gate);

/* Claims the item's key and creates its run. Gives 0 if `onMatch` discarded the item. */
uint64_t claim_fire(const Gate *gate, const Claimant *claimant);
