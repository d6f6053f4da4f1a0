/* What the rules for a probe's causes share. */
#ifndef JM_ANALYSIS_PROBES_RULES_H
#define JM_ANALYSIS_PROBES_RULES_H

#include "analysis/probes/diagnosis.h"
#include "base/buffer.h"

struct jm_probe_inquiry {
    const struct jm_probe_case *problem;
    const struct jm_probe_place *place;
    struct json_object *look;    /* The newest of its host, or NULL. */
    struct json_object *service; /* In that look, or NULL. */
    char who[96];                /* "pid 812 (heat)", "the service on port 80" or "the service". */
    struct json_object *findings;
    int blamed;                            /* The place of the first finding, or -1. */
    struct json_object *links, *unchecked; /* `links` lead from that place to the culprit. */
};

/* A finding, as a rule fills it in. */
struct jm_probe_blame {
    const char *cause, *scope;
    struct json_object *gpu, *process; /* Of a look, or NULL. */
    struct jm_buffer title, evidence, advice;
    struct jm_buffer state, deed; /* For the chain: of the GPU or host, and of the process. */
};

/* Adds the finding unless it is there, and frees the buffers. */
void jm_probe_blame(struct jm_probe_inquiry *inquiry, struct jm_probe_blame *blame);

/* "pid 812 (heat)". */
struct jm_process_words {
    char text[96];
};
struct jm_process_words jm_process_words(struct json_object *process);

/* Each judges the inquiry's place. */
void jm_probe_judge_gpus(struct jm_probe_inquiry *inquiry);
/* A service that cannot get any memory may never show on the GPU. */
void jm_probe_judge_other_gpus(struct jm_probe_inquiry *inquiry);
void jm_probe_judge_cpu(struct jm_probe_inquiry *inquiry);

#endif
