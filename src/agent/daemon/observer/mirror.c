#include "agent/daemon/observer/mirror.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "agent/daemon/observer/folders.h"
#include "agent/daemon/observer/job_gpus.h"
#include "agent/daemon/observer/mirror_events.h"
#include "agent/daemon/observer/mirror_folder.h"
#include "agent/daemon/observer/rise.h"
#include "agent/daemon/observer/slurm.h"
#include "agent/daemon/observer/taker.h"
#include "agent/roster.h"
#include "base/array.h"
#include "base/text.h"
#include "job/watcher.h"
#include "loop/log.h"

/* A holder saves every 2 s. */
#define QUIET_NS (3 * JM_NS_PER_SECOND)
#define MAX_JOB_ID 4096

struct run_part {
    struct jm_mirror *mirror; /* NULL while a restored part has yet to find its folder. */
    struct jm_mirror_events events;
    bool has_read_last;
    struct jm_series_set counted; /* What the tree has had of it, and is yet to be told. */
};

static void close_mirror(struct jm_observer *observer, struct jm_mirror *mirror)
{
    jm_mirror_forget(mirror, &mirror->checkpoint);
    jm_map_remove(&observer->mirrors_by_inode, &mirror->key, sizeof mirror->key);
    jm_account_give(mirror->account, JM_QUOTA_JOBS, 1);
    close(mirror->fd);
    mirror->fd = -1;
}

static bool remove_folder(struct jm_observer *observer, const struct jm_mirror *mirror)
{
    /* First, or another daemon could find it with no taker. */
    unlinkat(mirror->fd, JM_PART_CHECKPOINT, 0);
    int runtime_fd = jm_runtime_folder_of(observer->folders, mirror->path);
    if (runtime_fd < 0 || jm_part_folder_remove(mirror->fd, runtime_fd, jm_base_name(mirror->path)))
        return true;
    jm_log_rarely("cannot remove %s: %s", mirror->path, strerror(errno));
    return false;
}

static void swap_texts(char **a, char **b)
{
    char *kept = *a;
    *a = *b;
    *b = kept;
}

/* The part keeps its totals, which only rise, and the job and user that the daemon has settled. */
static void take_checkpoint(struct jm_followed *part, struct jm_profile *checkpoint)
{
    struct jm_profile old = part->profile, *profile = &part->profile;
    struct jm_series_set series = checkpoint->tally.series;
    struct jm_usage usage = checkpoint->usage;
    *profile = *checkpoint;
    jm_profile_init(checkpoint);
    profile->tally.series = old.tally.series;
    old.tally.series = series;
    profile->usage = old.usage;
    if (old.identity.job_id) {
        swap_texts(&profile->identity.job_id, &old.identity.job_id);
        swap_texts(&profile->user, &old.user);
    }
    jm_rise_series(part, &series, JM_RISE_NEW);
    jm_rise_usage(part, &usage, JM_RISE_NEW);
    jm_job_gpus_admit(part);
    jm_slurm_note_run(part, &old.usage);
    jm_profile_free(&old);
    jm_followed_touch(part);
}

static void read_checkpoint(struct jm_followed *part, struct jm_mirror *mirror)
{
    struct jm_profile checkpoint;
    jm_profile_init(&checkpoint);
    int rc = jm_mirror_read_profile(mirror, JM_PART_CHECKPOINT, &mirror->checkpoint, &checkpoint);
    if (rc == 0) {
        take_checkpoint(part, &checkpoint);
        mirror->checkpoint_ns = jm_monotonic_ns();
    } else if (rc == -EDQUOT || rc == -EFBIG) {
        jm_profile_add_gap(&part->profile, "the latest totals",
                           "the user has reached the daemon's max-user-bytes", NULL);
    }
    part->observer->damaged_files += rc == -EBADMSG;
    jm_profile_free(&checkpoint);
}

/* The lock is tried only after a silence, since a run that leaves at that moment would find it
 * taken. */
static bool is_abandoned(const struct jm_mirror *mirror)
{
    if (jm_monotonic_ns() - mirror->checkpoint_ns < QUIET_NS ||
        flock(mirror->fd, LOCK_EX | LOCK_NB) < 0)
        return false;
    flock(mirror->fd, LOCK_UN);
    return true;
}

static void tell_counted(struct jm_followed *part)
{
    struct run_part *run = part->state;
    if (run->counted.count > 0)
        jm_views_tell_resumed(part->observer->daemon->views, part->profile.identity.job_id,
                              part->name, &run->counted);
    jm_series_set_free(&run->counted);
}

/* The root may have any of the totals so far, and twice is worse than never. */
static void inherit(struct jm_followed *part)
{
    struct run_part *run = part->state;
    jm_views_add_profile(&part->profile, &run->counted);
    tell_counted(part);
    jm_retake_part_folder(part->observer->daemon, run->mirror->fd);
    run->mirror->is_inherited = false;
}

