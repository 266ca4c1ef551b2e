/* What `workflows` and `sources` share. */
#pragma once

#include "coordinator/config/trigger.h"

/* Reads one entry of `workflows`. NULL if it is no map. */
const Definition *workflows_read_one(Loader *loader, Pair pair);
/* Whether there is room for that many more workflows. If not, that is a fault. */
bool workflows_have_room(Loader *loader, size_t more, Place place);
/* Reports a fault if key could not stand in a URL, a claim or a command line. */
void workflows_check_name(Loader *loader, const Node *key, const char *what);
/* Completes *spec from its trigger and target, and adds it to the config. */
void workflows_add(Loader *loader, const TriggerText *text, const TriggerPlan *plan, Target target,
                   WorkflowSpec *spec);
/* Appends the trigger's options to the snapshot as a JSON map. shown_url may be NULL. */
void workflows_show_trigger(Loader *loader, const TriggerPlan *plan, const char *shown_url);

/* Adds a workflow for each source, and appends a JSON map of them to the snapshot. Gives the plan
 * of the trigger itself, or NULL if every source has options of its own. */
const TriggerPlan *sources_read(Loader *loader, const Node *node, const TriggerText *text,
                                const Definition *definition);
/* NULL if node is absent or faulty. */
const Value *sources_read_vars(Loader *loader, const Node *node);
/* A kept copy, or NULL if they are all absent. */
const SourceLabels *sources_keep_labels(Loader *loader, SourceLabels labels);

/* Keeps what later sources need of a definition, whose workflows are those from first on. */
const SourceParent *stored_source_parent(Loader *loader, const TriggerText *text,
                                         const Definition *definition, size_t first);
/* Adds a workflow for node, which is {url, name, title, category, vars}. */
void stored_source_read(Loader *loader, const Definition *definition, const Node *node);
