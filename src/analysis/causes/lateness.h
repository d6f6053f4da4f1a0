/* Who keeps the other ranks waiting. Ranks that synchronise all take equally long, so the late one
 * is the one that waits least. For the rules straggler and load_imbalance. */
#ifndef JM_ANALYSIS_CAUSES_LATENESS_H
#define JM_ANALYSIS_CAUSES_LATENESS_H

#include "analysis/causes.h"

struct jm_working_rank {
    int32_t rank;
    const char *host; /* May be NULL. Equal names have equal addresses. */
    double work;      /* Its time less its waits for other ranks and for a CPU. */
    double wait;      /* For other ranks. */
    double cpu_wait;
};

/* Two or more ranks that ran together. */
struct jm_team {
    const struct jm_working_rank *workers; /* The hardest worked first. */
    size_t count;
    bool in_steps; /* Timed by the PyTorch hooks, and not by the MPI wrapper. */
    bool completed;
    double start_time, end_time;
    /* What even the rank that waited least waited for others, and not for its messages to travel.
     * It is 0 unless it is beyond doubt. */
    double moving_seconds;
    double likely_move_seconds; /* The best guess at it. It prices a finding, but makes none. */
    double may_move_seconds;    /* The same, doubts and all. It keeps a place from being blamed. */
};

/* Visits each launch whose waits are known, and tells `out` of those whose waits are not. */
void jm_each_team(const struct jm_case *c, struct jm_findings *out,
                  void (*visit)(const struct jm_case *c, const struct jm_team *team,
                                struct jm_findings *out));

/* What the first worker cost by standing out alone, against the median of the others; or 0. */
double jm_team_lone_delay(const struct jm_team *team);

/* The median work of all but the first `late` workers. */
double jm_team_usual_work(const struct jm_team *team, size_t late);

/* When the others waited. */
struct jm_delay_course {
    double start_time, end_time; /* NAN without a trace. */
    double share;                /* Of the team's time. */
    bool once;                   /* Most of it was one wait, in a job that was otherwise in step. */
    bool stuck;                  /* That wait has never ended, which is for the rule on hangs. */
};

/* `delay_seconds` is what the mean rank waited beyond the least. It reads the trace. */
struct jm_delay_course jm_team_course(const struct jm_case *c, const struct jm_team *team,
                                      double delay_seconds);

/* Gives the finding its times and series. */
void jm_team_mark(const struct jm_team *team, struct jm_delay_course course,
                  struct jm_finding *finding);

#endif
