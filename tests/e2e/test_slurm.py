"""jobmeter on a real two-node Slurm cluster, from tests/beds."""

import json
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import ROOT, need, need_root, wait_for

pytestmark = pytest.mark.slow

BEDS = ROOT / "tests" / "beds"
BARRIERS = 'jobmeter_mpi_calls_total{function="MPI_Barrier"}'
FOUR_TASKS = ["-N2", "-n4", "--ntasks-per-node=2"]


@pytest.fixture(scope="module")
def bed():
    need_root()
    for tool in ["slurmctld", "slurmd", "munged", "ip", "nsenter"]:
        need(tool)
    if subprocess.run(["unshare", "-n", "-m", "-u", "true"]).returncode:
        pytest.skip("needs namespaces")
    # Slurm's sockets need a shorter path than pytest's.
    folder = Path(tempfile.mkdtemp(prefix="jm-slurm-", dir="/tmp"))
    try:
        subprocess.run([BEDS / "slurm-up.sh", folder, "2"], check=True)
        yield folder
    finally:
        subprocess.run([BEDS / "slurm-down.sh", folder], check=True)
        shutil.rmtree(folder)


class Cluster:
    def __init__(self, jm, bed):
        self.jm = jm
        self.bed = bed
        # Each node has a /dev/shm of its own, as real ones do.
        del jm.env["JOBMETER_RUNTIME_DIR"]

    def call(self, *command):
        return self.jm.execute("bash", "-c", '. "$0/env" && "$@"', self.bed, *command).stdout

    def submit(self, script, *flags):
        (self.jm.folder / "job.sh").write_text(f"#!/bin/bash\n{script}\n")
        return self.call("sbatch", "--parsable", "-o", "%j.out", *flags, "job.sh").strip()

    def output(self, job):
        path = self.jm.folder / f"{job}.out"
        return path.read_text() if path.exists() else ""

    def finish(self, job):
        """Waits for the job's end, and returns its output."""
        wait_for(lambda: job not in self.call("squeue", "-ho", "%i").split(), seconds=90)
        return self.output(job)


@pytest.fixture
def slurm(jm, bed):
    return Cluster(jm, bed)


@pytest.fixture
def app(program):
    return program("linger.c", "-DWITH_MPI", compiler="mpicc.openmpi")


def rank_gaps(report):
    return [gap for gap in report.get("unchecked", []) if "rank" in gap["what"]]


@pytest.mark.uninstrumented
@pytest.mark.parametrize(
    "line",
    ["srun --mpi=pmix {app} 1200", "bash -c 'srun --mpi=pmix {app} 1200; true'", "mpirun {app}"],
)
def test_run_around_a_launcher_says_how_to_see_every_rank(jm, slurm, app, line):
    line = line.format(app=app).replace("mpirun", need("mpirun.openmpi"))
    job = slurm.submit(f"jobmeter run -- {line}", *FOUR_TASKS)
    output = slurm.finish(job)
    report = jm.report(job)
    (gap,) = rank_gaps(report)
    assert report["job"]["size"] == 4 and [r["rank"] for r in report["ranks"]] == [0, 1]
    assert "2 of 4" in output and gap["command"] in re.sub(r"\\\n +", "", output)

    job = slurm.submit(gap["command"], *FOUR_TASKS)
    output = slurm.finish(job)
    report = jm.report(job)
    places = [(rank["rank"], rank["host"]) for rank in report["ranks"]]
    assert places == [(0, "n1"), (1, "n1"), (2, "n2"), (3, "n2")]
    assert report["counters"][BARRIERS] == 8 and rank_gaps(report) == []
    assert output.count("Where the time went") == 1 and "4 ranks" in output


@pytest.mark.uninstrumented
def test_run_both_around_and_inside_srun_is_one_job(jm, slurm, app):
    job = slurm.submit(f"jobmeter run -- srun --mpi=pmix jobmeter run -- {app}", *FOUR_TASKS)
    assert slurm.finish(job).count("Where the time went") == 1
    report = jm.report(job)
    assert report["counters"][BARRIERS] == 8 and rank_gaps(report) == []


def test_tasks_without_mpi_are_all_out_of_sight(jm, slurm):
    job = slurm.submit("jobmeter run -- srun sleep 0.2", *FOUR_TASKS)
    slurm.finish(job)
    (gap,) = rank_gaps(jm.report(job))
    assert gap["what"] == "4 of 4 ranks" and gap["command"] == "srun jobmeter run -- sleep 0.2"


def test_steps_make_one_job_with_its_partition_and_allotment(jm, slurm):
    step = "srun jobmeter run -- sleep 0.2"
    job = slurm.submit(f"{step}\n{step}", *FOUR_TASKS, "--mem=500M")
    assert slurm.finish(job).count("Where the time went") == 2
    assert len(json.loads(jm("jobs", "--json").stdout)["jobs"]) == 1
    report = jm.report()
    expected = {"id": job, "partition": "main", "cluster": "bed", "hosts": ["n1", "n2"]}
    expected |= {"size": 4, "attempts": 1, "state": "completed"}
    assert {key: report["job"][key] for key in expected} == expected
    assert report["allotted"] == {"cpus": 4, "memory_bytes": 2 * 500 * 2**20}


@pytest.mark.parametrize(
    "start, flags",
    [
        ("exec", ""),
        ("exec", "-b -s USR1"),
        ("exec", "-f -s USR1"),
        ("srun", ""),
        ("srun", "-s USR1"),
        ("trap : USR1; srun", "-f -s USR1"),
    ],
)
def test_scancel_reaches_the_job_once(jm, slurm, program, start, flags):
    number = signal.SIGUSR1 if flags else signal.SIGTERM
    job = slurm.submit(f"{start} jobmeter run -- {program('signal_log.c')}")
    wait_for(lambda: "ready" in slurm.output(job))
    slurm.call("scancel", *flags.split(), job)
    output = slurm.finish(job)
    assert re.findall(r"^signal (\d+)$", output, re.M) == [str(int(number))]
    assert jm.report(job)["job"]["exit_code"] == 0 and "warning" not in output


@pytest.mark.parametrize("start", ["exec", "srun"])
def test_a_job_that_scancel_kills_keeps_its_report(jm, slurm, start):
    job = slurm.submit(f"{start} jobmeter run -- sh -c 'echo ready; exec sleep 60'", *FOUR_TASKS)
    wait_for(lambda: slurm.output(job).count("ready") == (4 if start == "srun" else 1))
    slurm.call("scancel", job)
    slurm.finish(job)
    assert jm.report(job)["job"]["state"] == "killed"
    assert jm.report(job)["job"]["signal"] == signal.SIGTERM
