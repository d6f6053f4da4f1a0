#include "store/archive_prune.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "store/archive_folder.h"
#include "store/event_archive.h"
#include "store/newer.h"
#include "store/relayed.h"

/* No job's folder starts with a dot. */
#define REMOVED_PREFIX ".pruned-"

struct survey {
    struct jm_job_standing standing;
    double now;
    size_t dated_parts;
    bool unreadable;
};

/* A suspended job stops beating, but is not over. */
static bool is_seen_alive(const struct jm_run *run)
{
    struct jm_process_id found;
    return run->end == JM_RUN_GOING && run->supervisor.space &&
           jm_process_find(run->supervisor.pid, &found) == 0 &&
           jm_process_equal(found, run->supervisor);
}

static int survey_part(void *context, const char *part, const struct jm_profile *profile)
{
    (void)part;
    struct survey *survey = context;
    struct jm_job_standing *standing = &survey->standing;
    double last = fmax(profile->start_time, profile->beat_time);
    for (size_t i = 0; i < profile->run_count; i++) {
        last = fmax(last, profile->runs[i].end_time);
        standing->running |= is_seen_alive(&profile->runs[i]);
    }
    standing->running |=
        jm_profile_state(profile, survey->now, jm_process_is_gone) == JM_PART_RUNNING;
    standing->last_time = fmax(standing->last_time, last);
    survey->dated_parts += !isnan(last);
    return 0;
}

static void survey_failure(void *context, const char *path, int code)
{
    (void)path;
    struct survey *survey = context;
    survey->standing.newer |= code == -ENOTSUP;
    /* A running job's profile is always whole, but that does not make it readable. */
    survey->unreadable |= code != -EBADMSG && code != -ENOENT && code != -EINVAL;
}

static void survey_files(const char *state_dir, const struct jm_archive_entry *job, double now,
                         struct jm_job_standing *out)
{
    char path[PATH_MAX];
    struct jm_names names;
    int folder = jm_path(path, sizeof path, "%s/" JM_JOBS_FOLDER "/%s", state_dir, job->folder);
    if (folder < 0 || (folder = jm_folder_read(AT_FDCWD, path, 0, &names)) < 0)
        return;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        struct stat status;
        if (jm_ends_with(name, JM_SUMMARY_SUFFIX))
            /* A tree's root saves the job's sums a little after its end. */
            out->running |= fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                            fabs(now - (double)status.st_mtime) < JM_SILENCE_SECONDS;
        else if (!jm_ends_with(name, JM_PROFILE_SUFFIX))
            out->newer |= jm_is_newer_file(folder, name);
    }
    close(folder);
    jm_names_free(&names);
}

int jm_archive_standing(const char *state_dir, const struct jm_archive_entry *job, double now,
                        struct jm_job_standing *out, struct jm_error *err)
{
    struct survey survey = {.standing.last_time = NAN, .now = now};
    struct jm_archive_visitor visitor = {
        .part = survey_part, .failure = survey_failure, .context = &survey};
    int rc = jm_archive_read(state_dir, job->job_id, NULL, &visitor, err);
    *out = survey.standing;
    if (!survey.dated_parts || survey.dated_parts < job->profile_count)
        out->last_time = fmax(out->last_time, job->written_time);
    out->running |= survey.unreadable && now - job->written_time < JM_SILENCE_SECONDS;
    struct jm_event_survey events = jm_event_survey(state_dir, job->folder, now);
    out->running |= events.running;
    survey_files(state_dir, job, now, out);
    out->last_time = fmax(out->last_time, events.written_time);
    return rc;
}

struct removal {
    bool dry_run;
    dev_t device;
    uint64_t *bytes;
    int rc; /* Of the first failure. The rest is still deleted. */
    struct jm_error *err;
    struct jm_buffer path; /* Only for messages. */
};

/* What is already gone is no failure: another prune may be at work. */
static void fail(struct removal *removal, int rc)
{
    if (removal->rc == 0 && rc != -ENOENT)
        removal->rc =
            jm_fail(removal->err, rc, "cannot remove %.400s: %s", jm_buffer_text(&removal->path),
                    rc == -EXDEV ? "another file system is mounted there" : strerror(-rc));
}

