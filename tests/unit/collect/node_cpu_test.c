#include "support/fake_node.h"

#include <errno.h>
#include <unistd.h>

#include "base/array.h"

#define CPU(mode) "jobmeter_node_cpu_seconds_total{mode='" mode "'}"

static void test_adds_the_increase_by_mode(void **state)
{
    struct fake_node *fake = *state;
    double tick = 1 / (double)sysconf(_SC_CLK_TCK);
    fake_put(fake, "proc/stat",
             "cpu  100 200 300 400 500 600 700 800 90 0\ncpu0 1 1 1 1 1 1 1 1\n");
    fake_node_sample(fake, 0);
    assert_value(fake, CPU("user"), 0);
    fake_put(fake, "proc/stat",
             "cpu  101 202 303 404 505 606 707 808 99 0\ncpu0 2 2 2 2 2 2 2 2\n");
    fake_node_sample(fake, 1);
    const char *keys[] = {CPU("user"),   CPU("nice"), CPU("system"),  CPU("idle"),
                          CPU("iowait"), CPU("irq"),  CPU("softirq"), CPU("steal")};
    for (int i = 0; i < 8; i++)
        assert_value(fake, keys[i], (i + 1) * tick);
}

static void test_iowait_that_dips_counts_once(void **state)
{
    struct fake_node *fake = *state;
    const int readings[] = {500, 490, 510};
    for (int i = 0; i < 3; i++) {
        fake_put(fake, "proc/stat", "cpu  1 1 1 1 %d 1 1 1\n", readings[i]);
        fake_node_sample(fake, 1);
    }
    assert_value(fake, CPU("iowait"), 10 / (double)sysconf(_SC_CLK_TCK));
}

static void test_missing_or_garbled_emits_nothing(void **state)
{
    struct fake_node *fake = *state;
    fake_node_sample(fake, 0);
    assert_status(fake, "cpu", -ENOENT);
    const char *texts[] = {"",
                           "cpu",
                           "cpu 1 2 3\n4 5 6 7 8",
                           "cpu 1 2 3 4 5 6 7 -8",
                           "cpu 1 2 3 4 5 6 7 8x",
                           "cpu 1 2 3 4 5 6 7 18446744073709551616"};
    for (size_t i = 0; i < JM_COUNT(texts); i++) {
        fake_put(fake, "proc/stat", "%s", texts[i]);
        fake_node_sample(fake, 300);
        assert_status(fake, "cpu", -EBADMSG);
    }
    assert_contains(fake_status(fake, "cpu").detail, "proc/stat");
    assert_no_series(fake, "cpu");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(test_adds_the_increase_by_mode),
        node_test(test_iowait_that_dips_counts_once),
        node_test(test_missing_or_garbled_emits_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
