#include "coordinator/engine/workflow.h"

#include <stdlib.h>

/* Part of the store's format. */
enum { FLAG_PAUSED = 1, FLAG_DISABLED = 2, FLAG_PROMPT = 4, FLAG_STALLED = 8, FLAG_NO_HUB = 16 };

const Remarks *workflow_remarks(const Workflow *workflow) {
    static const Remarks none;
    return workflow->remarks ? workflow->remarks : &none;
}

void workflow_destroy(Workflow **workflow) {
    if (!*workflow)
        return;
    subscription_free(&(*workflow)->subscription);
    free((*workflow)->health.last_error);
    free((*workflow)->health.hint);
    for (size_t i = 0; (*workflow)->polls.errors && i < RECENT_POLLS; i++)
        free((*workflow)->polls.errors[i]);
    free((*workflow)->polls.errors);
    free(workflow_remarks(*workflow)->warnings);
    free(workflow_remarks(*workflow)->moved_to);
    free((*workflow)->remarks);
    free((*workflow)->interval);
    free(*workflow);
    *workflow = NULL;
}

const char *workflow_state_name(WorkflowState state) {
    static const char *const names[] = {"healthy", "failing", "paused", "disabled"};
    return names[state];
}

WorkflowState workflow_state(const Workflow *workflow) {
    if (workflow->paused)
        return WORKFLOW_PAUSED;
    if (workflow->health.disabled)
        return WORKFLOW_DISABLED;
    return workflow->health.failures > 0 ? WORKFLOW_FAILING : WORKFLOW_HEALTHY;
}

static void write_key(Buf *key, const char *name) {
    buf_add_char(key, TABLE_WORKFLOW);
    buf_add_text(key, name);
}

/* Their order is part of the store's format. */
static const size_t slowing_fields[] = {
    offsetof(Slowing, answered_ms), offsetof(Slowing, changed_ms), offsetof(Slowing, usual_ms),
    offsetof(Slowing, fresh_ms),    offsetof(Slowing, ttl_ms),     offsetof(Slowing, window),
    offsetof(Slowing, turnover_ms), offsetof(Slowing, turned_ms),  offsetof(Slowing, lap_ms),
    offsetof(Slowing, lap_items),
};

static void write_interval(Buf *record, const IntervalState *state) {
    CLEANUP(buf_free) Buf part = {0};
    if (state) {
        record_add_uint(&part, state->basis);
        for (size_t i = 0; i < COUNT_OF(slowing_fields); i++)
            record_add_int(&part,
                           *(const int64_t *)((const char *)&state->slowing + slowing_fields[i]));
    }
    record_add_str(record, buf_str(&part));
}

static IntervalState *read_interval(RecordReader *record) {
    RecordReader part = record_added_part(record);
    if (part.rest.len == 0)
        return NULL;
    IntervalState *state = mem_alloc(sizeof *state);
    state->basis = record_uint(&part);
    for (size_t i = 0; i < COUNT_OF(slowing_fields); i++)
        *(int64_t *)((char *)&state->slowing + slowing_fields[i]) = record_int(&part);
    return state;
}

