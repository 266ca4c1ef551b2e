#include "common/base/counter_map.h"
#include "coordinator/schedule/hosts.h"
#include "coordinator/schedule/timing.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void missed_ticks_become_one_poll(void **state) {
    (void)state;
    assert_int_equal(timing_next_tick(1000, 1010, 1020, 100), 1100);
    assert_int_equal(timing_next_tick(1000, 5010, 5020, 100), 5100);
    /* A poll that was late is not followed at once, and one that was slow is not owed any. */
    assert_int_equal(timing_next_tick(1000, 1090, 1095, 100), 1150);
    assert_int_equal(timing_next_tick(1000, 1000, 1950, 100), 2000);
}

static void a_poll_at_any_time_is_back_on_its_ticks_after_two_shorter_waits(void **state) {
    (void)state;
    uint64_t random = 3;
    for (int i = 0; i < 100000; i++) {
        const int64_t every_ms = 100 + (int64_t)(hash_next_random(&random) % DAY_MS);
        const int64_t phase_ms = (int64_t)(hash_next_random(&random) % DAY_MS) - DAY_MS / 2;
        int64_t due_ms = (int64_t)(hash_next_random(&random) % DAY_MS);
        for (int poll = 1; poll <= 4; poll++) {
            const int64_t start_ms = due_ms + (int64_t)(hash_next_random(&random) % 8);
            due_ms = timing_next_tick(phase_ms, start_ms, start_ms + 1, every_ms);
            assert_in_range(due_ms - start_ms, every_ms * 2 / 5, every_ms);
            assert_true(poll == 1 || (due_ms - phase_ms) % every_ms == 0);
        }
    }
}

static void a_slow_poll_is_followed_within_the_interval(void **state) {
    (void)state;
    for (int64_t start_ms = 0; start_ms < 100; start_ms++)
        for (int64_t now_ms = start_ms; now_ms <= start_ms + 100; now_ms++)
            assert_in_range(timing_next_tick(7, start_ms, now_ms, 100), now_ms, start_ms + 100);
}

static void workflows_with_one_request_start_together(void **state) {
    (void)state;
    CLEANUP(timing_pacer_free) Pacer pacer = {.from_ms = 500, .count = 6};
    const uint64_t keys[] = {7, 0, 9, 7, 0, 9};
    const int64_t due_ms[] = {500, 502, 504, 500, 506, 504};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        assert_int_equal(timing_pace(&pacer, keys[i], MINUTE_MS), due_ms[i]);
}

static void a_big_config_spreads_over_its_interval_and_a_small_one_starts_at_once(void **state) {
    (void)state;
    const size_t counts[] = {100000, 100};
    const int64_t spans_ms[] = {MINUTE_MS, 200};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        Pacer pacer = {.count = counts[i]};
        int64_t last_ms = 0;
        for (size_t n = 0; n < counts[i]; n++)
            last_ms = timing_pace(&pacer, 0, MINUTE_MS);
        assert_in_range(last_ms, spans_ms[i] - 10, spans_ms[i]);
    }
}

static void backoff_stays_between_the_interval_and_the_limit(void **state) {
    (void)state;
    uint64_t random = 1;
    for (uint32_t failures = 0; failures < 200; failures++) {
        assert_in_range(timing_backoff(MINUTE_MS, HOUR_MS, failures, hash_next_random(&random)),
                        failures < 6 ? MINUTE_MS : 50 * MINUTE_MS, HOUR_MS);
        assert_int_equal(timing_backoff(DAY_MS, HOUR_MS, failures, hash_next_random(&random)),
                         DAY_MS);
    }
}

/* The server sees each request at some moment between its start and its end. */
static void no_delay_makes_a_host_see_more_than_its_limits(void **state) {
    (void)state;
    enum { REQUESTS = 400, CONCURRENCY = 3, RATE = 10 };
    CLEANUP(buf_free) Buf report = {0};
    Config *config = config_parse(STR("settings: {hosts: {a.test: {concurrency: 3, rate: 10/s}}}\n"
                                      "workflows: {w: {trigger: {web: {url: 'http://a.test/'}}}}"),
                                  "test", "/", (ConfigOptions){0}, &report);
    assert_non_null(config);
    Hosts hosts = {.config = config};
    static HostTurn turns[REQUESTS];
    static int64_t seen_ms[REQUESTS], end_ms[REQUESTS];
    for (size_t i = 0; i < REQUESTS; i++)
        hosts_join(&hosts, &turns[i], (HostName){STR("a.test"), 0}, STANDING_ORDINARY, i % 7 == 0,
                   0);
    uint64_t random = 2;
    size_t ended = 0, holding = 0;
    int64_t now_ms = 0;
    for (; ended < REQUESTS; now_ms++) {
        for (size_t i = 0; i < REQUESTS; i++) {
            if (turns[i].holding && end_ms[i] <= now_ms) {
                hosts_leave(&hosts, &turns[i], now_ms);
                ended++;
                holding--;
            }
        }
        for (HostTurn *turn; (turn = hosts_admit(&hosts, HOST_QUEUE_URGENT, now_ms)) ||
                             (turn = hosts_admit(&hosts, STANDING_ORDINARY, now_ms));) {
            seen_ms[turn - turns] = now_ms + (int64_t)(hash_next_random(&random) % 300);
            end_ms[turn - turns] = seen_ms[turn - turns] + 5;
            assert_in_range(++holding, 1, CONCURRENCY);
        }
    }
    for (size_t i = 0; i < REQUESTS; i++) {
        size_t in_second = 0;
        for (size_t n = 0; n < REQUESTS; n++)
            in_second += seen_ms[n] >= seen_ms[i] && seen_ms[n] <= seen_ms[i] + SECOND_MS;
        assert_in_range(in_second, 1, RATE);
    }
    assert_in_range(now_ms, 40 * SECOND_MS, 55 * SECOND_MS);
    hosts_free(&hosts);
    config_destroy(&config);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(missed_ticks_become_one_poll),
        cmocka_unit_test(a_poll_at_any_time_is_back_on_its_ticks_after_two_shorter_waits),
        cmocka_unit_test(a_slow_poll_is_followed_within_the_interval),
        cmocka_unit_test(workflows_with_one_request_start_together),
        cmocka_unit_test(a_big_config_spreads_over_its_interval_and_a_small_one_starts_at_once),
        cmocka_unit_test(backoff_stays_between_the_interval_and_the_limit),
        cmocka_unit_test(no_delay_makes_a_host_see_more_than_its_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
