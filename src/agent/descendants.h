#ifndef JM_AGENT_DESCENDANTS_H
#define JM_AGENT_DESCENDANTS_H

#include <stdint.h>

/* Sends the signal, and then SIGCONT, to every process below this one but jobmeter's own helpers. A
 * stopped process would not act on it otherwise. */
void jm_signal_descendants(int signal);

/* Leaves a child that sends them SIGTERM and then SIGKILL at these monotonic times, so that this
 * process can exit first. If there can be no child, they are killed now. */
void jm_end_descendants_at(int64_t term_ns, int64_t kill_ns);

#endif
