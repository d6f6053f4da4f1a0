#include "agent/daemon/shipping/outbox.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/file.h"
#include "loop/log.h"
#include "loop/queue.h"

#define REQUESTS_MAX 50000
#define UNSAVED_BYTES_MAX (32 << 20)
/* A receiver that is well has taken a request by then, and the disk is spared. */
#define SAVE_DELAY_NS (500 * JM_NS_PER_MS)
/* Each may have a removal waiting, beside a write, a read and the clock. */
#define CHORES_MAX (REQUESTS_MAX + 8)
#define FILE_HEAD_BYTES 44

struct entry {
    struct jm_outgoing request;
    bool saved; /* If so, it has a body only once that has been read. */
    TAILQ_ENTRY(entry) link;
};

struct jm_outbox {
    struct jm_outbox_spec spec;
    char folder[PATH_MAX], queue_name[64];
    struct jm_queue *disk;
    struct jm_watch *save_timer;
    TAILQ_HEAD(entries, entry) entries;
    struct entry *first_unsaved; /* All that follow it are unsaved too. */
    struct entry *held;
    struct jm_outbox_size size;
    size_t unsaved_bytes;
    uint64_t last_serial;
    int64_t clock_ms, saved_clock_ms;
    bool save_is_due, writing, reading, writing_clock;
};

/* A task of the disk's thread. */
struct chore {
    struct jm_outbox *outbox;
    struct jm_outgoing request;
    int code;
    struct jm_error error;
};

static bool assign(struct jm_outbox *outbox, struct jm_backlog_item item,
                   const struct jm_buffer *body, jm_callback *work, jm_callback *done)
{
    struct chore *chore = calloc(1, sizeof *chore);
    if (!chore)
        return false;
    chore->outbox = outbox;
    chore->request.item = item;
    if (body)
        jm_buffer_append(&chore->request.body, body->data, body->size);
    if (!chore->request.body.failed && jm_queue_submit(outbox->disk, work, done, chore) == 0)
        return true;
    jm_buffer_free(&chore->request.body);
    free(chore);
    return false;
}

static void note_failure(const struct jm_outbox *outbox, const struct jm_error *error)
{
    outbox->spec.counts->disk_failures++;
    jm_log_rarely("%s: the queue on disk: %s", outbox->spec.name, error->message);
}

static void end_chore(void *context)
{
    struct chore *chore = context;
    if (chore->code < 0)
        note_failure(chore->outbox, &chore->error);
    jm_buffer_free(&chore->request.body);
    free(chore);
}

static void remove_file(void *context)
{
    struct chore *chore = context;
    chore->code = jm_backlog_remove(chore->outbox->folder, chore->request.item, &chore->error);
}

static void forget(struct jm_outbox *outbox, struct entry *entry)
{
    if (entry == outbox->first_unsaved)
        outbox->first_unsaved = TAILQ_NEXT(entry, link);
    TAILQ_REMOVE(&outbox->entries, entry, link);
    outbox->size.requests--;
    outbox->size.bytes -= entry->request.item.bytes;
    outbox->unsaved_bytes -= entry->saved ? 0 : entry->request.item.bytes;
    jm_buffer_free(&entry->request.body);
    free(entry);
}

static void discard(struct jm_outbox *outbox, struct entry *entry)
{
    if (entry->saved)
        assign(outbox, entry->request.item, NULL, remove_file, end_chore);
    forget(outbox, entry);
}

/* Drops that one, or the next if it is held. */
static bool drop(struct jm_outbox *outbox, struct entry *entry, enum jm_drop_reason reason)
{
    if (entry && entry == outbox->held)
        entry = TAILQ_NEXT(entry, link);
    if (!entry)
        return false;
    outbox->spec.counts->dropped[reason] += entry->request.item.points;
    jm_log_rarely("%s: dropping the oldest samples, as %s", outbox->spec.name,
                  reason == JM_DROP_DISK ? "the disk does not take them" : "the queue is full");
    discard(outbox, entry);
    return true;
}

static void keep_within_bounds(struct jm_outbox *outbox)
{
    while (outbox->size.bytes > outbox->spec.max_bytes || outbox->size.requests > REQUESTS_MAX)
        if (!drop(outbox, TAILQ_FIRST(&outbox->entries), JM_DROP_QUEUE_FULL))
            break;
    while (outbox->unsaved_bytes > UNSAVED_BYTES_MAX)
        if (!drop(outbox, outbox->first_unsaved, JM_DROP_DISK))
            break;
}

