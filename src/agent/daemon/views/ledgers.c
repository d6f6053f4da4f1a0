#include "agent/daemon/views/ledgers.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/compat/goodput_series.h"
#include "base/array.h"
#include "metrics/floor.h"
#include "store/archive.h"
#include "store/job_ledger.h"
#include "store/relayed.h"

#define REFRESH_SECONDS 1.0
#define ROUND_JOBS 64

void jm_ledgers_line_up(struct jm_viewed_job *job, struct jm_job_list *turns)
{
    if (job->ledger_turns)
        TAILQ_REMOVE(job->ledger_turns, job, ledger_turn);
    job->ledger_turns = turns;
    if (turns)
        TAILQ_INSERT_TAIL(turns, job, ledger_turn);
}

void jm_ledgers_note_stale(struct jm_views *views, struct jm_viewed_job *job)
{
    if (job->ledger_turns != &views->unread)
        jm_ledgers_line_up(job, &views->unread);
    jm_views_hurry(views);
}

int jm_add_goodput_series(struct jm_job_ledger *ledger, struct jm_series_set *into)
{
    struct jm_job_ledger_state state;
    int rc = jm_job_ledger_refresh(ledger, jm_unix_seconds(), NULL, NULL, &state, NULL);
    if (rc < 0)
        return rc;
    struct jm_goodput_export options = {.now = state.now, .facts = state.facts};
    return jm_goodput_series(jm_job_ledger_get(ledger), &options, into);
}

void jm_refresh_begin(struct jm_views *views, struct jm_viewed_job *job, struct jm_refresh *out)
{
    *out = (struct jm_refresh){
        .job = job,
        .daemon = views->daemon,
        .recalls = !job->view.whole && !job->recalling,
        .is_root = views->is_root,
        .start_time = NAN,
        .recall_code = -ECANCELED,
        .ledger_code = -ECANCELED,
    };
    job->tasks++;
    job->ledger_time = jm_views_clock();
    jm_ledgers_line_up(job, NULL);
    if (!out->recalls)
        return;
    job->recalling = true;
    for (const struct jm_part *part = TAILQ_FIRST(&job->parts); part;
         part = TAILQ_NEXT(part, sibling))
        jm_buffer_printf(&out->known, "/%s/", part->name);
    for (size_t i = 0; i < job->past.part_count; i++)
        jm_buffer_printf(&out->known, "/%s/", job->past.parts[i].name);
}

bool jm_is_members_part(const struct jm_daemon *daemon, const struct jm_profile *profile)
{
    const char *node = profile->identity.node;
    return profile->covered || (jm_unix_seconds() - profile->beat_time < JM_SILENCE_SECONDS &&
                                !(node && strcmp(node, daemon->name) == 0));
}

int jm_add_stored_part(const char *name, const struct jm_profile *profile,
                       struct jm_series_set *into)
{
    return jm_is_merged_part(name) ? jm_add_merged_series(&profile->tally.series, into)
                                   : jm_views_add_profile(profile, into);
}

/* Other nodes' daemons show their own parts of a job in a shared archive. */
static bool is_of_this_node(const struct jm_refresh *refresh, const char *name,
                            const struct jm_profile *profile)
{
    const char *node = profile->identity.node;
    if (!node || (refresh->is_root && jm_is_members_part(refresh->daemon, profile)))
        return false;
    return strcmp(node, refresh->daemon->name) == 0 ||
           (!jm_is_merged_part(name) && strcmp(node, refresh->daemon->views->host) == 0);
}

static int recall_part(void *context, const char *name, const struct jm_profile *profile)
{
    struct jm_refresh *refresh = context;
    char marked[NAME_MAX + 3];
    snprintf(marked, sizeof marked, "/%s/", name);
    refresh->start_time = fmin(refresh->start_time, profile->start_time);
    if (!is_of_this_node(refresh, name, profile) || strstr(jm_buffer_text(&refresh->known), marked))
        return 0;
    struct jm_series_set series = {0};
    bool pushed = profile->pushes_only && !jm_is_merged_part(name);
    int rc = jm_add_stored_part(name, profile, &series);
    if (rc == 0)
        rc = jm_past_add(&refresh->past, name, pushed, profile->beat_time, &series);
    jm_series_set_free(&series);
    return rc < 0 ? rc : jm_past_fold(&refresh->past);
}

