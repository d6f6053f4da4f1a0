#include "support/fake_node.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

#define RANGE_JOULES 262143
#define ZONE(name) "jobmeter_node_zone_energy_joules_total{zone='" name "'}"

static void put_zone(struct fake_node *fake, const char *zone, const char *name, int joules)
{
    char path[128];
    jm_path(path, sizeof path, "sys/class/powercap/%s/name", zone);
    fake_put(fake, path, "%s\n", name);
    jm_path(path, sizeof path, "sys/class/powercap/%s/max_energy_range_uj", zone);
    fake_put(fake, path, "%d000000\n", RANGE_JOULES);
    jm_path(path, sizeof path, "sys/class/powercap/%s/energy_uj", zone);
    fake_put(fake, path, "%d000000\n", joules);
}

static void test_the_total_counts_nothing_twice(void **state)
{
    struct fake_node *fake = *state;
    for (int i = 1; i <= 2; i++) {
        put_zone(fake, "intel-rapl:0", "package-0", 100 * i);
        put_zone(fake, "intel-rapl:0:0", "core", 80 * i);
        put_zone(fake, "intel-rapl:0:1", "dram", 10 * i);
        put_zone(fake, "intel-rapl:1", "package-1", 200 * i);
        put_zone(fake, "intel-rapl:1:0", "dram", 20 * i);
        put_zone(fake, "intel-rapl:2", "psys", 500 * i);
        put_zone(fake, "intel-rapl-mmio:0", "package-0", 100 * i);
        put_zone(fake, "intel-rapl-mmio:0:0", "dram", 10 * i);
        fake_node_sample(fake, 1);
    }
    assert_value(fake, JM_SERIES_ENERGY, 330);
    assert_value(fake, ZONE("package-1/dram"), 20);
    assert_value(fake, ZONE("psys"), 500);
    assert_int_equal(fake_count(fake, "zone="), 5);
}

static void test_a_wrap_counts_and_a_reset_does_not(void **state)
{
    struct fake_node *fake = *state;
    const int readings[] = {RANGE_JOULES - 30, 70, 5, 15}, totals[] = {0, 100, 100, 110};
    for (int i = 0; i < 4; i++) {
        put_zone(fake, "intel-rapl:0", "package-0", readings[i]);
        fake_node_sample(fake, 1);
        assert_value(fake, JM_SERIES_ENERGY, totals[i]);
    }
}

static void test_no_total_without_every_package(void **state)
{
    struct fake_node *fake = *state;
    fake_node_sample(fake, 0);
    assert_status(fake, "energy", -ENODEV);
    put_zone(fake, "intel-rapl:0", "package-0", 1);
    put_zone(fake, "intel-rapl:1", "package-1", 1);
    fake_put(fake, "sys/class/powercap/intel-rapl:1/energy_uj", "?\n");
    fake_node_sample(fake, 60);
    assert_status(fake, "energy", -EBADMSG);
    assert_no_series(fake, "energy");
}

static void test_psys_alone_is_no_total(void **state)
{
    struct fake_node *fake = *state;
    put_zone(fake, "intel-rapl:0", "psys", 1);
    fake_node_sample(fake, 0);
    assert_no_series(fake, JM_SERIES_ENERGY);
    assert_status(fake, "energy", -ENODATA);
}

static void test_no_permission_names_the_file_and_the_remedy(void **state)
{
    struct fake_node *fake = *state;
    char path[PATH_MAX];
    put_zone(fake, "intel-rapl:0", "package-0", 1);
    jm_path(path, sizeof path, "%s/class/powercap/intel-rapl:0/energy_uj", fake->sys);
    assert_int_equal(chmod(path, 0) | chmod(fake->dir, 0755), 0);
    bool root = geteuid() == 0;
    assert_true(!root || seteuid(65534) == 0);
    fake_node_sample(fake, 0);
    assert_true(!root || seteuid(0) == 0);
    struct jm_collector_status status = fake_status(fake, "energy");
    assert_string_equal(status.reason, "no permission");
    assert_contains(status.detail, path);
    assert_contains(status.detail, "administrator");
    assert_no_series(fake, "energy");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(test_the_total_counts_nothing_twice),
        node_test(test_a_wrap_counts_and_a_reset_does_not),
        node_test(test_no_total_without_every_package),
        node_test(test_psys_alone_is_no_total),
        node_test(test_no_permission_names_the_file_and_the_remedy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
