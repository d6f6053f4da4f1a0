/* Merges a job's parts into its report: one JSON value, from which every other form is rendered. */
#ifndef JM_REPORT_REPORT_H
#define JM_REPORT_REPORT_H

#include <json.h>
#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"
#include "formats/json.h"
#include "metrics/profile.h"

enum jm_report_detail {
    JM_REPORT_BRIEF, /* Enough for the one-screen text, and without a member for each rank. */
    JM_REPORT_WHOLE,
};

struct jm_live_part {
    const char *name;
    struct jm_profile profile;
};

struct jm_report_source {
    const char *state_dir; /* NULL to read no archive. */
    const char *job_id;
    /* A part that is newer in memory than in the archive, or missing there; both may be NULL. */
    const char *own_part;
    const struct jm_profile *own_profile;
    /* A launch to report as failed though some of its ranks still run; or NULL. */
    const char *failed_launch;
    /* A daemon's parts in memory, which stand in for the archive's copies of them. */
    const struct jm_live_part *live_parts;
    size_t live_part_count;
    bool skips_traces; /* They are not checked for damage. */
};

/* The part in memory to which the archive's copy of it gives way, or NULL. */
const struct jm_profile *jm_report_source_stand_in(const struct jm_report_source *source,
                                                   const char *part);

/* Release `*out` with json_object_put(). -ENOENT if there is no such job. With `own_profile`, an
 * archive that cannot be read is no failure. Blocks if the archive does. */
int jm_report_build(const struct jm_report_source *source, enum jm_report_detail detail, double now,
                    struct json_object **out, struct jm_error *err);

/* The report's `job` alone, which takes less reading. Otherwise as above. */
int jm_report_source_outline(const struct jm_report_source *source, double now,
                             struct json_object **out, struct jm_error *err);

/* Appends to `out`. The text is one screen, unless `full`. */
void jm_report_text(struct json_object *report, bool full, struct jm_buffer *out);

/* Fills `value` with the report's `job`. One that cannot be read keeps its id and says why. */
int jm_report_outline(const char *state_dir, const char *job_id, double now,
                      struct json_object *value, struct jm_error *err);

/* When the latest attempt of such a job started; 0 if it does not say. */
double jm_job_last_start(struct json_object *job);

/* {"jobs": [job, ...]}, the one whose latest attempt started last first. */
int jm_report_jobs(const char *state_dir, double now, struct json_object **out,
                   struct jm_error *err);

/* The first of those; the caller frees `*job_id`. -ENOENT if there is none. */
int jm_report_newest(const char *state_dir, double now, char **job_id, struct jm_error *err);

#endif
