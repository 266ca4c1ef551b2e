#include "coordinator/engine/remarks.h"

#include "common/base/log.h"
#include "common/base/redact.h"
#include "common/text/lines.h"
#include "common/text/text.h"
#include "coordinator/store/steady.h"

#include <stdlib.h>

/* For how long something that happened once is still shown. */
#define LASTS_MS DAY_MS
enum { GROWING_POLLS = 3, CHECK_SLICE = 1000, MAX_TEXT_BYTES = 4 * KIB };

static const char growing[] = "more items come than may fire, so ever more are deferred; raise "
                              "`max_per_poll` or `max_pending`, or poll more often";
static const char missed[] = "items were missed; raise `max_pending`, or let runs finish sooner";
static const char gap[] =
    "gap: the feed had no item in common with the read before, so items may "
    "have come and gone; poll more often, with a lower `every` or `max_every`";
static const char reused[] = "a known key came with another title, link and date, and started no "
                             "run; if that is a new item, set `on_edit: fire`";

static const struct {
    AttentionKind attention;
    AlertKind alert;
    const char *text;
} troubles[] = {
    {ATTENTION_DEFERRED, ALERT_DEFERRED, growing},
    {ATTENTION_MISSED, ALERT_MISSED, missed},
    {ATTENTION_GAP, ALERT_GAP, gap},
};

/* For a change. */
static Remarks *own(Workflow *workflow) {
    if (!workflow->remarks)
        workflow->remarks = mem_alloc(sizeof *workflow->remarks);
    return workflow->remarks;
}

/* A bit for each row of troubles. */
static unsigned troubles_of(const Workflow *workflow) {
    return (workflow_remarks(workflow)->growth >= GROWING_POLLS ? 1U : 0U) |
           (workflow_remarks(workflow)->missed_ms ? 2U : 0U) |
           (workflow_remarks(workflow)->gap_ms ? 4U : 0U);
}

static void show(const Parts *parts, Workflow *workflow, unsigned bits, uint64_t deferred) {
    if (!workflow->remarks && !bits && !deferred)
        return;
    const Now now = event_now(parts->events);
    for (size_t i = 0; i < COUNT_OF(troubles); i++) {
        const bool was = workflow_remarks(workflow)->shown >> i & 1, is = bits >> i & 1;
        if (is && !was) {
            parts->meters->attention[troubles[i].attention]++;
            alerts_raise(parts->alerts, troubles[i].alert, workflow->spec->name, troubles[i].text,
                         now);
        } else if (was && !is) {
            parts->meters->attention[troubles[i].attention]--;
            alerts_clear(parts->alerts, troubles[i].alert, workflow->spec->name, now);
        }
    }
    own(workflow)->shown = (uint8_t)bits;
    parts->meters->items_deferred += deferred - workflow_remarks(workflow)->deferred;
    own(workflow)->deferred = deferred;
}

void remarks_add(const Parts *parts, Workflow *workflow) {
    show(parts, workflow, troubles_of(workflow), subscription_deferred(&workflow->subscription));
}

static void save(const Parts *parts, Workflow *workflow) {
    event_save(parts->events, workflow);
    remarks_add(parts, workflow);
}

void remarks_remove(const Parts *parts, Workflow *workflow) {
    const size_t stored = subscription_stored(&workflow->subscription);
    if (stored > 0)
        log_warn(workflow->spec->name,
                 "removed with %zu deferred items, which fire if it is back within keep_runs",
                 stored);
    show(parts, workflow, 0, 0);
}

void remarks_count(const Workflow *workflow, Meters *meters) {
    for (size_t i = 0; i < COUNT_OF(troubles); i++)
        meters->attention[troubles[i].attention] += workflow_remarks(workflow)->shown >> i & 1;
    meters->items_deferred += workflow_remarks(workflow)->deferred;
}

bool remarks_has(const Workflow *workflow, AttentionKind kind) {
    for (size_t i = 0; i < COUNT_OF(troubles); i++)
        if (troubles[i].attention == kind)
            return workflow_remarks(workflow)->shown >> i & 1;
    return kind == ATTENTION_STRANDED && tasks_why_stranded(workflow);
}

void remarks_clear_meters(Meters *meters) {
    for (size_t i = 0; i < COUNT_OF(troubles); i++)
        meters->attention[troubles[i].attention] = 0;
    meters->items_deferred = 0;
}

