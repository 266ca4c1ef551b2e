#include "worker/parse/xml_tree.h"

#include "common/text/markup.h"

#include <libxml/parserInternals.h>
#include <limits.h>
#include <pthread.h>
#include <strings.h>

enum { PREFIX_CACHE_SIZE = 8, SHORTEST_ATTRIBUTE = sizeof " a=''" - 1 };

/* By the start of the URI after its scheme, since feeds vary the rest. */
static const struct {
    const char *uri, *prefix;
} KNOWN_NAMESPACES[] = {
    {"www.w3.org/2005/Atom", "atom"},
    {"purl.org/atom/ns#", "atom"},
    {"purl.org/dc/elements/", "dc"},
    {"purl.org/dc/terms", "dcterms"},
    {"purl.org/rss/1.0/modules/content", "content"},
    {"purl.org/rss/1.0/modules/", NULL},
    {"purl.org/rss/1.0", "rss"},
    {"my.netscape.com/rdf/simple/0.9", "rss"},
    {"backend.userland.com/rss", "rss"},
    {"search.yahoo.com/mrss", "media"},
    {"www.itunes.com/dtds/podcast-1.0.dtd", "itunes"},
    {"www.w3.org/1999/xhtml", "xhtml"},
    {"www.w3.org/1999/02/22-rdf-syntax-ns", "rdf"},
};

typedef struct {
    xmlParserCtxtPtr parser;
    Arena *arena;
    XmlNode **tails[MAX_NESTING + 1]; /* where the next node of each depth goes */
    size_t depth;
    Buf text;
    struct {
        const char *uri, *prefix;
    } cache[PREFIX_CACHE_SIZE];
    size_t cached;
    Error *err;
    bool failed;
} Builder;

int xml_fail_on_nesting(Error *err) {
    return error_set(err, ERR_LIMIT, NULL, "XML nesting is deeper than the limit of %d",
                     MAX_NESTING);
}

int xml_fail_on_attributes(Error *err) {
    return error_set(err, ERR_LIMIT, NULL, "an XML element is over the limit of %d attributes",
                     XML_MAX_ATTRIBUTES);
}

int xml_fail_on_names(Error *err) {
    return error_set(err, ERR_LIMIT, NULL, "the XML is over the limit of %d distinct names",
                     XML_MAX_NAMES);
}

static const char *usual_prefix(Builder *builder, const char *uri) {
    for (size_t i = 0; i < PREFIX_CACHE_SIZE; i++)
        if (builder->cache[i].uri == uri)
            return builder->cache[i].prefix;
    const char *prefix = NULL, *rest = strncmp(uri, "https://", 8) == 0  ? uri + 8
                                       : strncmp(uri, "http://", 7) == 0 ? uri + 7
                                                                         : "";
    for (size_t i = 0; i < COUNT_OF(KNOWN_NAMESPACES); i++) {
        if (strncasecmp(rest, KNOWN_NAMESPACES[i].uri, strlen(KNOWN_NAMESPACES[i].uri)) == 0) {
            prefix = KNOWN_NAMESPACES[i].prefix;
            break;
        }
    }
    const size_t slot = builder->cached++ % PREFIX_CACHE_SIZE;
    builder->cache[slot].uri = uri;
    builder->cache[slot].prefix = prefix;
    return prefix;
}

static const char *prefix_of(Builder *builder, const xmlChar *written, const xmlChar *uri) {
    const char *usual = uri ? usual_prefix(builder, (const char *)uri) : NULL;
    return usual ? usual : (const char *)written;
}

static XmlNode *add_node(Builder *builder) {
    XmlNode *node = arena_alloc(builder->arena, sizeof *node);
    *builder->tails[builder->depth] = node;
    builder->tails[builder->depth] = &node->next;
    return node;
}

static void flush_text(Builder *builder) {
    if (builder->text.len == 0)
        return;
    add_node(builder)->text = arena_copy(builder->arena, buf_str(&builder->text));
    buf_clear(&builder->text);
}

static int check_limits(const Builder *builder) {
    if (builder->depth == MAX_NESTING)
        return xml_fail_on_nesting(builder->err);
    if (builder->parser->nsNr / 2 > XML_MAX_NAMESPACES)
        return error_set(builder->err, ERR_LIMIT, NULL,
                         "the XML is over the limit of %d namespaces", XML_MAX_NAMESPACES);
    if (xmlDictSize(builder->parser->dict) > XML_MAX_NAMES)
        return xml_fail_on_names(builder->err);
    return 0;
}

static bool stop_at_limit(Builder *builder) {
    if (!builder->failed && check_limits(builder) < 0) {
        builder->failed = true;
        xmlStopParser(builder->parser);
    }
    return builder->failed;
}

