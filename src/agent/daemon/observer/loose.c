#include "agent/daemon/observer/loose.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/daemon/observer/claims.h"
#include "agent/daemon/observer/folders.h"
#include "agent/daemon/observer/inquiry.h"
#include "agent/daemon/observer/job_gpus.h"
#include "agent/daemon/observer/record.h"
#include "agent/daemon/observer/rise.h"
#include "agent/daemon/observer/segments.h"
#include "agent/part_folder.h"
#include "base/array.h"
#include "base/text.h"
#include "collect/harvest_gaps.h"
#include "loop/log.h"
#include "segment/header.h"
#include "store/archive.h"

#define RETIRED "retired"
#define LIVE "live"

/* The part's `kept` has the sum of the segments that are retired. In a record, its parameters name
 * the segments that still exist, as RETIRED or LIVE. */
struct loose {
    struct jm_segments segments;
    bool was_asked_about;
};

/* `kept` has no start time until it has taken over from the archive. */
static bool has_resumed(const struct jm_followed *part)
{
    return !isnan(part->kept.start_time);
}

static struct jm_read_segment *add_segment(struct jm_followed *part, const char *path, ino_t inode,
                                           const struct jm_segment_info *info)
{
    struct jm_segments *segments = &((struct loose *)part->state)->segments;
    struct jm_read_segment *segment = jm_segments_add(segments, part, path, inode, info);
    if (!segment ||
        jm_map_put(&part->observer->loose_segments, segment->path, strlen(path), segment) == 0)
        return segment;
    jm_segments_remove(segments, part, segments->count - 1);
    return NULL;
}

static void remove_segment(struct jm_followed *part, size_t index)
{
    struct jm_segments *segments = &((struct loose *)part->state)->segments;
    const char *path = segments->items[index]->path;
    jm_map_remove(&part->observer->loose_segments, path, strlen(path));
    jm_segments_remove(segments, part, index);
}

