#include "collect/scraped.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/prometheus/label_list.h"
#include "formats/prometheus/samples.h"

/* A series' key, held once for all the targets that have it. */
struct shared_key {
    size_t holders;
    size_t size;
    char text[];
};

/* A number that rises, but for resets. */
struct total {
    double last;    /* As the exporter showed it. */
    double carried; /* From before its resets. */
};

struct bucket {
    double upper;
    struct total count; /* Of this bucket alone. */
};

struct held {
    struct shared_key *key;
    enum jm_series_kind kind;
    uint64_t round; /* Of the last scrape that had it. */
    double time;
    struct jm_gauge gauge;
    struct total total;  /* Of a counter, or a histogram's sum. */
    double observations; /* The last count beside a summary's sum. */
    struct bucket *buckets;
    size_t bucket_count;
    char help[];
};

struct jm_scraped {
    struct jm_map *keys;
    struct jm_map index;
    struct held **items;
    size_t count;
    uint64_t round;
    char name[];
};

struct jm_scraped *jm_scraped_create(struct jm_map *keys, const char *name)
{
    size_t size = strlen(name) + 1;
    struct jm_scraped *scraped = calloc(1, sizeof *scraped + size);
    if (scraped) {
        scraped->keys = keys;
        memcpy(scraped->name, name, size);
    }
    return scraped;
}

static struct shared_key *hold_key(struct jm_map *keys, const struct jm_buffer *text)
{
    struct shared_key *key = jm_map_get(keys, text->data, text->size);
    if (!key) {
        if (!(key = calloc(1, sizeof *key + text->size + 1)))
            return NULL;
        key->size = text->size;
        if (jm_map_put(keys, memcpy(key->text, text->data, text->size), key->size, key) < 0) {
            free(key);
            return NULL;
        }
    }
    key->holders++;
    return key;
}

static void forget(struct jm_scraped *scraped, struct held *held)
{
    struct shared_key *key = held->key;
    jm_map_remove(&scraped->index, key->text, key->size);
    if (--key->holders == 0) {
        jm_map_remove(scraped->keys, key->text, key->size);
        free(key);
    }
    free(held->buckets);
    free(held);
}

void jm_scraped_destroy(struct jm_scraped *scraped)
{
    if (!scraped)
        return;
    for (size_t i = 0; i < scraped->count; i++)
        forget(scraped, scraped->items[i]);
    free((void *)scraped->items);
    jm_map_free(&scraped->index);
    free(scraped);
}

static struct held *add_held(struct jm_scraped *scraped, const struct jm_buffer *key,
                             const char *help)
{
    /* Every series has its own copy, here and in each view, so a long one is cut. */
    size_t help_size = help ? strnlen(help, 512) : 0;
    while (help_size && (help[help_size] & 0xc0) == 0x80)
        help_size--;
    struct held *held = calloc(1, sizeof *held + help_size + 1);
    if (!held || !(held->key = hold_key(scraped->keys, key))) {
        free(held);
        return NULL;
    }
    if (help_size)
        memcpy(held->help, help, help_size);
    struct held **item = NULL;
    if (jm_map_put(&scraped->index, held->key->text, key->size, held) < 0 ||
        !(item = JM_ARRAY_PUSH(scraped->items, scraped->count))) {
        forget(scraped, held);
        return NULL;
    }
    return *item = held;
}

struct update {
    struct jm_scraped *scraped;
    double now;
    int too_long;
    const struct jm_family *family;
    const struct jm_metric *metric;
    struct jm_buffer key;
    struct jm_label_list labels;
};

/* Room for the target's label, with every byte escaped, and for renaming one that has its name. */
static size_t key_size_max(const struct jm_scraped *scraped)
{
    size_t label = sizeof ",exported_" JM_SCRAPE_LABEL "=\"\"" + 2 * strlen(scraped->name);
    return label < JM_SERIES_KEY_MAX ? JM_SERIES_KEY_MAX - label : 0;
}

