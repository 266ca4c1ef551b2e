#include "coordinator/cli/command.h"

#define CLIENT (WITH(FLAG_API) | WITH(FLAG_CA_FILE) | WITH(FLAG_JSON))
#define SOURCE                                                                                     \
    (WITH(FLAG_MODE) | WITH(FLAG_SELECTOR) | WITH(FLAG_PATH) | WITH(FLAG_XPATH) |                  \
     WITH(FLAG_NAMESPACE) | WITH(FLAG_FIELD) | WITH(FLAG_DELIMITER) | WITH(FLAG_REMOVE) |          \
     WITH(FLAG_EXPECT) | WITH(FLAG_RENDER) | WITH(FLAG_WAIT_FOR) | WITH(FLAG_ACCEPT) |             \
     WITH(FLAG_MAX_BODY))
#define RUN_FILTERS                                                                                \
    (WITH(FLAG_WORKFLOW) | WITH(FLAG_RUN_STATE) | WITH(FLAG_SINCE) | WITH(FLAG_UNTIL))
#define ON_WORKFLOWS                                                                               \
    .arguments = "WORKFLOW...", .group = GROUP_ACT, .flags = CLIENT, .min_args = 1,                \
    .max_args = ANY_NUMBER, .offer = OFFER_WORKFLOWS
#define WORKFLOW_FILTERS (WITH(FLAG_WORKFLOW_STATE) | WITH(FLAG_CATEGORY) | WITH(FLAG_ERROR))
#define ON_FILTERED_WORKFLOWS                                                                      \
    .arguments = "[WORKFLOW...]", .group = GROUP_ACT,                                              \
    .flags = CLIENT | WORKFLOW_FILTERS | WITH(FLAG_DRY_RUN), .max_args = ANY_NUMBER,               \
    .offer = OFFER_WORKFLOWS
#define ON_RUNS                                                                                    \
    .arguments = "[RUN...]", .group = GROUP_ACT, .flags = CLIENT | RUN_FILTERS,                    \
    .max_args = ANY_NUMBER, .run = command_steer_runs

const char *const cli_group_titles[GROUP_COUNT] = {
    [GROUP_RUN] = "Run",
    [GROUP_TRY] = "Try a config",
    [GROUP_ASK] = "Ask a running coordinator",
    [GROUP_ACT] = "Act on a running coordinator",
    [GROUP_EDIT] = "Change what a running coordinator watches",
    [GROUP_HELP] = "Help",
};

