#include "job/watcher.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static struct flock own_byte(short type)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = geteuid(), .l_len = 1};
}

int jm_watcher_announce(int runtime_fd, bool every_user)
{
    struct flock lock = every_user ? (struct flock){.l_type = F_RDLCK} : own_byte(F_RDLCK);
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
    bool present = jm_watcher_is_present(runtime_fd);
    close(runtime_fd);
    return present;
}
