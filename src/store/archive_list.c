/* The list of jobs, from the names and times of files. */
#include "store/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/percent.h"
#include "segment/event_files.h"
#include "store/archive_folder.h"
#include "store/relayed.h"

static double changed_time(int at, const char *name, int flags)
{
    struct stat status;
    if (fstatat(at, name, &status, flags) < 0)
        return NAN;
    return (double)status.st_mtim.tv_sec + (double)status.st_mtim.tv_nsec / 1e9;
}

/* NAN if the folder holds no job. */
static double written_time(int jobs, const char *folder, size_t *profile_count)
{
    struct jm_names names;
    int fd = jm_folder_read(jobs, folder, 0, &names);
    /* A folder that cannot be opened is listed, so that reading it says why. */
    if (fd < 0)
        return fd == -ENOTDIR ? NAN : changed_time(jobs, folder, 0);
    double latest = NAN;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        bool profile = jm_is_part_file(name, JM_PROFILE_SUFFIX);
        *profile_count += profile;
        if (profile || jm_is_part_file(name, JM_SUMMARY_SUFFIX) ||
            jm_is_part_file(name, JM_TRACE_SUFFIX) || jm_is_part_file(name, JM_EVENTS_SUFFIX))
            latest = fmax(latest, changed_time(fd, name, AT_SYMLINK_NOFOLLOW));
    }
    close(fd);
    jm_names_free(&names);
    return latest;
}

static int take_job_id(void *context, const char *part, const struct jm_profile *profile)
{
    (void)part;
    struct jm_archive_entry *entry = context;
    if (!jm_folder_is_of(entry->folder, profile->identity.job_id))
        return 0;
    return jm_set_text(&entry->job_id, profile->identity.job_id) < 0 ? -ENOMEM : -ECANCELED;
}

static int push_entry(const char *folder, const char *job_id, size_t profile_count, double time,
                      struct jm_archive_entry **entries, size_t *count)
{
    struct jm_archive_entry *entry = JM_ARRAY_PUSH(*entries, *count);
    if (!entry || jm_set_text(&entry->folder, folder) < 0 ||
        jm_set_text(&entry->job_id, job_id) < 0)
        return -ENOMEM;
    entry->written_time = time;
    entry->profile_count = profile_count;
    return 0;
}

static int add_entry(const char *state_dir, int jobs, const char *folder,
                     struct jm_archive_entry **entries, size_t *count)
{
    char id[NAME_MAX + 1];
    bool shortened = jm_folder_is_shortened(folder);
    if (!shortened &&
        !(jm_percent_decode(id, sizeof id, folder, strlen(folder)) && jm_folder_is_of(folder, id)))
        return 0;
    size_t profile_count = 0;
    double time = written_time(jobs, folder, &profile_count);
    if (isnan(time))
        return 0;
    if (push_entry(folder, shortened ? folder : id, profile_count, time, entries, count) < 0)
        return -ENOMEM;
    struct jm_archive_visitor visitor = {.part = take_job_id, .context = &(*entries)[*count - 1]};
    if (shortened && jm_archive_read(state_dir, folder, NULL, &visitor, NULL) == -ENOMEM)
        return -ENOMEM;
    return 0;
}

static int latest_first(const void *left, const void *right)
{
    const struct jm_archive_entry *a = left, *b = right;
    if (a->written_time != b->written_time)
        return a->written_time > b->written_time ? -1 : 1;
    return strcmp(b->folder, a->folder);
}

int jm_archive_list(const char *state_dir, struct jm_archive_entry **entries, size_t *count,
                    struct jm_error *err)
{
    *entries = NULL;
    *count = 0;
    char path[PATH_MAX];
    struct jm_names names = {0};
    int rc = jm_path(path, sizeof path, "%s/" JM_JOBS_FOLDER, state_dir);
    int jobs = rc < 0 ? rc : jm_folder_read(AT_FDCWD, path, 0, &names);
    if (jobs < 0)
        return jobs == -ENOENT ? 0
                               : jm_fail(err, jobs, "cannot read %s: %s", path, strerror(-jobs));
    for (size_t i = 0; i < names.count && rc == 0; i++)
        rc = add_entry(state_dir, jobs, names.items[i], entries, count);
    close(jobs);
    jm_names_free(&names);
    if (rc < 0) {
        jm_archive_list_free(*entries, *count);
        *entries = NULL;
        *count = 0;
        return jm_fail(err, rc, "no memory to list the jobs in %s", state_dir);
    }
    if (*count > 1)
        qsort(*entries, *count, sizeof **entries, latest_first);
    return 0;
}

int jm_archive_find(const char *state_dir, const char *job_id, struct jm_archive_entry **entries,
                    size_t *count)
{
    *entries = NULL;
    *count = 0;
    char path[PATH_MAX];
    int rc = jm_archive_job_dir(state_dir, job_id, path, sizeof path);
    size_t profile_count = 0;
    double time = rc < 0 ? NAN : written_time(AT_FDCWD, path, &profile_count);
    return isnan(time)
               ? rc
               : push_entry(jm_base_name(path), job_id, profile_count, time, entries, count);
}

void jm_archive_list_free(struct jm_archive_entry *entries, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(entries[i].job_id);
        free(entries[i].folder);
    }
    free(entries);
}
