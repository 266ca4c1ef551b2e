/* The server's state, and what its files ask of each other. */
#pragma once

#include "common/base/pool.h"
#include "coordinator/api/api.h"
#include "coordinator/cluster/cluster.h"
#include "coordinator/engine/engine_edge.h"
#include "coordinator/engine/stored_commands.h"
#include "coordinator/server/file_channels.h"
#include "coordinator/server/keyring.h"
#include "coordinator/server/locals.h"
#include "coordinator/server/server.h"
#include "coordinator/store/disk.h"

struct event;
typedef struct QueuedDiff QueuedDiff;
typedef struct Reload Reload;
typedef struct Server Server;

enum { SERVER_SIGNALS = 4 };

typedef struct {
    bool wanted; /* whether or not it is due */
    bool reading;
    int64_t due_ms;
    uint64_t stamp;       /* of the file, when it was last read */
    uint64_t leader_hash; /* of the leader's config, then */
} FreshConfig;

struct Server {
    const ServerOptions *options;
    Config *config;
    Meters meters;
    int64_t start_ms;
    int lock;

    struct event_base *base;
    struct event *wake, *pulse, *signals[SERVER_SIGNALS];
    int64_t wake_ms;
    Pool *pool, *diff_pool;
    QueuedDiff *diffs; /* the first is in diff_pool */
    size_t diff_bytes;
    Keyring keys;
    Hub *hub;
    Locals *locals;
    FileChannels *file_channels;
    Api *api;
    unsigned pulses;
    int64_t refusal_logged_ms;
    int64_t stop_by_ms; /* 0 until told to stop */

    /* While the store is broken there is no engine, and failure says why. */
    Disk *disk;
    Engine *engine;
    Error failure;
    uint64_t damaged_subscription; /* on its way from the broken store to the next */
    int64_t reopen_ms;
    size_t backups; /* under way */
    HostStats stats;
    StoreStatus store_status;
    int64_t measure_ms;
    int64_t backup_due_ms;
    uint64_t backup_rule; /* a hash of the settings that it is due by */

    StoreKey key; /* of the stored workflows */
    bool has_key;
    uint64_t engines; /* made so far */

    Reload *reloading, *next_reload;
    FreshConfig fresh;

    /* In a cluster, the disk is borrowed for a term, and there is an engine only during one. */
    Cluster *cluster;
    uint64_t epoch;
    int64_t take_over_ms; /* by when to start the engine of a new term, or 0 */
    Error refusal;
};

/* recovery.c */
int server_open_store(Server *server, Error *err);
/* On server->disk, which has just been opened. */
int server_start_engine(Server *server, Error *err);
/* Notices a broken store, and opens it again when it is time. */
void server_tend_store(Server *server, Now now);
/* NULL while the store is broken; server_store_failure then says why. Valid for one callback. */
Engine *server_engine(Server *server);
const Error *server_store_failure(const Server *server);
/* Brings the counts in stats up to date, unless the store is broken. */
void server_note_counts(Server *server);

/* store_watch.c. The first is called a few times a second, and the second also after each sync. */
void server_watch_store(Server *server, Now now);
void server_watch_room(Server *server);
/* text is NULL once the trouble is over. */
void server_set_store_trouble(Server *server, StoreTrouble trouble, const char *text);

/* clustering.c. The first refuses a folder that does not suit the flags or the database. */
int server_check_cluster(Server *server, Error *err);
void server_join_cluster(Server *server);
/* Tells the other nodes of a change of config. */
void server_describe_node(Server *server);
/* Starts the engine of a new term, or ends the term once its engine is gone. */
void server_tend_term(Server *server, Now now);
/* As disk_sync, to the disk or the journal. */
void server_sync(Server *server, bool everything);
/* False once a leader cannot be sure of its lease; the store is then broken. */
bool server_may_act(const Server *server);

/* fresh_config.c, for a server that waits to take over. The first reads the files if that is due.
 * The second does too, and gives whether all that is wanted has been read. */
void server_keep_config_fresh(Server *server);
bool server_has_fresh_config(Server *server);
uint64_t server_config_hash(const Config *config);

/* diffs.c */
DiffOffloadFn server_offload_diff;

/* admission.c */
int server_open_hub(Server *server, Error *err);
bool server_admits(void *context, const char *public_key);

/* reload.c. Whether the server can go on under config, which may be NULL. If so, the keys have been
 * read again, and if not, report says why. */
bool server_accepts_config(Server *server, const Config *config, Buf *report);

/* reload.c and backup.c. These answer as ApiHost says; a reload's reply may be NULL. */
void server_reload(Server *server, ReplyFn *reply, void *context);
void server_backup(Server *server, const char *directory, ReplyFn *reply, void *context);
/* Starts the backup that `settings.backup` asks for, if it is due. The store must be open. */
void server_schedule_backup(Server *server, Now now);

/* Works out what a reload would do. */
void server_plan(Server *server, ReplyFn *reply, void *context);
void server_log_lines(Str lines, void (*log)(const char *, const char *, ...));

/* stored.c. The stored workflows on their way into an engine. */
typedef struct {
    StoredSet set;
    StoreKey key;
    bool has_key;
    uint64_t engines;
} StoredLayer;

/* Makes server->engine from the open store, the config and the stored workflows. If their key is
 * wrong, or they do not fit the config, it fails and changes nothing. */
int server_new_engine(Server *server, EngineIo io, Error *err);
/* Copies them from the store, and finds their key as config has it. */
int server_copy_stored(Server *server, const Config *config, StoredLayer *out, Error *err);
bool server_stored_is_stale(const Server *server, const StoredLayer *layer);
/* Once the engine has layer->set.config. */
void server_settle_stored(Server *server, const StoredLayer *layer, Now now);
/* As ApiHost.store_key. */
int server_store_key(Server *server, bool create, const StoreKey **out, Error *err);

/* api_host.c */
ApiHost server_api_host(Server *server);
