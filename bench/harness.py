"""What every benchmark shares. A benchmark is a module `bench_NAME.py` with `run(scratch)`."""

from __future__ import annotations

import contextlib
import http.client
import os
import shutil
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
JOBMETER = str(BUILD / "jobmeter")
SOURCES = ROOT / "bench" / "programs"
# The allowance for caches and noise in "linear" and "the same". A quadratic cost would give 10.
SLACK = 1.5

MPIRUN = [
    *("mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"),
    *("--mca", "btl", "self,vader", "--mca", "pml", "ob1", "--mca", "mpi_yield_when_idle", "1"),
    *("--mca", "oob_tcp_if_include", "lo"),
]


@dataclass(frozen=True)
class Result:
    """Our figure beside a yardstick from the same run. The goal is met at or below `limit`."""

    what: str
    ours: float
    yardstick: str
    theirs: float
    unit: str
    limit: float

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs


def need(program: str) -> str:
    path = shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin")
    if not path:
        raise SystemExit(f"bench: {program} is missing; run scripts/setup bench")
    return path


def environment(scratch: Path) -> dict[str, str]:
    return os.environ | {
        "JOBMETER_STATE_DIR": str(scratch / "state"),
        "JOBMETER_RUNTIME_DIR": str(scratch / "runtime"),
    }


def compile_program(scratch: Path, source: str, *flags: str, compiler: str = "cc") -> Path:
    """Builds a file of bench/programs."""
    path = scratch / f"{Path(source).stem}-{compiler}"
    command = [need(compiler), "-O2", "-D_GNU_SOURCE", "-pthread", "-o", str(path)]
    subprocess.run([*command, str(SOURCES / source), *flags], check=True)
    return path


def cpu_seconds(pid: int) -> float:
    """A living process's CPU time, all threads, from its CPU clock."""
    # The clock id that clock_getcpuclockid() would give.
    return time.clock_gettime((~pid << 3) | 2)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def connect(port: int) -> http.client.HTTPConnection:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    for _ in range(200):
        with contextlib.suppress(ConnectionRefusedError):
            connection.connect()
            return connection
        time.sleep(0.05)
    raise SystemExit(f"bench: nothing listens on port {port}")
