#include "agent/daemon/shipping/sink_queue.h"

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
    struct jm_queued_request request;
    bool saved; /* If so, it has a body only once that has been read. */
    TAILQ_ENTRY(entry) link;
};

struct jm_sink_queue {
    struct jm_sink_queue_spec spec;
    char folder[PATH_MAX], queue_name[64];
    struct jm_queue *disk;
    struct jm_watch *save_timer;
    TAILQ_HEAD(entries, entry) entries;
    struct entry *first_unsaved; /* All that follow it are unsaved too. */
    struct entry *held;
    bool clock_is_newer; /* Its file is a newer jobmeter's. */
    struct jm_sink_queue_size size;
    size_t unsaved_bytes;
    uint64_t last_serial;
    int64_t clock_ms, saved_clock_ms;
    bool save_is_due, writing, reading, writing_clock;
};

/* A task of the disk's thread. */
struct chore {
    struct jm_sink_queue *queue;
    struct jm_queued_request request;
    int code;
    struct jm_error error;
};

static bool assign(struct jm_sink_queue *queue, struct jm_backlog_item item,
                   const struct jm_buffer *body, jm_callback *work, jm_callback *done)
{
    struct chore *chore = calloc(1, sizeof *chore);
    if (!chore)
        return false;
    chore->queue = queue;
    chore->request.item = item;
    if (body)
        jm_buffer_append(&chore->request.body, body->data, body->size);
    if (!chore->request.body.failed && jm_queue_submit(queue->disk, work, done, chore) == 0)
        return true;
    jm_buffer_free(&chore->request.body);
    free(chore);
    return false;
}

static void note_failure(const struct jm_sink_queue *queue, const struct jm_error *error)
{
    queue->spec.counts->disk_failures++;
    jm_log_rarely("%s: the queue on disk: %s", queue->spec.name, error->message);
}

static void end_chore(void *context)
{
    struct chore *chore = context;
    if (chore->code < 0)
        note_failure(chore->queue, &chore->error);
    jm_buffer_free(&chore->request.body);
    free(chore);
}

static void remove_file(void *context)
{
    struct chore *chore = context;
    chore->code = jm_backlog_remove(chore->queue->folder, chore->request.item, &chore->error);
}

static void forget(struct jm_sink_queue *queue, struct entry *entry)
{
    if (entry == queue->first_unsaved)
        queue->first_unsaved = TAILQ_NEXT(entry, link);
    TAILQ_REMOVE(&queue->entries, entry, link);
    queue->size.requests--;
    queue->size.bytes -= entry->request.item.bytes;
    queue->unsaved_bytes -= entry->saved ? 0 : entry->request.item.bytes;
    jm_buffer_free(&entry->request.body);
    free(entry);
}

static void discard(struct jm_sink_queue *queue, struct entry *entry)
{
    if (entry->saved)
        assign(queue, entry->request.item, NULL, remove_file, end_chore);
    forget(queue, entry);
}

/* Drops that one, or the next if it is held. */
static bool drop(struct jm_sink_queue *queue, struct entry *entry, enum jm_drop_reason reason)
{
    if (entry && entry == queue->held)
        entry = TAILQ_NEXT(entry, link);
    if (!entry)
        return false;
    queue->spec.counts->dropped[reason] += entry->request.item.points;
    jm_log_rarely("%s: dropping the oldest samples, as %s", queue->spec.name,
                  reason == JM_DROP_DISK ? "the disk does not take them" : "the queue is full");
    discard(queue, entry);
    return true;
}

static void keep_within_bounds(struct jm_sink_queue *queue)
{
    while (queue->size.bytes > queue->spec.max_bytes || queue->size.requests > REQUESTS_MAX)
        if (!drop(queue, TAILQ_FIRST(&queue->entries), JM_DROP_QUEUE_FULL))
            break;
    while (queue->unsaved_bytes > UNSAVED_BYTES_MAX)
        if (!drop(queue, queue->first_unsaved, JM_DROP_DISK))
            break;
}

static void write_file(void *context)
{
    struct chore *chore = context;
    chore->code = jm_backlog_write(chore->queue->folder, chore->request.item, &chore->request.body,
                                   &chore->error);
}

