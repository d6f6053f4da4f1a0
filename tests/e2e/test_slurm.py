"""jobmeter on a real two-node Slurm cluster, from tests/beds."""

import json
import re
import signal
import sys
import time

import pytest
from containers import apptainer, make_image
from harness import BUILD, need, wait_for
from slurm_bed import Cluster, started_bed

pytestmark = pytest.mark.slow

BARRIERS = 'jobmeter_mpi_calls_total{function="MPI_Barrier"}'
FOUR_TASKS = ["-N2", "-n4", "--ntasks-per-node=2"]


@pytest.fixture(scope="module")
def bed():
    with started_bed(2) as folder:
        yield folder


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


def test_a_node_that_goes_silent_is_missing(jm, slurm):
    # It takes its `run` and the recorder with it, as a power cut would.
    crash = """
        until ls "$JOBMETER_STATE_DIR"/jobs/*/*.n2.*.profile; do sleep 0.1; done
        kill -STOP $PPID
        kill -KILL $(tr ' ' '\\n' </proc/$PPID/task/$PPID/children | grep -vx $$) $PPID"""
    (jm.folder / "task.sh").write_text(f'[ "$SLURMD_NODENAME" = n2 ] || exit 0\n{crash}')
    job = slurm.submit("srun jobmeter run -- sh task.sh", "-N2", "-n2")
    output = slurm.finish(job)
    report = jm.report(job)
    assert (report["job"]["hosts"], report["job"]["missing_hosts"]) == (["n1", "n2"], ["n2"])
    assert "n2 went silent" in jm("report", job).stdout and "not shared" not in output


def test_array_tasks_are_separate_jobs(jm, slurm):
    script = "srun jobmeter run -- jobmeter push task_total $SLURM_ARRAY_TASK_ID"
    slurm.submit(script, "--array=1-3")
    wait_for(lambda: not slurm.call("squeue", "-h"), seconds=90)
    reports = [jm.report(job["id"]) for job in json.loads(jm("jobs", "--json").stdout)["jobs"]]
    assert sorted(report["counters"]["task_total"] for report in reports) == [1, 2, 3]
    assert [report["job"]["attempts"] for report in reports] == [1, 1, 1]


# Logs three steps from the one that it is given, and goes on until there is a file of that name.
TRAINER = """
import os, sys, time, jobmeter
for step in range(int(sys.argv[1]), int(sys.argv[1]) + 3):
    with jobmeter.step(step):
        time.sleep(0.05)
print("trained", sys.argv[1], flush=True)
while not os.path.exists(sys.argv[1]):
    time.sleep(0.05)
"""


@pytest.fixture
def trainer(jm):
    (jm.folder / "train.py").write_text(TRAINER)
    (jm.folder / "3").touch()
    return f"env PYTHONPATH={BUILD}/python {sys.executable} train.py"


def assert_one_ledger(report):
    goodput, (first, second) = report["goodput"], report["attempts"]
    gap = second["start_time"] - first["end_time"]
    assert goodput["badput_seconds"]["infrastructure_recovery"] == pytest.approx(gap, abs=0.01)
    assert (goodput["disruptions"], goodput["max_productive_step"]) == (1, 5)
    assert 0 < goodput["queued_seconds"] <= second["queued_seconds"]
    assert goodput["queued_seconds"] + goodput["not_submitted_seconds"] <= gap + 0.01
    total = goodput["productive_seconds"] + sum(goodput["badput_seconds"].values())
    assert total == pytest.approx(goodput["elapsed_seconds"], abs=0.02)


@pytest.mark.uninstrumented
def test_a_requeued_job_keeps_one_ledger(jm, slurm, trainer):
    script = f"srun jobmeter run -- {trainer} $((3 * ${{SLURM_RESTART_COUNT:-0}}))"
    job = slurm.submit(script, "-N2", "--requeue", "--open-mode=append")
    wait_for(lambda: slurm.output(job).count("trained 0") == 2)
    slurm.call("scontrol", "requeue", job)
    wait_for(lambda: slurm.call("squeue", "-ho", "%T", "-j", job).strip() == "PENDING")
    slurm.release(job)
    assert "queued to restart" in slurm.finish(job)
    report = jm.report(job)
    assert [attempt["scheduler_id"] for attempt in report["attempts"]] == [job, job]
    assert_one_ledger(report)


