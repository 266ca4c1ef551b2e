/* What one worker is told of a config's policy. */
#pragma once

#include "common/base/arena.h"
#include "proto/worker_pool.h"

/* A config's policy may have pool_hosts, {pool: [host]}, for the hosts that a pool's jobs name.
 * This gives it as MESSAGE_POLICY has it, with those of `pool` alone, or of every pool if that is
 * NULL. */
Str policy_for_pool(Str policy, const WorkerPool *pool, Arena *arena);
