/* Who waits for whom, across the process groups of a set of dumps. */
#ifndef JM_ANALYSIS_FLIGHT_WAITS_H
#define JM_ANALYSIS_FLIGHT_WAITS_H

#include "formats/flight_dump.h"

/* Why a rank is waited for, from the weakest evidence to the strongest. */
enum jm_lapse {
    JM_LAPSE_NONE,
    JM_LAPSE_NO_DUMP,      /* Others wait in its group, and it left no dump. */
    JM_LAPSE_LATER,        /* It is in the same collective, but did not issue the next ones. */
    JM_LAPSE_ONLY_NO_DUMP, /* It left no dump, and nothing else explains its group's wait. */
    JM_LAPSE_UNSTARTED,    /* It issued the collective, which has started only on the others. */
    JM_LAPSE_UNFINISHED,   /* It has not finished a collective that the others have. */
    JM_LAPSE_NO_TRANSFER,  /* It did not post its side of a send or receive. */
    JM_LAPSE_ABSENT,       /* It never issued the collective. */
    JM_LAPSE_MISMATCH,     /* It issued something else. */
};

struct jm_flight_team {
    const struct jm_flight_group *config; /* For its name and description. */
    int32_t *members;
    size_t member_count;
    bool is_guessed;             /* No dump lists the members, so they are those who used it. */
    struct jm_flight_team *next; /* Another with the same name. */
};

struct jm_flight_rank {
    const struct jm_flight_dump *dump; /* Or NULL. */
    const struct jm_flight_op *oldest; /* What it is blocked in, or NULL. */
    const struct jm_flight_team *oldest_team;
    bool waits_for_another;
    size_t blocks; /* Ranks whose oldest operation lacks it. */

    enum jm_lapse lapse;
    const struct jm_flight_team *team; /* These two show the lapse. */
    const struct jm_flight_op *op;
};

struct jm_flight_waits {
    struct jm_flight_rank *ranks; /* By rank. */
    size_t size;
    struct jm_flight_team **teams;
    size_t team_count;
    bool has_world; /* The default group, which lists no members, has been given every rank. */
    /* Two ranks that disagree about a collective, where neither has a majority; or NULLs. */
    const struct jm_flight_op *dispute[2];
    int32_t disputers[2];
    const struct jm_flight_team *dispute_team;
};

/* 0 or -ENOMEM; free `out` either way. */
int jm_flight_teams_find(const struct jm_flight_dump *dumps, size_t count,
                         struct jm_flight_waits *out);
void jm_flight_waits_free(struct jm_flight_waits *waits);

/* Fills in the ranks' waits and lapses. */
void jm_flight_waits_find(struct jm_flight_waits *waits);

/* Where a rank stands in a team; NULL if its dump is missing or does not say. */
const struct jm_flight_group *jm_flight_seat(const struct jm_flight_waits *waits,
                                             const struct jm_flight_team *team, int32_t rank);

/* The rank's last entry for an open collective, or NULL. */
const struct jm_flight_op *jm_flight_op_at(const struct jm_flight_group *seat, int64_t sequence);

#endif
