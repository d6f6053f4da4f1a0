#include "agent/recorder.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/resource.h>

#include "agent/channel.h"
#include "agent/closing.h"
#include "agent/hang_watch.h"
#include "agent/keeper.h"
#include "agent/recovery.h"
#include "agent/roster.h"
#include "agent/sampler.h"
#include "agent/sharing.h"
#include "agent/steps_from.h"
#include "base/text.h"
#include "collect/node.h"
#include "loop/child.h"
#include "loop/worker.h"
#include "store/hang_order.h"

/* How often a run that is not the holder sees whether it should take over. No round number,
 * or in a job that lasts whole seconds each would do so just before it ends. */
#define STANDBY_NS (937 * JM_NS_PER_MS)
/* By then the code that only starts things has run. */
#define SETTLING_NS (2 * JM_NS_PER_SECOND)
#define RECOVERY_PATIENCE_NS (2 * JM_NS_PER_SECOND)
/* Only a record that can be neither read nor removed would take more. */
#define MAX_HANDOVER_ROUNDS 100
#define DYING_NS (5 * JM_NS_PER_SECOND)
#define LAST_SAVE_NS JM_NS_PER_SECOND
/* By then every node has written to the archive, however slowly it started. */
#define SHARING_DUE_SECONDS 30

struct recorder {
    struct jm_plan *plan;
    int channel;
    char part[NAME_MAX + 1];
    struct jm_part_folder folder;
    struct jm_archiver *archiver;
    struct jm_sampler *sampler; /* Only the holder has one. */
    struct jm_steps_from *steps_from;
    bool steps_from_is_stuck;
    struct jm_worker *recovery;
    bool recovery_is_stuck; /* The worker's. */
    struct jm_run run;
    bool has_run;
    bool nested;
    bool orphaned; /* The supervisor is gone. */
    bool warned;
    bool told_of_hang, told_to_end;
    bool looked_early, sharing_is_checked;
};

static int join(struct recorder *self, struct jm_error *err)
{
    const struct jm_plan *plan = self->plan;
    const struct jm_identity *identity = &plan->known.identity;
    /* Without a folder to meet in, each run is a part by itself. */
    bool alone = !plan->runtime_dir[0];
    jm_part_name(identity, alone ? (uint64_t)plan->supervisor.pid : plan->supervisor.space,
                 self->part);
    if (jm_archiver_create(plan->state_dir, identity, self->part, &self->archiver) < 0)
        return jm_fail(err, -ENOMEM, "no memory for the recorder");
    if (alone)
        return 0;
    return jm_part_folder_join(plan->runtime_dir, identity->job_id, self->part, &self->folder, err);
}

static void post_run(struct recorder *self)
{
    jm_roster_post(&self->folder, &self->run, &self->plan->known, NULL);
}

/* Takes what the supervisor has to say, waiting for it until the deadline. */
static void listen_until(struct recorder *self, int64_t deadline_ns)
{
    struct pollfd sources[] = {{self->channel, POLLIN, 0},
                               {jm_sampler_fd(self->sampler), POLLIN, 0}};
    if (poll(sources, 2, jm_ms_until(deadline_ns)) <= 0)
        return;
    if (sources[1].revents)
        jm_sampler_notice(self->sampler);
    struct jm_channel_message message;
    int rc = 0;
    while (self->run.end == JM_RUN_GOING &&
           (rc = jm_channel_receive(self->channel, &message)) == 0) {
        if (message.type == JM_MESSAGE_RUN && message.size == sizeof self->run) {
            memcpy(&self->run, message.body, sizeof self->run);
            self->run.nested = self->nested;
            self->has_run = true;
        }
    }
    if (rc == -EPIPE) {
        self->orphaned = true;
        self->run.end = JM_RUN_LOST;
        self->run.end_time = jm_steady_now(self->plan->clock);
    }
}

static void recover_others(void *context)
{
    struct recorder *self = context;
    self->recovery_is_stuck = !jm_recover_parts(self->plan->runtime_dir);
}

static bool take_over(struct recorder *self)
{
    if (self->sampler)
        return true;
    if (!jm_part_folder_hold(&self->folder, false))
        return false;
    jm_recovery_prepare(&self->folder, self->plan->state_dir, self->part);
    if (jm_sampler_create(self->plan, &self->folder, self->archiver, &self->sampler) < 0) {
        jm_part_folder_release(&self->folder);
        return false;
    }
    if (!self->recovery && self->folder.fd >= 0 && jm_worker_create(&self->recovery) == 0)
        jm_worker_submit(self->recovery, recover_others, self);
    return true;
}

/* Only the holder meets trouble with the archive, and the run that prints warnings may be another.
 */
