#include "agent/daemon/probes/probe.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "agent/daemon/alerts.h"
#include "base/array.h"
#include "formats/prometheus.h"

/* The GPUs' figures lag, so a problem waits this long for a cause before it opens without one. */
#define SEARCH_SECONDS 3
/* Findings go once the trouble has outlasted them by this long. */
#define DOUBT_SECONDS 5
/* New figures are saved this often, and a new culprit at once, unless one just was. */
#define SAVE_SECONDS 60
#define SAVE_REST_SECONDS 5

static const char *const problem_names[] = {
    [JM_PROBE_OK] = "", [JM_PROBE_SLOW] = "ProbeSlow", [JM_PROBE_FAILING] = "ProbeFailing"};

static struct jm_problems *problems_of(const struct jm_probe *probe)
{
    return jm_alerts_problems_to_change(probe->check.daemon->alerts);
}

static double unix_time(double time)
{
    return jm_unix_seconds() - (jm_probe_now() - time);
}

static struct json_object *diagnose(const struct jm_probe *probe, struct jm_buffer *symptom)
{
    const struct jm_check *check = &probe->check;
    const struct jm_probe_health *health = &check->health;
    bool failing = health->state == JM_PROBE_FAILING;
    jm_buffer_printf(symptom, "%s ", probe->spec.name);
    jm_check_describe(check, symptom);
    double seconds = failing ? check->seconds : health->slow_seconds;
    struct jm_probe_case problem = {
        .symptom = jm_buffer_text(symptom),
        .failing = failing,
        .timed_out = check->timed_out,
        .shortage = check->shortage,
        .delay_seconds = seconds - fmin(health->baseline_seconds, health->threshold_seconds),
        .interval_seconds = fmax(jm_check_interval(check), seconds),
        .lost_seconds = failing ? jm_probe_now() - health->trouble_time : health->delay_seconds,
        .start_time = unix_time(health->trouble_time)};
    return jm_behind_diagnose(probe->behind, &problem);
}

static void put_diagnosis(struct json_object *value, struct json_object *diagnosis)
{
    for (jm_json_member member = jm_json_first(diagnosis); member; member = member->next)
        jm_json_put(value, jm_json_key(member), json_object_get(jm_json_value(member)));
    jm_json_drop_if_empty(value, "unchecked");
}

static void open_problem(struct jm_probe *probe, struct json_object *diagnosis, const char *summary)
{
    const struct jm_probe_health *health = &probe->check.health;
    bool slow = health->state == JM_PROBE_SLOW;
    const char *usual_severity = slow ? "warning" : "critical";
    struct json_object *value = json_object_new_object();
    jm_json_put_text(value, "name", problem_names[health->state]);
    jm_json_put_text(value, "severity",
                     probe->spec.severity ? probe->spec.severity : usual_severity);
    jm_json_put_text(value, "node", probe->check.daemon->name);
    jm_json_put_text(value, "scope", "probe");
    jm_json_put_text(value, "probe", probe->spec.name);
    jm_json_put_text(value, "url", probe->spec.public_url);
    jm_json_put_text(value, "summary", summary);
    jm_json_put_seconds(value, "value", slow ? health->slow_seconds : NAN);
    jm_json_put_seconds(value, "baseline_seconds", health->baseline_seconds);
    jm_json_put_seconds(value, "threshold_seconds", health->threshold_seconds);
    put_diagnosis(value, diagnosis);
    probe->problem = jm_problems_open(problems_of(probe), value, unix_time(health->trouble_time));
    if (probe->problem)
        probe->problem->watched = true;
    probe->saved_time = -INFINITY;
    probe->save_time = jm_probe_now() + SAVE_SECONDS;
    probe->doubt_time = NAN;
}

static void revise_problem(struct jm_probe *probe, struct json_object *diagnosis)
{
    struct json_object *value = probe->problem->value;
    struct json_object *held = jm_json_get(value, "findings");
    struct json_object *found = jm_json_get(diagnosis, "findings");
    double now = jm_probe_now();
    /* A cause that ends takes the trouble with it, and must stay on record. So must one that a
     * restarted daemon cannot see, for want of the looks from before. */
    if (jm_json_length(found) < jm_json_length(held)) {
        probe->doubt_time = fmin(probe->doubt_time, now);
        if (probe->check.start - probe->doubt_time < DOUBT_SECONDS ||
            probe->check.health.kept_count == 0)
            return;
    }
    probe->doubt_time = NAN;
    if (!jm_probe_same_blame(held, found))
        probe->save_time = fmin(probe->save_time, probe->saved_time + SAVE_REST_SECONDS);
    put_diagnosis(value, diagnosis);
    if (now >= probe->save_time) {
        probe->saved_time = now;
        probe->save_time = now + SAVE_SECONDS;
        jm_problems_revise(problems_of(probe), probe->problem);
    }
}

