/* Goodput as TensorBoard scalars, under the folder and tags of Google's library. Any call but the
 * first may block. One thread at a time. */
#ifndef JM_SINKS_TENSORBOARD_H
#define JM_SINKS_TENSORBOARD_H

#include "analysis/ledger.h"
#include "base/error.h"

struct jm_tensorboard_options {
    bool badput;
    bool elastic; /* See jm_google_badput(). */
    bool slices;  /* Slice efficiency, if the job logged its slices. */
};

struct jm_tensorboard;

/* Its one file will be in `logdir`/goodput, made by the first write. 0 or -ENOMEM. */
int jm_tensorboard_create(const char *logdir, struct jm_tensorboard_options options,
                          struct jm_tensorboard **out);
void jm_tensorboard_destroy(struct jm_tensorboard *board);

/* Writes a summary's percentages at its highest productive step, or at the step of the write before
 * if that is higher. `window_seconds` is that of a rolling window's summary, else NAN. Writes
 * nothing if the job has no step yet. */
int jm_tensorboard_write_goodput(struct jm_tensorboard *board, const struct jm_goodput *goodput,
                                 double window_seconds, double now, struct jm_error *err);

/* Writes the deviation of each step above those written before. `goodput` is the ledger's last
 * summary. */
int jm_tensorboard_write_deviations(struct jm_tensorboard *board, const struct jm_ledger *ledger,
                                    const struct jm_goodput *goodput, double now,
                                    struct jm_error *err);

#endif
