/* Writes frames to the end of a journal's log.
 *
 * On a local file system that is one system call into the page cache. Any other may hang, so there
 * a worker makes the call, and the caller waits for a limited time. */
#ifndef JM_STORE_JOURNAL_PEN_H
#define JM_STORE_JOURNAL_PEN_H

#include "base/buffer.h"
#include "loop/worker.h"
#include "store/journal.h"

struct jm_journal_pen {
    const struct jm_journal_spec *spec;
    bool may_hang;
    struct jm_worker *worker;
    /* The write at hand. */
    struct jm_buffer frames;
    int fd;
    size_t offset;
    int rc;
};

/* May block. */
void jm_journal_pen_init(struct jm_journal_pen *pen, const struct jm_journal_spec *spec);

/* Advances `*log_bytes`, or leaves the log as it was. But after -EIO anything may follow its last
 * frame, and after -ETIMEDOUT the write goes on. The pen must be idle for this, and to be freed. */
int jm_journal_pen_write(struct jm_journal_pen *pen, int fd, size_t *log_bytes, const void *record,
                         size_t size);

bool jm_journal_pen_is_idle(const struct jm_journal_pen *pen);
void jm_journal_pen_free(struct jm_journal_pen *pen);

#endif
