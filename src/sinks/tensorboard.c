#include "sinks/tensorboard.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/compat/google_goodput.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "formats/tensorboard_writer.h"
#include "job/paths.h"

#define BATCH_BYTES ((size_t)1 << 20)

struct jm_tensorboard {
    struct jm_tensorboard_options options;
    char *folder;
    char path[PATH_MAX]; /* Empty until there is a file. */
    struct jm_buffer records;
    /* TensorBoard drops a tag's points from a new point's step on, so these never fall. */
    uint64_t step;
    uint64_t next_deviation_step;
};

int jm_tensorboard_create(const char *logdir, struct jm_tensorboard_options options,
                          struct jm_tensorboard **out)
{
    struct jm_tensorboard *board = calloc(1, sizeof *board);
    if (!board || asprintf(&board->folder, "%s/goodput", logdir) < 0) {
        free(board);
        return -ENOMEM;
    }
    board->options = options;
    *out = board;
    return 0;
}

void jm_tensorboard_destroy(struct jm_tensorboard *board)
{
    if (!board)
        return;
    jm_buffer_free(&board->records);
    free(board->folder);
    free(board);
}

/* TensorBoard reads files in the order of their names, so the name has the microsecond too. */
static int name_file(struct jm_tensorboard *board, double now)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    struct jm_buffer spelt = {0};
    jm_add_file_name(&spelt, host, HOST_NAME_MAX);
    uint64_t microseconds = (uint64_t)(now * 1e6);
    int rc = jm_path(board->path, sizeof board->path,
                     "%s/events.out.tfevents.%010" PRIu64 ".%06" PRIu64 ".%s.%d.%" PRIu64,
                     board->folder, microseconds / 1000000, microseconds % 1000000,
                     jm_buffer_text(&spelt), (int)getpid(), jm_unique_bits() % 1000000);
    jm_buffer_free(&spelt);
    return rc;
}

