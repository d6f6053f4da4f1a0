#include "agent/daemon/observer/record.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/daemon/observer/followed.h"
#include "agent/daemon/observer/job_gpus.h"
#include "agent/daemon/observer/rise.h"
#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/profile_file.h"
#include "loop/log.h"

#define MAGIC "jobmeter-observed "
#define VERSION 1
#define INTERVAL_NS (5 * JM_NS_PER_SECOND)
#define RETRY_NS JM_NS_PER_SECOND
#define PATIENCE_NS (5 * JM_NS_PER_SECOND)
/* A large record is written less often, so that encoding takes a twentieth of the loop at most. */
#define REST_FACTOR 20

enum {
    KIND,
    OWNER,
    KEY,
    NAME,
    PROFILE,
    KEPT,
    FIELD_COUNT
};

struct jm_observer_record {
    struct jm_observer *observer;
    char path[PATH_MAX], draft[PATH_MAX];
    uint64_t begun, written; /* Numbers of records. */
    bool changed, requested, writing;
    int64_t begun_ns, rest_until_ns;
    /* The queue's, while `writing`. */
    struct jm_buffer bytes;
    int code;
};

static void add_field(struct jm_buffer *out, const char *bytes, size_t size)
{
    jm_buffer_printf(out, "%zu\n", size);
    jm_buffer_append(out, bytes, size);
    jm_buffer_add_char(out, '\n');
}

static void add_profile(struct jm_buffer *out, const struct jm_profile *profile)
{
    struct jm_buffer bytes = {0};
    jm_profile_encode(profile, &bytes);
    add_field(out, jm_buffer_text(&bytes), bytes.size);
    out->failed |= bytes.failed;
    jm_buffer_free(&bytes);
}

static void add_part(struct jm_buffer *out, struct jm_followed *part)
{
    char owner[16];
    snprintf(owner, sizeof owner, "%u", (unsigned)part->owner);
    if (part->kind->before_record)
        part->kind->before_record(part);
    const char *const texts[] = {part->kind->name, owner, part->key, part->name};
    for (size_t i = 0; i < JM_COUNT(texts); i++)
        add_field(out, texts[i], strlen(texts[i]));
    add_profile(out, &part->profile);
    add_profile(out, &part->kept);
}

/* Each user's share of the total's series is one of its parameters. */
static void note_shares(struct jm_observer *observer)
{
    for (size_t i = 0; i < observer->accounts.count; i++) {
        const struct jm_account *account = observer->accounts.items[i];
        char uid[16], share[64];
        snprintf(uid, sizeof uid, "%u", (unsigned)account->uid);
        snprintf(share, sizeof share, "%.0f %.0f", account->used[JM_QUOTA_MAIN_SERIES],
                 account->used[JM_QUOTA_MAIN_BYTES]);
        if (account->used[JM_QUOTA_MAIN_BYTES] > 0)
            jm_profile_set_param(&observer->total, uid, share);
    }
}

static void restore_shares(struct jm_observer *observer)
{
    for (size_t i = 0; i < observer->total.param_count; i++) {
        const struct jm_param *share = &observer->total.params[i];
        struct jm_account *account =
            jm_account_of(&observer->accounts, (uid_t)strtoul(share->name, NULL, 10));
        char *rest = share->value;
        if (account && rest) {
            account->used[JM_QUOTA_MAIN_SERIES] = strtod(rest, &rest);
            account->used[JM_QUOTA_MAIN_BYTES] = strtod(rest, NULL);
        }
    }
}

