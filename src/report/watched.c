#include "report/watched.h"

#include <math.h>

#include "analysis/unknown_badput.h"
#include "base/array.h"
#include "report/text_goodput.h"
#include "store/archive.h"

#define FORMAT "kubernetes"
#define LEAST_SHARE 0.0005

void jm_put_watched(struct json_object *value, const struct jm_watched *job)
{
    jm_json_put_text(value, "kind", job->kind);
    jm_json_put_text(value, "uid", job->uid);
    jm_json_put_text(value, "state", jm_watched_states[job->state]);
    jm_json_put_seconds(value, "creation_time", job->creation_time);
    jm_json_put_seconds(value, "end_time", job->end_time > 0 ? job->end_time : NAN);
    jm_json_put_number(value, "wanted_pods", job->pods > 0 ? (double)job->pods : NAN);
    jm_json_put_seconds(value, "scheduling_goodput", jm_watched_share(job, job->ready_seconds));
    jm_json_put_seconds(value, "proxy_runtime_goodput",
                        jm_watched_share(job, job->accelerated_seconds));
    jm_json_put_seconds(value, "ready_seconds", job->ready_seconds);
    jm_json_put_seconds(value, "pending_seconds", jm_watched_pending_seconds(job));
    jm_json_put_seconds(value, "startup_seconds",
                        job->first_ready_time > 0 ? job->first_ready_time - job->creation_time
                                                  : NAN);
    jm_json_put_number(value, "interruptions", jm_watched_interruptions(job));
}

static void put_attempts(struct json_object *goodput, const struct jm_watched *job)
{
    struct json_object *attempts = jm_json_put_array(goodput, "attempts");
    for (const struct jm_stay *stay = job->stays; stay < job->stays + job->stay_count; stay++) {
        double start = jm_stay_grant_time(stay, job->time);
        double end = stay->end_time > 0 ? stay->end_time : job->time;
        struct json_object *attempt = jm_json_put_object(attempts, NULL);
        jm_json_put_seconds(attempt, "start_time", start);
        jm_json_put_seconds(attempt, "end_time", end);
        jm_json_put_seconds(attempt, "wall_seconds", end - start);
        jm_json_put(attempt, "ended_cleanly",
                    json_object_new_boolean(stay->end_time > 0 && !stay->cut_short));
    }
}

/* Waiting for the first pods is `other`, as is running before all were ready. */
static void put_goodput(struct json_object *goodput, const struct jm_watched *job)
{
    const struct jm_stay *first = job->stays, *last = first + job->stay_count - 1;
    double elapsed = jm_watched_seconds(job), pending = jm_watched_pending_seconds(job);
    double ready = fmax(fmin(job->ready_seconds, elapsed), 0);
    double queued = pending - (jm_stay_grant_time(first, job->time) - first->submit_time);
    double recovery = fmax(fmin(queued, elapsed - ready), 0);
    jm_json_put_seconds(goodput, "elapsed_seconds", elapsed);
    jm_json_put_seconds(goodput, "productive_seconds", ready);
    jm_json_put_seconds(goodput, "goodput_percent", 100 * jm_watched_share(job, ready));
    jm_json_put_number(goodput, "disruptions", (double)last->number - 1);
    struct json_object *buckets = jm_json_put_object(goodput, "badput_seconds");
    struct json_object *unknown = jm_json_put_array(goodput, "unknown");
    for (enum jm_badput bucket = 0; bucket < JM_BADPUT_COUNT; bucket++) {
        if (bucket == JM_BADPUT_INFRASTRUCTURE_RECOVERY)
            jm_json_put_seconds(buckets, jm_badput_key(bucket), recovery);
        else if (bucket == JM_BADPUT_OTHER)
            jm_json_put_seconds(buckets, jm_badput_key(bucket),
                                fmax(elapsed - ready - recovery, 0));
        else
            jm_json_put_text(unknown, NULL, jm_badput_key(bucket));
    }
    jm_json_put_seconds(goodput, "queued_seconds", last > first ? recovery : NAN);
    jm_json_put_seconds(goodput, "pending_seconds", pending);
    jm_json_put_seconds(goodput, "start_time", job->creation_time);
    jm_json_put_seconds(goodput, "end_time", job->creation_time + elapsed);
    put_attempts(goodput, job);
    jm_json_put_text(goodput, "log_format", FORMAT);
}

