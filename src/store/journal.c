#include "store/journal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "loop/log.h"
#include "loop/queue.h"
#include "store/journal_file.h"
#include "store/journal_pen.h"

/* Leaves the disk the other half of a second. */
#define SYNC_DELAY_NS (500 * JM_NS_PER_MS)
#define RETRY_NS JM_NS_PER_SECOND
/* A log may grow to this many times its snapshot, which keeps folding a small share of the work. */
#define LOG_GROWTH 4

/* While a task is busy, the worker owns its other members. */
struct sync {
    bool busy;
    int fd, retired_fd;
    uint64_t generation;
    bool folder_done;
    int64_t start_ns;
    size_t free_bytes;
    bool removed;
    int rc;
    struct jm_error error;
};

struct fold {
    bool busy;
    uint64_t generation;
    int fd;
    struct jm_journal_image image;
    size_t bytes;
    int rc;
    struct jm_error error;
};

struct jm_journal {
    struct jm_journal_spec spec;
    struct jm_queue *sync_queue, *fold_queue;
    struct jm_watch *sync_timer, *fold_timer;
    struct sync sync;
    struct fold fold;

    int fd, retired_fd;
    uint64_t generation;
    size_t log_bytes, earlier_bytes;
    struct jm_journal_pen pen;
    bool unsynced, hurried, stuck;

    bool fold_wanted;
    int64_t fold_pause_ns, next_fold_ns;
    /* A log that may not hold what it was given, or 0. Only a later snapshot makes up for it. */
    uint64_t broken;
    int broken_code;
    struct jm_error broken_cause;

    struct jm_journal_state state;
};

static int public_code(int rc)
{
    return rc == -ENOSPC || rc == -EDQUOT || rc == -EFBIG ? -ENOSPC : -EIO;
}

static void want_fold(struct jm_journal *journal)
{
    if (journal->fold_wanted)
        return;
    journal->fold_wanted = true;
    int64_t wait_ns = journal->next_fold_ns - jm_monotonic_ns();
    if (!journal->fold.busy)
        jm_timer_set(journal->fold_timer, wait_ns > 0 ? wait_ns : 0);
}

static void break_log(struct jm_journal *journal, uint64_t generation, int rc,
                      const struct jm_error *cause)
{
    jm_log_rarely("%s; nothing is accepted until it can be stored", cause->message);
    journal->state.failures++;
    journal->broken = generation > journal->broken ? generation : journal->broken;
    journal->broken_code = public_code(rc);
    journal->broken_cause = *cause;
    want_fold(journal);
}

/* Syncing */

static void sync_work(void *context)
{
    struct jm_journal *journal = context;
    struct sync *sync = &journal->sync;
    sync->rc = 0;
    if ((sync->retired_fd >= 0 && fdatasync(sync->retired_fd) < 0) || fdatasync(sync->fd) < 0)
        sync->rc =
            jm_fail_errno(&sync->error, "cannot sync the journal in %s", journal->spec.folder);
    if (sync->retired_fd >= 0)
        close(sync->retired_fd);
    if (sync->rc == 0 && !sync->folder_done)
        sync->rc = jm_journal_sync_folder(&journal->spec, &sync->error);
    sync->folder_done = true;
    struct stat status;
    sync->removed = fstat(sync->fd, &status) == 0 && status.st_nlink == 0;
    struct statvfs disk;
    bool known = fstatvfs(sync->fd, &disk) == 0 && disk.f_blocks > 0;
    sync->free_bytes = known ? (size_t)disk.f_bavail * disk.f_frsize : SIZE_MAX;
}

/* A log is folded early where it would otherwise take the room that its own fold needs. */
static bool is_due(const struct jm_journal *journal, size_t free_bytes)
{
    size_t logged = journal->earlier_bytes + journal->log_bytes;
    size_t snapshot = journal->state.snapshot_bytes;
    return (logged > journal->spec.fold_bytes && logged > LOG_GROWTH * snapshot) ||
           (logged > snapshot && 2 * logged > free_bytes);
}

static void sync_done(void *context)
{
    struct jm_journal *journal = context;
    struct sync *sync = &journal->sync;
    sync->busy = journal->stuck = false;
    journal->state.syncs++;
    if (sync->rc == 0 && sync->removed && sync->generation == journal->generation)
        sync->rc =
            jm_fail(&sync->error, -ENOENT, "the journal in %s was removed", journal->spec.folder);
    if (sync->rc < 0)
        break_log(journal, sync->generation, sync->rc, &sync->error);
    else if (!journal->fold.busy && is_due(journal, sync->free_bytes))
        want_fold(journal);
    int64_t wait_ns = journal->hurried ? 0 : sync->start_ns + SYNC_DELAY_NS - jm_monotonic_ns();
    jm_timer_set(journal->sync_timer, !journal->unsynced ? -1 : wait_ns > 0 ? wait_ns : 0);
    if (journal->spec.synced)
        journal->spec.synced(journal->spec.context, journal->state.syncs, !journal->broken);
}

