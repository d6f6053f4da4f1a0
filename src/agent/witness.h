/* A witness is a child that only reports the signals that it gets. A signal's details cannot tell
 * "to this process" from "to its group" or "to every process", but a witness gets only the last
 * two. */
#ifndef JM_AGENT_WITNESS_H
#define JM_AGENT_WITNESS_H

#include <stdbool.h>
#include <stdint.h>

#include "loop/child.h"

struct jm_signal_seen {
    int signal; /* 0 answers jm_witness_ask(). */
    uint32_t sender;
    int64_t at_ns;
};

/* Every signal must be blocked. `command` is where the job's words begin in this process's argv. */
int jm_witness_start(bool own_group, char *const *command, struct jm_child *out);

/* Makes the witness report all that it has had so far, and then a signal 0. */
bool jm_witness_ask(const struct jm_child *witness);

/* The next report, waiting until `deadline_ns` for one. */
bool jm_witness_hear(const struct jm_child *witness, int64_t deadline_ns,
                     struct jm_signal_seen *out);

/* A descriptor for jm_signal_next(), which never blocks. Every signal must be blocked. */
int jm_signal_source(void);
bool jm_signal_next(int source, struct jm_signal_seen *out);

#endif
