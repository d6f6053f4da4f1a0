"""Scripts the stand-in for NVIDIA's library (tests/programs/gpu). The `nvml` fixture is an Nvml:

    first, second = nvml.node(2)
    first.values["utilization_ratio"] = 0.9
    first.processes.append(Process(pid, 512 * MIB, utilization=0.9))
    nvml.write()

It can be written again while jobmeter runs.
"""

from __future__ import annotations

import random
import subprocess
import time
import uuid
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MIB = 1 << 20
LIBRARY = "libnvidia-ml.so.1"

# Faults: any of NVML's codes, and three that never return. A hang ends when it is taken away.
HANG, CRASH, EXIT = -1, -2, -3
UNINITIALIZED, NOT_SUPPORTED, FORBIDDEN, NO_DRIVER = 1, 3, 4, 9
LOST, RESET_REQUIRED, MISMATCH, UNKNOWN = 15, 16, 18, 999

IDLE, POWER_CAP, SOFTWARE_THERMAL, HARDWARE_THERMAL, POWER_BRAKE = 0x1, 0x4, 0x20, 0x40, 0x80
ALL_ONES, ALL_ONES_64 = 2**32 - 1, 2**64 - 1

# (call, argument): its values, each a series' name and the factor to NVML's unit, or a constant.
MEMORY = [("memory_total_bytes", 1), ("memory_reserved_bytes", 1), ("memory_used_bytes", 1)]
ANSWERS = {
    ("DeviceGetMemoryInfo_v2", 0): MEMORY,
    ("DeviceGetUtilizationRates", 0): [
        ("utilization_ratio", 100),
        ("memory_controller_ratio", 100),
    ],
    ("DeviceGetEncoderUtilization", 0): [("encoder_ratio", 100), 167000],
    ("DeviceGetDecoderUtilization", 0): [("decoder_ratio", 100), 167000],
    ("DeviceGetClockInfo", 1): [("clock_hertz", 1e-6)],
    ("DeviceGetClockInfo", 2): [("memory_clock_hertz", 1e-6)],
    ("DeviceGetMaxClockInfo", 1): [("clock_max_hertz", 1e-6)],
    ("DeviceGetPowerUsage", 0): [("power_watts", 1000)],
    ("DeviceGetEnforcedPowerLimit", 0): [("power_limit_watts", 1000)],
    ("DeviceGetTemperature", 0): [("temperature_celsius", 1)],
    ("DeviceGetTotalEccErrors", 0): [("ecc_corrected_errors_total", 1), 1000],
    ("DeviceGetTotalEccErrors", 1): [("ecc_uncorrected_errors_total", 1), 1000],
    ("DeviceGetRemappedRows", 0): [
        ("corrected_remapped_rows_total", 1),
        ("uncorrected_remapped_rows_total", 1),
        ("row_remap_pending", 1),
        ("row_remap_failed", 1),
    ],
    ("DeviceGetPcieReplayCounter", 0): [("pcie_replays_total", 1)],
    ("DeviceGetPcieThroughput", 0): [("pcie_sent_bytes_per_second", 1 / 1024)],
    ("DeviceGetPcieThroughput", 1): [("pcie_received_bytes_per_second", 1 / 1024)],
    ("DeviceGetFieldValues", 82): [("memory_temperature_celsius", 1), 1, 0],
    ("DeviceGetFieldValues", 138): [("nvlink_sent_bytes_total", 1 / 1024), 3, ALL_ONES],
    ("DeviceGetFieldValues", 139): [("nvlink_received_bytes_total", 1 / 1024), 3, ALL_ONES],
}
PROFILED = {
    1: ("engine_active_ratio", 100),
    2: ("sm_active_ratio", 100),
    5: ("tensor_active_ratio", 100),
    10: ("dram_active_ratio", 100),
    20: ("pcie_sent_bytes_per_second", 1 / MIB),
    21: ("pcie_received_bytes_per_second", 1 / MIB),
}
VALUES = {part[0] for parts in ANSWERS.values() for part in parts if not isinstance(part, int)}
VALUES |= {name for name, _ in PROFILED.values()}
LISTS = {"C": "Compute", "G": "Graphics", "M": "MPSCompute"}


