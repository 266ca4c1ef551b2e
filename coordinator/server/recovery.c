/* The server's store and the engine on top of it: opening both, and opening them again.
 *
 * Recovery from a failed disk is a restart in place. The engine is dropped with all that it has not
 * stored, and a new one starts from the disk, as after a crash. A cluster's node goes back to
 * following instead. */
#include "coordinator/server/server_private.h"

#include "common/base/log.h"
#include "common/json/json.h"

#include <sys/statvfs.h>
#include <unistd.h>

enum { REOPEN_EVERY_MS = 1000, ROOM_TO_REOPEN = 256 * KIB };

static bool send_frame(void *context, Str address, Str frame) {
    Server *server = context;
    return server_may_act(server) && hub_send(server->hub, address, frame);
}

static void write_file(void *context, const Channel *channel, uint64_t ticket, Str line) {
    Server *server = context;
    if (!server_may_act(server))
        return;
    CLEANUP(arena_free) Arena arena = {0};
    if (server->options->bare_items)
        line =
            json_text(&arena, value_get(value_get(json_parse_own(line, &arena), "data"), "item"));
    file_channels_write(server->file_channels, channel, ticket, line);
}

static void on_runs_changed(void *context) {
    Server *server = context;
    if (server->api)
        api_runs_changed(server->api);
}

static void on_synced(void *context, int64_t took_us) {
    histogram_add(&((Server *)context)->meters.sync_time, took_us);
    server_watch_room(context);
}

int server_start_engine(Server *server, Error *err) {
    server_watch_room(server);
    disk_attach(server->disk, server->base, on_synced, server);
    const EngineIo io = {send_frame, write_file, on_runs_changed, server, server_offload_diff};
    if (server_new_engine(server, io, err) < 0)
        return err->code;
    engine_set_epoch(server->engine, server->epoch);
    server->measure_ms = 0;
    server_watch_store(server, clock_now());
    return 0;
}

int server_open_store(Server *server, Error *err) {
    server_watch_room(server);
    if (disk_open(server->options->data_dir, &server->disk, err) < 0)
        return err->code;
    store_set_damaged_subscription(disk_store(server->disk), server->damaged_subscription);
    return server_start_engine(server, err);
}

static void note_failure(Server *server, const Error *failure, Now now) {
    if (server->cluster) {
        log_failure(LOG_LEVEL_ERROR, NULL, "this node no longer leads", failure);
        return;
    }
    if (!server->failure.code)
        log_failure(LOG_LEVEL_ERROR, NULL, "all work waits until the store recovers", failure);
    if (failure->code == ERR_INVALID)
        server_set_store_trouble(server, STORE_TROUBLE_DAMAGE, failure->message);
    server->failure = *failure;
    server->reopen_ms = now.mono_ms + REOPEN_EVERY_MS;
}

/* Each attempt on a full disk would leave a few more files on it. */
static bool has_room(const char *path) {
    struct statvfs disk;
    return statvfs(path, &disk) < 0 || disk.f_blocks == 0 ||
           (geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize >= ROOM_TO_REOPEN;
}

void server_note_counts(Server *server) {
    if (!server_engine(server))
        return;
    engine_count_workflows(server->engine, server->stats.workflows);
    server->stats.runs = runs_counts(engine_runs(server->engine));
}

void server_tend_store(Server *server, Now now) {
    server_note_counts(server);
    const Error *failure = server->engine ? store_failure(disk_store(server->disk)) : NULL;
    if (failure) {
        note_failure(server, failure, now);
        server->damaged_subscription = store_damaged_subscription(disk_store(server->disk));
        Engine *engine = server->engine;
        server->engine = NULL;
        engine_destroy(&engine);
    }
    if (server->cluster)
        server_tend_term(server, now);
    if (server->cluster || server->engine || server->backups > 0 || server->stop_by_ms ||
        now.mono_ms < server->reopen_ms)
        return;
    disk_close(&server->disk);
    server->reopen_ms = now.mono_ms + REOPEN_EVERY_MS;
    Error err;
    if (!has_room(server->options->data_dir))
        return;
    if (server_open_store(server, &err) < 0) {
        note_failure(server, &err, now);
    } else if (!store_failure(disk_store(server->disk))) {
        if (server->failure.code == ERR_INVALID)
            log_warn(NULL, "the store is open again and work goes on, but it is still damaged");
        else
            log_info(NULL, "the store has recovered, and work goes on");
        server->failure.code = 0;
    }
}

Engine *server_engine(Server *server) {
    return server_store_failure(server) ? NULL : server->engine;
}

const Error *server_store_failure(const Server *server) {
    if (!server->engine)
        return server->cluster ? cluster_excuse(server->cluster) : &server->failure;
    server_may_act(server);
    return store_failure(disk_store(server->disk));
}
