#include "support/fake_node.h"

#include <errno.h>

#define V2_MOUNT "30 1 0:26 / @/cg rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
#define USED "jobmeter_cgroup_memory_used_bytes"

static void test_hybrid_hosts_use_the_v1_controller(void **state)
{
    struct fake_node *fake = *state;
    fake_put(fake, "proc/self/mountinfo",
             V2_MOUNT "31 1 0:27 / @/v\\0401 rw - cgroup cgroup rw,memory\n");
    fake_put(fake, "proc/self/cgroup", "4:memory:/a:b\n0::/other\n");
    fake_put(fake, "v 1/a:b/memory.usage_in_bytes", "1\n");
    fake_put(fake, "cg/other/memory.current", "2\n");
    fake_node_sample(fake, 0);
    assert_value(fake, USED, 1);
}

static void test_a_container_mounts_only_its_own(void **state)
{
    struct fake_node *fake = *state;
    fake_put(fake, "proc/self/mountinfo",
             "31 1 0:27 /docker/ab @/wrong rw - cgroup cgroup rw,memory\n"
             "32 1 0:27 /docker/abc @/cg ro - cgroup cgroup rw,memory\n");
    fake_put(fake, "proc/self/cgroup", "4:memory:/docker/abc\n");
    fake_put(fake, "wrongc/memory.usage_in_bytes", "9\n");
    fake_put(fake, "cg/memory.usage_in_bytes", "1\n");
    fake_put(fake, "memory.limit_in_bytes", "5\n");
    fake_node_sample(fake, 0);
    assert_value(fake, USED, 1);
    assert_no_series(fake, "limit");
}

static void test_a_namespace_is_its_own_root(void **state)
{
    struct fake_node *fake = *state;
    fake_put(fake, "proc/self/mountinfo", V2_MOUNT);
    fake_put(fake, "proc/self/cgroup", "0::/\n");
    fake_put(fake, "cg/memory.current", "1\n");
    fake_put(fake, "cg/memory.max", "7\n");
    fake_node_sample(fake, 0);
    assert_value(fake, JM_SERIES_MEMORY_LIMIT, 7);
}

static void test_a_mount_from_outside_the_namespace_is_not_taken_for_ours(void **state)
{
    struct fake_node *fake = *state;
    fake_put(fake, "proc/self/mountinfo", "30 1 0:26 /../.. @/cg rw - cgroup2 cgroup2 rw\n");
    fake_put(fake, "proc/self/cgroup", "0::/\n");
    fake_put(fake, "cg/memory.current", "1\n");
    fake_node_sample(fake, 0);
    assert_no_series(fake, "cgroup");
    assert_contains(fake_status(fake, "cgroup_memory").reason, "namespace");
}

static void test_missing_or_garbled_emits_nothing(void **state)
{
    struct fake_node *fake = *state;
    fake_put(fake, "proc/self/mountinfo", "1 1 0:1 / /proc rw - proc proc rw\n");
    fake_node_sample(fake, 0);
    assert_status(fake, "cgroup_cpu", -ENODEV);
    assert_status(fake, "cgroup_memory", -ENODEV);
    fake_put(fake, "proc/self/mountinfo", V2_MOUNT);
    fake_put(fake, "proc/self/cgroup", "0:\n");
    fake_node_sample(fake, 60);
    assert_status(fake, "cgroup_cpu", -EBADMSG);
    assert_no_series(fake, "cgroup");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(test_hybrid_hosts_use_the_v1_controller),
        node_test(test_a_container_mounts_only_its_own),
        node_test(test_a_namespace_is_its_own_root),
        node_test(test_a_mount_from_outside_the_namespace_is_not_taken_for_ours),
        node_test(test_missing_or_garbled_emits_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
