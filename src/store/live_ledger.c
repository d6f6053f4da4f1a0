#include "store/live_ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/entry.h"
#include "job/paths.h"
#include "segment/event_files.h"
#include "segment/origin.h"
#include "segment/spool.h"
#include "store/archive_folder.h"
#include "store/job_ledger.h"

struct jm_live_ledger {
    struct jm_job_ledger *job;
    char *name;
    char state_dir[PATH_MAX];
    /* The rest is empty outside `run`. */
    char spool_dir[PATH_MAX];
    bool is_own_id;
    /* Where this process's job notes that it logged the name: first here, then there. */
    char waiting_mark[PATH_MAX];
    char archived_mark[PATH_MAX];
    size_t taken; /* From the spools, by this refresh. */
};

static int find_run(struct jm_live_ledger *live)
{
    const char *id = getenv("JOBMETER_JOB");
    char job[NAME_MAX + 1], name[NAME_MAX + 1];
    if (!id || jm_segment_origin_part_dir(live->spool_dir, PATH_MAX) < 0 ||
        jm_archive_spelling(id, job) < 0 || jm_archive_spelling(live->name, name) < 0)
        return -ENOENT;
    live->is_own_id = strcmp(id, live->name) == 0;
    int rc = jm_path(live->waiting_mark, PATH_MAX, "%s/%s" JM_NAME_SUFFIX, live->spool_dir, name);
    return rc < 0
               ? rc
               : jm_path(live->archived_mark, PATH_MAX,
                         "%s/" JM_JOBS_FOLDER "/%s/%s" JM_NAME_SUFFIX, live->state_dir, job, name);
}

int jm_live_ledger_create(const char *name, struct jm_live_ledger **out, struct jm_error *err)
{
    struct jm_live_ledger *live = calloc(1, sizeof *live);
    if (!live)
        return jm_fail(err, -ENOMEM, "no memory for a ledger");
    int rc = jm_state_dir(NULL, live->state_dir, sizeof live->state_dir, err);
    if (rc == 0 && (jm_set_text(&live->name, name) < 0 ||
                    jm_job_ledger_create(live->state_dir, name, &live->job) < 0))
        rc = jm_fail(err, -ENOMEM, "no memory for a ledger");
    if (rc < 0) {
        jm_live_ledger_destroy(live);
        return rc;
    }
    if (find_run(live) < 0)
        live->spool_dir[0] = '\0';
    *out = live;
    return 0;
}

void jm_live_ledger_destroy(struct jm_live_ledger *live)
{
    if (!live)
        return;
    jm_job_ledger_destroy(live->job);
    free(live->name);
    free(live);
}

struct jm_ledger *jm_live_ledger_get(struct jm_live_ledger *live)
{
    return jm_job_ledger_get(live->job);
}

static void add_whole_lines(const struct jm_buffer *spool, bool even_copied,
                            struct jm_buffer *lines)
{
    struct jm_spool_header header;
    if (spool->size < sizeof header)
        return;
    memcpy(&header, spool->data, sizeof header);
    uint64_t skipped = even_copied ? 0 : header.progress.copied;
    if (header.version != JM_SPOOL_VERSION || skipped > spool->size - sizeof header)
        return;
    const char *start = spool->data + sizeof header + skipped, *last = strrchr(start, '\n');
    if (last)
        jm_buffer_append(lines, start, (size_t)(last + 1 - start));
}

static void read_spools(const char *spool_dir, bool even_copied, struct jm_buffer *lines)
{
    struct jm_names files;
    int folder = jm_folder_read(AT_FDCWD, spool_dir, 0, &files);
    if (folder < 0)
        return;
    close(folder);
    struct jm_buffer spool = {0};
    for (size_t i = 0; i < files.count; i++) {
        char path[PATH_MAX];
        if (jm_ends_with(files.items[i], JM_SPOOL_SUFFIX) &&
            jm_path(path, sizeof path, "%s/%s", spool_dir, files.items[i]) == 0 &&
            jm_read_file(path, 4 * JM_SPOOL_MAX_BYTES, &spool, NULL) == 0)
            add_whole_lines(&spool, even_copied, lines);
    }
    jm_buffer_free(&spool);
    jm_names_free(&files);
}

static int take_event(void *context, const struct jm_event *event)
{
    struct jm_live_ledger *live = context;
    if (!live->is_own_id && event->job_name && strcmp(event->job_name, live->name) != 0)
        return 0;
    live->taken++;
    return jm_ledger_add(jm_live_ledger_get(live), event);
}

/* A damaged line is named once it reaches the archive. */
static int take_lines(struct jm_live_ledger *live, struct jm_buffer *lines)
{
    struct jm_event_sink sink = {take_event, live};
    live->taken = 0;
    for (size_t at = 0, length; at < lines->size; at += length + 1) {
        length = strcspn(lines->data + at, "\n");
        if (jm_entry_parse(lines->data + at, length, sink, NULL) == -ENOMEM)
            return -ENOMEM;
    }
    return jm_buffer_status(lines);
}

int jm_live_ledger_refresh(struct jm_live_ledger *live,
                           void (*damage)(void *context, const char *path, const char *why),
                           void *context, double *now, struct jm_error *err)
{
    /* Entries and marks move from the runtime folder to the archive, so looking in that order
     * misses none; the ledger drops what it gets twice. Until the mark has moved, the name does not
     * lead to the entries that have. */
    bool in_run = live->spool_dir[0] != '\0';
    bool mark_waits = in_run && access(live->waiting_mark, F_OK) == 0;
    bool is_own =
        in_run && (mark_waits || live->is_own_id || access(live->archived_mark, F_OK) == 0);
    struct jm_buffer lines = {0};
    if (is_own)
        read_spools(live->spool_dir, mark_waits, &lines);

    struct jm_job_ledger_state state = {.now = NAN};
    int rc = jm_job_ledger_refresh(live->job, jm_unix_seconds(), damage, context, &state, err);
    if (rc == 0 || rc == -ENOENT || rc == -ENODATA) {
        if (take_lines(live, &lines) < 0)
            rc = jm_fail(err, -ENOMEM, "no memory for the ledger of %.200s", live->name);
        else if (rc == 0 || live->taken > 0)
            rc = 0;
        else
            rc = jm_fail(err, -ENODATA, "nothing was logged under the name \"%.200s\" in %.200s",
                         live->name, live->state_dir);
    }
    jm_buffer_free(&lines);
    *now = is_own || !isnan(state.now) ? jm_unix_seconds() : NAN;
    return rc;
}
