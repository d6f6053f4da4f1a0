/* What the environment says about a process's segments. */
#ifndef JM_SEGMENT_ORIGIN_H
#define JM_SEGMENT_ORIGIN_H

#include "job/place.h"

struct jm_origin {
    struct jm_place place;
    const char *job; /* Never NULL. */
};

/* Returns a descriptor of the folder for this process's segments, or a negative errno. */
int jm_origin_open(struct jm_origin *out);

#endif
