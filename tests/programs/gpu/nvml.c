/* A stand-in for NVIDIA's libnvidia-ml.so.1, which answers from a scenario. Like the real one, it
 * refuses calls before init, wrong versions of structures, and buffers that are too short. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "scenario.h"

#define X(name, ...) int nvml##name(__VA_ARGS__);
JM_NVML_FUNCTIONS(X)
#undef X

enum {
    INVALID_ARGUMENT = 2,
    TIMEOUT = 10,
    STRUCT_VERSION_MISMATCH = 25
};

static bool started;
static char devices[DEVICES_MAX]; /* Their addresses are the handles. */
static const struct answer *found;

static int number(const void *handle)
{
    return (int)((uintptr_t)handle - (uintptr_t)devices);
}

static int enter(const void *handle, enum call call)
{
    if ((uintptr_t)handle - (uintptr_t)devices >= DEVICES_MAX)
        return INVALID_ARGUMENT;
    int code = scenario_enter(number(handle), call);
    return code || started ? code : JM_NVML_UNINITIALIZED;
}

/* Sets `found`. Versions of one call share the answers of `source`. */
static int ask(const void *handle, enum call call, enum call source, long argument)
{
    int code = enter(handle, call);
    found = code ? NULL : scenario_answer(number(handle), source, argument);
    return code || found ? code : JM_NVML_NOT_SUPPORTED;
}

#define VALUE(i) ((uint64_t)found->values[i])
#define SMALL(i) ((unsigned)VALUE(i))

/* The statements are run if there is an answer, and may set `code`. */
#define ANSWER(name, parameters, handle, source, argument, ...) \
    int nvml##name parameters                                   \
    {                                                           \
        int code = ask(handle, name, source, argument);         \
        if (code == JM_NVML_SUCCESS) {                          \
            __VA_ARGS__;                                        \
        }                                                       \
        return code;                                            \
    }
#define PLAIN(name, out, ...) ANSWER(name, (void *gpu, out), gpu, name, 0, __VA_ARGS__)
#define NUMBER(name) PLAIN(name, unsigned *out, *out = SMALL(0))
#define PAIR(name) \
    ANSWER(name, (void *gpu, unsigned *a, unsigned *b), gpu, name, 0, *a = SMALL(0), *b = SMALL(1))
#define BY_KIND(name, ...)                                                               \
    ANSWER(name, (void *gpu, int kind, unsigned *out), gpu, name, kind, *out = SMALL(0); \
           __VA_ARGS__)

static int copy_text(char *text, unsigned size)
{
    return snprintf(text, size, "%s", found->text) < (int)size ? 0 : JM_NVML_INSUFFICIENT_SIZE;
}

static int start(enum call call)
{
    int code = scenario_enter(SYSTEM, call);
    if (!code && !scenario_answers(SYSTEM, DeviceGetCount))
        code = JM_NVML_DRIVER_NOT_LOADED;
    started |= !code;
    return code;
}

static int find_gpu(enum call call, unsigned index, void **out)
{
    int code = ask(devices, call, DeviceGetHandleByIndex, index);
    if (code)
        return code == JM_NVML_NOT_SUPPORTED ? INVALID_ARGUMENT : code;
    void *handle = devices + SMALL(0);
    if (!(code = enter(handle, call)))
        *out = handle;
    return code;
}

/* An answer's argument is a pid, and its first value is memory. */
static int list_processes(void *gpu, enum call call, enum call source, size_t stride,
                          unsigned *count, char *entries)
{
    int code = enter(gpu, call);
    if (code)
        return code;
    unsigned room = *count;
    *count = 0;
    for (found = scenario_answers(number(gpu), source); found; found = found->next, ++*count) {
        struct jm_nvml_process entry = {(unsigned)found->argument, VALUE(0), SMALL(1), SMALL(2)};
        if (*count >= room)
            continue;
        memset(entries + *count * stride, 0, stride);
        memcpy(entries + *count * stride, &entry, stride < sizeof entry ? stride : sizeof entry);
    }
    return *count > room ? JM_NVML_INSUFFICIENT_SIZE : JM_NVML_SUCCESS;
}

static size_t third_stride(void)
{
    const struct answer *driver = scenario_answers(SYSTEM, SystemGetDriverVersion);
    bool wide =
        driver && strverscmp(driver->text, "535.43") >= 0 && strverscmp(driver->text, "535.87") < 0;
    return wide ? 32 : 24;
}

#define LIST(name, source, stride)                                        \
    int nvml##name(void *gpu, unsigned *count, void *entries)             \
    {                                                                     \
        return list_processes(gpu, name, source, stride, count, entries); \
    }
