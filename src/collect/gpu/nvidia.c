#include "collect/gpu/nvidia.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "collect/gpu/nvml.h"

#define PCIE_PERIOD_SECONDS 30

static bool is_loss(int code)
{
    return code == JM_NVML_GPU_IS_LOST || code == JM_NVML_RESET_REQUIRED || code == JM_NVML_UNKNOWN;
}

static void read_text(int (*get)(void *, char *, unsigned), void *handle, char *text, size_t size)
{
    if (!get || !handle || get(handle, text, (unsigned)size) != JM_NVML_SUCCESS)
        *text = '\0';
    text[size - 1] = '\0';
}

static void identify(struct jm_nvidia_device *device, void *handle, size_t place)
{
    struct jm_gpu *gpu = &device->gpu;
    device->handle = handle;
    read_text(jm_nvml.DeviceGetUUID, handle, gpu->uuid, sizeof gpu->uuid);
    read_text(jm_nvml.DeviceGetName, handle, gpu->name, sizeof gpu->name);
    if (!(device->identified = *gpu->uuid))
        snprintf(gpu->uuid, sizeof gpu->uuid, "unknown-%zu", place);
}

static struct jm_nvidia_device *add_device(struct jm_nvidia *nvidia, int index)
{
    struct jm_nvidia_device *device =
        nvidia->count < JM_GPUS_MAX ? JM_ARRAY_PUSH(nvidia->devices, nvidia->count) : NULL;
    if (device) {
        jm_gpu_clear(&device->gpu, JM_GPU_NVIDIA);
        device->gpu.index = index;
    }
    return device;
}

/* Returns the code of the call that gives its handle. */
static int open_gpu(const struct jm_nvidia *nvidia, struct jm_nvidia_device *device)
{
    void *handle = NULL;
    unsigned index = (unsigned)device->gpu.index, minor;
    int code = jm_nvml.DeviceGetHandleByIndex_v2 ? jm_nvml.DeviceGetHandleByIndex_v2(index, &handle)
                                                 : JM_NVML(DeviceGetHandleByIndex, index, &handle);
    identify(device, code == JM_NVML_SUCCESS ? handle : NULL, (size_t)(device - nvidia->devices));
    if (!device->handle)
        return code;
    struct jm_nvml_pci pci = {0};
    struct jm_nvml_gpm_support support = {.version = 1};
    if (JM_NVML(DeviceGetMinorNumber, handle, &minor) == JM_NVML_SUCCESS)
        device->gpu.minor = (int)minor;
    if (JM_NVML(DeviceGetPciInfo_v3, handle, &pci) == JM_NVML_SUCCESS)
        memcpy(device->gpu.pci, pci.bus_id, sizeof device->gpu.pci - 1);
    device->profiles =
        JM_NVML(GpmQueryDeviceSupport, handle, &support) == JM_NVML_SUCCESS && support.supported;
    if (nvidia->events && !device->watched)
        device->watched = JM_NVML(DeviceRegisterEvents, handle, JM_NVML_EVENT_XID,
                                  nvidia->events) == JM_NVML_SUCCESS;
    return code;
}

static void add_gpu(struct jm_nvidia *nvidia, unsigned index)
{
    struct jm_nvidia_device *device = add_device(nvidia, (int)index);
    int code = device ? open_gpu(nvidia, device) : JM_NVML_SUCCESS;
    /* The count includes GPUs that this process may not open. */
    if (code == JM_NVML_NO_PERMISSION || code == JM_NVML_NOT_SUPPORTED ||
        code == JM_NVML_FUNCTION_NOT_FOUND)
        nvidia->count--;
}

static void read_versions(struct jm_nvidia *nvidia, struct jm_gpu_head *head)
{
    int cuda;
    if (JM_NVML(SystemGetDriverVersion, head->driver, sizeof head->driver - 1) != JM_NVML_SUCCESS)
        head->driver[0] = '\0';
    if (JM_NVML(SystemGetCudaDriverVersion_v2, &cuda) == JM_NVML_SUCCESS ||
        JM_NVML(SystemGetCudaDriverVersion, &cuda) == JM_NVML_SUCCESS)
        snprintf(head->cuda, sizeof head->cuda, "%d.%d", cuda / 1000, cuda % 1000 / 10);
    long release = strncmp(head->driver, "535.", 4) == 0 ? strtol(head->driver + 4, NULL, 10) : 0;
    nvidia->wide_processes = release >= 43 && release <= 86;
}

