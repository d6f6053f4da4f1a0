#include "agent/daemon/outbox.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "agent/daemon/tree/sweeper.h"
#include "agent/daemon/views.h"
#include "base/hash.h"
#include "loop/log.h"
#include "metrics/floor.h"
#include "store/journal.h"

/* Of the origin's records. */
#define RECORDS_VERSION 1

/* A part, from its opening until its release. */
struct watched {
    const struct jm_part_spec *spec;
    bool changed;
    TAILQ_ENTRY(watched) link;
};

/* Totals that cannot be asked for again, and so are kept until the journal takes them. */
struct entry {
    bool is_start; /* Of a part that is resumed; else they are a part's last. */
    char *job_id, *part;
    struct jm_series_set totals;
    STAILQ_ENTRY(entry) link;
};

struct jm_outbox {
    struct jm_daemon *daemon;
    struct jm_origin *origin;
    struct jm_journal *journal;
    struct jm_feed feed;
    struct jm_map by_spec;
    TAILQ_HEAD(, watched) parts;
    STAILQ_HEAD(, entry) entries;
    struct jm_sweeper sweeper;
};

static void log_no_memory(void)
{
    jm_log_rarely("no memory to follow a job for the tree; the root may miscount it");
}

static void free_entry(struct entry *entry)
{
    jm_series_set_free(&entry->totals);
    free(entry->job_id);
    free(entry->part);
    free(entry);
}

/* Returns whether none is left. */
static bool store_entries(struct jm_outbox *outbox)
{
    for (struct entry *entry; (entry = STAILQ_FIRST(&outbox->entries)); free_entry(entry)) {
        if ((entry->is_start ? jm_origin_resume : jm_origin_observe)(
                outbox->origin, entry->job_id, entry->part, &entry->totals) < 0)
            return false;
        STAILQ_REMOVE_HEAD(&outbox->entries, link);
    }
    return true;
}

/* Takes over `totals`, which are whole unless `code` is negative. */
static void enter(struct jm_outbox *outbox, struct entry like, int code)
{
    struct entry *entry = malloc(sizeof *entry);
    if (!entry) {
        jm_series_set_free(&like.totals);
        log_no_memory();
        return;
    }
    *entry = like;
    if (code == 0)
        code = jm_count_as_part(&entry->totals);
    entry->job_id = strdup(like.job_id);
    entry->part = strdup(like.part);
    if (code < 0 || !entry->job_id || !entry->part) {
        free_entry(entry);
        log_no_memory();
        return;
    }
    bool is_first = STAILQ_EMPTY(&outbox->entries);
    STAILQ_INSERT_TAIL(&outbox->entries, entry, link);
    jm_sweeper_keep(&outbox->sweeper, like.job_id, like.part);
    if (is_first)
        store_entries(outbox);
}

static void part_resumed(void *context, const char *job_id, const char *part,
                         const struct jm_series_set *counted)
{
    struct entry entry = {.is_start = true, .job_id = (char *)job_id, .part = (char *)part};
    int rc = jm_series_set_merge(&entry.totals, counted);
    enter(context, entry, rc);
}

static void take_last_totals(struct jm_outbox *outbox, const struct jm_part_spec *spec)
{
    struct entry entry = {.job_id = (char *)spec->job_id, .part = (char *)spec->part};
    int rc = spec->source->add_series(spec->context, &entry.totals);
    enter(outbox, entry, rc);
}

static void watch(struct jm_outbox *outbox, const struct jm_part_spec *spec)
{
    struct watched *part = malloc(sizeof *part);
    if (part)
        *part = (struct watched){.spec = spec};
    if (part && jm_map_put(&outbox->by_spec, &part->spec, sizeof(void *), part) == 0) {
        TAILQ_INSERT_TAIL(&outbox->parts, part, link);
        return;
    }
    free(part);
    log_no_memory();
}

static void part_event(void *context, enum jm_part_event event, const struct jm_part_spec *spec)
{
    struct jm_outbox *outbox = context;
    struct watched *part = jm_map_get(&outbox->by_spec, &spec, sizeof(void *));
    if (part)
        part->changed = event == JM_ON_PART_CHANGED;
    if (event == JM_ON_PART_OPENED) {
        watch(outbox, spec);
    } else if (event == JM_ON_PART_ENDED) {
        take_last_totals(outbox, spec);
    } else if (event == JM_ON_PART_RELEASED && part) {
        jm_map_remove(&outbox->by_spec, &spec, sizeof(void *));
        TAILQ_REMOVE(&outbox->parts, part, link);
        free(part);
    }
}

static int observe(struct jm_outbox *outbox, const struct jm_part_spec *spec)
{
    struct jm_series_set totals = {0};
    int rc = spec->source->add_series(spec->context, &totals);
    if (rc == 0 && (rc = jm_count_as_part(&totals)) == 0)
        rc = jm_origin_observe(outbox->origin, spec->job_id, spec->part, &totals);
    jm_series_set_free(&totals);
    return rc;
}

