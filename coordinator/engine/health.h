/* Whether sources work and there are workers to read them, and who is told when that changes. */
#pragma once

#include "coordinator/alerts/alerts.h"
#include "coordinator/catalog/catalog.h"
#include "coordinator/engine/registry.h"

typedef struct Health Health;

/* Borrows its arguments. Release it with free. */
Health *health_new(Events *events, const Catalog *catalog, Registry *registry, Alerts *alerts);

void health_succeed(Health *health, Workflow *workflow);
/* message and hint come from outside, and are redacted here. */
void health_fail(Health *health, Workflow *workflow, Str message, Str hint);
/* Disables a workflow whose own part of the store cannot be read. */
void health_note_damage(Health *health, Workflow *workflow);
/* After a failure: the next poll waits this long, also across a restart. */
void health_back_off(Health *health, Workflow *workflow, int64_t wait_ms);
void health_note_items(Health *health, Workflow *workflow);
/* Forgets the failures, and enables the workflow. */
void health_clear_failures(Health *health, Workflow *workflow);
/* Ends the alerts about a source. */
void health_clear_alerts(Health *health, const char *workflow);

void health_note_workers(Health *health, size_t working);
/* Once a second: how many polls are late, and which has waited longest. */
void health_note_late(Health *health, uint64_t count, const Workflow *longest, int64_t waited_ms);
/* Once a second: looks for quiet sources, and for a fleet that stays empty. */
void health_check(Health *health);
