"""Ranks that die, nodes that are lost, and jobs that a real Slurm ends."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import JOBMETER, ROOT, SOURCES, need

from causes import ML_PYTHON, Bed, Trial
from causes._jobs import lammps, mpirun, on_hosts, ranks, ranks_program

SIGNALS = [signal.SIGSEGV, signal.SIGKILL, signal.SIGABRT, signal.SIGTERM, signal.SIGBUS]
# More ranks than cores wait for one, and then for each other.
CROWDED = ["cpu_contention", "load_imbalance"]
PARTITIONS = """PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
PartitionName=high Nodes=ALL PriorityTier=9 PreemptMode=OFF"""


def doomed(bed: Bed, rank: int, number: int, seconds: float, *command: str) -> list[str]:
    """That rank is sent the signal after so long. As a file, since torchrun rewrites `$$`."""
    (bed.folder / "doom.sh").write_text(
        "ulimit -c 0\n"
        f"if [ ${{RANK:-${{OMPI_COMM_WORLD_RANK:-$PMI_RANK}}}} = {rank} ]; then\n"
        f"    (sleep {seconds:.2f}; kill -{number:d} $$) &\n"
        'fi\nexec "$@"\n'
    )
    return ["sh", str(bed.folder / "doom.sh"), *command]


def descendants(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(word) for path in lists for word in path.read_text().split()]
    return [each for child in children for each in (*descendants(child), child)]


def deaths(bed: Bed) -> Iterator[Trial]:
    sleepers = ranks(bed, work="sleep", steps=500, ms=40)
    mpich = [ranks_program(bed, "mpich"), *sleepers[1:]]
    torchrun = [ML_PYTHON, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"]
    ddp = [ML_PYTHON, str(SOURCES / "ddp.py"), "--steps=100000"]
    for name, size, seconds, launcher, command in (
        ("Open MPI", 4, 1.2, mpirun(4), sleepers),
        ("Open MPI", 3, 1.2, mpirun(3), sleepers),
        ("MPICH", 3, 1.2, [need("mpirun.mpich"), "-np", "3"], mpich),
        ("MPICH", 2, 1.2, [need("mpirun.mpich"), "-np", "2"], mpich),
        ("LAMMPS", 2, 1.2, mpirun(2), lammps(bed, 100000)),
        ("torchrun", 2, 6.0, [*torchrun, "--master-addr=127.0.0.1"], ddp),
    ):
        rank, number = bed.random.randrange(size), bed.random.choice(SIGNALS)
        job = doomed(bed, rank, number, seconds + bed.random.random(), *command)
        report = bed.run(*launcher, *job, env={"GLOO_SOCKET_IFNAME": "lo"}, may_fail=True)
        what = f"{name}: {number.name} to rank {rank} of {size}"
        yield Trial.of(what, report, "rank_failed", also=CROWDED, rank=rank)

    for job_id in ("inside1", "inside2"):
        rank, number = bed.random.randrange(4), bed.random.choice(SIGNALS)
        job = on_hosts(job_id, 4, 2, *doomed(bed, rank, number, 1 + bed.random.random(), *sleepers))
        subprocess.run(job, env=bed.env, check=False, capture_output=True)
        what = f"inside Open MPI: {number.name} to rank {rank} of 4"
        yield Trial.of(
            what, bed.report(job_id), "rank_failed", also=CROWDED, rank=rank, host=f"n{rank // 2}"
        )


def from_outside(bed: Bed) -> Iterator[Trial]:
    sleepers = ranks(bed, work="sleep", steps=500, ms=40)
    for job in ("lost1", "lost2", "interrupted"):
        host = bed.random.randrange(3)
        quiet = ["sh", "-c", 'exec "$@" 2>/dev/null', "sh"]
        with bed.beside(*quiet, *on_hosts(job, 3, 1, *sleepers)) as launcher:
            time.sleep(2 + bed.random.random())
            if job == "interrupted":
                launcher.send_signal(signal.SIGINT)
            else:
                name = f"JOBMETER_NODE=n{host}\0".encode()
                everyone = descendants(launcher.pid)
                there = [p for p in everyone if name in Path(f"/proc/{p}/environ").read_bytes()]
                for number in (signal.SIGSTOP, signal.SIGKILL):
                    for pid in there:
                        with contextlib.suppress(ProcessLookupError):
                            os.kill(pid, number)
            launcher.wait()
        if job == "interrupted":
            yield Trial.of("3 hosts, ended with Ctrl-C", bed.report(job))
        else:
            name_of_trial = f"every process on host {host} of 3 is killed"
            yield Trial.of(name_of_trial, bed.report(job), "node_lost", host=f"n{host}")
    report = bed.run("timeout", "1.5", *mpirun(2, *sleepers), may_fail=True)
    yield Trial.of("timeout around mpirun", report, "time_limit")
    yield Trial.of("a serial program's error", bed.run("sh", "-c", "sleep 1; false", may_fail=True))


def slurm(bed: Bed) -> Iterator[Trial]:
    if os.geteuid() != 0:
        print("    Slurm is left out: its bed needs root")
        return
    beds = ROOT / "tests" / "beds"
    # Slurm's sockets need a short path, and its nodes do not share /dev/shm.
    folder = bed.enter_context(tempfile.TemporaryDirectory(prefix="jm-slurm-", dir="/tmp"))
    bed.env["JOBMETER_STATE_DIR"] = f"{folder}/jobs"
    env = {k: v for k, v in bed.env.items() if k != "JOBMETER_RUNTIME_DIR"}
    env["SLURM_EXTRA_CONF"] = PARTITIONS

    def call(*command: str) -> str:
        shell = ["bash", "-c", '. "$0/env" && "$@"', folder, *command]
        return subprocess.check_output(shell, env=env, cwd=folder, text=True).strip()

    def submit(command: str, *flags: str) -> str:
        return call("sbatch", "--parsable", "-o/dev/null", *flags, "--wrap", command)

    bed.callback(lambda: subprocess.check_output([beds / "slurm-down.sh", folder]))
    subprocess.run([beds / "slurm-up.sh", folder, "3"], env=env, check=True, capture_output=True)
    run = f"{JOBMETER} run -q -- {sys.executable} -Sc 'import time; time.sleep(600)'"
    late, late_script = submit(f"srun {run}", "-wn1", "-t5"), submit(run, "-wn1", "-t5")
    cancelled = submit(f"srun {run}", "-wn1")
    preempted, preempted_script = submit(f"srun {run}", "-wn2"), submit(run, "-wn2")
    down = submit(f"srun {run}", "-wn1,n3", "-N2", "--no-requeue")
    time.sleep(4)
    for job in (late, late_script):
        call("scontrol", "update", f"job={job}", "EndTime=now+1")
    call("scancel", cancelled)
    submit("sleep 600", "-phigh", "-wn2", "-c4")
    call("scontrol", "update", "node=n3", "state=down", "reason=bench")
    while call("squeue", "-hj", f"{late},{late_script}"):
        time.sleep(1)
    for name, job, cause in (
        ("Slurm's time limit, in srun", late, "time_limit"),
        ("Slurm's time limit, in the script", late_script, "time_limit"),
        ("scancel", cancelled, None),
        ("Slurm preempts, in srun", preempted, "preempted"),
        ("Slurm preempts, in the script", preempted_script, "preempted"),
        ("Slurm gives a node up", down, "node_lost"),
    ):
        yield Trial.of(name, bed.report(job), cause)


def trials(bed: Bed) -> Iterator[Trial]:
    yield from bed.each(deaths(bed), from_outside(bed), slurm(bed))
