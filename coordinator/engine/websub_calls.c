#include "coordinator/engine/websub_calls.h"

#include "coordinator/engine/parts.h"

bool engine_hear_hub(Engine *engine, Str token, const HubIntent *intent, Now now) {
    const Parts *parts = engine_parts(engine);
    event_begin(parts->events, now);
    const bool agrees = websub_hear_hub(parts->websub, token, intent);
    event_end(parts->events);
    return agrees;
}

Str engine_callback_secret(Engine *engine, Str token, Arena *arena) {
    return websub_secret(engine_parts(engine)->websub, token, arena);
}

void engine_take_hub_push(Engine *engine, Str token, bool signed_right, Now now) {
    const Parts *parts = engine_parts(engine);
    event_begin(parts->events, now);
    websub_take_push(parts->websub, token, signed_right);
    event_end(parts->events);
}
