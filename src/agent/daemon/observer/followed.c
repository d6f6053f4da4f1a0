#include "agent/daemon/observer/followed.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "agent/daemon/observer/claims.h"
#include "agent/daemon/observer/inquiry.h"
#include "agent/daemon/observer/job_gpus.h"
#include "agent/daemon/observer/record.h"
#include "base/array.h"
#include "formats/profile_file.h"

/* Long enough for a burst of callbacks to share one pass over the parts. */
#define ADVANCE_DELAY_NS (2 * JM_NS_PER_MS)
#define BEAT_SECONDS 2.0
/* A part that is slow to read is read less often, and so takes a quarter of the loop at most. */
#define REST_FACTOR 3

struct jm_followed *jm_followed_find(const struct jm_observer *observer, const char *key)
{
    return jm_map_get(&observer->parts_by_key, key, strlen(key));
}

struct jm_followed *jm_followed_add(struct jm_observer *observer, const struct jm_follower *kind,
                                    const char *key, uid_t owner)
{
    size_t length = strlen(key);
    struct jm_account *account = jm_account_of(&observer->accounts, owner);
    struct jm_followed *part = calloc(1, sizeof *part + length + 1);
    void *state = calloc(1, kind->state_size);
    if (account && part && state && JM_ARRAY_PUSH(observer->parts, observer->part_count)) {
        *part = (struct jm_followed){
            .observer = observer, .kind = kind, .state = state, .account = account, .owner = owner};
        memcpy(part->key, key, length + 1);
        jm_profile_init(&part->profile);
        jm_profile_init(&part->kept);
        if (jm_map_put(&observer->parts_by_key, part->key, length, part) == 0)
            return observer->parts[observer->part_count - 1] = part;
        observer->part_count--;
    }
    free(state);
    free(part);
    return NULL;
}

static void destroy(struct jm_followed *part)
{
    if (part->kind->free)
        part->kind->free(part);
    jm_inquiry_cancel(part);
    jm_claim_drop(part);
    jm_job_gpus_free(part);
    jm_account_give(part->account, JM_QUOTA_SERIES, part->charged_series);
    jm_account_give(part->account, JM_QUOTA_SERIES_BYTES, part->charged_bytes);
    jm_map_remove(&part->observer->parts_by_key, part->key, strlen(part->key));
    jm_profile_free(&part->profile);
    jm_profile_free(&part->kept);
    free(part->state);
    free(part);
}

void jm_followed_free_all(struct jm_observer *observer)
{
    for (size_t i = 0; i < observer->part_count; i++)
        destroy(observer->parts[i]);
    free(observer->parts);
    jm_map_free(&observer->parts_by_key);
}

/* Unlike a user's gauge, it is the sum of a job's parts. */
static int add_rss(const struct jm_profile *profile, struct jm_series_set *into)
{
    if (isnan(profile->rss_bytes) ||
        jm_profile_state(profile, profile->beat_time, NULL) != JM_PART_RUNNING)
        return 0;
    struct jm_series *rss = jm_series_get(into, JM_GAUGE, JM_SERIES_RSS, JM_SERIES_RSS_HELP);
    if (!rss)
        return -ENOMEM;
    double bytes = profile->rss_bytes + (rss->gauge.count > 0 ? rss->gauge.last : 0);
    jm_series_reset(rss);
    jm_gauge_observe(&rss->gauge, bytes, profile->beat_time);
    return 0;
}

static int add_series(void *context, struct jm_series_set *into)
{
    const struct jm_followed *part = context;
    int rc = jm_views_add_profile(&part->profile, into);
    if (rc == 0)
        rc = add_rss(&part->profile, into);
    return rc == 0 && part->shows_node_series ? jm_profile_add_node_series(&part->profile, into)
                                              : rc;
}

static int encode(void *context, struct jm_buffer *out)
{
    const struct jm_followed *part = context;
    jm_profile_encode(&part->profile, out);
    return jm_buffer_status(out);
}