static void write_file(void *context)
{
    struct chore *chore = context;
    chore->code = jm_backlog_write(chore->outbox->folder, chore->request.item, &chore->request.body,
                                   &chore->error);
}

static void on_written(void *context)
{
    struct chore *chore = context;
    struct jm_outbox *outbox = chore->outbox;
    struct entry *entry = outbox->first_unsaved;
    bool written = chore->code == 0;
    outbox->writing = false;
    if (written && entry && entry->request.item.serial == chore->request.item.serial) {
        entry->saved = true;
        outbox->unsaved_bytes -= entry->request.item.bytes;
        outbox->first_unsaved = TAILQ_NEXT(entry, link);
        if (entry != outbox->held && entry != TAILQ_FIRST(&outbox->entries))
            jm_buffer_free(&entry->request.body);
    } else if (written) {
        assign(outbox, chore->request.item, NULL, remove_file, end_chore);
    }
    end_chore(chore);
    if (written)
        jm_outbox_save(outbox);
}

void jm_outbox_save(struct jm_outbox *outbox)
{
    const struct entry *entry = outbox->first_unsaved;
    if (entry && !outbox->writing)
        outbox->writing =
            assign(outbox, entry->request.item, &entry->request.body, write_file, on_written);
}

static void on_save_timer(void *context)
{
    struct jm_outbox *outbox = context;
    outbox->save_is_due = false;
    jm_outbox_save(outbox);
}

static struct entry *append(struct jm_outbox *outbox, struct jm_backlog_item item)
{
    struct entry *entry = calloc(1, sizeof *entry);
    if (!entry)
        return NULL;
    entry->request.item = item;
    TAILQ_INSERT_TAIL(&outbox->entries, entry, link);
    outbox->size.requests++;
    outbox->size.bytes += item.bytes;
    outbox->last_serial = item.serial;
    return entry;
}

void jm_outbox_add(struct jm_outbox *outbox, struct jm_packed *packed)
{
    for (size_t i = 0; i < packed->count; i++) {
        struct jm_packed_request *request = &packed->requests[i];
        struct jm_backlog_item item = {outbox->last_serial + 1, request->points,
                                       request->body.size + FILE_HEAD_BYTES, request->time_ms};
        struct entry *entry = append(outbox, item);
        if (!entry) {
            outbox->spec.counts->dropped[JM_DROP_OVERLOAD] += item.points;
            continue;
        }
        entry->request.body = request->body;
        request->body = (struct jm_buffer){0};
        outbox->unsaved_bytes += item.bytes;
        if (!outbox->first_unsaved)
            outbox->first_unsaved = entry;
    }
    keep_within_bounds(outbox);
    if (outbox->first_unsaved && !outbox->save_is_due) {
        outbox->save_is_due = true;
        jm_timer_set(outbox->save_timer, SAVE_DELAY_NS);
    }
    outbox->spec.ready(outbox->spec.context);
}

static void read_file(void *context)
{
    struct chore *chore = context;
    chore->code = jm_backlog_read(chore->outbox->folder, &chore->request.item, &chore->request.body,
                                  &chore->error);
    if (chore->code == 0 && chore->request.body.size == 0)
        chore->code = jm_fail(&chore->error, -EBADMSG, "a request is empty");
}

static void take_reading(struct jm_outbox *outbox, struct entry *entry, struct chore *chore)
{
    if (chore->code == 0) {
        entry->request = chore->request;
        chore->request.body = (struct jm_buffer){0};
        return;
    }
    outbox->spec.counts->dropped[JM_DROP_DISK] += entry->request.item.points;
    if (chore->code == -EPROTONOSUPPORT)
        forget(outbox, entry);
    else
        discard(outbox, entry);
}

static void on_read(void *context)
{
    struct chore *chore = context;
    struct jm_outbox *outbox = chore->outbox;
    struct entry *entry = TAILQ_FIRST(&outbox->entries);
    while (entry && entry->request.item.serial < chore->request.item.serial)
        entry = TAILQ_NEXT(entry, link);
    /* What the process is short of for now is no fault of the file's. */
    bool passing = chore->code == -ENOMEM || chore->code == -EMFILE || chore->code == -ENFILE;
    if (!passing && entry && entry->request.item.serial == chore->request.item.serial)
        take_reading(outbox, entry, chore);
    end_chore(chore);
    outbox->reading = false;
    if (!passing)
        outbox->spec.ready(outbox->spec.context);
}

