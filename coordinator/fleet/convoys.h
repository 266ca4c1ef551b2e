/* A host with many workflows is split among the workers. Those of its prompt polls that fall due
 * together still go to one local worker, as a convoy, where they share wake-ups, frames and
 * connections. So that a busy host has every core, a poll goes to its own worker if it is late, or
 * if the convoy's has far more jobs. */
#pragma once

#include "coordinator/fleet/fleet.h"

enum { CONVOY_SLOTS = 256, CONVOY_LATE_MS = 100, CONVOY_MORE_JOBS = 32 };

typedef struct {
    uint64_t host;
    int64_t began_ms;
    size_t place;
} Convoy;

/* Ready for use when zeroed. Hosts that share a slot only cut each other's convoys short. */
typedef struct {
    Convoy slots[CONVOY_SLOTS];
} Convoys;

/* The place of the worker that a poll should prefer to needs.home, or else that. */
size_t convoys_place(Convoys *convoys, const Fleet *fleet, JobNeeds needs, Str host, int64_t due_ms,
                     int64_t now_ms);
