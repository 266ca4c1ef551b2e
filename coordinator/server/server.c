/* Starts the coordinator, runs its loop, and stops it. */
#include "common/base/timer.h"
#include "coordinator/server/server_private.h"

#include "common/base/log.h"
#include "coordinator/config/secrets/aws_role.h"
#include "coordinator/store/data_dir.h"

#include <event2/event.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { PULSE_MS = 200, PULSES_A_FLUSH = 5, DRAIN_MS = 10000, POOL_THREADS = 3 };

static void on_file_written(void *context, const uint64_t *tickets, size_t count,
                            const Outcome *outcome) {
    Server *server = context;
    if (server->engine)
        engine_file_written(server->engine, tickets, count, outcome, clock_now());
}

static void on_worker_exit(void *context, const char *name) {
    Server *server = context;
    if (server->engine)
        engine_worker_exited(server->engine, name, clock_now());
}

static bool worker_is_well(void *context, const char *name) {
    const Server *server = context;
    return !server->engine || engine_has_worker(server->engine, name);
}

static void on_signal(evutil_socket_t number, short what, void *context) {
    (void)what;
    Server *server = context;
    const Now now = clock_now();
    if (number == SIGCHLD) {
        if (server->locals)
            locals_tend(server->locals, now.mono_ms);
    } else if (number == SIGHUP) {
        if (server->api)
            api_note_reload_signal(server->api);
        if (server->engine || (server->locals && !server->cluster))
            server_reload(server, NULL, NULL);
        else
            server->fresh.wanted = true;
    } else if (server->stop_by_ms) {
        server->stop_by_ms = now.mono_ms;
    } else {
        log_info(NULL, "stopping, once the polls and steps in hand are done");
        server->stop_by_ms = now.mono_ms + DRAIN_MS;
        if (server->engine)
            engine_drain(server->engine, now);
    }
}

static void renew_role(void *context) {
    (void)context;
    aws_role_renew();
}

static void on_pulse(evutil_socket_t fd, short what, void *context) {
    (void)fd;
    (void)what;
    Server *server = context;
    if (!server->locals)
        return;
    const int64_t now_ms = clock_now().mono_ms;
    locals_tend(server->locals, now_ms);
    if (server->pool && aws_role_take_due(clock_now().wall_ms))
        pool_submit(server->pool, renew_role, NULL, NULL);
    locals_want_alert_worker(server->locals,
                             server->engine && engine_needs_alert_worker(server->engine), now_ms);
    if (++server->pulses % PULSES_A_FLUSH == 0 && server->engine)
        server_sync(server, true);
    if (server->cluster)
        server_keep_config_fresh(server);
    server_watch_store(server, clock_now());
}

/* Waking is all it takes: a turn follows every pass of the loop. */
static void on_wake(evutil_socket_t fd, short what, void *context) {
    (void)fd;
    (void)what;
    ((Server *)context)->wake_ms = NEVER_MS;
}

static void turn(Server *server) {
    const Now now = clock_now();
    const int64_t next_ms = server_engine(server) ? engine_tick(server->engine, now) : NEVER_MS;
    server_tend_store(server, now);
    if (server->engine && engine_wants_sync(server->engine))
        server_sync(server, false);
    if (next_ms < server->wake_ms) {
        server->wake_ms = next_ms;
        timer_start_ms(server->wake, next_ms > now.mono_ms ? next_ms - now.mono_ms : 0);
    }
}

static bool has_stopped(const Server *server) {
    if (!server->stop_by_ms)
        return false;
    if (clock_now().mono_ms >= server->stop_by_ms)
        return true;
    return server->engine ? engine_is_idle(server->engine)
                          : !server->api || !api_awaits_leader(server->api);
}

static void prepare_process(void) {
    (void)signal(SIGPIPE, SIG_IGN);
    /* A file size limit then fails a write, as a full disk does. */
    (void)signal(SIGXFSZ, SIG_IGN);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    /* Each further arena would keep freed memory of its own. */
    mallopt(M_ARENA_MAX, 2);
}

static void make_loop(Server *server) {
    static const int numbers[SERVER_SIGNALS] = {SIGTERM, SIGINT, SIGHUP, SIGCHLD};
    struct event_config *config = event_config_new();
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME);
    server->base = event_base_new_with_config(config);
    event_config_free(config);
    server->wake = evtimer_new(server->base, on_wake, server);
    server->pulse = event_new(server->base, -1, EV_PERSIST, on_pulse, server);
    timer_start_ms(server->pulse, PULSE_MS);
    for (size_t i = 0; i < SERVER_SIGNALS; i++) {
        server->signals[i] = evsignal_new(server->base, numbers[i], on_signal, server);
        event_add(server->signals[i], NULL);
    }
    server->pool = pool_new(server->base, POOL_THREADS);
    server->diff_pool = pool_new(server->base, 1);
    server->file_channels = file_channels_new(server->base, on_file_written, server);
}

