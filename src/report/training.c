#include "report/training.h"

#include <errno.h>
#include <math.h>

#include "analysis/compat/goodput_series.h"
#include "report/goodput.h"
#include "report/watched.h"
#include "segment/event_files.h"
#include "store/event_archive.h"
#include "store/event_skim.h"
#include "store/job_ledger.h"

/* `goodput` counts them all. */
#define NAMED_DAMAGE 5

struct damage_limit {
    void (*damage)(void *context, const char *path, const char *why);
    void *context;
    size_t count;
};

static void on_damage(void *context, const char *path, const char *why)
{
    struct damage_limit *limit = context;
    if (limit->count++ < NAMED_DAMAGE)
        limit->damage(limit->context, path, why);
}

struct subject {
    const char *state_dir, *job_id;
    double now;
};

/* Nothing shows whether a job that posts its entries lives, but that they are fresh. Its ledger
 * stops at the last of them all the same, since more may be on their way. */
static bool is_still_posting(struct subject job, const struct jm_goodput *goodput)
{
    const struct jm_goodput_attempt *last =
        goodput->attempt_count ? &goodput->attempts[goodput->attempt_count - 1] : NULL;
    char folder[NAME_MAX + 1];
    return last && !last->ended_cleanly && job.now - last->end_time < JM_LOG_QUIET_SECONDS &&
           jm_archive_spelling(job.job_id, folder) == 0 &&
           jm_event_survey(job.state_dir, folder, job.now).posted;
}

static int summarize(struct subject job, struct jm_ledger *ledger, struct jm_ledger_query query,
                     const struct jm_job_ledger_state *state, struct jm_training *out)
{
    query.now = state->now;
    struct jm_goodput goodput;
    int rc = jm_ledger_summarize(ledger, query, &goodput, NULL);
    if (rc < 0)
        return rc;
    bool running = goodput.running || is_still_posting(job, &goodput);
    if (!running && goodput.eta_seconds > 0)
        goodput.eta_seconds = NAN;
    *out = (struct jm_training){.goodput = json_object_new_object(),
                                .running = running,
                                .summary = goodput,
                                .facts = state->facts};
    jm_put_goodput(out->goodput, &goodput, &state->facts);
    return 0;
}

int jm_training_read(const char *state_dir, const char *job_id, double now,
                     struct jm_series_set *series,
                     void (*damage)(void *context, const char *path, const char *why),
                     void *context, struct jm_training *out)
{
    struct jm_job_ledger *job = NULL;
    struct jm_job_ledger_state state;
    struct damage_limit limit = {damage, context, 0};
    struct jm_error why;
    if (jm_job_ledger_create(state_dir, job_id, &job) < 0)
        return -ENOMEM;
    int rc = jm_job_ledger_refresh(job, now, on_damage, &limit, &state, &why);
    if (rc < 0 && rc != -ENODATA && rc != -ENOENT)
        damage(context, "the event logs", why.message);
    if (rc == 0) {
        struct jm_goodput_export options = {.now = state.now, .facts = state.facts};
        rc = jm_goodput_series(jm_job_ledger_get(job), &options, series);
    }
    /* A summary lasts until the next call on its ledger. */
    if (rc == 0)
        rc = summarize((struct subject){state_dir, job_id, now}, jm_job_ledger_get(job),
                       JM_WHOLE_JOB, &state, out);
    out->ledger = job;
    return rc == -ENOMEM ? rc : 0;
}

int jm_training_query(const char *state_dir, const char *job_id, double now,
                      struct jm_ledger_query query, struct jm_training *out, struct jm_error *err)
{
    struct jm_job_ledger *job = NULL;
    struct jm_job_ledger_state state;
    struct jm_error why;
    if (jm_job_ledger_create(state_dir, job_id, &job) < 0)
        return jm_fail(err, -ENOMEM, "no memory");
    int rc = jm_job_ledger_refresh(job, now, NULL, NULL, &state, err);
    if (rc == -ENODATA && jm_query_is_whole(&query) &&
        (out->goodput = jm_watched_goodput(state_dir, job_id, now))) {
        jm_job_ledger_destroy(job);
        return 0;
    }
    if (rc == 0 && (rc = jm_goodput_query_check(&query, &state.facts, "", &why)) < 0)
        jm_error_set(err, "the log of job %.200s %.200s", job_id, why.message);
    if (rc == 0)
        rc = summarize((struct subject){state_dir, job_id, now}, jm_job_ledger_get(job), query,
                       &state, out);
    jm_job_ledger_destroy(job);
    return rc;
}

int jm_training_skim(const char *state_dir, const char *job_id, double now, struct jm_training *out)
{
    struct jm_ledger *ledger = jm_ledger_create();
    bool running = false;
    int rc =
        ledger ? jm_event_skim(state_dir, job_id, now, jm_ledger_sink(ledger), &running) : -ENOMEM;
    struct jm_job_ledger_state state = {running ? now : NAN,
                                        {.has_durations = true, .has_dates = true}};
    if (rc == 0)
        rc = summarize((struct subject){state_dir, job_id, now}, ledger, JM_WHOLE_JOB, &state, out);
    jm_ledger_destroy(ledger);
    return rc == -ENOMEM ? rc : 0;
}

static bool was_cut_short(const struct jm_training *training)
{
    struct json_object *attempts = jm_json_get(training->goodput, "attempts");
    size_t count = jm_json_length(attempts);
    return count > 0 && !training->running &&
           !json_object_get_boolean(jm_json_get(jm_json_at(attempts, count - 1), "ended_cleanly"));
}

void jm_put_logged_end(struct json_object *value, const struct jm_training *training)
{
    if (!was_cut_short(training))
        return;
    jm_json_put_text(value, "state", "killed");
    jm_json_put_text(value, "end_reason", "killed");
}

void jm_put_logged_job(struct json_object *value, const struct jm_training *training)
{
    struct json_object *goodput = training->goodput, *attempts = jm_json_get(goodput, "attempts");
    size_t count = jm_json_length(attempts);
    if (count == 0)
        return;
    struct json_object *latest = jm_json_at(attempts, count - 1);
    jm_json_put_text(value, "state",
                     training->running         ? "running"
                     : was_cut_short(training) ? "killed"
                                               : "completed");
    jm_json_put_number(value, "start_time", jm_json_number(goodput, "start_time"));
    if (training->running)
        json_object_object_del(value, "end_time");
    else
        jm_json_put_number(value, "end_time", jm_json_number(goodput, "end_time"));
    jm_json_put_number(value, "wall_seconds", jm_json_number(goodput, "elapsed_seconds"));
    jm_json_put_number(value, "attempts", (double)count);
    if (count > 1)
        jm_json_put_number(value, "last_start_time", jm_json_number(latest, "start_time"));
}

void jm_put_training(struct json_object *report, const struct jm_training *training)
{
    struct json_object *progress = jm_json_get(training->goodput, "progress");
    if (progress)
        jm_json_put(report, "progress", json_object_get(progress));
    if (training->goodput)
        jm_json_put(report, "goodput", json_object_get(training->goodput));
}
