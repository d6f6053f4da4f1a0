"""Hangs of MPI, PyTorch and plain programs, and healthy jobs that look like them."""

from __future__ import annotations

import json
import subprocess
import sys
import time
from collections.abc import Iterator

from harness import JOBMETER, ROOT, Result, compile_program, free_port

from causes import ML_PYTHON, PUBLIC, Bed, Json, Trial
from causes._jobs import mpirun, spin

PROGRAMS = ROOT / "tests" / "programs"
KILL = ("--hang-after", "3s", "--on-hang", "kill")
WITH_PACKAGE = {"PYTHONPATH": str(ROOT / "build" / "python")}
NO_PLACE: Json = {"host": None, "rank": None}
# A rank that pauses also keeps the others waiting.
TRUE_TOO = ("load_imbalance", "straggler", "cpu_underused")


def mpi(bed: Bed) -> Iterator[Trial]:
    program = str(
        compile_program(bed.folder, str(PROGRAMS / "hang_ranks.c"), compiler="mpicc.openmpi")
    )
    clean = bed.run(*mpirun(3, program, "pause", "0", "0"))
    for how in ("sleep", "spin", "stop", "poll", "recv", "deadlock"):
        rank = bed.random.randrange(3)
        report = bed.run(*mpirun(3, program, how, str(rank)), flags=KILL, may_fail=True)
        place = NO_PLACE if how == "deadlock" else {"rank": rank}
        yield Trial.of(f"MPI, {how}, rank {rank} of 3", report, "hang", clean=clean, **place)

    rank, seconds = bed.random.randrange(3), bed.random.randrange(5, 8)
    report = bed.run(*mpirun(3, program, "pause", str(rank), str(seconds)), flags=KILL[:2])
    name = f"rank {rank} pauses for {seconds} s and goes on"
    yield Trial.of(name, report, "hang", clean=clean, also=TRUE_TOO, rank=rank)
    report = bed.run(
        *mpirun(3, program, "sleep", str(rank)), around=("timeout", "9"), may_fail=True
    )
    name = "no flag, until a time limit"
    yield Trial.of(name, report, "hang", clean=clean, also=("time_limit",), rank=rank)

    report = bed.run(*mpirun(2, program, "talk", "0", "5"), flags=KILL)
    yield Trial.of("one rank works alone, and says so", report, "straggler", rank=0)
    for how in ("apart", "steady"):
        yield Trial.of(f"MPI, {how}", bed.run(*mpirun(2, program, how, "0", "5"), flags=KILL))


def plain(bed: Bed) -> Iterator[Trial]:
    steps = (sys.executable, PROGRAMS / "hang_steps.py")
    clean = bed.run(*steps, "none", env=WITH_PACKAGE)
    for how in ("spin", "sleep", "stop"):
        report = bed.run(*steps, how, flags=KILL, env=WITH_PACKAGE, may_fail=True)
        yield Trial.of(f"steps, then {how}", report, "hang", clean=clean)
    for how in ("slow-start", "steady"):
        yield Trial.of(f"steps, {how}", bed.run(*steps, how, flags=KILL, env=WITH_PACKAGE))
    yield Trial.of("computes in silence", bed.run(*spin(4), flags=KILL))
    talks = "for i in 1 2 3 4 5; do sleep 1; echo; done"
    yield Trial.of("sleeps between lines", bed.run("sh", "-c", talks, flags=KILL))


def pytorch(bed: Bed) -> Iterator[Trial]:
    for how in ("sleep", "spin"):
        rank = bed.random.randrange(2)
        place = f"MASTER_ADDR=127.0.0.1 MASTER_PORT={free_port()} WORLD_SIZE=2"
        start = f'export {place}; for r in 0 1; do RANK=$r LOCAL_RANK=$r "$@" & done; wait'
        command = ("sh", "-c", start, "sh", ML_PYTHON, PROGRAMS / "hang_steps.py", how, rank)
        env = WITH_PACKAGE | {"GLOO_SOCKET_IFNAME": "lo"}
        report = bed.run(*command, flags=KILL, env=env, may_fail=True)
        yield Trial.of(f"PyTorch, {how}, rank {rank} of 2", report, "hang", rank=rank)


def recorded() -> Iterator[Trial]:
    for case, culprits in (("lock_gil_1st", (9, 14)), ("lock_gil_2nd", (10, 15))):
        folder = PUBLIC / "training" / "hangs" / case
        if not folder.exists():
            print(f"    skipped: there is no {folder}")
            continue
        asked = [JOBMETER, "diagnose", "--json", str(folder)]
        findings = json.loads(subprocess.check_output(asked))["findings"]
        for rank, other in (culprits, culprits[::-1]):
            own = [finding for finding in findings if finding.get("rank") != other]
            yield Trial(f"{case}, rank {rank}", own, 0, "hang", {"rank": rank}, stand_in=True)


def delay(bed: Bed) -> Result:
    """From the end of --hang-after to the finding in a running job's report."""
    run = (JOBMETER, "run", "-q", "-j", "live", *KILL[:2], "--", "sh", "-c", "kill -STOP $$")
    with bed.beside(*run):
        due = time.monotonic() + 3
        time.sleep(3)
        while time.monotonic() < due + 30 and not bed.report("live")["findings"]:
            time.sleep(0.2)
        return Result("a live hang shows after", time.monotonic() - due, "the goal", 10, "s", 1)


def trials(bed: Bed) -> Iterator[Trial | Result]:
    yield from bed.each(mpi(bed), plain(bed), pytorch(bed), recorded())
    yield delay(bed)
