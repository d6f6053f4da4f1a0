#include "collect/gpu/probe.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "collect/gpu/drm.h"
#include "collect/gpu/nvml.h"
#include "collect/gpu/reader.h"
#include "collect/node/collector.h"

/* Both count from when a sample was due. A slow start takes seconds, so it is only named at first.
 */
#define LATE_NS (5 * JM_NS_PER_SECOND)
#define GIVE_UP_NS (30 * JM_NS_PER_SECOND)

/* At the end, one that is this late is worth telling of, since that time is missing. */
#define OVERDUE_NS JM_NS_PER_SECOND

#define REST_MIN_NS JM_NS_PER_SECOND
#define REST_MAX_NS (300 * JM_NS_PER_SECOND)
#define REAP_MS 50
#define READ_BYTES 16384

static const char unresponsive[] = "the GPU driver is unresponsive";
static const char crashed[] = "the GPU driver's library crashed";

struct jm_gpu_probe {
    int64_t period_ns;
    pid_t pid; /* Until it is reaped, so that stuck readers do not pile up. */
    int fd;
    int64_t started_ns, heard_ns, next_start_ns, rest_ns;
    int64_t conclude_ns; /* 0 unless a last sample is awaited. */
    bool heard;          /* From this reader. */
    struct jm_buffer input;
    struct jm_gpu_sample sample;
    const char *trouble;
};

static bool is_on_library_path(void)
{
    char path[PATH_MAX];
    for (const char *at = getenv("LD_LIBRARY_PATH"); at && *at; at += strspn(at, ":")) {
        int length = (int)strcspn(at, ":");
        if (jm_path(path, sizeof path, "%.*s/" JM_NVML_LIBRARY, length, at) == 0 &&
            access(path, F_OK) == 0)
            return true;
        at += length;
    }
    return false;
}

bool jm_gpus_may_be_present(void)
{
    static const char *const signs[] = {"/dev/nvidiactl", "/proc/driver/nvidia", "/dev/dxg"};
    const char *chosen = getenv(JM_NVML_VARIABLE);
    if (jm_is_excluded(&(struct jm_sampling){.exclude = getenv(JM_EXCLUDE_VARIABLE)}, "gpu"))
        return false;
    if (chosen && *chosen && (!strchr(chosen, '/') || access(chosen, F_OK) == 0))
        return true;
    for (size_t i = 0; i < JM_COUNT(signs); i++)
        if (access(signs[i], F_OK) == 0)
            return true;
    return jm_drm_is_present(jm_gpu_root()) || is_on_library_path();
}

