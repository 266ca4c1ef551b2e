#include "coordinator/cluster/snapshots.h"

#include "common/base/buf.h"
#include "common/base/hash.h"
#include "coordinator/store/data_dir.h"
#include "coordinator/store/replica.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum { PART_BYTES = 4 * MIB, MIN_JOURNAL_BYTES = 8 * MIB };

/* The database holds two snapshots while one is taken. Half as much journal leaves room for what is
 * written meanwhile, within three times the store. */
bool snapshots_are_due(const LeaseRow *lease, uint64_t store_bytes) {
    return (lease->journal_bytes > MIN_JOURNAL_BYTES &&
            lease->journal_bytes > lease->snapshot_bytes / 2) ||
           lease->snapshot_bytes > store_bytes + store_bytes / 2 + MIN_JOURNAL_BYTES;
}

static void close_file(FILE **file) {
    if (*file)
        (void)fclose(*file);
    *file = NULL;
}

static void close_folder(DIR **folder) {
    if (*folder)
        closedir(*folder);
}

static int refuse_file(const char *verb, const char *path, Error *err) {
    return error_set(err, ERR_UNAVAILABLE,
                     errno == ENOSPC ? "The disk is full. Free some space." : NULL,
                     "cannot %s %s: %s", verb, path, strerror(errno));
}

typedef struct {
    Tables *tables;
    uint64_t term;
    Snapshot *snapshot;
} Upload;

static int go_on(void *context, Error *err) {
    const Upload *upload = context;
    const atomic_bool *cancelled = upload->tables->database.cancelled;
    if (cancelled && *cancelled)
        return error_set(err, ERR_CANCELLED, NULL, "the snapshot was given up");
    const Journal journal = tables_journal(upload->tables);
    return upload->snapshot->founds ? journal.renew(journal.context, upload->term, 0, err) : 0;
}

static int upload_part(Upload *upload, const char *name, Str data, Error *err) {
    Snapshot *snapshot = upload->snapshot;
    if (go_on(upload, err) < 0)
        return err->code;
    snapshot->bytes += data.len;
    return database_query(&upload->tables->database,
                          "INSERT INTO picket_snapshots VALUES ($1, $2, $3::text, $4::bytea)",
                          SQL_ARGUMENTS(SQL_NUMBER(snapshot->id), SQL_NUMBER(snapshot->parts++),
                                        SQL_TEXT(name), SQL_BYTES(data)),
                          NULL, err);
}

static int upload_file(Upload *upload, const char *directory, const char *name, Error *err) {
    CLEANUP(buf_free) Buf path = {0};
    CLEANUP(buf_free) Buf part = {0};
    buf_printf(&path, "%s/%s", directory, name);
    CLEANUP(close_file) FILE *file = fopen(path.data, "rbe");
    if (!file)
        return refuse_file("read", path.data, err);
    char *data = buf_reserve(&part, PART_BYTES);
    for (size_t len = PART_BYTES; len == PART_BYTES;) {
        len = fread(data, 1, PART_BYTES, file);
        if (ferror(file))
            return refuse_file("read", path.data, err);
        if (upload_part(upload, name, (Str){data, len}, err) < 0)
            return err->code;
    }
    return 0;
}

static int upload_files(Upload *upload, const char *directory, Error *err) {
    CLEANUP(close_folder) DIR *files = opendir(directory);
    if (!files)
        return refuse_file("read", directory, err);
    for (const struct dirent *entry; (entry = readdir(files));)
        if (entry->d_name[0] != '.' && upload_file(upload, directory, entry->d_name, err) < 0)
            return err->code;
    return 0;
}

int snapshots_upload(Tables *tables, uint64_t term, Disk *disk, const NodeFolder *folder,
                     Snapshot *snapshot, Error *err) {
    char directory[PATH_MAX];
    Upload upload = {tables, term, snapshot};
    snapshot->id = hash_random() >> 1 | 1;
    const bool sent = folder_clear_transfer(folder, directory, err) == 0 &&
                      replica_checkpoint(disk, directory, err) == 0 &&
                      replica_check(directory, go_on, &upload, err) == 0 &&
                      upload_files(&upload, directory, err) == 0;
    folder_end_transfer(folder);
    return sent ? 0 : err->code;
}