const Command cli_commands[] = {
    {.name = "run",
     .arguments = "CONFIG",
     .summary = "Run a coordinator and its local workers",
     .description = "Serves CONFIG, a YAML file or a folder of them, until it is stopped. Local "
                    "workers are restarted if they die. SIGHUP reloads the config, and SIGTERM "
                    "finishes the work in hand and exits.",
     .examples = {{"Run on one machine", "picket run picket.yaml"},
                  {"Run a bare coordinator for remote workers",
                   "picket run picket.yaml --workers 0 --fleet tcp://0.0.0.0:7421 --keys keys"}},
     .run = command_run,
     .flags = WITH(FLAG_DATA) | WITH(FLAG_LISTEN) | WITH(FLAG_WORKERS) | WITH(FLAG_FLEET) |
              WITH(FLAG_KEYS) | WITH(FLAG_STANDBY) | WITH(FLAG_CLUSTER) | WITH(FLAG_ADVERTISE) |
              WITH(FLAG_LOG),
     .min_args = 1,
     .max_args = 1,
     .offer = OFFER_FILES,
     .group = GROUP_RUN},
    {.name = "watch",
     .arguments = "URL",
     .summary = "Print each new item of one source, with no config",
     .description = "Notes what the source holds now, then prints each new item as a JSON line. "
                    "The source is a feed, or a web page with --selector, JSON with --path, or "
                    "what --mode says. It "
                    "is polled every minute if it is a feed, else every five; an interval under "
                    "30s is only for loopback and private hosts. Nothing is kept after the exit.",
     .examples = {{"Follow a feed", "picket watch https://example.com/feed.xml | jq .title"},
                  {"Follow part of a page",
                   "picket watch https://example.com/status --selector .incident --every 1m"}},
     .run = command_watch,
     .flags = SOURCE | WITH(FLAG_EVERY) | WITH(FLAG_LOG),
     .min_args = 1,
     .max_args = 1,
     .group = GROUP_RUN},
    {.name = "keygen",
     .arguments = "DIR [NAME...]",
     .summary = "Write the keys of a coordinator and its remote workers",
     .description =
         "Writes the coordinator's key, and DIR/NAME.key for each worker (default: "
         "worker). Keys that exist are kept. To revoke a worker, delete its key from "
         "DIR and reload. A worker whose key is in a pool takes only the jobs that name that pool.",
     .examples = {{"Make keys for two workers", "picket keygen keys east west"},
                  {"Make a key for a worker in a pool", "picket keygen keys edge --pool dmz"}},
     .run = command_keygen,
     .flags = WITH(FLAG_POOL),
     .min_args = 1,
     .max_args = ANY_NUMBER,
     .offer = OFFER_FOLDERS,
     .group = GROUP_RUN},
    {.name = "restore",
     .arguments = "DIR --data DIR",
     .summary = "Restore a backup into an empty folder",
     .description = "Makes a data folder from what `picket backup` wrote. Steps that ran after the "
                    "backup run again, under the same delivery ids.",
     .examples = {{"Restore", "picket restore /backups/monday --data picket-data"},
                  {"Go back further", "picket restore /backups/picket --data picket-data --at 6h"}},
     .run = command_restore,
     .flags = WITH(FLAG_RESTORE_INTO) | WITH(FLAG_AT),
     .min_args = 1,
     .max_args = 1,
     .offer = OFFER_FOLDERS,
     .group = GROUP_RUN},
    {.name = "verify",
     .arguments = "[NEW_DIR]",
     .summary = "Check a store for damage, or repair it",
     .description =
         "Checks every checksum of a store that no coordinator is using, and its tables "
         "against each other. With --repair it saves what it can into NEW_DIR, by default "
         "the data folder's name and -repaired, and lists what it could not. The store "
         "itself is never changed.",
     .examples = {{"Check", "picket verify --data picket-data"},
                  {"Repair", "picket verify --data picket-data --repair picket-new"}},
     .run = command_verify,
     .flags = WITH(FLAG_DATA) | WITH(FLAG_REPAIR) | WITH(FLAG_JSON),
     .max_args = 1,
     .offer = OFFER_FOLDERS,
     .group = GROUP_RUN},

    {.name = "check",
     .arguments = "CONFIG",
     .summary = "Validate a config",
     .description = "Lists every fault and warning as file:line:col, with a hint. Exits 2 if there "
                    "is a fault. No source is contacted.",
     .examples = {{"Check a file", "picket check picket.yaml"},
                  {"Check a folder where the secrets are not at hand",
                   "picket check config/ --skip-secrets"}},
     .run = command_check,
     .flags = WITH(FLAG_SKIP_SECRETS) | WITH(FLAG_JSON),
     .min_args = 1,
     .max_args = 1,
     .offer = OFFER_FILES,
     .group = GROUP_TRY},
    {.name = "preview",
     .arguments = "WORKFLOW|FILE|URL",
     .summary = "Read a source once and print its items",
     .description =
         "Prints each item as a JSON line, in source order. Nothing is stored and no "
         "step runs. With a flag such as --mode or --selector it needs no config, and reads a "
         "URL, a file, or standard input for -.",
     .examples = {{"Read a workflow's source", "picket preview releases"},
                  {"Read a saved feed", "picket preview --mode feed feed.xml"},
                  {"Try a selector",
                   "picket preview --mode html_text --selector 'h2 a' https://example.com/"}},
     .run = command_preview,
     .flags = WITH(FLAG_CONFIG) | SOURCE | WITH(FLAG_MATCHING),
     .min_args = 1,
     .max_args = 1,
     .offer = OFFER_FILES,
     .group = GROUP_TRY},
    {.name = "test",
     .arguments = "WORKFLOW --fixture FILE",
     .summary = "Rehearse a workflow on one item",
     .description = "Prints the `where` verdict, the key, the trigger's payload and each step as "
                    "rendered. The fixture is one item, bare or as {\"item\": ...}. Without --send "
                    "it sends nothing and needs no secret. Exits 1 if the run would fail.",
     .examples = {{"Rehearse on a saved item", "picket test releases --fixture item.json"},
                  {"Send the source's first item for real",
                   "picket preview releases | head -1 | picket test releases --fixture - --send"}},
     .run = command_test,
     .flags = WITH(FLAG_CONFIG) | WITH(FLAG_FIXTURE) | WITH(FLAG_SEND) | WITH(FLAG_JSON),
     .min_args = 1,
     .max_args = 1,
     .group = GROUP_TRY},

    {.name = "stats",
     .summary = "Show health and totals",
     .description = "Shows workflows and runs by state, polls, schedule lag, workers and the size "
                    "of the store.",
     .examples = {{"Count failed runs", "picket stats --json | jq .runs.failed"}},
     .run = command_stats,
     .flags = CLIENT,
     .group = GROUP_ASK},
    {.name = "workflows",
     .arguments = "[WORKFLOW]",
     .summary = "List workflows, or show one",
     .description = "Lists workflows with their state and last error. Given one, it also shows its "
                    "recent polls.",
     .examples = {{"See what is broken", "picket workflows --state failing"},
                  {"See one's recent polls", "picket workflows releases"}},
     .run = command_workflows,
     .flags = CLIENT | WORKFLOW_FILTERS | WITH(FLAG_LIMIT),
     .max_args = 1,
     .offer = OFFER_WORKFLOWS,
     .group = GROUP_ASK},
    {.name = "hosts",
     .summary = "List the hosts that are polled",
     .description = "Lists each host and connection with its sources, the polls that wait for it, "
                    "its limits, and what is left of its rest after a 429.",
     .examples = {{"Find out why polls are late", "picket hosts"}},
     .run = command_hosts,
     .flags = CLIENT | WITH(FLAG_LIMIT),
     .group = GROUP_ASK},
    {.name = "channels",
     .summary = "List channels, and what waits for them",
     .description =
         "Lists each channel as ok, resting or down, with the steps that wait for it and its last "
         "error. The origin of an http step is listed while it has steps or is in trouble.",
     .examples =
         {{"Name those that are down",
           "picket channels --json | jq -r '.channels[] | select(.state == \"down\").name'"}},
     .run = command_channels,
     .flags = CLIENT,
     .group = GROUP_ASK},
    {.name = "workers",
     .summary = "List workers",
     .description =
         "Lists the workers that have joined, with their keys, pools and share of the work.",
     .examples = {{"Ask another host", "picket workers --api https://picket.example.com:7420"}},
     .run = command_workers,
     .flags = CLIENT,
     .group = GROUP_ASK},
    {.name = "cluster",
     .summary = "List a cluster's nodes",
     .description =
         "Lists the nodes of the cluster, which one leads, and how far behind the others are.",
     .examples = {{"Ask any node", "picket cluster --api picket-b:7420"}},
     .run = command_cluster,
     .flags = CLIENT,
     .group = GROUP_ASK},
    {.name = "instances",
     .summary = "List open instances",
     .description = "Lists the instances that correlated items have opened, with their data.",
     .examples = {{"List one workflow's", "picket instances --workflow new-orders"}},
     .run = command_instances,
     .flags = CLIENT | WITH(FLAG_WORKFLOW) | WITH(FLAG_LIMIT),
     .group = GROUP_ASK},
    {.name = "runs",
     .arguments = "[ID]",
     .summary = "List runs, or show one",
     .description = "Lists runs, oldest first; with --limit, the latest so many. Given an id, it "
                    "shows that run's item and steps, and --follow waits for its end. With "
                    "--follow, --json prints one run a line.",
     .examples = {{"See what failed in the last day", "picket runs --state failed --since 1d"},
                  {"Find a headline", "picket runs --search 'tariff steel' --since 2026-01-01"},
                  {"Follow a workflow", "picket runs --workflow releases --limit 10 --follow"}},
     .run = command_runs,
     .flags = CLIENT | RUN_FILTERS | WITH(FLAG_SEARCH) | WITH(FLAG_LIMIT) | WITH(FLAG_FOLLOW),
     .max_args = 1,
     .group = GROUP_ASK},
    {.name = "audit",
     .arguments = "[TOKEN]",
     .summary = "List who changed what",
     .description = "Lists the changes that were made through the API, and the tokens that were "
                    "refused, newest first. Given a token's name, it lists only that one's. It "
                    "needs an admin's token.",
     .examples = {{"See the last changes to a workflow", "picket audit --workflow news --limit 10"},
                  {"See what one token did", "picket audit acme"}},
     .run = command_audit,
     .flags = CLIENT | WITH(FLAG_WORKFLOW) | WITH(FLAG_LIMIT),
     .max_args = 1,
     .group = GROUP_ASK},
    {.name = "why",
     .arguments = "WORKFLOW [TEXT]",
     .summary = "Say why an item did or did not fire",
     .description = "Finds the stored runs that match TEXT. For a single source it also makes a "
                    "dry poll, which changes nothing, and says of each item whether it is "
                    "filtered, known, too old, deferred or held, or which run it became.",
     .examples = {{"Ask about one item", "picket why releases v2.0"}},
     .run = command_why,
     .flags = CLIENT,
     .min_args = 1,
     .max_args = 2,
     .offer = OFFER_WORKFLOWS,
     .group = GROUP_ASK},

    {.name = "poll",
     .summary = "Poll now, whatever the schedule",
     .description = "Polls each workflow and waits until the result is stored. Exits 1 if a poll "
                    "fails.",
     .examples = {{"Poll every source of a workflow", "picket poll releases"},
                  {"Try again what timed out", "picket poll --error 'timed out'"}},
     .run = command_poll,
     ON_FILTERED_WORKFLOWS},
    {.name = "pause",
     .summary = "Stop polling workflows",
     .description = "Stops each workflow's trigger until `picket resume`, also across restarts.",
     .examples = {{"Pause two workflows", "picket pause releases new-orders"},
                  {"Pause a category", "picket pause --category Sport"}},
     .run = command_steer_workflows,
     ON_FILTERED_WORKFLOWS},
    {.name = "resume",
     .summary = "Resume paused or disabled workflows",
     .description = "Starts each workflow's trigger again, whether it was paused or had disabled "
                    "itself after too many failures.",
     .examples = {{"Resume", "picket resume releases"},
                  {"Revive all that disabled themselves", "picket resume --state disabled"}},
     .run = command_steer_workflows,
     ON_FILTERED_WORKFLOWS},
    {.name = "reset",
     .summary = "Forget what workflows have seen",
     .description = "Forgets all that each workflow has seen and claimed, and starts a new "
                    "subscription. Items may then fire again, as its `history` says.",
     .examples = {{"Start afresh", "picket reset new-orders"}},
     .run = command_steer_workflows,
     ON_WORKFLOWS},
    {.name = "retry",
     .summary = "Resume failed runs at the failed step",
     .description = "Resumes the given runs, or all that fit --workflow and --state. Finished "
                    "steps are not repeated, and delivery ids stay the same.",
     .examples = {{"Retry one run", "picket retry 42"},
                  {"Retry all that failed", "picket retry --state failed"}},
     ON_RUNS},
    {.name = "replay",
     .summary = "Run runs afresh",
     .description = "Runs the given runs, or all that fit --workflow and --state, from their first "
                    "step and with new delivery ids.",
     .examples = {{"Replay one run", "picket replay 42"}},
     ON_RUNS},
    {.name = "release",
     .summary = "Let held runs go ahead",
     .description = "Starts the given held runs, or all that fit --workflow and --state.",
     .examples = {{"Accept a flood", "picket release --workflow releases"}},
     ON_RUNS},
    {.name = "cancel",
     .summary = "Cancel runs",
     .description = "Cancels the given runs, or all that fit --workflow and --state. Their items "
                    "stay seen.",
     .examples = {{"Drop a flood", "picket cancel --workflow releases --state held"}},
     ON_RUNS},
    {.name = "drain",
     .arguments = "WORKER",
     .summary = "Empty a worker, so that it can be stopped",
     .description = "Gives the worker no new job, moves its streams and workflows to others, and "
                    "waits until it has finished its jobs. It stays idle until it joins again, as "
                    "after its restart or the coordinator's. `picket workers` lists the names.",
     .examples = {{"Before stopping a worker's host", "picket drain east"}},
     .run = command_drain,
     .flags = CLIENT,
     .min_args = 1,
     .max_args = 1,
     .group = GROUP_ACT},
    {.name = "reload",
     .summary = "Load the config again",
     .description = "Applies the whole config or, if it has a fault, none of it and exits 2. Says "
                    "which workflows were added, changed and removed.",
     .examples = {{"Apply an edit", "picket reload"}},
     .run = command_reload,
     .flags = CLIENT,
     .group = GROUP_ACT},
    {.name = "plan",
     .summary = "Say what a reload would do",
     .description = "Has the coordinator read its config, and says which workflows a reload would "
                    "add, change, rename and remove, and which runs it would hold. Nothing "
                    "changes. Exits 2 if the reload would be refused.",
     .examples = {{"Look before you reload", "picket plan && picket reload"}},
     .run = command_plan,
     .flags = CLIENT,
     .group = GROUP_ACT},
    {.name = "backup",
     .arguments = "DIR",
     .summary = "Back up the store while it runs",
     .description = "Has the coordinator write a consistent copy of its store to DIR, a folder on "
                    "the coordinator's machine.",
     .examples = {{"Back up", "picket backup /backups/monday"}},
     .run = command_backup,
     .flags = CLIENT,
     .min_args = 1,
     .max_args = 1,
     .offer = OFFER_FOLDERS,
     .group = GROUP_ACT},

    {.name = "add",
     .arguments = "WORKFLOW URL|OPML",
     .summary = "Add a source, or those of an OPML file",
     .description = "Stores sources for a workflow that has `sources:`, and makes the workflow if "
                    "there is none. "
                    "If it reads feeds, the URL of a page finds its feed. "
                    "A URL that the workflow already reads is left as it is. - reads OPML from "
                    "standard input.",
     .examples = {{"Add a site", "picket add news https://example.com/ --category Tech"},
                  {"Import a reader's subscriptions", "picket add news subscriptions.opml"}},
     .run = command_add,
     .flags = CLIENT | WITH(FLAG_SOURCE_NAME) | WITH(FLAG_SOURCE_TITLE) |
              WITH(FLAG_SOURCE_CATEGORY) | WITH(FLAG_VAR) | WITH(FLAG_AS_IS) | WITH(FLAG_CHANNEL),
     .min_args = 2,
     .max_args = 2,
     .offer = OFFER_WORKFLOWS,
     .group = GROUP_EDIT},
    {.name = "apply",
     .arguments = "FILE",
     .summary = "Store the workflows of a file",
     .description = "Adds or changes each workflow under `workflows:` in FILE, or standard input "
                    "for -. It removes none. Each is checked alone, and one with a fault stops no "
                    "other. They use the channels and connections of the config, and no secrets.",
     .examples = {{"Store or change them", "picket apply workflows.yaml"}},
     .run = command_apply,
     .flags = CLIENT,
     .min_args = 1,
     .max_args = 1,
     .offer = OFFER_FILES,
     .group = GROUP_EDIT},
    {.name = "move",
     .arguments = "WORKFLOW URL",
     .summary = "Give a stored source a new URL",
     .description = "Changes the URL of a stored source or workflow, and keeps what it has seen.",
     .examples = {{"Follow a feed", "picket move news.blog https://blog.example.com/feed.xml"}},
     .run = command_move,
     .flags = CLIENT,
     .min_args = 2,
     .max_args = 2,
     .offer = OFFER_WORKFLOWS,
     .group = GROUP_EDIT},
    {.name = "remove",
     .arguments = "[WORKFLOW...]",
     .summary = "Remove stored workflows or sources",
     .description = "Removes each one, and holds its unfinished runs. Its memory is kept for "
                    "keep_runs, unless --purge is given, which also works on one that is gone.",
     .examples = {{"Remove a source", "picket remove news.blog"},
                  {"Erase a workflow with its runs", "picket remove news --purge"},
                  {"Count the feeds that are gone", "picket remove --error 'HTTP 410' --dry-run"}},
     .run = command_remove,
     .flags = CLIENT | WORKFLOW_FILTERS | WITH(FLAG_DRY_RUN) | WITH(FLAG_PURGE),
     .max_args = ANY_NUMBER,
     .offer = OFFER_WORKFLOWS,
     .group = GROUP_EDIT},
    {.name = "export",
     .arguments = "[WORKFLOW]",
     .summary = "Print the stored workflows, or one's sources as OPML",
     .description = "Prints the stored workflows as `picket apply` takes them. Given a workflow "
                    "with sources, it prints those as OPML; given another, or with --json, its "
                    "definition. What may be a secret is shown as ***.",
     .examples = {{"Edit the stored workflows", "picket export >workflows.json"},
                  {"Take the feeds to a reader", "picket export news >news.opml"}},
     .run = command_export,
     .flags = CLIENT,
     .max_args = 1,
     .offer = OFFER_WORKFLOWS,
     .group = GROUP_EDIT},

    {.name = "help",
     .arguments = "[COMMAND|config]",
     .summary = "Explain a command, or every option of the config",
     .description = "Lists the commands, or explains one. `picket help config` lists every option "
                    "of the config with its default.",
     .examples = {{"Look an option up", "picket help config | less"}},
     .run = command_help,
     .max_args = 1,
     .offer = OFFER_COMMANDS,
     .group = GROUP_HELP},
    {.name = "schema",
     .summary = "Print the config's JSON Schema, for editors",
     .description = "Prints a JSON Schema with which an editor completes and checks a config.",
     .examples = {{"Save it", "picket schema >picket.schema.json"}},
     .run = command_schema,
     .group = GROUP_HELP},
    {.name = "completion",
     .arguments = "bash|zsh|fish",
     .summary = "Print a shell's completion script",
     .description = "Prints a script that completes commands, flags, and the names of a running "
                    "coordinator's workflows.",
     .examples = {{"Complete in this shell", "source <(picket completion bash)"}},
     .run = command_completion,
     .min_args = 1,
     .max_args = 1,
     .choices = (const char *const[]){"bash", "zsh", "fish", NULL},
     .group = GROUP_HELP},
    {.name = "manual",
     .arguments = "DIR",
     .summary = "Write the man pages",
     .description = "Writes a man page for each command to DIR/man1, and the config's to DIR/man5.",
     .examples = {{"Install them for one user", "picket manual ~/.local/share/man"}},
     .run = command_manual,
     .min_args = 1,
     .max_args = 1,
     .offer = OFFER_FOLDERS,
     .group = GROUP_HELP},
    {.name = "version",
     .summary = "Print the version",
     .description = "Prints the version, as `picket --version` does.",
     .examples = {{"Print it", "picket version"}},
     .run = command_version,
     .group = GROUP_HELP},
};

const size_t cli_command_count = COUNT_OF(cli_commands);
