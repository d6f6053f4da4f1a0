#include "agent/keeper.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "agent/roster.h"
#include "formats/profile_file.h"
#include "segment/spool.h"

int jm_keeper_read_checkpoint(const struct jm_part_folder *folder, struct jm_profile *out)
{
    return jm_part_folder_get_profile(folder, JM_PART_CHECKPOINT, out);
}

int jm_keeper_open(struct jm_keeper *keeper, const struct jm_part_folder *folder,
                   struct jm_archiver *archiver, struct jm_steady_clock clock,
                   struct jm_tracker_hooks hooks, bool may_be_stored)
{
    *keeper = (struct jm_keeper){.folder = folder, .archiver = archiver, .clock = clock};
    struct jm_profile *profile = &keeper->profile;
    jm_profile_init(profile);
    int rc = jm_keeper_read_checkpoint(folder, profile);
    bool folder_is_new = rc == -ENOENT;
    if (rc < 0 && (may_be_stored || !folder_is_new)) {
        jm_profile_free(profile);
        jm_archiver_load(archiver, profile);
    }
    if (folder_is_new && profile->identity.job_id) {
        jm_profile_encode(profile, &keeper->bytes);
        jm_part_folder_put(folder, JM_PART_EARLIER, keeper->bytes.data, keeper->bytes.size, NULL);
    }
    /* In a folder that was held before, the profile's tally includes segments that are still there.
     */
    if (folder->fd >= 0)
        jm_harvest_create(folder->path, folder_is_new ? &profile->tally : NULL, &keeper->harvest);
    return jm_tracker_create(JM_SYSTEM_ROOTS, clock, hooks, &keeper->tracker);
}

void jm_keeper_close(struct jm_keeper *keeper)
{
    jm_harvest_destroy(keeper->harvest);
    jm_tracker_destroy(keeper->tracker);
    jm_profile_free(&keeper->profile);
    jm_buffer_free(&keeper->bytes);
}

static void look_for_events(struct jm_keeper *keeper)
{
    const struct jm_part_folder *folder = keeper->folder;
    keeper->has_events =
        keeper->has_events || jm_part_folder_each(folder, JM_SPOOL_SUFFIX, NULL, NULL) > 0;
    keeper->loses_events = folder->fd >= 0 && faccessat(folder->fd, JM_SPOOL_LOSS, F_OK, 0) == 0;
    if (keeper->loses_events)
        jm_profile_add_gap(
            &keeper->profile, "some steps and phases",
            "there was no room for them in the runtime folder, so goodput may be wrong",
            "jobmeter doctor");
}

void jm_keeper_update(struct jm_keeper *keeper, int64_t now_ns, bool check_runs)
{
    struct jm_profile *profile = &keeper->profile;
    /* In this order, since a run posts its end before it goes. */
    if (check_runs)
        keeper->has_unsaved_end |= jm_roster_mark_lost(profile);
    keeper->has_unsaved_end |= jm_roster_read(keeper->folder, profile);
    look_for_events(keeper);

    const struct jm_sighting *sightings = NULL;
    size_t sighting_count = 0;
    if (keeper->harvest) {
        jm_harvest_sample(keeper->harvest, now_ns, profile);
        sightings = jm_harvest_sightings(keeper->harvest, &sighting_count);
    }
    jm_tracker_sample(keeper->tracker, now_ns, sightings, sighting_count, profile);
    profile->beat_time = jm_steady_seconds(keeper->clock, now_ns);
    double step_seconds = jm_unix_seconds() - jm_steady_now(keeper->clock);
    profile->clock_step_seconds = fabs(step_seconds) > 1 ? step_seconds : NAN;
}

void jm_keeper_save(struct jm_keeper *keeper, struct jm_buffer *trace, bool last)
{
    struct jm_buffer *bytes = &keeper->bytes;
    jm_buffer_truncate(bytes, 0);
    jm_profile_encode(&keeper->profile, bytes);
    if (bytes->failed)
        return;
    jm_part_folder_put(keeper->folder, JM_PART_CHECKPOINT, bytes->data, bytes->size, NULL);
    bool started = jm_archiver_save(keeper->archiver, bytes, trace,
                                    keeper->has_events ? keeper->folder->path : "", last);
    const char *trouble = jm_archiver_trouble(keeper->archiver);
    if (trouble)
        jm_part_folder_put(keeper->folder, JM_PART_TROUBLE, trouble, strlen(trouble), NULL);
    if (last || (started && keeper->has_unsaved_end)) {
        jm_roster_clear(keeper->folder, &keeper->profile);
        keeper->has_unsaved_end = false;
    }
}
