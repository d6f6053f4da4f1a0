"""Our declarations of NVML, against NVIDIA's header and the symbols of real libraries."""

import re
import subprocess

from gpu_captures import CAPTURES
from harness import PROGRAMS, ROOT, missing, need

OURS = (ROOT / "src/collect/gpu/nvml.h").read_text()
FUNCTIONS = re.findall(r"X\(([A-Z]\w+),", OURS)

# NVIDIA's name for each of our structures, and for its members in our order.
STRUCTURES = {
    "pci": "nvmlPciInfo_t busIdLegacy domain bus device pciDeviceId pciSubSystemId busId",
    "memory": "nvmlMemory_t total free used",
    "memory_v2": "nvmlMemory_v2_t version total reserved free used",
    "utilization": "nvmlUtilization_t gpu memory",
    "temperature": "nvmlTemperature_t version sensorType temperature",
    "process_v1": "nvmlProcessInfo_v1_t pid usedGpuMemory",
    "process": "nvmlProcessInfo_v2_t pid usedGpuMemory gpuInstanceId computeInstanceId",
    "process_use": "nvmlProcessUtilizationSample_t pid timeStamp smUtil memUtil encUtil decUtil",
    "field": "nvmlFieldValue_t fieldId scopeId timestamp latencyUsec valueType nvmlReturn value",
    "event": "nvmlEventData_t device eventType eventData gpuInstanceId computeInstanceId",
    "gpm_support": "nvmlGpmSupport_t version isSupportedDevice",
    "gpm_metric": "nvmlGpmMetric_t metricId nvmlReturn value metricInfo",
    "gpm_metrics": "nvmlGpmMetricsGet_t version numMetrics sample1 sample2 metrics",
}
# Any other is an error code of the same name.
CONSTANTS = {
    "SUCCESS": "NVML_SUCCESS",
    "VERSION_MISMATCH": "NVML_ERROR_LIB_RM_VERSION_MISMATCH",
    "CLOCK_SM": "NVML_CLOCK_SM",
    "CLOCK_MEMORY": "NVML_CLOCK_MEM",
    "EVENT_XID": "nvmlEventTypeXidCriticalError",
    "FIELD_MEMORY_TEMPERATURE": "NVML_FI_DEV_MEMORY_TEMP",
    "FIELD_NVLINK_SENT": "NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX",
    "FIELD_NVLINK_RECEIVED": "NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX",
    "GPM_ENGINE": "NVML_GPM_METRIC_GRAPHICS_UTIL",
    "GPM_SM": "NVML_GPM_METRIC_SM_UTIL",
    "GPM_TENSOR": "NVML_GPM_METRIC_ANY_TENSOR_UTIL",
    "GPM_DRAM": "NVML_GPM_METRIC_DRAM_BW_UTIL",
    "GPM_PCIE_SENT": "NVML_GPM_METRIC_PCIE_TX_PER_SEC",
    "GPM_PCIE_RECEIVED": "NVML_GPM_METRIC_PCIE_RX_PER_SEC",
    "GPM_METRICS_MAX": "NVML_GPM_METRIC_MAX",
}
# What the reader writes as plain numbers.
NUMBERS = {
    "JM_NVML_STRUCT_VERSION(jm_nvml_memory_v2, 2)": "nvmlMemory_v2",
    "JM_NVML_STRUCT_VERSION(jm_nvml_temperature, 1)": "nvmlTemperature_v1",
    "0": "NVML_TEMPERATURE_GPU NVML_PCIE_UTIL_TX_BYTES NVML_MEMORY_ERROR_TYPE_CORRECTED"
    " NVML_VOLATILE_ECC NVML_VALUE_TYPE_DOUBLE",
    "1": "NVML_PCIE_UTIL_RX_BYTES NVML_MEMORY_ERROR_TYPE_UNCORRECTED NVML_DEVICE_MIG_ENABLE"
    " NVML_GPM_SUPPORT_VERSION NVML_GPM_METRICS_GET_VERSION NVML_VALUE_TYPE_UNSIGNED_INT",
    "2": "NVML_VALUE_TYPE_UNSIGNED_LONG",
    "3": "NVML_VALUE_TYPE_UNSIGNED_LONG_LONG",
    "4": "NVML_VALUE_TYPE_SIGNED_LONG_LONG",
    "5": "NVML_VALUE_TYPE_SIGNED_INT",
    "6": "NVML_VALUE_TYPE_UNSIGNED_SHORT",
}
THROTTLES = {
    "application_clocks": "EventReasonApplicationsClocksSetting",
    "power_cap": "EventReasonSwPowerCap",
    "hardware_slowdown": "ThrottleReasonHwSlowdown",
    "sync_boost": "EventReasonSyncBoost",
    "software_thermal": "EventReasonSwThermalSlowdown",
    "hardware_thermal": "ThrottleReasonHwThermalSlowdown",
    "power_brake": "ThrottleReasonHwPowerBrakeSlowdown",
    "display_clocks": "EventReasonDisplayClockSetting",
}


