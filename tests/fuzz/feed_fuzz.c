/* Reads any bytes as a feed and as OPML. What repair writes must be well-formed, and skipping
 * known items must change nothing, also when the feed has lost a stretch since they were seen. */
#include "common/text/charset.h"
#include "common/text/text.h"
#include "coordinator/config/opml.h"
#include "tests/support/recording_sink.h"
#include "worker/parse/prolog.h"
#include "worker/parse/xml_repair.h"
#include "worker/parse/xml_tree.h"

static void fail(const char *what, const char *detail) {
    fprintf(stderr, "%s: %s\n", what, detail);
    abort();
}

static void check_repair(Str bytes) {
    CLEANUP(buf_free) Buf storage = {0};
    CLEANUP(buf_free) Buf repaired = {0};
    CLEANUP(xml_tree_free) XmlTree tree = {0};
    const Str text =
        charset_decode(bytes, (CharsetLabels){.declared = charset_of_xml(bytes)}, &storage);
    if (!text_is_utf8(text))
        fail("decoding", "the result is not UTF-8");
    const Prolog prolog = prolog_read(text);
    const char *fault = NULL;
    Error err;
    if (prolog.format && xml_repair(text, prolog.root, &repaired, &fault, &err) == 0 &&
        xml_tree_parse(buf_str(&repaired), &tree, &err) == ERR_INVALID)
        fail("after repair", err.message);
}

static void check_shortcut(Str bytes) {
    const uint64_t dice = hash_fast(bytes, 0);
    HubLinks links = {0};
    int64_t ttl_ms = 0;
    ParseInput input = {.body = bytes,
                        .base_url = "https://example.com/a/feed",
                        .hub_links = &links,
                        .ttl_ms = &ttl_ms};
    CLEANUP(recording_free) ItemSink earlier = {0};
    recording_parse(&earlier, &input);
    CHECK(ttl_ms >= 0);
    if (earlier.count == 0)
        return;
    CLEANUP(buf_free) Buf changed = {0};
    const size_t cut = dice % bytes.len;
    buf_add(&changed, bytes.data, cut);
    buf_add_str(&changed, str_from(bytes, cut + (dice >> 60)));
    input.body = buf_str(&changed);
    CLEANUP(recording_free) ItemSink plain = {0};
    CLEANUP(recording_free) ItemSink shortcut = {0};
    recording_know(&shortcut, &earlier, dice >> 8 | dice >> 16);
    recording_parse(&plain, &input);
    recording_parse(&shortcut, &input);
    const char *difference = recording_difference(&earlier, &plain, &shortcut);
    if (difference)
        fail("the shortcut changed", difference);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const Str bytes = {(const char *)data, size};
    CLEANUP(arena_free) Arena arena = {0};
    opml_read(bytes, &arena, &(Opml){0}, &(Error){0});
    check_repair(bytes);
    check_shortcut(bytes);
    return 0;
}
