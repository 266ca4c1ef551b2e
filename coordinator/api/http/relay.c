#include "coordinator/api/http/relay.h"

#include "common/net/http_loop.h"

#include <stdlib.h>
#include <strings.h>

enum { CONNECT_MS = 2000, IDLE_CONNECTIONS = 32, MAX_IDLE_S = 30 };

struct Relays {
    HttpLoop *loop;
};

struct Relay {
    HttpHandle handle; /* first, so that it stands for the relay */
    Relays *relays;
    struct curl_slist *headers;
    Buf body;
    bool sent;
    RelayDoneFn *done;
    void *context;
};

static bool is_one_of(const char *name, const char *const *names) {
    while (*names && strcasecmp(name, *names) != 0)
        names++;
    return *names != NULL;
}

static bool is_of_connection(const char *name) {
    return is_one_of(name, (const char *const[]){"Connection", "Keep-Alive", "Content-Length", "TE",
                                                 "Transfer-Encoding", "Upgrade", "Expect", NULL});
}

static void finish(HttpHandle *handle, CURLcode code) {
    Relay *relay = (Relay *)handle;
    long status = 0;
    const char *media_type = NULL;
    curl_easy_getinfo(handle->easy, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(handle->easy, CURLINFO_CONTENT_TYPE, &media_type);
    code = code == CURLE_ABORTED_BY_CALLBACK ? CURLE_GOT_NOTHING : code;
    relay->done(relay->context, &(RelayAnswer){.failure = code ? curl_easy_strerror(code) : NULL,
                                               .sent = relay->sent,
                                               .status = (HttpStatus)status,
                                               .media_type = str_of(media_type).data,
                                               .body = buf_str(&relay->body)});
}

Relays *relays_new(struct event_base *base) {
    Relays *relays = mem_alloc(sizeof *relays);
    relays->loop = http_loop_new(base, IDLE_CONNECTIONS);
    return relays;
}

void relays_destroy(Relays **relays) {
    if (!*relays)
        return;
    http_loop_destroy(&(*relays)->loop);
    free(*relays);
    *relays = NULL;
}

static void add_header(void *context, const char *name, const char *value) {
    Relay *relay = context;
    if (is_of_connection(name))
        return;
    CLEANUP(buf_free) Buf line = {0};
    buf_printf(&line, "%s%s%s", name, *value ? ": " : ";", value);
    relay->headers = curl_slist_append(relay->headers, line.data);
}

static size_t receive(char *data, size_t size, size_t count, void *body) {
    buf_add(body, data, size * count);
    return size * count;
}

/* When a kept connection dies with no answer, libcurl sends the request again on a new one. The
 * other node may have carried out the first, and a hook would then have two runs. */
static int send_once(void *context, char *peer, char *local, int peer_port, int local_port) {
    (void)peer, (void)local, (void)peer_port, (void)local_port;
    Relay *relay = context;
    if (relay->sent)
        return CURL_PREREQFUNC_ABORT;
    relay->sent = true;
    return CURL_PREREQFUNC_OK;
}

static void set_request(Relay *relay, const ApiClient *client, const char *added) {
    CURL *easy = relay->handle.easy;
    CLEANUP(buf_free) Buf target = {0};
    buf_add_str(&target, listener_path(client).len ? listener_path(client) : STR("/"));
    if (listener_query(client))
        buf_printf(&target, "?%s", listener_query(client));
    curl_easy_setopt(easy, CURLOPT_REQUEST_TARGET, target.data);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, listener_method(client));
    const Str body = listener_body(client);
    if (body.len > 0 || strcmp(listener_method(client), "GET") != 0) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE, (long)body.len);
        curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, body.data);
    }
    relay->headers = curl_slist_append(NULL, added);
    listener_each_header(client, add_header, relay);
    /* These keep libcurl from adding its own. */
    static const char *const unwanted[] = {"Accept:", "Content-Type:", "Expect:"};
    for (size_t i = 0; i < COUNT_OF(unwanted); i++)
        relay->headers = curl_slist_append(relay->headers, unwanted[i]);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, relay->headers);
}

/* A node's certificate is often for the cluster's public name, or signed by itself. Its key is what
 * the node has told the database, so that is what is checked. */
static void set_target(CURL *easy, RelayTarget target) {
    CLEANUP(buf_free) Buf url = {0};
    buf_printf(&url, "%s://%s/", *target.pin ? "https" : "http", target.address);
    curl_easy_setopt(easy, CURLOPT_URL, url.data);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    if (!*target.pin)
        return;
    curl_easy_setopt(easy, CURLOPT_PINNEDPUBLICKEY, target.pin);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, 0L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, 0L);
    curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
}

Relay *relay_start(Relays *relays, const ApiClient *client, RelayTarget target, RelayDoneFn *done,
                   void *context) {
    Relay *relay = mem_alloc(sizeof *relay);
    CURL *easy = curl_easy_init();
    *relay = (Relay){.handle = {.easy = easy, .done = finish},
                     .relays = relays,
                     .done = done,
                     .context = context};
    set_target(easy, target);
    set_request(relay, client, target.header);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    /* Otherwise giving up would wait, on the loop, for a look-up of the name. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(easy, CURLOPT_DNS_CACHE_TIMEOUT, 1L);
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_MS);
    curl_easy_setopt(easy, CURLOPT_MAXAGE_CONN, (long)MAX_IDLE_S);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, send_once);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, relay);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, &relay->body);
    const bool attached = http_loop_attach(relays->loop, &relay->handle);
    CHECK(attached);
    return relay;
}

void relay_destroy(Relay **relay) {
    Relay *self = *relay;
    if (!self)
        return;
    http_loop_detach(self->relays->loop, &self->handle);
    curl_easy_cleanup(self->handle.easy);
    curl_slist_free_all(self->headers);
    buf_free(&self->body);
    free(self);
    *relay = NULL;
}

bool relay_has_header(const Relay *relay, const char *name) {
    struct curl_header *header = NULL;
    return curl_easy_header(relay->handle.easy, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK;
}

void relay_each_header(const Relay *relay, ListenerHeaderFn *visit, void *context) {
    static const char *const of_every_answer[] = {"Content-Type", "Cache-Control", "Date",
                                                  "X-Content-Type-Options", NULL};
    for (struct curl_header *header = NULL;
         (header = curl_easy_nextheader(relay->handle.easy, CURLH_HEADER, -1, header));)
        if (!is_of_connection(header->name) && !is_one_of(header->name, of_every_answer))
            visit(context, header->name, header->value);
}
