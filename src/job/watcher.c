#include "job/watcher.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct flock own_byte(short type)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = geteuid(), .l_len = 1};
}

static bool reads_all_files(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};
    return syscall(SYS_capget, &header, sets) == 0 &&
           (sets[0].effective & (1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH));
}

int jm_watcher_announce(int runtime_fd)
{
    struct flock lock = reads_all_files() ? (struct flock){.l_type = F_RDLCK} : own_byte(F_RDLCK);
    return fcntl(runtime_fd, F_OFD_SETLK, &lock) < 0 ? -errno : 0;
}

bool jm_watcher_is_present(int runtime_fd)
{
    struct flock lock = own_byte(F_WRLCK);
    return fcntl(runtime_fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

bool jm_part_is_watched(int part_fd)
{
    if (faccessat(part_fd, JM_WATCHED_MARK, F_OK, 0) == 0)
        return true;
    int runtime_fd = openat(part_fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (runtime_fd < 0)
        return false;
    bool watched = jm_watcher_is_present(runtime_fd) ||
                   faccessat(runtime_fd, JM_MEMBER_MARK, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
    close(runtime_fd);
    return watched;
}
