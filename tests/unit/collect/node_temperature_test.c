#include "support/fake_node.h"

#include <errno.h>

#include "base/file.h"

#define HWMON "sys/class/hwmon/"
#define ZONE "sys/class/thermal/thermal_zone0/"
#define SERIES(chip, device, sensor) \
    "jobmeter_node_temperature_celsius{chip='" chip "',device='" device "',sensor='" sensor "'}"

static void test_reads_chips_and_zones(void **state)
{
    struct fake_node *fake = *state;
    fake_put(fake, HWMON "hwmon0/name", "coretemp\n");
    fake_put(fake, HWMON "hwmon0/temp1_label", "Package id 0\n");
    fake_put(fake, HWMON "hwmon0/temp1_input", "61500\n");
    fake_put(fake, HWMON "hwmon0/temp1_max", "90000\n");
    fake_put(fake, HWMON "hwmon0/temp2_label", "Core 0\n");
    fake_put(fake, HWMON "hwmon0/temp2_input", "60000\n");
    fake_put(fake, HWMON "hwmon1/name", "board\n");
    fake_put(fake, HWMON "hwmon1/temp3_input", "-5000\n");
    fake_put(fake, HWMON "hwmon1/temp4_input", "-273150\n");
    fake_put(fake, HWMON "hwmon2/name", "drivetemp\n");
    fake_put(fake, HWMON "hwmon2/temp1_input", "30000\n");
    fake_put(fake, ZONE "type", "acpitz\n");
    fake_put(fake, ZONE "temp", "27800\n");
    fake_node_sample(fake, 0);
    fake_node_sample(fake, 600);
    assert_int_equal(fake_count(fake, "temperature"), 3);
    assert_value(fake, SERIES("coretemp", "hwmon0", "Package id 0"), 61.5);
    assert_value(fake, SERIES("board", "hwmon1", "temp3"), -5);
    assert_value(fake, SERIES("acpitz", "thermal_zone0", "temp"), 27.8);
    assert_status(fake, "temperature", 0);
}

static void test_too_many_are_capped_aloud(void **state)
{
    struct fake_node *fake = *state;
    fake_put(fake, HWMON "hwmon0/name", "board\n");
    for (int i = 0; i < 40; i++) {
        char path[64];
        jm_path(path, sizeof path, HWMON "hwmon0/temp%d_input", i);
        fake_put(fake, path, "1000\n");
    }
    fake_node_sample(fake, 0);
    assert_int_equal(fake_count(fake, "temperature"), 32);
    assert_status(fake, "temperature", -E2BIG);
}

static void test_missing_or_garbled_emits_nothing(void **state)
{
    struct fake_node *fake = *state;
    fake_node_sample(fake, 0);
    assert_status(fake, "temperature", -ENODEV);
    fake_put(fake, ZONE "type", "acpitz\n");
    fake_put(fake, ZONE "temp", "warm\n");
    fake_node_sample(fake, 60);
    assert_status(fake, "temperature", -EBADMSG);
    assert_no_series(fake, "temperature");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(test_reads_chips_and_zones),
        node_test(test_too_many_are_capped_aloud),
        node_test(test_missing_or_garbled_emits_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
