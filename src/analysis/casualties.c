#include "analysis/casualties.h"

#include <signal.h>

#include "base/array.h"

#define MAX_CASUALTIES 64
/* A launcher may hear of a death, and kill the others, before the kernel has finished it. */
#define OVERTAKING_SECONDS 1.0

bool jm_is_dismissal(int signal)
{
    return signal == SIGTERM || signal == SIGKILL || signal == SIGINT || signal == SIGHUP;
}

static struct jm_casualty *latest(struct jm_profile *profile)
{
    return profile->casualty_count ? &profile->casualties[profile->casualty_count - 1] : NULL;
}

void jm_casualties_note_start(struct jm_profile *profile, double start_time)
{
    struct jm_casualty *last = latest(profile);
    if (last && last->restart_time == 0 && start_time > last->time)
        last->restart_time = start_time;
}

/* A rank that waits for a dead one often exits with an error too, so only a launcher that kills at
 * once, as MPICH's does, can be overtaken. */
static bool overtakes(const struct jm_casualty *failure, const struct jm_casualty *first)
{
    return first->signal == SIGKILL && first->place.launcher == JM_LAUNCHER_PMI &&
           failure->signal != SIGKILL && failure->signal + failure->exit_code > 0 &&
           failure->time - first->time < OVERTAKING_SECONDS;
}

static void add_follower(struct jm_casualty *first, const struct jm_casualty *follower)
{
    if (first->followers++ == 0) {
        first->next_time = follower->time;
        first->next_signal = follower->signal;
    }
    if (follower->watched > first->watched && follower->place.launcher == first->place.launcher)
        first->watched = follower->watched;
}

void jm_casualties_add(struct jm_profile *profile, const struct jm_casualty *failure,
                       double start_time)
{
    jm_casualties_note_start(profile, start_time);
    struct jm_casualty *first = latest(profile);
    if (!first || (first->restart_time > 0 && start_time >= first->restart_time)) {
        struct jm_casualty *slot =
            profile->casualty_count == MAX_CASUALTIES
                ? first
                : JM_ARRAY_PUSH(profile->casualties, profile->casualty_count);
        if (slot)
            *slot = *failure;
    } else if (overtakes(failure, first)) {
        struct jm_casualty victim = *first;
        *first = *failure;
        add_follower(first, &victim);
        first->followers += victim.followers;
    } else {
        add_follower(first, failure);
    }
}
