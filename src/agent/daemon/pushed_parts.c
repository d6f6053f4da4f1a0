#include "agent/daemon/pushed_parts.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "agent/daemon/compat/proxy.h"
#include "agent/daemon/views.h"
#include "agent/part_folder.h"
#include "base/array.h"
#include "base/clock.h"
#include "formats/profile_file.h"

#define UNSAVED_MAX 1000
#define PACE_NS (250 * JM_NS_PER_MS)

enum stage {
    UNOPENED,
    OPEN,
    LINGERING, /* Open, though the job's processes have ended. */
    SAVING,
    SAVED,
    STAGE_COUNT,
};

struct pushed {
    TAILQ_ENTRY(pushed) link;
    struct jm_pushed_parts *parts;
    struct jm_pushed_job *job;
    struct jm_part *part;
    double linger_time;
    enum stage stage;
    bool ended;
};

struct jm_pushed_parts {
    struct jm_daemon *daemon;
    struct jm_gateway *gateway;
    struct jm_watch *forget_timer, *pace_timer;
    struct jm_message *paced;
    size_t paced_count;
    TAILQ_HEAD(, pushed) at[STAGE_COUNT];
    size_t counts[STAGE_COUNT];
};

static void leave_stage(struct pushed *pushed)
{
    TAILQ_REMOVE(&pushed->parts->at[pushed->stage], pushed, link);
    pushed->parts->counts[pushed->stage]--;
}

static void enter_stage(struct pushed *pushed, enum stage stage)
{
    pushed->stage = stage;
    TAILQ_INSERT_TAIL(&pushed->parts->at[stage], pushed, link);
    pushed->parts->counts[stage]++;
}

static void move(struct pushed *pushed, enum stage stage)
{
    leave_stage(pushed);
    enter_stage(pushed, stage);
}

/* Borrows its texts. */
static struct jm_identity identity_of(const struct pushed *pushed)
{
    struct jm_identity identity = {
        .job_id = (char *)pushed->job->id,
        .id_source = JM_ID_USER,
        .attempt = pushed->job->launch,
        .node = pushed->parts->daemon->name,
    };
    memcpy(identity.launch, pushed->job->launch, sizeof identity.launch);
    return identity;
}

static int add_series(void *context, struct jm_series_set *into)
{
    const struct pushed *pushed = context;
    return jm_gateway_add_job_sum(pushed->job, into);
}

static int encode(void *context, struct jm_buffer *out)
{
    const struct pushed *pushed = context;
    struct jm_profile profile;
    jm_profile_init(&profile);
    profile.identity = identity_of(pushed);
    profile.pushes_only = true;
    profile.start_time = pushed->job->start_time;
    profile.beat_time = pushed->job->last_time;
    int rc = jm_gateway_add_job_sum(pushed->job, &profile.tally.series);
    if (rc == 0 && (rc = jm_profile_set_bare_run(&profile, !pushed->ended)) == 0)
        jm_profile_encode(&profile, out);
    jm_tally_free(&profile.tally);
    free(profile.runs);
    return rc < 0 ? rc : jm_buffer_status(out);
}

/* This may come from within a call to the gateway, so the forgetting waits for the loop. */
static void released(void *context)
{
    struct pushed *pushed = context;
    move(pushed, SAVED);
    jm_timer_set(pushed->parts->forget_timer, 0);
    if (pushed->parts->counts[SAVING] == UNSAVED_MAX)
        jm_timer_set(pushed->parts->pace_timer, 0);
}

static void forget_saved(void *context)
{
    struct jm_pushed_parts *parts = context;
    for (struct pushed *pushed = TAILQ_FIRST(&parts->at[SAVED]), *next; pushed; pushed = next) {
        next = TAILQ_NEXT(pushed, link);
        if (jm_gateway_forget(parts->gateway, pushed->job) < 0)
            return;
    }
}

static void open_part(struct pushed *pushed)
{
    static const struct jm_part_source source = {add_series, encode, released};
    char name[NAME_MAX + 1];
    struct jm_identity identity = identity_of(pushed);
    jm_part_name(&identity, 0, name);
    struct jm_part_spec spec = {
        .job_id = pushed->job->id,
        .part = name,
        .owner = JM_NO_OWNER,
        .pushed = true,
        .source = &source,
        .context = pushed,
    };
    if (jm_views_open_part(pushed->parts->daemon->views, &spec, &pushed->part) == 0)
        move(pushed, OPEN);
}

static void tell_views(struct pushed *pushed)
{
    if (pushed->stage == UNOPENED && pushed->parts->gateway)
        open_part(pushed);
    struct jm_part *part = pushed->part;
    if (!part)
        return;
    jm_views_touch_part(part);
    if (pushed->ended) {
        pushed->part = NULL;
        move(pushed, SAVING);
        jm_views_end_part(part);
    }
}

