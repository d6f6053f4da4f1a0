#include "support/fake_node.h"

#include <errno.h>
#include <unistd.h>

#define HEADER "Filename\t\t\t\tType\t\tSize\t\tUsed\t\tPriority\n"

static void test_sums_the_areas_and_counts_pages(void **state)
{
    struct fake_node *fake = *state;
    fake_put(fake, "proc/swaps",
             HEADER "/dev/sda2    partition\t100\t\t10\t\t-2\n/a\\040b file\t50\t\t5\t\t-3\n");
    fake_put(fake, "proc/vmstat", "nr_free_pages 1\npswpin 10\npswpout 20\n");
    fake_node_sample(fake, 0);
    fake_put(fake, "proc/vmstat", "nr_free_pages 1\npswpin 11\npswpout 23\n");
    fake_node_sample(fake, 1);
    assert_value(fake, "jobmeter_node_swap_size_bytes", 150 * 1024);
    assert_value(fake, "jobmeter_node_swap_used_bytes", 15 * 1024);
    assert_value(fake, "jobmeter_node_swap_in_bytes_total", getpagesize());
    assert_value(fake, "jobmeter_node_swap_out_bytes_total", 3 * getpagesize());
}

static void test_no_swap_space_is_a_size_of_zero(void **state)
{
    struct fake_node *fake = *state;
    fake_put(fake, "proc/swaps", HEADER);
    fake_node_sample(fake, 0);
    assert_value(fake, "jobmeter_node_swap_size_bytes", 0);
    assert_status(fake, "swap", 0);
}

static void test_missing_or_garbled_emits_nothing(void **state)
{
    struct fake_node *fake = *state;
    fake_node_sample(fake, 0);
    assert_status(fake, "swap", -ENODEV);
    fake_put(fake, "proc/swaps", HEADER "/dev/sda2 partition\n");
    fake_node_sample(fake, 60);
    assert_status(fake, "swap", -EBADMSG);
    assert_no_series(fake, "swap");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(test_sums_the_areas_and_counts_pages),
        node_test(test_no_swap_space_is_a_size_of_zero),
        node_test(test_missing_or_garbled_emits_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
