/* The `read` step. */
#include "common/base/redact.h"
#include "common/json/json.h"
#include "proto/types/mode_type.h"
#include "worker/actions/steps.h"
#include "worker/parse/body_kind.h"
#include "worker/parse/html_fragment.h"
#include "worker/render/render.h"

enum { MAX_REDIRECTS = 5 };

typedef struct {
    ParseInput input;
    uint32_t status;
    Error err;
    Str result;
} PageRead;

static const Value *text_of(const Value *items, bool of_paragraphs, Arena *arena) {
    CLEANUP(buf_free) Buf text = {0};
    for (size_t i = 0; i < items->count; i++) {
        const Str own = value_str(value_get(items->items[i], "text"));
        if (text.len > 0 && own.len > 0)
            buf_add_text(&text, of_paragraphs ? "\n\n" : "\n");
        buf_add_str(&text, own);
    }
    return value_string(arena, buf_str(&text));
}

static void parse(Job *job, void *context) {
    PageRead *page = context;
    CLEANUP(arena_free) Arena arena = {0};
    SinkCollection found = {&arena, value_list(&arena), .room = STEP_MAX_RESPONSE};
    sink_collect(job_sink(job), &found);
    const Value *document = NULL;
    int code = parse_body(&page->input, &arena, job_sink(job), &document, &page->err);
    if (code == 0 && document &&
        mode_type_has(mode_type_of(page->input.options), MODE_LISTS_SITEMAPS))
        code =
            error_set(&page->err, ERR_INVALID, "Read one of those, or its <loc>s with mode: xml.",
                      "the file is an index of other sitemaps");
    sink_collect(job_sink(job), NULL);
    page->err.code = code;
    if (code < 0)
        return;
    const bool is_page = str_is(value_str(value_get(page->input.options, "mode")), "html_text");
    Value *result = value_map(&arena);
    value_set(&arena, result, "title", value_string(&arena, value_str(found.title)));
    value_set(&arena, result, "text", text_of(found.items, is_page, &arena));
    value_set(&arena, result, "items", found.items);
    page->result = json_text(job_arena(job), result);
}

static void on_parsed(Job *job, void *context) {
    const PageRead *page = context;
    if (page->err.code < 0)
        job_fail(job, &page->err);
    else
        job_finish(job,
                   &(Outcome){.ok = true, .http_status = page->status, .result = page->result});
}

/* An item's link may lead to a page or to a PDF, and the config cannot know which. */
static const Value *options_for(const Value *action, Str body, Arena *arena) {
    Value *options = (Value *)value_copy(arena, value_get(action, "parse"));
    if (!value_get(options, "mode")) {
        const bool wants_page = value_get(options, "selector") || value_get(options, "remove") ||
                                value_get(options, "expect");
        const bool is_pdf = body_kind_of_file(body) == BODY_PDF && !wants_page;
        value_set_text(arena, options, "mode", is_pdf ? "text" : "html_text");
    }
    /* A page then gives its title, and with no selector its article. */
    value_set(arena, options, "for_step", value_bool(true));
    return options;
}

static void on_response(Job *job, const HttpResponse *response, void *context) {
    (void)context;
    const Value *action = job_options(job);
    Arena *arena = job_arena(job);
    const bool accepted = http_status_is_accepted(value_get(action, "parse"), response->status);
    if (response->error.code || (accepted && response->body_error.code)) {
        job_fail(job, response->error.code ? &response->error : &response->body_error);
        return;
    }
    if (accepted && response->body.len == 0) {
        job_finish(job, &(Outcome){.ok = true,
                                   .http_status = response->status,
                                   .result = STR("{\"title\":\"\",\"text\":\"\",\"items\":[]}")});
        return;
    }
    const Outcome outcome =
        step_http_outcome(job, value_get_text(action, "url"), response, STR(""));
    if (!outcome.ok && !accepted) {
        job_finish(job, &outcome);
        return;
    }
    CLEANUP(buf_free) Buf base = {0};
    redact_url(&base, str_of(response->url));
    PageRead *page = arena_alloc(arena, sizeof *page);
    page->status = response->status;
    page->input = (ParseInput){.options = options_for(action, response->body, arena),
                               .body = response->body,
                               .content_type = http_header(response, "content-type"),
                               .base_url = arena_copy(arena, buf_str(&base)).data};
    job_compute(job, parse_cost(&page->input), parse, on_parsed, page);
}

static void start_read(Job *job) {
    const Value *action = job_options(job);
    HttpRequest request = http_request_for(action);
    request.url = value_str(value_get(action, "url")).data;
    request.headers = value_get(action, "headers");
    request.max_body =
        (size_t)value_get_int(value_get(action, "parse"), "max_body", STEP_MAX_RESPONSE);
    request.max_redirects = MAX_REDIRECTS;
    request.private_ok = value_get_bool(action, "private_ok", false);
    request.find_refresh = html_find_refresh;
    (render_is_wanted(value_get(action, "parse")) ? render_send : http_send_authorized)(
        job, value_get(action, "connection"), &request, on_response, NULL);
}

const ActionType action_read = {.kind = "read", .start = start_read};
