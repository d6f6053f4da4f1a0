/* The end of the run that speaks for a launch: it waits for the other ranks, and makes the report.
 */
#ifndef JM_AGENT_CLOSING_H
#define JM_AGENT_CLOSING_H

#include <stdbool.h>

#include "agent/archiver.h"
#include "agent/gathering.h"
#include "agent/part_folder.h"
#include "agent/plan.h"

struct jm_closing {
    const struct jm_plan *plan;
    int channel;
    struct jm_archiver *archiver;
    const char *part;
    const struct jm_part_folder *folder;
    const struct jm_run *run;
    bool prints;
    struct jm_roll_call roll; /* The last that jm_closing_await_launch() took. */
};

void jm_closing_await_launch(struct jm_closing *closing);

/* Warns if the state folder is not shared, once the other nodes have had time to show that it is.
 */
void jm_closing_check_sharing(const struct jm_closing *closing);

/* MPICH's launcher answers a rank that leaves MPI open by killing all the others outright, so rank
 * 0 gets no chance to print. Returns whether this rank, which failed, must do so in its place. */
bool jm_closing_step_in(struct jm_closing *closing);

/* Sends the text to the supervisor and writes --report. `own` is the part's last profile if this
 * recorder was its holder, else NULL. Returns false if a thread is stuck, and may still read `own`.
 */
bool jm_closing_report(const struct jm_closing *closing, const struct jm_profile *own);

#endif
