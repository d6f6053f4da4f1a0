/* Asks Slurm when a job was submitted and when it got its nodes, which no variable says. The answer
 * comes from a child process, so a controller that hangs holds nothing up. */
#ifndef JM_COLLECT_QUEUE_TIME_H
#define JM_COLLECT_QUEUE_TIME_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "metrics/profile.h"

/* All zeroes is no question. */
struct jm_queue_question {
    pid_t pid;
    int fd;
    int64_t asked_ns;
    struct jm_buffer answer;
};

/* Does nothing outside Slurm, or on any node of a launch but its first. */
void jm_queue_ask(struct jm_queue_question *question, const struct jm_identity *identity,
                  char *const *env);

/* Puts the answer into the profile once it has come. Only if `last` does it wait, and then until
 * the question is a second old. */
void jm_queue_listen(struct jm_queue_question *question, bool last, struct jm_profile *profile);

void jm_queue_drop(struct jm_queue_question *question);

#endif
