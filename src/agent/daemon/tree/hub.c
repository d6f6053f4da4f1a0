#include "agent/daemon/tree/hub.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "store/journal_file.h"
#include "tree/root.h"

/* Of the totals' records. */
#define RECORDS_VERSION 1

/* What a verdict waits for: a sync, or the feeds that take its notes. */
struct wait {
    struct jm_hub *hub;
    uint64_t ticket;
    uint64_t sync;
    size_t left;
    bool stored;
    TAILQ_ENTRY(wait) link;
};

struct jm_hub {
    struct jm_tree *tree;
    struct jm_topology *topology;
    struct jm_totals *totals;
    struct jm_journal *journal;
    struct jm_root *root;
    struct jm_watch *timer;
    TAILQ_HEAD(, wait) waits;
    bool has_news; /* One of them is over. */
};

static void advance(void *context)
{
    struct jm_hub *hub = context;
    if (!hub->root)
        return;
    int64_t now_ns = jm_monotonic_ns();
    hub->has_news = false;
    for (struct wait *wait = TAILQ_FIRST(&hub->waits), *next; wait; wait = next) {
        next = TAILQ_NEXT(wait, link);
        if (wait->left > 0)
            continue;
        jm_root_stored(hub->root, now_ns, wait->ticket, wait->stored);
        TAILQ_REMOVE(&hub->waits, wait, link);
        free(wait);
    }
    int64_t next_ns = jm_root_advance(hub->root, now_ns, jm_unix_seconds());
    jm_tree_wake_at(hub->timer, hub->has_news ? now_ns : next_ns);
}

/* Without memory the verdict is never given, and the root gives up on the batch. */
static struct wait *add_wait(struct jm_hub *hub, uint64_t ticket, size_t count)
{
    struct wait *wait = malloc(sizeof *wait);
    if (wait) {
        *wait = (struct wait){.hub = hub, .ticket = ticket, .left = count, .stored = true};
        TAILQ_INSERT_TAIL(&hub->waits, wait, link);
    }
    return wait;
}

static void count_done(void *context, bool stored)
{
    struct wait *wait = context;
    wait->stored &= stored;
    if (--wait->left > 0)
        return;
    wait->hub->has_news = true;
    jm_timer_set(wait->hub->timer, 0);
}

static void sync_totals(void *context, uint64_t ticket)
{
    struct jm_hub *hub = context;
    struct wait *wait = add_wait(hub, ticket, 1);
    if (wait)
        wait->sync = jm_journal_sync_now(hub->journal);
}

static void synced(void *context, uint64_t number, bool stored)
{
    struct jm_hub *hub = context;
    for (struct wait *wait = TAILQ_FIRST(&hub->waits); wait; wait = TAILQ_NEXT(wait, link))
        if (wait->sync > 0 && wait->sync <= number && wait->left > 0)
            count_done(wait, stored);
}

static void share_notes(void *context, struct jm_span notes, uint64_t ticket)
{
    struct jm_hub *hub = context;
    const struct jm_tree *tree = hub->tree;
    struct wait *wait = add_wait(hub, ticket, tree->feed_count);
    for (size_t i = 0; wait && i < tree->feed_count; i++) {
        const struct jm_note_feed *feed = tree->feeds[i];
        if (feed->take)
            feed->take(feed->context, notes, count_done, wait);
        else
            count_done(wait, true);
    }
}

static void job_changed(void *context, struct jm_cluster_job *job)
{
    const struct jm_tree *tree = ((struct jm_hub *)context)->tree;
    if (tree->job_changed)
        tree->job_changed(tree->job_context, job);
}

static int log_totals(void *context, const void *record, size_t size)
{
    return jm_journal_append(((struct jm_hub *)context)->journal, record, size, NULL);
}

static int replay_totals(void *context, const void *record, size_t size)
{
    return jm_totals_replay(((struct jm_hub *)context)->totals, record, size);
}

static int snapshot_totals(void *context, jm_journal_writer *write, void *write_context)
{
    return jm_totals_snapshot(((struct jm_hub *)context)->totals,
                              (struct jm_tree_log){write, write_context});
}

