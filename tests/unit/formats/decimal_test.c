#include "support/testing.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formats/decimal.h"
#include "support/profiles.h"

static const char *written(double value)
{
    static char text[JM_DECIMAL_MAX + 1];
    *jm_put_double(text, value) = '\0';
    return text;
}

/* strtod is the independent judge of what the text means. */
static void check_round_trip(double value)
{
    const char *text = written(value), *end = text + strlen(text);
    double by_libc = strtod(text, NULL), by_us;
    assert_memory_equal(&by_libc, &value, sizeof value);
    assert_ptr_equal(jm_scan_double(text, end, &by_us), end);
    assert_memory_equal(&by_us, &value, sizeof value);
}

static void test_short_numbers_stay_short(void **state)
{
    (void)state;
    assert_string_equal(written(0), "0");
    assert_string_equal(written(-0.0), "-0");
    assert_string_equal(written(1e18), "1000000000000000000");
    assert_string_equal(written(0.1), "0.1");
    assert_string_equal(written(-12.75), "-12.75");
    assert_string_equal(written(0.000025), "0.000025");
    assert_string_equal(written(1798178900.123), "1798178900.123");
    assert_string_equal(written(0.1 + 0.2), "0.30000000000000004");
    assert_string_equal(written(-INFINITY), "-inf");
    assert_string_equal(written(NAN), "nan");
}

static void test_every_double_reads_back_exactly(void **state)
{
    (void)state;
    for (int exponent = -1074; exponent < 1024; exponent++) {
        check_round_trip(ldexp(1, exponent));
        check_round_trip(nextafter(ldexp(1, exponent), 0));
        check_round_trip(-nextafter(ldexp(1, exponent), INFINITY));
    }
    for (int exponent = -25; exponent < 25; exponent++) {
        check_round_trip(nextafter(pow(10, exponent), 0));
        check_round_trip(nextafter(pow(10, exponent), INFINITY));
    }
    check_round_trip(DBL_MAX);
    uint64_t seed = 1;
    for (int i = 0; i < 300000; i++)
        check_round_trip(random_double(&seed));
}

static void test_scanning_keeps_to_its_range(void **state)
{
    (void)state;
    const char *text = "1.257", *most = "18446744073709551615", *over = "18446744073709551616";
    double value;
    uint64_t whole;
    assert_ptr_equal(jm_scan_double(text, text + 4, &value), text + 4);
    assert_near(value, 1.25, 0);
    assert_null(jm_scan_double(text, text, &value));
    assert_ptr_equal(jm_scan_unsigned(most, most + 20, &whole), most + 20);
    assert_int_equal(whole, UINT64_MAX);
    assert_null(jm_scan_unsigned(over, over + 20, &whole));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_short_numbers_stay_short),
        cmocka_unit_test(test_every_double_reads_back_exactly),
        cmocka_unit_test(test_scanning_keeps_to_its_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
