/* libjobmeter: your own counters, gauges, histograms and training steps in jobmeter's report.
 *
 * There is nothing to initialise or flush. Every function is thread-safe, keeps errno, and accepts
 * and ignores a null handle. A handle lasts as long as the process, and works in a forked child.
 *
 * A name follows Prometheus's grammar and may carry labels: requests_total{kind="read"}. The same
 * name gives the same handle, so look it up once and keep it. `help` may be NULL. A name that is
 * malformed, or in use for another kind of series, gives NULL, and the report says so. */
#ifndef JOBMETER_H
#define JOBMETER_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define JOBMETER_API __attribute__((visibility("default")))
#else
#define JOBMETER_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct jobmeter_counter jobmeter_counter;
typedef struct jobmeter_gauge jobmeter_gauge;
typedef struct jobmeter_histogram jobmeter_histogram;

/* A total over all threads and processes. A negative, infinite or NaN amount is ignored. */
JOBMETER_API jobmeter_counter *jobmeter_counter_get(const char *name, const char *help);
JOBMETER_API void jobmeter_counter_add(jobmeter_counter *counter, double amount);

/* The last, least, greatest and mean of the values set. An infinite or NaN value is ignored. */
JOBMETER_API jobmeter_gauge *jobmeter_gauge_get(const char *name, const char *help);
JOBMETER_API void jobmeter_gauge_set(jobmeter_gauge *gauge, double value);

/* Counts values in buckets that end at 1, 2.5 and 5 times each power of ten from 1e-6 to 1e9. An
 * infinite or NaN value is ignored. */
JOBMETER_API jobmeter_histogram *jobmeter_histogram_get(const char *name, const char *help);
JOBMETER_API void jobmeter_histogram_observe(jobmeter_histogram *histogram, double value);

/* With your own buckets: `count` inclusive upper bounds, rising, at most 128. One more bucket takes
 * what lies above. A histogram keeps the bounds that it was first given. */
JOBMETER_API jobmeter_histogram *jobmeter_histogram_get_with_bounds(const char *name,
                                                                    const char *help,
                                                                    const double *bounds,
                                                                    size_t count);

/* Goodput. Only rank 0 records these, unless JOBMETER_LOG_RANKS is "all" or a list like 0,8-15. */
typedef enum jobmeter_phase {
    JOBMETER_JOB, /* Optional: without it, the job is the life of the process. */
    JOBMETER_ACCELERATOR_INIT,
    JOBMETER_TRAINING_PREP,
    JOBMETER_DATA_LOADING,
    JOBMETER_CHECKPOINT_SAVE,
    JOBMETER_CHECKPOINT_RESTORE,
    JOBMETER_CUSTOM /* Other time that is not training, such as evaluation; the label names it. */
} jobmeter_phase;

/* This step starts now, and lasts until the next does. After a resume, carry on from the
 * checkpoint's number: that is how steps that are done twice are found. */
JOBMETER_API void jobmeter_step(uint64_t step);

/* How many steps the whole job plans, for its progress and ETA. */
JOBMETER_API void jobmeter_total_steps(uint64_t steps);

/* An end closes the begin with the same phase and label. `label` may be NULL. */
JOBMETER_API void jobmeter_begin(jobmeter_phase phase, const char *label);
JOBMETER_API void jobmeter_end(jobmeter_phase phase, const char *label);

/* Begins JOBMETER_DATA_LOADING, and says whether training waits for it. Otherwise it does if this
 * thread logs the steps, and else the timing decides. A load that does not block, such as a
 * prefetch, costs no goodput. */
JOBMETER_API void jobmeter_begin_load(const char *label, int blocking);

#ifdef __cplusplus
}
#endif

#endif
