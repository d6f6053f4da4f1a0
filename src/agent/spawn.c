#include "agent/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

/* As in the shell. */
enum {
    EXIT_NOT_RUNNABLE = 126,
    EXIT_NOT_FOUND = 127
};

struct jm_inheritance jm_take_over_signals(void)
{
    struct jm_inheritance inheritance;
    sigset_t all;
    sigfillset(&all);
    /* A blocked signal is queued even if it is ignored, or this is pid 1. */
    sigprocmask(SIG_SETMASK, &all, &inheritance.mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inheritance.on_child);
    return inheritance;
}

static bool is_on_path(const char *name)
{
    char path[PATH_MAX];
    for (const char *at = getenv("PATH"); at; at = strchr(at, ':')) {
        at += *at == ':';
        if (jm_path(path, sizeof path, "%.*s/%s", (int)strcspn(at, ":"), at, name) == 0 &&
            access(path, F_OK) == 0)
            return true;
    }
    return false;
}

static _Noreturn void become(char *const *command, const struct jm_inheritance *inheritance,
                             int failure_fd)
{
    sigaction(SIGCHLD, &inheritance->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inheritance->mask, NULL);
    execvp(command[0], command);
    int code = errno;
    bool searched = !strchr(command[0], '/');
    /* execvp blames permission if any folder on PATH was closed to this user. */
    if (searched && code == EACCES && !is_on_path(command[0]))
        code = ENOENT;
    struct jm_buffer line = {0};
    jm_buffer_add(&line, "jobmeter: ");
    jm_add_printable(&line, command[0]);
    jm_buffer_printf(&line, ": %s\n",
                     searched && code == ENOENT ? "command not found" : strerror(code));
    jm_write_all(STDERR_FILENO, line.data, line.size);
    jm_write_all(failure_fd, "!", 1);
    _exit(code == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE);
}

int jm_spawn(char *const *command, const struct jm_inheritance *inheritance, struct jm_spawned *out)
{
    int failure[2];
    if (pipe2(failure, O_CLOEXEC | O_NONBLOCK) < 0)
        failure[0] = failure[1] = -1;
    pid_t pid = fork();
    if (pid == 0)
        become(command, inheritance, failure[1]);
    int rc = pid < 0 ? -errno : 0;
    close(failure[1]);
    *out = (struct jm_spawned){pid, failure[0]};
    return rc;
}

void jm_become(char *const *command, const struct jm_inheritance *inheritance)
{
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    become(command, inheritance, -1);
}

bool jm_spawn_failed(struct jm_spawned *job)
{
    char mark;
    bool failed = read(job->failure_fd, &mark, 1) == 1;
    close(job->failure_fd);
    job->failure_fd = -1;
    return failed;
}

void jm_suffer_signal(int signal)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    struct sigaction before;
    bool changed = sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, &before) == 0;
    kill(getpid(), signal);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
    if (changed)
        sigaction(signal, &before, NULL);
}
