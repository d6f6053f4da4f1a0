#include "store/event_append.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "formats/entry.h"
#include "formats/percent.h"
#include "segment/event_files.h"
#include "store/archive.h"
#include "store/event_archive.h"
#include "store/job_family.h"
#include "store/newer.h"

#define HEADER_BYTES (sizeof JM_EVENT_LOG_HEADER - 1)
#define NO_SENDER "any"

void jm_posted_log_name(const char *node, uid_t sender, char name[NAME_MAX + 1])
{
    char user[16] = NO_SENDER;
    struct jm_buffer spelt = {0};
    if (sender != (uid_t)-1)
        snprintf(user, sizeof user, "%u", (unsigned)sender);
    jm_add_file_name(&spelt, node, 64);
    snprintf(name, NAME_MAX + 1, JM_POSTED_PREFIX "%s.%s", user, jm_buffer_text(&spelt));
    jm_buffer_free(&spelt);
}

typedef int name_visitor(const void *context, const char *job_name);

/* Visits a name again only if another came between. */
static int each_job_name(const struct jm_event_lines *lines, name_visitor *visit,
                         const void *context)
{
    struct jm_entry entry;
    char last[JM_ENTRY_MAX_BYTES] = "";
    const char *end = lines->text + lines->size, *stop;
    for (const char *at = lines->text; (stop = memchr(at, '\n', (size_t)(end - at)));
         at = stop + 1) {
        if (jm_entry_read(at, (size_t)(stop - at), &entry, NULL) < 0 || !entry.has_event ||
            !entry.event.job_name || !entry.job_name[0] || strcmp(entry.job_name, last) == 0)
            continue;
        jm_copy_text(last, sizeof last, entry.job_name);
        int rc = visit(context, last);
        if (rc < 0)
            return rc;
    }
    return 0;
}

struct marking {
    const char *state_dir;
    char job[NAME_MAX + 1];
    struct jm_error *err;
};

static int mark_name(const void *context, const char *job_name)
{
    const struct marking *marking = context;
    char name[NAME_MAX + 1];
    if (jm_archive_spelling(job_name, name) < 0)
        return jm_fail(marking->err, -ENOMEM, "no memory");
    return jm_job_name_mark(marking->state_dir, marking->job, name, marking->err);
}

/* A log that a crash cut short is made to end in a whole line first. */
static int write_after(int fd, off_t size, const struct jm_event_lines *lines)
{
    char last = '\n';
    int rc = 0;
    if (size == 0)
        rc = ftruncate(fd, 0) < 0 ? -errno : jm_write_all(fd, JM_EVENT_LOG_HEADER, HEADER_BYTES);
    else if (pread(fd, &last, 1, size - 1) != 1)
        rc = -EIO;
    else if (last != '\n')
        rc = jm_write_all(fd, "\n", 1);
    if (rc == 0)
        rc = jm_write_all(fd, lines->text, lines->size);
    return rc == 0 && fdatasync(fd) < 0 ? -errno : rc;
}

static int append_to(const char *path, const struct jm_event_lines *lines, struct jm_error *err)
{
    if (jm_is_newer_file(AT_FDCWD, path))
        return jm_fail(err, -ENOTSUP, "%.400s is from a newer jobmeter", path);
    int fd = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0666);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0) {
        int rc = jm_fail_errno(err, "cannot write %s", path);
        if (fd >= 0)
            close(fd);
        return rc;
    }
    off_t size = (size_t)status.st_size < HEADER_BYTES ? 0 : status.st_size;
    int rc = write_after(fd, size, lines);
    if (rc == 0 && size == 0)
        rc = jm_sync_path(path, 2, NULL);
    if (rc < 0 && (size == 0 ? unlink(path) : ftruncate(fd, size)) < 0)
        rc = -errno;
    close(fd);
    return rc < 0 ? jm_fail(err, rc, "cannot write %.400s: %s", path, strerror(-rc)) : 0;
}

