#include "agent/daemon/cluster/merged.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "agent/daemon/tree.h"
#include "agent/daemon/views.h"
#include "formats/percent.h"
#include "formats/profile_file.h"
#include "metrics/floor.h"
#include "store/relayed.h"

/* A part's last increases and its last summary travel apart. */
#define SETTLING_PERIODS 4

/* A member's part that has not ended. */
struct remote {
    TAILQ_ENTRY(remote) link;
    double heard_time;
    char name[];
};

enum stage {
    UNOPENED,
    OPEN,
    SAVING,
    SAVED,
};

/* Its times are of the monotonic clock. */
struct job {
    struct jm_merged_jobs *jobs;
    struct jm_cluster_job *sum; /* NULL until its first increase. */
    struct jm_part *part;
    enum stage stage;
    bool has_risen_late; /* Since its part was ended. */
    double news_time;
    size_t ends;
    TAILQ_HEAD(, remote) remotes; /* The longest silent first. */
    struct jm_map by_name;
    TAILQ_ENTRY(job) link;
    char id[];
};

struct jm_merged_jobs {
    struct jm_daemon *daemon;
    TAILQ_HEAD(, job) all;
    struct jm_map by_id;
};

static double clock_seconds(void)
{
    return (double)jm_monotonic_ns() / 1e9;
}

static struct job *get_job(struct jm_merged_jobs *jobs, const char *id)
{
    size_t length = strlen(id);
    struct job *job = jm_map_get(&jobs->by_id, id, length);
    if (job || !(job = calloc(1, sizeof *job + length + 1)))
        return job;
    if (jm_map_put(&jobs->by_id, memcpy(job->id, id, length + 1), length, job) < 0) {
        free(job);
        return NULL;
    }
    job->jobs = jobs;
    TAILQ_INIT(&job->remotes);
    TAILQ_INSERT_TAIL(&jobs->all, job, link);
    return job;
}

static void remove_remote(struct job *job, struct remote *remote)
{
    jm_map_remove(&job->by_name, remote->name, strlen(remote->name));
    TAILQ_REMOVE(&job->remotes, remote, link);
    free(remote);
}

/* Returns how many. */
static size_t remove_remotes_before(struct job *job, double time)
{
    size_t count = 0;
    for (struct remote *remote = TAILQ_FIRST(&job->remotes), *next;
         remote && remote->heard_time < time; remote = next, count++) {
        next = TAILQ_NEXT(remote, link);
        remove_remote(job, remote);
    }
    return count;
}

static void remove_job(struct job *job)
{
    remove_remotes_before(job, INFINITY);
    jm_map_free(&job->by_name);
    jm_map_remove(&job->jobs->by_id, job->id, strlen(job->id));
    TAILQ_REMOVE(&job->jobs->all, job, link);
    free(job);
}

static int add_series(void *context, struct jm_series_set *into)
{
    return jm_add_merged_series(&((struct job *)context)->sum->series, into);
}

static int encode(void *context, struct jm_buffer *out)
{
    struct job *job = context;
    struct jm_profile profile;
    jm_profile_init(&profile);
    profile.identity.job_id = job->id;
    profile.identity.node = job->jobs->daemon->name;
    memcpy(profile.identity.launch, job->sum->launch, sizeof profile.identity.launch);
    profile.pushes_only = true;
    profile.start_time = job->sum->start_time;
    profile.beat_time = job->sum->last_time;
    profile.tally.series = job->sum->series;
    jm_profile_encode(&profile, out);
    return jm_buffer_status(out);
}

static void open_part(struct job *job);

/* What was saved may be less than what has been shown since, so the part opens again at once. */
static void released(void *context)
{
    struct job *job = context;
    job->stage = SAVED;
    if (job->has_risen_late)
        open_part(job);
}

static void open_part(struct job *job)
{
    static const struct jm_part_source source = {add_series, encode, released};
    const struct jm_daemon *daemon = job->jobs->daemon;
    struct jm_buffer name = {0};
    jm_views_become_root(daemon->views);
    jm_buffer_printf(&name, JM_MERGED_PREFIX "%s.", job->sum->launch);
    jm_add_file_name(&name, daemon->name, 64);
    struct jm_part_spec spec = {.job_id = job->id,
                                .part = name.data,
                                .owner = JM_NO_OWNER,
                                .source = &source,
                                .context = job};
    bool opened = !name.failed && jm_views_open_part(daemon->views, &spec, &job->part) == 0;
    job->stage = opened ? OPEN : UNOPENED;
    job->has_risen_late = false;
    jm_buffer_free(&name);
}

