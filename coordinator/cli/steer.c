/* The commands that act on a running coordinator. One target that fails stops no other. */
#include "coordinator/cli/client.h"
#include "coordinator/cli/progress.h"
#include "coordinator/cli/show.h"
#include "coordinator/store/backup.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

enum { MAX_NAMES_SHOWN = 20 };

typedef void PrintFn(const Invocation *call, const char *target, const Value *result);

static ClientRequest request_for(const Invocation *call, const char *collection,
                                 const char *target) {
    if (call->command->run == command_remove)
        return (ClientRequest){.path = client_path(call->arena, collection, target, NULL),
                               .query = {{"purge", call->flags[FLAG_PURGE] ? "true" : NULL}},
                               .method = "DELETE"};
    return (ClientRequest){
        .path = client_path(call->arena, collection, target, call->command->name), .post = true};
}

/* Does the command to each argument in collection. */
static ExitStatus act_on_each(const Invocation *call, const char *collection, PrintFn *print) {
    ExitStatus status = CLI_OK;
    for (size_t i = 0; i < call->arg_count; i++) {
        const char *target = call->args[i], *verb = call->command->name;
        const ClientRequest request = request_for(call, collection, target);
        const Value *result = NULL;
        Error err = {0};
        progress_show("%s %s (%zu of %zu)", verb, target, i + 1, call->arg_count);
        if (client_send(call, &request, call->arena, &result, &err) < 0) {
            status = terminal_error(&err);
            if (!result)
                break; /* The coordinator is out of reach, for the other targets too. */
            continue;
        }
        if (call->flags[FLAG_JSON])
            terminal_json_line(result);
        else
            print(call, target, result);
        if (!value_get_bool(result, "ok", true)) {
            error_set(&err, ERR_UNAVAILABLE, value_get_text(result, "hint"), "%s failed: %s",
                      target, show_member(result, "error", call->arena));
            status = terminal_error(&err);
        }
    }
    return status;
}

static void print_poll(const Invocation *call, const char *target, const Value *result) {
    static const char *const if_any[] = {"held", "deferred", "failed"};
    const int64_t sources = value_get_int(result, "workflows", 0);
    if (!sources && !value_get_bool(result, "ok", false))
        return;
    terminal_print(stdout, STYLE_PLAIN, "%s: ", target);
    if (sources)
        printf("%s, ", show_count(sources, "source", call->arena));
    terminal_print(stdout, STYLE_PLAIN, "%s, %s fired",
                   show_count(value_get_int(result, "items", 0), "item", call->arena),
                   show_member(result, "fired", call->arena));
    for (size_t i = 0; i < COUNT_OF(if_any); i++)
        if (value_get_int(result, if_any[i], 0))
            terminal_print(stdout, terminal_style_of(if_any[i]), ", %s %s",
                           show_member(result, if_any[i], call->arena), if_any[i]);
    putchar('\n');
}

