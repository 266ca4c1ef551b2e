/* The counts that a caller may see: all, or those of the names under its prefix. */
#pragma once

#include "coordinator/api/call.h"

typedef struct {
    HostStats host;
    const Meters *meters; /* under a prefix, without the counters since the start */
} CallerStats;

CallerStats caller_stats(Call *call);
/* Whether the caller may see the lane. Under a prefix that is a channel that its token lists. */
bool caller_sees_lane(const Call *call, const LaneReport *lane);
