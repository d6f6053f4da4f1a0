/* A cluster's core, fed with objects in the API's JSON. A ' in a text stands for ". */
#ifndef TESTS_SUPPORT_MADE_CLUSTER_H
#define TESTS_SUPPORT_MADE_CLUSTER_H

#include "collect/kube/cluster.h"

/* 2027-01-15T08:00:00Z. Times below are seconds after it. */
#define CLUSTER_EPOCH 1800000000.0

struct made_cluster {
    struct jm_yaml no_labels;
    struct jm_kube_schema schema;
    struct jm_kube *kube;
    double now;
    double created; /* The stamp of the objects that follow. */
};

/* It counts, but has listed nothing. `kinds` is the setting's YAML. */
void cluster_open(struct made_cluster *cluster, const char *kinds);
void cluster_close(struct made_cluster *cluster);
size_t cluster_resource(const struct made_cluster *cluster, const char *kind);
/* Gives every resource an empty list. */
void cluster_list_nothing(struct made_cluster *cluster);

/* `what` and `owner` are "Kind/name", or "Kind/name#2" for another object by that name. `owner` may
 * be NULL. `metadata` has more of its members, each with a comma before it, and so has `rest` of
 * the object's. */
void cluster_see(struct made_cluster *cluster, enum jm_kube_change change, const char *what,
                 const char *owner, const char *metadata, const char *rest);

/* Of the namespace "ns". NAN if absent. `labels` ends with a comma. */
double cluster_series(struct made_cluster *cluster, const char *name, const char *labels);
struct jm_kube_job_view cluster_job(struct made_cluster *cluster, const char *what);

#endif
