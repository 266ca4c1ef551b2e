/* The hosts and connections that workflows poll, as the API shows them. */
#pragma once

#include "coordinator/engine/engine.h"

/* Gives {hosts: [{name, sources, waiting, …}], next}, by name. after may be NULL. A host is
 * behind while polls wait for it, or it rests. */
const Value *host_list_describe(Engine *engine, bool only_behind, const char *after, size_t limit,
                                Arena *arena, Now now);
