/* Who sent a frame. It stands apart from transport.h so that pure code can name it. */
#pragma once

#include "proto/worker_pool.h"

enum { KEY_TEXT_SIZE = 41 }; /* of a CURVE key, in Z85 */

typedef struct {
    Str address;            /* opaque; names the connection */
    const char *public_key; /* NULL for a local worker */
    /* What the coordinator's own copy of that key says, never the worker. */
    const char *key_name;
    WorkerPool pool;
} Peer;
