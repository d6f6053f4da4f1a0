#include "support/testing.h"

#include <math.h>

#include "agent/gathering.h"

static struct jm_gathering four_ranks(void)
{
    return (struct jm_gathering){.expected_runs = 4, .arrival_time = 0, .failure_time = NAN};
}

static bool over(struct jm_gathering *gathering, size_t runs, size_t going, bool failed, double now)
{
    return jm_gathering_is_over(
        gathering, (struct jm_roll_call){.runs = runs, .going = going, .failed = failed}, now);
}

static void test_waits_as_long_as_others_beat(void **state)
{
    (void)state;
    struct jm_gathering gathering = four_ranks();
    assert_false(over(&gathering, 4, 1, false, 1));
    assert_false(over(&gathering, 4, 1, false, 86400));
    assert_true(over(&gathering, 4, 0, false, 86401));
}

static void test_waits_two_seconds_after_a_failure(void **state)
{
    (void)state;
    struct jm_gathering gathering = four_ranks();
    assert_false(over(&gathering, 4, 2, true, 100));
    assert_false(over(&gathering, 4, 2, true, 101.9));
    assert_true(over(&gathering, 4, 2, true, 102));
}

static void test_waits_for_ranks_while_they_keep_arriving(void **state)
{
    (void)state;
    struct jm_gathering gathering = four_ranks();
    assert_false(over(&gathering, 1, 0, false, 0.1));
    assert_false(over(&gathering, 2, 0, false, 4));
    assert_false(over(&gathering, 2, 0, false, 8.9));
    assert_true(over(&gathering, 2, 0, false, 9));
}

static void test_a_long_job_does_not_wait_for_ranks_that_never_came(void **state)
{
    (void)state;
    struct jm_gathering gathering = four_ranks();
    assert_true(over(&gathering, 2, 0, false, 600));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_waits_as_long_as_others_beat),
        cmocka_unit_test(test_waits_two_seconds_after_a_failure),
        cmocka_unit_test(test_waits_for_ranks_while_they_keep_arriving),
        cmocka_unit_test(test_a_long_job_does_not_wait_for_ranks_that_never_came),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
