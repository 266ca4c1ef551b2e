/* `drain`. */
#include "coordinator/cli/client.h"
#include "coordinator/cli/progress.h"
#include "coordinator/cli/show.h"

#include <unistd.h>

enum { ASK_EVERY_US = 250 * 1000 };

typedef struct {
    const char *name;
    int64_t in_flight; /* 0 too if it has left, or has come back as a new worker */
} Draining;

static bool find_worker(void *context, const Value *workers) {
    Draining *draining = context;
    for (size_t i = 0; i < value_count(workers); i++) {
        const Value *worker = value_at(workers, i);
        if (str_is(value_str(value_get(worker, "name")), draining->name) &&
            value_get_bool(worker, "draining", false))
            draining->in_flight = value_get_int(worker, "in_flight", 0);
    }
    return true;
}

static int wait_until_empty(const Invocation *call, Draining draining, Error *err) {
    while (draining.in_flight > 0) {
        progress_show("%s still has %s", draining.name,
                      show_count(draining.in_flight, "job", call->arena));
        usleep(ASK_EVERY_US);
        draining.in_flight = 0;
        if (client_each_page(call, (ClientRequest){.path = "/v1/workers"}, "workers", NULL,
                             SIZE_MAX, find_worker, &draining, err) < 0)
            return err->code;
    }
    return 0;
}

ExitStatus command_drain(const Invocation *call) {
    const char *name = call->args[0];
    const ClientRequest request = {.path = client_path(call->arena, "workers", name, "drain"),
                                   .post = true};
    const Value *worker = NULL;
    Error err = {0};
    if (client_send(call, &request, call->arena, &worker, &err) < 0 ||
        wait_until_empty(call, (Draining){name, value_get_int(worker, "in_flight", 0)}, &err) < 0)
        return terminal_error(&err);
    if (call->flags[FLAG_JSON]) {
        Value *empty = (Value *)value_copy(call->arena, worker);
        value_set_int(call->arena, empty, "in_flight", 0);
        terminal_json_line(empty);
    } else {
        terminal_line(stdout, STYLE_PLAIN, "Drained %s. It gets no job until it joins again.",
                      name);
    }
    return CLI_OK;
}
