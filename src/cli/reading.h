/* For the commands that read reports. */
#ifndef JM_CLI_READING_H
#define JM_CLI_READING_H

#include "cli/cli.h"
#include "report/report.h"

#define JM_HOW_TO_MEASURE "measure one with: jobmeter run -- COMMAND"

/* The job's report, or the newest job's if `job_id` is NULL. NULL after saying why there is none.
 */
struct json_object *jm_cli_report(const struct jm_args *args, const char *job_id,
                                  enum jm_report_detail detail);

/* Every job, as jm_report_jobs() gives them; or NULL after saying why not. */
struct json_object *jm_cli_jobs(const struct jm_args *args);

#endif
