#include "agent/archiver.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "base/text.h"
#include "loop/worker.h"
#include "store/archive.h"
#include "store/spool_copy.h"
#include "store/trace_store.h"

/* Sampling waits for the lookups that come before it, so they get less time. */
#define LOOKUP_PATIENCE_NS (2 * JM_NS_PER_SECOND)
/* While the job runs, a slow file system harms nothing, and is worth a warning only after this. */
#define HUNG_NS (30 * JM_NS_PER_SECOND)
#define GRACE_NS (2 * JM_NS_PER_SECOND)

struct jm_archiver {
    struct jm_worker *worker;
    struct jm_error trouble;
    bool id_is_settled;
    /* Fixed once the id is settled. */
    char state_dir[PATH_MAX];
    char part[NAME_MAX + 1];
    struct jm_identity identity;
    /* The worker's, unless it is idle. */
    struct {
        bool id_is_taken;
        struct jm_profile loaded;
        int load_rc;
        struct jm_buffer profile;
        struct jm_buffer trace;
        struct jm_trace_writer *trace_writer;
        char spool_dir[PATH_MAX]; /* Empty while the part has no events. */
        bool last;
        struct jm_error save_error;
    } task;
};

int jm_archiver_create(const char *state_dir, const struct jm_identity *identity, const char *part,
                       struct jm_archiver **out)
{
    struct jm_archiver *archiver = calloc(1, sizeof *archiver);
    if (!archiver || jm_identity_copy(&archiver->identity, identity) < 0) {
        free(archiver);
        return -ENOMEM;
    }
    jm_copy_text(archiver->state_dir, sizeof archiver->state_dir, state_dir);
    jm_copy_text(archiver->part, sizeof archiver->part, part);
    jm_profile_init(&archiver->task.loaded);
    archiver->id_is_settled = identity->id_source != JM_ID_LAUNCHER;
    *out = archiver;
    return 0;
}

bool jm_archiver_destroy(struct jm_archiver *archiver)
{
    if (!archiver)
        return true;
    if (!jm_worker_destroy(archiver->worker))
        return false;
    jm_trace_writer_close(archiver->task.trace_writer, NULL);
    jm_identity_free(&archiver->identity);
    jm_profile_free(&archiver->task.loaded);
    jm_buffer_free(&archiver->task.profile);
    jm_buffer_free(&archiver->task.trace);
    free(archiver);
    return true;
}

/* The thread is made on first use, since most ranks' runs never need it. */
static bool is_ready(struct jm_archiver *archiver, int64_t patience_ns)
{
    if (!archiver->state_dir[0])
        return false;
    if (!archiver->worker && jm_worker_create(&archiver->worker) < 0) {
        jm_error_set(&archiver->trouble, "cannot start a thread to write %s", archiver->state_dir);
        return false;
    }
    return jm_worker_wait(archiver->worker, patience_ns);
}

bool jm_archiver_call(struct jm_archiver *archiver, void (*task)(void *context), void *context,
                      int64_t patience_ns)
{
    return is_ready(archiver, 0) && jm_worker_submit(archiver->worker, task, context) == 0 &&
           jm_worker_wait(archiver->worker, patience_ns);
}

static void check_id(void *context)
{
    struct jm_archiver *archiver = context;
    archiver->task.id_is_taken = jm_archive_is_another_job(
        archiver->state_dir, archiver->identity.job_id, archiver->identity.launch);
}

/* Every node comes to the same answer: the older job's files stay, and ours never join them. */
const char *jm_archiver_job_id(struct jm_archiver *archiver)
{
    struct jm_identity *identity = &archiver->identity;
    if (!archiver->id_is_settled &&
        jm_archiver_call(archiver, check_id, archiver, LOOKUP_PATIENCE_NS) &&
        archiver->task.id_is_taken) {
        struct jm_buffer id = {0};
        jm_buffer_printf(&id, "%s-%.6s", identity->job_id, identity->launch);
        if (!id.failed)
            jm_set_text(&identity->job_id, id.data);
        jm_buffer_free(&id);
    }
    archiver->id_is_settled = true;
    return identity->job_id;
}

const char *jm_archiver_part(const struct jm_archiver *archiver)
{
    return archiver->part;
}

