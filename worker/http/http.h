/* HTTP for jobs, on one libcurl multi handle. Redirect, address, size and time rules live here. */
#pragma once

#include "worker/job/job.h"

typedef struct {
    const char *method; /* NULL for GET */
    const char *url;
    const char *shown_url; /* what an error may quote; NULL for the URL's host alone */
    const Value *headers;  /* a map of strings; only public ones go on to another origin */
    Str body;
    Str etag, last_modified; /* make a GET conditional; these do follow redirects */
    const char *proxy, *ca_file;
    int64_t timeout_ms;
    size_t max_body;
    const char *max_body_name; /* the limit's name in an error; NULL for "max_body" */
    uint32_t max_redirects;    /* with 0, a 3xx is returned as it is */
    bool private_ok;           /* the URL's host is written in the config */
    /* Where a page sends its reader at once, or empty. That is followed as a redirect. Or NULL. */
    Str (*find_refresh)(Arena *arena, Str body);
} HttpRequest;

typedef struct HttpResponse {
    /* code is 0 if a whole response came, whatever its status. ERR_UNAVAILABLE is a time-out or a
     * connection error. */
    Error error;
    uint32_t status;
    const char *url; /* after redirects */
    Str headers;     /* raw lines; see http_header */
    Str body;        /* decompressed */
    int64_t retry_after_ms;
    bool rate_limited;
    Error body_error;     /* why a status of 300 or more came without its body; code is 0 if not */
    const char *moved_to; /* where the request's first, permanent redirects led; or NULL */
    const struct HttpResponse *refreshed; /* the first page whose refresh was followed; or NULL */
} HttpResponse;

/* A request with only the timeout, proxy and ca_file of a trigger's options or of an action. The
 * last two may be those of its `connection`. */
HttpRequest http_request_for(const Value *options);

/* Copies what it needs of request. done is called later, on the loop, unless the job ends first;
 * the response lasts until the job's next request or its end. Every request of a poll but the
 * first waits for the coordinator's permit, so that host limits hold. A poll's requests share
 * their cookies. */
void http_send(Job *job, const HttpRequest *request,
               void (*done)(Job *job, const HttpResponse *response, void *context), void *context);
/* The same for a pool thread, which waits. A cancelled job gets ERR_CANCELLED. */
const HttpResponse *http_send_and_wait(Job *job, const HttpRequest *request);
/* A request beside the job's own, of which it may have many. It asks for no permit and shares no
 * cookies, so max_redirects is 0. The caller frees it, in done or at any time before the job ends.
 */
typedef struct HttpExchange HttpExchange;
HttpExchange *http_exchange_start(Job *job, const HttpRequest *request,
                                  void (*done)(Job *job, const HttpResponse *response,
                                               void *context),
                                  void *context);
void http_exchange_free(HttpExchange *exchange);
/* Keeps the job's latest exchange, which is done, and so its response, even past the job's end. The
 * caller frees it. */
HttpExchange *http_share_last_exchange(Job *job);
/* The response to the job's latest request, which is done. */
const HttpResponse *http_last_response(const Job *job);
/* Whether the job's request waits for the worker, and not for the server. */
bool http_is_held(const Job *job);
/* The first header of that name, trimmed; empty if there is none. */
Str http_header(const HttpResponse *response, const char *name);
/* Whether `accept` in options lists it. */
bool http_status_is_accepted(const Value *options, uint32_t status);
/* Describes a status that the caller does not accept. ERR_UNAVAILABLE if it may pass. */
int http_status_error(const HttpResponse *response, Error *err);

/* "picket/VERSION", with the configured contact. */
const char *http_user_agent(const Job *job);

/* Adds a connection's bearer, basic, headers or OAuth2 token to headers, a map in the job's arena,
 * then calls done, perhaps at once. err is NULL on success. The token is a new one, for a caller
 * that cannot try again with another. */
void http_authorize(Job *job, const Value *connection, Value *headers,
                    void (*done)(Job *job, const Error *err, void *context), void *context);
/* http_send with a connection's credentials; connection may be NULL. If a cached OAuth2 token gets
 * a 401, the request is sent once more with a new one. What request points to lasts until done. */
void http_send_authorized(Job *job, const Value *connection, const HttpRequest *request,
                          void (*done)(Job *job, const HttpResponse *response, void *context),
                          void *context);