static int64_t stamp(const Parts *parts) {
    return steady_latest(parts->store, event_now(parts->events));
}

/* Gives whether that is a change. */
static bool set_text(const Parts *parts, Workflow *workflow, char **field, Str text) {
    CLEANUP(buf_free) Buf valid = {0};
    text_add_utf8(&valid, text);
    text = text_cut_bytes(buf_str(&valid), MAX_TEXT_BYTES);
    if (str_is(text, *field))
        return false;
    event_save(parts->events, workflow);
    free(*field);
    *field = text.len ? str_dup(text) : NULL;
    return true;
}

void remarks_set_warnings(const Parts *parts, Workflow *workflow, Str lines) {
    if (lines.len == 0 && !workflow_remarks(workflow)->warnings)
        return;
    CLEANUP(buf_free) Buf redacted = {0};
    redact_text(&redacted, str_trim(lines));
    if (!set_text(parts, workflow, &own(workflow)->warnings, buf_str(&redacted)))
        return;
    for (Str rest = str_of(workflow_remarks(workflow)->warnings); rest.len > 0;) {
        const Str line = lines_take(&rest);
        log_warn(workflow->spec->name, "%.*s", STR_ARG(line));
    }
}

void remarks_miss(const Parts *parts, Workflow *workflow, size_t count, const char *which) {
    if (count == 0)
        return;
    log_warn(workflow->spec->name, "%s are missed: %zu", which, count);
    parts->meters->items_missed += count;
    own(workflow)->missed += count;
    own(workflow)->missed_ms = stamp(parts);
    store_require_sync(parts->store);
    save(parts, workflow);
}

static void note_warnings(const Parts *parts, Workflow *workflow, const End *end,
                          const ReadCounts *counts) {
    CLEANUP(buf_free) Buf lines = {0};
    if (end->warning.len > 0)
        buf_add_str(&lines, end->warning);
    if (counts->missing_keys > 0)
        buf_add_text(&lines, "\n" GATE_MISSING_KEY_WARNING);
    if (counts->unfired_errors > 0)
        buf_add_text(&lines, "\n`where` or the key failed on an item that counts as history; "
                             "`picket preview` shows why");
    if (counts->renamed_again > 0)
        buf_add_text(&lines, "\nthe source keeps changing the ids of its items, which are known "
                             "by title and date; set `idempotency_key` to something that lasts");
    if (lines.len > 0 || end->status == END_READ)
        remarks_set_warnings(parts, workflow, buf_str(&lines));
}

static void note_move(const Parts *parts, Workflow *workflow, const End *end) {
    if (end->status == END_FAILED ||
        (end->moved_to.len == 0 && !workflow_remarks(workflow)->moved_to))
        return;
    CLEANUP(buf_free) Buf url = {0};
    if (end->moved_to.len > 0)
        redact_url(&url, end->moved_to);
    if (set_text(parts, workflow, &own(workflow)->moved_to, buf_str(&url)) && url.len > 0)
        log_info(workflow->spec->name, "the source has moved for good to %s",
                 workflow_remarks(workflow)->moved_to);
}

/* One burst drains by itself. It takes a rise at three polls, with no fall between. */
static void note_growth(const Parts *parts, Workflow *workflow, uint64_t deferred) {
    if (deferred == workflow_remarks(workflow)->deferred)
        return;
    if (deferred < workflow_remarks(workflow)->deferred)
        own(workflow)->growth = 0;
    else if (workflow_remarks(workflow)->growth < GROWING_POLLS &&
             ++own(workflow)->growth == GROWING_POLLS)
        log_warn(workflow->spec->name, "%s", growing);
    save(parts, workflow);
}

static void note_deferred(const Parts *parts, Workflow *workflow, const ReadCounts *counts) {
    note_growth(parts, workflow, counts->deferred);
    remarks_miss(parts, workflow, counts->missed,
                 "deferred items that could not be stored and have left the source");
    remarks_miss(parts, workflow, counts->damaged, "deferred items whose records are damaged");
}