def claims():
    """C++ for all that our header declares, so that what is added to it must be checked too."""
    plain = re.sub(r"(?s)/\*.*?\*/|union \{.*?\}", "", OURS)
    for name, body in re.findall(r"struct jm_nvml_(\w+) \{([^}#]*)\}", plain):
        ours, (theirs, *members) = f"jm_nvml_{name}", STRUCTURES[name].split()
        yield f"template <> constexpr bool stands_for<{ours}, {theirs}> = true;"
        yield f"static_assert(sizeof({ours}) == sizeof({theirs}));"
        for a, b in zip(re.findall(r"(\w+)(?:\[\w+\])?[,;]", body), members, strict=True):
            yield f"static_assert(offsetof({ours}, {a}) == offsetof({theirs}, {b}));"
            yield f"static_assert(sizeof({ours}::{a}) == sizeof({theirs}::{b}));"
    for name in re.findall(r"JM_NVML_(\w+) = ", plain):
        yield f"static_assert(+JM_NVML_{name} == +{CONSTANTS.get(name, 'NVML_ERROR_' + name)});"
    for number, names in NUMBERS.items():
        yield from (f"static_assert({number} == {name});" for name in names.split())
    sample = (ROOT / "src/collect/gpu/sample.h").read_text()
    for bit, name in re.findall(r'X\((\d+), "(\w+)"\)', sample):
        yield f"static_assert(1 << {bit} == nvmlClocks{THROTTLES[name]});"
    for name in FUNCTIONS:
        yield f"static_assert(same_call(decltype(jm_nvml.{name}){{}}, nvml{name}));"


def objections(folder, header):
    include = next(ROOT.glob(".venv/nvml/targets/*/include"), None) or missing("NVIDIA's nvml.h")
    (folder / "collect/gpu").mkdir(parents=True)
    (folder / "collect/gpu/nvml.h").write_text(header)
    source = "\n".join([(PROGRAMS / "gpu/signatures.cpp").read_text(), *claims()])
    command = [need("g++"), "-std=c++17", "-w", "-fsyntax-only", f"-I{folder}", f"-I{include}"]
    done = subprocess.run([*command, "-xc++", "-"], input=source, text=True, capture_output=True)
    return done.stderr


def test_sizes_offsets_constants_and_signatures_are_nvidias(tmp_path):
    assert sum("stands_for" in claim for claim in claims()) == len(STRUCTURES)
    assert objections(tmp_path, OURS) == ""


def test_wrong_declarations_are_noticed(tmp_path):
    header = OURS.replace("total, reserved, free, used", "total, free, reserved, used")
    header = header.replace("NVLINK_SENT = 138", "NVLINK_SENT = 140")
    header = header.replace("Consumption, void *, uint64_t *", "Consumption, void *, unsigned *")
    header = header.replace("void *, struct jm_nvml_memory_v2", "void *, struct jm_nvml_field")
    # Two offsets, a constant and two signatures.
    assert objections(tmp_path, header).count("static assertion failed") == 5


def test_real_libraries_export_every_function():
    for path in list(CAPTURES.glob("nvidia-smi/*/nvml-symbols.txt")) or missing(CAPTURES):
        assert {f"nvml{name}" for name in FUNCTIONS} - set(path.read_text().split()) == set()
