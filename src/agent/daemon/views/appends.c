/* Events that come through the daemon, on their way to the archive. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "agent/daemon/views/ledgers.h"
#include "base/text.h"
#include "loop/log.h"
#include "store/event_append.h"

#define MAX_WAITING_BYTES ((size_t)64 << 20)

struct append {
    struct jm_views *views;
    struct jm_viewed_job *job;
    struct jm_part *part; /* NULL if the lines were posted. */
    uid_t sender;
    struct jm_event_lines lines;
    char log[NAME_MAX + 1];
    bool refreshes; /* So that a client which has its answer finds its events in /metrics. */
    struct jm_refresh refresh;
    int code;
    struct jm_error error;
    void (*done)(void *context, int code);
    void *context;
    char text[];
};

static void write_lines(void *context)
{
    struct append *append = context;
    if (jm_user_is_confined(append->sender))
        append->code = jm_event_check_sender(&append->lines, append->sender);
    if (append->code == 0)
        append->code = jm_event_append(&append->lines, &append->error);
    if (append->refreshes)
        jm_refresh_read(&append->refresh);
}

static void let_go(struct append *append)
{
    struct jm_views *views = append->views;
    views->append_bytes -= append->lines.size;
    append->job->tasks--;
    if (append->part)
        append->part->appends--;
    if (append->refreshes)
        jm_refresh_end(views, &append->refresh);
    else if (!append->job->ledger_turns)
        jm_ledgers_line_up(append->job, &views->followed);
    jm_table_shelve(views, append->job);
    jm_views_hurry(views);
    free(append);
}

static void tell_posted(const struct append *append)
{
    struct jm_views *views = append->views;
    for (size_t i = 0; i < views->feed_count; i++)
        if (views->feeds[i]->events_posted)
            views->feeds[i]->events_posted(views->feeds[i]->context, append->job->id, append->log);
    jm_views_tell_saved(views, append->job->id);
}

void jm_views_note_stored(struct jm_views *views, const char *job_id, bool has_events)
{
    struct jm_viewed_job *job = has_events ? jm_table_enter(views, job_id) : NULL;
    if (job && !job->ledger_turns)
        jm_ledgers_line_up(job, &views->followed);
    if (job)
        jm_table_shelve(views, job);
    /* The events of a job with parts change nothing in the list of jobs. */
    if (!job || TAILQ_EMPTY(&job->parts))
        jm_views_tell_saved(views, job_id);
}

static void on_written(void *context)
{
    struct append *append = context;
    struct jm_viewed_job *job = append->job;
    if (append->error.message[0])
        jm_log_rarely("events were refused: %s", append->error.message);
    if (append->code == 0 && !append->part) {
        if (job->view.owner == JM_NO_OWNER) {
            job->view.owner = append->sender;
            job->is_owned_by_post = true;
        }
        tell_posted(append);
    }
    void (*done)(void *, int) = append->done;
    void *done_context = append->context;
    int code = append->code;
    let_go(append);
    if (done)
        done(done_context, code);
}

/* NULL without memory. */
static struct append *new_append(struct jm_views *views, const char *job_id, const void *lines,
                                 size_t size)
{
    struct append *append = calloc(1, sizeof *append + size);
    if (!append || !(append->job = jm_table_enter(views, job_id))) {
        free(append);
        return NULL;
    }
    append->views = views;
    append->sender = JM_NO_OWNER;
    append->lines = (struct jm_event_lines){views->daemon->state_dir, append->job->id, append->log,
                                            memcpy(append->text, lines, size), size};
    append->job->tasks++;
    views->append_bytes += size;
    return append;
}

static int submit(struct append *append, void (*done)(void *context, int code), void *context)
{
    append->done = done;
    append->context = context;
    int rc = jm_queue_submit(append->views->ledgers, write_lines, on_written, append);
    if (rc < 0)
        let_go(append);
    return rc;
}

int jm_views_add_events(struct jm_part *part, const void *lines, size_t size,
                        void (*done)(void *context, int code), void *context)
{
    if (part->views->append_bytes > MAX_WAITING_BYTES)
        return -EBUSY;
    struct append *append = new_append(part->views, part->job->id, lines, size);
    if (!append)
        return -ENOMEM;
    append->part = part;
    part->appends++;
    jm_copy_text(append->log, sizeof append->log, part->name);
    return submit(append, done, context);
}

int jm_views_post_events(struct jm_views *views, const char *job_id, uid_t sender,
                         const void *lines, size_t size, void (*done)(void *context, int code),
                         void *context)
{
    const struct jm_viewed_job *job = jm_table_find(views, job_id);
    uid_t owner = job && !job->is_owned_by_post ? job->view.owner : JM_NO_OWNER;
    if (owner != JM_NO_OWNER && owner != sender && jm_user_is_confined(sender))
        return -EPERM;
    if (views->append_bytes > MAX_WAITING_BYTES)
        return -EBUSY;
    struct append *append = new_append(views, job_id, lines, size);
    if (!append)
        return -ENOMEM;
    append->sender = sender;
    jm_posted_log_name(views->daemon->name, sender, append->log);
    append->refreshes = jm_budget_has_room(&views->ledger_budget);
    if (append->refreshes)
        jm_refresh_begin(views, append->job, &append->refresh);
    return submit(append, done, context);
}
