#include "common/base/hash.h"
#include "coordinator/schedule/slowing.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define START_MS (20000 * DAY_MS)
#define EVERY_MS (5 * MINUTE_MS)
#define MAX_MS (6 * HOUR_MS)
static const SlowingRule rule = {EVERY_MS, MAX_MS};

typedef struct {
    Slowing slowing;
    int64_t at_ms, interval_ms;
    bool learnt;
} Watch;

/* The poll comes one interval after the last. */
static int64_t next(Watch *watch, SlowingPoll poll) {
    poll.at_ms = watch->at_ms = watch->at_ms ? watch->at_ms + watch->interval_ms : START_MS;
    watch->learnt = slowing_note(&watch->slowing, rule, &poll);
    return watch->interval_ms = slowing_interval_ms(&watch->slowing, rule, poll.at_ms, 0);
}

static int64_t stay_quiet(Watch *watch, int64_t span_ms) {
    for (const int64_t until_ms = watch->at_ms + span_ms; watch->at_ms < until_ms;) {
        const int64_t before_ms = watch->interval_ms;
        assert_true(next(watch, (SlowingPoll){0}) >= before_ms);
        assert_false(watch->learnt);
    }
    return watch->interval_ms;
}

static SlowingPoll read_of(int64_t window, int64_t arrivals) {
    return (SlowingPoll){
        .was_read = true, .changed = arrivals > 0, .window = window, .arrivals = arrivals};
}

static void a_quiet_source_slows_and_news_or_a_backlog_brings_it_back(void **state) {
    (void)state;
    const SlowingPoll causes[] = {read_of(20, 1), {.backlog = true}, {.changed = true}};
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        Watch watch = {0};
        assert_int_equal(next(&watch, read_of(20, 20)), EVERY_MS);
        assert_int_equal(stay_quiet(&watch, 2 * DAY_MS), MAX_MS);
        assert_int_equal(next(&watch, causes[i]), EVERY_MS);
        assert_true(watch.learnt);
    }
}

static void one_that_changes_seldom_slows_sooner(void **state) {
    (void)state;
    int64_t intervals[2];
    for (size_t i = 0; i < 2; i++) {
        Watch watch = {0};
        next(&watch, read_of(0, 0));
        for (int change = 0; change < 8; change++) {
            stay_quiet(&watch, i ? DAY_MS : 10 * MINUTE_MS);
            next(&watch, read_of(0, 1));
        }
        intervals[i] = stay_quiet(&watch, HOUR_MS);
    }
    assert_true(intervals[1] >= 4 * intervals[0]);
}

static void hints_count_within_the_bounds_but_not_after_news(void **state) {
    (void)state;
    Watch watch = {0};
    assert_int_equal(next(&watch, (SlowingPoll){.was_read = true, .ttl_ms = HOUR_MS}), EVERY_MS);
    assert_int_equal(next(&watch, (SlowingPoll){0}), 80 * MINUTE_MS);
    assert_int_equal(next(&watch, (SlowingPoll){.fresh_ms = INT64_MAX}), MAX_MS);
    assert_false(watch.learnt);
    assert_int_equal(next(&watch, (SlowingPoll){.changed = true, .fresh_ms = DAY_MS}), EVERY_MS);

    Watch feed = {0};
    next(&feed, read_of(10, 0));
    assert_int_equal(next(&feed, (SlowingPoll){.fresh_ms = DAY_MS}), 2 * EVERY_MS);
}

static void a_failure_is_tried_again_soon_and_then_as_seldom_as_before(void **state) {
    (void)state;
    Watch watch = {0};
    next(&watch, read_of(20, 0));
    stay_quiet(&watch, 2 * DAY_MS);
    next(&watch, (SlowingPoll){.failed = true});
    assert_int_equal(slowing_interval_ms(&watch.slowing, rule, watch.at_ms, 1), EVERY_MS);
    assert_int_equal(slowing_interval_ms(&watch.slowing, rule, watch.at_ms, 3), 4 * EVERY_MS);
    assert_int_equal(slowing_interval_ms(&watch.slowing, rule, watch.at_ms, 50), MAX_MS);
    assert_int_equal(next(&watch, (SlowingPoll){0}), MAX_MS);
}

static void a_gap_holds_a_feed_at_every_for_a_week_unless_nobody_was_looking(void **state) {
    (void)state;
    Watch watch = {0};
    next(&watch, read_of(10, 0));
    stay_quiet(&watch, 2 * DAY_MS);
    Watch stopped = watch;
    next(&watch, read_of(10, 10));
    assert_int_equal(stay_quiet(&watch, 7 * DAY_MS), EVERY_MS);
    assert_int_equal(stay_quiet(&watch, 90 * DAY_MS), MAX_MS);

    stopped.interval_ms = 30 * DAY_MS;
    next(&stopped, read_of(10, 10));
    assert_int_equal(stay_quiet(&stopped, 2 * DAY_MS), MAX_MS);
}

