"""What the MPI wrapper adds to a call, beside clock_gettime, and what that comes to in hpcc."""

from __future__ import annotations

import json
import subprocess
from pathlib import Path

from harness import JOBMETER, MPIRUN, Result, compile_program, environment, need

HPCC_INPUT = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")
HPCC_POLLS_A_SECOND = 650_000


def measure(scratch: Path, *command: str) -> str:
    run = [JOBMETER, "run", "--quiet", "--report", "report.json", "--", *command]
    options = {"UCX_TLS": "self,sm", "HYDRA_IFACE": "lo"}
    env = environment(scratch) | options
    return subprocess.check_output(run, cwd=scratch, env=env, text=True)


def call_costs(scratch: Path, mpi: str, launcher: list[str]) -> dict[str, float]:
    """The nanoseconds of a clock reading, and those that the wrapper adds to each kind of call."""
    program = compile_program(scratch, "mpi_calls.c", compiler=f"mpicc.{mpi}")
    lines = measure(scratch, *launcher, "-np", "1", str(program)).splitlines()
    ns = {name: float(value) for name, value in map(str.split, lines)}
    if "MPI_Testany" not in (scratch / "report.json").read_text():
        raise SystemExit("bench: the MPI wrapper was not loaded")
    added = {name: ns[name] - ns[f"bare_{name}"] for name in ("send", "sum", "poll")}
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
    added = (polls * costs["poll"] + (sum(calls.values()) - polls) * costs["sum"]) / 1e9
    cpu = report["resources"]["cpu_seconds"]
    what = f"hpcc's {sum(calls.values()):,.0f} calls, at those prices"
    return Result(what, added, "its CPU time", cpu, "s", 0.01)


def run(scratch: Path) -> list[Result]:
    launchers = {"openmpi": MPIRUN, "mpich": [need("mpirun.mpich")]}
    costs = {mpi: call_costs(scratch, mpi, launcher) for mpi, launcher in launchers.items()}
    results = []
    for mpi, ns in costs.items():
        for name, call in (("send", "MPI_Send to MPI_PROC_NULL"), ("sum", "MPI_Allreduce")):
            what = f"{mpi}: added to {call}"
            results.append(Result(what, ns[name], "clock_gettime", ns["clock"], "ns", 1.5))
        what = f"{mpi}: added to {HPCC_POLLS_A_SECOND:,} calls of MPI_Testany"
        added_ms = ns["poll"] * HPCC_POLLS_A_SECOND / 1e6
        results.append(Result(what, added_ms, "a second", 1000, "ms", 0.01))
    return [*results, hpcc_cost(scratch, costs["openmpi"])]
