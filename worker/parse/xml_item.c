#include "worker/parse/xml_item.h"

#include "common/base/revision.h"
#include "worker/parse/html_fragment.h"
#include "worker/parse/link.h"
#include "worker/parse/xml_text.h"

#include <strings.h>

typedef enum {
    FIELD_GUID,
    FIELD_TITLE,
    FIELD_LINK,
    FIELD_SUMMARY,
    FIELD_CONTENT,
    FIELD_AUTHOR,
    FIELD_CATEGORY,
    FIELD_ENCLOSURE,
    FIELD_PUBLISHED,
    FIELD_UPDATED,
    FIELD_NONE,
} XmlField;

/* A prefix of NULL is the item's own vocabulary. For each field, the earliest row wins. */
static const struct {
    const char *prefix, *name;
    XmlField field;
    bool stays_extension;
} SOURCES[] = {
    {NULL, "guid", .field = FIELD_GUID},
    {NULL, "id", .field = FIELD_GUID},
    {"atom", "id", .field = FIELD_GUID},
    {NULL, "title", .field = FIELD_TITLE},
    {"dc", "title", .field = FIELD_TITLE},
    {"atom", "title", .field = FIELD_TITLE},
    {NULL, "link", .field = FIELD_LINK},
    {"atom", "link", .field = FIELD_LINK},
    {NULL, "description", .field = FIELD_SUMMARY},
    {NULL, "summary", .field = FIELD_SUMMARY},
    {NULL, "subtitle", .field = FIELD_SUMMARY},
    {NULL, "tagline", .field = FIELD_SUMMARY},
    {"dc", "description", .field = FIELD_SUMMARY},
    {"atom", "summary", .field = FIELD_SUMMARY},
    {"itunes", "summary", FIELD_SUMMARY, true},
    {"content", "encoded", .field = FIELD_CONTENT},
    {NULL, "content", .field = FIELD_CONTENT},
    {"atom", "content", .field = FIELD_CONTENT},
    {"xhtml", "body", .field = FIELD_CONTENT},
    {NULL, "fullitem", .field = FIELD_CONTENT},
    {NULL, "author", .field = FIELD_AUTHOR},
    {"dc", "creator", .field = FIELD_AUTHOR},
    {"dc", "author", .field = FIELD_AUTHOR},
    {"atom", "author", .field = FIELD_AUTHOR},
    {"itunes", "author", FIELD_AUTHOR, true},
    {NULL, "category", .field = FIELD_CATEGORY},
    {"dc", "subject", .field = FIELD_CATEGORY},
    {"atom", "category", .field = FIELD_CATEGORY},
    {NULL, "enclosure", .field = FIELD_ENCLOSURE},
    {NULL, "pubDate", .field = FIELD_PUBLISHED},
    {NULL, "published", .field = FIELD_PUBLISHED},
    {NULL, "issued", .field = FIELD_PUBLISHED},
    {"atom", "published", .field = FIELD_PUBLISHED},
    {"dcterms", "issued", .field = FIELD_PUBLISHED},
    {"dc", "date", .field = FIELD_PUBLISHED},
    {NULL, "updated", .field = FIELD_UPDATED},
    {NULL, "modified", .field = FIELD_UPDATED},
    {"atom", "updated", .field = FIELD_UPDATED},
    {"dcterms", "modified", .field = FIELD_UPDATED},
};

/* What an element is good for. Of two for one field, the lower rank wins. */
typedef struct {
    XmlField field;
    size_t rank;
    bool stays_extension;
} Role;

typedef struct {
    const XmlNode *nodes[FIELD_NONE];
    size_t ranks[FIELD_NONE];
    const Role *roles; /* of each child, in order */
} Choice;

bool xml_item_is_native(const XmlNode *element, const XmlNode *parent) {
    if (!element->uri && !element->prefix)
        return true;
    if (element->prefix && strcmp(element->prefix, "rss") == 0)
        return true;
    if (element->uri)
        return element->uri == parent->uri;
    return parent->prefix && strcmp(element->prefix, parent->prefix) == 0;
}

static bool is_blank(const XmlNode *element) {
    const XmlNode *first = element->children;
    return !first || (!first->name && !first->next && str_trim(first->text).len == 0);
}

static Str target_of(const XmlNode *element) {
    static const char *const names[] = {"href", "url", "resource"};
    Str target = STR("");
    for (size_t i = 0; i < COUNT_OF(names) && target.len == 0; i++)
        target = xml_attribute(element, NULL, names[i]);
    return target;
}

