#include "coordinator/store/salvage.h"

#include "coordinator/store/inspect.h"
#include "coordinator/store/patch_up.h"
#include "coordinator/store/record.h"

#include <stdlib.h>

enum { COPY_BATCH_BYTES = 256 * KIB };

struct Salvage {
    Rocks rocks;
    Store *store;
};

/* Gives whether rocks is open, or an error. */
static int open_files(Rocks *rocks, const char *path, const char *scratch, Findings *findings,
                      Error *err) {
    bool log_cut = false;
    const int status = inspect_files(path, &log_cut, err);
    if (status == 0 && log_cut)
        findings_add(findings, "the very end of the log is cut off, so its last writes are lost");
    if (status == 0)
        return rocks_open_to_read(rocks, path, "", err) < 0 ? err->code : true;
    if (status != ERR_INVALID)
        return status;
    findings_add(findings, "%s", err->message);
    if (!scratch)
        return false;
    return patch_up_open(rocks, path, scratch, findings, err) < 0 ? err->code : true;
}

int salvage_open(const char *data_dir, const char *scratch, Findings *findings, Salvage **out,
                 Error *err) {
    char path[PATH_MAX];
    rocks_path(data_dir, path);
    *out = NULL;
    Rocks rocks;
    const int opened = open_files(&rocks, path, scratch, findings, err);
    if (opened <= 0)
        return opened;
    Salvage *salvage = *out = mem_alloc(sizeof *salvage);
    salvage->rocks = rocks;
    salvage->store = store_new(&rocks_backend, &salvage->rocks);
    if (disk_check_format(salvage->store, data_dir, err) == 0)
        return 0;
    salvage_close(out);
    return err->code;
}

void salvage_close(Salvage **salvage) {
    if (!*salvage)
        return;
    store_destroy(&(*salvage)->store);
    rocks_close(&(*salvage)->rocks);
    free(*salvage);
    *salvage = NULL;
}

Store *salvage_store(Salvage *salvage) {
    return salvage->store;
}

typedef struct {
    Store *copy;
    Findings *findings;
    size_t batch_bytes;
} Copying;

static bool copy_record(void *context, Str key, Str value) {
    Copying *copying = context;
    copying->findings->records++;
    if (!copying->copy)
        return true;
    store_put(copying->copy, key, value);
    copying->batch_bytes += key.len + value.len;
    if (copying->batch_bytes >= COPY_BATCH_BYTES) {
        store_commit(copying->copy);
        copying->batch_bytes = 0;
    }
    return true;
}

static const char *contents_at(Str key, const char *if_no_key) {
    switch (key.len ? key.data[0] : 0) {
    case 0:
        return if_no_key;
    case TABLE_CLAIM:
        return "claims";
    case TABLE_LIST:
    case TABLE_PRESENT:
    case TABLE_SEEN:
        return "remembered items";
    case TABLE_DEFERRED:
        return "deferred items";
    case TABLE_STORED:
        return "stored workflows";
    case TABLE_AUDIT:
        return "the audit log";
    case TABLE_CALLBACK:
        return "WebSub callbacks";
    case TABLE_CONFIG:
        return "config versions";
    case TABLE_WORKFLOW:
        return "workflows";
    case TABLE_INSTANCE:
    case TABLE_INSTANCE_INDEX:
        return "instances";
    case TABLE_PAYLOAD:
        return "the data of runs";
    case TABLE_RUN:
        return "runs";
    case TABLE_RUN_META:
    case TABLE_RUN_BY_STATE:
    case TABLE_RUN_BY_WORKFLOW:
        return "the indexes of runs";
    default:
        return "other records";
    }
}

int salvage_read_all(Salvage *salvage, Store *copy, Findings *findings, Error *err) {
    StoreGap *gaps = NULL;
    Copying copying = {copy, findings, 0};
    if (rocks_walk(&salvage->rocks, copy_record, &copying, findings->arena, &gaps, err) < 0)
        return err->code;
    if (copy)
        store_commit(copy);
    for (const StoreGap *gap = gaps; gap; gap = gap->next) {
        const char *from = contents_at(gap->after, "the start");
        const char *to = contents_at(gap->before, "the end");
        if (strcmp(from, to) == 0)
            findings_add(findings, "damage among %s: %s", from, gap->cause);
        else
            findings_add(findings, "damage between %s and %s: %s", from, to, gap->cause);
    }
    return 0;
}
