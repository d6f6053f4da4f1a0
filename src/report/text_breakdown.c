/* Where a training job's time went: the bars, and the verdict that is read off them. */
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "analysis/unknown_badput.h"
#include "report/text_goodput.h"

#define NAME_WIDTH 22
/* A row with less of the time than this is empty. */
#define LEAST_SHARE 0.0005
/* A smaller loss is not worth a sentence. */
#define NOTABLE_SHARE 0.02
/* What rounded figures may leave of their sum. */
#define ROUNDING_SECONDS 0.002
#define BRIEF_CUSTOM_ROWS 2
#define WHOLE_CUSTOM_ROWS 20
#define QUEUE_ROWS 2

static const char *const names[JM_BADPUT_COUNT] = {
    [JM_BADPUT_ACCELERATOR_INITIALIZATION] = "accelerator start-up",
    [JM_BADPUT_TRAINING_PREP] = "preparing to train",
    [JM_BADPUT_PROGRAM_STARTUP] = "slow first steps",
    [JM_BADPUT_DATA_LOADING_SYNC] = "waiting for data",
    [JM_BADPUT_CHECKPOINT_SAVE] = "saving checkpoints",
    [JM_BADPUT_CHECKPOINT_RESTORE] = "restoring",
    [JM_BADPUT_WASTED_PROGRESS] = "steps redone",
    [JM_BADPUT_INFRASTRUCTURE_RECOVERY] = "waiting to restart",
    [JM_BADPUT_CUSTOM] = "your own phases",
    [JM_BADPUT_OTHER] = "outside any step",
};

const char *jm_badput_row(const char *key)
{
    for (enum jm_badput bucket = 0; bucket < JM_BADPUT_COUNT; bucket++)
        if (strcmp(key, jm_badput_key(bucket)) == 0)
            return names[bucket];
    return NULL;
}

struct row {
    char name[128];
    double seconds;
};

/* The costliest first. */
struct losses {
    struct row rows[JM_BADPUT_COUNT + WHOLE_CUSTOM_ROWS + QUEUE_ROWS];
    size_t count;
};

static void add_loss(struct losses *losses, const char *name, double seconds)
{
    if (!(seconds > 0))
        return;
    size_t at = losses->count++;
    for (; at > 0 && losses->rows[at - 1].seconds < seconds; at--)
        losses->rows[at] = losses->rows[at - 1];
    snprintf(losses->rows[at].name, sizeof losses->rows[at].name, "%s", name);
    losses->rows[at].seconds = seconds;
}

static void add_custom(struct losses *losses, struct json_object *custom, double total,
                       size_t max_rows)
{
    size_t count = jm_json_first(custom) ? (size_t)json_object_object_length(custom) : 0;
    size_t shown = count <= max_rows ? count : max_rows - 1;
    jm_json_member event = jm_json_first(custom);
    char name[sizeof losses->rows[0].name];
    for (size_t i = 0; i < shown; i++, event = event->next) {
        double seconds = jm_json_number(jm_json_value(event), NULL);
        snprintf(name, sizeof name, "%s", jm_json_key(event));
        for (char *at = name; *at; at++)
            *at = (char)tolower((unsigned char)*at);
        add_loss(losses, *name ? name : names[JM_BADPUT_CUSTOM], seconds);
        total -= seconds;
    }
    snprintf(name, sizeof name, "%s other phases", jm_amount((double)(count - shown)).text);
    if (shown < count || count == 0)
        add_loss(losses, count > 0 ? name : names[JM_BADPUT_CUSTOM], total);
}

static void add_restarts(struct losses *losses, struct json_object *goodput, double total)
{
    double queued = fmax(jm_json_number(goodput, "queued_seconds"), 0);
    double not_submitted = fmax(jm_json_number(goodput, "not_submitted_seconds"), 0);
    double rest = total - queued - not_submitted;
    add_loss(losses, JM_ROW_QUEUED, queued);
    add_loss(losses, JM_ROW_NOT_SUBMITTED, not_submitted);
    if (rest == total || rest > ROUNDING_SECONDS)
        add_loss(losses, names[JM_BADPUT_INFRASTRUCTURE_RECOVERY], rest);
}

