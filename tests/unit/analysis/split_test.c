#include "analysis/split.h"

#include <math.h>

#include "base/array.h"
#include "support/testing.h"

static void check(struct jm_split split, double compute, double mpi, double io, double cpu_wait,
                  double idle)
{
    assert_near(split.seconds[JM_USE_COMPUTE], compute, 1e-9);
    assert_near(split.seconds[JM_USE_MPI], mpi, 1e-9);
    assert_near(split.seconds[JM_USE_IO], io, 1e-9);
    assert_near(split.seconds[JM_USE_CPU_WAIT], cpu_wait, 1e-9);
    assert_near(split.seconds[JM_USE_IDLE], idle, 1e-9);
}

static struct jm_split life(double running, double waiting, double blocked,
                            struct jm_call_time calls)
{
    return jm_split_life((struct jm_activity){100, running, waiting, blocked}, calls, 100);
}

static void test_spinning_in_mpi_is_not_computing(void **state)
{
    (void)state;
    check(life(95, 0, 0, (struct jm_call_time){30, 30, 0, 0}), 65, 30, 0, 0, 5);
    check(life(65, 0, 0, (struct jm_call_time){30, 0, 0, 0}), 65, 30, 0, 0, 5);
}

static void test_blocking_in_mpi_files_counts_once(void **state)
{
    (void)state;
    check(life(50, 0, 25, (struct jm_call_time){0, 0, 30, 5}), 45, 0, 30, 0, 25);
    check(life(50, 0, 35, (struct jm_call_time){0, 0, 30, 5}), 45, 0, 40, 0, 15);
}

static void test_waiting_goes_with_the_demand_for_a_cpu(void **state)
{
    (void)state;
    check(life(40, 40, 0, (struct jm_call_time){20, 10, 0, 0}), 30, 20, 0, 30, 20);
    /* MPI never left the CPU, so all of the waiting was outside it. */
    check(life(50, 20, 0, (struct jm_call_time){20, 20, 0, 0}), 30, 20, 0, 20, 30);
    /* An MPI that yields does most of the waiting. */
    check(life(50, 50, 0, (struct jm_call_time){50, 5, 0, 0}), 45, 50, 0, 5, 0);
}

static void test_what_the_kernel_does_not_say_is_unknown(void **state)
{
    (void)state;
    struct jm_split split = life(40, NAN, NAN, (struct jm_call_time){0});
    check(split, 40, 0, 0, 0, 60);
    assert_false(split.known[JM_USE_IO] || split.known[JM_USE_CPU_WAIT]);
    split = life(40, 0, 0, (struct jm_call_time){0});
    assert_true(split.known[JM_USE_IO] && split.known[JM_USE_CPU_WAIT]);
}

static double any_seconds(uint64_t *seed)
{
    static const double odd[] = {0, -1, NAN, INFINITY, -INFINITY, 1e308, 1e-300};
    if (random_below(seed, 4) == 0)
        return odd[random_below(seed, JM_COUNT(odd))];
    return (double)random_below(seed, 100000) / 1000;
}

static void test_any_input_fits_in_the_time_there_was(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 50000; round++) {
        double v[8], most = (double)random_below(&seed, 100);
        for (size_t i = 0; i < JM_COUNT(v); i++)
            v[i] = any_seconds(&seed);
        struct jm_split split = jm_split_life((struct jm_activity){v[0], v[1], v[2], v[3]},
                                              (struct jm_call_time){v[4], v[5], v[6], v[7]}, most);
        for (int use = 0; use < JM_USE_COUNT; use++)
            assert_true(split.seconds[use] >= 0);
        assert_true(jm_split_total(&split) <= most + 1e-9);
        assert_true(jm_split_total(&split) >= fmin(fmax(v[0], 0), most) - 1e-9);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_spinning_in_mpi_is_not_computing),
        cmocka_unit_test(test_blocking_in_mpi_files_counts_once),
        cmocka_unit_test(test_waiting_goes_with_the_demand_for_a_cpu),
        cmocka_unit_test(test_what_the_kernel_does_not_say_is_unknown),
        cmocka_unit_test(test_any_input_fits_in_the_time_there_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