static void a_poll_out_of_turn_holds_a_feed_back_no_longer_than_one_in_turn(void **state) {
    (void)state;
    Watch pushed = {0};
    next(&pushed, read_of(10, 0));
    Watch polled = pushed;
    pushed.interval_ms = SECOND_MS;
    next(&pushed, read_of(10, 5));
    next(&polled, read_of(10, 5));
    assert_int_equal(pushed.slowing.turnover_ms, polled.slowing.turnover_ms);
    assert_int_equal(stay_quiet(&pushed, 90 * DAY_MS), MAX_MS);
}

/* How many items a feed has posted by then, if it posts from 9 to 17 on five days of the week. */
static int64_t posted(int64_t at_ms, int64_t gap_ms) {
    const int64_t day = at_ms / DAY_MS, into_ms = at_ms % DAY_MS - 9 * HOUR_MS;
    const int64_t days = day / 7 * 5 + (day % 7 < 5 ? day % 7 : 5);
    const int64_t today_ms = day % 7 >= 5 || into_ms < 0 ? 0
                             : into_ms < 8 * HOUR_MS     ? into_ms
                                                         : 8 * HOUR_MS;
    return (days * 8 * HOUR_MS + today_ms) / gap_ms;
}

/* One with dates is first read at any time of the week, and one without while it is busy. */
static void a_feed_that_rests_at_night_and_at_weekends_loses_nothing(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= 200; seed++) {
        uint64_t random = seed;
        const int64_t window = 10 + (int64_t)(hash_next_random(&random) % 40);
        const int64_t gap_ms = MINUTE_MS + (int64_t)(hash_next_random(&random) % (10 * MINUTE_MS));
        const bool dated = seed % 2;
        Watch watch = {.at_ms = START_MS / (7 * DAY_MS) * 7 * DAY_MS + 9 * HOUR_MS};
        SlowingPoll first = read_of(window, window);
        if (dated) {
            watch.at_ms += (int64_t)(hash_next_random(&random) % (7 * DAY_MS));
            const int64_t last = posted(watch.at_ms, gap_ms);
            for (int64_t at_ms = watch.at_ms; posted(at_ms, gap_ms) > last - window;
                 at_ms -= MINUTE_MS) {
                first.oldest_ms = at_ms;
                first.newest_ms = posted(at_ms, gap_ms) == last ? at_ms : first.newest_ms;
            }
        }
        next(&watch, first);
        for (const int64_t until_ms = watch.at_ms + 30 * DAY_MS; watch.at_ms < until_ms;) {
            const int64_t arrivals =
                posted(watch.at_ms + watch.interval_ms, gap_ms) - posted(watch.at_ms, gap_ms);
            assert_true(arrivals < window);
            next(&watch, arrivals ? read_of(window, arrivals) : (SlowingPoll){0});
        }
    }
}

static int64_t pick(uint64_t *random, int64_t below) {
    return (int64_t)(hash_next_random(random) % (uint64_t)below);
}

static void whatever_happens_the_interval_is_a_multiple_of_every_within_max_every(void **state) {
    (void)state;
    size_t slowed = 0;
    for (uint64_t seed = 1; seed <= 300; seed++) {
        uint64_t random = seed;
        const int64_t every_ms = 50 + pick(&random, HOUR_MS);
        const SlowingRule own = {every_ms, every_ms + pick(&random, 100 * every_ms)};
        Slowing slowing = {0};
        int64_t at_ms = START_MS;
        for (int i = 0; i < 300; i++) {
            SlowingPoll poll = {.at_ms = at_ms};
            if (pick(&random, 30) == 0) {
                poll = read_of(pick(&random, 50), pick(&random, 60));
                poll.at_ms = at_ms;
                poll.ttl_ms = (int64_t)hash_next_random(&random);
                poll.oldest_ms = pick(&random, 2 * START_MS);
                poll.newest_ms = poll.oldest_ms + pick(&random, 30 * DAY_MS);
            } else {
                poll.failed = pick(&random, 10) == 0;
                poll.fresh_ms = pick(&random, 10) ? 0 : (int64_t)hash_next_random(&random);
            }
            slowing_note(&slowing, own, &poll);
            const int64_t interval_ms = slowing_interval_ms(&slowing, own, at_ms, poll.failed);
            assert_in_range(interval_ms, every_ms, poll.changed ? every_ms : own.max_every_ms);
            assert_int_equal(interval_ms % every_ms, 0);
            slowed += interval_ms > every_ms;
            at_ms += pick(&random, 100) ? interval_ms : pick(&random, 20 * DAY_MS) - 10 * DAY_MS;
        }
    }
    assert_true(slowed > 10000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_quiet_source_slows_and_news_or_a_backlog_brings_it_back),
        cmocka_unit_test(one_that_changes_seldom_slows_sooner),
        cmocka_unit_test(hints_count_within_the_bounds_but_not_after_news),
        cmocka_unit_test(a_failure_is_tried_again_soon_and_then_as_seldom_as_before),
        cmocka_unit_test(a_gap_holds_a_feed_at_every_for_a_week_unless_nobody_was_looking),
        cmocka_unit_test(a_poll_out_of_turn_holds_a_feed_back_no_longer_than_one_in_turn),
        cmocka_unit_test(a_feed_that_rests_at_night_and_at_weekends_loses_nothing),
        cmocka_unit_test(whatever_happens_the_interval_is_a_multiple_of_every_within_max_every),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