static void each_part(void *context, jm_part_name_visitor *visit, void *visit_context)
{
    const struct jm_outbox *outbox = context;
    for (struct watched *part = TAILQ_FIRST(&outbox->parts); part; part = TAILQ_NEXT(part, link))
        visit(visit_context, part->spec->job_id, part->spec->part);
}

void jm_outbox_collect(struct jm_outbox *outbox)
{
    if (!store_entries(outbox))
        return;
    for (struct watched *part = TAILQ_FIRST(&outbox->parts); part; part = TAILQ_NEXT(part, link))
        part->changed = part->changed && observe(outbox, part->spec) < 0;
    jm_sweeper_tick(&outbox->sweeper, outbox->daemon, outbox->origin, each_part, outbox);
}

struct jm_origin *jm_outbox_origin(struct jm_outbox *outbox)
{
    return outbox->origin;
}

static int log_record(void *context, const void *record, size_t size)
{
    return jm_journal_append(((struct jm_outbox *)context)->journal, record, size, NULL);
}

static int replay(void *origin, const void *record, size_t size)
{
    return jm_origin_replay(origin, record, size);
}

static int snapshot(void *origin, jm_journal_writer *write, void *context)
{
    return jm_origin_snapshot(origin, (struct jm_tree_log){write, context});
}

static int start(struct jm_daemon *daemon, struct jm_error *err)
{
    if (!jm_config_text(daemon->config, "join"))
        return 0;
    struct jm_outbox *outbox = daemon->outbox = calloc(1, sizeof *outbox);
    if (!outbox)
        return jm_fail(err, -ENOMEM, "no memory to join a tree");
    outbox->daemon = daemon;
    TAILQ_INIT(&outbox->parts);
    STAILQ_INIT(&outbox->entries);
    outbox->feed =
        (struct jm_feed){.part_event = part_event, .part_resumed = part_resumed, .context = outbox};
    struct jm_tree_log log = {log_record, outbox};
    if (jm_origin_create(jm_unique_bits() | 1, log, &outbox->origin) < 0 ||
        jm_views_add_feed(daemon->views, &outbox->feed) < 0)
        return jm_fail(err, -ENOMEM, "no memory to join a tree");
    struct jm_journal_spec spec = {
        .folder = daemon->node_dir,
        .name = "outbox",
        .sync_queue = "outbox-sync",
        .fold_queue = "outbox-fold",
        .version = RECORDS_VERSION,
        .replay = replay,
        .snapshot = snapshot,
        .context = outbox->origin,
    };
    int rc = jm_journal_open(daemon->loop, &spec, &outbox->journal, err);
    /* The root knows the node by its id. If that cannot be stored now, it is with the first parcel.
     */
    if (rc == 0)
        jm_origin_store_id(outbox->origin);
    return rc;
}

static void describe(struct jm_daemon *daemon, struct jm_series_set *into)
{
    if (!daemon->outbox)
        return;
    struct jm_origin_state origin = jm_origin_state(daemon->outbox->origin);
    jm_describe(into, "jobmeter_daemon_tree_parts", "Parts of jobs whose totals are remembered",
                (double)origin.parts);
    jm_describe(into, "jobmeter_daemon_tree_waiting_jobs", "Jobs with increases yet to be sent",
                (double)origin.waiting_jobs);
    jm_describe(into, "jobmeter_daemon_tree_unconfirmed_bytes",
                "Increases that the root has yet to confirm", (double)origin.parcel_bytes);
    jm_describe(into, "jobmeter_daemon_tree_lost_states_total",
                "Times that this node or the root had lost its files", (double)origin.lost_states);
    jm_describe(into, "jobmeter_daemon_tree_journal_refusing",
                "1 while the disk does not take the tree's increases",
                jm_journal_state(daemon->outbox->journal).refusing);
}

static bool stop(struct jm_daemon *daemon)
{
    struct jm_outbox *outbox = daemon->outbox;
    if (!outbox)
        return true;
    if (!jm_journal_close(outbox->journal))
        return false;
    for (struct watched *part = TAILQ_FIRST(&outbox->parts), *next; part; part = next) {
        next = TAILQ_NEXT(part, link);
        free(part);
    }
    for (struct entry *entry = STAILQ_FIRST(&outbox->entries), *next; entry; entry = next) {
        next = STAILQ_NEXT(entry, link);
        free_entry(entry);
    }
    jm_sweeper_free(&outbox->sweeper);
    jm_map_free(&outbox->by_spec);
    jm_origin_destroy(outbox->origin);
    free(outbox);
    return true;
}

const struct jm_service jm_service_outbox = {.start = start, .describe = describe, .stop = stop};
