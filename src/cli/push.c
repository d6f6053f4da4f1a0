#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/pushes.h"
#include "base/file.h"
#include "cli/cli.h"
#include "job/env.h"
#include "job/paths.h"
#include "jobmeter.h"
#include "segment/name.h"

/* Space around the number is what `wc -c` and a script saved on Windows leave. */
static bool parse_value(const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    return end != text && !end[strspn(end, " \t\r\n")] && isfinite(*value);
}

/* False on another node than the run's, which has no such folder. */
static bool run_is_listening(void)
{
    char runtime_dir[PATH_MAX], folder[PATH_MAX];
    const char *part = jm_env_text(environ, JM_ENV_PART);
    return part && jm_runtime_dir(runtime_dir, sizeof runtime_dir) == 0 &&
           jm_path(folder, sizeof folder, "%s/%s", runtime_dir, part) == 0 &&
           access(folder, W_OK) == 0;
}

static int push_to(const struct jm_args *args, const struct jm_identity *identity, const char *key,
                   double value)
{
    bool gauge = jm_flag(args, "gauge");
    if (identity->inherited && run_is_listening()) {
        if (gauge)
            jobmeter_gauge_set(jobmeter_gauge_get(key, NULL), value);
        else
            jobmeter_counter_add(jobmeter_counter_get(key, NULL), value);
        return JM_EXIT_OK;
    }
    if (identity->id_source == JM_ID_GENERATED)
        return jm_cli_fail("no current job; push under `jobmeter run`, or set JOBMETER_JOB");
    char state_dir[PATH_MAX];
    struct jm_error err;
    int rc = jm_state_dir(jm_flag(args, "state-dir"), state_dir, sizeof state_dir, &err);
    if (rc == 0)
        rc = jm_push_to_archive(state_dir, identity, gauge ? JM_GAUGE : JM_COUNTER, key, value,
                                &err);
    /* Under `run`, which has warned of it, a broken folder must not stop a script that has set -e.
     */
    return rc == 0 || identity->inherited ? JM_EXIT_OK : jm_cli_fail("%s", err.message);
}

static int push_main(const struct jm_args *args)
{
    char key[JM_SERIES_KEY_MAX + 1];
    struct jm_error err;
    double value;
    if (jm_series_name_canonical(args->operands[0], key, sizeof key, &err) < 0)
        return jm_cli_misuse(args, "\"%.200s\": %s", args->operands[0], err.message);
    if (!parse_value(args->operands[1], &value))
        return jm_cli_misuse(args, "the value \"%s\" is not a number like 12, 0.5 or 1e6",
                             args->operands[1]);
    if (value < 0 && !jm_flag(args, "gauge"))
        return jm_cli_misuse(args, "a counter cannot fall; use --gauge for %s", args->operands[1]);
    struct jm_identity identity;
    if (jm_identity_find(&identity, NULL, environ, "/proc") < 0)
        return jm_cli_fail("no memory");
    int status = push_to(args, &identity, key, value);
    jm_identity_free(&identity);
    return status;
}

const struct jm_command jm_command_push = {
    .name = "push",
    .usage = "NAME VALUE [--gauge]",
    .summary = "Add to a counter of the current job, from a script",
    .details = "NAME may carry labels: 'files_total{kind=\"mesh\"}'.",
    .flags = (const struct jm_flag[]){{"gauge", 0, NULL, "set a gauge instead"}, {0}},
    .min_operands = 2,
    .max_operands = 2,
    .main = push_main,
};
