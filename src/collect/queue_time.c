#include "collect/queue_time.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "formats/squeue.h"
#include "job/env.h"

#define PATIENCE_NS (60 * JM_NS_PER_SECOND)
#define PATIENCE_AT_END_NS JM_NS_PER_SECOND
/* An array's own id, which its last task has, lists every task that Slurm still knows. */
#define MAX_ANSWER_BYTES (1 << 20)

/* Without the user's defaults for squeue, which could hide the job. */
static char **squeue_environment(char *const *env)
{
    static char unix_seconds[] = "SLURM_TIME_FORMAT=%s";
    size_t count = 0, kept = 0;
    while (env[count])
        count++;
    char **copy = calloc(count + 2, sizeof *copy);
    if (!copy)
        return NULL;
    copy[kept++] = unix_seconds;
    for (size_t i = 0; i < count; i++)
        if (!jm_starts_with(env[i], "SQUEUE_") && !jm_starts_with(env[i], "SLURM_CLUSTERS=") &&
            !jm_starts_with(env[i], "SLURM_TIME_FORMAT="))
            copy[kept++] = env[i];
    return copy;
}

static _Noreturn void become_squeue(const char *job_id, bool about_end, char *const *env,
                                    int output)
{
    const char *flag = about_end ? "-O" : "-o";
    const char *fields = about_end ? JM_SQUEUE_END_FIELDS : "%A %V %S %e";
    const char *const words[] = {"squeue", "-h", "-t", "all", flag, fields, "-j", job_id, NULL};
    /* Slurm sends TERM to every process of a job that it ends, and more than once. */
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* A search of PATH may hang, and must not keep the caller's locks and sockets meanwhile. */
    if (dup2(output, STDOUT_FILENO) >= 0) {
        for (int fd = STDERR_FILENO + 1; fd <= output; fd++)
            close(fd);
        fcntl(STDIN_FILENO, F_SETFD, 0);
        fcntl(STDERR_FILENO, F_SETFD, 0);
        execvpe(words[0], (char *const *)words, env);
    }
    _exit(1);
}

static void ask(struct jm_queue_question *question, const struct jm_identity *identity,
                bool about_end, char *const *env)
{
    if (!identity->scheduler || strcmp(identity->scheduler, "slurm") != 0 || identity->inherited ||
        jm_env_number(env, "SLURM_NODEID") > (about_end ? 1 : 0))
        return;
    int ends[2];
    char **own_env = squeue_environment(env);
    if (own_env && pipe2(ends, O_CLOEXEC) == 0) {
        pid_t pid = fork();
        if (pid == 0)
            become_squeue(identity->scheduler_id, about_end, own_env, ends[1]);
        close(ends[1]);
        if (pid > 0)
            *question = (struct jm_queue_question){pid, ends[0], .asked_ns = jm_monotonic_ns(),
                                                   .about_end = about_end};
        else
            close(ends[0]);
    }
    free(own_env);
}

void jm_queue_ask(struct jm_queue_question *question, const struct jm_identity *identity,
                  char *const *env)
{
    ask(question, identity, false, env);
}

void jm_queue_ask_end(struct jm_queue_question *question, const struct jm_identity *identity,
                      char *const *env)
{
    ask(question, identity, true, env);
    long count = jm_env_number(env, "SLURM_RESTART_COUNT");
    question->restart_count = count > 0 ? count : 0;
}

static void take_end(const struct jm_queue_question *question, struct jm_profile *profile)
{
    struct jm_stop *stop = &profile->stop;
    enum jm_stop_reason reason = jm_squeue_stop_reason(
        jm_buffer_text(&question->answer),
        (struct jm_squeue_attempt){profile->identity.scheduler_id, question->restart_count,
                                   profile->grant_time});
    if (reason > stop->reason) {
        stop->reason = reason;
        stop->time = profile->beat_time;
        jm_copy_text(stop->by, sizeof stop->by, "Slurm");
    }
}

void jm_set_deadline(struct jm_stop *stop, double grant_time, double deadline_time)
{
    if (grant_time > 0 && deadline_time > grant_time) {
        stop->deadline_time = deadline_time;
        stop->limit_seconds = deadline_time - grant_time;
    }
}

static void take_answer(const char *text, struct jm_profile *profile)
{
    const char *id = profile->identity.scheduler_id;
    for (const char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
        if (!jm_starts_with(line, id) || line[strlen(id)] != ' ')
            continue;
        char *at;
        long long submitted = strtoll(line + strlen(id), &at, 10);
        long long granted = strtoll(at, &at, 10);
        if ((at == end || *at == ' ') && submitted > 0 && granted >= submitted) {
            if (at != end)
                jm_set_deadline(&profile->stop, (double)granted, (double)strtoll(at, NULL, 10));
            profile->submit_time = (double)submitted;
            profile->grant_time = (double)granted;
        }
    }
}

void jm_queue_listen(struct jm_queue_question *question, bool last, struct jm_profile *profile)
{
    if (!question->pid)
        return;
    struct pollfd source = {question->fd, POLLIN, 0};
    bool over = false;
    while (!over &&
           poll(&source, 1, last ? jm_ms_until(question->asked_ns + PATIENCE_AT_END_NS) : 0) > 0) {
        char bytes[4096];
        ssize_t size = read(question->fd, bytes, sizeof bytes);
        over = size <= 0 || question->answer.size > MAX_ANSWER_BYTES;
        if (!over)
            jm_buffer_append(&question->answer, bytes, (size_t)size);
    }
    if (question->about_end)
        take_end(question, profile);
    else
        take_answer(jm_buffer_text(&question->answer), profile);
    if (over || last || jm_monotonic_ns() - question->asked_ns > PATIENCE_NS)
        jm_queue_drop(question);
}

void jm_queue_drop(struct jm_queue_question *question)
{
    if (!question->pid)
        return;
    close(question->fd);
    kill(question->pid, SIGKILL);
    /* It may be stuck in the kernel. */
    for (int tries = 0; tries < 20 && waitpid(question->pid, NULL, WNOHANG) == 0; tries++)
        poll(NULL, 0, 1);
    jm_buffer_free(&question->answer);
    *question = (struct jm_queue_question){0};
}
