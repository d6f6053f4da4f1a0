#include "support/made_cluster.h"

#include <stdlib.h>
#include <time.h>

#include "support/testing.h"

void cluster_open(struct made_cluster *cluster, const char *kinds)
{
    *cluster = (struct made_cluster){.now = 1, .created = 1};
    struct jm_yaml setting = {0};
    size_t line;
    assert_int_equal(jm_yaml_parse(kinds, strlen(kinds), &setting, NULL), 0);
    assert_int_equal(jm_kube_resources_make(&setting, &cluster->schema.resources, &line, NULL), 0);
    jm_yaml_free(&setting);
    cluster->schema.pool_labels = &cluster->no_labels;
    cluster->kube = jm_kube_create(&cluster->schema);
    jm_kube_start_counting(cluster->kube, CLUSTER_EPOCH);
}

void cluster_close(struct made_cluster *cluster)
{
    jm_kube_destroy(cluster->kube);
    free(cluster->schema.resources.items);
}

size_t cluster_resource(const struct made_cluster *cluster, const char *kind)
{
    size_t length = strcspn(kind, "/"), index = 0;
    const struct jm_kube_resource *items = cluster->schema.resources.items;
    while (strlen(items[index].kind) != length || strncmp(items[index].kind, kind, length) != 0)
        assert_true(++index < cluster->schema.resources.count);
    return index;
}

void cluster_list_nothing(struct made_cluster *cluster)
{
    for (size_t i = 0; i < cluster->schema.resources.count; i++) {
        jm_kube_list_begin(cluster->kube, i);
        jm_kube_list_end(cluster->kube, i, true, CLUSTER_EPOCH + cluster->now);
    }
}

static void add_name(struct jm_buffer *text, const char *what)
{
    const char *name = strchr(what, '/') + 1;
    jm_buffer_printf(text, "'uid':'%s','name':'%.*s'", what, (int)strcspn(name, "#"), name);
}

void cluster_see(struct made_cluster *cluster, enum jm_kube_change change, const char *what,
                 const char *owner, const char *metadata, const char *rest)
{
    const struct jm_kube_resource *items = cluster->schema.resources.items;
    struct jm_buffer text = {0};
    char stamp[32];
    struct tm utc;
    gmtime_r(&(time_t){(time_t)(CLUSTER_EPOCH + cluster->created)}, &utc);
    strftime(stamp, sizeof stamp, "%FT%TZ", &utc);
    jm_buffer_printf(&text, "{'metadata':{'namespace':'ns','creationTimestamp':'%s',", stamp);
    add_name(&text, what);
    if (owner) {
        const struct jm_kube_resource *kind = &items[cluster_resource(cluster, owner)];
        jm_buffer_printf(&text, ",'ownerReferences':[{'apiVersion':'%s/v1','kind':'%s',",
                         kind->group, kind->kind);
        add_name(&text, owner);
        jm_buffer_add(&text, ",'controller':true}]");
    }
    jm_buffer_printf(&text, "%s}%s}", metadata, rest);
    for (char *quote = text.data; (quote = strchr(quote, '\''));)
        *quote = '"';
    size_t resource = cluster_resource(cluster, what);
    struct jm_kube_object object;
    assert_true(jm_kube_object_read(&cluster->schema, &items[resource],
                                    jm_pick_whole(text.data, text.size), &object));
    assert_int_equal(
        jm_kube_take(cluster->kube, resource, change, &object, CLUSTER_EPOCH + cluster->now), 0);
    jm_buffer_free(&text);
}

double cluster_series(struct made_cluster *cluster, const char *name, const char *labels)
{
    struct jm_series_set set = {0};
    struct jm_buffer key = {0};
    jm_kube_add_series(cluster->kube, true, CLUSTER_EPOCH + cluster->now, &set);
    jm_buffer_printf(&key, "%s{%snamespace=\"ns\"}", name, labels);
    const struct jm_series *counter = jm_series_find(&set, JM_COUNTER, key.data);
    const struct jm_series *gauge = jm_series_find(&set, JM_GAUGE, key.data);
    double value = counter ? counter->total : gauge ? gauge->gauge.last : NAN;
    jm_buffer_free(&key);
    jm_series_set_free(&set);
    return value;
}

struct jm_kube_job_view cluster_job(struct made_cluster *cluster, const char *what)
{
    struct jm_kube_job *job = jm_kube_find_job(cluster->kube, what);
    assert_non_null(job);
    return jm_kube_job_view(job, CLUSTER_EPOCH + cluster->now);
}
