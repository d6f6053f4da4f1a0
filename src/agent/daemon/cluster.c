/* Jobs across the tree: a member sends summaries and events, and the root stores them beside each
 * job's merged totals. */
#include <errno.h>
#include <stdlib.h>

#include "agent/daemon/cluster/inbox.h"
#include "agent/daemon/cluster/sender.h"

#define MAX_TASKS 256
#define STOP_PATIENCE_NS (5 * JM_NS_PER_SECOND)

struct jm_cluster {
    struct jm_queue *queue;
    struct jm_note_sender *sender; /* NULL on the root. */
    struct jm_inbox inbox;
};

static int start(struct jm_daemon *daemon, struct jm_error *err)
{
    struct jm_cluster *cluster = daemon->cluster = calloc(1, sizeof *cluster);
    if (!cluster || jm_queue_create(daemon->loop, "notes", MAX_TASKS, &cluster->queue) < 0)
        return jm_fail(err, -ENOMEM, "no memory");
    if (jm_tree_is_member(daemon->tree))
        return jm_note_sender_create(daemon, cluster->queue, &cluster->sender, err);
    cluster->inbox = (struct jm_inbox){
        .daemon = daemon, .queue = cluster->queue, .jobs = jm_merged_jobs_create(daemon)};
    if (!cluster->inbox.jobs || jm_inbox_start(&cluster->inbox) < 0)
        return jm_fail(err, -ENOMEM, "no memory");
    return 0;
}

static void tick(struct jm_daemon *daemon, double now)
{
    (void)now;
    struct jm_cluster *cluster = daemon->cluster;
    if (cluster->sender)
        jm_note_sender_tick(cluster->sender);
    else
        jm_merged_jobs_tick(cluster->inbox.jobs);
}

static void describe(struct jm_daemon *daemon, struct jm_series_set *into)
{
    const struct jm_cluster *cluster = daemon->cluster;
    if (cluster->sender)
        jm_note_sender_describe(cluster->sender, into);
    if (cluster->sender || !jm_tree_totals(daemon->tree))
        return;
    const char *help = "Summaries and pieces of event logs that came from other nodes";
    jm_describe(into, "jobmeter_daemon_notes_total{outcome=\"stored\"}", help,
                (double)cluster->inbox.stored);
    jm_describe(into, "jobmeter_daemon_notes_total{outcome=\"refused\"}", help,
                (double)cluster->inbox.refused);
    jm_describe(into, "jobmeter_daemon_merged_jobs", "Jobs of other nodes that are being followed",
                (double)jm_merged_jobs_count(cluster->inbox.jobs));
}

static bool may_stop(struct jm_daemon *daemon)
{
    struct jm_note_sender *sender = daemon->cluster->sender;
    if (!sender || !jm_tree_has_parent(daemon->tree) || !jm_note_sender_owes(sender))
        return true;
    jm_note_sender_tick(sender);
    return false;
}

static void flush(struct jm_daemon *daemon)
{
    struct jm_cluster *cluster = daemon->cluster;
    if (!jm_queue_drain(cluster->queue, STOP_PATIENCE_NS) || !cluster->sender)
        return;
    jm_note_sender_save(cluster->sender);
    jm_queue_drain(cluster->queue, STOP_PATIENCE_NS);
}

static bool stop(struct jm_daemon *daemon)
{
    struct jm_cluster *cluster = daemon->cluster;
    if (!cluster)
        return true;
    if (!jm_queue_destroy(cluster->queue))
        return false;
    jm_note_sender_destroy(cluster->sender);
    jm_merged_jobs_destroy(cluster->inbox.jobs);
    free(cluster);
    daemon->cluster = NULL;
    return true;
}

const struct jm_service jm_service_cluster = {
    .start = start,
    .tick = tick,
    .describe = describe,
    .may_stop = may_stop,
    .flush = flush,
    .stop = stop,
};
