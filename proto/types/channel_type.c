#include "proto/types/channel_type.h"

#include "proto/types/channel_rules.h"
#include "proto/types/escape.h"

#define POST_URL(...)                                                                              \
    { "url", OPTION_URL, .help = "Where to post.", .flags = OPTION_HOST_ONLY, __VA_ARGS__ }
#define TOKEN(...)                                                                                 \
    { "token", OPTION_CREDENTIAL, .help = "The bot's token, or an access token.", __VA_ARGS__ }

#define RATE(text)                                                                                 \
    { "rate", OPTION_RATE, .fallback = (text) }

const ChannelType channel_unknown = {.variant.name = ""};

static const ChannelType channel_stdout = {
    .variant.name = "stdout",
    .variant.traits = CHANNEL_IS_FILE,
};

static const ChannelType channel_file = {
    .variant.name = "file",
    .variant.traits = CHANNEL_IS_FILE,
    .variant.options = OWN_OPTIONS(
        {"path", OPTION_PATH, .help = "The file that events are added to.", .required = true}),
};

static const ChannelType channel_webhook = {
    .variant.name = "webhook",
    .variant.traits = CHANNEL_PROXIED | CHANNEL_EVENT | CHANNEL_SIGNS,
    .variant.options =
        OWN_OPTIONS(POST_URL(.required = true),
                    {"secret", OPTION_CREDENTIALS,
                     .help = "Signs each delivery: whsec_ and base64. Of a list, each one signs."},
                    {"headers", OPTION_HEADERS, .help = "Request headers."}),
};

static const ChannelType channel_slack = {
    .variant.name = "slack",
    .variant.traits = CHANNEL_PROXIED,
    .variant.options = OWN_OPTIONS(POST_URL(.required = true), RATE("1/s")),
    .escape = escape_slack,
    .whole_escapes = escape_whole_entities,
    .max_size = 40000,
};

static const ChannelType channel_discord = {
    .variant.name = "discord",
    .variant.traits = CHANNEL_PROXIED,
    .variant.options = OWN_OPTIONS(POST_URL(.required = true), RATE("30/m")),
    .escape = escape_discord,
    .whole_escapes = escape_whole_backslashes,
    .max_size = 2000,
};

static const ChannelType channel_telegram = {
    .variant.name = "telegram",
    .variant.traits = CHANNEL_PROXIED,
    .variant.options = OWN_OPTIONS(
        POST_URL(.fallback = "https://api.telegram.org"), RATE("1/s"), TOKEN(.required = true),
        {"chat_id", OPTION_TEXT, .help = "The chat's number or @name.", .required = true},
        {"thread_id", OPTION_COUNT, .help = "The topic, in a group that has topics."}),
    .max_size = 4096,
};

/* A card may have about 28 KB, and each line end is sent twice. */
static const ChannelType channel_teams = {
    .variant.name = "teams",
    .variant.traits = CHANNEL_PROXIED,
    .variant.options = OWN_OPTIONS(POST_URL(.required = true)),
    .escape = escape_teams,
    .whole_escapes = escape_whole_backslashes,
    .max_size = 12000,
    .measure = MEASURE_JSON,
};

static const ChannelType channel_matrix = {
    .variant.name = "matrix",
    .variant.traits = CHANNEL_PROXIED,
    .variant.options = OWN_OPTIONS(
        {"url", OPTION_URL, .help = "The homeserver.", .flags = OPTION_HOST_ONLY, .required = true},
        {"room", OPTION_TEXT, .help = "The room's id, such as \"!abc:example.org\".",
         .required = true},
        TOKEN(.required = true)),
    .max_size = 60000, /* of the 65,536 bytes of an event, which the server adds to */
    .measure = MEASURE_JSON,
    .check = channel_rule_matrix,
};

static const ChannelType channel_ntfy = {
    .variant.name = "ntfy",
    .variant.traits = CHANNEL_PROXIED | CHANNEL_TITLE_APART,
    .variant.options = OWN_OPTIONS(POST_URL(.required = true), TOKEN(.required = false)),
    .max_size = 4095, /* it makes a file of a body that fills its 4,096 bytes */
    .measure = MEASURE_BYTES,
};

static const ChannelType channel_pagerduty = {
    .variant.name = "pagerduty",
    .variant.traits = CHANNEL_PROXIED | CHANNEL_EVENT | CHANNEL_INCIDENTS,
    .variant.options =
        OWN_OPTIONS(POST_URL(.fallback = "https://events.pagerduty.com/v2/enqueue"), RATE("120/m"),
                    {"routing_key", OPTION_CREDENTIAL,
                     .help = "The key of an Events v2 integration.", .required = true}),
    .max_size = 1024,
};

