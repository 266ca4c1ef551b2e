#include "coordinator/api/routes.h"

#include "common/text/text.h"
#include "coordinator/api/access.h"
#include "coordinator/api/cluster_status.h"
#include "coordinator/api/state.h"

/* Made from openapi.json by the build. */
extern const Str embedded_openapi_json;

enum { MAX_PARAMETERS = 12 };

typedef struct {
    const char *method;
    const char *path;       /* `*` stands for one segment */
    const char *parameters; /* what the query may hold, under /v1 */
    CallFn *handle;
    Access access; /* these three are its RouteRule */
    PrefixRule prefix;
    const char *audited_as;
    int variant;
} Route;

static void send_dashboard(Call *call, HttpStatus status) {
    const Dashboard *dashboard = &call->api->dashboard;
    call_set_header(call, "Content-Security-Policy", dashboard->policy.data);
    call_set_header(call, "Referrer-Policy", "no-referrer");
    call_answer(call, status, "text/html; charset=utf-8", buf_str(&dashboard->page));
}

static void route_dashboard(Call *call) {
    send_dashboard(call, STATUS_OK);
}

static void route_openapi(Call *call) {
    call_answer(call, STATUS_OK, "application/json", embedded_openapi_json);
}

/* The first path that fits a request is its path. That path has a row for each of its methods. */
static const Route routes[] = {
    {"GET", "/", "", route_dashboard, ACCESS_READ, PREFIX_NO_NAMES, NULL, 0},
    {"GET", "/healthz", "", route_health, ACCESS_OPEN, PREFIX_NO_NAMES, NULL, 0},
    {"GET", "/readyz", "", route_ready, ACCESS_OPEN, PREFIX_NO_NAMES, NULL, 0},
    {"GET", "/metrics", "", route_metrics, ACCESS_READ, PREFIX_HANDLER, NULL, 0},
    {"GET", "/openapi.json", "", route_openapi, ACCESS_READ, PREFIX_NO_NAMES, NULL, 0},
    {"POST", "/hooks/*", "", route_hook, ACCESS_SENDER, PREFIX_NO_NAMES, NULL, 0},
    {"GET", "/websub/*", "hub.mode hub.topic hub.challenge hub.lease_seconds hub.reason",
     route_websub_intent, ACCESS_SENDER, PREFIX_NO_NAMES, NULL, 0},
    {"POST", "/websub/*", "", route_websub_push, ACCESS_SENDER, PREFIX_NO_NAMES, NULL, 0},
    {"GET", "/v1/me", "", route_me, ACCESS_READ, PREFIX_NO_NAMES, NULL, 0},
    {"GET", "/v1/stats", "", route_stats, ACCESS_READ, PREFIX_HANDLER, NULL, 0},
    {"GET", "/v1/stats/history", "", route_stats_history, ACCESS_READ, PREFIX_HANDLER, NULL, 0},
    {"GET", "/v1/hosts", "behind after limit", route_hosts, ACCESS_READ, PREFIX_HANDLER, NULL, 0},
    {"GET", "/v1/cluster", "", route_cluster, ACCESS_READ, PREFIX_REFUSED, NULL, 0},
    {"GET", "/v1/channels", "after limit", route_channels, ACCESS_READ, PREFIX_HANDLER, NULL, 0},
    {"GET", "/v1/workers", "after limit", route_workers, ACCESS_READ, PREFIX_HANDLER, NULL, 0},
    {"POST", "/v1/workers/*/drain", "", route_drain_worker, ACCESS_OPERATE, PREFIX_REFUSED, "drain",
     0},
    {"GET", "/v1/workflows", "workflow state q category error cause attention after limit",
     route_workflows, ACCESS_READ, PREFIX_HANDLER, NULL, 0},
    {"GET", "/v1/causes", "workflow state q category error cause attention", route_causes,
     ACCESS_READ, PREFIX_HANDLER, NULL, 0},
    {"POST", "/v1/bulk/poll", "workflow state q category error cause attention dry_run",
     route_workflow_poll, ACCESS_OPERATE, PREFIX_HANDLER, "poll", 0},
    {"POST", "/v1/bulk/pause", "workflow state q category error cause attention dry_run",
     route_workflow_command, ACCESS_OPERATE, PREFIX_HANDLER, "pause", WORKFLOW_PAUSE},
    {"POST", "/v1/bulk/resume", "workflow state q category error cause attention dry_run",
     route_workflow_command, ACCESS_OPERATE, PREFIX_HANDLER, "resume", WORKFLOW_RESUME},
    {"POST", "/v1/bulk/remove", "workflow state q category error cause attention dry_run",
     route_bulk_remove, ACCESS_EDIT, PREFIX_HANDLER, "remove", 0},
    {"GET", "/v1/workflows/*", "", route_workflow, ACCESS_READ, PREFIX_WORKFLOW, NULL, 0},
    {"PUT", "/v1/workflows/*", "", route_put_workflow, ACCESS_EDIT, PREFIX_WORKFLOW, "put", 0},
    {"DELETE", "/v1/workflows/*", "purge", route_remove_workflow, ACCESS_EDIT, PREFIX_WORKFLOW,
     "remove", 0},
    {"GET", "/v1/workflows/*/definition", "format", route_definition, ACCESS_READ, PREFIX_WORKFLOW,
     NULL, 0},
    {"GET", "/v1/workflows/*/sources", "", route_sources, ACCESS_READ, PREFIX_WORKFLOW, NULL, 0},
    {"POST", "/v1/workflows/*/sources", "", route_add_sources, ACCESS_EDIT, PREFIX_WORKFLOW, "add",
     0},
    {"POST", "/v1/workflows/*/move", "url", route_move_workflow, ACCESS_EDIT, PREFIX_WORKFLOW,
     "move", 0},
    {"GET", "/v1/groups", "after limit", route_groups, ACCESS_READ, PREFIX_HANDLER, NULL, 0},
    {"POST", "/v1/discover", "url", route_discover, ACCESS_EDIT, PREFIX_NO_NAMES, NULL, 0},
    {"POST", "/v1/preview", "limit", route_preview, ACCESS_EDIT, PREFIX_NO_NAMES, NULL, 0},
    {"GET", "/v1/definitions", "after limit", route_definitions, ACCESS_READ, PREFIX_HANDLER, NULL,
     0},
    {"POST", "/v1/workflows/*/poll", "", route_workflow_poll, ACCESS_OPERATE, PREFIX_WORKFLOW,
     "poll", 0},
    {"POST", "/v1/workflows/*/pause", "", route_workflow_command, ACCESS_OPERATE, PREFIX_WORKFLOW,
     "pause", WORKFLOW_PAUSE},
    {"POST", "/v1/workflows/*/resume", "", route_workflow_command, ACCESS_OPERATE, PREFIX_WORKFLOW,
     "resume", WORKFLOW_RESUME},
    {"POST", "/v1/workflows/*/reset", "", route_workflow_command, ACCESS_EDIT, PREFIX_WORKFLOW,
     "reset", WORKFLOW_RESET},
    {"POST", "/v1/workflows/*/why", "text", route_workflow_why, ACCESS_READ, PREFIX_WORKFLOW, NULL,
     0},
    {"GET", "/v1/runs", "workflow state since until q order after limit wait", route_runs,
     ACCESS_READ, PREFIX_HANDLER, NULL, 0},
    {"POST", "/v1/runs/retry", "workflow state since until through dry_run", route_runs_command,
     ACCESS_OPERATE, PREFIX_HANDLER, "retry", RUN_RETRY},
    {"POST", "/v1/runs/replay", "workflow state since until through dry_run", route_runs_command,
     ACCESS_OPERATE, PREFIX_HANDLER, "replay", RUN_REPLAY},
    {"POST", "/v1/runs/release", "workflow state since until through dry_run", route_runs_command,
     ACCESS_OPERATE, PREFIX_HANDLER, "release", RUN_RELEASE},
    {"POST", "/v1/runs/cancel", "workflow state since until through dry_run", route_runs_command,
     ACCESS_OPERATE, PREFIX_HANDLER, "cancel", RUN_CANCEL},
    {"GET", "/v1/runs/*", "wait", route_run, ACCESS_READ, PREFIX_RUN, NULL, 0},
    {"POST", "/v1/runs/*/retry", "", route_run_command, ACCESS_OPERATE, PREFIX_RUN, "retry",
     RUN_RETRY},
    {"POST", "/v1/runs/*/replay", "", route_run_command, ACCESS_OPERATE, PREFIX_RUN, "replay",
     RUN_REPLAY},
    {"POST", "/v1/runs/*/release", "", route_run_command, ACCESS_OPERATE, PREFIX_RUN, "release",
     RUN_RELEASE},
    {"POST", "/v1/runs/*/cancel", "", route_run_command, ACCESS_OPERATE, PREFIX_RUN, "cancel",
     RUN_CANCEL},
    {"GET", "/v1/instances", "name workflow after limit", route_instances, ACCESS_READ,
     PREFIX_HANDLER, NULL, 0},
    {"GET", "/v1/config/versions", "after limit", route_config_versions, ACCESS_READ,
     PREFIX_REFUSED, NULL, 0},
    {"GET", "/v1/config/versions/*", "", route_config_version, ACCESS_READ, PREFIX_REFUSED, NULL,
     0},
    {"GET", "/v1/audit", "token workflow order after limit", route_audit, ACCESS_ADMIN,
     PREFIX_REFUSED, NULL, 0},
    {"POST", "/v1/reload", "dry_run", route_reload, ACCESS_ADMIN, PREFIX_REFUSED, "reload", 0},
    {"POST", "/v1/backup", "path", route_backup, ACCESS_ADMIN, PREFIX_REFUSED, "backup", 0},
};

