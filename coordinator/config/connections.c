/* `connections`. What a connection must have depends on its use, which the triggers check. */
#include "common/json/json.h"
#include "coordinator/config/field.h"
#include "coordinator/config/files.h"
#include "coordinator/config/pools.h"
#include "coordinator/config/secrets/aws_role.h"

#include <stdlib.h>

static const Value *split_basic(Loader *loader, Pair given) {
    const Option *row = option_find(&options_basic, STR("user"), FOR_ALL);
    const Field field = {loader, row, given, FOR_ALL, .takes_secrets = true};
    Resolved text;
    if (!field_text(&field, given.value, &text))
        return NULL;
    const size_t colon = strcspn(text.text.data, ":");
    if (colon == text.text.len && !secrets_skipped(&loader->secrets, text)) {
        field_fault(&field, given.value, "Write \"user:password\", or {user, password}.",
                    "has no colon");
        return NULL;
    }
    Arena *arena = &loader->scratch;
    Value *basic = value_map(arena);
    value_set(arena, basic, "user", value_string(arena, (Str){text.text.data, colon}));
    value_set(arena, basic, "password", value_string(arena, str_from(text.text, colon + 1)));
    return basic;
}

static void read_basic(Loader *loader, Section *section) {
    const Pair given = section_pair(section, "basic");
    Section parts;
    if (!given.value)
        return;
    const Value *basic = given.value->kind == NODE_SCALAR ? split_basic(loader, given)
                         : section_load(loader, &parts, &options_basic, given) ? parts.values
                                                                               : NULL;
    const Str user = value_str(value_get(basic, "user")),
              password = value_str(value_get(basic, "password"));
    secrets_hide(&loader->secrets, password.len ? password : user);
    secrets_hide_basic(&loader->secrets, arena_printf(&loader->scratch, "%.*s:%.*s", STR_ARG(user),
                                                      STR_ARG(password)));
    section_set(loader, section, "basic",
                (Reading){basic, field_hidden(loader), field_hidden(loader)});
}

static void check_service_account(Loader *loader, const Section *section) {
    const Value *text = value_get(section->values, "service_account");
    if (!text || secrets_skipped_in(&loader->secrets, text->text))
        return;
    const Value *account = json_parse_own(text->text, &loader->scratch);
    secrets_hide(&loader->secrets, value_str(value_get(account, "private_key")));
    secrets_hide(&loader->secrets, value_str(value_get(account, "private_key_id")));
    if (!value_get_text(account, "client_email") || !value_get_text(account, "private_key"))
        report_fault(&loader->report, section_place(section, "service_account"),
                     "To read the key from its file, write \"${{ file('key.json') }}\".",
                     "service_account must be JSON with client_email and private_key");
}

static Resolved absolute_sqlite_url(Loader *loader, const WrittenUrl *address) {
    const Str path = str_from(address->url.text, address->path);
    const Str absolute = str_of(files_resolve(loader->secrets.directory, path, &loader->scratch));
    ResolvedBuilder builder = {0};
    resolved_add(&builder, STR("sqlite:"), false);
    resolved_add(&builder, absolute, address->url.mask != NULL);
    return resolved_finish(&builder, loader->kept);
}

/* The section has checked the URL. This keeps it with the places of its secrets. */
static void keep_url(Loader *loader, Section *section, Connection *connection) {
    const Option *row = option_find(&options_connection, STR("url"), FOR_ALL);
    Resolved text;
    WrittenUrl address;
    Error err;
    if (!value_get(section->values, "url") ||
        secrets_resolve(&loader->secrets,
                        arena_copy(loader->kept, node_text(section_node(section, "url"))),
                        loader->kept, &text, &err) ||
        secrets_skipped(&loader->secrets, text) ||
        written_url_parse(text, row->choices, loader->kept, &address, &err))
        return;
    if (str_is_nocase(written_url_scheme(&address), "sqlite")) {
        written_url_parse(absolute_sqlite_url(loader, &address), row->choices, loader->kept,
                          &address, &err);
        value_set(&loader->scratch, section->values, "url",
                  value_string(&loader->scratch, address.url.text));
    }
    connection->url = address;
}

