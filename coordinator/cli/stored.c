/* The commands that add, move and export stored workflows and sources. */
#include "common/json/json.h"
#include "coordinator/cli/add_site.h"
#include "coordinator/cli/client.h"
#include "coordinator/cli/local.h"
#include "coordinator/cli/progress.h"
#include "coordinator/cli/show.h"
#include "coordinator/config/opml.h"
#include "coordinator/config/stored_definition.h"
#include "coordinator/config/written_url.h"

enum { MAX_OPML_BYTES = 256 * MIB, BATCH_SOURCES = 1000, BATCH_BYTES = MIB / 4 };

/* Lists the faults of a 422, which an Error has no room for. */
static ExitStatus fail_with_faults(const Value *problem, const Error *err) {
    const Value *errors = value_get(problem, "errors");
    progress_stop();
    for (size_t i = 1; i < value_count(errors); i++) {
        Error more;
        error_set(&more, ERR_INVALID, value_get_text(value_at(errors, i), "hint"), "%s",
                  value_get_text(value_at(errors, i), "message"));
        terminal_error(&more);
    }
    return terminal_error(err);
}

typedef struct {
    Value *added, *existing;
    AddTarget target;
} AddedSources;

static ExitStatus send_sources(const Invocation *call, const Value *sources, AddedSources *all) {
    const ClientRequest request = {
        .path = client_path(call->arena, "workflows", call->args[0], "sources"),
        .body = sources,
        .post = true};
    const Value *result = NULL;
    Error err = {0};
    if (!all->target.exists && add_site_make_workflow(call, &err) < 0)
        return terminal_error(&err);
    all->target.exists = true;
    if (client_send(call, &request, call->arena, &result, &err) < 0)
        return fail_with_faults(result, &err);
    for (size_t i = 0; i < value_count(value_get(result, "added")); i++)
        value_push(call->arena, all->added, value_at(value_get(result, "added"), i));
    for (size_t i = 0; i < value_count(value_get(result, "existing")); i++)
        value_push(call->arena, all->existing, value_at(value_get(result, "existing"), i));
    return CLI_OK;
}

static int add_vars(const Invocation *call, Value *source, Error *err) {
    Value *vars = value_map(call->arena);
    for (const char *rest = call->flags[FLAG_VAR]; rest;) {
        const size_t len = strcspn(rest, FLAG_JOINT), name_len = strcspn(rest, "=" FLAG_JOINT);
        if (name_len == 0 || name_len == len)
            return error_set(err, ERR_INVALID, NULL, "--var takes NAME=VALUE");
        value_set_member(call->arena, vars, (Str){rest, name_len},
                         value_string(call->arena, str_from((Str){rest, len}, name_len + 1)));
        rest = rest[len] ? rest + len + 1 : NULL;
    }
    if (vars->count)
        value_set(call->arena, source, "vars", vars);
    return 0;
}

/* Lays what the flags say over the source. */
static int describe_source(const Invocation *call, Value *source, Error *err) {
    static const FlagId texts[] = {FLAG_SOURCE_NAME, FLAG_SOURCE_TITLE, FLAG_SOURCE_CATEGORY};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (call->flags[texts[i]])
            value_set_text(call->arena, source, cli_flags[texts[i]].name, call->flags[texts[i]]);
    return add_vars(call, source, err);
}

static ExitStatus add_url(const Invocation *call, AddedSources *all) {
    Value *source = value_map(call->arena);
    Error err;
    value_set_text(call->arena, source, "url", call->args[1]);
    if (all->target.reads_feeds && !call->flags[FLAG_AS_IS] &&
        add_site_find_feed(call, source, &err) < 0)
        return terminal_error(&err);
    return describe_source(call, source, &err) < 0 ? terminal_error(&err)
                                                   : send_sources(call, source, all);
}

static int read_opml(const Invocation *call, Opml *opml, Error *err) {
    CLEANUP(buf_free) Buf bytes = {0};
    if (call->flags[FLAG_SOURCE_NAME] || call->flags[FLAG_SOURCE_TITLE])
        return error_set(err, ERR_INVALID, NULL,
                         "--name and --title are for one URL, not for OPML");
    if (local_read_file(call->args[1], MAX_OPML_BYTES, &bytes, err) < 0) {
        error_hint(err, "Give an OPML file, or a whole URL with its https://.");
        return err->code = ERR_INVALID;
    }
    return opml_read(buf_str(&bytes), call->arena, opml, err) < 0
               ? error_prefix(err, "cannot read %s", call->args[1])
               : 0;
}

