#include "analysis/compat/google_goodput.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/map.h"

enum {
    ELASTIC_TYPE_COUNT = 3
};

/* Unix times in a double are no finer, so a remainder below this is rounding. */
#define RESOLUTION_SECONDS 1e-6

static double minus(double seconds, double part)
{
    return part > 0 && seconds - part < RESOLUTION_SECONDS ? 0 : seconds - part;
}

size_t jm_google_badput(const struct jm_goodput *goodput, bool elastic,
                        struct jm_google_badput out[JM_GOOGLE_TYPE_COUNT])
{
    const double *bucket = goodput->badput_seconds;
    double recovery = bucket[JM_BADPUT_INFRASTRUCTURE_RECOVERY];
    if (elastic)
        recovery = minus(recovery, goodput->slice_down_seconds + goodput->scale_up_seconds +
                                       goodput->reinitialization_seconds);
    const struct jm_google_badput types[JM_GOOGLE_TYPE_COUNT] = {
        {"tpu_initialization", bucket[JM_BADPUT_ACCELERATOR_INITIALIZATION]},
        {"training_prep", bucket[JM_BADPUT_TRAINING_PREP]},
        {"program_startup", bucket[JM_BADPUT_PROGRAM_STARTUP]},
        {"data_loading_sync", bucket[JM_BADPUT_DATA_LOADING_SYNC]},
        {"data_loading_async", goodput->async_loading_seconds},
        {"unproductive_checkpoint_save_time", bucket[JM_BADPUT_CHECKPOINT_SAVE]},
        {"unproductive_checkpoint_restore_time", bucket[JM_BADPUT_CHECKPOINT_RESTORE]},
        {"wasted_progress_from_disruption", bucket[JM_BADPUT_WASTED_PROGRESS]},
        {"infrastructure_recovery_from_disruption", recovery},
        {JM_GOOGLE_CUSTOM, bucket[JM_BADPUT_CUSTOM]},
        {"other", bucket[JM_BADPUT_OTHER]},
        {"elastic_slice_down", goodput->slice_down_seconds},
        {"elastic_scale_up", goodput->scale_up_seconds},
        {"elastic_reinitialization", goodput->reinitialization_seconds},
    };
    memcpy(out, types, sizeof types);
    return JM_COUNT(types) - (elastic ? 0 : ELASTIC_TYPE_COUNT);
}

/* The ledger's own array lasts only until its next summary. */
static int keep(struct jm_cut_goodput *cut, struct jm_goodput whole, struct jm_map *by_name)
{
    if (!(cut->custom = calloc(whole.custom_count + 1, sizeof *cut->custom)))
        return -ENOMEM;
    cut->goodput = whole;
    cut->goodput.custom = cut->custom;
    cut->goodput.attempts = NULL;
    cut->goodput.attempt_count = 0;
    for (size_t i = 0; i < whole.custom_count; i++) {
        char *name = strdup(whole.custom[i].name);
        cut->custom[i] = (struct jm_custom_badput){name, whole.custom[i].seconds};
        if (!name || jm_map_put(by_name, name, strlen(name), &cut->custom[i]) < 0)
            return -ENOMEM;
    }
    return 0;
}

static void subtract(struct jm_cut_goodput *cut, const struct jm_goodput *part,
                     const struct jm_map *by_name)
{
    struct jm_goodput *left = &cut->goodput;
    cut->excluded_seconds += part->elapsed_seconds;
#define SUBTRACT(member) left->member = minus(left->member, part->member)
    SUBTRACT(elapsed_seconds);
    SUBTRACT(productive_seconds);
    SUBTRACT(slice_down_seconds);
    SUBTRACT(scale_up_seconds);
    SUBTRACT(reinitialization_seconds);
    SUBTRACT(async_loading_seconds);
    for (size_t i = 0; i < JM_BADPUT_COUNT; i++)
        SUBTRACT(badput_seconds[i]);
#undef SUBTRACT
    for (size_t i = 0; i < part->custom_count; i++) {
        const char *name = part->custom[i].name;
        struct jm_custom_badput *custom = jm_map_get(by_name, name, strlen(name));
        if (custom)
            custom->seconds = minus(custom->seconds, part->custom[i].seconds);
    }
}

static int by_start(const void *a, const void *b)
{
    const struct jm_exclusion *x = a, *y = b;
    return (x->from > y->from) - (x->from < y->from);
}

int jm_summarize_without(struct jm_ledger *ledger, struct jm_ledger_query query,
                         struct jm_exclusion *exclusions, size_t count, struct jm_cut_goodput *out,
                         struct jm_error *err)
{
    *out = (struct jm_cut_goodput){0};
    struct jm_goodput summary;
    int rc = jm_ledger_summarize(ledger, query, &summary, err);
    if (rc < 0)
        return rc;
    struct jm_map by_name = {0};
    if (keep(out, summary, &by_name) < 0)
        rc = jm_fail(err, -ENOMEM, "no memory for the custom events");
    if (count > 1)
        qsort(exclusions, count, sizeof *exclusions, by_start);
    double done_time = summary.start_time, end_time = summary.end_time;
    for (size_t i = 0; rc == 0 && i < count; i++) {
        query.from = fmax(exclusions[i].from, done_time);
        query.to = fmin(exclusions[i].to, end_time);
        if (query.from < query.to &&
            (rc = jm_ledger_summarize(ledger, query, &summary, err)) == 0) {
            subtract(out, &summary, &by_name);
            done_time = query.to;
        }
    }
    jm_map_free(&by_name);
    return rc;
}

void jm_cut_goodput_free(struct jm_cut_goodput *cut)
{
    for (size_t i = 0; i < cut->goodput.custom_count; i++)
        free((char *)cut->custom[i].name);
    free(cut->custom);
    *cut = (struct jm_cut_goodput){0};
}