/* Finds or adds the series of the present metric; `*out` is NULL if it cannot be kept. */
static int find(struct update *update, struct jm_flat_sample sample, enum jm_series_kind kind,
                struct held **out)
{
    struct jm_scraped *scraped = update->scraped;
    struct jm_label_list *labels = &update->labels;
    bool fits =
        jm_label_list_set(labels, update->metric->labels, update->metric->label_count) &&
        (!sample.bound.name || jm_label_list_put(labels, sample.bound.name, sample.bound.value));
    jm_buffer_truncate(&update->key, 0);
    jm_buffer_add(&update->key, update->family->name);
    jm_add_series_key(&update->key, sample.suffix, labels->items, labels->count);
    *out = NULL;
    if (update->key.failed)
        return -ENOMEM;
    if (!fits || update->key.size > key_size_max(scraped)) {
        update->too_long++;
        return 0;
    }
    struct held *held = jm_map_get(&scraped->index, update->key.data, update->key.size);
    if (!held && !(held = add_held(scraped, &update->key, update->family->help)))
        return -ENOMEM;
    if (held->kind != kind) {
        free(held->buckets);
        *held = (struct held){.key = held->key, .kind = kind};
    }
    held->round = scraped->round;
    held->time = update->now;
    *out = held;
    return 0;
}

static void advance(struct total *total, double value, bool was_reset)
{
    if (was_reset)
        total->carried += total->last;
    total->last = value;
}

static bool counts(const struct jm_family *family, struct jm_flat_sample sample)
{
    if (family->type == JM_METRIC_UNTYPED)
        return jm_ends_with(family->name, "_total");
    return family->type == JM_METRIC_COUNTER ||
           (family->type == JM_METRIC_SUMMARY && *sample.suffix);
}

static int take_sample(void *context, struct jm_flat_sample sample)
{
    struct update *update = context;
    bool is_counter = counts(update->family, sample);
    if (is_counter ? !isfinite(sample.value) : isnan(sample.value))
        return 0;
    struct held *held;
    int rc = find(update, sample, is_counter ? JM_COUNTER : JM_GAUGE, &held);
    if (!held)
        return rc;
    if (!is_counter) {
        jm_gauge_observe(&held->gauge, sample.value, update->now);
    } else if (strcmp(sample.suffix, "_sum") == 0 && update->metric->has_count) {
        /* A negative observation lowers the sum too. */
        advance(&held->total, sample.value, update->metric->count.value < held->observations);
        held->observations = update->metric->count.value;
    } else {
        advance(&held->total, sample.value, sample.value < held->total.last);
    }
    return 0;
}

/* With the bucket +Inf, which the metric may lack. */
static size_t bucket_count(const struct jm_metric *metric)
{
    size_t count = metric->point_count;
    return count + (count == 0 || metric->points[count - 1].bound != INFINITY);
}

static struct jm_point point_at(const struct jm_metric *metric, size_t i)
{
    if (i < metric->point_count)
        return metric->points[i];
    return (struct jm_point){INFINITY, metric->has_count || i == 0 ? metric->count
                                                                   : metric->points[i - 1].sample};
}

/* A histogram whose bounds have changed starts again. */
static int match_buckets(struct held *held, const struct jm_metric *metric)
{
    size_t count = bucket_count(metric);
    bool same = held->bucket_count == count;
    for (size_t i = 0; same && i < count; i++)
        same = held->buckets[i].upper == point_at(metric, i).bound;
    if (same)
        return 0;
    free(held->buckets);
    held->total = (struct total){0};
    held->buckets = calloc(count, sizeof *held->buckets);
    held->bucket_count = held->buckets ? count : 0;
    for (size_t i = 0; i < held->bucket_count; i++)
        held->buckets[i].upper = point_at(metric, i).bound;
    return held->buckets ? 0 : -ENOMEM;
}

static int take_histogram(struct update *update)
{
    const struct jm_metric *metric = update->metric;
    size_t count = bucket_count(metric);
    for (size_t i = 0; i < count; i++)
        if (!isfinite(point_at(metric, i).sample.value))
            return 0;
    struct held *held;
    int rc = find(update, (struct jm_flat_sample){.suffix = ""}, JM_HISTOGRAM, &held);
    if (!held || (rc = match_buckets(held, metric)) < 0)
        return rc;
    /* Judged by the cumulative counts, which rise even if the exporter was read in mid-update. */
    bool was_reset = false;
    double before = 0, below = 0;
    for (size_t i = 0; i < count; i++) {
        before += held->buckets[i].count.last;
        below = fmax(below, point_at(metric, i).sample.value);
        was_reset |= below < before * (1 - 1e-12);
    }
    below = 0;
    for (size_t i = 0; i < count; i++) {
        double within = fmax(point_at(metric, i).sample.value - below, 0);
        advance(&held->buckets[i].count, within, was_reset);
        below += within;
    }
    double sum = isfinite(metric->sum.value) ? metric->sum.value : was_reset ? 0 : held->total.last;
    advance(&held->total, sum, was_reset);
    return 0;
}

