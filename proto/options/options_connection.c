/* The options of connections. */
#include "proto/options/option_table.h"

static const Option basic[] = {
    {"user", OPTION_TEXT, .help = "The user name.", .required = true},
    {"password", OPTION_CREDENTIAL, "", .help = "The password.", .flags = OPTION_ZERO_OK},
};
OPTION_TABLE(options_basic, "basic", basic, .takes_secrets = true);

static const Option oauth2[] = {
    {"token_url", OPTION_URL, .help = "Where to ask for a token.", .required = true},
    {"client_id", OPTION_TEXT, .help = "The client's id.", .required = true},
    {"client_secret", OPTION_CREDENTIAL, .help = "The client's secret.", .required = true},
    {"scope", OPTION_TEXT, .help = "The scopes to ask for, with spaces between them."},
    {"params", OPTION_HEADERS, .help = "More fields for the token request, such as audience."},
};
OPTION_TABLE(options_oauth2, "oauth2", oauth2, .takes_secrets = true);

static const Option connection[] = {
    {"url", OPTION_URL,
     .help = "A database (postgres://, mysql://, sqlite:PATH), or an API's base URL.",
     .choices = OPTION_CHOICES("http", "https", "ws", "wss", "postgres", "postgresql", "mysql",
                               "mariadb", "sqlite")},
    {"writable", OPTION_BOOL, .help = "A database: lets `sql` steps use it. Polls never write."},
    {"bearer", OPTION_CREDENTIAL, .help = "HTTP: a bearer token."},
    {"basic", OPTION_GROUP, .help = "HTTP: basic authentication, also written \"user:password\".",
     .flags = OPTION_OWN_READER, .table = &options_basic},
    {"headers", OPTION_HEADERS, .help = "HTTP: headers for every request."},
    {"oauth2", OPTION_GROUP, .help = "HTTP: OAuth2 client credentials.", .table = &options_oauth2},
    {"access_key", OPTION_CREDENTIAL, .help = "S3: the default is AWS_ACCESS_KEY_ID."},
    {"secret_key", OPTION_CREDENTIAL, .help = "S3: the default is AWS_SECRET_ACCESS_KEY."},
    {"session_token", OPTION_CREDENTIAL, .help = "S3: the default is AWS_SESSION_TOKEN."},
    {"region", OPTION_TEXT,
     .help = "S3: the default is AWS_REGION, AWS_DEFAULT_REGION or us-east-1."},
    {"path_style", OPTION_BOOL,
     .help = "S3: puts the bucket in the path. On by default with `endpoint`."},
    {"endpoint", OPTION_URL, .help = "S3 and Sheets: a server other than Amazon's or Google's."},
    {"service_account", OPTION_BODY, .help = "Sheets: the JSON key of a service account."},
    {"api_key", OPTION_CREDENTIAL, .help = "Sheets: an API key, for a public sheet."},
    {"concurrency", OPTION_COUNT,
     .help = "Polls under way at once: 4 for a database. Others also obey their hosts' limits."},
    {"pool", OPTION_TEXT, .help = "Only the workers of this pool are given the connection.",
     .flags = OPTION_OWN_READER},
    {"proxy", OPTION_URL, .help = "A proxy, in place of the proxy variables.",
     .choices = option_proxy_schemes},
    {"ca_file", OPTION_PATH, .help = "PEM certificates to trust, in place of the system's."},
};
OPTION_TABLE(options_connection, "connection", connection, .takes_secrets = true);