static const Value *read_connection(Loader *loader, Pair pair) {
    Connection *connection = arena_alloc(loader->kept, sizeof *connection);
    connection->name = arena_copy(loader->kept, node_text(pair.key)).data;
    index_put(&loader->connections, node_text(pair.key), connection);
    const size_t faults = loader->report.faults, mark = hosts_mark(loader);
    Section section;
    if (!section_load(loader, &section, &options_connection, pair))
        return value_null();
    read_basic(loader, &section);
    check_service_account(loader, &section);
    keep_url(loader, &section, connection);
    pools_read(loader, &section, &connection->pool);
    hosts_assign(loader, mark, &connection->pool);
    section_refuse_both(loader, &section, "bearer", "basic");
    section_refuse_both(loader, &section, "bearer", "oauth2");
    section_refuse_both(loader, &section, "basic", "oauth2");
    section_refuse_both(loader, &section, "service_account", "api_key");
    if (!section_pair(&section, "access_key").key != !section_pair(&section, "secret_key").key)
        report_fault(&loader->report, section.place,
                     "Give both, or neither to use the AWS_* variables.",
                     "access_key and secret_key go together");
    connection->url_hash = section_hash(value_get(section.written, "url"), 0);
    if (loader->report.faults == faults)
        connection->options = value_copy(loader->kept, section.values);
    return section.shown;
}

const Value *connections_read(Loader *loader, const Node *map) {
    Value *shown = value_map(&loader->scratch);
    if (section_is_named_map(loader, map, "connections"))
        for (const Pair *pair = map->pairs; pair < map->pairs + map->count; pair++)
            value_add_member(&loader->scratch, shown, node_text(pair->key),
                             read_connection(loader, *pair));
    return shown;
}

const Connection *connections_find(Loader *loader, const Node *reference) {
    const Str name = node_text(reference);
    const Connection *connection = index_get(&loader->connections, name);
    if (!connection)
        report_fault(&loader->report, reference->place,
                     section_suggest(loader, index_nearest(&loader->connections, name),
                                     "Define it under `connections`."),
                     "connection \"%s\" is not defined",
                     written_url_is_absolute(name) ? "***" : reference->text);
    return connection && connection->options ? connection : NULL;
}

static Str set_from_variable(Loader *loader, Value *options, const char *name,
                             const char *variable) {
    const bool skip = loader->secrets.skip && !loader->options.source_of;
    const Str text = skip ? STR("") : str_trim(str_of(getenv(variable)));
    if (!text.len || value_get(options, name))
        return STR("");
    value_set(&loader->scratch, options, name, value_string(&loader->scratch, text));
    return text;
}

const Value *connections_for_s3(Loader *loader, const Connection *connection, Place place) {
    Value *options = value_map(&loader->scratch);
    for (size_t i = 0; i < connection->options->count; i++)
        value_add_member(&loader->scratch, options, connection->options->members[i].name,
                         connection->options->members[i].value);
    /* A session token belongs to its keys, so the three come from one place. */
    if (!value_get(options, "access_key")) {
        secrets_hide(&loader->secrets,
                     set_from_variable(loader, options, "access_key", "AWS_ACCESS_KEY_ID"));
        secrets_hide(&loader->secrets,
                     set_from_variable(loader, options, "secret_key", "AWS_SECRET_ACCESS_KEY"));
        secrets_hide(&loader->secrets,
                     set_from_variable(loader, options, "session_token", "AWS_SESSION_TOKEN"));
    }
    set_from_variable(loader, options, "endpoint", "AWS_ENDPOINT_URL_S3");
    set_from_variable(loader, options, "endpoint", "AWS_ENDPOINT_URL");
    set_from_variable(loader, options, "region", "AWS_REGION");
    set_from_variable(loader, options, "region", "AWS_DEFAULT_REGION");
    if (!value_get(options, "region"))
        value_set_text(&loader->scratch, options, "region", "us-east-1");
    const bool may_ask = !loader->secrets.skip || loader->options.source_of;
    if (may_ask && !value_get(options, "access_key") && aws_role_want()) {
        value_set(&loader->scratch, options, "role", value_bool(true));
        /* A stored workflow is compiled on the loop, so there the server's renewal has to do. */
        if (!loader->secrets.untrusted && aws_role_take_due(clock_now().wall_ms))
            aws_role_renew();
    } else if (!loader->secrets.skip &&
               !(value_get(options, "access_key") && value_get(options, "secret_key")))
        report_warning(
            &loader->report, place, "Set access_key and secret_key, or the AWS_* variables.",
            "connection \"%s\" has no keys, so it can only read a public bucket", connection->name);
    return options;
}