static void close_problem(struct jm_probe *probe)
{
    const struct jm_probe_health *health = &probe->check.health;
    const char *reason = health->relearnt                    ? "new_baseline"
                         : health->state == JM_PROBE_FAILING ? "superseded"
                                                             : "cleared";
    struct json_object *findings = jm_json_get(probe->problem->value, "findings");
    for (size_t i = 0; i < jm_json_length(findings); i++)
        jm_json_put_seconds(jm_json_at(findings, i), "end_time", jm_unix_seconds());
    jm_problems_close(problems_of(probe), probe->problem, jm_unix_seconds(), reason);
    probe->problem = NULL;
}

static void judge(void *context)
{
    struct jm_probe *probe = context;
    const struct jm_check *check = &probe->check;
    if (probe->problem && strcmp(jm_json_text_or(probe->problem->value, "name", ""),
                                 problem_names[check->health.state]) != 0)
        close_problem(probe);
    bool shows =
        check->health.state == JM_PROBE_FAILING ? check->failed : !check->good && !check->failed;
    if (check->health.state == JM_PROBE_OK || check->count == 0 || !shows)
        return;
    struct jm_buffer symptom = {0};
    struct json_object *diagnosis = diagnose(probe, &symptom);
    if (probe->problem)
        revise_problem(probe, diagnosis);
    else if (jm_json_length(jm_json_get(diagnosis, "findings")) > 0 ||
             jm_probe_now() - check->health.trouble_time >= SEARCH_SECONDS)
        open_problem(probe, diagnosis, jm_buffer_text(&symptom));
    json_object_put(diagnosis);
    jm_buffer_free(&symptom);
}

static void on_began(void *context)
{
    jm_behind_check_began(((struct jm_probe *)context)->behind);
}

static void on_ended(void *context)
{
    jm_behind_check_ended(((struct jm_probe *)context)->behind);
    judge(context);
}

static void adopt_problem(struct jm_probe *probe)
{
    const struct jm_problems *problems = problems_of(probe);
    for (size_t i = 0; i < problems->count && !probe->problem; i++) {
        struct jm_problem *problem = problems->items[i];
        struct json_object *value = problem->value;
        if (problem->closing || problem->watched ||
            strcmp(jm_json_text_or(value, "probe", ""), probe->spec.name) != 0 ||
            strcmp(jm_json_text_or(value, "url", ""),
                   probe->spec.public_url ? probe->spec.public_url : "") != 0)
            continue;
        bool slow = strcmp(jm_json_text_or(value, "name", ""), problem_names[JM_PROBE_SLOW]) == 0;
        double age = fmax(jm_unix_seconds() - jm_json_number(value, "start_time"), 0);
        jm_probe_health_resume(&probe->check.health, slow ? JM_PROBE_SLOW : JM_PROBE_FAILING,
                               jm_probe_now() - age, jm_json_number(value, "baseline_seconds"),
                               jm_json_number(value, "threshold_seconds"));
        problem->watched = true;
        probe->problem = problem;
    }
}

static int start_upstreams(struct jm_probe *probe, bool whole_hosts)
{
    const struct jm_probe_spec *spec = &probe->spec;
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < spec->upstream_count; i++) {
        const struct jm_upstream_spec *upstream = &spec->upstreams[i];
        if ((upstream->address.port == 0) != whole_hosts)
            continue;
        struct jm_check *check = upstream->check.url ? &probe->upstream_checks[i] : NULL;
        if (check) {
            *check = (struct jm_check){.daemon = probe->check.daemon, .spec = &upstream->check};
            rc = jm_check_start(check);
        }
        if (rc == 0)
            rc = jm_behind_add(probe->behind, &upstream->address, *spec->address.host, check);
    }
    return rc;
}

/* Whole hosts come last, so that a chain goes through a known process where it can. */
static bool add_places(struct jm_probe *probe)
{
    const struct jm_address *front = &probe->spec.address;
    return (!*front->host || jm_behind_add(probe->behind, front, false, NULL) == 0) &&
           start_upstreams(probe, false) == 0 && start_upstreams(probe, true) == 0;
}