static Role role_of_link(const XmlNode *link, Role role) {
    const Str rel = xml_attribute(link, NULL, "rel"), type = xml_attribute(link, NULL, "type");
    if (str_is_nocase(rel, "enclosure"))
        return (Role){FIELD_ENCLOSURE, COUNT_OF(SOURCES), false};
    if (rel.len && !str_is_nocase(rel, "alternate"))
        return (Role){.field = FIELD_NONE};
    if (type.len && !str_contains(type, STR("html")))
        role.rank += COUNT_OF(SOURCES);
    return role;
}

static Role role_of(const XmlNode *node, const XmlNode *item) {
    const bool is_native = node->name && xml_item_is_native(node, item);
    for (size_t i = 0; node->name && i < COUNT_OF(SOURCES); i++) {
        const char *prefix = SOURCES[i].prefix;
        if ((prefix == NULL) != is_native || !xml_is(node, SOURCES[i].name) ||
            (prefix && (!node->prefix || strcasecmp(prefix, node->prefix) != 0)))
            continue;
        const Role role = {SOURCES[i].field, i, SOURCES[i].stays_extension};
        return role.field == FIELD_LINK ? role_of_link(node, role) : role;
    }
    return (Role){.field = FIELD_NONE};
}

static Choice choose(Arena *arena, const XmlNode *item) {
    size_t count = 0;
    for (const XmlNode *node = item->children; node; node = node->next)
        count++;
    Role *roles = arena_alloc_raw(arena, count * sizeof *roles);
    Choice choice = {.roles = roles};
    for (const XmlNode *node = item->children; node; node = node->next) {
        const Role role = *roles++ = role_of(node, item);
        if (role.field == FIELD_NONE ||
            (choice.nodes[role.field] && choice.ranks[role.field] <= role.rank))
            continue;
        const bool has_target = role.field == FIELD_LINK || role.field == FIELD_ENCLOSURE;
        if (!is_blank(node) || (has_target && target_of(node).len)) {
            choice.nodes[role.field] = node;
            choice.ranks[role.field] = role.rank;
        }
    }
    return choice;
}

Str xml_item_base(Arena *arena, const XmlNode *element, Str base) {
    const Str own = element ? xml_attribute(element, "xml", "base") : STR("");
    return own.len ? link_resolve(arena, base, own) : base;
}

static Str link_of(Arena *arena, const XmlNode *element, Str base) {
    Str link = element ? target_of(element) : STR("");
    if (link.len == 0)
        link = xml_text(arena, element);
    return link.len ? link_resolve(arena, xml_item_base(arena, element, base), link) : link;
}

/* RSS calls a guid a permalink unless it says otherwise, but many that do not say are no URL. */
static Str permalink_of(Arena *arena, const XmlNode *guid, Str base) {
    if (!guid || !xml_is(guid, "guid"))
        return STR("");
    const Str claim = xml_attribute(guid, NULL, "isPermaLink"), text = xml_text(arena, guid);
    const bool is_link = link_is_web(text) || str_starts_with(text, STR("/"));
    return is_link && !str_is_nocase(claim, "false") ? link_of(arena, guid, base) : STR("");
}

/* RSS does not say whether its text is HTML, and publishers write references in it: inside CDATA,
 * or escaped twice. Atom says, so its text stays as it is. */
static Str without_references(Arena *arena, const XmlNode *element, Str text) {
    if (!element || !str_contains(text, STR("&")) ||
        (element->prefix && strcmp(element->prefix, "atom") == 0))
        return text;
    CLEANUP(buf_free) Buf plain = {0};
    markup_add_unescaped(&plain, xml_mend_references(arena, text), html_entity);
    return plain.len != text.len && revision_has(REVISION_0_2)
               ? arena_copy(arena, str_trim(buf_str(&plain)))
               : text;
}

static Str plain_text_of(Arena *arena, const XmlNode *element) {
    const FeedText text = xml_typed_text(arena, element, false);
    return text.is_html ? html_to_text(arena, text.text)
                        : without_references(arena, element, text.text);
}

static FeedText body_of(Arena *arena, const XmlNode *element, Str base) {
    const bool is_atom = element && element->prefix && strcmp(element->prefix, "atom") == 0;
    FeedText body = xml_typed_text(arena, element, !is_atom);
    if (body.is_html)
        body.text = html_resolve_links(arena, xml_item_base(arena, element, base), body.text);
    return body;
}

