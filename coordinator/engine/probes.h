/* A probe is one read for a trigger that is in no catalog: a preview, or a step of a discovery. It
 * waits for its host as a poll does, but never meets the gate, and nothing of it is stored. */
#pragma once

#include "coordinator/engine/engine.h"

typedef struct {
    Config *config;      /* of one polled workflow; the probe takes it over */
    size_t max_items;    /* to keep */
    bool finds_feeds;    /* see POLL_FIND_FEEDS */
    int64_t deadline_ms; /* monotonic; it then fails with what it has */
    /* Asked once a second, with the reply's context. */
    bool (*is_wanted)(const void *context);
} ProbeRequest;

/* Answers {ok, items, count, filtered, complete, feed, warnings, error, hint, http_status}. With
 * finds_feeds it adds `found`, which is End.found, and `rate_limited`. */
void engine_probe(Engine *engine, ProbeRequest request, ReplyFn *reply, void *context, Now now);
