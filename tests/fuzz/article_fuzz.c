/* Finds the article of a page. Each item is a line of JSON with some text. */
#include "common/json/json.h"
#include "common/text/text.h"
#include "worker/parse/html_article.h"

/* gumbo may abort on odd markup, which only the child process is meant to survive. So the bytes
 * choose among pieces that the finder tells apart. */
static const char *const PIECES[] = {
    "<div>",
    "</div>",
    "<p>",
    "</p>",
    "<article>",
    "</article>",
    "<main>",
    "</main>",
    "<nav>",
    "</nav>",
    "<aside>",
    "<footer>",
    "<header>",
    "<h1>",
    "</h1>",
    "<ul><li>",
    "</ul>",
    "<a href=/>",
    "</a>",
    "<br>",
    "<pre>",
    "</pre>",
    "<table><tr><td>",
    "</table>",
    "<div class=sidebar>",
    "<div class='post content'>",
    "<div id=comments>",
    "<div hidden>",
    "<script>never()</script>",
    " ",
    "語。",
    "This sentence is long enough, with its commas, to be taken for a part of an article. ",
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(buf_free) Buf html = {0}, lines = {0};
    CLEANUP(arena_free) Arena arena = {0};
    CLEANUP(html_page_free) HtmlPage page = {0};
    Error err = {0};
    for (size_t i = 0; i < size; i++)
        buf_add_text(&html, PIECES[data[i] % COUNT_OF(PIECES)]);
    if (html_page_parse(buf_str(&html), &page, &err) < 0 ||
        html_article_write(&page, &lines, &err) < 0) {
        CHECK(err.message[0]);
        return 0;
    }
    for (Str rest = buf_str(&lines); rest.len > 0;) {
        const Str line = {rest.data, text_find_any(rest, 0, "\n")};
        const Str text = value_str(value_get(json_parse_own(line, &arena), "text"));
        CHECK(str_trim(text).len > 0 && !str_contains(text, STR("never()")));
        rest = str_from(rest, line.len + 1);
    }
    return 0;
}
