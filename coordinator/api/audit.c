#include "coordinator/api/audit.h"

#include "common/base/counter_map.h"
#include "common/base/timer.h"
#include "common/text/text.h"
#include "common/text/word.h"
#include "coordinator/api/state.h"
#include "coordinator/engine/audit_log.h"

#include <inttypes.h>
#include <stdlib.h>

/* Refusals in a minute that get an entry. One caller's share is small, so that it hides no other.
 */
enum { REFUSALS_IN_ALL = 30, REFUSALS_OF_ONE = 5 };
enum { MAX_TEXT_BYTES = 2 * MAX_NAME_BYTES + 1, MAX_NAMES_SHOWN = 5 };

struct Auditor {
    const ApiHost *host;
    struct event *flush;
    bool unsynced;
    int64_t minute_ends_ms;
    CounterMap refusals; /* of this minute, by caller */
    size_t refusal_count;
    uint64_t last_refusal, dropped; /* an id, and how many more it does not yet count */
};

static Engine *engine_of(const Auditor *auditor) {
    return auditor->host->engine(auditor->host->context);
}

static void flush_soon(Auditor *auditor) {
    if (!evtimer_pending(auditor->flush, NULL))
        timer_start_ms(auditor->flush, SECOND_MS);
}

static void put(Auditor *auditor, Engine *engine, AuditEntry *entry) {
    audit_log_put(engine, entry, clock_now());
    auditor->unsynced = true;
    flush_soon(auditor);
}

void audit_flush(Auditor *auditor) {
    Engine *engine = engine_of(auditor);
    if (!engine)
        return;
    if (auditor->dropped) {
        CLEANUP(arena_free) Arena arena = {0};
        AuditEntry entry;
        if (!audit_log_get(engine, auditor->last_refusal, &arena, &entry) ||
            !str_is(entry.action, "refused"))
            entry = (AuditEntry){.action = STR("refused"), .status = STATUS_UNAUTHORIZED};
        entry.dropped += auditor->dropped;
        put(auditor, engine, &entry);
        auditor->last_refusal = entry.id;
        auditor->dropped = 0;
    }
    if (auditor->unsynced)
        audit_log_sync(engine, clock_now());
    auditor->unsynced = false;
}

static void on_flush_due(evutil_socket_t fd, short what, void *auditor) {
    (void)fd, (void)what;
    audit_flush(auditor);
}

Auditor *auditor_new(const ApiHost *host) {
    Auditor *auditor = mem_alloc(sizeof *auditor);
    auditor->host = host;
    auditor->flush = evtimer_new(host->loop, on_flush_due, auditor);
    return auditor;
}

void auditor_destroy(Auditor **auditor) {
    event_free((*auditor)->flush);
    counter_map_free(&(*auditor)->refusals);
    free(*auditor);
    *auditor = NULL;
}

/* A URL that is given in place of a name may hold a key. */
static Str as_name(const char *text) {
    const Str name = str_of(text);
    bool plain = name.len <= MAX_TEXT_BYTES && text_is_utf8(name);
    for (size_t i = 0; plain && i < name.len; i++)
        plain = (unsigned char)name.data[i] >= ' ' && !char_is_one_of(name.data[i], "/?=&@%\x7f");
    return plain ? name : STR("***");
}

static Str describe_query(Call *call) {
    CLEANUP(buf_free) Buf text = {0};
    if (str_contains(str_of(call->route), STR(" /v1/workers/")))
        buf_printf(&text, "worker=%s", as_name(call->subject).data);
    for (size_t i = 0; i < value_count(call->query); i++) {
        const Member *member = &call->query->members[i];
        if (str_is(member->name, "workflow"))
            continue;
        const bool shown = word_in(member->name, " state since until purge category ");
        buf_printf(&text, "%s%s=%s", text.len ? " " : "", as_name(member->name.data).data,
                   shown ? as_name(value_str(member->value).data).data : "***");
    }
    return arena_copy(&call->arena, buf_str(&text));
}

static AuditEntry entry_of(Call *call, const char *action) {
    AuditEntry entry = {.token = str_of(call->caller.name),
                        .address = str_of(call->address),
                        .action = str_of(action),
                        .route = str_of(call->route)};
    if (call->subject && str_contains(entry.route, STR(" /v1/runs/")))
        entry.run = as_name(call->subject);
    else if (call->subject && str_contains(entry.route, STR(" /v1/workflows/")))
        entry.workflow = as_name(call->subject);
    else
        entry.workflow = as_name(call_parameter(call, "workflow"));
    return entry;
}

