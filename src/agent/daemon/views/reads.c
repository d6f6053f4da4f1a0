/* Tasks that read the archive. Each waits until what memory holds of its job has been saved. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "agent/daemon/views/labels.h"
#include "agent/daemon/views/ledgers.h"
#include "agent/daemon/views/saver.h"
#include "base/array.h"
#include "base/text.h"
#include "formats/profile_file.h"
#include "store/archive.h"
#include "store/job_ledger.h"

#define PATIENCE_NS (5 * JM_NS_PER_SECOND)
#define MAX_WAITING_BYTES ((size_t)64 << 20)

struct copy {
    char *name;
    struct jm_buffer profile;
    bool saved_elsewhere;
};

struct read {
    struct jm_job_reading reading; /* First, so that its address is this one's. */
    struct jm_views *views;
    struct jm_archive_task task;
    char *job_id, *dropped_labels;
    struct jm_watch *timer;
    size_t bytes;
    bool is_root;
    struct copy *copies;
    size_t copy_count;
};

static void destroy(struct read *read)
{
    read->views->read_count--;
    read->views->read_bytes -= read->bytes;
    for (size_t i = 0; i < read->copy_count; i++) {
        free(read->copies[i].name);
        jm_buffer_free(&read->copies[i].profile);
    }
    free(read->copies);
    jm_watch_destroy(read->timer);
    free(read->job_id);
    free(read->dropped_labels);
    free(read);
}

/* A `run` saves its end before the daemon can have seen it. */
static bool has_ended_in_archive(const struct read *read, const char *part)
{
    struct jm_profile profile;
    jm_profile_init(&profile);
    bool ended =
        jm_archive_load(read->reading.state_dir, read->job_id, part, &profile, NULL) == 0 &&
        profile.run_count > 0 && jm_profile_state(&profile, 0, NULL) == JM_PART_ENDED;
    jm_profile_free(&profile);
    return ended;
}

static void work(void *context)
{
    struct read *read = context;
    struct jm_live_part *parts = calloc(read->copy_count + 1, sizeof *parts);
    size_t count = 0;
    for (size_t i = 0; parts && i < read->copy_count; i++) {
        const struct copy *copy = &read->copies[i];
        if (copy->saved_elsewhere && has_ended_in_archive(read, copy->name))
            continue;
        struct jm_live_part *part = &parts[count];
        part->name = copy->name;
        jm_profile_init(&part->profile);
        if (jm_profile_decode(copy->profile.data, copy->profile.size, &part->profile, NULL) == 0)
            count++;
        else
            jm_profile_free(&part->profile);
    }
    struct jm_report_source source = {.state_dir = read->reading.state_dir,
                                      .job_id = read->job_id,
                                      .live_parts = parts,
                                      .live_part_count = count};
    read->reading.report = &source;
    read->task.work(read->task.context, &read->reading);
    read->reading.report = NULL;
    for (size_t i = 0; i < count; i++)
        jm_profile_free(&parts[i].profile);
    free(parts);
}

static void on_done(void *context)
{
    struct read *read = context;
    struct jm_archive_task task = read->task;
    destroy(read);
    task.done(task.context);
}

static void on_late(void *context)
{
    const struct read *read = context;
    if (read->task.late)
        read->task.late(read->task.context);
}

static void on_saved(void *context, struct jm_save_batch *batch)
{
    struct read *read = context;
    for (size_t i = 0; i < batch->count; i++) {
        struct jm_save *save = &batch->saves[i];
        char *name = save->profile.size ? strdup(save->part->name) : NULL;
        struct copy *copy = name ? JM_ARRAY_PUSH(read->copies, read->copy_count) : NULL;
        if (!copy) {
            free(name);
            continue;
        }
        *copy = (struct copy){name, save->profile, save->part->saved_elsewhere};
        save->profile = (struct jm_buffer){0};
    }
    /* The queue has room for every read, so only its thread can have failed to start. */
    if (jm_queue_submit(read->views->reads, work, on_done, read) < 0) {
        work(read);
        on_done(read);
    }
}

