/* What /v1/preview and /v1/discover share: their limits, and the way to a probe. */
#pragma once

#include "coordinator/api/call.h"
#include "coordinator/config/untrusted.h"
#include "coordinator/engine/probes.h"

/* The first member of such a call's state. */
typedef struct {
    const char *prefix; /* of the caller's token; empty if it has none */
    int64_t deadline_ms;
} ProbeTicket;

/* Gives the call a zeroed state of that size, with its ticket filled in. NULL, with the call
 * answered, if too many are under way. */
void *previews_admit(Call *call, size_t state_size);
/* Ends load, and gives the config of one workflow with that trigger. NULL after a fault. */
Config *previews_compile(UntrustedLoad **load, const Value *definition, Arena *arena,
                         const Value **findings);
/* Reads it within the call's time, and for as long as its client stays. */
void previews_probe(Call *call, Engine *engine, ProbeRequest request, ReplyFn *reply);
