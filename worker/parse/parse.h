/* Turns a body into items, by the trigger's `mode`. Safe on any thread. */
#pragma once

#include "worker/job/sink.h"
#include "worker/parse/hub_links.h"

typedef struct {
    const Value *options; /* mode, its own options, and max_body */
    Str body;
    Str content_type;      /* the HTTP header, or empty */
    const char *base_url;  /* redacted, as configured */
    const char *final_url; /* redacted: where the body came from, if that may differ; or NULL */
    int64_t *ttl_ms;       /* receives an RSS feed's <ttl>, if it has one; or NULL */
    HubLinks *hub_links;   /* if not NULL, receives those of a feed, in the arena */
} ParseInput;

/* Gives out every item in source order, or fails. If document is not NULL it receives, in arena,
 * what leads to further pages: a JSON body as parsed, or the list of URLs in a sitemap index. */
int parse_body(const ParseInput *input, Arena *arena, ItemSink *out, const Value **document,
               Error *err);
/* What parse_body is likely to take. */
ComputeCost parse_cost(const ParseInput *input);

/* HTML is parsed in a child process, which is this program started again. main() calls this first;
 * in that child it never returns. */
void parse_serve_if_child(int argc, char **argv);
