#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "collect/node/mountinfo.h"
#include "collect/node/space.h"

/* On Lustre each question goes to every storage server, from every node of the job. */
#define ROUND_SECONDS 60.0
/* A short job neither pays for a thread nor risks one that is stuck. */
#define FIRST_SURVEY_SECONDS 5.0
#define PATIENCE_SECONDS 5.0

/* Other types are pseudo file systems, images, or FUSE programs of unknown habits. ZFS counts as
 * remote because a suspended pool hangs as a dead server does. */
#define LOCAL_TYPES "ext2,ext3,ext4,xfs,btrfs,f2fs,bcachefs,jfs,vfat,exfat,ntfs3"
#define REMOTE_TYPES                                                             \
    "nfs,nfs4,lustre,gpfs,beegfs,ceph,panfs,wekafs,pvfs2,cifs,smb3,9p,virtiofs," \
    "zfs,fuse.glusterfs,fuse.ceph-fuse,fuse.daos,fuse.juicefs"
/* A path through these never waits for a server. */
#define MEMORY_TYPES "tmpfs,devtmpfs,ramfs,rootfs,overlay"

enum {
    SIZE,
    AVAILABLE,
    FREE_FILES
};

static const struct jm_node_metric metrics[] = {
    [SIZE] = {JM_GAUGE, "jobmeter_node_filesystem_size_bytes", "The file system's size.", 1},
    [AVAILABLE] = {JM_GAUGE, "jobmeter_node_filesystem_available_bytes", "Space left for users.",
                   1},
    [FREE_FILES] = {JM_GAUGE, "jobmeter_node_filesystem_free_inodes", "Inodes left.", 1},
};

struct volume {
    char *point;
    char *labels;
    int failure;
    struct jm_slot slots[JM_COUNT(metrics)];
};

struct filesystem {
    struct volume volumes[JM_MAX_FILE_SYSTEMS];
    size_t count;
    bool too_many;
    bool started;
    double round_time; /* When the next is due. */

    struct jm_space_survey *survey;
    double survey_time;
    struct volume *asked[JM_MAX_FILE_SYSTEMS];
    size_t asked_count;
    size_t taken_count;
};

static bool is_wanted(const struct jm_mount *mount)
{
    if (strcmp(mount->type, "tmpfs") == 0)
        return jm_has_option("/dev/shm,/tmp", mount->point);
    if (strcmp(mount->type, "overlay") == 0)
        return strcmp(mount->point, "/") == 0;
    return (jm_has_option(LOCAL_TYPES, mount->type) || jm_has_option(REMOTE_TYPES, mount->type)) &&
           !jm_has_option(mount->options, "ro");
}

/* Whether the mount is hidden under another, or is a second view of a file system. */
static bool is_redundant(const struct jm_mountinfo *mounts, const struct jm_mount *mount)
{
    for (const struct jm_mount *other = mounts->items; other < mounts->items + mounts->count;
         other++) {
        if (other > mount && strcmp(other->point, mount->point) == 0)
            return true;
        if (strcmp(other->device, mount->device) != 0 || strcmp(other->point, mount->point) == 0)
            continue;
        size_t length = strlen(mount->point), other_length = strlen(other->point);
        if ((other_length < length || (other_length == length && other < mount)) &&
            is_wanted(other))
            return true;
    }
    return false;
}

/* A local disk that is mounted below a dead server's folder cannot be reached either. An overlay
 * passes the question on to a file system that mountinfo does not show. */
static bool may_hang(const struct jm_mountinfo *mounts, const struct jm_mount *mount)
{
    for (size_t i = 0; i < mounts->count; i++) {
        const struct jm_mount *above = &mounts->items[i];
        if (jm_path_below(mount->point, above->point) && !jm_has_option(LOCAL_TYPES, above->type) &&
            !jm_has_option(MEMORY_TYPES, above->type))
            return true;
    }
    return strcmp(mount->type, "overlay") == 0;
}

static struct volume *get_volume(struct filesystem *filesystem, const struct jm_mount *mount)
{
    struct jm_buffer labels = {0};
    jm_add_label(&labels, "mountpoint", mount->point);
    jm_add_label(&labels, "type", mount->type);
    struct volume fresh = {.point = strdup(mount->point), .labels = jm_buffer_take(&labels)};
    struct volume *volume = NULL;
    if (fresh.point && fresh.labels) {
        for (size_t i = 0; i < filesystem->count; i++)
            if (strcmp(filesystem->volumes[i].labels, fresh.labels) == 0)
                volume = &filesystem->volumes[i];
        if (!volume && filesystem->count < JM_MAX_FILE_SYSTEMS) {
            filesystem->volumes[filesystem->count] = fresh;
            return &filesystem->volumes[filesystem->count++];
        }
        filesystem->too_many |= !volume;
    }
    free(fresh.point);
    free(fresh.labels);
    return volume;
}

/* Checked early, since a login node may have thousands of mounts to compare with each other. */
static bool has_room_for(struct filesystem *filesystem, const struct jm_mount *mount)
{
    for (size_t i = 0; i < filesystem->count; i++)
        if (strcmp(filesystem->volumes[i].point, mount->point) == 0)
            return true;
    filesystem->too_many |= filesystem->count == JM_MAX_FILE_SYSTEMS;
    return !filesystem->too_many;
}

