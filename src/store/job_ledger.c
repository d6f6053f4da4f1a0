#include "store/job_ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/observed.h"
#include "base/array.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/text.h"
#include "formats/entry.h"
#include "formats/percent.h"
#include "formats/source_note.h"
#include "segment/event_files.h"
#include "store/archive.h"
#include "store/event_archive.h"
#include "store/job_family.h"
#include "store/log_cursor.h"
#include "store/relayed.h"

/* The archive changed under the reading, which starts again. */
#define MAX_STARTS 3

struct log {
    struct jm_log_cursor cursor;
    double last_time;
    bool is_refused;
    bool was_unreadable;
    char path[];
};

/* All that was learned from the logs. */
struct history {
    struct jm_ledger *ledger;
    struct log **logs;
    size_t log_count;
    struct jm_map by_path;
    uint64_t names_hash;
    uint64_t events, steps, damaged_lines;
    uint32_t seen_phases;
    struct jm_log_facts source; /* Its format is NULL unless the steps came from --steps-from. */
    char source_name[JM_SOURCE_NAME_SIZE];
};

struct jm_job_ledger {
    char *state_dir;
    char *name;
    struct history history;
};

struct refresh {
    const char *state_dir;
    struct history *history;
    double now;
    void (*damage)(void *context, const char *path, const char *why);
    void *context;
    struct jm_job_family family;
    size_t logs_found;
    bool has_live_writer;
    struct jm_observations observations;
    /* Of the job and the log being read. */
    bool takes_any_name;
    uint64_t taken_name; /* A hash of the last job_name that was found to be the family's. */
    struct log *log;
    struct jm_job job;
};

static void forget(struct history *history)
{
    jm_ledger_destroy(history->ledger);
    for (size_t i = 0; i < history->log_count; i++)
        free(history->logs[i]);
    free(history->logs);
    jm_map_free(&history->by_path);
    *history = (struct history){0};
}

int jm_job_ledger_create(const char *state_dir, const char *name, struct jm_job_ledger **out)
{
    struct jm_job_ledger *job = calloc(1, sizeof *job);
    if (!job || jm_set_text(&job->state_dir, state_dir) < 0 || jm_set_text(&job->name, name) < 0 ||
        !(job->history.ledger = jm_ledger_create())) {
        jm_job_ledger_destroy(job);
        return -ENOMEM;
    }
    *out = job;
    return 0;
}

void jm_job_ledger_destroy(struct jm_job_ledger *job)
{
    if (!job)
        return;
    forget(&job->history);
    free(job->state_dir);
    free(job->name);
    free(job);
}

struct jm_ledger *jm_job_ledger_get(struct jm_job_ledger *job)
{
    return job->history.ledger;
}

static void tell(const struct refresh *refresh, const char *why)
{
    if (refresh->damage)
        refresh->damage(refresh->context, refresh->log->path, why);
}

/* One batch job may train several models in turn, of which only one is the family's. */
static bool belongs(struct refresh *refresh, const char *job_name)
{
    if (refresh->takes_any_name || !job_name)
        return true;
    uint64_t hash = jm_hash_text(job_name, 0) | 1;
    if (hash != refresh->taken_name && jm_job_family_has_name(&refresh->family, job_name))
        refresh->taken_name = hash;
    return hash == refresh->taken_name;
}

static int take_event(void *context, const struct jm_event *event)
{
    struct refresh *refresh = context;
    struct history *history = refresh->history;
    if (!belongs(refresh, event->job_name))
        return 0;
    history->events++;
    history->steps += event->kind == JM_EVENT_STEP;
    if (event->kind == JM_EVENT_BEGIN || event->kind == JM_EVENT_OPERATION)
        history->seen_phases |= 1U << event->phase;
    if (event->time > refresh->log->last_time)
        refresh->log->last_time = event->time;
    return jm_ledger_add(history->ledger, event);
}

