/* RSS and Atom: scan for items, cut out the known ones, and parse the rest strictly. If that
 * fails, repair the text and do the same again. Nothing is given out before a parse succeeds. */
#include "common/base/clock.h"
#include "common/base/redact.h"
#include "common/text/text.h"
#include "worker/parse/body_kind.h"
#include "worker/parse/feed_scan.h"
#include "worker/parse/html_fragment.h"
#include "worker/parse/link.h"
#include "worker/parse/prolog.h"
#include "worker/parse/xml_item.h"
#include "worker/parse/xml_repair.h"
#include "worker/parse/xml_text.h"

#include <stdlib.h>

enum { MAX_NAME_CHARS = 40 };

/* An item element, with what it inherits. */
typedef struct {
    XmlNode *element; /* NULL if it belongs to a foreign vocabulary */
    Str base, author;
} ItemElement;

typedef struct {
    FeedScan scan;
    XmlTree tree;
    ItemElement *places; /* one for each span that is not known */
    size_t place_count, unknown_count;
} Feed;

static void feed_free(Feed *feed) {
    feed_scan_free(&feed->scan);
    xml_tree_free(&feed->tree);
    free(feed->places);
    *feed = (Feed){0};
}

/* A comment stands for each run of known items, so that the text on its two sides stays apart. */
static Str without_known(const FeedScan *scan, Buf *out) {
    const char *copied = scan->document.data;
    for (size_t i = 0; i < scan->count; i++) {
        const FeedSpan *span = &scan->spans[i];
        if (!span->known)
            continue;
        const Str gap = {copied, (size_t)(span->source.data - copied)};
        size_t blank = 0;
        while (blank < gap.len && markup_is_space(gap.data[blank]))
            blank++;
        if (blank < gap.len) {
            buf_add_str(out, gap);
            buf_add_text(out, "<!---->");
        }
        copied = span->source.data + span->source.len;
    }
    if (out->len == 0)
        return scan->document;
    buf_add(out, copied, (size_t)(scan->document.data + scan->document.len - copied));
    return buf_str(out);
}

static bool is_feed_vocabulary(const XmlNode *node, const XmlNode *parent) {
    return !node->prefix || strcmp(node->prefix, "atom") == 0 || xml_item_is_native(node, parent);
}

/* Walks the tree as feed_scan walks the text. */
static void find_places(Feed *feed, const XmlNode *container, ItemElement around, size_t depth) {
    Arena *arena = &feed->tree.arena;
    around.base = xml_item_base(arena, container, around.base);
    for (XmlNode *node = container->children; node; node = node->next) {
        const Str name = str_of(node->name);
        if (depth < FEED_MAX_CONTAINERS && feed_is_container(name)) {
            find_places(feed, node, around, depth + 1);
        } else if (feed_is_item(name)) {
            around.element = is_feed_vocabulary(node, container) ? node : NULL;
            if (feed->place_count < feed->unknown_count)
                feed->places[feed->place_count] = around;
            feed->place_count++;
        } else if (around.author.len == 0 && xml_is(node, "author") && xml_is(container, "feed") &&
                   xml_item_is_native(node, container)) {
            around.author = feed_shared_author(xml_item_author(arena, node));
        }
    }
}

static int read_strictly(const ParseContext *reading, Str text, Feed *feed, Error *err) {
    if (!feed_scan(text, str_of(reading->input->base_url), &feed->scan))
        return error_set(err, ERR_INVALID, NULL, "the XML is malformed: its tags do not match");
    for (size_t i = 0; i < feed->scan.count; i++) {
        FeedSpan *span = &feed->scan.spans[i];
        span->known = sink_would_skip(reading->out, span->raw);
        feed->unknown_count += !span->known;
    }
    CLEANUP(buf_free) Buf storage = {0};
    if (xml_tree_parse(without_known(&feed->scan, &storage), &feed->tree, err) < 0)
        return err->code;
    feed->places = mem_resize(NULL, feed->unknown_count + 1, sizeof *feed->places);
    find_places(feed, feed->tree.root, (ItemElement){.base = reading->base_url}, 1);
    if (feed->place_count != feed->unknown_count)
        return error_set(err, ERR_INVALID, NULL, "the XML is malformed: its items are unclear");
    return 0;
}

/* <ttl> is a whole number of minutes. */
static int64_t read_ttl_ms(Arena *arena, const XmlNode *channel) {
    enum { MAX_DIGITS = 9 };
    const XmlNode *element = xml_child(channel, "ttl");
    const Str text =
        element && xml_item_is_native(element, channel) ? xml_text(arena, element) : STR("");
    int64_t minutes = 0;
    for (size_t i = 0; i < text.len; i++) {
        if (!char_is_digit(text.data[i]) || i == MAX_DIGITS)
            return 0;
        minutes = 10 * minutes + (text.data[i] - '0');
    }
    return minutes * MINUTE_MS;
}

