#include <math.h>
#include <string.h>

#include "analysis/alerts/watch.h"

struct search {
    const struct jm_rule *rule;
    jm_value_visitor *visit;
    void *context;
};

static void offer(const struct search *search, const char *key, double value, bool is_counter)
{
    const struct jm_rule *rule = search->rule;
    if (!isnan(value) &&
        (rule->alarm ? strcmp(key, rule->series) == 0 : jm_selector_matches(&rule->selector, key)))
        search->visit(search->context, key, value, is_counter);
}

/* One of the series that stand for a histogram in /metrics. `bound` is NULL but for a bucket. */
static void offer_part(const struct search *search, const char *key, const char *suffix,
                       const char *bound, double value)
{
    const char *labels = key + strcspn(key, "{");
    struct jm_buffer part = {0};
    jm_buffer_printf(&part, "%.*s%s%s", (int)(labels - key), key, suffix, labels);
    if (bound) {
        if (*labels)
            jm_buffer_truncate(&part, part.size - 1);
        jm_buffer_printf(&part, "%sle=\"%s\"}", *labels ? "," : "{", bound);
    }
    if (!part.failed)
        offer(search, part.data, value, true);
    jm_buffer_free(&part);
}

static void offer_histogram(const struct search *search, const struct jm_series *series)
{
    const struct jm_rule *rule = search->rule;
    const char *name = rule->alarm ? rule->series : rule->selector.name;
    if (strncmp(name, series->key, strcspn(series->key, "{")) != 0)
        return;
    double count = 0;
    for (size_t i = 0; i < series->histogram.bucket_count; i++) {
        struct jm_bucket bucket = series->histogram.buckets[i];
        char bound[JM_NUMBER_SIZE] = "+Inf";
        if (isfinite(bucket.upper))
            jm_format_number(bound, bucket.upper);
        count += bucket.count;
        offer_part(search, series->key, "_bucket", bound, count);
    }
    offer_part(search, series->key, "_count", NULL, count);
    offer_part(search, series->key, "_sum", NULL, series->histogram.sum);
}

void jm_rule_each_value(const struct jm_rule *rule, const struct jm_series_set *view,
                        jm_value_visitor *visit, void *context)
{
    const struct search search = {rule, visit, context};
    for (size_t i = 0; i < view->count; i++) {
        const struct jm_series *series = view->items[i];
        if (series->kind == JM_COUNTER)
            offer(&search, series->key, series->total, true);
        else if (series->kind == JM_HISTOGRAM)
            offer_histogram(&search, series);
        else if (series->gauge.count > 0)
            offer(&search, series->key, series->gauge.last, false);
    }
}
