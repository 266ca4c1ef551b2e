/* Reads the config again off the loop, and changes to it whole or not at all. */
#include "coordinator/server/server_private.h"

#include "common/base/log.h"

#include <malloc.h>
#include <stdlib.h>

/* One reading of the files answers all who asked before it began. */
struct Reload {
    Server *server;
    Waiter *waiters;
    Config *config; /* the new one, and after the change the old */
    Buf report;
    size_t file_report_len;
    StoredLayer stored;
    bool compiled, sound, dry;
};

static void free_reload(void *context) {
    Reload *reload = context;
    config_destroy(&reload->config);
    buf_free(&reload->report);
    free(reload);
    malloc_trim(0);
}

static void conclude(void *context, const Value *result, const Error *err) {
    Reload *reload = context;
    waiters_reply(&reload->waiters, result, err);
    /* It shares a config that the loop may be using. */
    stored_set_free(&reload->stored.set);
    if (reload->server->stop_by_ms)
        free_reload(reload);
    else
        pool_submit(reload->server->pool, free_reload, NULL, reload);
}

void server_log_lines(Str lines, void (*log)(const char *, const char *, ...)) {
    for (const char *line = lines.data; line && *line;) {
        const size_t len = strcspn(line, "\n");
        log(NULL, "%.*s", (int)len, line);
        line += len + (line[len] == '\n');
    }
}

/* faults is NULL once a reload has succeeded. */
static void note_refusal(Server *server, const char *faults) {
    server->meters.attention[ATTENTION_RELOAD_REFUSED] = faults != NULL;
    engine_alert(server->engine, ALERT_RELOAD_REFUSED, NULL, faults, clock_now());
}

static void refuse(Reload *reload) {
    if (!reload->dry) {
        note_refusal(reload->server, buf_str(&reload->report).data);
        log_error(NULL, "reload refused; the config in use stays as it is");
        server_log_lines(buf_str(&reload->report), log_error);
    }
    CLEANUP(arena_free) Arena arena = {0};
    Value *result = value_map(&arena);
    value_set(&arena, result, "ok", value_bool(false));
    value_set(&arena, result, "faults", value_string(&arena, buf_str(&reload->report)));
    conclude(reload, result, NULL);
}

static void add_warnings(Reload *reload, Value *result, Arena *arena) {
    buf_add_str(&reload->report, value_str(value_get(result, "warnings")));
    value_set(arena, result, "ok", value_bool(true));
    value_set(arena, result, "warnings", value_string(arena, buf_str(&reload->report)));
}

static void tell_plan(Server *server, Reload *reload) {
    CLEANUP(arena_free) Arena arena = {0};
    Value *result = engine_plan(server->engine, reload->stored.set.config, &arena);
    add_warnings(reload, result, &arena);
    value_set(&arena, result, "dry_run", value_bool(true));
    conclude(reload, result, NULL);
}

static void change_config(Server *server, Reload *reload) {
    const Now now = clock_now();
    CLEANUP(arena_free) Arena arena = {0};
    Config *old = server->config;
    server->config = reload->config;
    reload->config = old;
    Value *result = engine_configure(server->engine, reload->stored.set.config, &arena, now);
    server_settle_stored(server, &reload->stored, now);
    note_refusal(server, NULL);
    engine_revoke(server->engine, keyring_admits_to_pool, &server->keys, now);
    if (server->api)
        api_config_changed(server->api);
    server_describe_node(server);
    add_warnings(reload, result, &arena);
    server_log_lines(buf_str(&reload->report), log_warn);
    log_info(NULL, "reloaded as version %s: %zu added, %zu changed, %zu removed",
             value_str(value_get(result, "version")).data, value_count(value_get(result, "added")),
             value_count(value_get(result, "changed")), value_count(value_get(result, "removed")));
    engine_reply(server->engine, result, conclude, reload);
}

