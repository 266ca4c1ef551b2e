#include "worker/actions/actions.h"

#include "common/base/redact.h"
#include "worker/actions/steps.h"

#define DEFAULT_TIMEOUT_MS (30 * SECOND_MS)

extern const ActionType action_notify, action_http, action_read, action_exec, action_sql,
    action_websub;

static const ActionType *const types[] = {&action_notify, &action_http, &action_read,
                                          &action_exec,   &action_sql,  &action_websub};

static int find_type(const Value *action, bool allow_exec, const ActionType **out, Error *err) {
    if (value_kind(action) != VALUE_MAP)
        return error_set(err, ERR_INVALID, NULL, "the action is not a JSON object");
    const Str kind = value_str(value_get(action, "kind"));
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (!str_is(kind, types[i]->kind))
            continue;
        if (types[i]->needs_exec && !allow_exec)
            return error_set(err, ERR_INVALID, "Start the worker with --allow-exec.",
                             "this worker does not run programs");
        *out = types[i];
        return 0;
    }
    return error_set(err, ERR_UNAVAILABLE, "Upgrade the worker.",
                     "this worker has no \"%.*s\" step", STR_ARG(kind));
}

void action_start(Job *job, bool allow_exec) {
    const ActionType *type = NULL;
    Error err;
    find_type(job_options(job), allow_exec, &type, &err);
    if (type)
        type->start(job);
    else
        job_fail(job, &err);
}

int64_t step_timeout_ms(const Job *job) {
    return value_get_int(job_options(job), "timeout", DEFAULT_TIMEOUT_MS);
}

static const char *hint_for(uint32_t status) {
    if (status >= 300 && status < 400)
        return "A delivery follows no redirect. Use the final URL.";
    if (status == 401 || status == 403)
        return "Check the credentials, and what they may do.";
    if (status == 404 || status == 410)
        return "Check the URL: it may be mistyped or revoked.";
    return NULL;
}

Outcome step_http_outcome(Job *job, const char *url, const HttpResponse *response, Str reason) {
    uint32_t status = response->status;
    if (status >= 200 && status < 300)
        return (Outcome){.ok = true, .http_status = status};
    CLEANUP(buf_free) Buf host = {0};
    redact_url_to_host(&host, str_of(url));
    return (Outcome){
        .retry = status == 408 || response->rate_limited || status >= 500,
        .retry_after_ms = response->retry_after_ms,
        .error = arena_printf(job_arena(job), "%s answered HTTP %u%s%.*s", buf_str(&host).data,
                              status, reason.len > 0 ? ": " : "", STR_ARG(reason)),
        .hint = str_of(response->rate_limited ? NULL : hint_for(status)),
        .http_status = status,
        .rate_limited = response->rate_limited,
    };
}

static bool has_header(const Value *headers, const char *name) {
    for (size_t i = 0; i < value_count(headers); i++)
        if (str_is_nocase(headers->members[i].name, name))
            return true;
    return false;
}

void step_add_headers(Arena *arena, Value *headers, const Value *more) {
    for (size_t i = 0; value_kind(more) == VALUE_MAP && i < more->count; i++)
        if (!has_header(headers, more->members[i].name.data))
            value_add_member(arena, headers, more->members[i].name, more->members[i].value);
}
