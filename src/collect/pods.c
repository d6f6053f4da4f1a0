#include "collect/pods.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/node/source.h"

#define FILE_BYTES_MAX ((size_t)4 << 20)

struct reading {
    const struct jm_pod_roots *roots;
    struct jm_pod_hierarchy hierarchy;
    struct jm_container *container;
    struct jm_buffer file;
    int code;
};

/* "" if it cannot be read. It lasts until the next. */
static const char *read_path(struct reading *reading, const char *path)
{
    return jm_read_file(path, FILE_BYTES_MAX, &reading->file, NULL) < 0
               ? ""
               : jm_buffer_text(&reading->file);
}

static const char *read_cgroup(struct reading *reading, const char *controller, const char *name)
{
    char path[PATH_MAX];
    int rc = jm_path(path, sizeof path, "%s/%s%s/%s", reading->roots->cgroup,
                     reading->hierarchy.v2 ? "." : controller, reading->container->cgroup, name);
    return rc < 0 ? "" : read_path(reading, path);
}

/* With an empty `key`, the file is the number. */
static double number_in(const char *text, const char *key)
{
    uint64_t number;
    return (*key ? jm_find_number(text, key, &number) : jm_take_number(&text, &number))
               ? (double)number
               : NAN;
}

static void add_amount(struct reading *reading, struct jm_named_amounts *amounts, const char *name,
                       double amount)
{
    struct jm_named_amount *added = JM_ARRAY_PUSH(amounts->items, amounts->count);
    if (!added) {
        reading->code = -ENOMEM;
        return;
    }
    jm_copy_text(added->name, sizeof added->name, name);
    added->amount = amount;
}

/* From "8:0" to "/dev/sda", where the kernel knows the device. */
static void name_device(const struct reading *reading, const char *numbers, char *name, size_t size)
{
    char path[PATH_MAX];
    struct jm_buffer file = {0};
    jm_copy_text(name, size, numbers);
    if (jm_path(path, sizeof path, "%s/diskstats", reading->roots->proc) == 0)
        jm_read_file(path, FILE_BYTES_MAX, &file, NULL);
    for (const char *line = jm_buffer_text(&file); *line; line = jm_next_line(line)) {
        char major[12], minor[12], device[32], pair[32];
        if (sscanf(line, "%11s %11s %31s", major, minor, device) != 3)
            continue;
        snprintf(pair, sizeof pair, "%s:%s", major, minor);
        if (strcmp(pair, numbers) == 0)
            snprintf(name, size, "/dev/%s", device);
    }
    jm_buffer_free(&file);
}

/* Only the schedulers CFQ and BFQ keep this, and only in v1. */
static void read_write_time(struct reading *reading)
{
    const char *text = read_cgroup(reading, "blkio", "blkio.io_service_time_recursive");
    if (!strchr(text, ':'))
        text = read_cgroup(reading, "blkio", "blkio.bfq.io_service_time_recursive");
    for (const char *line = text; *line; line = jm_next_line(line)) {
        char numbers[24], name[48];
        int used = 0;
        if (sscanf(line, "%23[0-9:] Write%n", numbers, &used) != 1 || used == 0)
            continue;
        name_device(reading, numbers, name, sizeof name);
        add_amount(reading, &reading->container->write_seconds, name,
                   number_in(line + used, "") / 1e9);
    }
}

static void read_usage(struct reading *reading)
{
    struct jm_container *container = reading->container;
    bool v2 = reading->hierarchy.v2;
    container->cpu_seconds =
        v2 ? number_in(read_cgroup(reading, "", "cpu.stat"), "usage_usec") / 1e6
           : number_in(read_cgroup(reading, "cpuacct", "cpuacct.usage"), "") / 1e9;
    /* `cpuacct` is a link to this, which systemd makes and a bare mount lacks. */
    if (!v2 && isnan(container->cpu_seconds))
        container->cpu_seconds =
            number_in(read_cgroup(reading, "cpu,cpuacct", "cpuacct.usage"), "") / 1e9;
    container->memory_bytes = number_in(
        read_cgroup(reading, "memory", v2 ? "memory.current" : "memory.usage_in_bytes"), "");
    double active =
        container->memory_bytes - number_in(read_cgroup(reading, "memory", "memory.stat"),
                                            v2 ? "inactive_file" : "total_inactive_file");
    container->working_set_bytes = active < 0 ? 0 : active;
    if (!v2)
        read_write_time(reading);
}

