#include "agent/daemon/cluster/sender.h"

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

/* With the 2 s between a run's saves, the root has the evidence for a finding within 10 s. */
#define SUMMARY_SECONDS 6.0
#define SUMMARY_PERIODS 12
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

struct jm_note_sender {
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

static void drop_profile(struct jm_note_sender *sender, struct entry *entry)
{
    sender->kept_bytes -= entry->last_profile.size;
    jm_buffer_free(&entry->last_profile);
}

static void remove_entry(struct jm_note_sender *sender, struct entry *entry)
{
    drop_profile(sender, entry);
    jm_map_remove(&sender->by_key, entry->name, entry->key_size);
    TAILQ_REMOVE(&sender->entries, entry, link);
    sender->list_changed = true;
    free(entry);
}

/* Finds or adds it, and has it sent soon. NULL if there is no room. */
static struct entry *note_news(struct jm_note_sender *sender, const char *job_id, const char *name)
{
    size_t name_size = strlen(name) + 1, id_size = strlen(job_id) + 1;
    bool is_sendable = id_size <= JM_NOTE_JOB_ID_MAX && jm_is_relayable_name(name);
    struct entry *added = is_sendable ? calloc(1, sizeof *added + name_size + id_size) : NULL;
    if (!added)
        return NULL;
    memcpy(added->name, name, name_size);
    added->job_id = memcpy(added->name + name_size, job_id, id_size);
    added->key_size = name_size + id_size;
    struct entry *entry = jm_map_get(&sender->by_key, added->name, added->key_size);
    if (entry || sender->by_key.count >= MAX_ENTRIES ||
        jm_map_put(&sender->by_key, added->name, added->key_size, added) < 0) {
        free(added);
    } else {
        entry = added;
        TAILQ_INSERT_TAIL(&sender->entries, entry, link);
        sender->list_changed = true;
    }
    if (!entry) {
        sender->dropped++;
        jm_log_rarely("too many parts wait for the root, which will lack some summaries");
        return NULL;
    }
    entry->has_news = true;
    if (!sender->is_hurried)
        jm_timer_set(sender->soon, SOON_NS);
    sender->is_hurried = true;
    return entry;
}

static void on_log(void *sender, const char *job_id, const char *name)
{
    note_news(sender, job_id, name);
}

static void encode(const struct jm_part_spec *part, struct jm_buffer *out)
{
    if (part->source->encode(part->context, out) < 0)
        jm_buffer_free(out);
}

/* A part is over once it is released, since by then the archive has all of its events. */
static void on_part(void *context, enum jm_part_event event, const struct jm_part_spec *part)
{
    struct jm_note_sender *sender = context;
    struct entry *entry =
        event == JM_ON_PART_CHANGED ? NULL : note_news(sender, part->job_id, part->part);
    if (!entry)
        return;
    if (event == JM_ON_PART_OPENED) {
        drop_profile(sender, entry);
        entry->open = part;
        entry->summary_time = -INFINITY;
    } else if (entry->open == part && event == JM_ON_PART_RELEASED) {
        entry->open = NULL;
    } else if (entry->open == part) {
        entry->has_news = false;
        entry->summary_time = INFINITY;
        if (part->saved_elsewhere && sender->kept_bytes < MAX_PROFILE_BYTES)
            encode(part, &entry->last_profile);
        sender->kept_bytes += entry->last_profile.size;
    }
}

static bool wants_summary(const struct jm_note_sender *sender, const struct entry *entry)
{
    if (!entry->open)
        return !jm_starts_with(entry->name, JM_POSTED_PREFIX);
    double period = sender->daemon->period_seconds;
    double seconds = fmin(SUMMARY_SECONDS, SUMMARY_PERIODS * period) - period / 2;
    return entry->has_news || sender->round_time - entry->summary_time >= seconds;
}

static bool is_due(const struct jm_note_sender *sender, const struct entry *entry)
{
    double seconds = fmin(EVENTS_SECONDS, 2 * sender->daemon->period_seconds) * 0.9;
    return !entry->open || wants_summary(sender, entry) ||
           (!entry->open->pushed && sender->round_time - entry->events_time >= seconds);
}

/* Returns the bytes that it took. */
static size_t add_item(struct jm_note_sender *sender, struct entry *entry)
{
    struct jm_round_item *item = JM_ARRAY_PUSH(sender->round.items, sender->round.count);
    if (!item)
        return MAX_PROFILE_BYTES;
    *item = (struct jm_round_item){.owner = entry,
                                   .job_id = entry->job_id,
                                   .name = entry->name,
                                   .wants_summary = wants_summary(sender, entry),
                                   .is_last = !entry->open,
                                   .offset = entry->offset};
    entry->has_news = false;
    if (entry->open && item->wants_summary)
        encode(entry->open, &item->profile);
    else if (!entry->open && entry->last_profile.size > 0)
        jm_buffer_append(&item->profile, entry->last_profile.data, entry->last_profile.size);
    return item->profile.size;
}

static void settle(struct jm_note_sender *sender, const struct jm_round_item *item)
{
    struct entry *entry = item->owner;
    entry->offset = item->offset;
    if (item->is_last && item->is_whole && !entry->open && !entry->has_news) {
        remove_entry(sender, entry);
        return;
    }
    if (item->is_whole)
        entry->events_time = sender->round_time;
    TAILQ_REMOVE(&sender->entries, entry, link);
    TAILQ_INSERT_TAIL(&sender->entries, entry, link);
}

static void end_round(void *context, bool stored)
{
    struct jm_note_sender *sender = context;
    for (size_t i = 0; i < sender->round.count; i++) {
        const struct jm_round_item *item = &sender->round.items[i];
        struct entry *entry = item->owner;
        bool is_sent = stored && i < sender->round.reached;
        if (item->wants_summary && entry->summary_time != INFINITY)
            entry->summary_time = is_sent ? sender->round_time : -INFINITY;
        if (is_sent)
            settle(sender, item);
    }
    jm_note_round_free(&sender->round);
    sender->stage = IDLE;
}

static void write_round(void *sender)
{
    jm_note_round_write(&((struct jm_note_sender *)sender)->round);
}

static void on_round_written(void *context)
{
    struct jm_note_sender *sender = context;
    const struct jm_buffer *notes = &sender->round.notes;
    sender->stage = READY;
    if (notes->failed || notes->size == 0)
        end_round(sender, !notes->failed);
}

static void start_round(struct jm_note_sender *sender)
{
    struct jm_note_round *round = &sender->round;
    round->state_dir = sender->daemon->state_dir;
    sender->round_time = (double)jm_monotonic_ns() / 1e9;
    size_t bytes = 0;
    for (struct entry *entry = TAILQ_FIRST(&sender->entries);
         entry && round->count < ROUND_ITEMS && bytes < MAX_PROFILE_BYTES;
         entry = TAILQ_NEXT(entry, link))
        if (is_due(sender, entry))
            bytes += add_item(sender, entry);
    sender->stage = WRITING;
    if (round->count == 0 ||
        jm_queue_submit(sender->queue, write_round, on_round_written, sender) < 0)
        end_round(sender, false);
}

static void fill(void *context, struct jm_buffer *notes, size_t room)
{
    struct jm_note_sender *sender = context;
    if (sender->stage != READY || sender->round.notes.size > room)
        return;
    jm_buffer_append(notes, sender->round.notes.data, sender->round.notes.size);
    sender->stage = SENDING;
}

static void write_list(void *context)
{
    struct jm_note_sender *sender = context;
    struct jm_error err;
    sender->save_code = jm_unsent_save(sender->daemon->node_dir, &sender->list, &err);
    if (sender->save_code < 0)
        jm_log_rarely("cannot note what the root lacks: %s", err.message);
}

static void on_list_written(void *context)
{
    struct jm_note_sender *sender = context;
    jm_buffer_free(&sender->list);
    sender->is_saving = false;
    sender->list_changed |= sender->save_code < 0;
}

void jm_note_sender_save(struct jm_note_sender *sender)
{
    if (!sender->list_changed || sender->is_saving)
        return;
    for (struct entry *entry = TAILQ_FIRST(&sender->entries); entry;
         entry = TAILQ_NEXT(entry, link))
        jm_unsent_add(&sender->list, entry->job_id, entry->name);
    sender->list_changed = false;
    sender->is_saving = true;
    int rc = jm_queue_submit(sender->queue, write_list, on_list_written, sender);
    if (rc < 0) {
        sender->save_code = rc;
        on_list_written(sender);
    }
}

void jm_note_sender_tick(struct jm_note_sender *sender)
{
    jm_note_sender_save(sender);
    if (sender->stage == IDLE)
        start_round(sender);
}

bool jm_note_sender_owes(const struct jm_note_sender *sender)
{
    const struct entry *entry = TAILQ_FIRST(&sender->entries);
    while (entry && entry->open && entry->summary_time != INFINITY)
        entry = TAILQ_NEXT(entry, link);
    return entry != NULL;
}

/* A long list is saved only with the ticks. */
static void on_soon(void *context)
{
    struct jm_note_sender *sender = context;
    sender->is_hurried = false;
    if (sender->by_key.count < ROUND_ITEMS)
        jm_note_sender_tick(sender);
}

void jm_note_sender_describe(const struct jm_note_sender *sender, struct jm_series_set *into)
{
    jm_describe(into, "jobmeter_daemon_relayed_parts",
                "Parts and logs that are open, or of which the root lacks something",
                (double)sender->by_key.count);
    jm_describe(into, "jobmeter_daemon_relay_drops_total",
                "Times that a part or log found no room to wait for the root",
                (double)sender->dropped);
}

int jm_note_sender_create(struct jm_daemon *daemon, struct jm_queue *queue,
                          struct jm_note_sender **out, struct jm_error *err)
{
    struct jm_note_sender *sender = *out = calloc(1, sizeof *sender);
    if (!sender || !(sender->soon = jm_watch_timer(daemon->loop, on_soon, sender)))
        return jm_fail(err, -ENOMEM, "no memory");
    sender->daemon = daemon;
    sender->queue = queue;
    TAILQ_INIT(&sender->entries);
    int rc = jm_unsent_load(daemon->node_dir, on_log, sender, err);
    if (rc == -ENOTSUP)
        return rc;
    if (rc < 0)
        jm_log("the root may lack some summaries and events: %s", err->message);
    sender->feed =
        (struct jm_feed){.part_event = on_part, .events_posted = on_log, .context = sender};
    sender->note_feed = (struct jm_note_feed){.fill = fill, .filled = end_round, .context = sender};
    if (jm_views_add_feed(daemon->views, &sender->feed) < 0 ||
        jm_tree_add_note_feed(daemon->tree, &sender->note_feed) < 0)
        return jm_fail(err, -ENOMEM, "no memory");
    return 0;
}

void jm_note_sender_destroy(struct jm_note_sender *sender)
{
    if (!sender)
        return;
    jm_note_round_free(&sender->round);
    for (struct entry *entry = TAILQ_FIRST(&sender->entries), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        remove_entry(sender, entry);
    }
    jm_map_free(&sender->by_key);
    jm_watch_destroy(sender->soon);
    free(sender);
}
