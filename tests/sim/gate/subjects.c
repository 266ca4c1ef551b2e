/* The definitions, and their items. */
#include "tests/sim/gate/gate_sim.h"

const SubjectRules subject_rules[SUBJECT_COUNT] = {
    [SUBJECT_QUEUE] = {"queue", {"queue"}, .resettable = true, .keeps_ids = true},
    [SUBJECT_TABLE] = {"table", {"table"}, .resettable = true},
    [SUBJECT_TIGHT] = {"tight", {"tight"}, .keeps_ids = true},
    [SUBJECT_REKEYED] = {"rekeyed", {"rekeyed"}},
    [SUBJECT_REGROUPED] = {"regrouped", {"regrouped"}},
    [SUBJECT_GROUP] = {"group", {"group.a", "group.b"}, .resettable = true},
    [SUBJECT_LIST] = {"list", {"list"}},
    [SUBJECT_DIGEST] = {"digest", {"digest.a", "digest.b"}},
    [SUBJECT_ORDERS] = {"orders", {"orders"}, .keeps_ids = true},
    [SUBJECT_STREAM] = {"stream", {"stream"}, .keeps_ids = true},
};

#define POLLED "every: 4s, timeout: 1s, remember: 3, forget_after: 10s"
#define URL(name) "url: 'http://sim.test/" name "'"
#define SOURCES(name) "sources: {a: {" URL(name ".a") "}, b: {" URL(name ".b") "}}"

/* clang-format off */
static const char CONFIG[] =
    "settings: {keep_runs: 3h, hosts: {sim.test: {min_every: 1s, concurrency: 6}},\n"
    "  tokens: {a: {token: value-a, role: read, prefix: ord},\n"
    "    b: {token: value-b, role: read, prefix: %s}}}\n"
    "channels: {hook: {type: webhook, url: 'http://in.test/'}, log: {type: file, path: log}}\n"
    "connections: {db: {url: 'sqlite:db'}}\n"
    "workflows:\n"
    "  queue:\n"
    "    trigger: {rss: {" URL("queue") ", " POLLED ", max_per_poll: 1}}\n"
    "    steps: &steps\n"
    "      - {notify: {channel: hook, message: '0'}, retry: &retry [1s, 1s, 1s, 2s, 2s, 2s,\n"
    "          3s, 3s, 3s, 5s, 5s, 5s, 9s, 9s, 9s, 9s, 9s, 9s, 9s, 9s]}\n"
    "      - &wait {wait: 3s}\n"
    "      - &last {notify: {channel: log, message: '1'}, retry: *retry}\n"
    "  table: {steps: *steps, trigger: {polling: {connectionRef: db, query: 'SELECT 1',\n"
    "    deduplicationKey: guid, history: fire, " POLLED ", max_per_poll: 1}}}\n"
    "  tight: {steps: *steps, max_pending: 1, trigger: {rss: {" URL("tight") ", " POLLED "}}}\n"
    "  rekeyed: {steps: *steps, trigger: {rss: {" URL("rekeyed") ", " POLLED ",\n"
    "    max_per_poll: 200, idempotency_key: \"${{ item.guid ~ '/%zu' }}\"}}}\n"
    "  regrouped: {steps: *steps, trigger: {rss: {" URL("regrouped") ", " POLLED ",\n"
    "    max_per_poll: 1%s}}}\n"
    "  group: {steps: *steps, " SOURCES("group") ",\n"
    "    trigger: {rss: {" POLLED ", max_per_poll: 1, dedupe_group: news}}}\n"
    "  list: {steps: *steps, max_pending: 1, trigger: {web: {" URL("list") ", " POLLED ",\n"
    "    mode: json, changed: true, confirm: 2}}}\n"
    "  digest: {steps: *steps, " SOURCES("digest") ", digest: {every: 9s, max: 4},\n"
    "    trigger: {rss: {" POLLED "}}}\n"
    "  orders:\n"
    "    trigger: {rss: {" URL("orders") ", " POLLED ", max_per_poll: 2,\n"
    "      correlationExpression: $.order}}\n"
    "    steps:\n"
    "      - notify: {channel: hook, message: '0 ${{ instance.id }} ${{ instance.created }}'}\n"
    "        retry: *retry\n"
    "      - *wait\n"
    "      - *last\n"
    "  stream: {steps: *steps, max_pending: 2,\n"
    "    trigger: {stream: {url: 'ws://stream.test/', timeout: 1s, idempotency_key: guid}}}\n";
/* clang-format on */

/* No key comes back: under one that is still remembered, too few items look new for a flood. */
const char *model_config(size_t variant, Arena *arena) {
    return arena_printf(arena, CONFIG, variant % 2 ? "group." : "digest", variant,
                        variant % 2 ? ", dedupe_group: other" : "")
        .data;
}

size_t model_next_config(const Sim *sim) {
    return sim->config + (sim->config + 1 < MAX_CONFIGS);
}

size_t subject_place(const Sim *sim, SubjectKind kind, size_t member) {
    return catalog_seek(engine_catalog(sim->engine), subject_rules[kind].members[member]);
}

const Trigger *subject_of_job(const Sim *sim, const Poll *poll, SubjectKind *kind, size_t *member) {
    for (*kind = 0; *kind < SUBJECT_COUNT; ++*kind) {
        for (*member = 0; *member < MEMBERS && subject_rules[*kind].members[*member]; ++*member) {
            for (size_t variant = 0; variant <= sim->config; variant++) {
                const WorkflowSpec *spec =
                    config_find(sim->configs[variant], subject_rules[*kind].members[*member]);
                if (!str_equal(poll->url, str_of(spec->url)))
                    break;
                if (str_equal(poll->options, spec->trigger->options_json))
                    return spec->trigger;
            }
        }
    }
    return NULL;
}

Item subject_item(const Trigger *trigger, uint32_t story, Arena *arena) {
    const Str guid = arena_printf(arena, "%u", story), link = arena_printf(arena, "/%u", story);
    Value *value = value_map(arena);
    value_set_text(arena, value, "guid", guid.data);
    value_set_int(arena, value, "story", story);
    value_set_int(arena, value, "order", story % ORDERS);
    const Str key = trigger->kind != TRIGGER_RSS ? STR("") : trigger->dedupe_group ? link : guid;
    Item item;
    item_judge(trigger->rules, value, key, arena, &item, NULL);
    item.raw = hash_mix(1, story);
    return item;
}
