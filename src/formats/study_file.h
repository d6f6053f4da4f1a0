/* Scaling studies in files: Extra-P's text, JSON and JSON Lines, and CSV. */
#ifndef JM_FORMATS_STUDY_FILE_H
#define JM_FORMATS_STUDY_FILE_H

#include "base/buffer.h"
#include "metrics/study.h"

/* What a user has said about a CSV's columns. Either may be NULL. */
struct jm_study_columns {
    const char *metric; /* One that is measured. */
    const char *params; /* All that are parameters, with commas between. */
};

/* `text` is from jm_plain_text(), and tells the format. Errors name the place in it. Free `study`
 * whatever this returns. */
int jm_study_read(const char *text, struct jm_study_columns columns, struct jm_study *study,
                  struct jm_error *err);

/* Appends JSON Lines with one line for the mean at each point. Extra-P needs every series at every
 * point, so a sweep that has fewer points than another is left out. Returns how many are. */
size_t jm_study_write(const struct jm_study *study, struct jm_buffer *out);

/* Appends one such line. Unused `params` are NULL. */
void jm_observation_write(const struct jm_observation *observation,
                          char *const params[JM_STUDY_MAX_PARAMS], struct jm_buffer *out);

#endif
