#include "agent/supervisor.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/apptainer.h"
#include "agent/channel.h"
#include "agent/descendants.h"
#include "agent/liaison.h"
#include "agent/reaper.h"
#include "agent/relay.h"
#include "agent/spawn.h"
#include "agent/wrappers.h"
#include "base/file.h"
#include "collect/coverage/program.h"
#include "job/env.h"
#include "job/paths.h"

/* A job that stops this long after a request to stop is answering that request. */
#define STOP_WINDOW_NS (5 * JM_NS_PER_SECOND)
/* What a hung job gets between SIGTERM and SIGKILL. */
#define HUNG_GRACE_NS (5 * JM_NS_PER_SECOND)
/* Runs that exit together do so within this. */
#define TOGETHER_NS (500 * JM_NS_PER_MS)

struct supervisor {
    struct jm_plan *plan;
    int signals;
    struct jm_relay *relay;
    struct jm_liaison liaison;
    struct jm_spawned job;
    struct jm_run run;
    bool job_stopped;
    bool leaves_first; /* The run is over, and its hung job still lives. */
    int64_t kill_ns;   /* When a hung job's grace is over; 0 if it was not asked to end. */
    struct jm_signal_seen stop_request;
};

/* Its loader would complain of the wrapper on the job's standard error, or refuse to start it. */
static bool is_foreign(const char *program)
{
    char path[PATH_MAX];
    return jm_program_locate(program, environ, path) == 0 &&
           jm_program_kind(path) == JM_PROGRAM_FOREIGN;
}

static void export_settings(struct supervisor *self)
{
    const struct jm_plan *plan = self->plan;
    char *launch = jm_identity_export(&plan->known.identity);
    if (launch)
        setenv(JM_ENV_LAUNCH, launch, 1);
    free(launch);
    setenv("JOBMETER_JOB", plan->known.identity.job_id, 1);
    if (plan->state_dir[0])
        setenv("JOBMETER_STATE_DIR", plan->state_dir, 1);
    /* With no folder that works, clients must not try the one that hangs. */
    setenv("JOBMETER_RUNTIME_DIR", plan->runtime_dir[0] ? plan->runtime_dir : "/dev/null", 1);
    setenv(JM_ENV_PART, self->liaison.part_folder, 1);
    struct jm_error err;
    if (plan->io_wrapper[0] && !is_foreign(plan->command[0]) &&
        jm_wrapper_preload(plan->io_wrapper, &err) < 0)
        jm_liaison_warn(&self->liaison, err.message);
    if (plan->mpi_wrapper[0] && !is_foreign(plan->command[0]) &&
        jm_wrapper_preload(plan->mpi_wrapper, &err) < 0)
        jm_liaison_warn(&self->liaison, err.message);
}

static void reap(struct supervisor *self, pid_t pid)
{
    bool is_recorder = pid == self->liaison.recorder.pid;
    if (is_recorder)
        self->liaison.recorder.pid = 0;
    if (is_recorder || jm_relay_forget(self->relay, pid)) {
        waitpid(pid, NULL, 0);
        return;
    }
    double now = jm_steady_now(self->plan->clock);
    int status = jm_reap(pid, &self->run);
    self->liaison.run_changed = true;
    if (pid == self->job.pid && !self->leaves_first) {
        self->run.end_time = now;
        self->run.end = WIFSIGNALED(status) ? JM_RUN_SIGNALLED : JM_RUN_EXITED;
        self->run.status = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
        if (self->kill_ns)
            jm_run_set_hung(&self->run);
    }
}

static void check_children(struct supervisor *self)
{
    siginfo_t child = {0};
    if (waitid(P_PID, (id_t)self->job.pid, &child, WSTOPPED | WCONTINUED | WNOHANG) == 0 &&
        child.si_pid)
        self->job_stopped = child.si_code == CLD_STOPPED;
    for (;;) {
        child.si_pid = 0;
        if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) < 0 || !child.si_pid)
            return;
        reap(self, child.si_pid);
    }
}