static bool path_fits(const char *pattern, const char *path, Str *subject) {
    *subject = (Str){0};
    for (; *pattern; pattern++) {
        if (*pattern == '*') {
            *subject = (Str){path, strcspn(path, "/")};
            if (subject->len == 0)
                return false;
            path += subject->len;
        } else if (*pattern != *path++) {
            return false;
        }
    }
    return *path == '\0' || strcmp(path, "/") == 0;
}

/* The first row of the call's path. Sets call->subject. */
static const Route *find_path(Call *call) {
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        Str subject;
        if (!path_fits(routes[i].path, call->path, &subject))
            continue;
        if (subject.len > 0) {
            CLEANUP(buf_free) Buf text = {0};
            text_decode_percent(&text, subject, false);
            if (memchr(text.data, '\0', text.len))
                return NULL;
            call->subject = arena_copy(&call->arena, buf_str(&text)).data;
        }
        return &routes[i];
    }
    return NULL;
}

/* The row for the call's path and method. If the path lacks the method, its first row, so that only
 * those who may use the path are told its methods. */
static const Route *find_route(Call *call) {
    const Route *first = find_path(call);
    for (const Route *route = first; route && route < routes + COUNT_OF(routes); route++)
        if (strcmp(route->path, first->path) == 0 && strcmp(route->method, call->method) == 0)
            return route;
    return first;
}

