/* A journal's files. Any of these calls may block.
 *
 * NAME.N.snapshot is the state before NAME.N.log, which logs N+1 and later continue. Log 1 follows
 * nothing. Each file is a run of frames, whose numbers are little-endian:
 *
 *     4 bytes   the record's size
 *     4 bytes   the low half of jm_hash() of those four, by which a reader finds the next frame
 *     8 bytes   jm_hash() of the record
 *     the record
 *
 * Both hashes have the seed 0. The first record is the text "jobmeter journal 1, records V", and a
 * snapshot's last is empty. */
#ifndef JM_STORE_JOURNAL_FILE_H
#define JM_STORE_JOURNAL_FILE_H

#include <limits.h>

#include "store/journal.h"

#define JM_JOURNAL_LOG "log"
#define JM_JOURNAL_SNAPSHOT "snapshot"
#define JM_JOURNAL_DAMAGED ".damaged"

enum {
    JM_FRAME_HEAD_BYTES = 16,
    JM_JOURNAL_TITLE_MAX = 64,
};

void jm_frame_put_head(char *head, const void *record, size_t size);

enum jm_frame_state {
    JM_FRAME_WHOLE,
    JM_FRAME_CUT, /* The bytes end inside it. */
    JM_FRAME_BAD,
};
enum jm_frame_state jm_frame_check(const char *bytes, size_t size, size_t *record_size);

/* Writes a file's first record, and returns its size. */
size_t jm_journal_title(const struct jm_journal_spec *spec, char title[JM_JOURNAL_TITLE_MAX]);
bool jm_journal_title_is_newer(const struct jm_journal_spec *spec, const char *title, size_t size);

struct jm_journal_file {
    uint64_t generation;
    bool snapshot;
    bool damaged; /* By its name. */
};

/* jm_journal_list() has made sure that it fits. */
void jm_journal_path(const struct jm_journal_spec *spec, struct jm_journal_file file,
                     char path[PATH_MAX]);

/* In the order of their replay. Free `*files` in any case. */
int jm_journal_list(const struct jm_journal_spec *spec, struct jm_journal_file **files,
                    size_t *count, struct jm_error *err);

/* Makes the log if need be. Returns a descriptor or a negative errno. */
int jm_journal_open_log(const struct jm_journal_spec *spec, uint64_t generation,
                        struct jm_error *err);

int jm_journal_sync_folder(const struct jm_journal_spec *spec, struct jm_error *err);

/* A snapshot on its way to the disk. All zeroes is empty. */
struct jm_journal_image {
    char *bytes;
    size_t size, capacity;
};

/* Has the owner write its state into the image, without touching the disk. */
int jm_journal_image_take(const struct jm_journal_spec *spec, struct jm_journal_image *image);
/* Puts it on the disk, and then removes the files that it replaces. */
int jm_journal_image_store(const struct jm_journal_spec *spec, struct jm_journal_image *image,
                           uint64_t generation, struct jm_error *err);
void jm_journal_image_free(struct jm_journal_image *image);

struct jm_journal_found {
    uint64_t generation; /* Of the log to append to. */
    size_t log_bytes;    /* Of that one. */
    size_t earlier_bytes, snapshot_bytes;
    uint64_t damaged_files;
};

/* Replays the files, as jm_journal_open() says. */
int jm_journal_load(const struct jm_journal_spec *spec, struct jm_journal_found *out,
                    struct jm_error *err);

#endif
