/* The route table, and the handlers that it names. openapi.json describes the same routes. */
#pragma once

#include "coordinator/api/call.h"

/* Checks access and parameters, and calls the route's handler. */
void routes_dispatch(Call *call);

/* access.c */
CallFn route_me;
/* audit_routes.c */
CallFn route_audit;
/* status_routes.c */
CallFn route_drain_worker;
CallFn route_health, route_ready, route_stats, route_stats_history, route_workers, route_hosts;
/* channel_routes.c */
CallFn route_channels;
/* metrics.c */
CallFn route_metrics;
/* admin_routes.c */
CallFn route_reload, route_backup, route_config_versions, route_config_version;
/* workflow_lists.c */
CallFn route_workflows, route_workflow;
/* workflow_commands.c: the first takes a WorkflowCommand as its variant. */
CallFn route_workflow_command, route_workflow_poll, route_bulk_remove;
/* causes.c */
CallFn route_causes;
/* stored_routes.c and opml_export.c */
CallFn route_put_workflow, route_remove_workflow, route_move_workflow, route_definition,
    route_definitions, route_add_sources, route_sources;
/* group_routes.c */
CallFn route_groups;
/* discovery.c and previews.c */
CallFn route_discover, route_preview;
/* why.c */
CallFn route_workflow_why;
/* run_routes.c: the last two take a RunCommand as their variant. */
CallFn route_runs, route_run, route_instances, route_run_command, route_runs_command;
/* hooks.c */
CallFn route_hook;
/* websub_routes.c */
CallFn route_websub_intent, route_websub_push;
