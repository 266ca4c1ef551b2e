/* The hosts and connections that workflows poll, as the API shows them. */
#pragma once

#include "coordinator/engine/engine.h"

/* Gives {hosts: [{name, sources, waiting, …}], next}, by name. after may be NULL. A host is
 * behind while polls wait for it, or it rests. Only workflows whose names start with prefix count.
 */
const Value *host_list_describe(Engine *engine, const char *prefix, bool only_behind,
                                const char *after, size_t limit, Arena *arena, Now now);