static void on_written(void *context)
{
    struct chore *chore = context;
    struct jm_sink_queue *queue = chore->queue;
    struct entry *entry = queue->first_unsaved;
    bool written = chore->code == 0;
    queue->writing = false;
    if (written && entry && entry->request.item.serial == chore->request.item.serial) {
        entry->saved = true;
        queue->unsaved_bytes -= entry->request.item.bytes;
        queue->first_unsaved = TAILQ_NEXT(entry, link);
        if (entry != queue->held && entry != TAILQ_FIRST(&queue->entries))
            jm_buffer_free(&entry->request.body);
    } else if (written) {
        assign(queue, chore->request.item, NULL, remove_file, end_chore);
    }
    end_chore(chore);
    if (written)
        jm_sink_queue_save(queue);
}

void jm_sink_queue_save(struct jm_sink_queue *queue)
{
    const struct entry *entry = queue->first_unsaved;
    if (entry && !queue->writing)
        queue->writing =
            assign(queue, entry->request.item, &entry->request.body, write_file, on_written);
}

static void on_save_timer(void *context)
{
    struct jm_sink_queue *queue = context;
    queue->save_is_due = false;
    jm_sink_queue_save(queue);
}

static struct entry *append(struct jm_sink_queue *queue, struct jm_backlog_item item)
{
    struct entry *entry = calloc(1, sizeof *entry);
    if (!entry)
        return NULL;
    entry->request.item = item;
    TAILQ_INSERT_TAIL(&queue->entries, entry, link);
    queue->size.requests++;
    queue->size.bytes += item.bytes;
    queue->last_serial = item.serial;
    return entry;
}

void jm_sink_queue_add(struct jm_sink_queue *queue, struct jm_packed *packed)
{
    for (size_t i = 0; i < packed->count; i++) {
        struct jm_packed_request *request = &packed->requests[i];
        struct jm_backlog_item item = {queue->last_serial + 1, request->points,
                                       request->body.size + FILE_HEAD_BYTES, request->time_ms};
        struct entry *entry = append(queue, item);
        if (!entry) {
            queue->spec.counts->dropped[JM_DROP_OVERLOAD] += item.points;
            continue;
        }
        entry->request.body = request->body;
        request->body = (struct jm_buffer){0};
        queue->unsaved_bytes += item.bytes;
        if (!queue->first_unsaved)
            queue->first_unsaved = entry;
    }
    keep_within_bounds(queue);
    if (queue->first_unsaved && !queue->save_is_due) {
        queue->save_is_due = true;
        jm_timer_set(queue->save_timer, SAVE_DELAY_NS);
    }
    queue->spec.ready(queue->spec.context);
}

static void read_file(void *context)
{
    struct chore *chore = context;
    chore->code = jm_backlog_read(chore->queue->folder, &chore->request.item, &chore->request.body,
                                  &chore->error);
    if (chore->code == 0 && chore->request.body.size == 0)
        chore->code = jm_fail(&chore->error, -EBADMSG, "a request is empty");
}

static void take_reading(struct jm_sink_queue *queue, struct entry *entry, struct chore *chore)
{
    if (chore->code == 0) {
        entry->request = chore->request;
        chore->request.body = (struct jm_buffer){0};
        return;
    }
    queue->spec.counts->dropped[JM_DROP_DISK] += entry->request.item.points;
    if (chore->code == -EPROTONOSUPPORT)
        forget(queue, entry);
    else
        discard(queue, entry);
}

static void on_read(void *context)
{
    struct chore *chore = context;
    struct jm_sink_queue *queue = chore->queue;
    struct entry *entry = TAILQ_FIRST(&queue->entries);
    while (entry && entry->request.item.serial < chore->request.item.serial)
        entry = TAILQ_NEXT(entry, link);
    /* What the process is short of for now is no fault of the file's. */
    bool passing = chore->code == -ENOMEM || chore->code == -EMFILE || chore->code == -ENFILE;
    if (!passing && entry && entry->request.item.serial == chore->request.item.serial)
        take_reading(queue, entry, chore);
    end_chore(chore);
    queue->reading = false;
    if (!passing)
        queue->spec.ready(queue->spec.context);
}

