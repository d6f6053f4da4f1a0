"""Neighbours on the job's cores, bad binding, a quota, and cores left idle."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import SOURCES

from causes import CPUS, Bed, Trial
from causes._jobs import BOTH_CPUS, TORCH, ddp, lammps, pinned, ranks, spin


def on(*cpus: int) -> list[str]:
    return ["taskset", "-c", ",".join(str(CPUS[cpu]) for cpu in cpus)]


def hog(share: float) -> list[str]:
    """Wants that share of a core, in slices of 50 ms."""
    loop = (
        "import time\nwhile True:\n"
        f" end = time.process_time() + {0.05 * share}\n"
        " while time.process_time() < end: pass\n"
        f" time.sleep({0.05 * (1 - share)})"
    )
    return [sys.executable, "-S", "-c", loop]


def neighbours(bed: Bed) -> Iterator[Trial]:
    clean = bed.run(*on(0), *spin(2))
    for share in (round(bed.random.uniform(0.3, 0.6), 2), 1):
        cpu = bed.random.randrange(2)
        with bed.beside(*on(cpu), *hog(share)) as other:
            report = bed.run(*on(cpu), *spin(2))
        name = f"a program, beside one that wants {share:.0%} of its core"
        yield Trial.of(name, report, "cpu_contention", clean=clean, pid=other.pid)
    with bed.beside(*on(1), *hog(1)):
        yield Trial.of("a program, with a neighbour on another core", bed.run(*on(0), *spin(2)))
    children = "while :; do head -c 3000000 /dev/zero | md5sum; done"
    with bed.beside(*on(0), "sh", "-c", children) as other:
        report = bed.run(*on(0), *spin(2))
    name = "a program, beside a script's short children"
    yield Trial.of(name, report, "cpu_contention", clean=clean, pid=other.pid)


def parallel(bed: Bed) -> Iterator[Trial]:
    for name, job in (("2 ranks", ranks(bed)), ("LAMMPS", lammps(bed, 1500))):
        clean = bed.run(*pinned(*job))
        cpu, share = bed.random.randrange(2), round(bed.random.uniform(0.6, 1), 2)
        with bed.beside(*on(cpu), *hog(share)) as other:
            report = bed.run(*pinned(*job))
        name += f", rank {cpu} beside a neighbour that wants {share:.0%} of its core"
        yield Trial.of(name, report, "cpu_contention", clean=clean, rank=cpu, pid=other.pid)
    clean = bed.run(*BOTH_CPUS, *ddp(), flags=TORCH)
    with bed.beside(*BOTH_CPUS, *hog(1)) as other:
        report = bed.run(*BOTH_CPUS, *ddp(), flags=TORCH)
    yield Trial.of("DDP beside a neighbour", report, "cpu_contention", clean=clean, pid=other.pid)


def own_doing(bed: Bed) -> Iterator[Trial]:
    both = ["sh", "-c", '"$@" & "$@"; wait', "sh", *spin(2)]
    two_cores = {"SLURM_JOB_ID": "1", "SLURM_CPUS_ON_NODE": "2", "SLURM_CPUS_PER_TASK": "2"}
    clean = bed.run(*both, env=two_cores, around=BOTH_CPUS, flags=["-j", "full"])
    yield Trial.of("two programs on two allotted cores", clean)
    report = bed.run(*on(bed.random.randrange(2)), *both, around=BOTH_CPUS)
    yield Trial.of(
        "two programs bound to one core", report, "cpu_contention", clean=clean, pid=None
    )
    report = bed.run(*spin(4), env=two_cores, around=BOTH_CPUS, flags=["-j", "half"])
    yield Trial.of("one program on two allotted cores", report, "cpu_underused", clean=clean)


def cgroup_place() -> tuple[str, str]:
    """Where the CPU controller is mounted, and this process's cgroup below that."""
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    groups = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    for _, controllers, path in groups:
        if "cpu" in controllers.split(","):
            return next(m[1] for m in mounts if "cpu" in m[3].split(",")), path
    return next(m[1] for m in mounts if m[2] == "cgroup2"), groups[-1][2]


def quotas(bed: Bed) -> Iterator[Trial]:
    """A plain folder hides the controller's own, in a mount namespace that ends with the job."""
    if subprocess.run(["unshare", "-m", "true"], check=False).returncode:
        print("    without the right to make a mount namespace, there is no stand-in for a quota")
        return
    mount, path = cgroup_place()
    folder = bed.folder / "cgroup" / path.lstrip("/")
    folder.mkdir(parents=True)
    hide = ["unshare", "-m", "sh", "-c", f'mount --bind cgroup {mount} && exec "$@"', "sh"]
    clean = bed.run(*spin(2))
    for low, high in ((0.3, 0.5), (0.5, 0.7)):
        cores = round(bed.random.uniform(low, high), 2)
        (folder / "cpu.max").write_text(f"{cores * 1e5:.0f} 100000\n")
        (folder / "cpu.cfs_quota_us").write_text(f"{cores * 1e5:.0f}\n")
        (folder / "cpu.cfs_period_us").write_text("100000\n")
        books = ("nr_periods", "nr_throttled", "throttled_usec", "throttled_time")
        (folder / "cpu.stat").write_text("".join(f"{name} 0\n" for name in books))
        report = bed.run(sys.executable, SOURCES / "quota.py", folder, cores, 2, around=hide)
        name = f"a quota of {cores} cores"
        yield Trial.of(name, report, "cpu_throttled", clean=clean, stand_in=True)


def trials(bed: Bed) -> Iterator[Trial]:
    yield from bed.each(neighbours(bed), parallel(bed), own_doing(bed), quotas(bed))
