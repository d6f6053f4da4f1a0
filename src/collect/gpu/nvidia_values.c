/* The values of one NVIDIA GPU or MIG instance. */
#include <limits.h>
#include <math.h>

#include "base/array.h"
#include "collect/gpu/nvidia.h"
#include "collect/gpu/nvml.h"

#define MIB 1048576.0
/* GPM needs its two samples at least 100 ms apart. */
#define PROFILE_SECONDS_MIN 0.15

/* "Not available" can come as all ones, with success. */
static double scaled(int code, const unsigned *value, double scale)
{
    return code == JM_NVML_SUCCESS && *value != UINT_MAX ? *value * scale : NAN;
}

static double scaled_long(int code, const uint64_t *value, double scale)
{
    return code == JM_NVML_SUCCESS && *value != UINT64_MAX ? (double)*value * scale : NAN;
}

static double share(int code, const unsigned *percent)
{
    return scaled(code, percent, 1) / 100;
}

static int read_memory(void *handle, double *values)
{
    struct jm_nvml_memory_v2 split = {.version =
                                          JM_NVML_STRUCT_VERSION(struct jm_nvml_memory_v2, 2)};
    struct jm_nvml_memory plain = {0};
    int code = JM_NVML(DeviceGetMemoryInfo_v2, handle, &split);
    values[JM_GPU_MEMORY_RESERVED] = scaled_long(code, &split.reserved, 1);
    if (code == JM_NVML_SUCCESS)
        plain = (struct jm_nvml_memory){split.total, split.free, split.used};
    else if (code != JM_NVML_GPU_IS_LOST)
        code = JM_NVML(DeviceGetMemoryInfo, handle, &plain);
    values[JM_GPU_MEMORY_TOTAL] = scaled_long(code, &plain.total, 1);
    values[JM_GPU_MEMORY_USED] = scaled_long(code, &plain.used, 1);
    return code;
}

static double field_value(const struct jm_nvml_field *field)
{
    if (field->code != JM_NVML_SUCCESS)
        return NAN;
    switch (field->type) {
    case 0:
        return field->value.real;
    case 1:
        return scaled(field->code, &field->value.u32, 1);
    case 2:
    case 3:
        return scaled_long(field->code, &field->value.u64, 1);
    case 4:
        return (double)field->value.i64;
    case 5:
        return field->value.i32;
    default:
        return field->type == 6 ? (double)field->value.u16 : NAN;
    }
}

static void read_fields(void *handle, double *values)
{
    struct jm_nvml_field fields[] = {
        {.id = JM_NVML_FIELD_MEMORY_TEMPERATURE, .code = JM_NVML_NOT_SUPPORTED},
        {.id = JM_NVML_FIELD_NVLINK_SENT, .scope = UINT_MAX, .code = JM_NVML_NOT_SUPPORTED},
        {.id = JM_NVML_FIELD_NVLINK_RECEIVED, .scope = UINT_MAX, .code = JM_NVML_NOT_SUPPORTED},
    };
    bool read = JM_NVML(DeviceGetFieldValues, handle, JM_COUNT(fields), fields) == JM_NVML_SUCCESS;
    /* A GPU without that sensor may say 0. */
    values[JM_GPU_MEMORY_TEMPERATURE] =
        read && field_value(&fields[0]) > 0 ? field_value(&fields[0]) : NAN;
    values[JM_GPU_NVLINK_SENT] = read ? field_value(&fields[1]) * 1024 : NAN;
    values[JM_GPU_NVLINK_RECEIVED] = read ? field_value(&fields[2]) * 1024 : NAN;
}

static void read_slow_values(void *handle, double *values)
{
    unsigned n[4] = {0};
    uint64_t count = 0;
    values[JM_GPU_CLOCK_MAX] =
        scaled(JM_NVML(DeviceGetMaxClockInfo, handle, JM_NVML_CLOCK_SM, n), n, 1e6);
    values[JM_GPU_POWER_LIMIT] =
        scaled(JM_NVML(DeviceGetEnforcedPowerLimit, handle, n), n, 1) / 1000;
    values[JM_GPU_ENCODER] = share(JM_NVML(DeviceGetEncoderUtilization, handle, n, n + 1), n);
    values[JM_GPU_DECODER] = share(JM_NVML(DeviceGetDecoderUtilization, handle, n, n + 1), n);
    values[JM_GPU_PCIE_REPLAYS] = scaled(JM_NVML(DeviceGetPcieReplayCounter, handle, n), n, 1);
    for (int type = 0; type < 2; type++)
        values[JM_GPU_ECC_CORRECTED + type] =
            scaled_long(JM_NVML(DeviceGetTotalEccErrors, handle, type, 0, &count), &count, 1);
    int code = JM_NVML(DeviceGetRemappedRows, handle, n, n + 1, n + 2, n + 3);
    const enum jm_gpu_field rows[] = {JM_GPU_ROWS_CORRECTED, JM_GPU_ROWS_UNCORRECTED,
                                      JM_GPU_REMAP_PENDING, JM_GPU_REMAP_FAILED};
    for (size_t i = 0; i < JM_COUNT(rows); i++)
        values[rows[i]] = scaled(code, n + i, 1);
    read_fields(handle, values);
}

static double read_temperature(void *handle)
{
    unsigned celsius = 0;
    struct jm_nvml_temperature newer = {.version =
                                            JM_NVML_STRUCT_VERSION(struct jm_nvml_temperature, 1)};
    double value = scaled(JM_NVML(DeviceGetTemperature, handle, 0, &celsius), &celsius, 1);
    return isnan(value) && JM_NVML(DeviceGetTemperatureV, handle, &newer) == JM_NVML_SUCCESS &&
                   newer.celsius != -1
               ? newer.celsius
               : value;
}

