"""Faults of GPUs, on the stand-in for NVML. The job has a set amount of work, which goes at its
share of the GPU times the clock: so the measured loss follows from that model, not from hardware.
"""

from __future__ import annotations

import importlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from harness import JOBMETER, ROOT

from causes import Bed, Json, Trial

sys.path.append(str(ROOT / "tests" / "e2e"))
stand_in: Any = importlib.import_module("gpus")

WORK_SECONDS, USE, TICK = 3.0, 0.95, 0.1
# Changes the GPUs, given the job's pid and the share of its work that is done.
Scene = Callable[[list[Any], int, float], None]


def run(bed: Bed, scene: Scene, status: int = 0) -> tuple[Json, list[Any]]:
    nvml = stand_in.Nvml(
        bed.folder / f"nvml{bed.random.getrandbits(32)}", bed.folder / stand_in.LIBRARY
    )
    gpus = nvml.node(2)
    env = bed.env | nvml.env | {"CUDA_VISIBLE_DEVICES": ",".join(gpu.uuid for gpu in gpus)}
    path = bed.folder / "report.json"
    job = ["sh", "-c", f"echo $$; read -r x; exit {status}"]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [JOBMETER, "run", "-q", "--report", path, *job], env=env, **pipes
    ) as process:
        assert process.stdout
        pid, done, then = int(process.stdout.readline()), 0.0, time.monotonic()
        while done < 1:
            for gpu in gpus:
                gpu.load(pid, USE)
                gpu.values["clock_hertz"] = gpu.values["clock_max_hertz"]
            scene(gpus, pid, done)
            nvml.write()
            time.sleep(TICK)
            speeds = [
                each.utilization / USE * gpu.values["clock_hertz"] / gpu.values["clock_max_hertz"]
                for gpu in gpus
                for each in gpu.processes
                if each.pid == pid
            ]
            now = time.monotonic()
            done += min(speeds) * len(speeds) / len(gpus) * (now - then) / WORK_SECONDS
            then = now
        process.communicate()
    return json.loads(path.read_text()), gpus


def trials(bed: Bed) -> Iterator[Trial]:
    stand_in.build_library(bed.folder)
    clean, _ = run(bed, lambda *_: None)
    yield Trial.of("2 busy GPUs", clean, stand_in=True)
    rival, which = os.getpid(), bed.random.randrange(2)
    taken, slow = bed.random.uniform(0.3, 0.6), bed.random.uniform(0.4, 0.7)
    xid = bed.random.choice([48, 79, 95, 119])

    def contended(gpus: list[Any], pid: int, done: float) -> None:
        gpus[which].load(pid, 1 - taken)
        gpus[which].load(rival, taken)

    def bystander(gpus: list[Any], pid: int, done: float) -> None:
        gpus[which].load(rival, 0.03)

    def hot(gpus: list[Any], pid: int, done: float) -> None:
        gpus[which].throttles = stand_in.HARDWARE_THERMAL
        gpus[which].values["clock_hertz"] *= slow

    def capped(gpus: list[Any], pid: int, done: float) -> None:
        for gpu in gpus:
            gpu.throttles = stand_in.POWER_CAP
            gpu.values["clock_hertz"] *= 0.8

    def idle(gpus: list[Any], pid: int, done: float) -> None:
        gpus[which].unload(pid)

    def filled(gpus: list[Any], pid: int, done: float) -> None:
        gpus[which].load(rival, 0, int(0.96 * gpus[which].values["memory_total_bytes"]))

    def raises(code: int) -> Scene:
        def scene(gpus: list[Any], pid: int, done: float) -> None:
            if done > 0.6 and not gpus[which].xids:
                gpus[which].xid(code)

        return scene

    for name, scene in (
        ("a bystander on a GPU", bystander),
        ("both GPUs at their power cap", capped),
        ("another's memory, with room to finish", filled),
        ("a harmless Xid", raises(63)),
    ):
        yield Trial.of(name, run(bed, scene)[0], stand_in=True)
    for name, scene, status, cause, pid in (
        (f"another process takes {taken:.0%}", contended, 0, "gpu_contention", rival),
        (f"heat leaves {slow:.0%} of the clock", hot, 0, "gpu_throttled", None),
        ("one of 2 GPUs unused", idle, 0, "gpu_idle", None),
        ("another process fills the memory", filled, 1, "gpu_memory_exhausted", rival),
        (f"Xid {xid}, and a failure", raises(xid), 1, "gpu_fault", None),
    ):
        report, gpus = run(bed, scene, status)
        base = None if status else clean
        yield Trial.of(
            name, report, cause, clean=base, stand_in=True, gpu=gpus[which].uuid, pid=pid
        )
