/* Carries actions to workers and file channels, once all that led to them is synced. An action
 * whose worker is lost goes to another. When a step may leave is decided before it comes here, in
 * lanes.h. */
#pragma once

#include "coordinator/delivery/action.h"
#include "coordinator/fleet/fleet.h"
#include "coordinator/metrics/meters.h"
#include "coordinator/store/sync_queue.h"

typedef struct Deliveries Deliveries;

typedef struct {
    /* outcome is redacted. It is NULL for a step that is handed back, as its pool stays empty. */
    void (*done)(void *context, uint64_t ticket, const Outcome *outcome, Now now);
    void (*write_file)(void *context, const Channel *channel, uint64_t id, Str line);
    void *context;
} DeliveriesIo;

/* Borrows its arguments. The id of a write to a file channel is its ticket mixed with salt, so that
 * the answer to an earlier engine's write means nothing. */
Deliveries *deliveries_new(Fleet *fleet, SyncQueue *effects, Meters *meters, DeliveriesIo io,
                           uint64_t salt);
/* The sync queue must be empty. */
void deliveries_destroy(Deliveries **deliveries);

void deliveries_add(Deliveries *deliveries, const Action *action, Now now);
void deliveries_withdraw(Deliveries *deliveries, uint64_t ticket);
void deliveries_file_written(Deliveries *deliveries, uint64_t id, const Outcome *outcome, Now now);
/* Sends what can go. */
void deliveries_tick(Deliveries *deliveries, Now now);

/* As the Performer's two questions. */
size_t deliveries_room(const Deliveries *deliveries, JobNeeds needs);
Stranded deliveries_why_stranded(const Deliveries *deliveries, JobNeeds needs);

/* Why the alert that waits here cannot go, and its pool. */
Stranded deliveries_stranded_alert(const Deliveries *deliveries, WorkerPool *pool);

size_t deliveries_in_flight(const Deliveries *deliveries);
/* The alerts that are for a worker in no pool, and have no outcome yet. */
size_t deliveries_alert_count(const Deliveries *deliveries);
