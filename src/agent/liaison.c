#include "agent/liaison.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "agent/channel.h"
#include "agent/recorder.h"
#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/tracker.h"
#include "job/paths.h"

#define READY_PATIENCE_SECONDS 2
#define MAX_RESTARTS 3

static void say(const char *label, const char *message)
{
    struct jm_buffer line = {0};
    jm_buffer_add(&line, label);
    jm_add_printable(&line, message);
    jm_buffer_add_char(&line, '\n');
    jm_write_all(STDERR_FILENO, line.data, line.size);
    jm_buffer_free(&line);
}

void jm_liaison_warn(struct jm_liaison *liaison, const char *message)
{
    if (liaison->warned || !jm_plan_speaks(liaison->plan))
        return;
    liaison->warned = true;
    say("jobmeter: warning: ", message);
}

static int fork_recorder(struct jm_liaison *liaison, struct jm_error *err)
{
    /* In a group of its own, it can still write the job down after the job's group is killed. */
    int rc =
        jm_child_start(JM_RECORDER_NAME, true, jm_recorder_main, liaison->plan, &liaison->recorder);
    liaison->heard_ns = jm_monotonic_ns();
    return rc < 0 ? jm_fail(err, rc, "cannot start the recorder: %s", strerror(-rc)) : 0;
}

static int try_runtime_dir(struct jm_liaison *liaison, struct jm_error *err)
{
    int rc = fork_recorder(liaison, err);
    if (rc < 0)
        return rc;
    struct jm_channel_message answer;
    struct pollfd source = {liaison->recorder.fd, POLLIN, 0};
    poll(&source, 1, READY_PATIENCE_SECONDS * 1000);
    rc = jm_channel_receive(source.fd, &answer);
    if (rc == 0 && answer.type == JM_MESSAGE_READY) {
        jm_copy_text(liaison->part_folder, sizeof liaison->part_folder, answer.body);
        return 0;
    }
    jm_child_end(&liaison->recorder, rc == -EAGAIN ? JM_CHILD_ABANDON : JM_CHILD_KILL);
    if (rc == 0)
        return jm_fail(err, -EIO, "%.400s", answer.body);
    return jm_fail(err, rc, "the runtime folder %.400s does not answer",
                   liaison->plan->runtime_dir);
}

void jm_liaison_start(struct jm_liaison *liaison)
{
    static const char *const fallbacks[] = {"/dev/shm", "/tmp"};
    char *dir = liaison->plan->runtime_dir;
    struct jm_error first;
    if (try_runtime_dir(liaison, &first) == 0)
        return;
    char chosen[PATH_MAX];
    jm_copy_text(chosen, sizeof chosen, dir);
    int rc = -ENOENT;
    for (size_t i = 0; i < JM_COUNT(fallbacks) && rc < 0; i++)
        if (jm_user_dir(fallbacks[i], dir, PATH_MAX) == 0 && strcmp(dir, chosen) != 0)
            rc = try_runtime_dir(liaison, NULL);
    struct jm_buffer message = {0};
    if (rc == 0) {
        jm_buffer_printf(&message, "%s; using %s", first.message, dir);
    } else {
        dir[0] = '\0';
        liaison->done = try_runtime_dir(liaison, NULL) < 0;
        jm_buffer_printf(&message, "%s; %s", first.message,
                         liaison->done ? "the job runs unmeasured"
                                       : "MPI calls and the job's own metrics are not measured");
    }
    jm_liaison_warn(liaison, jm_buffer_text(&message));
    jm_buffer_free(&message);
}

struct pollfd jm_liaison_interest(const struct jm_liaison *liaison)
{
    return (struct pollfd){liaison->done ? -1 : liaison->recorder.fd,
                           liaison->run_changed ? POLLIN | POLLOUT : POLLIN, 0};
}

static void take_message(struct jm_liaison *liaison, const struct jm_channel_message *message)
{
    liaison->heard_ns = jm_monotonic_ns();
    if (message->type == JM_MESSAGE_WARNING || message->type == JM_MESSAGE_UNUSABLE)
        jm_liaison_warn(liaison, message->body);
    if (message->type == JM_MESSAGE_DUE && message->size == sizeof liaison->due_time)
        memcpy(&liaison->due_time, message->body, sizeof liaison->due_time);
    liaison->must_end_job |= message->type == JM_MESSAGE_END_HUNG;
    if ((message->type == JM_MESSAGE_HANGS || message->type == JM_MESSAGE_END_HUNG) &&
        message->size && jm_plan_speaks(liaison->plan))
        say("jobmeter: hang: ", message->body);
    if (message->type == JM_MESSAGE_TEXT)
        jm_buffer_append(&liaison->text, message->body, message->size);
    if (message->type == JM_MESSAGE_JSON)
        jm_buffer_append(&liaison->json, message->body, message->size);
    if (message->type == JM_MESSAGE_DONE) {
        jm_child_end(&liaison->recorder, message->size ? JM_CHILD_ABANDON : JM_CHILD_AWAIT);
        liaison->done = true;
    }
}

static void replace_recorder(struct jm_liaison *liaison)
{
    jm_child_end(&liaison->recorder, JM_CHILD_ABANDON);
    jm_buffer_free(&liaison->text);
    jm_buffer_free(&liaison->json);
    liaison->run_changed = true;
    liaison->done = liaison->restarts++ == MAX_RESTARTS || fork_recorder(liaison, NULL) < 0;
    if (liaison->done)
        jm_liaison_warn(liaison, "the recorder keeps being killed; the job runs on unmeasured");
}

void jm_liaison_serve(struct jm_liaison *liaison)
{
    struct jm_channel_message message;
    for (int rc = 0; rc != -EAGAIN && !liaison->done;) {
        rc = jm_channel_receive(liaison->recorder.fd, &message);
        if (rc == 0)
            take_message(liaison, &message);
        if (rc == -EPIPE)
            replace_recorder(liaison);
    }
    if (liaison->run_changed && !liaison->done)
        liaison->run_changed = jm_channel_send(liaison->recorder.fd, JM_MESSAGE_RUN, liaison->run,
                                               sizeof *liaison->run, false) == -EAGAIN;
}

int64_t jm_liaison_deadline_ns(const struct jm_liaison *liaison)
{
    return liaison->heard_ns + JM_RECORDER_SILENCE_NS;
}

void jm_liaison_hurry(const struct jm_liaison *liaison)
{
    if (!liaison->done)
        jm_channel_send(liaison->recorder.fd, JM_MESSAGE_HURRY, NULL, 0, false);
}

static void write_json(struct jm_liaison *liaison)
{
    /* Appending keeps what the job wrote, where the stream is a file. */
    const char *path = liaison->plan->report_path;
    int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
    int rc = fd < 0 ? -errno : jm_write_all(fd, liaison->json.data, liaison->json.size);
    if (fd >= 0)
        close(fd);
    if (rc < 0) {
        struct jm_error err;
        jm_error_set(&err, "cannot write %.400s: %s", path, strerror(-rc));
        jm_liaison_warn(liaison, err.message);
    }
}

void jm_liaison_finish(struct jm_liaison *liaison, bool print_text)
{
    if (!liaison->done)
        jm_liaison_warn(liaison, "the recorder does not answer; is the runtime folder hung?");
    jm_child_end(&liaison->recorder, JM_CHILD_ABANDON);
    if (liaison->json.size)
        write_json(liaison);
    if (print_text)
        jm_write_all(STDERR_FILENO, liaison->text.data, liaison->text.size);
    jm_buffer_free(&liaison->text);
    jm_buffer_free(&liaison->json);
}