static void load(void *context)
{
    struct jm_archiver *archiver = context;
    archiver->task.load_rc = jm_archive_load(archiver->state_dir, archiver->identity.job_id,
                                             archiver->part, &archiver->task.loaded, NULL);
}

int jm_archiver_load(struct jm_archiver *archiver, struct jm_profile *out)
{
    jm_archiver_job_id(archiver);
    if (!jm_archiver_call(archiver, load, archiver, LOOKUP_PATIENCE_NS))
        return -ETIMEDOUT;
    *out = archiver->task.loaded;
    jm_profile_init(&archiver->task.loaded);
    return archiver->task.load_rc;
}

static int append_trace(struct jm_archiver *archiver, struct jm_error *err)
{
    struct jm_trace_writer **writer = &archiver->task.trace_writer;
    int rc = 0;
    if (!*writer)
        rc = jm_trace_writer_open(archiver->state_dir, archiver->identity.job_id, archiver->part,
                                  archiver->identity.node_count, JM_TRACE_JOB_BYTES, writer, err);
    if (rc == 0)
        rc = jm_trace_writer_append(*writer, archiver->task.trace.data, archiver->task.trace.size,
                                    err);
    return rc;
}

static void save(void *context)
{
    struct jm_archiver *archiver = context;
    struct jm_error *err = &archiver->task.save_error;
    /* First, so that a profile which shows an end has all of its events beside it. */
    int copied = archiver->task.spool_dir[0]
                     ? jm_spool_copy(archiver->task.spool_dir, archiver->state_dir,
                                     archiver->identity.job_id, archiver->part, err)
                     : 0;
    int rc = jm_archive_save(archiver->state_dir, archiver->identity.job_id, archiver->part,
                             archiver->task.profile.data, archiver->task.profile.size, err);
    if (rc == 0 && archiver->task.trace.size)
        rc = append_trace(archiver, err);
    if (archiver->task.last) {
        int closed = jm_trace_writer_close(archiver->task.trace_writer, rc == 0 ? err : NULL);
        archiver->task.trace_writer = NULL;
        rc = rc < 0 ? rc : closed;
    }
    if (rc == 0 && copied == 0)
        err->message[0] = '\0';
}

static void swap_in(struct jm_buffer *ours, struct jm_buffer *callers)
{
    struct jm_buffer spare = *ours;
    *ours = *callers;
    *callers = spare;
    jm_buffer_truncate(callers, 0);
}

/* A write that has hung for long gets a moment more, in case the file system has just come back. */
static int64_t patience_at_end(const struct jm_archiver *archiver)
{
    int64_t least_ns = (archiver->worker ? jm_worker_busy_ns(archiver->worker) : 0) + GRACE_NS;
    return least_ns > JM_ARCHIVE_PATIENCE_NS ? least_ns : JM_ARCHIVE_PATIENCE_NS;
}

/* Whether the worker is idle; either way, brings `trouble` up to date. */
static bool settle(struct jm_archiver *archiver, bool last)
{
    if (is_ready(archiver, last ? patience_at_end(archiver) : 0)) {
        archiver->trouble = archiver->task.save_error;
        return true;
    }
    if (archiver->worker && (last || jm_worker_busy_ns(archiver->worker) > HUNG_NS))
        jm_error_set(&archiver->trouble, "the state folder %s does not answer",
                     archiver->state_dir);
    return false;
}

bool jm_archiver_save(struct jm_archiver *archiver, struct jm_buffer *profile,
                      struct jm_buffer *trace, const char *spool_dir, bool last)
{
    jm_archiver_job_id(archiver);
    if (!settle(archiver, last))
        return false;
    swap_in(&archiver->task.profile, profile);
    swap_in(&archiver->task.trace, trace);
    jm_copy_text(archiver->task.spool_dir, sizeof archiver->task.spool_dir, spool_dir);
    archiver->task.last = last;
    jm_worker_submit(archiver->worker, save, archiver);
    if (last)
        settle(archiver, true);
    return true;
}

const char *jm_archiver_trouble(const struct jm_archiver *archiver)
{
    return archiver->trouble.message[0] ? archiver->trouble.message : NULL;
}