static struct jm_journal_spec journal_spec(const struct jm_daemon *daemon, struct jm_hub *hub)
{
    return (struct jm_journal_spec){
        .folder = daemon->node_dir,
        .name = "totals",
        .sync_queue = "totals-sync",
        .fold_queue = "totals-fold",
        .version = RECORDS_VERSION,
        .replay = replay_totals,
        .snapshot = snapshot_totals,
        .synced = synced,
        .context = hub,
    };
}

bool jm_hub_is_stored(const struct jm_daemon *daemon)
{
    struct jm_journal_spec spec = journal_spec(daemon, NULL);
    struct jm_journal_file *files;
    size_t count;
    int rc = jm_journal_list(&spec, &files, &count, NULL);
    free(files);
    return rc < 0 || count > 0;
}

static int set_up(struct jm_hub *hub, struct jm_error *err)
{
    struct jm_daemon *daemon = hub->tree->daemon;
    size_t fan_out = (size_t)jm_config_number(daemon->config, "fan-out");
    struct jm_totals_hooks totals_hooks = {{log_totals, hub}, job_changed, NULL, hub};
    struct jm_root_hooks hooks = {jm_tree_reply, sync_totals, share_notes, hub};
    if (!(hub->timer = jm_watch_timer(daemon->loop, advance, hub)) ||
        jm_topology_create(daemon->name, fan_out, &hub->topology) < 0 ||
        jm_totals_create(totals_hooks, &hub->totals) < 0 ||
        jm_root_create(llround(daemon->period_seconds * 1e9), hub->topology, hub->totals, hooks,
                       &hub->root) < 0)
        return jm_fail(err, -ENOMEM, "no memory for a tree");
    struct jm_journal_spec spec = journal_spec(daemon, hub);
    return jm_journal_open(daemon->loop, &spec, &hub->journal, err);
}

int jm_hub_create(struct jm_tree *tree, struct jm_hub **out, struct jm_error *err)
{
    struct jm_hub *hub = calloc(1, sizeof *hub);
    if (!hub)
        return jm_fail(err, -ENOMEM, "no memory for a tree");
    hub->tree = tree;
    TAILQ_INIT(&hub->waits);
    int rc = set_up(hub, err);
    if (rc < 0)
        jm_hub_destroy(hub);
    else
        *out = hub;
    return rc;
}

void jm_hub_close(struct jm_hub *hub)
{
    jm_root_destroy(hub->root);
    hub->root = NULL;
}

bool jm_hub_destroy(struct jm_hub *hub)
{
    if (!hub)
        return true;
    jm_hub_close(hub);
    if (!jm_journal_close(hub->journal))
        return false;
    for (struct wait *wait = TAILQ_FIRST(&hub->waits), *next; wait; wait = next) {
        next = TAILQ_NEXT(wait, link);
        free(wait);
    }
    jm_totals_destroy(hub->totals);
    jm_topology_destroy(hub->topology);
    jm_watch_destroy(hub->timer);
    free(hub);
    return true;
}

struct jm_topology *jm_hub_topology(struct jm_hub *hub)
{
    return hub->topology;
}

struct jm_totals *jm_hub_totals(struct jm_hub *hub)
{
    return hub->totals;
}

void jm_hub_tick(struct jm_hub *hub)
{
    jm_root_tick(hub->root, jm_monotonic_ns());
    advance(hub);
}

int jm_hub_receive(struct jm_hub *hub, enum jm_tree_channel channel, struct jm_span message,
                   struct jm_request *request, struct jm_error *err)
{
    int rc = jm_root_receive(hub->root, jm_monotonic_ns(), channel, message, request, err);
    advance(hub);
    return rc;
}

void jm_hub_describe(const struct jm_hub *hub, struct jm_series_set *into)
{
    jm_describe(into, "jobmeter_daemon_tree_children", "Nodes whose parent is the root",
                (double)jm_topology_at(hub->topology, 0)->child_count);
    jm_describe(into, "jobmeter_daemon_tree_series", "Series in the sum of the members' jobs",
                (double)jm_totals_sum(hub->totals)->count);
    jm_describe(into, "jobmeter_daemon_tree_journal_refusing",
                "1 while the disk does not take the tree's increases",
                jm_journal_state(hub->journal).refusing);
}
