/* One job's profiles: saving them and reading them back. */
#include "store/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "formats/percent.h"
#include "formats/profile_file.h"
#include "job/paths.h"
#include "segment/event_files.h"
#include "store/archive_folder.h"

enum {
    STALE_TRIES = 5
};

int jm_archive_job_dir(const char *state_dir, const char *job_id, char *path, size_t size)
{
    struct jm_buffer name = {0};
    jm_add_file_name(&name, job_id, JM_FOLDER_NAME_MAX);
    int rc = jm_buffer_status(&name);
    if (rc == 0)
        rc = jm_path(path, size, "%s/" JM_JOBS_FOLDER "/%s", state_dir, name.data);
    jm_buffer_free(&name);
    return rc;
}

static int profile_path(const char *state_dir, const char *job_id, const char *part,
                        char dir[PATH_MAX], char path[PATH_MAX], struct jm_error *err)
{
    int rc = jm_archive_job_dir(state_dir, job_id, dir, PATH_MAX);
    if (rc == 0)
        rc = jm_path(path, PATH_MAX, "%s/%s" JM_PROFILE_SUFFIX, dir, part);
    return rc < 0 ? jm_fail(err, rc, "state folder %.200s: %s", state_dir, strerror(-rc)) : 0;
}

int jm_archive_save(const char *state_dir, const char *job_id, const char *part, const void *bytes,
                    size_t size, struct jm_error *err)
{
    char dir[PATH_MAX], path[PATH_MAX];
    int rc = profile_path(state_dir, job_id, part, dir, path, err);
    if (rc < 0)
        return rc;
    if (size > JM_PROFILE_MAX_BYTES)
        return jm_fail(err, -EFBIG, "cannot write %s: larger than the limit of %zu MB", path,
                       JM_PROFILE_MAX_BYTES / 1000000);
    struct jm_error first;
    rc = jm_replace_file(path, bytes, size, 0666, &first);
    if (rc != -ENOENT && rc != -ESTALE)
        return rc < 0 ? jm_fail(err, rc, "%s", first.message) : 0;
    /* The state folder guards all below it, so a user who opens it up shares the whole archive. */
    if ((rc = jm_make_dirs(state_dir, 0700, err)) < 0 || (rc = jm_make_dirs(dir, 0777, err)) < 0)
        return rc;
    return jm_replace_file(path, bytes, size, 0666, err);
}

/* After a failure, `out` holds the bytes before it. */
static int read_once(const char *path, struct jm_buffer *out)
{
    jm_buffer_truncate(out, 0);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return -errno;
    struct stat status;
    int rc = fstat(fd, &status) < 0 ? -errno : 0;
    if (rc == 0 && !S_ISREG(status.st_mode))
        rc = -EINVAL;
    /* Room for all of it saves the copies and the spare half that doubling would cost. */
    if (rc == 0 && (size_t)status.st_size <= JM_PROFILE_MAX_BYTES)
        jm_buffer_reserve(out, (size_t)status.st_size + 4096);
    if (rc == 0)
        rc = out->failed ? -ENOMEM : jm_read_fd(fd, JM_PROFILE_MAX_BYTES, out);
    close(fd);
    return rc;
}

/* The message in `why` does not name the file. */
static int read_profile(const char *path, struct jm_profile *out, struct jm_error *why)
{
    struct jm_buffer bytes = {0};
    /* On NFS, a file that another host replaces goes stale under its reader. */
    int rc = -ESTALE;
    for (int i = 0; i < STALE_TRIES && rc == -ESTALE; i++)
        rc = read_once(path, &bytes);
    int decoded = jm_profile_decode(bytes.data, bytes.size, out, why);
    jm_buffer_free(&bytes);
    if (rc == 0 || decoded == -ENOTSUP || decoded == -ENOMEM)
        return decoded;
    if (rc == -EFBIG)
        return jm_fail(why, -EBADMSG, "damaged: larger than the limit of %zu MB",
                       JM_PROFILE_MAX_BYTES / 1000000);
    return jm_fail(why, rc, "cannot be read: %s",
                   rc == -EINVAL ? "not a plain file" : strerror(-rc));
}

static bool holds_anything(const struct jm_profile *profile)
{
    return profile->identity.job_id || profile->identity.node || profile->command ||
           !isnan(profile->usage.user_seconds) || profile->run_count || profile->rank_count ||
           profile->tally.rank_count || profile->tally.series.count || profile->node.count;
}

/* Fills in what damage took and the part's name, LAUNCH.NODE.HASH, still tells. */
static int recover_identity(struct jm_identity *identity, const char *job_id, const char *part)
{
    if (!identity->job_id && jm_set_text(&identity->job_id, job_id) < 0)
        return -ENOMEM;
    size_t length = sizeof identity->launch - 1;
    if (strspn(part, "0123456789abcdef") != length || part[length] != '.')
        return 0;
    if (!identity->launch[0])
        jm_copy_text(identity->launch, sizeof identity->launch, part);
    char node[NAME_MAX + 1];
    const char *name = part + length + 1, *end = strrchr(name, '.');
    if (!identity->node && end && jm_percent_decode(node, sizeof node, name, (size_t)(end - name)))
        return jm_set_text(&identity->node, node);
    return 0;
}