@pytest.mark.uninstrumented
def test_a_resubmitted_job_keeps_one_ledger(jm, slurm, trainer):
    script = f"SQUEUE_PARTITION=other srun jobmeter run -j llama -- {trainer}"
    first = slurm.submit(f"{script} 0", "-N2")
    wait_for(lambda: slurm.output(first).count("trained 0") == 2)
    slurm.call("scancel", first)
    slurm.finish(first)
    time.sleep(2)
    before = time.time()
    second = slurm.submit(f"{script} 3", "-N2", "--begin=now+1hour")
    after = time.time()
    slurm.release(second)
    slurm.finish(second)
    report = jm.report("llama")
    assert_one_ledger(report)
    earlier, later = report["attempts"]
    assert int(before) <= later["submit_time"] <= after and later["queued_seconds"] >= 2
    assert report["goodput"]["queued_seconds"] == pytest.approx(later["queued_seconds"], abs=0.01)
    assert report["goodput"]["not_submitted_seconds"] == pytest.approx(
        later["submit_time"] - earlier["end_time"], abs=0.01
    )
    for text in (jm("report", "llama").stdout, jm("goodput", "llama").stdout):
        assert "  queued to restart " in text and "  not submitted " in text
    machine = jm("report", "llama", "--full").stdout.split("Where the machine's time went")[1]
    assert "  queued to restart " in machine and "  not submitted " in machine


@pytest.mark.parametrize("flags", ["", "--quiet"])
def test_a_state_folder_that_is_not_shared_gets_one_warning(slurm, flags):
    line = f"srun jobmeter run {flags} --state-dir /run/state -- true"
    output = slurm.finish(slurm.submit(line, *FOUR_TASKS))
    (warning,) = [line for line in output.splitlines() if "warning" in line]
    assert "/run/state is not shared" in warning and "JOBMETER_STATE_DIR" in warning


def test_no_false_alarm_about_the_state_folder(slurm):
    lines = [
        "srun jobmeter run --quiet -- true",
        "srun sh -c 'sleep $SLURM_NODEID; exec jobmeter run --quiet -- true'",
        "srun jobmeter run -- false",
        "srun -N1 -n2 jobmeter run --state-dir /run/state -- true",
    ]
    output = slurm.finish(slurm.submit("\n".join(lines), *FOUR_TASKS))
    assert output.count("Where the time went") == 2 and "jobmeter: warning" not in output


@pytest.mark.uninstrumented
def test_apptainer_on_every_node(jm, slurm, program):
    counter = program("client_orders.c", client=True)
    image = make_image(jm.folder)
    enter = f"{apptainer()} exec --userns --containall -B /usr,{counter},{BUILD} {image}"
    job = slurm.submit(f"srun jobmeter run -- {enter} {counter} add=1", *FOUR_TASKS)
    slurm.finish(job)
    assert jm.report(job)["counters"]["n_total"] == 4

    # The second node has no runtime folder to bind, and its tasks must start all the same.
    inner = f"sh -c '{counter} add=1 && echo counted'"
    job = slurm.submit(f"jobmeter run -- srun {enter} {inner}", *FOUR_TASKS)
    assert slurm.finish(job).splitlines().count("counted") == 4
    assert jm.report(job)["counters"]["n_total"] == 2


def test_a_hung_job_ends_with_124_on_every_node(jm, slurm, program):
    app = program("hang_ranks.c", compiler="mpicc.openmpi")
    run = f"jobmeter run --hang-after 3s --on-hang kill -- {app} poll 1"
    job = slurm.submit(f"srun --mpi=pmix {run}; echo status $?", "-N2", "-n2")
    output = slurm.finish(job)
    findings = jm.report(job)["findings"]
    assert [(f["cause"], f.get("rank"), f.get("host")) for f in findings][0] == ("hang", 1, "n2")
    assert not {"node_lost", "rank_failed"} & {finding["cause"] for finding in findings}
    assert "hung, and was ended" in output and "Exited with exit code 124" in output
