#include "support/fake_node.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"

#define HEADER "Inter-|   Receive  |  Transmit\n face |bytes    packets|bytes\n"
#define REST " 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0\n"
#define RECEIVED "jobmeter_node_network_received_bytes_total{device='eth0'}"

static void test_reads_the_columns(void **state)
{
    struct fake_node *fake = *state;
    fake_put(fake, "proc/net/dev", HEADER "  eth0:0" REST);
    fake_node_sample(fake, 0);
    fake_put(fake, "proc/net/dev", HEADER "  eth0:1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16\n");
    fake_node_sample(fake, 1);
    assert_value(fake, RECEIVED, 1);
    assert_value(fake, "jobmeter_node_network_received_packets_total{device='eth0'}", 2);
    assert_value(fake, "jobmeter_node_network_sent_bytes_total{device='eth0'}", 9);
    assert_value(fake, "jobmeter_node_network_sent_packets_total{device='eth0'}", 10);
    assert_value(fake, "jobmeter_node_network_errors_total{device='eth0'}", 14);
    assert_value(fake, "jobmeter_node_network_drops_total{device='eth0'}", 16);
}

static void test_leaves_out_noise_and_escapes_names(void **state)
{
    struct fake_node *fake = *state;
    setenv("JOBMETER_EXCLUDE", "sda, ib*", 1);
    fake_put(fake, "proc/net/dev",
             HEADER "lo: 1" REST "veth12: 1" REST "eth1: 0" REST "ib0: 1" REST "a\"\xff: 1" REST
                    "lom1: 1" REST);
    fake_node_sample(fake, 0);
    assert_int_equal(fake_count(fake, "received_bytes"), 2);
    assert_int_equal(fake_count(fake, "received_bytes_total{device=\"lom1\"}"), 1);
    assert_int_equal(fake_count(fake, "received_bytes_total{device=\"a\\\"\xef\xbf\xbd\"}"), 1);
}

static void test_no_fall_or_leap_is_counted(void **state)
{
    struct fake_node *fake = *state;
    const struct {
        const char *reading;
        double total;
    } steps[] = {
        {"4294967000", 0}, {"100", 0}, /* It wraps. */
        {"1000", 900},     {"0", 900}, /* The link is down. */
        {"0", 900},        {"1050", 950}, {"18446744073709551615", 950},
        {"1060", 950},     {"1070", 960},
    };
    for (size_t i = 0; i < JM_COUNT(steps); i++) {
        fake_put(fake, "proc/net/dev", HEADER "eth0: %s" REST, steps[i].reading);
        fake_node_sample(fake, 1);
        assert_value(fake, RECEIVED, steps[i].total);
    }
}

static void test_missing_or_garbled_emits_nothing(void **state)
{
    struct fake_node *fake = *state;
    fake_node_sample(fake, 0);
    assert_status(fake, "network", -ENOENT);
    fake_put(fake, "proc/net/dev", HEADER "eth0: 1 2\n");
    fake_node_sample(fake, 1);
    assert_status(fake, "network", -EBADMSG);
    assert_no_series(fake, "network");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(test_reads_the_columns),
        node_test(test_leaves_out_noise_and_escapes_names),
        node_test(test_no_fall_or_leap_is_counted),
        node_test(test_missing_or_garbled_emits_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