static int take_lock(Server *server, Error *err) {
    const ServerOptions *options = server->options;
    int status = data_dir_lock(options->data_dir, &server->lock, err);
    if (status != ERR_CONFLICT || !options->standby)
        return status;
    log_info(NULL, "standby: waiting for the lock of %s", options->data_dir);
    while (status == ERR_CONFLICT) {
        server_keep_config_fresh(server);
        event_base_loop(server->base, EVLOOP_ONCE);
        if (server->stop_by_ms)
            return ERR_CANCELLED;
        status = data_dir_lock(options->data_dir, &server->lock, err);
    }
    if (status < 0)
        return status;
    log_info(NULL, "standby: taking over");
    server->fresh.wanted = true;
    while (!server->stop_by_ms && !server_has_fresh_config(server))
        event_base_loop(server->base, EVLOOP_ONCE);
    return server->stop_by_ms ? ERR_CANCELLED : 0;
}

static int listen_once(Server *server, Error *err) {
    const char *api = server->options->api;
    if (api && !server->api && api_new(server_api_host(server), api, &server->api, err) < 0)
        return err->code;
    return server_open_hub(server, err);
}

/* A process that is being killed gives up its lock a moment before its ports. */
static int start_listening(Server *server, Error *err) {
    enum { STANDBY_TRIES = 20, RETRY_US = 100000 };
    int status = listen_once(server, err);
    for (int i = 0; status < 0 && server->options->standby && i < STANDBY_TRIES; i++) {
        usleep(RETRY_US);
        status = listen_once(server, err);
    }
    return status;
}

static int start(Server *server, Error *err) {
    const ServerOptions *options = server->options;
    /* Keys are read again later; this is so that a standby does not find out when it is needed. */
    if (options->fleet && keyring_load(&server->keys, options->keys, err) < 0)
        return err->code;
    const int locked = take_lock(server, err);
    if (locked < 0)
        return locked;
    const LocalsHandler handler = {on_worker_exit, worker_is_well, server};
    if (server_check_cluster(server, err) < 0 || start_listening(server, err) < 0 ||
        locals_new(hub_local_endpoint(server->hub), options->workers, handler, &server->locals,
                   err) < 0 ||
        (!server->cluster && server_open_store(server, err) < 0))
        return err->code;
    if (server->cluster)
        server_join_cluster(server);
    const size_t count = server->engine ? catalog_count(engine_catalog(server->engine))
                                        : server->config->workflow_count;
    log_info(NULL, "picket %s is watching %zu workflow%s%s%s", PICKET_VERSION, count,
             count == 1 ? "" : "s", options->api ? "; the API and dashboard are on " : "",
             options->api ? options->api : "");
    return 0;
}

static void stop(Server *server) {
    if (!server->stop_by_ms)
        server->stop_by_ms = clock_now().mono_ms;
    pool_destroy(&server->pool);
    if (server->api)
        api_flush_audit(server->api);
    engine_destroy(&server->engine);
    /* Before all that may be slow, as the next leader waits for it. */
    if (server->cluster)
        server_tend_term(server, clock_now());
    pool_destroy(&server->diff_pool);
    file_channels_destroy(&server->file_channels);
    if (server->api) {
        /* One more pass lets the last answers leave. A start that failed must not seem healthy. */
        if (server->start_ms)
            event_base_loop(server->base, EVLOOP_NONBLOCK);
        api_destroy(&server->api);
    }
    locals_destroy(&server->locals);
    hub_destroy(&server->hub);
    if (server->cluster)
        server_tend_term(server, clock_now());
    cluster_destroy(&server->cluster);
    disk_close(&server->disk);
    if (server->lock >= 0)
        close(server->lock);
    for (size_t i = 0; i < SERVER_SIGNALS; i++)
        event_free(server->signals[i]);
    event_free(server->pulse);
    event_free(server->wake);
    event_base_free(server->base);
    keyring_free(&server->keys);
    config_destroy(&server->config);
}

int server_run(const ServerOptions *options, Config *config, Error *err) {
    Server server = {.options = options, .config = config, .lock = -1, .wake_ms = NEVER_MS};
    prepare_process();
    make_loop(&server);
    const int status = start(&server, err);
    server.start_ms = status == 0 ? clock_now().mono_ms : 0;
    while (status == 0) {
        turn(&server);
        if (has_stopped(&server))
            break;
        event_base_loop(server.base, EVLOOP_ONCE);
    }
    server.failure = error_stopping;
    stop(&server);
    if (server.refusal.code) {
        *err = server.refusal;
        return err->code;
    }
    return status == ERR_CANCELLED ? 0 : status;
}
