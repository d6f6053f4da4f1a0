#include "cli/reading.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "cli/remote.h"

static struct json_object *read_report(const char *state_dir, const char *job_id,
                                       enum jm_report_detail detail)
{
    struct jm_error err;
    double now = jm_unix_seconds();
    char *newest = NULL;
    int rc = job_id ? 0 : jm_report_newest(state_dir, now, &newest, &err);
    if (rc < 0) {
        jm_cli_warn("%s%s", err.message, rc == -ENOENT ? "; " JM_HOW_TO_MEASURE : "");
        return NULL;
    }
    struct jm_report_source source = {.state_dir = state_dir, .job_id = job_id ? job_id : newest};
    struct json_object *report = NULL;
    rc = jm_report_build(&source, detail, now, &report, &err);
    if (rc == -ENOENT)
        jm_cli_warn("there is no job \"%.200s\" in %s; list the jobs with: jobmeter jobs",
                    source.job_id, state_dir);
    else if (rc < 0)
        jm_cli_warn("%s", err.message);
    free(newest);
    return report;
}

struct json_object *jm_cli_report(const struct jm_args *args, const char *job_id,
                                  enum jm_report_detail detail)
{
    if (jm_cli_url(args))
        return jm_cli_ask_job(args, job_id, "", NULL);
    char state_dir[PATH_MAX];
    return jm_cli_state_dir(args, state_dir) ? read_report(state_dir, job_id, detail) : NULL;
}

struct json_object *jm_cli_jobs(const struct jm_args *args)
{
    if (jm_cli_url(args))
        return jm_cli_ask_jobs(jm_cli_url(args));
    char state_dir[PATH_MAX];
    struct json_object *list = NULL;
    struct jm_error err;
    if (jm_cli_state_dir(args, state_dir) &&
        jm_report_jobs(state_dir, jm_unix_seconds(), &list, &err) < 0)
        jm_cli_warn("%s", err.message);
    return list;
}