static bool exists(const struct jm_followed *part, const char *path, int *folder)
{
    struct stat status;
    *folder = jm_runtime_folder_of(part->observer->folders, path);
    return *folder >= 0 &&
           fstatat(*folder, jm_base_name(path), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISREG(status.st_mode) && status.st_uid == part->owner;
}

static void delete_recorded(struct jm_followed *part)
{
    struct jm_segments *segments = &((struct loose *)part->state)->segments;
    for (size_t i = segments->count; i-- > 0;) {
        const struct jm_read_segment *segment = segments->items[i];
        int folder;
        if (segment->source ||
            !jm_observer_record_has(part->observer->record, segment->awaited_record))
            continue;
        if (!exists(part, segment->path, &folder) ||
            unlinkat(folder, jm_base_name(segment->path), 0) == 0)
            remove_segment(part, i);
        else
            jm_log_rarely("cannot delete %s: %s", segment->path, strerror(errno));
    }
}

static void retire_ended(struct jm_followed *part, struct jm_segments *segments)
{
    jm_merge_admitted(part, &part->kept.tally.series,
                      jm_segments_sum(segments, part->observer->clock, NULL, true));
    jm_segments_drop_sum(segments);
    for (size_t i = 0; i < segments->count; i++) {
        struct jm_read_segment *segment = segments->items[i];
        if (segment->source && segment->source->ended) {
            jm_segments_empty(part, segment);
            segment->awaited_record = jm_observer_record_request(part->observer->record);
        }
    }
}

static void take_facts(struct jm_followed *part, const struct jm_process_facts *facts,
                       const char *user)
{
    (void)user;
    if (facts->uid != part->owner || part->stage > JM_FOLLOW_OPEN)
        return;
    jm_inquiry_describe(facts, &part->profile);
    jm_job_gpus_allot(part, facts);
    jm_followed_touch(part);
}

static double created_time(const struct jm_followed *part, const struct jm_harvest_source *source)
{
    int64_t now_ns = jm_monotonic_ns(), created_ns = source->info.created_ns;
    return jm_steady_seconds(part->observer->clock,
                             created_ns >= 0 && created_ns < now_ns ? created_ns : now_ns);
}

static bool update(struct jm_followed *part)
{
    struct loose *loose = part->state;
    struct jm_segments *segments = &loose->segments;
    struct jm_observer *observer = part->observer;
    size_t live = 0, ended = 0;
    double seen_time = NAN, now = jm_steady_now(observer->clock);
    for (size_t i = 0; i < segments->count; i++) {
        struct jm_read_segment *segment = segments->items[i];
        const struct jm_harvest_source *source = segment->source;
        if (!source)
            continue;
        jm_segments_read(segments, part, segment,
                         jm_runtime_folder_of(observer->folders, segment->path));
        *(source->ended ? &ended : &live) += 1;
        part->profile.start_time = fmin(part->profile.start_time, created_time(part, source));
        seen_time = fmax(seen_time, segment->was_live ? now : created_time(part, source));
        if (!source->ended && !loose->was_asked_about)
            loose->was_asked_about = jm_inquire_process(part, source->info.process, take_facts);
    }
    struct jm_series_set *sum = jm_segments_sum(segments, observer->clock, NULL, false);
    jm_series_set_merge(sum, &part->kept.tally.series);
    jm_rise_series(part, sum, JM_RISE_NEW);
    jm_harvest_pass_on(&segments->notes, &part->profile);
    if (ended)
        retire_ended(part, segments);
    /* Beside a `run` or a scheduler's cgroup, it is no attempt of its own. */
    part->profile.pushes_only |= jm_claim_is_shared(part);
    jm_job_gpus_settle(part, jm_claim_is_shared(part));
    jm_followed_beat(part, seen_time, live > 0);
    if (live)
        delete_recorded(part);
    return live > 0;
}

static void list_pids(const struct jm_followed *part, struct jm_pid_list *pids)
{
    const struct jm_segments *segments = &((const struct loose *)part->state)->segments;
    /* A pid of another namespace is some stranger's here. */
    uint64_t space = jm_process_self().space;
    for (size_t i = 0; i < segments->count; i++) {
        const struct jm_harvest_source *source = segments->items[i]->source;
        if (source && !source->ended && source->info.process.space == space &&
            JM_ARRAY_PUSH(pids->items, pids->count))
            pids->items[pids->count - 1] = source->info.process.pid;
    }
}

static bool is_done(struct jm_followed *part)
{
    struct jm_segments *segments = &((struct loose *)part->state)->segments;
    delete_recorded(part);
    for (size_t i = 0; i < segments->count; i++)
        if (segments->items[i]->source)
            jm_followed_reopen(part);
    return segments->count == 0;
}

static void discard(void *stored)
{
    if (stored)
        jm_profile_free(stored);
    free(stored);
}

static void *load(const char *state_dir, const char *job_id, const char *name)
{
    struct jm_profile *stored = malloc(sizeof *stored);
    if (!stored)
        return NULL;
    jm_profile_init(stored);
    int rc = jm_archive_load(state_dir, job_id, name, stored, NULL);
    if (rc == 0 || rc == -ENOENT || rc == -EBADMSG || rc == -ENOTDIR)
        return stored;
    jm_log_rarely("cannot read what the archive has of the job %.200s: %s", job_id, strerror(-rc));
    discard(stored);
    return NULL;
}

static void take_over(struct jm_followed *part, const struct jm_profile *stored)
{
    struct jm_profile *profile = &part->profile;
    jm_rise_series(part, &stored->tally.series, JM_RISE_COUNTED);
    jm_series_set_merge(&profile->node, &stored->node);
    jm_job_gpus_admit(part);
    struct jm_series_set resumed = {0};
    jm_views_add_profile(profile, &resumed);
    jm_views_tell_resumed(part->observer->daemon->views, profile->identity.job_id, part->name,
                          &resumed);
    jm_series_set_free(&resumed);
    jm_merge_admitted(part, &part->kept.tally.series, &stored->tally.series);
    profile->start_time = stored->start_time;
    profile->beat_time = stored->beat_time;
    profile->pushes_only = stored->pushes_only;
    jm_set_text(&profile->command, stored->command);
    jm_set_text(&profile->run_dir, stored->run_dir);
    for (size_t i = 0; i < stored->gap_count; i++)
        jm_profile_add_gap(profile, stored->gaps[i].what, stored->gaps[i].why, NULL);
    part->kept.start_time = jm_steady_now(part->observer->clock);
    /* Once the views save it, the archive's copy includes live segments, and is no base. */
    part->awaited_record = jm_observer_record_request(part->observer->record);
}

static void resume(struct jm_followed *part, void *loaded)
{
    struct jm_profile *stored = loaded;
    if (!has_resumed(part) && stored)
        take_over(part, stored);
    if (!has_resumed(part)) {
        jm_claim_drop(part);
        part->stage = JM_FOLLOW_NAMED;
        part->retry_ns = jm_monotonic_ns() + JM_NS_PER_SECOND;
    }
    discard(stored);
}

static void before_record(struct jm_followed *part)
{
    const struct jm_segments *segments = &((struct loose *)part->state)->segments;
    struct jm_profile *kept = &part->kept;
    for (; kept->param_count > 0; kept->param_count--) {
        free(kept->params[kept->param_count - 1].name);
        free(kept->params[kept->param_count - 1].value);
    }
    for (size_t i = 0; i < segments->count; i++) {
        const struct jm_read_segment *segment = segments->items[i];
        if (segment->source && !segment->was_live)
            continue;
        struct jm_param *param = JM_ARRAY_PUSH(kept->params, kept->param_count);
        if (param && jm_set_text(&param->name, segment->path) == 0)
            jm_set_text(&param->value, segment->source ? LIVE : RETIRED);
    }
}

static int restore(struct jm_followed *part)
{
    jm_account_give(part->account, JM_QUOTA_JOBS, -1);
    part->stage = part->profile.identity.job_id ? JM_FOLLOW_NAMED : JM_FOLLOW_ENDED;
    size_t vanished = 0, survived = 0;
    for (size_t i = 0; i < part->kept.param_count; i++) {
        const struct jm_param *param = &part->kept.params[i];
        int folder;
        if (param->value && strcmp(param->value, LIVE) == 0)
            *(exists(part, param->name, &folder) ? &survived : &vanished) += 1;
        else if (!add_segment(part, param->name, 0, NULL))
            return -ENOMEM;
    }
    if (!vanished || survived)
        return 0;
    /* As after a reboot: what the live segments had counted is now in the part alone. */
    jm_series_set_free(&part->kept.tally.series);
    return jm_series_set_merge(&part->kept.tally.series, &part->profile.tally.series);
}

static void free_loose(struct jm_followed *part)
{
    struct jm_segments *segments = &((struct loose *)part->state)->segments;
    while (segments->count > 0)
        remove_segment(part, segments->count - 1);
    jm_segments_free(segments, part);
    jm_account_give(part->account, JM_QUOTA_JOBS, 1);
}

const struct jm_follower jm_follower_loose = {
    .name = "loose",
    .state_size = sizeof(struct loose),
    .restore = restore,
    .before_record = before_record,
    .load = load,
    .resume = resume,
    .discard = discard,
    .update = update,
    .list_pids = list_pids,
    .is_done = is_done,
    .free = free_loose,
};

static struct jm_followed *find_part(struct jm_observer *observer, uid_t owner, const char *job_id)
{
    char key[JM_SEGMENT_HEADER_MAX + 32];
    snprintf(key, sizeof key, "loose %u %s", (unsigned)owner, job_id);
    struct jm_followed *part = jm_followed_find(observer, key);
    struct jm_account *account = jm_account_of(&observer->accounts, owner);
    if (part || !account || !jm_account_take(account, JM_QUOTA_JOBS, 1))
        return part;
    if (!(part = jm_followed_add(observer, &jm_follower_loose, key, owner))) {
        jm_account_give(account, JM_QUOTA_JOBS, 1);
        return NULL;
    }
    /* It has nothing to show until a segment is let in. */
    part->stage = JM_FOLLOW_ENDED;
    struct jm_identity *identity = &part->profile.identity;
    memcpy(identity->launch, JM_LOOSE_LAUNCH, sizeof identity->launch);
    if (jm_set_text(&identity->node, observer->daemon->name) < 0 ||
        jm_set_text(&identity->job_id, job_id) < 0)
        return NULL;
    jm_part_name(identity, owner, part->name);
    return part;
}

static bool take_in(struct jm_observer *observer, int fd, const struct stat *status,
                    const struct jm_segment_info *info, const char *path)
{
    char job_id[JM_SEGMENT_HEADER_MAX] = "";
    if (pread(fd, job_id, info->job_size, (off_t)info->job_offset) <= 0 || !job_id[0])
        snprintf(job_id, sizeof job_id, "unnamed-%u", (unsigned)status->st_uid);
    struct jm_followed *part = find_part(observer, status->st_uid, job_id);
    return part && part->name[0] && add_segment(part, path, status->st_ino, info);
}

bool jm_loose_offer(struct jm_observer *observer, int folder, const char *path)
{
    if (jm_map_get(&observer->loose_segments, path, strlen(path)))
        return true;
    struct stat status;
    int fd = jm_open_users_file(folder, jm_base_name(path), JM_NO_OWNER, &status);
    if (fd < 0)
        return fd == -ENOENT || fd == -EACCES;
    struct jm_segment_info info;
    struct jm_error err;
    int rc = jm_segment_inspect(fd, &info, &err);
    bool settled = rc == -ENOTSUP;
    if (rc == 0) {
        settled = take_in(observer, fd, &status, &info, path);
    } else {
        jm_log_rarely("the segment %s is not read: %s", path, err.message);
        if (rc == -EBADMSG && (settled = !jm_segment_is_live(fd)))
            observer->damaged_files += unlinkat(folder, jm_base_name(path), 0) == 0;
    }
    close(fd);
    return settled;
}
