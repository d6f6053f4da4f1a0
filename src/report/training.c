#include "report/training.h"

#include <errno.h>
#include <math.h>

#include "analysis/compat/goodput_series.h"
#include "report/goodput.h"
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

static int summarize(struct jm_ledger *ledger, const struct jm_job_ledger_state *state,
                     struct jm_training *out)
{
    struct jm_ledger_query query = JM_WHOLE_JOB;
    query.now = state->now;
    struct jm_goodput goodput;
    int rc = jm_ledger_summarize(ledger, query, &goodput, NULL);
    if (rc < 0)
        return rc;
    if (!goodput.running && goodput.eta_seconds > 0)
        goodput.eta_seconds = NAN;
    *out = (struct jm_training){json_object_new_object(), goodput.running};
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
    if (rc == 0)
        rc = summarize(jm_job_ledger_get(job), &state, out);
    if (rc == 0) {
        struct jm_goodput_export options = {.now = state.now, .facts = state.facts};
        rc = jm_goodput_series(jm_job_ledger_get(job), &options, series);
    }
    jm_job_ledger_destroy(job);
    return rc == -ENOMEM ? rc : 0;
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
        rc = summarize(ledger, &state, out);
    jm_ledger_destroy(ledger);
    return rc == -ENOMEM ? rc : 0;
}

void jm_put_logged_job(struct json_object *value, const struct jm_training *training)
{
    struct json_object *goodput = training->goodput, *attempts = jm_json_get(goodput, "attempts");
    size_t count = jm_json_length(attempts);
    if (count == 0)
        return;
    struct json_object *latest = jm_json_at(attempts, count - 1);
    bool clean = json_object_get_boolean(jm_json_get(latest, "ended_cleanly"));
    jm_json_put_text(value, "state",
                     training->running ? "running"
                     : clean           ? "completed"
                                       : "killed");
    jm_json_put_number(value, "start_time", jm_json_number(goodput, "start_time"));
    if (!training->running)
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
