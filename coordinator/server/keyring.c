#include "coordinator/server/keyring.h"

#include "common/base/hash.h"
#include "common/base/log.h"
#include "coordinator/store/data_dir.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>

static const char own_name[] = "coordinator";

static const char *key_path(Buf *path, const char *directory, const char *name) {
    buf_clear(path);
    buf_printf(path, "%s/%s.key", directory, name);
    return path->data;
}

static AdmittedKey *find_key(const Buf *admitted, const char *public_key) {
    AdmittedKey *keys = (AdmittedKey *)admitted->data;
    for (size_t i = 0; i < admitted->len / sizeof *keys; i++)
        if (strcmp(keys[i].public_key, public_key) == 0)
            return &keys[i];
    return NULL;
}

static void admit(Buf *admitted, const FleetKey *key, Str name) {
    AdmittedKey entry = {.pool = key->pool}, *same = find_key(admitted, key->public_key);
    memcpy(entry.public_key, key->public_key, KEY_TEXT_SIZE);
    (void)snprintf(entry.name, sizeof entry.name, "%.*s", STR_ARG(name));
    if (!same) {
        buf_add(admitted, &entry, sizeof entry);
    } else if (!worker_pool_equal(&same->pool, &key->pool)) {
        same->contested = true;
        log_warn(NULL,
                 "a worker's key is not admitted: %s.key and %s.key bind it to different pools",
                 same->name, entry.name);
    }
}

static void admit_file(Buf *admitted, const FleetKey *own, const char *directory,
                       const char *file) {
    const char *suffix = strrchr(file, '.');
    if (file[0] == '.' || !suffix || strcmp(suffix, ".key") != 0)
        return;
    CLEANUP(buf_free) Buf path = {0};
    buf_printf(&path, "%s/%s", directory, file);
    FleetKey key;
    Error err;
    if (fleet_key_read(path.data, &key, &err) < 0)
        log_failure(LOG_LEVEL_WARN, NULL, "a worker's key is not admitted", &err);
    else if (strcmp(key.public_key, own->public_key) != 0)
        admit(admitted, &key, (Str){file, (size_t)(suffix - file)});
}

int keyring_load(Keyring *ring, const char *directory, Error *err) {
    CLEANUP(buf_free) Buf path = {0};
    Keyring loaded = {0};
    if (fleet_key_read(key_path(&path, directory, own_name), &loaded.own, err) < 0)
        return err->code;
    DIR *folder = opendir(directory);
    if (!folder)
        return error_set(err, ERR_INVALID, NULL, "cannot read %s: %s", directory, strerror(errno));
    for (const struct dirent *entry; (entry = readdir(folder));)
        admit_file(&loaded.admitted, &loaded.own, directory, entry->d_name);
    closedir(folder);
    keyring_free(ring);
    *ring = loaded;
    return 0;
}

void keyring_free(Keyring *ring) {
    buf_free(&ring->admitted);
}

const AdmittedKey *keyring_find(const Keyring *ring, const char *public_key) {
    const AdmittedKey *key = find_key(&ring->admitted, public_key);
    return key && !key->contested ? key : NULL;
}

uint64_t keyring_hash(const Keyring *ring) {
    const AdmittedKey *keys = (const AdmittedKey *)ring->admitted.data;
    uint64_t sum = 0; /* so that the order of the files does not matter */
    for (size_t i = 0; i < ring->admitted.len / sizeof *keys; i++)
        if (!keys[i].contested)
            sum += hash_fast(str_of(keys[i].public_key), hash_fast(str_of(keys[i].pool.name), 0));
    return sum;
}

bool keyring_admits_to_pool(void *ring, const char *public_key, const WorkerPool *pool) {
    const AdmittedKey *key = keyring_find(ring, public_key);
    return key && worker_pool_equal(&key->pool, pool);
}

static int ensure_key(const char *path, const FleetKey *coordinator, const WorkerPool *pool,
                      FleetKey *key, Buf *report, Error *err) {
    const int found = fleet_key_read(path, key, err);
    if (found == 0 && coordinator && strcmp(key->coordinator_key, coordinator->public_key) != 0)
        return error_set(err, ERR_CONFLICT, "Delete it to make a new one.",
                         "%s belongs to another coordinator's key", path);
    if (found == 0 && worker_pool_is_named(pool) && !worker_pool_equal(pool, &key->pool))
        return error_set(err, ERR_CONFLICT,
                         "Delete it to make a new one, or set \"pool = NAME\" in it and reload.",
                         "%s exists, and is not in pool %s", path, pool->name);
    if (found == 0)
        buf_printf(report, "kept %s\n", path);
    if (found != ERR_NOT_FOUND)
        return found;
    if (fleet_key_generate(key, err) < 0)
        return err->code;
    key->pool = *pool;
    if (coordinator)
        memcpy(key->coordinator_key, coordinator->public_key, KEY_TEXT_SIZE);
    if (fleet_key_write(path, key, err) < 0)
        return err->code;
    buf_printf(report, "wrote %s\n", path);
    return 0;
}

int keyring_generate(const char *directory, const char *const *names, size_t count,
                     const WorkerPool *pool, Buf *report, Error *err) {
    for (size_t i = 0; i < count; i++)
        if (!names[i][0] || names[i][0] == '.' || strchr(names[i], '/') ||
            strcmp(names[i], own_name) == 0)
            return error_set(err, ERR_INVALID, "Use a plain name, such as the worker's host.",
                             "\"%s\" cannot name a worker's key", names[i]);
    CLEANUP(buf_free) Buf path = {0};
    FleetKey own, worker;
    if (data_dir_create(directory, err) < 0 ||
        ensure_key(key_path(&path, directory, own_name), NULL, &(WorkerPool){0}, &own, report,
                   err) < 0)
        return err->code;
    for (size_t i = 0; i < count; i++)
        if (ensure_key(key_path(&path, directory, names[i]), &own, pool, &worker, report, err) < 0)
            return err->code;
    return 0;
}
