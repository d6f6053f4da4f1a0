#include "agent/daemon/gpus.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "agent/daemon/gpus/tenants.h"
#include "agent/daemon/views.h"
#include "base/clock.h"
#include "collect/compat/dcgm.h"
#include "collect/compat/gpu_means.h"
#include "collect/gpu/probe.h"
#include "loop/log.h"

/* Beyond two periods, a sample this old is no longer shown. */
#define STALE_NS (5 * JM_NS_PER_SECOND)

struct jm_gpus {
    struct jm_daemon *daemon;
    struct jm_feed feed;
    struct jm_gpu_probe *probe; /* NULL on a node without GPUs. */
    struct jm_tenants *tenants;
    const struct jm_gpu_sample *sample;
    int64_t sample_ns, mean_due_ns, period_ns;
    bool had_gpus;
    struct jm_gpu_board board;
    struct jm_gpu_means means;
    size_t mean_samples;
    int64_t mean_interval_ns;
    bool dcgm_names;
    void (*take)(void *context, const struct jm_gpu_sample *sample);
    void *take_context;
};

static const struct jm_setting settings[] = {
    {"gpu-period", JM_SETTING_DURATION, NULL, "1s", "how often to read the GPUs", 0.01, 60,
     .fixed = true},
    {"gpu-mean-samples", JM_SETTING_COUNT, NULL, "5",
     "samples in each mean of the seven gpu_* series", .min = 1, .max = 100},
    {"gpu-mean-interval", JM_SETTING_DURATION, NULL, "2s", "the time between those samples",
     .min = 0.01, .max = 600},
    {"gpu-high-percent", JM_SETTING_COUNT, NULL, "90", "the threshold of the HighGpu alerts",
     .max = 100},
    {"gpu-idle-after", JM_SETTING_DURATION, NULL, "10m", "how long a held GPU idles before GpuIdle",
     .min = 0.01},
    {"gpu-fault-memory", JM_SETTING_DURATION, NULL, "10m",
     "how long an Xid or a memory error stays a problem", .min = 0.01},
    {"dcgm-names", JM_SETTING_SWITCH, .help = "add dcgm-exporter's names and labels to /metrics"},
    {0},
};

bool jm_gpus_are_watched(const struct jm_gpus *gpus)
{
    return gpus->probe;
}

const char *jm_gpus_trouble(const struct jm_gpus *gpus)
{
    return gpus->probe ? jm_gpu_probe_trouble(gpus->probe) : NULL;
}

const struct jm_gpu_sample *jm_gpus_sample(const struct jm_gpus *gpus)
{
    int64_t tick_ns = llround(gpus->daemon->period_seconds * 1e9);
    return jm_monotonic_ns() - gpus->sample_ns < gpus->period_ns + tick_ns + STALE_NS ? gpus->sample
                                                                                      : NULL;
}

const struct jm_gpu_board *jm_gpus_board(const struct jm_gpus *gpus)
{
    return &gpus->board;
}

struct jm_gpu_tenant jm_gpus_tenant(struct jm_gpus *gpus, int32_t pid)
{
    return jm_tenants_find(gpus->tenants, pid);
}

void jm_gpus_follow(struct jm_gpus *gpus,
                    void (*take)(void *context, const struct jm_gpu_sample *sample), void *context)
{
    gpus->take = take;
    gpus->take_context = context;
}

int jm_gpus_add_alerting(const struct jm_gpus *gpus, struct jm_series_set *into)
{
    const struct jm_gpu_sample *sample = jm_gpus_sample(gpus);
    if (!gpus->had_gpus)
        return 0;
    jm_describe(into, JM_SERIES_GPU "driver_down",
                "1 while the GPU driver is unresponsive or its library fails",
                jm_gpus_trouble(gpus) != NULL);
    int rc = jm_gpu_board_add_health(&gpus->board, sample, jm_unix_seconds(), into);
    return rc == 0 && sample ? jm_series_set_merge(into, &gpus->means.shown) : rc;
}

