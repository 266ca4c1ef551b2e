/* Lays the stored workflows over a config of the file, and holds their key. */
#include "coordinator/server/server_private.h"

#include "common/base/log.h"
#include "coordinator/server/store_key.h"

static KeySources key_sources(const Server *server, const Config *config) {
    return (KeySources){config->store_key, server->options->data_dir, server->cluster != NULL};
}

/* With nothing sealed, a new key costs only that each hub is asked again, and polls need none. */
static bool find_key_for_websub(Store *store, KeySources sources, StoreKey *out) {
    Error err;
    if (store_key_unlock(store, sources, out, &err) == 0 ||
        store_key_create(sources, out, &err) == 0)
        return true;
    log_warn(NULL, "WebSub has no key to sign with: %s",
             sources.clustered ? "a cluster needs settings.store_key" : err.message);
    return false;
}

int server_copy_stored(Server *server, const Config *config, StoredLayer *out, Error *err) {
    Store *store = disk_store(server->disk);
    stored_set_copy(&out->set, store);
    out->engines = server->engines;
    out->has_key = out->set.entries.count > 0;
    if (!out->has_key && !config->public_url)
        return 0;
    if (server->engine && server->has_key &&
        str_equal(str_of(config->store_key), str_of(server->config->store_key))) {
        out->key = server->key;
        out->has_key = true;
        return 0;
    }
    if (out->has_key)
        return store_key_unlock(store, key_sources(server, config), &out->key, err);
    out->has_key = find_key_for_websub(store, key_sources(server, config), &out->key);
    return 0;
}

bool server_stored_is_stale(const Server *server, const StoredLayer *layer) {
    return layer->engines != server->engines || layer->set.generation != stored_table_generation();
}

void server_settle_stored(Server *server, const StoredLayer *layer, Now now) {
    server->key = layer->key;
    server->has_key = layer->has_key;
    engine_settle_stored(server->engine, &layer->set, layer->has_key ? &layer->key : NULL, now);
}

static int compile_for_start(Server *server, StoredLayer *layer, Error *err) {
    CLEANUP(buf_free) Buf report = {0};
    if (server_copy_stored(server, server->config, layer, err) < 0)
        return err->code;
    const bool sound = stored_set_compile(&layer->set, server->config, &layer->key, &report);
    server_log_lines(buf_str(&report), sound ? log_warn : log_error);
    if (sound)
        return 0;
    return error_set(err, ERR_INVALID,
                     "Start with the config as it was, and edit or remove them first.",
                     "the stored workflows do not fit this config: %.*s",
                     (int)strcspn(report.data, "\n"), report.data);
}

int server_new_engine(Server *server, EngineIo io, Error *err) {
    Store *store = disk_store(server->disk);
    StoredLayer layer = {0};
    int status = compile_for_start(server, &layer, err);
    /* A store that broke meanwhile is dealt with as after any other failed read. */
    if (status == 0 || store_failure(store)) {
        const Now now = clock_now();
        server->engines++;
        server->engine = engine_new(store, status ? server->config : layer.set.config,
                                    &server->meters, io, hash_random(), now);
        server_settle_stored(server, &layer, now);
        status = 0;
    }
    stored_set_free(&layer.set);
    return status;
}

int server_store_key(Server *server, bool create, const StoreKey **out, Error *err) {
    if (!server->has_key && create) {
        if (store_key_create(key_sources(server, server->config), &server->key, err) < 0)
            return err->code;
        server->has_key = true;
    }
    *out = server->has_key ? &server->key : NULL;
    return 0;
}
