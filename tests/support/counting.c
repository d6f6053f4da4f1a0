#include "support/counting.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "job/paths.h"
#include "segment/file.h"
#include "support/testing.h"

void count_into(const char *dir)
{
    setenv("JOBMETER_RUNTIME_DIR", dir, 1);
    unsetenv(JM_ENV_PART);
}

static void wait_until_stopped(pid_t child)
{
    int status;
    assert_int_equal(waitpid(child, &status, WUNTRACED), child);
    assert_true(WIFSTOPPED(status));
}

pid_t start_child(void (*work)(void))
{
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        /* cmocka's handlers would carry on with the tests in the child. */
        signal(SIGSEGV, SIG_DFL);
        signal(SIGBUS, SIG_DFL);
        for (;; raise(SIGSTOP))
            work();
    }
    wait_until_stopped(child);
    return child;
}

void repeat_child(pid_t child)
{
    kill(child, SIGCONT);
    wait_until_stopped(child);
}

void stop_child(pid_t child)
{
    kill(child, SIGKILL);
    assert_int_equal(waitpid(child, NULL, 0), child);
}

void run_child(void (*work)(void))
{
    stop_child(start_child(work));
}

size_t find_segments(const char *dir, char path[PATH_MAX])
{
    char pattern[PATH_MAX];
    glob_t found = {0};
    jm_path(pattern, sizeof pattern, "%s/*" JM_SEGMENT_SUFFIX, dir);
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    if (count && path)
        jm_copy_text(path, PATH_MAX, found.gl_pathv[0]);
    globfree(&found);
    return count;
}

struct reaping start_reaping(const char *dir)
{
    struct reaping reaping = {0};
    jm_profile_init(&reaping.profile);
    assert_int_equal(jm_harvest_create(dir, NULL, &reaping.harvest), 0);
    reap(&reaping);
    return reaping;
}

void reap(struct reaping *reaping)
{
    assert_int_equal(jm_harvest_sample(reaping->harvest, jm_monotonic_ns(), &reaping->profile), 0);
}

void stop_reaping(struct reaping *reaping)
{
    jm_harvest_destroy(reaping->harvest);
    jm_profile_free(&reaping->profile);
}

double reaped_total(const struct reaping *reaping, const char *key)
{
    const struct jm_series *series =
        jm_series_find(&reaping->profile.tally.series, JM_COUNTER, key);
    return series ? series->total : -1;
}

const char *reaped_gaps(const struct reaping *reaping)
{
    static char text[8192];
    text[0] = '\0';
    for (size_t i = 0; i < reaping->profile.gap_count; i++) {
        size_t length = strlen(text);
        snprintf(text + length, sizeof text - length, "%s\n", reaping->profile.gaps[i].why);
    }
    return text;
}