static void on_changed(void *context, struct jm_cluster_job *sum)
{
    struct job *job = get_job(context, sum->id);
    if (!job)
        return;
    job->sum = sum;
    job->news_time = clock_seconds();
    if (job->stage == OPEN)
        jm_views_touch_part(job->part);
    else if (job->stage == SAVING)
        job->has_risen_late = true;
    else
        open_part(job);
}

static struct remote *add_remote(struct job *job, const char *name)
{
    size_t length = strlen(name);
    struct remote *remote = calloc(1, sizeof *remote + length + 1);
    if (!remote ||
        jm_map_put(&job->by_name, memcpy(remote->name, name, length + 1), length, remote) == 0)
        return remote;
    free(remote);
    return NULL;
}

void jm_merged_jobs_hear(struct jm_merged_jobs *jobs, const char *job_id, const char *part,
                         bool has_ended)
{
    struct job *job = get_job(jobs, job_id);
    struct remote *remote = job ? jm_map_get(&job->by_name, part, strlen(part)) : NULL;
    if (!remote || has_ended)
        jm_views_note_stored(jobs->daemon->views, job_id, false);
    if (!job)
        return;
    if (remote)
        remove_remote(job, remote);
    job->news_time = clock_seconds();
    job->ends += has_ended;
    if (!has_ended && (remote = add_remote(job, part))) {
        remote->heard_time = job->news_time;
        TAILQ_INSERT_TAIL(&job->remotes, remote, link);
    }
}

/* Ending too early loses nothing: later increases start another merged part. */
static bool is_over(const struct job *job, double now)
{
    if (!TAILQ_EMPTY(&job->remotes))
        return false;
    double parts = job->sum ? jm_merged_part_count(&job->sum->series) : 0;
    double settling_seconds = SETTLING_PERIODS * job->jobs->daemon->period_seconds;
    return now - job->news_time >=
           (parts > (double)job->ends ? JM_SILENCE_SECONDS : settling_seconds);
}

static void advance(struct job *job, double now)
{
    const struct jm_daemon *daemon = job->jobs->daemon;
    if (remove_remotes_before(job, now - JM_SILENCE_SECONDS) > 0)
        jm_views_note_stored(daemon->views, job->id, false);
    if (job->sum && job->stage == UNOPENED)
        open_part(job);
    if (job->stage == SAVED) {
        if (jm_totals_forget(jm_tree_totals(daemon->tree), job->id) < 0)
            return;
        job->sum = NULL;
        job->stage = UNOPENED;
        job->ends = 0;
    }
    if (!is_over(job, now))
        return;
    if (job->stage == OPEN) {
        job->stage = SAVING;
        jm_views_end_part(job->part);
    } else if (!job->sum) {
        remove_job(job);
    }
}

void jm_merged_jobs_tick(struct jm_merged_jobs *jobs)
{
    double now = clock_seconds();
    if (jm_tree_totals(jobs->daemon->tree))
        jm_views_become_root(jobs->daemon->views);
    for (struct job *job = TAILQ_FIRST(&jobs->all), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        advance(job, now);
    }
}

size_t jm_merged_jobs_count(const struct jm_merged_jobs *jobs)
{
    return jobs->by_id.count;
}

struct jm_merged_jobs *jm_merged_jobs_create(struct jm_daemon *daemon)
{
    struct jm_merged_jobs *jobs = calloc(1, sizeof *jobs);
    if (!jobs)
        return NULL;
    jobs->daemon = daemon;
    TAILQ_INIT(&jobs->all);
    jm_tree_follow_jobs(daemon->tree, on_changed, jobs);
    return jobs;
}

void jm_merged_jobs_destroy(struct jm_merged_jobs *jobs)
{
    if (!jobs)
        return;
    for (struct job *job = TAILQ_FIRST(&jobs->all), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        remove_job(job);
    }
    jm_map_free(&jobs->by_id);
    free(jobs);
}
