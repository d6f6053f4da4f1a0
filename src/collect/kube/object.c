#include "collect/kube/object.h"

#include "base/array.h"
#include "base/hash.h"

static const char *const usual_pool_labels[] = {
    "cloud.google.com/gke-nodepool",
    "eks.amazonaws.com/nodegroup",
    "karpenter.sh/nodepool",
    "kubernetes.azure.com/agentpool",
};

/* An Event may leave out the version of what it is about. */
static bool is_in_group(struct jm_scanned api_version, const char *group)
{
    size_t length = strlen(group);
    return api_version.size == 0 || (api_version.size > length && api_version.text[length] == '/' &&
                                     memcmp(api_version.text, group, length) == 0);
}

/* Of several owners that are jobs, the controller wins. */
static void read_reference(const struct jm_kube_resources *all, struct jm_scanned reference,
                           struct jm_kube_object *out)
{
    struct jm_scanned api_version, kind, name, uid, controller;
    JM_PICK(reference, {"apiVersion", &api_version}, {"kind", &kind}, {"name", &name},
            {"uid", &uid}, {"controller", &controller});
    if (out->owner_kind && controller.type != JM_SCANNED_TRUE)
        return;
    for (const struct jm_kube_resource *one = all->items; one < all->items + all->count; one++) {
        if (one->role != JM_KUBE_JOB || !jm_scanned_is(&kind, one->kind) ||
            !is_in_group(api_version, one->group))
            continue;
        out->owner_kind = one;
        JM_PICK_TEXT(uid, out->owner_uid);
        JM_PICK_TEXT(name, out->owner_name);
        return;
    }
}

static void read_event(const struct jm_kube_resources *all, struct jm_scanned text,
                       struct jm_kube_object *out)
{
    struct jm_scanned reason, about, count, series;
    JM_PICK(text, {"reason", &reason}, {"involvedObject", &about}, {"count", &count},
            {"series", &series});
    out->owner_kind = NULL;
    if (jm_scanned_is(&reason, "FailedCreateService"))
        read_reference(all, about, out);
    int repeats = jm_pick_count(jm_pick_path(series, "count"), jm_pick_count(count, 1));
    out->repeats = repeats > 0 ? repeats : 1;
}

static void read_pool(const struct jm_yaml *given, struct jm_scanned labels,
                      struct jm_kube_node_facts *out)
{
    size_t count = given->count ? given->count : JM_COUNT(usual_pool_labels);
    for (size_t i = 0; i < count && !*out->pool; i++) {
        struct jm_scanned pool;
        JM_PICK(labels, {given->count ? given->items[i].text : usual_pool_labels[i], &pool});
        JM_PICK_TEXT(pool, out->pool);
    }
}

static void read_node(const struct jm_kube_text *text, struct jm_kube_node_facts *out)
{
    struct jm_scanned key, item;
    struct jm_json_scan scan = jm_pick_each(jm_pick_path(text->status, "conditions"));
    while (jm_json_scan_next(&scan, &key, &item)) {
        struct jm_scanned type, status, time;
        JM_PICK(item, {"type", &type}, {"status", &status}, {"lastTransitionTime", &time});
        if (!jm_scanned_is(&type, "Ready"))
            continue;
        out->ready = jm_scanned_is(&status, "True");
        out->unreachable = jm_scanned_is(&status, "Unknown");
        out->change_time = jm_pick_time(time);
    }
    scan = jm_pick_each(jm_pick_path(text->spec, "taints"));
    while (jm_json_scan_next(&scan, &key, &item)) {
        struct jm_scanned taint = jm_pick_path(item, "key");
        out->preempted |= jm_scanned_is(&taint, "cloud.google.com/impending-node-termination") ||
                          jm_scanned_is(&taint, "aws-node-termination-handler/spot-itn");
        out->scaled_down |= jm_scanned_is(&taint, "ToBeDeletedByClusterAutoscaler");
    }
}

bool jm_kube_object_read(const struct jm_kube_schema *schema,
                         const struct jm_kube_resource *resource, struct jm_scanned whole,
                         struct jm_kube_object *out)
{
    struct jm_kube_text text = {.whole = whole};
    struct jm_scanned metadata, uid, namespace, name, version, created, deleted, owners, key, owner;
    memset(out, 0, sizeof *out);
    if (!JM_PICK(whole, {"metadata", &metadata}, {"spec", &text.spec}, {"status", &text.status}) ||
        !JM_PICK(metadata, {"uid", &uid}, {"namespace", &namespace}, {"name", &name},
                 {"resourceVersion", &version}, {"creationTimestamp", &created},
                 {"deletionTimestamp", &deleted}, {"ownerReferences", &owners},
                 {"labels", &text.labels}, {"generateName", &text.generate_name}))
        return false;
    JM_PICK_TEXT(uid, out->uid);
    JM_PICK_TEXT(namespace, out->namespace);
    JM_PICK_TEXT(name, out->name);
    JM_PICK_TEXT(version, out->version);
    out->creation_time = jm_pick_time(created);
    out->terminating = deleted.type == JM_SCANNED_STRING;
    out->owners_hash = jm_hash(owners.text, owners.size, 0);
    for (struct jm_json_scan scan = jm_pick_each(owners); jm_json_scan_next(&scan, &key, &owner);)
        read_reference(&schema->resources, owner, out);
    if (resource->role == JM_KUBE_POD) {
        jm_kube_pod_read(&text, out);
    } else if (resource->role == JM_KUBE_JOB) {
        jm_kube_job_read(resource, &text, &out->job);
    } else if (resource->role == JM_KUBE_EVENT) {
        read_event(&schema->resources, whole, out);
    } else if (resource->role == JM_KUBE_NODE) {
        out->owner_kind = NULL;
        read_pool(schema->pool_labels, text.labels, &out->node);
        read_node(&text, &out->node);
    }
    return true;
}