static int start_file(struct jm_tensorboard *board, double now, struct jm_error *err)
{
    int rc = jm_make_dirs(board->folder, 0777, err);
    if (rc < 0)
        return rc;
    if (name_file(board, now) < 0)
        return jm_fail(err, -ENAMETOOLONG, "the path %.200s... is too long", board->folder);
    int fd = open(board->path, O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return jm_fail_errno(err, "cannot make %s", board->path);
    struct jm_buffer version = {0};
    jm_tensorboard_add_version(&version, now);
    rc = version.failed ? -ENOMEM : jm_write_all(fd, version.data, version.size);
    jm_buffer_free(&version);
    if (rc == 0)
        return fd;
    close(fd);
    unlink(board->path);
    errno = -rc;
    return jm_fail_errno(err, "cannot write %s", board->path);
}

/* The file is closed each time, since network file systems and mounted buckets show it only then.
 * Readers stop at a torn record, so after a failure the next write starts another file. */
static int flush(struct jm_tensorboard *board, double now, struct jm_error *err)
{
    struct jm_buffer records = board->records;
    board->records = (struct jm_buffer){0};
    int rc = records.failed ? jm_fail(err, -ENOMEM, "no memory for TensorBoard's scalars") : 0;
    if (rc == 0 && records.size > 0) {
        int fd = open(board->path, O_WRONLY | O_APPEND | O_CLOEXEC);
        if (fd < 0 && (fd = start_file(board, now, err)) < 0) {
            rc = fd;
        } else {
            rc = jm_write_all(fd, records.data, records.size);
            if (close(fd) < 0 && rc == 0)
                rc = -errno;
            if ((errno = -rc))
                jm_fail_errno(err, "cannot write %s", board->path);
        }
        if (rc < 0)
            board->path[0] = '\0';
    }
    jm_buffer_free(&records);
    return rc;
}

/* The tag is GROUP/NAME, in lower case. */
static void add_scalar(struct jm_tensorboard *board, const char *group, const char *name,
                       double now, double value)
{
    if (isnan(value))
        return;
    struct jm_buffer tag = {0};
    jm_buffer_printf(&tag, "%s/", group);
    jm_add_utf8(&tag, name);
    for (size_t i = 0; i < tag.size; i++)
        if (tag.data[i] >= 'A' && tag.data[i] <= 'Z')
            tag.data[i] += 'a' - 'A';
    board->records.failed |= tag.failed;
    jm_tensorboard_add_scalar(&board->records, jm_buffer_text(&tag), now, board->step, value);
    jm_buffer_free(&tag);
}

static void add_badput(struct jm_tensorboard *board, const struct jm_goodput *goodput,
                       const char *group, double now)
{
    double scale = 100 / goodput->elapsed_seconds;
    struct jm_google_badput types[JM_GOOGLE_TYPE_COUNT];
    size_t count = jm_google_badput(goodput, board->options.elastic, types);
    for (size_t i = 0; i < count; i++)
        if (strcmp(types[i].name, JM_GOOGLE_CUSTOM) != 0)
            add_scalar(board, group, types[i].name, now, scale * types[i].seconds);
    char custom_group[128];
    snprintf(custom_group, sizeof custom_group, "%s/" JM_GOOGLE_CUSTOM, group);
    for (size_t i = 0; i < goodput->custom_count; i++)
        add_scalar(board, custom_group, goodput->custom[i].name, now,
                   scale * goodput->custom[i].seconds);
}

int jm_tensorboard_write_goodput(struct jm_tensorboard *board, const struct jm_goodput *goodput,
                                 double window_seconds, double now, struct jm_error *err)
{
    /* A point at step 0 would erase the curves of a job whose history this ledger has not seen. */
    if (!goodput->has_steps || !(goodput->elapsed_seconds > 0))
        return 0;
    uint64_t step = goodput->max_productive_step;
    if (step == 0 && goodput->starts_mid_training)
        step = goodput->step;
    if (step > board->step)
        board->step = step;

    double percent = 100 * goodput->productive_seconds / goodput->elapsed_seconds;
    char window[32], badput_group[64] = "badput";
    if (isnan(window_seconds)) {
        add_scalar(board, "goodput", "goodput", now, percent);
    } else {
        snprintf(window, sizeof window, "%.0fs", window_seconds);
        snprintf(badput_group, sizeof badput_group, "interval_badput/%s", window);
        add_scalar(board, "interval_goodput", window, now, percent);
    }
    if (board->options.badput)
        add_badput(board, goodput, badput_group, now);
    if (board->options.slices && isnan(window_seconds)) {
        add_scalar(board, "slice_efficiency", "stepping", now, goodput->stepping_slice_efficiency);
        add_scalar(board, "slice_efficiency", "available", now,
                   goodput->available_slice_efficiency);
    }
    return flush(board, now, err);
}

struct deviations {
    struct jm_tensorboard *board;
    double ideal_seconds, now;
    uint64_t next_step;
    int rc;
    struct jm_error *err;
};

static void flush_deviations(struct deviations *batch)
{
    if (batch->rc == 0 && (batch->rc = flush(batch->board, batch->now, batch->err)) == 0)
        batch->board->next_deviation_step = batch->next_step;
}

static void add_deviation(void *context, uint64_t step, double seconds)
{
    struct deviations *batch = context;
    if (batch->rc < 0)
        return;
    jm_tensorboard_add_scalar(&batch->board->records, "step_deviation", batch->now, step,
                              fabs(seconds - batch->ideal_seconds));
    batch->next_step = step + 1;
    if (batch->board->records.size >= BATCH_BYTES)
        flush_deviations(batch);
}

int jm_tensorboard_write_deviations(struct jm_tensorboard *board, const struct jm_ledger *ledger,
                                    const struct jm_goodput *goodput, double now,
                                    struct jm_error *err)
{
    if (isnan(goodput->ideal_step_seconds))
        return 0;
    struct deviations batch = {
        board, goodput->ideal_step_seconds, now, board->next_deviation_step, 0, err};
    jm_ledger_each_step(ledger, board->next_deviation_step, add_deviation, &batch);
    flush_deviations(&batch);
    return batch.rc;
}
