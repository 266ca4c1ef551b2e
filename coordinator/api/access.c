#include "coordinator/api/access.h"

#include <strings.h>

#include "common/base/hash.h"
#include "common/net/ip.h"
#include "coordinator/api/audit.h"
#include "coordinator/api/routes.h"
#include "coordinator/api/state.h"

Str access_bearer_token(const Call *call) {
    static const char scheme[] = "Bearer ";
    const char *header = call_header(call, "Authorization");
    if (!header || strncasecmp(header, scheme, strlen(scheme)) != 0)
        return STR("");
    return str_trim(str_of(header + strlen(scheme)));
}

static bool names_this_machine(const Api *api, Str text, HostPort *out) {
    return host_port_split(text, out) && (ip_host_is_loopback(str_of(out->host)) ||
                                          strcasecmp(out->host, api->address.host) == 0);
}

/* A page on another port of this machine is foreign too. */
static bool is_own_origin(const Api *api, const char *origin, const HostPort *host) {
    const char *authority = strstr(origin, "://");
    HostPort page;
    return authority && names_this_machine(api, str_of(authority + strlen("://")), &page) &&
           strcmp(page.port, host->port) == 0;
}

/* A browser lets any page send requests to loopback, and read the answers if the page's own name
 * has been made to resolve there. Host gives away the second, and Origin the first. */
static int check_local(const Call *call, Error *err) {
    static const char hint[] = "Set settings.api_token to use the API under another name.";
    const char *host_header = call_header(call, "Host"), *origin = call_header(call, "Origin");
    HostPort host = call->api->address;
    if (host_header && !names_this_machine(call->api, str_of(host_header), &host))
        return error_set(err, ERR_INVALID, hint, "the Host header does not name this machine");
    if (origin && !is_own_origin(call->api, origin, &host))
        return error_set(err, ERR_INVALID, hint, "the Origin header names another site");
    return 0;
}

static const char *copy_text(Arena *arena, const char *text) {
    return text ? arena_copy(arena, str_of(text)).data : NULL;
}

/* The call may outlive the config. */
static void take_caller(Call *call, const ApiToken *token) {
    Arena *arena = &call->arena;
    const DefinitionLimits *limits = &token->limits;
    call->caller = (ApiToken){copy_text(arena, token->name),
                              token->role,
                              {copy_text(arena, limits->prefix),
                               limits->channels ? value_copy(arena, limits->channels) : NULL,
                               limits->connections ? value_copy(arena, limits->connections) : NULL,
                               limits->max_workflows}};
    call->prefix = str_of(call->caller.limits.prefix).data;
}

static HttpStatus check_rule(const Call *call, RouteRule rule, Error *err) {
    const Role needed = (Role)(rule.access - ACCESS_READ), role = call->caller.role;
    if (role < needed) {
        error_set(err, ERR_INVALID, NULL, "this token may only %s", role_name(role));
        error_hint(err, "Use settings.api_token, or a token with the role %s.", role_name(needed));
    } else if (*call->prefix && rule.prefix == PREFIX_REFUSED) {
        error_set(err, ERR_INVALID, "Use a token with no prefix.",
                  "this route concerns the whole coordinator");
    } else if (rule.prefix == PREFIX_WORKFLOW && strcmp(call->method, "PUT") == 0 &&
               !call_may_see(call, call->subject)) {
        error_set(err, ERR_INVALID, NULL, "this token may use only names that start with \"%s\"",
                  call->prefix);
    } else {
        return STATUS_OK;
    }
    return STATUS_FORBIDDEN;
}

HttpStatus access_check(Call *call, RouteRule rule, Error *err) {
    CHECK(rule.access && rule.prefix);
    const Config *config = call_config(call);
    if (rule.access == ACCESS_SENDER)
        return STATUS_OK;
    if (!tokens_required(config) && check_local(call, err) < 0)
        return STATUS_FORBIDDEN;
    if (rule.access == ACCESS_OPEN)
        return STATUS_OK;
    const Str shown = access_bearer_token(call);
    call->is_checked = true;
    call->shown = hash_sha256(shown);
    const ApiToken *token = tokens_find(config, &call->shown);
    if (token || !tokens_required(config)) {
        take_caller(call, token ? token : &(ApiToken){.role = ROLE_ADMIN});
        return check_rule(call, rule, err);
    }
    error_set(err, ERR_INVALID,
              "Send settings.api_token, or one of settings.tokens, as \"Authorization: Bearer "
              "TOKEN\"; picket commands read it from PICKET_TOKEN.",
              shown.len ? "the token is wrong" : "a token is required");
    return STATUS_UNAUTHORIZED;
}

static bool admits_run(Call *call) {
    Engine *engine = call_engine(call);
    CLEANUP(arena_free) Arena scratch = {0};
    uint64_t id = 0;
    const Value *run = engine && call_parse_number(call->subject, &id)
                           ? runs_describe(engine_runs(engine), id, &scratch)
                           : NULL;
    if (!engine || call_may_see(call, value_get_text(run, "workflow")))
        return engine != NULL;
    if (run)
        audit_note_refusal(call, STATUS_NOT_FOUND);
    call_refuse(call, STATUS_NOT_FOUND, "A finished run is kept for `keep_runs`.",
                "there is no run %s", call->subject);
    return false;
}

bool access_admits_subject(Call *call, RouteRule rule) {
    if (rule.prefix == PREFIX_RUN && *call->prefix)
        return admits_run(call);
    if (rule.prefix != PREFIX_WORKFLOW || call_may_see(call, call->subject))
        return true;
    const Str hint =
        arena_printf(&call->arena, "This token's names start with \"%s\".", call->prefix);
    audit_note_refusal(call, STATUS_NOT_FOUND);
    call_refuse(call, STATUS_NOT_FOUND, hint.data, "there is no workflow \"%s\"", call->subject);
    return false;
}

DefinitionLimits access_limits(const Call *call) {
    return call->caller.limits;
}

void route_me(Call *call) {
    Value *me = value_map(&call->arena);
    value_set_text(&call->arena, me, "name", call->caller.name);
    value_set_text(&call->arena, me, "role", role_name(call->caller.role));
    value_set_text(&call->arena, me, "prefix", call->caller.limits.prefix);
    call_answer_json(call, STATUS_OK, me);
}
