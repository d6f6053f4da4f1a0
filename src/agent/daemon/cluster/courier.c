#include "agent/daemon/cluster/courier.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "agent/daemon/cluster/round.h"
#include "agent/daemon/cluster/unsent.h"
#include "agent/daemon/views.h"
#include "base/array.h"
#include "base/text.h"
#include "loop/log.h"
#include "store/event_archive.h"
#include "store/relayed.h"

#define SUMMARY_SECONDS 10.0
#define SUMMARY_PERIODS 20
#define EVENTS_SECONDS 1.0
#define MAX_ENTRIES 50000
#define ROUND_ITEMS 2048
/* Of the profiles in a round, and again of those kept of parts that have ended. */
#define MAX_PROFILE_BYTES ((size_t)4 << 20)
#define SOON_NS (10 * JM_NS_PER_MS)

/* A part, or a log of posted events. */
struct entry {
    const struct jm_part_spec *open; /* NULL once it has ended. */
    struct jm_buffer last_profile;   /* The archive's may not show how it ended. */
    bool has_news;                   /* Since it was put into a round. */
    double summary_time;             /* Infinite between its end and its release. */
    double events_time;
    uint64_t offset; /* The root has its log up to here. */
    TAILQ_ENTRY(entry) link;
    const char *job_id;
    size_t key_size;
    char name[]; /* Followed by the job id; together they are its key. */
};

enum stage {
    IDLE,
    WRITING,
    READY,
    SENDING,
};

struct jm_courier {
    struct jm_daemon *daemon;
    struct jm_queue *queue;
    struct jm_feed feed;
    struct jm_note_feed note_feed;
    struct jm_watch *soon;
    bool is_hurried;
    TAILQ_HEAD(, entry) entries; /* The longest unvisited first. */
    struct jm_map by_key;
    size_t kept_bytes;
    uint64_t dropped;

    enum stage stage;
    struct jm_note_round round;
    double round_time;

    bool list_changed, is_saving;
    struct jm_buffer list;
    int save_code;
};

static void drop_profile(struct jm_courier *courier, struct entry *entry)
{
    courier->kept_bytes -= entry->last_profile.size;
    jm_buffer_free(&entry->last_profile);
}

static void remove_entry(struct jm_courier *courier, struct entry *entry)
{
    drop_profile(courier, entry);
    jm_map_remove(&courier->by_key, entry->name, entry->key_size);
    TAILQ_REMOVE(&courier->entries, entry, link);
    courier->list_changed = true;
    free(entry);
}

/* Finds or adds it, and has it sent soon. NULL if there is no room. */
static struct entry *note_news(struct jm_courier *courier, const char *job_id, const char *name)
{
    size_t name_size = strlen(name) + 1, id_size = strlen(job_id) + 1;
    bool is_sendable = id_size <= JM_NOTE_JOB_ID_MAX && jm_is_relayable_name(name);
    struct entry *added = is_sendable ? calloc(1, sizeof *added + name_size + id_size) : NULL;
    if (!added)
        return NULL;
    memcpy(added->name, name, name_size);
    added->job_id = memcpy(added->name + name_size, job_id, id_size);
    added->key_size = name_size + id_size;
    struct entry *entry = jm_map_get(&courier->by_key, added->name, added->key_size);
    if (entry || courier->by_key.count >= MAX_ENTRIES ||
        jm_map_put(&courier->by_key, added->name, added->key_size, added) < 0) {
        free(added);
    } else {
        entry = added;
        TAILQ_INSERT_TAIL(&courier->entries, entry, link);
        courier->list_changed = true;
    }
    if (!entry) {
        courier->dropped++;
        jm_log_rarely("too many parts wait for the root, which will lack some summaries");
        return NULL;
    }
    entry->has_news = true;
    if (!courier->is_hurried)
        jm_timer_set(courier->soon, SOON_NS);
    courier->is_hurried = true;
    return entry;
}

static void on_log(void *courier, const char *job_id, const char *name)
{
    note_news(courier, job_id, name);
}

static void encode(const struct jm_part_spec *part, struct jm_buffer *out)
{
    if (part->source->encode(part->context, out) < 0)
        jm_buffer_free(out);
}

