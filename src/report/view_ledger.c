/* The charts that come from a job's ledger. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "analysis/unknown_badput.h"
#include "base/array.h"
#include "report/view.h"
#include "store/job_ledger.h"

struct slices {
    double start_time, period_seconds;
    double productive[JM_VIEW_POINTS];
    double badput[JM_BADPUT_COUNT][JM_VIEW_POINTS];
};

static int cut_slices(struct jm_ledger *ledger, struct jm_ledger_query query, struct slices *slices)
{
    for (size_t i = 0; i < JM_VIEW_POINTS; i++) {
        query.from = slices->start_time + (double)i * slices->period_seconds;
        query.to = query.from + slices->period_seconds;
        struct jm_goodput goodput;
        int rc = jm_ledger_summarize(ledger, query, &goodput, NULL);
        if (rc < 0)
            return rc;
        slices->productive[i] = goodput.productive_seconds;
        for (size_t bucket = 0; bucket < JM_BADPUT_COUNT; bucket++)
            slices->badput[bucket][i] = goodput.badput_seconds[bucket];
    }
    return 0;
}

static void put_row(struct json_object *rows, const char *key, const double *seconds)
{
    struct json_object *row = jm_json_put_array(rows, key);
    for (size_t i = 0; i < JM_VIEW_POINTS; i++)
        jm_json_put_seconds(row, NULL, seconds[i]);
}

static void put_timeline(struct json_object *view, const struct slices *slices,
                         const struct jm_goodput *whole)
{
    struct json_object *value = jm_json_put_object(view, "timeline");
    jm_json_put_seconds(value, "start_time", slices->start_time);
    jm_json_put_number(value, "period_seconds", slices->period_seconds);
    struct json_object *rows = jm_json_put_object(value, "seconds");
    put_row(rows, "productive", slices->productive);
    for (enum jm_badput bucket = 0; bucket < JM_BADPUT_COUNT; bucket++)
        if (whole->badput_seconds[bucket] > 0)
            put_row(rows, jm_badput_key(bucket), slices->badput[bucket]);
}

/* Near the start a window is cut short, as the ledger cuts it. */
static void put_rolling(struct json_object *value, const struct slices *slices, size_t width)
{
    jm_json_put_seconds(value, "window_seconds", (double)width * slices->period_seconds);
    struct json_object *points = jm_json_put_array(value, "points");
    for (size_t end = 1; end <= JM_VIEW_POINTS; end++) {
        size_t first = end > width ? end - width : 0;
        double productive = 0;
        for (size_t i = first; i < end; i++)
            productive += slices->productive[i];
        jm_view_put_pair(points, slices->start_time + (double)end * slices->period_seconds,
                         100 * productive / ((double)(end - first) * slices->period_seconds));
    }
}

struct step_groups {
    size_t step_count, group_size;
    struct json_object *points, *min, *max;
    struct {
        size_t count;
        double step, sum, min, max;
    } open;
};

static void count_step(void *context, uint64_t step, double seconds)
{
    (void)step, (void)seconds;
    ((struct step_groups *)context)->step_count++;
}

static void close_group(struct step_groups *groups)
{
    if (groups->open.count == 0)
        return;
    jm_view_put_pair(groups->points, groups->open.step,
                     groups->open.sum / (double)groups->open.count);
    jm_view_put_pair(groups->min, groups->open.step, groups->open.min);
    jm_view_put_pair(groups->max, groups->open.step, groups->open.max);
    groups->open.count = 0;
}

static void add_step(void *context, uint64_t step, double seconds)
{
    struct step_groups *groups = context;
    bool first = groups->open.count++ == 0;
    groups->open.step = (double)step;
    groups->open.sum = first ? seconds : groups->open.sum + seconds;
    groups->open.min = first ? seconds : fmin(groups->open.min, seconds);
    groups->open.max = first ? seconds : fmax(groups->open.max, seconds);
    if (groups->open.count == groups->group_size)
        close_group(groups);
}

static void put_step_times(struct json_object *view, const struct jm_ledger *ledger)
{
    struct step_groups groups = {0};
    jm_ledger_each_step(ledger, 0, count_step, &groups);
    if (groups.step_count == 0)
        return;
    struct json_object *value = jm_json_put_object(view, "step_times");
    groups.group_size = (groups.step_count + JM_VIEW_POINTS - 1) / JM_VIEW_POINTS;
    groups.points = jm_json_put_array(value, "points");
    groups.min = jm_json_put_array(value, "min");
    groups.max = jm_json_put_array(value, "max");
    jm_ledger_each_step(ledger, 0, add_step, &groups);
    close_group(&groups);
}

static int put_charts(struct json_object *view, struct jm_ledger *ledger, double now)
{
    struct jm_ledger_query query = JM_WHOLE_JOB;
    query.now = now;
    struct jm_goodput whole;
    int rc = jm_ledger_summarize(ledger, query, &whole, NULL);
    if (rc < 0 || !(whole.elapsed_seconds > 0))
        return rc;
    put_step_times(view, ledger);
    struct slices *slices = malloc(sizeof *slices);
    if (!slices)
        return -ENOMEM;
    slices->start_time = whole.start_time;
    slices->period_seconds = whole.elapsed_seconds / JM_VIEW_POINTS;
    if ((rc = cut_slices(ledger, query, slices)) == 0) {
        put_timeline(view, slices, &whole);
        struct json_object *rolling = jm_json_put_array(view, "rolling_goodput");
        put_rolling(jm_json_put_object(rolling, NULL), slices, JM_VIEW_POINTS / 20);
        put_rolling(jm_json_put_object(rolling, NULL), slices, JM_VIEW_POINTS / 5);
    }
    free(slices);
    return rc;
}

int jm_view_put_ledger(struct json_object *view, const char *state_dir, const char *job_id,
                       double now)
{
    struct jm_job_ledger *job = NULL;
    struct jm_job_ledger_state state;
    int rc = jm_job_ledger_create(state_dir, job_id, &job);
    if (rc == 0 && (rc = jm_job_ledger_refresh(job, now, NULL, NULL, &state, NULL)) == 0 &&
        state.facts.has_durations)
        rc = put_charts(view, jm_job_ledger_get(job), state.now);
    jm_job_ledger_destroy(job);
    return rc;
}