/* A request has a limit, so a long list goes in several. */
static ExitStatus add_opml(const Invocation *call, AddedSources *all) {
    Arena *arena = call->arena;
    Opml opml = {0};
    Error err;
    if (read_opml(call, &opml, &err) < 0)
        return terminal_error(&err);
    ExitStatus status = CLI_OK;
    size_t at = 0;
    do {
        Value *batch = value_list(arena);
        for (size_t bytes = 0;
             at < opml.feed_count && batch->count < BATCH_SOURCES && bytes < BATCH_BYTES; at++) {
            if (opml_check_feed(&opml.feeds[at], arena, &err) < 0) {
                terminal_report(arena_printf(arena, "%s:%u:1: warning: %s\n", call->args[1],
                                             opml.feeds[at].line, err.message));
                continue;
            }
            Value *source = opml_feed_as_source(&opml.feeds[at], arena);
            if (describe_source(call, source, &err) < 0)
                return terminal_error(&err);
            value_push(arena, batch, source);
            bytes += json_text(arena, source).len;
        }
        progress_show("Adding %zu of %zu", at, opml.feed_count);
        status = send_sources(call, batch, all);
    } while (status == CLI_OK && at < opml.feed_count);
    progress_stop();
    return status;
}

static void print_added(const Invocation *call, const AddedSources *all) {
    const size_t added = all->added->count, existing = all->existing->count;
    if (added + existing == 1) {
        terminal_line(stdout, STYLE_PLAIN, added ? "Added %s" : "%s has that URL already",
                      show_text(value_at(added ? all->added : all->existing, 0), call->arena));
        return;
    }
    terminal_print(stdout, STYLE_PLAIN, "Added %s to %s",
                   show_count((int64_t)added, "source", call->arena), call->args[0]);
    if (existing)
        printf(", which had %zu already", existing);
    putchar('\n');
}

ExitStatus command_add(const Invocation *call) {
    AddedSources all = {.added = value_list(call->arena), .existing = value_list(call->arena)};
    Error err = {0};
    if (add_site_find_target(call, &all.target, &err) < 0)
        return terminal_error(&err);
    const ExitStatus status =
        (written_url_is_absolute(str_of(call->args[1])) ? add_url : add_opml)(call, &all);
    if (status != CLI_OK && all.added->count == 0)
        return status;
    Value *result = value_map(call->arena);
    value_set(call->arena, result, "added", all.added);
    value_set(call->arena, result, "existing", all.existing);
    if (call->flags[FLAG_JSON])
        terminal_json(result);
    else
        print_added(call, &all);
    return status;
}

static void print_moved(const Value *result, Arena *arena) {
    terminal_line(stdout, STYLE_PLAIN, "Moved %s", show_member(result, "name", arena));
}

ExitStatus command_move(const Invocation *call) {
    Value *body = value_map(call->arena);
    value_set_text(call->arena, body, "url", call->args[1]);
    const ClientRequest request = {.path =
                                       client_path(call->arena, "workflows", call->args[0], "move"),
                                   .body = body,
                                   .post = true};
    return client_show(call, &request, print_moved);
}

typedef struct {
    const Invocation *call;
    Value *workflows;
} Export;

static bool collect_definitions(void *context, const Value *rows) {
    const Invocation *call = ((Export *)context)->call;
    Value *workflows = ((Export *)context)->workflows;
    for (size_t i = 0; i < value_count(rows); i++)
        value_add_member(call->arena, workflows, value_str(value_get(value_at(rows, i), "name")),
                         value_copy(call->arena, value_get(value_at(rows, i), "definition")));
    return true;
}

static void warn_of_hidden_urls(Str text, Arena *arena) {
    Opml opml = {0};
    Error err;
    int64_t hidden = 0;
    opml_read(text, arena, &opml, &err);
    for (size_t i = 0; i < opml.feed_count; i++)
        hidden += strstr(opml.feeds[i].url, HIDDEN) != NULL;
    if (hidden)
        terminal_note("warning: " HIDDEN
                      " hides what may be a key in %s. Write it out before an import.",
                      show_count(hidden, "URL", arena));
}

/* Gives 1 if it has printed the workflow's sources instead. */
static int export_one(const Invocation *call, Value *workflows, Error *err) {
    const char *name = call->args[0];
    const Value *reply = NULL;
    ClientRequest request = {.path = client_path(call->arena, "workflows", name, "sources"),
                             .wants_text = true};
    if (!call->flags[FLAG_JSON] && client_send(call, &request, call->arena, &reply, err) == 0) {
        (void)fputs(value_str(reply).data, stdout);
        warn_of_hidden_urls(value_str(reply), call->arena);
        return 1;
    }
    request = (ClientRequest){.path = client_path(call->arena, "workflows", name, "definition")};
    if (client_send(call, &request, call->arena, &reply, err) < 0)
        return err->code;
    value_set(call->arena, workflows, name, reply);
    return 0;
}

ExitStatus command_export(const Invocation *call) {
    Value *config = value_map(call->arena), *workflows = value_map(call->arena);
    Error err = {0};
    const int status = call->arg_count
                           ? export_one(call, workflows, &err)
                           : client_each_page(call, (ClientRequest){.path = "/v1/definitions"},
                                              "definitions", NULL, SIZE_MAX, collect_definitions,
                                              &(Export){call, workflows}, &err);
    if (status)
        return status < 0 ? terminal_error(&err) : CLI_OK;
    CLEANUP(buf_free) Buf text = {0};
    value_set(call->arena, config, "workflows", workflows);
    json_write_pretty(&text, config);
    (void)puts(text.data);
    return CLI_OK;
}
