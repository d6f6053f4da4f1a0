/* Open problems and the history of closed ones.
 *
 * Each opening and closing is an event with the next number, so whoever saves or sends them need
 * remember only how far it has come. Times are Unix seconds. */
#ifndef JM_ANALYSIS_ALERTS_PROBLEMS_H
#define JM_ANALYSIS_ALERTS_PROBLEMS_H

#include <stdbool.h>
#include <stdint.h>

#include "formats/json.h"

#define JM_OPEN_PROBLEMS_MAX 10000

struct jm_problem {
    uint64_t opening; /* Its first event, and its id. */
    uint64_t closing; /* 0 while it is open. */
    /* As the API shows it. Of what it held at the opening, only the diagnosis may change. */
    struct json_object *value;
    bool watched; /* Something will close it. */
    bool revised; /* Its value has changed since it opened. */
};

/* All zeroes is empty. */
struct jm_problems {
    struct jm_problem **items; /* By rising `opening`. */
    size_t count;
    size_t open_count;
    uint64_t last_event;
    uint64_t revisions;
    uint64_t last_forgotten; /* The problems that closed up to this event are gone. */
};

void jm_problems_free(struct jm_problems *problems);

/* Takes `value`, which has at least a name, and adds the members that every problem has. NULL
 * without memory, or if JM_OPEN_PROBLEMS_MAX are open. */
struct jm_problem *jm_problems_open(struct jm_problems *problems, struct json_object *value,
                                    double now);
void jm_problems_close(struct jm_problems *problems, struct jm_problem *problem, double now,
                       const char *reason);

/* Has an open problem's value saved again. That is no event. */
static inline void jm_problems_revise(struct jm_problems *problems, struct jm_problem *problem)
{
    problem->revised = true;
    problems->revisions++;
}

/* Appends a problem that was stored, and takes its value. 0 or -ENOMEM. */
int jm_problems_restore(struct jm_problems *problems, struct jm_problem stored);

/* Forgets all closed problems but the `keep` that closed last. */
void jm_problems_trim(struct jm_problems *problems, size_t keep);

/* The problem of the first event after `event`, whose number goes to `*next`; or NULL. */
const struct jm_problem *jm_problems_after(const struct jm_problems *problems, uint64_t event,
                                           uint64_t *next);

/* A copy of its value as it was at the opening. */
struct json_object *jm_problem_as_opened(const struct jm_problem *problem);

/* Sorts an array of values: the open ones first, and then the newest first. */
void jm_sort_problems(struct json_object *array);

static inline uint64_t jm_problem_last_event(const struct jm_problem *problem)
{
    return problem->closing ? problem->closing : problem->opening;
}

#endif
