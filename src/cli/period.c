#include "report/period.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/input.h"
#include "cli/remote.h"
#include "formats/signal_file.h"
#include "report/report.h"

#define MAX_FILE_BYTES ((size_t)1 << 30)

static struct json_object *of_file(const char *path, const char *metric)
{
    struct jm_buffer text = {0};
    struct jm_signal signal = {0};
    struct json_object *value = NULL;
    struct jm_error err;
    char name[JM_SIGNAL_NAME_SIZE];
    if (jm_cli_read_text(path, MAX_FILE_BYTES, &text, &err) < 0 ||
        jm_signal_parse(jm_buffer_text(&text), text.size, metric, &signal, name, &err) < 0 ||
        jm_period_of_signal(&signal, name, &value, &err) < 0)
        jm_cli_warn("%s: %s", path, err.message);
    jm_buffer_free(&text);
    free(signal.points);
    return value;
}

static void warn_of(void *context, const char *path, const char *why)
{
    (void)context;
    jm_cli_warn("%s: %s", path, why);
}

static struct json_object *of_job(const struct jm_args *args, const char *id)
{
    char path[PATH_MAX], *newest = NULL;
    const char *state_dir = jm_cli_state_dir(args, path);
    if (!state_dir)
        return NULL;
    struct json_object *value = NULL;
    struct jm_error err;
    int rc = id ? 0 : jm_report_newest(state_dir, jm_unix_seconds(), &newest, &err);
    struct jm_trace_source source = {state_dir, id ? id : newest, warn_of, NULL};
    if (rc == 0)
        rc = jm_period_of_job(&source, jm_flag(args, "metric"), &value, &err);
    if (rc == -ENOENT && id && strpbrk(id, "./") && !strstr(err.message, "trace"))
        jm_cli_warn("there is no file %s, and %s", id, err.message);
    else if (rc < 0)
        jm_cli_warn("%s", err.message);
    free(newest);
    return value;
}

static struct json_object *find(const struct jm_args *args)
{
    const char *operand = args->operands[0];
    struct stat file;
    /* A job often shares its name with its output folder, so a folder gives way to a job. */
    if (operand &&
        (strcmp(operand, "-") == 0 || (stat(operand, &file) == 0 && !S_ISDIR(file.st_mode))))
        return of_file(operand, jm_flag(args, "metric"));
    if (jm_cli_url(args))
        return jm_cli_ask_job(args, operand, "/period", (const char *[]){"metric", NULL});
    return of_job(args, operand);
}

static int period_main(const struct jm_args *args)
{
    struct json_object *value = find(args);
    if (!value)
        return JM_EXIT_FAILURE;
    struct jm_buffer out = {0};
    if (jm_flag(args, "json"))
        jm_json_write(value, &out);
    else
        jm_period_text(value, jm_unix_seconds(), &out);
    json_object_put(value);
    return jm_cli_print(&out);
}

static const struct jm_flag flags[] = {
    {"metric", 0, "NAME", "a job's series, a file's column, or FTIO's mode"},
    {"json", 0, NULL, "print JSON"},
    JM_URL_FLAG,
    {0},
};

const struct jm_command jm_command_period = {
    .name = "period",
    .usage = "[FILE|JOB] [--metric NAME] [--json]",
    .summary = "Find the period of a job's I/O or of any series, and its next phase",
    .details =
        "FILE is a CSV of times in seconds and values, or FTIO's JSON; - is standard input.\n"
        "JOB is the newest by default, and may be running. `jobmeter trace JOB` lists its\n"
        "series; without --metric, the bytes that it wrote and read are tried.",
    .flags = flags,
    .max_operands = 1,
    .main = period_main,
};
