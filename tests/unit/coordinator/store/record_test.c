/* Records may gain fields, and what 0.1.0 wrote stays readable. */
#include "coordinator/alerts/alerts.h"
#include "coordinator/gate/subscription.h"
#include "coordinator/runs/run_record.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* As 0.1.0 encodes a waiting run of workflow "w", whose http step is done and whose wait is not. */
#define RUN_0_1_0                                                                                  \
    "\x02\x01w\x01w\x00\x00\x14\x16\x18\x00\x01\x00\x00\x00\x07\x00\x00\x02"                       \
    "\x03get\x03get\x01\x01\x09\x01\x04\x01\x00\x00\x00\x00\x01\x02\x00\x00\x00"                   \
    "\x02#2\x02#2\x00\x03\x0a\x00\x03\x00\x00\x18\x00\x00\x00\x00\x00\x00\x00"

/* Subscription 5, with the ETag "x", after its first read. */
#define SUBSCRIPTION_0_1_0 "\x05\x14\x00\x03\x00\x00\x08\x09\x01x\x00\x00\x00\x00\x00\x00\x00\x01"

static void a_field_that_an_older_record_lacks_reads_as_its_default(void **state) {
    (void)state;
    RecordReader reader = {.rest = STR("\x07\x08")};
    assert_int_equal(record_uint(&reader), 7);
    assert_int_equal(record_added_uint(&reader, 1), 8);
    assert_int_equal(record_added_uint(&reader, 1), 1);
    assert_int_equal(record_added_int(&reader, -1), -1);
    assert_int_equal(record_added_str(&reader).len, 0);
    RecordReader part = record_added_part(&reader);
    assert_int_equal(record_added_uint(&part, 2), 2);
    assert_false(reader.damaged);
}

static void an_added_field_that_is_cut_is_damage(void **state) {
    (void)state;
    RecordReader number = {.rest = STR("\x80")}, text = {.rest = STR("\x03no")};
    record_added_int(&number, 0);
    record_added_str(&text);
    assert_true(number.damaged);
    assert_true(text.damaged);

    RecordReader whole = {.rest = STR("\x01\x80\x05")};
    RecordReader part = record_added_part(&whole);
    assert_false(whole.damaged);
    record_added_uint(&part, 0);
    assert_true(whole.damaged);
}

static void a_run_of_0_1_0_is_read_whole_and_any_cut_of_it_is_damage(void **state) {
    (void)state;
    CLEANUP(arena_free) Arena arena = {0};
    const Str old = STR(RUN_0_1_0);
    RunRecord run;
    assert_true(run_record_decode(1, old, &arena, &run));
    assert_int_equal(run.state, RUN_WAITING);
    assert_int_equal(run.step_count, 2);
    assert_string_equal(step_type_name(run.steps[0]->type), "http");
    assert_int_equal(run.steps[0]->status, STEP_STATUS_SUCCEEDED);
    assert_int_equal(run.steps[0]->phase, PHASE_DONE);
    assert_string_equal(step_type_name(run.steps[1]->type), "wait");
    assert_int_equal(run.steps[1]->phase, PHASE_TIMING);
    assert_int_equal(run.steps[1]->until_ms, 12);

    CLEANUP(buf_free) Buf again = {0};
    run_record_encode(&run, &again);
    assert_true(str_starts_with(buf_str(&again), old));
    assert_true(run_record_decode(1, buf_str(&again), &arena, &run));
    for (size_t len = 0; len < old.len; len++)
        assert_false(run_record_decode(1, (Str){old.data, len}, &arena, &run));
}

static void each_step_of_a_run_has_a_part_for_added_fields(void **state) {
    (void)state;
    CLEANUP(arena_free) Arena arena = {0};
    RunRecord run;
    assert_true(run_record_decode(1, STR(RUN_0_1_0 "\x01\x00\x01\x00"), &arena, &run));
    assert_false(run_record_decode(1, STR(RUN_0_1_0 "\x01\x00\x02\x00"), &arena, &run));
}

static void a_subscription_and_its_owner_gain_fields_apart(void **state) {
    (void)state;
    CLEANUP(subscription_free) SubscriptionState subscription = {0};
    RecordReader reader = {.rest = STR(SUBSCRIPTION_0_1_0)};
    subscription_read(&subscription, &reader);
    assert_int_equal(record_added_uint(&reader, 6), 6);
    assert_false(reader.damaged);
    assert_int_equal(subscription.number, 5);
    assert_string_equal(subscription.etag, "x");
    assert_true(subscription.has_read);

    CLEANUP(buf_free) Buf again = {0};
    subscription_write(&subscription, &again);
    assert_true(str_starts_with(buf_str(&again), STR(SUBSCRIPTION_0_1_0)));
    record_add_uint(&again, 42);
    reader = (RecordReader){.rest = buf_str(&again)};
    subscription_read(&subscription, &reader);
    assert_int_equal(record_added_uint(&reader, 6), 42);
    assert_false(reader.damaged);
}

static void assert_counts_from_zero(const int *numbers) {
    for (int i = 0; numbers[i] != -1; i++)
        assert_int_equal(numbers[i], i);
}

static void stored_numbers_are_those_of_0_1_0(void **state) {
    (void)state;
    assert_counts_from_zero((int[]){RUN_PENDING, RUN_RUNNING, RUN_WAITING, RUN_HELD, RUN_SUCCEEDED,
                                    RUN_FAILED, RUN_CANCELLED, -1});
    static const char *const steps[] = {"notify", "http", "exec", "wait", "steps", "close"};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        assert_string_equal(step_type_name(step_type_of(i)), steps[i]);
    assert_counts_from_zero((int[]){STEP_STATUS_OPEN, STEP_STATUS_SUCCEEDED, STEP_STATUS_SKIPPED,
                                    STEP_STATUS_CONTINUED, STEP_STATUS_FAILED, -1});
    assert_counts_from_zero(
        (int[]){PHASE_NEW, PHASE_ENTERED, PHASE_ACTING, PHASE_TIMING, PHASE_DONE, -1});
    assert_counts_from_zero((int[]){ALERT_FAILING, ALERT_DISABLED, ALERT_QUIET, ALERT_RUNS_HELD,
                                    ALERT_RUNS_FAILED, ALERT_NO_WORKER, -1});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_field_that_an_older_record_lacks_reads_as_its_default),
        cmocka_unit_test(an_added_field_that_is_cut_is_damage),
        cmocka_unit_test(a_run_of_0_1_0_is_read_whole_and_any_cut_of_it_is_damage),
        cmocka_unit_test(each_step_of_a_run_has_a_part_for_added_fields),
        cmocka_unit_test(a_subscription_and_its_owner_gain_fields_apart),
        cmocka_unit_test(stored_numbers_are_those_of_0_1_0),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
