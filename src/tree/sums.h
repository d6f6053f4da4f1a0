/* Series by job: the increases that travel up the tree, and what they add up to. */
#ifndef JM_TREE_SUMS_H
#define JM_TREE_SUMS_H

#include "metrics/series.h"
#include "tree/wire.h"

struct jm_job_sum {
    struct jm_series_set series;
    size_t index; /* In `jobs`. */
    char id[];
};

/* All zeroes is empty. */
struct jm_sums {
    struct jm_job_sum **jobs; /* In the order of their adding, until one is removed. */
    size_t count;
    struct jm_map by_id;
};

void jm_sums_free(struct jm_sums *sums);
struct jm_job_sum *jm_sums_find(const struct jm_sums *sums, const char *job_id);
/* Finds or adds. NULL without memory. */
struct jm_job_sum *jm_sums_get(struct jm_sums *sums, const char *job_id);
void jm_sums_remove(struct jm_sums *sums, const char *job_id);

/* Merges, but a gauge's last value is the one added last, at `time`: no other node's clock is
 * trusted. 0 or -ENOMEM. */
int jm_add_increase(struct jm_series_set *into, const struct jm_series *increase, double time);

/* Appends series to `out`. Zeroes but for that are a new writer; what it is given must stay in
 * place until the next call. */
struct jm_sums_writer {
    struct jm_buffer *out;
    const char *job_id, *key, *help;
};
void jm_sums_write(struct jm_sums_writer *writer, const char *job_id,
                   const struct jm_series *series);
void jm_series_set_encode(const struct jm_series_set *set, const char *job_id,
                          struct jm_buffer *out);
void jm_sums_encode(const struct jm_sums *sums, struct jm_buffer *out);

/* The series lasts for the call. `job_id` keeps its address while the job stays the same. */
typedef int jm_sums_visitor(void *context, const char *job_id, const struct jm_series *series);

/* With no `visit`, only checks. Returns 0, -EBADMSG, -ENOMEM, or what `visit` failed with. */
int jm_sums_read(struct jm_span bytes, jm_sums_visitor *visit, void *context);

/* Each adds all that is in `bytes`; the second whatever its job. */
int jm_sums_add(struct jm_sums *into, struct jm_span bytes);
int jm_series_set_add_sums(struct jm_series_set *into, struct jm_span bytes, double time);

#endif
