#include "coordinator/api/http/problem.h"

#include "common/base/redact.h"
#include "common/json/json.h"

static const struct {
    HttpStatus status;
    const char *phrase;
} phrases[] = {
    {STATUS_OK, "OK"},
    {STATUS_CREATED, "Created"},
    {STATUS_ACCEPTED, "Accepted"},
    {STATUS_BAD_REQUEST, "Bad Request"},
    {STATUS_UNAUTHORIZED, "Unauthorized"},
    {STATUS_FORBIDDEN, "Forbidden"},
    {STATUS_NOT_FOUND, "Not Found"},
    {STATUS_BAD_METHOD, "Method Not Allowed"},
    {STATUS_TIMEOUT, "Request Timeout"},
    {STATUS_CONFLICT, "Conflict"},
    {STATUS_GONE, "Gone"},
    {STATUS_PRECONDITION_FAILED, "Precondition Failed"},
    {STATUS_TOO_LARGE, "Content Too Large"},
    {STATUS_BAD_MEDIA_TYPE, "Unsupported Media Type"},
    {STATUS_UNPROCESSABLE, "Unprocessable Content"},
    {STATUS_HEADERS_TOO_LARGE, "Request Header Fields Too Large"},
    {STATUS_NOT_IMPLEMENTED, "Not Implemented"},
    {STATUS_UNAVAILABLE, "Service Unavailable"},
};

const char *problem_status_phrase(HttpStatus status) {
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (phrases[i].status == status)
            return phrases[i].phrase;
    return "Error";
}

HttpStatus problem_status_of(const Error *err) {
    switch (err->code) {
    case ERR_INVALID:
    case ERR_LIMIT:
        return STATUS_BAD_REQUEST;
    case ERR_NOT_FOUND:
        return STATUS_NOT_FOUND;
    case ERR_CONFLICT:
        return STATUS_CONFLICT;
    default:
        return STATUS_UNAVAILABLE;
    }
}

static const Value *redacted(Arena *arena, Str text) {
    return value_string(arena, redact_copy(arena, text));
}

void problem_write(Buf *out, HttpStatus status, Str detail, const char *hint) {
    problem_write_with(out, status, detail, hint, NULL);
}

void problem_write_with(Buf *out, HttpStatus status, Str detail, const char *hint,
                        const Value *more) {
    CLEANUP(arena_free) Arena arena = {0};
    Value *problem = value_map(&arena);
    value_set_text(&arena, problem, "type", "about:blank");
    value_set_text(&arena, problem, "title", problem_status_phrase(status));
    value_set_int(&arena, problem, "status", status);
    value_set(&arena, problem, "detail", redacted(&arena, detail));
    if (hint && *hint)
        value_set(&arena, problem, "hint", redacted(&arena, str_of(hint)));
    for (size_t i = 0; more && i < more->count; i++)
        value_set_member(&arena, problem, more->members[i].name, more->members[i].value);
    json_write(out, problem);
    buf_add_char(out, '\n');
}
