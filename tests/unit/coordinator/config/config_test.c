/* What a good config turns into. tests/e2e/coordinator/config/test_config.py has the faults and the
 * secrets. */
#include "common/base/redact.h"
#include "common/json/json.h"
#include "coordinator/config/config.h"
#include "coordinator/config/quantity.h"
#include "coordinator/config/step_type.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#define LOADED(name, ...) CLEANUP(config_destroy) Config *name = load(__VA_ARGS__)
#define WORKFLOW(text) "channels: {log: {type: stdout}}\nworkflows: {w: {" text "}}"
#define WEB(options) WORKFLOW("trigger: {web: {url: 'http://a.example/f', " options "}}")
#define STEPS(steps) WORKFLOW("trigger: {webhook: {token: abc}}, steps: [" steps "]")
#define SQL(options)                                                                               \
    "connections: {db: {url: 'sqlite:a.db'}}\n" WORKFLOW(                                          \
        "trigger: {polling: {connectionRef: db, query: SELECT 1, " options "}}")

static Config *load_with(const char *yaml, ConfigOptions options) {
    CLEANUP(buf_free) Buf report = {0};
    Config *config = config_parse(str_of(yaml), "test.yaml", "/etc/picket", options, &report);
    if (!config)
        fail_msg("%s", report.data);
    return config;
}

static Config *load(const char *yaml) {
    return load_with(yaml, (ConfigOptions){0});
}

static void assert_json(const Value *actual, const char *expected) {
    CLEANUP(arena_free) Arena arena = {0};
    if (!value_equal(actual, json_parse_own(str_of(expected), &arena)))
        fail_msg("%s is not %s", json_text(&arena, actual).data, expected);
}

static const Value *option(const Config *config, const char *name) {
    return value_get(config->workflows->trigger->options, name);
}

