/* The few fields of an API object that are needed. Times are Unix seconds, or 0. */
#ifndef JM_COLLECT_KUBE_OBJECT_H
#define JM_COLLECT_KUBE_OBJECT_H

#include <stdint.h>

#include "collect/kube/pick.h"
#include "collect/kube/resources.h"
#include "metrics/stop.h"

#define JM_KUBE_UID_SIZE 48
#define JM_KUBE_NAME_SIZE 254
#define JM_KUBE_VERSION_SIZE 128

struct jm_kube_pod_facts {
    char node[JM_KUBE_NAME_SIZE];
    uint64_t slot; /* The same in the pod that takes its place; 0 if that cannot be told. */
    bool running, succeeded, failed; /* Its phase. */
    bool ready;
    bool crashed; /* A container has failed, and does not run again yet. */
    int32_t restarts;
    int32_t exit_code;
    double ready_change_time, start_time, finish_time;
    /* Why it, or a container's latest run, was stopped. */
    enum jm_stop_reason reason;
    bool reason_is_past; /* That container runs again. */
    char detail[sizeof((struct jm_stop *)0)->detail];
};

struct jm_kube_job_facts {
    bool signs[JM_SIGN_COUNT];
    double sign_times[JM_SIGN_COUNT];
    bool past_deadline;
    double start_time;
    int32_t restarts;
    int32_t pods; /* That it needs at once; 0 if unknown. */
    enum {
        JM_SET_SAYS_NOTHING,
        JM_SET_NOT_READY,
        JM_SET_READY,
    } set; /* What a JobSet's status says of its Jobs. */
};

struct jm_kube_node_facts {
    char pool[64];
    bool ready, unreachable;
    bool preempted, scaled_down; /* By its taints. */
    double change_time;
};

struct jm_kube_object {
    char uid[JM_KUBE_UID_SIZE], namespace[64], name[JM_KUBE_NAME_SIZE];
    char version[JM_KUBE_VERSION_SIZE];
    double creation_time;
    bool terminating;
    /* The job that owns it, or that an Event is about. */
    const struct jm_kube_resource *owner_kind; /* NULL if there is none. */
    char owner_uid[JM_KUBE_UID_SIZE], owner_name[JM_KUBE_NAME_SIZE];
    uint64_t owners_hash;
    union {
        struct jm_kube_pod_facts pod;
        struct jm_kube_job_facts job;
        struct jm_kube_node_facts node;
        int32_t repeats; /* Of an Event. */
    };
};

struct jm_kube_schema {
    struct jm_kube_resources resources;
    const struct jm_yaml *pool_labels; /* A list; the usual ones if it is empty. */
};

/* False if it is damaged. A bookmark has only its `version`. */
bool jm_kube_object_read(const struct jm_kube_schema *schema,
                         const struct jm_kube_resource *resource, struct jm_scanned text,
                         struct jm_kube_object *out);

/* For the files of this folder. */
struct jm_kube_text {
    struct jm_scanned whole, labels, generate_name, spec, status;
};
void jm_kube_pod_read(const struct jm_kube_text *text, struct jm_kube_object *out);
void jm_kube_job_read(const struct jm_kube_resource *kind, const struct jm_kube_text *text,
                      struct jm_kube_job_facts *out);

#endif
