/* Which mount a descriptor or path lies on. All of it is async-signal-safe and keeps errno. */
#ifndef JM_INTERCEPT_IO_MOUNTS_H
#define JM_INTERCEPT_IO_MOUNTS_H

#include <stdbool.h>
#include <sys/types.h>

#include "segment/io.h"

/* A mount is a number below JM_IO_MAX_MOUNTS, or this: for pipes, sockets, terminals, /proc and the
 * like, which are not counted. */
#define JM_IO_NO_FILE 254U
/* For a path that does not exist, and a mount that has no name. */
#define JM_IO_UNKNOWN_MOUNT 0U

#define JM_IO_MAX_FDS (1U << 20)

/* Each one's mount plus one, or 0 if that has to be looked up. */
extern __attribute__((visibility("hidden"))) _Atomic uint8_t jm_io_fds[JM_IO_MAX_FDS];

/* Asks the kernel, and remembers the answer. */
unsigned jm_io_look_up(int fd);

static inline unsigned jm_io_known(int fd)
{
    return (unsigned)fd < JM_IO_MAX_FDS ? atomic_load_explicit(&jm_io_fds[fd], memory_order_relaxed)
                                        : 0;
}

static inline unsigned jm_io_mount_of(int fd)
{
    unsigned known = jm_io_known(fd);
    return __builtin_expect(known != 0, 1) ? known - 1 : jm_io_look_up(fd);
}

/* Returns the mount that was remembered, else JM_IO_NO_FILE. */
unsigned jm_io_forget(int fd);
void jm_io_forget_range(unsigned first, unsigned last);

/* For a path whose device and mode the job has just asked for. */
unsigned jm_io_mount_at(int folder, const char *path, dev_t device, mode_t mode);

const struct jm_io_mount *jm_io_mount_names(unsigned mount);

#endif
