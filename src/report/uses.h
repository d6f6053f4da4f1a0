/* What each use of time is called. */
#ifndef JM_REPORT_USES_H
#define JM_REPORT_USES_H

#include "analysis/split.h"

struct jm_use_names {
    const char *key;    /* In `time`. */
    const char *row;    /* In a table. */
    const char *phrase; /* After "the time was". */
};

extern const struct jm_use_names jm_uses[JM_USE_COUNT];

#endif
