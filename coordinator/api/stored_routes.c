/* Stored workflows and sources: put, show, remove, add and move. */
#include "common/base/log.h"
#include "common/json/json.h"
#include "coordinator/api/access.h"
#include "coordinator/api/routes.h"
#include "coordinator/config/layers.h"
#include "coordinator/config/yaml/writer.h"
#include "coordinator/engine/stored_commands.h"
#include "coordinator/runs/carry.h"

/* NULL, with the call answered, if there is no engine or key. */
static Engine *begin(Call *call, bool stores, StoredEdit *edit) {
    Engine *engine = call_engine(call);
    const StoreKey *key = NULL;
    Error err;
    if (engine && call->host->store_key(call->host->context, stores, &key, &err) < 0) {
        call_fail(call, &err);
        return NULL;
    }
    if (engine)
        *edit = engine_begin_edit(engine, key, access_limits(call), &call->arena);
    return engine;
}

static bool may_see(const StoredEdit *edit, const char *name) {
    return str_starts_with(str_of(name), str_of(edit->limits.prefix));
}

static bool lists_tag(const char *header, const char *etag) {
    return etag && (str_is(str_trim(str_of(header)), "*") || strstr(header, etag));
}

/* Nothing comes between this and the write, so of two writers with one tag only the first passes.
 */
static bool meets_conditions(Call *call, const StoredEdit *edit) {
    const char *match = call_header(call, "If-Match"), *none = call_header(call, "If-None-Match");
    StoredEntry entry;
    if ((!match && !none) || !may_see(edit, call->subject))
        return true;
    const char *etag = stored_edit_find(edit, call->subject, &entry)
                           ? stored_entry_etag(&entry, &call->arena)
                           : NULL;
    if ((!match || lists_tag(match, etag)) && !(none && lists_tag(none, etag)))
        return true;
    call_refuse(call, STATUS_PRECONDITION_FAILED, "Get its definition again, and edit that.",
                "\"%s\" %s", call->subject,
                !etag   ? "is not stored"
                : match ? "has changed since that ETag"
                        : "is stored already");
    return false;
}

static void refuse(Call *call, const StoredEdit *edit, const Error *err) {
    if (err->code == ERR_LIMIT) {
        call_refuse(call, STATUS_FORBIDDEN, err->hint, "%s", err->message);
    } else if (err->code == ERR_INVALID) {
        CLEANUP(buf_free) Buf body = {0};
        problem_write_with(&body, STATUS_UNPROCESSABLE, str_of(err->message), err->hint,
                           edit->findings);
        call_answer(call, STATUS_UNPROCESSABLE, PROBLEM_MEDIA_TYPE, buf_str(&body));
    } else {
        call_fail(call, err);
    }
}

typedef struct {
    HttpStatus status;
    const char *etag;
    const Value *body;
    bool as_yaml;
} PendingAnswer;

static void answer_yaml(Call *call, const Value *definition) {
    CLEANUP(buf_free) Buf text = {0};
    yaml_write(&text, definition);
    call_answer(call, STATUS_OK, "application/yaml", buf_str(&text));
}

static void on_synced(void *context, const Value *result, const Error *err) {
    (void)result;
    Call *call = context;
    const PendingAnswer *answer = call->state;
    if (err) {
        call_fail(call, err);
        return;
    }
    if (answer->etag)
        call_set_header(call, "ETag", answer->etag);
    if (answer->as_yaml)
        answer_yaml(call, answer->body);
    else
        call_answer_json(call, answer->status, answer->body);
}

static void answer_once_synced(Call *call, Engine *engine, PendingAnswer answer) {
    call->state = memcpy(arena_alloc(&call->arena, sizeof answer), &answer, sizeof answer);
    engine_reply(engine, value_null(), on_synced, call);
}

/* The finished runs of a rename or purge follow in slices, and the answer comes after the last. */
static void await_carry(Call *call) {
    Engine *engine = call_engine(call);
    if (engine && runs_are_carrying(engine_runs(engine)) && !call_is_abandoned(call))
        call_yield_synced(call, await_carry);
    else if (engine)
        engine_reply(engine, value_null(), on_synced, call);
}

static void log_edit(const StoredEdit *edit, const char *done) {
    if (value_count(edit->added))
        log_info(edit->name, "%zu source%s added", value_count(edit->added),
                 value_count(edit->added) == 1 ? "" : "s");
    else if (edit->entries.count)
        log_info(edit->name, "%s", done);
}

/* Applies the edit if status says that it is sound, and answers. */
static void finish(Call *call, Engine *engine, StoredEdit *edit, int status, const Error *err,
                   const char *done) {
    if (status < 0) {
        refuse(call, edit, err);
        return;
    }
    const bool was_carrying = runs_are_carrying(engine_runs(engine));
    engine_apply_edit(engine, edit, clock_now());
    log_edit(edit, done);
    Arena *arena = &call->arena;
    Value *body = value_map(arena);
    value_set(arena, body, "ok", value_bool(true));
    value_set_text(arena, body, "name", edit->name);
    value_set(arena, body, "created", value_bool(edit->created));
    if (edit->added) {
        value_set(arena, body, "added", edit->added);
        value_set(arena, body, "existing", edit->existing);
    } else if (edit->config) {
        value_set(arena, body, "changed", value_bool(edit->entries.count > 0));
    }
    value_set_int(arena, body, "workflows",
                  (int64_t)(edit->config ? edit->config->workflow_count : 0));
    value_set_int(arena, body, "removed", (int64_t)value_count(edit->removed));
    if (edit->findings)
        value_set(arena, body, "warnings", value_get(edit->findings, "warnings"));
    const PendingAnswer answer = {edit->created ? STATUS_CREATED : STATUS_OK, edit->etag, body,
                                  false};
    if (was_carrying && !edit->purged) {
        answer_once_synced(call, engine, answer);
        return;
    }
    call->state = memcpy(arena_alloc(arena, sizeof answer), &answer, sizeof answer);
    await_carry(call);
}

