/* The HTTP API, the hooks and the dashboard. */
#pragma once

#include "coordinator/api/host.h"

typedef struct Api Api;

/* Listens on HOST:PORT, on the host's loop. */
int api_new(ApiHost host, const char *address, Api **out, Error *err);
/* Called after the engine is destroyed, so no reply is owed. Lets queued answers leave. */
void api_destroy(Api **api);
/* Whether the API could go on safely under config. A reload asks before it changes anything. */
int api_accepts_config(const Api *api, const Config *config, Error *err);
/* The host's config was replaced. */
void api_config_changed(Api *api);
/* For the audit log: SIGHUP asked for a reload; the coordinator is about to stop. */
void api_note_reload_signal(Api *api);
void api_flush_audit(Api *api);
/* Runs were created or changed state, and that is synced. Wakes long polls. */
void api_runs_changed(Api *api);

/* Where other nodes reach an API that listens on address. advertise is HOST, HOST:PORT or NULL. */
int api_public_address(const char *address, const char *advertise, char out[NODE_ADDRESS_SIZE],
                       Error *err);
/* That of ClusterNode. */
const char *api_pin(const Api *api);
/* Whether a command that it has passed to the leader is still out. */
bool api_awaits_leader(const Api *api);