@dataclass
class Process:
    pid: int
    memory: int | None = 256 * MIB
    utilization: float = 0
    kind: str = "C"  # As nvidia-smi has it: C, G, C+G or M+C.


@dataclass(eq=False)
class Gpu:
    """A GPU or a MIG instance. `values` has the names and units of jobmeter's series, and what it
    lacks is not supported. With sm_active_ratio it offers GPM. Energy rises by the power."""

    name: str
    values: dict
    driver: str = ""
    cuda: str = ""
    throttles: int | None = None
    processes: list = field(default_factory=list)
    instances: list = field(default_factory=list)
    instance: int | None = None
    uuid: str = ""
    minor: int | None = None
    pci: str = ""
    xids: list = field(default_factory=list)
    charged: tuple = (0, 0)  # When its energy was last brought up to date, and the power since.

    def load(self, pid, utilization=1.0, memory=256 * MIB, kind="C"):
        """Adds or changes a process, and the GPU's own figures with it."""
        self.unload(pid)
        self.processes.append(Process(pid, memory, utilization, kind))
        self._follow_processes(memory or 0)

    def unload(self, pid):
        freed = sum(process.memory or 0 for process in self.processes if process.pid == pid)
        self.processes = [process for process in self.processes if process.pid != pid]
        self._follow_processes(-freed)

    def _follow_processes(self, more_memory):
        if "memory_used_bytes" in self.values:
            self.values["memory_used_bytes"] += more_memory
        for name in self.values.keys() & {"utilization_ratio", "engine_active_ratio"}:
            self.values[name] = min(1, sum(process.utilization for process in self.processes))

    def xid(self, code):
        self.xids.append((code, time.monotonic()))


def _energy(gpu):
    now, (then, watts) = time.monotonic(), gpu.charged
    gpu.values["energy_joules_total"] += (now - then) * watts
    gpu.charged = now, gpu.values.get("power_watts", 0)
    return gpu.values["energy_joules_total"] * 1000, now, gpu.charged[1] * 1000


def _value_answers(gpu):
    values = gpu.values
    for (call, argument), parts in ANSWERS.items():
        if all(isinstance(part, int) or part[0] in values for part in parts):
            numbers = (p if isinstance(p, int) else round(values[p[0]] * p[1]) for p in parts)
            yield call, argument, *numbers
    if "memory_total_bytes" in values:
        yield "DeviceGetMemoryInfo", 0, *(round(values.get(name, 0)) for name, _ in MEMORY)
    if "energy_joules_total" in values:
        yield "DeviceGetTotalEnergyConsumption", 0, *_energy(gpu)
    if gpu.throttles is not None:
        yield "DeviceGetCurrentClocksEventReasons", 0, gpu.throttles
    profiles = any("sm_active_ratio" in each.values for each in (gpu, *gpu.instances))
    yield "GpmQueryDeviceSupport", 0, int(profiles)
    if "sm_active_ratio" in values:
        yield "GpmSampleGet", 0, 0
        for metric, (name, factor) in PROFILED.items():
            if name in values:
                yield "GpmMetricsGet", metric, values[name] * factor


def _process_answers(gpu):
    where = (ALL_ONES, ALL_ONES) if gpu.instance is None else (gpu.instance, 0)
    for process in gpu.processes:
        memory = ALL_ONES_64 if process.memory is None else process.memory
        for kind in process.kind.split("+"):
            yield f"DeviceGet{LISTS[kind]}RunningProcesses", process.pid, memory, *where
        if process.utilization:
            yield "DeviceGetProcessUtilization", process.pid, round(process.utilization * 100)


def _answers(gpu, numbers):
    identity = {"UUID": gpu.uuid, "Name": gpu.name, "PciInfo_v3": gpu.pci or None}
    identity |= {"MinorNumber": gpu.minor, "GpuInstanceId": gpu.instance}
    yield from ((f"DeviceGet{what}", 0, it) for what, it in identity.items() if it is not None)
    yield from _value_answers(gpu)
    yield from _process_answers(gpu)
    yield from (("EventSetWait", code, when) for code, when in gpu.xids)
    yield "DeviceGetMigMode", 0, *[int(bool(gpu.instances))] * 2
    yield "DeviceGetMaxMigDeviceCount", 0, 7
    for slot, instance in enumerate(gpu.instances):
        yield "DeviceGetMigDeviceHandleByIndex", slot, numbers[instance]
        yield "GpmMigSampleGet", instance.instance, numbers[instance]


