/* What the rules find, as members of a report. */
#ifndef JM_REPORT_FINDINGS_H
#define JM_REPORT_FINDINGS_H

#include "report/report.h"
#include "report/training.h"

/* Adds `findings`, and `unchecked` with what was not measured or checked, to a report that has its
 * `gpus`. 0 or -ENOMEM; blocks if the archive does. */
int jm_put_causes(struct json_object *report, const struct jm_report_source *source,
                  const struct jm_job *job, const struct jm_training *training, double now);

#endif
