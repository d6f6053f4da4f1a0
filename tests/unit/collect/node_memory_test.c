#include "support/fake_node.h"

#include <errno.h>

static void test_reads_kibibytes(void **state)
{
    struct fake_node *fake = *state;
    fake_put(fake, "proc/meminfo",
             "MemTotal:  1000 kB\nMemFree: 1 kB\nMemAvailable:   600 kB\nSwapCached: 7 kB\nCached: "
             "300 kB\nDirty: 2 kB\n");
    fake_node_sample(fake, 0);
    assert_value(fake, "jobmeter_node_memory_size_bytes", 1024000);
    assert_value(fake, "jobmeter_node_memory_available_bytes", 614400);
    assert_value(fake, "jobmeter_node_memory_cached_bytes", 307200);
    assert_value(fake, "jobmeter_node_memory_dirty_bytes", 2048);
    assert_status(fake, "memory", 0);
}

static void test_a_bad_line_costs_only_its_value(void **state)
{
    struct fake_node *fake = *state;
    fake_put(fake, "proc/meminfo",
             "MemTotal: 1 kB\nMemAvailable: lots\nCached: 3 kB\nDirty: 2 kB\n");
    fake_node_sample(fake, 0);
    assert_int_equal(fake_count(fake, "memory"), 3);
    assert_no_series(fake, "available");
    assert_true(fake_status(fake, "memory").partial);
}

static void test_missing_or_garbled_emits_nothing(void **state)
{
    struct fake_node *fake = *state;
    fake_node_sample(fake, 0);
    assert_status(fake, "memory", -ENOENT);
    fake_put(fake, "proc/meminfo", "MemTotal:\n5 kB\n");
    fake_node_sample(fake, 1);
    assert_status(fake, "memory", -EBADMSG);
    assert_no_series(fake, "memory");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(test_reads_kibibytes),
        node_test(test_a_bad_line_costs_only_its_value),
        node_test(test_missing_or_garbled_emits_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