void jm_put_kubernetes(struct json_object *report, const struct jm_job *job)
{
    const struct jm_watched_record *record = jm_job_latest_watched(job);
    if (!record)
        return;
    const struct jm_watched *watched = &record->watched;
    struct json_object *value = jm_json_put_object(report, "kubernetes");
    jm_put_watched(value, watched);
    jm_json_put(value, "measured", json_object_new_boolean(job->measured_parts > 0));
    if (jm_json_get(report, "goodput"))
        jm_json_put_seconds(jm_json_get(report, "goodput"), "pending_seconds",
                            jm_watched_pending_seconds(watched));
    else if (!isnan(watched->ready_seconds))
        put_goodput(jm_json_put_object(report, "goodput"), watched);
}

static int take_part(void *context, const char *part, const struct jm_profile *profile)
{
    struct jm_job *job = context;
    return jm_job_add(job, part, profile, jm_profile_state(profile, job->now, NULL));
}

struct json_object *jm_watched_goodput(const char *state_dir, const char *job_id, double now)
{
    struct jm_job job;
    jm_job_init(&job, JM_JOB_OUTLINE);
    job.now = now;
    struct jm_archive_visitor visitor = {.part = take_part, .context = &job};
    const struct jm_watched_record *record =
        jm_archive_read(state_dir, job_id, JM_WATCHED_LAUNCH, &visitor, NULL) == 0
            ? jm_job_latest_watched(&job)
            : NULL;
    struct json_object *goodput = NULL;
    if (record && !isnan(record->watched.ready_seconds))
        put_goodput(goodput = json_object_new_object(), &record->watched);
    jm_job_free(&job);
    return goodput;
}

bool jm_is_watched_goodput(struct json_object *goodput)
{
    return jm_says(goodput, "log_format", FORMAT);
}

bool jm_is_seen_from_outside(struct json_object *report)
{
    struct json_object *measured = jm_json_get(jm_json_get(report, "kubernetes"), "measured");
    return measured && !json_object_get_boolean(measured);
}

void jm_add_watched_verdict(struct jm_buffer *out, struct json_object *goodput)
{
    if (!jm_is_watched_goodput(goodput))
        return;
    double restarts = jm_json_number(goodput, "disruptions");
    jm_buffer_printf(out, "All its pods were ready for %s of the %s since it was created",
                     jm_percent(jm_json_number(goodput, "goodput_percent") / 100).text,
                     jm_duration(jm_json_number(goodput, "elapsed_seconds")).text);
    if (restarts > 0)
        jm_buffer_printf(out, ", with %s restart%s", jm_amount(restarts).text, jm_plural(restarts));
    jm_buffer_add_char(out, '.');
}

void jm_text_watched_time(struct json_object *goodput, struct jm_buffer *out)
{
    double elapsed = jm_json_number(goodput, "elapsed_seconds");
    if (!jm_is_watched_goodput(goodput) || !(elapsed > 0))
        return;
    double ready = jm_json_number(goodput, "productive_seconds");
    double queued = fmax(jm_json_number(goodput, "queued_seconds"), 0);
    double first = jm_json_number(goodput, "pending_seconds") - queued;
    const struct {
        const char *name;
        double seconds;
    } rows[] = {
        {"all pods ready", ready},
        {"pending", first},
        {"waiting to restart", queued},
        {"some not ready", elapsed - ready - first - queued},
    };
    jm_buffer_add(out, "Where the time went\n");
    struct jm_table table = {.align = "lrrl"};
    for (size_t i = 0; i < JM_COUNT(rows); i++)
        if (rows[i].seconds > LEAST_SHARE * elapsed)
            jm_add_share_row(&table, NULL, rows[i].name, rows[i].seconds, elapsed);
    jm_table_print(&table, out);
}

void jm_text_kubernetes(struct json_object *report, struct jm_buffer *out)
{
    struct json_object *job = jm_json_get(report, "kubernetes");
    if (!job)
        return;
    struct jm_buffer line = {0};
    double pods = jm_json_number(job, "wanted_pods");
    jm_buffer_add(&line, jm_json_text_or(job, "kind", "A job"));
    if (pods > 0)
        jm_buffer_printf(&line, " of %s pod%s", jm_amount(pods).text, jm_plural(pods));
    jm_buffer_printf(&line, ", pending for %s",
                     jm_duration(jm_json_number(job, "pending_seconds")).text);
    if (jm_json_get(job, "scheduling_goodput"))
        jm_buffer_printf(&line, "; scheduling goodput %s",
                         jm_percent(jm_json_number(job, "scheduling_goodput")).text);
    if (jm_json_get(job, "proxy_runtime_goodput"))
        jm_buffer_printf(&line, ", runtime goodput %s",
                         jm_percent(jm_json_number(job, "proxy_runtime_goodput")).text);
    jm_add_wrapped(out, "Pods", JM_LABEL_WIDTH, &line, 2);
}
