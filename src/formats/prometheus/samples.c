#include "formats/prometheus/samples.h"

#include <math.h>

static struct jm_flat_sample point_sample(enum jm_metric_type type, struct jm_point point,
                                          char text[JM_SAMPLE_BYTES_MAX + 1])
{
    *jm_bound_put(text, point.bound) = '\0';
    const char *suffix = jm_metric_suffixes(type)[2];
    return (struct jm_flat_sample){
        suffix ? suffix : "", {jm_bound_label(type), text}, point.sample.value};
}

int jm_metric_each_sample(enum jm_metric_type type, const struct jm_metric *metric,
                          int (*visit)(void *context, struct jm_flat_sample sample), void *context)
{
    if (!jm_bound_label(type))
        return visit(context, (struct jm_flat_sample){"", .value = metric->value.value});
    char text[JM_SAMPLE_BYTES_MAX + 1];
    struct jm_point last = {0};
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < metric->point_count; i++) {
        last = metric->points[i];
        rc = visit(context, point_sample(type, last, text));
    }
    if (rc == 0 && type != JM_METRIC_SUMMARY && last.bound != INFINITY) {
        last = (struct jm_point){INFINITY, metric->has_count ? metric->count : last.sample};
        rc = visit(context, point_sample(type, last, text));
    }
    const char *const *suffixes = jm_metric_suffixes(type);
    if (rc == 0 && metric->has_sum)
        rc = visit(context, (struct jm_flat_sample){suffixes[0], .value = metric->sum.value});
    if (rc == 0 && metric->has_count)
        rc = visit(context, (struct jm_flat_sample){suffixes[1], .value = metric->count.value});
    return rc;
}