static int give_header(const ParseContext *reading, Feed *feed, Error *err) {
    const XmlNode *root = feed->tree.root, *channel = xml_child(root, "channel");
    Arena *arena = &feed->tree.arena;
    if (!channel && feed->scan.count == 0 && xml_is(root, "RDF"))
        return error_set(err, ERR_INVALID, NULL, "expected a feed, but got RDF with no channel");
    const Str base = xml_item_base(arena, channel ? root : NULL, reading->base_url);
    sink_set_feed(reading->out, xml_item_read_header(arena, channel ? channel : root, base));
    if (channel && reading->input->ttl_ms)
        *reading->input->ttl_ms = read_ttl_ms(arena, channel);
    if (reading->input->hub_links)
        *reading->input->hub_links =
            hub_links_of_xml(reading->arena, base, channel ? channel : root);
    return 0;
}

static int give_items(const ParseContext *reading, const Feed *feed, Error *err) {
    CLEANUP(arena_free) Arena scratch = {0};
    const ItemElement *next = feed->places;
    for (size_t i = 0; i < feed->scan.count; i++) {
        const FeedSpan *span = &feed->scan.spans[i];
        if (span->known) {
            sink_skip(reading->out, span->raw);
            continue;
        }
        const ItemElement *place = next++;
        if (!place->element)
            continue;
        arena_reset(&scratch);
        FeedItem item = xml_item_read(&scratch, place->element, place->base);
        if (item.author.len == 0)
            item.author = place->author;
        int64_t date_ms = NO_DATE;
        const Value *value = feed_item_value(&scratch, &item, reading->zone, &date_ms);
        if (sink_add(reading->out, value, span->raw, date_ms, err) < 0)
            return err->code;
    }
    return 0;
}

static int fail_on_page(const ParseContext *reading, Error *err) {
    const Str link = html_find_feed(reading->arena, reading->text);
    if (link.len == 0)
        return error_set(err, ERR_INVALID,
                         "It may be a login or error page. To watch a page, use `mode: html_text`.",
                         "expected a feed, but got HTML");
    CLEANUP(buf_free) Buf shown = {0};
    const Str url = link_resolve(reading->arena, reading->base_url, link);
    redact_url(&shown, url);
    const bool has_query = memchr(url.data, '?', url.len) != NULL;
    return error_set(
        err, ERR_INVALID,
        has_query ? "Use that feed as the `url`, with the query that the page gives it."
                  : "Use that feed as the `url`.",
        "expected a feed, but got HTML, which links to the feed %.*s", STR_ARG(buf_str(&shown)));
}

static int fail_on_other(const ParseContext *reading, const Prolog *prolog, Error *err) {
    const BodyKind kind = body_kind(reading);
    if (kind == BODY_BINARY || kind == BODY_CSV || kind == BODY_SITEMAP)
        return body_refuse(reading, kind, err);
    if (prolog->is_html)
        return fail_on_page(reading, err);
    if (prolog->first_element.len)
        return error_set(err, ERR_INVALID, "To read other XML, use `mode: xml`.",
                         "expected a feed, but got XML whose root is <%.*s>",
                         STR_ARG(text_cut_chars(prolog->first_element, MAX_NAME_CHARS)));
    return error_set(err, ERR_INVALID, "To read plain text, use `mode: text`.",
                     "expected a feed, but the body has no <rss>, <feed> or <rdf:RDF> element");
}

int feed_xml_parse(ParseContext *reading, Error *err) {
    const Prolog prolog = prolog_read(reading->text);
    if (!prolog.format)
        return fail_on_other(reading, &prolog, err);
    if (feed_check_format(reading, prolog.format, err) < 0)
        return err->code;
    CLEANUP(feed_free) Feed feed = {0};
    CLEANUP(buf_free) Buf repaired = {0};
    if (read_strictly(reading, str_from(reading->text, prolog.root), &feed, err) < 0) {
        const char *fault = NULL;
        feed_free(&feed);
        if (xml_repair(reading->text, prolog.root, &repaired, &fault, err) < 0 ||
            read_strictly(reading, buf_str(&repaired), &feed, err) < 0)
            return err->code;
        if (fault)
            sink_warn(reading->out, "the feed is malformed XML and was repaired: it has %s", fault);
    }
    return give_header(reading, &feed, err) < 0 ? err->code : give_items(reading, &feed, err);
}
