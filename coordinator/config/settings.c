/* `settings` with its hosts, and `alerts`. */
#include "common/net/ip.h"
#include "coordinator/config/section.h"

#include "coordinator/config/quantity.h"
#include "coordinator/store/backup.h"
#include "proto/types/source_type.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>

Str hosts_without_port(Str host) {
    size_t len = host.len;
    while (len && char_is_digit(host.data[len - 1]))
        len--;
    return len && host.data[len - 1] == ':' ? (Str){host.data, len - 1} : host;
}

static int compare_host(const void *key, const void *entry) {
    return str_compare(*(const Str *)key, str_of(((const HostEntry *)entry)->name));
}

static int compare_entries(const void *left, const void *right) {
    const Str name = str_of(((const HostEntry *)left)->name);
    return compare_host(&name, right);
}

const HostEntry *hosts_find(const Loaded *loaded, Str host) {
    if (!loaded->host_count)
        return NULL;
    const Str bare = hosts_without_port(host);
    const HostEntry *entry =
        bsearch(&host, loaded->hosts, loaded->host_count, sizeof *entry, compare_host);
    return entry ? entry
                 : bsearch(&bare, loaded->hosts, loaded->host_count, sizeof *entry, compare_host);
}

int64_t hosts_min_every_ms(const Loaded *loaded, Str host, int64_t floor_ms) {
    const HostEntry *entry = hosts_find(loaded, host);
    if (entry && !entry->min_every_ms)
        entry = hosts_find(loaded, hosts_without_port(host));
    return entry && entry->min_every_ms && entry->min_every_ms < floor_ms ? entry->min_every_ms
                                                                          : floor_ms;
}

int64_t config_min_every_ms(const Config *config, const WorkflowSpec *spec) {
    return hosts_min_every_ms(CONTAINER_OF(config, const Loaded, config), str_of(spec->host),
                              source_type_of(spec->trigger->options)->min_every_ms);
}

/* In the form that a workflow's host has, or empty after a fault. */
static Str read_host_name(Loader *loader, const Node *key) {
    Arena *arena = &loader->scratch;
    const Str name = node_text(key);
    if (str_is(name, "*"))
        return name;
    struct in6_addr ipv6;
    const bool needs_brackets = inet_pton(AF_INET6, key->text, &ipv6) == 1;
    const Str url = arena_printf(arena, needs_brackets ? "http://[%s]" : "http://%s", key->text);
    WrittenUrl address;
    Error err;
    if (!strpbrk(key->text, "/*@?#") &&
        !written_url_parse((Resolved){url, NULL}, option_web_schemes, arena, &address, &err))
        return written_url_host(&address, arena);
    report_fault(&loader->report, key->place,
                 "Write example.com or example.com:8080, with no scheme, path or pattern.",
                 "a key of hosts must be a host or *");
    return STR("");
}

static const Value *read_host(Loader *loader, Pair pair, Str name, HostEntry *out) {
    Section section;
    section_load(loader, &section, &options_host, pair);
    const Value *rate = value_get(section.values, "rate");
    const bool any = str_is(name, "*");
    *out = (HostEntry){
        .name = any ? "*" : hosts_trust(loader, name),
        .limit = {.concurrency = (uint32_t)value_get_int(section.values, "concurrency", 1),
                  .rate_count = (uint32_t)value_get_int(rate, "count", 0),
                  .rate_ms = value_get_int(rate, "ms", 0)},
        .min_every_ms = value_get_int(section.values, "min_every", 0)};
    if (any && out->min_every_ms)
        report_fault(&loader->report, section_place(&section, "min_every"),
                     "Name each host that may be polled faster.",
                     "min_every is only for a named host, not for *");
    return section.shown;
}

