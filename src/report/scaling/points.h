/* Points of a study as users write and read them: ranks=8,n=20. */
#ifndef JM_REPORT_SCALING_POINTS_H
#define JM_REPORT_SCALING_POINTS_H

#include "analysis/scaling.h"
#include "report/scaling.h"

#define JM_RANKS "ranks"
/* The callpath of a whole job. An MPI function's follows it and an arrow. */
#define JM_JOB_CALLPATH "job"

struct jm_assignment {
    char name[256], value[256];
};

/* Reads the next NAME=VALUE of a list with commas, and moves `*text` on. 1, or 0 at a semicolon or
 * the end, or -EINVAL. */
int jm_next_assignment(const char **text, struct jm_assignment *out, struct jm_error *err);

/* NAN unless all of `text` is a finite number. */
double jm_number_in(const char *text);

/* The parameter that counts ranks, or -1. */
int jm_ranks_param(const struct jm_study *study);

/* Reads one point, and moves `*text` past it. A parameter that it leaves out is NAN. `fixed` has
 * the parameters that are the same in every run, which it may repeat. */
int jm_point_parse(const char **text, const struct jm_study *study, struct json_object *fixed,
                   double at[JM_STUDY_MAX_PARAMS], struct jm_error *err);

/* Notes the parameters that only change together. */
void jm_note_ties(struct json_object *value, const struct jm_study *study,
                  const struct jm_sweep *sweep);

/* Gives each parameter that is NAN its largest value, or the one that goes with another if they
 * only change together. -EINVAL where the sweep can say nothing. */
int jm_point_complete(const struct jm_study *study, const struct jm_sweep *sweep,
                      double at[JM_STUDY_MAX_PARAMS], struct jm_error *err);

void jm_put_point(struct json_object *parent, const char *key, const struct jm_study *study,
                  const double *at);

/* To six digits. */
double jm_rounded(double value);

/* Sets `next_runs`, if the sweep has too few points. */
void jm_put_next_runs(struct json_object *value, const struct jm_study *study,
                      const struct jm_sweep *sweep);

/* Appends such an object as ranks=8,n=20. */
void jm_add_point(struct jm_buffer *out, struct json_object *point);

/* Appends the lines for `why`, `next_runs` and `notes`. */
void jm_add_caveats(struct jm_buffer *out, struct json_object *value);

/* Appends a sentence to `notes`. */
void jm_put_note(struct json_object *value, const char *format, ...) JM_PRINTF(2);

#endif
