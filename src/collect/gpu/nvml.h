/* Our own declarations of the part of NVML that jobmeter uses. A test holds their sizes and offsets
 * against NVIDIA's header. */
#ifndef JM_COLLECT_GPU_NVML_H
#define JM_COLLECT_GPU_NVML_H

#include <stdbool.h>
#include <stdint.h>

enum jm_nvml_code {
    JM_NVML_SUCCESS = 0,
    JM_NVML_UNINITIALIZED = 1,
    JM_NVML_NOT_SUPPORTED = 3,
    JM_NVML_NO_PERMISSION = 4,
    JM_NVML_NOT_FOUND = 6,
    JM_NVML_INSUFFICIENT_SIZE = 7,
    JM_NVML_DRIVER_NOT_LOADED = 9,
    JM_NVML_FUNCTION_NOT_FOUND = 13,
    JM_NVML_GPU_IS_LOST = 15,
    JM_NVML_RESET_REQUIRED = 16,
    JM_NVML_VERSION_MISMATCH = 18,
    JM_NVML_UNKNOWN = 999,
};

enum {
    JM_NVML_CLOCK_SM = 1,
    JM_NVML_CLOCK_MEMORY = 2,
    JM_NVML_EVENT_XID = 8,
    JM_NVML_FIELD_MEMORY_TEMPERATURE = 82,
    JM_NVML_FIELD_NVLINK_SENT = 138,
    JM_NVML_FIELD_NVLINK_RECEIVED = 139,
    JM_NVML_GPM_ENGINE = 1,
    JM_NVML_GPM_SM = 2,
    JM_NVML_GPM_TENSOR = 5,
    JM_NVML_GPM_DRAM = 10,
    JM_NVML_GPM_PCIE_SENT = 20,
    JM_NVML_GPM_PCIE_RECEIVED = 21,
    JM_NVML_GPM_METRICS_MAX = 333,
};

#define JM_NVML_STRUCT_VERSION(type, version) ((unsigned)sizeof(type) | (version) << 24)

struct jm_nvml_pci {
    char legacy_bus_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char bus_id[32];
};

struct jm_nvml_memory {
    uint64_t total, free, used; /* `used` includes what is reserved. */
};

struct jm_nvml_memory_v2 {
    unsigned version;
    uint64_t total, reserved, free, used;
};

struct jm_nvml_utilization {
    unsigned gpu, memory;
};

struct jm_nvml_temperature {
    unsigned version, sensor;
    int celsius;
};

struct jm_nvml_process_v1 {
    unsigned pid;
    uint64_t used_bytes;
};

struct jm_nvml_process {
    unsigned pid;
    uint64_t used_bytes;
    unsigned gpu_instance, compute_instance;
};

struct jm_nvml_process_use {
    unsigned pid;
    uint64_t time_us;
    unsigned sm, memory, encoder, decoder;
};

struct jm_nvml_field {
    unsigned id, scope;
    int64_t time_us, latency_us;
    unsigned type;
    int code;
    union {
        double real;
        unsigned u32;
        uint64_t u64;
        int64_t i64;
        int i32;
        uint16_t u16;
    } value;
};

struct jm_nvml_event {
    void *device;
    uint64_t type, data;
    unsigned gpu_instance, compute_instance;
};

struct jm_nvml_gpm_support {
    unsigned version, supported;
};

struct jm_nvml_gpm_metric {
    unsigned id;
    int code;
    double value;
    char *info[3];
};

struct jm_nvml_gpm_metrics {
    unsigned version, count;
    void *first, *second;
    struct jm_nvml_gpm_metric metrics[JM_NVML_GPM_METRICS_MAX];
};

