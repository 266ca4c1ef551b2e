#include "coordinator/api/workflow_filter.h"

#include "common/text/text.h"
#include "coordinator/api/state.h"
#include "coordinator/catalog/span.h"
#include "coordinator/engine/remarks.h"
#include "coordinator/engine/workflow.h"

#include <strings.h>

/* How many workflows a turn may read or index before the loop serves others. */
enum { TURN_BUDGET = 2048, MAX_CAUSE_BYTES = 120 };

/* The other kinds are states, or do not belong to a workflow. */
static int read_attention(const Call *call, AttentionKind *out, Error *err) {
    static const AttentionKind kinds[] = {ATTENTION_DEFERRED, ATTENTION_MISSED, ATTENTION_GAP,
                                          ATTENTION_STRANDED};
    const char *names[COUNT_OF(kinds)];
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        names[i] = attention_kind_name(kinds[i]);
    size_t choice = COUNT_OF(kinds);
    const int status =
        call_parameter_choice(call, "attention", names, COUNT_OF(names), &choice, err);
    *out = choice < COUNT_OF(kinds) ? kinds[choice] : ATTENTION_KIND_COUNT;
    return status;
}

int workflow_filter_read(Call *call, WorkflowFilter *out, Error *err) {
    *out = (WorkflowFilter){.workflow =
                                call->subject ? call->subject : call_parameter(call, "workflow"),
                            .category = call_parameter(call, "category"),
                            .error = call_parameter(call, "error"),
                            .cause = call_parameter(call, "cause"),
                            .search = search_new(call_parameter(call, "q"), &call->arena),
                            .state = WORKFLOW_STATE_COUNT,
                            .after = call_parameter(call, "after")};
    if (read_attention(call, &out->attention, err) < 0)
        return err->code;
    const char *states[WORKFLOW_STATE_COUNT];
    for (WorkflowState state = 0; state < WORKFLOW_STATE_COUNT; state++)
        states[state] = workflow_state_name(state);
    return call_parameter_choice(call, "state", states, COUNT_OF(states), &out->state, err);
}

bool workflow_filter_is_empty(const WorkflowFilter *filter) {
    return !filter->workflow && !filter->category && !filter->error && !filter->cause &&
           !(filter->search && filter->search->count) && filter->state == WORKFLOW_STATE_COUNT &&
           filter->attention == ATTENTION_KIND_COUNT;
}

/* "URL, page 2: timed out: no whole answer" gives "timed out". */
static Str first_clause(const char *error) {
    const char *colon = strstr(error, ": ");
    const char *scheme = strstr(error, "://");
    if (colon && ((scheme && scheme < strchrnul(error, ' ')) ||
                  str_starts_with(str_of(error), STR("page ")) ||
                  str_starts_with(str_of(error), STR("sitemap "))))
        error = colon + 2;
    Str clause = str_of(error);
    static const char *const ends[] = {": ", ", which ", "\n"};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        const char *end = memmem(clause.data, clause.len, ends[i], strlen(ends[i]));
        clause.len = end ? (size_t)(end - clause.data) : clause.len;
    }
    return clause;
}

/* A host, an address, a URL, or a number other than a status. */
static bool is_particular(Str word, Str before, Str host) {
    for (size_t i = 1; i + 1 < word.len; i++)
        if (char_is_one_of(word.data[i], ".:") && char_is_alnum(word.data[i + 1]))
            return true;
    return word.len &&
           (str_equal(word, host) || (char_is_digit(word.data[0]) && !str_is(before, "HTTP")));
}

const char *workflow_cause(const Workflow *workflow, Buf *storage) {
    if (!workflow->health.last_error)
        return NULL;
    const Str host = {workflow->spec->host, strcspn(workflow->spec->host, ":")};
    Str rest = text_cut_bytes(first_clause(workflow->health.last_error), MAX_CAUSE_BYTES);
    buf_clear(storage);
    for (Str before = {0}; rest.len;) {
        const Str word = {rest.data, text_find_any(rest, 0, " ")};
        buf_add(storage, " ", storage->len > 0);
        buf_add_str(storage, is_particular(word, before, host) ? STR("…") : word);
        rest = str_from(rest, word.len + 1);
        before = word;
    }
    return storage->len ? storage->data : "it failed";
}

/* OPML nests folders as "Tech/Linux". */
static bool is_in_category(const char *category, const char *wanted) {
    const size_t len = strlen(wanted);
    return category && strncasecmp(category, wanted, len) == 0 &&
           (category[len] == '\0' || category[len] == '/');
}

static bool fits(const WorkflowFilter *filter, const Workflow *workflow, Buf *scratch) {
    const char *error = workflow->health.last_error;
    return (filter->state == WORKFLOW_STATE_COUNT || workflow_state(workflow) == filter->state) &&
           (filter->attention == ATTENTION_KIND_COUNT ||
            remarks_has(workflow, filter->attention)) &&
           (!filter->category ||
            is_in_category(spec_labels(workflow->spec).category, filter->category)) &&
           (!filter->error || (error && strcasestr(error, filter->error))) &&
           (!filter->cause || str_is(str_of(workflow_cause(workflow, scratch)), filter->cause)) &&
           (!filter->search || finder_matches(workflow->spec, filter->search));
}

/* A workflow that goes while it is walked leaves nothing to do. */
static int find_rest(const Call *call, const Catalog *catalog, const WorkflowFilter *filter,
                     WorkflowSpan *span, Error *err) {
    *span = filter->workflow ? (WorkflowSpan){0} : span_of_prefix(catalog, call->prefix);
    const bool found = !filter->workflow || (call_may_see(call, filter->workflow) &&
                                             span_find(catalog, filter->workflow, span));
    if (!found && !filter->has_begun)
        return *call->prefix ? error_set(err, ERR_NOT_FOUND, "`picket workflows` lists them.",
                                         "there is no workflow \"%s\"", filter->workflow)
                             : span_resolve(catalog, filter->workflow, span, err);
    span_skip_past(catalog, filter->after, span);
    return 0;
}

int workflow_filter_walk(Call *call, Engine *engine, WorkflowFilter *filter, WorkflowVisitFn *visit,
                         Error *err) {
    const Catalog *catalog = engine_catalog(engine);
    WorkflowSpan span;
    if (find_rest(call, catalog, filter, &span, err) < 0)
        return err->code;
    filter->has_begun = true;
    CLEANUP(buf_free) Buf scratch = {0};
    size_t cost = 0;
    for (size_t place = span.first;; place++) {
        if (filter->state != WORKFLOW_STATE_COUNT && place < span.end)
            place = engine_next_in_state(engine, (WorkflowState)filter->state, place, span.end);
        if (filter->search && place < span.end)
            place =
                finder_next_candidate(&call->api->finder, catalog, filter->search, place, &cost);
        if (place >= span.end)
            return WALK_DONE;
        Workflow *workflow = engine_workflow(engine, place);
        const bool stopped = span_has(&span, workflow->spec) && fits(filter, workflow, &scratch) &&
                             !visit(call, engine, workflow);
        if (!stopped && ++cost < TURN_BUDGET)
            continue;
        if (!stopped || place > span.first)
            filter->after =
                arena_copy(&call->arena, str_of(catalog_at(catalog, place - stopped)->name)).data;
        return stopped ? WALK_STOPPED : WALK_OUT_OF_TIME;
    }
}