static void pass_on_trouble(struct recorder *self)
{
    if (self->warned)
        return;
    struct jm_buffer warning = {0};
    const char *trouble = jm_archiver_trouble(self->archiver);
    if (trouble)
        jm_buffer_add(&warning, trouble);
    else if (!self->sampler && jm_plan_speaks(self->plan))
        jm_part_folder_get(&self->folder, JM_PART_TROUBLE, &warning);
    if ((self->warned = warning.size > 0)) {
        jm_buffer_add(&warning, "; the job is not being saved");
        jm_channel_say(self->channel, JM_MESSAGE_WARNING, jm_buffer_text(&warning));
    }
    jm_buffer_free(&warning);
}

/* The checkpoint shows the ends before the holder has tried the archive, and so met any trouble. */
static void await_last_save(const struct recorder *self)
{
    int64_t deadline_ns = jm_monotonic_ns() + LAST_SAVE_NS;
    while (!self->warned && jm_roster_has_unsaved_end(&self->folder) &&
           jm_monotonic_ns() < deadline_ns)
        poll(NULL, 0, 1);
}

static bool must_check_sharing(const struct recorder *self)
{
    return jm_plan_speaks(self->plan) && !self->sharing_is_checked && !self->warned;
}

/* A long job is told while there is time to start it again. */
static void check_sharing_early(struct recorder *self)
{
    if (self->looked_early || !must_check_sharing(self) ||
        jm_steady_now(self->plan->clock) - self->run.start_time < SHARING_DUE_SECONDS)
        return;
    self->looked_early = true;
    enum jm_sharing sharing = jm_sharing_look(self->plan, self->archiver, self->part);
    self->sharing_is_checked = sharing == JM_SHARING_FINE || sharing == JM_SHARING_ALONE;
    if (sharing == JM_SHARING_ALONE)
        jm_sharing_warn(self->plan, self->channel);
}

static void finish_steps_from(struct recorder *self)
{
    struct jm_error warning = {""};
    self->steps_from_is_stuck |= !jm_steps_from_finish(self->steps_from, &warning);
    self->steps_from = NULL;
    if (warning.message[0] && self->has_run)
        jm_channel_say(self->channel, JM_MESSAGE_WARNING, warning.message);
}

/* The holder judges, and each run ends its own processes. */
static void pass_on_hang(struct recorder *self)
{
    if (!self->plan->watches_hangs || self->told_to_end)
        return;
    struct jm_buffer posted = {0};
    const struct jm_buffer *order = self->sampler ? jm_sampler_hang_order(self->sampler) : NULL;
    if (!order && self->plan->known.identity.shared &&
        jm_part_folder_get(&self->folder, JM_PART_HANG, &posted) == 0)
        order = &posted;
    self->told_to_end =
        order && self->plan->kills_hung && jm_hang_order_names(order, self->plan->supervisor);
    if (self->told_to_end)
        jm_channel_send(self->channel, JM_MESSAGE_DUE, &(double){jm_hang_order_due_time(order)},
                        sizeof(double), true);
    if (self->told_to_end || (order && !self->told_of_hang)) {
        struct jm_error words;
        jm_hang_order_message(order, words.message, sizeof words.message);
        jm_channel_say(self->channel, self->told_to_end ? JM_MESSAGE_END_HUNG : JM_MESSAGE_HANGS,
                       words.message);
        self->told_of_hang = true;
    }
    jm_buffer_free(&posted);
}

static void learn_of_hang_late(struct recorder *self)
{
    if (!self->plan->kills_hung || self->run.hung || !self->run.status ||
        !jm_hang_was_ordered(self->plan, &self->folder, jm_archiver_job_id(self->archiver)))
        return;
    jm_run_set_hung(&self->run);
    jm_channel_say(self->channel, JM_MESSAGE_END_HUNG, "");
}

static void follow_run(struct recorder *self)
{
    post_run(self);
    int64_t settled_ns = jm_monotonic_ns() + SETTLING_NS;
    while (self->run.end == JM_RUN_GOING) {
        if (jm_monotonic_ns() >= settled_ns) {
            jm_shed_code_pages();
            settled_ns = INT64_MAX;
        }
        check_sharing_early(self);
        int64_t wake_ns = take_over(self) ? jm_sampler_advance(self->sampler, &self->run)
                                          : jm_monotonic_ns() + STANDBY_NS;
        pass_on_trouble(self);
        pass_on_hang(self);
        listen_until(self, wake_ns);
    }
    learn_of_hang_late(self);
    finish_steps_from(self);
    post_run(self);
}

/* Ranks end together, and if each saved its own end, writes would grow with their number. A failure
 * cannot wait, since the launcher is about to kill the others. */
