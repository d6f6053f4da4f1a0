/* A scaling study: quantities measured at points of a few parameters, such as ranks and size. */
#ifndef JM_METRICS_STUDY_H
#define JM_METRICS_STUDY_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "base/map.h"

#define JM_STUDY_MAX_PARAMS 4
#define JM_STUDY_MAX_POINTS 2000 /* Of one sweep. */
#define JM_STUDY_MAX_SWEEPS 200000
#define JM_STUDY_NAME_SIZE 4096

/* The repeats at one point. */
struct jm_repeats {
    double at[JM_STUDY_MAX_PARAMS]; /* 0 past the study's parameters. */
    size_t count;
    double sum, min, max;
    double squares; /* Of the distances from their mean. */
};

/* One metric of one part of a program. */
struct jm_sweep {
    struct jm_repeats *samples; /* In the order first seen. */
    size_t count;
    size_t line; /* Where a file first has it, or 0. */
    const char *metric;
    char callpath[];
};

/* All zeroes is empty. */
struct jm_study {
    char *params[JM_STUDY_MAX_PARAMS];
    size_t param_count;
    struct jm_sweep **sweeps; /* In the order first seen. */
    size_t sweep_count;
    struct jm_map index;
};

void jm_study_free(struct jm_study *study);

/* Parameters come before any value. */
int jm_study_add_param(struct jm_study *study, const char *name, struct jm_error *err);

/* Its index, or -1. */
int jm_study_param(const struct jm_study *study, const char *name);

struct jm_observation {
    const char *callpath, *metric;
    double at[JM_STUDY_MAX_PARAMS];
    double value;
    size_t line;
};

/* Errors do not name the line. */
int jm_study_add(struct jm_study *study, const struct jm_observation *observation,
                 struct jm_error *err);

/* NULL if there is none. */
struct jm_sweep *jm_study_find(const struct jm_study *study, const char *callpath,
                               const char *metric);

/* Its sample at that point, or NULL. */
struct jm_repeats *jm_sweep_at(const struct jm_sweep *sweep, const double at[JM_STUDY_MAX_PARAMS]);

struct jm_extent {
    double min, max;
    size_t distinct;
};

struct jm_extent jm_sweep_extent(const struct jm_sweep *sweep, size_t param);

/* Whether they agree in every parameter but this one. */
static inline bool jm_samples_in_line(const struct jm_repeats *a, const struct jm_repeats *b,
                                      size_t param)
{
    for (size_t i = 0; i < JM_STUDY_MAX_PARAMS; i++)
        if (i != param && a->at[i] != b->at[i])
            return false;
    return true;
}

static inline double jm_repeats_mean(const struct jm_repeats *sample)
{
    return sample->sum / (double)sample->count;
}

#endif
