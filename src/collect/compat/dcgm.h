/* dcgm-exporter's default series, with its names, units and labels. */
#ifndef JM_COLLECT_COMPAT_DCGM_H
#define JM_COLLECT_COMPAT_DCGM_H

#include "collect/gpu/board.h"

/* 0 or -ENOMEM. */
int jm_dcgm_add(const struct jm_gpu_board *board, const struct jm_gpu_sample *sample,
                const char *host, struct jm_series_set *into);

#endif