static void start_reader(struct jm_gpu_probe *probe, int64_t now_ns)
{
    int ends[2];
    probe->next_start_ns = now_ns + REST_MIN_NS;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    char period[32];
    snprintf(period, sizeof period, "%lld", (long long)(probe->period_ns / JM_NS_PER_MS));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    /* One that is stuck must hold nobody's pipe open. */
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    int code = posix_spawn(&probe->pid, "/proc/self/exe", &actions, NULL,
                           (char *[]){JM_GPU_READER_NAME, period, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (code) {
        close(ends[0]);
        probe->pid = 0;
        probe->trouble = "the process that reads the GPUs could not be started";
        return;
    }
    probe->fd = ends[0];
    probe->started_ns = probe->heard_ns = now_ns;
    probe->heard = false;
}

static void stop_reader(struct jm_gpu_probe *probe, int64_t now_ns)
{
    if (probe->fd >= 0)
        close(probe->fd);
    if (probe->pid > 0)
        kill(probe->pid, SIGKILL);
    probe->fd = -1;
    jm_buffer_free(&probe->input);
    bool lasted = probe->heard_ns - probe->started_ns > REST_MAX_NS / 5;
    probe->rest_ns = lasted || !probe->rest_ns
                         ? REST_MIN_NS
                         : (int64_t)fmin(2.0 * (double)probe->rest_ns, REST_MAX_NS);
    probe->next_start_ns = now_ns + probe->rest_ns;
}

static void reap(struct jm_gpu_probe *probe)
{
    if (probe->pid > 0 && waitpid(probe->pid, NULL, WNOHANG) != 0)
        probe->pid = 0;
}

int jm_gpu_probe_create(double period_seconds, struct jm_gpu_probe **out)
{
    struct jm_gpu_probe *probe = calloc(1, sizeof *probe);
    if (!probe)
        return -ENOMEM;
    probe->fd = -1;
    probe->period_ns = llround(period_seconds * 1e9);
    if (jm_gpu_sample_init(&probe->sample) < 0) {
        jm_gpu_probe_destroy(probe);
        return -ENOMEM;
    }
    start_reader(probe, jm_monotonic_ns());
    *out = probe;
    return 0;
}

void jm_gpu_probe_destroy(struct jm_gpu_probe *probe)
{
    if (!probe)
        return;
    stop_reader(probe, 0);
    for (int i = 0; i < REAP_MS && (reap(probe), probe->pid > 0); i++)
        poll(NULL, 0, 1);
    jm_gpu_sample_free(&probe->sample);
    free(probe);
}

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

/* The driver's library ran in the sender, and may have scribbled on it. */
static bool is_sound(struct jm_gpu_sample *sample)
{
    struct jm_gpu_head *head = &sample->head;
    bool sound = head->seconds >= 0;
    TERMINATE(head->driver), TERMINATE(head->cuda), TERMINATE(head->failure);
    for (size_t i = 0; i < head->gpu_count; i++) {
        struct jm_gpu *gpu = &sample->gpus[i];
        TERMINATE(gpu->uuid), TERMINATE(gpu->name), TERMINATE(gpu->pci);
        sound &= gpu->parent < (int)i && (unsigned)gpu->vendor <= JM_GPU_INTEL;
    }
    for (size_t i = 0; i < head->process_count; i++)
        sound &= sample->processes[i].gpu < head->gpu_count;
    for (size_t i = 0; i < head->xid_count; i++)
        sound &= (unsigned)sample->xids[i].gpu < head->gpu_count;
    return sound;
}

/* 1 for a sample, 0 if it has not all come, -1 for nonsense. */
static int take_message(struct jm_gpu_probe *probe)
{
    struct jm_buffer *input = &probe->input;
    struct jm_gpu_sample *sample = &probe->sample;
    struct jm_gpu_head head;
    if (input->size < sizeof head)
        return 0;
    memcpy(&head, input->data, sizeof head);
    if (head.gpu_count > JM_GPUS_MAX || head.process_count > JM_GPU_PROCESSES_MAX ||
        head.xid_count > JM_GPU_XIDS_MAX)
        return -1;
    const size_t sizes[] = {head.gpu_count * sizeof *sample->gpus,
                            head.process_count * sizeof *sample->processes,
                            head.xid_count * sizeof *sample->xids};
    void *const lists[] = {sample->gpus, sample->processes, sample->xids};
    size_t at = sizeof head;
    if (input->size < at + sizes[0] + sizes[1] + sizes[2])
        return 0;
    sample->head = head;
    for (size_t i = 0; i < JM_COUNT(lists); at += sizes[i++])
        memcpy(lists[i], input->data + at, sizes[i]);
    memmove(input->data, input->data + at, input->size - at);
    jm_buffer_truncate(input, input->size - at);
    if (is_sound(sample))
        return 1;
    sample->head = (struct jm_gpu_head){0};
    return -1;
}

/* As take_message(), and -1 also when the reader has ended. */
static int receive(struct jm_gpu_probe *probe)
{
    int got;
    while ((got = take_message(probe)) == 0) {
        if (probe->conclude_ns)
            poll(&(struct pollfd){probe->fd, POLLIN, 0}, 1, jm_ms_until(probe->conclude_ns));
        char *room = jm_buffer_reserve(&probe->input, READ_BYTES);
        ssize_t size = room ? recv(probe->fd, room, READ_BYTES, MSG_DONTWAIT) : 0;
        if (size <= 0)
            return size < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : -1;
        jm_buffer_commit(&probe->input, (size_t)size);
    }
    return got;
}

const struct jm_gpu_sample *jm_gpu_probe_next(struct jm_gpu_probe *probe)
{
    const struct jm_gpu_head *head = &probe->sample.head;
    int64_t now_ns = jm_monotonic_ns();
    if (probe->fd < 0) {
        reap(probe);
        if (probe->pid == 0 && now_ns >= probe->next_start_ns)
            start_reader(probe, now_ns);
        return NULL;
    }
    int got = receive(probe);
    int64_t late_ns = now_ns - probe->heard_ns - probe->period_ns;
    if (got > 0) {
        probe->heard = true;
        probe->heard_ns = now_ns;
        probe->trouble = *head->failure ? head->failure : NULL;
        probe->conclude_ns = head->asked ? 0 : probe->conclude_ns;
        return &probe->sample;
    }
    if (got < 0 && !(probe->heard && (head->gpu_count == 0 || *head->failure)))
        probe->trouble = crashed;
    else if (got == 0 && late_ns > LATE_NS)
        probe->trouble = unresponsive;
    else if (got == 0 && probe->conclude_ns && (!probe->heard || late_ns > OVERDUE_NS) &&
             !probe->trouble)
        probe->trouble = "the GPU driver had not answered when the job ended";
    if (got < 0 || late_ns > GIVE_UP_NS)
        stop_reader(probe, now_ns);
    return NULL;
}

void jm_gpu_probe_conclude(struct jm_gpu_probe *probe, int64_t patience_ns)
{
    probe->next_start_ns = INT64_MAX;
    if (probe->fd >= 0 && probe->trouble != unresponsive) {
        send(probe->fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
        probe->conclude_ns = jm_monotonic_ns() + patience_ns;
    }
}

const char *jm_gpu_probe_trouble(const struct jm_gpu_probe *probe)
{
    return probe->trouble;
}
