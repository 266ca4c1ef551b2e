#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/text/date.h"

#include <setjmp.h>
#include <stdarg.h>
#include <time.h>

#include <cmocka.h>

static void check(const char *written, const char *wanted) {
    int64_t wall_ms = 0;
    char text[CLOCK_TEXT_SIZE];
    const char *got =
        date_parse(str_of(written), &wall_ms) ? clock_format(wall_ms, text) : "absent";
    if (strcmp(got, wanted) != 0)
        fail_msg("\"%s\" gave %s, not %s", written, got, wanted);
}

static void every_spelling_of_an_instant_gives_it_in_utc(void **state) {
    (void)state;
    static const char *const spellings[] = {
        "Thu, 05 Mar 2026 14:30:00 GMT",
        "Thu, 5 Mar 26 14:30:00 +0000",
        "Thu, 05 Mar 2026 09:30 EST",
        "Mon, 05 Mar 2026 14:30:00",
        "thu, 05 mar 2026 07:30:00 pdt",
        "THURSDAY, 05-MAR-26 14:30:00 UT",
        "Thu Mar  5 14:30:00 2026",
        "Thu Mar 5 06:30:00 -0800 2026",
        "Thu,05 March 2026 15:30:00 CET",
        "Thu Mar 05 2026 15:30:00 GMT+0100 (Central European Time)",
        "5 Mar 2026 20:00:00 +05:30",
        "Thu, 05 Mar 2026 08:30:00 -0600 CST",
        "Thu, 05 Mar 2026 22:30:00 +0800 CST",
        "Thu, 05 Mar 2026 17:30:00 UTC+3",
        "Thu, 05 Mar 2026 14:30:00 XYZT",
        "March 5th, 2026 at 2:30 p.m.",
        "Mar 5, 2026 - 9:30am ET",
        "Fri, 06 Mar 2026 12:30 AM +1000",
        "2026-03-05T14:30:00Z",
        "2026-03-05t14:30:00.999999z",
        "2026-03-05 14:30",
        "2026-03-05 09:30:00-05",
        "20260305T143000Z",
        "2026-03-05T15:30:00+01:00[Europe/Paris]",
        "2026-03-05 14:30:00 +0000 UTC",
        "2026/3/5 14:30",
        "20260305143000",
        "05.03.2026 14:30",
        "mar., 05 mars 2026 15:30:00 +0100",
        "Do, 05 Mär 2026 15:30:00 MEZ",
        "Чт, 05 Мар 2026 17:30:00 MSK",
        "5 de marzo de 2026 14:30",
        "2026年3月5日 14:30",
        "1772721000",
        " \n2026-03-05T14:30:00Z\t",
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        check(spellings[i], "2026-03-05T14:30:00Z");
}

static void short_forms_mean_their_first_instant(void **state) {
    (void)state;
    check("2026-03-05", "2026-03-05T00:00:00Z");
    check("2026-03", "2026-03-01T00:00:00Z");
    check("31 Dec 99", "1999-12-31T00:00:00Z");
    check("25/03/2026", "2026-03-25T00:00:00Z");
    check("3/25/2026", "2026-03-25T00:00:00Z");
    check("2024-02-29T24:00:00Z", "2024-03-01T00:00:00Z");
}

static void what_is_no_date_is_absent(void **state) {
    (void)state;
    static const char *const texts[] = {
        "",
        "yesterday",
        "not a date",
        "3 days ago",
        "120",
        "3600",
        "14:30",
        "March 2026",
        "5 Mar",
        "0000-00-00 00:00:00",
        "0001-01-01T00:00:00Z",
        "2026-13-01",
        "2026-02-29",
        "32 Mar 2026",
        "Thu, 05 Foo 2026 14:30:00 GMT",
        "2026-03-05T25:61:61Z",
        "2026-03-05T14:30:00+9900",
        "03/04/2026",
        "99999999999999999999999",
        "9999-12-31T23:59:59-05:00",
        "2026-03-05; drop",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        check(texts[i], "absent");
}

static void milliseconds_are_kept(void **state) {
    (void)state;
    int64_t wall_ms = 0;
    assert_true(date_parse(STR("1970-01-01T00:00:01.2349Z"), &wall_ms));
    assert_int_equal(wall_ms, 1234);
}

static void any_instant_that_the_c_library_writes_is_read_back(void **state) {
    (void)state;
    const int64_t first_s = INT64_C(-30610224000), last_s = INT64_C(253402300799);
    uint64_t random = 1;
    for (int i = 0; i < 30000; i++) {
        const time_t at_s =
            first_s + (int64_t)(hash_next_random(&random) % (uint64_t)(last_s - first_s));
        struct tm parts;
        char texts[3][64];
        gmtime_r(&at_s, &parts);
        (void)strftime(texts[0], sizeof *texts, "%a, %d %b %Y %T GMT", &parts);
        (void)strftime(texts[1], sizeof *texts, "%A, %B %e, %Y %I:%M:%S %p", &parts);
        (void)strftime(texts[2], sizeof *texts, "%FT%TZ", &parts);
        for (size_t n = 0; n < COUNT_OF(texts); n++) {
            int64_t wall_ms = 0;
            if (!date_parse(str_of(texts[n]), &wall_ms) || wall_ms != at_s * SECOND_MS)
                fail_msg("\"%s\" was misread", texts[n]);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_of_an_instant_gives_it_in_utc),
        cmocka_unit_test(short_forms_mean_their_first_instant),
        cmocka_unit_test(what_is_no_date_is_absent),
        cmocka_unit_test(any_instant_that_the_c_library_writes_is_read_back),
        cmocka_unit_test(milliseconds_are_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