void jm_nvidia_open(struct jm_nvidia *nvidia, struct jm_gpu_head *head)
{
    *nvidia = (struct jm_nvidia){0};
    const char *chosen = getenv(JM_NVML_VARIABLE);
    if (chosen && *chosen
            ? !jm_nvml_load(chosen)
            : !jm_nvml_load(JM_NVML_LIBRARY) && !jm_nvml_load("/usr/lib/wsl/lib/" JM_NVML_LIBRARY))
        return;
    unsigned count = 0;
    int code = jm_nvml.Init_v2 ? jm_nvml.Init_v2()
               : jm_nvml.Init  ? jm_nvml.Init()
                               : JM_NVML_FUNCTION_NOT_FOUND;
    if (code == JM_NVML_SUCCESS)
        code = jm_nvml.DeviceGetCount_v2 ? jm_nvml.DeviceGetCount_v2(&count)
                                         : JM_NVML(DeviceGetCount, &count);
    nvidia->broken = code != JM_NVML_SUCCESS && code != JM_NVML_DRIVER_NOT_LOADED;
    if (code == JM_NVML_VERSION_MISMATCH)
        snprintf(head->failure, sizeof head->failure,
                 "NVML and the loaded driver are of different versions");
    else if (nvidia->broken)
        snprintf(head->failure, sizeof head->failure, "NVML would not start: error %d", code);
    if (code != JM_NVML_SUCCESS)
        return;
    read_versions(nvidia, head);
    if (JM_NVML(EventSetCreate, &nvidia->events) != JM_NVML_SUCCESS)
        nvidia->events = NULL;
    for (unsigned i = 0; i < count && i < JM_GPUS_MAX; i++)
        add_gpu(nvidia, i);
    nvidia->gpu_count = nvidia->count;
}

static void add_instance(struct jm_nvidia *nvidia, size_t parent, void *handle)
{
    struct jm_nvidia_device *device = add_device(nvidia, nvidia->devices[parent].gpu.index);
    if (!device)
        return;
    identify(device, handle, nvidia->count - 1);
    const struct jm_nvidia_device *whole = &nvidia->devices[parent];
    unsigned instance;
    device->gpu.parent = (int)parent;
    device->gpu.minor = whole->gpu.minor;
    memcpy(device->gpu.pci, whole->gpu.pci, sizeof device->gpu.pci);
    if (JM_NVML(DeviceGetGpuInstanceId, handle, &instance) == JM_NVML_SUCCESS)
        device->gpu.instance = (int)instance;
    device->profiles = whole->profiles && device->gpu.instance >= 0;
}

static void add_instances(struct jm_nvidia *nvidia, size_t parent)
{
    void *whole = nvidia->devices[parent].handle, *handle;
    unsigned mode = 0, pending, slots = 0;
    bool partitioned =
        whole && JM_NVML(DeviceGetMigMode, whole, &mode, &pending) == JM_NVML_SUCCESS && mode == 1;
    nvidia->devices[parent].gpu.partitioned = partitioned;
    if (!partitioned || JM_NVML(DeviceGetMaxMigDeviceCount, whole, &slots) != JM_NVML_SUCCESS)
        return;
    for (unsigned i = 0; i < slots && i < JM_GPUS_MAX; i++)
        if (JM_NVML(DeviceGetMigDeviceHandleByIndex, whole, i, &handle) == JM_NVML_SUCCESS)
            add_instance(nvidia, parent, handle);
}

/* Handles go stale when a GPU is partitioned anew. An instance that is still there keeps its state.
 */