static void start_sync(struct jm_journal *journal)
{
    struct sync *sync = &journal->sync;
    sync->fd = journal->fd;
    sync->retired_fd = journal->retired_fd;
    sync->generation = journal->generation;
    sync->start_ns = jm_monotonic_ns();
    sync->busy = jm_queue_submit(journal->sync_queue, sync_work, sync_done, journal) == 0;
    /* Without a worker nothing reaches the disk either. */
    journal->stuck = !sync->busy;
    if (sync->busy) {
        journal->unsynced = journal->hurried = false;
        journal->retired_fd = -1;
    }
    jm_timer_set(journal->sync_timer, sync->busy ? journal->spec.patience_ns : RETRY_NS);
}

static void on_sync_timer(void *context)
{
    struct jm_journal *journal = context;
    if (!journal->sync.busy) {
        start_sync(journal);
        return;
    }
    journal->stuck = true;
    journal->state.failures++;
    jm_log_rarely("the disk under %s does not answer; nothing is accepted until it does",
                  journal->spec.folder);
}

static void want_sync(struct jm_journal *journal)
{
    if (!journal->unsynced && !journal->sync.busy)
        jm_timer_set(journal->sync_timer, SYNC_DELAY_NS);
    journal->unsynced = true;
}

uint64_t jm_journal_sync_now(struct jm_journal *journal)
{
    journal->unsynced = journal->hurried = true;
    if (!journal->sync.busy)
        jm_timer_set(journal->sync_timer, 0);
    return journal->state.syncs + 1 + journal->sync.busy;
}

/* Folding: a worker makes the next log, the loop turns to it and copies the state, and the worker
 * stores that. Appends and syncs go on throughout. */

static void fold_done(void *context)
{
    struct jm_journal *journal = context;
    struct fold *fold = &journal->fold;
    fold->busy = false;
    if (fold->rc == 0) {
        journal->state.folds++;
        journal->state.snapshot_bytes = fold->bytes;
        journal->earlier_bytes = 0;
        if (fold->generation > journal->broken)
            journal->broken = 0;
    } else {
        jm_log_rarely("cannot fold the journal: %s", fold->error.message);
        journal->state.failures++;
        journal->next_fold_ns = jm_monotonic_ns() + RETRY_NS + journal->fold_pause_ns;
    }
    journal->fold_wanted = false;
    if (journal->broken)
        want_fold(journal);
}

static void run_fold_step(struct jm_journal *journal, jm_callback *work, jm_callback *done)
{
    int rc = jm_queue_submit(journal->fold_queue, work, done, journal);
    if (rc < 0) {
        jm_journal_image_free(&journal->fold.image);
        journal->fold.rc = jm_fail(&journal->fold.error, rc, "no worker: %s", strerror(-rc));
        fold_done(journal);
    }
}

static void store_work(void *context)
{
    struct jm_journal *journal = context;
    struct fold *fold = &journal->fold;
    fold->bytes = fold->image.size;
    fold->rc = jm_journal_image_store(&journal->spec, &fold->image, fold->generation, &fold->error);
    jm_journal_image_free(&fold->image);
}

static void take_snapshot(struct jm_journal *journal)
{
    struct fold *fold = &journal->fold;
    int64_t start_ns = jm_monotonic_ns();
    int rc = jm_journal_image_take(&journal->spec, &fold->image);
    /* So that trying again and again takes a twentieth of the loop at most. */
    journal->fold_pause_ns = 20 * (jm_monotonic_ns() - start_ns);
    if (rc == 0) {
        run_fold_step(journal, store_work, fold_done);
        return;
    }
    jm_journal_image_free(&fold->image);
    fold->rc = jm_fail(&fold->error, rc, "no snapshot: %s", strerror(-rc));
    fold_done(journal);
}

static void next_log_work(void *context)
{
    struct jm_journal *journal = context;
    struct fold *fold = &journal->fold;
    fold->fd = jm_journal_open_log(&journal->spec, fold->generation, &fold->error);
    fold->rc = fold->fd < 0 ? fold->fd : jm_journal_sync_folder(&journal->spec, &fold->error);
    if (fold->rc < 0 && fold->fd >= 0)
        close(fold->fd);
}

static void next_log_done(void *context)
{
    struct jm_journal *journal = context;
    struct fold *fold = &journal->fold;
    /* The old log must not be closed under a write that is stuck. */
    if (fold->rc == 0 && !jm_journal_pen_is_idle(&journal->pen)) {
        close(fold->fd);
        fold->rc = jm_fail(&fold->error, -ETIMEDOUT, "the disk does not answer");
    }
    if (fold->rc < 0) {
        fold_done(journal);
        return;
    }
    journal->retired_fd = journal->fd;
    journal->fd = fold->fd;
    journal->generation = fold->generation;
    journal->earlier_bytes += journal->log_bytes;
    journal->log_bytes = 0;
    want_sync(journal);
    take_snapshot(journal);
}