static void write_file(void *context)
{
    struct jm_observer_record *record = context;
    int fd = open(record->draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    int rc = fd < 0 ? -errno : jm_write_all(fd, record->bytes.data, record->bytes.size);
    if (rc == 0 && fdatasync(fd) < 0 && errno != EINVAL)
        rc = -errno;
    if (fd >= 0 && close(fd) < 0 && rc == 0)
        rc = -errno;
    if (rc == 0 && rename(record->draft, record->path) < 0)
        rc = -errno;
    if (rc < 0)
        unlink(record->draft);
    record->code = rc;
}

static void on_written(void *context)
{
    struct jm_observer_record *record = context;
    record->writing = false;
    jm_buffer_free(&record->bytes);
    if (record->code == 0) {
        record->written = record->begun;
        jm_followed_advance_soon(record->observer);
        return;
    }
    jm_log_rarely("cannot write %s: %s; finished jobs wait in the runtime folder", record->path,
                  strerror(-record->code));
    record->changed = record->requested = true;
    record->rest_until_ns = jm_monotonic_ns() + RETRY_NS;
}

static void begin_writing(struct jm_observer_record *record)
{
    struct jm_observer *observer = record->observer;
    record->begun_ns = jm_monotonic_ns();
    jm_buffer_printf(&record->bytes, MAGIC "%d\n", VERSION);
    note_shares(observer);
    add_profile(&record->bytes, &observer->total);
    for (size_t i = 0; i < observer->part_count; i++)
        add_part(&record->bytes, observer->parts[i]);
    record->rest_until_ns = record->begun_ns + REST_FACTOR * (jm_monotonic_ns() - record->begun_ns);
    if (record->bytes.failed ||
        jm_queue_submit(observer->archive_queue, write_file, on_written, record) < 0) {
        jm_buffer_free(&record->bytes);
        return;
    }
    record->begun++;
    record->writing = true;
    record->changed = record->requested = false;
}

void jm_observer_record_write_if_due(struct jm_observer_record *record)
{
    if (!record->changed || record->writing)
        return;
    int64_t now_ns = jm_monotonic_ns();
    if (now_ns >= record->rest_until_ns &&
        (record->requested || now_ns - record->begun_ns >= INTERVAL_NS))
        begin_writing(record);
    else if (record->requested)
        jm_timer_set(record->observer->advance_timer, record->rest_until_ns - now_ns);
}

void jm_observer_record_flush(struct jm_observer_record *record)
{
    struct jm_queue *queue = record->observer->archive_queue;
    if (jm_queue_drain(queue, PATIENCE_NS) && record->changed) {
        begin_writing(record);
        jm_queue_drain(queue, PATIENCE_NS);
    }
}

void jm_observer_record_touch(struct jm_observer_record *record)
{
    record->changed = true;
}

uint64_t jm_observer_record_request(struct jm_observer_record *record)
{
    record->changed = record->requested = true;
    return record->begun + 1;
}

bool jm_observer_record_has(const struct jm_observer_record *record, uint64_t number)
{
    return record->written >= number;
}

struct field {
    const char *text;
    size_t size;
};

/* Ends the field with a NUL, in place. */
static bool take_field(char **at, const char *end, struct field *out)
{
    char *start;
    size_t size = strtoul(*at, &start, 10);
    if (start == *at || *start++ != '\n' || size >= (size_t)(end - start) || start[size] != '\n')
        return false;
    start[size] = '\0';
    *out = (struct field){start, size};
    *at = start + size + 1;
    return true;
}

static int restore_part(struct jm_observer *observer, const struct field *fields)
{
    const struct jm_follower *const kinds[] = {&jm_follower_run, &jm_follower_loose,
                                               &jm_follower_slurm};
    const struct jm_follower *kind = NULL;
    for (size_t i = 0; i < JM_COUNT(kinds); i++)
        if (strcmp(kinds[i]->name, fields[KIND].text) == 0)
            kind = kinds[i];
    if (!kind || jm_followed_find(observer, fields[KEY].text))
        return -EBADMSG;
    uid_t owner = (uid_t)strtoul(fields[OWNER].text, NULL, 10);
    struct jm_followed *part = jm_followed_add(observer, kind, fields[KEY].text, owner);
    if (!part)
        return -ENOMEM;
    jm_copy_text(part->name, sizeof part->name, fields[NAME].text);
    int rc = jm_profile_decode(fields[PROFILE].text, fields[PROFILE].size, &part->profile, NULL);
    int kept_rc = jm_profile_decode(fields[KEPT].text, fields[KEPT].size, &part->kept, NULL);
    /* Taken in afresh, so that the user is charged for them. */
    struct jm_series_set series = part->profile.tally.series;
    part->profile.tally.series = (struct jm_series_set){0};
    jm_rise_series(part, &series, JM_RISE_COUNTED);
    jm_series_set_free(&series);
    jm_job_gpus_admit(part);
    int restored = kind->restore(part);
    return rc < 0 ? rc : kept_rc < 0 ? kept_rc : restored;
}

static int restore(struct jm_observer *observer, char *at, const char *end)
{
    struct field fields[FIELD_COUNT];
    if (!take_field(&at, end, fields))
        return -EBADMSG;
    int worst = jm_profile_decode(fields->text, fields->size, &observer->total, NULL);
    restore_shares(observer);
    while (at < end) {
        for (size_t i = 0; i < FIELD_COUNT; i++)
            if (!take_field(&at, end, &fields[i]))
                return -EBADMSG;
        int rc = restore_part(observer, fields);
        worst = worst < 0 ? worst : rc;
    }
    return worst;
}

static int read_record(struct jm_observer_record *record, const struct jm_buffer *bytes,
                       struct jm_error *err)
{
    char *rest = NULL;
    long version = jm_starts_with(jm_buffer_text(bytes), MAGIC)
                       ? strtol(bytes->data + strlen(MAGIC), &rest, 10)
                       : 0;
    if (version > VERSION)
        return jm_fail(err, -ENOTSUP, "%.400s has format %ld, from a newer jobmeter", record->path,
                       version);
    int rc =
        version == VERSION ? restore(record->observer, rest, bytes->data + bytes->size) : -EBADMSG;
    if (rc == -ENOMEM)
        return jm_fail(err, rc, "no memory to read %.400s", record->path);
    if (rc < 0)
        jm_log("%s is damaged; the sum of all jobs goes on from what could be read", record->path);
    return 0;
}

int jm_observer_record_open(struct jm_observer *observer, struct jm_error *err)
{
    struct jm_observer_record *record = observer->record = calloc(1, sizeof *record);
    if (!record)
        return jm_fail(err, -ENOMEM, "no memory for the observer");
    record->observer = observer;
    if (jm_path(record->path, PATH_MAX, "%s/observed", observer->daemon->node_dir) < 0 ||
        jm_path(record->draft, PATH_MAX, "%s.draft", record->path) < 0)
        return jm_fail(err, -ENAMETOOLONG, "the state folder's path is too long");
    struct jm_buffer bytes = {0};
    int rc = jm_read_file(record->path, SIZE_MAX, &bytes, err);
    if (rc == 0)
        rc = read_record(record, &bytes, err);
    jm_buffer_free(&bytes);
    return rc == -ENOENT ? 0 : rc;
}

void jm_observer_record_destroy(struct jm_observer_record *record)
{
    free(record);
}
