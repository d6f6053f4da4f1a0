/* How findings give way to each other. */
#include <math.h>

#include "analysis/causes.h"
#include "support/testing.h"

static struct jm_findings found;

static struct jm_finding *add(enum jm_cause cause, double lost, const char *host, int rank)
{
    struct jm_finding *finding = jm_findings_add(&found, cause, JM_SCOPE_HOST, lost);
    jm_finding_set_host(finding, host);
    finding->rank = rank;
    jm_buffer_printf(&finding->evidence, "%s.", jm_cause_key(cause));
    return finding;
}

static int clear(void **state)
{
    (void)state;
    jm_findings_free(&found);
    return 0;
}

static void expect(size_t index, enum jm_cause cause, double lost)
{
    assert_true(index < found.count);
    assert_string_equal(jm_cause_key(found.items[index]->cause), jm_cause_key(cause));
    assert_near(found.items[index]->lost_seconds, lost, 1e-9);
}

static void test_a_root_takes_its_symptoms_rank_and_price(void **state)
{
    (void)state;
    add(JM_CAUSE_STRAGGLER, 30, "n2", 5);
    add(JM_CAUSE_GPU_THROTTLED, 1, "n2", -1)->priced_by_symptom = true;
    add(JM_CAUSE_GPU_THROTTLED, 1, "n3", -1)->priced_by_symptom = true;
    add(JM_CAUSE_GPU_IDLE, 25, "n1", -1);
    jm_findings_settle(&found, 100);
    assert_int_equal(found.count, 1);
    expect(0, JM_CAUSE_GPU_THROTTLED, 30);
    assert_int_equal(found.items[0]->rank, 5);
    assert_string_equal(found.items[0]->evidence.data, "straggler. gpu_throttled.");
}

static void test_a_small_root_is_taken_off_its_symptom(void **state)
{
    (void)state;
    add(JM_CAUSE_IO_BOUND, 10, "n2", -1);
    add(JM_CAUSE_STRAGGLER, 40, "n2", 5);
    jm_findings_settle(&found, 100);
    expect(0, JM_CAUSE_STRAGGLER, 30);
    expect(1, JM_CAUSE_IO_BOUND, 10);
}

static void test_a_root_elsewhere_or_at_another_time_explains_nothing(void **state)
{
    (void)state;
    add(JM_CAUSE_IO_BOUND, 20, "n1", -1);
    add(JM_CAUSE_MEMORY_PRESSURE, 19, "n2", -1)->end_time = 40;
    add(JM_CAUSE_STRAGGLER, 21, "n2", 5)->start_time = 50;
    jm_findings_settle(&found, 100);
    expect(0, JM_CAUSE_STRAGGLER, 21);
    assert_int_equal(found.count, 3);
}

static void test_one_culprit_is_one_finding(void **state)
{
    (void)state;
    add(JM_CAUSE_STRAGGLER, 3, "n2", 5);
    add(JM_CAUSE_STRAGGLER, 4, "n2", 5);
    add(JM_CAUSE_STRAGGLER, 4, "n2", 6);
    jm_findings_settle(&found, 100);
    assert_int_equal(found.count, 1);
    expect(0, JM_CAUSE_STRAGGLER, 7);
}

static void test_findings_are_sorted_and_never_cost_more_than_the_job(void **state)
{
    static const char *const hosts[] = {NULL, "n1", "n2"};
    for (uint64_t seed = 1, round = 0; round < 2000; round++, clear(state)) {
        for (uint64_t count = random_below(&seed, 8); count > 0; count--)
            add((enum jm_cause)random_below(&seed, JM_CAUSE_COUNT), (double)random_below(&seed, 80),
                hosts[random_below(&seed, 3)], (int)random_below(&seed, 3) - 1);
        jm_findings_settle(&found, 100);
        double sum = 0;
        for (size_t i = 0; i < found.count; i++) {
            sum += found.items[i]->lost_seconds;
            assert_true(found.items[i]->lost_seconds >= 5);
            assert_true(i == 0 || found.items[i]->lost_seconds <= found.items[i - 1]->lost_seconds);
        }
        assert_true(sum <= 100);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(test_a_root_takes_its_symptoms_rank_and_price, clear),
        cmocka_unit_test_teardown(test_a_small_root_is_taken_off_its_symptom, clear),
        cmocka_unit_test_teardown(test_a_root_elsewhere_or_at_another_time_explains_nothing, clear),
        cmocka_unit_test_teardown(test_one_culprit_is_one_finding, clear),
        cmocka_unit_test_teardown(test_findings_are_sorted_and_never_cost_more_than_the_job, clear),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
