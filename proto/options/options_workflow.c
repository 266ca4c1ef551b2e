/* The options of a config's top level and its workflows. */
#include "proto/options/option_table.h"

static const Option digest[] = {
    {"every", OPTION_DURATION, .help = "How long to gather items."},
    {"at", OPTION_TEXT, .help = "A time of day such as \"08:00\", in place of `every`."},
    {"cron", OPTION_TEXT, .help = "Times such as \"0 8 * * 1-5\", in place of `at`."},
    {"tz", OPTION_TEXT, "UTC", .help = "The time zone of `at` or `cron`, such as Europe/Paris."},
    {"if", OPTION_CONDITION, .help = "An item for which this is false runs alone at once."},
    {"max", OPTION_COUNT, "500", .help = "The digest goes early with this many items."},
};
OPTION_TABLE(options_digest, "digest", digest);

static const Option workflow[] = {
    {"trigger", OPTION_GROUP, .help = "What starts a run.", .flags = OPTION_OWN_READER,
     .required = true, .table = &options_trigger_kinds},
    {"sources", OPTION_SOURCES,
     .help = "Makes one workflow for each: a list of URLs, a map, or an OPML file."},
    {"steps", OPTION_STEPS, .help = "What a run does.", .alias = "onResult"},
    {"digest", OPTION_GROUP, .help = "Gathers items into one run.", .flags = OPTION_OWN_READER,
     .table = &options_digest},
    {"concurrency", OPTION_COUNT, "1", .help = "Runs under way at once."},
    {"ordered", OPTION_ENUM, .help = "Runs of this scope wait for an earlier one's retries.",
     .choices = OPTION_CHOICES("workflow", "instance")},
    {"max_pending", OPTION_COUNT, "100000",
     .help = "Unfinished runs at which new items are deferred."},
    {"was", OPTION_TEXT, .help = "Its former name, whose memory and runs it takes over.",
     .flags = OPTION_OWN_READER},
};
OPTION_TABLE(options_workflow, "workflow", workflow);

static const Option alerts[] = {
    {"channel", OPTION_TEXT, .help = "The entry of `channels` that gets alerts.", .required = true},
    {"after_failures", OPTION_COUNT, "3", .help = "Failed polls in a row that raise an alert."},
    {"quiet_after", OPTION_DURATION, "never", .help = "How long a source may have no new item.",
     .flags = OPTION_UNLIMITED_OK},
    {"down_after", OPTION_DURATION, "1m", .help = "How long a receiver may be down.",
     .flags = OPTION_ZERO_OK},
};
OPTION_TABLE(options_alerts, "alerts", alerts);

static const Option tls[] = {
    {"cert", OPTION_PATH, .help = "The certificate chain, as PEM.", .required = true},
    {"key", OPTION_PATH, .help = "The private key, as PEM.", .required = true},
};
OPTION_TABLE(options_tls, "tls", tls, .takes_secrets = true);

static const Option backup[] = {
    {"to", OPTION_PATH, .help = "The folder, on the coordinator's machine.", .required = true},
    {"every", OPTION_DURATION, "1h", .help = "The time between backups."},
    {"keep", OPTION_DURATION, "7d", .help = "How long each is kept. The newest always is."},
};
OPTION_TABLE(options_backup, "backup", backup, .takes_secrets = true);

static const Option host[] = {
    {"concurrency", OPTION_COUNT, "4", .help = "Requests under way at once, over the whole fleet."},
    {"rate", OPTION_RATE, .help = "The most requests in a time, such as 10/m."},
    {"min_every", OPTION_DURATION, .help = "Lowers the 30s floor of `every` for a named host."},
};
OPTION_TABLE(options_host, "host", host, .takes_secrets = true);

static const Option token[] = {
    {"token", OPTION_CREDENTIALS, .help = "The bearer token, or a list of them for rotation.",
     .flags = OPTION_TAKES_SECRETS, .required = true},
    {"role", OPTION_ENUM, .help = "What it may do.", .required = true,
     .choices = OPTION_CHOICES("read", "operate", "edit", "admin")},
    {"prefix", OPTION_TEXT, .help = "It sees and touches only names that start with this."},
    {"channels", OPTION_TEXTS,
     .help = "The channels that its workflows may use. The default is all, or none with a prefix."},
    {"connections", OPTION_TEXTS, .help = "The same for connections."},
    {"max_workflows", OPTION_COUNT, .help = "The most workflows, under its prefix if it has one."},
};
OPTION_TABLE(options_token, "token", token);

static const Option settings[] = {
    {"contact", OPTION_TEXT, .help = "An address or URL, added to the User-Agent."},
    {"keep_runs", OPTION_DURATION, "30d",
     .help = "How long finished runs and their claims are kept."},
    {"api_token", OPTION_CREDENTIAL,
     .help = "The bearer token of the API. Needed beyond loopback."},
    {"read_token", OPTION_CREDENTIAL, .help = "A second token, which may only read."},
    {"tokens", OPTION_NAMED, .help = "More tokens, by name, each with a role.",
     .table = &options_token},
    {"store_key", OPTION_CREDENTIAL,
     .help = "Encrypts stored workflows, in place of a key file in the data folder."},
    {"public_url", OPTION_URL, .help = "Where WebSub hubs reach the API. Turns WebSub on."},
    {"tls", OPTION_GROUP, .help = "Serves the API over HTTPS.", .table = &options_tls},
    {"backup", OPTION_GROUP, .help = "Backs the store up on a schedule.", .table = &options_backup},
    {"allow_private", OPTION_TEXTS,
     .help = "Private address ranges that redirects and links may reach."},
    {"hosts", OPTION_NAMED, .help = "Limits for a host, a host:port, or * for each other host.",
     .table = &options_host},
};
OPTION_TABLE(options_settings, "settings", settings, .takes_secrets = true);

static const Option config[] = {
    {"settings", OPTION_GROUP, .help = "What applies to the whole coordinator.",
     .flags = OPTION_OWN_READER, .table = &options_settings},
    {"channels", OPTION_NAMED, .help = "Where messages can go, by name.",
     .table = &options_channel},
    {"connections", OPTION_NAMED, .help = "Addresses and credentials, by name.",
     .table = &options_connection},
    {"alerts", OPTION_GROUP, .help = "Tells a channel about trouble.", .flags = OPTION_OWN_READER,
     .table = &options_alerts},
    {"workflows", OPTION_NAMED, .help = "What to watch and what to do, by name.",
     .table = &options_workflow},
};
OPTION_TABLE(options_config, "config", config);
