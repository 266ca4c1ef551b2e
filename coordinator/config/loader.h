/* The state of one load, and the parts of the loader that read each piece of a config.
 *
 * A part reports every fault that it finds and goes on as well as it can. A load with any fault
 * gives no config, so what a part leaves half filled in is never used. */
#pragma once

#include "coordinator/config/config.h"
#include "coordinator/config/written_url.h"
#include "coordinator/config/yaml/node.h"

typedef struct {
    const char *name;
    HostLimit limit;
    int64_t min_every_ms; /* 0 if it is not set */
} HostEntry;

/* A Config, and the memory that it points into. */
typedef struct {
    Config config;
    size_t shares;          /* beyond the first */
    const HostEntry *hosts; /* sorted by name */
    size_t host_count;
    Buf workflows; /* of WorkflowSpec */
    Buf snapshot;
    /* What a later load of stored workflows builds on. */
    Index channels, connections;
    TimezoneSet *zones;
    /* To definitions: those with sources by name, each by its `was`, and each by what comes before
     * a dot in its name. */
    Index parents, successors, dotted;
    Buf shared; /* of const Config *: those that this one points into */
    Arena arena;
} Loaded;

typedef struct {
    const char *name;
    const Value *options; /* NULL if it has a fault */
    WrittenUrl url;       /* all zero if it has none, or if it holds a skipped secret */
    uint64_t url_hash;    /* of the URL as written */
    WorkerPool pool;
} Connection;

/* But for `unassigned`, the hosts are without their ports. */
typedef struct {
    Buf unassigned;           /* of const char *: their jobs' pool is not known yet */
    Value *for_all, *by_pool; /* in load: a list, and a map of lists */
    Index listed;             /* the members of those, as HOST or POOL HOST */
    Index pooled;             /* the hosts in by_pool */
} NamedHosts;

typedef struct {
    ConfigOptions options;
    Loaded *result;
    Arena *kept;   /* for what the config points to */
    Arena load;    /* until the load ends */
    Arena scratch; /* until the present workflow or source is done */
    Report report;
    Secrets secrets;
    TimezoneSet *zones; /* kept; NULL in an isolated load, which reads no file */
    Index channels, connections;
    Index hosts; /* with their ports, to one kept copy */
    NamedHosts named;
    Index triggers, trigger_options, step_lists; /* by signature, so that equal ones are shared */
} Loader;

/* base is NULL, but for an untrusted load. */
void loader_start(Loader *loader, ConfigOptions options, const Config *base);
/* Keeps other alive as long as the result. */
void loader_share(Loader *loader, const Config *other);
/* NULL if there was a fault. */
Config *loader_finish(Loader *loader);

/* Each of these takes a section of the top level, whose value may be NULL, and gives what the
 * snapshot shows of it, in scratch. */
const Value *settings_read(Loader *loader, Pair section, Value *policy);
const Value *alerts_rule_read(Loader *loader, Pair section);
const Value *channels_read(Loader *loader, const Node *map);
const Value *connections_read(Loader *loader, const Node *map);
/* Adds to the result's workflows, and appends a JSON map of them to its snapshot. */
void workflows_read(Loader *loader, const Node *map);

struct Section;
/* Also adds what the snapshot shows of the tokens to settings. */
void tokens_read(Loader *loader, const struct Section *settings);
/* Once channels and connections are read: reports those that a token lists in vain. */
void tokens_check_lists(Loader *loader, const Node *settings);

/* The entry for host:port, else for the host alone, else NULL. */
const HostEntry *hosts_find(const Loaded *loaded, Str host);
/* floor_ms, or the host's min_every if that is lower. */
int64_t hosts_min_every_ms(const Loaded *loaded, Str host, int64_t floor_ms);
Str hosts_without_port(Str host);
/* Notes that the config names this host, so it may be private. Gives a kept copy. */
const char *hosts_trust(Loader *loader, Str host);
/* The hosts that were named since the mark are for jobs of this pool, and only its workers are told
 * of them. Every worker is told of those for jobs in no pool. */
size_t hosts_mark(const Loader *loader);
void hosts_assign(Loader *loader, size_t mark, const WorkerPool *pool);
void hosts_add_to_policy(Loader *loader, Value *policy);

/* These give NULL, after a fault, if reference names none. */
const Channel *channels_find(Loader *loader, const Node *reference);
const Connection *connections_find(Loader *loader, const Node *reference);
/* The connection's options with the defaults of the AWS_* variables, in scratch. */
const Value *connections_for_s3(Loader *loader, const Connection *connection, Place place);
/* Reports a fault unless secret, which may be NULL, is whsec_ and base64. */
void channels_check_signing_secret(Loader *loader, const Node *node, const Value *secret);
