#include "collect/gpu/reader.h"

#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/syscalls.h"
#include "collect/gpu/drm.h"
#include "collect/gpu/kernel_log.h"
#include "collect/gpu/nvidia.h"

/* What seldom changes is read after this many samples, within these bounds. */
#define SLOW_SAMPLES 5
#define SLOW_SECONDS_MAX 5.0

struct memory {
    char uuid[JM_GPU_TEXT_SIZE];
    double counters[JM_GPU_FIELD_COUNT - JM_GPU_FIRST_COUNTER];
    double power;
};

struct reader {
    struct jm_gpu_sample sample;
    struct jm_nvidia nvidia;
    struct jm_drm *drm;
    struct jm_kernel_log log;
    struct memory *memories; /* By place in the sample. */
    size_t memory_count;
    struct jm_buffer message;
};

const char *jm_gpu_root(void)
{
    const char *root = getenv(JM_GPU_ROOT_VARIABLE);
    return root ? root : "";
}

/* Where a GPU has only one of power and energy, the other follows from it. */
static void take_rises(struct memory *memory, struct jm_gpu *gpu, double seconds)
{
    bool same = strcmp(memory->uuid, gpu->uuid) == 0;
    for (size_t i = 0; i < JM_COUNT(memory->counters); i++) {
        double now = gpu->values[JM_GPU_FIRST_COUNTER + i];
        gpu->rises[i] = isnan(now)                          ? NAN
                        : same && now > memory->counters[i] ? now - memory->counters[i]
                                                            : 0;
        memory->counters[i] = now;
    }
    const enum jm_gpu_field counter = JM_GPU_ENERGY;
    double *power = &gpu->values[JM_GPU_POWER];
    double *energy = &gpu->rises[counter - JM_GPU_FIRST_COUNTER];
    if (isnan(*energy))
        *energy = (same && !isnan(memory->power) ? (memory->power + *power) / 2 : *power) * seconds;
    else if (isnan(*power) && *energy > 0 && seconds > 0)
        *power = *energy / seconds;
    memory->power = *power;
    memcpy(memory->uuid, gpu->uuid, sizeof memory->uuid);
}

static int send_sample(struct reader *reader, bool slow)
{
    struct jm_gpu_sample *sample = &reader->sample;
    struct jm_gpu_head *head = &sample->head;
    head->time = jm_unix_seconds();
    head->gpu_count = head->process_count = head->xid_count = 0;
    jm_nvidia_read(&reader->nvidia, slow, sample);
    jm_kernel_log_read(&reader->log, sample);
    jm_drm_read(reader->drm, slow, sample);
    for (size_t i = 0; i < head->gpu_count; i++)
        if (i < reader->memory_count || JM_ARRAY_PUSH(reader->memories, reader->memory_count))
            take_rises(&reader->memories[i], &sample->gpus[i], head->seconds);
    struct jm_buffer *message = &reader->message;
    jm_buffer_truncate(message, 0);
    jm_buffer_append(message, head, sizeof *head);
    jm_buffer_append(message, sample->gpus, head->gpu_count * sizeof *sample->gpus);
    jm_buffer_append(message, sample->processes, head->process_count * sizeof *sample->processes);
    jm_buffer_append(message, sample->xids, head->xid_count * sizeof *sample->xids);
    return message->failed ? -1 : jm_write_all(STDIN_FILENO, message->data, message->size);
}

/* False when the parent has gone. */
static bool wait_for_turn(int64_t due_ns, bool *asked)
{
    struct pollfd parent = {STDIN_FILENO, POLLIN, 0};
    char byte;
    *asked = poll(&parent, 1, jm_ms_until(due_ns)) > 0;
    return !*asked || read(STDIN_FILENO, &byte, 1) == 1;
}

/* A reader that not even SIGKILL can end must keep nobody's pipes and locks open. */
static void close_inherited(void)
{
    if (syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0) == 0)
        return;
    for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
        close(fd);
}

static void stand_apart(void)
{
    prctl(PR_SET_NAME, JM_GPU_READER_NAME);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    /* What is sent to all of a job's processes is not meant for this one, which ends with its
     * parent. */
    const int signals[] = {SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2, SIGQUIT};
    for (size_t i = 0; i < JM_COUNT(signals); i++)
        signal(signals[i], SIG_IGN);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close_inherited();
}

int jm_gpu_reader_main(double period_seconds)
{
    static struct reader reader;
    struct jm_gpu_head *head = &reader.sample.head;
    stand_apart();
    if (!(period_seconds > 0) || jm_gpu_sample_init(&reader.sample) < 0 ||
        !(reader.drm = jm_drm_create(jm_gpu_root())))
        return 1;
    jm_nvidia_open(&reader.nvidia, head);
    reader.log.fd = -1;
    if (reader.nvidia.count > 0)
        jm_kernel_log_open(&reader.log, jm_gpu_root());
    int64_t period_ns = llround(period_seconds * 1e9), last_ns = 0, slow_ns = 0;
    for (int64_t due_ns = jm_monotonic_ns(); wait_for_turn(due_ns, &head->asked);) {
        int64_t now_ns = jm_monotonic_ns();
        bool slow = head->asked || now_ns >= slow_ns;
        if (slow)
            slow_ns = now_ns +
                      llround(fmin(SLOW_SAMPLES * period_seconds, SLOW_SECONDS_MAX) * 1e9) -
                      period_ns / 2;
        head->seconds = last_ns ? (double)(now_ns - last_ns) / 1e9 : 0;
        last_ns = now_ns;
        if (send_sample(&reader, slow) < 0 || head->gpu_count == 0 ||
            (reader.nvidia.broken && reader.nvidia.count > 0))
            break;
        due_ns = now_ns + period_ns;
    }
    return 0;
}
