#include "coordinator/catalog/span.h"

#include "common/text/text.h"

/* An unknown name is compared with this many, around the place where it would sort. */
enum { SUGGESTION_WINDOW = 1000 };

bool span_find(const Catalog *catalog, const char *name, WorkflowSpan *out) {
    size_t first;
    if (catalog_find(catalog, name, &first)) {
        *out = (WorkflowSpan){first, first + 1, NULL};
        return true;
    }
    /* The sources of "news" lie from "news." up to "news/". */
    CLEANUP(buf_free) Buf bound = {0};
    buf_printf(&bound, "%s.", name);
    first = catalog_seek(catalog, bound.data);
    bound.data[bound.len - 1]++;
    const size_t end = catalog_seek(catalog, bound.data);
    while (first < end && strcmp(catalog_at(catalog, first)->definition->name, name) != 0)
        first++;
    if (first < end)
        *out = (WorkflowSpan){first, end, catalog_at(catalog, first)->definition->name};
    return first < end;
}

WorkflowSpan span_of_prefix(const Catalog *catalog, const char *prefix) {
    CLEANUP(buf_free) Buf bound = {0};
    buf_printf(&bound, "%s\xff", prefix); /* no UTF-8 has that byte */
    return (WorkflowSpan){catalog_seek(catalog, prefix), catalog_seek(catalog, bound.data), NULL};
}

int span_resolve(const Catalog *catalog, const char *name, WorkflowSpan *out, Error *err) {
    return span_find(catalog, name, out) ? 0 : span_refuse(catalog, "", name, err);
}

int span_refuse(const Catalog *catalog, const char *prefix, const char *name, Error *err) {
    const WorkflowSpan own = span_of_prefix(catalog, prefix);
    const size_t place = catalog_seek(catalog, name);
    const size_t first =
        place > own.first + SUGGESTION_WINDOW / 2 ? place - SUGGESTION_WINDOW / 2 : own.first;
    const char *names[2 * SUGGESTION_WINDOW];
    size_t count = 0;
    const Definition *previous = NULL;
    for (size_t i = first; i < own.end && i < first + SUGGESTION_WINDOW; i++) {
        const WorkflowSpec *workflow = catalog_at(catalog, i);
        if (workflow->definition->has_sources && workflow->definition != previous &&
            str_starts_with(str_of(workflow->definition->name), str_of(prefix)))
            names[count++] = workflow->definition->name;
        names[count++] = workflow->name;
        previous = workflow->definition;
    }
    error_set(err, ERR_NOT_FOUND, "`picket workflows` lists them.", "there is no workflow \"%s\"",
              name);
    const char *nearest = text_nearest(str_of(name), names, count);
    if (nearest)
        error_hint(err, "Did you mean \"%s\"?", nearest);
    return ERR_NOT_FOUND;
}

const WorkflowSpec *span_first(const Catalog *catalog, const char *name) {
    WorkflowSpan span;
    return span_find(catalog, name, &span) ? catalog_at(catalog, span.first) : NULL;
}

bool span_has(const WorkflowSpan *span, const WorkflowSpec *workflow) {
    return !span->sources_of || strcmp(workflow->definition->name, span->sources_of) == 0;
}

void span_skip_past(const Catalog *catalog, const char *after, WorkflowSpan *span) {
    if (!after)
        return;
    size_t place;
    if (catalog_find(catalog, after, &place))
        place++;
    if (place > span->first)
        span->first = place < span->end ? place : span->end;
}
