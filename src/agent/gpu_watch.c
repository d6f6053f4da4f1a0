#include "agent/gpu_watch.h"

#include <stdlib.h>
#include <unistd.h>

#include "analysis/names.h"
#include "collect/gpu/account.h"
#include "collect/gpu/probe.h"

#define LAST_SAMPLE_PATIENCE_NS (250 * JM_NS_PER_MS)

struct jm_gpu_watch {
    struct jm_gpu_probe *probe;
    struct jm_gpu_account *account;
    struct jm_pid_list pids;
};

struct jm_gpu_watch *jm_gpu_watch_create(const char *host, double period_seconds)
{
    struct jm_gpu_watch *watch = jm_gpus_may_be_present() ? calloc(1, sizeof *watch) : NULL;
    if (watch && jm_gpu_account_create(host, environ, &watch->account) == 0 &&
        jm_gpu_probe_create(period_seconds, &watch->probe) == 0)
        return watch;
    jm_gpu_watch_destroy(watch);
    return NULL;
}

void jm_gpu_watch_destroy(struct jm_gpu_watch *watch)
{
    if (!watch)
        return;
    jm_gpu_probe_destroy(watch->probe);
    jm_gpu_account_destroy(watch->account);
    free(watch->pids.items);
    free(watch);
}

void jm_gpu_watch_update(struct jm_gpu_watch *watch, const struct jm_tracker *tracker, bool last,
                         struct jm_profile *profile)
{
    if (!watch)
        return;
    if (last)
        jm_gpu_probe_conclude(watch->probe, LAST_SAMPLE_PATIENCE_NS);
    for (const struct jm_gpu_sample *sample; (sample = jm_gpu_probe_next(watch->probe));)
        if (jm_tracker_pids(tracker, &watch->pids.items, &watch->pids.count) == 0)
            jm_gpu_account_add(watch->account, sample, watch->pids, &profile->node);
    /* The gap stays when the driver comes back, since that time is missing. */
    if (jm_gpu_probe_trouble(watch->probe))
        jm_profile_add_gap(profile, JM_GAP_GPUS, jm_gpu_probe_trouble(watch->probe), NULL);
}
