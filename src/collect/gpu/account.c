#include "collect/gpu/account.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "collect/gpu/emit.h"
#include "collect/gpu/hindrance.h"
#include "collect/gpu/reader.h"
#include "metrics/profile.h"

/* Later ones are counted, but their times are not kept. */
#define TIMED_XIDS_MAX 32
/* Below this its clock tells nothing of what it can do. */
#define BUSY_SHARE 0.5

struct holding {
    bool held;
    double unused_seconds;
    struct jm_gpu_hindrance hindrance;
};

struct jm_gpu_account {
    char *host;
    struct jm_gpu_allotment allotment;
    bool in_namespace;
    /* The job's processes now, and then those of the call before: a sample is a little old. */
    struct jm_pid_list pids;
    size_t present_count;
    struct jm_pid_list claimed; /* The job's on a GPU in the sample before. */
    size_t xid_count;
    struct holding holdings[JM_GPUS_MAX]; /* By place in the sample. */
};

/* What is on one GPU, by whose it is. */
struct tenants {
    size_t count[3];
    double memory[3], use[3]; /* NAN once any is unknown. */
};

int jm_gpu_account_create(const char *host, char *const *env, struct jm_gpu_account **out)
{
    struct jm_gpu_account *account = calloc(1, sizeof *account);
    if (!account || jm_set_text(&account->host, host) < 0 ||
        jm_gpu_allotment_read(env, &account->allotment) < 0) {
        jm_gpu_account_destroy(account);
        return -ENOMEM;
    }
    account->in_namespace = jm_is_in_pid_namespace();
    *out = account;
    return 0;
}

void jm_gpu_account_destroy(struct jm_gpu_account *account)
{
    if (!account)
        return;
    jm_gpu_allotment_free(&account->allotment);
    free(account->pids.items);
    free(account->claimed.items);
    free(account->host);
    free(account);
}

int jm_gpu_account_allot(struct jm_gpu_account *account, const struct jm_gpu_allotment *allotment)
{
    account->allotment.count = allotment->count;
    int rc = jm_set_text(&account->allotment.uuids, allotment->uuids);
    return rc < 0 ? rc : jm_set_text(&account->allotment.minors, allotment->minors);
}

void jm_gpu_account_break(struct jm_gpu_account *account)
{
    account->present_count = account->claimed.count = 0;
    memset(account->holdings, 0, sizeof account->holdings);
}

static int remember_pids(struct jm_gpu_account *account, struct jm_pid_list pids)
{
    int32_t *both = calloc(pids.count + account->present_count + 1, sizeof *both);
    if (!both)
        return -ENOMEM;
    for (size_t i = 0; i < pids.count + account->present_count; i++)
        both[i] = i < pids.count ? pids.items[i] : account->pids.items[i - pids.count];
    free(account->pids.items);
    account->pids = (struct jm_pid_list){both, pids.count + account->present_count};
    account->present_count = pids.count;
    return 0;
}

/* The driver lists a process that has ended until it has cleaned up after it. */
static void keep_claims(struct jm_gpu_account *account, const struct jm_gpu_sample *sample,
                        unsigned char *claims)
{
    struct jm_pid_list claimed = {0};
    for (size_t i = 0; i < sample->head.process_count; i++) {
        int32_t pid = sample->processes[i].pid;
        if (jm_pid_is_among(account->claimed, pid) &&
            !jm_pid_is_among((struct jm_pid_list){account->pids.items, account->present_count},
                             pid))
            claims[i] = JM_GPU_OURS;
        if (claims[i] == JM_GPU_OURS && JM_ARRAY_PUSH(claimed.items, claimed.count))
            claimed.items[claimed.count - 1] = pid;
    }
    free(account->claimed.items);
    account->claimed = claimed;
}

/* If so, the driver's pids are this namespace's. */
static bool is_on_allotted(const struct jm_gpu_sample *sample, const unsigned char *claims,
                           const bool *allotted)
{
    for (size_t i = 0; i < sample->head.process_count; i++)
        if (claims[i] == JM_GPU_OURS && allotted[sample->processes[i].gpu])
            return true;
    return false;
}

static struct tenants tenants_of(const struct jm_gpu_sample *sample, size_t place,
                                 const unsigned char *claims)
{
    struct tenants tenants = {0};
    for (size_t i = 0; i < sample->head.process_count; i++) {
        const struct jm_gpu_process *process = &sample->processes[i];
        if (process->gpu == place) {
            tenants.count[claims[i]]++;
            tenants.memory[claims[i]] += process->memory_bytes;
            tenants.use[claims[i]] += process->utilization;
        }
    }
    return tenants;
}

