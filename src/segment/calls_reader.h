/* Reads a JM_SEGMENT_CALLS segment, trusting nothing in it. */
#ifndef JM_SEGMENT_CALLS_READER_H
#define JM_SEGMENT_CALLS_READER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "job/usage.h"
#include "segment/file.h"

#define JM_CALL_NAME_SIZE 48

struct jm_call {
    char name[JM_CALL_NAME_SIZE]; /* "MPI_Allreduce". */
    double calls;
    double seconds;
    double bytes; /* Handed to MPI to send, or read or written by MPI_File_*. NAN if it has none. */
};

/* Shares of one process's wall time. Where several threads call MPI, those of the thread that spent
 * longest there. A call in progress counts up to now. */
struct jm_call_time {
    double mpi_seconds; /* In every function but MPI_File_*. */
    double mpi_cpu_seconds;
    double file_seconds; /* In MPI_File_*. */
    double file_cpu_seconds;
};

/* All zeroes is empty. Its memory is reused from one read to the next. */
struct jm_calls {
    /* The environment's place where it agrees with MPI_COMM_WORLD, or where that has one rank;
     * otherwise JM_LAUNCHER_MPI. */
    struct jm_place place;
    char library[128]; /* The MPI that the process uses, for people. */
    bool unknown_abi;  /* The wrapper stays out of the way, and counts nothing. */
    struct jm_call_time time;
    struct jm_call *calls; /* Those that were called, summed over threads. */
    size_t call_count;
    char last_call[JM_CALL_NAME_SIZE]; /* Empty if none. */
    bool in_call;
    /* What the process had used when it last looked: in MPI_Finalize, in MPI_Abort and at exit. It
     * covers a rank that lives between two samples. `usage_ns` is 0 if it never has. */
    int64_t usage_ns; /* CLOCK_MONOTONIC. */
    struct jm_usage usage;
    double peak_rss_bytes;

    /* The reader's own. A dead thread's CPU time cannot be read, so a call that never ends keeps
     * the share of a CPU that it was last seen to use. That needs one jm_calls for each segment. */
    struct {
        uint64_t entered;
        double cpu_share;
    } seen;
};

/* For a segment that is no longer `live`, a call in progress counts up to `now_ns` too, so pass the
 * best guess at when the process ended. -EBADMSG if it is damaged, -ENOTSUP if a newer jobmeter
 * wrote it. */
int jm_calls_read(int fd, const struct jm_segment_info *info, int64_t now_ns, struct jm_calls *out,
                  struct jm_error *err);
void jm_calls_free(struct jm_calls *calls);

#endif
