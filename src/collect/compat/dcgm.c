#include "collect/compat/dcgm.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "collect/gpu/emit.h"

#define MIB 1048576.0

static const struct {
    const char *name, *help;
    enum jm_gpu_field field;
    double times, divided_by;
} names[] = {
    {"DEV_SM_CLOCK", "The cores' clock, in MHz", JM_GPU_CLOCK, 1, 1e6},
    {"DEV_MEM_CLOCK", "The memory's clock, in MHz", JM_GPU_MEMORY_CLOCK, 1, 1e6},
    {"DEV_GPU_TEMP", "The GPU's temperature, in Celsius", JM_GPU_TEMPERATURE, 1, 1},
    {"DEV_MEMORY_TEMP", "The memory's temperature, in Celsius", JM_GPU_MEMORY_TEMPERATURE, 1, 1},
    {"DEV_POWER_USAGE", "Power drawn, in W", JM_GPU_POWER, 1, 1},
    {"DEV_GPU_UTIL", "Utilization, in percent", JM_GPU_UTILIZATION, 100, 1},
    {"DEV_MEM_COPY_UTIL", "Use of the memory controller, in percent", JM_GPU_MEMORY_BUSY, 100, 1},
    {"DEV_ENC_UTIL", "Use of the video encoder, in percent", JM_GPU_ENCODER, 100, 1},
    {"DEV_DEC_UTIL", "Use of the video decoder, in percent", JM_GPU_DECODER, 100, 1},
    {"DEV_FB_USED", "Memory that is allocated, in MiB", JM_GPU_MEMORY_USED, 1, MIB},
    {"DEV_FB_RESERVED", "Memory that the driver keeps, in MiB", JM_GPU_MEMORY_RESERVED, 1, MIB},
    {"DEV_ROW_REMAP_FAILURE", "1 if a memory row could not be remapped", JM_GPU_REMAP_FAILED, 1, 1},
    {"DEV_TOTAL_ENERGY_CONSUMPTION", "Energy used, in mJ", JM_GPU_ENERGY, 1000, 1},
    {"DEV_PCIE_REPLAY_COUNTER", "PCIe transfers that had to be repeated", JM_GPU_PCIE_REPLAYS, 1,
     1},
    {"DEV_CORRECTABLE_REMAPPED_ROWS", "Rows remapped after corrected errors", JM_GPU_ROWS_CORRECTED,
     1, 1},
    {"DEV_UNCORRECTABLE_REMAPPED_ROWS", "Rows remapped after uncorrected errors",
     JM_GPU_ROWS_UNCORRECTED, 1, 1},
    {"PROF_GR_ENGINE_ACTIVE", "Share of the cycles in which an engine was active",
     JM_GPU_ENGINE_ACTIVE, 1, 1},
    {"PROF_PIPE_TENSOR_ACTIVE", "Share of the cycles in which tensor cores were active",
     JM_GPU_TENSOR_ACTIVE, 1, 1},
    {"PROF_DRAM_ACTIVE", "Share of the memory's bandwidth in use", JM_GPU_DRAM_ACTIVE, 1, 1},
    {"PROF_PCIE_TX_BYTES", "PCIe traffic from the GPU, in bytes a second", JM_GPU_PCIE_SENT, 1, 1},
    {"PROF_PCIE_RX_BYTES", "PCIe traffic to the GPU, in bytes a second", JM_GPU_PCIE_RECEIVED, 1,
     1},
};

static void add_values(struct jm_gpu_emitter *out, const struct jm_gpu *gpu,
                       const struct jm_gpu *whole, const struct jm_gpu_past *past)
{
    const double *values = gpu->values;
    for (size_t i = 0; i < JM_COUNT(names); i++) {
        enum jm_gpu_field field = names[i].field;
        /* An instance repeats its GPU's clocks, power and health. */
        bool own = field <= JM_GPU_DRAM_ACTIVE || field == JM_GPU_PCIE_SENT ||
                   field == JM_GPU_PCIE_RECEIVED;
        double value = (own ? gpu : whole)->values[field] * names[i].times / names[i].divided_by;
        (field < JM_GPU_FIRST_COUNTER ? jm_gpu_observe : jm_gpu_count)(
            out, names[i].name, names[i].help, names[i].times > 1 ? round(value) : value);
    }
    double taken = values[JM_GPU_MEMORY_USED] + fmax(values[JM_GPU_MEMORY_RESERVED], 0);
    jm_gpu_observe(out, "DEV_FB_FREE", "Memory that is free, in MiB",
                   (values[JM_GPU_MEMORY_TOTAL] - taken) / MIB);
    jm_gpu_count(out, "DEV_NVLINK_BANDWIDTH_TOTAL", "NVLink traffic both ways, in bytes",
                 whole->values[JM_GPU_NVLINK_SENT] + whole->values[JM_GPU_NVLINK_RECEIVED]);
    jm_gpu_observe(out, "DEV_XID_ERRORS", "The number of the last Xid",
                   past ? (double)past->last_xid : NAN);
}

int jm_dcgm_add(const struct jm_gpu_board *board, const struct jm_gpu_sample *sample,
                const char *host, struct jm_series_set *into)
{
    struct jm_gpu_emitter out = {.into = into, .prefix = "DCGM_FI_", .time = sample->head.time};
    jm_gpu_label(&out, "Hostname", host);
    jm_gpu_label(&out, "hostname", host);
    jm_gpu_label(&out, "DCGM_FI_DRIVER_VERSION", sample->head.driver);
    for (const struct jm_gpu *gpu = sample->gpus; gpu < sample->gpus + sample->head.gpu_count;
         gpu++) {
        if (gpu->vendor != JM_GPU_NVIDIA || gpu->partitioned)
            continue;
        const struct jm_gpu *whole = jm_gpu_whole(sample, gpu);
        const char *profile = gpu == whole ? NULL : strstr(gpu->name, "MIG ");
        char index[16], device[32], instance[16];
        snprintf(index, sizeof index, "%d", whole->index);
        snprintf(device, sizeof device, "nvidia%d", whole->minor < 0 ? whole->index : whole->minor);
        snprintf(instance, sizeof instance, "%d", gpu->instance);
        if (jm_gpu_repeats_instance(gpu))
            continue;
        jm_gpu_label(&out, "gpu", index);
        jm_gpu_label(&out, "UUID", whole->uuid);
        jm_gpu_label(&out, "pci_bus_id", whole->pci);
        jm_gpu_label(&out, "device", device);
        jm_gpu_label(&out, "modelName", whole->name);
        jm_gpu_label(&out, "GPU_I_ID", gpu->instance < 0 ? NULL : instance);
        jm_gpu_label(&out, "GPU_I_PROFILE", profile ? profile + strlen("MIG ") : NULL);
        add_values(&out, gpu, whole, jm_gpu_board_past(board, whole->uuid));
    }
    return jm_gpu_emitter_finish(&out);
}
