/* Two passes: the first learns each name's types, the second puts each metric in its family. */
#include "sinks/exposition/page.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/decimal.h"
#include "formats/prometheus/arena.h"
#include "formats/prometheus/label_list.h"
#include "formats/prometheus/protobuf.h"
#include "formats/prometheus/samples.h"

struct seen {
    uint64_t repeats;
    char key[];
};

struct gathering {
    struct jm_page *page;
    struct jm_map seen;
    struct jm_buffer key, job_id;
    struct jm_point *points;
    size_t point_count;
    /* What is being placed. */
    const struct jm_exposed_set *set;
    struct jm_page_family *family;
    enum jm_metric_type type;
    const struct jm_metric *metric;
    struct jm_label_list labels, sample_labels, marked_labels;
};

struct jm_page_family *jm_page_find(struct jm_page *page, const char *name, size_t size,
                                    const char *suffix)
{
    if (!*suffix)
        return jm_map_get(&page->by_name, name, size);
    if (page->name.failed)
        return NULL;
    jm_buffer_truncate(&page->name, 0);
    jm_buffer_append(&page->name, name, size);
    jm_buffer_add(&page->name, suffix);
    return page->name.failed ? NULL : jm_map_get(&page->by_name, page->name.data, page->name.size);
}

static int find_or_add(struct jm_page *page, const char *name, size_t size, const char *suffix,
                       struct jm_page_family **out)
{
    if ((*out = jm_page_find(page, name, size, suffix)))
        return 0;
    size_t suffix_size = strlen(suffix);
    struct jm_page_family *family =
        jm_arena_take(&page->arena, sizeof *family + size + suffix_size + 1);
    if (!family)
        return -ENOMEM;
    char *copy = (char *)(family + 1);
    memcpy(mempcpy(copy, name, size), suffix, suffix_size + 1);
    *family = (struct jm_page_family){.name = copy, .type = JM_METRIC_UNTYPED};
    struct jm_page_family **item = JM_ARRAY_GROW(page->families, page->family_count);
    if (!item)
        return -ENOMEM;
    *out = *item = family;
    return jm_map_put(&page->by_name, copy, size + suffix_size, family);
}

static int claim_pushed(struct jm_page *page)
{
    const struct jm_pushed_family *const *pushed = NULL;
    size_t count = 0;
    int rc = page->from.gateway ? jm_gateway_families(page->from.gateway, &pushed, &count) : 0;
    for (size_t i = 0; rc == 0 && i < count; i++) {
        struct jm_page_family *family;
        if ((rc = find_or_add(page, pushed[i]->name, strlen(pushed[i]->name), "", &family)) < 0)
            break;
        family->pushed = pushed[i];
        family->help = pushed[i]->help;
        family->type = pushed[i]->type;
        family->types = 1U << family->type;
    }
    return rc;
}

static bool has_value(const struct jm_series *series)
{
    return series->kind != JM_GAUGE || series->gauge.count > 0;
}

static enum jm_metric_type type_of(const struct jm_series *series)
{
    if (series->kind == JM_HISTOGRAM)
        return JM_METRIC_HISTOGRAM;
    return series->kind == JM_COUNTER ? JM_METRIC_COUNTER : JM_METRIC_GAUGE;
}

static int claim_series(struct gathering *work, const struct jm_series *series)
{
    struct jm_page *page = work->page;
    struct jm_page_family *family;
    int rc = find_or_add(page, series->key, strcspn(series->key, "{"), "", &family);
    if (rc < 0)
        return rc;
    family->type = type_of(series);
    family->types |= 1U << family->type | (work->set->untyped ? 1U << JM_METRIC_UNTYPED : 0);
    /* Only such a series can repeat a pushed one. */
    family->has_job_label |= family->pushed && strstr(series->key, "job=\"");
    if ((family->help && *family->help) || !*series->help)
        return 0;
    jm_buffer_truncate(&work->key, 0);
    jm_add_utf8(&work->key, series->help);
    if (work->key.failed)
        return -ENOMEM;
    family->help = jm_arena_copy(&page->arena, work->key.data, work->key.size);
    return family->help ? 0 : -ENOMEM;
}