static void refuse_method(Call *call, const char *path) {
    CLEANUP(buf_free) Buf allowed = {0};
    CLEANUP(buf_free) Buf named = {0};
    for (const Route *route = routes; route < routes + COUNT_OF(routes); route++) {
        if (strcmp(route->path, path) != 0)
            continue;
        buf_printf(&allowed, "%s%s%s", allowed.len ? ", " : "", route->method,
                   strcmp(route->method, "GET") == 0 ? ", HEAD" : "");
        buf_printf(&named, "%s%s", named.len ? " or " : "", route->method);
    }
    call_set_header(call, "Allow", allowed.data);
    call_refuse(call, STATUS_BAD_METHOD, NULL, "%s takes %s", call->path, named.data);
}

/* The pattern, with `*` replaced by the segment that path has in the same place. */
static const char *filled_in(Arena *arena, const char *pattern, const char *path) {
    const char *star = strchr(pattern, '*');
    if (!star)
        return pattern;
    for (const char *c = pattern; c < star; c++) {
        if (*c == '/') {
            path = strchrnul(path, '/');
            path += *path != '\0';
        }
    }
    return arena_printf(arena, "%.*s%.*s%s", (int)(star - pattern), pattern,
                        (int)strcspn(path, "/"), path, star + 1)
        .data;
}