static void on_start(void *context, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri,
                     int namespace_count, const xmlChar **namespaces, int attribute_count,
                     int defaulted_count, const xmlChar **attributes) {
    (void)namespace_count, (void)namespaces, (void)defaulted_count;
    Builder *builder = context;
    if (stop_at_limit(builder))
        return;
    flush_text(builder);
    XmlNode *node = add_node(builder);
    node->name = (const char *)name;
    node->prefix = prefix_of(builder, prefix, uri);
    node->uri = uri && *uri ? (const char *)uri : NULL;
    for (size_t i = (size_t)attribute_count; i-- > 0;) {
        /* Each is five pointers: name, prefix, URI, and the value's start and end. */
        const xmlChar **parts = attributes + 5 * i;
        const Str value = {(const char *)parts[3], (size_t)(parts[4] - parts[3])};
        XmlAttribute *attribute = arena_alloc(builder->arena, sizeof *attribute);
        *attribute = (XmlAttribute){prefix_of(builder, parts[1], parts[2]), (const char *)parts[0],
                                    arena_copy(builder->arena, value), node->attributes};
        node->attributes = attribute;
    }
    builder->tails[++builder->depth] = &node->children;
}

static void on_end(void *context, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri) {
    (void)name, (void)prefix, (void)uri;
    Builder *builder = context;
    if (builder->failed)
        return;
    flush_text(builder);
    builder->depth--;
}

static void on_text(void *context, const xmlChar *text, int len) {
    buf_add(&((Builder *)context)->text, text, (size_t)len);
}

static void on_instruction(void *context, const xmlChar *target, const xmlChar *data) {
    (void)target, (void)data;
    Builder *builder = context;
    if (builder->depth < MAX_NESTING)
        stop_at_limit(builder);
}

static void on_error(void *context, xmlErrorPtr error) {
    Builder *builder = context;
    if (builder->failed || error->level != XML_ERR_FATAL)
        return;
    builder->failed = true;
    error_set(builder->err, ERR_INVALID, NULL, "the XML is malformed: %.*s",
              STR_ARG(str_trim(str_of(error->message))));
    /* xmlStopParser would free the input under the function that is reporting this. */
    builder->parser->instate = XML_PARSER_EOF;
}

/* libxml2 reads all of a tag before it tells of it, so this limit is checked beforehand. No "<"
 * stands in a tag, so only a long stretch without one needs a look. */
static bool has_crowded_tag(Str text) {
    const char *end = text.data + text.len;
    for (const char *at = text.data, *next = NULL; at < end; at = next) {
        next = memchr(at + 1, '<', (size_t)(end - at - 1));
        next = next ? next : end;
        if (next - at < XML_MAX_ATTRIBUTES * SHORTEST_ATTRIBUTE)
            continue;
        MarkupCursor cursor = markup_cursor((Str){at, (size_t)(next - at)});
        MarkupToken token;
        if (markup_next(&cursor, &token) && token.attribute_count > XML_MAX_ATTRIBUTES &&
            memchr(at, '=', (size_t)(cursor.at - at)))
            return true;
    }
    return false;
}

static void ignore_error(void *context, xmlErrorPtr error) {
    (void)context, (void)error;
}

void xml_prepare_thread(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, xmlInitParser);
    xmlSetStructuredErrorFunc(NULL, ignore_error);
}

int xml_tree_parse(Str text, XmlTree *out, Error *err) {
    xml_prepare_thread();
    if (has_crowded_tag(text))
        return xml_fail_on_attributes(err);
    xmlParserCtxtPtr parser =
        text.len < INT_MAX / 2 ? xmlCreateMemoryParserCtxt(text.data, (int)text.len) : NULL;
    if (!parser)
        return error_set(err, ERR_LIMIT, NULL, "the XML is too large to parse");
    Builder builder = {.parser = parser, .arena = &out->arena, .tails = {&out->root}, .err = err};
    /* With no DTD, NOENT only concerns the "&amp;" in attributes, and HUGE only long text. */
    xmlCtxtUseOptions(parser, XML_PARSE_NOENT | XML_PARSE_NONET | XML_PARSE_HUGE);
    *parser->sax = (xmlSAXHandler){.initialized = XML_SAX2_MAGIC,
                                   .startElementNs = on_start,
                                   .endElementNs = on_end,
                                   .characters = on_text,
                                   .ignorableWhitespace = on_text,
                                   .cdataBlock = on_text,
                                   .processingInstruction = on_instruction,
                                   .serror = on_error};
    parser->userData = &builder;
    xmlParseDocument(parser);
    const bool complete = parser->wellFormed && out->root && builder.depth == 0;
    out->names = parser->dict;
    xmlDictReference(parser->dict);
    xmlFreeParserCtxt(parser);
    buf_free(&builder.text);
    if (builder.failed)
        return err->code;
    return complete ? 0 : error_set(err, ERR_INVALID, NULL, "the XML is malformed");
}

void xml_tree_free(XmlTree *tree) {
    xmlDictFree(tree->names);
    arena_free(&tree->arena);
    *tree = (XmlTree){0};
}

Str xml_attribute(const XmlNode *element, const char *prefix, const char *name) {
    for (const XmlAttribute *at = element->attributes; at; at = at->next)
        if (strcasecmp(at->name, name) == 0 &&
            (!prefix || (at->prefix && strcmp(at->prefix, prefix) == 0)))
            return str_trim(at->value);
    return STR("");
}

const XmlNode *xml_child(const XmlNode *element, const char *name) {
    const XmlNode *child = element->children;
    while (child && !(name ? xml_is(child, name) : child->name != NULL))
        child = child->next;
    return child;
}
