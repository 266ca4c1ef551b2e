/* What `picket add` does before it stores a source. */
#pragma once

#include "common/json/value.h"
#include "coordinator/cli/command.h"

typedef struct {
    bool exists, reads_feeds;
} AddTarget;

/* Asks about the workflow. One that is missing will be made to read feeds. */
int add_site_find_target(const Invocation *call, AddTarget *out, Error *err);
/* Gives source the url, and title, of the first feed that its url leads to. */
int add_site_find_feed(const Invocation *call, Value *source, Error *err);
/* Stores the missing workflow: it tells --channel, or the config's only channel, of each item. */
int add_site_make_workflow(const Invocation *call, Error *err);
