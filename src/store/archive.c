/* One job's profiles: saving them and reading them back. */
#include "store/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/percent.h"
#include "formats/profile_file.h"
#include "job/paths.h"
#include "metrics/floor.h"
#include "segment/event_files.h"
#include "store/archive_folder.h"
#include "store/relayed.h"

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
    return jm_archive_replace(state_dir, path, bytes, size, err);
}

int jm_archive_replace(const char *state_dir, const char *path, const void *bytes, size_t size,
                       struct jm_error *err)
{
    struct jm_error first;
    int rc = jm_replace_file(path, bytes, size, 0666, &first);
    if (rc != -ENOENT && rc != -ESTALE)
        return rc < 0 ? jm_fail(err, rc, "%s", first.message) : 0;
    char dir[PATH_MAX];
    jm_path(dir, sizeof dir, "%.*s", (int)(jm_base_name(path) - 1 - path), path);
    /* The state folder guards all below it, so a user who opens it up shares the whole archive. */
    if ((rc = jm_make_dirs(state_dir, 0700, err)) < 0 || (rc = jm_make_dirs(dir, 0777, err)) < 0)
        return rc;
    return jm_replace_file(path, bytes, size, 0666, err);
}

bool jm_archive_sync(const char *state_dir)
{
    char path[PATH_MAX];
    if (jm_path(path, sizeof path, "%s/" JM_JOBS_FOLDER, state_dir) < 0)
        return false;
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool synced = fd >= 0 && syncfs(fd) == 0;
    if (fd >= 0)
        close(fd);
    return synced;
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

/* Of the part's name in that of a profile or a summary; 0 for any other file. */
static size_t part_length(const char *file)
{
    bool is_part =
        jm_is_part_file(file, JM_PROFILE_SUFFIX) || jm_is_part_file(file, JM_SUMMARY_SUFFIX);
    return is_part ? (size_t)(strrchr(file, '.') - file) : 0;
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
        if (part_length(names.items[i]) > 0 && !jm_is_merged_part(names.items[i])) {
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
    struct jm_names files;
    struct jm_floor floor;
    struct jm_profile merged; /* The node and times of the merged totals. */
    bool has_merged;
    bool lacks_summaries; /* So any other node's part may be among those that were merged. */
};

static void tell(const struct jm_archive_visitor *visitor, int rc, const char *path,
                 const char *why)
{
    if (visitor->failure)
        visitor->failure(visitor->context, path, rc);
    if (visitor->damage)
        visitor->damage(visitor->context, path, why);
}

/* Returns 1 if anything could be read, 0 if not, or a negative errno. */
static int read_file(const struct reading *reading, const char *part, const char *suffix,
                     struct jm_profile *out)
{
    if (!jm_names_have(&reading->files, part, strlen(part), suffix))
        return 0;
    char path[PATH_MAX];
    struct jm_error why;
    int rc = jm_path(path, sizeof path, "%s/%s%s", reading->dir, part, suffix);
    if (rc < 0 || (rc = read_profile(path, out, &why)) == -ENOMEM)
        return rc;
    if (rc < 0)
        tell(reading->visitor, rc, path, why.message);
    return rc == 0 || holds_anything(out);
}

/* Takes the fresher of the two, with the profile's series and the root's view of the clock. */
static int read_part(const struct reading *reading, const char *part, struct jm_profile *out)
{
    struct jm_profile summary;
    jm_profile_init(&summary);
    int has_profile = read_file(reading, part, JM_PROFILE_SUFFIX, out);
    int has_summary =
        has_profile < 0 ? has_profile : read_file(reading, part, JM_SUMMARY_SUFFIX, &summary);
    if (has_summary > 0 && (!has_profile || jm_profile_is_fresher(&summary, out))) {
        struct jm_profile older = *out;
        *out = summary;
        summary = older;
        summary.tally.series = out->tally.series;
        out->tally.series = older.tally.series;
    } else if (has_summary > 0) {
        out->clock_step_seconds = summary.clock_step_seconds;
    }
    jm_profile_free(&summary);
    return has_summary != 0 ? has_summary : has_profile;
}

static int name_part(const struct reading *reading, const char *part, struct jm_profile *profile)
{
    /* A folder that was copied or renamed is a job under its new name. */
    int rc = reading->by_folder ? 0 : jm_set_text(&profile->identity.job_id, reading->job_id);
    return rc < 0 ? rc : recover_identity(&profile->identity, reading->job_id, part);
}

static bool is_covered(const struct reading *reading, const char *part, const char *node)
{
    const char *root = reading->merged.identity.node;
    return jm_names_have(&reading->files, part, strlen(part), JM_SUMMARY_SUFFIX) ||
           (reading->lacks_summaries && !(node && root && strcmp(node, root) == 0));
}

static int take_merged(struct reading *reading, const struct jm_profile *profile)
{
    struct jm_profile *merged = &reading->merged;
    reading->has_merged = true;
    merged->start_time = fmin(merged->start_time, profile->start_time);
    merged->beat_time = fmax(merged->beat_time, profile->beat_time);
    if (jm_set_text(&merged->identity.node, profile->identity.node) < 0 ||
        jm_set_text(&merged->identity.job_id, profile->identity.job_id) < 0)
        return -ENOMEM;
    return jm_series_set_merge(&reading->floor.merged, &profile->tally.series);
}

static int take_part(struct reading *reading, const char *part, struct jm_profile *profile)
{
    const struct jm_archive_visitor *visitor = reading->visitor;
    const struct jm_profile *newer =
        visitor->stand_in ? visitor->stand_in(visitor->context, part) : NULL;
    if (jm_is_merged_part(part) && !visitor->keeps_merged_whole)
        return take_merged(reading, newer ? newer : profile);
    profile->covered = is_covered(reading, part, profile->identity.node);
    if (profile->covered && reading->has_merged &&
        jm_floor_cover(&reading->floor, newer ? newer : profile) < 0)
        return -ENOMEM;
    return visitor->part(visitor->context, part, profile);
}

static int visit_file(struct reading *reading, const char *file)
{
    char part[NAME_MAX + 1];
    size_t length = part_length(file);
    if (length == 0 || (jm_ends_with(file, JM_SUMMARY_SUFFIX) &&
                        jm_names_have(&reading->files, file, length, JM_PROFILE_SUFFIX)))
        return 0;
    jm_copy_text(part, length + 1, file);
    struct jm_profile profile;
    jm_profile_init(&profile);
    int rc = read_part(reading, part, &profile);
    if (rc > 0 && (rc = name_part(reading, part, &profile)) == 0)
        rc = take_part(reading, part, &profile);
    jm_profile_free(&profile);
    return rc;
}

static int visit_files(struct reading *reading, const char *launch, bool merged)
{
    int rc = 0;
    for (size_t i = 0; i < reading->files.count && rc >= 0; i++) {
        const char *file = reading->files.items[i];
        if (jm_is_merged_part(file) == merged && (!launch || is_of_launch(file, launch)))
            rc = visit_file(reading, file);
    }
    return rc < 0 ? rc : 0;
}

static int visit_excess(struct reading *reading)
{
    struct jm_profile *excess = &reading->merged;
    excess->pushes_only = true;
    bool is_arriving =
        reading->lacks_summaries && jm_unix_seconds() - excess->beat_time < JM_SILENCE_SECONDS;
    int rc = is_arriving ? jm_profile_set_bare_run(excess, true) : 0;
    if (rc == 0)
        rc = jm_floor_excess(&reading->floor, &excess->tally.series);
    return rc < 0 ? rc
                  : reading->visitor->part(reading->visitor->context, JM_MERGED_PREFIX, excess);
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

static size_t count_files(const struct reading *reading, const char *suffix)
{
    size_t count = 0;
    for (size_t i = 0; i < reading->files.count; i++)
        count += jm_is_part_file(reading->files.items[i], suffix);
    return count;
}

static int visit_job(struct reading *reading, const char *launch)
{
    size_t summaries = count_files(reading, JM_SUMMARY_SUFFIX);
    int rc = visit_files(reading, launch, true);
    reading->lacks_summaries = jm_merged_part_count(&reading->floor.merged) > (double)summaries;
    if (rc == 0)
        rc = visit_files(reading, launch, false);
    if (rc == 0 && reading->has_merged)
        rc = visit_excess(reading);
    if (rc < 0 || summaries > 0 || count_files(reading, JM_PROFILE_SUFFIX) > 0)
        return rc < 0 ? rc : 0;
    if (count_files(reading, JM_TRACE_SUFFIX) == 0)
        return count_files(reading, JM_EVENTS_SUFFIX) > 0 ? 0 : -ENOENT;
    tell(reading->visitor, -ENOENT, reading->dir, "damaged: it has traces but no profile");
    return 0;
}

int jm_archive_read(const char *state_dir, const char *job_id, const char *launch,
                    const struct jm_archive_visitor *visitor, struct jm_error *err)
{
    struct reading reading = {.job_id = job_id, .visitor = visitor};
    jm_profile_init(&reading.merged);
    int rc = list_job(&reading, state_dir, &reading.files);
    if (rc == 0)
        rc = visit_job(&reading, launch);
    jm_names_free(&reading.files);
    jm_floor_free(&reading.floor);
    jm_profile_free(&reading.merged);
    if (rc == -ENOENT || rc == -ENOTDIR)
        return jm_fail(err, -ENOENT, "no job %.200s in %s", job_id, state_dir);
    return rc < 0 ? jm_fail(err, rc, "cannot read %s: %s", reading.dir, strerror(-rc)) : 0;
}
