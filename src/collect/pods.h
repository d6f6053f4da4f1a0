/* The Kubernetes pods of this node, from the kubelet's cgroups and files. Needs no API server.
 *
 *   cgroupfs   kubepods/[QOS/]podUID/ID
 *   systemd    kubepods.slice/[kubepods-QOS.slice/]kubepods-[QOS-]podUID.slice/RUNTIME-ID.scope
 *
 * Any call may block. A value that could not be read is NAN, and a name that is not known is "". */
#ifndef JM_COLLECT_PODS_H
#define JM_COLLECT_PODS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "collect/gpu/ownership.h"

#define JM_POD_CONTAINERS_MAX 4096

struct jm_pod_roots {
    const char *cgroup, *proc;
    const char *host; /* Above var/log/containers and var/lib/kubelet. */
};

struct jm_named_amount {
    char name[48];
    double amount;
};

struct jm_named_amounts {
    struct jm_named_amount *items;
    size_t count;
};

struct jm_container {
    char *cgroup;           /* From the root of a hierarchy. */
    size_t pod_cgroup_size; /* How much of that is its pod's. */
    char id[65], pod_uid[37];
    char namespace[64], pod[254];
    char name[64]; /* A pod's sandbox has none. */
    double cpu_seconds, memory_bytes, working_set_bytes;
    struct jm_named_amounts write_seconds; /* By device. */
    struct jm_named_amounts sent_bytes;    /* By interface; in one container of each pod. */
    struct jm_pid_list pids;
    char *gpus; /* Those that it was given: UUIDs or PCI addresses, each between commas; or NULL. */
};

/* Those of one pod stand together. */
struct jm_containers {
    struct jm_container *items;
    size_t count;
};

/* 0 or -ENOMEM; free them either way. */
int jm_containers_read(const struct jm_pod_roots *roots, struct jm_containers *out);
void jm_containers_free(struct jm_containers *containers);

/* The stages of that. */
struct jm_pod_hierarchy {
    const char *folder; /* Below the root of cgroups. */
    bool v2;
};
int jm_containers_find(const char *cgroup_root, struct jm_pod_hierarchy *hierarchy,
                       struct jm_containers *out);
void jm_containers_name(const char *host_root, struct jm_containers *containers);
int jm_containers_find_gpus(const struct jm_pod_roots *roots, struct jm_containers *containers);

#endif
