/* Cores that a scheduler set aside for the job, and that it left idle. A cgroup's quota is only a
 * ceiling: what a job leaves of it is there for others. */
#include <math.h>

#include "analysis/causes.h"

#define MAX_USED_SHARE 0.6
#define MIN_IDLE_CORES 0.9
#define SHORTEST_SECONDS 2.0
/* A running job may still be starting up. */
#define SHORTEST_LIVE_SECONDS 5.0

struct use {
    double start_time, end_time;
    double cpu_seconds; /* Used, or asked for and not given. */
    bool granted, whole;
    double threads_per_core;
};

/* The latest attempt, which is the one whose allotment the job has. */
static struct use use_of(const struct jm_job *job)
{
    struct use use = {NAN, NAN, 0, true, true, 1};
    for (size_t i = 0; i < job->part_count; i++) {
        const struct jm_job_part *part = &job->parts[i];
        const struct jm_job_launch *launch = part->launch;
        if (launch->attempt != job->attempt_count - 1)
            continue;
        use.start_time = fmin(use.start_time, part->start_time);
        use.end_time = fmax(use.end_time, part->end_time);
        use.cpu_seconds += part->usage.user_seconds + fmax(part->usage.system_seconds, 0) +
                           fmax(part->usage.cpu_wait_seconds, 0);
        use.threads_per_core = fmax(use.threads_per_core, part->threads_per_core);
        use.granted &= part->cpus_granted;
        use.whole &= !part->silent && !launch->out_of_sight && launch->measured > 0 &&
                     launch->measured == launch->size;
    }
    return use;
}

/* Between its launches, a batch script may run programs that were not measured. */
static double measured_seconds(const struct jm_job *job, struct use use)
{
    double seconds = 0;
    for (size_t i = 0; i < job->launch_count; i++)
        if (job->launches[i]->attempt == job->attempt_count - 1)
            seconds += job->launches[i]->end_time - job->launches[i]->start_time;
    return fmin(seconds, use.end_time - use.start_time);
}

void jm_find_cpu_underused(const struct jm_case *c, struct jm_findings *out)
{
    struct use use = use_of(c->job);
    double seconds = measured_seconds(c->job, use);
    double allotted = c->job->allotted.cpus / use.threads_per_core;
    double used = use.cpu_seconds / seconds;
    /* Cores come with GPUs, and are not what such a job is there for. */
    if (!use.granted || !use.whole || c->gpus || c->job->allotted.gpus > 0 || !(allotted >= 2) ||
        !(seconds >= (c->running ? SHORTEST_LIVE_SECONDS : SHORTEST_SECONDS)) ||
        !(used <= MAX_USED_SHARE * allotted) || allotted - used < MIN_IDLE_CORES)
        return;
    struct jm_finding *finding =
        jm_findings_add(out, JM_CAUSE_CPU_UNDERUSED, JM_SCOPE_JOB, seconds * (1 - used / allotted));
    double enough = fmax(1, ceil(used - 0.1));
    finding->start_time = use.start_time;
    finding->end_time = use.end_time;
    jm_finding_add_series(finding, "jobmeter_cpu_seconds_total");
    jm_buffer_printf(&finding->title, "%s of the %s allotted cores stood idle",
                     jm_amount(round(allotted - used)).text, jm_rough(allotted).text);
    jm_buffer_printf(&finding->evidence,
                     "The job had work for %s of its %s cores on average. With all of them busy, "
                     "that work would take %s, not %s.",
                     jm_rough(used).text, jm_rough(allotted).text,
                     jm_duration(use.cpu_seconds / allotted).text, jm_duration(seconds).text);
    jm_buffer_printf(&finding->advice, "Run more threads or ranks, or ask for %.0f core%s in all.",
                     enough, jm_plural(enough));
}