/* Each is nvmlNAME, and returns a code. Devices, event sets and GPM samples are handles. */
/* clang-format off */
#define JM_NVML_FUNCTIONS(X) \
    X(Init_v2, void) X(Init, void) \
    X(SystemGetDriverVersion, char *, unsigned) \
    X(SystemGetCudaDriverVersion_v2, int *) X(SystemGetCudaDriverVersion, int *) \
    X(DeviceGetCount_v2, unsigned *) X(DeviceGetCount, unsigned *) \
    X(DeviceGetHandleByIndex_v2, unsigned, void **) X(DeviceGetHandleByIndex, unsigned, void **) \
    X(DeviceGetUUID, void *, char *, unsigned) X(DeviceGetName, void *, char *, unsigned) \
    X(DeviceGetMinorNumber, void *, unsigned *) \
    X(DeviceGetPciInfo_v3, void *, struct jm_nvml_pci *) \
    X(DeviceGetMemoryInfo_v2, void *, struct jm_nvml_memory_v2 *) \
    X(DeviceGetMemoryInfo, void *, struct jm_nvml_memory *) \
    X(DeviceGetUtilizationRates, void *, struct jm_nvml_utilization *) \
    X(DeviceGetEncoderUtilization, void *, unsigned *, unsigned *) \
    X(DeviceGetDecoderUtilization, void *, unsigned *, unsigned *) \
    X(DeviceGetClockInfo, void *, int, unsigned *) X(DeviceGetMaxClockInfo, void *, int, unsigned *) \
    X(DeviceGetPowerUsage, void *, unsigned *) X(DeviceGetEnforcedPowerLimit, void *, unsigned *) \
    X(DeviceGetTotalEnergyConsumption, void *, uint64_t *) \
    X(DeviceGetTemperature, void *, int, unsigned *) \
    X(DeviceGetTemperatureV, void *, struct jm_nvml_temperature *) \
    X(DeviceGetCurrentClocksEventReasons, void *, uint64_t *) \
    X(DeviceGetCurrentClocksThrottleReasons, void *, uint64_t *) \
    X(DeviceGetTotalEccErrors, void *, int, int, uint64_t *) \
    X(DeviceGetRemappedRows, void *, unsigned *, unsigned *, unsigned *, unsigned *) \
    X(DeviceGetPcieThroughput, void *, int, unsigned *) \
    X(DeviceGetPcieReplayCounter, void *, unsigned *) \
    X(DeviceGetFieldValues, void *, int, struct jm_nvml_field *) \
    X(DeviceGetComputeRunningProcesses_v2, void *, unsigned *, void *) \
    X(DeviceGetComputeRunningProcesses_v3, void *, unsigned *, void *) \
    X(DeviceGetComputeRunningProcesses, void *, unsigned *, void *) \
    X(DeviceGetGraphicsRunningProcesses_v2, void *, unsigned *, void *) \
    X(DeviceGetGraphicsRunningProcesses_v3, void *, unsigned *, void *) \
    X(DeviceGetGraphicsRunningProcesses, void *, unsigned *, void *) \
    X(DeviceGetMPSComputeRunningProcesses_v2, void *, unsigned *, void *) \
    X(DeviceGetMPSComputeRunningProcesses_v3, void *, unsigned *, void *) \
    X(DeviceGetMPSComputeRunningProcesses, void *, unsigned *, void *) \
    X(DeviceGetProcessUtilization, void *, struct jm_nvml_process_use *, unsigned *, uint64_t) \
    X(DeviceGetMigMode, void *, unsigned *, unsigned *) \
    X(DeviceGetMaxMigDeviceCount, void *, unsigned *) \
    X(DeviceGetMigDeviceHandleByIndex, void *, unsigned, void **) \
    X(DeviceGetGpuInstanceId, void *, unsigned *) \
    X(EventSetCreate, void **) X(DeviceRegisterEvents, void *, uint64_t, void *) \
    X(EventSetWait_v2, void *, struct jm_nvml_event *, unsigned) \
    X(EventSetWait, void *, struct jm_nvml_event *, unsigned) \
    X(GpmQueryDeviceSupport, void *, struct jm_nvml_gpm_support *) \
    X(GpmSampleAlloc, void **) X(GpmSampleFree, void *) X(GpmSampleGet, void *, void *) \
    X(GpmMigSampleGet, void *, unsigned, void *) X(GpmMetricsGet, struct jm_nvml_gpm_metrics *)
/* clang-format on */

/* A function that the library lacks is NULL. */
struct jm_nvml_functions {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declarator. */
#define X(name, ...) int (*name)(__VA_ARGS__);
    JM_NVML_FUNCTIONS(X)
#undef X
};

extern struct jm_nvml_functions jm_nvml;

#define JM_NVML(name, ...) (jm_nvml.name ? jm_nvml.name(__VA_ARGS__) : JM_NVML_FUNCTION_NOT_FOUND)

#define JM_NVML_VARIABLE "JOBMETER_NVML_LIBRARY"
#define JM_NVML_LIBRARY "libnvidia-ml.so.1"

/* False if there is no such library; dlerror() then says why. */
bool jm_nvml_load(const char *path);

#endif