static int add_node(void *context, struct jm_series_set *into)
{
    struct jm_gpus *gpus = context;
    const struct jm_gpu_sample *sample = jm_gpus_sample(gpus);
    int rc = jm_gpus_add_alerting(gpus, into);
    if (rc == 0 && gpus->had_gpus)
        rc = jm_gpu_board_add(&gpus->board, sample, jm_unix_seconds(), jm_tenants_find,
                              gpus->tenants, into);
    return rc == 0 && sample && gpus->dcgm_names
               ? jm_dcgm_add(&gpus->board, sample, gpus->daemon->name, into)
               : rc;
}

static void take_sample(struct jm_gpus *gpus, const struct jm_gpu_sample *sample)
{
    gpus->sample = sample;
    gpus->sample_ns = jm_monotonic_ns();
    gpus->had_gpus |= sample->head.gpu_count > 0;
    jm_tenants_update(gpus->tenants, sample);
    jm_gpu_board_take(&gpus->board, sample);
    if (gpus->take)
        gpus->take(gpus->take_context, sample);
}

static void tick(struct jm_daemon *daemon, double now)
{
    (void)now;
    struct jm_gpus *gpus = daemon->gpus;
    if (!gpus->probe)
        return;
    /* The means take a sample a tick later, once its processes have names. */
    int64_t now_ns = jm_monotonic_ns(), tick_ns = llround(daemon->period_seconds * 1e9);
    if (!jm_gpus_sample(gpus)) {
        jm_gpu_means_free(&gpus->means);
    } else if (now_ns + tick_ns / 2 >= gpus->mean_due_ns) {
        bool on_time = now_ns - gpus->mean_due_ns < gpus->mean_interval_ns;
        gpus->mean_due_ns = (on_time ? gpus->mean_due_ns : now_ns) + gpus->mean_interval_ns;
        jm_gpu_means_take(&gpus->means, gpus->sample, gpus->mean_samples, jm_tenants_find,
                          gpus->tenants);
    }
    for (const struct jm_gpu_sample *sample; (sample = jm_gpu_probe_next(gpus->probe));)
        take_sample(gpus, sample);
    if (jm_gpus_trouble(gpus)) {
        gpus->had_gpus = true;
        jm_log_rarely("cannot read the GPUs: %s", jm_gpus_trouble(gpus));
    }
}

static int reload(struct jm_daemon *daemon, struct jm_error *err)
{
    struct jm_gpus *gpus = daemon->gpus;
    const struct jm_config *config = daemon->config;
    double interval = jm_config_number(config, "gpu-mean-interval");
    gpus->mean_samples = (size_t)jm_config_number(config, "gpu-mean-samples");
    gpus->mean_interval_ns = llround(interval * 1e9);
    gpus->board.memory_seconds = jm_config_number(config, "gpu-fault-memory");
    gpus->dcgm_names = jm_config_switch(config, "dcgm-names");
    if (gpus->probe || !jm_gpus_may_be_present())
        return 0;
    double period = fmin(jm_config_number(config, "gpu-period"), interval);
    gpus->period_ns = llround(period * 1e9);
    if ((!gpus->tenants && jm_tenants_create(daemon->loop, &gpus->tenants) < 0) ||
        jm_gpu_probe_create(period, &gpus->probe) < 0)
        return jm_fail(err, -ENOMEM, "no memory to watch the GPUs");
    return 0;
}

static int start(struct jm_daemon *daemon, struct jm_error *err)
{
    struct jm_gpus *gpus = daemon->gpus = calloc(1, sizeof *gpus);
    if (!gpus)
        return -ENOMEM;
    gpus->daemon = daemon;
    gpus->feed = (struct jm_feed){.add_node = add_node, .context = gpus};
    int rc = jm_views_add_feed(daemon->views, &gpus->feed);
    return rc < 0 ? rc : reload(daemon, err);
}

static bool stop(struct jm_daemon *daemon)
{
    struct jm_gpus *gpus = daemon->gpus;
    if (!gpus)
        return true;
    jm_gpu_probe_destroy(gpus->probe);
    if (!jm_tenants_destroy(gpus->tenants))
        return false;
    jm_gpu_board_free(&gpus->board);
    jm_gpu_means_free(&gpus->means);
    free(gpus);
    return true;
}

const struct jm_service jm_service_gpus = {
    .settings = settings,
    .start = start,
    .reload = reload,
    .tick = tick,
    .stop = stop,
};
