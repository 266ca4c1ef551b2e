/* Which workflows may be subscribed at a WebSub hub, and which of them read the same feed. */
#pragma once

#include "coordinator/config/config.h"

/* The same for workflows that can share a callback. It is stored, and made of no secret. It is 0
 * for one that reads no feed, keeps to `cron`, has opted out, or sends anything that may be a
 * credential: a private feed's `self` link often repeats it, and the hub would be told that. */
uint64_t websub_key(const WorkflowSpec *spec);
/* That of its source, or NULL. */
const char *websub_proxy(const WorkflowSpec *spec);