static const char *past_tense(const Invocation *call) {
    static const char *const forms[][2] = {
        {"pause", "Paused"},     {"resume", "Resumed"},  {"reset", "Reset"},
        {"retry", "Retried"},    {"replay", "Replayed"}, {"release", "Released"},
        {"cancel", "Cancelled"}, {"remove", "Removed"},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (strcmp(forms[i][0], call->command->name) == 0)
            return forms[i][1];
    return call->command->name;
}

static void print_bulk(const Invocation *call, const Value *result) {
    const char *count = show_count(value_get_int(result, "workflows", 0), "workflow", call->arena);
    if (call->flags[FLAG_DRY_RUN])
        terminal_line(stdout, STYLE_PLAIN, "Would %s %s", call->command->name, count);
    else if (call->command->run == command_poll)
        print_poll(call, "Polled", result);
    else
        terminal_line(stdout, STYLE_PLAIN, "%s %s", past_tense(call), count);
    if (value_get_int(result, "kept", 0))
        terminal_note("Left %s of the config file.",
                      show_count(value_get_int(result, "kept", 0), "workflow", call->arena));
}

/* workflow may be NULL. */
static ExitStatus act_in_bulk(const Invocation *call, const char *workflow) {
    const ClientRequest request = {
        .path = client_path(call->arena, "bulk", call->command->name, NULL),
        .query = {{"workflow", workflow},
                  {"state", call->flags[FLAG_WORKFLOW_STATE]},
                  {"category", call->flags[FLAG_CATEGORY]},
                  {"error", call->flags[FLAG_ERROR]},
                  {"dry_run", call->flags[FLAG_DRY_RUN] ? "true" : NULL}},
        .post = true};
    const Value *result = NULL;
    Error err = {0};
    progress_show("Going through the workflows");
    if (client_send(call, &request, call->arena, &result, &err) < 0)
        return terminal_error(&err);
    if (call->flags[FLAG_JSON])
        terminal_json_line(result);
    else
        print_bulk(call, result);
    if (value_get_bool(result, "ok", true))
        return CLI_OK;
    error_set(&err, ERR_UNAVAILABLE, NULL, "%s", show_member(result, "error", call->arena));
    return terminal_error(&err);
}

/* An unset shell variable must not widen the command. */
static int check_filters(const Invocation *call, bool *in_bulk, Error *err) {
    static const FlagId filters[] = {FLAG_WORKFLOW_STATE, FLAG_CATEGORY, FLAG_ERROR};
    bool filtered = false;
    for (size_t i = 0; i < COUNT_OF(filters); i++) {
        if (call->flags[filters[i]] && !*call->flags[filters[i]])
            return error_set(err, ERR_INVALID, NULL, "--%s is empty", cli_flags[filters[i]].name);
        filtered |= call->flags[filters[i]] != NULL;
    }
    *in_bulk = filtered || call->flags[FLAG_DRY_RUN];
    for (size_t i = 0; *in_bulk && i < call->arg_count; i++)
        if (!*call->args[i])
            return error_set(err, ERR_INVALID, NULL, "a workflow's name is empty");
    if (!filtered && call->arg_count == 0)
        return error_set(err, ERR_INVALID, "`picket workflows` lists them.",
                         "`picket %s` needs WORKFLOW, or --state, --category or --error",
                         call->command->name);
    if (*in_bulk && call->flags[FLAG_PURGE])
        return error_set(err, ERR_INVALID, "Name the workflows to purge.",
                         "--purge goes with no filter, and no --dry-run");
    return 0;
}

static ExitStatus act_on_workflows(const Invocation *call, PrintFn *print) {
    bool in_bulk = false;
    Error err = {0};
    if (check_filters(call, &in_bulk, &err) < 0)
        return terminal_error(&err);
    if (!in_bulk)
        return act_on_each(call, "workflows", print);
    ExitStatus worst = call->arg_count ? CLI_OK : act_in_bulk(call, NULL);
    for (size_t i = 0; i < call->arg_count; i++) {
        const ExitStatus status = act_in_bulk(call, call->args[i]);
        worst = status > worst ? status : worst;
    }
    return worst;
}

ExitStatus command_poll(const Invocation *call) {
    return act_on_workflows(call, print_poll);
}

static void print_workflow_steered(const Invocation *call, const char *target,
                                   const Value *result) {
    const int64_t sources = value_get_int(result, "workflows", 1);
    terminal_print(stdout, STYLE_PLAIN, "%s %s", past_tense(call), target);
    if (sources != 1)
        printf(" (%s)", show_count(sources, "source", call->arena));
    putchar('\n');
}

ExitStatus command_steer_workflows(const Invocation *call) {
    return act_on_workflows(call, print_workflow_steered);
}

static void print_removed(const Invocation *call, const char *target, const Value *result) {
    const int64_t sources = value_get_int(result, "removed", 0);
    terminal_print(stdout, STYLE_PLAIN, "%s %s", call->flags[FLAG_PURGE] ? "Purged" : "Removed",
                   target);
    if (sources > 1)
        printf(" (%s)", show_count(sources, "source", call->arena));
    putchar('\n');
}

ExitStatus command_remove(const Invocation *call) {
    return act_on_workflows(call, print_removed);
}

static void print_run_steered(const Invocation *call, const char *target, const Value *run) {
    terminal_line(stdout, STYLE_PLAIN, "%s run %s of %s", past_tense(call), target,
                  show_member(run, "workflow", call->arena));
}

static ExitStatus steer_runs_that_fit(const Invocation *call) {
    const ClientRequest request = {.path =
                                       client_path(call->arena, "runs", call->command->name, NULL),
                                   .query = {{"workflow", call->flags[FLAG_WORKFLOW]},
                                             {"state", call->flags[FLAG_RUN_STATE]},
                                             {"since", call->flags[FLAG_SINCE]},
                                             {"until", call->flags[FLAG_UNTIL]}},
                                   .post = true};
    const Value *result = NULL;
    Error err = {0};
    progress_show("Going through the runs");
    if (client_check_workflow_flag(call, &err) < 0 ||
        client_send(call, &request, call->arena, &result, &err) < 0)
        return terminal_error(&err);
    const int64_t changed = value_get_int(result, "changed", 0);
    const int64_t skipped = value_get_int(result, "skipped", 0);
    if (call->flags[FLAG_JSON])
        terminal_json(result);
    else
        terminal_line(stdout, STYLE_PLAIN, "%s %s", past_tense(call),
                      show_count(changed, "run", call->arena));
    if (skipped)
        terminal_note("Left %s whose state does not allow that.",
                      show_count(skipped, "run", call->arena));
    const Value *reasons = value_get(result, "reasons");
    for (size_t i = 0; i < value_count(reasons); i++) {
        const Value *entry = value_at(reasons, i);
        terminal_note("  %s: %s", show_count(value_get_int(entry, "count", 0), "run", call->arena),
                      value_get_text(entry, "reason"));
    }
    return skipped && !changed ? CLI_FAILED : CLI_OK;
}

ExitStatus command_steer_runs(const Invocation *call) {
    const bool filtered = call->flags[FLAG_WORKFLOW] || call->flags[FLAG_RUN_STATE] ||
                          call->flags[FLAG_SINCE] || call->flags[FLAG_UNTIL];
    if (filtered != (call->arg_count > 0))
        return filtered ? steer_runs_that_fit(call) : act_on_each(call, "runs", print_run_steered);
    Error err = {0};
    error_set(&err, ERR_INVALID, "`picket runs` lists them.",
              "`picket %s` needs either run ids, or --workflow or --state, or a time",
              call->command->name);
    return terminal_error(&err);
}

static void print_names(const char *label, const Value *names, Arena *arena) {
    const size_t count = value_count(names);
    if (count == 0)
        return;
    show_label(0, label);
    for (size_t i = 0; i < count && i < MAX_NAMES_SHOWN; i++)
        terminal_print(stdout, STYLE_PLAIN, "%s%s", i ? ", " : "",
                       show_text(value_at(names, i), arena));
    if (count > MAX_NAMES_SHOWN)
        printf(" and %zu more", count - MAX_NAMES_SHOWN);
    putchar('\n');
}

static void print_renamed_and_held(const Value *renamed, const Value *held, Arena *arena) {
    Value *renames = value_list(arena), *holds = value_list(arena);
    for (size_t i = 0; i < value_count(renamed); i++) {
        const Value *row = value_at(renamed, i);
        const Str text = arena_printf(arena, "%s to %s", show_member(row, "from", arena),
                                      show_member(row, "to", arena));
        value_push(arena, renames, value_string(arena, text));
    }
    for (size_t i = 0; i < value_count(held); i++) {
        const Value *row = value_at(held, i);
        const Str text =
            arena_printf(arena, "%s of %s", show_count(value_get_int(row, "runs", 0), "run", arena),
                         show_member(row, "workflow", arena));
        value_push(arena, holds, value_string(arena, text));
    }
    print_names("renamed", renames, arena);
    print_names("held", holds, arena);
}

static void print_reloaded(const Value *result, Arena *arena) {
    static const char *const lists[] = {"added", "changed", "removed"};
    const Value *renamed = value_get(result, "renamed"), *held = value_get(result, "held");
    if (held)
        terminal_print(stdout, STYLE_PLAIN, "After a reload");
    else
        terminal_print(stdout, STYLE_PLAIN, "Loaded config version %s",
                       show_member(result, "version", arena));
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        printf("%s %zu %s", i ? "," : ":", value_count(value_get(result, lists[i])), lists[i]);
    putchar('\n');
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        print_names(lists[i], value_get(result, lists[i]), arena);
    print_renamed_and_held(renamed, held, arena);
    print_names("but paused", value_get(result, "paused"), arena);
    print_names("but disabled", value_get(result, "disabled"), arena);
}

static ExitStatus reload(const Invocation *call, bool dry) {
    const ClientRequest request = {
        .path = "/v1/reload", .query = {{"dry_run", dry ? "true" : NULL}}, .post = true};
    const Value *result = NULL;
    Error err = {0};
    progress_show("%s", dry ? "Reading the config" : "Reloading");
    if (client_send(call, &request, call->arena, &result, &err) < 0) {
        /* The report of a bad config is longer than an error holds. */
        if (err.code == ERR_INVALID && value_get_text(result, "detail")) {
            terminal_report(value_str(value_get(result, "detail")));
            error_set(&err, ERR_INVALID, NULL,
                      dry ? "a reload would be refused"
                          : "the config was refused, and nothing changed");
        }
        return terminal_error(&err);
    }
    terminal_report(value_str(value_get(result, "warnings")));
    if (call->flags[FLAG_JSON])
        terminal_json(result);
    else
        print_reloaded(result, call->arena);
    return CLI_OK;
}

ExitStatus command_reload(const Invocation *call) {
    return reload(call, false);
}

ExitStatus command_plan(const Invocation *call) {
    return reload(call, true);
}

static void print_backed_up(const Value *result, Arena *arena) {
    terminal_line(stdout, STYLE_PLAIN, "Backed up %s to %s",
                  show_bytes(value_get_int(result, "bytes", 0), arena),
                  show_member(result, "path", arena));
}

ExitStatus command_backup(const Invocation *call) {
    /* The coordinator has a working folder of its own, which is not the one that the user means. */
    const char *path = call->args[0];
    char here[PATH_MAX];
    Error err = {0};
    if (backup_check_place(path, &err) < 0)
        return terminal_error(&err);
    if (path[0] != '/' && !getcwd(here, sizeof here)) {
        error_set(&err, ERR_UNAVAILABLE, "Give an absolute path.",
                  "cannot tell the current folder: %s", strerror(errno));
        return terminal_error(&err);
    }
    Value *body = value_map(call->arena);
    value_set_text(call->arena, body, "path",
                   path[0] == '/' ? path : arena_printf(call->arena, "%s/%s", here, path).data);
    progress_show("Backing up to %s", path);
    return client_show(call, &(ClientRequest){.path = "/v1/backup", .body = body, .post = true},
                       print_backed_up);
}