const struct jm_outgoing *jm_outbox_hold(struct jm_outbox *outbox, size_t place)
{
    struct entry *entry = TAILQ_FIRST(&outbox->entries);
    for (; entry && TAILQ_NEXT(entry, link) && place > 0; place--)
        entry = TAILQ_NEXT(entry, link);
    if (!entry)
        return NULL;
    if (!entry->saved || entry->request.body.size > 0)
        return &(outbox->held = entry)->request;
    if (!outbox->reading)
        outbox->reading = assign(outbox, entry->request.item, NULL, read_file, on_read);
    return NULL;
}

void jm_outbox_release(struct jm_outbox *outbox)
{
    outbox->held = NULL;
}

void jm_outbox_remove_held(struct jm_outbox *outbox)
{
    discard(outbox, outbox->held);
    outbox->held = NULL;
}

struct jm_outbox_size jm_outbox_size(const struct jm_outbox *outbox)
{
    return outbox->size;
}

static void write_clock(void *context)
{
    struct chore *chore = context;
    chore->code =
        jm_backlog_write_clock(chore->outbox->folder, chore->request.item.time_ms, &chore->error);
}

static void on_clock_written(void *context);

static void save_clock(struct jm_outbox *outbox)
{
    if (outbox->writing_clock || outbox->saved_clock_ms == outbox->clock_ms)
        return;
    struct jm_backlog_item item = {.time_ms = outbox->saved_clock_ms = outbox->clock_ms};
    outbox->writing_clock = assign(outbox, item, NULL, write_clock, on_clock_written);
}

static void on_clock_written(void *context)
{
    struct jm_outbox *outbox = ((struct chore *)context)->outbox;
    end_chore(context);
    outbox->writing_clock = false;
    save_clock(outbox);
}

int64_t jm_outbox_stamp(struct jm_outbox *outbox, int64_t wall_ms, int64_t gap_ms)
{
    if (outbox->clock_ms - wall_ms > 60000)
        jm_log_rarely("%s: the clock is %.0f s behind the time in %s/clock, so samples bear that",
                      outbox->spec.name, (double)(outbox->clock_ms - wall_ms) / 1e3,
                      outbox->folder);
    outbox->clock_ms = wall_ms > outbox->clock_ms + gap_ms ? wall_ms : outbox->clock_ms + gap_ms;
    save_clock(outbox);
    return outbox->clock_ms;
}

static int take_up(struct jm_outbox *outbox)
{
    struct jm_error error;
    struct jm_backlog_item *items;
    size_t count;
    if (jm_backlog_read_clock(outbox->folder, &outbox->clock_ms, &error) < 0)
        note_failure(outbox, &error);
    if (jm_backlog_list(outbox->folder, &items, &count, &error) < 0)
        note_failure(outbox, &error);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < count; i++) {
        struct entry *entry = append(outbox, items[i]);
        if (entry)
            entry->saved = true;
        else
            rc = -ENOMEM;
    }
    free(items);
    keep_within_bounds(outbox);
    return rc;
}

int jm_outbox_create(const struct jm_outbox_spec *spec, struct jm_outbox **out)
{
    struct jm_outbox *outbox = *out = calloc(1, sizeof *outbox);
    if (!outbox)
        return -ENOMEM;
    outbox->spec = *spec;
    TAILQ_INIT(&outbox->entries);
    snprintf(outbox->queue_name, sizeof outbox->queue_name, "%s-disk", spec->name);
    if (jm_path(outbox->folder, PATH_MAX, "%s/sinks/%s", spec->node_dir, spec->name) < 0 ||
        jm_queue_create(spec->loop, outbox->queue_name, CHORES_MAX, &outbox->disk) < 0 ||
        !(outbox->save_timer = jm_watch_timer(spec->loop, on_save_timer, outbox)))
        return -ENOMEM;
    return take_up(outbox);
}

bool jm_outbox_destroy(struct jm_outbox *outbox)
{
    if (!outbox)
        return true;
    if (!jm_queue_destroy(outbox->disk))
        return false;
    for (struct entry *entry = TAILQ_FIRST(&outbox->entries), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        jm_buffer_free(&entry->request.body);
        free(entry);
    }
    jm_watch_destroy(outbox->save_timer);
    free(outbox);
    return true;
}
