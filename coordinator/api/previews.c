#include "coordinator/api/previews.h"

#include "coordinator/api/access.h"
#include "coordinator/api/routes.h"
#include "coordinator/api/state.h"
#include "coordinator/config/stored_definition.h"

enum { MAX_UNDER_WAY = 16, MAX_OF_A_PREFIX = 4, TIME_LIMIT_MS = 30 * SECOND_MS };

static const ProbeTicket *ticket_of(const Call *call) {
    const Str path = str_of(call->path);
    return str_starts_with(path, STR("/v1/preview")) || str_starts_with(path, STR("/v1/discover"))
               ? call->state
               : NULL;
}

void *previews_admit(Call *call, size_t state_size) {
    const Str prefix = str_of(call->prefix);
    size_t all = 0, own = 0;
    for (const Call *other = call->api->calls; other; other = other->next) {
        const ProbeTicket *ticket = ticket_of(other);
        all += ticket != NULL;
        own += ticket && prefix.len && str_is(prefix, ticket->prefix);
    }
    if (all >= MAX_UNDER_WAY || own >= MAX_OF_A_PREFIX) {
        call_refuse(call, STATUS_UNAVAILABLE, "Ask again in a moment.",
                    "%s at its limit of %d previews and discoveries at once",
                    own >= MAX_OF_A_PREFIX ? "this token is" : "the API is",
                    own >= MAX_OF_A_PREFIX ? MAX_OF_A_PREFIX : MAX_UNDER_WAY);
        return NULL;
    }
    ProbeTicket *ticket = call->state = arena_alloc(&call->arena, state_size);
    *ticket =
        (ProbeTicket){arena_copy(&call->arena, prefix).data, clock_now().mono_ms + TIME_LIMIT_MS};
    return ticket;
}

Config *previews_compile(UntrustedLoad **load, const Value *definition, Arena *arena,
                         const Value **findings) {
    untrusted_note_no_secrets(*load);
    if (definition)
        untrusted_add_definition(*load, "preview", definition);
    return untrusted_finish(load, arena, findings);
}

static bool is_wanted(const void *call) {
    return !call_is_abandoned(call);
}

void previews_probe(Call *call, Engine *engine, ProbeRequest request, ReplyFn *reply) {
    request.deadline_ms = ticket_of(call)->deadline_ms;
    request.is_wanted = is_wanted;
    engine_probe(engine, request, reply, call, clock_now());
}

static void refuse_faults(Call *call, const Value *findings) {
    const Value *first = value_at(value_get(findings, "errors"), 0);
    CLEANUP(buf_free) Buf body = {0};
    problem_write_with(&body, STATUS_UNPROCESSABLE, value_str(value_get(first, "message")),
                       value_get_text(first, "hint"), findings);
    call_answer(call, STATUS_UNPROCESSABLE, PROBLEM_MEDIA_TYPE, buf_str(&body));
}

/* The body may be a whole workflow, so that one can be tried just as it will be put. */
static const Value *read_definition(Call *call, UntrustedLoad *load) {
    const Value *definition = untrusted_read(load, call_body(call), &call->arena);
    const Member *kinds = definition_member(definition, "trigger");
    if (definition_member(definition, "sources"))
        untrusted_fault(load, "/sources", "Give the trigger one of them as its url.",
                        "a preview reads one source");
    else if (kinds && (definition_member(kinds->value, "webhook") ||
                       definition_member(kinds->value, "stream")))
        untrusted_fault(load, "/trigger", "It takes rss, web and polling.",
                        "a trigger that is not polled has nothing to preview");
    else
        return definition;
    return NULL;
}

void route_preview(Call *call) {
    ProbeRequest request = {0};
    Error err;
    if (call_page_limit(call, &request.max_items, &err) < 0) {
        call_fail(call, &err);
        return;
    }
    Engine *engine = call_engine(call);
    if (!engine || !previews_admit(call, sizeof(ProbeTicket)))
        return;
    const DefinitionLimits limits = access_limits(call);
    UntrustedLoad *load = untrusted_begin(catalog_config(engine_catalog(engine)), &limits);
    const Value *findings;
    request.config = previews_compile(&load, read_definition(call, load), &call->arena, &findings);
    if (request.config)
        previews_probe(call, engine, request, call_relay);
    else
        refuse_faults(call, findings);
}
