#include "agent/pushes.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "agent/part_folder.h"
#include "agent/recovery.h"
#include "base/clock.h"
#include "formats/profile_file.h"
#include "job/paths.h"
#include "store/archive.h"

#define PUSHES_LAUNCH "0000000000000000"

static int add_value(struct jm_profile *profile, enum jm_series_kind kind, const char *key,
                     double value)
{
    profile->pushes_only = true;
    profile->beat_time = jm_unix_seconds();
    profile->start_time = fmin(profile->start_time, profile->beat_time);
    struct jm_series *series = jm_series_get(&profile->tally.series, kind, key, NULL);
    if (!series)
        return -ENOMEM;
    if (kind == JM_GAUGE)
        jm_gauge_observe(&series->gauge, value, profile->beat_time);
    else
        series->total += value;
    return 0;
}

static int update(const char *state_dir, const struct jm_identity *identity, const char *part,
                  enum jm_series_kind kind, const char *key, double value, struct jm_error *err)
{
    struct jm_profile profile;
    struct jm_buffer bytes = {0};
    jm_profile_init(&profile);
    int rc = jm_archive_load(state_dir, identity->job_id, part, &profile, err);
    if (rc == 0 || rc == -ENOENT || rc == -EBADMSG) {
        jm_identity_free(&profile.identity);
        bytes.failed = jm_identity_copy(&profile.identity, identity) < 0 ||
                       add_value(&profile, kind, key, value) < 0;
        jm_profile_encode(&profile, &bytes);
        rc = bytes.failed
                 ? jm_fail(err, -ENOMEM, "no memory")
                 : jm_archive_save(state_dir, identity->job_id, part, bytes.data, bytes.size, err);
    }
    jm_buffer_free(&bytes);
    jm_profile_free(&profile);
    return rc;
}

int jm_push_to_archive(const char *state_dir, const struct jm_identity *identity,
                       enum jm_series_kind kind, const char *key, double value,
                       struct jm_error *err)
{
    struct jm_identity pusher = *identity;
    memcpy(pusher.launch, PUSHES_LAUNCH, sizeof pusher.launch);
    char part[NAME_MAX + 1], runtime_dir[PATH_MAX];
    jm_part_name(&pusher, jm_process_self().space, part);
    if (jm_runtime_dir(runtime_dir, sizeof runtime_dir) < 0)
        return jm_fail(err, -ENAMETOOLONG, "the runtime folder's path is too long");

    /* The folder serves only as the lock that gives the file one writer. */
    struct jm_part_folder folder;
    int rc = jm_part_folder_join(runtime_dir, pusher.job_id, part, &folder, err);
    if (rc == 0 && !jm_part_folder_hold(&folder, true))
        rc = jm_fail_errno(err, "cannot lock %s", folder.path);
    if (rc == 0)
        rc = update(state_dir, &pusher, part, kind, key, value, err);
    jm_part_folder_leave(&folder, false);
    jm_remove_idle_runtime_dir(runtime_dir);
    return rc;
}
