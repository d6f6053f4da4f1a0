/* Reads a trace file from its start, holding one frame at a time, and notes what is wrong. */
#ifndef JM_STORE_TRACE_SCAN_H
#define JM_STORE_TRACE_SCAN_H

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"
#include "base/error.h"
#include "formats/trace_file.h"

/* Start with all zeroes but `fd`, which stays the caller's, and `columns.max_bytes`. */
struct jm_trace_scan {
    int fd;
    struct jm_trace_columns columns;
    struct jm_trace_decoder decoder; /* Holds the latest sample. */
    unsigned flags;                  /* Of all frames so far. */
    unsigned newer_version;          /* Set with -ENOTSUP. */
    size_t damaged_bytes;
    size_t first_damage; /* Its offset. */
    size_t torn_bytes;   /* Of an unfinished last frame, which is not counted as damaged. */
    size_t offset;       /* Of the first byte not yet judged. */

    bool *unwanted; /* See jm_trace_scan_pass_over(). */

    struct jm_buffer window;
    size_t window_offset;
    bool at_end;
};

void jm_trace_scan_free(struct jm_trace_scan *scan);

/* Each returns 1, 0 at the end, -ENOTSUP for a newer version, or another negative errno. A frame
 * lasts until the next call. */
int jm_trace_scan_frame(struct jm_trace_scan *scan, struct jm_trace_frame *frame);
int jm_trace_scan_sample(struct jm_trace_scan *scan);

/* Marks the columns that are new since the last call in `unwanted`. Later samples have right values
 * only for those that the caller unmarks. 0 or -ENOMEM. */
int jm_trace_scan_pass_over(struct jm_trace_scan *scan);

/* Words a failure of those two, without the path, and returns it. */
int jm_trace_scan_fail(const struct jm_trace_scan *scan, int rc, struct jm_error *err);

/* Opens a plain file, never through a link. Returns a descriptor or a negative errno. */
int jm_trace_open(const char *path, int flags);

/* Where a part's trace is. */
struct jm_trace_home {
    const char *state_dir;
    const char *job_id;
    const char *dir;
};

/* The size of the part's name in a trace's file name, or 0 for any other file. */
size_t jm_trace_part_size(const char *file_name);

/* Whether the trace's writer may still be at work, by its profile or else by the file's age. */
bool jm_trace_is_live(const struct jm_trace_home *home, const char *file_name, double written_time);

#endif
