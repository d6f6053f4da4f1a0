/* One reading of the archive, to learn whether the other nodes of a launch make progress. */
#ifndef JM_AGENT_HANG_SURVEY_H
#define JM_AGENT_HANG_SURVEY_H

#include <limits.h>

#include "base/buffer.h"
#include "metrics/profile.h"

struct jm_surveyed_part {
    char name[NAME_MAX + 1];
    char host[80];
    char launch[17];
    double beat_time; /* By its wall clock. */
    struct jm_pulse pulse;
};

/* All zeroes is empty. Only parts that still beat are listed. */
struct jm_survey {
    struct jm_surveyed_part *parts;
    size_t part_count;
    struct jm_process_id *runs; /* Those parts' that are going. */
    size_t run_count;
    size_t ended_ranks;
    bool is_complete; /* Every file could be read. */
};

void jm_survey_free(struct jm_survey *survey);

/* Reads the parts of `launch`, or with NULL of the whole job, except `own_part`. May block. */
void jm_survey_take(const char *state_dir, const char *job_id, const char *launch,
                    const char *own_part, struct jm_survey *out);

/* Whether every part has written anew, both since the `earlier` survey and, by its own clock, since
 * `time`. A cache or a dead node's file passes neither test, and a wrong clock only one. */
bool jm_survey_is_fresh(const struct jm_survey *survey, const struct jm_survey *earlier,
                        double time);

#endif