static void take_answer(struct jm_sampling *sampler, struct volume *volume, int code,
                        const struct statfs *space)
{
    /* Other users' mounts, and those that have just gone, are not this job's concern. */
    volume->failure = code == -EACCES || code == -ENOENT || code == -ENODEV ? 0 : code;
    if (code < 0 || space->f_blocks == 0)
        return;
    double block_bytes = (double)(space->f_frsize ? space->f_frsize : space->f_bsize);
    double values[] = {[SIZE] = (double)space->f_blocks * block_bytes,
                       [AVAILABLE] = (double)space->f_bavail * block_bytes,
                       [FREE_FILES] = (double)space->f_ffree};
    for (size_t i = 0; i < JM_COUNT(metrics); i++)
        if (i != FREE_FILES || space->f_files > 0)
            jm_emit(sampler, &volume->slots[i], &metrics[i], volume->labels, values[i]);
}

static void follow_survey(struct filesystem *filesystem, struct jm_sampling *sampler)
{
    size_t progress = jm_space_survey_progress(filesystem->survey);
    for (size_t i = filesystem->taken_count; i < progress; i++) {
        struct statfs space;
        int code = jm_space_survey_answer(filesystem->survey, i, &space);
        take_answer(sampler, filesystem->asked[i], code, &space);
    }
    filesystem->taken_count = progress;
    double waited = sampler->now - filesystem->survey_time;
    if (progress == filesystem->asked_count) {
        jm_space_survey_release(filesystem->survey);
        filesystem->survey = NULL;
    } else if (waited >= PATIENCE_SECONDS && sampler->trouble->code == 0) {
        jm_error_set(&sampler->err,
                     "%s has not answered for %.0f s, and no other network file system is asked "
                     "until it does; name it in %s to skip it",
                     filesystem->asked[progress]->point, waited, JM_EXCLUDE_VARIABLE);
        jm_note(sampler, -ETIMEDOUT, "one does not answer");
    }
}

static void start_survey(struct filesystem *filesystem, struct jm_sampling *sampler)
{
    const char *points[JM_MAX_FILE_SYSTEMS];
    for (size_t i = 0; i < filesystem->asked_count; i++)
        points[i] = filesystem->asked[i]->point;
    filesystem->taken_count = 0;
    filesystem->survey_time = sampler->now;
    int rc = jm_space_survey_start(points, filesystem->asked_count, &filesystem->survey);
    for (size_t i = 0; rc < 0 && i < filesystem->asked_count; i++)
        filesystem->asked[i]->failure = rc;
}

static void ask_mounts(struct filesystem *filesystem, struct jm_sampling *sampler,
                       const struct jm_mountinfo *mounts)
{
    bool surveying = filesystem->started && !filesystem->survey && !sampler->last, put_off = false;
    if (surveying)
        filesystem->asked_count = 0;
    for (size_t i = 0; i < filesystem->count; i++)
        filesystem->volumes[i].failure = 0;
    for (size_t i = 0; i < mounts->count; i++) {
        const struct jm_mount *mount = &mounts->items[i];
        if (!is_wanted(mount) || jm_is_excluded(sampler, mount->point) ||
            !has_room_for(filesystem, mount) || is_redundant(mounts, mount))
            continue;
        struct volume *volume = get_volume(filesystem, mount);
        struct statfs space = {0};
        if (!volume)
            continue;
        if (!may_hang(mounts, mount))
            take_answer(sampler, volume, jm_space_ask(volume->point, &space), &space);
        else if (surveying)
            filesystem->asked[filesystem->asked_count++] = volume;
        else
            put_off = !filesystem->started;
    }
    if (surveying && filesystem->asked_count > 0)
        start_survey(filesystem, sampler);
    filesystem->round_time = sampler->now + (put_off ? FIRST_SURVEY_SECONDS : ROUND_SECONDS);
    filesystem->started = true;
}

static void note_gaps(const struct filesystem *filesystem, struct jm_sampling *sampler)
{
    for (size_t i = 0; i < filesystem->count; i++) {
        const struct volume *volume = &filesystem->volumes[i];
        if (volume->failure < 0) {
            jm_error_set(&sampler->err, "%s: %s", volume->point, strerror(-volume->failure));
            jm_note(sampler, volume->failure, "one cannot be asked");
        }
    }
    if (filesystem->too_many)
        jm_note_too_many(sampler, JM_MAX_FILE_SYSTEMS, "mount points");
}

static int filesystem_sample(void *state, struct jm_sampling *sampler)
{
    struct filesystem *filesystem = state;
    int rc = 0;
    if (filesystem->survey)
        follow_survey(filesystem, sampler);
    if (sampler->last || sampler->now >= filesystem->round_time) {
        struct jm_mountinfo mounts;
        if ((rc = jm_mountinfo_read(sampler, &mounts)) == 0)
            ask_mounts(filesystem, sampler, &mounts);
        jm_mountinfo_free(&mounts);
    }
    if (rc == 0 && sampler->slow)
        note_gaps(filesystem, sampler);
    return rc;
}

static void filesystem_close(void *state)
{
    struct filesystem *filesystem = state;
    jm_space_survey_release(filesystem->survey);
    for (size_t i = 0; i < filesystem->count; i++) {
        free(filesystem->volumes[i].point);
        free(filesystem->volumes[i].labels);
    }
}

const struct jm_collector jm_collector_filesystem = {
    .name = "filesystem",
    .what = "file systems",
    .metrics = metrics,
    .metric_count = JM_COUNT(metrics),
    .state_size = sizeof(struct filesystem),
    .sample = filesystem_sample,
    .close = filesystem_close,
};