static void each_kind_of_trigger_has_its_own_defaults(void **state) {
    (void)state;
    static const struct {
        const char *yaml;
        int64_t every_ms, max_body;
        History history;
        bool fire_on_edit, backoff;
        uint32_t max_per_poll, remember, disable_after;
    } cases[] = {
        {WEB(""), 5 * MINUTE_MS, 2 * MIB, HISTORY_BASELINE, false, false, 0, 5000, 0},
        {WORKFLOW("trigger: {rss: {url: 'http://a.example'}}"), MINUTE_MS, 10 * MIB,
         HISTORY_BY_DATE, false, true, 25, 500, 100},
        {SQL(""), 5 * MINUTE_MS, 10 * MIB, HISTORY_FIRE, true, false, 0, 100000, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        LOADED(config, cases[i].yaml);
        const Trigger *trigger = config->workflows->trigger;
        assert_int_equal(trigger->every_ms, cases[i].every_ms);
        assert_int_equal(value_to_int(option(config, "max_body"), 0), cases[i].max_body);
        assert_int_equal(trigger->history, cases[i].history);
        assert_int_equal(trigger->fire_on_edit, cases[i].fire_on_edit);
        assert_int_equal(trigger->backoff, cases[i].backoff);
        assert_int_equal(trigger->max_per_poll, cases[i].max_per_poll);
        assert_int_equal(trigger->remember, cases[i].remember);
        assert_int_equal(trigger->disable_after, cases[i].disable_after);
        assert_int_equal(trigger->timeout_ms, 30 * SECOND_MS);
        assert_int_equal(trigger->forget_after_ms, 7 * DAY_MS);
        assert_int_equal(config->workflows->definition->concurrency, 1);
        assert_int_equal(config->workflows->definition->max_pending, 100000);
        assert_int_equal(config->keep_runs_ms, 30 * DAY_MS);
    }
}

static void polling_options_take_their_checked_form(void **state) {
    (void)state;
    LOADED(config,
           SQL("Polling-Interval: 2, polling_unit: HOURS, deduplicationKey: false, on_match: "
               "map-or-replace,"
               "correlationExpression: $.id, cursor: {column: id, overlap: 100, start: 5}"));
    const Trigger *trigger = config->workflows->trigger;
    assert_int_equal(trigger->every_ms, 2 * HOUR_MS);
    assert_true(trigger->fire_always && trigger->correlated);
    assert_int_equal(trigger->on_match, ON_MATCH_MAP_OR_REPLACE);
    assert_json(option(config, "source_type"), "\"sql_database\"");
    assert_json(option(config, "connection"), "{\"url\": \"sqlite:/etc/picket/a.db\"}");
    assert_json(
        option(config, "cursor"),
        "{\"column\": \"id\", \"overlap\": 100, \"overlap_is_time\": false, \"start\": \"5\"}");
}

static void a_map_as_body_is_posted_as_json_with_names_untouched(void **state) {
    (void)state;
    LOADED(config, WEB("mode: JSON, headers: {X-My_Header: 1}, pages: {next: Link-Header},"
                       "body: {pageSize: 9007199254740993, zip: '007', on: true}"));
    assert_string_equal(value_str(option(config, "body")).data,
                        "{\"pageSize\":9007199254740993,\"zip\":\"007\",\"on\":true}");
    assert_json(option(config, "method"), "\"POST\"");
    assert_json(option(config, "headers"),
                "{\"X-My_Header\": \"1\", \"Content-Type\": \"application/json\"}");
    assert_json(option(config, "pages"), "{\"next\": \"link_header\", \"max\": 10}");
}

static void a_query_goes_below_the_url_of_its_connection(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"http://h", "/a", "http://h/a"},
        {"http://h/v1", "/a", "http://h/v1/a"},
        {"http://h/v1/", "a b", "http://h/v1/a%20b"},
        {"http://h/v1", "/v1/a", "http://h/v1/a"},
        {"http://h/v1", "/v10", "http://h/v1/v10"},
        {"http://h/v1?k=1", "a?b=2", "http://h/v1/a?b=2&k=1"},
        {"http://h/v1/", "?b=2", "http://h/v1/?b=2"},
        {"http://h/v1", "HTTPS://other/a", "https://other/a"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(buf_free) Buf yaml = {0};
        buf_printf(
            &yaml,
            "connections: {api: {url: '%s'}}\n" WORKFLOW(
                "trigger: {polling: {sourceType: RestApi, connectionRef: api, query: '%s'}}"),
            cases[i][0], cases[i][1]);
        LOADED(config, yaml.data);
        assert_string_equal(config->workflows->url, cases[i][2]);
    }
}

