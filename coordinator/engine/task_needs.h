/* What a workflow's polls or stream need of a worker and of a connection. */
#pragma once

#include "coordinator/engine/workflow.h"
#include "coordinator/fleet/fleet.h"
#include "coordinator/schedule/hosts.h"

JobBudget task_needs_budget(const Trigger *trigger);
JobNeeds task_needs_of(const Workflow *workflow, JobBudget budget);
/* Why no worker of the fleet may take its job. */
Stranded task_needs_why_unmet(const Fleet *fleet, const Workflow *workflow);
/* The connection whose concurrency its polls obey. The name is empty if there is none. */
HostName task_needs_connection(const WorkflowSpec *spec);
