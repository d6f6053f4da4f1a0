/* What the environment says about a process's segments. */
#ifndef JM_SEGMENT_ORIGIN_H
#define JM_SEGMENT_ORIGIN_H

#include <stddef.h>

#include "job/place.h"
#include "job/scheduler.h"

struct jm_segment_origin {
    struct jm_place place;
    const char *job; /* JOBMETER_JOB, else the scheduler's id, else empty. */
    char scheduler_id[JM_SCHEDULER_ID_SIZE];
};

/* Returns a descriptor of the folder for this process's segments, or a negative errno. */
int jm_segment_origin_open(struct jm_segment_origin *out);

/* The path of that folder, if a `run` reads it and it exists. */
int jm_segment_origin_part_dir(char *path, size_t size);

struct jm_place jm_segment_origin_place(void);

#endif
