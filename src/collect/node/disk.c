#include <string.h>

#include "base/array.h"
#include "collect/node/device_table.h"

#define SECTOR_BYTES 512 /* In diskstats, whatever the disk's own are. */
#define COLUMN_COUNT 10

static const struct jm_node_metric metrics[] = {
    {JM_COUNTER, "jobmeter_node_disk_reads_total", "Reads completed.", 1},
    {JM_COUNTER, "jobmeter_node_disk_read_bytes_total", "Data read.", SECTOR_BYTES},
    {JM_COUNTER, "jobmeter_node_disk_writes_total", "Writes completed.", 1},
    {JM_COUNTER, "jobmeter_node_disk_written_bytes_total", "Data written.", SECTOR_BYTES},
    {JM_COUNTER, "jobmeter_node_disk_busy_seconds_total", "Time with a request in flight.", 1e-3},
};
_Static_assert(JM_COUNT(metrics) <= JM_DEVICE_MAX_METRICS, "a device has too few slots");

static const char *const not_disks[] = {"loop", "ram", "zram", "sr", "fd", NULL};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* The kernel names a partition by its disk and a number, with "p" between two digits. */
static bool is_partition_of(const char *name, const char *disk)
{
    size_t length = strlen(disk);
    if (length == 0 || strncmp(name, disk, length) != 0)
        return false;
    const char *rest = name + length;
    if (is_digit(disk[length - 1]) && *rest++ != 'p')
        return false;
    return is_digit(*rest);
}

/* `disk` is the last whole disk, which its partitions follow. */
static bool take_line(struct jm_device_table *table, struct jm_sampling *sampler, const char *at,
                      char disk[JM_DEVICE_NAME_SIZE])
{
    char name[JM_DEVICE_NAME_SIZE];
    uint64_t major_minor[2], column[COLUMN_COUNT];
    if (!jm_take_numbers(&at, major_minor, 2) || !jm_take_device_name(&at, ' ', name))
        return false;
    if (jm_starts_with_any(name, not_disks) || is_partition_of(name, disk))
        return true;
    memcpy(disk, name, sizeof name);
    if (!jm_take_numbers(&at, column, COLUMN_COUNT))
        return false;
    uint64_t readings[JM_COUNT(metrics)] = {column[0], column[2], column[4], column[6], column[9]};
    jm_device_table_add(table, sampler, name, metrics, readings, JM_COUNT(metrics));
    return true;
}

static int disk_sample(void *state, struct jm_sampling *sampler)
{
    struct jm_device_table *table = state;
    int rc = jm_source_read(sampler, &table->source, sampler->roots.proc, "diskstats");
    if (rc < 0)
        return rc;
    char disk[JM_DEVICE_NAME_SIZE] = "";
    bool understood = false;
    for (const char *line = sampler->text.data; *line; line = jm_next_line(line)) {
        if (take_line(table, sampler, line, disk))
            understood = true;
        else
            jm_note(sampler, rc = jm_garbled(sampler, sampler->roots.proc, "diskstats"), NULL);
    }
    if (!understood && rc < 0)
        return rc;
    jm_device_table_finish(table);
    return 0;
}

const struct jm_collector jm_collector_disk = {
    .name = "disk",
    .what = "disks",
    .absent = "the kernel has no block devices",
    .metrics = metrics,
    .metric_count = JM_COUNT(metrics),
    .state_size = sizeof(struct jm_device_table),
    .sample = disk_sample,
    .close = jm_device_table_close,
};
