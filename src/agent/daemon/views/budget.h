/* A share of one core for work that can wait. What is overspent is paid back first. */
#ifndef JM_AGENT_DAEMON_VIEWS_BUDGET_H
#define JM_AGENT_DAEMON_VIEWS_BUDGET_H

#include <math.h>
#include <stdbool.h>

#define JM_BUDGET_SHARE 0.01
#define JM_BUDGET_BURST_SECONDS 0.1

/* All zeroes is a full one. */
struct jm_budget {
    double spent_seconds;
};

static inline void jm_budget_earn(struct jm_budget *budget, double wall_seconds)
{
    budget->spent_seconds = fmax(budget->spent_seconds - JM_BUDGET_SHARE * wall_seconds, 0);
}

static inline bool jm_budget_has_room(const struct jm_budget *budget)
{
    return budget->spent_seconds < JM_BUDGET_BURST_SECONDS;
}

#endif
