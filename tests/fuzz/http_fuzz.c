/* What a server can send: headers, links and compressed bodies. */
#include "worker/http/decoder.h"
#include "worker/http/headers.h"
#include "worker/http/url.h"

#include <stdlib.h>

/* A link that is accepted names the same origin when the next request parses it again. */
static void follow(Str link) {
    CLEANUP(arena_free) Arena arena = {0};
    HttpUrl base, target, again;
    Error err;
    http_url_parse(STR("https://me:pw@example.com/a/b?c=d"), NULL, &arena, &base, &err);
    if (http_url_parse(link, &base, &arena, &target, &err) < 0)
        return;
    if (strpbrk(target.text, " \r\n"))
        abort();
    if (http_url_parse(str_of(target.text), NULL, &arena, &again, &err) == 0 &&
        !http_url_same_origin(&target, &again))
        abort();
    if (str_contains(str_of(target.text), STR("me:pw@")) && !str_contains(link, STR("me:pw@")) &&
        !http_url_same_origin(&target, &base))
        abort();
}

static void decode(Str encoding, Str body) {
    CLEANUP(http_decoder_destroy) HttpDecoder *decoder = NULL;
    CLEANUP(buf_free) Buf out = {0};
    Error err;
    http_decoder_new(encoding, &decoder, &err);
    if (http_decoder_feed(decoder, (Str){body.data, body.len / 2}, &out, MIB, &err) == 0)
        http_decoder_feed(decoder, str_from(body, body.len / 2), &out, MIB, &err);
    if (out.len > 2 * (size_t)MIB)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const Str input = {(const char *)data, size};
    HttpResponse response = {.status = 429, .headers = input};
    http_read_rate_limit(&response, 0);
    if (response.retry_after_ms < 0 || response.retry_after_ms > 7 * DAY_MS)
        abort();
    if (http_fresh_ms(&response) < 0)
        abort();
    follow(input);
    follow(http_link(&response, "next"));
    decode(STR("gzip"), input);
    decode(STR("deflate"), input);
    decode(STR("br"), input);
    return 0;
}
