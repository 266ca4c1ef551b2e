/* Errors as RFC 9457 problems. */
#pragma once

#include "common/base/buf.h"
#include "common/base/error.h"
#include "common/json/value.h"

#define PROBLEM_MEDIA_TYPE "application/problem+json"

typedef enum {
    STATUS_OK = 200,
    STATUS_CREATED = 201,
    STATUS_ACCEPTED = 202,
    STATUS_BAD_REQUEST = 400,
    STATUS_UNAUTHORIZED = 401,
    STATUS_FORBIDDEN = 403,
    STATUS_NOT_FOUND = 404,
    STATUS_BAD_METHOD = 405,
    STATUS_TIMEOUT = 408,
    STATUS_CONFLICT = 409,
    STATUS_GONE = 410,
    STATUS_PRECONDITION_FAILED = 412,
    STATUS_TOO_LARGE = 413,
    STATUS_BAD_MEDIA_TYPE = 415,
    STATUS_UNPROCESSABLE = 422,
    STATUS_HEADERS_TOO_LARGE = 431,
    STATUS_NOT_IMPLEMENTED = 501,
    STATUS_UNAVAILABLE = 503,
} HttpStatus;

const char *problem_status_phrase(HttpStatus status);
HttpStatus problem_status_of(const Error *err);
/* Appends the JSON, with known secrets hidden. hint may be NULL or empty. */
void problem_write(Buf *out, HttpStatus status, Str detail, const char *hint);
/* The same with the members of more, a map that may be NULL. */
void problem_write_with(Buf *out, HttpStatus status, Str detail, const char *hint,
                        const Value *more);
