#ifndef JM_AGENT_DESCENDANTS_H
#define JM_AGENT_DESCENDANTS_H

/* Sends the signal, and then SIGCONT, to every process below this one but jobmeter's own helpers. A
 * stopped process would not act on it otherwise. */
void jm_signal_descendants(int signal);

#endif
