"""Hangs of real jobs: found, blamed on the right rank, and ended only when that is safe."""

import os
import signal
import sys
import time

import pytest
from daemons import free_port
from harness import JOBMETER, PROGRAMS, Mpi, ml_python, wait_for
from torch_jobs import WITH_PACKAGE

KILL = ("--hang-after", "2s", "--on-hang", "kill")
STEPS = PROGRAMS / "hang_steps.py"


def the_hang(report):
    """On a loaded machine, others may follow it."""
    finding, *others = report["findings"]
    assert finding["cause"] == "hang"
    assert not {"hang", "rank_failed"} & {other["cause"] for other in others}, others
    return finding


def hangs(jm, job):
    done = jm("report", "--json", job, status=None)
    found = jm.report(job)["findings"] if done.returncode == 0 else []
    return [finding for finding in found if finding["cause"] == "hang"]


def start(jm, job, *command, flags=KILL, env=None, **options):
    argv = [JOBMETER, "run", "-j", job, *flags, "--", *command]
    return jm.spawn(*argv, env=WITH_PACKAGE | (env or {}), **options)


def finish(process, status):
    errors = process.communicate(timeout=60)[1]
    assert process.returncode == status, errors
    return errors


@pytest.mark.parametrize(
    "flags", [("--hang-after", "0"), ("--hang-after", "9"), ("--on-hang", "x")]
)
def test_wrong_flags_start_nothing(jm, flags):
    assert flags[0] in jm("run", *flags, "--", "touch", "ran", status=2).stderr
    assert not (jm.folder / "ran").exists()


def test_a_stopped_program_is_ended_with_all_that_it_started(jm):
    job = start(
        jm, "j", "sh", "-c", "trap '' TERM; setsid sleep 99 & echo $!; trap - TERM; kill -STOP $$"
    )
    child = job.stdout.readline().strip()
    assert "hung, and was ended" in finish(job, 124)
    report = jm.report("j")
    assert (report["job"]["state"], report["job"]["exit_code"]) == ("killed", 124)
    assert the_hang(report)["rank_states"][0]["state"] == "stopped"
    wait_for(lambda: not os.path.exists(f"/proc/{child}/exe"))


@pytest.mark.slow
def test_programs_that_hang_are_ended_and_their_look_alikes_are_not(jm):
    python = (sys.executable, STEPS)
    patient = ("--hang-after", "3s", "--on-hang", "kill")
    hung = {
        "spin": start(jm, "spin", *python, "spin"),
        "deaf": start(jm, "deaf", "sh", "-c", "trap '' TERM; sleep 99; sleep 99"),
    }
    healthy = {
        "steady": start(jm, "steady", *python, "steady", flags=patient),
        "slow-start": start(jm, "slow-start", *python, "slow-start", flags=patient),
        "talks": start(
            jm, "talks", "sh", "-c", "for i in 1 2 3 4 5; do sleep 1; echo; done", flags=patient
        ),
    }
    crash = start(jm, "crash", *python, "crash", flags=())
    paused = start(jm, "paused", "sh", "-c", "echo; sleep 1", process_group=0)
    paused.stdout.readline()
    os.killpg(paused.pid, signal.SIGSTOP)
    for name, job in hung.items():
        assert "jobmeter: hang: no progress" in finish(job, 124)
        assert the_hang(jm.report(name))["lost_seconds"] >= 2
    os.killpg(paused.pid, signal.SIGCONT)
    for name, job in (healthy | {"paused": paused}).items():
        finish(job, 0)
        assert hangs(jm, name) == []
    finish(crash, -signal.SIGSEGV)
    assert hangs(jm, "crash") == []


@pytest.mark.slow
def test_a_hang_shows_live_and_stays_on_record_once_it_is_over(jm, serve):
    daemon = serve()
    job = start(jm, "j", sys.executable, STEPS, "stop", flags=("--hang-after", "2s"))
    pid = int(job.stdout.readline().split()[1])
    wait_for(lambda: hangs(jm, "j"))
    live = wait_for(lambda: daemon.get("/api/v1/jobs/j").json()["findings"])[0]
    assert (live["cause"], live["process"]["pid"]) == ("hang", pid)
    assert "is stopped" in live["evidence"]
    os.kill(pid, signal.SIGCONT)
    finish(job, 0)
    assert "then went on" in hangs(jm, "j")[0]["evidence"]