static void find_instances(struct jm_nvidia *nvidia)
{
    size_t old_count = nvidia->count - nvidia->gpu_count;
    struct jm_nvidia_device *old = malloc((old_count + 1) * sizeof *old);
    if (!old)
        return;
    for (size_t i = 0; i < old_count; i++)
        old[i] = nvidia->devices[nvidia->gpu_count + i];
    nvidia->count = nvidia->gpu_count;
    for (size_t i = 0; i < nvidia->gpu_count; i++)
        add_instances(nvidia, i);
    for (size_t i = 0; i < old_count; i++) {
        size_t place = nvidia->gpu_count;
        while (place < nvidia->count &&
               strcmp(nvidia->devices[place].gpu.uuid, old[i].gpu.uuid) != 0)
            place++;
        if (place < nvidia->count) {
            old[i].handle = nvidia->devices[place].handle;
            nvidia->devices[place] = old[i];
        }
        for (size_t k = 0; k < 2 && place == nvidia->count; k++)
            if (old[i].profile[k])
                (void)JM_NVML(GpmSampleFree, old[i].profile[k]);
    }
    free(old);
}

static void read_xids(const struct jm_nvidia *nvidia, struct jm_gpu_sample *sample)
{
    int (*wait)(void *, struct jm_nvml_event *, unsigned) =
        jm_nvml.EventSetWait_v2 ? jm_nvml.EventSetWait_v2 : jm_nvml.EventSetWait;
    for (int tries = 0; wait && nvidia->events && tries < JM_GPU_XIDS_MAX; tries++) {
        struct jm_nvml_event event = {0};
        if (sample->head.xid_count == JM_GPU_XIDS_MAX ||
            wait(nvidia->events, &event, 0) != JM_NVML_SUCCESS)
            return;
        for (size_t i = 0; i < nvidia->gpu_count && event.type == JM_NVML_EVENT_XID; i++) {
            if (nvidia->devices[i].handle == event.device) {
                sample->xids[sample->head.xid_count++] =
                    (struct jm_gpu_xid){(int)i, (int)event.data, sample->head.time};
                break;
            }
        }
    }
}

/* One GPU at a time, so that no sample waits long. */
static void read_due_pcie(struct jm_nvidia *nvidia, double time)
{
    for (size_t i = 0; i < nvidia->gpu_count; i++) {
        struct jm_nvidia_device *device = &nvidia->devices[i];
        if (!device->gpu.lost && device->handle && !device->warming_up &&
            fabs(time - device->pcie_time) >= PCIE_PERIOD_SECONDS) {
            device->pcie_time = time;
            jm_nvidia_read_pcie(device);
            return;
        }
    }
}

static void forget(struct jm_nvidia_device *device)
{
    jm_gpu_forget_values(&device->gpu);
    device->has_profile = false;
    device->pcie_time = 0;
}

void jm_nvidia_read(struct jm_nvidia *nvidia, bool slow, struct jm_gpu_sample *sample)
{
    /* One that was lost from the start may have been reset since. */
    for (size_t i = 0; slow && i < nvidia->gpu_count; i++)
        if (nvidia->devices[i].gpu.lost && !nvidia->devices[i].identified)
            open_gpu(nvidia, &nvidia->devices[i]);
    if (slow)
        find_instances(nvidia);
    if (sample->head.seconds > 0 && !sample->head.asked)
        read_due_pcie(nvidia, sample->head.time);
    size_t baffled = 0;
    for (size_t i = 0; i < nvidia->count; i++) {
        struct jm_nvidia_device *device = &nvidia->devices[i];
        const struct jm_nvidia_device *whole =
            device->gpu.parent < 0 ? device : &nvidia->devices[device->gpu.parent];
        bool skipped = !device->handle || (whole != device && whole->gpu.lost);
        int code = skipped ? JM_NVML_GPU_IS_LOST
                           : jm_nvidia_read_values(device, whole->handle, sample->head.time,
                                                   slow || device->gpu.lost);
        nvidia->broken |= code == JM_NVML_UNINITIALIZED || code == JM_NVML_DRIVER_NOT_LOADED ||
                          code == JM_NVML_VERSION_MISMATCH;
        baffled += whole == device && code == JM_NVML_UNKNOWN;
        if ((device->gpu.lost = is_loss(code)))
            forget(device);
        else if (!device->gpu.partitioned)
            jm_nvidia_read_processes(nvidia, i, sample);
        sample->gpus[sample->head.gpu_count++] = device->gpu;
    }
    read_xids(nvidia, sample);
    nvidia->broken |= baffled > 0 && baffled == nvidia->gpu_count;
    if (nvidia->broken && !*sample->head.failure)
        snprintf(sample->head.failure, sizeof sample->head.failure, "the driver went away");
}
