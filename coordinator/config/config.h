/* A checked configuration. It is read-only, and all that it points to lives as long as it does. */
#pragma once

#include "common/expr/template.h"
#include "common/text/cron.h"
#include "proto/item.h"
#include "proto/options/options.h"
#include "proto/types/channel_type.h"
#include "proto/worker_pool.h"

/* Minutes of the day, in zone. There are no quiet hours if the two are the same. */
typedef struct {
    int32_t from_minute, until_minute;
    const Timezone *zone; /* NULL for UTC */
} QuietHours;

enum { MAX_WORKFLOWS = 1000000, MAX_NAME_BYTES = 128 };

typedef struct {
    const char *name;
    const ChannelType *type;
    const Value *options; /* with `type` */
    uint32_t rate_count;  /* messages in rate_ms; 0 for no rate */
    int64_t rate_ms;
    QuietHours quiet;
    WorkerPool pool;
} Channel;

typedef struct StepType StepType; /* see step_type.h */

typedef struct Step Step;
struct Step {
    const StepType *type;
    const void *compiled; /* what its type made of its own options */
    const char *id;       /* or NULL */
    uint64_t hash;        /* of the step as written, less secret values and a group's children */
    const Template *condition, *foreach; /* or NULL */
    const int64_t *retry_ms;             /* the delays, with the default filled in */
    size_t retry_count;
    bool own_retry; /* it, or its group, sets `retry` */
    int64_t timeout_ms;
    bool continue_on_error;
    WorkerPool pool; /* its own, or that of its group, channel or connection */
    const Step *steps;
    size_t step_count;
};

typedef struct {
    int64_t every_ms;     /* 0 if it goes at a time of day */
    int32_t at_minute;    /* of the day, in zone */
    const Timezone *zone; /* NULL for UTC */
    const Cron *cron;     /* or NULL; in place of at_minute */
    const Template *condition;
    uint32_t max;
} DigestRule;

typedef enum { ORDERED_NONE, ORDERED_WORKFLOW, ORDERED_INSTANCE } Ordered;

typedef struct SourceParent SourceParent; /* see stored_source.c */

/* An entry under `workflows:`. With `sources:` it stands for many workflows. */
typedef struct {
    const char *name;
    bool has_sources;
    const Step *steps;
    size_t step_count;
    uint32_t concurrency, max_pending;
    Ordered ordered;
    const DigestRule *digest;   /* or NULL */
    uint64_t edit_hash;         /* of all the above, less secret values */
    const char *was;            /* its former name, or NULL */
    const SourceParent *parent; /* if it has sources */
    size_t shown_at, shown_len; /* its part of the snapshot */
    bool stored;                /* it came through the API; see untrusted.h */
} Definition;

typedef enum { HISTORY_BASELINE, HISTORY_BY_DATE, HISTORY_FIRE } History;
typedef enum {
    ON_MATCH_MAP_OR_CREATE,
    ON_MATCH_MAP_OR_DISCARD,
    ON_MATCH_ALWAYS_CREATE,
    ON_MATCH_MAP_OR_REPLACE
} OnMatch;

/* Shared by the sources of a workflow that set no options of their own. */
typedef struct {
    TriggerKind kind;
    const char *root; /* its `name` as a root of expressions */
    const Value *options;
    Str options_json;
    uint32_t worker_revision; /* see worker_revision.h */
    uint64_t fetch_hash;      /* see fetch_key.h */
    const ItemRules *rules;
    int64_t every_ms, timeout_ms, forget_after_ms;
    int64_t max_every_ms; /* 0 for none; in no hash */
    History history;
    bool fire_on_edit, fire_on_delete, fire_on_return;
    bool fire_always; /* deduplicationKey: false */
    bool changed, paged, backoff;
    bool ignores_order;                   /* of a `changed` list */
    uint32_t confirm;                     /* at least 1 */
    uint32_t max_per_poll, disable_after; /* 0 for none and never */
    uint32_t remember;
    const char *dedupe_group; /* or NULL */
    bool correlated;
    OnMatch on_match;
    const char *instances; /* NULL for the workflow's own */
    const Cron *cron;      /* or NULL. With it, every_ms is the least time between two polls. */
    bool uses_role;        /* its connection's keys are temporary ones */
    WorkerPool pool;       /* its own or its connection's; in neither options nor a hash */
} Trigger;

static inline bool trigger_tracks_departures(const Trigger *trigger) {
    return trigger->fire_on_delete || trigger->fire_on_return;
}

