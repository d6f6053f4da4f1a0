#include "agent/daemon/tree/sweeper.h"

#include <math.h>

#include "agent/daemon/observer/holdings.h"
#include "agent/daemon/pushes.h"

/* Between rounds. At least a second, in which the push journal is synced. */
#define REST_PERIODS 20

struct round {
    struct jm_sums held, marked;
    const struct jm_sums *marked_before;
    struct jm_buffer key;
};

static const char *key_of(struct jm_buffer *key, const char *job_id, const char *part)
{
    jm_buffer_truncate(key, 0);
    jm_buffer_printf(key, "%s/%s", part, job_id);
    return jm_buffer_text(key);
}

static void hold(void *context, const char *job_id, const char *part)
{
    struct round *round = context;
    if (!jm_sums_get(&round->held, key_of(&round->key, job_id, part)))
        round->key.failed = true;
}

static bool keep(void *context, const char *job_id, const char *part)
{
    struct round *round = context;
    const char *key = key_of(&round->key, job_id, part);
    if (round->key.failed || jm_sums_find(&round->held, key))
        return true;
    if (jm_sums_find(round->marked_before, key))
        return false;
    jm_sums_get(&round->marked, key);
    return true;
}

void jm_sweeper_tick(struct jm_sweeper *sweeper, struct jm_daemon *daemon, struct jm_origin *origin,
                     void (*each_part)(void *context, jm_part_name_visitor *visit, void *with),
                     void *context)
{
    int64_t now_ns = jm_monotonic_ns();
    if (now_ns < sweeper->next_ns || !jm_pushes_all_in_views(daemon->pushes) ||
        !jm_observer_has_record(daemon->observer, sweeper->awaited_record))
        return;
    sweeper->next_ns = now_ns + llround(1e9 * fmax(1, REST_PERIODS * daemon->period_seconds));
    struct round round = {.marked_before = &sweeper->marked};
    each_part(context, hold, &round);
    jm_observer_each_part(daemon->observer, hold, &round);
    jm_origin_sweep(origin, keep, &round);
    jm_sums_free(&round.held);
    jm_buffer_free(&round.key);
    jm_sums_free(&sweeper->marked);
    sweeper->marked = round.marked;
    if (round.marked.count > 0)
        sweeper->awaited_record = jm_observer_request_record(daemon->observer);
}

void jm_sweeper_keep(struct jm_sweeper *sweeper, const char *job_id, const char *part)
{
    struct jm_buffer key = {0};
    jm_sums_remove(&sweeper->marked, key_of(&key, job_id, part));
    if (key.failed)
        jm_sums_free(&sweeper->marked);
    jm_buffer_free(&key);
}

void jm_sweeper_free(struct jm_sweeper *sweeper)
{
    jm_sums_free(&sweeper->marked);
}
