#include "analysis/observed.h"

#include <math.h>

#include "support/testing.h"

struct launch {
    size_t attempt;
    double start_time, end_time;
    enum jm_ending ending;
};

static double last_entry(void *context, const char *launch)
{
    (void)context;
    (void)launch;
    return 101;
}

/* Returns whether the job runs. */
static bool observe(const struct launch *given, size_t count, struct jm_observations *seen)
{
    static struct jm_job_launch launches[4];
    struct jm_job_launch *pointers[4];
    for (size_t i = 0; i < count; i++) {
        launches[i] = (struct jm_job_launch){.attempt = given[i].attempt,
                                             .start_time = given[i].start_time,
                                             .end_time = given[i].end_time,
                                             .outcome.ending = given[i].ending};
        pointers[i] = &launches[i];
    }
    struct jm_job job = {.launches = pointers, .launch_count = count, .attempt_count = count};
    struct jm_ledger *ledger = jm_ledger_create();
    bool running;
    assert_int_equal(jm_observations_add(seen, &job, last_entry, NULL), 0);
    assert_int_equal(jm_observations_apply(seen, ledger, &running), 0);
    jm_ledger_destroy(ledger);
    return running;
}

static void test_steps_of_a_batch_job_are_one_attempt_until_one_fails(void **state)
{
    (void)state;
    static const struct launch launches[] = {{0, 0, 10, JM_ENDING_COMPLETED},
                                             {0, 11, 50, JM_ENDING_SIGNALLED},
                                             {0, 60, 70, JM_ENDING_RUNNING}};
    struct jm_observations seen = {0};
    assert_true(observe(launches, 3, &seen));
    assert_int_equal(seen.count, 2);
    assert_near(seen.attempts[0].end_time, 50, 0);
    jm_observations_free(&seen);
}

static void test_nodes_side_by_side_are_one_attempt_and_skew_joins_none(void **state)
{
    (void)state;
    static const struct launch launches[] = {{0, 0, 100, JM_ENDING_SILENT},
                                             {1, 2, 99, JM_ENDING_FAILED},
                                             {2, 97, 200, JM_ENDING_COMPLETED}};
    struct jm_observations seen = {0};
    assert_false(observe(launches, 3, &seen));
    assert_int_equal(seen.count, 2);
    assert_near(seen.attempts[0].end_time, 101, 0);
    jm_observations_free(&seen);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_steps_of_a_batch_job_are_one_attempt_until_one_fails),
        cmocka_unit_test(test_nodes_side_by_side_are_one_attempt_and_skew_joins_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
