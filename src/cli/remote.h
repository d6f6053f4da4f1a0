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

#endif
