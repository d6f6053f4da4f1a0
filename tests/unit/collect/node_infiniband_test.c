#include "support/fake_node.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

#define CLASS "sys/class/infiniband/"
#define PORT CLASS "mlx5_0/ports/1/"
#define SERIES(name) "jobmeter_node_infiniband_" name "{device='mlx5_0',port='1'}"

static void put_port(struct fake_node *fake)
{
    fake_put(fake, PORT "state", "4: ACTIVE\n");
    fake_put(fake, PORT "rate", "2.5 Gb/sec (1X SDR)\n");
    fake_put(fake, PORT "counters/port_rcv_data", "100\n");
    fake_put(fake, PORT "counters/port_xmit_data", "200\n");
}

/* Lays out the lines of "path<tab>text", and returns how many ports they have. */
static size_t put_dump(struct fake_node *fake, char *dump)
{
    size_t ports = 0;
    for (char *line; (line = strsep(&dump, "\n")) && *line;) {
        char path[256];
        jm_path(path, sizeof path, CLASS "%s", strsep(&line, "\t"));
        fake_put(fake, path, "%s\n", line);
        ports += jm_ends_with(path, "/state");
    }
    return ports;
}

static void test_reads_a_real_node(void **state)
{
    struct fake_node *fake = *state;
    struct jm_buffer dump = {0};
    if (jm_read_file(JM_SOURCE_DIR "/../shared/public/training/node/infiniband-sysfs.tsv", 1 << 20,
                     &dump, NULL) < 0)
        skip_without("../shared/public");
    size_t ports = put_dump(fake, dump.data);
    jm_buffer_free(&dump);
    fake_node_sample(fake, 0);
    fake_put(fake, PORT "counters/port_rcv_data", "230539874933483\n");
    fake_put(fake, PORT "counters/port_rcv_errors", "17\n");
    fake_node_sample(fake, 10);
    assert_status(fake, "infiniband", 0);
    assert_true(ports > 1);
    assert_int_equal(fake_count(fake, "infiniband_up"), ports);
    assert_int_equal(fake_count(fake, "mlx5_0\""), 11);
    assert_value(fake, SERIES("rate_bytes_per_second"), 50e9);
    assert_value(fake, SERIES("received_bytes_total"), 4000);
    assert_value(fake, SERIES("sent_bytes_total"), 0);
    assert_value(fake, SERIES("receive_errors_total"), 3);
}

static void test_data_counts_in_four_bytes_each_sample(void **state)
{
    struct fake_node *fake = *state;
    put_port(fake);
    fake_node_sample(fake, 0);
    fake_put(fake, PORT "counters/port_xmit_data", "205\n");
    fake_node_sample(fake, 1);
    assert_value(fake, SERIES("sent_bytes_total"), 20);
    assert_value(fake, SERIES("rate_bytes_per_second"), 2.5e9 / 8);
    assert_status(fake, "infiniband", 0);
}

static void test_a_failing_counter_is_backed_off(void **state)
{
    struct fake_node *fake = *state;
    put_port(fake);
    fake_put(fake, PORT "counters/port_rcv_data", "N/A (no PMA)\n");
    for (int i = 0; i <= 64; i++) /* It is tried at 0, 1, 3, ... 63 and 127 s. */
        fake_node_sample(fake, 1);
    assert_true(fake_status(fake, "infiniband").partial);
    assert_contains(fake_status(fake, "infiniband").detail, "port_rcv_data");
    assert_value(fake, SERIES("sent_bytes_total"), 0);
    put_port(fake);
    fake_node_sample(fake, 62);
    assert_no_series(fake, "received_bytes");
    fake_node_sample(fake, 10);
    assert_value(fake, SERIES("received_bytes_total"), 0);
    assert_status(fake, "infiniband", 0);
}

static void test_excluded_adapters_and_dead_ports_are_not_polled(void **state)
{
    struct fake_node *fake = *state;
    setenv("JOBMETER_EXCLUDE", "mlx5_0", 1);
    put_port(fake);
    fake_put(fake, CLASS "mlx5_1/ports/1/state", "1: DOWN\n");
    fake_put(fake, CLASS "mlx5_1/ports/1/counters/port_rcv_data", "1\n");
    fake_node_sample(fake, 0);
    assert_int_equal(fake_count(fake, "infiniband"), 1);
    assert_value(fake, "jobmeter_node_infiniband_up{device='mlx5_1',port='1'}", 0);
}

static void test_an_adapter_that_comes_back_starts_afresh(void **state)
{
    struct fake_node *fake = *state;
    put_port(fake);
    fake_node_sample(fake, 0);
    fake_remove(fake, CLASS "mlx5_0");
    fake_node_sample(fake, 10);
    put_port(fake);
    fake_put(fake, PORT "counters/port_rcv_data", "999999\n");
    fake_node_sample(fake, 10);
    fake_put(fake, PORT "counters/port_rcv_data", "1000000\n");
    fake_node_sample(fake, 1);
    assert_value(fake, SERIES("received_bytes_total"), 4);
}

static void test_a_node_without_says_so(void **state)
{
    struct fake_node *fake = *state;
    fake_node_sample(fake, 0);
    assert_status(fake, "infiniband", -ENODEV);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(test_reads_a_real_node),
        node_test(test_data_counts_in_four_bytes_each_sample),
        node_test(test_a_failing_counter_is_backed_off),
        node_test(test_excluded_adapters_and_dead_ports_are_not_polled),
        node_test(test_an_adapter_that_comes_back_starts_afresh),
        node_test(test_a_node_without_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