static const ChannelType channel_email = {
    .variant.name = "email",
    .variant.traits = CHANNEL_PROXIED | CHANNEL_MAILS | CHANNEL_TITLE_APART,
    .variant.options = OWN_OPTIONS(
        {"url", OPTION_URL, .help = "The mail server.", .flags = OPTION_HOST_ONLY, .required = true,
         .choices = OPTION_CHOICES("smtp", "smtps")},
        {"user", OPTION_TEXT, .help = "The user name at the mail server."},
        {"password", OPTION_CREDENTIAL, .help = "Its password, sent only over TLS."},
        {"from", OPTION_TEXT, .help = "The sender's address.", .required = true},
        {"to", OPTION_TEXTS, .help = "The addresses to send to.", .required = true},
        {"format", OPTION_ENUM,
         .help = "What a step's message is written in: text (the default) or html.",
         .choices = OPTION_CHOICES("text", "html")},
        {"tls", OPTION_BOOL, .help = "On requires TLS. Off never uses it, and needs no user."}),
};

static const ChannelType channel_apprise = {
    .variant.name = "apprise",
    .variant.traits = CHANNEL_TITLE_APART,
    .variant.options = OWN_OPTIONS(
        {"urls", OPTION_CREDENTIALS, .help = "Apprise's URLs of the services.", .required = true}),
    .receivers = "urls",
    .program = "apprise",
    .install_hint = "Install it where the worker runs: apt-get install apprise",
    .check = channel_rule_apprise,
};

static const ChannelType channel_nats = {
    .variant.name = "nats",
    .variant.traits = CHANNEL_EVENT | CHANNEL_OWN_TLS,
    .variant.options =
        OWN_OPTIONS({"url", OPTION_URL, .help = "The NATS server.", .flags = OPTION_HOST_ONLY,
                     .required = true, .choices = OPTION_CHOICES("nats", "tls")},
                    {"subject", OPTION_TEXT, .help = "A subject that a JetStream stream takes.",
                     .required = true},
                    {"credentials", OPTION_CREDENTIAL,
                     .help = "A token, user:password, or the text of a .creds file.",
                     .flags = OPTION_LINES_OK}),
    .check = channel_rule_nats,
};

static const ChannelType channel_kafka = {
    .variant.name = "kafka",
    .variant.traits = CHANNEL_EVENT | CHANNEL_KEYED,
    .variant.options = OWN_OPTIONS(
        {"brokers", OPTION_TEXTS, .help = "Brokers to start from, as host:port.", .required = true},
        {"topic", OPTION_TEXT, .help = "The topic to produce to.", .required = true},
        {"key", OPTION_TEMPLATE, .help = "The key of each record. The default is the delivery id."},
        {"options", OPTION_PROPERTIES, .help = "Properties of librdkafka, such as sasl.username."}),
    .check = channel_rule_kafka,
};

static const OptionVariant *const channel_types[] = {
    &channel_stdout.variant,    &channel_file.variant,    &channel_webhook.variant,
    &channel_slack.variant,     &channel_discord.variant, &channel_telegram.variant,
    &channel_teams.variant,     &channel_matrix.variant,  &channel_ntfy.variant,
    &channel_pagerduty.variant, &channel_email.variant,   &channel_apprise.variant,
    &channel_nats.variant,      &channel_kafka.variant,   NULL,
};

const char *channel_type_names[COUNT_OF(channel_types)];

__attribute__((constructor)) static void list_names(void) {
    option_variant_names(channel_types, NULL, channel_type_names);
}

static const Option shared[] = {
    {"type", OPTION_ENUM, .help = "Where messages go.", .required = true,
     .choices = channel_type_names},
    {"proxy", OPTION_URL, .help = "A proxy, in place of the proxy variables.",
     .only = CHANNEL_PROXIED, .choices = option_proxy_schemes},
    {"ca_file", OPTION_PATH, .help = "PEM certificates to trust, in place of the system's.",
     .only = CHANNEL_PROXIED | CHANNEL_OWN_TLS},
    {"rate", OPTION_RATE, "none", .help = "The most messages in a time, such as 10/m.",
     .flags = OPTION_UNLIMITED_OK},
    {"quiet", OPTION_TEXT, .help = "Hours in which messages are held, such as \"22:00-07:00\"."},
    {"tz", OPTION_TEXT, "UTC", .help = "The time zone of `quiet`, such as Europe/Paris."},
    {"pool", OPTION_TEXT, .help = "Only the workers of this pool send to the channel.",
     .flags = OPTION_OWN_READER},
};
OPTION_TABLE(options_channel, "channel", shared, .takes_secrets = true, .types = channel_types,
             .types_before = "proxy");

const ChannelType *channel_type_find(Str name) {
    return (const ChannelType *)option_variant_find(channel_types, name);
}
