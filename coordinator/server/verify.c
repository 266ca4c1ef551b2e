#include "coordinator/server/verify.h"

#include "coordinator/engine/audit_log.h"
#include "coordinator/engine/workflow_check.h"
#include "coordinator/runs/check.h"
#include "coordinator/store/data_dir.h"
#include "coordinator/store/disk.h"
#include "coordinator/store/lineage.h"
#include "coordinator/store/salvage.h"

#include <unistd.h>

static void unlock(const int *fd) {
    if (*fd >= 0)
        close(*fd);
}

/* A disk that is read-only gives no lock, and needs none. */
static int lock_store(const char *data_dir, int *fd, Error *err) {
    if (disk_size(data_dir) == 0)
        return error_set(err, ERR_NOT_FOUND, "Name the folder that `picket run` had as --data.",
                         "%s holds no store", data_dir);
    if (data_dir_lock(data_dir, fd, err) != ERR_CONFLICT)
        return 0;
    error_hint(err, "Stop it first. `picket backup` checks the checksums of a store in use.");
    return err->code;
}

int verify_store(const char *data_dir, Findings *findings, Error *err) {
    CLEANUP(unlock) int lock = -1;
    CLEANUP(salvage_close) Salvage *salvage = NULL;
    if (lock_store(data_dir, &lock, err) < 0 ||
        salvage_open(data_dir, NULL, findings, &salvage, err) < 0)
        return err->code;
    if (!salvage)
        return 0;
    if (salvage_read_all(salvage, NULL, findings, err) < 0)
        return err->code;
    Store *store = salvage_store(salvage);
    workflow_check_all(store, false, findings);
    audit_log_check(store, false, findings);
    runs_check(store, NULL, findings);
    if (store_failure(store) && !findings->problems)
        findings_add(findings, "%s", store_failure(store)->message);
    return 0;
}

static int copy_and_mend(Salvage *salvage, const char *into, Findings *findings, Error *err) {
    CLEANUP(disk_close) Disk *disk = NULL;
    if (disk_open(into, &disk, err) < 0 ||
        salvage_read_all(salvage, disk_store(disk), findings, err) < 0)
        return err->code;
    Store *store = disk_store(disk);
    workflow_check_all(store, true, findings);
    audit_log_check(store, true, findings);
    runs_check(store, salvage_store(salvage), findings);
    if (findings->problems) {
        const Now now = clock_now();
        lineage_restore(store, RESTORE_REPAIR, now.wall_ms, now);
    }
    return disk_finish(&disk, err);
}

static const char *path_in(const char *folder, const char *name, Arena *arena) {
    return arena_printf(arena, "%s/%s", folder, name).data;
}

int verify_repair(const char *data_dir, const char *new_dir, Findings *findings, Error *err) {
    Arena *arena = findings->arena;
    CLEANUP(unlock) int lock = -1;
    CLEANUP(unlock) int new_lock = -1;
    if (lock_store(data_dir, &lock, err) < 0)
        return err->code;
    const char *partial = path_in(new_dir, DATA_PARTIAL_FOLDER, arena);
    CLEANUP(salvage_close) Salvage *salvage = NULL;
    if (data_dir_lock_empty(new_dir, &new_lock, err) < 0 ||
        data_dir_clear_partial(new_dir, err) < 0 ||
        salvage_open(data_dir, path_in(partial, "links", arena), findings, &salvage, err) < 0 ||
        copy_and_mend(salvage, partial, findings, err) < 0 ||
        data_dir_copy_key(path_in(data_dir, DATA_KEY_FILE, arena),
                          path_in(new_dir, DATA_KEY_FILE, arena), err) < 0)
        return err->code;
    salvage_close(&salvage);
    return data_dir_adopt_partial(new_dir, err);
}
