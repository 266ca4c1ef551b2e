/* What a workflow reads: its URL or its connection, the host behind that, and how often. */
#include "common/net/url.h"
#include "coordinator/config/field.h"
#include "coordinator/config/trigger.h"

static void refuse_connection(Loader *loader, const Section *section, const TriggerPlan *plan,
                              const char *needed) {
    report_fault(&loader->report, section_place(section, "connectionRef"),
                 "Check the connection, and the trigger's sourceType.",
                 "%s needs a connection with %s, which \"%s\" does not have", section->what, needed,
                 plan->connection->name);
}

static const char *endpoint_host(Loader *loader, const Section *section, const Value *options,
                                 Str fallback) {
    const Str endpoint = value_str(value_get(options, "endpoint"));
    WrittenUrl address;
    Error err;
    if (!endpoint.len)
        return hosts_trust(loader, fallback);
    if (!written_url_parse((Resolved){endpoint, NULL}, option_web_schemes, &loader->scratch,
                           &address, &err))
        return hosts_trust(loader, written_url_host(&address, &loader->scratch));
    if (!secrets_skipped_in(&loader->secrets, endpoint))
        report_fault(&loader->report, section_place(section, "connectionRef"), err.hint,
                     "AWS_ENDPOINT_URL %s", err.message);
    return "";
}

static const Value *connect_bucket(Loader *loader, const Section *section, TriggerPlan *plan,
                                   Str query) {
    const Value *options =
        connections_for_s3(loader, plan->connection, section_place(section, "connectionRef"));
    if (str_starts_with(query, STR("s3://")))
        query = str_from(query, strlen("s3://"));
    const Str host =
        arena_printf(&loader->scratch, "s3.%s.amazonaws.com", value_get_text(options, "region"));
    plan->host = endpoint_host(loader, section, options, host);
    plan->shown_url = arena_printf(loader->kept, "s3://%.*s", STR_ARG(query)).data;
    return options;
}

static void connect_sheet(Loader *loader, const Section *section, TriggerPlan *plan, Str query) {
    const Value *options = plan->connection->options;
    if (!value_get(options, "service_account") && !value_get(options, "api_key"))
        refuse_connection(loader, section, plan, "service_account or api_key");
    plan->host = endpoint_host(loader, section, options, STR("sheets.googleapis.com"));
    const Str shown = value_str(field_shown_text(loader, (Resolved){query, NULL}));
    plan->shown_url = arena_printf(loader->kept, "%s%.*s",
                                   written_url_is_absolute(query) ? "" : "sheet:", STR_ARG(shown))
                          .data;
}

const Value *target_connect(Loader *loader, const Section *section, TriggerPlan *plan) {
    const Connection *connection = plan->connection;
    const Str query = str_trim(value_str(value_get(section->values, "query")));
    const bool has_url = connection->url.url.text.len > 0;
    const bool is_database = has_url && written_url_is_database(&connection->url);
    const SourceReach reach = plan->source->reach;
    if (reach == REACH_BUCKET)
        return connect_bucket(loader, section, plan, query);
    if (reach == REACH_SHEET)
        connect_sheet(loader, section, plan, query);
    else if (reach == REACH_DATABASE && is_database)
        plan->shown_url = written_url_shown(&connection->url, true, loader->kept).data;
    else if (reach == REACH_DATABASE && (has_url || !value_get(connection->options, "url")))
        refuse_connection(loader, section, plan, "a postgres://, mysql:// or sqlite: url");
    else if (reach == REACH_HTTP && is_database)
        refuse_connection(loader, section, plan, "an HTTP url");
    return connection->options;
}

Target target_of(const TriggerText *text, const TriggerPlan *plan) {
    const bool by_query = source_type_has(plan->source, SOURCE_QUERY_IS_URL);
    const Node *own = node_find(text->overlay, "url");
    if (!own && by_query)
        own = trigger_option(text, "query");
    return (Target){own ? own : node_find(text->base.value, "url"), false};
}

static void check_floor(Loader *loader, const TriggerText *text, int64_t floor_ms,
                        const WorkflowSpec *spec) {
    const int64_t every_ms = spec->trigger->every_ms;
    floor_ms = hosts_min_every_ms(loader->result, str_of(spec->host), floor_ms);
    if (!every_ms || every_ms >= floor_ms)
        return;
    const Node *node = trigger_option(text, "every");
    node = node ? node : trigger_option(text, "pollingInterval");
    node = node ? node : text->base.key;
    char every[CLOCK_TEXT_SIZE], floor[CLOCK_TEXT_SIZE];
    report_fault(&loader->report, node->place,
                 *spec->host
                     ? "For a server of your own, lower min_every under settings.hosts.HOST."
                     : "Poll less often.",
                 "every is %s, but must be at least %s%s%s", clock_format_duration(every_ms, every),
                 clock_format_duration(floor_ms, floor), *spec->host ? " for " : "", spec->host);
}

