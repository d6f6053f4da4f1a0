/* Time that went to the number of requests, not to their bytes: tiny reads and writes, or a great
 * many small files. */
#include <math.h>

#include "analysis/causes/files.h"

#define MIN_REQUESTS 200
/* The mean size up to which writes are tiny, and files small. */
#define TINY_BYTES 1024.0
#define SMALL_FILE_BYTES 131072.0
/* Bytes that are overwritten while in the cache go to storage only once. */
#define MIN_STORED_SHARE 0.125
/* No call that the kernel's cache serves takes longer. */
#define MAX_CACHED_CALL_SECONDS 3e-6

#define BUFFER_ADVICE                                                                            \
    "Gather the data and move 64 kB or more at a time: use buffered streams, enlarge them with " \
    "setvbuf, and do not flush or sync after each line."

/* The seconds that larger requests and files would have saved. */
struct waste {
    double reading, writing, syncing, opening;
};

/* However fast the memory, a call costs more than copying TINY_BYTES. */
static double beyond_copying(struct jm_io_amounts amounts)
{
    if (amounts.calls < MIN_REQUESTS)
        return 0;
    double copying = fmin(amounts.bytes / JM_CACHE_BYTES_PER_SECOND,
                          amounts.seconds * amounts.bytes / amounts.calls / TINY_BYTES);
    return fmax(amounts.seconds - copying, 0);
}

static struct waste waste_on(const struct jm_mount_io *system)
{
    const struct jm_io_amounts *all = system->all, *small = system->small;
    struct waste waste = {.reading = beyond_copying(small[JM_IO_READING]),
                          .writing = beyond_copying(small[JM_IO_WRITING])};
    if (all[JM_IO_SYNCING].calls >= MIN_REQUESTS &&
        all[JM_IO_WRITING].bytes <= TINY_BYTES * all[JM_IO_SYNCING].calls)
        waste.syncing = all[JM_IO_SYNCING].seconds;
    if (system->opens >= MIN_REQUESTS &&
        all[JM_IO_READING].bytes + all[JM_IO_WRITING].bytes <= SMALL_FILE_BYTES * system->opens)
        waste.opening = all[JM_IO_METADATA].seconds;
    return waste;
}

static double total_of(struct waste waste)
{
    return waste.reading + waste.writing + waste.syncing + waste.opening;
}

static void explain(const struct jm_mount_io *system, struct jm_finding *finding)
{
    struct waste waste = waste_on(system);
    bool of_files = waste.opening > total_of(waste) / 3;
    bool reads = waste.reading > waste.writing + waste.syncing;
    enum jm_io_work work = reads ? JM_IO_READING : JM_IO_WRITING;
    const struct jm_io_amounts *all = system->all, *small = &system->small[work];
    struct jm_buffer *text = &finding->evidence;
    if (of_files) {
        jm_buffer_printf(text, " opened %s files on ", jm_amount(system->opens).text);
        jm_add_file_system(text, system);
        jm_buffer_printf(
            text, " and moved %s of each on average.",
            jm_bytes((all[JM_IO_READING].bytes + all[JM_IO_WRITING].bytes) / system->opens).text);
    } else {
        jm_buffer_printf(text, " made %s %s of %s on average %s ", jm_amount(small->calls).text,
                         reads ? "reads" : "writes", jm_bytes(small->bytes / small->calls).text,
                         reads ? "from" : "to");
        jm_add_file_system(text, system);
        if (waste.syncing > 0)
            jm_buffer_printf(text, ", and synced %s times",
                             jm_amount(all[JM_IO_SYNCING].calls).text);
        jm_buffer_add_char(text, '.');
    }
    jm_buffer_printf(text, " That took %s of the %s of I/O there.",
                     jm_duration(total_of(waste)).text, jm_duration(system->seconds).text);
    jm_buffer_printf(&finding->title, "Many small %s on ",
                     of_files ? "files" : (reads ? "reads" : "writes"));
    jm_add_file_system(&finding->title, system);
    jm_buffer_add(&finding->advice, of_files
                                        ? "Keep files open, or pack them into a few large ones, "
                                          "such as tar, HDF5 or SquashFS."
                                        : BUFFER_ADVICE);
    jm_finding_add_series(finding, of_files ? JM_SERIES_IO_CALLS : JM_SERIES_IO_SMALL_CALLS);
}

