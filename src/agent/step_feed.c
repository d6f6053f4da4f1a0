#include "agent/step_feed.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"
#include "formats/source_note.h"

#define ZONE_STEP_SECONDS 900.0
#define WIDEST_ZONE_SECONDS (26 * 3600.0)
/* A date may be rounded, or come from another node's clock. */
#define DOUBT_SECONDS 60.0

struct jm_step_file {
    struct jm_step_feed *feed;
    struct jm_log_reader *reader;
    uint64_t
        kin; /* Equal for the folders of one run's restarts, such as version_0 and version_1. */
    bool has_stepped;
};

static uint64_t kin_of(const char *path)
{
    uint64_t hash = 0;
    for (const char *end = jm_base_name(path); path < end; path++)
        if (!isdigit((unsigned char)*path))
            hash = jm_hash(path, 1, hash);
    return hash;
}

/* Of files that are written side by side, as by several ranks, only the first counts. One that
 * starts after it is a restart, and takes over. */
static bool leads(struct jm_step_file *file, const struct jm_event *event)
{
    struct jm_step_feed *feed = file->feed;
    bool is_first_step = event->kind == JM_EVENT_STEP && !file->has_stepped;
    file->has_stepped |= is_first_step;
    if (!feed->has_many_files ||
        (is_first_step &&
         (!feed->leader || (file->kin == feed->leader->kin && event->time > feed->last_time))))
        feed->leader = file;
    return feed->leader == file;
}

static bool is_in_attempt(const struct jm_step_feed *feed, double time)
{
    return time >= feed->start_time - DOUBT_SECONDS && time <= feed->arrival_time + DOUBT_SECONDS;
}

/* Puts a log's date on the attempt's clock. NAN for an entry of an earlier attempt. */
static double attempt_time(struct jm_step_feed *feed, double time)
{
    if (!is_in_attempt(feed, time + feed->zone_seconds)) {
        /* A log's dates may be in any time zone, and not say which. */
        double zone = ZONE_STEP_SECONDS * round((feed->arrival_time - time) / ZONE_STEP_SECONDS);
        if (fabs(zone) > WIDEST_ZONE_SECONDS || !is_in_attempt(feed, time + zone))
            return feed->had_content && time < feed->start_time ? NAN : feed->arrival_time;
        feed->zone_seconds = zone;
    }
    return fmin(fmax(time + feed->zone_seconds, feed->start_time), feed->arrival_time);
}

static int take_event(void *context, const struct jm_event *event)
{
    struct jm_step_file *file = context;
    struct jm_step_feed *feed = file->feed;
    if (!leads(file, event))
        return 0;
    struct jm_event dated = *event;
    feed->last_time = fmax(feed->last_time, event->time);
    if (!isnan(event->time) && isnan(dated.time = attempt_time(feed, event->time)))
        return 0;
    feed->steps += event->kind == JM_EVENT_STEP;
    char line[JM_ENTRY_MAX_BYTES];
    size_t size = jm_entry_write(&dated, line);
    if (size)
        jm_event_log_add(feed->log, line, size, event->job_name);
    return 0;
}

static void note_facts(struct jm_step_feed *feed)
{
    if (feed->steps == 0)
        return;
    struct jm_log_facts facts = jm_log_reader_facts(feed->leader->reader);
    char line[JM_ENTRY_MAX_BYTES];
    size_t size = jm_source_note_write(&facts, line);
    uint64_t hash = jm_hash(line, size, 0);
    if (hash != feed->note_hash && jm_event_log_add(feed->log, line, size, NULL) == 0)
        feed->note_hash = hash;
}

static int open_file(struct jm_step_feed *feed, const struct jm_tail_piece *piece)
{
    struct jm_step_file *file = calloc(1, sizeof *file);
    while (file && feed->file_count <= piece->file && JM_ARRAY_PUSH(feed->files, feed->file_count))
        continue;
    struct jm_log_options options = {.pattern = feed->pattern, .sink = {take_event, file}};
    int rc = file && piece->file < feed->file_count
                 ? jm_log_reader_create(&options, &file->reader, &feed->failure)
                 : jm_fail(&feed->failure, -ENOMEM, "no memory to read it");
    if (rc < 0) {
        free(file);
        return rc;
    }
    file->feed = feed;
    file->kin = kin_of(piece->path);
    feed->files[piece->file] = file;
    return 0;
}

int jm_step_feed_take(struct jm_step_feed *feed, const struct jm_tail_piece *piece,
                      double arrival_time)
{
    feed->arrival_time = fmax(feed->arrival_time, arrival_time);
    int rc = 0;
    if (piece->file >= feed->file_count || !feed->files[piece->file])
        rc = open_file(feed, piece);
    else if (piece->restarts)
        rc = jm_log_reader_next_file(feed->files[piece->file]->reader, &feed->failure);
    if (rc == 0)
        rc = jm_log_reader_feed(feed->files[piece->file]->reader, piece->bytes, piece->size,
                                feed->arrival_time, &feed->failure);
    note_facts(feed);
    return rc;
}

void jm_step_feed_finish(struct jm_step_feed *feed)
{
    for (size_t i = 0; i < feed->file_count; i++)
        if (feed->files[i])
            jm_log_reader_finish(feed->files[i]->reader,
                                 feed->failure.message[0] ? NULL : &feed->failure);
    note_facts(feed);
    for (size_t i = 0; i < feed->file_count; i++) {
        if (feed->files[i])
            jm_log_reader_destroy(feed->files[i]->reader);
        free(feed->files[i]);
    }
    free((void *)feed->files);
    feed->files = NULL;
    feed->leader = NULL;
    feed->file_count = 0;
}