static void delete_tree(struct removal *removal, int at, const char *name);

static void delete_contents(struct removal *removal, int at, const char *name)
{
    struct jm_names names;
    int fd = jm_folder_read(at, name, O_NOFOLLOW, &names);
    if (fd < 0) {
        fail(removal, fd);
        return;
    }
    for (size_t i = 0; i < names.count; i++)
        delete_tree(removal, fd, names.items[i]);
    close(fd);
    jm_names_free(&names);
}

static void delete_tree(struct removal *removal, int at, const char *name)
{
    size_t parent_length = removal->path.size;
    jm_buffer_printf(&removal->path, "/%s", name);
    struct stat status;
    if (fstatat(at, name, &status, AT_SYMLINK_NOFOLLOW) < 0) {
        fail(removal, -errno);
    } else if (S_ISDIR(status.st_mode) && status.st_dev != removal->device) {
        fail(removal, -EXDEV);
    } else {
        bool folder = S_ISDIR(status.st_mode);
        if (folder)
            delete_contents(removal, at, name);
        if (!removal->dry_run && unlinkat(at, name, folder ? AT_REMOVEDIR : 0) < 0)
            fail(removal, -errno);
        else if (folder || status.st_nlink == 1)
            *removal->bytes += 512 * (uint64_t)status.st_blocks;
    }
    jm_buffer_truncate(&removal->path, parent_length);
}

/* Returns a descriptor for the folder of jobs, or -1. */
static int start(struct removal *removal, const char *state_dir)
{
    jm_buffer_printf(&removal->path, "%s/" JM_JOBS_FOLDER, state_dir);
    int fd = open(jm_buffer_text(&removal->path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        fail(removal, removal->path.failed ? -ENOMEM : -errno);
    else
        removal->device = status.st_dev;
    return fd;
}

static int finish(struct removal *removal, int jobs)
{
    if (jobs >= 0)
        close(jobs);
    jm_buffer_free(&removal->path);
    return removal->rc;
}

/* A folder that cannot be emptied could still be renamed, which would lose the job and free
 * nothing. */
static int check_removable(int jobs, const char *folder)
{
    struct stat status;
    if (fstatat(jobs, folder, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        faccessat(jobs, ".", W_OK, 0) < 0 ||
        (S_ISDIR(status.st_mode) && faccessat(jobs, folder, W_OK, 0) < 0))
        return -errno;
    return 0;
}

static void remove_job(struct removal *removal, int jobs, const char *folder)
{
    char hidden[NAME_MAX + 1];
    snprintf(hidden, sizeof hidden, REMOVED_PREFIX "%016" PRIx64, jm_unique_bits());
    int rc = check_removable(jobs, folder);
    if (rc == 0 && !removal->dry_run && renameat(jobs, folder, jobs, hidden) < 0)
        rc = -errno;
    if (rc < 0) {
        jm_buffer_printf(&removal->path, "/%s", folder);
        fail(removal, rc);
    } else {
        delete_tree(removal, jobs, removal->dry_run ? folder : hidden);
    }
}

int jm_archive_remove(const char *state_dir, const struct jm_archive_entry *job, bool dry_run,
                      uint64_t *bytes, struct jm_error *err)
{
    struct removal removal = {.dry_run = dry_run, .bytes = bytes, .err = err};
    int jobs = start(&removal, state_dir);
    if (jobs >= 0)
        remove_job(&removal, jobs, job->folder);
    return finish(&removal, jobs);
}

int jm_archive_sweep(const char *state_dir, bool dry_run, uint64_t *bytes, struct jm_error *err)
{
    struct removal removal = {.dry_run = dry_run, .bytes = bytes, .err = err};
    struct jm_names names = {0};
    int jobs = start(&removal, state_dir);
    int listed = jobs < 0 ? -ENOENT : jm_folder_read(jobs, ".", 0, &names);
    if (listed < 0)
        fail(&removal, listed);
    else
        close(listed);
    for (size_t i = 0; i < names.count; i++)
        if (jm_starts_with(names.items[i], REMOVED_PREFIX))
            delete_tree(&removal, jobs, names.items[i]);
    jm_names_free(&names);
    return finish(&removal, jobs);
}
