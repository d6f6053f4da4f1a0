#include "agent/daemon/page.h"

#include <errno.h>
#include <stdlib.h>

#include "agent/daemon/compat/proxy.h"
#include "agent/daemon/findings.h"
#include "agent/daemon/pushes.h"
#include "agent/daemon/views.h"
#include "base/array.h"

struct sources {
    struct jm_views *views;
    struct jm_live_findings *findings;
    struct jm_exposed_set *sets;
    size_t count;
};

static int add_job(void *context, const struct jm_job_view *job)
{
    struct sources *sources = context;
    struct jm_exposed_set *set = JM_ARRAY_PUSH(sources->sets, sources->count);
    if (!set)
        return -ENOMEM;
    set->job_id = job->id;
    int rc = jm_views_add_job(sources->views, job->id, JM_SHARE_NOT_PUSHED, &set->series);
    /* A job that was only pushed has nothing to judge. */
    if (rc < 0 || set->series.count == 0)
        return rc;
    return jm_live_findings_add(sources->findings, job->id, &set->series);
}

static int add_everything(struct jm_daemon *daemon, struct sources *sources)
{
    struct jm_exposed_set *set = JM_ARRAY_PUSH(sources->sets, sources->count);
    if (!set)
        return -ENOMEM;
    jm_daemon_describe(daemon, &set->series);
    if (!(set = JM_ARRAY_PUSH(sources->sets, sources->count)))
        return -ENOMEM;
    int rc = jm_views_add_node(daemon->views, &set->series);
    if (rc >= 0 && jm_config_switch(daemon->config, "proxy-names")) {
        if (!(set = JM_ARRAY_PUSH(sources->sets, sources->count)))
            return -ENOMEM;
        set->untyped = true;
        rc = jm_proxy_add_main_aliases(daemon, &set->series);
    }
    return rc < 0 ? rc : jm_views_each_job(daemon->views, add_job, sources);
}

int jm_daemon_write_page(struct jm_daemon *daemon, const struct jm_exposed_set *more,
                         size_t more_count, enum jm_wire_format format, struct jm_buffer *out)
{
    struct sources sources = {.views = daemon->views, .findings = daemon->live_findings};
    int rc = add_everything(daemon, &sources);
    size_t own_count = sources.count;
    for (size_t i = 0; rc >= 0 && i < more_count; i++) {
        struct jm_exposed_set *set = JM_ARRAY_PUSH(sources.sets, sources.count);
        if (set)
            *set = more[i];
        else
            rc = -ENOMEM;
    }
    struct jm_exposed all = {jm_pushes_gateway(daemon->pushes), sources.sets, sources.count};
    if (rc >= 0)
        rc = jm_exposition_write(all, format, out);
    for (size_t i = 0; i < own_count; i++)
        jm_series_set_free(&sources.sets[i].series);
    free(sources.sets);
    return rc;
}
