#include "coordinator/api/call.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <utlist.h>

#include "common/base/timer.h"
#include "common/json/json.h"
#include "common/text/text.h"
#include "coordinator/api/audit.h"
#include "coordinator/api/state.h"
#include "coordinator/catalog/span.h"

/* However busy the runs are, a long poll sleeps between looks: so long that the looks of all who
 * sleep take about a tenth of the loop. */
enum { MIN_SLEEP_MS = 20, MAX_SLEEP_MS = 2000, LOOKS_PART = 10 };

static const Value *decoded(Arena *arena, const char *start, const char *end) {
    CLEANUP(buf_free) Buf text = {0};
    text_decode_percent(&text, (Str){start, (size_t)(end - start)}, true);
    return value_string(arena, buf_str(&text));
}

static void parse_query(Call *call, const char *query) {
    Arena *arena = &call->arena;
    Value *parameters = value_map(arena), *empty = value_list(arena);
    while (query && *query) {
        const char *end = strchrnul(query, '&');
        const char *equals = memchr(query, '=', (size_t)(end - query));
        if (equals && equals + 1 < end)
            value_set_member(arena, parameters, value_str(decoded(arena, query, equals)),
                             decoded(arena, equals + 1, end));
        else if (query < end)
            value_push(arena, empty, decoded(arena, query, equals ? equals : end));
        query = *end ? end + 1 : end;
    }
    call->query = parameters;
    call->empty = empty;
}

Call *call_new(Api *api, ApiClient *client) {
    Call *call = mem_alloc(sizeof(*call));
    call->api = api;
    call->host = &api->host;
    call->client = client;
    call->prefix = "";
    call->address = arena_copy(&call->arena, str_of(listener_address(client))).data;
    call->method = listener_method(client);
    call->path = arena_copy(&call->arena, listener_path(client)).data;
    parse_query(call, listener_query(client));
    listener_set_owner(client, call);
    DL_APPEND(api->calls, call);
    return call;
}

static void call_free(Call *call) {
    DL_DELETE(call->api->calls, call);
    call->api->sleepers -= call->asleep;
    if (call->timer)
        event_free(call->timer);
    arena_free(&call->arena);
    free(call);
}

void call_note_hang_up(void *context) {
    Call *call = context;
    call->client = NULL;
    call_note_runs_changed(call);
}

bool call_is_abandoned(const Call *call) {
    return !call->client;
}

const char *call_header(const Call *call, const char *name) {
    return listener_header(call->client, name);
}

Str call_body(const Call *call) {
    return listener_body(call->client);
}

int call_argument(Call *call, const char *name, const char **out, Error *err) {
    *out = call_parameter(call, name);
    const Str text = call_body(call);
    if (str_trim(text).len == 0)
        return 0;
    const Value *body = NULL;
    if (json_parse(text, &call->arena, &body, err) < 0)
        return error_prefix(err, "the body is not JSON");
    const Value *argument = value_get(body, name);
    const ValueKind kind = value_kind(argument);
    if (value_kind(body) != VALUE_MAP || value_count(body) > (argument ? 1U : 0U) ||
        (kind != VALUE_NULL && kind != VALUE_STRING))
        return error_set(err, ERR_INVALID, NULL, "the body must have the form {\"%s\": \"…\"}",
                         name);
    if (value_str(argument).len > 0)
        *out = value_str(argument).data;
    return 0;
}

const char *call_parameter(const Call *call, const char *name) {
    return value_get_text(call->query, name);
}

bool call_parse_number(const char *text, uint64_t *out) {
    if (!*text || text[strspn(text, "0123456789")] != '\0')
        return false;
    errno = 0;
    *out = strtoull(text, NULL, 10);
    return errno == 0;
}

int call_parameter_number(const Call *call, const char *name, uint64_t *out, Error *err) {
    const char *text = call_parameter(call, name);
    if (text && !call_parse_number(text, out))
        return error_set(err, ERR_INVALID, NULL, "%s must be a whole number, not \"%s\"", name,
                         text);
    return 0;
}