Str xml_item_author(Arena *arena, const XmlNode *author) {
    if (!author || !xml_child(author, NULL))
        return without_references(arena, author, xml_text(arena, author));
    Str name = xml_text(arena, xml_child(author, "name"));
    if (name.len == 0)
        name = xml_text(arena, xml_child(author, "email"));
    return name.len ? name : xml_text(arena, author);
}

static void add_category(Arena *arena, Value *categories, const XmlNode *element) {
    Str term = xml_attribute(element, NULL, "term");
    if (term.len == 0)
        term = without_references(arena, element, xml_text(arena, element));
    if (term.len)
        value_push(arena, categories, value_string(arena, term));
}

/* Leaves only the children that are extensions, and returns the categories. */
static const Value *take_fields(Arena *arena, XmlNode *item, const Choice *choice) {
    Value *categories = value_list(arena);
    const Role *roles = choice->roles;
    for (XmlNode **place = &item->children; *place;) {
        XmlNode *node = *place;
        const Role role = *roles++;
        if (role.field == FIELD_CATEGORY)
            add_category(arena, categories, node);
        const bool taken = role.field != FIELD_NONE && !role.stays_extension &&
                           (role.field == FIELD_CATEGORY || choice->nodes[role.field] == node ||
                            (is_blank(node) && !node->attributes));
        if (taken)
            *place = node->next;
        else
            place = &node->next;
    }
    return categories;
}

/* The first Media RSS description with text: parent's own, else one in a group or content. */
static const XmlNode *find_media_description(const XmlNode *parent) {
    const XmlNode *inner = NULL;
    for (const XmlNode *node = parent->children; node; node = node->next) {
        if (!node->name || !node->prefix || strcmp(node->prefix, "media") != 0)
            continue;
        if (xml_is(node, "description") && !is_blank(node))
            return node;
        if (!inner && (xml_is(node, "group") || xml_is(node, "content")))
            inner = find_media_description(node);
    }
    return inner;
}

FeedItem xml_item_read(Arena *arena, XmlNode *element, Str base) {
    base = xml_item_base(arena, element, base);
    const Choice choice = choose(arena, element);
    const XmlNode *const *nodes = choice.nodes;
    FeedItem item = {
        .guid = xml_text(arena, nodes[FIELD_GUID]),
        .title = plain_text_of(arena, nodes[FIELD_TITLE]),
        .link = link_of(arena, nodes[FIELD_LINK], base),
        .author = xml_item_author(arena, nodes[FIELD_AUTHOR]),
        .summary = body_of(arena, nodes[FIELD_SUMMARY], base),
        .content = body_of(arena, nodes[FIELD_CONTENT], base),
        .published = xml_text(arena, nodes[FIELD_PUBLISHED]),
        .updated = xml_text(arena, nodes[FIELD_UPDATED]),
    };
    if (item.guid.len == 0)
        item.guid = xml_attribute(element, NULL, "about");
    if (item.link.len == 0)
        item.link = permalink_of(arena, nodes[FIELD_GUID], base);
    const XmlNode *source = xml_child(element, "source");
    if (item.author.len == 0 && source)
        item.author = xml_item_author(arena, xml_child(source, "author"));
    if (nodes[FIELD_ENCLOSURE]) {
        item.enclosure.url = link_of(arena, nodes[FIELD_ENCLOSURE], base);
        item.enclosure.type = xml_attribute(nodes[FIELD_ENCLOSURE], NULL, "type");
        item.enclosure.length = xml_attribute(nodes[FIELD_ENCLOSURE], NULL, "length");
    }
    /* A video's entry may say nothing but in Media RSS, whose text is plain by default. */
    const XmlNode *media =
        item.summary.text.len || item.content.text.len ? NULL : find_media_description(element);
    if (media && revision_has(REVISION_0_2))
        item.summary = xml_typed_text(arena, media, false);
    item.categories = take_fields(arena, element, &choice);
    item.extensions = xml_children_value(arena, element);
    return item;
}

const Value *xml_item_read_header(Arena *arena, const XmlNode *element, Str base) {
    base = xml_item_base(arena, element, base);
    const Choice choice = choose(arena, element);
    return feed_header_value(arena, plain_text_of(arena, choice.nodes[FIELD_TITLE]),
                             link_of(arena, choice.nodes[FIELD_LINK], base),
                             plain_text_of(arena, choice.nodes[FIELD_SUMMARY]));
}