static void note_request_to_end(struct supervisor *self, struct jm_signal_seen seen)
{
    struct jm_stop_request *asked = &self->run.asked;
    if (asked->signal || (seen.signal != SIGTERM && seen.signal != SIGINT &&
                          seen.signal != SIGHUP && seen.signal != SIGQUIT))
        return;
    *asked = (struct jm_stop_request){.signal = seen.signal,
                                      .time = jm_steady_seconds(self->plan->clock, seen.at_ns)};
    char name[32];
    snprintf(name, sizeof name, "%u/comm", seen.sender);
    if (self->run.supervisor.pid == getpid() &&
        jm_read_text("/proc", name, asked->sender, sizeof asked->sender, NULL) > 0)
        asked->sender[strcspn(asked->sender, "\n")] = '\0';
    self->liaison.run_changed = true;
}

static void take_signals(struct supervisor *self)
{
    for (struct jm_signal_seen seen; jm_signal_next(self->signals, &seen);) {
        /* The kernel names this process as the sender of its own SIGPIPE and SIGXFSZ. */
        if (seen.signal == SIGCHLD || seen.sender == (uint32_t)getpid())
            continue;
        if (seen.signal == SIGTSTP || seen.signal == SIGTTIN || seen.signal == SIGTTOU)
            self->stop_request = seen;
        if (seen.signal == SIGCONT)
            self->stop_request.signal = 0;
        note_request_to_end(self, seen);
        jm_relay_receive(self->relay, seen);
    }
}

/* A shell takes the terminal back when its child stops, so stop only once the job has. A job that
 * was stopped by its own pid will be continued by it too, and nobody would continue this process.
 */
static void follow_stop(struct supervisor *self)
{
    struct jm_signal_seen request = self->stop_request;
    if (!request.signal || !self->job_stopped)
        return;
    self->stop_request.signal = 0;
    if (jm_monotonic_ns() - request.at_ns < STOP_WINDOW_NS)
        jm_suffer_signal(request.signal);
}

static void wait_until(const struct supervisor *self, int64_t deadline_ns)
{
    struct pollfd sources[] = {{self->signals, POLLIN, 0}, jm_liaison_interest(&self->liaison)};
    poll(sources, 2, deadline_ns == INT64_MAX ? -1 : jm_ms_until(deadline_ns));
}

/* Slurm and Hydra answer an MPI rank's death with SIGKILL for every task, which would leave no
 * record, no report and no status 124. */
static bool launcher_kills_all(const struct jm_plan *plan)
{
    int32_t launcher = plan->known.identity.place.launcher;
    return (launcher == JM_LAUNCHER_SLURM || launcher == JM_LAUNCHER_PMI) &&
           (jm_env_text(environ, "PMI_RANK") || jm_env_text(environ, "PMIX_RANK"));
}