@pytest.mark.slow
def test_the_mpi_rank_that_never_arrived_is_named(jm, program):
    mpi = Mpi("mpich")
    ranks = program("hang_ranks.c", compiler="mpicc.mpich")
    run = (JOBMETER, "run", "-j", "j", *KILL, "--")
    assert "never arrived" in finish(jm.spawn(*mpi.launch(3), *run, ranks, "poll", 1), 124)
    finding = the_hang(jm.report("j"))
    assert (finding["scope"], finding["rank"]) == ("rank", 1)
    assert [(rank["state"], rank["last_mpi_call"]) for rank in finding["rank_states"]] == [
        ("in_mpi", "MPI_Test"),
        ("sleeping", "MPI_Allreduce"),
        ("in_mpi", "MPI_Test"),
    ]


def on_node(rank, port, **more):
    """As a launcher would start it, though none is there to pass an end on."""
    place = {"RANK": str(rank), "LOCAL_RANK": "0", "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "1"}
    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
    return place | meeting | {"JOBMETER_NODE": f"n{rank}"} | more


@pytest.mark.slow
@pytest.mark.alone
def test_pytorch_on_two_nodes_is_ended_through_the_archive(jm):
    port = free_port()
    patient = ("--hang-after", "4s", "--on-hang", "kill")
    command = (ml_python(), STEPS, "sleep", 1)
    jobs = [start(jm, "j", *command, flags=patient, env=on_node(rank, port)) for rank in (0, 1)]
    for job in jobs:
        finish(job, 124)
    finding = the_hang(jm.report("j"))
    assert (finding.get("rank"), finding.get("host")) == (1, "n1"), finding


@pytest.mark.slow
def test_a_stale_file_ends_no_job(jm):
    """Node n1 stalls and then works again, but n0 goes on reading its file from the stall."""
    port, hidden = free_port(), jm.folder / "hidden"
    busy = "read -r line; while sleep 0.2; do echo; done"
    far = start(
        jm, "j", "sh", "-c", busy, stdin=-1, env=on_node(1, port, JOBMETER_STATE_DIR=str(hidden))
    )

    def stalled_profile():
        for path in hidden.glob("jobs/j/*.profile"):
            for line in (text := path.read_text()).splitlines():
                times = dict(
                    field.split("=")
                    for field in line.split("\t")[1:]
                    if "_time=" in field or field.startswith("time=")
                )
                if " pulse\t" in line and float(times["time"]) - float(times["work_time"]) > 2:
                    return path.name, text
        return None

    name, text = wait_for(stalled_profile)
    far.stdin.write("\n")
    far.stdin.flush()
    (jm.state / "jobs" / "j").mkdir(parents=True)
    (jm.state / "jobs" / "j" / name).write_text(text)
    near = start(jm, "j", "sleep", "99", env=on_node(0, port))
    wait_for(lambda: hangs(jm, "j"))
    time.sleep(4)
    assert (near.poll(), far.poll()) == (None, None)
    for job in (far, near):
        job.terminate()
        finish(job, -signal.SIGTERM)


@pytest.mark.slow
def test_a_hang_on_a_busy_gpu_is_no_goodput(jm, nvml):
    (gpu,) = nvml.node(1)
    patient = ("--hang-after", "5s", "--on-hang", "kill")
    job = start(jm, "j", sys.executable, STEPS, "spin", flags=patient)
    gpu.load(int(job.stdout.readline().split()[1]))
    gpu.values["power_watts"] = 100
    nvml.write()
    finish(job, 124)
    report = jm.report("j")
    assert "only looked busy" in the_hang(report)["evidence"]
    assert report["goodput"]["productive_seconds"] < 2


@pytest.mark.slow
def test_ranks_that_wait_for_a_dead_one_are_ended(jm):
    rank = "[ $RANK = 1 ] && sleep 1.5 && exit 5; exec sleep 99"
    launcher = f"for r in 0 1 2; do RANK=$r LOCAL_RANK=$r WORLD_SIZE=3 sh -c '{rank}' & done; wait"
    patient = ("--hang-after", "4s", "--on-hang", "kill")
    finish(start(jm, "j", "sh", "-c", launcher, flags=patient), 124)
    # The shell keeps the rank's exit status to itself.
    hang = the_hang(jm.report("j"))
    assert hang["rank"] == 1 and "was gone" in hang["evidence"]
