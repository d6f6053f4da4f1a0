"""Prints, by UUID, what NVIDIA's own nvidia-ml-py reads, in the names and units of our series."""

import contextlib
import json
import time

import pynvml as nv


def field(handle, identity):
    (value,) = nv.nvmlDeviceGetFieldValues(handle, [identity])
    if value.nvmlReturn != nv.NVML_SUCCESS:
        raise nv.NVMLError(value.nvmlReturn)
    return (
        value.value.uiVal
        if value.valueType == nv.NVML_VALUE_TYPE_UNSIGNED_INT
        else value.value.ullVal
    )


def memory(handle):
    try:
        return nv.nvmlDeviceGetMemoryInfo(handle, nv.nvmlMemory_v2)
    except nv.NVMLError:
        return nv.nvmlDeviceGetMemoryInfo(handle)


def ecc(handle, kind):
    return nv.nvmlDeviceGetTotalEccErrors(handle, kind, nv.NVML_VOLATILE_ECC)


def pcie(handle, way):
    return nv.nvmlDeviceGetPcieThroughput(handle, way) * 1024


def nvlink(handle, identity):
    return field(handle, (identity, 0xFFFFFFFF)) * 1024


READERS = {
    "memory_total_bytes": lambda h: memory(h).total,
    "memory_used_bytes": lambda h: memory(h).used,
    "memory_reserved_bytes": lambda h: nv.nvmlDeviceGetMemoryInfo(h, nv.nvmlMemory_v2).reserved,
    "utilization_ratio": lambda h: nv.nvmlDeviceGetUtilizationRates(h).gpu / 100,
    "memory_controller_ratio": lambda h: nv.nvmlDeviceGetUtilizationRates(h).memory / 100,
    "encoder_ratio": lambda h: nv.nvmlDeviceGetEncoderUtilization(h)[0] / 100,
    "decoder_ratio": lambda h: nv.nvmlDeviceGetDecoderUtilization(h)[0] / 100,
    "clock_hertz": lambda h: nv.nvmlDeviceGetClockInfo(h, nv.NVML_CLOCK_SM) * 1e6,
    "clock_max_hertz": lambda h: nv.nvmlDeviceGetMaxClockInfo(h, nv.NVML_CLOCK_SM) * 1e6,
    "memory_clock_hertz": lambda h: nv.nvmlDeviceGetClockInfo(h, nv.NVML_CLOCK_MEM) * 1e6,
    "power_watts": lambda h: nv.nvmlDeviceGetPowerUsage(h) / 1000,
    "power_limit_watts": lambda h: nv.nvmlDeviceGetEnforcedPowerLimit(h) / 1000,
    "energy_joules_total": lambda h: nv.nvmlDeviceGetTotalEnergyConsumption(h) / 1000,
    "temperature_celsius": lambda h: nv.nvmlDeviceGetTemperatureV(h, nv.NVML_TEMPERATURE_GPU),
    "memory_temperature_celsius": lambda h: field(h, nv.NVML_FI_DEV_MEMORY_TEMP),
    "corrected_remapped_rows_total": lambda h: nv.nvmlDeviceGetRemappedRows(h)[0],
    "uncorrected_remapped_rows_total": lambda h: nv.nvmlDeviceGetRemappedRows(h)[1],
    "row_remap_pending": lambda h: nv.nvmlDeviceGetRemappedRows(h)[2],
    "row_remap_failed": lambda h: nv.nvmlDeviceGetRemappedRows(h)[3],
    "ecc_corrected_errors_total": lambda h: ecc(h, nv.NVML_MEMORY_ERROR_TYPE_CORRECTED),
    "ecc_uncorrected_errors_total": lambda h: ecc(h, nv.NVML_MEMORY_ERROR_TYPE_UNCORRECTED),
    "pcie_replays_total": nv.nvmlDeviceGetPcieReplayCounter,
    "pcie_sent_bytes_per_second": lambda h: pcie(h, nv.NVML_PCIE_UTIL_TX_BYTES),
    "pcie_received_bytes_per_second": lambda h: pcie(h, nv.NVML_PCIE_UTIL_RX_BYTES),
    "nvlink_sent_bytes_total": lambda h: nvlink(h, nv.NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX),
    "nvlink_received_bytes_total": lambda h: nvlink(h, nv.NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX),
}
PROFILED = {
    "engine_active_ratio": nv.NVML_GPM_METRIC_GRAPHICS_UTIL,
    "sm_active_ratio": nv.NVML_GPM_METRIC_SM_UTIL,
    "tensor_active_ratio": nv.NVML_GPM_METRIC_ANY_TENSOR_UTIL,
    "dram_active_ratio": nv.NVML_GPM_METRIC_DRAM_BW_UTIL,
}


def profile(handle):
    query = nv.c_nvmlGpmMetricsGet_t(nv.NVML_GPM_METRICS_GET_VERSION, len(PROFILED))
    query.sample1 = nv.nvmlGpmSampleGet(handle, nv.nvmlGpmSampleAlloc())
    time.sleep(0.11)
    query.sample2 = nv.nvmlGpmSampleGet(handle, nv.nvmlGpmSampleAlloc())
    for i, metric in enumerate(PROFILED.values()):
        query.metrics[i].metricId = metric
    metrics = zip(PROFILED, nv.nvmlGpmMetricsGet(query).metrics)
    return {name: metric.value / 100 for name, metric in metrics if not metric.nvmlReturn}


def read(handle):
    values, uses = {}, {}
    for name, reader in READERS.items():
        with contextlib.suppress(nv.NVMLError):
            values[name] = reader(handle)
    with contextlib.suppress(nv.NVMLError):
        values |= profile(handle)
    with contextlib.suppress(nv.NVMLError):
        uses = {use.pid: use.smUtil / 100 for use in nv.nvmlDeviceGetProcessUtilization(handle, 0)}
    processes = nv.nvmlDeviceGetComputeRunningProcesses(handle)
    processes += nv.nvmlDeviceGetGraphicsRunningProcesses(handle)
    return {
        "name": nv.nvmlDeviceGetName(handle),
        "values": values,
        "memory": {process.pid: process.usedGpuMemory for process in processes},
        "utilization": uses,
    }


def handles():
    for index in range(nv.nvmlDeviceGetCount()):
        yield (whole := nv.nvmlDeviceGetHandleByIndex(index))
        with contextlib.suppress(nv.NVMLError):
            for slot in range(nv.nvmlDeviceGetMaxMigDeviceCount(whole)):
                yield nv.nvmlDeviceGetMigDeviceHandleByIndex(whole, slot)


nv.nvmlInit()
print(json.dumps({nv.nvmlDeviceGetUUID(handle): read(handle) for handle in handles()}))
