/* The Metric Proxy's launcher. It becomes `jobmeter run`. */
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/wrappers.h"
#include "base/array.h"
#include "base/text.h"
#include "cli/cli.h"
#include "job/env.h"
#include "job/identity.h"

#define GO_ON (-1)

static const char help[] =
    "Usage: proxy_run [FLAGS] -- CMD...\n\n"
    "Run a job as `jobmeter run --quiet` does, with the Metric Proxy's flags.\n\n"
    "  -e, --exporter LIST    mpi, strace (default: both)\n"
    "  -l, --listexporters    list them\n"
    "  -j, --jobid ID         name the job\n"
    "  -u, --unixsocket PATH  only sets PROXY_PATH; jobmeter needs no socket\n"
    "  -S, --period MS        only sets PROXY_PERIOD; counts are visible at once\n"
    "  -V, --version          print the version\n"
    "  -h, --help             show this help\n";

static const struct option flags[] = {
    {"exporter", required_argument, NULL, 'e'}, {"listexporters", no_argument, NULL, 'l'},
    {"jobid", required_argument, NULL, 'j'},    {"unixsocket", required_argument, NULL, 'u'},
    {"period", required_argument, NULL, 'S'},   {"version", no_argument, NULL, 'V'},
    {"help", no_argument, NULL, 'h'},           {0},
};

struct launch {
    char *job_id;
    bool chose_exporters, chose_mpi, chose_strace;
};

static int complain(int status, const char *what, const char *text)
{
    struct jm_buffer safe = {0};
    jm_add_printable(&safe, text);
    fprintf(stderr, "proxy_run: %s%s\n", what, jm_buffer_text(&safe));
    jm_buffer_free(&safe);
    return status;
}

static int print(const char *text)
{
    return fputs(text, stdout) < 0 || fflush(stdout) != 0 ? JM_EXIT_FAILURE : JM_EXIT_OK;
}

static int set(const char *variable, const char *value)
{
    return setenv(variable, value, 1) == 0 ? GO_ON : complain(JM_EXIT_FAILURE, "no memory", "");
}

static int take_exporters(struct launch *launch, char *list)
{
    launch->chose_exporters = true;
    for (const char *name; (name = strsep(&list, ","));) {
        if (strcmp(name, "mpi") == 0)
            launch->chose_mpi = true;
        else if (strcmp(name, "finstrument") == 0)
            complain(GO_ON, "calls of functions are not counted; going on without ", name);
        else if (strcmp(name, "strace") == 0)
            launch->chose_strace = true;
        else
            return complain(JM_EXIT_FAILURE, "the exporters are mpi and strace, not ", name);
    }
    return GO_ON;
}

static int take_flag(struct launch *launch, int letter, char *value)
{
    switch (letter) {
    case 'e':
        return take_exporters(launch, value);
    case 'j':
        launch->job_id = *value ? value : NULL;
        return set("PROXY_JOB_ID", value);
    case 'u':
        return set("PROXY_PATH", value);
    case 'S':
        if (!*value || value[strspn(value, "0123456789")])
            return complain(JM_EXIT_USAGE, "the period is in whole milliseconds, not ", value);
        return set("PROXY_PERIOD", value);
    case 'l':
        return print(" - mpi\n - strace\n");
    case 'V':
        return print("proxy_run (jobmeter) " JM_VERSION "\n");
    case 'h':
        return print(help);
    default:
        return complain(JM_EXIT_USAGE, "see proxy_run --help", "");
    }
}

/* PMIX_ID is NAMESPACE.RANK. It serves where nothing that jobmeter knows names the job. */
static char *pmix_job_id(char *id, size_t size)
{
    const char *pmix = jm_env_text(environ, "PMIX_ID");
    struct jm_identity identity;
    if (!pmix || jm_identity_find(&identity, NULL, environ, "/proc") < 0)
        return NULL;
    bool unnamed = identity.id_source == JM_ID_GENERATED;
    jm_identity_free(&identity);
    snprintf(id, size, "%.*s", (int)strcspn(pmix, "."), pmix);
    return unnamed && *id ? id : NULL;
}

static int become_run(const struct launch *launch, char **command, size_t word_count)
{
    char jobmeter[PATH_MAX], pmix[256], parent[16];
    struct jm_error err;
    if (jm_wrapper_find_file("jobmeter", jobmeter, sizeof jobmeter, &err) < 0)
        return complain(JM_EXIT_FAILURE, "", err.message);
    const char *job_id = launch->job_id ? launch->job_id : pmix_job_id(pmix, sizeof pmix);
    snprintf(parent, sizeof parent, "%d", (int)getppid());
    if (set("METRIC_PROXY_LAUNCHER_PPID", parent) != GO_ON ||
        (job_id && set("JOBMETER_JOB", job_id) != GO_ON))
        return JM_EXIT_FAILURE;

    bool mpi = launch->chose_mpi || !launch->chose_exporters;
    bool io = launch->chose_strace || !launch->chose_exporters;
    char *wrappers = mpi ? (io ? "io" : "mpi") : (io ? "none,io" : "none");
    char *const start[] = {jobmeter, "run", "--quiet", "-e", wrappers, "--"};
    char **words = calloc(JM_COUNT(start) + word_count + 1, sizeof *words);
    if (!words)
        return complain(JM_EXIT_FAILURE, "no memory", "");
    memcpy(words, start, sizeof start);
    memcpy(words + JM_COUNT(start), command, word_count * sizeof *words);
    execv(jobmeter, words);
    jm_fail_errno(&err, "cannot run %s", jobmeter);
    free(words);
    return complain(JM_EXIT_FAILURE, "", err.message);
}

int main(int argc, char **argv)
{
    struct launch launch = {0};
    for (int letter; (letter = getopt_long(argc, argv, "+e:lj:u:S:Vh", flags, NULL)) != -1;) {
        int status = take_flag(&launch, letter, optarg);
        if (status != GO_ON)
            return status;
    }
    if (optind >= argc)
        return complain(JM_EXIT_FAILURE, "no command to run; give one after --", "");
    return become_run(&launch, argv + optind, (size_t)(argc - optind));
}
