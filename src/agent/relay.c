#include "agent/relay.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"

/* A sender that goes through every process reaches the witness within this of the supervisor. */
#define WINDOW_NS (100 * JM_NS_PER_MS)
/* How late a busy machine may let the supervisor or a witness take its signal. */
#define LATENESS_NS JM_NS_PER_SECOND
#define MAX_SIGNALS 64

/* One witness stays in the supervisor's process group. The other has a group of its own, and so
 * tells a signal to every process from one to a group that the job has left. */
enum {
    IN_GROUP,
    APART,
    WITNESSES
};

struct testimony {
    struct jm_signal_seen seen;
    bool matched;
};

struct witness {
    struct jm_child child;
    struct testimony recent[MAX_SIGNALS]; /* A ring. */
    size_t heard;
};

struct jm_relay {
    pid_t job;
    int64_t job_start_ns;
    struct witness witnesses[WITNESSES];
    struct jm_signal_seen pending[MAX_SIGNALS]; /* Oldest first. */
    size_t pending_count;
};

struct jm_relay *jm_relay_create(char *const *command)
{
    struct jm_relay *relay = calloc(1, sizeof *relay);
    for (int i = 0; relay && i < WITNESSES; i++)
        jm_witness_start(i == APART, command, &relay->witnesses[i].child);
    return relay;
}

void jm_relay_destroy(struct jm_relay *relay)
{
    for (int i = 0; relay && i < WITNESSES; i++)
        jm_child_end(&relay->witnesses[i].child, JM_CHILD_KILL);
    free(relay);
}

void jm_relay_aim(struct jm_relay *relay, pid_t job)
{
    relay->job = job;
    relay->job_start_ns = jm_monotonic_ns();
}

bool jm_relay_forget(struct jm_relay *relay, pid_t pid)
{
    for (int i = 0; i < WITNESSES; i++) {
        if (relay->witnesses[i].child.pid == pid) {
            relay->witnesses[i].child.pid = 0;
            return true;
        }
    }
    return false;
}

static void question(struct witness *witness)
{
    int64_t deadline_ns = jm_witness_ask(&witness->child) ? jm_monotonic_ns() + LATENESS_NS : 0;
    struct jm_signal_seen seen;
    while (jm_witness_hear(&witness->child, deadline_ns, &seen)) {
        if (seen.signal)
            witness->recent[witness->heard++ % MAX_SIGNALS] = (struct testimony){seen, false};
        else
            deadline_ns = 0;
    }
}

/* One sighting may answer for two signals that came together: timeout(1) sends to its child, and
 * then to the group. */
static bool saw(struct witness *witness, struct jm_signal_seen signal, bool any_sender)
{
    bool found = false;
    for (size_t i = 0; i < MAX_SIGNALS; i++) {
        struct testimony *entry = &witness->recent[i];
        int64_t earliest_ns = signal.at_ns - (entry->matched ? WINDOW_NS : LATENESS_NS);
        if (entry->seen.signal == signal.signal &&
            (any_sender || entry->seen.sender == signal.sender) && entry->seen.at_ns >= earliest_ns)
            found = entry->matched = true;
    }
    return found;
}

static void decide_oldest(struct jm_relay *relay)
{
    struct jm_signal_seen signal = relay->pending[0];
    memmove(relay->pending, relay->pending + 1, --relay->pending_count * sizeof signal);
    for (int i = 0; i < WITNESSES; i++)
        question(&relay->witnesses[i]);
    /* A script may start one kill command for each process. */
    bool to_all = saw(&relay->witnesses[APART], signal, true);
    bool to_group = saw(&relay->witnesses[IN_GROUP], signal, false);
    bool job_got_it = to_all || (to_group && getpgid(relay->job) == getpgrp());
    if (!job_got_it || signal.at_ns < relay->job_start_ns)
        kill(relay->job, signal.signal);
}

void jm_relay_receive(struct jm_relay *relay, struct jm_signal_seen signal)
{
    if (relay->pending_count == JM_COUNT(relay->pending) && relay->job)
        decide_oldest(relay);
    if (relay->pending_count < JM_COUNT(relay->pending))
        relay->pending[relay->pending_count++] = signal;
}

int64_t jm_relay_deliver(struct jm_relay *relay)
{
    while (relay->pending_count) {
        int64_t due_ns = relay->pending[0].at_ns + WINDOW_NS;
        if (due_ns > jm_monotonic_ns())
            return due_ns;
        decide_oldest(relay);
    }
    return INT64_MAX;
}
