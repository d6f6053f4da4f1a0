"""A sample of 8 stand-in GPUs with 64 processes, beside the same calls through nvidia-ml-py."""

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
PERIOD_SECONDS = 1  # The daemon's own.
WARM_UP_SAMPLES, SAMPLES = 3, 30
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


def serve(folder: Path, port: int, env: dict[str, str]) -> Any:
    listen = f"127.0.0.1:{port}"
    return running(JOBMETER, "serve", "--listen", listen, env=environment(folder) | env)


def make_node(scratch: Path, pids: list[int]) -> Any:
    """Every call is supported, since an error costs Python more than an answer."""
    nvml = stand_in.Nvml(scratch / "nvml", stand_in.build_library(scratch))
    for index, gpu in enumerate(nvml.node(GPUS)):
        gpu.values |= {name: 0.5 for name, _ in stand_in.PROFILED.values()}
        gpu.values |= {"nvlink_sent_bytes_total": 1e9, "nvlink_received_bytes_total": 1e9}
        for pid in pids[index::GPUS]:
            gpu.load(pid, 0.1)
    nvml.write()
    return nvml


def record_samples(scratch: Path, nvml: Any) -> list[list[tuple[int | None, str]]]:
    """The calls of each sample, once the daemon has settled. The last in each asks for Xids."""
    samples: list[list[tuple[int | None, str]]] = [[]]
    with serve(scratch / "logged", free_port(), nvml.env | nvml.log_calls()):
        time.sleep((WARM_UP_SAMPLES + 6) * PERIOD_SECONDS)
    for _, gpu, name in nvml.calls():
        samples[-1].append((gpu and nvml.gpus.index(gpu), name))
        if name.startswith("EventSetWait"):
            samples.append([])
    return samples[WARM_UP_SAMPLES : WARM_UP_SAMPLES + 5]


def resident_bytes(pid: int) -> int:
    """With shared pages, but without the stand-in's."""
    maps = Path(f"/proc/{pid}/smaps").read_text()
    sizes = re.findall(r"(?ms)^[0-9a-f]+-[0-9a-f]+ ([^\n]*).*?^Rss: +(\d+)", maps)
    return sum(int(size) * 1024 for name, size in sizes if stand_in.LIBRARY not in name)


def reader_of(daemon: int) -> int:
    lists = Path(f"/proc/{daemon}/task").glob("*/children")
    (reader,) = (int(pid) for path in lists for pid in path.read_text().split())
    return reader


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
        calls.write_text(json.dumps(record_samples(scratch, nvml) * (SAMPLES // 5)))
        replay = (sys.executable, SOURCES / "replay_nvml.py", calls, PERIOD_SECONDS)
        bare = stack.enter_context(serve(scratch / "bare", free_port(), {}))
        daemon = stack.enter_context(serve(scratch / "gpus", port, nvml.env))
        python = stack.enter_context(
            running(*replay, env=nvml.env | {"LD_LIBRARY_PATH": str(nvml.folder)})
        )
        time.sleep(WARM_UP_SAMPLES * PERIOD_SECONDS)
        pids = (bare.pid, daemon.pid, reader_of(daemon.pid))
        before = [cpu_seconds(pid) for pid in pids]
        time.sleep(SAMPLES * PERIOD_SECONDS)
        bare_us, daemon_us, reader_us = (
            (cpu_seconds(pid) - start) / SAMPLES * 1e6 for pid, start in zip(pids, before)
        )
        python_us = float(python.communicate()[0]) * 1e6
        check_shown(port)
        resident = sum(map(resident_bytes, pids[1:])) / MB
    print(bare_us, daemon_us, reader_us)
    ours_us = reader_us + daemon_us - bare_us
    return [
        Result("a sample, in daemon and child", ours_us, "nvidia-ml-py", python_us, "us", 1 / 5),
        Result("their memory, after a scrape", resident, "the budget", 12, "MB", 1),
    ]
