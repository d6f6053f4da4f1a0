#include "collect/kube/resources.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

static const struct {
    enum jm_kube_role role;
    const char *kind, *group, *plural;
} built_in[] = {
    {JM_KUBE_JOB, "PyTorchJob", "kubeflow.org", NULL},
    {JM_KUBE_JOB, "TFJob", "kubeflow.org", NULL},
    {JM_KUBE_JOB, "MPIJob", "kubeflow.org", NULL},
    {JM_KUBE_JOB, "XGBoostJob", "kubeflow.org", NULL},
    {JM_KUBE_JOB, "JAXJob", "kubeflow.org", NULL},
    {JM_KUBE_JOB, "PaddleJob", "kubeflow.org", NULL},
    {JM_KUBE_JOB, "TrainJob", "trainer.kubeflow.org", NULL},
    {JM_KUBE_JOB, "JobSet", "jobset.x-k8s.io", NULL},
    {JM_KUBE_JOB, "Job", "batch", "jobs"},
    {JM_KUBE_POD, "Pod", "", "pods"},
    {JM_KUBE_SERVICE, "Service", "", "services"},
    {JM_KUBE_EVENT, "Event", "", "events"},
    {JM_KUBE_NODE, "Node", "", "nodes"},
    {JM_KUBE_BUDGET, "PodDisruptionBudget", "policy", "poddisruptionbudgets"},
    {JM_KUBE_POD_GROUP, "PodGroup", "scheduling.volcano.sh", NULL},
    {JM_KUBE_POD_GROUP, "PodGroup", "scheduling.x-k8s.io", NULL},
};

static const struct {
    const char *key, *usual;
} signs[JM_SIGN_COUNT] = {
    [JM_SIGN_RUNNING] = {"running", ",Running,"},
    [JM_SIGN_RESTARTING] = {"restarting", ",Restarting,"},
    [JM_SIGN_SUSPENDED] = {"suspended", ",Suspended,"},
    [JM_SIGN_COMPLETED] = {"completed", ",Succeeded,Complete,Completed,"},
    [JM_SIGN_FAILED] = {"failed", ",Failed,"},
};

bool jm_kube_is_name(const char *text)
{
    return *text && *text != '.' && !text[strspn(text, LETTERS "-.")];
}

static struct jm_kube_resource usual(enum jm_kube_role role)
{
    struct jm_kube_resource resource = {.role = role};
    for (size_t i = 0; i < JM_SIGN_COUNT; i++)
        jm_copy_text(resource.signs[i], sizeof resource.signs[i], signs[i].usual);
    return resource;
}

static int read_word(const struct jm_yaml *value, char *to, size_t size, struct jm_error *err)
{
    if (value->kind != JM_YAML_TEXT || strlen(value->text) >= size || !*value->text ||
        value->text[strspn(value->text, LETTERS "-._")])
        return jm_fail(err, -EINVAL, "%s: give up to %zu letters, digits, dots and dashes",
                       value->key, size - 1);
    jm_copy_text(to, size, value->text);
    return 0;
}

static int read_words(const struct jm_yaml *value, char *to, size_t size, struct jm_error *err)
{
    bool one = value->kind == JM_YAML_TEXT;
    const struct jm_yaml *words = one ? value : value->items;
    size_t used = (size_t)snprintf(to, size, ",");
    for (size_t i = 0; i < (one ? 1 : value->count); i++) {
        if (value->kind == JM_YAML_MAP || words[i].kind != JM_YAML_TEXT)
            return jm_fail(err, -EINVAL, "%s: give a list of conditions", value->key);
        used += (size_t)snprintf(to + used, size - used, "%s,", words[i].text);
        if (used >= size)
            return jm_fail(err, -EINVAL, "%s: longer than the limit of %zu bytes", value->key,
                           size - 2);
    }
    return 0;
}

static int read_member(const struct jm_yaml *value, struct jm_kube_resource *kind,
                       struct jm_error *err)
{
    const struct {
        const char *key;
        char *to;
        size_t size;
    } words[] = {
        {"kind", kind->kind, sizeof kind->kind},
        {"group", kind->group, sizeof kind->group},
        {"state", kind->state_path, sizeof kind->state_path},
        {"replicas", kind->replicas_path, sizeof kind->replicas_path},
    };
    for (size_t i = 0; i < JM_COUNT(words); i++)
        if (strcmp(value->key, words[i].key) == 0)
            return read_word(value, words[i].to, words[i].size, err);
    for (size_t i = 0; i < JM_SIGN_COUNT; i++)
        if (strcmp(value->key, signs[i].key) == 0)
            return read_words(value, kind->signs[i], sizeof kind->signs[i], err);
    return jm_fail(err, -EINVAL,
                   "a kind has no key '%.60s'; it takes kind, group, state, replicas, running, "
                   "restarting, suspended, completed and failed",
                   value->key);
}

static int add_kind(const struct jm_yaml *given, struct jm_kube_resources *all, size_t *line,
                    struct jm_error *err)
{
    struct jm_kube_resource kind = usual(JM_KUBE_JOB), *place = NULL;
    for (size_t i = 0; given->kind == JM_YAML_MAP && i < given->count; i++) {
        *line = given->items[i].line;
        if (read_member(&given->items[i], &kind, err) < 0)
            return -EINVAL;
    }
    *line = given->line;
    if (!*kind.kind || !*kind.group)
        return jm_fail(err, -EINVAL, "give a kind and its group, as {kind: RayJob, group: ray.io}");
    for (size_t i = 0; i < all->count; i++)
        if (!strcmp(all->items[i].kind, kind.kind) && !strcmp(all->items[i].group, kind.group))
            place = &all->items[i];
    if (!place && all->count == JM_KUBE_RESOURCES_MAX)
        return jm_fail(err, -EINVAL, "more kinds than the limit of %zu",
                       JM_KUBE_RESOURCES_MAX - JM_COUNT(built_in));
    if (!place && !(place = JM_ARRAY_PUSH(all->items, all->count)))
        return jm_fail(err, -ENOMEM, "no memory for the kinds");
    *place = kind;
    return 0;
}

int jm_kube_resources_make(const struct jm_yaml *kinds, struct jm_kube_resources *out, size_t *line,
                           struct jm_error *err)
{
    *out = (struct jm_kube_resources){0};
    for (size_t i = 0; i < JM_COUNT(built_in); i++) {
        struct jm_kube_resource *resource = JM_ARRAY_PUSH(out->items, out->count);
        if (!resource)
            return jm_fail(err, -ENOMEM, "no memory for the kinds");
        *resource = usual(built_in[i].role);
        jm_copy_text(resource->kind, sizeof resource->kind, built_in[i].kind);
        jm_copy_text(resource->group, sizeof resource->group, built_in[i].group);
        if (built_in[i].plural) {
            jm_copy_text(resource->version, sizeof resource->version, "v1");
            jm_copy_text(resource->plural, sizeof resource->plural, built_in[i].plural);
        }
    }
    *line = kinds->line;
    if (kinds->kind != JM_YAML_LIST && kinds->kind != JM_YAML_NULL)
        return jm_fail(err, -EINVAL, "give a list, as [{kind: RayJob, group: ray.io}]");
    int rc = 0;
    for (size_t i = 0; i < kinds->count && rc == 0; i++)
        rc = add_kind(&kinds->items[i], out, line, err);
    return rc;
}
