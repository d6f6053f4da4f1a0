"""Command lines of the real jobs that several groups run."""

from __future__ import annotations

import functools
import sys

from harness import JOBMETER, MPIRUN, ROOT, SOURCES, compile_program, free_port, need

from causes import CPUS, ML_PYTHON, Bed

BOTH_CPUS = ["taskset", "-c", ",".join(map(str, CPUS))]
TORCH = ["-e", "torch"]


@functools.cache
def ranks_program(bed: Bed, mpi: str = "openmpi") -> str:
    return str(compile_program(bed.folder, "ranks.c", compiler=f"mpicc.{mpi}"))


def ranks(bed: Bed, **options: object) -> list[str]:
    return [ranks_program(bed), *(f"{name}={value}" for name, value in options.items())]


def mpirun(size: int, *command: str) -> list[str]:
    return [*MPIRUN, "-np", str(size), *command]


def pinned(*command: str, cpus: tuple[int, int] = (0, 1)) -> list[str]:
    """Two ranks that spin while they wait, each bound to one of CPUS."""
    first, second = (["-np", "1", "taskset", "-c", str(CPUS[cpu]), *command] for cpu in cpus)
    return [*(word if word != "1" else "0" for word in MPIRUN), *first, ":", *second]


def on_hosts(job: str, size: int, per_host: int, *command: str) -> list[str]:
    """Ranks with `run` inside the launcher, on hosts n0, n1 and so on that are all this one."""
    name = f'JOBMETER_NODE=n$((OMPI_COMM_WORLD_RANK / {per_host})) exec "$@"'
    return mpirun(
        size, "sh", "-c", name, "sh", JOBMETER, "run", "-j", job, "--quiet", "--", *command
    )


def lammps(bed: Bed, steps: int, cells: int = 10, cut: float | None = None) -> list[str]:
    """With `cut`, rank 0 of two has that share of the atoms."""
    script = (ROOT / "examples" / "in.melt").read_text()
    if cut is not None:
        script = "processors 2 1 1\n" + script.replace("\nthermo", f"\nbalance 1.0 x {cut}\nthermo")
    path = bed.folder / f"in.melt-{cut}"
    path.write_text(script)
    sizes = ["-var", "cells", str(cells), "-var", "steps", str(steps)]
    return [need("lmp"), "-in", str(path), *sizes, "-log", "none", "-screen", "none"]


def ddp(**options: object) -> list[str]:
    """Two ranks, started as torchrun would, but for the seconds that it takes to import."""
    flags = [f"--{name}" if on is True else f"--{name}={on}" for name, on in options.items()]
    place = f"MASTER_ADDR=127.0.0.1 MASTER_PORT={free_port()} WORLD_SIZE=2 GLOO_SOCKET_IFNAME=lo"
    start = f'export {place}; RANK=0 LOCAL_RANK=0 "$@" & RANK=1 LOCAL_RANK=1 "$@" && wait $!'
    return ["sh", "-c", start, "sh", ML_PYTHON, str(SOURCES / "ddp.py"), *flags]


def spin(seconds: float) -> list[str]:
    """A plain program that needs so much CPU time."""
    loop = f"import time\nwhile time.process_time() < {seconds}: sum(range(9999))"
    return [sys.executable, "-S", "-c", loop]