int call_parameter_choice(const Call *call, const char *name, const char *const *choices,
                          size_t count, size_t *out, Error *err) {
    const char *text = call_parameter(call, name);
    if (!text)
        return 0;
    CLEANUP(buf_free) Buf listed = {0};
    for (size_t i = 0; i < count; i++) {
        if (strcasecmp(text, choices[i]) == 0) {
            *out = i;
            return 0;
        }
        buf_printf(&listed, "%s%s", i ? ", " : "", choices[i]);
    }
    error_set(err, ERR_INVALID, NULL, "%s must be one of %s, not \"%s\"", name, listed.data, text);
    const char *nearest = text_nearest(str_of(text), choices, count);
    if (nearest)
        error_hint(err, "Did you mean \"%s\"?", nearest);
    return ERR_INVALID;
}

int call_parameter_flag(const Call *call, const char *name, bool *out, Error *err) {
    static const char *const choices[] = {"false", "true"};
    size_t choice = *out;
    const int status = call_parameter_choice(call, name, choices, COUNT_OF(choices), &choice, err);
    *out = choice == 1;
    return status;
}

int call_page_limit(const Call *call, size_t *out, Error *err) {
    uint64_t limit = PAGE_DEFAULT;
    if (call_parameter_number(call, "limit", &limit, err) < 0)
        return err->code;
    *out = limit < PAGE_MAX ? (size_t)limit : PAGE_MAX;
    return limit > 0 ? 0 : error_set(err, ERR_INVALID, NULL, "limit must be at least 1");
}

void call_set_header(Call *call, const char *name, const char *value) {
    if (call->client)
        listener_set_header(call->client, name, value);
}

void call_answer(Call *call, HttpStatus status, const char *media_type, Str body) {
    audit_note_answer(call, status, NULL);
    if (status == STATUS_UNAUTHORIZED)
        call_set_header(call, "WWW-Authenticate", "Bearer realm=\"picket\"");
    if (status == STATUS_UNAVAILABLE)
        call_set_header(call, "Retry-After", "5");
    if (call->client)
        listener_respond(call->client, status, media_type, body);
    call_free(call);
}

void call_answer_json(Call *call, HttpStatus status, const Value *value) {
    CLEANUP(buf_free) Buf body = {0};
    audit_note_answer(call, status, value);
    json_write(&body, value);
    buf_add_char(&body, '\n');
    call_answer(call, status, "application/json", buf_str(&body));
}

void call_answer_synced(Call *call, const Value *value) {
    Engine *engine = call_engine(call);
    if (engine)
        engine_reply(engine, value, call_relay, call);
}

void call_relay(void *call, const Value *result, const Error *err) {
    if (err)
        call_fail(call, err);
    else
        call_answer_json(call, STATUS_OK, result);
}

void call_refuse(Call *call, HttpStatus status, const char *hint, const char *fmt, ...) {
    char *detail = NULL;
    va_list arguments;
    va_start(arguments, fmt);
    if (vasprintf(&detail, fmt, arguments) < 0)
        detail = NULL;
    va_end(arguments);
    CLEANUP(buf_free) Buf body = {0};
    problem_write(&body, status, str_of(detail), hint);
    free(detail);
    call_answer(call, status, PROBLEM_MEDIA_TYPE, buf_str(&body));
}

void call_fail(Call *call, const Error *err) {
    /* Whichever handler missed the workflow, the name that is suggested must be the caller's. */
    const Engine *engine = *call->prefix && call->subject ? call_engine_if_up(call) : NULL;
    Error own;
    if (engine && err->code == ERR_NOT_FOUND &&
        str_starts_with(str_of(err->hint), STR("Did you mean"))) {
        span_refuse(engine_catalog(engine), call->prefix, call->subject, &own);
        err = &own;
    }
    call_refuse(call, problem_status_of(err), err->hint, "%s", err->message);
}

bool call_may_see(const Call *call, const char *name) {
    return str_starts_with(str_of(name), str_of(call->prefix));
}