static int take_line(void *context, char *line, size_t size)
{
    struct refresh *refresh = context;
    struct history *history = refresh->history;
    if (size == 0 || jm_source_note_read(line, size, &history->source, history->source_name))
        return 0;
    struct jm_error why, message;
    int rc = jm_entry_parse(line, size, (struct jm_event_sink){take_event, refresh}, &why);
    if (rc == -ENOTSUP)
        tell(refresh, why.message);
    if (rc != -EBADMSG)
        return rc;
    history->damaged_lines++;
    jm_error_set(&message, "line %" PRIu64 ": %.400s", refresh->log->cursor.line + 1, why.message);
    tell(refresh, message.message);
    return 0;
}

static struct log *find_log(struct history *history, const char *path)
{
    size_t size = strlen(path) + 1;
    struct log *log = jm_map_get(&history->by_path, path, size);
    if (log)
        return log;
    if (!(log = calloc(1, sizeof *log + size)) ||
        !JM_ARRAY_PUSH(history->logs, history->log_count)) {
        free(log);
        return NULL;
    }
    history->logs[history->log_count - 1] = log;
    memcpy(log->path, path, size);
    return jm_map_put(&history->by_path, log->path, size, log) < 0 ? NULL : log;
}

static int read_log(struct refresh *refresh, const char *dir, int folder, const char *name)
{
    char path[PATH_MAX];
    int rc = jm_path(path, sizeof path, "%s/%s", dir, name);
    struct log *log = refresh->log = rc < 0 ? NULL : find_log(refresh->history, path);
    if (!log)
        return rc < 0 ? rc : -ENOMEM;
    refresh->logs_found++;
    /* Asked before reading, so that a job which has ended is read to its end. */
    refresh->has_live_writer =
        refresh->has_live_writer || jm_own_log_is_live(folder, name, refresh->now);
    rc = log->is_refused ? 0 : jm_log_cursor_read(&log->cursor, folder, name, take_line, refresh);
    if (rc == 0 || rc == -ENOMEM || rc == -ESTALE)
        return rc;
    log->is_refused = rc == -ENOTSUP;
    if (!log->is_refused && !log->was_unreadable) {
        struct jm_error why;
        jm_error_set(&why, "cannot be read: %s",
                     rc == -EINVAL ? "not a plain file" : strerror(-rc));
        tell(refresh, why.message);
    }
    log->was_unreadable = true;
    return 0;
}

static int take_part(void *context, const char *part, const struct jm_profile *profile)
{
    struct refresh *refresh = context;
    return jm_job_add(&refresh->job, part, profile,
                      jm_profile_state(profile, refresh->now, jm_process_is_gone));
}

static double last_entry(void *context, const char *launch)
{
    const struct history *history = context;
    double last = NAN;
    for (size_t i = 0; i < history->log_count; i++)
        if (jm_starts_with(jm_base_name(history->logs[i]->path), launch))
            last = fmax(last, history->logs[i]->last_time);
    return last;
}

/* Damage to a profile is for the report to name. */
static int read_profiles(struct refresh *refresh, const char *folder)
{
    char id[NAME_MAX + 1];
    if (jm_folder_is_shortened(folder) || !jm_percent_decode(id, sizeof id, folder, strlen(folder)))
        jm_copy_text(id, sizeof id, folder);
    struct jm_archive_visitor visitor = {.part = take_part, .context = refresh};
    int rc = jm_archive_read(refresh->state_dir, id, NULL, &visitor, NULL);
    return rc == -ENOMEM ? rc : jm_job_settle(&refresh->job);
}

