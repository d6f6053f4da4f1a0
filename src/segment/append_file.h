/* A file that one process appends lines to, at no risk to that process: not from a full disk, a
 * limit on file sizes, or a job that closes every descriptor. On a local file system an append is a
 * copy into a mapping, so the file ends in NUL bytes until it is closed. Elsewhere it is a write.
 * Either way a line outlives the process. One thread at a time. */
#ifndef JM_SEGMENT_APPEND_FILE_H
#define JM_SEGMENT_APPEND_FILE_H

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* All zeroes is no file. */
struct jm_append_file {
    char *at; /* In the mapping. */
    size_t room;
    char *mapping;
    size_t mapping_size;
    uint64_t size; /* Of what was appended. */
    uint64_t device, inode;
    int fd; /* Above 2, or 0. Only a file that is not mapped has one. */
    bool is_local;
    char path[PATH_MAX];
};

/* Makes an empty file, which must not exist. */
int jm_append_file_create(struct jm_append_file *file, const char *path, unsigned mode);

/* Appends with no system call, if there is room. */
static inline bool jm_append_file_try(struct jm_append_file *file, const char *line, size_t size)
{
    if (size > file->room)
        return false;
    memcpy(file->at, line, size - 1);
    /* The newline comes last, so that a kill leaves a torn last line and not a damaged one. */
    atomic_signal_fence(memory_order_release);
    file->at[size - 1] = line[size - 1];
    file->at += size;
    file->room -= size;
    file->size += size;
    return true;
}

/* Appends all of the bytes or none, first making room for `ahead` bytes if it has none. -EFBIG at
 * the limit on file sizes, and -ENOENT if the file was removed or replaced. */
int jm_append_file_add(struct jm_append_file *file, const char *line, size_t size, size_t ahead);

/* Whether a mapped file was removed, so that what is appended to it is lost. */
bool jm_append_file_is_gone(const struct jm_append_file *file);

/* Cuts off the unused room and lets go of the file. A later add takes it up again. */
void jm_append_file_close(struct jm_append_file *file);

/* Lets go of the file for good and leaves it as it is, as the child of a fork must. */
void jm_append_file_forget(struct jm_append_file *file);

#endif
