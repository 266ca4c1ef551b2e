#include "common/base/log.h"
#include "coordinator/fleet/convoys.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static bool accept_frame(void *context, Str address, Str frame) {
    (void)context, (void)address, (void)frame;
    return true;
}

static void ignore_change(void *context, bool lost) {
    (void)context, (void)lost;
}

static void say_hello_as(Fleet *fleet, const char *name, Peer peer, uint64_t session) {
    CLEANUP(buf_free) Buf frame = {0};
    message_write(
        &frame, session,
        &(Message){.kind = MESSAGE_HELLO, .hello = {.name = str_of(name), .capacity = 64}});
    fleet_receive(fleet, &peer, buf_str(&frame), (Now){SECOND_MS, DAY_MS});
}

static void say_hello(Fleet *fleet, Peer peer, uint64_t session) {
    say_hello_as(fleet, "one", peer, session);
}

/* As when the coordinator is slow to start, and the worker has given up on a first connection. */
static void a_local_worker_that_connects_anew_keeps_its_name(void **state) {
    (void)state;
    Fleet *fleet = fleet_new((FleetIo){accept_frame, ignore_change, NULL}, 1);
    say_hello(fleet, (Peer){.address = STR("first")}, 1);
    say_hello(fleet, (Peer){.address = STR("second")}, 2);
    assert_int_equal(fleet_working_count(fleet), 1);
    assert_int_equal(fleet_find_local(fleet, STR("one"))->session, 2);
    fleet_destroy(&fleet);
}

static void remote_workers_of_one_name_all_join(void **state) {
    (void)state;
    Fleet *fleet = fleet_new((FleetIo){accept_frame, ignore_change, NULL}, 1);
    say_hello(fleet, (Peer){STR("first"), "key"}, 1);
    say_hello(fleet, (Peer){STR("second"), "key"}, 2);
    assert_int_equal(fleet_working_count(fleet), 2);
    assert_string_equal(fleet_worker(fleet, 1)->name, "one-2");
    fleet_destroy(&fleet);
}

enum { FIRST, SECOND, REMOTE, DUE_MS = 5000 };

static Fleet *fleet_of_three(void) {
    Fleet *fleet = fleet_new((FleetIo){accept_frame, ignore_change, NULL}, 1);
    say_hello_as(fleet, "first", (Peer){.address = STR("a")}, 1);
    say_hello_as(fleet, "second", (Peer){.address = STR("b")}, 2);
    say_hello_as(fleet, "remote", (Peer){STR("c"), "key"}, 3);
    return fleet;
}

static JobNeeds prompt_poll(size_t own) {
    return (JobNeeds){.home = own, .budget = BUDGET_POLLS, .standing = STANDING_PROMPT};
}

static void polls_that_fall_due_together_share_a_local_worker(void **state) {
    (void)state;
    Fleet *fleet = fleet_of_three();
    static const struct {
        const char *host;
        size_t own;
        int64_t due_ms, now_ms;
        size_t place;
    } polls[] = {
        {"a.test", REMOTE, DUE_MS, DUE_MS, REMOTE},
        {"a.test", SECOND, DUE_MS, DUE_MS, SECOND},
        {"b.test", FIRST, DUE_MS, DUE_MS, FIRST},
        {"a.test", FIRST, DUE_MS - 1, DUE_MS, SECOND},
        {"a.test", REMOTE, DUE_MS, DUE_MS, REMOTE},
        {"", SECOND, DUE_MS, DUE_MS, SECOND},
        {"", FIRST, DUE_MS, DUE_MS, FIRST},
        {"a.test", FIRST, DUE_MS, DUE_MS + CONVOY_LATE_MS, SECOND},
        {"a.test", FIRST, DUE_MS, DUE_MS + CONVOY_LATE_MS + 1, FIRST},
        {"a.test", FIRST, DUE_MS + 50, DUE_MS + 120, FIRST},
        {"a.test", SECOND, DUE_MS + 100, DUE_MS + 120, FIRST},
    };
    Convoys convoys = {0};
    for (size_t i = 0; i < COUNT_OF(polls); i++)
        assert_int_equal(convoys_place(&convoys, fleet, prompt_poll(polls[i].own),
                                       str_of(polls[i].host), polls[i].due_ms, polls[i].now_ms),
                         polls[i].place);
    fleet_destroy(&fleet);
}

/* Where a poll goes that comes after one of the first worker's. */
static size_t place_behind_first(const Fleet *fleet, JobNeeds needs) {
    Convoys convoys = {0};
    convoys_place(&convoys, fleet, prompt_poll(FIRST), STR("a.test"), DUE_MS, DUE_MS);
    return convoys_place(&convoys, fleet, needs, STR("a.test"), DUE_MS, DUE_MS);
}

static void a_convoy_takes_no_slow_poll_and_no_render(void **state) {
    (void)state;
    Fleet *fleet = fleet_of_three();
    fleet_worker(fleet, FIRST)->allow_browser = true;
    JobNeeds slow = prompt_poll(SECOND), render = prompt_poll(SECOND);
    slow.standing = STANDING_ORDINARY;
    render.budget = BUDGET_RENDERS;
    assert_int_equal(place_behind_first(fleet, prompt_poll(SECOND)), FIRST);
    assert_int_equal(place_behind_first(fleet, slow), SECOND);
    assert_int_equal(place_behind_first(fleet, render), SECOND);
    fleet_destroy(&fleet);
}

static void a_convoy_ends_at_a_worker_that_is_busy_or_draining(void **state) {
    (void)state;
    Fleet *fleet = fleet_of_three();
    Worker *first = fleet_worker(fleet, FIRST);
    first->in_flight = CONVOY_MORE_JOBS - 1;
    assert_int_equal(place_behind_first(fleet, prompt_poll(SECOND)), FIRST);
    first->in_flight++;
    assert_int_equal(place_behind_first(fleet, prompt_poll(SECOND)), SECOND);
    first->in_flight = 0;
    fleet_drain(fleet, first, (Now){DUE_MS, DAY_MS});
    assert_int_equal(place_behind_first(fleet, prompt_poll(SECOND)), SECOND);
    fleet_destroy(&fleet);
}

int main(void) {
    log_set_level(LOG_LEVEL_ERROR + 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_local_worker_that_connects_anew_keeps_its_name),
        cmocka_unit_test(remote_workers_of_one_name_all_join),
        cmocka_unit_test(polls_that_fall_due_together_share_a_local_worker),
        cmocka_unit_test(a_convoy_takes_no_slow_poll_and_no_render),
        cmocka_unit_test(a_convoy_ends_at_a_worker_that_is_busy_or_draining),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
