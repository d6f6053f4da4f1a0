/* A node's containers under cAdvisor's names and labels. No I/O. */
#ifndef JM_COLLECT_COMPAT_CADVISOR_H
#define JM_COLLECT_COMPAT_CADVISOR_H

#include "collect/pod_series.h"

/* `gpus` may be NULL. 0 or -ENOMEM. */
int jm_cadvisor_add(const struct jm_containers *containers, const struct jm_gpu_sample *gpus,
                    double time, struct jm_series_set *into);

#endif
