#include "agent/closing.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/channel.h"
#include "agent/gathering.h"
#include "agent/keeper.h"
#include "agent/recorder.h"
#include "agent/sharing.h"
#include "base/file.h"
#include "loop/worker.h"
#include "report/report.h"
#include "store/archive.h"

#define FIRST_PAUSE_MS 5
#define LONGEST_PAUSE_MS 1000
#define PAUSE_AFTER_FAILURE_MS 50
#define SHARING_PAUSE_MS 50
#define SPEAKER_MS 1000
/* Reading takes longer than writing, where a job has thousands of nodes. */
#define READ_PATIENCE_NS (JM_RECORDER_SILENCE_NS - 2 * JM_NS_PER_SECOND)

/* Tasks live on the heap, and are left there if their worker gets stuck. */
struct roll_task {
    const struct jm_plan *plan;
    const char *job_id;
    const char *skipped_part;
    struct jm_roll_call call;
};

static void count_part(struct jm_roll_call *call, const struct jm_profile *profile)
{
    jm_roll_call_add(call, profile,
                     jm_profile_state(profile, jm_unix_seconds(), jm_process_is_gone));
}

static int count_stored_part(void *context, const char *part, const struct jm_profile *profile)
{
    struct roll_task *task = context;
    if (strcmp(part, task->skipped_part) != 0)
        count_part(&task->call, profile);
    return 0;
}

static void count_stored_parts(void *context)
{
    struct roll_task *task = context;
    jm_archive_read(task->plan->state_dir, task->job_id, task->plan->known.identity.launch,
                    &(struct jm_archive_visitor){.part = count_stored_part, .context = task}, NULL);
}

/* This node's ranks are counted from its folder, which works though the archive does not. */
static struct jm_roll_call call_roll(const struct jm_closing *closing)
{
    struct jm_roll_call call = {0};
    struct jm_profile own;
    jm_profile_init(&own);
    bool has_own = jm_keeper_read_checkpoint(closing->folder, &own) == 0;
    count_part(&call, &own);
    jm_profile_free(&own);
    if (closing->run->place.size > 0 && call.runs >= (size_t)closing->run->place.size)
        return call;
    struct roll_task *task = malloc(sizeof *task);
    if (!task)
        return call;
    *task = (struct roll_task){closing->plan, jm_archiver_job_id(closing->archiver),
                               has_own ? closing->part : "", call};
    if (!jm_archiver_call(closing->archiver, count_stored_parts, task, JM_ARCHIVE_PATIENCE_NS))
        return call; /* NOLINT(clang-analyzer-unix.Malloc): the worker may still have it. */
    call = task->call;
    free(task);
    return call;
}

/* Returns false if the supervisor is gone, or was asked to end. */
static bool pause_for(int channel, int ms)
{
    struct jm_channel_message message;
    jm_channel_say(channel, JM_MESSAGE_ALIVE, "");
    poll(&(struct pollfd){channel, POLLIN, 0}, 1, ms);
    int rc = jm_channel_receive(channel, &message);
    return rc == -EAGAIN || (rc == 0 && message.type != JM_MESSAGE_HURRY);
}

void jm_closing_await_launch(struct jm_closing *closing)
{
    const struct jm_plan *plan = closing->plan;
    struct jm_gathering gathering = {
        .expected_runs = closing->run->place.size > 0 ? (size_t)closing->run->place.size : 1,
        .arrival_time = closing->run->start_time,
        .failure_time = closing->run->status ? closing->run->end_time : NAN,
    };
    for (int pause_ms = FIRST_PAUSE_MS;; pause_ms += pause_ms / 2) {
        closing->roll = call_roll(closing);
        if (jm_gathering_is_over(&gathering, closing->roll, jm_steady_now(plan->clock)))
            return;
        int longest_ms = isnan(gathering.failure_time) ? LONGEST_PAUSE_MS : PAUSE_AFTER_FAILURE_MS;
        pause_ms = pause_ms < longest_ms ? pause_ms : longest_ms;
        if (!pause_for(closing->channel, pause_ms))
            return;
    }
}

void jm_closing_check_sharing(const struct jm_closing *closing)
{
    const struct jm_plan *plan = closing->plan;
    bool failed = closing->run->status || closing->roll.failed;
    enum jm_sharing sharing;
    bool due;
    /* A launch that failed at once may never have started on the others. */
    do {
        due = jm_steady_now(plan->clock) - closing->run->start_time >= JM_ARRIVAL_SECONDS;
        sharing = jm_sharing_look(plan, closing->archiver, closing->part);
    } while ((sharing == JM_SHARING_EMPTY || sharing == JM_SHARING_ALONE) && !due && !failed &&
             pause_for(closing->channel, SHARING_PAUSE_MS));
    if (due && sharing == JM_SHARING_ALONE)
        jm_sharing_warn(plan, closing->channel);
}

