/* The option `pool`. It is shown, but is in no hash that the gate or a run keeps, and is not sent
 * to workers: it says where a job goes, not what it does. */
#pragma once

#include "coordinator/config/section.h"

/* Leaves *pool alone if the section names none. */
void pools_read(Loader *loader, Section *section, WorkerPool *pool);

/* A channel or connection that a job uses. */
typedef struct {
    const char *kind, *name;
    const WorkerPool *pool;
    Place place; /* of the reference to it */
} PoolSource;

/* Gives user, a trigger or a step, the pool of source. It is a fault if it is in another. */
void pools_inherit(Loader *loader, const char *user, WorkerPool *pool, PoolSource source);
/* The same for the connection that section refers to, which may be NULL. */
void pools_inherit_connection(Loader *loader, const char *user, WorkerPool *pool,
                              const Section *section, const Connection *connection);
/* Reports a fault if the section names a pool, as no worker runs what. */
void pools_refuse(Loader *loader, const Section *section, const char *what);
