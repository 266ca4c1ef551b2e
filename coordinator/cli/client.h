/* Requests to a running coordinator's API. */
#pragma once

#include "common/json/value.h"
#include "coordinator/cli/command.h"

enum { CLIENT_MAX_PARAMETERS = 10 };

typedef struct {
    const char *path; /* with its segments encoded; see client_path */
    struct {
        const char *name, *value; /* left out if value is NULL */
    } query[CLIENT_MAX_PARAMETERS];
    const Value *body;
    bool post;          /* which has no time limit, as a poll waits for a worker */
    const char *method; /* another that has none, or NULL */
    bool wants_text;    /* a good answer is given as a string, whatever it holds */
} ClientRequest;

/* "/v1/COLLECTION/NAME[/VERB]", with name percent-encoded. */
const char *client_path(Arena *arena, const char *collection, const char *name, const char *verb);

/* *out belongs to arena. A problem that the API answers with is an error, and is also in *out. */
int client_send(const Invocation *call, const ClientRequest *request, Arena *arena,
                const Value **out, Error *err);

/* Returns false to stop. elements lasts for the call. */
typedef bool ClientPageFn(void *context, const Value *elements);
/* Goes through the list called member a page at a time, for at most limit elements. The request's
 * last two parameters must be free. after may be NULL. */
int client_each_page(const Invocation *call, ClientRequest request, const char *member,
                     const char *after, size_t limit, ClientPageFn *on_page, void *context,
                     Error *err);

/* Tells a misspelt --workflow from one without runs. A removed workflow may still have some. */
int client_check_workflow_flag(const Invocation *call, Error *err);

/* Sends request, and prints the result with print, or as JSON under --json. */
ExitStatus client_show(const Invocation *call, const ClientRequest *request,
                       void (*print)(const Value *result, Arena *arena));
