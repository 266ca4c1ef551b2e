/* What the meters would say if there were only the workflows under one prefix. */
#pragma once

#include "coordinator/engine/engine.h"
#include "coordinator/metrics/meters.h"

/* Counts the workflows by state, and sets what meters has of them as things stand. The counters
 * since the start are not kept by name, and are left alone. */
void prefix_survey(Engine *engine, const char *prefix, uint64_t workflows[WORKFLOW_STATE_COUNT],
                   Meters *meters, Now now);
