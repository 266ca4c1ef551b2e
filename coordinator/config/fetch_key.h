/* Which workflows make the same request, so that one fetch can serve them all. */
#pragma once

#include "coordinator/config/config.h"

/* Of those of a trigger's options that bear on its request, secrets included. 0 if a poll is not
 * one HTTP request that is the same each time. */
uint64_t fetch_hash_options(const Value *options);
/* The same for workflows that may share a fetch. 0 for one that never does. */
uint64_t fetch_key(const WorkflowSpec *spec);
/* Whether two with one key do make the same request. A hash must not decide whose credentials are
 * used. */
bool fetch_is_same(const WorkflowSpec *a, const WorkflowSpec *b);