/* Counting the parts keeps a database that has gone back meanwhile from publishing half of them. */
int snapshots_publish(Tables *tables, uint64_t term, const Snapshot *snapshot, Error *err) {
    CLEANUP(rows_free) PGresult *rows = NULL;
    if (database_query(
            &tables->database,
            "UPDATE picket_lease SET snapshot = $2, snapshot_parts = $3,"
            "  snapshot_bytes = $4, snapshot_seq = $5, journal_bytes = journal_bytes - $6"
            " WHERE term = $1 AND head >= $7 AND"
            "  (SELECT count(*) FROM picket_snapshots WHERE snapshot = $2) = $3"
            " RETURNING 1",
            SQL_ARGUMENTS(SQL_NUMBER(term), SQL_NUMBER(snapshot->id), SQL_NUMBER(snapshot->parts),
                          SQL_NUMBER(snapshot->bytes), SQL_NUMBER(snapshot->seq),
                          SQL_NUMBER(snapshot->journal_bytes), SQL_NUMBER(snapshot->newest)),
            &rows, err) < 0)
        return err->code;
    if (PQntuples(rows) == 0)
        return error_set(err, ERR_CONFLICT, NULL, "the lease is no longer this node's");
    return 0;
}

/* The long deletes are apart from the update, whose lock on the lease would hold up the journal.
 * Autovacuum comes once a minute, by when a busy journal has grown by many times its bound. */
int snapshots_trim(Tables *tables, uint64_t term, Error *err) {
    static const char *const steps[] = {
        "UPDATE picket_lease SET trimmed_below = snapshot_seq WHERE term = $1",
        "DELETE FROM picket_journal"
        " WHERE seq < (SELECT trimmed_below FROM picket_lease WHERE term = $1)",
        "DELETE FROM picket_snapshots"
        " WHERE snapshot <> (SELECT snapshot FROM picket_lease WHERE term = $1)",
    };
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (database_query(&tables->database, steps[i], SQL_ARGUMENTS(SQL_NUMBER(term)), NULL,
                           err) < 0)
            return err->code;
    return database_script(&tables->database,
                           "VACUUM (INDEX_CLEANUP ON) picket_journal, picket_snapshots", err);
}

static int finish_file(FILE **file, const Buf *path, Error *err) {
    if (*file && (fflush(*file) != 0 || fsync(fileno(*file)) < 0))
        return refuse_file("write", path->data, err);
    close_file(file);
    return 0;
}

static int download_files(Tables *tables, const LeaseRow *lease, const char *directory,
                          Error *err) {
    CLEANUP(buf_free) Buf path = {0};
    CLEANUP(close_file) FILE *file = NULL;
    for (uint64_t part = 0; part < lease->snapshot_parts; part++) {
        CLEANUP(rows_free) PGresult *rows = NULL;
        if (database_query(
                &tables->database,
                "SELECT file, data FROM picket_snapshots WHERE snapshot = $1 AND part = $2",
                SQL_ARGUMENTS(SQL_NUMBER(lease->snapshot), SQL_NUMBER(part)), &rows, err) < 0)
            return err->code;
        if (PQntuples(rows) == 0)
            return error_set(err, ERR_UNAVAILABLE, NULL,
                             "a part of the snapshot is gone: a newer one may have replaced it");
        const Str name = rows_bytes(rows, 0, 0), data = rows_bytes(rows, 0, 1);
        if (strchr(name.data, '/'))
            return error_set(err, ERR_UNAVAILABLE, NULL, "the snapshot is damaged");
        if (!file || !str_is(name, strrchr(path.data, '/') + 1)) {
            if (finish_file(&file, &path, err) < 0)
                return err->code;
            buf_clear(&path);
            buf_printf(&path, "%s/%s", directory, name.data);
            file = fopen(path.data, "wbxe");
        }
        if (!file || fwrite(data.data, 1, data.len, file) != data.len)
            return refuse_file("write", path.data, err);
    }
    return finish_file(&file, &path, err);
}

int snapshots_download(Tables *tables, const LeaseRow *lease, const NodeFolder *folder,
                       Error *err) {
    char directory[PATH_MAX];
    const bool taken = folder_clear_transfer(folder, directory, err) == 0 &&
                       data_dir_create(directory, err) == 0 &&
                       download_files(tables, lease, directory, err) == 0 &&
                       data_dir_adopt_partial(folder->path, err) == 0;
    folder_end_transfer(folder);
    return taken ? 0 : err->code;
}
