/* The `http` step, whose URL is partly the config's and partly an item's. */
#include "coordinator/config/steps/http.h"

#include "common/base/redact.h"
#include "common/json/json.h"
#include "common/net/url.h"
#include "coordinator/config/field.h"
#include "coordinator/config/pools.h"

#include <ctype.h>

static const Option rows[] = {
    {"method", OPTION_TEMPLATE,
     .help = "The HTTP method. The default is GET, or POST with a body."},
    {"url", OPTION_TEMPLATE, .help = "Where to send it. With a connection it may be a path.",
     .flags = OPTION_TAKES_SECRETS},
    {"headers", OPTION_HEADERS, .help = "Request headers.",
     .flags = OPTION_TAKES_SECRETS | OPTION_PER_RUN},
    {"json", OPTION_TREE, .help = "A value to send as JSON."},
    {"body", OPTION_TEMPLATE, .help = "Text to send, in place of `json`."},
    {"connectionRef", OPTION_TEXT, .help = "The entry of `connections` whose credentials to use."},
};
OPTION_TABLE(options_http, "http", rows);

/* The start of a URL, up to the first part that an item or a step supplies. */
static Resolved fixed_start(Loader *loader, Str written, bool *whole) {
    Resolved start;
    Error err;
    *whole = secrets_resolve(&loader->secrets, written, &loader->scratch, &start, &err) == 0;
    const char *short_form = memchr(start.text.data, '<', start.text.len);
    if (short_form) {
        start.text.len = (size_t)(short_form - start.text.data);
        *whole = false;
    }
    return start;
}

static bool holds_whole_host(Str start) {
    return written_url_is_absolute(start) && url_split(start).path < start.len;
}

/* Sets private_ok, and gives what the snapshot may show. The URL may be a channel's in all but
 * name, so that is its host alone. */
static const Value *check_url(Loader *loader, Str written, Place place, HttpStep *step) {
    bool whole = false;
    const Resolved start = fixed_start(loader, written, &whole);
    const bool open_ended = !whole && !holds_whole_host(start.text);
    const bool may_be_web =
        !start.text.len || str_starts_with(start.text, STR("http")) || start.mask;
    if (secrets_skipped(&loader->secrets, start) || (open_ended && may_be_web))
        return field_hidden(loader);
    WrittenUrl address;
    Error err;
    if (written_url_parse(start, option_web_schemes, &loader->scratch, &address, &err)) {
        report_fault(&loader->report, place, err.hint, "url %s", err.message);
        return NULL;
    }
    step->private_ok = !open_ended;
    if (!open_ended)
        hosts_trust(loader, written_url_host(&address, &loader->scratch));
    written_url_hide_user(&address, &loader->secrets);
    written_url_hide_parameters(&address, &loader->secrets);
    return value_string(&loader->scratch, written_url_shown(&address, false, &loader->scratch));
}

static void read_url(StepReader *reader, Section *section, const Connection *connection,
                     HttpStep *step) {
    Loader *loader = reader->loader;
    Pair given = section_pair(section, "url");
    Str url = str_trim(value_str(value_get(section->values, "url")));
    const bool relative = !written_url_is_absolute(url) && !str_starts_with(url, STR("${{")) &&
                          !str_starts_with(url, STR("<"));
    const bool has_base = connection && value_get(connection->options, "url");
    if ((given.key && !value_get(section->values, "url")) ||
        (relative && !connection && section_pair(section, "connectionRef").key))
        return;
    if (!given.key && !has_base) {
        report_fault(&loader->report, section->place,
                     "Add url, or a connectionRef whose connection has one.", "%s needs \"url\"",
                     section->table->name);
        return;
    }
    if (!given.key)
        given = section_pair(section, "connectionRef");
    const bool base_skipped = relative && has_base && !connection->url.url.text.len;
    if (base_skipped)
        url = arena_printf(&loader->scratch, "***%.*s", STR_ARG(url));
    else if (relative && has_base)
        url = written_url_join(&connection->url, (Resolved){url, NULL}, &loader->scratch).text;
    url = arena_copy(&loader->scratch, url);
    step->url = steps_compile_value(reader, option_find(&options_http, STR("url"), FOR_ALL), given,
                                    value_string(&loader->scratch, url));
    /* A joined URL has lost the places of its secrets; the connection shows its own host. */
    const Value *shown =
        step->url && !base_skipped ? check_url(loader, url, given.value->place, step) : NULL;
    value_set(&loader->scratch, section->shown, "url",
              shown && !(relative && has_base) ? shown : field_hidden(loader));
}

void http_step_read_target(StepReader *reader, Section *section, HttpStep *step) {
    const Connection *connection = NULL;
    if (value_get(section->values, "connection_ref"))
        connection = connections_find(reader->loader, section_node(section, "connectionRef"));
    pools_inherit_connection(reader->loader, "step", &reader->pool, section, connection);
    step->connection = connection ? connection->options : NULL;
    read_url(reader, section, connection, step);
    step->headers = steps_compile(reader, section, "headers");
}

