/* State that outlasts the process: records appended to a log, which is folded into a snapshot now
 * and then. Only the loop's thread calls these. store/journal_file.h describes the files. */
#ifndef JM_STORE_JOURNAL_H
#define JM_STORE_JOURNAL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "loop/loop.h"

typedef int jm_journal_writer(void *context, const void *record, size_t size);

/* Its texts outlast the journal. */
struct jm_journal_spec {
    const char *folder;
    const char *name; /* Of its files: "pushes". */
    const char *sync_queue, *fold_queue;
    unsigned version; /* Of the records. `replay` reads those of every earlier one too. */
    /* -ENOMEM ends the reading; any other failure is damage. */
    jm_journal_writer *replay;
    /* Writes the whole state as records. */
    int (*snapshot)(void *context, jm_journal_writer *write, void *write_context);
    /* After each sync, with its number, which counts from 1. May be NULL. */
    void (*synced)(void *context, uint64_t number, bool stored);
    void *context;
    size_t fold_bytes;   /* A shorter log is not worth folding. 0 gives 4 MB. */
    int64_t patience_ns; /* A sync that takes longer is stuck. 0 gives 10 s. */
};

struct jm_journal;

/* Replays what is stored, and blocks. A torn tail is dropped. Other damage is logged and skipped,
 * and its file is kept as FILE.damaged. Fails with -ENOTSUP for a newer version's files, or if one
 * cannot be read; a full disk does not stop it. */
int jm_journal_open(struct jm_loop *loop, const struct jm_journal_spec *spec,
                    struct jm_journal **out, struct jm_error *err);

/* After 0 the record, which is not empty, is in the kernel, and a sync starts within half a second.
 * Fails with -ENOSPC on a full disk or quota, and otherwise with -EIO, also while
 * a sync is stuck or what a failed one lost has not been written anew. Never calls back. */
int jm_journal_append(struct jm_journal *journal, const void *record, size_t size,
                      struct jm_error *err);

/* Has a sync start at once, or after the one under way. Returns the number of the first that covers
 * all that has been appended. Never calls back. */
uint64_t jm_journal_sync_now(struct jm_journal *journal);

struct jm_journal_state {
    size_t log_bytes, snapshot_bytes;
    uint64_t syncs, folds, failures, damaged_files;
    bool refusing; /* The last append failed, or the next will. */
};
struct jm_journal_state jm_journal_state(const struct jm_journal *journal);

/* Syncs and frees, while the loop is not running. Returns false, and frees nothing, if the disk is
 * stuck. Accepts NULL. */
bool jm_journal_close(struct jm_journal *journal);

#endif
