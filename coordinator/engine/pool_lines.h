/* What waits for the workers of each pool, so that a pool that is full or empty holds up no other.
 * The lines are a list. The first is for the workers in no pool, and all last as long as it. */
#pragma once

#include "coordinator/engine/events.h"
#include "coordinator/fleet/fleet.h"

typedef struct PoolLine {
    WorkerPool pool;
    const Events *events;
    const Fleet *fleet;
    Heap timers[STANDING_COUNT];  /* of workflows */
    Heap overdue[STANDING_COUNT]; /* of tasks that are out, by when they may have to give way */
    /* Of tasks that came through their host's queue and found no room, by their due time. */
    Heap polls[STANDING_COUNT], renders[STANDING_COUNT];
    struct PoolLine *next;
} PoolLine;

PoolLine *pool_lines_new(const Events *events, const Fleet *fleet);
void pool_lines_destroy(PoolLine **lines);
/* Adds the line if there is none. */
PoolLine *pool_lines_for(PoolLine *lines, const WorkerPool *pool);

bool pool_line_has_room(const PoolLine *line, JobBudget budget, Standing standing);
