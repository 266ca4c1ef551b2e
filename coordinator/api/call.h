/* One request, from its arrival to its answer.
 *
 * A handler ends each turn in one of three ways: it answers, it sleeps, or it hands the call to the
 * engine with a ReplyFn. Answering frees the call. A call outlives a client that hangs up, so a
 * command is always carried through and a ReplyFn always finds its context. */
#pragma once

#include "coordinator/api/api.h"
#include "coordinator/api/http/listener.h"
#include "coordinator/config/tokens.h"
#include "coordinator/runs/changes.h"

enum { PAGE_DEFAULT = 100, PAGE_MAX = 1000 };

typedef struct Call Call;
typedef void CallFn(Call *call);

struct Call {
    Api *api;
    const ApiHost *host;
    Arena arena;
    const char *method;  /* HEAD is given as GET */
    const char *path;    /* as sent */
    const char *subject; /* the path's variable segment, decoded; or NULL */
    int variant;         /* tells apart the routes that share a handler */
    const Value *query;  /* a map of texts, without the empty ones */
    const Value *empty;  /* a list of the names of those */
    void *state;         /* the handler's own, in arena */
    /* A copy of the caller's token. Its name is NULL if it showed none that is known. */
    ApiToken caller;
    const char *prefix;  /* of the names that the caller may see; empty for all */
    bool is_checked;     /* its route asks for a role */
    Sha256 shown;        /* the hash of the value that it showed */
    const char *route;   /* its method and pattern, or NULL */
    const char *address; /* the client's, and after " via " that of the node that passed it on */
    uint64_t audit_id;   /* its entry in the audit log, or 0 */

    /* The rest belongs to call.c. */
    ApiClient *client; /* NULL after a hang-up */
    struct event *timer;
    CallFn *resume;
    bool asleep, watches_runs;
    RunTopic topic;
    uint64_t stamp;
    int64_t woke_us, not_before_ms;
    Call *prev, *next;
};

Call *call_new(Api *api, ApiClient *client);
/* Fits ListenerHandler.hung_up; context is the call. */
void call_note_hang_up(void *context);
bool call_is_abandoned(const Call *call);

/* These three are for a call that is not abandoned, as is certain in a handler's first turn. */
const char *call_header(const Call *call, const char *name);
Str call_body(const Call *call);
/* A text from a JSON body, else from the query, else NULL. */
int call_argument(Call *call, const char *name, const char **out, Error *err);

/* NULL if the parameter is absent or empty. */
const char *call_parameter(const Call *call, const char *name);
/* Leaves *out as it is if the parameter is absent. */
int call_parameter_number(const Call *call, const char *name, uint64_t *out, Error *err);
/* The same for the index of one of the choices. */
int call_parameter_choice(const Call *call, const char *name, const char *const *choices,
                          size_t count, size_t *out, Error *err);
/* The same for true or false. */
int call_parameter_flag(const Call *call, const char *name, bool *out, Error *err);
int call_page_limit(const Call *call, size_t *out, Error *err);
bool call_parse_number(const char *text, uint64_t *out);

void call_set_header(Call *call, const char *name, const char *value);
void call_answer(Call *call, HttpStatus status, const char *media_type, Str body);
void call_answer_json(Call *call, HttpStatus status, const Value *value);
/* Answers 200 once all that value may show is synced. */
void call_answer_synced(Call *call, const Value *value);
/* A ReplyFn that answers with the result or the error. */
void call_relay(void *call, const Value *result, const Error *err);
void call_refuse(Call *call, HttpStatus status, const char *hint, const char *fmt, ...)
    PRINTF_LIKE(4, 5);
void call_fail(Call *call, const Error *err);

/* Whether the name is within the caller's prefix. */
bool call_may_see(const Call *call, const char *name);

/* Ask again in each turn: a reload or a broken store may come between two. */
const Config *call_config(const Call *call);
/* NULL, with the call answered, while the store is broken. */
Engine *call_engine(Call *call);
/* The same, but leaves the call unanswered. */
Engine *call_engine_if_up(const Call *call);

/* Goes on with resume after the loop has served others. */
void call_yield(Call *call, CallFn *resume);
/* The same, once all that was written so far is synced. If that fails, the call is answered. */
void call_yield_synced(Call *call, CallFn *resume);
/* Goes on with resume at until_ms. If too many sleep already, it answers 503 instead, so that they
 * leave connections for other requests. */
void call_sleep(Call *call, int64_t until_ms, CallFn *resume);
/* The same, but sooner if the topic changes or the client hangs up. The store is up. */
void call_await_runs(Call *call, RunTopic topic, int64_t deadline_ms, CallFn *resume);
/* These wake the call if that concerns it. One that only reads ends once its token is revoked. */
void call_note_runs_changed(Call *call);
void call_note_config_changed(Call *call);
