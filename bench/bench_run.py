"""What `jobmeter run` itself costs: beside LAMMPS, at start and exit, and as a job grows."""

from __future__ import annotations

import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import JOBMETER, MPIRUN, Result, compile_program, cpu_seconds, environment, need

MELT = Path("/usr/share/lammps/examples/melt/in.melt")
SETTLE_SECONDS = 2.5
START_RUNS = 60


@dataclass(frozen=True)
class Cost:
    cores: float
    resident_bytes: float


def own_processes(run: int) -> list[int]:
    children = Path(f"/proc/{run}/task/{run}/children").read_text().split()
    own = [pid for pid in children if Path(f"/proc/{pid}/comm").read_text().startswith("jm-")]
    return [run, *map(int, own)]


def resident_bytes(pid: int) -> int:
    """Shared pages count in full, once for each process."""
    match = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert match
    return 1024 * int(match[1])


def steady_cost(command: list[str], env: dict[str, str], seconds: float) -> Cost:
    """All of jobmeter's processes together, over a window within the job, which is then ended."""
    quiet = subprocess.DEVNULL
    with subprocess.Popen([JOBMETER, "run", *command], env=env, stdout=quiet, stderr=quiet) as job:
        try:
            time.sleep(SETTLE_SECONDS)
            own = own_processes(job.pid)
            before = sum(map(cpu_seconds, own))
            time.sleep(seconds)
            cores = (sum(map(cpu_seconds, own)) - before) / seconds
            return Cost(cores, sum(map(resident_bytes, own)))
        finally:
            job.terminate()


def one_start(command: list[str], env: dict[str, str]) -> tuple[float, float]:
    """CPU and wall milliseconds."""
    start = time.perf_counter()
    process = subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    return 1e3 * (usage.ru_utime + usage.ru_stime), 1e3 * (time.perf_counter() - start)


def around_lammps(scratch: Path, env: dict[str, str]) -> Iterator[Result]:
    script = scratch / "in.melt"
    script.write_text(re.sub(r"(?m)^run.*", "run 1000000", MELT.read_text()))
    cost = steady_cost(
        [*MPIRUN, "-np", "2", need("lmp"), "-in", str(script), "-log", "none"], env, 20
    )
    yield Result("CPU around two-rank LAMMPS", 1e3 * cost.cores, "one core", 1e3, "ms/s", 0.002)
    yield Result("resident memory", cost.resident_bytes / 1e6, "the budget", 8, "MB", 1)


def start_and_exit(env: dict[str, str]) -> Iterator[Result]:
    commands = [[JOBMETER, "run", "true"], [need("true")], ["/usr/bin/python3", "-c", "pass"]]
    rounds = [[one_start(command, env) for command in commands] for _ in range(START_RUNS)]
    for index, clock in enumerate(("CPU", "wall")):
        ours, bare, python = (statistics.median(r[i][index] for r in rounds) for i in range(3))
        yield Result(f"start and exit, {clock}", ours - bare, "starting Python", python, "ms", 1)


def growing_job(scratch: Path, env: dict[str, str]) -> Iterator[Result]:
    crowd = str(compile_program(scratch, "crowd.c"))
    small, large = (
        1e6 * steady_cost([crowd, str(count), "14"], env, 10).cores / count for count in (100, 1000)
    )
    yield Result("a process in a job of 1,000", large, "one in a job of 100", small, "us/s", 1.25)


def run(scratch: Path) -> Iterator[Result]:
    # The archive is on a disk, as a user's is.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as state:
        env = environment(scratch) | {"JOBMETER_STATE_DIR": state}
        yield from around_lammps(scratch, env)
        yield from start_and_exit(env)
        yield from growing_job(scratch, env)
