/* One look at every GPU of the node. It holds no pointers, since it crosses from a child process.
 * A value that could not be read is NAN. */
#ifndef JM_COLLECT_GPU_SAMPLE_H
#define JM_COLLECT_GPU_SAMPLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* clang-format off */
#define JM_GPU_GAUGES(X) \
    X(MEMORY_TOTAL, "memory_total_bytes", "The GPU's memory") \
    X(MEMORY_USED, "memory_used_bytes", "Memory that is allocated") \
    X(MEMORY_RESERVED, "memory_reserved_bytes", "Memory that the driver keeps") \
    X(UTILIZATION, "utilization_ratio", "Share of the time in which any kernel ran") \
    X(MEMORY_BUSY, "memory_controller_ratio", "Share of the time in which memory was accessed") \
    X(ENCODER, "encoder_ratio", "Use of the video encoder") \
    X(DECODER, "decoder_ratio", "Use of the video decoder") \
    X(ENGINE_ACTIVE, "engine_active_ratio", "Share of the cycles in which an engine was active") \
    X(SM_ACTIVE, "sm_active_ratio", "Share of the multiprocessors that were active") \
    X(TENSOR_ACTIVE, "tensor_active_ratio", "Share of the cycles in which tensor cores were active") \
    X(DRAM_ACTIVE, "dram_active_ratio", "Share of the memory's bandwidth in use") \
    X(CLOCK, "clock_hertz", "The cores' clock") \
    X(CLOCK_MAX, "clock_max_hertz", "The cores' highest clock") \
    X(MEMORY_CLOCK, "memory_clock_hertz", "The memory's clock") \
    X(POWER, "power_watts", "Power drawn") \
    X(POWER_LIMIT, "power_limit_watts", "The cap on power") \
    X(TEMPERATURE, "temperature_celsius", "The GPU's temperature") \
    X(MEMORY_TEMPERATURE, "memory_temperature_celsius", "The memory's temperature") \
    X(REMAP_PENDING, "row_remap_pending", "1 if a memory row waits for a reset to be remapped") \
    X(REMAP_FAILED, "row_remap_failed", "1 if a memory row could not be remapped") \
    X(PCIE_SENT, "pcie_sent_bytes_per_second", "PCIe traffic from the GPU") \
    X(PCIE_RECEIVED, "pcie_received_bytes_per_second", "PCIe traffic to the GPU")

#define JM_GPU_COUNTERS(X) \
    X(ENERGY, "energy_joules_total", "Energy used") \
    X(ECC_CORRECTED, "ecc_corrected_errors_total", "Memory errors that were corrected") \
    X(ECC_UNCORRECTED, "ecc_uncorrected_errors_total", "Memory errors that could not be corrected") \
    X(ROWS_CORRECTED, "corrected_remapped_rows_total", "Memory rows remapped after corrected errors") \
    X(ROWS_UNCORRECTED, "uncorrected_remapped_rows_total", "Memory rows remapped after uncorrected errors") \
    X(PCIE_REPLAYS, "pcie_replays_total", "PCIe transfers that had to be repeated") \
    X(NVLINK_SENT, "nvlink_sent_bytes_total", "NVLink traffic from the GPU") \
    X(NVLINK_RECEIVED, "nvlink_received_bytes_total", "NVLink traffic to the GPU")

/* By their bit in NVML's mask. Idleness, bit 0, is no throttling. */
#define JM_GPU_THROTTLES(X) \
    X(1, "application_clocks") X(2, "power_cap") X(3, "hardware_slowdown") X(4, "sync_boost") \
    X(5, "software_thermal") X(6, "hardware_thermal") X(7, "power_brake") X(8, "display_clocks")
/* clang-format on */

#define JM_GPU_THROTTLED_BY_HEAT 0x60
#define JM_GPU_THROTTLED_BY_BRAKE 0x80

enum jm_gpu_field {
#define X(name, key, help) JM_GPU_##name,
    JM_GPU_GAUGES(X)
    JM_GPU_COUNTERS(X)
#undef X
        JM_GPU_FIELD_COUNT,
};
#define JM_GPU_FIRST_COUNTER JM_GPU_ENERGY

