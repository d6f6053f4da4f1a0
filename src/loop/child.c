#include "loop/child.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define FDS_WITHOUT_PROC 1024

static void close_one(int fd, int keep, bool only_inherited)
{
    if (fd > STDERR_FILENO && fd != keep && !(only_inherited && fcntl(fd, F_GETFD) & FD_CLOEXEC))
        close(fd);
}

/* Every descriptor that jobmeter opens is close-on-exec, and none that it inherited can be. */
static void close_others(int keep, bool only_inherited)
{
    DIR *list = opendir("/proc/self/fd");
    if (!list) {
        for (int fd = 0; fd < FDS_WITHOUT_PROC; fd++)
            close_one(fd, keep, only_inherited);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(list));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd != dirfd(list))
            close_one(fd, keep, only_inherited);
    }
    closedir(list);
}

void jm_reserve_standard_streams(void)
{
    int fd;
    do
        fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

static void release_streams_up_to(int last)
{
    for (int fd = 0; fd <= last; fd++)
        close(fd);
    jm_reserve_standard_streams();
}

void jm_release_inherited_streams(int keep)
{
    close_others(keep, true);
    release_streams_up_to(STDOUT_FILENO);
}

static int shed_object(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size, (void)context;
    uintptr_t page = (uintptr_t)getpagesize();
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = (object->dlpi_addr + segment->p_vaddr + page - 1) & ~(page - 1);
        uintptr_t end = (object->dlpi_addr + segment->p_vaddr + segment->p_memsz) & ~(page - 1);
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && start < end)
            madvise((void *)start, end - start, MADV_DONTNEED);
    }
    return 0;
}

void jm_shed_code_pages(void)
{
    dl_iterate_phdr(shed_object, NULL);
}

int jm_child_start(const char *name, bool own_group, void (*body)(int fd, void *context),
                   void *context, struct jm_child *out)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    char own_name[16] = "";
    prctl(PR_GET_NAME, own_name);
    prctl(PR_SET_NAME, name);
    pid_t pid = fork();
    if (pid == 0) {
        close_others(ends[1], false);
        release_streams_up_to(STDERR_FILENO);
        body(ends[1], context);
        _exit(0);
    }
    int rc = pid < 0 ? -errno : 0;
    prctl(PR_SET_NAME, own_name);
    close(ends[1]);
    if (rc < 0) {
        close(ends[0]);
        return rc;
    }
    if (own_group)
        setpgid(pid, pid);
    *out = (struct jm_child){pid, ends[0]};
    return 0;
}

void jm_child_end(struct jm_child *child, enum jm_child_ending ending)
{
    if (child->fd > 0)
        close(child->fd);
    if (child->pid > 0 && ending != JM_CHILD_AWAIT)
        kill(child->pid, SIGKILL);
    if (child->pid > 0 && ending != JM_CHILD_ABANDON)
        waitpid(child->pid, NULL, 0);
    *child = (struct jm_child){0};
}
