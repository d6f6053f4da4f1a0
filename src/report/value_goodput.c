/* The members of `goodput`. */
#include <math.h>

#include "analysis/unknown_badput.h"
#include "report/goodput.h"

static void put_flag(struct json_object *value, const char *key, bool flag)
{
    if (flag)
        jm_json_put(value, key, json_object_new_boolean(true));
}

static void put_count(struct json_object *value, const char *key, uint64_t count)
{
    jm_json_put(value, key, json_object_new_uint64(count));
}

static void put_if_any(struct json_object *value, const char *key, double seconds)
{
    if (seconds > 0)
        jm_json_put_seconds(value, key, seconds);
}

static void put_buckets(struct json_object *value, const struct jm_goodput *goodput,
                        const struct jm_log_facts *facts)
{
    struct json_object *buckets = jm_json_put_object(value, "badput_seconds");
    for (enum jm_badput bucket = 0; bucket < JM_BADPUT_COUNT; bucket++)
        if (!jm_badput_is_unknown(goodput, facts, bucket))
            jm_json_put_seconds(buckets, jm_badput_key(bucket), goodput->badput_seconds[bucket]);

    jm_json_put_seconds(value, "queued_seconds", goodput->queued_seconds);
    jm_json_put_seconds(value, "not_submitted_seconds", goodput->not_submitted_seconds);

    struct json_object *custom = jm_json_put_object(value, "custom_seconds");
    for (size_t i = 0; i < goodput->custom_count; i++)
        put_if_any(custom, goodput->custom[i].name, goodput->custom[i].seconds);
    jm_json_drop_if_empty(value, "custom_seconds");

    struct json_object *elastic = jm_json_put_object(value, "elastic");
    put_if_any(elastic, "slice_down_seconds", goodput->slice_down_seconds);
    put_if_any(elastic, "scale_up_seconds", goodput->scale_up_seconds);
    put_if_any(elastic, "reinitialization_seconds", goodput->reinitialization_seconds);
    jm_json_put_number(elastic, "stepping_slice_efficiency", goodput->stepping_slice_efficiency);
    jm_json_put_number(elastic, "available_slice_efficiency", goodput->available_slice_efficiency);
    jm_json_drop_if_empty(value, "elastic");

    put_if_any(value, "async_loading_seconds", goodput->async_loading_seconds);
    if (goodput->checkpoint_saves > 0)
        put_count(value, "checkpoint_saves", goodput->checkpoint_saves);
}

static void put_span(struct json_object *value, const struct jm_log_facts *facts, double start,
                     double end)
{
    if (facts->has_dates && facts->has_durations) {
        jm_json_put_seconds(value, "start_time", start);
        jm_json_put_seconds(value, "end_time", end);
    }
}

static void put_attempts(struct json_object *value, const struct jm_goodput *goodput,
                         const struct jm_log_facts *facts)
{
    struct json_object *all = jm_json_put_array(value, "attempts");
    for (size_t i = 0; i < goodput->attempt_count; i++) {
        const struct jm_goodput_attempt *attempt = &goodput->attempts[i];
        struct json_object *item = jm_json_put_object(all, NULL);
        put_span(item, facts, attempt->start_time, attempt->end_time);
        if (facts->has_durations)
            jm_json_put_seconds(item, "wall_seconds", attempt->end_time - attempt->start_time);
        jm_json_put(item, "ended_cleanly", json_object_new_boolean(attempt->ended_cleanly));
        if (attempt->has_steps) {
            put_count(item, "first_step", attempt->first_step);
            put_count(item, "last_step", attempt->last_step);
            put_count(item, "redone_steps", attempt->redone_steps);
        }
    }
    jm_json_drop_if_empty(value, "attempts");
}

static void put_progress(struct json_object *value, const struct jm_goodput *goodput,
                         const struct jm_log_facts *facts)
{
    struct json_object *progress = jm_json_put_object(value, "progress");
    /* A log without times has no step under way. */
    uint64_t step = facts->has_durations ? goodput->step : goodput->max_productive_step;
    if (goodput->has_steps)
        put_count(progress, "step", step);
    if (goodput->total_steps > 0)
        put_count(progress, "total_steps", goodput->total_steps);
    if (goodput->has_steps && goodput->total_steps > 0) {
        /* Steps that count from 0 end one short of their total. */
        bool done = !goodput->running && step + 1 >= goodput->total_steps;
        double share = done ? 1 : fmin((double)step / (double)goodput->total_steps, 1);
        jm_json_put_seconds(progress, "percent", 100 * share);
    }
    if (facts->has_durations)
        jm_json_put_seconds(progress, "eta_seconds", goodput->eta_seconds);
    jm_json_drop_if_empty(value, "progress");
}

static void put_unknown(struct json_object *value, const struct jm_goodput *goodput,
                        const struct jm_log_facts *facts)
{
    struct json_object *unknown = jm_json_put_array(value, "unknown");
    if (!facts->has_durations) {
        jm_json_put_text(unknown, NULL, "elapsed_seconds");
        jm_json_put_text(unknown, NULL, "productive_seconds");
        jm_json_put_text(unknown, NULL, "goodput_percent");
    }
    for (enum jm_badput bucket = 0; bucket < JM_BADPUT_COUNT; bucket++)
        if (jm_badput_is_unknown(goodput, facts, bucket))
            jm_json_put_text(unknown, NULL, jm_badput_key(bucket));
    jm_json_drop_if_empty(value, "unknown");
}

void jm_put_goodput(struct json_object *value, const struct jm_goodput *goodput,
                    const struct jm_log_facts *facts)
{
    if (facts->has_durations) {
        jm_json_put_seconds(value, "elapsed_seconds", goodput->elapsed_seconds);
        jm_json_put_seconds(value, "productive_seconds", goodput->productive_seconds);
        jm_json_put_seconds(value, "goodput_percent",
                            100 * goodput->productive_seconds / goodput->elapsed_seconds);
    }
    put_count(value, "disruptions", goodput->disruptions);
    put_count(value, "max_productive_step", goodput->max_productive_step);
    if (facts->has_durations) {
        jm_json_put_seconds(value, "ideal_step_seconds", goodput->ideal_step_seconds);
        jm_json_put_seconds(value, "step_time_deviation_seconds",
                            goodput->step_time_deviation_seconds);
        put_buckets(value, goodput, facts);
    } else {
        put_if_any(value, "runtime_seconds", facts->runtime_seconds);
    }
    put_span(value, facts, goodput->start_time, goodput->end_time);
    put_attempts(value, goodput, facts);
    put_progress(value, goodput, facts);
    put_flag(value, "starts_mid_training", goodput->starts_mid_training);
    put_flag(value, "steps_unknown", goodput->steps_unknown);
    if (goodput->earlier_runs > 0)
        put_count(value, "earlier_runs", goodput->earlier_runs);
    put_unknown(value, goodput, facts);
    jm_json_put_text(value, "log_format", facts->format);
    put_count(value, "damaged_lines", facts->damaged_lines);
}