void route_put_workflow(Call *call) {
    CLEANUP(stored_edit_free) StoredEdit edit = {0};
    Error err;
    Engine *engine = begin(call, true, &edit);
    if (engine && meets_conditions(call, &edit))
        finish(call, engine, &edit, stored_edit_put(&edit, call->subject, call_body(call), &err),
               &err, "stored");
}

void route_remove_workflow(Call *call) {
    CLEANUP(stored_edit_free) StoredEdit edit = {0};
    Error err;
    bool purge = false;
    if (call_parameter_flag(call, "purge", &purge, &err) < 0) {
        call_fail(call, &err);
        return;
    }
    Engine *engine = begin(call, false, &edit);
    if (!engine || !meets_conditions(call, &edit))
        return;
    int status = stored_edit_remove(&edit, call->subject, &err);
    if (status == ERR_NOT_FOUND && purge && may_see(&edit, call->subject) &&
        engine_has_traces(engine, call->subject))
        status = 0;
    edit.name = call->subject;
    edit.etag = NULL;
    edit.purged = purge ? call->subject : NULL;
    finish(call, engine, &edit, status, &err, "removed");
}

void route_add_sources(Call *call) {
    CLEANUP(stored_edit_free) StoredEdit edit = {0};
    Error err;
    Engine *engine = begin(call, true, &edit);
    if (engine)
        finish(call, engine, &edit,
               stored_edit_add_sources(&edit, call->subject, call_body(call), &err), &err, "added");
}

void route_move_workflow(Call *call) {
    CLEANUP(stored_edit_free) StoredEdit edit = {0};
    Error err;
    const char *url = NULL;
    if (call_argument(call, "url", &url, &err) == 0 && !url)
        error_set(&err, ERR_INVALID, "Send {\"url\": \"…\"}.", "a move needs a url");
    if (!url) {
        call_fail(call, &err);
        return;
    }
    Engine *engine = begin(call, false, &edit);
    if (engine && meets_conditions(call, &edit))
        finish(call, engine, &edit, stored_edit_move(&edit, call->subject, url, &err), &err,
               "moved");
}

static void refuse_unknown(Call *call, const StoredEdit *edit) {
    const WorkflowSpec *source =
        may_see(edit, call->subject) ? catalog_find(edit->catalog, call->subject, NULL) : NULL;
    if (source && source->source_name)
        call_refuse(call, STATUS_NOT_FOUND,
                    arena_printf(&call->arena, "Ask for \"%s\".", source->definition->name).data,
                    "\"%s\" has no definition of its own", call->subject);
    else
        call_refuse(call, STATUS_NOT_FOUND, "`picket workflows` lists them.",
                    "there is no workflow \"%s\"", call->subject);
}

void route_definition(Call *call) {
    static const char *const formats[] = {"json", "yaml"};
    StoredEdit edit;
    StoredEntry entry;
    Error err;
    size_t format = 0;
    if (call_parameter_choice(call, "format", formats, COUNT_OF(formats), &format, &err) < 0) {
        call_fail(call, &err);
        return;
    }
    const bool as_yaml = format == 1;
    Engine *engine = begin(call, false, &edit);
    if (!engine)
        return;
    const Config *file = catalog_config(edit.catalog);
    const bool visible = may_see(&edit, call->subject);
    const Definition *of_file = visible ? config_definition(file, call->subject) : NULL;
    const Str shown =
        of_file ? (Str){file->snapshot.data + of_file->shown_at, of_file->shown_len} : STR("");
    if (of_file && as_yaml)
        answer_yaml(call, json_parse_own(shown, &call->arena));
    else if (of_file)
        call_answer(call, STATUS_OK, "application/json", shown);
    else if (visible && stored_edit_find(&edit, call->subject, &entry))
        answer_once_synced(call, engine,
                           (PendingAnswer){STATUS_OK, stored_entry_etag(&entry, &call->arena),
                                           stored_edit_show(&edit, &entry), as_yaml});
    else
        refuse_unknown(call, &edit);
}

void route_definitions(Call *call) {
    StoredEdit edit;
    Error err;
    size_t limit = 0, bytes = 0, count = 0;
    if (call_page_limit(call, &limit, &err) < 0) {
        call_fail(call, &err);
        return;
    }
    if (!begin(call, false, &edit))
        return;
    Arena *arena = &call->arena;
    Value *list = value_list(arena), *page = value_map(arena);
    const char *after = call_parameter(call, "after"), *prefix = str_of(edit.limits.prefix).data;
    StoredEntries found = {0};
    if (after && strcmp(after, prefix) < 0)
        after = NULL;
    /* One at a time, as each may be large. */
    for (;; count++) {
        stored_table_list(edit.store, STORED_DEFINITION, prefix, after, 1, arena, &found);
        if (found.count == count || count == limit || bytes >= MAX_DEFINITION_BYTES)
            break;
        const StoredEntry *entry = &found.at[count];
        Value *row = value_map(arena);
        value_set_text(arena, row, "name", after = entry->name.data);
        value_set_text(arena, row, "etag", stored_entry_etag(entry, arena));
        value_set(arena, row, "definition", stored_edit_show(&edit, entry));
        value_push(arena, list, row);
        bytes += entry->sealed.len;
    }
    value_set(arena, page, "definitions", list);
    value_set_text(arena, page, "next", found.count > count ? after : NULL);
    call_answer_synced(call, page);
}
