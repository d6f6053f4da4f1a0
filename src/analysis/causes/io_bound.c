/* A job that waited for its files: because it moves or syncs much data, or because another process
 * had the disk. */
#include <math.h>

#include "analysis/causes/files.h"

/* Starting from a cold cache takes this long at most, and pages libraries in by about this much. */
#define MAX_LOADING_SECONDS 60.0
#define BYTES_PER_FAULT 262144.0
#define MIN_NEIGHBOUR_BYTES_PER_SECOND 5e6

/* Without the wrapper, only bytes that went to or from a disk are known to be a file's. */
static double untimed_seconds(const struct jm_file_cost *cost)
{
    const struct jm_usage *usage = &cost->rank->usage;
    double bytes = fmax(usage->storage_read_bytes, 0) + fmax(usage->storage_written_bytes, 0);
    return fmin(cost->kernel_seconds,
                bytes / JM_CACHE_BYTES_PER_SECOND + JM_KERNEL_SHARE_OF_WAITS * cost->seconds);
}

static bool only_loaded_itself(const struct jm_usage *usage, double seconds)
{
    return seconds < MAX_LOADING_SECONDS &&
           usage->storage_read_bytes > usage->storage_written_bytes &&
           usage->major_faults * BYTES_PER_FAULT >= usage->storage_read_bytes / 2;
}

static void explain_by_calls(const struct jm_mount_io *top, struct jm_finding *finding)
{
    enum jm_io_work most = JM_IO_READING;
    for (enum jm_io_work work = most; work < JM_IO_WORK_COUNT; work++)
        most = top->all[work].seconds > top->all[most].seconds ? work : most;
    static const char *const doings[] = {"Reading from", "Writing to", "Syncing files on",
                                         "Opening and finding files on"};
    static const char *const advice[] = {
        "Read less, read ahead while computing, or copy the input to a local disk first.",
        "Write less or less often, write in the background, or use a faster file system.",
        "Call fsync less often: once for each file that must survive a crash is enough.",
        "Keep files open, use fewer of them, or work on a local disk."};
    const struct jm_io_amounts *amounts = &top->all[most];
    jm_buffer_printf(&finding->title, "%s ", doings[most]);
    jm_add_file_system(&finding->title, top);
    jm_buffer_printf(&finding->evidence, " %s took %s in all, in %s call%s",
                     jm_buffer_text(&finding->title), jm_duration(amounts->seconds).text,
                     jm_amount(amounts->calls).text, jm_plural(amounts->calls));
    jm_buffer_add(&finding->title, " held the job up");
    if (amounts->bytes > 0)
        jm_buffer_printf(&finding->evidence, ": %s at %s/s.", jm_bytes(amounts->bytes).text,
                         jm_bytes(amounts->bytes / amounts->seconds).text);
    else
        jm_buffer_printf(&finding->evidence, " of %s each.",
                         jm_duration(amounts->seconds / amounts->calls).text);
    jm_buffer_add(&finding->advice, advice[most]);
    jm_finding_add_series(finding, JM_SERIES_IO_SECONDS);
    jm_finding_add_series(finding, JM_SERIES_IO_BYTES);
}

static void explain_by_totals(const struct jm_usage *usage, bool was_wrapped,
                              struct jm_finding *finding)
{
    jm_buffer_add(&finding->title, "The job waited for storage");
    if (usage->storage_read_bytes + usage->storage_written_bytes > 0)
        jm_buffer_printf(&finding->evidence, " In all, %s came from storage and %s went to it.",
                         jm_bytes(usage->storage_read_bytes).text,
                         jm_bytes(usage->storage_written_bytes).text);
    jm_buffer_add(&finding->advice, "Read, write or sync less, overlap that with computing, or use "
                                    "a faster file system.");
    if (!was_wrapped)
        jm_buffer_add(&finding->advice, " jobmeter run -e io shows which calls took the time.");
    jm_finding_add_series(finding, usage->storage_read_bytes > usage->storage_written_bytes
                                       ? "jobmeter_storage_read_bytes_total"
                                       : "jobmeter_storage_written_bytes_total");
}

static void blame_neighbour(const struct jm_job_part *part, struct jm_finding *finding)
{
    const struct jm_neighbour *top = &part->neighbours[JM_RESOURCE_DISK];
    double own = fmax(part->crowding.own_disk_bytes, 0);
    if (top->pid <= 0 || !(top->amount >= own) ||
        !(top->amount >= MIN_NEIGHBOUR_BYTES_PER_SECOND * part->crowding.disk_watched_seconds) ||
        !(top->amount > 0))
        return;
    finding->scope = JM_SCOPE_HOST;
    finding->lost_seconds *= top->amount / (top->amount + own);
    jm_finding_set_host(finding, part->host);
    jm_finding_set_process(finding, top->pid, top->name);
    jm_buffer_truncate(&finding->title, 0);
    jm_buffer_printf(&finding->title, "%s (pid %d) took the disk on %s", top->name, top->pid,
                     part->host ? part->host : "its host");
    jm_buffer_printf(&finding->evidence,
                     " While it waited, pid %d (%s) moved %s to and from storage, and the job %s.",
                     top->pid, top->name, jm_bytes(top->amount).text, jm_bytes(own).text);
    jm_buffer_truncate(&finding->advice, 0);
    jm_buffer_add(&finding->advice, "Stop that process, lower its priority with ionice, or put "
                                    "the job's files on another disk.");
}

void jm_find_io_bound(const struct jm_case *c, struct jm_findings *out)
{
    struct jm_file_cost cost = jm_file_cost(c);
    if (!cost.rank)
        return;
    double timed = jm_io_seconds(&c->job->series);
    double seconds = cost.seconds + (timed > 0 ? 0 : untimed_seconds(&cost));
    bool by_calls = timed >= seconds / 2;
    if (!jm_file_loss_matters(c, &cost, seconds) || only_loaded_itself(&c->job->usage, seconds))
        return;
    struct jm_file_systems systems;
    out->failed |= jm_file_systems_find(&c->job->series, &systems) < 0;
    struct jm_finding *finding = jm_add_file_finding(&cost, JM_CAUSE_IO_BOUND, seconds, out);
    jm_buffer_printf(&finding->evidence, " spent %s on files, %s of the time.",
                     jm_duration(seconds).text,
                     jm_percent(fmin(seconds / c->wall_seconds, 1)).text);
    if (by_calls && systems.count > 0 && !out->failed)
        explain_by_calls(&systems.items[0], finding);
    else
        explain_by_totals(&c->job->usage, timed > 0, finding);
    blame_neighbour(cost.part, finding);
    jm_file_systems_free(&systems);
}