void workflow_save(Store *store, const char *name, Workflow *workflow) {
    CLEANUP(buf_free) Buf bytes = {0};
    buf_reserve(&bytes, 384);
    write_key(&bytes, name);
    const size_t key_len = bytes.len;
    record_add_uint(&bytes,
                    (workflow->paused ? FLAG_PAUSED : 0U) |
                        (workflow->health.disabled ? FLAG_DISABLED : 0U) |
                        (workflow->websub.names_no_hub ? FLAG_NO_HUB : 0U) |
                        (workflow->timers.standing == STANDING_PROMPT ? FLAG_PROMPT : 0U) |
                        (workflow->timers.standing == STANDING_STALLED ? FLAG_STALLED : 0U));
    record_add_uint(&bytes, workflow->health.failures);
    record_add_str(&bytes, str_of(workflow->health.last_error));
    record_add_str(&bytes, str_of(workflow->health.hint));
    record_add_int(&bytes, workflow->polls.last_ms);
    record_add_int(&bytes, workflow->health.last_item_ms);
    record_add_int(&bytes, workflow->health.not_before_ms);
    record_add_int(&bytes, workflow->removed_ms);
    subscription_write(&workflow->subscription, &bytes);
    const Remarks *remarks = workflow_remarks(workflow);
    record_add_str(&bytes, str_of(remarks->warnings));
    record_add_str(&bytes, str_of(remarks->moved_to));
    record_add_int(&bytes, remarks->missed_ms);
    record_add_int(&bytes, remarks->gap_ms);
    record_add_int(&bytes, remarks->reused_ms);
    record_add_uint(&bytes, remarks->missed);
    record_add_uint(&bytes, remarks->growth);
    record_add_int(&bytes, workflow->polls.complete_ms);
    write_interval(&bytes, workflow->interval);
    store_put(store, (Str){bytes.data, key_len}, (Str){bytes.data + key_len, bytes.len - key_len});
    workflow->subscription.dirty = false;
}

void workflow_delete(Store *store, const char *name) {
    CLEANUP(buf_free) Buf key = {0};
    write_key(&key, name);
    store_delete(store, buf_str(&key));
}

static char *copy_text(Str text) {
    return text.len ? str_dup(text) : NULL;
}

static Remarks *read_remarks(RecordReader *reader) {
    Remarks remarks = {0};
    remarks.warnings = copy_text(record_added_str(reader));
    remarks.moved_to = copy_text(record_added_str(reader));
    remarks.missed_ms = record_added_int(reader, 0);
    remarks.gap_ms = record_added_int(reader, 0);
    remarks.reused_ms = record_added_int(reader, 0);
    remarks.missed = record_added_uint(reader, 0);
    remarks.growth = (uint8_t)record_added_uint(reader, 0);
    const bool any = remarks.warnings || remarks.moved_to || remarks.missed_ms || remarks.gap_ms ||
                     remarks.reused_ms || remarks.missed || remarks.growth;
    return any ? memcpy(mem_alloc(sizeof remarks), &remarks, sizeof remarks) : NULL;
}

Workflow *workflow_decode(Store *store, Str record) {
    Workflow *workflow = mem_alloc(sizeof *workflow);
    RecordReader reader = {.rest = record};
    const uint64_t flags = record_uint(&reader);
    workflow->paused = flags & FLAG_PAUSED;
    workflow->health.disabled = flags & FLAG_DISABLED;
    workflow->websub.names_no_hub = flags & FLAG_NO_HUB;
    workflow->timers.standing = flags & FLAG_PROMPT    ? STANDING_PROMPT
                                : flags & FLAG_STALLED ? STANDING_STALLED
                                                       : STANDING_ORDINARY;
    workflow->health.failures = (uint32_t)record_uint(&reader);
    workflow->health.last_error = copy_text(record_str(&reader));
    workflow->health.hint = copy_text(record_str(&reader));
    workflow->polls.last_ms = record_int(&reader);
    workflow->health.last_item_ms = record_int(&reader);
    workflow->health.not_before_ms = record_int(&reader);
    workflow->removed_ms = record_int(&reader);
    subscription_read(&workflow->subscription, &reader);
    workflow->remarks = read_remarks(&reader);
    workflow->polls.complete_ms = record_added_int(&reader, 0);
    workflow->interval = read_interval(&reader);
    if (reader.damaged)
        store_report_damage(store, "a workflow");
    return workflow;
}

Workflow *workflow_load(Store *store, const char *name) {
    CLEANUP(arena_free) Arena arena = {0};
    CLEANUP(buf_free) Buf key = {0};
    write_key(&key, name);
    Str record;
    return store_get(store, buf_str(&key), &arena, &record) ? workflow_decode(store, record) : NULL;
}
