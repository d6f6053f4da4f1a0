#include "collect/hang_ups.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define MAX_ENVIRONMENT_BYTES (1 << 20)

int jm_hang_ups_open(void)
{
    return inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
}

static long connection_of(int32_t pid)
{
    static const char prefix[] = "PMI_FD=";
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/environ", pid);
    struct jm_buffer env = {0};
    long number = -1;
    if (jm_read_file(path, MAX_ENVIRONMENT_BYTES, &env, NULL) >= 0)
        for (size_t at = 0; at < env.size && number < 0; at += strlen(env.data + at) + 1)
            if (jm_starts_with(env.data + at, prefix))
                number = strtol(env.data + at + strlen(prefix), NULL, 10);
    jm_buffer_free(&env);
    return number;
}

int jm_hang_ups_watch(int fd, int32_t pid)
{
    long number = connection_of(pid);
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%ld", pid, number);
    struct stat info;
    if (number < 0 || stat(path, &info) < 0 || !S_ISSOCK(info.st_mode))
        return -1;
    return inotify_add_watch(fd, path, IN_CLOSE | IN_ONESHOT);
}

int jm_hang_ups_next(int fd)
{
    /* An event on a socket has no name. */
    for (struct inotify_event event; read(fd, &event, sizeof event) == sizeof event;)
        if (event.mask & IN_CLOSE)
            return event.wd;
    return -1;
}
