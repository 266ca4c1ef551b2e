/* A digest is a waiting run that gathers entries until it is sealed. */
#pragma once

#include "coordinator/runs/state.h"

/* Whether the item of a run that is about to start goes into the workflow's digest instead. */
bool digest_takes(Runs *runs, const WorkflowSpec *workflow, RunRecord *record,
                  const RunPayload *payload, Now now);
/* Gives the id of the digest's run. */
uint64_t digest_add(Runs *runs, const WorkflowSpec *workflow, const RunPayload *payload, Now now);
/* If the run is gathering, turns its entries into its item. The caller saves record. */
void digest_seal(Runs *runs, RunRecord *record, Now now);
/* For a gathering run that was noted as damaged: reports and drops just the damaged entries. */
void digest_mend(Runs *runs, const RunRecord *record, Now now);
/* The run goes on without the entry, whose place stays empty. */
void digest_drop_entry(Store *store, uint64_t run, uint64_t number);
/* Follows an edit of the rule, and saves record. */
void digest_reschedule(Runs *runs, RunRecord *record, const Definition *definition, Now now);
/* The payload that a gathering run would have if it were sealed now. */
RunPayload digest_payload(Runs *runs, const RunRecord *record, Arena *arena);