def build_library(folder):
    sources = [ROOT / "tests/programs/gpu" / name for name in ("nvml.c", "scenario.c")]
    flags = ["-O1", "-g", "-D_GNU_SOURCE", f"-I{ROOT}/src", "-shared", "-fPIC", "-Wl,-Bsymbolic"]
    subprocess.run(["cc", *flags, "-o", folder / LIBRARY, *sources], check=True)
    return folder / LIBRARY


class Nvml:
    """One node's GPUs. A program that has `env` sees them; with no write() there is no driver."""

    def __init__(self, folder, built):
        folder.mkdir()
        self.folder, self.built, self.library = folder, built, folder / LIBRARY
        self.gpus, self.faults, self._numbers = [], [], {}
        self.env = {
            "JOBMETER_NVML_LIBRARY": str(self.library),
            "NVML_SCENARIO": str(folder / "scenario"),
        }
        self.lack()

    def lack(self, *calls):
        """Programs that start from now on find a library without these functions."""
        content = self.built.read_bytes()
        for call in calls:
            assert f"nvml{call}\0".encode() in content, call
            content = content.replace(f"nvml{call}\0".encode(), f"gone{call}\0".encode())
        self.library.unlink(missing_ok=True)
        self.library.write_bytes(content)

    def show(self, *gpus):
        """No GPU's minor number is its index, if there are several."""
        self.gpus = list(gpus)
        for index, gpu in enumerate(gpus):
            gpu.minor, gpu.pci = (index + 1) % len(gpus), f"00000000:{0x18 + 0x10 * index:02X}:00.0"
        self.write()
        return self.gpus

    def node(self, count):
        """Shows that many idle H100s, with a counter of energy."""
        from gpu_captures import H100, capture

        gpus = [capture(H100) for _ in range(count)]
        for gpu in gpus:
            gpu.values["energy_joules_total"] = 1e6
        return self.show(*gpus)

    def fail(self, how, call="*", gpu=None):
        """`call` is a function's name without "nvml", and includes its later versions."""
        self.faults.append((gpu, call, how))
        self.write()

    def recover(self):
        self.faults.clear()
        self.write()

    def log_calls(self):
        """Returns what to add to the environment for calls() to work."""
        (self.folder / "calls").touch()
        return {"NVML_CALLS": str(self.folder / "calls")}

    def calls(self):
        """Each is a pid, a Gpu or None, and a function."""
        gpus = {str(number): gpu for gpu, number in self._numbers.items()}
        lines = (line.split() for line in (self.folder / "calls").read_text().split("\n")[:-1])
        return [(int(pid), gpus.get(number), call) for pid, number, call in lines]

    @property
    def devices(self):
        return self.gpus + [instance for gpu in self.gpus for instance in gpu.instances]

    def _system_answers(self):
        yield "DeviceGetCount", 0, len(self.gpus)
        for index, gpu in enumerate(self.gpus):
            yield "DeviceGetHandleByIndex", index, self._numbers[gpu]
        for gpu in self.gpus[:1]:
            major, minor = map(int, gpu.cuda.split("."))
            yield "SystemGetDriverVersion", 0, gpu.driver
            yield "SystemGetCudaDriverVersion", 0, major * 1000 + minor * 10

    def write(self):
        numbers = self._numbers
        for gpu in self.devices:
            bits = random.Random(f"{self.folder.name} {len(numbers)}").getrandbits(128)
            numbers.setdefault(gpu, len(numbers) + 1)
            gpu.uuid = gpu.uuid or f"{'GPU' if gpu in self.gpus else 'MIG'}-{uuid.UUID(int=bits)}"
        lines = [("answer", 0, *answer) for answer in self._system_answers()]
        for gpu in self.devices:
            lines += [("answer", numbers[gpu], *answer) for answer in _answers(gpu, numbers)]
        lines += [("fault", numbers.get(gpu, -1), call, how) for gpu, call, how in self.faults]
        draft = self.folder / "draft"
        draft.write_text("".join(" ".join(map(str, line)) + "\n" for line in lines))
        draft.replace(self.env["NVML_SCENARIO"])
