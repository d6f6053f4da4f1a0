#include "segment/name.h"

#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "support/testing.h"

static void test_every_spelling_gives_one_name(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"a", "a"},
        {" job:rate_5m\t", "job:rate_5m"},
        {"a{}", "a"},
        {"a { z = \"1\" , b=\"2\", } ", "a{b=\"2\",z=\"1\"}"},
        {"a{ab=\"\",a=\" }, \"}", "a{a=\" }, \",ab=\"\"}"},
        {"a{b=\"\\\"\\\\\\n\n\xc3\xa9\"}", "a{b=\"\\\"\\\\\\n\\n\xc3\xa9\"}"},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        char name[JM_SERIES_NAME_SIZE];
        assert_int_equal(jm_series_name_canonical(cases[i][0], name, sizeof name, NULL), 0);
        assert_string_equal(name, cases[i][1]);
    }
}

static void test_a_bad_name_is_told_why(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {NULL, "empty"},
        {"9lives", "no digit"},
        {"two words", "only letters"},
        {"{a=\"1\"}", "only letters"},
        {"a{", "label's name"},
        {"a{b:c=\"1\"}", "in quotes"},
        {"a{b=1}", "in quotes"},
        {"a{b=\"1", "closing quote"},
        {"a{b=\"\\", "escapes"},
        {"a{b=\"\xff\"}", "UTF-8"},
        {"a{b=\"1\" c=\"2\"}", "comma"},
        {"a{b=\"1\",c=\"\",b=\"2\"}", "twice"},
        {"a{__name__=\"b\"}", "reserved"},
        {"a{} 1", "follows"},
        {"jobmeter_mpi_calls_total", "reserved"},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        char name[JM_SERIES_NAME_SIZE];
        struct jm_error err;
        assert_int_equal(jm_series_name_canonical(cases[i][0], name, sizeof name, &err), -EINVAL);
        assert_contains(err.message, cases[i][1]);
    }
}

static void test_a_long_name_is_refused_and_not_cut(void **state)
{
    (void)state;
    char wanted[JM_SERIES_NAME_SIZE + 1] = {0}, name[2 * JM_SERIES_NAME_SIZE];
    memset(wanted, 'a', JM_SERIES_NAME_SIZE);
    assert_int_equal(jm_series_name_canonical(wanted, name, sizeof name, NULL), -ENAMETOOLONG);
    assert_int_equal(jm_series_name_canonical(wanted + 1, name, sizeof name, NULL), 0);
    assert_int_equal(jm_series_name_canonical("abcd", name, 4, NULL), -ENAMETOOLONG);
}

static void test_a_canonical_name_is_its_own_spelling(void **state)
{
    (void)state;
    static const char *const pieces[] = {"a=\"x\"", "b=\"", "c = \"\"", "\"", ",",   ",",
                                         " ",       "\\",   "\n",       "}",  "\xc3"};
    uint64_t seed = 1;
    int accepted = 0;
    for (int round = 0; round < 50000; round++) {
        char text[128] = "m{", once[256], twice[256], *at = text + 2;
        for (uint64_t count = random_below(&seed, 7); count > 0; count--)
            at = stpcpy(at, pieces[random_below(&seed, JM_COUNT(pieces))]);
        memcpy(at, "}", 2);
        if (jm_series_name_canonical(text, once, sizeof once, NULL) < 0)
            continue;
        accepted += strchr(once, ',') != NULL;
        assert_int_equal(jm_series_name_canonical(once, twice, sizeof twice, NULL), 0);
        assert_string_equal(once, twice);
    }
    assert_true(accepted > 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_spelling_gives_one_name),
        cmocka_unit_test(test_a_bad_name_is_told_why),
        cmocka_unit_test(test_a_long_name_is_refused_and_not_cut),
        cmocka_unit_test(test_a_canonical_name_is_its_own_spelling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
