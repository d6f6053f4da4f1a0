/* The supervisor's side of its recorder: starts it, keeps it told, and prints what it says. Nothing
 * here touches jobmeter's folders or waits without a deadline, so a hung one stops only the
 * recorder. */
#ifndef JM_AGENT_LIAISON_H
#define JM_AGENT_LIAISON_H

#include <limits.h>
#include <poll.h>
#include <stdbool.h>

#include "agent/plan.h"
#include "base/buffer.h"
#include "loop/child.h"

struct jm_liaison {
    struct jm_plan *plan;
    const struct jm_run *run;
    struct jm_child recorder;
    char part_folder[NAME_MAX + 1]; /* Empty if there is none. */
    bool run_changed;               /* Set this, and the recorder is told when it can listen. */
    bool must_end_job;              /* It hangs, and the user asked for that. */
    double due_time;                /* See JM_MESSAGE_DUE. */
    bool warned;
    bool done;
    int restarts;
    int64_t heard_ns;
    struct jm_buffer text;
    struct jm_buffer json;
};

/* Starts the recorder in the first runtime folder that works, and leaves that one in the plan. */
void jm_liaison_start(struct jm_liaison *liaison);

/* What to wait for before the next jm_liaison_serve(). */
struct pollfd jm_liaison_interest(const struct jm_liaison *liaison);

/* Exchanges what can be without waiting, and replaces a recorder that was killed. */
void jm_liaison_serve(struct jm_liaison *liaison);

/* Once the run has ended: when to stop waiting for `done`. */
int64_t jm_liaison_deadline_ns(const struct jm_liaison *liaison);
void jm_liaison_hurry(const struct jm_liaison *liaison);

/* Ends the recorder, and prints the report if there is one. */
void jm_liaison_finish(struct jm_liaison *liaison, bool print_text);

/* Prints the run's first warning, and no other. */
void jm_liaison_warn(struct jm_liaison *liaison, const char *message);

#endif