/* The profiles come first, since a recorder copies the last events before it saves the end. */
static int read_job(struct refresh *refresh, const char *job)
{
    char dir[PATH_MAX];
    struct jm_names files;
    int folder = jm_path(dir, sizeof dir, "%s/" JM_JOBS_FOLDER "/%s", refresh->state_dir, job);
    if (folder < 0 || (folder = jm_folder_read(AT_FDCWD, dir, 0, &files)) < 0)
        return folder == -ENOENT ? -ESTALE : folder;
    jm_job_init(&refresh->job, JM_JOB_OUTLINE);
    int rc = 0;
    bool has_logs = false;
    for (size_t i = 0; i < files.count && rc == 0; i++) {
        if (!jm_is_counted_log(&files, files.items[i]))
            continue;
        if (has_logs || (rc = read_profiles(refresh, job)) == 0)
            rc = read_log(refresh, dir, folder, files.items[i]);
        has_logs = true;
    }
    if (rc == 0 && has_logs)
        rc = jm_observations_add(&refresh->observations, &refresh->job, last_entry,
                                 refresh->history);
    jm_job_free(&refresh->job);
    close(folder);
    jm_names_free(&files);
    return rc;
}

/* -ESTALE if what was learned no longer holds. */
static int read_family(struct refresh *refresh)
{
    const struct jm_job_family *family = &refresh->family;
    struct history *history = refresh->history;
    uint64_t names_hash = 0;
    for (size_t i = 0; i < family->names.count; i++)
        names_hash = jm_hash_text(family->names.items[i], names_hash);
    int rc = history->log_count && names_hash != history->names_hash ? -ESTALE : 0;
    history->names_hash = names_hash;
    for (size_t i = 0; i < family->jobs.count && rc == 0; i++) {
        refresh->takes_any_name = i == 0 && family->has_head;
        rc = read_job(refresh, family->jobs.items[i]);
    }
    return rc == 0 && refresh->logs_found != history->log_count ? -ESTALE : rc;
}

static struct jm_log_facts facts_of(const struct history *history)
{
    struct jm_log_facts facts = history->source;
    if (!facts.format)
        facts = (struct jm_log_facts){.format = "jobmeter",
                                      .shown_phases = (1U << (JM_PHASE_PROCESS + 1)) - 1,
                                      .has_durations = true,
                                      .has_dates = true};
    /* `run` sees the attempts, whatever the log does. */
    facts.shows_downtime = true;
    facts.shown_phases |= history->seen_phases;
    facts.steps = history->steps;
    facts.damaged_lines = history->damaged_lines;
    return facts;
}

static int refresh_once(struct jm_job_ledger *job, struct refresh refresh,
                        struct jm_job_ledger_state *out)
{
    struct history *history = refresh.history;
    bool running = false;
    int rc = jm_job_family_find(job->state_dir, job->name, &refresh.family);
    if (rc == 0 && !history->ledger && !(history->ledger = jm_ledger_create()))
        rc = -ENOMEM;
    if (rc == 0)
        rc = read_family(&refresh);
    if (rc == 0)
        rc = jm_observations_apply(&refresh.observations, history->ledger, &running);
    if (rc == 0 && history->events == 0)
        rc = refresh.family.jobs.count ? -ENODATA : -ENOENT;
    *out = (struct jm_job_ledger_state){
        .now = running || refresh.has_live_writer ? refresh.now : NAN, .facts = facts_of(history)};
    jm_job_family_free(&refresh.family);
    jm_observations_free(&refresh.observations);
    return rc;
}

int jm_job_ledger_refresh(struct jm_job_ledger *job, double now,
                          void (*damage)(void *context, const char *path, const char *why),
                          void *context, struct jm_job_ledger_state *out, struct jm_error *err)
{
    const struct refresh blank = {.state_dir = job->state_dir,
                                  .history = &job->history,
                                  .now = now,
                                  .damage = damage,
                                  .context = context};
    int rc = refresh_once(job, blank, out);
    for (int starts = 1; rc == -ESTALE && starts < MAX_STARTS; starts++) {
        forget(&job->history);
        rc = refresh_once(job, blank, out);
    }
    if (rc == -ENOENT)
        return jm_fail(err, rc, "no job %.200s in %s", job->name, job->state_dir);
    if (rc == -ENODATA)
        return jm_fail(err, rc, "job %.200s has logged no steps or phases", job->name);
    return rc < 0 ? jm_fail(err, rc, "cannot read job %.200s in %.200s: %s", job->name,
                            job->state_dir, strerror(-rc))
                  : 0;
}
