/* Reads the files of processes in /proc, and keeps open those that are read again and again. */
#ifndef JM_COLLECT_PROCESS_PROCFS_H
#define JM_COLLECT_PROCESS_PROCFS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

struct jm_procfs {
    const char *root;
    struct jm_buffer text; /* What the last read gave. */
    int kept;              /* Descriptors. */
    int max_kept;
    int spare; /* Given up when the process runs out of descriptors. */
    double tick_seconds;
    double page_bytes;
    bool has_clocks; /* /proc numbers processes as system calls do. */
    bool has_children;
    bool has_schedstat;
    bool has_delays;
};

/* All zeroes is a file that has never been read. An open one stays bound to its process, whoever
 * gets the pid next. */
struct jm_proc_file {
    int fd;
    bool open;
    bool read_before;
};

/* A file's place: ROOT/pid/task/tid/name, less the parts whose number is 0. */
struct jm_proc_name {
    int32_t pid;
    int32_t tid;
    const char *name;
};

struct jm_pids {
    int32_t *items;
    size_t count;
};

void jm_pids_sort(struct jm_pids pids);

void jm_procfs_init(struct jm_procfs *fs, const char *root);
void jm_procfs_free(struct jm_procfs *fs);

/* These fill `fs->text`, and return 0, -ESRCH if there is no such file or process, or another
 * negative errno. `file` may be NULL. The first is for files that the kernel makes in one piece. */
int jm_procfs_read(struct jm_procfs *fs, struct jm_proc_name name, struct jm_proc_file *file);
int jm_procfs_read_long(struct jm_procfs *fs, struct jm_proc_name name, struct jm_proc_file *file);
int jm_procfs_read_link(struct jm_procfs *fs, struct jm_proc_name name);
void jm_procfs_close(struct jm_procfs *fs, struct jm_proc_file *file);

/* These append to `out`: a folder's numbered entries, up to `limit`; a task's children. */
int jm_procfs_list(struct jm_procfs *fs, struct jm_proc_name name, size_t limit,
                   struct jm_pids *out);
int jm_procfs_children(struct jm_procfs *fs, int32_t pid, int32_t tid, struct jm_proc_file *file,
                       struct jm_pids *out);

/* The CPU time of all of a process's threads, or -1. */
int64_t jm_procfs_cpu_ns(const struct jm_procfs *fs, int32_t pid);

/* The number that follows `key` in the text last read, or NAN. */
double jm_procfs_value(const struct jm_procfs *fs, const char *key);

/* Reads the decimal number at `*at`, after any blanks, and moves past it. */
bool jm_procfs_number(const char **at, uint64_t *out);

#endif
