/* For the commands that read reports. */
#ifndef JM_CLI_READING_H
#define JM_CLI_READING_H

#include "report/report.h"

#define JM_HOW_TO_MEASURE "measure one with: jobmeter run -- COMMAND"

/* The job's report, or the newest job's if `job_id` is NULL. NULL after saying why there is none.
 */
struct json_object *jm_cli_report(const char *state_dir, const char *job_id,
                                  enum jm_report_detail detail);

#endif
