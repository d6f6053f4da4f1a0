/* Ranks hosts by the lost time that jobs' findings trace to them, as a share of their use. */
#ifndef JM_ANALYSIS_OFFENDERS_H
#define JM_ANALYSIS_OFFENDERS_H

#include "base/map.h"
#include "formats/json.h"

/* All zeroes is none. */
struct jm_offenders {
    struct jm_host_record **hosts;
    size_t count;
    struct jm_map by_name;
    size_t jobs;
};

void jm_offenders_free(struct jm_offenders *offenders);

/* Takes a job's report. 0 or -ENOMEM. */
int jm_offenders_add(struct jm_offenders *offenders, struct json_object *report);

/* Sets `jobs`, `hosts`, the worst first, and `exclude`. Check jm_json_status() afterwards. */
void jm_put_offenders(struct json_object *value, struct jm_offenders *offenders);

#endif