static bool can_leave_ends_to_others(const struct recorder *self)
{
    return !self->sampler && self->run.end == JM_RUN_EXITED && self->run.status == 0 &&
           jm_roster_has_going_run(&self->folder, self->plan->supervisor.space);
}

/* A run that finds the part held leaves its end to the holder. So a holder, having let go, looks
 * for ends that came too late for it. The last profile saved here stays in `*kept`. */
static struct jm_profile *hand_over(struct recorder *self, struct jm_sampler **kept)
{
    struct jm_profile *profile = NULL;
    /* A lone run has nobody to leave its end to. What holds the lock is a recorder still dying. */
    int64_t deadline_ns = jm_monotonic_ns() + DYING_NS;
    while (!self->plan->known.identity.shared && !take_over(self) &&
           jm_monotonic_ns() < deadline_ns)
        poll(NULL, 0, 10);
    for (int round = 0;
         round < MAX_HANDOVER_ROUNDS && !can_leave_ends_to_others(self) && take_over(self);
         round++) {
        jm_channel_say(self->channel, JM_MESSAGE_ALIVE, "");
        jm_sampler_destroy(*kept);
        *kept = self->sampler;
        self->sampler = NULL;
        profile = jm_sampler_finish(*kept, &self->run);
        pass_on_trouble(self);
        jm_part_folder_release(&self->folder);
        if (!jm_roster_has_unsaved_end(&self->folder))
            break;
    }
    return profile;
}

/* The part as its latest holder left it, which stands in for an archive that cannot be read. */
static const struct jm_profile *latest_profile(struct recorder *self, const struct jm_profile *held,
                                               struct jm_profile *checkpoint)
{
    if (!self->plan->known.identity.shared)
        return held;
    return jm_keeper_read_checkpoint(&self->folder, checkpoint) == 0 ? checkpoint : held;
}

/* Returns false if a thread is stuck. */
static bool finish_run(struct recorder *self)
{
    struct jm_sampler *kept = NULL;
    const struct jm_profile *held = hand_over(self, &kept);
    bool clean = !self->recovery || jm_worker_wait(self->recovery, RECOVERY_PATIENCE_NS);
    const struct jm_plan *plan = self->plan;
    struct jm_profile checkpoint;
    jm_profile_init(&checkpoint);
    struct jm_closing closing = {.plan = plan,
                                 .channel = self->channel,
                                 .archiver = self->archiver,
                                 .part = self->part,
                                 .folder = &self->folder,
                                 .run = &self->run,
                                 .prints = jm_plan_speaks(plan)};
    if (plan->report_path || (!plan->quiet && !self->orphaned)) {
        if (!closing.prints)
            closing.prints = jm_closing_step_in(&closing);
        else if (plan->known.identity.shared)
            jm_closing_await_launch(&closing);
        if (closing.prints || (plan->report_path && plan->known.identity.place.rank == 0))
            clean &= jm_closing_report(&closing, latest_profile(self, held, &checkpoint));
    }
    if (closing.roll.runs > 0 && closing.roll.going == 0)
        await_last_save(self);
    pass_on_trouble(self);
    if (must_check_sharing(self) && !self->orphaned)
        jm_closing_check_sharing(&closing);
    if (clean) {
        jm_sampler_destroy(kept);
        jm_profile_free(&checkpoint);
    }
    return clean;
}

static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

void jm_recorder_main(int channel, void *plan)
{
    /* Static, so that it outlasts this call for a stuck thread. */
    static struct recorder self;
    self = (struct recorder){.plan = plan, .channel = channel, .folder = JM_NO_PART_FOLDER};
    struct jm_error err;
    if (join(&self, &err) < 0) {
        jm_channel_say(channel, JM_MESSAGE_UNUSABLE, err.message);
        return;
    }
    self.steps_from = jm_steps_from_start(self.plan, &self.folder);
    jm_channel_say(channel, JM_MESSAGE_READY, jm_base_name(self.folder.path));
    raise_descriptor_limit();
    self.nested = self.plan->known.identity.inherited &&
                  jm_roster_has_ancestor(&self.folder, self.plan->supervisor);

    while (!self.has_run && !self.orphaned)
        listen_until(&self, INT64_MAX);
    bool clean = true;
    if (self.has_run) {
        follow_run(&self);
        clean = finish_run(&self);
    }
    finish_steps_from(&self);
    jm_part_folder_leave(&self.folder, false);
    jm_remove_idle_runtime_dir(self.plan->runtime_dir);
    clean &= jm_worker_destroy(self.recovery) && !self.recovery_is_stuck;
    clean &= jm_archiver_destroy(self.archiver);
    clean &= !jm_node_may_be_stuck() && !self.steps_from_is_stuck;
    jm_channel_say(channel, JM_MESSAGE_DONE, clean ? "" : "stuck");
}
