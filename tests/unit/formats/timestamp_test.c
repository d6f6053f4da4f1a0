#include "formats/timestamp.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "base/array.h"
#include "formats/logs/wording.h"
#include "support/testing.h"

/* 2024-05-01T12:00:00Z, which is 14:00 in the tests' zone. */
#define NOON 1714564800.0

static void test_the_command_line(void **state)
{
    (void)state;
    const char *const same[] = {"2024-05-01T12:00:00Z", "2024-05-01t17:30:00+05:30",
                                "2024-05-01 04:00:00.000-0800", "2024-05-01T14:00", "1714564800"};
    const char *const wrong[] = {"",
                                 "now",
                                 "-5",
                                 "1e999",
                                 "2023-02-29T00:00:00Z",
                                 "2024-05-01T25:00:00Z",
                                 "2024-05-01T12:00:00Zx",
                                 "2024-13-01"};
    double seconds;
    for (size_t i = 0; i < JM_COUNT(same); i++) {
        assert_int_equal(jm_timestamp_parse(same[i], &seconds, NULL), 0);
        assert_near(seconds, NOON, 0);
    }
    assert_int_equal(jm_timestamp_parse("2024-05-01", &seconds, NULL), 0);
    assert_near(seconds, NOON - 14 * 3600, 0);
    for (size_t i = 0; i < JM_COUNT(wrong); i++)
        assert_int_equal(jm_timestamp_parse(wrong[i], &seconds, NULL), -EINVAL);
}

static void test_dates_in_lines(void **state)
{
    (void)state;
    const struct {
        const char *line;
        double date;
    } cases[] = {
        {"2024-05-01 14:00:00,250 - INFO - step 1", NOON + 0.25},
        {"[rank3] [2024/05/01 14:00:00 ViT] x", NOON},
        {"step 5 at Wed May  1 14:00:00 2024", NOON},
        {"Wed May  1 12:00:00 UTC 2024 step 5", NOON},
        {"01/May/2024:12:00:00 +0000 x", NOON},
        {"May 1, 2024 02:00:00 PM x", NOON},
        {"[1714564800.5] step 1", NOON + 0.5},
        {"1714564800500 step 1", NOON + 0.5},
        {"I0501 14:00:00.5 1234 train.py:12] step 1", 14 * 3600 + 0.5},
        {"05/01/2024 14:00:00 - INFO", 14 * 3600},
        {"May  1 14:00:00 host x", 14 * 3600},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++)
        assert_near(jm_find_date(cases[i].line), cases[i].date, 1e-6);
    assert_true(isnan(jm_find_date("step 3 elapsed 00:01:00 tokens 1714564800")));
    assert_true(isnan(jm_find_date("step 3 ETA: 2024-05-01 14:00:00")));
}

static void test_durations_in_lines(void **state)
{
    (void)state;
    assert_near(jm_scan_seconds("9 days, 21:39:23\""), 9 * 86400 + 21 * 3600 + 39 * 60 + 23, 0);
    assert_near(jm_scan_seconds("04:30<"), 270, 0);
    assert_near(jm_scan_seconds("1h5m2.5s 7"), 3902.5, 0);
    assert_near(jm_scan_seconds("278ms step"), 0.278, 1e-12);
    assert_true(isnan(jm_scan_seconds("nanms")));
}

int main(void)
{
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    tzset();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_command_line),
        cmocka_unit_test(test_dates_in_lines),
        cmocka_unit_test(test_durations_in_lines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