static int read_whole_gpu(void *handle, struct jm_gpu *gpu)
{
    double *values = gpu->values;
    struct jm_nvml_utilization rates = {0};
    unsigned n = 0;
    uint64_t wide = 0;
    int code = JM_NVML(DeviceGetUtilizationRates, handle, &rates);
    values[JM_GPU_UTILIZATION] = share(code, &rates.gpu);
    values[JM_GPU_MEMORY_BUSY] = share(code, &rates.memory);
    values[JM_GPU_CLOCK] =
        scaled(JM_NVML(DeviceGetClockInfo, handle, JM_NVML_CLOCK_SM, &n), &n, 1e6);
    values[JM_GPU_MEMORY_CLOCK] =
        scaled(JM_NVML(DeviceGetClockInfo, handle, JM_NVML_CLOCK_MEMORY, &n), &n, 1e6);
    values[JM_GPU_POWER] = scaled(JM_NVML(DeviceGetPowerUsage, handle, &n), &n, 1) / 1000;
    values[JM_GPU_ENERGY] =
        scaled_long(JM_NVML(DeviceGetTotalEnergyConsumption, handle, &wide), &wide, 1) / 1000;
    values[JM_GPU_TEMPERATURE] = read_temperature(handle);
    bool told = JM_NVML(DeviceGetCurrentClocksEventReasons, handle, &wide) == JM_NVML_SUCCESS ||
                JM_NVML(DeviceGetCurrentClocksThrottleReasons, handle, &wide) == JM_NVML_SUCCESS;
    gpu->throttles = told && wide != UINT64_MAX ? (int)(wide & 0xffff) : -1;
    return code;
}

static bool take_profile(struct jm_nvidia_device *device, void *whole)
{
    for (size_t i = 0; i < 2; i++)
        if (!device->profile[i] && JM_NVML(GpmSampleAlloc, &device->profile[i]) != JM_NVML_SUCCESS)
            return false;
    void *next = device->profile[1];
    device->profile[1] = device->profile[0];
    device->profile[0] = next;
    return (device->gpu.parent < 0 ? JM_NVML(GpmSampleGet, whole, next)
                                   : JM_NVML(GpmMigSampleGet, whole, (unsigned)device->gpu.instance,
                                             next)) == JM_NVML_SUCCESS;
}

static void read_profile(struct jm_nvidia_device *device, void *whole, double time)
{
    static const struct {
        unsigned id;
        enum jm_gpu_field field;
    } wanted[] = {
        {JM_NVML_GPM_ENGINE, JM_GPU_ENGINE_ACTIVE},
        {JM_NVML_GPM_SM, JM_GPU_SM_ACTIVE},
        {JM_NVML_GPM_TENSOR, JM_GPU_TENSOR_ACTIVE},
        {JM_NVML_GPM_DRAM, JM_GPU_DRAM_ACTIVE},
        {JM_NVML_GPM_PCIE_SENT, JM_GPU_PCIE_SENT},
        {JM_NVML_GPM_PCIE_RECEIVED, JM_GPU_PCIE_RECEIVED},
    };
    static struct jm_nvml_gpm_metrics query = {.version = 1, .count = JM_COUNT(wanted)};
    if (fabs(time - device->profile_time) < PROFILE_SECONDS_MIN)
        return;
    bool had_profile = device->has_profile;
    device->has_profile = take_profile(device, whole);
    device->profile_time = time;
    device->warming_up = device->has_profile && !had_profile;
    query.first = device->profile[1];
    query.second = device->profile[0];
    for (size_t i = 0; i < JM_COUNT(wanted); i++)
        query.metrics[i] =
            (struct jm_nvml_gpm_metric){.id = wanted[i].id, .code = JM_NVML_NOT_SUPPORTED};
    bool read =
        had_profile && device->has_profile && JM_NVML(GpmMetricsGet, &query) == JM_NVML_SUCCESS;
    for (size_t i = 0; i < JM_COUNT(wanted); i++) {
        double value =
            read && query.metrics[i].code == JM_NVML_SUCCESS ? query.metrics[i].value : NAN;
        if (wanted[i].field < JM_GPU_PCIE_SENT) {
            device->gpu.values[wanted[i].field] = value / 100;
        } else if (!isnan(value)) {
            device->gpu.values[wanted[i].field] = value * MIB;
            device->pcie_time = time; /* So the call that blocks is never due. */
        }
    }
}

int jm_nvidia_read_values(struct jm_nvidia_device *device, void *whole, double time, bool slow)
{
    int code = read_memory(device->handle, device->gpu.values);
    if (code == JM_NVML_GPU_IS_LOST || code == JM_NVML_RESET_REQUIRED)
        return code;
    if (device->gpu.parent < 0) {
        int other = read_whole_gpu(device->handle, &device->gpu);
        /* Some GPUs that have left the bus say "unknown" to all; some that work, to one call. */
        if (code == JM_NVML_UNKNOWN || other == JM_NVML_GPU_IS_LOST ||
            other == JM_NVML_RESET_REQUIRED)
            code = other;
    }
    if (slow && device->gpu.parent < 0)
        read_slow_values(device->handle, device->gpu.values);
    if (device->profiles)
        read_profile(device, whole, time);
    return code;
}

void jm_nvidia_read_pcie(struct jm_nvidia_device *device)
{
    unsigned kilobytes = 0;
    for (int way = 0; way < 2; way++)
        device->gpu.values[JM_GPU_PCIE_SENT + way] = scaled(
            JM_NVML(DeviceGetPcieThroughput, device->handle, way, &kilobytes), &kilobytes, 1024);
}
