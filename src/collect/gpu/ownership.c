#include "collect/gpu/ownership.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

#define FIRST_PID_NAMESPACE 0xEFFFFFFCU

bool jm_is_in_pid_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != FIRST_PID_NAMESPACE;
}

static bool has_device_files(const char *root)
{
    char path[PATH_MAX];
    return jm_path(path, sizeof path, "%s/dev/nvidiactl", root) == 0 && access(path, F_OK) == 0;
}

static bool has_opened(const char *root, int32_t pid, int minor)
{
    char path[PATH_MAX], wanted[32], target[32];
    ssize_t length = snprintf(wanted, sizeof wanted, "/dev/nvidia%d", minor);
    DIR *fds = jm_path(path, sizeof path, "%s/proc/%d/fd", root, pid) == 0 ? opendir(path) : NULL;
    bool found = false;
    for (const struct dirent *entry; fds && !found && (entry = readdir(fds));)
        found = readlinkat(dirfd(fds), entry->d_name, target, sizeof target) == length &&
                memcmp(target, wanted, (size_t)length) == 0;
    if (fds)
        closedir(fds);
    return found;
}

bool jm_gpu_may_be_opened(const struct jm_gpu *gpu, struct jm_pid_list pids, const char *root)
{
    bool opened = gpu->minor < 0 || !has_device_files(root);
    for (size_t i = 0; i < pids.count && !opened; i++)
        opened = has_opened(root, pids.items[i], gpu->minor);
    return opened;
}

bool jm_pid_is_among(struct jm_pid_list pids, int32_t pid)
{
    for (size_t i = 0; i < pids.count; i++)
        if (pids.items[i] == pid)
            return true;
    return false;
}

static bool exists(int32_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", pid);
    return access(path, F_OK) == 0;
}

void jm_gpu_claim_processes(const struct jm_gpu_sample *sample, struct jm_pid_list pids,
                            bool in_namespace, const char *root,
                            unsigned char claims[JM_GPU_PROCESSES_MAX])
{
    bool are_hosts = false, can_prove = in_namespace && has_device_files(root);
    for (size_t i = 0; i < sample->head.process_count; i++) {
        int32_t pid = sample->processes[i].pid;
        claims[i] = jm_pid_is_among(pids, pid) ? JM_GPU_OURS : JM_GPU_OTHERS;
        are_hosts |= in_namespace && claims[i] == JM_GPU_OTHERS && !exists(pid);
    }
    for (size_t i = 0; in_namespace && i < sample->head.process_count; i++) {
        int32_t pid = sample->processes[i].pid;
        const struct jm_gpu *gpu = &sample->gpus[sample->processes[i].gpu];
        bool trusted =
            can_prove && gpu->minor >= 0 ? has_opened(root, pid, gpu->minor) : !are_hosts;
        if (gpu->vendor == JM_GPU_NVIDIA && !trusted)
            claims[i] = JM_GPU_UNTOLD;
    }
}
