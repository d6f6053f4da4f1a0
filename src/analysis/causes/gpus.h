/* What the rules about GPUs share. A `gpu` is an entry of the report's `gpus`. */
#ifndef JM_ANALYSIS_CAUSES_GPUS_H
#define JM_ANALYSIS_CAUSES_GPUS_H

#include "analysis/causes.h"

/* -1 if unknown. */
int32_t jm_gpu_index(struct json_object *gpu);

/* "GPU 3 of n13". */
void jm_tell_gpu(struct json_object *gpu, struct jm_buffer *out);

void jm_blame_gpu(struct jm_finding *finding, struct json_object *gpu);

bool jm_is_on_host(struct json_object *gpu, const char *host);

/* The entry of a GPU's `others` that has most of `member`, or NULL. */
struct json_object *jm_gpu_rival(struct json_object *gpu, const char *member);

/* "pid 8812 (miner)". */
void jm_tell_rival(struct json_object *rival, struct jm_buffer *out);
void jm_blame_rival(struct jm_finding *finding, struct json_object *rival);

/* Appends a clause with a capital and a full stop. */
void jm_add_sentence(struct jm_buffer *out, const char *clause);

/* Ranks wait for each other, so GPUs that are slow together cost what the worst of them does. Gives
 * each GPU whose own loss is costly a finding with its part of that, for `describe` to fill. */
void jm_find_slow_gpus(const struct jm_case *c, enum jm_cause cause,
                       double (*loss)(struct json_object *gpu, const void *context),
                       void (*describe)(struct json_object *gpu, const void *context,
                                        struct jm_finding *finding),
                       const void *context, struct jm_findings *out);

#endif
