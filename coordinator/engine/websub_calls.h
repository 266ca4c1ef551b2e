/* What a WebSub hub's calls ask of the engine. token is the last segment of a callback's URL. */
#pragma once

#include "coordinator/engine/engine.h"
#include "coordinator/engine/hub_intent.h"

/* Gives whether Picket agrees, which is not to be told before engine_reply has answered. */
bool engine_hear_hub(Engine *engine, Str token, const HubIntent *intent, Now now);
/* What pushes are signed with. Empty if no callback has the token. */
Str engine_callback_secret(Engine *engine, Str token, Arena *arena);

/* Counts a push, and if it is signed right has the feed polled. */
void engine_take_hub_push(Engine *engine, Str token, bool signed_right, Now now);