static void settle_method(Loader *loader, Section *section) {
    const Value *given = value_get(section->values, "method");
    if (!given || secrets_next_expression(given->text).len)
        return;
    char *method = arena_alloc(&loader->scratch, given->text.len + 1);
    bool valid = given->text.len > 0;
    for (size_t i = 0; i < given->text.len; i++) {
        method[i] = (char)toupper((unsigned char)given->text.data[i]);
        valid &= char_is_letter(method[i]);
    }
    if (!valid)
        report_fault(&loader->report, section_place(section, "method"),
                     "Write GET, POST, PUT, PATCH or DELETE.", "method must be one word");
    const Value *upper = value_cstring(&loader->scratch, method);
    section_set(loader, section, "method", (Reading){upper, upper, upper});
}

static const void *compile_http(StepReader *reader, Section *owner) {
    Loader *loader = reader->loader;
    HttpStep *step = arena_alloc(loader->kept, sizeof *step);
    Section section;
    if (!section_load(loader, &section, &options_http, section_pair(owner, "http")))
        return step;
    section_refuse_both(loader, &section, "json", "body");
    settle_method(loader, &section);
    http_step_read_target(reader, &section, step);
    step->method = steps_compile(reader, &section, "method");
    step->json = steps_compile(reader, &section, "json");
    step->body = steps_compile(reader, &section, "body");
    /* Some services take their token in the body. */
    if (step->body)
        value_set(&loader->scratch, section.shown, "body", field_hidden(loader));
    if (step->json)
        value_set(&loader->scratch, section.shown, "json", field_hidden(loader));
    section_set(loader, owner, "http", (Reading){section.values, section.written, section.shown});
    return step;
}

static int render_headers(const HttpStep *step, StepRender *render, Error *err) {
    Arena *arena = render->arena;
    const Value *given = NULL;
    if (step->headers && template_eval(step->headers, &render->scope, arena, &given, err) < 0)
        return error_prefix(err, "headers");
    Value *headers = value_map(arena);
    bool typed = false;
    for (size_t i = 0; value_kind(given) == VALUE_MAP && i < given->count; i++) {
        const Member *header = &given->members[i];
        typed |= str_is_nocase(header->name, "content-type");
        value_add_member(arena, headers, header->name, step_as_text(header->value, arena));
    }
    if (step->json && !typed)
        value_set_text(arena, headers, "Content-Type", "application/json");
    value_set(arena, render->fields, "headers", headers);
    return 0;
}

static int render_body(const HttpStep *step, StepRender *render, Error *err) {
    Arena *arena = render->arena;
    Str body = {0};
    if (step->json) {
        const Value *json = NULL;
        if (template_eval(step->json, &render->scope, arena, &json, err) < 0)
            return error_prefix(err, "json");
        body = json_text(arena, json);
    } else if (step_render_text("body", step->body, &render->scope, arena, &body, err) < 0) {
        return err->code;
    }
    if (step->json || step->body)
        value_set(arena, render->fields, "body", value_string(arena, body));
    return 0;
}

int http_step_route(const void *compiled, const StepRender *render, StepRoute *out, Error *err) {
    const HttpStep *step = compiled;
    Str url;
    if (template_render_url(step->url, &render->scope, render->arena, &url, err) < 0)
        return error_prefix(err, "url");
    CLEANUP(buf_free) Buf origin = {0};
    redact_url_to_host(&origin, url);
    out->origin = arena_copy(render->arena, buf_str(&origin));
    return 0;
}

int http_step_render(const void *compiled, StepRender *render, Error *err) {
    const HttpStep *step = compiled;
    Arena *arena = render->arena;
    Str method, url;
    if (step_render_text("method", step->method, &render->scope, arena, &method, err) < 0)
        return err->code;
    if (method.len == 0)
        method = step->json || step->body ? STR("POST") : STR("GET");
    if (template_render_url(step->url, &render->scope, arena, &url, err) < 0)
        return error_prefix(err, "url");
    value_set(arena, render->fields, "method", value_string(arena, method));
    value_set(arena, render->fields, "url", value_string(arena, url));
    if (render_headers(step, render, err) < 0 || render_body(step, render, err) < 0)
        return err->code;
    if (step->connection)
        value_set(arena, render->fields, "connection", step->connection);
    value_set(arena, render->fields, "private_ok", value_bool(step->private_ok));
    return 0;
}

const StepType step_http = {
    .option = {"http", OPTION_GROUP, .help = "Makes a request. Its result is {status, body}.",
               .flags = OPTION_OWN_READER, .table = &options_http},
    .number = 1,
    .effect = STEP_ACTS,
    .gives_result = true,
    .compile = compile_http,
    .route = http_step_route,
    .render = http_step_render,
    .shown = OPTION_CHOICES("method", "url", "headers", "body"),
};
