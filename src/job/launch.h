/* What all the ranks of one start of a launcher have in common. */
#ifndef JM_JOB_LAUNCH_H
#define JM_JOB_LAUNCH_H

#include <stdbool.h>
#include <stdint.h>

#include "job/place.h"

struct jm_launch {
    uint64_t key;       /* Equal on every rank, and as far as can be, in no other launch. */
    char name[256];     /* A job id, for when no scheduler gives one. May be empty. */
    bool named_by_user; /* So using the name again continues the job. */
    int restarts;       /* By the launcher itself. */
    int node_count;     /* 0 if unknown. */
};

struct jm_launch jm_launch_find(struct jm_place place, char *const *env, const char *proc);

#endif