void jm_refresh_read(struct jm_refresh *refresh)
{
    struct jm_viewed_job *job = refresh->job;
    const char *state_dir = refresh->daemon->state_dir;
    double before = jm_thread_cpu_seconds();
    struct jm_archive_visitor visitor = {
        .part = recall_part, .context = refresh, .keeps_merged_whole = true};
    if (refresh->recalls && !refresh->known.failed)
        refresh->recall_code = jm_archive_read(state_dir, job->id, NULL, &visitor, NULL);
    if (refresh->recall_code != -ENOENT &&
        (job->ledger || jm_job_ledger_create(state_dir, job->id, &job->ledger) == 0))
        refresh->ledger_code = jm_add_goodput_series(job->ledger, &refresh->goodput);
    if (refresh->ledger_code < 0) {
        jm_job_ledger_destroy(job->ledger);
        job->ledger = NULL;
    }
    refresh->cpu_seconds = jm_thread_cpu_seconds() - before;
}

static int adopt_past(struct jm_viewed_job *job, struct jm_past *past)
{
    int rc = 0;
    for (size_t i = 0; i < past->part_count && rc == 0; i++) {
        struct jm_past_part *part = &past->parts[i];
        if (!jm_table_find_part(job, part->name))
            rc = jm_past_add(&job->past, part->name, part->pushed, part->time, &part->series);
    }
    for (size_t i = 0; i < JM_COUNT(past->older) && rc == 0; i++)
        rc = jm_series_set_merge(&job->past.older[i], &past->older[i]);
    return rc < 0 ? rc : jm_past_fold(&job->past);
}

static bool have_same_values(const struct jm_series_set *a, const struct jm_series_set *b)
{
    for (size_t i = 0; i < a->count && a->count == b->count; i++) {
        const struct jm_series *x = a->items[i], *y = b->items[i];
        if (strcmp(x->key, y->key) != 0 ||
            (x->kind == JM_COUNTER ? x->total != y->total : x->gauge.last != y->gauge.last))
            return false;
    }
    return a->count == b->count;
}

void jm_refresh_end(struct jm_views *views, struct jm_refresh *refresh)
{
    struct jm_viewed_job *job = refresh->job;
    job->tasks--;
    if (refresh->recalls) {
        job->recalling = false;
        job->view.whole = refresh->recall_code != -ECANCELED;
        job->view.start_time = fmin(job->view.start_time, refresh->start_time);
        if (refresh->past.part_count > 0 && adopt_past(job, &refresh->past) == 0)
            jm_table_note_change(views, job);
    }
    if (refresh->ledger_code == 0 && !have_same_values(&job->goodput, &refresh->goodput)) {
        struct jm_series_set old = job->goodput;
        job->goodput = refresh->goodput;
        refresh->goodput = old;
        job->is_exported = true;
        jm_table_note_change(views, job);
    }
    bool is_followed = job->goodput.count > 0 || job->open_observed_parts > 0 || !job->view.whole;
    if (is_followed)
        views->ledger_budget.spent_seconds += refresh->cpu_seconds;
    if (is_followed && !job->ledger_turns)
        jm_ledgers_line_up(job, &views->followed);
    jm_buffer_free(&refresh->known);
    jm_past_free(&refresh->past);
    jm_series_set_free(&refresh->goodput);
}

struct round {
    struct jm_views *views;
    size_t count;
    struct jm_refresh jobs[ROUND_JOBS];
};

static void read_round(void *context)
{
    struct round *round = context;
    for (size_t i = 0; i < round->count; i++)
        jm_refresh_read(&round->jobs[i]);
}

static void end_round(struct round *round)
{
    round->views->is_refreshing = false;
    for (size_t i = 0; i < round->count; i++)
        jm_refresh_end(round->views, &round->jobs[i]);
    free(round);
}

static void on_round_read(void *context)
{
    struct round *round = context;
    struct jm_views *views = round->views;
    end_round(round);
    jm_views_hurry(views);
}

static struct jm_viewed_job *next_due(struct jm_views *views)
{
    if (!TAILQ_EMPTY(&views->unread))
        return TAILQ_FIRST(&views->unread);
    struct jm_viewed_job *job = TAILQ_FIRST(&views->followed);
    double seconds = fmin(REFRESH_SECONDS, views->daemon->period_seconds) * 1.5;
    return job && jm_budget_has_room(&views->ledger_budget) &&
                   views->now - job->ledger_time >= seconds
               ? job
               : NULL;
}

void jm_ledgers_refresh(struct jm_views *views)
{
    struct round *round = !views->is_refreshing && next_due(views) ? malloc(sizeof *round) : NULL;
    if (!round)
        return;
    round->views = views;
    round->count = 0;
    for (struct jm_viewed_job *job; round->count < ROUND_JOBS && (job = next_due(views));)
        jm_refresh_begin(views, job, &round->jobs[round->count++]);
    views->is_refreshing = true;
    if (jm_queue_submit(views->ledgers, read_round, on_round_read, round) < 0)
        end_round(round);
}
