/* Keeps the config of a standby or follower as its files are, so that it takes over with what the
 * leader last had: also if the files are broken by then. */
#include "coordinator/server/server_private.h"

#include "common/base/hash.h"
#include "common/base/log.h"
#include "coordinator/config/tokens.h"

#include <stdlib.h>
#include <sys/stat.h>

/* A change to the file itself is noticed at once. Files that it includes, and secrets, are noticed
 * by reading all again, for which a node spends a hundredth of its time at most. */
enum { READ_EVERY_MS = 2000, WITH_VAULT_EVERY_MS = 60000, TIME_SHARE = 100 };

typedef struct {
    Server *server;
    Config *config;
    Buf report;
    int64_t took_ms;
} ConfigRead;

/* It is kept in the database, so it tells too little of the tokens to guess them by. */
uint64_t server_config_hash(const Config *config) {
    const Sha256 tokens = tokens_hash(config);
    return hash_fast(config->snapshot, hash_short(&tokens) % UINT16_MAX);
}

static void read_files(void *context) {
    ConfigRead *reading = context;
    const int64_t start_ms = clock_now().mono_ms;
    reading->config =
        config_load(reading->server->options->config_path, (ConfigOptions){0}, &reading->report);
    reading->took_ms = clock_now().mono_ms - start_ms;
}

static void adopt(Server *server, ConfigRead *reading) {
    const bool sound = server_accepts_config(server, reading->config, &reading->report);
    uint64_t *refused = &server->meters.attention[ATTENTION_RELOAD_REFUSED];
    if (!sound && !*refused)
        log_error(NULL, "going on with the config as it was last read: %s", reading->report.data);
    *refused = !sound;
    if (!sound) {
        /* A revoked key must not outlast a broken config. If they are unreadable too, they stay. */
        Error ignored;
        if (server->options->keys)
            keyring_load(&server->keys, server->options->keys, &ignored);
        server_describe_node(server);
        return;
    }
    if (server_config_hash(reading->config) != server_config_hash(server->config))
        log_info(NULL, "read the changed config");
    Config *old = server->config;
    server->config = reading->config;
    reading->config = old;
    if (server->api)
        api_config_changed(server->api);
    server_describe_node(server);
}

static void on_read(void *context) {
    ConfigRead *reading = context;
    Server *server = reading->server;
    FreshConfig *fresh = &server->fresh;
    const int64_t least_ms = getenv("VAULT_ADDR") ? WITH_VAULT_EVERY_MS : READ_EVERY_MS;
    const int64_t share_ms = reading->took_ms * TIME_SHARE;
    fresh->reading = false;
    fresh->due_ms = clock_now().mono_ms + (share_ms > least_ms ? share_ms : least_ms);
    if (!server->stop_by_ms && server->engine)
        server_reload(server, NULL, NULL);
    else if (!server->stop_by_ms)
        adopt(server, reading);
    config_destroy(&reading->config);
    buf_free(&reading->report);
    free(reading);
}

static uint64_t stamp_of(const char *path) {
    struct stat info;
    if (stat(path, &info) < 0)
        return 0;
    return hash_mix(hash_mix(info.st_ino, (uint64_t)info.st_ctim.tv_sec),
                    (uint64_t)info.st_ctim.tv_nsec);
}

void server_keep_config_fresh(Server *server) {
    FreshConfig *fresh = &server->fresh;
    const char *path = server->options->config_path;
    if (!path || fresh->reading || server->engine || server->stop_by_ms)
        return;
    const uint64_t stamp = stamp_of(path);
    if (!fresh->wanted && stamp == fresh->stamp && clock_now().mono_ms < fresh->due_ms)
        return;
    *fresh = (FreshConfig){.reading = true, .stamp = stamp, .leader_hash = fresh->leader_hash};
    ConfigRead *reading = mem_alloc(sizeof *reading);
    reading->server = server;
    pool_submit(server->pool, read_files, on_read, reading);
}

bool server_has_fresh_config(Server *server) {
    server_keep_config_fresh(server);
    return !server->options->config_path || (!server->fresh.reading && !server->fresh.wanted);
}
