/* Puts each call that changes something, and each token that is refused, in the audit log.
 *
 * An entry is written before the handler runs, so no change is ever stored without one. The answer
 * completes it. Nothing of a body is kept, and of the path and query only what reads as a name. */
#pragma once

#include "coordinator/api/call.h"

typedef struct Auditor Auditor;

Auditor *auditor_new(const ApiHost *host);
void auditor_destroy(Auditor **auditor);

/* Before the handler of call->route runs. */
void audit_begin(Call *call, const char *action);
/* result is the answer's JSON, or NULL. */
void audit_note_answer(Call *call, HttpStatus status, const Value *result);
void audit_note_refusal(Call *call, HttpStatus status);
/* A change that no call asked for. */
void audit_note_signal(Auditor *auditor, const char *action, const char *signal);
/* Stores the count of dropped refusals, and has all entries synced. */
void audit_flush(Auditor *auditor);