int jm_archive_load(const char *state_dir, const char *job_id, const char *part,
                    struct jm_profile *out, struct jm_error *err)
{
    char dir[PATH_MAX], path[PATH_MAX];
    int rc = profile_path(state_dir, job_id, part, dir, path, err);
    if (rc < 0)
        return rc;
    struct jm_error why;
    rc = read_profile(path, out, &why);
    if (rc == -EBADMSG && recover_identity(&out->identity, job_id, part) < 0)
        return jm_fail(err, -ENOMEM, "%s: no memory to read it", path);
    return rc < 0 ? jm_fail(err, rc, "%s: %s", path, why.message) : 0;
}

static bool is_of_launch(const char *name, const char *launch)
{
    return jm_starts_with(name, launch) && name[strlen(launch)] == '.';
}

bool jm_archive_is_another_job(const char *state_dir, const char *job_id, const char *launch)
{
    char dir[PATH_MAX];
    struct jm_names names;
    if (jm_archive_job_dir(state_dir, job_id, dir, sizeof dir) < 0)
        return false;
    int fd = jm_folder_read(AT_FDCWD, dir, 0, &names);
    if (fd < 0)
        return false;
    close(fd);
    bool any = false, own = false;
    for (size_t i = 0; i < names.count; i++) {
        if (jm_is_part_file(names.items[i], JM_PROFILE_SUFFIX)) {
            any = true;
            own |= is_of_launch(names.items[i], launch);
        }
    }
    jm_names_free(&names);
    return any && !own;
}

struct reading {
    const char *job_id;
    const struct jm_archive_visitor *visitor;
    char dir[PATH_MAX];
    bool by_folder; /* `job_id` is the name of a folder. */
};

static void tell(const struct jm_archive_visitor *visitor, int rc, const char *path,
                 const char *why)
{
    if (visitor->failure)
        visitor->failure(visitor->context, path, rc);
    if (visitor->damage)
        visitor->damage(visitor->context, path, why);
}

/* Cuts the suffix off `name`. */
static int visit_profile(const struct reading *reading, char *name)
{
    const struct jm_archive_visitor *visitor = reading->visitor;
    char path[PATH_MAX];
    int rc = jm_path(path, sizeof path, "%s/%s", reading->dir, name);
    if (rc < 0)
        return rc;
    name[strlen(name) - strlen(JM_PROFILE_SUFFIX)] = '\0';
    struct jm_profile profile;
    struct jm_error why;
    jm_profile_init(&profile);
    int outcome = read_profile(path, &profile, &why);
    if (outcome == -ENOMEM)
        rc = outcome;
    else if (outcome < 0)
        tell(visitor, outcome, path, why.message);
    if (rc == 0 && (outcome == 0 || holds_anything(&profile))) {
        /* A folder that was copied or renamed is a job under its new name. */
        if (!reading->by_folder)
            rc = jm_set_text(&profile.identity.job_id, reading->job_id);
        if (rc == 0)
            rc = recover_identity(&profile.identity, reading->job_id, name);
        if (rc == 0)
            rc = visitor->part(visitor->context, name, &profile);
    }
    jm_profile_free(&profile);
    return rc;
}

static int list_job(struct reading *reading, const char *state_dir, struct jm_names *names)
{
    int rc = jm_archive_job_dir(state_dir, reading->job_id, reading->dir, sizeof reading->dir);
    if (rc == 0)
        rc = jm_folder_read(AT_FDCWD, reading->dir, 0, names);
    if (rc == -ENOENT && jm_folder_is_shortened(reading->job_id) &&
        jm_path(reading->dir, sizeof reading->dir, "%s/" JM_JOBS_FOLDER "/%s", state_dir,
                reading->job_id) == 0) {
        reading->by_folder = true;
        rc = jm_folder_read(AT_FDCWD, reading->dir, 0, names);
    }
    if (rc >= 0)
        close(rc);
    return rc < 0 ? rc : 0;
}

static int visit_job(const struct reading *reading, const struct jm_names *names,
                     const char *launch)
{
    bool profiles = false, traces = false, events = false;
    for (size_t i = 0; i < names->count; i++) {
        char *name = names->items[i];
        traces |= jm_is_part_file(name, JM_TRACE_SUFFIX);
        events |= jm_is_part_file(name, JM_EVENTS_SUFFIX);
        if (!jm_is_part_file(name, JM_PROFILE_SUFFIX))
            continue;
        profiles = true;
        int rc = !launch || is_of_launch(name, launch) ? visit_profile(reading, name) : 0;
        if (rc < 0)
            return rc;
    }
    if (traces && !profiles)
        tell(reading->visitor, -ENOENT, reading->dir, "damaged: it has traces but no profile");
    return profiles || traces || events ? 0 : -ENOENT;
}

int jm_archive_read(const char *state_dir, const char *job_id, const char *launch,
                    const struct jm_archive_visitor *visitor, struct jm_error *err)
{
    struct reading reading = {.job_id = job_id, .visitor = visitor};
    struct jm_names names = {0};
    int rc = list_job(&reading, state_dir, &names);
    if (rc == 0)
        rc = visit_job(&reading, &names, launch);
    jm_names_free(&names);
    if (rc == -ENOENT || rc == -ENOTDIR)
        return jm_fail(err, -ENOENT, "no job %.200s in %s", job_id, state_dir);
    return rc < 0 ? jm_fail(err, rc, "cannot read %s: %s", reading.dir, strerror(-rc)) : 0;
}