static void on_fold_timer(void *context)
{
    struct jm_journal *journal = context;
    if (journal->retired_fd >= 0 || !jm_journal_pen_is_idle(&journal->pen)) {
        jm_timer_set(journal->fold_timer, SYNC_DELAY_NS);
        return;
    }
    bool has_fresh_log = journal->log_bytes == 0 && journal->broken < journal->generation;
    journal->fold.busy = true;
    journal->fold.generation = journal->generation + !has_fresh_log;
    if (has_fresh_log)
        take_snapshot(journal);
    else
        run_fold_step(journal, next_log_work, next_log_done);
}

/* Appending */

static int refuse(struct jm_journal *journal, int rc, struct jm_error *err)
{
    struct jm_error cause;
    jm_error_set(&cause, "cannot write the journal in %s: %s", journal->spec.folder,
                 rc == -ETIMEDOUT ? "the disk does not answer" : strerror(-rc));
    if (public_code(rc) == -EIO && rc != -ENOMEM) {
        break_log(journal, journal->generation, rc, &cause);
    } else {
        jm_log_rarely("%s", cause.message);
        journal->state.failures++;
        if (is_due(journal, 0))
            want_fold(journal);
    }
    return jm_fail(err, public_code(rc), "%s", cause.message);
}

int jm_journal_append(struct jm_journal *journal, const void *record, size_t size,
                      struct jm_error *err)
{
    if (journal->broken)
        return jm_fail(err, journal->broken_code, "%s", journal->broken_cause.message);
    if (journal->stuck)
        return jm_fail(err, -EIO, "the disk under %s does not answer", journal->spec.folder);
    int rc = jm_journal_pen_write(&journal->pen, journal->fd, &journal->log_bytes, record, size);
    journal->state.refusing = rc < 0;
    if (rc < 0)
        return refuse(journal, rc, err);
    want_sync(journal);
    return 0;
}

/* Opening and closing */

static int start(struct jm_journal *journal, struct jm_loop *loop, struct jm_error *err)
{
    journal->sync_timer = jm_watch_timer(loop, on_sync_timer, journal);
    journal->fold_timer = jm_watch_timer(loop, on_fold_timer, journal);
    if (!journal->sync_timer || !journal->fold_timer ||
        jm_queue_create(loop, journal->spec.sync_queue, 2, &journal->sync_queue) < 0 ||
        jm_queue_create(loop, journal->spec.fold_queue, 2, &journal->fold_queue) < 0)
        return jm_fail(err, -ENOMEM, "no memory for a journal");
    jm_journal_pen_init(&journal->pen, &journal->spec);
    struct jm_journal_found found;
    int rc = jm_journal_load(&journal->spec, &found, err);
    if (rc < 0)
        return rc;
    journal->generation = found.generation;
    journal->log_bytes = found.log_bytes;
    journal->earlier_bytes = found.earlier_bytes;
    journal->state.snapshot_bytes = found.snapshot_bytes;
    journal->state.damaged_files = found.damaged_files;

    struct jm_error cause;
    journal->fd = jm_journal_open_log(&journal->spec, journal->generation, &cause);
    if (journal->fd < 0)
        break_log(journal, journal->generation, journal->fd, &cause);
    else if (found.log_bytes > 0)
        want_sync(journal); /* A daemon that was killed has not. */
    if (found.damaged_files > 0 || found.earlier_bytes > 0)
        want_fold(journal);
    return 0;
}

int jm_journal_open(struct jm_loop *loop, const struct jm_journal_spec *spec,
                    struct jm_journal **out, struct jm_error *err)
{
    struct jm_journal *journal = calloc(1, sizeof *journal);
    if (!journal)
        return jm_fail(err, -ENOMEM, "no memory for a journal");
    journal->spec = *spec;
    if (!spec->fold_bytes)
        journal->spec.fold_bytes = 4000000;
    if (!spec->patience_ns)
        journal->spec.patience_ns = 10 * JM_NS_PER_SECOND;
    journal->fd = journal->retired_fd = -1;
    int rc = start(journal, loop, err);
    if (rc < 0)
        jm_journal_close(journal);
    else
        *out = journal;
    return rc;
}

struct jm_journal_state jm_journal_state(const struct jm_journal *journal)
{
    struct jm_journal_state state = journal->state;
    state.log_bytes = journal->earlier_bytes + journal->log_bytes;
    state.refusing = state.refusing || journal->stuck || journal->broken;
    return state;
}

static bool finish(struct jm_journal *journal)
{
    int64_t patience_ns = journal->spec.patience_ns;
    if (!jm_journal_pen_is_idle(&journal->pen) ||
        !jm_queue_drain(journal->sync_queue, patience_ns) ||
        !jm_queue_drain(journal->fold_queue, patience_ns))
        return false;
    if (journal->unsynced)
        start_sync(journal);
    return jm_queue_drain(journal->sync_queue, patience_ns);
}

bool jm_journal_close(struct jm_journal *journal)
{
    if (!journal)
        return true;
    if (journal->fold_queue && !finish(journal))
        return false;
    jm_queue_destroy(journal->sync_queue);
    jm_queue_destroy(journal->fold_queue);
    jm_watch_destroy(journal->sync_timer);
    jm_watch_destroy(journal->fold_timer);
    if (journal->fd >= 0)
        close(journal->fd);
    jm_journal_pen_free(&journal->pen);
    free(journal);
    return true;
}