static bool update(struct jm_followed *part)
{
    struct run_part *run = part->state;
    struct jm_mirror *mirror = run->mirror;
    /* Asked before reading, so that the read is the last. */
    run->has_read_last = jm_mirror_is_handed_over(mirror) || jm_mirror_is_gone(mirror);
    bool is_left = run->has_read_last || is_abandoned(mirror);
    read_checkpoint(part, mirror);
    /* As when its user may not write to the daemon's archive. */
    if (part->saved_elsewhere &&
        jm_mirror_has_changed(mirror, JM_PART_TROUBLE, &(struct jm_file_version){0})) {
        part->saved_elsewhere = false;
        jm_views_save_part_here(part->handle);
    }
    struct jm_names spools = {0};
    bool is_live = jm_mirror_read_segments(mirror, &spools);
    if (mirror->is_inherited)
        inherit(part);
    bool has_all_events = jm_mirror_events_copy(&run->events, mirror, &spools);
    jm_names_free(&spools);
    if (!is_left || is_live || !has_all_events)
        return true;
    jm_roster_mark_lost(&part->profile);
    jm_mirror_drop_segments(mirror);
    return false;
}

/* An abandoned folder is for its user's next `run` to recover, and the part waits for that, so as
 * not to be counted anew. */
static bool is_done(struct jm_followed *part)
{
    const struct run_part *run = part->state;
    const struct jm_mirror *mirror = run->mirror;
    if (!mirror || jm_mirror_is_gone(mirror))
        return true;
    if (run->has_read_last)
        return remove_folder(part->observer, mirror);
    if (jm_mirror_is_handed_over(mirror) ||
        jm_mirror_has_changed(mirror, JM_PART_CHECKPOINT, &mirror->checkpoint))
        jm_followed_reopen(part);
    return false;
}

static void resume(struct jm_followed *part, void *loaded)
{
    struct run_part *run = part->state;
    run->events.stored = loaded;
    /* The tree may have forgotten the part, and would take all of its totals for new. */
    tell_counted(part);
}

static int restore(struct jm_followed *part)
{
    part->observer->has_restored_runs = true;
    return 0;
}

static void free_run(struct jm_followed *part)
{
    struct run_part *run = part->state;
    jm_mirror_events_free(&run->events);
    jm_series_set_free(&run->counted);
    if (!run->mirror)
        return;
    jm_mirror_drop_segments(run->mirror);
    close_mirror(part->observer, run->mirror);
    run->mirror->part = NULL;
}

const struct jm_follower jm_follower_run = {
    .name = "run",
    .state_size = sizeof(struct run_part),
    .restore = restore,
    .load = jm_mirror_events_load,
    .resume = resume,
    .discard = jm_mirror_events_discard,
    .update = update,
    .is_done = is_done,
    .free = free_run,
};

/* Runs that came and went left totals which this folder goes on from. */
static void take_earlier(struct jm_followed *part, struct jm_mirror *mirror)
{
    struct jm_file_version version = {0};
    struct jm_profile earlier;
    jm_profile_init(&earlier);
    if (jm_mirror_read_profile(mirror, JM_PART_EARLIER, &version, &earlier) == 0) {
        jm_rise_series(part, &earlier.tally.series, JM_RISE_COUNTED);
        jm_rise_usage(part, &earlier.usage, JM_RISE_COUNTED);
        if (!part->profile.identity.job_id)
            jm_views_add_profile(&part->profile, &((struct run_part *)part->state)->counted);
    }
    jm_mirror_forget(mirror, &version);
    jm_profile_free(&earlier);
}

