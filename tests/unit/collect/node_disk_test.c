#include "support/fake_node.h"

#include <errno.h>

#include "base/array.h"

#define READS(disk) "jobmeter_node_disk_reads_total{device='" disk "'}"
#define REST " 0 0 0 0 0 0 0 0 0 0\n"

static void test_reads_the_columns_in_base_units(void **state)
{
    struct fake_node *fake = *state;
    fake_put(fake, "proc/diskstats", "   8 0 sda 10 10 10 10 10 10 10 10 10 10 10\n");
    fake_node_sample(fake, 0);
    fake_put(fake, "proc/diskstats", "   8 0 sda 11 12 13 14 15 16 17 18 19 20 21 22 23\n");
    fake_node_sample(fake, 1);
    assert_value(fake, READS("sda"), 1);
    assert_value(fake, "jobmeter_node_disk_read_bytes_total{device='sda'}", 3 * 512);
    assert_value(fake, "jobmeter_node_disk_writes_total{device='sda'}", 5);
    assert_value(fake, "jobmeter_node_disk_written_bytes_total{device='sda'}", 7 * 512);
    assert_value(fake, "jobmeter_node_disk_busy_seconds_total{device='sda'}", 0.01);
}

static void test_keeps_whole_used_disks(void **state)
{
    struct fake_node *fake = *state;
    fake_put(fake, "proc/diskstats",
             "7 0 loop0 1" REST "1 0 ram0 1" REST "8 0 sda 1" REST "8 1 sda1 1" REST
             "8 12 sda12 1" REST "65 160 sdaa 1" REST "8 16 sdb 0" REST "259 0 nvme0n1 1" REST
             "259 1 nvme0n1p1 1" REST "259 2 nvme0n10 1" REST);
    fake_node_sample(fake, 0);
    assert_int_equal(fake_count(fake, "reads_total"), 4);
    const char *keys[] = {READS("sda"), READS("sdaa"), READS("nvme0n1"), READS("nvme0n10")};
    for (size_t i = 0; i < JM_COUNT(keys); i++)
        assert_value(fake, keys[i], 0);
}

static void test_disks_that_wake_come_and_go(void **state)
{
    struct fake_node *fake = *state;
    fake_put(fake, "proc/diskstats", "8 0 sda 0" REST "8 16 sdb 100" REST);
    fake_node_sample(fake, 0);
    fake_put(fake, "proc/diskstats", "8 32 sdc 9000" REST "8 0 sda 7" REST);
    fake_node_sample(fake, 1);
    fake_put(fake, "proc/diskstats", "8 16 sdb 5000" REST "8 32 sdc 9002" REST);
    fake_node_sample(fake, 1);
    assert_value(fake, READS("sda"), 7);
    assert_value(fake, READS("sdb"), 0);
    assert_value(fake, READS("sdc"), 2);
}

static void test_too_many_are_capped_aloud(void **state)
{
    struct fake_node *fake = *state;
    struct jm_buffer text = {0};
    for (int i = 0; i < 600; i++)
        jm_buffer_printf(&text, "253 %d dm-%d %d" REST, i, i, i >= 560);
    fake_put(fake, "proc/diskstats", "%s", text.data);
    jm_buffer_free(&text);
    fake_node_sample(fake, 0);
    assert_int_equal(fake_count(fake, "reads_total"), 32);
    assert_true(fake_status(fake, "disk").partial);
    assert_contains(fake_status(fake, "disk").detail, "first 32 devices");
}

static void test_missing_or_garbled_emits_nothing(void **state)
{
    struct fake_node *fake = *state;
    fake_node_sample(fake, 0);
    assert_status(fake, "disk", -ENODEV);
    fake_put(fake, "proc/diskstats", "8 0 sda 1 2 x\n");
    fake_node_sample(fake, 60);
    assert_status(fake, "disk", -EBADMSG);
    assert_false(fake_status(fake, "disk").partial);
    assert_no_series(fake, "disk");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(test_reads_the_columns_in_base_units),  node_test(test_keeps_whole_used_disks),
        node_test(test_disks_that_wake_come_and_go),      node_test(test_too_many_are_capped_aloud),
        node_test(test_missing_or_garbled_emits_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