#define LISTS(name) \
    LIST(name, name, 16) LIST(name##_v2, name, 24) LIST(name##_v3, name, third_stride())

struct event_set {
    double delivered[DEVICES_MAX]; /* The time of the last Xid; 0 if it is not registered. */
};

/* An answer is an Xid and its time. */
static int next_event(enum call call, struct event_set *set, struct jm_nvml_event *event)
{
    int code = enter(devices, call);
    for (int device = 0; !code && device < DEVICES_MAX; device++)
        for (found = set->delivered[device] > 0 ? scenario_answers(device, EventSetWait) : NULL;
             found; found = found->next)
            if ((double)found->values[0] > set->delivered[device]) {
                set->delivered[device] = (double)found->values[0];
                *event = (struct jm_nvml_event){devices + device, JM_NVML_EVENT_XID,
                                                (uint64_t)found->argument, UINT_MAX, UINT_MAX};
                return JM_NVML_SUCCESS;
            }
    return code ? code : TIMEOUT;
}

struct profile {
    int device;
    double time;
};

/* clang-format off */
int nvmlInit(void) { return start(Init); }
int nvmlInit_v2(void) { return start(Init_v2); }
int nvmlDeviceGetHandleByIndex(unsigned i, void **out) { return find_gpu(DeviceGetHandleByIndex, i, out); }
int nvmlDeviceGetHandleByIndex_v2(unsigned i, void **out) { return find_gpu(DeviceGetHandleByIndex_v2, i, out); }
int nvmlEventSetWait(void *set, struct jm_nvml_event *out, unsigned ms) { (void)ms; return next_event(EventSetWait, set, out); }
int nvmlEventSetWait_v2(void *set, struct jm_nvml_event *out, unsigned ms) { (void)ms; return next_event(EventSetWait_v2, set, out); }

/* Only nvidia-ml-py calls this. */
int nvmlInitWithFlags(unsigned flags);
int nvmlInitWithFlags(unsigned flags) { (void)flags; return start(Init_v2); }

ANSWER(SystemGetDriverVersion, (char *text, unsigned size), devices, SystemGetDriverVersion, 0, code = copy_text(text, size))
ANSWER(SystemGetCudaDriverVersion, (int *out), devices, SystemGetCudaDriverVersion, 0, *out = (int)SMALL(0))
ANSWER(SystemGetCudaDriverVersion_v2, (int *out), devices, SystemGetCudaDriverVersion, 0, *out = (int)SMALL(0))
ANSWER(DeviceGetCount, (unsigned *out), devices, DeviceGetCount, 0, *out = SMALL(0))
ANSWER(DeviceGetCount_v2, (unsigned *out), devices, DeviceGetCount, 0, *out = SMALL(0))
ANSWER(DeviceGetUUID, (void *gpu, char *text, unsigned size), gpu, DeviceGetUUID, 0, code = copy_text(text, size))
ANSWER(DeviceGetName, (void *gpu, char *text, unsigned size), gpu, DeviceGetName, 0, code = copy_text(text, size))
PLAIN(DeviceGetPciInfo_v3, struct jm_nvml_pci *out, memset(out, 0, sizeof *out); code = copy_text(out->bus_id, sizeof out->bus_id))

NUMBER(DeviceGetMinorNumber) NUMBER(DeviceGetPowerUsage) NUMBER(DeviceGetEnforcedPowerLimit)
NUMBER(DeviceGetPcieReplayCounter) NUMBER(DeviceGetMaxMigDeviceCount) NUMBER(DeviceGetGpuInstanceId)
PAIR(DeviceGetEncoderUtilization) PAIR(DeviceGetDecoderUtilization) PAIR(DeviceGetMigMode)
BY_KIND(DeviceGetClockInfo, ) BY_KIND(DeviceGetMaxClockInfo, ) BY_KIND(DeviceGetTemperature, )
BY_KIND(DeviceGetPcieThroughput, usleep(20000))
LISTS(DeviceGetComputeRunningProcesses) LISTS(DeviceGetGraphicsRunningProcesses)
LISTS(DeviceGetMPSComputeRunningProcesses)

/* Total, reserved and used. */
PLAIN(DeviceGetMemoryInfo, struct jm_nvml_memory *out,
      *out = (struct jm_nvml_memory){VALUE(0), VALUE(0) - VALUE(1) - VALUE(2), VALUE(1) + VALUE(2)})
PLAIN(DeviceGetMemoryInfo_v2, struct jm_nvml_memory_v2 *out,
      if (out->version != 0x02000028) return STRUCT_VERSION_MISMATCH;
      *out = (struct jm_nvml_memory_v2){out->version, VALUE(0), VALUE(1), VALUE(0) - VALUE(1) - VALUE(2), VALUE(2)})
PLAIN(DeviceGetUtilizationRates, struct jm_nvml_utilization *out, out->gpu = SMALL(0), out->memory = SMALL(1))
/* Millijoules at a time, and milliwatts from then on. */
PLAIN(DeviceGetTotalEnergyConsumption, uint64_t *out,
      *out = (uint64_t)(found->values[0] + (scenario_now() - found->values[1]) * found->values[2]))
ANSWER(DeviceGetTemperatureV, (void *gpu, struct jm_nvml_temperature *out), gpu, DeviceGetTemperature, out->sensor,
       if (out->version != 0x0100000c) return STRUCT_VERSION_MISMATCH;
       out->celsius = (int)SMALL(0))
PLAIN(DeviceGetCurrentClocksEventReasons, uint64_t *out, *out = VALUE(0))
ANSWER(DeviceGetCurrentClocksThrottleReasons, (void *gpu, uint64_t *out), gpu, DeviceGetCurrentClocksEventReasons, 0, *out = VALUE(0))
ANSWER(DeviceGetTotalEccErrors, (void *gpu, int type, int lifetime, uint64_t *out), gpu, DeviceGetTotalEccErrors, type,
       *out = VALUE(lifetime != 0))
ANSWER(DeviceGetRemappedRows, (void *gpu, unsigned *a, unsigned *b, unsigned *c, unsigned *d), gpu, DeviceGetRemappedRows, 0,
       *a = SMALL(0), *b = SMALL(1), *c = SMALL(2), *d = SMALL(3))

ANSWER(EventSetCreate, (void **out), devices, DeviceGetCount, 0, *out = calloc(1, sizeof(struct event_set)))
ANSWER(DeviceRegisterEvents, (void *gpu, uint64_t types, void *set), gpu, DeviceGetUUID, 0,
       if (types != 8) return JM_NVML_NOT_SUPPORTED;
       ((struct event_set *)set)->delivered[number(gpu)] = scenario_now())

PLAIN(GpmQueryDeviceSupport, struct jm_nvml_gpm_support *out,
      if (out->version != 1) return STRUCT_VERSION_MISMATCH;
      out->supported = SMALL(0))
ANSWER(GpmSampleAlloc, (void **out), devices, DeviceGetCount, 0, *out = calloc(1, sizeof(struct profile)))
ANSWER(GpmSampleFree, (void *sample), devices, DeviceGetCount, 0, free(sample))
PLAIN(GpmSampleGet, void *out, *(struct profile *)out = (struct profile){number(gpu), scenario_now()})
ANSWER(GpmMigSampleGet, (void *gpu, unsigned instance, void *out), gpu, GpmMigSampleGet, instance,
       *(struct profile *)out = (struct profile){(int)SMALL(0), scenario_now()})
    /* clang-format on */

    int nvmlDeviceGetMigDeviceHandleByIndex(void *gpu, unsigned slot, void **out)
{
    int code = ask(gpu, DeviceGetMigDeviceHandleByIndex, DeviceGetMigDeviceHandleByIndex, slot);
    if (!code)
        *out = devices + SMALL(0);
    return code == JM_NVML_NOT_SUPPORTED ? JM_NVML_NOT_FOUND : code;
}

/* An answer is a value, its type and its scope. */
int nvmlDeviceGetFieldValues(void *gpu, int count, struct jm_nvml_field *fields)
{
    int code = enter(gpu, DeviceGetFieldValues);
    for (struct jm_nvml_field *field = fields; !code && field < fields + count; field++) {
        found = scenario_answer(number(gpu), DeviceGetFieldValues, field->id);
        field->code = found && field->scope == SMALL(2) ? JM_NVML_SUCCESS : JM_NVML_NOT_SUPPORTED;
        field->type = found ? SMALL(1) : 0;
        field->value.u64 = UINT64_MAX; /* Beyond a narrow value there may be anything. */
        if (field->type == 1)
            field->value.u32 = SMALL(0);
        else if (found)
            field->value.u64 = VALUE(0);
    }
    return code;
}

int nvmlDeviceGetProcessUtilization(void *gpu, struct jm_nvml_process_use *uses, unsigned *count,
                                    uint64_t since_us)
{
    int code = ask(gpu, DeviceGetProcessUtilization, DeviceGetUtilizationRates, 0);
    if (code)
        return code;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t sampled_us = (uint64_t)now.tv_sec * 1000000; /* Once a second. */
    unsigned room = uses ? *count : 0;
    *count = 0;
    found = scenario_answers(number(gpu), DeviceGetProcessUtilization);
    for (; found && sampled_us > since_us; found = found->next, ++*count)
        if (*count < room)
            uses[*count] = (struct jm_nvml_process_use){
                .pid = (unsigned)found->argument, .time_us = sampled_us, .sm = SMALL(0)};
    return *count > room ? JM_NVML_INSUFFICIENT_SIZE : *count ? 0 : JM_NVML_NOT_FOUND;
}

int nvmlGpmMetricsGet(struct jm_nvml_gpm_metrics *query)
{
    const struct profile *first = query->first, *second = query->second;
    int code = enter(devices + second->device, GpmMetricsGet);
    if (!code && (query->version != 1 || first->device != second->device ||
                  second->time - first->time < 0.1))
        code = INVALID_ARGUMENT;
    for (unsigned i = 0; !code && i < query->count; i++) {
        found = scenario_answer(second->device, GpmMetricsGet, query->metrics[i].id);
        query->metrics[i].code = found ? JM_NVML_SUCCESS : JM_NVML_NOT_SUPPORTED;
        query->metrics[i].value = found ? (double)found->values[0] : 0;
    }
    return code;
}
