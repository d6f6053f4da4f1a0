#include "support/fake_node.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/node/collector.h"

#define ADDRESS(name) &jm_collector_##name,
static const struct jm_collector *const collectors[] = {JM_COLLECTORS(ADDRESS)};

static void test_a_failing_collector_is_retried_ever_less_often(void **state)
{
    struct fake_node *fake = *state;
    for (int i = 0; i <= 8; i++) /* It is tried at 0, 1, 3, 7 and 15 s. */
        fake_node_sample(fake, 1);
    fake_put(fake, "proc/loadavg", "1.00 1.00 1.00\n");
    fake_node_sample(fake, 6);
    assert_no_series(fake, "load");
    fake_node_sample(fake, 1);
    assert_value(fake, "jobmeter_node_load1", 1);
    assert_status(fake, "load", 0);
    assert_null(fake_status(fake, "load").reason);
}

static void test_a_successor_adds_to_the_totals(void **state)
{
    struct fake_node *fake = *state;
    for (int i = 0; i < 4; i++) {
        if (i == 2)
            fake_create(fake);
        fake_put(fake, "proc/pressure/cpu", "some total=%d000000\n", 100 + i);
        fake_node_sample(fake, 1);
    }
    assert_value(fake, "jobmeter_node_pressure_waiting_seconds_total{resource='cpu'}", 2);
}

static void test_a_collector_can_be_excluded(void **state)
{
    struct fake_node *fake = *state;
    setenv("JOBMETER_EXCLUDE", "cgroup_*,load", 1);
    fake_put(fake, "proc/loadavg", "1.00 1.00 1.00\n");
    fake_node_sample(fake, 0);
    assert_no_series(fake, "load");
    assert_status(fake, "load", -ECANCELED);
    assert_status(fake, "cgroup_cpu", -ECANCELED);
    assert_status(fake, "cpu", -ENOENT);
}

static void test_damaged_copies_of_real_files_never_lower_a_counter(void **state)
{
    struct fake_node *fake = *state;
    const char *files[] = {"proc/stat",    "proc/meminfo", "proc/diskstats",  "proc/net/dev",
                           "proc/loadavg", "proc/swaps",   "proc/self/cgroup"};
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        char text[4096];
        const char *file = files[random_below(&seed, JM_COUNT(files))];
        int length = jm_read_text("", file, text, sizeof text, NULL);
        for (int i = 0; i < 4 && length > 0; i++)
            text[random_below(&seed, (uint64_t)length)] = "09 \n:-\"\xff"[random_below(&seed, 9)];
        put_file(fake->dir, file, text);
        double before[1024];
        size_t count = fake->set.count;
        assert_true(count <= JM_COUNT(before));
        for (size_t i = 0; i < count; i++)
            before[i] = fake->set.items[i]->total;
        fake_node_sample(fake, 300);
        for (size_t i = 0; i < count; i++)
            assert_true(fake->set.items[i]->kind == JM_GAUGE ||
                        fake->set.items[i]->total >= before[i]);
    }
    assert_true(fake->set.count > 10);
}

static void test_names_follow_prometheus_and_are_all_in_the_manual(void **state)
{
    (void)state;
    struct jm_buffer manual = {0};
    assert_int_equal(jm_read_file(JM_SOURCE_DIR "/docs/collectors.md", 1 << 20, &manual, NULL), 0);
    size_t metrics = 0, rows = 0;
    for (size_t i = 0; i < JM_COUNT(collectors); i++) {
        for (size_t k = 0; k < collectors[i]->metric_count; k++, metrics++) {
            const struct jm_node_metric *metric = &collectors[i]->metrics[k];
            const char *name = metric->name;
            assert_true(jm_starts_with(name, "jobmeter_node_") ||
                        jm_starts_with(name, "jobmeter_cgroup_"));
            assert_int_equal(name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")], '\0');
            assert_int_equal(jm_ends_with(name, "_total"), metric->kind == JM_COUNTER);
            char row[256];
            jm_path(row, sizeof row, "| %s | `%s` |", collectors[i]->name, name);
            assert_contains(manual.data, row);
        }
    }
    for (const char *at = manual.data; (at = strstr(at, " | `jobmeter_")); at++)
        rows++;
    assert_int_equal(rows, metrics);
    jm_buffer_free(&manual);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(test_a_failing_collector_is_retried_ever_less_often),
        node_test(test_a_successor_adds_to_the_totals),
        node_test(test_a_collector_can_be_excluded),
        node_test(test_damaged_copies_of_real_files_never_lower_a_counter),
        cmocka_unit_test(test_names_follow_prometheus_and_are_all_in_the_manual),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