static int start(struct read *read)
{
    struct jm_views *views = read->views;
    const char *id = read->job_id;
    struct jm_viewed_job *job = id ? jm_table_find(views, id) : NULL;
    bool own_traces = !id || strcmp(id, JM_MAIN_VIEW) == 0 || strcmp(id, JM_NODE_TRACE) == 0;
    if (!own_traces && (!job || TAILQ_EMPTY(&job->parts)))
        return jm_queue_submit(views->reads, work, on_done, read);
    ssize_t bytes = jm_saver_catch_up(views, job, own_traces, on_saved, read);
    if (bytes < 0)
        return (int)bytes;
    views->read_bytes += read->bytes = (size_t)bytes;
    return 0;
}

int jm_views_read(struct jm_views *views, const struct jm_archive_task *task)
{
    if (views->read_count >= JM_MAX_READS || views->read_bytes > MAX_WAITING_BYTES)
        return -EBUSY;
    struct read *read = calloc(1, sizeof *read);
    if (!read)
        return -ENOMEM;
    views->read_count++;
    read->views = views;
    read->task = *task;
    read->is_root = views->is_root;
    read->timer = jm_watch_timer(views->daemon->loop, on_late, read);
    int rc = read->timer ? jm_set_text(&read->job_id, task->job_id) : -ENOMEM;
    if (rc == 0)
        rc = jm_set_text(&read->dropped_labels, views->dropped_labels);
    read->reading = (struct jm_job_reading){.state_dir = views->daemon->state_dir,
                                            .job_id = read->job_id,
                                            .node_dir = views->daemon->node_dir};
    if (rc < 0 || (rc = start(read)) < 0) {
        destroy(read);
        return rc;
    }
    jm_timer_set(read->timer, PATIENCE_NS);
    return 0;
}

struct summing {
    const struct jm_report_source *source;
    /* A root sums as it does in memory, or a sum would fall once the job got there. Else NULL. */
    const struct jm_daemon *root;
    struct jm_series_set sum;
};

static const struct jm_profile *stand_in(void *context, const char *part)
{
    return jm_report_source_stand_in(((struct summing *)context)->source, part);
}

static int add_archived(void *context, const char *part, const struct jm_profile *profile)
{
    struct summing *summing = context;
    if (stand_in(summing, part) || (summing->root && jm_is_members_part(summing->root, profile)))
        return 0;
    return jm_add_stored_part(part, profile, &summing->sum);
}

static int sum_job(struct summing *summing, struct jm_error *err)
{
    const struct jm_report_source *source = summing->source;
    struct jm_archive_visitor visitor = {.part = add_archived,
                                         .stand_in = stand_in,
                                         .context = summing,
                                         .keeps_merged_whole = summing->root != NULL};
    int rc = jm_archive_read(source->state_dir, source->job_id, NULL, &visitor, err);
    for (size_t i = 0; i < source->live_part_count && rc != -ENOMEM; i++)
        rc = jm_add_stored_part(source->live_parts[i].name, &source->live_parts[i].profile,
                                &summing->sum);
    struct jm_job_ledger *ledger = NULL;
    if (rc == 0 && (rc = jm_job_ledger_create(source->state_dir, source->job_id, &ledger)) == 0 &&
        jm_add_goodput_series(ledger, &summing->sum) == -ENOMEM)
        rc = -ENOMEM;
    jm_job_ledger_destroy(ledger);
    return rc;
}

int jm_job_reading_add_series(const struct jm_job_reading *reading, struct jm_series_set *into,
                              struct jm_error *err)
{
    const struct read *read = (const struct read *)reading;
    const char *labels = read->dropped_labels;
    struct summing summing = {.source = reading->report,
                              .root = read->is_root ? read->views->daemon : NULL};
    int rc = sum_job(&summing, err);
    if (rc == 0)
        rc = labels ? jm_merge_without_labels(into, &summing.sum, labels)
                    : jm_series_set_merge(into, &summing.sum);
    jm_series_set_free(&summing.sum);
    return rc == -ENOMEM ? jm_fail(err, rc, "no memory for the job's series") : rc;
}
