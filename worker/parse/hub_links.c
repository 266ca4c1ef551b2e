#include "worker/parse/hub_links.h"

#include "common/text/word.h"
#include "worker/parse/link.h"

static Str resolve(Arena *arena, Str base, Str link) {
    return link.len && str_trim(link).len ? arena_copy(arena, link_resolve(arena, base, link))
                                          : STR("");
}

HubLinks hub_links_resolve(Arena *arena, Str base, HubLinks written) {
    return (HubLinks){resolve(arena, base, written.hub), resolve(arena, base, written.topic)};
}

HubLinks hub_links_of_xml(Arena *arena, Str base, const XmlNode *header) {
    HubLinks links = {0};
    for (const XmlNode *node = header->children; node; node = node->next) {
        if (!xml_is(node, "link"))
            continue;
        const Str relation = xml_attribute(node, NULL, "rel");
        if (!links.hub.len && str_is_nocase(relation, "hub"))
            links.hub = xml_attribute(node, NULL, "href");
        if (!links.topic.len && str_is_nocase(relation, "self"))
            links.topic = xml_attribute(node, NULL, "href");
    }
    return hub_links_resolve(arena, base, links);
}

HubLinks hub_links_of_json(Arena *arena, Str base, const Value *feed) {
    HubLinks links = {.topic = value_str(value_get(feed, "feed_url"))};
    const Value *hubs = value_get(feed, "hubs");
    for (size_t i = 0; value_kind(hubs) == VALUE_LIST && i < hubs->count && !links.hub.len; i++)
        if (word_in(value_str(value_get(hubs->items[i], "type")), " websub pubsubhubbub "))
            links.hub = value_str(value_get(hubs->items[i], "url"));
    return hub_links_resolve(arena, base, links);
}
