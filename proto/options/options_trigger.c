/* The options that sources share. What one type or mode adds or changes is in proto/types. */
#include "proto/types/mode_type.h"
#include "proto/types/source_type.h"

static const Option pages[] = {
    {"next", OPTION_TEXT, .help = "link_header, or a JSONPath to the next page's URL or cursor."},
    {"param", OPTION_TEXT, .help = "The query parameter for the cursor. Alone, it counts pages."},
    {"body", OPTION_JSONPATH,
     .help = "Where the cursor goes in the JSON `body`, in place of `param`."},
    {"params", OPTION_TEXT_MAP,
     .help = "Several query parameters, each with a JSONPath to its value."},
    {"max", OPTION_COUNT, "10", .help = "The most pages that one poll reads."},
};
OPTION_TABLE(options_pages, "pages", pages, .types = source_types, .prefix = "pages.");

static const Option cursor[] = {
    {"column", OPTION_TEXT, .help = "A time or number that grows as rows change.",
     .required = true},
    {"overlap", OPTION_TEXT, "5m",
     .help = "How far back each poll reads again: a duration, or a number."},
    {"start", OPTION_TEXT,
     .help = "Where the first read begins: a value, or a time ago such as -1d."},
};
OPTION_TABLE(options_cursor, "cursor", cursor);

