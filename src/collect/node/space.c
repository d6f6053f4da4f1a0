#include "collect/node/space.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/syscalls.h"

/* After this long the list is stale, and a folder on the way may have become an autofs trigger. */
#define STALE_NS (5 * JM_NS_PER_SECOND)

struct question {
    char *point;
    int code;
    struct statfs space;
};

struct jm_space_survey {
    atomic_int holders;
    atomic_size_t progress;
    size_t count;
    struct question questions[];
};

static atomic_int busy_threads;

int jm_space_ask(const char *mount_point, struct statfs *space)
{
    /* statfs() on the path would trigger an automount; O_PATH without O_DIRECTORY does not. */
    int fd = open(mount_point, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    int rc = fstatfs(fd, space) < 0 ? -errno : 0;
    close(fd);
    return rc == 0 && space->f_type == AUTOFS_SUPER_MAGIC ? -ENODEV : rc;
}

static void free_survey(struct jm_space_survey *survey)
{
    for (size_t i = 0; i < survey->count; i++)
        free(survey->questions[i].point);
    free(survey);
}

void jm_space_survey_release(struct jm_space_survey *survey)
{
    if (survey && atomic_fetch_sub(&survey->holders, 1) == 1)
        free_survey(survey);
}

/* Not even SIGKILL ends some waits. Such a thread must not keep the process's pipes and locks
 * open after the rest of it has gone. */
static void drop_descriptors(void)
{
    const unsigned close_range_unshare = 2;
    if (syscall(SYS_close_range, 0, ~0U, close_range_unshare) == 0)
        return;
    if (unshare(CLONE_FILES) == 0)
        for (int fd = 0; fd < 1024; fd++)
            close(fd);
}

static void *ask_all(void *argument)
{
    struct jm_space_survey *survey = argument;
    drop_descriptors();
    int64_t stale_ns = jm_monotonic_ns() + STALE_NS;
    for (size_t i = 0; i < survey->count && atomic_load(&survey->holders) > 1; i++) {
        struct question *question = &survey->questions[i];
        question->code = jm_monotonic_ns() < stale_ns
                             ? jm_space_ask(question->point, &question->space)
                             : -ETIMEDOUT;
        /* Pairs with the acquire in jm_space_survey_progress(), which may then read the answer. */
        atomic_store_explicit(&survey->progress, i + 1, memory_order_release);
    }
    jm_space_survey_release(survey);
    atomic_fetch_sub(&busy_threads, 1);
    return NULL;
}

/* The thread starts with every signal blocked, so that it takes none meant for the process. */
static int start_thread(struct jm_space_survey *survey)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    atomic_fetch_add(&busy_threads, 1);
    int rc = -pthread_create(&thread, NULL, ask_all, survey);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (rc == 0)
        pthread_detach(thread);
    else
        atomic_fetch_sub(&busy_threads, 1);
    return rc;
}

int jm_space_survey_start(const char *const *points, size_t count, struct jm_space_survey **out)
{
    struct jm_space_survey *survey = calloc(1, sizeof *survey + count * sizeof *survey->questions);
    if (!survey)
        return -ENOMEM;
    survey->count = count;
    atomic_init(&survey->holders, 2);
    int rc = 0;
    for (size_t i = 0; i < count; i++)
        if (!(survey->questions[i].point = strdup(points[i])))
            rc = -ENOMEM;
    if (rc == 0 && (rc = start_thread(survey)) == 0)
        *out = survey;
    else
        free_survey(survey);
    return rc;
}

bool jm_surveys_are_busy(void)
{
    return atomic_load(&busy_threads) > 0;
}

size_t jm_space_survey_progress(const struct jm_space_survey *survey)
{
    return atomic_load_explicit(&survey->progress, memory_order_acquire);
}

int jm_space_survey_answer(const struct jm_space_survey *survey, size_t index, struct statfs *space)
{
    *space = survey->questions[index].space;
    return survey->questions[index].code;
}
