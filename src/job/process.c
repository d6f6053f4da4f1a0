#include "job/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"

/* jm_read_text() needs more stack than a wrapped call in a coroutine may have left. */
static int read_in_proc(const char *name, char *text, size_t size)
{
    char path[64];
    text[0] = '\0';
    int rc = jm_path(path, sizeof path, "/proc/%s", name);
    int fd = rc < 0 ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return rc < 0 ? rc : -errno;
    ssize_t length = read(fd, text, size - 1);
    rc = length < 0 ? -errno : 0;
    close(fd);
    text[length > 0 ? length : 0] = '\0';
    return rc;
}

static uint64_t own_space(void)
{
    char boot[64];
    struct stat namespace;
    if (read_in_proc("sys/kernel/random/boot_id", boot, sizeof boot) < 0 || !*boot ||
        stat("/proc/self/ns/pid", &namespace) < 0)
        return 0;
    return jm_hash_text(boot, namespace.st_ino) | 1;
}

static int read_stat(const char *name, struct jm_process_id *out)
{
    char text[1024];
    int rc = read_in_proc(name, text, sizeof text);
    if (rc < 0)
        return rc == -ENOENT ? -ESRCH : rc;
    /* A process name may contain ')', so search from the right. */
    const char *at = strrchr(text, ')');
    for (int field = 3; at && (at = strchr(at, ' ')); field++) {
        at++;
        if (field == 3 && (*at == 'Z' || *at == 'X'))
            return -ESRCH;
        if (field == 4)
            out->parent_pid = (int32_t)strtol(at, NULL, 10);
        if (field == 22) {
            out->start_ticks = strtoull(at, NULL, 10);
            out->pid = (int32_t)strtol(text, NULL, 10);
            out->space = own_space();
            return 0;
        }
    }
    return -EBADMSG;
}

struct jm_process_id jm_process_self(void)
{
    struct jm_process_id id = {.pid = getpid(), .parent_pid = getppid()};
    read_stat("self/stat", &id);
    return id;
}

int jm_process_find(int32_t pid, struct jm_process_id *out)
{
    char name[32];
    snprintf(name, sizeof name, "%d/stat", pid);
    return read_stat(name, out);
}

bool jm_process_is_gone(struct jm_process_id id)
{
    if (!id.space || id.space != own_space())
        return false;
    struct jm_process_id found = {0};
    int rc = jm_process_find(id.pid, &found);
    return rc == -ESRCH || (rc == 0 && found.start_ticks != id.start_ticks);
}