static void read_config(void *context) {
    Reload *reload = context;
    const char *path = reload->server->options->config_path;
    if (path)
        reload->config = config_load(path, (ConfigOptions){0}, &reload->report);
    else
        buf_add_text(&reload->report, "there is no config file to read again\n");
}

bool server_accepts_config(Server *server, const Config *config, Buf *report) {
    if (!config)
        return false;
    Error err;
    const char *keys = server->options->keys;
    if ((!server->api || api_accepts_config(server->api, config, &err) == 0) &&
        (!keys || keyring_load(&server->keys, keys, &err) == 0))
        return true;
    buf_printf(report, "%s%s%s\n", err.message, err.hint[0] ? ". " : "", err.hint);
    return false;
}

static bool note_fault(Reload *reload, const Error *err) {
    buf_printf(&reload->report, "%s%s%s\n", err->message, err->hint[0] ? ". " : "", err->hint);
    return false;
}

static bool copy_stored(Reload *reload) {
    Error err;
    return server_copy_stored(reload->server, reload->config, &reload->stored, &err) == 0 ||
           note_fault(reload, &err);
}

static void compile_stored(void *context) {
    Reload *reload = context;
    reload->sound = stored_set_compile(&reload->stored.set, reload->config, &reload->stored.key,
                                       &reload->report);
}

static bool passes_checks(Server *server, Reload *reload) {
    /* A write came while they were compiled. Here on the loop, no other can. */
    if (reload->compiled && server_stored_is_stale(server, &reload->stored)) {
        reload->report.len = reload->file_report_len;
        buf_add_text(&reload->report, "");
        reload->sound = copy_stored(reload);
        if (reload->sound)
            compile_stored(reload);
    }
    if (!reload->sound)
        return false;
    if (!reload->dry)
        return server_accepts_config(server, reload->config, &reload->report);
    Error err;
    return api_accepts_config(server->api, reload->config, &err) == 0 || note_fault(reload, &err);
}

static void start_next(Server *server);

static void apply_config(void *context) {
    Reload *reload = context;
    Server *server = reload->server;
    if (!reload->dry)
        server->reloading = NULL;
    const bool passes =
        !server->stop_by_ms && server_engine(server) && passes_checks(server, reload);
    if (server->stop_by_ms || !server_engine(server))
        conclude(reload, NULL, server->stop_by_ms ? &error_stopping : server_store_failure(server));
    else if (!passes)
        refuse(reload);
    else if (reload->dry)
        tell_plan(server, reload);
    else
        change_config(server, reload);
    start_next(server);
}

/* The stored workflows point into the config, so they are compiled anew, off the loop too. */
static void on_config_read(void *context) {
    Reload *reload = context;
    Server *server = reload->server;
    reload->file_report_len = reload->report.len;
    reload->compiled =
        reload->config && !server->stop_by_ms && server_engine(server) && copy_stored(reload);
    if (reload->compiled)
        pool_submit(server->pool, compile_stored, apply_config, reload);
    else
        apply_config(reload);
}

static void begin(Server *server, Reload *reload) {
    if (server->stop_by_ms)
        apply_config(reload);
    else
        pool_submit(server->pool, read_config, on_config_read, reload);
}

static void start_next(Server *server) {
    if (server->reloading || !server->next_reload)
        return;
    server->reloading = server->next_reload;
    server->next_reload = NULL;
    begin(server, server->reloading);
}

void server_reload(Server *server, ReplyFn *reply, void *context) {
    if (!server->next_reload) {
        server->next_reload = mem_alloc(sizeof(Reload));
        server->next_reload->server = server;
    }
    if (reply)
        waiters_add(&server->next_reload->waiters, reply, context);
    start_next(server);
}

void server_plan(Server *server, ReplyFn *reply, void *context) {
    Reload *reload = mem_alloc(sizeof *reload);
    reload->server = server;
    reload->dry = true;
    waiters_add(&reload->waiters, reply, context);
    begin(server, reload);
}
