/* Each job's record is one part in the archive. The leader writes it; any replica reads it once, to
 * carry on from where the last one stopped. A new leader ends those whose jobs have gone. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "agent/daemon/kubernetes/state.h"
#include "agent/daemon/views.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "formats/profile_file.h"
#include "loop/log.h"
#include "store/archive.h"

#define BEAT_SECONDS (JM_SILENCE_SECONDS / 2)
#define REST_SECONDS 5.0
#define BATCH_JOBS 500
/* Jobs that go on are saved so often that they are among the newest. */
#define SWEPT_JOBS_MAX 5000

struct errand {
    char *job_id;
    char uid[JM_KUBE_UID_SIZE];
    bool reads;
    uint64_t version;
    struct jm_watched record;
    int code;
};

struct batch {
    struct jm_kubernetes *watcher;
    double time;
    struct errand *errands;
    size_t count;
    struct jm_error error;
};

static void read_record(const char *state_dir, const char *part, struct errand *errand)
{
    struct jm_profile profile;
    jm_profile_init(&profile);
    errand->code = jm_archive_load(state_dir, errand->job_id, part, &profile, NULL);
    errand->record = profile.watched;
    profile.watched = (struct jm_watched){0};
    jm_profile_free(&profile);
}

static int write_record(const char *state_dir, const char *part, const struct errand *errand,
                        struct jm_error *err)
{
    struct jm_profile profile;
    struct jm_buffer bytes = {0};
    jm_profile_init(&profile);
    jm_copy_text(profile.identity.launch, sizeof profile.identity.launch, JM_WATCHED_LAUNCH);
    profile.identity.id_source = JM_ID_SCHEDULER;
    profile.start_time = errand->record.creation_time;
    profile.beat_time = errand->record.time;
    bool made = jm_set_text(&profile.identity.job_id, errand->job_id) == 0 &&
                jm_watched_copy(&profile.watched, &errand->record) == 0 &&
                jm_profile_set_bare_run(&profile, !jm_watched_has_ended(&errand->record)) == 0;
    if (made)
        jm_profile_encode(&profile, &bytes);
    int rc = made && !bytes.failed
                 ? jm_archive_save(state_dir, errand->job_id, part, bytes.data, bytes.size, err)
                 : jm_fail(err, -ENOMEM, "no memory");
    jm_buffer_free(&bytes);
    jm_profile_free(&profile);
    return rc;
}

static void work(void *context)
{
    struct batch *batch = context;
    const char *state_dir = batch->watcher->daemon->state_dir;
    for (struct errand *errand = batch->errands; errand < batch->errands + batch->count; errand++) {
        char part[64];
        snprintf(part, sizeof part, JM_WATCHED_LAUNCH ".kubernetes.%016" PRIx64,
                 jm_hash_text(errand->uid, 0));
        if (errand->reads)
            read_record(state_dir, part, errand);
        else
            errand->code = write_record(state_dir, part, errand, &batch->error);
    }
}

static void free_batch(struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        free(batch->errands[i].job_id);
        jm_watched_free(&batch->errands[i].record);
    }
    free(batch->errands);
    free(batch);
}

static void done(void *context)
{
    struct batch *batch = context;
    struct jm_kubernetes *watcher = batch->watcher;
    double now = jm_unix_seconds();
    for (struct errand *errand = batch->errands; errand < batch->errands + batch->count; errand++) {
        struct jm_kube_job *job = jm_kube_find_job(watcher->cluster, errand->uid);
        if (job && errand->reads)
            jm_kube_recall(watcher->cluster, job, &errand->record, now);
        if (!job && !errand->reads && errand->code >= 0)
            jm_views_note_stored(watcher->daemon->views, errand->job_id, false);
        if (!job || errand->reads)
            continue;
        struct jm_kube_job_notes *notes = jm_kube_job_notes(job);
        if (errand->code < 0) {
            notes->retry_time = now + REST_SECONDS;
            continue;
        }
        if (notes->saved_version != errand->version)
            jm_views_note_stored(watcher->daemon->views, errand->job_id, false);
        notes->saved_version = errand->version;
        notes->saved_time = batch->time;
    }
    if (*batch->error.message)
        jm_log_rarely("Kubernetes: cannot save a job: %s", batch->error.message);
    watcher->is_saving = false;
    bool was_full = batch->count == BATCH_JOBS;
    free_batch(batch);
    if (was_full)
        jm_kube_save(watcher, now, false);
}

