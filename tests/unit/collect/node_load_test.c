#include "support/fake_node.h"

#include <errno.h>

static void test_reads_three_averages(void **state)
{
    struct fake_node *fake = *state;
    fake_put(fake, "proc/loadavg", "0.05 12.50 130.07 2/345 6789\n");
    fake_node_sample(fake, 0);
    assert_value(fake, "jobmeter_node_load1", 0.05);
    assert_value(fake, "jobmeter_node_load5", 12.5);
    assert_value(fake, "jobmeter_node_load15", 130.07);
}

static void test_missing_or_garbled_emits_nothing(void **state)
{
    struct fake_node *fake = *state;
    fake_node_sample(fake, 0);
    assert_status(fake, "load", -ENOENT);
    fake_put(fake, "proc/loadavg", "0.05 nan 1.00 2/345 6789\n");
    fake_node_sample(fake, 1);
    assert_status(fake, "load", -EBADMSG);
    assert_no_series(fake, "load");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(test_reads_three_averages),
        node_test(test_missing_or_garbled_emits_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
