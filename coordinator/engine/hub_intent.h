/* A WebSub hub's verification or denial. */
#pragma once

#include "common/base/base.h"

typedef struct {
    Str mode, topic, reason;
    uint64_t lease_s;
} HubIntent;
