/* The order in which ranks lost their connection to MPICH's launcher. That kills all ranks as soon
 * as one's connection closes, so the others are often gone before the one that died first. inotify
 * reports a close before the other end can see it, and holds nothing open. */
#ifndef JM_COLLECT_HANG_UPS_H
#define JM_COLLECT_HANG_UPS_H

#include <stdint.h>

/* A descriptor that is readable once a rank has hung up, or -1. */
int jm_hang_ups_open(void);

/* Returns the number by which that process's hang-up is told, or -1 if it has no such connection.
 */
int jm_hang_ups_watch(int fd, int32_t pid);

/* The number of the earliest that is not yet told, or -1. */
int jm_hang_ups_next(int fd);

#endif
