"""OOM kills and paging. The kills and the faults are real, but the kernel's counts of OOM kills and
of stalls are files that stand in for them, seen by that job alone."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import SOURCES

from causes import Bed, Trial
from causes._jobs import mpirun, ranks

NO_STALLS = "some avg10=0 avg60=0 avg300=0 total=0\nfull avg10=0 avg60=0 avg300=0 total=0\n"


def with_stand_in(stand_in: Path, real: str) -> list[str]:
    return ["unshare", "-m", "sh", "-c", f'mount --bind {stand_in} {real} && exec "$@"', "sh"]


def cgroup_place() -> tuple[str, str, str]:
    """Where the memory controller is mounted, this process's cgroup, and its file of kills."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    groups = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    for _, controllers, path in groups:
        if "memory" in controllers.split(","):
            mount = next(m[1] for m in mounts if m[2] == "cgroup" and "memory" in m[3].split(","))
            return mount, path, "memory.oom_control"
    return next(m[1] for m in mounts if m[2] == "cgroup2"), groups[-1][2], "memory.events"


def kills(bed: Bed) -> Iterator[Trial]:
    mount, path, name = cgroup_place()
    folder = bed.folder / "cgroup" / path.lstrip("/")
    folder.mkdir(parents=True)
    for file in ("memory.usage_in_bytes", "memory.current"):
        (folder / file).write_text("1000000\n")
    (folder / "memory.stat").write_text("inactive_file 0\ntotal_inactive_file 0\n")
    hide = with_stand_in(bed.folder / "cgroup", mount)
    count = f"sleep 1.3; echo oom_kill 1 1<>{folder / name}"
    rank = bed.random.randrange(2)
    doom = f'[ $OMPI_COMM_WORLD_RANK = {rank} ] && ({count}; kill -9 $$) & exec "$@"'
    job = mpirun(2, "sh", "-c", doom, "sh", *ranks(bed, work="sleep", steps=500, ms=40))
    for what, command, cause, place in (
        ("a serial job is OOM-killed", ["sh", "-c", f"{count}; kill -9 $$"], "out_of_memory", None),
        (f"rank {rank} of 2 is OOM-killed", job, "out_of_memory", rank),
        ("another's OOM kill in the cgroup", ["sh", "-c", count], None, None),
    ):
        (folder / name).write_text("oom_kill 0\n")
        report = bed.run(*command, around=hide, may_fail=True)
        yield Trial.of(what, report, cause, stand_in=True, rank=place)


def paging(bed: Bed) -> Iterator[Trial]:
    data, stalls = bed.disk_folder() / "pages", bed.folder / "stalls"
    with data.open("wb") as file:
        file.write(bed.random.randbytes(1 << 22))
        os.fsync(file.fileno())
    hide = with_stand_in(stalls, "/proc/pressure/memory")
    job = [sys.executable, "-S", SOURCES / "short_of_memory.py", data]
    stalls.write_text(NO_STALLS)
    clean = bed.run(*job, 0, stalls, around=hide)
    yield Trial.of("pages that stay", clean, stand_in=True)
    seconds = round(bed.random.uniform(1, 2), 1)
    report = bed.run(*job, seconds, stalls, around=hide)
    yield Trial.of(f"{seconds} s of paging", report, "memory_pressure", clean=clean, stand_in=True)


def trials(bed: Bed) -> Iterator[Trial]:
    if os.geteuid() != 0:
        print("    left out: the stand-ins need root")
        return
    yield from bed.each(kills(bed))
    if Path("/proc/pressure/memory").exists():
        yield from bed.each(paging(bed))
