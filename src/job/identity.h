/* Which job, attempt and launch a process belongs to, from its environment. */
#ifndef JM_JOB_IDENTITY_H
#define JM_JOB_IDENTITY_H

#include <stdbool.h>

#include "job/place.h"

/* `run` sets this for its job, so that a `run` further in joins the same launch. */
#define JM_ENV_LAUNCH "JOBMETER_LAUNCH"

/* The launch of what a daemon reads from programs outside any `run`, on every node. */
#define JM_LOOSE_LAUNCH "0000000000000001"

enum jm_id_source {
    JM_ID_USER, /* -j or JOBMETER_JOB. */
    JM_ID_SCHEDULER,
    JM_ID_LAUNCHER, /* Launchers reuse their ids, so an older job may have this one. */
    JM_ID_GENERATED,
};

/* The strings are allocated. Those marked optional are NULL when unknown. */
struct jm_identity {
    char *job_id;
    enum jm_id_source id_source;
    /* An opaque key, equal in all of one attempt: the scheduler's job id and restart count, else
     * the launch. */
    char *attempt;
    /* 16 hex digits. A launch is one start of a launcher with `run` inside it, on every node, or
     * one `run` by itself. */
    char launch[17];
    bool shared;    /* Other runs may belong to this launch. */
    bool inherited; /* The launch is that of a `run` further out, which prints the report. */
    struct jm_place place;
    char *node;         /* JOBMETER_NODE, else the host name. */
    char *scheduler;    /* Optional: "slurm", "pbs", "lsf" or "flux". */
    char *scheduler_id; /* Optional. */
    char *step;         /* Optional: Slurm's step id. */
    char *partition;    /* Optional. */
    char *cluster;      /* Optional. */
    int node_count;     /* Of the launch; 0 if unknown. */
    /* What the scheduler granted on this node; 0 if it does not say. */
    double allotted_cpus;
    double allotted_memory_bytes;
    double allotted_gpus;
};

/* `job_id` is the -j flag, or NULL. `env` is like environ. Launchers that put no id into the
 * environment are recognised through `proc`, the path of /proc. Returns 0 or -ENOMEM. */
int jm_identity_find(struct jm_identity *out, const char *job_id, char *const *env,
                     const char *proc);

/* The value of JM_ENV_LAUNCH for this identity's children; the caller frees it. */
char *jm_identity_export(const struct jm_identity *identity);

/* 0 or -ENOMEM. `to` is overwritten. */
int jm_identity_copy(struct jm_identity *to, const struct jm_identity *from);

/* Accepts all zeroes. */
void jm_identity_free(struct jm_identity *identity);

/* Sets `*name` as jm_set_text() does, to JOBMETER_NODE or else the host name. */
int jm_node_name(char **name, char *const *env);

#endif