static void read_pids(struct reading *reading, const char *name)
{
    struct jm_pid_list *pids = &reading->container->pids;
    const char *text = read_cgroup(reading, reading->hierarchy.folder, name);
    for (const char *line = text; *line && reading->code == 0; line = jm_next_line(line)) {
        /* One outside this pid namespace is listed as 0. */
        double pid = number_in(line, "");
        int32_t *added =
            pid > 0 && pid <= INT32_MAX ? JM_ARRAY_PUSH(pids->items, pids->count) : NULL;
        if (added)
            *added = (int32_t)pid;
    }
}

/* The file's inode tells one network namespace from another, and takes no permission to see. */
static ino_t find_network(const struct reading *reading, int32_t pid, char path[PATH_MAX])
{
    struct stat status;
    return jm_path(path, PATH_MAX, "%s/%d/net/dev", reading->roots->proc, pid) == 0 &&
                   stat(path, &status) == 0
               ? status.st_ino
               : 0;
}

/* Returns whether its pod's network has been dealt with. One on the host's has none of its own. */
static bool read_network(struct reading *reading)
{
    char path[PATH_MAX];
    const struct jm_pid_list *pids = &reading->container->pids;
    ino_t hosts = find_network(reading, 1, path);
    ino_t own = pids->count > 0 ? find_network(reading, pids->items[0], path) : 0;
    if (own == 0 || own == hosts)
        return own != 0;
    for (const char *line = read_path(reading, path); *line; line = jm_next_line(line)) {
        char name[32];
        uint64_t numbers[9];
        int used = 0;
        if (sscanf(line, " %31[^:|\n]:%n", name, &used) != 1 || used == 0 ||
            strcmp(name, "lo") == 0 || jm_starts_with(name, "veth") ||
            jm_starts_with(name, "docker"))
            continue;
        const char *at = line + used;
        if (jm_take_numbers(&at, numbers, JM_COUNT(numbers)))
            add_amount(reading, &reading->container->sent_bytes, name, (double)numbers[8]);
    }
    return true;
}

int jm_containers_read(const struct jm_pod_roots *roots, struct jm_containers *out)
{
    struct reading reading = {.roots = roots};
    *out = (struct jm_containers){0};
    reading.code = jm_containers_find(roots->cgroup, &reading.hierarchy, out);
    const char *networked = "";
    for (size_t i = 0; i < out->count && reading.code == 0; i++) {
        reading.container = &out->items[i];
        read_usage(&reading);
        read_pids(&reading, "cgroup.procs");
        /* crun puts the processes one level down. */
        read_pids(&reading, "container/cgroup.procs");
        if (strcmp(networked, out->items[i].pod_uid) != 0 && read_network(&reading))
            networked = out->items[i].pod_uid;
    }
    jm_buffer_free(&reading.file);
    if (reading.code < 0 || out->count == 0)
        return reading.code;
    jm_containers_name(roots->host, out);
    return jm_containers_find_gpus(roots, out);
}

void jm_containers_free(struct jm_containers *containers)
{
    for (size_t i = 0; i < containers->count; i++) {
        struct jm_container *container = &containers->items[i];
        free(container->cgroup);
        free(container->write_seconds.items);
        free(container->sent_bytes.items);
        free(container->pids.items);
        free(container->gpus);
    }
    free(containers->items);
    *containers = (struct jm_containers){0};
}