/* Forgets the gauges that this round has not seen, and such totals as are older than `time`. */
static void sweep(struct jm_scraped *scraped, double time, size_t vanished_max)
{
    size_t kept = 0, vanished = 0;
    for (size_t i = 0; i < scraped->count; i++) {
        struct held *held = scraped->items[i];
        if (held->round != scraped->round && (held->kind == JM_GAUGE || held->time < time ||
                                              (vanished += 1 + held->bucket_count) > vanished_max))
            forget(scraped, held);
        else
            scraped->items[kept++] = held;
    }
    scraped->count = kept;
}

int jm_scraped_update(struct jm_scraped *scraped, const struct jm_families *families, double now,
                      size_t vanished_max)
{
    struct update update = {.scraped = scraped, .now = now};
    scraped->round++;
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < families->count; i++) {
        const struct jm_family *family = update.family = &families->items[i];
        for (size_t j = 0; rc == 0 && j < family->metric_count; j++) {
            update.metric = &family->metrics[j];
            rc = family->type == JM_METRIC_HISTOGRAM
                     ? take_histogram(&update)
                     : jm_metric_each_sample(family->type, update.metric, take_sample, &update);
        }
    }
    sweep(scraped, now - JM_SCRAPE_MEMORY_SECONDS, vanished_max);
    jm_buffer_free(&update.key);
    return rc < 0 ? rc : update.too_long;
}

void jm_scraped_fail(struct jm_scraped *scraped)
{
    scraped->round++;
    sweep(scraped, -INFINITY, SIZE_MAX);
}

size_t jm_scraped_count(const struct jm_scraped *scraped)
{
    return scraped->count;
}

static int merge_held(const struct held *held, const char *key, struct jm_series_set *into)
{
    struct jm_series *series = jm_series_get(into, held->kind, key, held->help);
    if (!series)
        return -ENOMEM;
    if (held->kind == JM_GAUGE) {
        jm_gauge_merge(&series->gauge, &held->gauge);
        return 0;
    }
    double *total = held->kind == JM_COUNTER ? &series->total : &series->histogram.sum;
    *total += held->total.carried + held->total.last;
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < held->bucket_count; i++) {
        struct bucket bucket = held->buckets[i];
        rc = jm_histogram_add(&series->histogram, bucket.upper,
                              bucket.count.carried + bucket.count.last);
    }
    return rc;
}

/* Whether it could else be added to another target's series, or to the node's own. */
static bool needs_label(const struct shared_key *key)
{
    return key->holders > 1 || jm_starts_with(key->text, "jobmeter_") ||
           strstr(key->text, JM_SCRAPE_LABEL "=\"");
}

int jm_scraped_add_series(const struct jm_scraped *scraped, struct jm_series_set *into)
{
    struct jm_label_list labels;
    struct jm_buffer key = {0};
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < scraped->count; i++) {
        const struct held *held = scraped->items[i];
        const char *name, *text = held->key->text;
        if (!needs_label(held->key)) {
            rc = merge_held(held, text, into);
        } else if (jm_label_list_read(&labels, text, &name) &&
                   jm_label_list_vacate(&labels, JM_SCRAPE_LABEL) &&
                   jm_label_list_put(&labels, JM_SCRAPE_LABEL, scraped->name)) {
            jm_buffer_truncate(&key, 0);
            jm_add_series_key(&key, name, labels.items, labels.count);
            if ((rc = jm_buffer_status(&key)) == 0 && key.size <= JM_SERIES_KEY_MAX)
                rc = merge_held(held, key.data, into);
        }
    }
    jm_buffer_free(&key);
    return rc;
}
