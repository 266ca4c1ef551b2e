/* Reading the audit log. */
#include "coordinator/api/audit.h"
#include "coordinator/api/routes.h"
#include "coordinator/api/state.h"
#include "coordinator/engine/audit_log.h"

#include <inttypes.h>

/* So a filtered page may be short and still have a next. */
enum { ENTRIES_PER_REQUEST = 10000 };

typedef struct {
    Arena *arena;
    const char *token, *workflow; /* each may be NULL */
    Value *found;
    size_t limit, read;
    uint64_t last;
    bool more;
} AuditPage;

static void set_text(Arena *arena, Value *map, const char *name, Str text) {
    value_set(arena, map, name, text.len ? value_string(arena, text) : value_null());
}

static const Value *describe(const AuditEntry *entry, Arena *arena) {
    Value *map = value_map(arena);
    set_text(arena, map, "id", arena_printf(arena, "%" PRIu64, entry->id));
    value_set_time(arena, map, "at", entry->at_ms);
    set_text(arena, map, "token", entry->token);
    set_text(arena, map, "address", entry->address);
    set_text(arena, map, "action", entry->action);
    set_text(arena, map, "route", entry->route);
    set_text(arena, map, "workflow", entry->workflow);
    set_text(arena, map, "run", entry->run);
    set_text(arena, map, "detail", entry->detail);
    value_set(arena, map, "status",
              entry->status ? value_int(arena, (int64_t)entry->status) : value_null());
    value_set_int(arena, map, "dropped", (int64_t)entry->dropped);
    return map;
}

static bool is_or_is_source_of(Str name, Str workflow) {
    return str_starts_with(name, workflow) &&
           (name.len == workflow.len || name.data[workflow.len] == '.');
}

static bool add_to_page(void *context, const AuditEntry *entry) {
    AuditPage *page = context;
    page->more = value_count(page->found) == page->limit || page->read++ == ENTRIES_PER_REQUEST;
    if (page->more)
        return false;
    page->last = entry->id;
    if ((!page->token || str_is(entry->token, page->token)) &&
        (!page->workflow || is_or_is_source_of(entry->workflow, str_of(page->workflow))))
        value_push(page->arena, page->found, describe(entry, page->arena));
    return true;
}

void route_audit(Call *call) {
    static const char *const orders[] = {"oldest", "newest"};
    Arena *arena = &call->arena;
    AuditPage page = {arena, call_parameter(call, "token"), call_parameter(call, "workflow"),
                      .found = value_list(arena)};
    uint64_t after = 0;
    size_t order = 0;
    Error err = {0};
    if (call_parameter_number(call, "after", &after, &err) < 0 ||
        call_parameter_choice(call, "order", orders, COUNT_OF(orders), &order, &err) < 0 ||
        call_page_limit(call, &page.limit, &err) < 0) {
        call_fail(call, &err);
        return;
    }
    Engine *engine = call_engine(call);
    if (!engine)
        return;
    audit_flush(call->api->auditor);
    audit_log_scan(engine, after, order == 1, add_to_page, &page);
    Value *result = value_map(arena);
    value_set(arena, result, "entries", page.found);
    set_text(arena, result, "next",
             page.more ? arena_printf(arena, "%" PRIu64, page.last) : STR(""));
    call_answer_synced(call, result);
}
