/* The thread behind Google's monitor: it follows a job's ledger, for TensorBoard and Cloud
 * Monitoring. It runs inside the job, so it takes no signal, exists only while it has work, and is
 * never waited for except in jm_monitor_wait(). Thread-safe. In the child of a fork every call does
 * nothing. */
#ifndef JM_SINKS_COMPAT_MONITOR_H
#define JM_SINKS_COMPAT_MONITOR_H

#include "sinks/compat/gcp_upload.h"
#include "sinks/tensorboard.h"

enum jm_uploader {
    JM_UPLOAD_GOODPUT,
    JM_UPLOAD_STEP_DEVIATION,
    JM_UPLOAD_ROLLING_WINDOWS,
    JM_UPLOADER_COUNT
};

#define JM_MONITOR_MAX_WINDOWS 32

struct jm_monitor_options {
    const char *job_name;
    const char *logdir; /* Or NULL. */
    struct jm_tensorboard_options scalars;
    double ideal_step_seconds;        /* NAN to estimate it. */
    const struct jm_gcp_options *gcp; /* Or NULL. */
};

struct jm_schedule {
    double interval_seconds; /* Held to at least 10 ms. */
    double window_seconds[JM_MONITOR_MAX_WINDOWS];
    size_t window_count;
};

struct jm_monitor;

/* Reads the environment, and does no I/O. */
int jm_monitor_create(const struct jm_monitor_options *options, struct jm_monitor **out,
                      struct jm_error *err);

/* Returns at once. A last upload that was asked for still happens. */
void jm_monitor_destroy(struct jm_monitor *monitor);

/* The first upload comes after one interval. */
int jm_monitor_start(struct jm_monitor *monitor, enum jm_uploader uploader,
                     const struct jm_schedule *schedule, struct jm_error *err);
int jm_monitor_stop(struct jm_monitor *monitor, enum jm_uploader uploader, bool upload_once_more,
                    struct jm_error *err);

/* Whether every last upload is done, after waiting so long for that. */
bool jm_monitor_wait(struct jm_monitor *monitor, double seconds);

/* The first thing that went wrong since the last call, if anything did. */
bool jm_monitor_take_trouble(struct jm_monitor *monitor, struct jm_error *out);

#endif
