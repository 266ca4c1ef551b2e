#include "coordinator/engine/task_needs.h"

enum { DATABASE_CONCURRENCY = 4 };

JobBudget task_needs_budget(const Trigger *trigger) {
    return trigger->kind == TRIGGER_STREAM         ? BUDGET_NONE
           : value_get(trigger->options, "render") ? BUDGET_RENDERS
                                                   : BUDGET_POLLS;
}

JobNeeds task_needs_of(const Workflow *workflow, JobBudget budget) {
    const Trigger *trigger = workflow->spec->trigger;
    const uint32_t for_memory = budget == BUDGET_NONE ? 0 : workflow->subscription.revision;
    return (JobNeeds){.revision = trigger->worker_revision > for_memory ? trigger->worker_revision
                                                                        : for_memory,
                      .budget = budget,
                      .pool = trigger->pool};
}

Stranded task_needs_why_unmet(const Fleet *fleet, const Workflow *workflow) {
    return fleet_why_stranded(fleet,
                              task_needs_of(workflow, task_needs_budget(workflow->spec->trigger)));
}

/* Others have their hosts' limits, so they obey a connection's only where it names one. */
HostName task_needs_connection(const WorkflowSpec *spec) {
    const Value *options = spec->trigger->options, *connection = value_get(options, "connection");
    if (!connection || !trigger_is_polled(spec->trigger))
        return (HostName){0};
    const int64_t concurrency =
        value_get_int(connection, "concurrency", *spec->host ? 0 : DATABASE_CONCURRENCY);
    return (HostName){concurrency ? value_str(value_get(options, "connection_ref")) : STR(""),
                      (uint32_t)concurrency};
}
