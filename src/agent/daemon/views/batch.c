#include "agent/daemon/views/batch.h"

#include <errno.h>

#include "base/file.h"
#include "store/archive.h"
#include "store/trace_store.h"

/* For more profiles than this, one sync of their whole file system is the quicker. */
#define MAX_SINGLE_SYNCS 8

static int open_writer(const struct jm_save *save, struct jm_error *err)
{
    struct jm_part *part = save->part;
    char dir[PATH_MAX];
    /* A job's folder comes with its profile. */
    if (!part->job && jm_archive_job_dir(save->state_dir, save->job_id, dir, sizeof dir) == 0)
        jm_make_dirs(dir, 0777, NULL);
    int rc = jm_trace_writer_open(save->state_dir, save->job_id, part->name, 0, JM_TRACE_JOB_BYTES,
                                  &part->writer, err);
    if (rc == 0 && part->lane == JM_LANE_NODE)
        jm_trace_writer_mend_falls(part->writer);
    return rc;
}

static int write_trace(const struct jm_save *save, struct jm_error *err)
{
    struct jm_part *part = save->part;
    int rc = save->captures.size && !part->writer ? open_writer(save, err) : 0;
    if (rc == 0 && save->captures.size)
        rc = jm_trace_writer_append(part->writer, save->captures.data, save->captures.size, err);
    if (!save->closes_writer)
        return rc;
    int closed = jm_trace_writer_close(part->writer, rc == 0 ? err : NULL);
    part->writer = NULL;
    return rc < 0 ? rc : closed;
}

static bool needs_sync(const struct jm_save *save)
{
    return save->is_last && save->writes_profile && save->code == 0;
}

static int sync_profile(const struct jm_save *save, struct jm_error *err)
{
    char dir[PATH_MAX], path[PATH_MAX];
    if (jm_archive_job_dir(save->state_dir, save->job_id, dir, sizeof dir) < 0 ||
        jm_path(path, sizeof path, "%s/%s" JM_PROFILE_SUFFIX, dir, save->part->name) < 0)
        return jm_fail(err, -ENAMETOOLONG, "the state folder's path is too long");
    return jm_sync_path(path, 1, err);
}

static void sync_ends(struct jm_save_batch *batch)
{
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i++)
        count += needs_sync(&batch->saves[i]);
    if (count > MAX_SINGLE_SYNCS && jm_archive_sync(batch->views->daemon->state_dir))
        return;
    for (size_t i = 0; i < batch->count; i++) {
        struct jm_save *save = &batch->saves[i];
        if (needs_sync(save) && (save->code = sync_profile(save, &batch->error)) < 0)
            batch->failures++;
    }
}

void jm_save_batch_write(void *context)
{
    struct jm_save_batch *batch = context;
    double before = jm_thread_cpu_seconds();
    for (size_t i = 0; i < batch->count; i++) {
        struct jm_save *save = &batch->saves[i];
        if (save->writes_profile && save->code == 0)
            save->code = jm_archive_save(save->state_dir, save->job_id, save->part->name,
                                         save->profile.data, save->profile.size, &batch->error);
        int traced = write_trace(save, save->code == 0 ? &batch->error : NULL);
        batch->failures += save->code < 0 || traced < 0;
        double after = jm_thread_cpu_seconds();
        save->cpu_seconds = after - before;
        before = after;
    }
    sync_ends(batch);
}
