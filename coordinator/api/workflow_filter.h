/* Picks workflows by a request's filters, a slice at a time, and within the caller's prefix. */
#pragma once

#include "common/json/search.h"
#include "coordinator/api/call.h"
#include "coordinator/metrics/attention.h"

typedef struct {
    const char *workflow, *category, *error, *cause; /* each may be NULL */
    const Search *search;                            /* likewise */
    size_t state;                                    /* WORKFLOW_STATE_COUNT for any */
    AttentionKind attention;                         /* ATTENTION_KIND_COUNT for any */
    const char *after;                               /* the last workflow looked at, or NULL */
    bool has_begun;
} WorkflowFilter;

/* From the query. The path's subject, if there is one, stands for `workflow`. */
int workflow_filter_read(Call *call, WorkflowFilter *out, Error *err);
bool workflow_filter_is_empty(const WorkflowFilter *filter);

/* Gives false to leave that workflow for the next walk. It must not change the catalog. */
typedef bool WorkflowVisitFn(Call *call, Engine *engine, Workflow *workflow);
typedef enum { WALK_DONE, WALK_STOPPED, WALK_OUT_OF_TIME } WalkEnd;
/* Visits the next that fit, by name. Gives a WalkEnd, or fails if `workflow` names none. */
int workflow_filter_walk(Call *call, Engine *engine, WorkflowFilter *filter, WorkflowVisitFn *visit,
                         Error *err);

/* The last error, less what differs between sources that are broken in the same way. NULL if it
 * has none. */
const char *workflow_cause(const Workflow *workflow, Buf *storage);