struct jm_probe *jm_probe_create(struct jm_directory *directory, struct jm_looker *looker,
                                 struct jm_probe_spec *spec)
{
    struct jm_probe *probe = calloc(1, sizeof *probe);
    if (!probe) {
        jm_probe_spec_free(spec);
        return NULL;
    }
    probe->spec = *spec;
    probe->doubt_time = NAN;
    probe->check = (struct jm_check){.daemon = directory->daemon,
                                     .spec = &probe->spec.check,
                                     .began = on_began,
                                     .ended = on_ended,
                                     .context = probe};
    if (!(probe->upstream_checks = calloc(spec->upstream_count + 1, sizeof(struct jm_check))) ||
        !(probe->behind = jm_behind_create(directory, looker, &probe->check, judge, probe)) ||
        jm_check_start(&probe->check) < 0 || !add_places(probe)) {
        jm_probe_destroy(probe);
        return NULL;
    }
    adopt_problem(probe);
    return probe;
}

void jm_probe_destroy(struct jm_probe *probe)
{
    if (probe->problem)
        probe->problem->watched = false;
    jm_behind_destroy(probe->behind);
    jm_check_stop(&probe->check);
    for (size_t i = 0; probe->upstream_checks && i < probe->spec.upstream_count; i++)
        jm_check_stop(&probe->upstream_checks[i]);
    free(probe->upstream_checks);
    jm_probe_spec_free(&probe->spec);
    free(probe);
}

static void put_history(const struct jm_check *check, struct json_object *points)
{
    uint64_t first = check->count > JM_CHECK_HISTORY ? check->count - JM_CHECK_HISTORY : 0;
    for (uint64_t i = first; i < check->count; i++) {
        struct jm_check_point point = check->history[i % JM_CHECK_HISTORY];
        struct json_object *pair = jm_json_put_array(points, NULL);
        jm_json_put_seconds(pair, NULL, point.time);
        jm_json_put_seconds(pair, NULL, point.seconds);
        if (pair && isnan(point.seconds))
            json_object_array_add(pair, NULL);
    }
}

void jm_probe_put(const struct jm_probe *probe, struct json_object *value)
{
    const struct jm_check *check = &probe->check;
    jm_json_put_text(value, "name", probe->spec.name);
    jm_json_put_text(value, "kind", probe->spec.check.argv ? "command" : "http");
    jm_json_put_text(value, "url", probe->spec.public_url);
    jm_json_put_text(value, "state", jm_probe_health_name(&check->health));
    jm_json_put_seconds(value, "interval_seconds", jm_check_interval(check));
    jm_json_put_number(value, "checks", (double)check->count);
    jm_json_put_number(value, "failures", (double)check->failures);
    jm_json_put_seconds(value, "last_success_time", check->last_success_time);
    jm_json_put_seconds(value, "duration_seconds", check->seconds);
    jm_json_put_number(value, "status", check->status ? (double)check->status : NAN);
    jm_json_put_text(value, "error", check->failed ? check->error.message : NULL);
    jm_json_put_seconds(value, "baseline_seconds", check->health.baseline_seconds);
    jm_json_put_seconds(value, "threshold_seconds", check->health.threshold_seconds);
    jm_json_put_number(value, "problem", probe->problem ? (double)probe->problem->opening : NAN);
    jm_behind_list(probe->behind, jm_json_put_array(value, "behind"));
    put_history(check, jm_json_put_array(value, "points"));
}

int jm_probe_add_series(const struct jm_probe *probe, struct jm_series_set *into)
{
    const struct jm_check *check = &probe->check;
    const struct jm_probe_health *health = &check->health;
    const struct {
        const char *name, *help;
        double value;
    } rows[] = {
        {"up", "Whether a probe's last check succeeded.", !check->failed},
        {"slow", "1 while a probe is slow.", health->state == JM_PROBE_SLOW},
        {"failing", "1 while a probe is failing.", health->state == JM_PROBE_FAILING},
        {"duration_seconds", "How long a probe's last check took.", check->seconds},
        {"baseline_seconds", "How long a probe's checks usually take.", health->baseline_seconds},
        {"threshold_seconds", "A check that takes longer is slow.", health->threshold_seconds},
        {"status_code", "The HTTP status of a probe's last check.",
         check->status ? (double)check->status : NAN},
        {"last_success_time_seconds", "When a probe last succeeded.", check->last_success_time},
        {"checks_total", "A probe's checks.", (double)check->count},
        {"failures_total", "A probe's checks that failed.", (double)check->failures},
    };
    struct jm_buffer key = {0};
    for (size_t i = 0; i < JM_COUNT(rows) && check->count > 0 && !key.failed; i++) {
        jm_buffer_truncate(&key, 0);
        jm_buffer_add(&key, "jobmeter_probe_");
        jm_add_series_key(&key, rows[i].name, &(struct jm_label){"probe", probe->spec.name}, 1);
        if (!key.failed)
            jm_describe(into, key.data, rows[i].help, rows[i].value);
    }
    int rc = jm_buffer_status(&key);
    jm_buffer_free(&key);
    return rc;
}