bool jm_closing_step_in(struct jm_closing *closing)
{
    const struct jm_identity *identity = &closing->plan->known.identity;
    /* Open MPI's launcher follows TERM with KILL as soon as any rank has gone. */
    if (identity->place.launcher == JM_LAUNCHER_OPEN_MPI && !identity->inherited &&
        closing->run->status && closing->run->asked.signal == SIGTERM)
        pause_for(closing->channel, SPEAKER_MS);
    if (identity->place.launcher != JM_LAUNCHER_PMI || identity->inherited || identity->step ||
        !closing->run->status)
        return false;
    jm_closing_await_launch(closing);
    if (closing->roll.has_speaker && closing->roll.speaker == identity->place.rank)
        return true;
    /* This rank's exit would be the end of the one that prints. */
    if (closing->roll.has_speaker)
        pause_for(closing->channel, SPEAKER_MS);
    return false;
}

struct report_task {
    struct jm_report_source source;
    const struct jm_plan *plan;
    bool prints;
    int rc;
    struct jm_error err;
    struct jm_buffer text;
    struct jm_buffer json;
};

static void make_report(void *context)
{
    struct report_task *task = context;
    bool wants_json = task->plan->report_path;
    struct json_object *report = NULL;
    task->rc = jm_report_build(&task->source, wants_json ? JM_REPORT_WHOLE : JM_REPORT_BRIEF,
                               jm_unix_seconds(), &report, &task->err);
    if (task->rc < 0)
        return;
    if (task->prints)
        jm_report_text(report, false, &task->text);
    if (wants_json)
        jm_json_write(report, &task->json);
    json_object_put(report);
}

static void write_report(void *context)
{
    struct report_task *task = context;
    int fd =
        open(task->plan->report_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0666);
    task->rc = fd < 0 ? -errno : jm_write_all(fd, task->json.data, task->json.size);
    if (fd >= 0 && close(fd) < 0 && task->rc == 0)
        task->rc = -errno;
}

/* Returns false if the task is stuck. */
static bool deliver_json(const struct jm_closing *closing, struct report_task *task)
{
    if (jm_plan_reports_to_stream(closing->plan)) {
        jm_channel_send(closing->channel, JM_MESSAGE_JSON, task->json.data, task->json.size, true);
        return true;
    }
    /* Not the archiver's worker: this file can be written though the archive hangs. */
    struct jm_worker *worker = NULL;
    jm_channel_say(closing->channel, JM_MESSAGE_ALIVE, "");
    if (jm_worker_create(&worker) < 0)
        write_report(task);
    else if (jm_worker_submit(worker, write_report, task) == 0)
        jm_worker_wait(worker, JM_ARCHIVE_PATIENCE_NS);
    bool finished = jm_worker_destroy(worker);
    if (!finished || task->rc < 0) {
        struct jm_error err;
        jm_error_set(&err, "cannot write %s: %s", closing->plan->report_path,
                     finished ? strerror(-task->rc) : "it does not answer");
        jm_channel_say(closing->channel, JM_MESSAGE_WARNING, err.message);
    }
    return finished;
}

bool jm_closing_report(const struct jm_closing *closing, const struct jm_profile *own)
{
    const struct jm_plan *plan = closing->plan;
    const struct report_task blank = {
        .source = {.state_dir = plan->state_dir,
                   .job_id = jm_archiver_job_id(closing->archiver),
                   .own_part = closing->part,
                   .own_profile = own,
                   .failed_launch = closing->roll.failed ? plan->known.identity.launch : NULL},
        .plan = plan,
        .prints = closing->prints && !plan->quiet,
    };
    struct report_task *tasks = malloc(2 * sizeof *tasks), *task = tasks;
    if (!tasks)
        return true;
    tasks[0] = tasks[1] = blank;
    jm_channel_say(closing->channel, JM_MESSAGE_ALIVE, "");
    bool finished = jm_archiver_call(closing->archiver, make_report, task, READ_PATIENCE_NS);
    if (!finished) {
        /* What this node holds in memory is better than nothing. */
        task = &tasks[1];
        task->source.state_dir = NULL;
        make_report(task);
    }
    if (task->rc < 0)
        jm_channel_say(closing->channel, JM_MESSAGE_WARNING, task->err.message);
    if (task->text.size)
        jm_channel_send(closing->channel, JM_MESSAGE_TEXT, task->text.data, task->text.size, true);
    if (task->json.size)
        finished &= deliver_json(closing, task);
    if (finished) {
        jm_buffer_free(&task->text);
        jm_buffer_free(&task->json);
        free(tasks);
    }
    return finished; /* NOLINT(clang-analyzer-unix.Malloc): a stuck worker still has the tasks. */
}