static const Value *read_hosts(Loader *loader, const Node *map) {
    Value *shown = value_map(&loader->scratch);
    if (!section_is_named_map(loader, map, "hosts"))
        return shown;
    HostEntry *entries = arena_alloc(loader->kept, map->count * sizeof *entries);
    CLEANUP(index_free) Index seen = {0};
    size_t count = 0;
    for (const Pair *pair = map->pairs; pair < map->pairs + map->count; pair++) {
        const Str name = read_host_name(loader, pair->key);
        if (name.len && !index_add(&seen, name))
            report_fault(&loader->report, pair->key->place,
                         "Host names ignore case: remove one of the two.", "repeated host \"%s\"",
                         name.data);
        else if (name.len)
            value_add_member(&loader->scratch, shown, name,
                             read_host(loader, *pair, name, &entries[count++]));
    }
    qsort(entries, count, sizeof *entries, compare_entries);
    loader->result->hosts = entries;
    loader->result->host_count = count;
    return shown;
}

static bool is_address_range(Str text) {
    IpRange range;
    return ip_range_parse(text, &range);
}

static void check_ranges(Loader *loader, const Node *node, const Value *ranges) {
    for (size_t i = 0; i < value_count(ranges); i++) {
        const Node *item = node->kind == NODE_LIST ? node->items[i] : node;
        const Str range = value_str(value_at(ranges, i));
        if (!secrets_skipped_in(&loader->secrets, range) && !is_address_range(range))
            report_fault(&loader->report, item->place, "Write 10.0.0.0/8, fd00::/8 or one address.",
                         "allow_private must list address ranges, not \"%s\"", item->text);
    }
}

static void check_settings(Loader *loader, const Section *section) {
    const char *contact = value_get_text(section->values, "contact");
    for (const char *c = contact; c && *c; c++)
        if (iscntrl((unsigned char)*c))
            report_fault(&loader->report, section_place(section, "contact"),
                         "Write it on one line.", "contact holds a control character");
    const char *public_url = value_get_text(section->values, "public_url");
    if (public_url && strpbrk(public_url, "?#@"))
        report_fault(&loader->report, section_place(section, "public_url"),
                     "Write https://picket.example.com, perhaps with a path. Hubs are told it.",
                     "public_url cannot have a user, a query or a fragment");
    check_ranges(loader, section_node(section, "allow_private"),
                 value_get(section->values, "allow_private"));
}

static BackupRule read_backup(Loader *loader, const Section *settings, const Value *values) {
    const char *to = value_get_text(values, "to");
    Error err;
    if (to && backup_check_place(to, &err) < 0)
        report_fault(&loader->report, section_place(settings, "backup"), err.hint, "%s",
                     err.message);
    return (BackupRule){to, value_get_int(values, "every", 0), value_get_int(values, "keep", 0)};
}

const Value *settings_read(Loader *loader, Pair section, Value *policy) {
    Section settings;
    section_load(loader, &settings, &options_settings, section);
    check_settings(loader, &settings);
    tokens_read(loader, &settings);
    const Node *hosts = section_node(&settings, "hosts");
    if (hosts)
        value_set(&loader->scratch, settings.shown, "hosts", read_hosts(loader, hosts));

    const Value *values = value_copy(loader->kept, settings.values);
    Config *config = &loader->result->config;
    config->keep_runs_ms = value_get_int(values, "keep_runs", 0);
    config->backup = read_backup(loader, &settings, value_get(values, "backup"));
    config->store_key = value_get_text(values, "store_key");
    config->public_url = value_get_text(values, "public_url");
    config->tls_cert = value_get_text(value_get(values, "tls"), "cert");
    config->tls_key = value_get_text(value_get(values, "tls"), "key");
    const Value *ranges = value_get(values, "allow_private");
    value_set_text(&loader->load, policy, "contact", value_get_text(values, "contact"));
    value_set(&loader->load, policy, "allow_private", ranges ? ranges : value_list(&loader->load));
    return settings.shown;
}

const Value *alerts_rule_read(Loader *loader, Pair section) {
    Section alerts;
    if (node_is_null(section.value) || !section_load(loader, &alerts, &options_alerts, section))
        return value_null();
    AlertRule *rule = &loader->result->config.alerts;
    if (value_get(alerts.values, "channel"))
        rule->channel = channels_find(loader, section_node(&alerts, "channel"));
    rule->after_failures = (uint32_t)value_get_int(alerts.values, "after_failures", 1);
    rule->quiet_after_ms = value_get_int(alerts.values, "quiet_after", 0);
    rule->down_after_ms = value_get_int(alerts.values, "down_after", 0);
    return alerts.shown;
}
