#include "support/fake_node.h"

#include <errno.h>

static void put_v2(struct fake_node *fake)
{
    fake_put(fake, "proc/self/mountinfo", "30 1 0:26 / @/cg rw - cgroup2 cgroup2 rw\n");
    fake_put(fake, "proc/self/cgroup", "0::/job_7/step_0/task_0\n");
    fake_put(fake, "sys/devices/system/cpu/online", "0-15\n");
    fake_put(fake, "cg/cpuset.cpus.effective", "0-15\n");
    fake_put(fake, "cg/job_7/step_0/task_0/cpu.max", "max 100000\n");
}

static void put_stat(struct fake_node *fake, const char *file, int periods, int microseconds)
{
    fake_put(fake, file, "usage_usec 1\nnr_periods %d\nnr_throttled %d\nthrottled_usec %d\n",
             2 * periods, periods, microseconds);
}

static void test_unlimited_has_no_series(void **state)
{
    struct fake_node *fake = *state;
    put_v2(fake);
    fake_node_sample(fake, 0);
    assert_no_series(fake, "cgroup_cpu");
    assert_status(fake, "cgroup_cpu", 0);
}

static void test_an_ancestor_limits_and_throttles(void **state)
{
    struct fake_node *fake = *state;
    put_v2(fake);
    fake_put(fake, "cg/job_7/cpu.max", "400000 100000\n");
    fake_put(fake, "cg/job_7/step_0/cpu.max", "125000 50000\n");
    for (int i = 1; i <= 2; i++) {
        put_stat(fake, "cg/job_7/cpu.stat", 8 * i, 750000 * i);
        put_stat(fake, "cg/job_7/step_0/cpu.stat", 2 * i, 100000 * i);
        fake_node_sample(fake, 1);
    }
    assert_value(fake, JM_SERIES_CPU_LIMIT, 2.5);
    assert_value(fake, JM_SERIES_THROTTLED, 0.75);
    assert_value(fake, "jobmeter_cgroup_cpu_throttled_periods_total", 8);
    assert_value(fake, "jobmeter_cgroup_cpu_periods_total", 16);
}

static void test_a_narrow_cpuset_is_a_limit(void **state)
{
    struct fake_node *fake = *state;
    put_v2(fake);
    fake_put(fake, "cg/job_7/cpuset.cpus.effective", "0-1,4,8-10\n");
    fake_node_sample(fake, 0);
    assert_value(fake, JM_SERIES_CPU_LIMIT, 6);
    fake_put(fake, "cg/job_7/cpu.max", "800000 100000\n");
    fake_node_sample(fake, 10);
    assert_value(fake, JM_SERIES_CPU_LIMIT, 6);
    assert_value(fake, "jobmeter_cgroup_cpu_quota_cores", 8);
}

static void test_v1_counts_in_nanoseconds(void **state)
{
    struct fake_node *fake = *state;
    fake_put(fake, "proc/self/mountinfo",
             "30 1 0:26 / @/set rw - cgroup cgroup rw,cpuset\n"
             "31 1 0:27 / @/cg rw - cgroup cgroup rw,cpu,cpuacct\n");
    fake_put(fake, "proc/self/cgroup", "3:cpuset:/\n2:cpu,cpuacct:/job_7/step_0\n");
    fake_put(fake, "sys/devices/system/cpu/online", "0-3\n");
    fake_put(fake, "set/cpuset.effective_cpus", "0-1\n");
    fake_put(fake, "cg/job_7/step_0/cpu.cfs_quota_us", "-1\n");
    fake_put(fake, "cg/job_7/cpu.cfs_quota_us", "50000\n");
    fake_put(fake, "cg/job_7/cpu.cfs_period_us", "100000\n");
    for (int i = 1; i <= 2; i++) {
        fake_put(fake, "cg/job_7/cpu.stat", "nr_periods 1\nnr_throttled 1\nthrottled_time %d\n",
                 i * 250000000);
        fake_node_sample(fake, 1);
    }
    assert_value(fake, JM_SERIES_CPU_LIMIT, 0.5);
    assert_value(fake, "jobmeter_cgroup_cpuset_cores", 2);
    assert_value(fake, JM_SERIES_THROTTLED, 0.25);
}

static void test_a_garbled_quota_gives_no_limit(void **state)
{
    struct fake_node *fake = *state;
    put_v2(fake);
    fake_put(fake, "cg/job_7/cpu.max", "5000 0\n");
    fake_node_sample(fake, 0);
    assert_status(fake, "cgroup_cpu", -EBADMSG);
    assert_no_series(fake, "cgroup_cpu");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(test_unlimited_has_no_series),
        node_test(test_an_ancestor_limits_and_throttles),
        node_test(test_a_narrow_cpuset_is_a_limit),
        node_test(test_v1_counts_in_nanoseconds),
        node_test(test_a_garbled_quota_gives_no_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