void audit_begin(Call *call, const char *action) {
    Engine *engine = call_engine_if_up(call);
    if (!engine)
        return;
    AuditEntry entry = entry_of(call, action);
    entry.detail = describe_query(call);
    put(call->api->auditor, engine, &entry);
    call->audit_id = entry.id;
}

/* Adds what the answer says was done: counts, and the names in its lists. */
static void add_outcome(Buf *text, const Value *result) {
    static const char *const told[] = {"created", "version", "workflows", "added",  "changed",
                                       "renamed", "removed", "skipped",   "failed", "fired"};
    for (size_t i = 0; i < COUNT_OF(told); i++) {
        const Value *value = value_get(result, told[i]);
        const char *gap = text->len ? " " : "";
        const size_t count = value_kind(value) == VALUE_LIST ? value_count(value) : 0;
        if (value_kind(value) == VALUE_BOOL && value->boolean)
            buf_printf(text, "%s%s", gap, told[i]);
        else if (value_kind(value) == VALUE_NUMBER && value_to_int(value, 0) > 0)
            buf_printf(text, "%s%s=%" PRId64, gap, told[i], value_to_int(value, 0));
        else if (count > MAX_NAMES_SHOWN || (count && !value_str(value_at(value, 0)).len))
            buf_printf(text, "%s%s=%zu", gap, told[i], count);
        else if (count)
            for (size_t at = 0; at < count; at++)
                buf_printf(text, "%s%s%s%s", at ? "," : gap, at ? "" : told[i], at ? "" : "=",
                           as_name(value_str(value_at(value, at)).data).data);
    }
}

void audit_note_answer(Call *call, HttpStatus status, const Value *result) {
    Engine *engine = call->audit_id ? call_engine_if_up(call) : NULL;
    AuditEntry entry;
    const bool has_waited = call->api->dispatching != call;
    /* The engine may be on its way down, and whether the change is kept is not known. */
    if (!engine || (has_waited && status == STATUS_UNAVAILABLE) ||
        !audit_log_get(engine, call->audit_id, &call->arena, &entry))
        return;
    call->audit_id = 0;
    /* A request that is turned down in its first turn has changed nothing. */
    if (status >= STATUS_BAD_REQUEST && !has_waited) {
        audit_log_delete(engine, entry.id, clock_now());
        if (status == STATUS_FORBIDDEN)
            audit_note_refusal(call, status);
        return;
    }
    CLEANUP(buf_free) Buf detail = {0};
    buf_add_str(&detail, entry.detail);
    add_outcome(&detail, result);
    entry.detail = buf_str(&detail);
    entry.status = status;
    if (entry.run.len)
        entry.workflow = as_name(value_get_text(result, "workflow"));
    put(call->api->auditor, engine, &entry);
}

static bool has_room_for_refusal(Auditor *auditor, const Call *call) {
    const int64_t now_ms = clock_now().mono_ms;
    if (now_ms >= auditor->minute_ends_ms) {
        auditor->minute_ends_ms = now_ms + MINUTE_MS;
        auditor->refusal_count = 0;
        counter_map_free(&auditor->refusals);
    }
    const uint64_t caller =
        hash_fast(str_of(call->address), hash_fast(str_of(call->caller.name), 0));
    if (auditor->refusal_count == REFUSALS_IN_ALL ||
        counter_map_get(&auditor->refusals, caller) == REFUSALS_OF_ONE)
        return false;
    counter_map_add(&auditor->refusals, caller);
    auditor->refusal_count++;
    return true;
}

void audit_note_refusal(Call *call, HttpStatus status) {
    Auditor *auditor = call->api->auditor;
    Engine *engine = call_engine_if_up(call);
    if (!engine || call->host->stats(call->host->context).store->room.level != STORE_ROOM_ENOUGH ||
        !has_room_for_refusal(auditor, call)) {
        auditor->dropped++;
        flush_soon(auditor);
        return;
    }
    if (auditor->dropped)
        audit_flush(auditor);
    AuditEntry entry = entry_of(call, "refused");
    entry.status = status;
    /* A stranger does not get to write in the log. */
    if (!call->caller.name)
        entry.workflow = entry.run = STR("");
    put(auditor, engine, &entry);
    auditor->last_refusal = entry.id;
}

void audit_note_signal(Auditor *auditor, const char *action, const char *signal) {
    Engine *engine = engine_of(auditor);
    if (engine)
        put(auditor, engine, &(AuditEntry){.action = str_of(action), .route = str_of(signal)});
}
