"""A sample of 8 stand-in GPUs with 64 processes, beside the same calls through nvidia-ml-py.

A sample's cost is the difference between two daemons that take more and fewer of them. It includes
the stand-in's own work, and not what is done once a second whatever the period: alerts and history.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import JOBMETER, ROOT, SOURCES, Result, connect, cpu_seconds, environment, free_port

sys.path.append(str(ROOT / "tests" / "e2e"))
stand_in: Any = importlib.import_module("gpus")

GPUS, PROCESSES = 8, 64
PERIOD, LONG_PERIOD = 0.2, 2
WARM_UP_SECONDS, SECONDS = 3, 30
MB = 1e6


@contextlib.contextmanager
def running(*command: object, env: dict[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([str(word) for word in command], env=env, **pipes) as process:
        try:
            # Samplers that woke together would warm the caches for each other.
            time.sleep(0.15)
            yield process
        finally:
            process.terminate()


def serve(folder: Path, port: int, env: dict[str, str], *flags: object) -> Any:
    listen = f"127.0.0.1:{port}"
    return running(JOBMETER, "serve", "--listen", listen, *flags, env=environment(folder) | env)


def make_node(scratch: Path, pids: list[int]) -> Any:
    """Every call is supported, since an error costs Python more than an answer."""
    nvml = stand_in.Nvml(scratch / "nvml", stand_in.build_library(scratch))
    values = {name: 1e9 if "bytes" in name or "hertz" in name else 0.0 for name in stand_in.VALUES}
    values |= {"memory_total_bytes": 8e10, "power_watts": 500, "energy_joules_total": 1e6}
    values |= {"temperature_celsius": 60, "memory_temperature_celsius": 60}
    gpus = [stand_in.Gpu("Stand-in", dict(values), "590.48.01", "13.1", 0) for _ in range(GPUS)]
    for index, gpu in enumerate(gpus):
        for pid in pids[index::GPUS]:
            gpu.load(pid, 0.1)
    nvml.show(*gpus)
    return nvml


def record_samples(scratch: Path, nvml: Any) -> list[list[tuple[int | None, str]]]:
    """The calls of five samples, once the daemon has settled. The last in each asks for Xids."""
    samples: list[list[tuple[int | None, str]]] = [[]]
    with serve(
        scratch / "logged", free_port(), nvml.env | nvml.log_calls(), "--gpu-period", PERIOD
    ):
        time.sleep(WARM_UP_SECONDS)
    for _, gpu, name in nvml.calls():
        samples[-1].append((gpu and nvml.gpus.index(gpu), name))
        if name.startswith("EventSetWait"):
            samples.append([])
    return samples[-6:-1]


def resident_bytes(pid: int) -> int:
    """With shared pages, but without the stand-in's."""
    maps = Path(f"/proc/{pid}/smaps").read_text()
    sizes = re.findall(r"(?ms)^[0-9a-f]+-[0-9a-f]+ ([^\n]*).*?^Rss: +(\d+)", maps)
    return sum(int(size) * 1024 for name, size in sizes if stand_in.LIBRARY not in name)


def family_of(daemon: int) -> list[int]:
    lists = Path(f"/proc/{daemon}/task").glob("*/children")
    return [daemon, *(int(pid) for path in lists for pid in path.read_text().split())]


def check_shown(port: int) -> None:
    with contextlib.closing(connect(port)) as connection:
        connection.request("GET", "/metrics")
        if connection.getresponse().read().count(b"\njobmeter_gpu_process_memory") != PROCESSES:
            raise SystemExit("bench: the daemon does not show the stand-in's processes")


def run(scratch: Path) -> list[Result]:
    with contextlib.ExitStack() as stack:
        tenants = (subprocess.Popen(["cat"], stdin=subprocess.PIPE) for _ in range(PROCESSES))
        nvml = make_node(scratch, [stack.enter_context(tenant).pid for tenant in tenants])
        calls, port = scratch / "calls.json", free_port()
        calls.write_text(json.dumps(record_samples(scratch, nvml) * round(SECONDS / PERIOD / 5)))
        replay = (sys.executable, SOURCES / "replay_nvml.py", calls, PERIOD)
        ticks = ("--period", PERIOD)
        started = [
            serve(scratch / "bare", free_port(), {}),
            serve(scratch / "usual", port, nvml.env),
            serve(scratch / "seldom", free_port(), nvml.env, *ticks, "--gpu-period", LONG_PERIOD),
            serve(scratch / "often", free_port(), nvml.env, *ticks, "--gpu-period", PERIOD),
            running(*replay, env=nvml.env | {"LD_LIBRARY_PATH": str(nvml.folder)}),
        ]
        *daemons, python = map(stack.enter_context, started)
        time.sleep(WARM_UP_SECONDS)
        families = [family_of(daemon.pid) for daemon in daemons]
        before = [sum(map(cpu_seconds, pids)) for pids in families]
        time.sleep(SECONDS)
        bare, usual, seldom, often = (
            (sum(map(cpu_seconds, pids)) - start) / SECONDS for pids, start in zip(families, before)
        )
        python_us = float(python.communicate()[0]) * 1e6
        check_shown(port)
        resident = sum(map(resident_bytes, families[1])) / MB
    ours_us = (often - seldom) / (1 / PERIOD - 1 / LONG_PERIOD) * 1e6
    added = (usual - bare) * 100
    return [
        Result("a sample, in daemon and child", ours_us, "nvidia-ml-py", python_us, "us", 1 / 5),
        Result("a sample a second, with alerts and history", added, "a core", 100, "%", 0.002),
        Result("their memory, after a scrape", resident, "the budget", 12, "MB", 1),
    ]