static void a_secret_is_hidden_by_where_it_stands(void **state) {
    (void)state;
    static const char *const cases[][4] = {
        {"7", "http://h7/a7/${{ env.S }}/b?k=7", "http://h7/a7/7/b?k=7", "http://h7/a7/***/b"},
        {"http://u:p@h:81/a?b", "${{ env.S }}", "http://u:p@h:81/a?b", "http://h:81/***"},
        {"http://h", "${{ env.S }}/feed", "http://h/feed", "http://h/feed"},
        {"a/b@c#", "http://u:${{ env.S }}@h/f", "http://u:a%2Fb%40c%23@h/f", "http://h/f"},
        {"x", "http://${{ env.S }}.example/f", "http://x.example/f", "http://***.example/f"},
        {"a?k=1", "http://h/${{ env.S }}&key=2", "http://h/a?k=1&key=2", "http://h/***"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(buf_free) Buf yaml = {0};
        setenv("S", cases[i][0], 1);
        buf_printf(&yaml, WORKFLOW("trigger: {web: {url: '%s'}}"), cases[i][1]);
        LOADED(config, yaml.data);
        assert_string_equal(config->workflows->url, cases[i][2]);
        assert_string_equal(config->workflows->shown_url, cases[i][3]);
    }
}

static void written_credentials_are_redacted_and_ordinary_words_are_not(void **state) {
    (void)state;
    LOADED(config, "connections:\n"
                   "  a: {url: 'mysql://root@h/db'}\n"
                   "  b: {url: 'postgres://app:p%40ssw0rd@h/db'}\n"
                   "  c: {url: 'http://h/?keyword=linux&sort_key=name&api_key=0123456789ab',\n"
                   "      headers: {Authorization: Bearer t0ken-1, Accept: text/xml}}\n"
                   "channels:\n"
                   "  a: {type: slack, url: 'http://h/services/T00/B11'}\n"
                   "  b: {type: webhook, url: 'http://h/notifications'}\n");
    CLEANUP(buf_free) Buf text = {0};
    redact_text(&text, STR("p@ssw0rd 0123456789ab t0ken-1 /services/T00/B11"));
    redact_text(&text, STR(" root linux name text/xml notifications"));
    assert_string_equal(text.data, "*** *** *** /*** root linux name text/xml notifications");
}

static void a_new_secret_value_is_not_an_edit(void **state) {
    (void)state;
    const char *yaml = WORKFLOW(
        "sources: ['http://h/${{ env.S }}'], trigger: {web: {headers: {A: '${{ env.S }}'}}},"
        "steps: [{http: {url: 'http://h/${{ env.S }}', headers: {A: '${{ env.S }}'}}}]");
    setenv("S", "first", 1);
    LOADED(before, yaml);
    setenv("S", "second", 1);
    LOADED(after, yaml);
    const WorkflowSpec *a = before->workflows, *b = after->workflows;
    assert_string_equal(b->url, "http://h/second");
    assert_string_equal(a->name, b->name);
    assert_true(a->trigger_hash == b->trigger_hash && a->selection_hash == b->selection_hash);
    assert_true(a->definition->edit_hash == b->definition->edit_hash);
    assert_true(str_equal(before->snapshot, after->snapshot));
}

static void only_what_selects_items_changes_the_selection(void **state) {
    (void)state;
    static const struct {
        const char *yaml;
        bool edited, selects;
    } cases[] = {
        {WEB("Mode: FEED, every: 300s, remember: '5,000'"), false, false},
        {WEB("pollingInterval: 5"), false, false},
        {WEB("every: 6m"), true, false},
        {WEB("headers: {Accept: a}"), true, false},
        {WEB("mode: rss"), true, true},
        {WEB("where: '${{ item.a }}'"), true, true},
        {WEB("ignore: a"), true, true},
        {WEB("deduplicationKey: a"), true, true},
        {WORKFLOW("trigger: {web: {url: 'http://a.example/f?page=2'}}"), true, true},
        {WORKFLOW("trigger: {web: {url: 'http://u:p@a.example/f'}}"), true, false},
    };
    LOADED(plain, WEB(""));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        LOADED(other, cases[i].yaml);
        assert_int_equal(other->workflows->trigger_hash != plain->workflows->trigger_hash,
                         cases[i].edited);
        assert_int_equal(other->workflows->selection_hash != plain->workflows->selection_hash,
                         cases[i].selects);
    }
}

/* Stored state is found by name, so this name may never change. */
static void a_made_up_name_is_stable_and_shows_no_query(void **state) {
    (void)state;
    LOADED(
        config,
        WORKFLOW(
            "sources: ['https://me:pw@www.Example.com/a/feed.xml?token=abc'], trigger: {rss: }"));
    assert_string_equal(config->workflows->name, "w.example-com-a-feed-xml-k3p182sm8gq6");
    assert_string_equal(config->workflows->source_name, config->workflows->name + 2);
}

static void equal_triggers_and_steps_are_shared(void **state) {
    (void)state;
    LOADED(config, "workflows:\n"
                   "  b: {trigger: {rss: {url: 'http://b', every: 2m}}, steps: [{wait: 1s}]}\n"
                   "  a: {trigger: {rss: {url: 'http://a', every: 2m}}, steps: [{wait: 1s}]}\n"
                   "  c:\n"
                   "    sources: {x: 'http://x', y: {url: 'http://y', every: 3m, title: Why}}\n"
                   "    trigger: {rss: {every: 2m, remember: 7}}\n");
    const WorkflowSpec *a = config_find(config, "a"), *b = config_find(config, "b"),
                       *y = config_find(config, "c.y");
    assert_ptr_equal(a, config->workflows);
    assert_ptr_equal(a->trigger, b->trigger);
    assert_ptr_equal(a->definition->steps, b->definition->steps);
    assert_string_equal(b->url, "http://b");
    assert_int_equal(config_find(config, "c.x")->trigger->every_ms, 2 * MINUTE_MS);
    assert_int_equal(y->trigger->every_ms, 3 * MINUTE_MS);
    assert_int_equal(y->trigger->remember, 7);
    assert_string_equal(spec_labels(y).title, "Why");
    assert_null(config_find(config, "c"));
}

