#include "worker/http/body.h"

enum { WIRE_SLACK_BYTES = 64 * KIB }; /* compression may make a body a little longer */

/* A body that is known to need a grant asks early, and so holds little while it waits. */
enum { EARLY_BYTES = 16 * KIB };

static size_t free_bytes_of(const HttpBody *body) {
    return body->expected > BODY_FREE_BYTES ? EARLY_BYTES : BODY_FREE_BYTES;
}

static int too_large(const HttpBody *body, Error *err) {
    const size_t unit = body->limit % MIB == 0 ? MIB : body->limit % KIB == 0 ? KIB : 1;
    const char *unit_name = unit == MIB ? "MiB" : unit == KIB ? "KiB" : " bytes";
    return error_set(err, ERR_LIMIT, body->limit_name ? NULL : "If that is right, raise max_body.",
                     "the body is larger than %s (%zu%s)",
                     body->limit_name ? body->limit_name : "max_body", body->limit / unit,
                     unit_name);
}

int http_body_begin(HttpBody *body, Str encoding, int64_t length, Error *err) {
    if (http_decoder_new(encoding, &body->decoder, err) < 0)
        return err->code;
    if (body->decoder || length <= 0)
        return 0;
    if ((uint64_t)length > body->limit)
        return too_large(body, err);
    body->expected = (size_t)length;
    buf_reserve(&body->bytes, body->expected > BODY_FREE_BYTES ? EARLY_BYTES : body->expected);
    return 0;
}

static size_t room_of(const HttpBody *body) {
    return body->grant.bytes > free_bytes_of(body) ? body->grant.bytes : free_bytes_of(body);
}

/* False if the body has to wait before it may be that long. */
static bool make_room(HttpBody *body, size_t length) {
    if (length <= room_of(body))
        return true;
    size_t wanted = body->expected;
    if (wanted < length)
        for (wanted = BODY_SMALL_BYTES; wanted < length;)
            wanted *= 2;
    return body_grant_raise(&body->grant, wanted < body->limit ? wanted : body->limit);
}

/* These take from the front of wire what they can. */
static int add_plain(HttpBody *body, Str *wire, Error *err) {
    const size_t length = body->bytes.len + wire->len;
    if (length > body->limit)
        return too_large(body, err);
    if (!make_room(body, length))
        return HTTP_BODY_WAITS;
    if (length > free_bytes_of(body) && body->expected >= length)
        buf_reserve(&body->bytes, body->expected - body->bytes.len);
    buf_add_str(&body->bytes, *wire);
    *wire = str_from(*wire, wire->len);
    return 0;
}

/* A few bytes may decode to megabytes, so room is asked for on the way. */
static int add_encoded(HttpBody *body, Str *wire, Error *err) {
    for (;;) {
        if (body->bytes.len > body->limit)
            return too_large(body, err);
        if (!make_room(body, body->bytes.len))
            return HTTP_BODY_WAITS;
        const size_t room = room_of(body) < body->limit ? room_of(body) : body->limit;
        if (http_decoder_take(body->decoder, wire, &body->bytes, room, err) < 0)
            return err->code;
        if (body->bytes.len <= room)
            return 0;
    }
}

int http_body_add(HttpBody *body, Str wire, Error *err) {
    const size_t before = body->bytes.len;
    const size_t skipped = body->taken < wire.len ? body->taken : wire.len;
    Str rest = str_from(wire, skipped);
    const int result = (body->decoder ? add_encoded : add_plain)(body, &rest, err);
    body->grant.arrived += body->bytes.len - before;
    body->taken -= skipped;
    if (result != 0) {
        body->taken += wire.len - rest.len;
        return result;
    }
    /* A compressed stream can go on for ever and decode to nothing. */
    body->wire_bytes += wire.len;
    return body->wire_bytes > body->limit + WIRE_SLACK_BYTES ? too_large(body, err) : 0;
}

int http_body_check_whole(const HttpBody *body, Error *err) {
    if (!body->decoder || http_decoder_is_complete(body->decoder))
        return 0;
    return error_set(err, ERR_UNAVAILABLE, NULL,
                     "the body was cut short: its compressed stream has no end");
}

void http_body_close(HttpBody *body) {
    http_decoder_destroy(&body->decoder);
    body_grant_close(&body->grant, body->bytes.len);
}

void http_body_clear(HttpBody *body) {
    body->wire_bytes = body->expected = body->taken = 0;
    buf_free(&body->bytes);
    http_body_close(body);
}
