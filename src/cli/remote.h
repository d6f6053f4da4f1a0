/* For the commands that can ask a daemon instead of the archive. */
#ifndef JM_CLI_REMOTE_H
#define JM_CLI_REMOTE_H

#include <json.h>

#include "cli/cli.h"

#define JM_URL_FLAG                                               \
    {                                                             \
        "url", 0, "URL", "ask this daemon instead of the archive" \
    }

/* --url, else JOBMETER_URL unless --state-dir is given, else NULL. */
const char *jm_cli_url(const struct jm_args *args);

/* GETs `path`, which is already escaped, with JOBMETER_TOKEN. Release the value with
 * json_object_put(). NULL after saying why there is none. */
struct json_object *jm_cli_ask(const char *url, const char *path);

/* The same for every page of the list of jobs, as one. */
struct json_object *jm_cli_ask_jobs(const char *url);

/* The newest job's id, for the caller to free; or NULL after saying why there is none. */
char *jm_cli_ask_newest(const char *url);

/* The same for `route`, such as "/trace", of a job or with NULL the newest. Those of `flags` that
 * were given are its query; it ends with NULL, and may be NULL. */
struct json_object *jm_cli_ask_job(const struct jm_args *args, const char *job_id,
                                   const char *route, const char *const *flags);

#endif
