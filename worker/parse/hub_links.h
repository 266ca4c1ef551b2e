/* What a feed says of its WebSub hub. Of several hubs, the first counts. */
#pragma once

#include "common/json/value.h"
#include "worker/parse/xml_tree.h"

/* Each is empty if the feed does not name it. */
typedef struct {
    Str hub, topic;
} HubLinks;

/* Links are resolved against base. The results belong to arena. */
HubLinks hub_links_resolve(Arena *arena, Str base, HubLinks written);
/* header is an RSS channel or an Atom feed. */
HubLinks hub_links_of_xml(Arena *arena, Str base, const XmlNode *header);
HubLinks hub_links_of_json(Arena *arena, Str base, const Value *feed);
