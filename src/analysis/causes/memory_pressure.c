/* A job that waited for its own pages to come back, from swap or from files that the kernel had
 * dropped. The node's figures alone may be another job's, and major faults alone may be a file that
 * is read for the first time, so it takes both. */
#include <math.h>

#include "analysis/causes.h"

#define SWAP_IN "jobmeter_node_swap_in_bytes_total"
#define STALLS "jobmeter_node_pressure_waiting_seconds_total{resource=\"memory\"}"

#define MIN_FAULTS 100.0
#define PAGE_BYTES 4096.0
/* No disk takes longer over a page. */
#define MAX_FAULT_SECONDS 0.02
/* Without the kernel's count of stalls, at least this share of the faults must be from swap. */
#define MIN_SWAPPED_SHARE 0.5

static double lost_in(const struct jm_case *c, const struct jm_job_part *part)
{
    double faults = part->usage.major_faults, ranks = fmax(1, (double)part->ranks.sum.count);
    if (!(faults >= MIN_FAULTS))
        return 0;
    const double *time = part->ranks.sum.time.seconds;
    /* Compressed swap and the search for pages to drop take the kernel's CPU time instead. */
    double own = (time[JM_USE_IO] + fmax(part->usage.system_seconds, 0)) / ranks;
    if (!isnan(jm_case_total(c, STALLS)))
        return fmin(fmin(jm_part_increase(part, STALLS), own), faults * MAX_FAULT_SECONDS);
    bool swapped = jm_part_increase(part, SWAP_IN) >= MIN_SWAPPED_SHARE * faults * PAGE_BYTES;
    return swapped ? fmin(time[JM_USE_IO] / ranks, faults * MAX_FAULT_SECONDS) : 0;
}

static void add(const struct jm_job_part *part, double lost, struct jm_findings *out)
{
    struct jm_finding *finding =
        jm_findings_add(out, JM_CAUSE_MEMORY_PRESSURE, JM_SCOPE_HOST, lost);
    const char *host = part->host ? part->host : "its node";
    double swapped = jm_part_increase(part, SWAP_IN), stalled = jm_part_increase(part, STALLS);
    jm_finding_set_host(finding, part->host);
    finding->start_time = part->start_time;
    finding->end_time = part->end_time;
    jm_buffer_printf(&finding->title, "The job %s on %s",
                     swapped > 0 ? "was swapping" : "was short of memory", host);
    jm_buffer_printf(&finding->evidence, "Its processes on %s waited for %s pages", host,
                     jm_amount(part->usage.major_faults).text);
    if (swapped > 0)
        jm_buffer_printf(&finding->evidence, ", and the node read %s back from swap",
                         jm_bytes(swapped).text);
    jm_buffer_add_char(&finding->evidence, '.');
    if (stalled > 0)
        jm_buffer_printf(&finding->evidence, " Tasks there stalled for memory for %s of the time.",
                         jm_percent(fmin(1, stalled / (part->end_time - part->start_time))).text);
    double room = fmin(part->allotted.memory_bytes, part->machine.memory_bytes);
    if (part->peak_rss_bytes > 0 && room > 0)
        jm_buffer_printf(&finding->evidence, " They peaked at %s of %s.",
                         jm_bytes(part->peak_rss_bytes).text, jm_bytes(room).text);
    jm_buffer_add(&finding->advice,
                  part->peak_rss_bytes < room / 2
                      ? "Find what else holds that node's memory, or ask for a node of your own."
                      : "Ask for more memory, or run fewer ranks on each node.");
    finding->details = json_object_new_object();
    jm_json_put_seconds(finding->details, "memory_share",
                        part->peak_rss_bytes > 0 && room > 0 ? part->peak_rss_bytes / room : NAN);
    jm_finding_add_series(finding, "jobmeter_page_faults_total");
    jm_finding_add_series(finding, swapped > 0 ? SWAP_IN : JM_SERIES_RSS);
}

void jm_find_memory_pressure(const struct jm_case *c, struct jm_findings *out)
{
    /* The ranks of a launch wait for the slowest, so its worst node sets the price. */
    for (size_t i = 0; i < c->job->launch_count; i++) {
        const struct jm_job_launch *launch = c->job->launches[i];
        const struct jm_job_part *worst = NULL;
        double most = 0;
        for (size_t j = 0; j < launch->part_count; j++) {
            double lost = lost_in(c, &launch->parts[j]);
            if (lost > most) {
                most = lost;
                worst = &launch->parts[j];
            }
        }
        if (worst && jm_is_costly(most, launch->end_time - launch->start_time))
            add(worst, most, out);
    }
}