static void own_keys_win_over_merged_ones_in_any_spelling(void **state) {
    (void)state;
    LOADED(config, "x-a: &a {max_per_poll: 1, remember: 1}\nx-b: &b {remember: 2, every: 2h}\n" WEB(
                       "<<: [*a, *b], maxPerPoll: 3"));
    assert_int_equal(config->workflows->trigger->max_per_poll, 3);
    assert_int_equal(config->workflows->trigger->remember, 1);
    assert_int_equal(config->workflows->trigger->every_ms, 2 * HOUR_MS);
}

static void a_group_gives_its_steps_their_retries_and_timeout(void **state) {
    (void)state;
    LOADED(config, STEPS("{exec: [a]}, {retry: [1s, 2s], timeout: 5s, steps: [{exec: [b]}, {exec: "
                         "[c], retry: []}]}"));
    const Step *steps = config->workflows->definition->steps, *inner = steps[1].steps;
    assert_int_equal(steps[0].retry_count, 9);
    assert_int_equal(steps[0].retry_ms[0], 5 * SECOND_MS);
    assert_int_equal(steps[0].retry_ms[8], 24 * HOUR_MS);
    assert_int_equal(inner[0].retry_ms[1], 2 * SECOND_MS);
    assert_int_equal(inner[1].retry_count, 0);
    assert_int_equal(inner[1].timeout_ms, 5 * SECOND_MS);
}

static void editing_inside_a_group_leaves_its_digest(void **state) {
    (void)state;
    LOADED(before, STEPS("{steps: [{wait: 1s}]}"));
    LOADED(after, STEPS("{steps: [{wait: 2s}]}"));
    const Definition *a = before->workflows->definition, *b = after->workflows->definition;
    assert_true(a->steps->hash == b->steps->hash);
    assert_true(a->steps->steps->hash != b->steps->steps->hash && a->edit_hash != b->edit_hash);
}

static StepRender render_first_step(const Config *config, Arena *arena) {
    const Step *step = config->workflows->definition->steps;
    StepRender render = {
        .arena = arena, .scope.roots = value_map(arena), .fields = value_map(arena)};
    Error err;
    assert_int_equal(step->type->render(step->compiled, &render, &err), 0);
    return render;
}

static void a_host_that_an_item_can_change_is_not_trusted(void **state) {
    (void)state;
    static const struct {
        const char *url;
        bool trusted;
    } cases[] = {
        {"http://127.0.0.1:81", true},
        {"http://127.0.0.1/${{ item.a }}", true},
        {"${{ env.S }}/${{ item.a }}", true},
        {"${{ item.link }}", false},
        {"<webhook.link>", false},
        {"http://${{ item.host }}/a", false},
        {"http://127.0.0.1${{ item.a }}", false},
        {"${{ env.S }}${{ item.a }}", false},
    };
    setenv("S", "http://127.0.0.1", 1);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(buf_free) Buf yaml = {0};
        buf_printf(&yaml, STEPS("{http: {url: '%s'}}"), cases[i].url);
        LOADED(config, yaml.data);
        CLEANUP(arena_free) Arena arena = {0};
        const Value *action = render_first_step(config, &arena).fields;
        assert_int_equal(value_get_bool(action, "private_ok", !cases[i].trusted), cases[i].trusted);
        assert_int_equal(str_contains(config->policy_json, STR("127.0.0.1")), cases[i].trusted);
    }
}

