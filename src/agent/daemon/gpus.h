/* This node's GPUs, as a service. */
#ifndef JM_AGENT_DAEMON_GPUS_H
#define JM_AGENT_DAEMON_GPUS_H

#include "agent/daemon/daemon.h"
#include "collect/gpu/board.h"

/* Whether the node may have any, as of the start or the last reload. */
bool jm_gpus_are_watched(const struct jm_gpus *gpus);

/* Why they are not being read, or NULL. */
const char *jm_gpus_trouble(const struct jm_gpus *gpus);

/* NULL if there is none that is recent. It lasts until the next tick. */
const struct jm_gpu_sample *jm_gpus_sample(const struct jm_gpus *gpus);
const struct jm_gpu_board *jm_gpus_board(const struct jm_gpus *gpus);
struct jm_gpu_tenant jm_gpus_tenant(struct jm_gpus *gpus, int32_t pid);

/* Sets the members of one of the sample's GPUs, with its processes. */
struct json_object;
void jm_gpus_put_gpu(struct jm_gpus *gpus, const struct jm_gpu_sample *sample, size_t place,
                     struct json_object *value);

/* Has `take` called with each sample from now on. There is room for one such. */
void jm_gpus_follow(struct jm_gpus *gpus,
                    void (*take)(void *context, const struct jm_gpu_sample *sample), void *context);

/* The built-in alert rules, as an array of what jm_rule_parse() reads; empty without GPUs. */
struct json_object *jm_gpus_alert_rules(const struct jm_daemon *daemon);
/* Merges the few series that those on the node read. 0 or -ENOMEM. */
int jm_gpus_add_alerting(const struct jm_gpus *gpus, struct jm_series_set *into);

#endif