const struct jm_queued_request *jm_sink_queue_hold(struct jm_sink_queue *queue, size_t place)
{
    struct entry *entry = TAILQ_FIRST(&queue->entries);
    for (; entry && TAILQ_NEXT(entry, link) && place > 0; place--)
        entry = TAILQ_NEXT(entry, link);
    if (!entry)
        return NULL;
    if (!entry->saved || entry->request.body.size > 0)
        return &(queue->held = entry)->request;
    if (!queue->reading)
        queue->reading = assign(queue, entry->request.item, NULL, read_file, on_read);
    return NULL;
}

void jm_sink_queue_release(struct jm_sink_queue *queue)
{
    queue->held = NULL;
}

void jm_sink_queue_remove_held(struct jm_sink_queue *queue)
{
    discard(queue, queue->held);
    queue->held = NULL;
}

struct jm_sink_queue_size jm_sink_queue_size(const struct jm_sink_queue *queue)
{
    return queue->size;
}

static void write_clock(void *context)
{
    struct chore *chore = context;
    chore->code =
        jm_backlog_write_clock(chore->queue->folder, chore->request.item.time_ms, &chore->error);
}

static void on_clock_written(void *context);

static void save_clock(struct jm_sink_queue *queue)
{
    if (queue->clock_is_newer || queue->writing_clock || queue->saved_clock_ms == queue->clock_ms)
        return;
    struct jm_backlog_item item = {.time_ms = queue->saved_clock_ms = queue->clock_ms};
    queue->writing_clock = assign(queue, item, NULL, write_clock, on_clock_written);
}

static void on_clock_written(void *context)
{
    struct jm_sink_queue *queue = ((struct chore *)context)->queue;
    end_chore(context);
    queue->writing_clock = false;
    save_clock(queue);
}

int64_t jm_sink_queue_stamp(struct jm_sink_queue *queue, int64_t wall_ms, int64_t gap_ms)
{
    if (queue->clock_ms - wall_ms > 60000)
        jm_log_rarely("%s: the clock is %.0f s behind the time in %s/clock, so samples bear that",
                      queue->spec.name, (double)(queue->clock_ms - wall_ms) / 1e3, queue->folder);
    queue->clock_ms = wall_ms > queue->clock_ms + gap_ms ? wall_ms : queue->clock_ms + gap_ms;
    save_clock(queue);
    return queue->clock_ms;
}

static int take_up(struct jm_sink_queue *queue)
{
    struct jm_error error;
    struct jm_backlog_item *items;
    size_t count;
    int clock_rc = jm_backlog_read_clock(queue->folder, &queue->clock_ms, &error);
    queue->clock_is_newer = clock_rc == -EPROTONOSUPPORT;
    if (clock_rc < 0)
        note_failure(queue, &error);
    if (jm_backlog_list(queue->folder, &items, &count, &error) < 0)
        note_failure(queue, &error);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < count; i++) {
        struct entry *entry = append(queue, items[i]);
        if (entry)
            entry->saved = true;
        else
            rc = -ENOMEM;
    }
    free(items);
    keep_within_bounds(queue);
    return rc;
}

int jm_sink_queue_create(const struct jm_sink_queue_spec *spec, struct jm_sink_queue **out)
{
    struct jm_sink_queue *queue = *out = calloc(1, sizeof *queue);
    if (!queue)
        return -ENOMEM;
    queue->spec = *spec;
    TAILQ_INIT(&queue->entries);
    snprintf(queue->queue_name, sizeof queue->queue_name, "%s-disk", spec->name);
    if (jm_path(queue->folder, PATH_MAX, "%s/sinks/%s", spec->node_dir, spec->name) < 0 ||
        jm_queue_create(spec->loop, queue->queue_name, CHORES_MAX, &queue->disk) < 0 ||
        !(queue->save_timer = jm_watch_timer(spec->loop, on_save_timer, queue)))
        return -ENOMEM;
    return take_up(queue);
}

bool jm_sink_queue_destroy(struct jm_sink_queue *queue)
{
    if (!queue)
        return true;
    if (!jm_queue_destroy(queue->disk))
        return false;
    for (struct entry *entry = TAILQ_FIRST(&queue->entries), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        jm_buffer_free(&entry->request.body);
        free(entry);
    }
    jm_watch_destroy(queue->save_timer);
    free(queue);
    return true;
}
