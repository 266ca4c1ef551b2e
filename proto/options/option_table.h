/* What a config may say. Validation, the JSON Schema and `picket help config` all read these rows,
 * and a test holds the docs to them. proto/options/options.h describes the form that comes out.
 *
 * An added option must leave alone every config that does not set it:
 * - Stored hashes are made of options as they are written, and a default, even one that is spelt
 *   out, is not written. So a new row moves no hash, but a new default for an old row may.
 * - Mark it OPTION_SELECTS if it changes which items a read gives. Then it joins selection_hash,
 *   and only where it is set.
 * - A worker ignores the names that it does not know. So the default must mean what an older
 *   worker does anyway, and a job that sets the option must be kept from such a worker, by a row
 *   in coordinator/config/worker_revision.c. */
#pragma once

#include "common/base/buf.h"

typedef enum {
    OPTION_TEXT,
    OPTION_TEXTS,       /* a list of texts, or one */
    OPTION_CREDENTIAL,  /* text that is never shown */
    OPTION_CREDENTIALS, /* a list of them, or one, which stays text */
    OPTION_PROPERTIES,  /* a map of texts that are never shown */
    OPTION_BOOL,
    OPTION_COUNT, /* from 1 */
    OPTION_DURATION,
    OPTION_SIZE,
    OPTION_RATE,
    OPTION_ENUM,
    OPTION_PATH,
    OPTION_URL,
    OPTION_HEADERS,
    OPTION_BODY, /* text, or a map or list that becomes JSON text; never shown */
    OPTION_JSONPATH,
    OPTION_SELECTOR,
    OPTION_SELECTOR_LIST, /* or one */
    OPTION_FIELDS,
    OPTION_XPATH,
    OPTION_XPATHS, /* a map of them */
    OPTION_TEXT_MAP,
    OPTION_DELIMITER,
    OPTION_STATUSES, /* of HTTP: a list, or one */
    OPTION_KEY,      /* an expression, a JSONPath or plain text; or false */
    OPTION_CONDITION,
    OPTION_TEMPLATE,
    OPTION_TREE, /* any value, with expressions inside */
    OPTION_DELAYS,
    OPTION_GROUP, /* a map of the options in `table` */
    /* The part of the loader that owns the table reads the remaining types itself. */
    OPTION_NAMED, /* a map from the user's own names to groups */
    OPTION_STEPS,
    OPTION_SOURCES,
} OptionType;

enum {
    OPTION_TAKES_SECRETS = 1 << 0,
    OPTION_ZERO_OK = 1 << 1,
    OPTION_UNLIMITED_OK = 1 << 2, /* "none" or "never", which read as 0 */
    OPTION_HOST_ONLY = 1 << 3,    /* all of the URL beyond its host is secret */
    OPTION_OWN_READER = 1 << 4,   /* read by the table's owner, whatever its type */
    OPTION_PER_RUN = 1 << 5,      /* its texts are templates, rendered for each run */
    OPTION_SELECTS = 1 << 6,      /* setting it changes which items a trigger reads */
    OPTION_LINES_OK = 1 << 7,     /* a credential may have several lines */
};

typedef struct OptionTable OptionTable;
typedef struct OptionVariant OptionVariant;

typedef struct {
    const char *name; /* as the docs spell it; checked options have it in snake_case */
    OptionType type;
    const char *fallback; /* the default as a user would write it, or NULL */
    const char *help;
    const char *alias;
    uint32_t flags;
    uint32_t only; /* it is for the types that have one of these traits; 0 for all */
    bool required;
    const char *const *choices; /* an enum's values or a URL's schemes, ending in NULL */
    const OptionTable *table;
    const OptionVariant *table_type; /* NULL for that of the table that holds this row */
} Option;

/* What the option tables know of a type of channel, source or mode: the first member of each
 * descriptor in proto/types. */
