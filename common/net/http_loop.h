/* libcurl's multi handle on a libevent loop. */
#pragma once

#include "common/base/base.h"

#include <curl/curl.h>

struct event_base;
typedef struct HttpLoop HttpLoop;

/* Lives inside its owner. */
typedef struct HttpHandle HttpHandle;
struct HttpHandle {
    CURL *easy;
    void (*done)(HttpHandle *handle, CURLcode code); /* called outside libcurl, never at once */
    bool attached;
};

HttpLoop *http_loop_new(struct event_base *base, long max_idle_connections);
/* Every handle has been detached. */
void http_loop_destroy(HttpLoop **loop);

/* False if libcurl has no memory for it. The handle stays attached after it is done. */
bool http_loop_attach(HttpLoop *loop, HttpHandle *handle);
/* Does nothing if the handle is not attached. */
void http_loop_detach(HttpLoop *loop, HttpHandle *handle);
