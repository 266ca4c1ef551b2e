#include "coordinator/config/fetch_key.h"
#include "coordinator/schedule/fetches.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* Whether two `web` triggers on one URL, with these further options, may share a fetch. */
static bool share(const char *first, const char *second) {
    CLEANUP(buf_free) Buf yaml = {0}, report = {0};
    buf_printf(&yaml,
               "connections:\n"
               "  one: {basic: {user: u, password: first-password}}\n"
               "  two: {basic: {user: u, password: second-password}}\n"
               "workflows:\n"
               "  a: {trigger: {web: {url: 'https://a.test/', %s}}}\n"
               "  b: {trigger: {web: {url: 'https://a.test/', %s}}}\n",
               first, second);
    Config *config = config_parse(buf_str(&yaml), "test", "/", (ConfigOptions){0}, &report);
    if (!config)
        fail_msg("%s", report.data);
    const WorkflowSpec *a = config_find(config, "a"), *b = config_find(config, "b");
    const bool same = fetch_is_same(a, b);
    assert_int_equal(same, fetch_is_same(b, a));
    assert_int_equal(same, fetch_key(a) && fetch_key(a) == fetch_key(b));
    config_destroy(&config);
    return same;
}

static void what_shapes_the_request_keeps_workflows_apart(void **state) {
    (void)state;
    static const char *const options[] = {
        "",
        "method: POST",
        "body: a",
        "body: b",
        "headers: {Cookie: a}",
        "headers: {Cookie: b}",
        "connectionRef: one",
        "connectionRef: two",
        "proxy: 'http://one.test'",
        "proxy: 'http://two.test'",
        "ca_file: /etc/ssl/certs/ca-certificates.crt",
        "pool: dmz",
        "pool: lab",
        "timeout: 1s",
        "max_body: 1MiB",
        "max_redirects: 0",
    };
    for (size_t i = 0; i < COUNT_OF(options); i++)
        for (size_t n = i; n < COUNT_OF(options); n++)
            if (share(options[i], options[n]) != (i == n))
                fail_msg("{%s} and {%s}", options[i], options[n]);
    assert_true(share("timeout: 1s, max_redirects: 0", "max_redirects: 0, timeout: 1s"));
}

static void what_becomes_of_the_answer_does_not(void **state) {
    (void)state;
    static const char *const options[] = {
        "name: n, every: 1h, on_failure: backoff, disable_after: 3, accept: [404], overlap: 1m",
        "cron: '0 * * * *', tz: Asia/Tokyo, history: fire, max_per_poll: 2, min_items: 1",
        "where: '${{ item.a }}', idempotency_key: a, ignore: [b], on_edit: fire",
        "dedupe_group: g",
        "remember: 1, forget_after: 1h, correlationExpression: $.a, onMatch: AlwaysCreate",
        "correlationExpression: $.a, instances: i",
        "mode: json, path: $.a, changed: true, confirm: 2, order: ignore",
        "mode: html_text, selector: p, fields: {link: a@href}, remove: .ad, expect: p",
        "mode: csv, delimiter: ';'",
        "mode: xml, xpath: //a, namespaces: {n: 'urn:n'}",
    };
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (!share("", options[i]))
            fail_msg("{%s}", options[i]);
}

static void a_poll_that_is_not_one_fixed_request_is_never_shared(void **state) {
    (void)state;
    static const char *const options[] = {
        "pages: {next: link_header}",
        "mode: sitemap",
        "mode: html_text, selector: p, render: true",
        "headers: {X-Since: '${{ poll.since }}'}",
    };
    for (size_t i = 0; i < COUNT_OF(options); i++)
        assert_false(share(options[i], options[i]));
}

static void leave_all(Fetches *fetches, FetchSeat *seats, size_t count) {
    for (size_t i = 0; i < count; i++)
        fetches_part(&seats[i]);
    for (size_t i = 0; i < count; i++)
        fetches_leave(fetches, &seats[i]);
    assert_null(fetches->gathering);
    assert_int_equal(fetches->riders_out, 0);
}

static void the_best_standing_leads(void **state) {
    (void)state;
    Fetches fetches = {0};
    FetchSeat seats[5] = {0};
    assert_null(fetches_join(&fetches, &seats[0], 7, STANDING_STALLED));
    assert_ptr_equal(fetches_join(&fetches, &seats[1], 7, STANDING_ORDINARY), &seats[0]);
    assert_ptr_equal(fetches_join(&fetches, &seats[2], 7, STANDING_PROMPT), &seats[1]);
    assert_ptr_equal(fetches_join(&fetches, &seats[3], 7, STANDING_PROMPT), &seats[3]);
    assert_int_equal(seats[2].rider_count, 3);
    assert_ptr_equal(seats[0].lead, &seats[2]);
    fetches_close(&fetches, &seats[2]);
    assert_null(fetches_join(&fetches, &seats[4], 7, STANDING_PROMPT));
    leave_all(&fetches, seats, COUNT_OF(seats));
}

static void a_fetch_and_all_riders_together_have_limits(void **state) {
    (void)state;
    enum { FETCHES = MAX_RIDERS_OUT / FETCH_MAX_POLLS + 1 };
    static FetchSeat seats[FETCHES * FETCH_MAX_POLLS];
    Fetches fetches = {0};
    for (size_t i = 0; i < COUNT_OF(seats); i++)
        assert_int_equal(!fetches_join(&fetches, &seats[i], 7, STANDING_PROMPT),
                         i % FETCH_MAX_POLLS == 0);
    for (size_t i = 0; i < FETCHES; i++) {
        const FetchSeat *lead = &seats[i * FETCH_MAX_POLLS];
        assert_int_equal(fetches_have_room(&fetches, lead), i < FETCHES - 1);
        for (FetchSeat *rider = lead->riders; rider; rider = rider->next)
            fetches_send(&fetches, rider, &(Poll){0});
    }
    leave_all(&fetches, seats, COUNT_OF(seats));
}

static void the_request_is_conditional_only_if_all_have_its_validators(void **state) {
    (void)state;
    for (size_t odd = 0; odd <= 3; odd++) {
        Fetches fetches = {0};
        FetchSeat seats[3] = {0};
        Poll polls[3];
        for (size_t i = 0; i < 3; i++)
            fetches_join(&fetches, &seats[i], 7, STANDING_PROMPT);
        for (size_t i = 3; i-- > 0;) {
            polls[i] = (Poll){.etag = STR("e"), .last_modified = i == odd ? STR("") : STR("m")};
            fetches_send(&fetches, &seats[i], &polls[i]);
            assert_int_equal(polls[i].fetch, 1);
            assert_int_equal(polls[i].flags, i > 0 ? POLL_RIDES : 0);
        }
        assert_int_equal(polls[0].etag.len + polls[0].last_modified.len, odd == 3 ? 2 : 0);
        leave_all(&fetches, seats, 3);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_shapes_the_request_keeps_workflows_apart),
        cmocka_unit_test(what_becomes_of_the_answer_does_not),
        cmocka_unit_test(a_poll_that_is_not_one_fixed_request_is_never_shared),
        cmocka_unit_test(the_best_standing_leads),
        cmocka_unit_test(a_fetch_and_all_riders_together_have_limits),
        cmocka_unit_test(the_request_is_conditional_only_if_all_have_its_validators),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
