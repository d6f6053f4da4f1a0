/* Asks Slurm when a job was submitted, got its nodes and must end, and later why it is being ended.
 * The answer comes from a child process, so a controller that hangs holds nothing up. */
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
    bool about_end;
    long restart_count;
};

/* Does nothing outside Slurm, or on any node of a launch but its first. */
void jm_queue_ask(struct jm_queue_question *question, const struct jm_identity *identity,
                  char *const *env);

/* Why the job is being ended. The first two nodes ask, since one may be the reason. */
void jm_queue_ask_end(struct jm_queue_question *question, const struct jm_identity *identity,
                      char *const *env);

/* Puts the answer into the profile once it has come. Only if `last` does it wait, and then until
 * the question is a second old. */
void jm_queue_listen(struct jm_queue_question *question, bool last, struct jm_profile *profile);

/* Does nothing unless both times make sense. */
void jm_set_deadline(struct jm_stop *stop, double grant_time, double deadline_time);

void jm_queue_drop(struct jm_queue_question *question);

#endif
