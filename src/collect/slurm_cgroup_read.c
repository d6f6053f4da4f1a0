/* Reading one job. The series are those of the cgroup collectors. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/names.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/node/source.h"
#include "collect/slurm_cgroup.h"

/* v1 says "no limit" with a number near 2^63. */
#define UNLIMITED_BYTES 0x1p62

struct reader {
    const struct jm_slurm_tree *tree;
    const struct jm_slurm_cgroup *cgroup;
    double now;
    struct jm_series_set *into;
    char text[8192]; /* The file that was read last; empty if that failed. */
};

static bool read_in(struct reader *reader, const char *hierarchy, const char *file)
{
    char folder[PATH_MAX];
    reader->text[0] = '\0';
    return jm_path(folder, sizeof folder, "%s/%s/%s", reader->tree->root, hierarchy,
                   reader->cgroup->path) == 0 &&
           jm_read_text(folder, file, reader->text, sizeof reader->text, NULL) > 0;
}

/* In v1 the file's name starts with that of its controller. */
static const char *read_file(struct reader *reader, const char *file)
{
    char controller[16];
    jm_copy_text(controller, strcspn(file, ".") + 1, file);
    if (!read_in(reader, reader->cgroup->v2 ? reader->cgroup->hierarchy : controller, file) &&
        !reader->cgroup->v2 && jm_starts_with(file, "cpu"))
        read_in(reader, "cpu,cpuacct", file);
    return reader->text;
}

static double number_at(const char *text)
{
    uint64_t number;
    return jm_take_number(&text, &number) ? (double)number : NAN;
}

static double number_of(const struct reader *reader, const char *key)
{
    uint64_t number;
    return jm_find_number(reader->text, key, &number) ? (double)number : NAN;
}

/* Adds up the numbers that follow `word`, one for each device. */
static double sum_of(const struct reader *reader, const char *word)
{
    double sum = NAN;
    for (const char *at = reader->text; (at = strstr(at, word));)
        sum = jm_add_known(sum, number_at(at += strlen(word)));
    return sum;
}

/* `list` is like 0-3,8. */
static double count_cpus(const char *list)
{
    double count = NAN;
    for (char *end; *list >= '0' && *list <= '9'; list = end + (*end == ',')) {
        long first = strtol(list, &end, 10), last = *end == '-' ? strtol(end + 1, &end, 10) : first;
        if (last < first)
            return NAN;
        count = jm_add_known(count, (double)(last - first) + 1);
    }
    return count;
}

static void put(struct reader *reader, const char *key, const char *help, double value)
{
    enum jm_series_kind kind = jm_ends_with(key, "_total") ? JM_COUNTER : JM_GAUGE;
    struct jm_series *series =
        isfinite(value) ? jm_series_get(reader->into, kind, key, help) : NULL;
    if (series && kind == JM_GAUGE)
        jm_gauge_observe(&series->gauge, value, reader->now);
    else if (series)
        series->total = fmax(series->total, value);
}

static void read_cpu(struct reader *reader, struct jm_usage *usage)
{
    double throttled, quota, period;
    read_file(reader, "cpu.stat");
    if (reader->cgroup->v2) {
        usage->user_seconds = number_of(reader, "user_usec") / 1e6;
        usage->system_seconds = number_of(reader, "system_usec") / 1e6;
        throttled = number_of(reader, "throttled_usec") / 1e6;
        quota = number_at(read_file(reader, "cpu.max"));
        period = number_at(reader->text + strcspn(reader->text, " "));
    } else {
        throttled = number_of(reader, "throttled_time") / 1e9;
        /* The total is exact, and its split is sampled. */
        double total = number_at(read_file(reader, "cpuacct.usage")) / 1e9;
        read_file(reader, "cpuacct.stat");
        double user = number_of(reader, "user"), system = number_of(reader, "system");
        double scale = total >= 0 && user + system > 0 ? total / (user + system)
                                                       : 1 / (double)sysconf(_SC_CLK_TCK);
        usage->user_seconds = isnan(user) ? total : user * scale;
        usage->system_seconds = system * scale;
        quota = number_at(read_file(reader, "cpu.cfs_quota_us"));
        period = number_at(read_file(reader, "cpu.cfs_period_us"));
    }
    double cpus = count_cpus(read_file(reader, "cpuset.cpus"));
    put(reader, JM_SERIES_CPU_LIMIT, "The lesser of the quota and the cpuset.",
        fmin(cpus, quota / period));
    put(reader, JM_SERIES_THROTTLED, "Time held back by a quota, summed over CPUs.", throttled);
}

/* Returns the resident memory. */
static double read_memory(struct reader *reader, struct jm_usage *usage)
{
    bool v2 = reader->cgroup->v2;
    double used = number_at(read_file(reader, v2 ? "memory.current" : "memory.usage_in_bytes"));
    double limit = number_at(read_file(reader, v2 ? "memory.max" : "memory.limit_in_bytes"));
    put(reader, "jobmeter_cgroup_memory_used_bytes", "Memory in use, with page cache.", used);
    put(reader, JM_SERIES_MEMORY_LIMIT, "The tightest memory limit.",
        limit < UNLIMITED_BYTES ? limit : NAN);
    read_file(reader, v2 ? "memory.events" : "memory.oom_control");
    put(reader, JM_SERIES_OOM_KILLS, "Processes killed for want of memory.",
        number_of(reader, "oom_kill"));

    read_file(reader, "memory.stat");
    double inactive = number_of(reader, v2 ? "inactive_file" : "total_inactive_file");
    put(reader, "jobmeter_cgroup_memory_working_set_bytes",
        "Memory in use, less inactive page cache.", inactive > used ? 0 : used - inactive);
    usage->major_faults = number_of(reader, v2 ? "pgmajfault" : "total_pgmajfault");
    usage->minor_faults = number_of(reader, v2 ? "pgfault" : "total_pgfault") - usage->major_faults;
    return jm_add_known(number_of(reader, v2 ? "anon" : "total_rss"),
                        number_of(reader, v2 ? "file_mapped" : "total_mapped_file"));
}

static void read_io(struct reader *reader, struct jm_usage *usage)
{
    bool v2 = reader->cgroup->v2;
    read_file(reader, v2 ? "io.stat" : "blkio.throttle.io_service_bytes_recursive");
    usage->storage_read_bytes = sum_of(reader, v2 ? " rbytes=" : " Read ");
    usage->storage_written_bytes = sum_of(reader, v2 ? " wbytes=" : " Write ");
}

void jm_slurm_cgroup_read(const struct jm_slurm_tree *tree, const struct jm_slurm_cgroup *cgroup,
                          double now, struct jm_usage *usage, struct jm_profile *profile)
{
    struct reader reader = {.tree = tree, .cgroup = cgroup, .now = now, .into = &profile->node};
    struct jm_usage reading = jm_usage_unknown();
    read_cpu(&reader, &reading);
    profile->peak_rss_bytes = fmax(profile->peak_rss_bytes, read_memory(&reader, &reading));
    read_io(&reader, &reading);
    jm_usage_raise(usage, &reading);
}