#define JM_GPUS_MAX 160 /* MIG instances count too. */
#define JM_GPU_PROCESSES_MAX 2048
#define JM_GPU_XIDS_MAX 64
#define JM_GPU_TEXT_SIZE 96

enum jm_gpu_vendor {
    JM_GPU_NVIDIA,
    JM_GPU_AMD,
    JM_GPU_INTEL,
};

struct jm_gpu {
    char uuid[JM_GPU_TEXT_SIZE]; /* Where the driver gives none, the vendor and the PCI address. */
    char name[JM_GPU_TEXT_SIZE];
    char pci[32]; /* As the driver spells it. */
    enum jm_gpu_vendor vendor;
    int index, minor; /* -1 if unknown. Neither tells which GPU a job has. */
    int parent;       /* Of a MIG instance, its GPU's place in the sample; else -1. */
    int instance;     /* Of a MIG instance, its GPU instance's id; else -1. */
    bool partitioned; /* Its processes are listed under its MIG instances. */
    bool lost;        /* Off the bus, or in need of a reset. */
    bool lists_processes;
    int throttles; /* A mask; -1 if unknown. */
    double values[JM_GPU_FIELD_COUNT];
    double rises[JM_GPU_FIELD_COUNT - JM_GPU_FIRST_COUNTER]; /* Since the sample before. */
};

struct jm_gpu_process {
    int32_t pid; /* As the driver counts, which may be in the host's namespace. */
    uint16_t gpu;
    bool compute, graphics;
    double memory_bytes;
    double utilization; /* From 0 to 1. */
};

struct jm_gpu_xid {
    int gpu;
    int code;
    double time;
};

/* What comes first in a message. */
struct jm_gpu_head {
    double time;
    double seconds; /* Since the sample before; 0 in a child's first. */
    char driver[JM_GPU_TEXT_SIZE], cuda[16];
    char failure[160]; /* Why NVML, which is installed, cannot be used; or "". */
    uint32_t gpu_count, process_count, xid_count;
    bool asked; /* It was taken because it was asked for. */
};

struct jm_gpu_sample {
    struct jm_gpu_head head;
    struct jm_gpu *gpus;
    struct jm_gpu_process *processes; /* Each pid once for each GPU. */
    struct jm_gpu_xid *xids;          /* Those since the sample before. */
};

/* With room for the most of each, of which only what is used becomes resident. 0 or -ENOMEM. */
int jm_gpu_sample_init(struct jm_gpu_sample *sample);
void jm_gpu_sample_free(struct jm_gpu_sample *sample);

void jm_gpu_clear(struct jm_gpu *gpu, enum jm_gpu_vendor vendor);
void jm_gpu_forget_values(struct jm_gpu *gpu);

/* Finds the process among those from `first` on, or adds it with nothing known. NULL when full. */
struct jm_gpu_process *jm_gpu_process_get(struct jm_gpu_sample *sample, size_t first, size_t gpu,
                                          int32_t pid);

static inline double jm_gpu_rise(const struct jm_gpu *gpu, enum jm_gpu_field counter)
{
    return gpu->rises[counter - JM_GPU_FIRST_COUNTER];
}

/* How busy it is, from 0 to 1, by whichever measure it offers. */
double jm_gpu_busy(const struct jm_gpu *gpu);

/* False for another maker's GPU beside NVIDIA's, which come first: it most likely drives a screen.
 */
static inline bool jm_gpu_is_of_main_kind(const struct jm_gpu_sample *sample,
                                          const struct jm_gpu *gpu)
{
    return gpu->vendor == JM_GPU_NVIDIA || sample->gpus[0].vendor != JM_GPU_NVIDIA;
}

/* Whether it is a further compute instance of the GPU instance before it, with the same figures. */
static inline bool jm_gpu_repeats_instance(const struct jm_gpu *gpu)
{
    return gpu->parent >= 0 && gpu->instance >= 0 && gpu[-1].parent == gpu->parent &&
           gpu[-1].instance == gpu->instance;
}

/* A MIG instance's GPU, or the GPU itself. */
static inline const struct jm_gpu *jm_gpu_whole(const struct jm_gpu_sample *sample,
                                                const struct jm_gpu *gpu)
{
    return gpu->parent < 0 ? gpu : &sample->gpus[gpu->parent];
}

#endif
