/* The worker's HTTP loop, with the handles and caches that requests reuse. */
#pragma once

#include "common/net/http_loop.h"

typedef struct HttpMulti HttpMulti;

HttpMulti *http_multi_new(struct event_base *base);
/* Every handle has been detached. */
void http_multi_destroy(HttpMulti **multi);

HttpLoop *http_multi_loop(const HttpMulti *multi);

/* An easy handle that an earlier request gave back, with its options; NULL if there is none. */
CURL *http_multi_take_spare(HttpMulti *multi);
void http_multi_give_spare(HttpMulti *multi, CURL *easy);
/* Where host's addresses and TLS sessions are cached. */
CURLSH *http_multi_cache_for(HttpMulti *multi, Str host);
