#include "coordinator/engine/pool_lines.h"

#include <stdlib.h>

PoolLine *pool_lines_new(const Events *events, const Fleet *fleet) {
    PoolLine *line = mem_alloc(sizeof *line);
    *line = (PoolLine){.events = events, .fleet = fleet};
    return line;
}

void pool_lines_destroy(PoolLine **lines) {
    for (PoolLine *line; (line = *lines);) {
        *lines = line->next;
        for (size_t i = 0; i < STANDING_COUNT; i++) {
            heap_free(&line->timers[i]);
            heap_free(&line->overdue[i]);
            heap_free(&line->polls[i]);
            heap_free(&line->renders[i]);
        }
        free(line);
    }
}

PoolLine *pool_lines_for(PoolLine *lines, const WorkerPool *pool) {
    PoolLine *line = lines;
    for (; !worker_pool_equal(&line->pool, pool); line = line->next) {
        if (!line->next) {
            line->next = pool_lines_new(line->events, line->fleet);
            line->next->pool = *pool;
        }
    }
    return line;
}

bool pool_line_has_room(const PoolLine *line, JobBudget budget, Standing standing) {
    return fleet_room(line->fleet,
                      (JobNeeds){.budget = budget, .standing = standing, .pool = line->pool}) > 0;
}
