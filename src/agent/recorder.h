/* The recorder is the child of a `run` that does all the work on jobmeter's folders. It is a
 * process, not a thread, because a thread stuck in a dead file system would keep `run` from
 * exiting. */
#ifndef JM_AGENT_RECORDER_H
#define JM_AGENT_RECORDER_H

#include "base/clock.h"

/* Once the job has ended, a recorder that works says something at least this often. */
#define JM_RECORDER_SILENCE_NS (15 * JM_NS_PER_SECOND)

/* The body of a jm_child; `plan` is the struct jm_plan. */
void jm_recorder_main(int channel, void *plan);

#endif