struct share {
    bool present; /* A process that is, or may be, the job's is on it. */
    bool shared;
    double use, memory_bytes;
    double energy; /* From 0 to 1. */
};

/* The shares of all jobs sum to at most the GPU's own figure, wherever it can be split. */
static struct share share_of(const struct jm_gpu *gpu, const struct tenants *on)
{
    double busy = jm_gpu_busy(gpu);
    size_t ours = on->count[JM_GPU_OURS], others = on->count[JM_GPU_OTHERS],
           untold = on->count[JM_GPU_UNTOLD];
    if (!gpu->lists_processes || (untold && !ours))
        return (struct share){untold > 0 || busy > 0, untold > 0, busy,
                              gpu->values[JM_GPU_MEMORY_USED], 1};
    if (others + untold == 0) {
        double memory = on->memory[JM_GPU_OURS];
        return (struct share){ours > 0, false, ours || isnan(busy) ? busy : 0,
                              isnan(memory) ? gpu->values[JM_GPU_MEMORY_USED] : memory, 1};
    }
    double all_use = on->use[JM_GPU_OURS] + on->use[JM_GPU_OTHERS] + on->use[JM_GPU_UNTOLD];
    double part = !ours ? 0 : all_use > 0 ? on->use[JM_GPU_OURS] / all_use : NAN;
    return (struct share){ours > 0, true, isnan(part) ? busy : busy * part, on->memory[JM_GPU_OURS],
                          isnan(part) ? (double)ours / (double)(ours + others + untold) : part};
}

static void add_identity(struct jm_gpu_emitter *out, const struct jm_gpu_sample *sample,
                         const struct jm_gpu *gpu)
{
    char index[16];
    snprintf(index, sizeof index, "%d", gpu->index);
    bool nvidia = gpu->vendor == JM_GPU_NVIDIA;
    const struct jm_label labels[] = {
        {"gpu", index},
        {"name", *gpu->name ? gpu->name : jm_gpu_whole(sample, gpu)->name},
        {"driver", nvidia ? sample->head.driver : NULL},
        {"cuda", nvidia ? sample->head.cuda : NULL},
    };
    for (size_t i = 0; i < JM_COUNT(labels); i++)
        jm_gpu_label(out, labels[i].name, labels[i].value);
    jm_gpu_observe(out, "info", "A GPU that the job held", 1);
    for (size_t i = 0; i < JM_COUNT(labels); i++)
        jm_gpu_label(out, labels[i].name, NULL);
}

static void add_use(struct jm_gpu_emitter *out, const struct jm_gpu *gpu, struct share share,
                    double seconds)
{
    jm_gpu_count(out, "held_seconds_total", "Time for which the job held the GPU", seconds);
    jm_gpu_count(out, "used_seconds_total", "Time in which the job's kernels ran",
                 share.use * seconds);
    jm_gpu_count(out, "idle_seconds_total", "Time held in which they did not",
                 (1 - share.use) * seconds);
    jm_gpu_count(out, "shared_seconds_total", "Time held in which others may have used the GPU",
                 share.shared ? seconds : NAN);
    jm_gpu_count(out, "lost_seconds_total", "Time held in which the GPU was lost",
                 gpu->lost ? seconds : NAN);
    jm_gpu_count(out, "energy_joules_total", "The job's share of the GPU's energy",
                 jm_gpu_rise(gpu, JM_GPU_ENERGY) * share.energy);
    jm_gpu_observe(out, "utilization_ratio", "Share of the time in which the job's kernels ran",
                   share.use);
    jm_gpu_observe(out, "memory_bytes", "The job's memory on the GPU", share.memory_bytes);
    jm_gpu_observe(out, "memory_total_bytes", "The GPU's memory", gpu->values[JM_GPU_MEMORY_TOTAL]);
    jm_gpu_observe(out, "sm_active_ratio", "Share of the multiprocessors that were active",
                   gpu->values[JM_GPU_SM_ACTIVE]);
    jm_gpu_observe(out, "tensor_active_ratio",
                   "Share of the cycles in which tensor cores were active",
                   gpu->values[JM_GPU_TENSOR_ACTIVE]);
}

/* Or the job's gauges would go on showing its last use. */
static void add_release(struct jm_gpu_emitter *out)
{
    static const char *const gauges[] = {"utilization_ratio", "memory_bytes", "processes"};
    for (size_t i = 0; i < JM_COUNT(gauges); i++)
        jm_gpu_observe(out, gauges[i], NULL, 0);
}

