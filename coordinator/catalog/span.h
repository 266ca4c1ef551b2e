/* The workflows that a name stands for: one, or all the sources of a definition. */
#pragma once

#include "coordinator/catalog/catalog.h"

/* Places in the catalog: first up to, but not including, end. */
typedef struct {
    size_t first, end;
    /* The definition's name, if the span is of its sources. It may then hold other workflows too.
     */
    const char *sources_of;
} WorkflowSpan;

/* False if there is no such workflow or definition. The span lasts until the catalog changes. */
bool span_find(const Catalog *catalog, const char *name, WorkflowSpan *out);
/* The workflows whose names start with prefix, which may be empty. */
WorkflowSpan span_of_prefix(const Catalog *catalog, const char *prefix);
/* As span_find, with an ERR_NOT_FOUND that suggests the nearest name. */
int span_resolve(const Catalog *catalog, const char *name, WorkflowSpan *out, Error *err);
/* That error, with a suggestion from the names that start with prefix. */
int span_refuse(const Catalog *catalog, const char *prefix, const char *name, Error *err);
/* The first workflow of that name's span, or NULL. */
const WorkflowSpec *span_first(const Catalog *catalog, const char *name);
bool span_has(const WorkflowSpan *span, const WorkflowSpec *workflow);
/* Drops from span the workflows up to the one named after, which may be NULL or gone. Work that
 * takes several turns of the loop keeps its place by name, because a change may come between. */
void span_skip_past(const Catalog *catalog, const char *after, WorkflowSpan *span);