bool jm_page_is_part(struct jm_page *page, const char *name, size_t size)
{
    const char *last = memrchr(name, '_', size);
    size_t base_size = last ? (size_t)(last - name) : 0, rest = size - base_size;
    const struct jm_page_family *base = last ? jm_page_find(page, name, base_size, "") : NULL;
    for (enum jm_metric_type type = 0; base && type <= JM_METRIC_GAUGE_HISTOGRAM; type++)
        for (const char *const *suffix = jm_metric_suffixes(type); *suffix; suffix++)
            if (base->types >> type & 1 && strlen(*suffix) == rest && !memcmp(*suffix, last, rest))
                return true;
    return false;
}

static bool clashes(struct jm_page *page, const struct jm_page_family *family)
{
    size_t size = strlen(family->name);
    if (family->types != 1U << family->type || jm_page_is_part(page, family->name, size))
        return true;
    for (const char *const *suffix = jm_metric_suffixes(family->type); *suffix; suffix++)
        if (jm_page_find(page, family->name, size, *suffix))
            return true;
    return family->type == JM_METRIC_GAUGE_HISTOGRAM && page->format == JM_WIRE_TEXT;
}

/* Sets `*earlier` to the series' entry if the page has it already; else notes it. */
static int note(struct gathering *work, const char *name, const struct jm_metric *metric,
                struct seen **earlier)
{
    struct jm_buffer *key = &work->key;
    jm_buffer_truncate(key, 0);
    jm_add_series_key(key, name, metric->labels, metric->label_count);
    if (key->failed)
        return -ENOMEM;
    if ((*earlier = jm_map_get(&work->seen, key->data, key->size)))
        return 0;
    struct seen *seen = jm_arena_take(&work->page->arena, sizeof *seen + key->size);
    if (!seen)
        return -ENOMEM;
    seen->repeats = 0;
    return jm_map_put(&work->seen, memcpy(seen->key, key->data, key->size), key->size, seen);
}

static struct jm_metric with_labels(struct jm_metric metric, struct jm_label_list *labels)
{
    metric.labels = labels->items;
    metric.label_count = labels->count;
    return metric;
}

static int leave_out(struct gathering *work)
{
    work->page->left_out++;
    return 0;
}

static int add_metric(struct gathering *work, struct jm_page_family *family,
                      const struct jm_metric *metric)
{
    struct jm_metric unique = *metric;
    char number[JM_DECIMAL_MAX + 1];
    struct seen *first = NULL;
    int rc = note(work, family->name, metric, &first);
    for (struct seen *earlier = first; rc == 0 && earlier;) {
        *jm_put_unsigned(number, ++first->repeats) = '\0';
        if (!jm_label_list_set(&work->marked_labels, metric->labels, metric->label_count) ||
            !jm_label_list_put(&work->marked_labels, "jobmeter_duplicate", number))
            return leave_out(work);
        unique = with_labels(unique, &work->marked_labels);
        rc = note(work, family->name, &unique, &earlier);
    }
    if (work->page->format == JM_WIRE_PROTOBUF)
        jm_metric_write_protobuf(family->type, &unique, &family->metrics);
    else
        jm_metric_write_lines(family->name, family->type, &unique, &family->metrics);
    return rc < 0 ? rc : jm_buffer_status(&family->metrics);
}

static int place_sample(void *context, struct jm_flat_sample sample)
{
    struct gathering *work = context;
    struct jm_label_list *labels = &work->sample_labels;
    if (!jm_label_list_set(labels, work->metric->labels, work->metric->label_count) ||
        (sample.bound.name && !jm_label_list_put(labels, sample.bound.name, sample.bound.value)))
        return leave_out(work);
    struct jm_page_family *family;
    const char *name = work->family->name;
    int rc = find_or_add(work->page, name, strlen(name), sample.suffix, &family);
    struct jm_metric metric = with_labels((struct jm_metric){.value.value = sample.value}, labels);
    return rc < 0 ? rc : add_metric(work, family, &metric);
}

static int place_metric(void *context, const struct jm_metric *metric)
{
    struct gathering *work = context;
    work->metric = metric;
    if (work->family->clashes)
        return jm_metric_each_sample(work->type, metric, place_sample, work);
    return add_metric(work, work->family, metric);
}

