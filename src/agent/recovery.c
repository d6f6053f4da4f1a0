#include "agent/recovery.h"

#include <dirent.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "agent/handover.h"
#include "agent/keeper.h"
#include "base/text.h"
#include "job/paths.h"
#include "job/watcher.h"
#include "segment/file.h"
#include "store/spool_copy.h"

/* How long events wait for an archive that is full or hung. */
#define EVENT_PATIENCE_SECONDS (24 * 3600.0)

void jm_recovery_prepare(const struct jm_part_folder *folder, const char *state_dir,
                         const char *part)
{
    struct jm_buffer text = {0};
    jm_buffer_printf(&text, "%s%c%s", part, '\0', state_dir);
    jm_part_folder_put(folder, JM_PART_DESTINATION, text.data, text.size, NULL);
    jm_buffer_free(&text);
}

/* Returns whether the part is over. */
static bool save_abandoned(const struct jm_part_folder *folder, struct jm_archiver *archiver)
{
    struct jm_keeper keeper;
    struct jm_steady_clock clock = jm_steady_clock_start();
    bool over = true;
    int rc = jm_keeper_open(&keeper, folder, archiver, clock, (struct jm_tracker_hooks){0}, false);
    if (rc == 0 && !isnan(keeper.profile.beat_time)) {
        /* Nothing is known of the time since the last heartbeat, so it is as if none had passed. */
        struct jm_buffer no_trace = {0};
        double beat_ns = (keeper.profile.beat_time - clock.offset_seconds) * 1e9;
        jm_keeper_update(&keeper, (int64_t)beat_ns, true);
        jm_keeper_save(&keeper, &no_trace, true);
        jm_buffer_free(&no_trace);
        /* A run that still goes is about to replace its recorder. */
        over = jm_profile_state(&keeper.profile, 0, NULL) == JM_PART_ENDED &&
               (jm_unix_seconds() - keeper.profile.beat_time > EVENT_PATIENCE_SECONDS ||
                !jm_spool_is_waiting(folder->path));
    }
    jm_keeper_close(&keeper);
    return over;
}

static bool recover(struct jm_part_folder *folder)
{
    struct jm_buffer destination = {0};
    struct jm_profile last;
    jm_profile_init(&last);
    jm_keeper_read_checkpoint(folder, &last);
    jm_part_folder_get(folder, JM_PART_DESTINATION, &destination);
    const char *part = jm_buffer_text(&destination);
    const char *state_dir = strlen(part) < destination.size ? part + strlen(part) + 1 : "";

    bool over = true;
    struct jm_archiver *archiver = NULL;
    /* The checkpoint's id is settled. An archive that was deleted meanwhile is not made again. */
    last.identity.id_source = JM_ID_USER;
    if (last.identity.job_id && !strchr(part, '/') && access(state_dir, W_OK) == 0 &&
        jm_archiver_create(state_dir, &last.identity, part, &archiver) == 0)
        over = save_abandoned(folder, archiver);
    jm_part_folder_leave(folder, over);
    jm_profile_free(&last);
    jm_buffer_free(&destination);
    return jm_archiver_destroy(archiver);
}

bool jm_recover_parts(const char *runtime_dir)
{
    bool none_stuck = true;
    DIR *list = opendir(runtime_dir);
    for (const struct dirent *entry; list && (entry = readdir(list));) {
        struct jm_part_folder folder;
        if (jm_part_folder_adopt(runtime_dir, entry->d_name, &folder))
            none_stuck &= recover(&folder);
    }
    if (list)
        closedir(list);
    jm_handover_sweep(runtime_dir);
    return none_stuck;
}

/* Programs outside any run put their segments there while it exists, and only a daemon reads those.
 */
static void remove_stray_segments(const char *runtime_dir)
{
    DIR *list = opendir(runtime_dir);
    for (const struct dirent *entry; list && (entry = readdir(list));) {
        if (!jm_ends_with(entry->d_name, JM_SEGMENT_SUFFIX))
            continue;
        int fd = openat(dirfd(list), entry->d_name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
        if (fd >= 0 && !jm_segment_is_live(fd))
            unlinkat(dirfd(list), entry->d_name, 0);
        if (fd >= 0)
            close(fd);
    }
    if (list)
        closedir(list);
}

static bool is_watched(const char *runtime_dir)
{
    int fd = jm_runtime_dir_open(runtime_dir, NULL);
    if (fd < 0)
        return false;
    bool present = jm_watcher_is_present(fd);
    close(fd);
    return present;
}

void jm_remove_idle_runtime_dir(const char *runtime_dir)
{
    if (!jm_is_user_dir(runtime_dir) || is_watched(runtime_dir) || rmdir(runtime_dir) == 0)
        return;
    remove_stray_segments(runtime_dir);
    rmdir(runtime_dir);
}
