#include "coordinator/alerts/summary.h"

#include "common/json/json.h"
#include "common/text/text.h"

enum { MAX_LINES = 20, MAX_ITEMS = 200, MAX_DETAIL_CHARS = 300 };

static const struct {
    const char *name, *trouble, *recovery;
} kinds[] = {
    [ALERT_FAILING] = {"failing", "keeps failing", "has recovered"},
    [ALERT_DISABLED] = {"disabled", "is disabled", "has recovered and is polled again"},
    [ALERT_QUIET] = {"quiet", "has gone quiet", "has recovered and has new items again"},
    [ALERT_RUNS_HELD] = {"runs_held", "has held runs", "has recovered: no run is held"},
    [ALERT_RUNS_FAILED] = {"runs_failed", "has failed runs", "has recovered: a run succeeded"},
    [ALERT_NO_WORKER] = {"no_worker", "has no worker left", "has recovered: a worker is back"},
    [ALERT_LATE] = {"late", "is polling late", "has recovered: polls are on time"},
    [ALERT_CHANNEL_DOWN] = {"channel_down", "is down", "has recovered and takes messages again"},
    [ALERT_DEFERRED] = {"deferred", "defers more and more items",
                        "has recovered: its deferred items no longer grow"},
    [ALERT_MISSED] = {"missed", "has missed items", "has recovered and misses no more"},
    [ALERT_GAP] = {"gap", "may have missed items between two polls",
                   "has recovered: its reads overlap again"},
    [ALERT_STRANDED] = {"stranded", "has jobs that no worker may take",
                        "has recovered: every job has a worker"},
    [ALERT_RELOAD_REFUSED] = {"reload_refused", "refused a reload",
                              "has recovered: the config was loaded"},
    [ALERT_STORE] = {"store", "needs attention", "needs attention no longer"},
};

/* Details quote what sources and receivers sent, so they are escaped like any other value. */
static void add_value(Buf *out, Str text, EscapeFn *escape) {
    CLEANUP(buf_free) Buf printable = {0};
    text_add_printable(&printable, text_cut_chars(text, MAX_DETAIL_CHARS));
    (escape ? escape : buf_add_str)(out, buf_str(&printable));
}

static void add_source(Buf *out, const WorkflowSpec *source, EscapeFn *escape) {
    const Str title = str_of(spec_labels(source).title), url = str_of(source->shown_url);
    if (title.len == 0 && url.len == 0)
        return;
    buf_add_text(out, " (");
    add_value(out, title, escape);
    buf_add_text(out, title.len && url.len ? ", " : "");
    add_value(out, url, escape);
    buf_add_char(out, ')');
}

static void add_line(Buf *out, const Topic *topic, bool recovery, EscapeFn *escape) {
    add_value(out, topic->workflow[0] ? str_of(topic->workflow) : STR("Picket"), escape);
    if (topic->source)
        add_source(out, topic->source, escape);
    buf_printf(out, " %s", recovery ? kinds[topic->kind].recovery : kinds[topic->kind].trouble);
    if (!recovery && topic->detail[0]) {
        buf_add_text(out, ": ");
        add_value(out, str_of(topic->detail), escape);
    }
}

static const char *workflow_of(const Topic *topic) {
    return topic->workflow[0] && topic->kind != ALERT_CHANNEL_DOWN && topic->kind != ALERT_STORE
               ? topic->workflow
               : NULL;
}

static Str item_of(const Topic *topics, size_t count, bool recovery, Arena *arena) {
    Value *items = value_list(arena);
    for (size_t i = 0; i < count && i < MAX_ITEMS; i++) {
        const Topic *topic = &topics[i];
        Value *entry = value_map(arena);
        value_set_text(arena, entry, "kind", kinds[topic->kind].name);
        value_set_text(arena, entry, "workflow", workflow_of(topic));
        if (topic->kind == ALERT_CHANNEL_DOWN)
            value_set_text(arena, entry, "channel", topic->workflow);
        value_set_text(arena, entry, "detail",
                       !recovery && topic->detail[0] ? topic->detail : NULL);
        if (topic->source) {
            value_set_text(arena, entry, "title", spec_labels(topic->source).title);
            value_set_text(arena, entry, "url", topic->source->shown_url);
        }
        value_push(arena, items, entry);
    }
    Value *item = value_map(arena);
    value_set_text(arena, item, "alert", recovery ? "recovery" : "trouble");
    value_set_int(arena, item, "count", (int64_t)count);
    value_set(arena, item, "items", items);
    return json_text(arena, item);
}

AlertMessage summary_write(const Topic *topics, size_t count, bool recovery, const Channel *channel,
                           Arena *arena) {
    CLEANUP(buf_free) Buf message = {0};
    if (count > 1)
        buf_printf(&message, recovery ? "%zu alerts have ended:\n" : "%zu alerts:\n", count);
    for (size_t i = 0; i < count && i < MAX_LINES; i++) {
        if (i > 0)
            buf_add_char(&message, '\n');
        add_line(&message, &topics[i], recovery, channel->type->escape);
    }
    if (count > MAX_LINES)
        buf_printf(&message, "\nand %zu more", count - MAX_LINES);
    return (AlertMessage){.recovery = recovery,
                          .workflow =
                              count == 1 ? arena_copy(arena, str_of(workflow_of(topics))) : STR(""),
                          .title = recovery ? STR("Picket: recovered") : STR("Picket: alert"),
                          .message = arena_copy(arena, buf_str(&message)),
                          .item = item_of(topics, count, recovery, arena)};
}
