/* The tables of commands and flags, from which parsing, help, man pages and completion all come. */
#pragma once

#include "common/base/arena.h"
#include "common/base/error.h"

typedef enum { CLI_OK, CLI_FAILED, CLI_USAGE } ExitStatus;

/* What a shell offers for an argument. */
typedef enum { OFFER_NOTHING, OFFER_FILES, OFFER_FOLDERS, OFFER_WORKFLOWS, OFFER_COMMANDS } Offer;

typedef enum {
    FLAG_CONFIG,
    FLAG_DATA,
    FLAG_LISTEN,
    FLAG_WORKERS,
    FLAG_FLEET,
    FLAG_KEYS,
    FLAG_STANDBY,
    FLAG_CLUSTER,
    FLAG_ADVERTISE,
    FLAG_POOL,
    FLAG_EVERY,
    FLAG_MODE,
    FLAG_SELECTOR,
    FLAG_PATH,
    FLAG_XPATH,
    FLAG_NAMESPACE,
    FLAG_FIELD,
    FLAG_DELIMITER,
    FLAG_REMOVE,
    FLAG_EXPECT,
    FLAG_RENDER,
    FLAG_WAIT_FOR,
    FLAG_ACCEPT,
    FLAG_MAX_BODY,
    FLAG_MATCHING,
    FLAG_FIXTURE,
    FLAG_SEND,
    FLAG_SKIP_SECRETS,
    FLAG_LOG,
    FLAG_WORKFLOW,
    FLAG_RUN_STATE,
    FLAG_SINCE,
    FLAG_UNTIL,
    FLAG_SEARCH,
    FLAG_WORKFLOW_STATE,
    FLAG_CATEGORY,
    FLAG_ERROR,
    FLAG_DRY_RUN,
    FLAG_LIMIT,
    FLAG_FOLLOW,
    FLAG_RESTORE_INTO,
    FLAG_AT,
    FLAG_REPAIR,
    FLAG_SOURCE_NAME,
    FLAG_SOURCE_TITLE,
    FLAG_SOURCE_CATEGORY,
    FLAG_VAR,
    FLAG_AS_IS,
    FLAG_CHANNEL,
    FLAG_PURGE,
    FLAG_API,
    FLAG_CA_FILE,
    FLAG_JSON,
    FLAG_HELP,
    FLAG_COUNT
} FlagId;

#define WITH(flag) (UINT64_C(1) << (flag))

typedef struct {
    const char *name;  /* without the dashes */
    const char *value; /* what stands for its value in help; NULL if it takes none */
    const char *help;
    const char *fallback;       /* the value where the flag is left out, or NULL */
    const char *const *choices; /* the values that it allows, ending in NULL; NULL for any */
    Offer offer;
    char letter;
    bool repeats; /* it may be given again; its values are then joined by FLAG_JOINT */
} Flag;

#define FLAG_JOINT "\x1E"

typedef enum {
    GROUP_RUN,
    GROUP_TRY,
    GROUP_ASK,
    GROUP_ACT,
    GROUP_EDIT,
    GROUP_HELP,
    GROUP_COUNT
} CommandGroup;
enum { MAX_EXAMPLES = 3, ANY_NUMBER = INT32_MAX };

typedef struct Command Command;
typedef struct {
    const Command *command;
    const char **args;
    size_t arg_count;
    /* NULL if not given and without a fallback; a switch that is given is the empty text. */
    const char *flags[FLAG_COUNT];
    Arena *arena;
} Invocation;

struct Command {
    const char *name;
    const char *arguments; /* as in the usage line */
    const char *summary, *description;
    struct {
        const char *what, *line;
    } examples[MAX_EXAMPLES];
    ExitStatus (*run)(const Invocation *call);
    uint64_t flags;
    size_t min_args, max_args;
    const char *const *choices; /* as for a flag, of its arguments */
    Offer offer;
    CommandGroup group;
};

extern const Flag cli_flags[FLAG_COUNT];
extern const Command cli_commands[];
extern const size_t cli_command_count;
extern const char *const cli_group_titles[GROUP_COUNT];

static inline bool command_takes(const Command *command, size_t flag) {
    return flag == FLAG_HELP || (command->flags & WITH(flag));
}

/* An unknown name is an error that suggests the nearest. */
int command_find(const char *name, const Command **out, Error *err);
/* Fills *out, whose arena is set. The command is NULL if argv names none. */
int arguments_parse(int argc, char **argv, Invocation *out, Error *err);
/* Reads a flag's value as a whole number. Leaves *out alone if the flag was not given. */
int arguments_number(const Invocation *call, FlagId flag, size_t min, size_t max, size_t *out,
                     Error *err);

ExitStatus command_run(const Invocation *call);
ExitStatus command_watch(const Invocation *call);
ExitStatus command_keygen(const Invocation *call);
ExitStatus command_drain(const Invocation *call);
ExitStatus command_restore(const Invocation *call);
ExitStatus command_verify(const Invocation *call);
ExitStatus command_check(const Invocation *call);
ExitStatus command_preview(const Invocation *call);
ExitStatus command_test(const Invocation *call);
ExitStatus command_stats(const Invocation *call);
ExitStatus command_workflows(const Invocation *call);
ExitStatus command_cluster(const Invocation *call);
ExitStatus command_channels(const Invocation *call);
ExitStatus command_workers(const Invocation *call);
ExitStatus command_hosts(const Invocation *call);
ExitStatus command_audit(const Invocation *call);
ExitStatus command_instances(const Invocation *call);
ExitStatus command_runs(const Invocation *call);
ExitStatus command_why(const Invocation *call);
ExitStatus command_poll(const Invocation *call);
ExitStatus command_steer_workflows(const Invocation *call);
ExitStatus command_steer_runs(const Invocation *call);
ExitStatus command_reload(const Invocation *call);
ExitStatus command_plan(const Invocation *call);
ExitStatus command_add(const Invocation *call);
ExitStatus command_apply(const Invocation *call);
ExitStatus command_move(const Invocation *call);
ExitStatus command_remove(const Invocation *call);
ExitStatus command_export(const Invocation *call);
ExitStatus command_backup(const Invocation *call);
ExitStatus command_help(const Invocation *call);
ExitStatus command_version(const Invocation *call);
ExitStatus command_schema(const Invocation *call);
ExitStatus command_completion(const Invocation *call);
ExitStatus command_manual(const Invocation *call);
