#include "worker/http/multi.h"

#include "common/base/hash.h"

#include <stdlib.h>
#include <sys/resource.h>

enum {
    MAX_CONNECTIONS = 2048, /* kept open, of which each with TLS takes some tens of KB */
    MAX_SPARES = 128,
    /* One libcurl cache holds eight TLS sessions, and walks all of its addresses after every
     * request. So hosts are spread over many small caches. */
    CACHES = 512,
};

struct HttpMulti {
    HttpLoop *loop;
    CURL *spares[MAX_SPARES];
    size_t spare_count;
    CURLSH *caches[CACHES];
};

static long connection_limit(void) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur / 2 < MAX_CONNECTIONS)
        return (long)(files.rlim_cur / 2);
    return MAX_CONNECTIONS;
}

HttpMulti *http_multi_new(struct event_base *base) {
    HttpMulti *multi = mem_alloc(sizeof *multi);
    multi->loop = http_loop_new(base, connection_limit());
    return multi;
}

void http_multi_destroy(HttpMulti **multi) {
    HttpMulti *self = *multi;
    if (!self)
        return;
    for (size_t i = 0; i < self->spare_count; i++)
        curl_easy_cleanup(self->spares[i]);
    http_loop_destroy(&self->loop);
    for (size_t i = 0; i < CACHES; i++)
        if (self->caches[i])
            curl_share_cleanup(self->caches[i]);
    free(self);
    *multi = NULL;
}

HttpLoop *http_multi_loop(const HttpMulti *multi) {
    return multi->loop;
}

CURL *http_multi_take_spare(HttpMulti *multi) {
    return multi->spare_count > 0 ? multi->spares[--multi->spare_count] : NULL;
}

void http_multi_give_spare(HttpMulti *multi, CURL *easy) {
    if (multi->spare_count < MAX_SPARES)
        multi->spares[multi->spare_count++] = easy;
    else
        curl_easy_cleanup(easy);
}

CURLSH *http_multi_cache_for(HttpMulti *multi, Str host) {
    CURLSH **cache = &multi->caches[hash_fast(host, 0) % CACHES];
    if (!*cache) {
        *cache = curl_share_init();
        curl_share_setopt(*cache, CURLSHOPT_SHARE, CURL_LOCK_DATA_DNS);
        curl_share_setopt(*cache, CURLSHOPT_SHARE, CURL_LOCK_DATA_SSL_SESSION);
    }
    return *cache;
}
