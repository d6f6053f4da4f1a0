/* What is watched in a cluster: the kinds of job, and the things that they own. */
#ifndef JM_COLLECT_KUBE_RESOURCES_H
#define JM_COLLECT_KUBE_RESOURCES_H

#include "formats/yaml_tree.h"

#define JM_KUBE_RESOURCES_MAX 64

enum jm_kube_role {
    JM_KUBE_JOB,
    JM_KUBE_POD,
    JM_KUBE_SERVICE,
    JM_KUBE_BUDGET,
    JM_KUBE_POD_GROUP,
    JM_KUBE_EVENT,
    JM_KUBE_NODE,
};

enum jm_kube_sign {
    JM_SIGN_RUNNING,
    JM_SIGN_RESTARTING,
    JM_SIGN_SUSPENDED,
    JM_SIGN_COMPLETED,
    JM_SIGN_FAILED,
    JM_SIGN_COUNT,
};

struct jm_kube_resource {
    enum jm_kube_role role;
    char kind[64];
    char group[254];  /* "" for the core. */
    char version[16]; /* With `plural`, or both are "" and left to discovery. */
    char plural[64];
    /* Of a job. Paths are keys with dots between them, or "". */
    char state_path[128], replicas_path[128];
    char signs[JM_SIGN_COUNT][128]; /* The conditions for each, as ",Complete,Completed,". */
};

struct jm_kube_resources {
    struct jm_kube_resource *items;
    size_t count;
};

/* The built-in ones and those of the setting `kinds`, which may replace them. A failure sets
 * `*line`. Release `out->items` with free() in any case. */
int jm_kube_resources_make(const struct jm_yaml *kinds, struct jm_kube_resources *out, size_t *line,
                           struct jm_error *err);

/* Whether it can stand in a URL as it is, as the API's names do. */
bool jm_kube_is_name(const char *text);

#endif
