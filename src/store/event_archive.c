#include "store/event_archive.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "segment/entry_writer.h"
#include "segment/event_files.h"
#include "store/archive_folder.h"

#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)

static double written_time(const struct stat *status)
{
    return (double)status->st_mtim.tv_sec + (double)status->st_mtim.tv_nsec / 1e9;
}

static bool ends_with_end(int fd, off_t size)
{
    char tail[JM_ENTRY_MAX_BYTES + 1];
    off_t start = size > JM_ENTRY_MAX_BYTES ? size - JM_ENTRY_MAX_BYTES : 0;
    ssize_t count = pread(fd, tail, JM_ENTRY_MAX_BYTES, start);
    const char *newline = count > 1 ? memrchr(tail, '\n', (size_t)count - 1) : NULL;
    if (!newline)
        return false;
    tail[count] = '\0';
    return jm_starts_with(newline + 1, "{\"process_end_time\"") ||
           jm_starts_with(newline + 1, "{\"job_end_time\"");
}

bool jm_own_log_is_live(int folder, const char *name, double now)
{
    struct jm_process_id writer;
    if (!jm_own_log_writer(name, &writer))
        return false;
    if (writer.space && writer.space == jm_process_self().space)
        return !jm_process_is_gone(writer);
    int fd = openat(folder, name, OPEN_FLAGS);
    if (fd < 0)
        return false;
    struct stat status;
    /* The lock is that of a process in another container on this host. */
    bool live = (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) ||
                (fstat(fd, &status) == 0 && now - written_time(&status) < JM_LOG_QUIET_SECONDS &&
                 !ends_with_end(fd, status.st_size));
    close(fd);
    return live;
}

struct jm_event_survey jm_event_survey(const char *state_dir, const char *job, double now)
{
    struct jm_event_survey survey = {.written_time = NAN};
    char path[PATH_MAX];
    struct jm_names names;
    int folder = jm_path(path, sizeof path, "%s/" JM_JOBS_FOLDER "/%s", state_dir, job);
    if (folder < 0 || (folder = jm_folder_read(AT_FDCWD, path, 0, &names)) < 0)
        return survey;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        struct jm_process_id writer;
        struct stat status;
        if (!jm_is_part_file(name, JM_EVENTS_SUFFIX))
            continue;
        survey.running = survey.running || jm_own_log_is_live(folder, name, now);
        bool posted = jm_starts_with(name, JM_POSTED_PREFIX);
        survey.posted |= posted;
        if ((posted || jm_own_log_writer(name, &writer)) && fstatat(folder, name, &status, 0) == 0)
            survey.written_time = fmax(survey.written_time, written_time(&status));
    }
    close(folder);
    jm_names_free(&names);
    return survey;
}

static void sweep_name(const char *state_dir, int names_folder, const char *name)
{
    struct jm_names jobs;
    int folder = jm_folder_read(names_folder, name, O_NOFOLLOW, &jobs);
    if (folder < 0)
        return;
    for (size_t i = 0; i < jobs.count; i++) {
        char mark[PATH_MAX];
        if (jm_path(mark, sizeof mark, "%s/" JM_JOBS_FOLDER "/%s/%s" JM_NAME_SUFFIX, state_dir,
                    jobs.items[i], name) == 0 &&
            access(mark, F_OK) < 0 && errno == ENOENT)
            unlinkat(folder, jobs.items[i], 0);
    }
    close(folder);
    jm_names_free(&jobs);
    unlinkat(names_folder, name, AT_REMOVEDIR);
}

void jm_job_names_sweep(const char *state_dir)
{
    char path[PATH_MAX];
    struct jm_names names;
    int folder = jm_path(path, sizeof path, "%s/" JM_NAMES_FOLDER, state_dir);
    if (folder < 0 || (folder = jm_folder_read(AT_FDCWD, path, O_NOFOLLOW, &names)) < 0)
        return;
    for (size_t i = 0; i < names.count; i++)
        sweep_name(state_dir, folder, names.items[i]);
    close(folder);
    jm_names_free(&names);
}
