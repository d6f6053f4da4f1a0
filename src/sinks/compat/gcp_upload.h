/* A monitor's goodput, through the Google sink. Nothing is queued: each series is a present total,
 * so the next upload makes up for one that failed. One thread at a time. */
#ifndef JM_SINKS_COMPAT_GCP_UPLOAD_H
#define JM_SINKS_COMPAT_GCP_UPLOAD_H

#include "analysis/compat/goodput_series.h"

/* Texts but `project` and `replica` may be NULL, and then have the sink's defaults. */
struct jm_gcp_options {
    const char *project, *location, *key_file, *token_file, *endpoint;
    const char *replica, *accelerator, *cluster;
    bool goodput, deviation; /* What may be sent. */
};

enum jm_gcp_part {
    JM_GCP_TOTALS,
    JM_GCP_DEVIATION,
    JM_GCP_WINDOWS,
    JM_GCP_PART_COUNT,
};

struct jm_gcp_upload;

/* Copies the texts, and does no I/O. 0 or -ENOMEM. */
int jm_gcp_upload_create(const char *job_name, const struct jm_gcp_options *options,
                         struct jm_gcp_upload **out);
void jm_gcp_upload_destroy(struct jm_gcp_upload *upload);

/* Sends the ledger's series of each part whose bit is in `parts`, and blocks meanwhile. Unless it
 * is the `last`, it sends nothing too soon after an earlier one, or after a failure. */
int jm_gcp_upload_send(struct jm_gcp_upload *upload, struct jm_ledger *ledger,
                       struct jm_goodput_export what, unsigned parts, bool last,
                       struct jm_error *err);

#endif
