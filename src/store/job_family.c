#include "store/job_family.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "segment/event_files.h"

static bool has(const struct jm_names *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i], name) == 0)
            return true;
    return false;
}

static int add(struct jm_names *names, const char *name)
{
    if (has(names, name))
        return 0;
    char **item = JM_ARRAY_PUSH(names->items, names->count);
    return item ? jm_set_text(item, name) : -ENOMEM;
}

static int list(const char *state_dir, const char *folder, const char *name, struct jm_names *out)
{
    char path[PATH_MAX];
    *out = (struct jm_names){0};
    int fd = jm_path(path, sizeof path, "%s/%s/%s", state_dir, folder, name);
    if (fd == 0 && (fd = jm_folder_read(AT_FDCWD, path, 0, out)) >= 0)
        close(fd);
    return fd < 0 ? fd : 0;
}

static int add_head(const char *state_dir, const char *job, struct jm_job_family *family)
{
    struct jm_names files;
    int rc = list(state_dir, JM_JOBS_FOLDER, job, &files);
    if (rc == -ENOENT || rc == -ENOTDIR)
        return 0;
    /* One that cannot be listed is kept, so that reading it says why. */
    family->has_head = true;
    rc = add(&family->jobs, job);
    for (size_t i = 0; i < files.count && rc == 0; i++) {
        char *file = files.items[i];
        if (!jm_is_part_file(file, JM_NAME_SUFFIX))
            continue;
        file[strlen(file) - strlen(JM_NAME_SUFFIX)] = '\0';
        rc = add(&family->names, file);
    }
    jm_names_free(&files);
    return rc;
}

/* An entry counts only while the job's own mark agrees, since the id may have been used again. */
static int add_bearers(const char *state_dir, const char *name, struct jm_job_family *family)
{
    struct jm_names jobs;
    int rc = list(state_dir, JM_NAMES_FOLDER, name, &jobs) == -ENOMEM ? -ENOMEM : 0;
    for (size_t i = 0; i < jobs.count && rc == 0; i++) {
        char mark[PATH_MAX];
        if (jm_path(mark, sizeof mark, "%s/" JM_JOBS_FOLDER "/%s/%s" JM_NAME_SUFFIX, state_dir,
                    jobs.items[i], name) == 0 &&
            access(mark, F_OK) == 0)
            rc = add(&family->jobs, jobs.items[i]);
    }
    jm_names_free(&jobs);
    return rc;
}

int jm_job_family_find(const char *state_dir, const char *name, struct jm_job_family *out)
{
    *out = (struct jm_job_family){0};
    char spelt[NAME_MAX + 1];
    int rc = jm_archive_spelling(name, spelt);
    if (rc == 0)
        rc = add(&out->names, spelt);
    if (rc == 0)
        rc = add_head(state_dir, spelt, out);
    if (rc == 0 && !out->has_head && jm_folder_is_shortened(name))
        rc = add_head(state_dir, name, out);
    for (size_t i = 0; i < out->names.count && rc == 0; i++)
        rc = add_bearers(state_dir, out->names.items[i], out);
    return rc;
}

void jm_job_family_free(struct jm_job_family *family)
{
    jm_names_free(&family->jobs);
    jm_names_free(&family->names);
}

bool jm_job_family_has_name(const struct jm_job_family *family, const char *job_name)
{
    char spelt[NAME_MAX + 1];
    return jm_archive_spelling(job_name, spelt) == 0 && has(&family->names, spelt);
}