static bool resolve(Loader *loader, Target target, Resolved *out) {
    static const Node key = {.kind = NODE_SCALAR, .text = "url"};
    *out = (Resolved){node_text(target.node), NULL};
    if (!target.node || target.is_data)
        return true;
    static const Option row = {"url", OPTION_URL, .flags = OPTION_TAKES_SECRETS};
    const Field field = {loader, &row, {&key, target.node}, .takes_secrets = true};
    return field_text(&field, target.node, out);
}

/* A new password in the URL is no edit, so the user part is left out. */
static uint64_t hash_url(Str written, uint64_t seed) {
    if (written_url_is_absolute(written)) {
        const UrlParts parts = url_split(written);
        seed = hash_fast((Str){written.data, parts.user}, seed);
        written = str_from(written, parts.host);
    }
    return hash_fast(written, seed);
}

static void keep_address(Loader *loader, const WrittenUrl *address, WorkflowSpec *out) {
    const Str shown = written_url_shown(address, true, &loader->scratch);
    written_url_hide_user(address, &loader->secrets);
    out->url = arena_copy(loader->kept, address->url.text).data;
    out->shown_url =
        str_equal(shown, address->url.text) ? out->url : arena_copy(loader->kept, shown).data;
    out->host = hosts_trust(loader, written_url_host(address, &loader->scratch));
}

/* False if there is no host to check the interval against. */
static bool bind_url(Loader *loader, const TriggerText *text, const TriggerPlan *plan,
                     Target target, WorkflowSpec *out) {
    const Connection *connection = plan->connection;
    const bool has_base = connection && value_get(connection->options, "url");
    const Place place = target.node     ? target.node->place
                        : text->overlay ? text->overlay->place
                                        : text->base.key->place;
    Resolved url;
    PollValueList poll_values = {plan->poll_values, loader->kept, loader->zones};
    loader->secrets.poll_values =
        source_type_has(plan->source, SOURCE_REQUESTS) ? &poll_values : NULL;
    const bool resolved = resolve(loader, target, &url);
    loader->secrets.poll_values = NULL;
    out->poll_values = poll_values.first;
    if (out->poll_values && !plan->poll_values && trigger_tracks_departures(plan->trigger))
        report_fault(
            &loader->report, place, "Remove one of the two.",
            "on_delete and on_return need whole reads, so they cannot be used with poll.since");
    if (!resolved)
        return false;
    const bool skipped = secrets_skipped(&loader->secrets, url);
    const bool relative = !written_url_is_absolute(str_trim(url.text)) && !(skipped && url.mask[0]);
    if (relative && !connection && trigger_option(text, "connectionRef"))
        return false;
    if (relative && has_base && connection->url.url.text.len) {
        if (written_url_is_database(&connection->url))
            return false;
        url = written_url_join(&connection->url, url, &loader->scratch);
        out->selection_hash = hash_fast(STR(""), out->selection_hash ^ connection->url_hash);
    }
    if (!target.node && !has_base) {
        if (!plan->url_is_misspelt)
            report_fault(&loader->report, place, "Add url, or give the workflow `sources`.",
                         "the %s trigger needs \"url\"", trigger_kind_name(text->kind));
        return false;
    }
    WrittenUrl address;
    Error err;
    if (!written_url_parse(url, plan->source->schemes ? plan->source->schemes : option_web_schemes,
                           &loader->scratch, &address, &err)) {
        keep_address(loader, &address, out);
        if (out->poll_values && strstr(out->host, POLL_VALUE_PREFIX))
            report_fault(&loader->report, place, "Put it in the path or the query.",
                         "poll.since cannot be a part of the host");
        return !skipped;
    }
    if (secrets_skipped(&loader->secrets, url) ||
        (relative && has_base && !connection->url.url.text.len))
        out->url = out->shown_url = "***";
    else
        report_fault(&loader->report, place, err.hint, "url %s", err.message);
    return false;
}

void target_bind(Loader *loader, const TriggerText *text, const TriggerPlan *plan, Target target,
                 WorkflowSpec *out) {
    const Str written = node_text(target.node);
    out->trigger = plan->trigger;
    out->url = "";
    out->shown_url = plan->shown_url;
    out->host = plan->host;
    out->selection_hash = hash_url(written, plan->selection_hash);
    out->trigger_hash = hash_fast(written, plan->hash);
    const bool takes_url =
        plan->source->reach != REACH_UNKNOWN && source_type_has(plan->source, SOURCE_HAS_URL);
    const bool is_map = node_is_null(text->base.value) || text->base.value->kind == NODE_MAP;
    const size_t mark = hosts_mark(loader);
    if (is_map && (!takes_url || bind_url(loader, text, plan, target, out)))
        check_floor(loader, text, plan->source->min_every_ms, out);
    hosts_assign(loader, mark, &plan->trigger->pool);
}