/* So all its runs exit at one moment, and only then are their ranks ended. */
static void leave_together(const struct supervisor *self)
{
    double left = fmin(self->liaison.due_time - jm_unix_seconds(), JM_HANG_ORDER_SECONDS);
    int64_t due_ns = jm_monotonic_ns() + (int64_t)(fmax(left, 0) * 1e9);
    jm_end_descendants_at(due_ns + TOGETHER_NS, due_ns + TOGETHER_NS + HUNG_GRACE_NS);
    poll(NULL, 0, jm_ms_until(due_ns));
    /* Hydra exits with 1 for a rank that never finalised, unless PMI's abort gives it a code. */
    static const char abort_line[] = "cmd=abort exitcode=124\n";
    int32_t pmi_fd = jm_env_number(environ, "PMI_FD");
    if (pmi_fd > STDERR_FILENO && !self->plan->known.identity.step)
        send(pmi_fd, abort_line, sizeof abort_line - 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

/* Returns when to call again. */
static int64_t end_hung_job(struct supervisor *self)
{
    if (!self->liaison.must_end_job)
        return INT64_MAX;
    int64_t now_ns = jm_monotonic_ns();
    if (launcher_kills_all(self->plan)) {
        self->run.end_time = jm_steady_now(self->plan->clock);
        jm_run_set_hung(&self->run);
        self->leaves_first = self->liaison.run_changed = true;
        return now_ns;
    }
    if (self->kill_ns && now_ns < self->kill_ns)
        return self->kill_ns;
    if (self->kill_ns)
        kill(self->job.pid, SIGKILL);
    jm_signal_descendants(self->kill_ns ? SIGKILL : SIGTERM);
    return self->kill_ns = now_ns + HUNG_GRACE_NS;
}

static void follow_job(struct supervisor *self)
{
    while (self->run.end == JM_RUN_GOING) {
        jm_liaison_serve(&self->liaison);
        int64_t kill_ns = end_hung_job(self), relay_ns = jm_relay_deliver(self->relay);
        wait_until(self, kill_ns < relay_ns ? kill_ns : relay_ns);
        take_signals(self);
        check_children(self);
        follow_stop(self);
    }
    /* What is left of it would keep the next attempt from its GPUs and ports. */
    if (self->run.hung && !self->leaves_first)
        jm_signal_descendants(SIGKILL);
}

static void await_recorder(struct supervisor *self)
{
    struct jm_liaison *liaison = &self->liaison;
    liaison->heard_ns = jm_monotonic_ns();
    for (;;) {
        jm_liaison_serve(liaison);
        if (liaison->done || jm_monotonic_ns() >= jm_liaison_deadline_ns(liaison))
            return;
        wait_until(self, jm_liaison_deadline_ns(liaison));
        for (struct jm_signal_seen seen; jm_signal_next(self->signals, &seen);)
            if (seen.signal == SIGTERM || seen.signal == SIGINT || seen.signal == SIGHUP)
                jm_liaison_hurry(liaison);
    }
}

static int end_as(const struct jm_run *run)
{
    if (run->hung)
        return JM_STATUS_HUNG;
    if (run->end == JM_RUN_EXITED)
        return run->status;
    /* A second core file would replace the job's. */
    prctl(PR_SET_DUMPABLE, 0);
    jm_suffer_signal(run->status);
    /* Pid 1 cannot kill itself. */
    return 128 + run->status;
}

int jm_supervise(struct jm_plan *plan)
{
    struct jm_inheritance inheritance = jm_take_over_signals();
    jm_reserve_standard_streams();
    struct supervisor self = {
        .plan = plan,
        .signals = jm_signal_source(),
        .relay = jm_relay_create(plan->command),
        .liaison = {.plan = plan, .run = &self.run, .run_changed = true},
        .run = {.supervisor = plan->supervisor,
                .place = plan->known.identity.place,
                .end_time = NAN,
                .reaped = jm_usage_unknown(),
                .reaped_peak_rss_bytes = NAN,
                .usage = jm_usage_unknown()},
    };
    if (self.signals < 0 || !self.relay) {
        jm_liaison_warn(&self.liaison, "no descriptors or memory left; the job runs unmeasured");
        jm_relay_destroy(self.relay);
        jm_become(plan->command, &inheritance);
    }
    if (plan->warning.message[0])
        jm_liaison_warn(&self.liaison, plan->warning.message);
    jm_liaison_start(&self.liaison);
    export_settings(&self);
    char **carried = jm_apptainer_carry(plan);

    /* Orphans then stay in the tree, and their usage is not lost. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    take_signals(&self);
    self.run.start_time = jm_steady_now(plan->clock);
    int rc = jm_spawn(carried ? carried : plan->command, &inheritance, &self.job);
    free(carried);
    if (rc < 0) {
        jm_liaison_warn(&self.liaison, "no further process is allowed; the job runs unmeasured");
        jm_child_end(&self.liaison.recorder, JM_CHILD_AWAIT);
        jm_relay_destroy(self.relay);
        jm_become(plan->command, &inheritance);
    }
    jm_relay_aim(self.relay, self.job.pid);
    /* When the job closes a pipe, the other end must notice. But MPICH's launcher kills every rank
     * once one's PMI socket closes, which must wait until this process can end as the job did. */
    if (!jm_plan_reports_to_stream(plan))
        jm_release_inherited_streams(jm_env_number(environ, "PMI_FD"));
    jm_shed_code_pages();

    follow_job(&self);
    jm_liaison_serve(&self.liaison);
    jm_relay_destroy(self.relay);
    await_recorder(&self);
    jm_liaison_finish(&self.liaison, !jm_spawn_failed(&self.job));
    close(self.signals);
    if (self.leaves_first)
        leave_together(&self);
    self.run.hung |= self.liaison.must_end_job && self.run.status;
    return end_as(&self.run);
}
