#include "segment/origin.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "job/env.h"
#include "job/paths.h"
#include "segment/file.h"
#include "segment/header.h"

static struct {
    uint64_t settings; /* 0 if nothing is remembered. */
    struct jm_place place;
    char part[NAME_MAX + 2];
    char runtime[PATH_MAX];
    char job[JM_SEGMENT_JOB_MAX + 2]; /* One that is too long stays too long. */
} remembered;

static const char *variable(const char *name)
{
    const char *value = jm_env_text(environ, name);
    return value ? value : "";
}

/* A hash of the variables that choose the folder; 0 if neither is set. */
static uint64_t settings(void)
{
    const char *runtime = variable("JOBMETER_RUNTIME_DIR"), *part = variable(JM_ENV_PART);
    return *runtime || *part ? jm_hash_text(part, jm_hash_text(runtime, 0)) | 1 : 0;
}

static const char *job_id(char scheduler_id[JM_SCHEDULER_ID_SIZE])
{
    jm_scheduler_job_id(environ, scheduler_id);
    const char *given = jm_env_job_id(environ);
    return given ? given : scheduler_id;
}

void jm_segment_remember_environment(void)
{
    int saved_errno = errno;
    remembered.settings = 0;
    if (settings() && jm_runtime_dir(remembered.runtime, sizeof remembered.runtime) == 0 &&
        jm_make_absolute(remembered.runtime, sizeof remembered.runtime) == 0) {
        jm_copy_text(remembered.part, sizeof remembered.part, variable(JM_ENV_PART));
        char scheduler_id[JM_SCHEDULER_ID_SIZE];
        jm_copy_text(remembered.job, sizeof remembered.job, job_id(scheduler_id));
        remembered.place = jm_place_from_env(environ);
        remembered.settings = settings();
    }
    errno = saved_errno;
}

static int open_folder(const char *runtime, const char *part)
{
    if (part[0] == '.' || strchr(part, '/'))
        return -EINVAL;
    int top = jm_runtime_dir_open(runtime, NULL);
    if (top < 0 || !*part)
        return top;
    int folder = openat(top, part, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        folder = -errno;
    close(top);
    return folder;
}

/* Apart, since the usual way may be taken on a coroutine's small stack. */
static __attribute__((noinline)) int open_folder_anew(void)
{
    char runtime[PATH_MAX];
    int rc = jm_runtime_dir(runtime, sizeof runtime);
    return rc < 0 ? rc : open_folder(runtime, variable(JM_ENV_PART));
}

int jm_segment_origin_open(struct jm_segment_origin *out)
{
    /* A set-user-id program must not leave its owner's files where its caller likes. */
    if (getauxval(AT_SECURE))
        return -EPERM;
    uint64_t now = settings();
    out->place = jm_segment_origin_place();
    out->job = remembered.settings && !now ? remembered.job : job_id(out->scheduler_id);
    if (remembered.settings && (!now || now == remembered.settings))
        return open_folder(remembered.runtime, remembered.part);
    return open_folder_anew();
}

int jm_segment_origin_part_dir(char *path, size_t size)
{
    struct jm_segment_origin origin;
    int folder = jm_segment_origin_open(&origin);
    if (folder < 0)
        return folder;
    close(folder);
    uint64_t now = settings();
    if (remembered.settings && (!now || now == remembered.settings))
        return remembered.part[0]
                   ? jm_path(path, size, "%s/%s", remembered.runtime, remembered.part)
                   : -ENOENT;
    const char *part = variable(JM_ENV_PART);
    if (!*part || jm_runtime_dir(path, size) < 0 || jm_make_absolute(path, size) < 0)
        return -ENOENT;
    return jm_path(path + strlen(path), size - strlen(path), "/%s", part);
}

struct jm_place jm_segment_origin_place(void)
{
    return remembered.settings && !settings() ? remembered.place : jm_place_from_env(environ);
}
