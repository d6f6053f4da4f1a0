#include "support/fake_node.h"

#define STEP "cg/job_7/step_0/"
#define V1_UNLIMITED "9223372036854771712"

static void put_v2(struct fake_node *fake)
{
    fake_put(fake, "proc/self/mountinfo", "30 1 0:26 / @/cg rw - cgroup2 cgroup2 rw\n");
    fake_put(fake, "proc/self/cgroup", "0::/job_7/step_0/user/task_0\n");
    fake_put(fake, STEP "user/task_0/memory.max", "max\n");
    fake_put(fake, STEP "user/task_0/memory.current", "10\n");
    fake_put(fake, STEP "memory.current", "500\n");
    fake_put(fake, STEP "memory.stat", "anon 1\nactive_file 7\ninactive_file 120\n");
    fake_put(fake, STEP "memory.events", "oom 9\noom_kill 4\noom_group_kill 0\n");
}

static void put_v1(struct fake_node *fake, const char *inherited)
{
    fake_put(fake, "proc/self/mountinfo", "30 1 0:26 / @/cg rw - cgroup cgroup rw,memory\n");
    fake_put(fake, "proc/self/cgroup", "4:memory:/job_7/step_0/task_0\n");
    fake_put(fake, STEP "task_0/memory.limit_in_bytes", V1_UNLIMITED "\n");
    fake_put(fake, STEP "memory.usage_in_bytes", "500\n");
    fake_put(fake, STEP "memory.stat",
             "inactive_file 1\nhierarchical_memory_limit %s\ntotal_inactive_file 100\n", inherited);
    fake_put(fake, STEP "memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 0\n");
}

static void test_v2_measures_the_step_under_the_tightest_limit(void **state)
{
    struct fake_node *fake = *state;
    put_v2(fake);
    fake_node_sample(fake, 0);
    assert_no_series(fake, "limit");
    fake_put(fake, STEP "user/memory.max", "3000\n");
    fake_put(fake, "cg/job_7/memory.max", "2000\n");
    fake_put(fake, STEP "memory.events", "oom 12\noom_kill 6\n");
    fake_node_sample(fake, 10);
    assert_value(fake, JM_SERIES_MEMORY_LIMIT, 2000);
    assert_value(fake, "jobmeter_cgroup_memory_used_bytes", 500);
    assert_value(fake, "jobmeter_cgroup_memory_working_set_bytes", 380);
    assert_value(fake, JM_SERIES_OOM_KILLS, 2);
    assert_status(fake, "cgroup_memory", 0);
}

static void test_v1_adds_up_the_kills_of_all_tasks(void **state)
{
    struct fake_node *fake = *state;
    put_v1(fake, V1_UNLIMITED);
    fake_node_sample(fake, 0);
    fake_put(fake, STEP "task_1/memory.oom_control", "oom_kill_disable 0\noom_kill 1\n");
    jm_node_sample(fake->node, fake->now + 1, true);
    assert_value(fake, JM_SERIES_OOM_KILLS, 1);
    assert_value(fake, "jobmeter_cgroup_memory_working_set_bytes", 400);
    assert_no_series(fake, "limit");
}

static void test_v1_knows_limits_out_of_sight(void **state)
{
    struct fake_node *fake = *state;
    put_v1(fake, "4096");
    fake_node_sample(fake, 0);
    assert_value(fake, JM_SERIES_MEMORY_LIMIT, 4096);
}

static void test_garbled_files_cost_only_their_values(void **state)
{
    struct fake_node *fake = *state;
    put_v2(fake);
    fake_put(fake, STEP "memory.max", "3000\n");
    fake_put(fake, "cg/job_7/memory.max", "2G\n");
    fake_put(fake, STEP "memory.events", "oom 1\n");
    fake_node_sample(fake, 0);
    assert_no_series(fake, "limit");
    assert_no_series(fake, "oom");
    assert_value(fake, "jobmeter_cgroup_memory_used_bytes", 500);
    assert_contains(fake_status(fake, "cgroup_memory").detail, "job_7/memory.max");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(test_v2_measures_the_step_under_the_tightest_limit),
        node_test(test_v1_adds_up_the_kills_of_all_tasks),
        node_test(test_v1_knows_limits_out_of_sight),
        node_test(test_garbled_files_cost_only_their_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
