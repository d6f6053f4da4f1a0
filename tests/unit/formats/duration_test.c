#include "support/testing.h"

#include <errno.h>

#include "base/array.h"
#include "formats/duration.h"

static void test_durations_in_seconds(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        double seconds;
    } cases[] = {
        {"90s", 90},     {"1h", 3600}, {"7d", 604800}, {"1h30m", 5400},
        {"1.5h", 5400},  {"0", 0},     {"0s", 0},      {"2w", 1209600},
        {"250ms", 0.25}, {".5m", 30},  {"010m", 600},  {"1d1h1m1s500ms", 90061.5},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        double seconds = -1;
        assert_int_equal(jm_duration_parse(cases[i].text, &seconds, NULL), 0);
        assert_near(seconds, cases[i].seconds, 0);
    }
}

static void test_anything_doubtful_is_refused_by_name(void **state)
{
    (void)state;
    static const char *const cases[] = {
        "",     "d",    "-1d",  "+1d",  "1M",   "1y",   "1 d",   " 1d", "1d ",     "1h30",  "30m1h",
        "1h1h", "1e3s", "0x1d", "infs", "nand", "1,5h", "1..5h", ".h",  "1:30:00", "7days", "30",
    };
    struct jm_error err;
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        double seconds = -1;
        assert_int_equal(jm_duration_parse(cases[i], &seconds, &err), -EINVAL);
        assert_contains(err.message, cases[i]);
        assert_near(seconds, -1, 0);
    }
    assert_contains(err.message, "has no unit");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_durations_in_seconds),
        cmocka_unit_test(test_anything_doubtful_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