static void judge_calls(const struct jm_case *c, const struct jm_file_cost *cost,
                        const struct jm_file_systems *systems, struct jm_findings *out)
{
    const struct jm_mount_io *worst = systems->items;
    double wasted = 0, timed = 0;
    for (size_t i = 0; i < systems->count; i++) {
        double seconds = total_of(waste_on(&systems->items[i]));
        worst = seconds > total_of(waste_on(worst)) ? &systems->items[i] : worst;
        wasted += seconds;
        timed += systems->items[i].seconds;
    }
    /* The calls' seconds add up over ranks and threads, so only their shares carry over. */
    double lost = wasted > 0 ? fmin(wasted, cost->seconds * wasted / timed) : 0;
    if (jm_file_loss_matters(c, cost, lost))
        explain(worst, jm_add_file_finding(cost, JM_CAUSE_SMALL_IO, lost, out));
}

/* The kernel counts calls on pipes and sockets too, so writes are a file's only if their bytes
 * went to storage. Reads from its cache cannot be told apart at all. */
static void judge_totals(const struct jm_case *c, const struct jm_file_cost *cost,
                         struct jm_findings *out)
{
    const struct jm_usage *usage = &cost->rank->usage;
    double writes =
        usage->written_bytes <= TINY_BYTES * usage->write_calls ? usage->write_calls : 0;
    double reads = usage->read_bytes <= TINY_BYTES * usage->read_calls ? usage->read_calls : 0;
    bool stored = usage->storage_written_bytes >= usage->written_bytes * MIN_STORED_SHARE &&
                  usage->storage_written_bytes > usage->storage_read_bytes;
    double lost = cost->seconds +
                  fmin(cost->kernel_seconds,
                       writes * MAX_CACHED_CALL_SECONDS + JM_KERNEL_SHARE_OF_WAITS * cost->seconds);
    if (writes >= MIN_REQUESTS && stored && jm_file_loss_matters(c, cost, lost)) {
        struct jm_finding *finding = jm_add_file_finding(cost, JM_CAUSE_SMALL_IO, lost, out);
        jm_buffer_add(&finding->title, "Many small writes");
        jm_buffer_printf(&finding->evidence,
                         " made %s writes%s of %s on average, and spent %s on them in the kernel.",
                         jm_amount(writes).text,
                         cost->part->launch->size > 1 && !cost->stands_out ? " each," : "",
                         jm_bytes(usage->written_bytes / writes).text, jm_duration(lost).text);
        jm_buffer_add(&finding->advice, BUFFER_ADVICE " jobmeter run -e io names the file system.");
        jm_finding_add_series(finding, "jobmeter_write_calls_total");
    } else if (jm_is_beyond_noise(
                   fmin(cost->kernel_seconds, (reads + writes) * MAX_CACHED_CALL_SECONDS),
                   c->wall_seconds)) {
        jm_findings_add_unchecked(out, "small file I/O",
                                  "its many small reads or writes may be on pipes; run with -e io");
    }
}

void jm_find_small_io(const struct jm_case *c, struct jm_findings *out)
{
    struct jm_file_cost cost = jm_file_cost(c);
    if (!cost.rank || !jm_file_loss_matters(c, &cost, cost.seconds + cost.kernel_seconds))
        return;
    struct jm_file_systems systems;
    if (jm_file_systems_find(&c->job->series, &systems) < 0)
        out->failed = true;
    else if (systems.count > 0)
        judge_calls(c, &cost, &systems, out);
    else
        judge_totals(c, &cost, out);
    jm_file_systems_free(&systems);
}
