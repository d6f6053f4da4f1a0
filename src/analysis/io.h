/* What the I/O wrapper counted, for each file system. */
#ifndef JM_ANALYSIS_IO_H
#define JM_ANALYSIS_IO_H

#include <stdbool.h>

#include "metrics/series.h"

/* These have the labels api, mountpoint, operation and type. */
#define JM_SERIES_IO_CALLS "jobmeter_io_calls_total"
#define JM_SERIES_IO_BYTES "jobmeter_io_bytes_total"
#define JM_SERIES_IO_SECONDS "jobmeter_io_seconds_total"
#define JM_SERIES_IO_SIZES "jobmeter_io_request_bytes"
#define JM_SERIES_IO_SMALL_CALLS "jobmeter_io_small_requests_total"
#define JM_SERIES_IO_SMALL_BYTES "jobmeter_io_small_bytes_total"
#define JM_SERIES_IO_SMALL_SECONDS "jobmeter_io_small_seconds_total"
/* The same I/O once more, by the label function. */
#define JM_SERIES_IO_SYSCALLS "jobmeter_io_syscalls_total"
#define JM_SERIES_IO_SYSCALL_BYTES "jobmeter_io_syscall_bytes_total"
#define JM_SERIES_IO_SYSCALL_SECONDS "jobmeter_io_syscall_seconds_total"

/* The mount point and type of a path that does not exist, or whose mount has no name. */
#define JM_IO_UNKNOWN "unknown"

enum jm_io_work {
    JM_IO_READING,
    JM_IO_WRITING, /* A stream's flushes too. */
    JM_IO_SYNCING,
    JM_IO_METADATA,
    JM_IO_WORK_COUNT,
};

struct jm_io_amounts {
    double calls, bytes, seconds;
};

/* Sums over all processes and threads. */
struct jm_mount_io {
    char *mountpoint, *type;
    struct jm_io_amounts all[JM_IO_WORK_COUNT];
    struct jm_io_amounts small[JM_IO_WORK_COUNT]; /* Requests to the kernel of up to 4 KiB. */
    double opens;
    double seconds;
};

struct jm_file_systems {
    struct jm_mount_io *items; /* The one that took longest first. */
    size_t count;
};

/* There are none if the wrapper was off. 0 or -ENOMEM; free `out` either way. */
int jm_file_systems_find(const struct jm_series_set *series, struct jm_file_systems *out);
void jm_file_systems_free(struct jm_file_systems *systems);

/* In all of them; 0 if the wrapper was off. */
double jm_io_seconds(const struct jm_series_set *series);

#endif
