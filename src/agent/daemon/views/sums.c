/* The three views, summed when they are asked for. */
#include <errno.h>

#include "agent/daemon/views/labels.h"
#include "agent/daemon/views/table.h"

int jm_views_add_profile(const struct jm_profile *profile, struct jm_series_set *into)
{
    return jm_profile_add_series(profile, into);
}

/* Where a sum is gathered: `spare` if it is to lose labels, else `into` itself. */
static struct jm_series_set *begin(const struct jm_views *views, struct jm_series_set *spare,
                                   struct jm_series_set *into)
{
    *spare = (struct jm_series_set){0};
    return views->dropped_labels ? spare : into;
}

static int finish(const struct jm_views *views, int rc, struct jm_series_set *spare,
                  struct jm_series_set *into)
{
    if (rc == 0 && views->dropped_labels)
        rc = jm_merge_without_labels(into, spare, views->dropped_labels);
    jm_series_set_free(spare);
    return rc;
}

/* As in the report, a user's own gauge keeps a name that it shares with one of these. */
static int add_goodput(const struct jm_viewed_job *job, struct jm_series_set *into)
{
    for (size_t i = 0; i < job->goodput.count; i++) {
        const struct jm_series *series = job->goodput.items[i];
        struct jm_series *sum = jm_series_get(into, series->kind, series->key, series->help);
        if (!sum)
            return -ENOMEM;
        if (series->kind == JM_COUNTER || sum->gauge.count == 0)
            jm_series_merge(sum, series);
    }
    return 0;
}

int jm_views_add_job(struct jm_views *views, const char *job_id, enum jm_job_share share,
                     struct jm_series_set *into)
{
    const struct jm_viewed_job *job = jm_table_find(views, job_id);
    if (!job)
        return -ENOENT;
    struct jm_series_set spare, *sum = begin(views, &spare, into);
    int rc = jm_past_add_series(&job->past, share == JM_SHARE_ALL, sum);
    for (const struct jm_part *part = TAILQ_FIRST(&job->parts); part && rc == 0;
         part = TAILQ_NEXT(part, sibling))
        if (!part->superseded && (share == JM_SHARE_ALL || part->lane != JM_LANE_PUSHED))
            rc = part->source->add_series(part->context, sum);
    if (rc == 0)
        rc = add_goodput(job, sum);
    return finish(views, rc, &spare, into);
}

static int add_feeds(struct jm_views *views, bool of_node, struct jm_series_set *into)
{
    struct jm_series_set spare, *sum = begin(views, &spare, into);
    int rc = 0;
    for (size_t i = 0; i < views->feed_count && rc == 0; i++) {
        const struct jm_feed *feed = views->feeds[i];
        int (*add)(void *, struct jm_series_set *) = of_node ? feed->add_node : feed->add_total;
        rc = add ? add(feed->context, sum) : 0;
    }
    return finish(views, rc, &spare, into);
}

int jm_views_add_main(struct jm_views *views, struct jm_series_set *into)
{
    return add_feeds(views, false, into);
}

int jm_views_add_node(struct jm_views *views, struct jm_series_set *into)
{
    return add_feeds(views, true, into);
}
