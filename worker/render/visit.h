/* What a render is asked to read, and what it found. */
#pragma once

#include "worker/http/http.h"
#include "worker/http/url.h"

typedef struct {
    Job *job;
    HttpRequest request; /* with the connection's credentials among its headers */
    HttpUrl url;         /* zeroed if it is not valid; response.error then says why */
    HttpResponse response;
    /* Why the page lacks a script or data that it asked for; code is 0 if it has all. */
    Error lack;
    bool lacks_own; /* of its own host */
    Arena arena;
} Visit;

/* How the page is read: a trigger's options, or those of a `read` step. */
static inline const Value *visit_options(const Visit *visit) {
    const Value *options = job_options(visit->job);
    return job_poll(visit->job) ? options : value_get(options, "parse");
}

static inline void visit_note_lack(Visit *visit, const HttpUrl *url, const Error *err) {
    const bool is_own = str_equal(url->host, visit->url.host);
    if (visit->lack.code == 0 || (is_own && !visit->lacks_own)) {
        visit->lack = *err;
        error_prefix(&visit->lack, "a request of the page to %s failed", url->authority.data);
    }
    visit->lacks_own |= is_own;
}

/* Whether the caller vouches for the host, as in HttpRequest.private_ok. */
static inline bool visit_vouches_for(const Visit *visit, const HttpUrl *url) {
    return visit->request.private_ok && str_equal(url->host, visit->url.host);
}