static void the_closest_host_entry_applies(void **state) {
    (void)state;
    LOADED(config, "settings: {hosts: {'*': {concurrency: 2}, A.example: {rate: 10/m}, "
                   "'a.example:81': {concurrency: 9}}}");
    LOADED(bare, "workflows: {}");
    Str name;
    assert_int_equal(config_host_limit(config, STR("a.example:81"), &name).concurrency, 9);
    assert_true(str_is(name, "a.example:81"));
    const HostLimit limit = config_host_limit(config, STR("a.example:82"), &name);
    assert_true(limit.concurrency == 4 && limit.rate_count == 10 && limit.rate_ms == MINUTE_MS);
    assert_true(str_is(name, "a.example"));
    assert_int_equal(config_host_limit(config, STR("b.example:82"), &name).concurrency, 2);
    assert_true(str_is(name, "b.example:82"));
    assert_int_equal(config_host_limit(bare, STR("b.example"), NULL).concurrency, 4);
}

static void a_rehearsal_needs_no_secret_and_no_channel(void **state) {
    (void)state;
    CLEANUP(config_destroy)
    Config *config = load_with(
        "channels: {a: {type: webhook, url: '${{ env.UNSET }}', secret: \"${{ file('none') }}\"}}\n"
        "connections: {api: {url: \"${{ vault('a/b#c') }}\", basic: '${{ env.UNSET }}'}}\n"
        "workflows: {w: {trigger: {polling: {sourceType: RestApi, connectionRef: api, query: /a}},"
        " steps: [{notify: {channel: absent}}, {http: {connectionRef: api, url: /b}}]}}",
        (ConfigOptions){.rehearsal = true, .skip_secrets = true});
    CLEANUP(arena_free) Arena arena = {0};
    const Channel *channel = render_first_step(config, &arena).message.channel;
    assert_int_equal(value_kind(channel->options), VALUE_NULL);
    assert_string_equal(channel->name, "absent");
}

static void quantities_read_as_people_write_them(void **state) {
    (void)state;
    int64_t number = 0, ms = 0;
    int32_t minute = 0;
    assert_true(quantity_parse_count(STR("100,000"), &number) && number == 100000);
    assert_false(quantity_parse_count(STR("1,5"), &number));
    assert_false(quantity_parse_count(STR("2147483648"), &number));
    assert_true(quantity_parse_size(STR("1.5 mib"), &number) && number == 3 * MIB / 2);
    assert_true(quantity_parse_size(STR("2MB"), &number) && number == 2000000);
    assert_false(quantity_parse_size(STR("2GiB"), &number));
    assert_true(quantity_parse_rate(STR("100 / 15m"), &number, &ms) && number == 100 &&
                ms == 15 * MINUTE_MS);
    assert_false(quantity_parse_rate(STR("0/s"), &number, &ms));
    assert_true(quantity_parse_time_of_day(STR("8:05"), &minute) && minute == 485);
    assert_false(quantity_parse_time_of_day(STR("24:00"), &minute));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_trigger_has_its_own_defaults),
        cmocka_unit_test(polling_options_take_their_checked_form),
        cmocka_unit_test(a_map_as_body_is_posted_as_json_with_names_untouched),
        cmocka_unit_test(a_query_goes_below_the_url_of_its_connection),
        cmocka_unit_test(a_secret_is_hidden_by_where_it_stands),
        cmocka_unit_test(written_credentials_are_redacted_and_ordinary_words_are_not),
        cmocka_unit_test(a_new_secret_value_is_not_an_edit),
        cmocka_unit_test(only_what_selects_items_changes_the_selection),
        cmocka_unit_test(a_made_up_name_is_stable_and_shows_no_query),
        cmocka_unit_test(equal_triggers_and_steps_are_shared),
        cmocka_unit_test(own_keys_win_over_merged_ones_in_any_spelling),
        cmocka_unit_test(a_group_gives_its_steps_their_retries_and_timeout),
        cmocka_unit_test(editing_inside_a_group_leaves_its_digest),
        cmocka_unit_test(a_host_that_an_item_can_change_is_not_trusted),
        cmocka_unit_test(the_closest_host_entry_applies),
        cmocka_unit_test(a_rehearsal_needs_no_secret_and_no_channel),
        cmocka_unit_test(quantities_read_as_people_write_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
