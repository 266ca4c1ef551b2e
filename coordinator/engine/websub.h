/* WebSub: gives a callback to each feed that names a hub, and turns the hub's pushes into polls.
 * Workflows that read one feed share its callback, which ends with the last of them. */
#pragma once

#include "coordinator/engine/hub_intent.h"
#include "coordinator/engine/tasks.h"

typedef struct Websub Websub;

/* Loads the callbacks. Those that no workflow is bound to by the next tick are ended. */
Websub *websub_new(Events *events, Meters *meters, Fleet *fleet, Tasks *tasks, const Config *config,
                   uint64_t seed);
void websub_destroy(Websub **websub);
/* Comes before the workflows of that config are bound. */
void websub_configure(Websub *websub, const Config *config);
/* Follows each start and reload. key is the store's, or NULL. */
void websub_set_key(Websub *websub, const Sha256 *key);
/* Gives the time at which it next has work. */
int64_t websub_tick(Websub *websub);
/* Whether it has any callback. If not, it needs no tick. */
bool websub_is_in_use(const Websub *websub);

/* The workflow is new, or has a new spec. */
void websub_bind(Websub *websub, Workflow *workflow);
void websub_unbind(Websub *websub, Workflow *workflow);
/* Has the poll look for a hub, if one is wanted. Gives whether it will. */
bool websub_prepare_poll(const Workflow *workflow, const Worker *worker, Poll *poll);
/* Such a poll has parsed the feed. */
void websub_note_links(Websub *websub, Workflow *workflow, Str hub, Str topic);

/* As in websub_calls.h. */
bool websub_hear_hub(Websub *websub, Str token, const HubIntent *intent);
Str websub_secret(const Websub *websub, Str token, Arena *arena);
void websub_take_push(Websub *websub, Str token, bool signed_right);

/* Sets `websub` in a workflow's description, and adds to its `warnings`. */
void websub_describe(const Workflow *workflow, Value *map, Arena *arena, Now now);