struct OptionVariant {
    const char *name; /* as the docs spell it */
    uint32_t traits;
    /* Made by OWN_OPTIONS, or NULL. A row with help is an option of this type; types that have the
     * same name and help share it. A row without help gives a row of the table another default, or
     * makes it required. */
    const Option *options;
    const char *listed_before;   /* the row that its options precede; NULL for the table's choice */
    const OptionVariant *family; /* stands for this type and its siblings; or NULL */
};

/* Which of a table's types are meant. */
typedef struct {
    const OptionVariant *type; /* one, a family, or NULL for all */
    const OptionVariant *mode; /* NULL for all */
} OptionScope;
#define FOR_ALL ((OptionScope){0})

struct OptionTable {
    const char *name;
    const Option *rows;
    size_t count;
    bool takes_secrets; /* in every row */
    /* The rest is for a table that serves several types. Lists end in NULL. */
    const OptionVariant *const *types;
    const char *types_before; /* the row that their own options precede */
    const char *prefix;       /* of a group, whose rows the types name as PREFIX.NAME */
    const OptionVariant *const *modes;
    const char *modes_before; /* a row that only the types with modes have */
};

/* Of a table with the options of all its types and modes. */
enum { OPTION_MAX_ROWS = 160 };

typedef struct {
    const Option *at[OPTION_MAX_ROWS];
    size_t count;
} OptionRows;

#define OWN_OPTIONS(...) ((const Option[]){__VA_ARGS__, {.name = NULL}})
#define OPTION_CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define OPTION_TABLE(symbol, title, array, ...)                                                    \
    _Static_assert(COUNT_OF(array) <= OPTION_MAX_ROWS, "raise OPTION_MAX_ROWS");                   \
    const OptionTable symbol = {                                                                   \
        .name = (title), .rows = (array), .count = COUNT_OF(array), __VA_ARGS__}

extern const OptionTable options_config, options_settings, options_tls, options_backup,
    options_host, options_token, options_alerts, options_workflow, options_digest;
extern const OptionTable options_trigger_kinds, options_trigger, options_pages, options_cursor,
    options_render;
extern const OptionTable options_connection, options_basic, options_oauth2, options_channel;

extern const char *const option_web_schemes[], *const option_proxy_schemes[];

/* Whether the two are the same apart from case, `_` and `-`. */
bool option_same_name(Str written, const char *name);
/* The place of written among choices, or -1. */
int option_choice(const char *const *choices, Str written);
/* Appends "a, b or c". */
void option_add_choices(Buf *out, const char *const *choices);

/* The rows that a type in scope has, in the order of the reference. With one mode in scope, those
 * of the others are there too unless it has the name itself, so that a check can name the mode. */
void option_rows(const OptionTable *table, OptionScope scope, OptionRows *out);
/* The place of the row with that name or alias, or -1. */
int option_place(const OptionRows *rows, Str name);
/* NULL if no row in scope has that name or alias. */
const Option *option_find(const OptionTable *table, Str name, OptionScope scope);
/* Whether one type has the row, in any mode. */
bool option_applies(const OptionTable *table, const Option *row, const OptionVariant *type);
/* Whether every type in scope needs it. */
bool option_required(const OptionTable *table, const Option *row, OptionScope scope);
/* NULL if there is none. For a family it is that of the first member with the row. */
const char *option_default(const OptionTable *table, const Option *row, OptionScope scope);

/* The variant's own row of that name, with or without help; NULL if there is none. */
const Option *option_variant_row(const OptionVariant *variant, const char *name);
/* NULL if none of list has that name, in any spelling. */
const OptionVariant *option_variant_find(const OptionVariant *const *list, Str name);
/* Fills names, as the choices of an enum, from those of list that are in family (NULL for all). */
void option_variant_names(const OptionVariant *const *list, const OptionVariant *family,
                          const char **names);

enum { OPTION_NAME_SIZE = 48 };
/* Returns out: "pollingInterval" and "PollingInterval" give "polling_interval". */
const char *option_snake_case(const char *name, char out[OPTION_NAME_SIZE]);