const Config *call_config(const Call *call) {
    return call->host->config(call->host->context);
}

Engine *call_engine_if_up(const Call *call) {
    return call->host->engine(call->host->context);
}

Engine *call_engine(Call *call) {
    Engine *engine = call_engine_if_up(call);
    if (engine)
        return engine;
    const Error *failure = call->host->store_failure(call->host->context);
    call_refuse(call, STATUS_UNAVAILABLE, failure ? failure->hint : NULL,
                "the store is unavailable: %s", failure ? failure->message : "it is closed");
    return NULL;
}

/* A command is carried through, as it is after a hang-up. */
static bool has_lost_access(const Call *call) {
    if (!call->is_checked || strcmp(call->method, "GET") != 0)
        return false;
    const ApiToken *token = tokens_find(call_config(call), &call->shown);
    return token ? !str_is(str_of(token->limits.prefix), call->prefix)
                 : tokens_required(call_config(call));
}

static void on_timer(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    Call *call = context;
    call->api->sleepers -= call->asleep;
    call->asleep = call->watches_runs = false;
    call->woke_us = work_clock_us();
    if (has_lost_access(call))
        call_refuse(call, STATUS_UNAUTHORIZED, NULL,
                    "the token was revoked or changed while the request waited");
    else
        call->resume(call);
}

static void sleep_for(Call *call, int64_t delay_ms, CallFn *resume) {
    if (!call->timer)
        call->timer = evtimer_new(call->host->loop, on_timer, call);
    call->resume = resume;
    timer_start_ms(call->timer, delay_ms);
}

void call_yield(Call *call, CallFn *resume) {
    sleep_for(call, 0, resume);
}

static void on_synced(void *context, const Value *result, const Error *err) {
    (void)result;
    Call *call = context;
    if (err)
        call_fail(call, err);
    else
        call_yield(call, call->resume);
}

void call_yield_synced(Call *call, CallFn *resume) {
    Engine *engine = call_engine(call);
    if (!engine)
        return;
    call->resume = resume;
    engine_reply(engine, value_null(), on_synced, call);
}

void call_sleep(Call *call, int64_t until_ms, CallFn *resume) {
    Api *api = call->api;
    if (api->sleepers >= listener_client_limit(api->listener) / 4 * 3) {
        call_refuse(call, STATUS_UNAVAILABLE, "Ask again in a moment.",
                    "the API is at its limit of %zu requests that wait", api->sleepers);
        return;
    }
    api->sleepers++;
    call->asleep = true;
    sleep_for(call, until_ms - clock_now().mono_ms, resume);
}

void call_await_runs(Call *call, RunTopic topic, int64_t deadline_ms, CallFn *resume) {
    const int64_t look_us = call->woke_us ? work_clock_us() - call->woke_us : 0;
    const int64_t share_ms = look_us * LOOKS_PART * (int64_t)call->api->sleepers / 1000;
    const int64_t again_ms =
        clock_now().mono_ms + MIN_SLEEP_MS + (share_ms < MAX_SLEEP_MS ? share_ms : MAX_SLEEP_MS);
    call->not_before_ms = again_ms < deadline_ms ? again_ms : deadline_ms;
    call->watches_runs = true;
    call->topic = topic;
    call->stamp = changes_stamp(engine_runs(call_engine_if_up(call)), topic);
    call_sleep(call, deadline_ms, resume);
}

void call_note_runs_changed(Call *call) {
    if (!call->watches_runs)
        return;
    Engine *engine = call_engine_if_up(call);
    if (engine && call->client && changes_stamp(engine_runs(engine), call->topic) == call->stamp)
        return;
    call->watches_runs = false;
    timer_start_ms(call->timer, call->not_before_ms - clock_now().mono_ms);
}

void call_note_config_changed(Call *call) {
    if (call->asleep && has_lost_access(call)) {
        call->watches_runs = false;
        timer_start_ms(call->timer, 0);
    }
}
