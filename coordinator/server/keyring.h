/* A folder of fleet keys: the coordinator's own, and one NAME.key for each worker it admits. */
#pragma once

#include "common/base/buf.h"
#include "proto/wire/transport.h"

#include <limits.h>

typedef struct {
    char public_key[KEY_TEXT_SIZE];
    char name[NAME_MAX + 1]; /* of its file, less ".key" */
    WorkerPool pool;
    bool contested; /* another file binds the same key to another pool */
} AdmittedKey;

typedef struct {
    FleetKey own;
    Buf admitted; /* of AdmittedKey */
} Keyring;

/* Leaves *ring as it was if this fails. */
int keyring_load(Keyring *ring, const char *directory, Error *err);
void keyring_free(Keyring *ring);
/* NULL if the key is not admitted. Lasts until the next load. */
const AdmittedKey *keyring_find(const Keyring *ring, const char *public_key);
/* Of who is admitted, and to which pool. */
uint64_t keyring_hash(const Keyring *ring);
/* For engine_revoke. */
bool keyring_admits_to_pool(void *ring, const char *public_key, const WorkerPool *pool);
/* Writes the keys that are missing, bound to pool. Appends a line for each file to report. */
int keyring_generate(const char *directory, const char *const *names, size_t count,
                     const WorkerPool *pool, Buf *report, Error *err);
