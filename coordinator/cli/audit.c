/* `audit`. */
#include "common/base/buf.h"
#include "coordinator/cli/listing.h"
#include "coordinator/cli/show.h"

static const char *describe_detail(const Value *entry, Arena *arena) {
    CLEANUP(buf_free) Buf text = {0};
    const bool refused = str_is(value_str(value_get(entry, "action")), "refused");
    if (value_get_text(entry, "run"))
        buf_printf(&text, "run %s ", show_member(entry, "run", arena));
    buf_add_text(
        &text, show_member(entry, refused || !value_get_text(entry, "address") ? "route" : "detail",
                           arena));
    if (value_get_int(entry, "dropped", 0) > 0)
        buf_printf(&text, " (and %s more refusals)", show_member(entry, "dropped", arena));
    return arena_copy(arena, str_trim(buf_str(&text))).data;
}

static void add_entry(Columns *table, const Value *entry, Arena *arena) {
    static const char *const plain[] = {"at", "token", "address", "action", "workflow"};
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        columns_add(table, STYLE_PLAIN, show_member(entry, plain[i], arena));
    columns_add(table, value_get_int(entry, "status", 0) >= 400 ? STYLE_BAD : STYLE_PLAIN,
                show_member(entry, "status", arena));
    columns_add(table, STYLE_PLAIN, describe_detail(entry, arena));
}

ExitStatus command_audit(const Invocation *call) {
    Listing listing = {
        .request = {.path = "/v1/audit",
                    .query = {{"token", call->arg_count ? call->args[0] : NULL},
                              {"workflow", call->flags[FLAG_WORKFLOW]},
                              {"order", "newest"}}},
        .member = "entries",
        .table = {.titles = {"TIME", "TOKEN", "FROM", "ACTION", "WORKFLOW", "STATUS", "DETAIL"}},
        .add_row = add_entry};
    return listing_print(call, &listing);
}
