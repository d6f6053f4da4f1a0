/* Each piece is a file of /proc, /sys or a cgroup: a letter that says which, and then its text. A
 * piece that starts with anything else takes a sample. */
#include <stdlib.h>

#include "base/array.h"
#include "collect/process/stat.h"
#include "formats/fdinfo.h"
#include "formats/mount_line.h"
#include "fuzz/targets.h"
#include "support/fake_node.h"

static const char *const files[] = {
    "proc/stat",
    "proc/meminfo",
    "proc/diskstats",
    "proc/net/dev",
    "proc/loadavg",
    "proc/swaps",
    "proc/vmstat",
    "proc/pressure/io",
    "proc/7/stat",
    "proc/7/task/7/children",
    "sys/devices/system/cpu/online",
    "sys/class/infiniband/a/ports/1/state",
    "sys/class/infiniband/a/ports/1/rate",
    "sys/class/infiniband/a/ports/1/counters/port_rcv_data",
    "sys/class/powercap/intel-rapl:0/energy_uj",
    "sys/class/powercap/intel-rapl:0/name",
    "sys/class/hwmon/hwmon0/name",
    "sys/class/hwmon/hwmon0/temp1_input",
    "cg/job/cpu.max",
    "cg/job/cpu.stat",
    "cg/job/cpuset.cpus.effective",
    "cg/job/memory.max",
    "cg/job/memory.current",
    "cg/job/memory.stat",
    "cg/job/memory.events",
};

static void read_process(const struct fake_node *fake)
{
    struct jm_procfs fs;
    struct jm_stat stat;
    struct jm_pids children = {0};
    jm_procfs_init(&fs, fake->proc);
    jm_stat_read(&fs, 7, 0, NULL, &stat);
    jm_procfs_children(&fs, 7, 7, NULL, &children);
    free(children.items);
    jm_procfs_free(&fs);
}

static void sample(struct fake_node *fake)
{
    fake_node_sample(fake, 300);
    for (size_t i = 0; i < fake->set.count; i++)
        assert_true(fake->set.items[i]->kind != JM_COUNTER || fake->set.items[i]->total >= 0);
}

/* Mounts are parsed apart from the node, which would go and look at the paths in them. */
static void parse_apart(char *text)
{
    struct jm_drm_client client;
    struct jm_mount mount;
    jm_drm_client_parse(text, &client);
    jm_mount_parse(text, &mount);
}

void fuzz_proc(const char *data, size_t size)
{
    void *state;
    assert_int_equal(fake_node_setup(&state), 0);
    struct fake_node *fake = state;
    fake_put(fake, "proc/self/mountinfo", "30 1 0:26 / @/cg rw - cgroup2 cgroup2 rw\n");
    fake_put(fake, "proc/self/cgroup", "0::/job\n");
    for (struct pieces p = pieces_of(data, size); pieces_next(&p);) {
        char *text = fuzz_text(p.piece, p.size);
        size_t file = (size_t)(text[0] - 'a');
        if (file < JM_COUNT(files)) {
            put_file(fake->dir, files[file], text + 1);
        } else {
            parse_apart(text);
            sample(fake);
        }
        free(text);
    }
    sample(fake);
    read_process(fake);
    assert_int_equal(fake_node_teardown(&state), 0);
}
