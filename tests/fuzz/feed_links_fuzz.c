/* Finds the feeds of a page. Each is a web address with no fragment, and is given once. */
#include "common/json/json.h"
#include "worker/parse/feed_links.h"
#include "worker/parse/link.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(arena_free) Arena arena = {0};
    const Value *links = feed_links_find((Str){(const char *)data, size}, STR("text/html"),
                                         STR("https://a.test/blog/post.html?a=b"), &arena);
    CHECK(value_count(links) <= 100);
    for (size_t i = 0; i < value_count(links); i++) {
        const Value *url = value_get(value_at(links, i), "url");
        CHECK(link_is_web(value_str(url)) && !str_contains(value_str(url), STR("#")));
        for (size_t before = 0; before < i; before++)
            CHECK(!value_equal(url, value_get(value_at(links, before), "url")));
    }
    /* They reach the coordinator as JSON. */
    CHECK(!links || value_equal(links, json_parse_own(json_text(&arena, links), &arena)));
    return 0;
}
