#include "coordinator/engine/health.h"

#include "common/base/log.h"
#include "common/base/redact.h"
#include "common/text/text.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_ERROR_BYTES = 1024,
    QUIET_SLICE = 5000,
    FIRST_WORKER_GRACE_MS = 15000,
    LAST_WORKER_GRACE_MS = 2000,
    LATE_GRACE_MS = 5000,
};

struct Health {
    Events *events;
    const Catalog *catalog;
    Registry *registry;
    Alerts *alerts;
    size_t quiet_next;
    bool has_workers;
    int64_t no_worker_alert_ms;
    bool is_late, told_late;
    int64_t late_changed_ms;
};

Health *health_new(Events *events, const Catalog *catalog, Registry *registry, Alerts *alerts) {
    Health *health = mem_alloc(sizeof *health);
    *health = (Health){events,
                       catalog,
                       registry,
                       alerts,
                       .no_worker_alert_ms = event_now(events).mono_ms + FIRST_WORKER_GRACE_MS,
                       .late_changed_ms = event_now(events).mono_ms};
    return health;
}

static void raise_alert(Health *health, AlertKind kind, const char *workflow, const char *detail) {
    alerts_raise(health->alerts, kind, workflow, detail, event_now(health->events));
}

static void clear_alert(Health *health, AlertKind kind, const char *workflow) {
    alerts_clear(health->alerts, kind, workflow, event_now(health->events));
}

static void set_redacted(char **field, Str text) {
    CLEANUP(buf_free) Buf valid = {0};
    CLEANUP(buf_free) Buf redacted = {0};
    text_add_utf8(&valid, text);
    redact_text(&redacted, buf_str(&valid));
    free(*field);
    *field = redacted.len ? str_dup(text_cut_bytes(buf_str(&redacted), MAX_ERROR_BYTES)) : NULL;
}

static void set_failures(Health *health, Workflow *workflow, uint32_t count, Str message,
                         Str hint) {
    event_save(health->events, workflow);
    store_require_sync(event_store(health->events));
    workflow->health.failures = count;
    set_redacted(&workflow->health.last_error, message);
    set_redacted(&workflow->health.hint, hint);
    registry_restate(health->registry, workflow);
}

void health_succeed(Health *health, Workflow *workflow) {
    const uint32_t failures = workflow->health.failures;
    if (workflow->health.not_before_ms != 0)
        event_save(health->events, workflow);
    workflow->health.not_before_ms = 0;
    if (failures == 0)
        return;
    log_info(workflow->spec->name, "works again after %u failed %s", failures,
             failures == 1 ? "attempt" : "attempts");
    set_failures(health, workflow, 0, STR(""), STR(""));
    clear_alert(health, ALERT_FAILING, workflow->spec->name);
}

static void log_failed(const Workflow *workflow) {
    const WorkflowSpec *spec = workflow->spec;
    const char *message = workflow->health.last_error ? workflow->health.last_error : "";
    CLEANUP(buf_free) Buf what = {0};
    buf_add_text(&what, spec->trigger->kind == TRIGGER_STREAM ? "stream" : "poll");
    if (!strstr(message, spec->shown_url))
        buf_printf(&what, " of %s", spec->shown_url);
    buf_add_text(&what, " failed");
    Error err;
    error_set(&err, ERR_UNAVAILABLE, workflow->health.hint, "%s", message);
    log_failure(LOG_LEVEL_WARN, spec->name, what.data, &err);
}

void health_fail(Health *health, Workflow *workflow, Str message, Str hint) {
    const WorkflowSpec *spec = workflow->spec;
    const uint32_t failures = workflow->health.failures + 1, limit = spec->trigger->disable_after;
    const bool disables = limit > 0 && failures >= limit && !workflow->health.disabled;
    workflow->health.disabled |= disables;
    set_failures(health, workflow, failures, message.len ? message : STR("it failed"), hint);
    log_failed(workflow);
    if (failures >= catalog_config(health->catalog)->alerts.after_failures)
        raise_alert(health, ALERT_FAILING, spec->name, workflow->health.last_error);
    if (disables) {
        log_error(spec->name, "disabled after %u failures in a row; `picket resume %s` starts it",
                  failures, spec->name);
        raise_alert(health, ALERT_DISABLED, spec->name, workflow->health.last_error);
    }
}

