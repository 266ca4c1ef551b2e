/* What runs and alerts ask to have done, and whom they ask. */
#pragma once

#include "coordinator/config/config.h"
#include "coordinator/fleet/fleet.h"

/* Set in the tickets of alerts, and never in those of runs. */
#define ALERT_TICKET (UINT64_C(1) << 63)

/* An effect to perform. Exactly one Outcome comes back under its ticket, unless it is withdrawn. */
typedef struct {
    uint64_t ticket;
    Str json; /* see proto/action.h */
    int64_t timeout_ms;
    JobNeeds needs; /* of the worker */
    /* Set for `file` and `stdout`, which the coordinator writes itself: json is then the event. */
    const Channel *file;
} Action;

typedef struct {
    /* Copies action, and answers later, never inside the call. */
    void (*perform)(void *context, const Action *action);
    void (*withdraw)(void *context, uint64_t ticket);
    void *context;
    /* How many more such actions the workers take now. NULL for any number. */
    size_t (*room)(void *context, JobNeeds needs);
    /* As fleet_why_stranded. May be NULL. */
    Stranded (*why_stranded)(void *context, JobNeeds needs);
} Performer;
