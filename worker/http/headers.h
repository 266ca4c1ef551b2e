/* Header lines: writing them safely, and reading what they say. */
#pragma once

#include "worker/http/http.h"

struct curl_slist;

/* Request lines in an arena, as libcurl takes them. Set arena, and zero the rest. */
typedef struct {
    Arena *arena;
    struct curl_slist *first, *last;
} HttpLines;

/* Whether text may be a method or a header's name. */
bool http_is_token(Str text);
/* Control characters in value become spaces, so that it cannot start another line. */
void http_lines_add(HttpLines *lines, Str name, Str value);
/* Adds each member of a map, which may be NULL. Fails on a name that is not a token. */
int http_lines_add_map(HttpLines *lines, const Value *headers, Error *err);
/* Adds the line unless one of that name is there. An empty value only suppresses libcurl's own. */
void http_lines_add_default(HttpLines *lines, const char *name, Str value);
/* Adds a line of another list, whose text it borrows. */
void http_lines_add_copy(HttpLines *lines, const struct curl_slist *line);
/* Whether a header only says who asks and for what form, and so may go to any origin. */
bool http_header_is_public(Str name);

/* The value of the next header of that name in *lines, which is moved past it. data is NULL if
 * there is none. */
Str http_next_header(Str *lines, const char *name);
/* The target of the first Link header with that rel; data is NULL if there is none. */
Str http_link(const HttpResponse *response, const char *relation);
/* Cache-Control's max-age, less Age. 0 if there is none, or the answer is not to be kept. */
int64_t http_fresh_ms(const HttpResponse *response);
/* Sets retry_after_ms and rate_limited from the status and the headers. */
void http_read_rate_limit(HttpResponse *response, int64_t wall_ms);