void health_note_damage(Health *health, Workflow *workflow) {
    const char *name = workflow->spec->name;
    workflow->health.disabled = true;
    set_failures(health, workflow, workflow->health.failures + 1,
                 STR("the store is damaged where it keeps what this workflow has seen"),
                 STR(STORE_DAMAGE_HINT " `picket reset` starts it afresh."));
    log_error(name, "disabled: %s; hint: %s", workflow->health.last_error, workflow->health.hint);
    raise_alert(health, ALERT_DISABLED, name, workflow->health.last_error);
}

void health_back_off(Health *health, Workflow *workflow, int64_t wait_ms) {
    event_save(health->events, workflow);
    workflow->health.not_before_ms = event_now(health->events).wall_ms + wait_ms;
}

void health_note_items(Health *health, Workflow *workflow) {
    event_save(health->events, workflow);
    workflow->health.last_item_ms = event_now(health->events).wall_ms;
    clear_alert(health, ALERT_QUIET, workflow->spec->name);
}

void health_clear_alerts(Health *health, const char *workflow) {
    clear_alert(health, ALERT_FAILING, workflow);
    clear_alert(health, ALERT_DISABLED, workflow);
    clear_alert(health, ALERT_QUIET, workflow);
}

void health_clear_failures(Health *health, Workflow *workflow) {
    workflow->health.disabled = false;
    workflow->health.not_before_ms = 0;
    set_failures(health, workflow, 0, STR(""), STR(""));
    health_clear_alerts(health, workflow->spec->name);
}

void health_note_workers(Health *health, size_t working) {
    if (working > 0) {
        health->no_worker_alert_ms = NEVER_MS;
        clear_alert(health, ALERT_NO_WORKER, NULL);
    } else if (health->has_workers) {
        health->no_worker_alert_ms = event_now(health->events).mono_ms + LAST_WORKER_GRACE_MS;
    }
    health->has_workers = working > 0;
}

/* A fleet with no worker has an alert of its own. */
void health_note_late(Health *health, uint64_t count, const Workflow *longest, int64_t waited_ms) {
    const int64_t now_ms = event_now(health->events).mono_ms;
    const bool is_late = count > 0 && health->has_workers;
    if (is_late != health->is_late)
        health->late_changed_ms = now_ms;
    health->is_late = is_late;
    if (now_ms - health->late_changed_ms < LATE_GRACE_MS)
        return;
    if (!is_late) {
        clear_alert(health, ALERT_LATE, NULL);
    } else if (!health->told_late) {
        char waited[CLOCK_TEXT_SIZE];
        CLEANUP(buf_free) Buf detail = {0};
        buf_printf(&detail, "%" PRIu64 " waiting, %s for %s; see `picket hosts`", count,
                   longest->spec->name,
                   clock_format_duration(waited_ms / SECOND_MS * SECOND_MS, waited));
        log_warn(NULL, "polls are late: %s", detail.data);
        raise_alert(health, ALERT_LATE, NULL, detail.data);
    }
    health->told_late = is_late;
}

static void check_quiet(Health *health) {
    const AlertRule *rule = &catalog_config(health->catalog)->alerts;
    if (!rule->channel || rule->quiet_after_ms == 0)
        return;
    char period[CLOCK_TEXT_SIZE];
    CLEANUP(buf_free) Buf detail = {0};
    buf_printf(&detail, "no new item for %s", clock_format_duration(rule->quiet_after_ms, period));
    const size_t count = registry_count(health->registry);
    const int64_t wall_ms = event_now(health->events).wall_ms;
    for (size_t i = 0; i < QUIET_SLICE && i < count; i++) {
        const Workflow *workflow =
            registry_workflow(health->registry, health->quiet_next++ % count);
        const int64_t since_ms = workflow->health.last_item_ms > workflow->subscription.created_ms
                                     ? workflow->health.last_item_ms
                                     : workflow->subscription.created_ms;
        if (workflow_state(workflow) == WORKFLOW_HEALTHY &&
            wall_ms - since_ms >= rule->quiet_after_ms)
            raise_alert(health, ALERT_QUIET, workflow->spec->name, detail.data);
    }
}

void health_check(Health *health) {
    if (event_now(health->events).mono_ms >= health->no_worker_alert_ms) {
        health->no_worker_alert_ms = NEVER_MS;
        log_error(NULL, "there is no worker, so nothing is polled or delivered");
        raise_alert(health, ALERT_NO_WORKER, NULL, "nothing is polled or delivered");
    }
    check_quiet(health);
}
