#include "agent/daemon/tree/figures.h"

#include <math.h>
#include <string.h>

#include "agent/daemon/views.h"
#include "base/text.h"

#define CPU_SECONDS JM_FIGURE_PREFIX "cpu_seconds_total"
/* The kernel counts in hundredths of a second, so less gives a coarse share. */
#define MIN_CPU_SECONDS 0.5

const char *const jm_figure_names[JM_FIGURE_COUNT] = {"cpu_busy_ratio", "memory_available_bytes",
                                                      "memory_size_bytes", "load1", "running_jobs"};

static double busy_ratio(struct jm_cpu_meter *cpu, const struct jm_series_set *view)
{
    double busy = 0, all = 0;
    for (size_t i = 0; i < view->count; i++) {
        const struct jm_series *series = view->items[i];
        if (series->kind != JM_COUNTER || !jm_starts_with(series->key, CPU_SECONDS "{mode="))
            continue;
        all += series->total;
        if (!strstr(series->key, "\"idle\"") && !strstr(series->key, "\"iowait\""))
            busy += series->total;
    }
    double passed = all - cpu->all_seconds;
    if (cpu->all_seconds == 0 || passed < 0)
        *cpu = (struct jm_cpu_meter){busy, all, NAN};
    else if (passed >= MIN_CPU_SECONDS)
        *cpu = (struct jm_cpu_meter){busy, all, fmin(1, (busy - cpu->busy_seconds) / passed)};
    return cpu->ratio;
}

static double gauge(const struct jm_series_set *view, const char *key)
{
    const struct jm_series *series = jm_series_find(view, JM_GAUGE, key);
    return series && series->gauge.count > 0 ? series->gauge.last : NAN;
}

static int count_running(void *count, const struct jm_job_view *job)
{
    *(double *)count += job->running;
    return 0;
}

int jm_figures_read(struct jm_daemon *daemon, struct jm_cpu_meter *cpu, struct jm_series_set *view,
                    double figures[JM_FIGURE_COUNT])
{
    int rc = jm_views_add_node(daemon->views, view);
    figures[JM_FIGURE_CPU_BUSY] = rc == 0 ? busy_ratio(cpu, view) : NAN;
    figures[JM_FIGURE_MEMORY_AVAILABLE] = gauge(view, JM_FIGURE_PREFIX "memory_available_bytes");
    figures[JM_FIGURE_MEMORY_SIZE] = gauge(view, JM_FIGURE_PREFIX "memory_size_bytes");
    figures[JM_FIGURE_LOAD] = gauge(view, JM_FIGURE_PREFIX "load1");
    figures[JM_FIGURE_JOBS] = 0;
    jm_views_each_job(daemon->views, count_running, &figures[JM_FIGURE_JOBS]);
    return rc;
}