/* A part is over once it is released, since by then the archive has all of its events. */
static void on_part(void *context, enum jm_part_event event, const struct jm_part_spec *part)
{
    struct jm_courier *courier = context;
    struct entry *entry =
        event == JM_ON_PART_CHANGED ? NULL : note_news(courier, part->job_id, part->part);
    if (!entry)
        return;
    if (event == JM_ON_PART_OPENED) {
        drop_profile(courier, entry);
        entry->open = part;
        entry->summary_time = -INFINITY;
    } else if (entry->open == part && event == JM_ON_PART_RELEASED) {
        entry->open = NULL;
    } else if (entry->open == part) {
        entry->has_news = false;
        entry->summary_time = INFINITY;
        if (part->saved_elsewhere && courier->kept_bytes < MAX_PROFILE_BYTES)
            encode(part, &entry->last_profile);
        courier->kept_bytes += entry->last_profile.size;
    }
}

static bool wants_summary(const struct jm_courier *courier, const struct entry *entry)
{
    if (!entry->open)
        return !jm_starts_with(entry->name, JM_POSTED_PREFIX);
    double period = courier->daemon->period_seconds;
    double seconds = fmin(SUMMARY_SECONDS, SUMMARY_PERIODS * period) - period / 2;
    return entry->has_news || courier->round_time - entry->summary_time >= seconds;
}

static bool is_due(const struct jm_courier *courier, const struct entry *entry)
{
    double seconds = fmin(EVENTS_SECONDS, 2 * courier->daemon->period_seconds) * 0.9;
    return !entry->open || wants_summary(courier, entry) ||
           (!entry->open->pushed && courier->round_time - entry->events_time >= seconds);
}

/* Returns the bytes that it took. */
static size_t add_item(struct jm_courier *courier, struct entry *entry)
{
    struct jm_round_item *item = JM_ARRAY_PUSH(courier->round.items, courier->round.count);
    if (!item)
        return MAX_PROFILE_BYTES;
    *item = (struct jm_round_item){.owner = entry,
                                   .job_id = entry->job_id,
                                   .name = entry->name,
                                   .wants_summary = wants_summary(courier, entry),
                                   .is_last = !entry->open,
                                   .offset = entry->offset};
    entry->has_news = false;
    if (entry->open && item->wants_summary)
        encode(entry->open, &item->profile);
    else if (!entry->open && entry->last_profile.size > 0)
        jm_buffer_append(&item->profile, entry->last_profile.data, entry->last_profile.size);
    return item->profile.size;
}

static void settle(struct jm_courier *courier, const struct jm_round_item *item)
{
    struct entry *entry = item->owner;
    entry->offset = item->offset;
    if (item->is_last && item->is_whole && !entry->open && !entry->has_news) {
        remove_entry(courier, entry);
        return;
    }
    if (item->is_whole)
        entry->events_time = courier->round_time;
    TAILQ_REMOVE(&courier->entries, entry, link);
    TAILQ_INSERT_TAIL(&courier->entries, entry, link);
}

static void end_round(void *context, bool stored)
{
    struct jm_courier *courier = context;
    for (size_t i = 0; i < courier->round.count; i++) {
        const struct jm_round_item *item = &courier->round.items[i];
        struct entry *entry = item->owner;
        bool is_sent = stored && i < courier->round.reached;
        if (item->wants_summary && entry->summary_time != INFINITY)
            entry->summary_time = is_sent ? courier->round_time : -INFINITY;
        if (is_sent)
            settle(courier, item);
    }
    jm_note_round_free(&courier->round);
    courier->stage = IDLE;
}

static void write_round(void *courier)
{
    jm_note_round_write(&((struct jm_courier *)courier)->round);
}

static void on_round_written(void *context)
{
    struct jm_courier *courier = context;
    const struct jm_buffer *notes = &courier->round.notes;
    courier->stage = READY;
    if (notes->failed || notes->size == 0)
        end_round(courier, !notes->failed);
}

