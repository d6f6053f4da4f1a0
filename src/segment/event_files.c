#include "segment/event_files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "job/paths.h"

#define OWN_PREFIX "own."
#define MARK_TRIES 3

int jm_archive_spelling(const char *text, char out[NAME_MAX + 1])
{
    struct jm_buffer name = {0};
    jm_add_file_name(&name, text, JM_FOLDER_NAME_MAX);
    jm_copy_text(out, NAME_MAX + 1, jm_buffer_text(&name));
    int rc = jm_buffer_status(&name);
    jm_buffer_free(&name);
    return rc;
}

int jm_event_folder_make(const char *state_dir, const char *job, char path[PATH_MAX],
                         struct jm_error *err)
{
    if (jm_path(path, PATH_MAX, "%s/" JM_JOBS_FOLDER "/%s", state_dir, job) < 0)
        return jm_fail(err, -ENAMETOOLONG, "the state folder's path is too long");
    int rc = jm_make_dirs(state_dir, 0700, err);
    return rc < 0 ? rc : jm_make_dirs(path, 0777, err);
}

int jm_touch(const char *folder, const char *name, const char *suffix, struct jm_error *err)
{
    char path[PATH_MAX];
    if (jm_path(path, sizeof path, "%s/%s%s", folder, name, suffix) < 0)
        return jm_fail(err, -ENAMETOOLONG, "the path of %.200s is too long", folder);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return errno == EEXIST ? 0 : jm_fail_errno(err, "cannot write %s", path);
    close(fd);
    return 0;
}

/* The job's own mark comes first, since `prune` removes an entry in names/ that lacks one. */
int jm_job_name_mark(const char *state_dir, const char *job, const char *name, struct jm_error *err)
{
    char folder[PATH_MAX];
    int rc = jm_event_folder_make(state_dir, job, folder, err);
    if (rc < 0 || (rc = jm_touch(folder, name, JM_NAME_SUFFIX, err)) < 0)
        return rc;
    if (jm_path(folder, sizeof folder, "%s/" JM_NAMES_FOLDER "/%s", state_dir, name) < 0)
        return jm_fail(err, -ENAMETOOLONG, "the state folder's path is too long");
    /* `prune` may remove the folder while it is empty. */
    rc = -ENOENT;
    for (int tries = 0; tries < MARK_TRIES && rc == -ENOENT; tries++)
        if ((rc = jm_make_dirs(folder, 0777, err)) == 0)
            rc = jm_touch(folder, job, "", err);
    return rc;
}

void jm_own_log_name(char name[NAME_MAX + 1])
{
    struct jm_process_id self = jm_process_self();
    snprintf(name, NAME_MAX + 1,
             OWN_PREFIX "%016" PRIx64 "-%" PRId32 "-%" PRIu64 ".%08" PRIx32 JM_EVENTS_SUFFIX,
             self.space, self.pid, self.start_ticks, (uint32_t)jm_unique_bits());
}

bool jm_own_log_writer(const char *name, struct jm_process_id *out)
{
    if (!jm_starts_with(name, OWN_PREFIX))
        return false;
    char *at;
    *out = (struct jm_process_id){.space = strtoull(name + sizeof OWN_PREFIX - 1, &at, 16)};
    if (*at == '-')
        out->pid = (int32_t)strtol(at + 1, &at, 10);
    if (*at == '-')
        out->start_ticks = strtoull(at + 1, &at, 10);
    return *at == '.';
}