static void add_health(struct jm_gpu_emitter *out, const struct jm_gpu *whole, struct share share,
                       double seconds)
{
    jm_gpu_observe(out, "busy_clock_hertz", "The cores' clock while the job kept them busy",
                   share.use >= BUSY_SHARE ? whole->values[JM_GPU_CLOCK] : NAN);
    jm_gpu_observe(out, "temperature_celsius", "The GPU's temperature",
                   whole->values[JM_GPU_TEMPERATURE]);
    jm_gpu_count(out, "ecc_uncorrected_errors_total", "Memory errors that could not be corrected",
                 jm_gpu_rise(whole, JM_GPU_ECC_UNCORRECTED));
    jm_gpu_count_throttles(out, whole->throttles, seconds, false);
}

static void add_xids(struct jm_gpu_account *account, struct jm_gpu_emitter *out,
                     const struct jm_gpu_sample *sample, const struct jm_gpu *whole)
{
    char code[16], event[32];
    for (const struct jm_gpu_xid *xid = sample->xids; xid < sample->xids + sample->head.xid_count;
         xid++) {
        if (&sample->gpus[xid->gpu] != whole)
            continue;
        snprintf(code, sizeof code, "%d", xid->code);
        snprintf(event, sizeof event, "%zu", ++account->xid_count);
        jm_gpu_label(out, "xid", code);
        jm_gpu_count(out, "xids_total", "Errors that the driver told of", 1);
        jm_gpu_label(out, "event", event);
        jm_gpu_observe(out, "xid_time_seconds", "When the driver told of an error",
                       account->xid_count <= TIMED_XIDS_MAX ? xid->time : NAN);
        jm_gpu_label(out, "event", NULL);
        jm_gpu_label(out, "xid", NULL);
    }
}

int jm_gpu_account_add(struct jm_gpu_account *account, const struct jm_gpu_sample *sample,
                       struct jm_pid_list pids, struct jm_series_set *into)
{
    unsigned char claims[JM_GPU_PROCESSES_MAX];
    bool allotted[JM_GPUS_MAX];
    if (remember_pids(account, pids) < 0)
        return -ENOMEM;
    jm_gpu_claim_processes(sample, account->pids, account->in_namespace, jm_gpu_root(), claims);
    bool allotment_known = jm_gpu_allotment_find(&account->allotment, sample, allotted);
    keep_claims(account, sample, claims);
    bool doubts_pids =
        account->in_namespace && allotment_known && !is_on_allotted(sample, claims, allotted);
    struct jm_gpu_emitter out = {
        .into = into, .prefix = JM_SERIES_JOB_GPU, .time = sample->head.time};
    double seconds = sample->head.seconds;
    jm_gpu_label(&out, "host", account->host);
    for (size_t i = 0; i < sample->head.gpu_count; i++) {
        const struct jm_gpu *gpu = &sample->gpus[i], *whole = jm_gpu_whole(sample, gpu);
        struct holding *holding = &account->holdings[i];
        struct tenants on = tenants_of(sample, i, claims);
        bool by_process =
            on.count[JM_GPU_OURS] > 0 || (on.count[JM_GPU_UNTOLD] > 0 && !allotment_known &&
                                          jm_gpu_may_be_opened(gpu, pids, jm_gpu_root()));
        /* One that fails may take the job's process with it, and is still the job's concern. */
        bool held_before = holding->held;
        holding->held = allotted[i] || (by_process && !doubts_pids) || (held_before && gpu->lost);
        jm_gpu_label(&out, "uuid", gpu->uuid);
        if (holding->held || held_before)
            add_xids(account, &out, sample, whole);
        if (held_before && !holding->held && gpu->lists_processes)
            add_release(&out);
        if (!holding->held)
            continue;
        struct share share = share_of(gpu, &on);
        holding->unused_seconds = share.present || share.shared || !gpu->lists_processes
                                      ? 0
                                      : holding->unused_seconds + seconds;
        add_identity(&out, sample, gpu);
        add_use(&out, gpu, share, seconds);
        add_health(&out, whole, share, seconds);
        jm_gpu_add_hindrances(&holding->hindrance,
                              (struct jm_gpu_stay_sample){sample, i, claims, share.use}, &out);
        if (gpu->lists_processes)
            jm_gpu_observe(
                &out, "processes", "The job's processes on the GPU",
                (double)(on.count[JM_GPU_OURS] ? on.count[JM_GPU_OURS] : on.count[JM_GPU_UNTOLD]));
        jm_gpu_observe(&out, "unused_seconds",
                       "How long the job has held the GPU with no process on it",
                       holding->unused_seconds);
    }
    return jm_gpu_emitter_finish(&out);
}
