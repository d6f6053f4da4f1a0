/* Whether a launch's parts, at one moment, show a hang. docs/hangs.md gives the rules. Only
 * durations within a part are compared, so the nodes' clocks need not agree. */
#ifndef JM_ANALYSIS_STALL_H
#define JM_ANALYSIS_STALL_H

#include "analysis/finding.h"
#include "metrics/progress.h"

struct jm_stall_part {
    const char *host; /* May be NULL. */
    const struct jm_pulse *pulse;
};

/* The surer the sign, the sooner it is called a hang. */
enum jm_stall_kind {
    JM_STALL_UNPACED,  /* Nothing tells how often the job should make progress. */
    JM_STALL_SPINNING, /* Some CPU or GPU is busy outside MPI. */
    JM_STALL_IDLE,
    JM_STALL_DEADLOCK, /* Every living rank is inside MPI. */
    JM_STALL_STOPPED,
};

struct jm_stall {
    /* Set these. */
    struct jm_stall_part *parts;
    size_t part_count;
    size_t ended_ranks; /* In parts that ended before. */
    double hang_after_seconds;

    /* Set by jm_stall_measure(). */
    double seconds; /* Without progress; 0 if there is no stall. */
    double start_time, end_time;
    double longest_gap_seconds;
    enum jm_stall_kind kind;
    size_t doing[JM_DOING_COUNT]; /* Ranks. */
    size_t seen, size;
    int32_t launcher;
    bool is_whole; /* No rank is out of sight. */
    bool is_paced, gpu_is_busy;
};

void jm_stall_measure(struct jm_stall *stall);

enum jm_stall_question {
    JM_STALL_TELL,      /* While it lasts. */
    JM_STALL_KILL,      /* Likewise. */
    JM_STALL_FATAL,     /* The job died in it. */
    JM_STALL_RECOVERED, /* The job went on. */
};

/* How long it must last to count as a hang; INFINITY if it never does. */
double jm_stall_limit(const struct jm_stall *stall, enum jm_stall_question question);

static inline bool jm_stall_is_hang(const struct jm_stall *stall, enum jm_stall_question question)
{
    return stall->seconds > 0 && stall->seconds >= jm_stall_limit(stall, question);
}

/* Adds a finding for each rank that the others wait for, or one for the job. */
void jm_stall_blame(const struct jm_stall *stall, enum jm_stall_question question,
                    struct jm_findings *out);

/* These judge one part by itself. The first is greater for the stall that is more worth keeping. */
double jm_stall_gravity(const struct jm_pulse *pulse);
bool jm_pulse_has(const struct jm_pulse *pulse, enum jm_doing doing);
/* Whether a busy CPU or GPU is no sign of progress. */
bool jm_pulse_ignores_work(const struct jm_pulse *pulse);

#endif
