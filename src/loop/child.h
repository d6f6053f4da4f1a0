/* A forked child of jobmeter's own, with a socket that carries whole messages. */
#ifndef JM_LOOP_CHILD_H
#define JM_LOOP_CHILD_H

#include <stdbool.h>
#include <sys/types.h>

/* All zeroes is no child. */
struct jm_child {
    pid_t pid; /* Set it to 0 after reaping the child. */
    int fd;
};

/* The child has `name` from its first instant, and no descriptor but the socket, so it keeps none
 * of the job's streams open. It exits when `body` returns. The caller must have one thread. */
int jm_child_start(const char *name, bool own_group, void (*body)(int fd, void *context),
                   void *context, struct jm_child *out);

enum jm_child_ending {
    JM_CHILD_AWAIT,   /* It is about to exit. */
    JM_CHILD_KILL,    /* It is killed and reaped. */
    JM_CHILD_ABANDON, /* It is killed but not waited for, since it may be stuck in the kernel. */
};

void jm_child_end(struct jm_child *child, enum jm_child_ending ending);

/* Fills closed standard streams, until the next exec, so that no new descriptor lands there. */
void jm_reserve_standard_streams(void);

/* Lets go of standard input and output, and of every inherited descriptor above standard error but
 * `keep`. */
void jm_release_inherited_streams(int keep);

/* For a process that will mostly sleep: unmaps the code that it ran while starting, which comes
 * back on demand. Schedulers add up each process's resident pages, shared or not, against the job.
 */
void jm_shed_code_pages(void);

#endif