static bool is_due(const struct jm_kube_job_view *job, const struct jm_kube_job_notes *notes,
                   double now, bool all)
{
    return job->watched.stay_count > 0 && (all || now >= notes->retry_time) &&
           (job->version != notes->saved_version ||
            (!jm_watched_has_ended(&job->watched) &&
             (all || now - notes->saved_time >= BEAT_SECONDS)));
}

static bool add_errand(struct batch *batch, const struct jm_kube_job_view *job)
{
    struct errand *errand = JM_ARRAY_PUSH(batch->errands, batch->count);
    if (!errand)
        return false;
    memcpy(errand->uid, job->watched.uid, sizeof errand->uid);
    errand->reads = job->needs_recall;
    errand->version = job->version;
    return jm_set_text(&errand->job_id, job->id) == 0 &&
           (errand->reads || jm_watched_copy(&errand->record, &job->watched) == 0);
}

static void submit(struct batch *batch)
{
    struct jm_kubernetes *watcher = batch->watcher;
    watcher->is_saving =
        batch->count > 0 && jm_queue_submit(watcher->archive_queue, work, done, batch) == 0;
    if (!watcher->is_saving)
        free_batch(batch);
}

static int take_unended(void *context, const char *part, const struct jm_profile *profile)
{
    (void)part;
    const struct jm_watched *record = &profile->watched;
    if (record->state == JM_WATCHED_NOT || jm_watched_has_ended(record) ||
        !profile->identity.job_id)
        return 0;
    struct batch *batch = context;
    size_t count = batch->count;
    if (add_errand(batch,
                   &(struct jm_kube_job_view){.id = profile->identity.job_id, .watched = *record}))
        return 0;
    if (batch->count > count)
        jm_watched_free(&batch->errands[count].record);
    return -ENOMEM;
}

static void find_unended(void *context)
{
    struct batch *batch = context;
    const char *state_dir = batch->watcher->daemon->state_dir, *own = batch->watcher->namespace;
    struct jm_archive_visitor visitor = {.part = take_unended, .context = batch};
    struct jm_archive_entry *entries;
    size_t count, read = 0;
    if (jm_archive_list(state_dir, &entries, &count, NULL) < 0)
        return;
    for (size_t i = 0; i < count && read < SWEPT_JOBS_MAX; i++) {
        const char *id = entries[i].job_id;
        if (*own ? !jm_starts_with(id, own) || id[strlen(own)] != '/' : !strchr(id, '/'))
            continue;
        jm_archive_read(state_dir, id, JM_WATCHED_LAUNCH, &visitor, NULL);
        read++;
    }
    jm_archive_list_free(entries, count);
}

static void end_those_gone(void *context)
{
    struct batch *batch = context;
    size_t kept = 0;
    for (struct errand *errand = batch->errands; errand < batch->errands + batch->count; errand++) {
        if (jm_kube_leads(batch->watcher) &&
            jm_kube_end_if_gone(batch->watcher->cluster, &errand->record)) {
            batch->errands[kept++] = *errand;
        } else {
            free(errand->job_id);
            jm_watched_free(&errand->record);
        }
    }
    batch->count = kept;
    submit(batch);
}

void jm_kube_save(struct jm_kubernetes *watcher, double now, bool all)
{
    struct batch *batch = watcher->is_saving ? NULL : calloc(1, sizeof *batch);
    if (!batch)
        return;
    *batch = (struct batch){.watcher = watcher, .time = now};
    bool writes = all || jm_kube_leads(watcher), ok = true;
    if (writes && !all && !watcher->has_swept && jm_kube_streams_are_settled(watcher) &&
        jm_queue_submit(watcher->archive_queue, find_unended, end_those_gone, batch) == 0) {
        watcher->is_saving = watcher->has_swept = true;
        return;
    }
    for (struct jm_kube_job *job = NULL; ok && (all || batch->count < BATCH_JOBS) &&
                                         (job = jm_kube_next_job(watcher->cluster, job));) {
        struct jm_kube_job_view view = jm_kube_job_view(job, now);
        if (view.needs_recall || (writes && is_due(&view, jm_kube_job_notes(job), now, all)))
            ok = add_errand(batch, &view);
    }
    if (ok)
        submit(batch);
    else
        free_batch(batch);
}
