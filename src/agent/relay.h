/* Passes the supervisor's signals on to the job, unless the job got them too. */
#ifndef JM_AGENT_RELAY_H
#define JM_AGENT_RELAY_H

#include <stdint.h>
#include <sys/types.h>

#include "agent/witness.h"

struct jm_relay;

/* Starts the witnesses. Without them, every signal is passed on. NULL without memory. */
struct jm_relay *jm_relay_create(char *const *command);
void jm_relay_destroy(struct jm_relay *relay);

/* The job has just been forked. */
void jm_relay_aim(struct jm_relay *relay, pid_t job);

/* Whether `pid`, which is about to be reaped, was a witness. */
bool jm_relay_forget(struct jm_relay *relay, pid_t pid);

void jm_relay_receive(struct jm_relay *relay, struct jm_signal_seen signal);

/* Decides on the signals that are due. Returns when the next one is, or INT64_MAX. */
int64_t jm_relay_deliver(struct jm_relay *relay);

#endif