void remarks_note_poll(const Parts *parts, Workflow *workflow, const End *end,
                       const ReadCounts *counts) {
    note_warnings(parts, workflow, end, counts);
    note_move(parts, workflow, end);
    note_deferred(parts, workflow, counts);
    if (counts->gap) {
        log_warn(workflow->spec->name, "%s", gap);
        parts->meters->gaps++;
    }
    if (counts->gap || (counts->overlaps && workflow_remarks(workflow)->gap_ms)) {
        own(workflow)->gap_ms = counts->gap ? stamp(parts) : 0;
        save(parts, workflow);
    }
    if (counts->reused_keys > 0) {
        if (!workflow_remarks(workflow)->reused_ms)
            log_warn(workflow->spec->name, "%s", reused);
        own(workflow)->reused_ms = stamp(parts);
        save(parts, workflow);
    }
}

void remarks_acknowledge(const Parts *parts, Workflow *workflow) {
    if (!workflow_remarks(workflow)->missed_ms && !workflow_remarks(workflow)->gap_ms &&
        !workflow_remarks(workflow)->reused_ms)
        return;
    Remarks *remarks = own(workflow);
    remarks->missed_ms = remarks->gap_ms = remarks->reused_ms = 0;
    save(parts, workflow);
}

void remarks_reset(const Parts *parts, Workflow *workflow) {
    parts->meters->items_missed += subscription_stored(&workflow->subscription);
    if (workflow->remarks)
        workflow->remarks->missed = workflow->remarks->growth = 0;
    event_save(parts->events, workflow);
    remarks_acknowledge(parts, workflow);
    remarks_set_warnings(parts, workflow, STR(""));
    show(parts, workflow, 0, 0);
}

static void check(const Parts *parts, Workflow *workflow, int64_t before_ms) {
    Remarks *remarks = workflow->remarks;
    if (!remarks)
        return;
    int64_t *const times[] = {&remarks->missed_ms, &remarks->gap_ms, &remarks->reused_ms};
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        if (*times[i] && *times[i] <= before_ms) {
            *times[i] = 0;
            save(parts, workflow);
        }
    }
    /* A trigger that an edit has made a pushed one has no poll to fire them. */
    if (remarks->deferred > 0 && !trigger_is_polled(workflow->spec->trigger) && !workflow->paused) {
        const Gate gate = parts_gate(parts, workflow);
        const uint64_t last_id = runs_counts(parts->runs).last_id;
        const ReadCounts counts = gate_fire_deferred(&gate);
        parts_count_runs(parts, last_id);
        note_deferred(parts, workflow, &counts);
    }
}

void remarks_check(const Parts *parts) {
    const Now now = event_now(parts->events);
    const size_t count = registry_count(parts->registry);
    const size_t first = (size_t)(now.mono_ms / SECOND_MS) * CHECK_SLICE;
    const int64_t before_ms = steady_earliest(parts->store, now) - LASTS_MS;
    for (size_t i = 0; i < CHECK_SLICE && i < count; i++)
        check(parts, registry_workflow(parts->registry, (first + i) % count), before_ms);
}

void remarks_describe(const Workflow *workflow, Value *map, Arena *arena) {
    Value *warnings = value_list(arena);
    for (Str rest = str_of(workflow_remarks(workflow)->warnings); rest.len > 0;)
        value_push(arena, warnings, value_string(arena, lines_take(&rest)));
    for (size_t i = 0; i < COUNT_OF(troubles); i++)
        if (troubles_of(workflow) >> i & 1)
            value_push(arena, warnings, value_cstring(arena, troubles[i].text));
    if (workflow_remarks(workflow)->reused_ms)
        value_push(arena, warnings, value_cstring(arena, reused));
    const Trigger *trigger = workflow->spec->trigger;
    const Stranded why = tasks_why_stranded(workflow);
    if (why)
        value_push(
            arena, warnings,
            value_string(arena, arena_printf(arena, "its %s waits, as %s",
                                             trigger_is_polled(trigger) ? "poll" : "stream",
                                             fleet_stranded_text(why, &trigger->pool, arena))));
    value_set(arena, map, "warnings", warnings);
    value_set_int(arena, map, "deferred", (int64_t)subscription_deferred(&workflow->subscription));
    value_set_int(arena, map, "missed", (int64_t)workflow_remarks(workflow)->missed);
    value_set_text(arena, map, "moved_to", workflow_remarks(workflow)->moved_to);
}
