/* What ended an attempt: the earliest thing that went wrong, and not what followed from it. */
#ifndef JM_ANALYSIS_FATE_H
#define JM_ANALYSIS_FATE_H

#include "analysis/outcome.h"

/* A process of the job that ended badly. All zeroes is none. */
struct jm_death {
    double time;
    struct jm_place place; /* No launcher: a serial job, or a launcher whose ranks were not seen. */
    int32_t pid;           /* 0 if unknown. */
    char name[16];
    int signal, exit_code; /* Both are 0 if it is not known how. */
    bool aborted;          /* It called MPI_Abort. */
    int followers;         /* Ranks on its node that were seen to fail after it. */
    const char *pod;       /* If Kubernetes alone told of it; else NULL. */
    double restart_time;   /* When its launcher started the ranks again; else 0. */
};

/* What a part knows. */
struct jm_part_end {
    struct jm_stop stop;
    struct jm_stop_request asked; /* The earliest. */
    struct jm_death death;        /* The first that was not made good by a restart. */
    struct jm_death *survived;    /* Those that were. */
    size_t survived_count;
    struct jm_death vanished; /* The first rank whose `run` was killed with it. */
    bool all_vanished;
    bool unheard;     /* It had gone silent when a later `run` cleared up after it. */
    double oom_kills; /* NAN if unknown. */
    bool lost;        /* Its node was. Set by settling. */
};

/* `outcome` is the part's. 0 or -ENOMEM; free `survived` either way. */
int jm_part_end_find(const struct jm_profile *profile, const struct jm_outcome *outcome,
                     struct jm_part_end *out);

enum jm_fate_kind {
    JM_FATE_NONE, /* It completed, it runs, or nothing tells. */
    JM_FATE_FAILED,
    JM_FATE_OUT_OF_MEMORY,
    JM_FATE_NODE_LOST,
    JM_FATE_PREEMPTED,
    JM_FATE_TIME_LIMIT,
    JM_FATE_CANCELLED,
};

struct jm_job_part;

/* The pointers are into the job's parts, and each may be NULL. */
struct jm_fate {
    enum jm_fate_kind kind;
    double time;
    const struct jm_job_part *part; /* Where it happened. */
    const struct jm_death *death;
    const struct jm_stop *stop; /* If a scheduler gave the reason. */
    const struct jm_stop_request *asked;
    double limit_seconds; /* Of time; 0 if unknown. */
};

struct jm_job;

/* Gives each attempt of a job that is otherwise settled its fate. 0 or -ENOMEM. */
int jm_job_settle_fates(struct jm_job *job);

/* Its signal, also where a shell or launcher turned that into an exit code; else 0. */
int jm_death_signal(const struct jm_death *death);

/* Its time, for telling which of two deaths caused the other. */
double jm_death_order(const struct jm_death *death);

#endif
