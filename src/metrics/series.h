/* Counters, gauges and histograms, and sets of them. Merging is associative and commutative. */
#ifndef JM_METRICS_SERIES_H
#define JM_METRICS_SERIES_H

#include <stddef.h>

#include "base/buffer.h"
#include "base/map.h"

enum jm_series_kind {
    JM_COUNTER,
    JM_GAUGE,
    JM_HISTOGRAM,
};

/* It has no value while `count` is 0. */
struct jm_gauge {
    double last;
    double last_time; /* Unix seconds. */
    double min;
    double max;
    double sum;
    double count;
};

struct jm_bucket {
    double upper; /* Inclusive; INFINITY in the last bucket. */
    double count; /* Of this bucket alone, not of those below. */
};

struct jm_histogram {
    double sum;
    struct jm_bucket *buckets; /* By rising `upper`. */
    size_t bucket_count;
};

struct jm_series {
    enum jm_series_kind kind;
    const char *key; /* As in Prometheus text, labels sorted: name{a="1",b="2"}. */
    const char *help;
    union {
        double total;
        struct jm_gauge gauge;
        struct jm_histogram histogram;
    };
};

/* All zeroes is an empty set. A series stays at its address until the set is freed. One key may
 * stand once for each kind, so that processes which disagree about a name lose nothing. */
struct jm_series_set {
    struct jm_series **items; /* In the order of their adding. */
    size_t count;
    struct jm_map index;
};

void jm_series_set_free(struct jm_series_set *set);

/* NULL if absent. */
struct jm_series *jm_series_find(const struct jm_series_set *set, enum jm_series_kind kind,
                                 const char *key);

/* Finds the series, or adds it with no value. Copies the texts; `help` may be NULL. Returns NULL
 * without memory, or for a key longer than JM_SERIES_KEY_MAX. */
#define JM_SERIES_KEY_MAX 4096
struct jm_series *jm_series_get(struct jm_series_set *set, enum jm_series_kind kind,
                                const char *key, const char *help);

/* Takes the series back to no value. */
void jm_series_reset(struct jm_series *series);

void jm_gauge_observe(struct jm_gauge *gauge, double value, double time);
void jm_gauge_merge(struct jm_gauge *into, const struct jm_gauge *from);

/* Adds to the bucket with that bound, which is made if need be. 0 or -ENOMEM. */
int jm_histogram_add(struct jm_histogram *histogram, double upper, double count);

/* Counters add, gauges keep last, min, max and mean, histograms add by bucket. 0 or -ENOMEM. */
int jm_series_merge(struct jm_series *into, const struct jm_series *from);
int jm_series_set_merge(struct jm_series_set *into, const struct jm_series_set *from);

/* Appends a label's value as it stands between the quotes of a key. */
void jm_add_label_value(struct jm_buffer *out, const char *value);

#endif
