#include "metrics/progress.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"

int jm_pulse_copy(struct jm_pulse *to, const struct jm_pulse *from)
{
    struct jm_stance *room = to->stances;
    *to = *from;
    to->stances = room;
    to->stance_count = 0;
    for (size_t i = 0; i < from->stance_count; i++) {
        if (!JM_ARRAY_PUSH(to->stances, to->stance_count))
            return -ENOMEM;
        to->stances[i] = from->stances[i];
    }
    return 0;
}

int jm_progress_copy(struct jm_progress *to, const struct jm_progress *from)
{
    to->hang_after_seconds = from->hang_after_seconds;
    int rc = jm_pulse_copy(&to->latest, &from->latest);
    return rc < 0 ? rc : jm_pulse_copy(&to->worst, &from->worst);
}

void jm_progress_free(struct jm_progress *progress)
{
    free(progress->latest.stances);
    free(progress->worst.stances);
    *progress = (struct jm_progress){0};
}
