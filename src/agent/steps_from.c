#include "agent/steps_from.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "agent/step_feed.h"
#include "base/array.h"
#include "base/text.h"
#include "loop/worker.h"
#include "segment/event_files.h"

/* Less than the supervisor waits for the recorder. */
#define START_PATIENCE_MS 1000
#define END_PATIENCE_NS (5 * JM_NS_PER_SECOND)
/* A log without dates is timed by its arrival, so a change is read at once, but not more often. */
#define LEAST_PAUSE_MS 10
#define FILE_PAUSE_MS 200
#define FOLDER_PAUSE_MS 1000
/* A file's time is only as fine as the kernel's tick. */
#define FILE_TIME_DOUBT_SECONDS 0.01

/* With the marks, what a recorder leaves for one that replaces it. */
struct place {
    double start_time;
    uint64_t steps;
    bool had_content;
};

struct jm_steps_from {
    const struct jm_plan *plan;
    struct jm_worker *worker;
    int ready_fd, stop_fd;
    /* The worker's, unless it is idle. */
    struct jm_part_folder folder;
    char place_file[32];
    struct jm_log_tail tail;
    struct jm_step_feed feed;
    struct jm_event_log log;
    double looked_time;
    struct jm_error trouble; /* With the latest look. */
};

static void save_place(const struct jm_steps_from *self)
{
    const struct jm_step_feed *feed = &self->feed;
    struct jm_buffer bytes = {0};
    jm_buffer_append(&bytes, &(struct place){feed->start_time, feed->steps, feed->had_content},
                     sizeof(struct place));
    for (size_t i = 0; i < self->tail.mark_count; i++)
        jm_buffer_append(&bytes, &self->tail.marks[i], sizeof *self->tail.marks);
    if (!bytes.failed)
        jm_part_folder_put(&self->folder, self->place_file, bytes.data, bytes.size, NULL);
    jm_buffer_free(&bytes);
}

/* Returns the steps that were found before, or -1 if this is the run's first recorder. */
static int64_t load_place(struct jm_steps_from *self)
{
    struct jm_buffer bytes = {0};
    struct place place;
    struct jm_tail_mark *mark;
    bool found = jm_part_folder_get(&self->folder, self->place_file, &bytes) == 0 &&
                 bytes.size >= sizeof place;
    if (found) {
        memcpy(&place, bytes.data, sizeof place);
        self->feed.start_time = place.start_time;
        self->feed.had_content = place.had_content;
    }
    for (size_t at = sizeof place; found && at + sizeof *mark <= bytes.size; at += sizeof *mark) {
        if ((mark = JM_ARRAY_PUSH(self->tail.marks, self->tail.mark_count))) {
            memcpy(mark, bytes.data + at, sizeof *mark);
            mark->has_begun = false;
        }
    }
    jm_buffer_free(&bytes);
    return found ? (int64_t)place.steps : -1;
}

static void skip_earlier_attempts(struct jm_steps_from *self)
{
    self->feed.start_time = self->looked_time;
    jm_log_tail_read(&self->tail, NULL, NULL, NULL);
    for (size_t i = 0; i < self->tail.mark_count; i++)
        self->feed.had_content |= self->tail.marks[i].offset > 0;
    save_place(self);
}

static int take_piece(void *context, const struct jm_tail_piece *piece)
{
    struct jm_steps_from *self = context;
    double now = jm_steady_now(self->plan->clock), age = jm_unix_seconds() - piece->written_time;
    /* The file's time comes from its server's clock, so it is believed only within bounds. */
    bool was_late = age > FILE_TIME_DOUBT_SECONDS && now - age > self->looked_time;
    self->feed.has_many_files = self->tail.is_folder;
    return jm_step_feed_take(&self->feed, piece,
                             was_late ? now - age + FILE_TIME_DOUBT_SECONDS : now);
}

static void look(struct jm_steps_from *self)
{
    uint64_t steps = self->feed.steps;
    double now = jm_steady_now(self->plan->clock);
    if (jm_log_tail_read(&self->tail, take_piece, self, &self->trouble) == 0)
        self->trouble.message[0] = '\0';
    self->looked_time = now;
    if (self->feed.steps != steps)
        save_place(self);
}

