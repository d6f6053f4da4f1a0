/* What file I/O cost a job, for io_bound and small_io. */
#ifndef JM_ANALYSIS_CAUSES_FILES_H
#define JM_ANALYSIS_CAUSES_FILES_H

#include "analysis/causes.h"
#include "analysis/io.h"

/* What copying to or from the kernel's cache takes, roughly, however large the requests. */
#define JM_CACHE_BYTES_PER_SECOND 1e9

/* Waiting for a disk takes up to this much more in the kernel. */
#define JM_KERNEL_SHARE_OF_WAITS 0.5

/* In each launch, the rank that spent longest on files holds up the others. */
struct jm_file_cost {
    double seconds;        /* Seen as I/O. */
    double kernel_seconds; /* Computing in the kernel, which may be I/O that nobody timed. */
    /* Of the launch that lost most; NULL if there is no rank. */
    const struct jm_job_part *part;
    const struct jm_rank_total *rank;
    bool stands_out; /* No other rank spent half as long. */
};

struct jm_file_cost jm_file_cost(const struct jm_case *c);

/* Judged against the time in which the rank did not queue for a CPU, so that a crowded node does
 * not hide it. */
bool jm_file_loss_matters(const struct jm_case *c, const struct jm_file_cost *cost, double seconds);

/* Adds one about the storage, or the rank that stands out. */
struct jm_finding *jm_add_file_finding(const struct jm_file_cost *cost, enum jm_cause cause,
                                       double lost_seconds, struct jm_findings *out);

/* "/scratch (lustre)". */
void jm_add_file_system(struct jm_buffer *text, const struct jm_mount_io *system);

#endif