static void note_change(struct jm_pushed_parts *parts, struct jm_pushed_job *job, bool ended)
{
    /* The Metric Proxy's keys are part of `main` alone, and leave nothing to save. */
    bool is_keys = strcmp(job->id, JM_PROXY_KEYS_JOB) == 0;
    if (is_keys && !ended)
        return;
    struct pushed *pushed = job->user;
    if (!pushed) {
        if (!(pushed = job->user = calloc(1, sizeof *pushed)))
            return;
        pushed->parts = parts;
        pushed->job = job;
        enter_stage(pushed, is_keys ? SAVED : UNOPENED);
    }
    pushed->ended |= ended;
    tell_views(pushed);
}

void jm_pushed_parts_changed(struct jm_pushed_parts *parts, struct jm_pushed_job *job)
{
    note_change(parts, job, false);
}

void jm_pushed_parts_ended(struct jm_pushed_parts *parts, struct jm_pushed_job *job)
{
    note_change(parts, job, true);
}

void jm_pushed_parts_forgotten(struct jm_pushed_job *job)
{
    if (job->user)
        leave_stage(job->user);
    free(job->user);
    job->user = NULL;
}

void jm_pushed_parts_tick(struct jm_pushed_parts *parts)
{
    for (struct pushed *pushed = TAILQ_FIRST(&parts->at[UNOPENED]), *next; pushed; pushed = next) {
        next = TAILQ_NEXT(pushed, link);
        tell_views(pushed);
    }
    forget_saved(parts);
}

void jm_pushed_parts_start(struct jm_pushed_parts *parts, struct jm_gateway *gateway)
{
    parts->gateway = gateway;
    jm_pushed_parts_tick(parts);
}

void jm_pushed_parts_linger(struct jm_pushed_parts *parts, const char *job_id, double now)
{
    const struct jm_pushed_job *job = jm_gateway_job(parts->gateway, job_id);
    struct pushed *pushed = job ? job->user : NULL;
    if (pushed && pushed->part) {
        pushed->linger_time = now;
        move(pushed, LINGERING);
    }
}

size_t jm_pushed_parts_expire(struct jm_pushed_parts *parts, double time)
{
    size_t expired = 0;
    for (struct pushed *pushed = TAILQ_FIRST(&parts->at[LINGERING]), *next;
         pushed && pushed->linger_time < time; pushed = next) {
        next = TAILQ_NEXT(pushed, link);
        int count = jm_gateway_expire(parts->gateway, pushed->job->id, time);
        if (count < 0)
            break;
        expired += (size_t)count;
    }
    return expired;
}

size_t jm_pushed_parts_unsaved(const struct jm_pushed_parts *parts)
{
    return parts->counts[SAVING];
}

bool jm_pushed_parts_all_in_views(const struct jm_pushed_parts *parts)
{
    return parts->counts[UNOPENED] + parts->counts[SAVED] == 0;
}

void jm_pushed_parts_pace(struct jm_pushed_parts *parts, jm_callback *call, void *context)
{
    struct jm_message *later = parts->counts[SAVING] > UNSAVED_MAX
                                   ? JM_ARRAY_PUSH(parts->paced, parts->paced_count)
                                   : NULL;
    if (!later) {
        call(context);
        return;
    }
    *later = (struct jm_message){.call = call, .context = context};
    if (parts->paced_count == 1)
        jm_timer_set(parts->pace_timer, PACE_NS);
}

void jm_pushed_parts_stop_pacing(struct jm_pushed_parts *parts)
{
    for (size_t i = 0; i < parts->paced_count; i++)
        parts->paced[i].call(parts->paced[i].context);
    parts->paced_count = 0;
}

static void on_pace_timer(void *parts)
{
    jm_pushed_parts_stop_pacing(parts);
}

struct jm_pushed_parts *jm_pushed_parts_create(struct jm_daemon *daemon)
{
    struct jm_pushed_parts *parts = calloc(1, sizeof *parts);
    if (!parts || !(parts->forget_timer = jm_watch_timer(daemon->loop, forget_saved, parts)) ||
        !(parts->pace_timer = jm_watch_timer(daemon->loop, on_pace_timer, parts))) {
        jm_pushed_parts_destroy(parts);
        return NULL;
    }
    parts->daemon = daemon;
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        TAILQ_INIT(&parts->at[stage]);
    return parts;
}

void jm_pushed_parts_destroy(struct jm_pushed_parts *parts)
{
    if (!parts)
        return;
    for (int stage = 0; stage < STAGE_COUNT; stage++) {
        for (struct pushed *pushed = TAILQ_FIRST(&parts->at[stage]), *next; pushed; pushed = next) {
            next = TAILQ_NEXT(pushed, link);
            jm_pushed_parts_forgotten(pushed->job);
        }
    }
    jm_watch_destroy(parts->forget_timer);
    jm_watch_destroy(parts->pace_timer);
    free(parts->paced);
    free(parts);
}