static inline bool trigger_is_polled(const Trigger *trigger) {
    return trigger->kind != TRIGGER_WEBHOOK && trigger->kind != TRIGGER_STREAM;
}

/* What an author has said of a source. Each may be NULL. */
typedef struct {
    const char *title, *category;
    const Value *vars; /* a map */
    const char *was;   /* its former name */
} SourceLabels;

typedef struct {
    const char *name; /* WORKFLOW or WORKFLOW.SOURCE */
    const Definition *definition;
    const Trigger *trigger;
    const char *url;       /* with secrets; empty if the trigger has none */
    const char *shown_url; /* redacted; for a database, bucket or sheet, what names it */
    /* Whose limits a poll obeys: lower case, with ":port" if the URL has one. Empty for a database
     * and for pushed triggers. */
    const char *host;
    const char *source_name;    /* or NULL */
    const SourceLabels *labels; /* NULL if it has none; see spec_labels */
    /* Neither hash depends on a secret's value. The first covers url, query, mode, selector, path,
     * fields, where, ignore and the key; the second every option of the trigger. */
    uint64_t selection_hash, trigger_hash;
    const struct PollValue *poll_values; /* NULL unless its request holds poll.since */
    bool is_stored_source;               /* it was added apart from its definition */
} WorkflowSpec;

static inline SourceLabels spec_labels(const WorkflowSpec *spec) {
    return spec->labels ? *spec->labels : (SourceLabels){0};
}

typedef struct {
    uint32_t concurrency;
    uint32_t rate_count; /* requests in rate_ms; 0 for no rate */
    int64_t rate_ms;
} HostLimit;

typedef struct {
    const Channel *channel; /* NULL if there are no alerts */
    uint32_t after_failures;
    int64_t quiet_after_ms; /* 0 for never */
    int64_t down_after_ms;
} AlertRule;

typedef struct {
    const char *to; /* NULL if none are scheduled */
    int64_t every_ms, keep_ms;
} BackupRule;

typedef struct ApiTokens ApiTokens; /* see tokens.h */

typedef struct Config {
    /* If set, this config has only stored workflows, and all else is in base; see layers.h. */
    const struct Config *base;
    const char *directory; /* what paths are relative to */
    int64_t keep_runs_ms;
    const ApiTokens *tokens;
    const char *tls_cert, *tls_key; /* each may be NULL */
    const char *store_key;          /* or NULL */
    const char *public_url;         /* or NULL */
    Str policy_json;                /* see MESSAGE_POLICY */
    AlertRule alerts;
    BackupRule backup;
    const Channel *channels; /* as they are written */
    size_t channel_count;
    const WorkflowSpec *workflows; /* sorted by name, as strcmp does */
    size_t workflow_count;
    Str snapshot; /* redacted JSON of all that was loaded */
} Config;

typedef struct {
    bool rehearsal;    /* an undefined channel is only a warning */
    bool skip_secrets; /* secrets are not looked up, and read "***" */
    bool isolated;     /* also no other file is read, and no secret is noted for redaction */
    /* With skip_secrets: a workflow whose source is to be read. What that takes is looked up. */
    const char *source_of;
    bool json_report; /* the report is {errors, warnings}, as report_describe gives it */
} ConfigOptions;

/* Reads a file or a folder, on any thread. Appends a line for each fault and warning to report, as
 * "file:line:col: error: …" with its hint. Gives NULL if there was a fault. */
Config *config_load(const char *path, ConfigOptions options, Buf *report);
/* The same from text. name stands for the file in the report. */
Config *config_parse(Str yaml, const char *name, const char *directory, ConfigOptions options,
                     Buf *report);
/* A config is freed when its loader has destroyed it and each who retained it has released it. One
 * thread at a time may call these for one config. */
void config_destroy(Config **config);
const Config *config_retain(const Config *config);
void config_release(const Config *config);

/* NULL if there is none. */
const WorkflowSpec *config_find(const Config *config, const char *name);
/* The entry for host:port, else for the host, else for `*`, else the default. *name, if not NULL,
 * receives what is counted: host itself, or the bare host if that entry is the one that fits. */
HostLimit config_host_limit(const Config *config, Str host, Str *name);
/* The shortest `every` that the workflow's source may have. */
int64_t config_min_every_ms(const Config *config, const WorkflowSpec *spec);

/* These append what the option tables say: a JSON Schema for editors, and a plain-text reference.
 */
void config_write_schema(Buf *out);
void config_write_reference(Buf *out);
