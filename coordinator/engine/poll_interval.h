/* A workflow's interval: `every`, or under `max_every` what schedule/slowing.h makes of it. */
#pragma once

#include "coordinator/engine/events.h"

int64_t poll_interval_ms(const Workflow *workflow);
/* After polls.last_ms has been set to its time. */
void poll_interval_note(Events *events, Workflow *workflow, const End *end,
                        const ReadCounts *counts);
