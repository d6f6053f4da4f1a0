/* A segment is one process's file in the runtime folder: a header, then a body whose layout its
 * kind gives. The process holds a lock on it for as long as it may write. */
#ifndef JM_SEGMENT_FILE_H
#define JM_SEGMENT_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "job/place.h"
#include "job/process.h"

#define JM_SEGMENT_SUFFIX ".segment"
/* A segment is made under a hidden name with this suffix, and renamed once it is whole. */
#define JM_SEGMENT_DRAFT_SUFFIX ".draft"
#define JM_SEGMENT_BODY_MAX ((size_t)1 << 30)

enum jm_segment_kind {
    JM_SEGMENT_VALUES = 1, /* Counters, gauges and histograms. */
    JM_SEGMENT_CALLS = 2,  /* MPI calls. */
    JM_SEGMENT_IO = 3,     /* File I/O. */
};

/* The writer's view. */
struct jm_segment {
    void *body; /* Zeroed, and aligned to 64 bytes. */
    size_t body_size;
    bool shared; /* False for private memory, which no agent sees. */
    void *mapping;
    size_t mapping_size;
    /* Set only on a file system where a mapping does not hold a lock, such as overlayfs. */
    int lock_fd; /* Above 2, or 0 for none. */
    uint64_t lock_device;
    uint64_t lock_inode;
};

/* Notes where the environment sends segments, so that a later clearenv or chdir changes nothing.
 * Call it before there are other threads, as from a constructor. */
void jm_segment_remember_environment(void);

/* Makes a segment, allocated in full, locked and mapped. Where that cannot be done safely, gives
 * private memory instead and leaves no file. Keeps no descriptor open but `lock_fd`, keeps errno,
 * is no cancellation point, and does not call malloc. Fails only with -ENOMEM. */
int jm_segment_create(enum jm_segment_kind kind, size_t body_size, struct jm_segment *out);

/* For the child of a fork: puts zeroed private memory at the same address, so that the child
 * neither writes into its parent's file nor holds its lock. Async-signal-safe. */
void jm_segment_detach(struct jm_segment *segment);

/* The reader's view: a checked copy of the header. */
struct jm_segment_info {
    enum jm_segment_kind kind;
    struct jm_process_id process;
    struct jm_place place; /* From the writer's environment. */
    int64_t created_ns;    /* CLOCK_MONOTONIC. */
    size_t job_offset;     /* Where the file holds the job's id, with no NUL. */
    size_t job_size;       /* 0 if it had none, or one too long to keep. */
    size_t body_offset;
    size_t body_size;
};

/* Fails with -EBADMSG if the header is damaged, or -ENOTSUP if a newer jobmeter wrote it. */
int jm_segment_inspect(int fd, struct jm_segment_info *out, struct jm_error *err);

/* Whether its process may still write. Ask before reading: after a false, a read is final. */
bool jm_segment_is_live(int fd);

#endif
