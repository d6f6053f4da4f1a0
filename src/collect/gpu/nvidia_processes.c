/* The processes on one NVIDIA GPU or MIG instance. */
#include <math.h>
#include <string.h>

#include "base/buffer.h"
#include "collect/gpu/nvidia.h"
#include "collect/gpu/nvml.h"

/* The longest entry that any driver writes into either list. */
#define ENTRY_BYTES_MAX 32
#define TRIES 4
/* The driver's samples are up to a second apart, so a shorter look would miss a busy process. */
#define USE_WINDOW_US 1500000

typedef int lister(void *, unsigned *, void *);

static struct jm_buffer room;
static unsigned capacity = 64;

/* With no `list`, asks for utilisation since `since_us`. Entries are in `room`. */
static int fetch(lister *list, void *handle, uint64_t since_us, unsigned *count)
{
    int code = JM_NVML_INSUFFICIENT_SIZE;
    for (int i = 0; i < TRIES && code == JM_NVML_INSUFFICIENT_SIZE; i++) {
        void *entries = jm_buffer_reserve(&room, (size_t)capacity * ENTRY_BYTES_MAX);
        if (!entries)
            break;
        *count = capacity;
        code = list ? list(handle, count, entries)
                    : JM_NVML(DeviceGetProcessUtilization, handle, entries, count, since_us);
        if (code == JM_NVML_INSUFFICIENT_SIZE && *count < 1U << 20)
            capacity = (*count > capacity ? *count : capacity) + 64;
    }
    if (code != JM_NVML_SUCCESS || *count > capacity)
        *count = 0;
    return code;
}

struct listing {
    lister *second, *third, *first; /* Versions of one call, the most dependable first. */
    bool graphics;
};

/* How many it lists; -1 if it cannot. */
static int read_list(const struct jm_nvidia *nvidia, size_t place, struct listing listing,
                     size_t first, struct jm_gpu_sample *sample)
{
    lister *const versions[] = {listing.second, listing.third, listing.first};
    const size_t strides[] = {sizeof(struct jm_nvml_process),
                              nvidia->wide_processes ? ENTRY_BYTES_MAX
                                                     : sizeof(struct jm_nvml_process),
                              sizeof(struct jm_nvml_process_v1)};
    unsigned count = 0;
    size_t version = 0;
    while (version < 3 &&
           (!versions[version] ||
            fetch(versions[version], nvidia->devices[place].handle, 0, &count) != JM_NVML_SUCCESS))
        version++;
    for (size_t i = 0; version < 3 && i < count; i++) {
        struct jm_nvml_process_v1 entry; /* Every version starts so. */
        memcpy(&entry, room.data + i * strides[version], sizeof entry);
        struct jm_gpu_process *process =
            jm_gpu_process_get(sample, first, place, (int32_t)entry.pid);
        if (!process)
            break;
        *(listing.graphics ? &process->graphics : &process->compute) = true;
        /* A process that is in two lists has the same memory in each. */
        if (entry.used_bytes != UINT64_MAX)
            process->memory_bytes = fmax(process->memory_bytes, (double)entry.used_bytes);
    }
    return version < 3 ? (int)count : -1;
}

static double latest_use(int32_t pid, unsigned count)
{
    const struct jm_nvml_process_use *uses = (const void *)room.data, *latest = NULL;
    for (size_t i = 0; i < count; i++)
        if ((int32_t)uses[i].pid == pid && uses[i].sm <= 100 &&
            (!latest || uses[i].time_us >= latest->time_us))
            latest = &uses[i];
    return latest ? latest->sm / 100.0 : NAN;
}

/* The work of MPS's clients is booked to its server. */
static void read_utilization(const struct jm_nvidia_device *device, size_t first, bool has_mps,
                             struct jm_gpu_sample *sample)
{
    unsigned count = 0;
    uint64_t now_us = (uint64_t)(sample->head.time * 1e6);
    uint64_t window_us = (uint64_t)fmax(USE_WINDOW_US, sample->head.seconds * 1e6);
    int code = fetch(NULL, device->handle, now_us > window_us ? now_us - window_us : 0, &count);
    if (code != JM_NVML_SUCCESS && code != JM_NVML_NOT_FOUND)
        return;
    /* Who has no sample was idle, unless the GPU's work is unexplained: in a container, samples may
     * bear the host's pids. */
    bool explained = device->gpu.values[JM_GPU_UTILIZATION] == 0;
    for (size_t i = first; i < sample->head.process_count; i++) {
        sample->processes[i].utilization = latest_use(sample->processes[i].pid, count);
        explained |= !has_mps && !isnan(sample->processes[i].utilization);
    }
    for (size_t i = first; explained && i < sample->head.process_count; i++)
        sample->processes[i].utilization = fmax(sample->processes[i].utilization, 0);
}

#define VERSIONS(name) jm_nvml.name##_v2, jm_nvml.name##_v3, jm_nvml.name

void jm_nvidia_read_processes(const struct jm_nvidia *nvidia, size_t place,
                              struct jm_gpu_sample *sample)
{
    struct jm_nvidia_device *device = &nvidia->devices[place];
    size_t first = sample->head.process_count;
    device->gpu.lists_processes =
        read_list(nvidia, place,
                  (struct listing){VERSIONS(DeviceGetComputeRunningProcesses), false}, first,
                  sample) >= 0;
    read_list(nvidia, place, (struct listing){VERSIONS(DeviceGetGraphicsRunningProcesses), true},
              first, sample);
    int clients = read_list(nvidia, place,
                            (struct listing){VERSIONS(DeviceGetMPSComputeRunningProcesses), false},
                            first, sample);
    if (sample->head.process_count > first && device->gpu.parent < 0)
        read_utilization(device, first, clients > 0, sample);
}
