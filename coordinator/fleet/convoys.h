/* A host with many workflows is split among the workers. Those of its polls that fall due together
 * still go to one local worker, as a convoy, where they share wake-ups, frames and connections. A
 * poll that is late goes to its own worker, so a host that one core cannot serve gets them all. */
#pragma once

#include "coordinator/fleet/fleet.h"

enum { CONVOY_SLOTS = 256, CONVOY_LATE_MS = 100 };

typedef struct {
    uint64_t host;
    int64_t began_ms;
    size_t place;
} Convoy;

/* Ready for use when zeroed. Hosts that share a slot only cut each other's convoys short. */
typedef struct {
    Convoy slots[CONVOY_SLOTS];
} Convoys;

/* The place of the worker that a poll should prefer. own is that of its workflow's worker. */
size_t convoys_place(Convoys *convoys, const Fleet *fleet, Str host, size_t own, int64_t due_ms,
                     int64_t now_ms);
