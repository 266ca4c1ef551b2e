/* A pool is the workers whose keys are bound to one name. They take the jobs that name it, and no
 * others. It is a value, so that it outlasts the config or key that it came from. */
#pragma once

#include "common/base/base.h"

enum { MAX_POOL_NAME_BYTES = 32 };
#define POOL_NAME_HINT "Use up to 32 letters, digits, _ and -, such as dmz."

/* A zeroed one stands for the workers and jobs that are in no pool. */
typedef struct {
    char name[MAX_POOL_NAME_BYTES + 1];
} WorkerPool;

static inline bool worker_pool_is_named(const WorkerPool *pool) {
    return pool->name[0] != '\0';
}

static inline bool worker_pool_equal(const WorkerPool *a, const WorkerPool *b) {
    return a->name[0] == b->name[0] && (!a->name[0] || strcmp(a->name, b->name) == 0);
}

/* False, and *out is left alone, if name cannot be a pool's. */
static inline bool worker_pool_parse(Str name, WorkerPool *out) {
    if (name.len == 0 || name.len > MAX_POOL_NAME_BYTES)
        return false;
    for (size_t i = 0; i < name.len; i++)
        if (!char_is_alnum(name.data[i]) && !char_is_one_of(name.data[i], "_-"))
            return false;
    *out = (WorkerPool){0};
    memcpy(out->name, name.data, name.len);
    return true;
}
