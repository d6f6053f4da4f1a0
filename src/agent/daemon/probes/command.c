#include "agent/daemon/probes/command.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "formats/units.h"

enum {
    OUTPUT_BYTES_MAX = 1 << 20,
    READ_BYTES = 1 << 16,
    /* So that a command which never stops writing cannot keep the loop. */
    READS_IN_A_ROW = 16,
    REAP_TRIES = 20,
};

struct jm_probe_command {
    struct jm_loop *loop;
    jm_command_ended *ended;
    void *context;
    struct jm_watch *child_signal, *timer, *readable;
    pid_t pid; /* Until it is reaped, so its group's id is not reused. */
    int fd;
    bool timed_out;
    double timeout_seconds;
    struct jm_buffer output;
};

static void close_output(struct jm_probe_command *command)
{
    jm_watch_destroy(command->readable);
    command->readable = NULL;
    if (command->fd >= 0)
        close(command->fd);
    command->fd = -1;
}

static void on_readable(void *context)
{
    struct jm_probe_command *command = context;
    struct jm_buffer *output = &command->output;
    for (int i = 0; i < READS_IN_A_ROW && command->fd >= 0; i++) {
        if (output->size > OUTPUT_BYTES_MAX) {
            memmove(output->data, output->data + output->size - OUTPUT_BYTES_MAX / 2,
                    OUTPUT_BYTES_MAX / 2);
            jm_buffer_truncate(output, OUTPUT_BYTES_MAX / 2);
        }
        char *room = jm_buffer_reserve(output, READ_BYTES);
        ssize_t length = room ? read(command->fd, room, READ_BYTES) : 0;
        if (length < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        if (length <= 0)
            close_output(command);
        else
            jm_buffer_commit(output, (size_t)length);
    }
}

static void report(struct jm_probe_command *command, int code, const char *why)
{
    on_readable(command);
    close_output(command);
    jm_timer_set(command->timer, -1);
    command->ended(command->context, code, why, &command->output);
    jm_buffer_free(&command->output);
}

static void on_child_signal(void *context)
{
    struct jm_probe_command *command = context;
    siginfo_t end = {0};
    if (!command->pid || waitid(P_PID, (id_t)command->pid, &end, WEXITED | WNOHANG | WNOWAIT) < 0 ||
        !end.si_pid)
        return;
    kill(-command->pid, SIGKILL);
    waitpid(command->pid, NULL, 0);
    command->pid = 0;
    if (command->timed_out)
        return;
    bool exited = end.si_code == CLD_EXITED;
    struct jm_error why;
    jm_error_set(&why, exited ? "the command exited with %d" : "the command got signal %d",
                 end.si_status);
    report(command, exited && end.si_status == 0 ? 0 : -ECHILD, why.message);
}

static void on_timeout(void *context)
{
    struct jm_probe_command *command = context;
    kill(-command->pid, SIGKILL);
    command->timed_out = true;
    struct jm_error why;
    jm_error_set(&why, "the command did not end within %s",
                 jm_duration(command->timeout_seconds).text);
    report(command, -ETIMEDOUT, why.message);
}

struct jm_probe_command *jm_probe_command_create(struct jm_loop *loop, jm_command_ended *ended,
                                                 void *context)
{
    struct jm_probe_command *command = malloc(sizeof *command);
    if (!command)
        return NULL;
    *command = (struct jm_probe_command){
        .loop = loop,
        .ended = ended,
        .context = context,
        .child_signal = jm_watch_signal(loop, SIGCHLD, on_child_signal, command),
        .timer = jm_watch_timer(loop, on_timeout, command),
        .fd = -1};
    if (command->child_signal && command->timer)
        return command;
    jm_probe_command_destroy(command);
    return NULL;
}

/* Gives up soon, since one that is stuck in the kernel may never go. */
static bool reap_killed(struct jm_probe_command *command)
{
    for (int i = 0; command->pid && i < REAP_TRIES; i++) {
        if (waitpid(command->pid, NULL, WNOHANG) != 0)
            command->pid = 0;
        else
            usleep(1000);
    }
    return !command->pid;
}

void jm_probe_command_destroy(struct jm_probe_command *command)
{
    if (!command)
        return;
    if (command->pid)
        kill(-command->pid, SIGKILL);
    reap_killed(command);
    close_output(command);
    jm_watch_destroy(command->child_signal);
    jm_watch_destroy(command->timer);
    jm_buffer_free(&command->output);
    free(command);
}

static int spawn(pid_t *pid, const char *const *argv, int output)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETSIGMASK);
    int code = posix_spawnp(pid, argv[0], &actions, &attributes, (char *const *)argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return -code;
}

int jm_probe_command_start(struct jm_probe_command *command, const char *const *argv,
                           double timeout_seconds, struct jm_error *err)
{
    if (!reap_killed(command))
        return jm_fail(err, -ETIMEDOUT, "its last command was killed, and has not gone");
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return jm_fail_errno(err, "cannot make a pipe");
    command->fd = ends[0];
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    command->readable = jm_watch_readable(command->loop, ends[0], on_readable, command);
    int rc = command->readable ? spawn(&command->pid, argv, ends[1]) : -ENOMEM;
    close(ends[1]);
    if (rc < 0) {
        command->pid = 0;
        close_output(command);
        return jm_fail(err, rc, "cannot run %.200s: %s", argv[0], strerror(-rc));
    }
    command->timed_out = false;
    command->timeout_seconds = timeout_seconds;
    jm_timer_set(command->timer, llround(timeout_seconds * 1e9));
    return 0;
}
