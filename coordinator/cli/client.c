#include "coordinator/cli/client.h"

#include "common/base/clock.h"
#include "common/base/redact.h"
#include "common/json/json.h"
#include "common/net/http_client.h"
#include "common/text/text.h"
#include "coordinator/cli/progress.h"
#include "coordinator/cli/terminal.h"

#include <stdlib.h>

enum { PAGE_SIZE = 1000, READ_TIMEOUT_MS = MINUTE_MS };
enum { HTTP_BAD_REQUEST = 400, HTTP_UNAUTHORIZED = 401, HTTP_UNPROCESSABLE = 422 };

/* The flag, else the variable unless it is empty, else fallback. */
static const char *setting(const char *flag, const char *variable, const char *fallback) {
    const char *inherited = getenv(variable);
    return flag ? flag : inherited && *inherited ? inherited : fallback;
}

const char *client_path(Arena *arena, const char *collection, const char *name, const char *verb) {
    CLEANUP(buf_free) Buf path = {0};
    buf_printf(&path, "/v1/%s/", collection);
    text_add_percent(&path, str_of(name), "");
    if (verb)
        buf_printf(&path, "/%s", verb);
    return arena_copy(arena, buf_str(&path)).data;
}

static void add_url(Buf *url, const Invocation *call, const ClientRequest *request) {
    Str address =
        str_of(setting(call->flags[FLAG_API], "PICKET_API", cli_flags[FLAG_LISTEN].fallback));
    while (address.len && address.data[address.len - 1] == '/')
        address.len--;
    buf_printf(url, "%s%s%.*s%s", str_contains(address, STR("://")) ? "" : "http://",
               address.data[0] == ':' ? "127.0.0.1" : "", STR_ARG(address), request->path);
    char joint = '?';
    for (size_t i = 0; i < CLIENT_MAX_PARAMETERS; i++) {
        if (!request->query[i].value)
            continue;
        buf_printf(url, "%c%s=", joint, request->query[i].name);
        text_add_percent(url, str_of(request->query[i].value), "");
        joint = '&';
    }
}

static int read_reply(const HttpClientResponse *response, Str url, Arena *arena, const Value **out,
                      Error *err) {
    const uint32_t status = response->status;
    const Value *reply = *out = json_parse_own(buf_str(&response->body), arena);
    const char *detail = value_get_text(reply, "detail");
    if (value_kind(reply) != VALUE_MAP || (status / 100 != 2 && !detail)) {
        CLEANUP(buf_free) Buf host = {0};
        redact_url_to_host(&host, url);
        return error_set(err, ERR_UNAVAILABLE, "Check --api or PICKET_API.",
                         "%.*s answered %u, and not as Picket does", STR_ARG(buf_str(&host)),
                         status);
    }
    if (status / 100 == 2)
        return 0;
    const int code = status == HTTP_BAD_REQUEST || status == HTTP_UNPROCESSABLE ? ERR_INVALID
                     : status / 100 == 4                                        ? ERR_CONFLICT
                                                                                : ERR_UNAVAILABLE;
    const char *hint = status == HTTP_UNAUTHORIZED
                           ? "Set PICKET_TOKEN to the config's api_token, or another of its tokens."
                           : value_get_text(reply, "hint");
    return error_set(err, code, hint, "%s", detail);
}

static int explain_failure(Str url, Error *err) {
    error_hint(err, "Is `picket run` running there? %s",
               str_starts_with(url, STR("https://"))
                   ? "If its certificate is your own, name it with --ca-file."
                   : "--api or PICKET_API names its address, with https:// if it has TLS.");
    return err->code = ERR_UNAVAILABLE;
}

int client_send(const Invocation *call, const ClientRequest *request, Arena *arena,
                const Value **out, Error *err) {
    const Str token = str_trim(str_of(getenv("PICKET_TOKEN")));
    if (memchr(token.data, '\n', token.len) || memchr(token.data, '\r', token.len))
        return error_set(err, ERR_INVALID, NULL, "PICKET_TOKEN holds a line break");
    const char *headers[3] = {request->body ? "Content-Type: application/json"
                                            : "Accept: application/json"};
    if (token.len)
        headers[1] = arena_printf(arena, "Authorization: Bearer %.*s", STR_ARG(token)).data;
    CLEANUP(buf_free) Buf url = {0};
    add_url(&url, call, request);
    const HttpClientRequest http = {
        .method = request->method ? request->method
                  : request->post ? "POST"
                                  : "GET",
        .url = url.data,
        .headers = headers,
        .body = request->body ? json_text(arena, request->body) : STR(""),
        .ca_file = setting(call->flags[FLAG_CA_FILE], "PICKET_CA_FILE", NULL),
        .timeout_ms = request->post || request->method ? 0 : READ_TIMEOUT_MS};
    HttpClientResponse response = {0};
    int result = http_client_send(&http, &response, err);
    if (result == 0 && request->wants_text && response.status / 100 == 2)
        *out = value_string(arena, buf_str(&response.body));
    else if (result == 0)
        result = read_reply(&response, buf_str(&url), arena, out, err);
    else
        result = explain_failure(buf_str(&url), err);
    buf_free(&response.body);
    return result;
}

int client_each_page(const Invocation *call, ClientRequest request, const char *member,
                     const char *after, size_t limit, ClientPageFn *on_page, void *context,
                     Error *err) {
    enum { AFTER = CLIENT_MAX_PARAMETERS - 2, LIMIT };
    CLEANUP(buf_free) Buf place = {0};
    buf_add_str(&place, str_of(after));
    request.query[AFTER].name = "after";
    request.query[LIMIT].name = "limit";
    do {
        CLEANUP(arena_free) Arena arena = {0};
        request.query[AFTER].value = place.len ? place.data : NULL;
        request.query[LIMIT].value =
            arena_printf(&arena, "%zu", limit < PAGE_SIZE ? limit : PAGE_SIZE).data;
        const Value *page = NULL;
        if (client_send(call, &request, &arena, &page, err) < 0)
            return err->code;
        const Value *elements = value_get(page, member);
        if (!on_page(context, elements))
            break;
        limit -= value_count(elements) < limit ? value_count(elements) : limit;
        buf_clear(&place);
        buf_add_str(&place, value_str(value_get(page, "next")));
    } while (place.len && limit);
    return 0;
}

int client_check_workflow_flag(const Invocation *call, Error *err) {
    const char *name = call->flags[FLAG_WORKFLOW];
    if (!name)
        return 0;
    ClientRequest request = {.path = "/v1/runs", .query = {{"workflow", name}, {"limit", "1"}}};
    const Value *reply = NULL;
    const int result = client_send(call, &request, call->arena, &reply, err);
    if (result < 0 || value_count(value_get(reply, "runs")) > 0)
        return result;
    request.path = "/v1/workflows";
    return client_send(call, &request, call->arena, &reply, err);
}

ExitStatus client_show(const Invocation *call, const ClientRequest *request,
                       void (*print)(const Value *result, Arena *arena)) {
    const Value *result = NULL;
    Error err = {0};
    const int sent = client_send(call, request, call->arena, &result, &err);
    progress_stop();
    if (sent < 0)
        return terminal_error(&err);
    if (call->flags[FLAG_JSON])
        terminal_json(result);
    else
        print(result, call->arena);
    return CLI_OK;
}
