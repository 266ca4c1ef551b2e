/* `test`: one item through a workflow. With --send, a worker and the file_channels perform its
 * steps. */
#include "common/json/json.h"
#include "common/text/charset.h"
#include "coordinator/cli/local.h"
#include "coordinator/cli/progress.h"
#include "coordinator/cli/show.h"
#include "coordinator/cli/solo.h"
#include "coordinator/engine/rehearse.h"
#include "coordinator/server/file_channels.h"

#include <event2/event.h>

enum { MAX_FIXTURE_BYTES = 16 * MIB };

static int read_fixture(const Invocation *call, const Value **out, Error *err) {
    const char *path = call->flags[FLAG_FIXTURE];
    if (!path)
        return error_set(err, ERR_INVALID, "`picket preview` prints items to use as one.",
                         "`picket test` needs --fixture FILE");
    CLEANUP(buf_free) Buf bytes = {0};
    CLEANUP(buf_free) Buf decoded = {0};
    if (local_read_file(path, MAX_FIXTURE_BYTES, &bytes, err) < 0)
        return err->code;
    const Str text = charset_decode(buf_str(&bytes), (CharsetLabels){0}, &decoded);
    const Value *fixture = NULL;
    const char *hint = "A fixture is one item, such as one line that `picket preview` prints.";
    if (json_parse(text, call->arena, &fixture, err) < 0)
        return error_set(err, ERR_INVALID, hint, "%s: %s", path, err->message);
    if (value_kind(fixture) != VALUE_MAP)
        return error_set(err, ERR_INVALID, hint, "%s does not hold a JSON object", path);
    /* A row may have a column called item, so only a lone one that holds a map is a wrapper. */
    const Value *inner = value_get(fixture, "item");
    *out = value_count(fixture) == 1 && value_kind(inner) == VALUE_MAP ? inner : fixture;
    return 0;
}

typedef struct {
    struct event_base *loop;
    Arena *arena;
    Outcome *outcome;
} SinkWait;

static void sink_written(void *context, const uint64_t *tickets, size_t count,
                         const Outcome *outcome) {
    (void)tickets, (void)count;
    SinkWait *wait = context;
    *wait->outcome = (Outcome){.ok = outcome->ok,
                               .result = arena_copy(wait->arena, outcome->result),
                               .error = arena_copy(wait->arena, outcome->error),
                               .hint = arena_copy(wait->arena, outcome->hint)};
    event_base_loopbreak(wait->loop);
}

static void write_to_file(const Action *action, Arena *arena, Outcome *out) {
    SinkWait wait = {event_base_new(), arena, out};
    if (!wait.loop) {
        *out = (Outcome){.error = STR("cannot make an event loop")};
        return;
    }
    FileChannels *file_channels = file_channels_new(wait.loop, sink_written, &wait);
    file_channels_write(file_channels, action->file, action->ticket, action->json);
    event_base_loop(wait.loop, EVLOOP_NO_EXIT_ON_EMPTY);
    file_channels_destroy(&file_channels);
    event_base_free(wait.loop);
}

static void send_action(void *solo, const Action *action, Arena *arena, Outcome *out) {
    if (action->file) {
        write_to_file(action, arena, out);
        return;
    }
    Error err = {0};
    progress_show("Sending");
    if (solo_act(solo, action->json, arena, out, &err) < 0)
        *out = (Outcome){.error = arena_copy(arena, str_of(err.message))};
    progress_stop();
}

static void print_step(const Value *step, Arena *arena) {
    const char *status = show_member(step, "status", arena);
    putchar('\n');
    terminal_print(stdout, STYLE_BOLD, "step %s: %s, ", show_member(step, "step", arena),
                   show_member(step, "kind", arena));
    terminal_line(stdout, terminal_style_of(status), "%s", status);
    const Value *rendered = value_get(step, "rendered");
    for (size_t i = 0; value_kind(rendered) == VALUE_MAP && i < rendered->count; i++)
        show_value(2, rendered->members[i].name.data, rendered->members[i].value);
    show_value(2, "result", value_get(step, "result"));
    show_field(2, "error", STYLE_BAD, show_member(step, "error", arena));
}

static void print_rehearsal(const Value *result, bool sent, Arena *arena) {
    const bool passed = value_get_bool(result, "where", false);
    show_value(0, "workflow", value_get(result, "workflow"));
    show_field(0, "where", passed ? STYLE_GOOD : STYLE_WARN,
               passed ? "true" : "false: the item is filtered out, and starts no run");
    if (!passed)
        return;
    show_value(0, "key", value_get(result, "key"));
    show_value(0, "key text", value_get(result, "key_text"));
    show_value(0, "trigger", value_get(result, "trigger"));
    const Value *steps = value_get(result, "steps");
    for (size_t i = 0; i < value_count(steps); i++)
        print_step(value_at(steps, i), arena);
    const char *state = show_member(result, "state", arena);
    putchar('\n');
    show_field(0, "run", terminal_style_of(state), state);
    show_field(0, "error", STYLE_BAD, show_member(result, "error", arena));
    if (!sent)
        terminal_note("Nothing was sent; --send performs the steps.");
}

ExitStatus command_test(const Invocation *call) {
    const bool send = call->flags[FLAG_SEND] != NULL;
    Rehearsal rehearsal = {.send = send ? send_action : NULL};
    Error err = {0};
    if (read_fixture(call, &rehearsal.item, &err) < 0)
        return terminal_fail(CLI_USAGE, &err);
    const ConfigOptions options = {.rehearsal = true, .skip_secrets = !send};
    CLEANUP(config_destroy) Config *config = local_load_config(call->flags[FLAG_CONFIG], options);
    if (!config)
        return CLI_USAGE;
    Selection selection = {0};
    if (local_select(config, call->args[0], call->arena, &selection, &err) < 0)
        return terminal_fail(CLI_USAGE, &err);
    if (selection.count > 1)
        terminal_note("%s has %zu sources, and the item counts as one of the first.", call->args[0],
                      selection.count);
    CLEANUP(solo_destroy) Solo *solo = NULL;
    if (send && solo_new(config->policy_json, &solo, &err) < 0)
        return terminal_fail(CLI_FAILED, &err);

    rehearsal.config = config;
    rehearsal.workflow = selection.workflows[0];
    rehearsal.context = solo;
    const Value *result = rehearse(&rehearsal, call->arena, clock_now());
    if (call->flags[FLAG_JSON])
        terminal_json(result);
    else
        print_rehearsal(result, send, call->arena);
    return str_is(value_str(value_get(result, "state")), "failed") ? CLI_FAILED : CLI_OK;
}