static int fill_histogram(struct gathering *work, const struct jm_histogram *histogram,
                          struct jm_metric *metric)
{
    work->point_count = 0;
    for (size_t i = 0; i < histogram->bucket_count; i++) {
        struct jm_point *point = JM_ARRAY_PUSH(work->points, work->point_count);
        if (!point)
            return -ENOMEM;
        metric->count.value += histogram->buckets[i].count;
        *point = (struct jm_point){histogram->buckets[i].upper, metric->count};
    }
    metric->points = work->points;
    metric->point_count = work->point_count;
    metric->sum.value = histogram->sum;
    metric->has_sum = metric->has_count = true;
    return 0;
}

static int place_series(struct gathering *work, const struct jm_series *series)
{
    const char *name;
    struct jm_label_list *labels = &work->labels;
    if (!jm_label_list_read(labels, series->key, &name) ||
        (work->job_id.size && !jm_label_list_put(labels, "jobid", work->job_id.data)) ||
        (series->kind == JM_HISTOGRAM && !jm_label_list_vacate(labels, "le")))
        return leave_out(work);
    struct jm_metric metric = with_labels((struct jm_metric){0}, labels);
    if (series->kind != JM_HISTOGRAM)
        metric.value.value = series->kind == JM_COUNTER ? series->total : series->gauge.last;
    else if (fill_histogram(work, &series->histogram, &metric) < 0)
        return -ENOMEM;
    work->family = jm_page_find(work->page, name, strlen(name), "");
    work->type = type_of(series);
    return place_metric(work, &metric);
}

static int each_series(struct gathering *work,
                       int (*visit)(struct gathering *work, const struct jm_series *series))
{
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < work->page->from.set_count; i++) {
        const struct jm_exposed_set *set = work->set = &work->page->from.sets[i];
        jm_buffer_truncate(&work->job_id, 0);
        jm_add_utf8(&work->job_id, set->job_id ? set->job_id : "");
        rc = jm_buffer_status(&work->job_id);
        for (size_t j = 0; rc == 0 && j < set->series.count; j++)
            if (has_value(set->series.items[j]))
                rc = visit(work, set->series.items[j]);
    }
    return rc;
}

/* Most pushed families need no look at their metrics, and stay with the gateway. */
static int place_pushed(struct gathering *work, size_t count)
{
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < count; i++) {
        struct jm_page_family *family = work->page->families[i];
        if (!family->clashes && !family->has_job_label)
            continue;
        work->family = family;
        work->type = family->pushed->type;
        rc = jm_gateway_each_metric(work->page->from.gateway, family->pushed, place_metric, work);
        family->pushed = NULL;
    }
    return rc;
}

static int by_name(const void *left, const void *right)
{
    return strcmp((*(struct jm_page_family *const *)left)->name,
                  (*(struct jm_page_family *const *)right)->name);
}

static int gather(struct gathering *work)
{
    struct jm_page *page = work->page;
    int rc = claim_pushed(page);
    size_t pushed_count = page->family_count;
    if (rc < 0 || (rc = each_series(work, claim_series)) < 0)
        return rc;
    for (size_t i = 0; i < page->family_count; i++) {
        struct jm_page_family *family = page->families[i];
        family->clashes = clashes(page, family);
        if (family->clashes)
            family->type = JM_METRIC_UNTYPED;
    }
    if ((rc = place_pushed(work, pushed_count)) < 0 || (rc = each_series(work, place_series)) < 0)
        return rc;
    if (page->family_count > pushed_count)
        qsort((void *)(page->families + pushed_count), page->family_count - pushed_count,
              sizeof(struct jm_page_family *), by_name);
    return 0;
}

int jm_page_gather(struct jm_page *page)
{
    struct gathering *work = calloc(1, sizeof *work);
    if (!work)
        return -ENOMEM;
    work->page = page;
    int rc = gather(work);
    jm_map_free(&work->seen);
    jm_buffer_free(&work->key);
    jm_buffer_free(&work->job_id);
    free(work->points);
    free(work);
    return rc;
}
