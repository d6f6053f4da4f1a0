/* A cgroup's quota held the job back. */
#include <math.h>

#include "analysis/causes.h"
#include "analysis/names.h"

#define PERIODS "jobmeter_cgroup_cpu_periods_total"
#define THROTTLED_PERIODS "jobmeter_cgroup_cpu_throttled_periods_total"

/* Others in the cgroup used the quota up, if the job used less than this share of it. */
#define OWN_SHARE 0.25
/* Less waiting than this share of the throttled time was for other processes. */
#define COUNTED_SHARE 0.8

static double cpu_of(const struct jm_job_part *part)
{
    return fmax(jm_add_known(part->usage.user_seconds, part->usage.system_seconds), 0);
}

/* The kernel sums throttled time over CPUs, so it is divided by the number that had work. */
static double cost_of(const struct jm_job_part *part)
{
    double throttled = jm_part_increase(part, JM_SERIES_THROTTLED), cpu = cpu_of(part);
    if (!(throttled > 0))
        return 0;
    double seconds = part->end_time - part->start_time, waiting = 0, active = 0;
    for (size_t i = 0; i < part->ranks.each_count; i++) {
        struct jm_activity activity = part->ranks.each[i].activity;
        waiting = fmax(waiting, activity.waiting);
        active = fmax(active, activity.running + activity.waiting);
    }
    double share = throttled / (cpu + throttled), lost = fmin(throttled, seconds * share);
    /* Some kernels count a throttled task as waiting, which shows when it had no work. */
    if (part->usage.cpu_wait_seconds >= COUNTED_SHARE * throttled && active >= seconds / 4)
        lost = fmin(lost, active * share);
    return cpu >= OWN_SHARE * fmax(part->allotted.cpus, 0) * lost ? lost : fmin(lost, waiting);
}

static void report(const struct jm_job_part *part, size_t hosts, struct jm_findings *out)
{
    double lost = cost_of(part), seconds = part->end_time - part->start_time;
    double periods = jm_part_increase(part, PERIODS), wanted = cpu_of(part) / (seconds - lost);
    struct jm_finding *finding = jm_findings_add(out, JM_CAUSE_CPU_THROTTLED,
                                                 hosts > 1 ? JM_SCOPE_JOB : JM_SCOPE_HOST, lost);
    jm_finding_set_host(finding, hosts > 1 ? NULL : part->host);
    finding->start_time = part->start_time;
    finding->end_time = part->end_time;
    jm_finding_add_series(finding, JM_SERIES_THROTTLED);
    jm_buffer_add(&finding->title, "The job ran into its CPU limit");
    struct jm_buffer *text = &finding->evidence;
    jm_buffer_printf(text, "On %s, its cgroup's quota", part->host ? part->host : "its host");
    if (part->allotted.cpus > 0)
        jm_buffer_printf(text, " of %s core%s", jm_rough(part->allotted.cpus).text,
                         jm_plural(part->allotted.cpus));
    jm_buffer_printf(text, " stopped it for %s of CPU time, beside %s that it got",
                     jm_duration(jm_part_increase(part, JM_SERIES_THROTTLED)).text,
                     jm_duration(cpu_of(part)).text);
    if (periods > 0)
        jm_buffer_printf(text, ", in %s of the periods",
                         jm_percent(jm_part_increase(part, THROTTLED_PERIODS) / periods).text);
    jm_buffer_add_char(text, '.');
    if (hosts > 1)
        jm_buffer_printf(text, " So it was on %zu hosts.", hosts);
    jm_buffer_add(&finding->advice, "Raise the limit (cpu.max, docker --cpus, limits.cpu)");
    double cores = ceil(wanted - 0.1);
    if (isfinite(cores) && cores > part->allotted.cpus)
        jm_buffer_printf(&finding->advice, " to %.0f core%s", cores, jm_plural(cores));
    jm_buffer_add(&finding->advice, ", or run fewer threads.");
}

void jm_find_cpu_throttled(const struct jm_case *c, struct jm_findings *out)
{
    for (size_t i = 0; i < c->job->launch_count; i++) {
        const struct jm_job_launch *launch = c->job->launches[i];
        const struct jm_job_part *worst = NULL;
        size_t hosts = 0;
        for (size_t k = 0; k < launch->part_count; k++) {
            const struct jm_job_part *part = &launch->parts[k];
            if (!jm_is_costly(cost_of(part), launch->end_time - launch->start_time))
                continue;
            if (hosts++ == 0 || cost_of(part) > cost_of(worst))
                worst = part;
        }
        if (worst)
            report(worst, hosts, out);
    }
}
