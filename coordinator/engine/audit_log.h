/* The audit log in the store: entries under rising ids, each kept for `keep_runs`. */
#pragma once

#include "coordinator/engine/engine.h"
#include "coordinator/store/findings.h"

/* A text is empty where it does not apply. */
typedef struct {
    uint64_t id;
    int64_t at_ms;
    Str token, address, action, route, workflow, run, detail;
    uint64_t status;  /* of the answer; 0 until there is one */
    uint64_t dropped; /* refusals after this one that have no entry */
} AuditEntry;

/* Each of these three is an event, which is synced with the next that needs it. An entry with no id
 * is given its id and time; one that has them is replaced. */
void audit_log_put(Engine *engine, AuditEntry *entry, Now now);
void audit_log_delete(Engine *engine, uint64_t id, Now now);
void audit_log_sync(Engine *engine, Now now);

/* False if there is none. The texts belong to arena. */
bool audit_log_get(Engine *engine, uint64_t id, Arena *arena, AuditEntry *out);
/* Returns false to stop. entry lasts for the call. */
typedef bool AuditVisitFn(void *context, const AuditEntry *entry);
/* Visits the entries that come after that id in the order given, or all if it is 0. */
void audit_log_scan(Engine *engine, uint64_t after, bool newest_first, AuditVisitFn *visit,
                    void *context);

/* Deletes a slice of the entries that are older than keep_ms, in the event in hand. */
void audit_log_expire(Store *store, int64_t keep_ms, Now now);
/* Reports the entries that cannot be read. To mend, it deletes them and counts the ids anew. */
void audit_log_check(Store *store, bool mend, Findings *findings);
