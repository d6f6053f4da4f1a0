/* Parts that write traces in simulated time, and ways to look at what they wrote. */
#ifndef TESTS_SUPPORT_TRACES_H
#define TESTS_SUPPORT_TRACES_H

#include <limits.h>
#include <stdbool.h>

#include "store/trace_read.h"
#include "store/trace_store.h"

#define TRACED_JOB "job"
#define TRACE_START 1790000000.25

struct traced_part {
    const char *state_dir;
    char name[64];
    char path[PATH_MAX];
    struct jm_trace_writer *writer;
    struct jm_series_set set;
    struct jm_buffer batch;
};

/* Starts with all zeroes, or with a part that was closed. */
void part_open(struct traced_part *part, const char *state_dir, const char *name, int node_count,
               size_t job_bytes);
void part_capture(struct traced_part *part, double seconds); /* Since TRACE_START. */
int part_append(struct traced_part *part);
void part_close(struct traced_part *part); /* Appends first, and keeps the series. */
void part_free(struct traced_part *part);

/* Saves a profile that says whether the part is still running. */
void part_save_state(const struct traced_part *part, bool running);

double *part_counter(struct traced_part *part, const char *key);
struct jm_gauge *part_gauge(struct traced_part *part, const char *key);

/* Must succeed. Notices go to `notices`, unless it is NULL, as "FILE: WHY\n". */
struct jm_trace_curve read_curve(const char *state_dir, const char *metric,
                                 struct jm_buffer *notices);

/* What jm_trace_check() says, in the same form. Valid until the next call. */
const char *trace_damage(const char *state_dir);

size_t curve_gaps(const struct jm_trace_curve *curve);
struct jm_trace_point curve_extremes(const struct jm_trace_curve *curve);
void assert_curve_spans(const struct jm_trace_curve *curve, double first_seconds,
                        double last_seconds);

/* Of all files in the job's folder, each rounded up to 4096. */
size_t job_folder_bytes(const char *state_dir);

#endif