/* Returns false once the job has ended. Where inotify fails or is blind, the pause does. */
static bool await_change(const struct jm_steps_from *self, int changes)
{
    struct pollfd sources[] = {{self->stop_fd, POLLIN, 0}, {changes, POLLIN, 0}};
    if (!self->tail.is_folder)
        inotify_add_watch(changes, self->tail.path, IN_MODIFY | IN_ATTRIB | IN_MOVE_SELF);
    if (poll(sources, 1, LEAST_PAUSE_MS) <= 0)
        poll(sources, 2, self->tail.is_folder ? FOLDER_PAUSE_MS : FILE_PAUSE_MS);
    char notices[4096];
    while (sources[1].revents && read(changes, notices, sizeof notices) == sizeof notices)
        continue;
    return !sources[0].revents;
}

static void follow(void *context)
{
    struct jm_steps_from *self = context;
    self->looked_time = jm_steady_now(self->plan->clock);
    int64_t earlier_steps = load_place(self);
    if (earlier_steps < 0)
        skip_earlier_attempts(self);
    eventfd_write(self->ready_fd, 1);
    int changes = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    for (bool goes_on = true; goes_on && !self->feed.failure.message[0];) {
        goes_on = await_change(self, changes);
        look(self);
    }
    jm_step_feed_finish(&self->feed);
    self->feed.steps += earlier_steps > 0 ? (uint64_t)earlier_steps : 0;
    jm_event_log_close(&self->log);
    if (changes >= 0)
        close(changes);
}

static void destroy(struct jm_steps_from *self)
{
    jm_worker_destroy(self->worker);
    if (self->ready_fd >= 0)
        close(self->ready_fd);
    if (self->stop_fd >= 0)
        close(self->stop_fd);
    free(self->tail.marks);
    free(self);
}

static int place_log(struct jm_steps_from *self)
{
    struct jm_event_log *log = &self->log;
    if (self->folder.fd >= 0) {
        jm_copy_text(log->spool_dir, sizeof log->spool_dir, self->folder.path);
        return 0;
    }
    jm_copy_text(log->state_dir, sizeof log->state_dir, self->plan->state_dir);
    return log->state_dir[0] ? jm_archive_spelling(self->plan->known.identity.job_id, log->job)
                             : -ENOENT;
}

struct jm_steps_from *jm_steps_from_start(const struct jm_plan *plan,
                                          const struct jm_part_folder *folder)
{
    struct jm_steps_from *self = NULL;
    if (!plan->steps_from || plan->known.identity.place.rank != 0 ||
        !(self = calloc(1, sizeof *self)))
        return NULL;
    self->plan = plan;
    self->folder = *folder;
    self->tail.path = plan->steps_from;
    self->feed = (struct jm_step_feed){.log = &self->log, .pattern = plan->step_pattern};
    snprintf(self->place_file, sizeof self->place_file, "%d.tail", (int)plan->supervisor.pid);
    self->ready_fd = eventfd(0, EFD_CLOEXEC);
    self->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (self->ready_fd < 0 || self->stop_fd < 0 || place_log(self) < 0 ||
        jm_worker_create(&self->worker) < 0) {
        destroy(self);
        return NULL;
    }
    jm_worker_submit(self->worker, follow, self);
    poll(&(struct pollfd){self->ready_fd, POLLIN, 0}, 1, START_PATIENCE_MS);
    return self;
}

static void explain(const struct jm_steps_from *self, struct jm_error *warning)
{
    const char *path = self->tail.path;
    if (self->feed.failure.message[0])
        jm_error_set(warning, "--steps-from %s: %s", path, self->feed.failure.message);
    else if (self->trouble.message[0])
        jm_error_set(warning, "--steps-from found no steps: %s", self->trouble.message);
    else
        jm_error_set(warning, "--steps-from %s: the job wrote nothing new to it", path);
}

bool jm_steps_from_finish(struct jm_steps_from *follower, struct jm_error *warning)
{
    if (!follower)
        return true;
    eventfd_write(follower->stop_fd, 1);
    if (!jm_worker_wait(follower->worker, jm_worker_busy_ns(follower->worker) + END_PATIENCE_NS)) {
        jm_error_set(warning, "--steps-from %s does not answer, so its last steps are missing",
                     follower->plan->steps_from);
        return false;
    }
    if (follower->feed.steps == 0)
        explain(follower, warning);
    destroy(follower);
    return true;
}
