#include "job/launch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "job/env.h"
#include "job/process.h"

#define MAX_ANCESTORS 16

static void mix_variable(struct jm_launch *launch, char *const *env, const char *name)
{
    const char *value = jm_env_text(env, name);
    launch->key = jm_hash_text(value ? value : "", launch->key);
}

static void mix_process(struct jm_launch *launch, int32_t pid)
{
    struct jm_process_id id = {.pid = pid};
    jm_process_find(pid, &id);
    launch->key = jm_hash(&id, sizeof id, launch->key);
}

static void name_from(struct jm_launch *launch, char *const *env, const char *variable)
{
    const char *value = jm_env_text(env, variable);
    if (value && !launch->name[0])
        jm_copy_text(launch->name, sizeof launch->name, value);
    mix_variable(launch, env, variable);
}

static int nodes_for(struct jm_place place, char *const *env, const char *local_size)
{
    int32_t local = jm_env_number(env, local_size);
    return local > 0 && place.size > 0 ? 1 + (place.size - 1) / local : 0;
}

/* Hydra sets no id, but its proxy on each node is told the one address of mpiexec. Returns the
 * proxy's pid, or 0. */
static int32_t find_hydra_proxy(const char *proc, char *address, size_t size)
{
    struct jm_process_id id = jm_process_self();
    for (int depth = 0; depth < MAX_ANCESTORS && id.parent_pid > 0; depth++) {
        char name[32], words[4096];
        snprintf(name, sizeof name, "%d/cmdline", id.parent_pid);
        int length = jm_read_text(proc, name, words, sizeof words, NULL);
        const char *end = words + (length > 0 && strstr(words, "pmi_proxy") ? length : 0);
        for (const char *word = words; word < end; word += strlen(word) + 1) {
            const char *value = word + strlen(word) + 1;
            if (value < end && strcmp(word, "--control-port") == 0) {
                jm_copy_text(address, size, value);
                return id.parent_pid;
            }
        }
        if (jm_process_find(id.parent_pid, &id) < 0)
            break;
    }
    return 0;
}

static void find_pmi(struct jm_launch *launch, struct jm_place place, char *const *env,
                     const char *proc)
{
    char address[200] = "";
    launch->node_count = nodes_for(place, env, "MPI_LOCALNRANKS");
    /* Intel MPI exports an id of its own. */
    const char *exported = jm_env_text(env, "I_MPI_HYDRA_UUID");
    int32_t proxy = exported ? 0 : find_hydra_proxy(proc, address, sizeof address);
    if (proxy) {
        for (char *colon; (colon = strchr(address, ':'));)
            *colon = '-';
        snprintf(launch->name, sizeof launch->name, "mpiexec-%s", address);
        launch->key = jm_hash_text(address, launch->key);
        if (launch->node_count == 1)
            mix_process(launch, proxy);
        return;
    }
    name_from(launch, env, "I_MPI_HYDRA_UUID");
    name_from(launch, env, "PMI_JOBID");
    name_from(launch, env, "PMI_KVSNAME");
    /* srun and Flux speak PMI too. */
    mix_variable(launch, env, "FLUX_JOB_ID");
    if (!launch->name[0])
        mix_variable(launch, env, "SLURM_STEP_ID");
}

static void find_torchrun(struct jm_launch *launch, struct jm_place place, char *const *env)
{
    const char *id = jm_env_text(env, "TORCHELASTIC_RUN_ID");
    if (id && strcmp(id, "none") != 0) {
        name_from(launch, env, "TORCHELASTIC_RUN_ID");
        launch->named_by_user = true;
    } else if (jm_env_text(env, "MASTER_ADDR") && jm_env_text(env, "MASTER_PORT")) {
        snprintf(launch->name, sizeof launch->name, "torchrun-%.200s-%.8s",
                 jm_env_text(env, "MASTER_ADDR"), jm_env_text(env, "MASTER_PORT"));
    }
    mix_variable(launch, env, "MASTER_PORT");
    mix_variable(launch, env, "TORCHELASTIC_RESTART_COUNT");
    launch->restarts = jm_env_number(env, "TORCHELASTIC_RESTART_COUNT");
    launch->node_count = nodes_for(place, env, "LOCAL_WORLD_SIZE");
    /* Its error files lie in one folder made for this start: DIR/attempt_N/LOCAL_RANK/error.json.
     */
    const char *errors = jm_env_text(env, "TORCHELASTIC_ERROR_FILE");
    const char *attempt = errors ? strstr(errors, "/attempt_") : NULL;
    if (attempt && launch->node_count == 1)
        launch->key = jm_hash(errors, (size_t)(attempt - errors), launch->key);
}

struct jm_launch jm_launch_find(struct jm_place place, char *const *env, const char *proc)
{
    struct jm_launch launch = {.key = (uint64_t)place.launcher};
    switch (place.launcher) {
    case JM_LAUNCHER_SLURM:
        mix_variable(&launch, env, "SLURM_STEP_ID");
        launch.node_count = jm_env_number(env, "SLURM_STEP_NUM_NODES");
        break;
    case JM_LAUNCHER_FLUX:
        mix_variable(&launch, env, "FLUX_JOB_ID");
        launch.node_count = jm_env_number(env, "FLUX_JOB_NNODES");
        break;
    case JM_LAUNCHER_PMI:
        find_pmi(&launch, place, env, proc);
        break;
    case JM_LAUNCHER_PALS:
        name_from(&launch, env, "PALS_APID");
        launch.node_count = nodes_for(place, env, "PALS_LOCAL_SIZE");
        break;
    case JM_LAUNCHER_JSRUN:
    case JM_LAUNCHER_OPEN_MPI:
        name_from(&launch, env, "PMIX_NAMESPACE");
        name_from(&launch, env, "OMPI_MCA_ess_base_jobid");
        /* The namespace has 16 bits of chance in it; this key has 128. */
        mix_variable(&launch, env, "OMPI_MCA_orte_precondition_transports");
        launch.node_count = nodes_for(place, env, "OMPI_COMM_WORLD_LOCAL_SIZE");
        break;
    case JM_LAUNCHER_TORCHRUN:
        find_torchrun(&launch, place, env);
        break;
    default:
        break;
    }
    if (launch.node_count < 0)
        launch.node_count = 0;
    return launch;
}