static void refuse_path(Call *call) {
    const char *paths[COUNT_OF(routes)];
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        paths[i] = filled_in(&call->arena, routes[i].path, call->path);
    const char *nearest = text_nearest(str_of(call->path), paths, COUNT_OF(paths));
    const char *hint = nearest ? arena_printf(&call->arena, "Did you mean %s?", nearest).data
                               : "/openapi.json lists the routes.";
    call_refuse(call, STATUS_NOT_FOUND, hint, "there is no route %s", call->path);
}

/* Elsewhere an empty parameter counts as absent. Here that would do more than was meant. */
static int check_empty_parameters(const Call *call, const Route *route, Error *err) {
    const bool is_bulk = str_starts_with(str_of(route->path), STR("/v1/bulk/"));
    for (size_t i = 0; i < value_count(call->empty); i++) {
        const Str name = value_str(value_at(call->empty, i));
        if (str_is(name, "dry_run"))
            return error_set(err, ERR_INVALID, "Write dry_run=true.", "dry_run has no value");
        if (is_bulk)
            return error_set(err, ERR_INVALID, "Give it one, or leave it out.",
                             "\"%s\" has no value", name.data);
    }
    return 0;
}

/* A misspelt filter must not widen a list or a bulk command unnoticed. */
static int check_parameters(Call *call, const Route *route, Error *err) {
    if (!str_starts_with(str_of(route->path), STR("/v1/")))
        return 0;
    const char *parameters[MAX_PARAMETERS];
    size_t count = 0;
    for (const char *rest = route->parameters; *rest && count < MAX_PARAMETERS;) {
        const size_t len = strcspn(rest, " ");
        parameters[count++] = arena_copy(&call->arena, (Str){rest, len}).data;
        rest += len + strspn(rest + len, " ");
    }
    for (size_t i = 0; i < value_count(call->query); i++) {
        const Str name = call->query->members[i].name;
        size_t known = 0;
        while (known < count && !str_is(name, parameters[known]))
            known++;
        if (known < count)
            continue;
        error_set(err, ERR_INVALID, NULL, "this route has no parameter \"%s\"", name.data);
        const char *nearest = text_nearest(name, parameters, count);
        if (nearest)
            error_hint(err, "Did you mean \"%s\"?", nearest);
        return ERR_INVALID;
    }
    return check_empty_parameters(call, route, err);
}

/* A browser cannot put a token on a page's own request. The page holds no data, so it is the body
 * of the 401, and asks for the token itself. */
static bool is_browser_at_dashboard(const Call *call, const Route *route) {
    return route && route->handle == route_dashboard &&
           str_contains(str_of(call_header(call, "Accept")), STR("text/html"));
}

static void handle(Call *call, const Route *route) {
    Api *api = call->api;
    if (route->audited_as && !str_is_nocase(str_of(call_parameter(call, "dry_run")), "true"))
        audit_begin(call, route->audited_as);
    call->variant = route->variant;
    api->dispatching = call;
    route->handle(call);
    api->dispatching = NULL;
}

void routes_dispatch(Call *call) {
    Error err = {0};
    const Route *route = find_route(call);
    const RouteRule rule = route ? (RouteRule){route->access, route->prefix, route->audited_as}
                                 : (RouteRule){ACCESS_READ, PREFIX_NO_NAMES, NULL};
    const HttpStatus verdict = access_check(call, rule, &err);
    if (route)
        call->route = arena_printf(&call->arena, "%s %s", call->method, route->path).data;
    if (verdict != STATUS_OK && access_bearer_token(call).len > 0)
        audit_note_refusal(call, verdict);
    if (verdict == STATUS_UNAUTHORIZED && is_browser_at_dashboard(call, route)) {
        send_dashboard(call, verdict);
    } else if (verdict != STATUS_OK) {
        call_refuse(call, verdict, err.hint, "%s", err.message);
    } else if (!route) {
        refuse_path(call);
    } else if (strcmp(call->method, route->method) != 0) {
        refuse_method(call, route->path);
    } else if (check_parameters(call, route, &err) < 0) {
        call_fail(call, &err);
    } else if (access_admits_subject(call, rule)) {
        handle(call, route);
    }
}
