#include "support/fake_node.h"

#include <errno.h>

static void put_pressure(struct fake_node *fake, const char *file, int some, int full)
{
    fake_put(fake, file,
             "some avg10=0.00 avg60=0.00 avg300=0.00 total=%d\n"
             "full avg10=0.00 avg60=0.00 avg300=0.00 total=%d\n",
             some, full);
}

static void test_counts_seconds_by_resource(void **state)
{
    struct fake_node *fake = *state;
    for (int i = 1; i <= 2; i++) {
        fake_put(fake, "proc/pressure/cpu", "some avg10=0.00 total=%d\n", i * 500000);
        put_pressure(fake, "proc/pressure/io", i * 2000, i * 1000);
        put_pressure(fake, "proc/pressure/memory", i * 40, i * 30);
        fake_node_sample(fake, 1);
    }
    assert_value(fake, "jobmeter_node_pressure_waiting_seconds_total{resource='cpu'}", 0.5);
    assert_value(fake, "jobmeter_node_pressure_waiting_seconds_total{resource='io'}", 2e-3);
    assert_value(fake, "jobmeter_node_pressure_stalled_seconds_total{resource='memory'}", 3e-5);
    assert_status(fake, "pressure", 0);
}

static void test_missing_or_garbled_emits_nothing(void **state)
{
    struct fake_node *fake = *state;
    fake_node_sample(fake, 0);
    assert_status(fake, "pressure", -ENODEV);
    assert_contains(fake_status(fake, "pressure").reason, "psi=1");
    fake_put(fake, "proc/pressure/cpu", "some avg10=0.00\nfull total=5\n");
    put_pressure(fake, "proc/pressure/io", 2, 1);
    fake_node_sample(fake, 60);
    assert_status(fake, "pressure", -EBADMSG);
    assert_no_series(fake, "cpu");
    assert_int_equal(fake_count(fake, "pressure"), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(test_counts_seconds_by_resource),
        node_test(test_missing_or_garbled_emits_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
