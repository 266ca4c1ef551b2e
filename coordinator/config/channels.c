/* `channels`. */
#include "coordinator/config/channel_checks.h"
#include "coordinator/config/field.h"
#include "coordinator/config/pools.h"
#include "coordinator/config/quantity.h"

/* Which options a channel takes depends on its type, so that is read first. NULL after a fault. */
static const ChannelType *read_type(Loader *loader, Pair pair) {
    const Option *row = option_find(&options_channel, STR("type"), FOR_ALL);
    const Node *node = node_find(pair.value, "type");
    if (!node) {
        CLEANUP(buf_free) Buf types = {0};
        option_add_choices(&types, channel_type_names);
        Section section;
        if (section_open(loader, &section, &options_channel, FOR_ALL, "a channel", pair))
            report_fault(&loader->report, pair.key->place,
                         arena_printf(&loader->scratch, "Add type: %s.", types.data).data,
                         "channel \"%s\" needs \"type\"", pair.key->text);
        return NULL;
    }
    const Node key = {.kind = NODE_SCALAR, .text = row->name};
    Reading type;
    if (!field_read(&(Field){.loader = loader, .row = row, .given = {&key, node}}, &type))
        return NULL;
    return channel_type_find(value_str(type.value));
}

static void read_quiet_hours(Loader *loader, const Section *section, QuietHours *quiet) {
    const Str text = value_str(value_get(section->values, "quiet"));
    if (!text.len || secrets_skipped_in(&loader->secrets, text))
        return;
    const size_t dash = strcspn(text.data, "-");
    if (dash == text.len ||
        !quantity_parse_time_of_day(str_trim((Str){text.data, dash}), &quiet->from_minute) ||
        !quantity_parse_time_of_day(str_trim(str_from(text, dash + 1)), &quiet->until_minute) ||
        quiet->from_minute == quiet->until_minute)
        report_fault(&loader->report, section_place(section, "quiet"),
                     "Write \"22:00-07:00\", on the 24-hour clock.",
                     "quiet must be two different times of day");
}

static void read_pace(Loader *loader, const Section *section, Channel *channel) {
    const Value *rate = value_get(section->values, "rate");
    channel->rate_count = (uint32_t)value_get_int(rate, "count", 0);
    channel->rate_ms = value_get_int(rate, "ms", 0);
    read_quiet_hours(loader, section, &channel->quiet);
    channel->quiet.zone = section_zone(loader, section);
}

static const Value *read_channel(Loader *loader, Pair pair, Channel *channel) {
    channel->name = arena_copy(loader->kept, node_text(pair.key)).data;
    index_put(&loader->channels, node_text(pair.key), channel);
    const ChannelType *type = read_type(loader, pair);
    channel->type = type ? type : &channel_unknown;
    if (!type)
        return value_null();
    const size_t mark = hosts_mark(loader);
    Section section;
    section_open(
        loader, &section, &options_channel, (OptionScope){.type = &type->variant},
        arena_printf(&loader->scratch, "%s channel \"%s\"", type->variant.name, channel->name).data,
        pair);
    section_read(loader, &section);
    channel_check(loader, &section, type);
    read_pace(loader, &section, channel);
    if (channel_type_has(type, CHANNEL_IS_FILE))
        pools_refuse(loader, &section, section.what);
    else
        pools_read(loader, &section, &channel->pool);
    hosts_assign(loader, mark, &channel->pool);
    channel->options = value_copy(loader->kept, section.values);
    return section.shown;
}

const Value *channels_read(Loader *loader, const Node *map) {
    Value *shown = value_map(&loader->scratch);
    if (!section_is_named_map(loader, map, "channels"))
        return shown;
    Channel *channels = arena_alloc(loader->kept, map->count * sizeof *channels);
    for (size_t i = 0; i < map->count; i++)
        value_add_member(&loader->scratch, shown, node_text(map->pairs[i].key),
                         read_channel(loader, map->pairs[i], &channels[i]));
    loader->result->config.channels = channels;
    loader->result->config.channel_count = map->count;
    return shown;
}

const Channel *channels_find(Loader *loader, const Node *reference) {
    const Channel *channel = index_get(&loader->channels, node_text(reference));
    if (channel)
        return channel;
    const char *hint =
        section_suggest(loader, index_nearest(&loader->channels, node_text(reference)),
                        "Define it under `channels`.");
    const Value *name = field_shown_text(loader, (Resolved){node_text(reference), NULL});
    (loader->options.rehearsal ? report_warning : report_fault)(
        &loader->report, reference->place, hint, "channel \"%s\" is not defined",
        written_url_is_absolute(node_text(reference)) ? "***" : name->text.data);
    return NULL;
}
