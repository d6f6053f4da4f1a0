#include "job/scheduler.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "job/env.h"

#define BYTES_PER_MIB 1048576.0

/* The names of each scheduler's variables; NULL where it has none. */
struct scheduler {
    const char *name, *id, *partition, *cluster, *cpus, *gpus;
};

/* Flux follows Slurm, PBS and LSF: inside another scheduler's job, its own jobs are steps of that
 * one. */
static const struct scheduler schedulers[] = {
    {"slurm", "SLURM_JOB_ID", "SLURM_JOB_PARTITION", "SLURM_CLUSTER_NAME", "SLURM_CPUS_ON_NODE",
     "SLURM_GPUS_ON_NODE"},
    {"pbs", "PBS_JOBID", "PBS_QUEUE", NULL, "NCPUS", NULL},
    {"lsf", "LSB_JOBID", "LSB_QUEUE", NULL, NULL, NULL},
    {"flux", "FLUX_JOB_ID", NULL, NULL, NULL, NULL},
    /* A pod is not told its job; deploy/kubernetes sets this and the count of restarts. */
    {"kubernetes", "JOBMETER_KUBERNETES_JOB", NULL, NULL, NULL, NULL},
};

static const char *text_of(char *const *env, const char *variable)
{
    return variable ? jm_env_text(env, variable) : NULL;
}

static double amount_of(char *const *env, const char *variable)
{
    int32_t number = variable ? jm_env_number(env, variable) : 0;
    return number > 0 ? number : 0;
}

static int find_slurm_details(char *const *env, struct jm_identity *identity)
{
    double mib = amount_of(env, "SLURM_MEM_PER_NODE");
    if (mib == 0)
        mib = amount_of(env, "SLURM_MEM_PER_CPU") * identity->allotted_cpus;
    identity->allotted_memory_bytes = mib * BYTES_PER_MIB;
    /* Under mpirun, remote ranks inherit a step that is only its daemons'. */
    if (identity->place.launcher != JM_LAUNCHER_SLURM &&
        jm_env_number(env, "SLURM_STEP_NUM_TASKS") != identity->place.size)
        return 0;
    return jm_set_text(&identity->step, jm_env_text(env, "SLURM_STEP_ID"));
}

static const struct scheduler *find_scheduler(char *const *env)
{
    for (size_t i = 0; i < JM_COUNT(schedulers); i++)
        if (jm_env_text(env, schedulers[i].id))
            return &schedulers[i];
    return NULL;
}

void jm_scheduler_job_id(char *const *env, char id[JM_SCHEDULER_ID_SIZE])
{
    const struct scheduler *found = find_scheduler(env);
    /* Array tasks have ids of their own, except under LSF, where 0 means no array. */
    if (found && strcmp(found->name, "lsf") == 0 && jm_env_number(env, "LSB_JOBINDEX") > 0)
        snprintf(id, JM_SCHEDULER_ID_SIZE, "%s[%d]", jm_env_text(env, found->id),
                 jm_env_number(env, "LSB_JOBINDEX"));
    else
        jm_copy_text(id, JM_SCHEDULER_ID_SIZE, found ? jm_env_text(env, found->id) : "");
}

int jm_scheduler_find(char *const *env, struct jm_identity *identity, struct jm_buffer *job_id)
{
    const struct scheduler *found = find_scheduler(env);
    if (!found)
        return 0;
    char id[JM_SCHEDULER_ID_SIZE];
    jm_scheduler_job_id(env, id);
    jm_buffer_add(job_id, id);
    identity->allotted_cpus = amount_of(env, found->cpus);
    identity->allotted_gpus = amount_of(env, found->gpus);
    if (job_id->failed || jm_set_text(&identity->scheduler, found->name) < 0 ||
        jm_set_text(&identity->scheduler_id, job_id->data) < 0 ||
        jm_set_text(&identity->partition, text_of(env, found->partition)) < 0 ||
        jm_set_text(&identity->cluster, text_of(env, found->cluster)) < 0)
        return -ENOMEM;
    return strcmp(found->name, "slurm") == 0 ? find_slurm_details(env, identity) : 0;
}

int jm_scheduler_restarts(char *const *env)
{
    if (amount_of(env, "JOBMETER_KUBERNETES_RESTARTS") > 0)
        return (int)amount_of(env, "JOBMETER_KUBERNETES_RESTARTS");
    /* LSF only says that there was one. */
    return jm_env_text(env, "LSB_RESTART") ? 1 : (int)amount_of(env, "SLURM_RESTART_COUNT");
}