static const Option trigger[] = {
    {"name", OPTION_TEXT, .help = "The trigger's root in expressions. The default is its kind."},

    {"url", OPTION_URL, .help = "What to read. With a connection it may be a path.",
     .flags = OPTION_TAKES_SECRETS | OPTION_OWN_READER, .only = SOURCE_HAS_URL},
    {"connectionRef", OPTION_TEXT, .help = "The entry of `connections` to use.",
     .only = SOURCE_CONNECTS},
    {"sourceType", OPTION_ENUM, "SqlDatabase", .help = "The kind of source.", .only = SOURCE_TYPED,
     .choices = polling_source_names},
    {"method", OPTION_ENUM, .help = "The HTTP method. The default is GET, or POST with a body.",
     .only = SOURCE_REQUESTS,
     .choices = OPTION_CHOICES("GET", "POST", "PUT", "PATCH", "DELETE", "QUERY")},
    {"headers", OPTION_HEADERS, .help = "Request headers.", .flags = OPTION_TAKES_SECRETS,
     .only = SOURCE_HAS_URL},
    {"body", OPTION_BODY, .help = "The request's body. A map or list is sent as JSON.",
     .flags = OPTION_TAKES_SECRETS, .only = SOURCE_REQUESTS},
    {"proxy", OPTION_URL, .help = "A proxy, in place of the proxy variables.",
     .flags = OPTION_TAKES_SECRETS, .only = SOURCE_PROXIED, .choices = option_proxy_schemes},
    {"ca_file", OPTION_PATH, .help = "PEM certificates to trust, in place of the system's.",
     .only = SOURCE_PROXIED},
    {"max_redirects", OPTION_COUNT, "5", .help = "The most redirects to follow.",
     .flags = OPTION_ZERO_OK, .only = SOURCE_REQUESTS},
    {"accept", OPTION_STATUSES, .help = "Statuses, beside 2xx, whose body is read.",
     .only = SOURCE_REQUESTS},

    {"mode", OPTION_ENUM, "feed", .help = "How the body becomes items.", .only = SOURCE_REQUESTS,
     .choices = mode_names},
    {"path", OPTION_JSONPATH, .help = "Where the items are in the JSON. The default is $.",
     .only = SOURCE_HAS_URL},
    {"pages", OPTION_GROUP, .help = "Follows further pages.", .only = SOURCE_REQUESTS,
     .table = &options_pages},

    {"every", OPTION_DURATION, "5m", .help = "The time between polls.", .only = SOURCE_POLLED},
    {"max_every", OPTION_DURATION, .help = "Lets a quiet source slow from `every` up to this.",
     .only = SOURCE_POLLED},
    {"cron", OPTION_TEXT,
     .help = "When to poll, such as \"*/10 8-17 * * 1-5\", in place of `every`.",
     .only = SOURCE_POLLED},
    {"tz", OPTION_TEXT, "UTC", .help = "The time zone of `cron`, and of dates that name none.",
     .flags = OPTION_SELECTS, .only = SOURCE_POLLED},
    {"websub", OPTION_BOOL, .help = "false keeps a feed from being subscribed at its WebSub hub.",
     .only = SOURCE_REQUESTS},
    {"overlap", OPTION_DURATION, "5m",
     .help = "How far before the last complete read poll.since lies.", .flags = OPTION_ZERO_OK,
     .only = SOURCE_REQUESTS},
    {"pollingInterval", OPTION_COUNT, "5",
     .help = "Another way to write `every`, with pollingUnit.", .only = SOURCE_POLLED},
    {"pollingUnit", OPTION_ENUM, "Minutes", .help = "The unit of pollingInterval.",
     .only = SOURCE_POLLED, .choices = OPTION_CHOICES("Seconds", "Minutes", "Hours")},
    {"timeout", OPTION_DURATION, "30s", .help = "The longest that a request or batch may take.",
     .only = SOURCE_CONNECTS},
    {"pool", OPTION_TEXT, .help = "Only the workers of this pool read the source.",
     .flags = OPTION_OWN_READER, .only = SOURCE_CONNECTS},
    {"max_body", OPTION_SIZE, "10MiB", .help = "The largest response or row, after decompression.",
     .only = SOURCE_POLLED},
    {"min_items", OPTION_COUNT, "0", .help = "A read with fewer items is a failure.",
     .flags = OPTION_ZERO_OK, .only = SOURCE_POLLED},
    {"on_failure", OPTION_ENUM, "next_tick", .help = "When to poll after a failure.",
     .only = SOURCE_POLLED, .choices = OPTION_CHOICES("next_tick", "backoff")},
    {"disable_after", OPTION_COUNT, "never", .help = "Failures in a row that stop the trigger.",
     .flags = OPTION_UNLIMITED_OK, .only = SOURCE_POLLED},

    {"where", OPTION_CONDITION, .help = "Only items for which this is true count."},
    {"idempotency_key", OPTION_KEY,
     .help = "What identifies an item: an expression, JSONPath or field.",
     .alias = "deduplicationKey"},
    {"ignore", OPTION_TEXTS, .help = "Fields left out of the fingerprint."},
    {"on_edit", OPTION_ENUM, "ignore", .help = "What a known key with other data does.",
     .only = SOURCE_POLLED, .choices = OPTION_CHOICES("ignore", "fire")},
    {"on_delete", OPTION_ENUM, "ignore", .help = "What a key that leaves a complete read does.",
     .only = SOURCE_TYPED, .choices = OPTION_CHOICES("ignore", "fire")},
    {"on_return", OPTION_ENUM, "ignore", .help = "What a key that left and is back does.",
     .only = SOURCE_TYPED, .choices = OPTION_CHOICES("ignore", "fire")},
    {"history", OPTION_ENUM, "baseline", .help = "What becomes of items that are there already.",
     .only = SOURCE_POLLED, .choices = OPTION_CHOICES("baseline", "by_date", "fire")},
    {"max_per_poll", OPTION_COUNT, "none",
     .help = "The most runs from one poll. The rest are deferred.", .flags = OPTION_UNLIMITED_OK,
     .only = SOURCE_POLLED},
    {"remember", OPTION_COUNT, "5000", .help = "Keys kept after they leave the source.",
     .flags = OPTION_ZERO_OK, .only = SOURCE_POLLED},
    {"forget_after", OPTION_DURATION, "7d",
     .help = "How long a key beyond `remember` is still kept.", .flags = OPTION_ZERO_OK,
     .only = SOURCE_POLLED},
    {"changed", OPTION_BOOL, "false", .help = "Fires one run when the list as a whole changes.",
     .only = SOURCE_POLLED},
    {"confirm", OPTION_COUNT, "1", .help = "With `changed`: polls that must agree on a change.",
     .only = SOURCE_POLLED},
    {"order", OPTION_ENUM, "keep", .help = "With `changed`: ignore makes a reordering no change.",
     .only = SOURCE_POLLED, .choices = OPTION_CHOICES("keep", "ignore")},
    {"dedupe_group", OPTION_TEXT,
     .help = "Workflows of one group fire once for an item they share."},

    {"correlationExpression", OPTION_KEY,
     .help = "The item's instance id: an expression, a JSONPath or a regex."},
    {"onMatch", OPTION_ENUM, "MapOrCreate", .help = "What an item does to its instance.",
     .choices = OPTION_CHOICES("MapOrCreate", "MapOrDiscard", "AlwaysCreate", "MapOrReplace")},
    {"instances", OPTION_TEXT, .help = "Workflows with the same name here share their instances."},
    {"onResult", OPTION_STEPS, .help = "Another place for the workflow's `steps`.",
     .only = SOURCE_POLLED},

    {"title", OPTION_TEXT, .help = "In an entry of `sources`: what steps see as source.title.",
     .flags = OPTION_OWN_READER, .only = SOURCE_CONNECTS},
    {"category", OPTION_TEXT,
     .help = "In an entry of `sources`: what steps see as source.category.",
     .flags = OPTION_OWN_READER, .only = SOURCE_CONNECTS},
    {"vars", OPTION_TREE, .help = "In an entry of `sources`: what steps see as source.vars.",
     .flags = OPTION_OWN_READER},
    {"was", OPTION_TEXT, .help = "In an entry of `sources`: its former URL or name.",
     .flags = OPTION_OWN_READER},
};
OPTION_TABLE(options_trigger, "trigger", trigger, .types = source_types, .types_before = "method",
             .modes = mode_types, .modes_before = "pages");

#define KIND(name, source, text)                                                                   \
    {                                                                                              \
        name, OPTION_GROUP, .help = (text), .flags = OPTION_OWN_READER, .table = &options_trigger, \
                            .table_type = &(source).variant                                        \
    }

static const Option kinds[] = {
    [TRIGGER_WEB] = KIND("web", source_web, "Polls a feed, a page or a JSON API."),
    [TRIGGER_RSS] = KIND("rss", source_rss, "Polls a feed, with a feed reader's defaults."),
    [TRIGGER_POLLING] =
        KIND("polling", source_polling, "Polls a database, bucket, sheet or REST API."),
    [TRIGGER_WEBHOOK] = KIND("webhook", source_webhook, "Takes JSON at POST /hooks/WORKFLOW."),
    [TRIGGER_STREAM] = KIND("stream", source_stream, "Takes each JSON message of a WebSocket."),
};
OPTION_TABLE(options_trigger_kinds, "trigger kind", kinds);
