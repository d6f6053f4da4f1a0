#include "agent/witness.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "collect/tracker.h"

int jm_signal_source(void)
{
    sigset_t all;
    sigfillset(&all);
    return signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
}

bool jm_signal_next(int source, struct jm_signal_seen *out)
{
    struct signalfd_siginfo info;
    if (read(source, &info, sizeof info) != sizeof info)
        return false;
    *out = (struct jm_signal_seen){(int)info.ssi_signo, info.ssi_pid, jm_monotonic_ns()};
    return true;
}

/* Leaves the job's words and drops jobmeter's, so `pkill -f` hits a witness only if it hits the
 * job. */
static void disguise(const char *command)
{
    char *words = program_invocation_name;
    if (command <= words)
        return;
    size_t room = (size_t)(command - words);
    memset(words, 0, room);
    jm_copy_text(words, room, JM_WITNESS_NAME);
}

static void watch(int fd, void *command)
{
    disguise(command);
    struct pollfd sources[] = {{fd, POLLIN, 0}, {jm_signal_source(), POLLIN, 0}};
    jm_shed_code_pages();
    while (sources[1].fd >= 0 && (poll(sources, 2, -1) >= 0 || errno == EINTR)) {
        char question;
        ssize_t asked = recv(fd, &question, 1, MSG_DONTWAIT);
        if (asked == 0 || (asked < 0 && errno != EAGAIN))
            return;
        for (struct jm_signal_seen seen; jm_signal_next(sources[1].fd, &seen);)
            send(fd, &seen, sizeof seen, MSG_NOSIGNAL);
        if (asked > 0)
            send(fd, &(struct jm_signal_seen){0}, sizeof(struct jm_signal_seen), MSG_NOSIGNAL);
    }
}

int jm_witness_start(bool own_group, char *const *command, struct jm_child *out)
{
    return jm_child_start(JM_WITNESS_NAME, own_group, watch, command[0], out);
}

bool jm_witness_ask(const struct jm_child *witness)
{
    return witness->fd > 0 && send(witness->fd, "?", 1, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
}

bool jm_witness_hear(const struct jm_child *witness, int64_t deadline_ns,
                     struct jm_signal_seen *out)
{
    struct pollfd source = {witness->fd, POLLIN, 0};
    return witness->fd > 0 && poll(&source, 1, jm_ms_until(deadline_ns)) > 0 &&
           recv(witness->fd, out, sizeof *out, MSG_DONTWAIT) == sizeof *out;
}
