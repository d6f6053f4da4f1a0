"""What the MPI wrapper adds to a call, beside clock_gettime, and what that comes to in hpcc."""

from __future__ import annotations

import json
import subprocess
from pathlib import Path

from harness import JOBMETER, MPIRUN, Result, compile_program, environment, need

HPCC_INPUT = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")
HPCC_POLLS_A_SECOND = 650_000
FORTRAN = {"openmpi": "-lmpi_mpifh", "mpich": "-lmpichfort"}
POLL = "MPI_Testany"


def measure(scratch: Path, *command: str) -> str:
    run = [JOBMETER, "run", "--quiet", "--report", "report.json", "--", *command]
    options = {"UCX_TLS": "self,sm", "HYDRA_IFACE": "lo"}
    env = environment(scratch) | options
    return subprocess.check_output(run, cwd=scratch, env=env, text=True)


def parse(lines: str) -> dict[str, float]:
    return {name: float(value) for name, value in map(str.split, lines.splitlines())}


def call_costs(scratch: Path, mpi: str, launcher: list[str]) -> dict[str, float]:
    """The nanoseconds of a clock reading, and those that the wrapper adds to each kind of call."""
    program = compile_program(scratch, "mpi_calls.c", FORTRAN[mpi], compiler=f"mpicc.{mpi}")
    command = [*launcher, "-np", "1", str(program)]
    unwrapped = parse(measure(scratch, "env", "-u", "LD_PRELOAD", *command))
    ns = parse(measure(scratch, *command))
    if "MPI_Testany" not in (scratch / "report.json").read_text():
        raise SystemExit("bench: the MPI wrapper was not loaded")
    # MPICH's pmpi_send_ calls MPI_Send, so in a wrapped process there is no way around the wrapper.
    ns["PMPI_Send_from_Fortran"] = unwrapped["PMPI_Send_from_Fortran"]
    added = {name: ns[name] - ns[f"P{name}"] for name in ns if name.startswith("MPI_")}
    return added | {"clock": ns["clock"]}


def hpcc_cost(scratch: Path, costs: dict[str, float]) -> Result:
    """The wrapper's share is far below the noise between runs, so it is priced from the counts."""
    lines = HPCC_INPUT.read_text().splitlines(keepends=True)
    lines[10] = lines[10].replace("2", "1", 1)  # A grid of 1 by 2 ranks.
    (scratch / "hpccinf.txt").write_text("".join(lines))
    measure(scratch, *MPIRUN, "-np", "2", need("hpcc"))
    report = json.loads((scratch / "report.json").read_text())
    calls = {k: v for k, v in report["counters"].items() if k.startswith("jobmeter_mpi_calls")}
    polls = sum(v for k, v in calls.items() if "MPI_Test" in k or "MPI_Iprobe" in k)
    added = (polls * costs[POLL] + (sum(calls.values()) - polls) * costs["MPI_Allreduce"]) / 1e9
    cpu = report["resources"]["cpu_seconds"]
    what = f"hpcc's {sum(calls.values()):,.0f} calls, at those prices"
    return Result(what, added, "its CPU time", cpu, "s", 0.01)


def run(scratch: Path) -> list[Result]:
    launchers = {"openmpi": MPIRUN, "mpich": [need("mpirun.mpich")]}
    costs = {mpi: call_costs(scratch, mpi, launcher) for mpi, launcher in launchers.items()}
    results = []
    for mpi, ns in costs.items():
        for name in (name for name in ns if name not in ("clock", POLL)):
            what = f"{mpi}: added to MPI_{name.removeprefix('MPI_').replace('_', ' ')}"
            results.append(Result(what, ns[name], "clock_gettime", ns["clock"], "ns", 1.5))
        what = f"{mpi}: added to {HPCC_POLLS_A_SECOND:,} calls of {POLL}"
        added_ms = ns[POLL] * HPCC_POLLS_A_SECOND / 1e6
        results.append(Result(what, added_ms, "a second", 1000, "ms", 0.01))
    return [*results, hpcc_cost(scratch, costs["openmpi"])]
