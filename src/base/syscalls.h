/* System calls that the headers of RHEL 8 lack. Their numbers are the same on every architecture,
 * and a kernel without them answers ENOSYS. */
#ifndef JM_BASE_SYSCALLS_H
#define JM_BASE_SYSCALLS_H

#include <sys/syscall.h>

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif

#endif