static void start_round(struct jm_courier *courier)
{
    struct jm_note_round *round = &courier->round;
    round->state_dir = courier->daemon->state_dir;
    courier->round_time = (double)jm_monotonic_ns() / 1e9;
    size_t bytes = 0;
    for (struct entry *entry = TAILQ_FIRST(&courier->entries);
         entry && round->count < ROUND_ITEMS && bytes < MAX_PROFILE_BYTES;
         entry = TAILQ_NEXT(entry, link))
        if (is_due(courier, entry))
            bytes += add_item(courier, entry);
    courier->stage = WRITING;
    if (round->count == 0 ||
        jm_queue_submit(courier->queue, write_round, on_round_written, courier) < 0)
        end_round(courier, false);
}

static void fill(void *context, struct jm_buffer *notes, size_t room)
{
    struct jm_courier *courier = context;
    if (courier->stage != READY || courier->round.notes.size > room)
        return;
    jm_buffer_append(notes, courier->round.notes.data, courier->round.notes.size);
    courier->stage = SENDING;
}

static void write_list(void *context)
{
    struct jm_courier *courier = context;
    struct jm_error err;
    courier->save_code = jm_unsent_save(courier->daemon->node_dir, &courier->list, &err);
    if (courier->save_code < 0)
        jm_log_rarely("cannot note what the root lacks: %s", err.message);
}

static void on_list_written(void *context)
{
    struct jm_courier *courier = context;
    jm_buffer_free(&courier->list);
    courier->is_saving = false;
    courier->list_changed |= courier->save_code < 0;
}

void jm_courier_save(struct jm_courier *courier)
{
    if (!courier->list_changed || courier->is_saving)
        return;
    for (struct entry *entry = TAILQ_FIRST(&courier->entries); entry;
         entry = TAILQ_NEXT(entry, link))
        jm_unsent_add(&courier->list, entry->job_id, entry->name);
    courier->list_changed = false;
    courier->is_saving = true;
    int rc = jm_queue_submit(courier->queue, write_list, on_list_written, courier);
    if (rc < 0) {
        courier->save_code = rc;
        on_list_written(courier);
    }
}

void jm_courier_tick(struct jm_courier *courier)
{
    jm_courier_save(courier);
    if (courier->stage == IDLE)
        start_round(courier);
}

/* A long list is saved only with the ticks. */
static void on_soon(void *context)
{
    struct jm_courier *courier = context;
    courier->is_hurried = false;
    if (courier->by_key.count < ROUND_ITEMS)
        jm_courier_tick(courier);
}

void jm_courier_describe(const struct jm_courier *courier, struct jm_series_set *into)
{
    jm_describe(into, "jobmeter_daemon_relayed_parts",
                "Parts and logs that are open, or of which the root lacks something",
                (double)courier->by_key.count);
    jm_describe(into, "jobmeter_daemon_relay_drops_total",
                "Times that a part or log found no room to wait for the root",
                (double)courier->dropped);
}

int jm_courier_create(struct jm_daemon *daemon, struct jm_queue *queue, struct jm_courier **out,
                      struct jm_error *err)
{
    struct jm_courier *courier = *out = calloc(1, sizeof *courier);
    if (!courier || !(courier->soon = jm_watch_timer(daemon->loop, on_soon, courier)))
        return jm_fail(err, -ENOMEM, "no memory");
    courier->daemon = daemon;
    courier->queue = queue;
    TAILQ_INIT(&courier->entries);
    int rc = jm_unsent_load(daemon->node_dir, on_log, courier, err);
    if (rc == -ENOTSUP)
        return rc;
    if (rc < 0)
        jm_log("the root may lack some summaries and events: %s", err->message);
    courier->feed =
        (struct jm_feed){.part_event = on_part, .events_posted = on_log, .context = courier};
    courier->note_feed =
        (struct jm_note_feed){.fill = fill, .filled = end_round, .context = courier};
    if (jm_views_add_feed(daemon->views, &courier->feed) < 0 ||
        jm_tree_add_note_feed(daemon->tree, &courier->note_feed) < 0)
        return jm_fail(err, -ENOMEM, "no memory");
    return 0;
}

void jm_courier_destroy(struct jm_courier *courier)
{
    if (!courier)
        return;
    jm_note_round_free(&courier->round);
    for (struct entry *entry = TAILQ_FIRST(&courier->entries), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        remove_entry(courier, entry);
    }
    jm_map_free(&courier->by_key);
    jm_watch_destroy(courier->soon);
    free(courier);
}