static int attach_to_part(struct jm_observer *observer, struct jm_mirror *mirror,
                          struct jm_profile *checkpoint)
{
    const char *job_id = checkpoint->identity.job_id;
    char name[NAME_MAX + 1];
    bool saves_here;
    if (!job_id || !job_id[0] || strlen(job_id) > MAX_JOB_ID ||
        !jm_mirror_read_destination(mirror, observer->daemon->state_dir, name, &saves_here))
        return -EBADMSG;
    struct jm_buffer key = {0};
    jm_buffer_printf(&key, "run %u %s %s", (unsigned)mirror->account->uid, name, job_id);
    struct jm_followed *part = key.failed ? NULL : jm_followed_find(observer, key.data);
    if (!part && !key.failed)
        part = jm_followed_add(observer, &jm_follower_run, key.data, mirror->account->uid);
    jm_buffer_free(&key);
    struct run_part *run = part ? part->state : NULL;
    if (!run || run->mirror)
        return -EBUSY;
    const char *settled_id = part->profile.identity.job_id;
    part->saved_elsewhere = saves_here && (!settled_id || strcmp(settled_id, job_id) == 0);
    memcpy(part->name, name, sizeof name);
    part->stage = JM_FOLLOW_NAMED;
    run->mirror = mirror;
    mirror->part = part;
    mirror->checkpoint_ns = jm_monotonic_ns();
    take_earlier(part, mirror);
    take_checkpoint(part, checkpoint);
    int mark = openat(mirror->fd, JM_WATCHED_MARK, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (mark >= 0)
        close(mark);
    return 0;
}

static void attach(struct jm_observer *observer, struct jm_mirror *mirror)
{
    enum jm_taking taking = jm_take_part_folder(observer->daemon, mirror->fd);
    mirror->is_inherited = taking == JM_TAKEN_AND_LOST;
    if (taking == JM_TAKEN_BY_ANOTHER) {
        jm_log_rarely("leaving a job to another daemon that saw it first; give each daemon its own "
                      "JOBMETER_RUNTIME_DIR");
        if (jm_mirror_is_gone(mirror) ||
            (jm_mirror_is_forsaken(mirror) && remove_folder(observer, mirror)))
            close_mirror(observer, mirror);
        return;
    }
    struct jm_profile checkpoint;
    jm_profile_init(&checkpoint);
    int rc = jm_mirror_read_profile(mirror, JM_PART_CHECKPOINT, &mirror->checkpoint, &checkpoint);
    if (rc == 0)
        rc = attach_to_part(observer, mirror, &checkpoint);
    jm_profile_free(&checkpoint);
    if (rc == -EBUSY || rc == -ENOMEM)
        jm_mirror_forget(mirror, &mirror->checkpoint);
    observer->damaged_files += rc == -EBADMSG;
    if (rc == -ENOTSUP)
        jm_log_rarely("%s is from a newer jobmeter, and is left alone", mirror->path);
    mirror->is_newer |= rc == -ENOTSUP;
    bool is_useless =
        !mirror->is_newer && (rc == -EBADMSG || rc == -EFBIG || rc == -ENOENT || rc == -EALREADY);
    if (rc < 0 && (jm_mirror_is_gone(mirror) || (is_useless && jm_mirror_is_handed_over(mirror) &&
                                                 remove_folder(observer, mirror))))
        close_mirror(observer, mirror);
}

static int by_path(const void *a, const void *b)
{
    return strcmp((*(struct jm_mirror *const *)a)->path, (*(struct jm_mirror *const *)b)->path);
}

static void drop_restored(struct jm_observer *observer)
{
    for (size_t i = 0; i < observer->part_count; i++) {
        struct jm_followed *part = observer->parts[i];
        if (part->kind == &jm_follower_run && part->stage == JM_FOLLOW_UNNAMED)
            part->stage = JM_FOLLOW_ENDED;
    }
    observer->has_restored_runs = false;
}

void jm_mirrors_attach(struct jm_observer *observer, bool has_seen_all)
{
    /* Of two folders of one part, the older goes first. */
    if (observer->mirror_count > 1)
        /* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers. */
        qsort(observer->mirrors, observer->mirror_count, sizeof *observer->mirrors, by_path);
    size_t kept = 0;
    for (size_t i = 0; i < observer->mirror_count; i++) {
        struct jm_mirror *mirror = observer->mirrors[i];
        if (mirror->fd >= 0 && !mirror->part)
            attach(observer, mirror);
        if (mirror->fd >= 0) {
            observer->mirrors[kept++] = mirror;
        } else {
            free(mirror->path);
            free(mirror);
        }
    }
    observer->mirror_count = kept;
    if (has_seen_all && observer->has_restored_runs)
        drop_restored(observer);
}

static bool add_mirror(struct jm_observer *observer, const struct jm_mirror *found)
{
    struct jm_mirror *mirror = malloc(sizeof *mirror);
    if (!mirror || !JM_ARRAY_PUSH(observer->mirrors, observer->mirror_count)) {
        free(mirror);
        return false;
    }
    *mirror = *found;
    if (jm_map_put(&observer->mirrors_by_inode, &mirror->key, sizeof mirror->key, mirror) == 0) {
        observer->mirrors[observer->mirror_count - 1] = mirror;
        return true;
    }
    observer->mirror_count--;
    free(mirror);
    return false;
}

bool jm_mirror_offer(struct jm_observer *observer, int runtime_fd, const char *path)
{
    int fd =
        openat(runtime_fd, jm_base_name(path), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return errno != EMFILE && errno != ENFILE;
    struct stat status = {0};
    fstat(fd, &status);
    struct jm_mirror found = {.key = {status.st_dev, status.st_ino}, .fd = fd};
    struct jm_mirror *known = jm_map_get(&observer->mirrors_by_inode, &found.key, sizeof found.key);
    if (known) {
        close(fd);
        return strcmp(known->path, path) == 0 || jm_set_text(&known->path, path) == 0;
    }
    found.account = jm_account_of(&observer->accounts, status.st_uid);
    if (found.account && jm_account_take(found.account, JM_QUOTA_JOBS, 1)) {
        if ((found.path = strdup(path)) && add_mirror(observer, &found))
            return true;
        jm_account_give(found.account, JM_QUOTA_JOBS, 1);
        free(found.path);
    }
    close(fd);
    return false;
}

void jm_mirrors_free(struct jm_observer *observer)
{
    for (size_t i = 0; i < observer->mirror_count; i++) {
        struct jm_mirror *mirror = observer->mirrors[i];
        if (mirror->fd >= 0)
            close(mirror->fd);
        free(mirror->path);
        free(mirror);
    }
    free(observer->mirrors);
    jm_map_free(&observer->mirrors_by_inode);
}
