/* Runs a probe's command in a process group of its own, without holding up the loop. */
#ifndef JM_AGENT_DAEMON_PROBES_COMMAND_H
#define JM_AGENT_DAEMON_PROBES_COMMAND_H

#include "base/buffer.h"
#include "loop/loop.h"

/* `code` is 0 if it exited with 0, -ETIMEDOUT or -ECHILD; `why` then says how it ended. `output`
 * has both streams: all of them, or at least the last 512 KiB. */
typedef void jm_command_ended(void *context, int code, const char *why,
                              const struct jm_buffer *output);

struct jm_probe_command;

/* NULL without memory. */
struct jm_probe_command *jm_probe_command_create(struct jm_loop *loop, jm_command_ended *ended,
                                                 void *context);
/* Kills what still runs. Accepts NULL. */
void jm_probe_command_destroy(struct jm_probe_command *command);

/* After 0, `ended` is called once, later, and whatever is left of the group is killed. */
int jm_probe_command_start(struct jm_probe_command *command, const char *const *argv,
                           double timeout_seconds, struct jm_error *err);

#endif
