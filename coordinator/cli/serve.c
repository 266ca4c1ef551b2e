/* `run`, and the commands that prepare what it needs. */
#include "common/base/log.h"
#include "common/base/throttle.h"
#include "coordinator/cli/local.h"
#include "coordinator/cli/terminal.h"
#include "coordinator/server/cores.h"
#include "coordinator/server/keyring.h"
#include "coordinator/server/server.h"

#include <stdlib.h>

enum { MAX_LOCAL_WORKERS = 1024 };

/* The URL may hold a password, which workers and the programs of `exec` steps must not inherit. */
static const char *cluster_url(const Invocation *call) {
    const Str inherited = arena_copy(call->arena, str_trim(str_of(getenv("PICKET_CLUSTER"))));
    unsetenv("PICKET_CLUSTER");
    if (call->flags[FLAG_CLUSTER])
        return call->flags[FLAG_CLUSTER];
    return inherited.len > 0 ? inherited.data : NULL;
}

static int read_options(const Invocation *call, ServerOptions *out, Error *err) {
    *out = (ServerOptions){.config_path = call->args[0],
                           .data_dir = call->flags[FLAG_DATA],
                           .api = call->flags[FLAG_LISTEN],
                           .fleet = call->flags[FLAG_FLEET],
                           .keys = call->flags[FLAG_KEYS],
                           .cluster = cluster_url(call),
                           .advertise = call->flags[FLAG_ADVERTISE],
                           .workers = cores_usable(),
                           .standby = call->flags[FLAG_STANDBY] != NULL};
    if (out->fleet && !out->keys)
        return error_set(err, ERR_INVALID, "Make them with `picket keygen DIR`.",
                         "--fleet needs --keys, as the fleet's traffic is always encrypted");
    if (out->advertise && !out->cluster)
        return error_set(err, ERR_INVALID, "Add --cluster URL, or set PICKET_CLUSTER.",
                         "--advertise needs --cluster");
    if (out->keys && !out->fleet)
        return error_set(err, ERR_INVALID, "Add --fleet tcp://HOST:PORT.", "--keys needs --fleet");
    return arguments_number(call, FLAG_WORKERS, 0, MAX_LOCAL_WORKERS, &out->workers, err);
}

/* With --log json, all of stderr is JSON. */
static Config *load_into_log(const char *path) {
    CLEANUP(buf_free) Buf report = {0};
    Config *config = config_load(path, (ConfigOptions){0}, &report);
    char *rest = report.data;
    for (const char *line = NULL; (line = strsep(&rest, "\n"));)
        if (*line)
            (config ? log_warn : log_error)(NULL, "%s", line);
    return config;
}

ExitStatus command_run(const Invocation *call) {
    ServerOptions options;
    Error err = {0};
    if (read_options(call, &options, &err) < 0)
        return terminal_error(&err);
    const bool json = strcmp(call->flags[FLAG_LOG], "json") == 0;
    log_use_json(json);
    Config *config = json ? load_into_log(options.config_path)
                          : local_load_config(options.config_path, (ConfigOptions){0});
    if (!config)
        return CLI_USAGE;
    log_never_wait();
    work_clock_start();
    if (server_run(&options, config, &err) == 0)
        return CLI_OK;
    log_failure(LOG_LEVEL_ERROR, NULL, "cannot start", &err);
    return err.code == ERR_INVALID ? CLI_USAGE : CLI_FAILED;
}

ExitStatus command_keygen(const Invocation *call) {
    static const char *const default_names[] = {"worker"};
    const size_t named = call->arg_count - 1;
    CLEANUP(buf_free) Buf report = {0};
    Error err = {0};
    const char *pool_name = call->flags[FLAG_POOL];
    WorkerPool pool = {0};
    if (pool_name && !worker_pool_parse(str_of(pool_name), &pool)) {
        error_set(&err, ERR_INVALID, POOL_NAME_HINT, "\"%s\" cannot be the name of a pool",
                  pool_name);
        return terminal_error(&err);
    }
    const int result =
        keyring_generate(call->args[0], named ? call->args + 1 : default_names,
                         named ? named : COUNT_OF(default_names), &pool, &report, &err);
    terminal_block(stdout, 0, buf_str(&report));
    return result < 0 ? terminal_error(&err) : CLI_OK;
}
