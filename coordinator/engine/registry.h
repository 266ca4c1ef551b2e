/* The Workflow of each of the catalog's slots, with its state and its worker; and, until keep_runs
 * has passed, the stored state of those that were removed. */
#pragma once

#include "coordinator/engine/events.h"
#include "coordinator/fleet/fleet.h"

typedef struct Registry Registry;

/* seed differs from one engine to the next. */
Registry *registry_new(Events *events, const Fleet *fleet, size_t expected, uint64_t seed);
void registry_destroy(Registry **registry);

/* Gives spec the next slot. stored is what the store had of it, or NULL, and is taken over. */
Workflow *registry_add(Registry *registry, const WorkflowSpec *spec, Workflow *stored);
void registry_bind_spec(Registry *registry, Workflow *workflow, const WorkflowSpec *spec);
/* Frees the workflow, and gives its slot to the last one, as the catalog does. */
void registry_remove(Registry *registry, Workflow *workflow);
/* The same for a stored workflow that the catalog does not have. */
void registry_retire(Registry *registry, const char *name, Workflow *stored);
/* All that the engine starts with have been added. */
void registry_note_loaded(Registry *registry);
/* These are for workflows that are not started. The first gives one's state to another name, in
 * place of any that it had. The second drops it now. */
void registry_rename(Registry *registry, const char *from, const char *to);
void registry_forget(Registry *registry, const char *name);

size_t registry_count(const Registry *registry);
Workflow *registry_workflow(const Registry *registry, size_t slot);
/* One WorkflowState for each slot, side by side so that a filter passes over them quickly. */
const uint8_t *registry_states(const Registry *registry);
void registry_count_states(const Registry *registry, uint64_t out[WORKFLOW_STATE_COUNT]);
/* Brings the states and their counts in line with the workflow. */
void registry_restate(Registry *registry, const Workflow *workflow);
void registry_set_paused(Registry *registry, Workflow *workflow, bool paused);
/* Ends the workflow's subscription, and begins a new one. */
void registry_resubscribe(Registry *registry, Workflow *workflow);

/* For gate_read_count_edits. */
CounterMap *registry_edit_counts(Registry *registry);
/* The definition is edited again, so what the last edit let through no longer counts. */
void registry_note_edit(Registry *registry, const Definition *definition);

void registry_note_workers_changed(Registry *registry);
/* Shares out the workflows, if they or the workers have changed. */
void registry_balance(Registry *registry);
/* The place in the fleet of the worker that the workflow's polls prefer. */
size_t registry_owner(const Registry *registry, const Workflow *workflow);
size_t registry_load(const Registry *registry, size_t worker_place);

/* Drops the state of a few workflows that were removed keep_ms ago. */
void registry_expire(Registry *registry, int64_t keep_ms);
/* Deletes a slice of what ended subscriptions left. Gives true while there is more. */
bool registry_reclaim(Registry *registry);
