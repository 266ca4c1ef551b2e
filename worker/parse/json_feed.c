/* JSON Feed 1.0 and 1.1. */
#include "common/json/json.h"
#include "common/text/word.h"
#include "worker/parse/feed_item.h"
#include "worker/parse/html_fragment.h"
#include "worker/parse/json_documents.h"
#include "worker/parse/link.h"

static Str text_of(const Value *map, const char *name) {
    return str_trim(value_str(value_get(map, name)));
}

static Str link_of(Arena *arena, Str base, const Value *map, const char *name) {
    const Str link = text_of(map, name);
    return link.len ? link_resolve(arena, base, link) : link;
}

static Str author_of(const Value *map) {
    const Value *author = value_at(value_get(map, "authors"), 0);
    if (!author)
        author = value_get(map, "author");
    return value_kind(author) == VALUE_MAP ? text_of(author, "name") : str_trim(value_str(author));
}

static const Value *categories_of(Arena *arena, const Value *tags) {
    Value *categories = value_list(arena);
    for (size_t i = 0; i < value_count(tags); i++) {
        const Str tag = str_trim(value_str(value_at(tags, i)));
        if (tag.len)
            value_push(arena, categories, value_string(arena, tag));
    }
    return categories;
}

static const Value *extensions_of(Arena *arena, const Value *entry) {
    Value *extensions = value_map(arena);
    for (size_t i = 0; i < entry->count; i++) {
        const Member *member = &entry->members[i];
        const bool is_field =
            word_in(member->name, " id url title content_html content_text summary author "
                                  "authors tags date_published date_modified ") ||
            (str_is(member->name, "attachments") && value_count(member->value) <= 1);
        if (!is_field)
            value_add_member(arena, extensions, member->name, member->value);
    }
    return extensions;
}

static FeedItem item_of(Arena *arena, Str base, const Value *entry) {
    const Value *attachment = value_at(value_get(entry, "attachments"), 0);
    FeedItem item = {
        .guid = text_of(entry, "id"),
        .title = text_of(entry, "title"),
        .link = link_of(arena, base, entry, "url"),
        .author = author_of(entry),
        .summary = {text_of(entry, "summary"), false},
        .content = {html_resolve_links(arena, base, text_of(entry, "content_html")), true},
        .published = text_of(entry, "date_published"),
        .updated = text_of(entry, "date_modified"),
        .enclosure = {link_of(arena, base, attachment, "url"), text_of(attachment, "mime_type"),
                      text_of(attachment, "size_in_bytes")},
        .categories = categories_of(arena, value_get(entry, "tags")),
        .extensions = extensions_of(arena, entry),
    };
    if (item.content.text.len == 0)
        item.content = (FeedText){text_of(entry, "content_text"), false};
    return item;
}

static int give_items(const ParseContext *reading, const Value *entries, Str shared_author,
                      Error *err) {
    CLEANUP(arena_free) Arena scratch = {0};
    CLEANUP(buf_free) Buf written = {0};
    const uint64_t seed =
        hash_fast(shared_author, parse_raw_seed(str_of(reading->input->base_url)));
    for (size_t i = 0; i < entries->count; i++) {
        const Value *entry = entries->items[i];
        if (value_kind(entry) != VALUE_MAP) {
            sink_warn(reading->out, "elements of `items` that are not objects were left out");
            continue;
        }
        buf_clear(&written);
        json_write(&written, entry);
        const uint64_t raw = parse_raw_hash(buf_str(&written), seed);
        if (sink_skip(reading->out, raw))
            continue;
        arena_reset(&scratch);
        FeedItem item = item_of(&scratch, reading->base_url, entry);
        if (item.author.len == 0)
            item.author = shared_author;
        int64_t date_ms = NO_DATE;
        const Value *value = feed_item_value(&scratch, &item, reading->zone, &date_ms);
        if (sink_add(reading->out, value, raw, date_ms, err) < 0)
            return err->code;
    }
    return 0;
}

int json_feed_parse(ParseContext *reading, Error *err) {
    if (json_documents_read_feed(reading, err) < 0)
        return err->code;
    const Value *feed = reading->document, *entries = value_get(feed, "items");
    if (!str_contains(text_of(feed, "version"), STR("jsonfeed.org")))
        return error_set(err, ERR_INVALID, "Give the place of the items as `path`.",
                         "expected a feed, but got JSON that is no JSON Feed: use `mode: json`");
    if (feed_check_format(reading, FEED_JSON, err) < 0)
        return err->code;
    if (value_kind(entries) != VALUE_LIST)
        return error_set(err, ERR_INVALID, NULL, "the JSON Feed has no `items` array");

    CLEANUP(arena_free) Arena scratch = {0};
    const Str home = link_of(&scratch, reading->base_url, feed, "home_page_url");
    sink_set_feed(reading->out, feed_header_value(&scratch, text_of(feed, "title"), home,
                                                  text_of(feed, "description")));
    if (reading->input->hub_links)
        *reading->input->hub_links = hub_links_of_json(reading->arena, reading->base_url, feed);
    return give_items(reading, entries, feed_shared_author(author_of(feed)), err);
}