static void released(void *context)
{
    struct jm_followed *part = context;
    part->stage = JM_FOLLOW_ENDED;
    jm_followed_advance_soon(part->observer);
}

static const struct jm_part_source source = {add_series, encode, released};

void jm_followed_touch(struct jm_followed *part)
{
    if (part->handle)
        jm_views_touch_part(part->handle);
    jm_observer_record_touch(part->observer->record);
}

void jm_followed_reopen(struct jm_followed *part)
{
    part->stage = part->claim ? JM_FOLLOW_CLAIMED : JM_FOLLOW_NAMED;
    jm_followed_advance_soon(part->observer);
}

void jm_followed_beat(struct jm_followed *part, double time, bool going)
{
    struct jm_profile *profile = &part->profile;
    bool was_going = profile->run_count && profile->runs[0].end == JM_RUN_GOING;
    if (going && was_going && time - profile->beat_time < BEAT_SECONDS)
        return;
    profile->beat_time = fmax(profile->beat_time, time);
    jm_profile_set_bare_run(profile, going);
    jm_followed_touch(part);
}

static void update(struct jm_followed *part)
{
    if (part->kind->update(part))
        return;
    struct jm_part *handle = part->handle;
    part->handle = NULL;
    part->stage = JM_FOLLOW_ENDING;
    part->awaited_record = jm_observer_record_request(part->observer->record);
    jm_views_end_part(handle);
}

static void open_in_views(struct jm_followed *part)
{
    struct jm_part_spec spec = {.job_id = part->profile.identity.job_id,
                                .part = part->name,
                                .owner = part->owner,
                                .saved_elsewhere = part->saved_elsewhere,
                                .source = &source,
                                .context = part};
    if (jm_views_open_part(part->observer->daemon->views, &spec, &part->handle) < 0)
        return;
    part->stage = JM_FOLLOW_OPEN;
    jm_followed_touch(part);
    update(part);
}

/* Returns whether the part is still needed. */
static bool advance(struct jm_followed *part)
{
    bool recorded = jm_observer_record_has(part->observer->record, part->awaited_record);
    if (part->stage == JM_FOLLOW_NAMED && jm_monotonic_ns() >= part->retry_ns)
        jm_claim_start(part);
    else if (part->stage == JM_FOLLOW_CLAIMED && recorded)
        open_in_views(part);
    else if (part->stage == JM_FOLLOW_ENDED && recorded)
        return !part->kind->is_done(part);
    return true;
}

void jm_followed_advance_all(void *context)
{
    struct jm_observer *observer = context;
    for (size_t i = 0; i < observer->part_count;) {
        struct jm_followed *part = observer->parts[i];
        if (advance(part)) {
            i++;
            continue;
        }
        observer->parts[i] = observer->parts[--observer->part_count];
        destroy(part);
        jm_observer_record_touch(observer->record);
    }
    jm_observer_record_write_if_due(observer->record);
}

void jm_followed_advance_soon(struct jm_observer *observer)
{
    jm_timer_set(observer->advance_timer, ADVANCE_DELAY_NS);
}

void jm_followed_update_all(struct jm_observer *observer, int64_t deadline_ns)
{
    for (size_t left = observer->part_count; left > 0; left--) {
        if (observer->next_part >= observer->part_count)
            observer->next_part = 0;
        struct jm_followed *part = observer->parts[observer->next_part++];
        int64_t start_ns = jm_monotonic_ns();
        if (part->stage != JM_FOLLOW_OPEN || start_ns < part->retry_ns)
            continue;
        update(part);
        int64_t end_ns = jm_monotonic_ns();
        part->retry_ns = end_ns + REST_FACTOR * (end_ns - start_ns);
        if (end_ns > deadline_ns)
            return;
    }
}

bool jm_followed_any_opening(const struct jm_observer *observer)
{
    for (size_t i = 0; i < observer->part_count; i++)
        if (observer->parts[i]->stage < JM_FOLLOW_OPEN)
            return true;
    return false;
}