static void find_losses(struct json_object *goodput, bool whole, struct losses *losses)
{
    double seconds[JM_BADPUT_COUNT], start_up = 0;
    for (enum jm_badput bucket = 0; bucket < JM_BADPUT_COUNT; bucket++)
        seconds[bucket] =
            fmax(jm_json_number(jm_json_get(goodput, "badput_seconds"), jm_badput_key(bucket)), 0);
    double saves = jm_json_number(goodput, "checkpoint_saves");
    char checkpoints[64];
    snprintf(checkpoints, sizeof checkpoints, "%s checkpoint%s", jm_amount(saves).text,
             jm_plural(saves));

    losses->count = 0;
    for (enum jm_badput bucket = 0; bucket < JM_BADPUT_COUNT; bucket++) {
        if (!whole &&
            (bucket <= JM_BADPUT_PROGRAM_STARTUP || bucket == JM_BADPUT_CHECKPOINT_RESTORE))
            start_up += seconds[bucket];
        else if (bucket == JM_BADPUT_CUSTOM)
            add_custom(losses, jm_json_get(goodput, "custom_seconds"), seconds[bucket],
                       whole ? WHOLE_CUSTOM_ROWS : BRIEF_CUSTOM_ROWS);
        else if (bucket == JM_BADPUT_INFRASTRUCTURE_RECOVERY)
            add_restarts(losses, goodput, seconds[bucket]);
        else if (bucket == JM_BADPUT_CHECKPOINT_SAVE && saves > 0)
            add_loss(losses, checkpoints, seconds[bucket]);
        else
            add_loss(losses, names[bucket], seconds[bucket]);
    }
    add_loss(losses, seconds[JM_BADPUT_CHECKPOINT_RESTORE] > 0 ? "start-up, restore" : "start-up",
             start_up);
}

#define TRAINING_ROW "training"

static const char *causes_in(const char *row)
{
    if (strcmp(row, names[JM_BADPUT_DATA_LOADING_SYNC]) == 0)
        return " data_loading ";
    if (strcmp(row, names[JM_BADPUT_WASTED_PROGRESS]) == 0)
        return " checkpoint_interval preempted node_lost time_limit ";
    if (strcmp(row, TRAINING_ROW) == 0)
        return JM_CAUSES_OF_WAITING "cpu_contention cpu_throttled gpu_contention gpu_throttled ";
    return NULL;
}

void jm_add_share_row(struct jm_table *table, struct json_object *report, const char *name,
                      double seconds, double elapsed)
{
    double share = fmin(seconds / elapsed, 1);
    jm_table_printf(table, "  %-15s", name);
    jm_table_printf(table, "%7s", jm_duration(seconds).text);
    if (share < LEAST_SHARE)
        jm_table_add(table, "<0.1%");
    else
        jm_table_printf(table, "%4.1f%%", 100 * share);
    jm_table_add_bar(table, share, report, causes_in(name));
}

void jm_text_breakdown(struct json_object *goodput, struct json_object *report, bool whole,
                       struct jm_buffer *out)
{
    double elapsed = jm_json_number(goodput, "elapsed_seconds");
    double productive = jm_json_number(goodput, "productive_seconds");
    if (!(elapsed > 0))
        return;
    struct losses losses;
    find_losses(goodput, whole, &losses);
    jm_buffer_add(out, "Where the time went\n");
    struct jm_table table = {.align = "lrrl", .first_width = NAME_WIDTH};
    if (productive > 0)
        jm_add_share_row(&table, report, TRAINING_ROW, productive, elapsed);
    for (const struct row *row = losses.rows; row < losses.rows + losses.count; row++)
        if (whole || row->seconds >= LEAST_SHARE * elapsed)
            jm_add_share_row(&table, report, row->name, row->seconds, elapsed);
    jm_table_print(&table, out);
}

void jm_add_goodput_share(struct jm_buffer *out, struct json_object *goodput)
{
    double percent = jm_json_number(goodput, "goodput_percent");
    if (isnan(percent)) {
        jm_buffer_printf(out, "Goodput is unknown: %s.",
                         jm_json_get(goodput, "elapsed_seconds") ? "no time has been logged"
                                                                 : "the log has no times");
        return;
    }
    /* What cannot be seen can only have been lost. */
    bool bound = jm_json_get(goodput, "unknown") || jm_json_get(goodput, "steps_unknown");
    if (bound && round(percent) >= 100)
        jm_buffer_add(out, "Goodput 100%, as far as the log shows.");
    else
        jm_buffer_printf(out, "Goodput %s%s.", bound ? "at most " : "",
                         jm_percent(percent / 100).text);
}

void jm_add_largest_loss(struct jm_buffer *out, struct json_object *goodput, bool whole)
{
    double elapsed = jm_json_number(goodput, "elapsed_seconds");
    struct losses losses;
    find_losses(goodput, whole, &losses);
    if (losses.count == 0 || !(losses.rows[0].seconds >= NOTABLE_SHARE * elapsed))
        return;
    jm_buffer_printf(out, " The largest loss: %s (%s), ", jm_duration(losses.rows[0].seconds).text,
                     jm_percent(losses.rows[0].seconds / elapsed).text);
    jm_add_cut(out, losses.rows[0].name, NAME_WIDTH, JM_CUT_END);
    jm_buffer_add_char(out, '.');
}
