#include "support/testing.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "formats/prometheus.h"

static const char *written(char *(*put)(char *, double), double value)
{
    static char text[JM_SAMPLE_BYTES_MAX + 1];
    *put(text, value) = '\0';
    return text;
}

static bool scan(const char *text, double *out)
{
    return jm_sample_scan(text, text + strlen(text), out);
}

static void check_reads_as_libc(const char *text)
{
    double expected = strtod(text, NULL), value;
    if (!scan(text, &value) || value != expected)
        fail_msg("%s is %a, not %a", text, expected, value);
}

static void test_spellings(void **state)
{
    (void)state;
    static const struct {
        double value;
        const char *sample, *bound;
    } cases[] = {
        {0, "0", "0"},
        {-2.5, "-2.5", "-2.5"},
        {0.1 + 0.2, "0.30000000000000004", "0.30000000000000004"},
        {0.0001, "0.0001", "0.0001"},
        {0.00001, "1e-05", "1e-05"},
        {100000, "100000", "100000"},
        {1048576, "1048576", "1.048576e+06"},
        {-1e6, "-1000000", "-1e+06"},
        {1e23, "1e+23", "1e+23"},
        {5e-324, "5e-324", "5e-324"},
        {-DBL_MAX, "-1.7976931348623157e+308", "-1.7976931348623157e+308"},
        {INFINITY, "+Inf", "+Inf"},
        {-INFINITY, "-Inf", "-Inf"},
        {NAN, "NaN", "NaN"},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        assert_string_equal(written(jm_sample_put, cases[i].value), cases[i].sample);
        assert_string_equal(written(jm_bound_put, cases[i].value), cases[i].bound);
    }
}

static void test_what_is_a_number(void **state)
{
    (void)state;
    static const char *const good[] = {
        "+1",   "-.5",       "5.",     "1E3",  "1e-400",           "007",
        "-inf", "+Infinity", "0e9999", "1e27", "9007199254740993", "9007199254740993.0000000001",
    };
    static const char *const bad[] = {"",   "-",  ".",  "e5",    "1e",   "1e+",  "1_0", "0x10",
                                      " 1", "1 ", "in", "1e999", "-nan", "1.2.", "--1", "1,5"};
    double value;
    for (size_t i = 0; i < JM_COUNT(good); i++)
        check_reads_as_libc(good[i]);
    for (size_t i = 0; i < JM_COUNT(bad); i++)
        if (scan(bad[i], &value))
            fail_msg("%s is taken for a number", bad[i]);
    assert_true(scan("nAn", &value) && isnan(value));
    const char *longer = "12345";
    assert_true(jm_sample_scan(longer, longer + 2, &value) && value == 12);
}

static void test_any_decimal_is_rounded_as_libc_does(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 200000; i++) {
        char text[64];
        int size = 1 + (int)random_below(&seed, 22), point = (int)random_below(&seed, 24);
        for (int j = 0; j < size; j++)
            text[j] = "0123456789."[j == point && size > 1 ? 10 : random_below(&seed, 10)];
        text[size] = '\0';
        if (i % 2)
            snprintf(text + size, 16, "e%d", (int)random_below(&seed, 70) - 35);
        check_reads_as_libc(text);
    }
}

static int digit_count(const char *text)
{
    int count = 0, zeroes = 0;
    for (text += strspn(text, "-0."); *text && *text != 'e'; text++) {
        count += *text != '.';
        zeroes = *text == '0' ? zeroes + 1 : 0;
    }
    return count - zeroes;
}

static void check_is_shortest(double value)
{
    const char *text = written(jm_sample_put, value);
    if (strtod(text, NULL) != value)
        fail_msg("%a is written as %s", value, text);
    check_reads_as_libc(text);
    char fewer[64];
    snprintf(fewer, sizeof fewer, "%.*e", digit_count(text) - 2, value);
    if (digit_count(text) > 1 && strtod(fewer, NULL) == value)
        fail_msg("%s is longer than %s", text, fewer);
}

static void test_any_double_is_written_short_and_exact(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (int exponent = -1074; exponent < 1024; exponent++) {
        check_is_shortest(ldexp(1, exponent));
        check_is_shortest(nextafter(ldexp(1, exponent), 0));
    }
    for (int i = 0; i < 50000; i++) {
        double mantissa = (double)(random_next(&seed) >> 11);
        check_is_shortest(ldexp(mantissa, (int)random_below(&seed, 100) - 95));
        check_is_shortest(-(double)random_below(&seed, 1000000) / pow(10, i % 16));
        if (i % 20 == 0)
            check_is_shortest(ldexp(mantissa, (int)random_below(&seed, 2000) - 1050));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_spellings),
        cmocka_unit_test(test_what_is_a_number),
        cmocka_unit_test(test_any_decimal_is_rounded_as_libc_does),
        cmocka_unit_test(test_any_double_is_written_short_and_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