int jm_event_prepare(const struct jm_event_lines *lines, struct jm_error *err)
{
    struct marking marking = {.state_dir = lines->state_dir, .err = err};
    char folder[PATH_MAX];
    if (jm_archive_spelling(lines->job_id, marking.job) < 0)
        return jm_fail(err, -ENOMEM, "no memory");
    int rc = jm_event_folder_make(lines->state_dir, marking.job, folder, err);
    return rc < 0 ? rc : each_job_name(lines, mark_name, &marking);
}

int jm_event_append(const struct jm_event_lines *lines, struct jm_error *err)
{
    char folder[PATH_MAX], path[PATH_MAX];
    int rc = jm_event_prepare(lines, err);
    if (rc < 0)
        return rc;
    if (jm_archive_job_dir(lines->state_dir, lines->job_id, folder, sizeof folder) < 0 ||
        jm_path(path, sizeof path, "%s/%s" JM_EVENTS_SUFFIX, folder, lines->log) < 0)
        return jm_fail(err, -ENAMETOOLONG, "the state folder's path is too long");
    return append_to(path, lines, err);
}

struct sender {
    const char *state_dir;
    char number[16];
    const char *name; /* The number, if the user has no name. */
    bool has_part;    /* In the job at hand. */
};

static int check_part(void *context, const char *part, const struct jm_profile *profile)
{
    struct sender *sender = context;
    (void)part;
    if (!profile->user)
        return 0;
    sender->has_part =
        strcmp(profile->user, sender->name) == 0 || strcmp(profile->user, sender->number) == 0;
    return sender->has_part ? 0 : -EPERM;
}

static bool is_posted_by_another(const char *file, const struct sender *sender)
{
    if (!jm_starts_with(file, JM_POSTED_PREFIX))
        return false;
    const char *user = file + strlen(JM_POSTED_PREFIX);
    return !jm_starts_with(user, NO_SENDER ".") &&
           !(jm_starts_with(user, sender->number) && user[strlen(sender->number)] == '.');
}

static int check_posted_logs(const struct sender *sender, const char *folder)
{
    char path[PATH_MAX];
    struct jm_names files;
    int fd = jm_path(path, sizeof path, "%s/" JM_JOBS_FOLDER "/%s", sender->state_dir, folder);
    if (fd < 0 || (fd = jm_folder_read(AT_FDCWD, path, 0, &files)) < 0)
        return fd == -ENOENT ? 0 : fd;
    close(fd);
    int rc = 0;
    for (size_t i = 0; i < files.count && rc == 0; i++)
        rc = is_posted_by_another(files.items[i], sender) ? -EPERM : 0;
    jm_names_free(&files);
    return rc;
}

/* A job is its profiles' user's, and without any, its posters'. */
static int check_job(struct sender sender, const char *folder)
{
    char id[NAME_MAX + 1];
    if (jm_folder_is_shortened(folder) || !jm_percent_decode(id, sizeof id, folder, strlen(folder)))
        jm_copy_text(id, sizeof id, folder);
    struct jm_archive_visitor visitor = {.part = check_part, .context = &sender};
    int rc = jm_archive_read(sender.state_dir, id, NULL, &visitor, NULL);
    if (rc < 0 && rc != -ENOENT)
        return rc;
    return sender.has_part ? 0 : check_posted_logs(&sender, folder);
}

static int check_family(const void *context, const char *name)
{
    const struct sender *sender = context;
    struct jm_job_family family;
    int rc = jm_job_family_find(sender->state_dir, name, &family);
    for (size_t i = 0; i < family.jobs.count && rc == 0; i++)
        rc = check_job(*sender, family.jobs.items[i]);
    jm_job_family_free(&family);
    return rc;
}

int jm_event_check_sender(const struct jm_event_lines *lines, uid_t uid)
{
    struct sender sender = {.state_dir = lines->state_dir};
    struct passwd entry, *found = NULL;
    char texts[4096];
    snprintf(sender.number, sizeof sender.number, "%u", (unsigned)uid);
    getpwuid_r(uid, &entry, texts, sizeof texts, &found);
    sender.name = found ? found->pw_name : sender.number;
    int rc = check_family(&sender, lines->job_id);
    return rc < 0 ? rc : each_job_name(lines, check_family, &sender);
}
