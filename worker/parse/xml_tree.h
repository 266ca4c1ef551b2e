/* Well-formed XML as a small tree, by libxml2's SAX2. */
#pragma once

#include "common/base/arena.h"
#include "common/base/error.h"

#include <strings.h>

/* libxml2 compares each attribute and namespace with all before it, and slows down on many
 * distinct names. These keep its cost linear. */
enum { XML_MAX_ATTRIBUTES = 256, XML_MAX_NAMESPACES = 256, XML_MAX_NAMES = 50000 };

typedef struct XmlAttribute {
    const char *prefix, *name; /* prefix may be NULL */
    Str value;
    const struct XmlAttribute *next;
} XmlAttribute;

typedef struct XmlNode {
    const char *name; /* NULL for text */
    struct XmlNode *next;
    union {
        Str text;
        struct {
            /* The usual prefix of a well-known namespace, else as written, which may be NULL. */
            const char *prefix;
            const char *uri; /* or NULL; equal URIs are equal pointers */
            const XmlAttribute *attributes;
            struct XmlNode *children;
        };
    };
} XmlNode;

typedef struct {
    XmlNode *root;
    Arena arena;
    void *names;
} XmlTree;

/* text is UTF-8 that starts with the root element, so there is no DTD to load and no entity to
 * expand. Prefixes need no declaration. *out must be zeroed, and is freed also after a failure. */
int xml_tree_parse(Str text, XmlTree *out, Error *err);
void xml_tree_free(XmlTree *tree);
/* Starts libxml2, and keeps it from printing the errors that it has no parser to report to. */
void xml_prepare_thread(void);
/* Fill *err for a limit, and return its code. */
int xml_fail_on_nesting(Error *err);
int xml_fail_on_attributes(Error *err);
int xml_fail_on_names(Error *err);

/* Names match in any letter case. */
static inline bool xml_is(const XmlNode *node, const char *name) {
    return node->name && (node->name[0] | 0x20) == (name[0] | 0x20) &&
           (node->name[1] | 0x20) == (name[1] | 0x20) && strcasecmp(node->name, name) == 0;
}

/* Trimmed; empty if there is none. A NULL prefix matches any. */
Str xml_attribute(const XmlNode *element, const char *prefix, const char *name);
/* The first child element of that name, or of any name if that is NULL. */
const XmlNode *xml_child(const XmlNode *element, const char *name);
