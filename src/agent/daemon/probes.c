#include "agent/daemon/probes.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "agent/daemon/alerts.h"
#include "agent/daemon/probes/probe.h"
#include "agent/daemon/views.h"
#include "base/array.h"

struct jm_probes {
    struct jm_feed feed;
    struct jm_directory directory;
    struct jm_looker *looker;
    struct jm_probe *all;
};

struct spec_list {
    struct jm_probe_spec *items;
    size_t count;
};

static void free_specs(struct spec_list *specs)
{
    for (size_t i = 0; i < specs->count; i++)
        jm_probe_spec_free(&specs->items[i]);
    free(specs->items);
}

static int read_spec(const struct jm_yaml *value, struct spec_list *specs, size_t *line,
                     struct jm_error *err)
{
    if (specs->count == JM_PROBES_MAX)
        return jm_fail(err, -EINVAL, "more probes than the limit of %d", JM_PROBES_MAX);
    struct jm_probe_spec *spec = JM_ARRAY_PUSH(specs->items, specs->count);
    if (!spec)
        return jm_fail(err, -ENOMEM, "no memory for a probe");
    int rc = jm_probe_spec_parse(value, spec, line, err);
    for (struct jm_probe_spec *other = specs->items; rc == 0 && other < spec; other++)
        if (strcmp(other->name, spec->name) == 0)
            return jm_fail(err, -EINVAL, "two probes are called %.200s; give each its own name",
                           spec->name);
    return rc;
}

static int read_specs(const struct jm_yaml *value, struct spec_list *specs, size_t *line,
                      struct jm_error *err)
{
    if (value->kind != JM_YAML_LIST)
        return value->kind == JM_YAML_NULL ? 0 : read_spec(value, specs, line, err);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < value->count; i++)
        rc = read_spec(&value->items[i], specs, line, err);
    return rc;
}

static int check_specs(const struct jm_yaml *value, size_t *line, struct jm_error *err)
{
    struct spec_list specs = {0};
    int rc = read_specs(value, &specs, line, err);
    free_specs(&specs);
    return rc;
}

static const struct jm_setting settings[] = {
    {"probe", JM_SETTING_LIST, "URL", NULL, "a service to check, and to find the cause if it slows",
     .check = check_specs},
    {"probes", JM_SETTING_TREE, .help = "probes with more than a URL", .check = check_specs},
    {"probe-interval", JM_SETTING_DURATION, NULL, NULL,
     "how often to check (default: the period, or less often for a slow service)",
     .min = JM_PROBE_SECONDS_MIN, .max = JM_PROBE_SECONDS_MAX},
    {"probe-timeout", JM_SETTING_DURATION, NULL, NULL,
     "how long a check may take (default: 10s, and 1m for a command)", .min = JM_PROBE_SECONDS_MIN,
     .max = JM_PROBE_SECONDS_MAX},
    {"probe-relearn", JM_SETTING_DURATION, NULL, "1d",
     "how long slowness lasts before it is the baseline", .min = 1},
    {0},
};

struct json_object *jm_probes_json(const struct jm_probes *probes)
{
    struct json_object *value = json_object_new_object(),
                       *list = jm_json_put_array(value, "probes");
    for (const struct jm_probe *probe = probes->all; probe; probe = probe->next)
        jm_probe_put(probe, jm_json_put_object(list, NULL));
    return value;
}

struct jm_looker *jm_probes_looker(struct jm_probes *probes)
{
    return probes->looker;
}

static int add_node(void *context, struct jm_series_set *into)
{
    const struct jm_probes *probes = context;
    int rc = 0;
    for (const struct jm_probe *probe = probes->all; rc == 0 && probe; probe = probe->next)
        rc = jm_probe_add_series(probe, into);
    return rc;
}

static void destroy_all(struct jm_probe *probe)
{
    for (struct jm_probe *next; probe; probe = next) {
        next = probe->next;
        jm_probe_destroy(probe);
    }
}

static struct jm_probe *take_equal(struct jm_probe **link, const struct jm_probe_spec *spec)
{
    while (*link && !jm_yaml_equal(&(*link)->spec.source, &spec->source))
        link = &(*link)->next;
    struct jm_probe *probe = *link;
    if (probe) {
        *link = probe->next;
        probe->next = NULL;
    }
    return probe;
}

static void close_orphans(struct jm_problems *problems)
{
    for (size_t i = 0; i < problems->count; i++) {
        struct jm_problem *problem = problems->items[i];
        if (!problem->closing && !problem->watched && jm_json_get(problem->value, "probe"))
            jm_problems_close(problems, problem, jm_unix_seconds(), "probe_removed");
    }
}

/* A probe that is as it was keeps what it has learnt. */
static int reload(struct jm_daemon *daemon, struct jm_error *err)
{
    struct jm_probes *probes = daemon->probes;
    struct spec_list specs = {0};
    size_t line;
    int rc = read_specs(jm_config_tree(daemon->config, "probe"), &specs, &line, err);
    if (rc < 0 || (rc = read_specs(jm_config_tree(daemon->config, "probes"), &specs, &line, err))) {
        free_specs(&specs);
        return rc;
    }
    struct jm_probe *kept[JM_PROBES_MAX] = {0}, **link = &probes->all;
    for (size_t i = 0; i < specs.count; i++)
        kept[i] = take_equal(&probes->all, &specs.items[i]);
    destroy_all(probes->all);
    for (size_t i = 0; i < specs.count; i++) {
        if (kept[i])
            jm_probe_spec_free(&specs.items[i]);
        *link = kept[i] ? kept[i]
                        : jm_probe_create(&probes->directory, probes->looker, &specs.items[i]);
        if (*link)
            link = &(*link)->next;
        else
            rc = jm_fail(err, -ENOMEM, "no memory for a probe");
    }
    *link = NULL;
    free(specs.items);
    close_orphans(jm_alerts_problems_to_change(daemon->alerts));
    return rc;
}

static int start(struct jm_daemon *daemon, struct jm_error *err)
{
    struct jm_probes *probes = daemon->probes = calloc(1, sizeof *probes);
    if (probes)
        *probes = (struct jm_probes){.feed = {.add_node = add_node, .context = probes},
                                     .directory = {.daemon = daemon},
                                     .looker = jm_looker_create(daemon)};
    if (!probes || !probes->looker || jm_views_add_feed(daemon->views, &probes->feed) < 0)
        return jm_fail(err, -ENOMEM, "no memory for probes");
    return reload(daemon, err);
}

static bool stop(struct jm_daemon *daemon)
{
    struct jm_probes *probes = daemon->probes;
    if (!probes)
        return true;
    destroy_all(probes->all);
    probes->all = NULL;
    if (!jm_looker_destroy(probes->looker))
        return false;
    jm_directory_free(&probes->directory);
    free(probes);
    return true;
}

const struct jm_service jm_service_probes = {
    .settings = settings, .start = start, .reload = reload, .stop = stop};
