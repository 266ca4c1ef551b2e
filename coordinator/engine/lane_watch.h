/* Keeps the meters of the lanes up to date, and raises and ends their alerts. */
#pragma once

#include "coordinator/delivery/deliveries.h"
#include "coordinator/engine/parts.h"

/* A zeroed watch is ready for use. */
typedef struct {
    uint64_t version; /* of the lanes */
    int64_t next_ms;
    bool looked;
    uint64_t down_hash;  /* of the lanes that had an alert */
    StrandedPolls polls; /* counted once a second */
    int64_t polls_due_ms;
    bool stranded, logged;
    int64_t stranded_ms; /* since when that has been so */
} LaneWatch;

/* Gives the time at which it next has work. */
int64_t lane_watch_tick(LaneWatch *watch, const Parts *parts, const Deliveries *deliveries,
                        Now now);
