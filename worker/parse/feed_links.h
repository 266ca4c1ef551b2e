/* The feeds that a page leads to. */
#pragma once

#include "common/json/value.h"

/* A list of {url, title}, in the page's order: the feeds that it advertises, or else its links to
 * what looks like a feed of its own. NULL if bytes is no page. url is where it came from. */
const Value *feed_links_find(Str bytes, Str content_type, Str url, Arena *arena);
