"""The daemon sees jobs under `run`, and programs that count without one."""

import json
import os
import random
import shutil
import signal
import sys
import time

import pytest
from harness import BUILD, JOBMETER, ROOT, missing, wait_for
from observing import FAST, await_idle, await_value, finish, hold, proceed, sums
from processes import kill_everything


@pytest.fixture
def orders(program):
    return program("client_orders.c", client=True)


@pytest.fixture(params=["one archive", "two archives"])
def run(request, jm):
    """The start of a `run` that shares the daemon's archive, or has its own."""
    own = ["--state-dir", jm.folder / "own"] if request.param == "two archives" else []
    return [JOBMETER, "run", "-q", *own]


def named(job):
    return {"JOBMETER_JOB": job}


def profiles(jm, job):
    return list((jm.state / "jobs" / job).glob("*.profile"))


@pytest.mark.threads
def test_a_run_is_seen_while_it_goes_and_counts_once(jm, serve, orders, run):
    daemon = serve(*FAST)
    job = hold(jm, *run, "-j", "a", orders, "add=3", "wait", "children=4", "wait", "add=10")
    await_value(daemon, "a", 3)
    proceed(job)
    await_value(daemon, "a", 7)
    assert daemon.metrics()['n_total{jobid="a"}'] == 7
    wait_for(lambda: sums(daemon, "a").get("jobmeter_rss_bytes", 0) > 100_000)
    finish(job)
    await_idle(daemon, jm.runtime)
    assert "jobmeter_rss_bytes" not in sums(daemon, "a")
    assert sums(daemon, "a")["n_total"] == sums(daemon, "main")["n_total"] == 17
    report = jm.report("a")
    assert (report["counters"]["n_total"], report["job"]["state"]) == (17, "completed")
    assert len(profiles(jm, "a")) == 1
    assert json.loads(jm("trace", "a", "--metric", "n_total", "--json").stdout)


def test_counts_do_not_wait_for_the_recorder(jm, serve, orders):
    daemon = serve(*FAST)
    job = hold(jm, JOBMETER, "run", "-j", "a", orders, "add=1", "wait", "add=2", "wait")
    await_value(daemon, "a", 1)
    recorder = int(jm.execute("pgrep", "-P", job.pid, "jm-recorder").stdout)
    os.kill(recorder, signal.SIGSTOP)
    try:
        proceed(job)
        await_value(daemon, "a", 3)
    finally:
        os.kill(recorder, signal.SIGCONT)
    finish(job)


@pytest.mark.slow
def test_mpi_calls_are_those_that_run_reports(jm, serve, program, mpi):
    daemon = serve(*FAST)
    ranks = program("uneven_ranks.c", compiler=mpi.tool("mpicc"))
    jm.execute(*mpi.launch(2), JOBMETER, "run", "-j", "a", "--report", "report.json", ranks)
    await_idle(daemon, jm.runtime)

    def calls(series):
        return {key: value for key, value in series.items() if "mpi_calls_total" in key}

    reported = calls(json.loads((jm.folder / "report.json").read_text())["counters"])
    assert reported['jobmeter_mpi_calls_total{function="MPI_Finalize"}'] == 2
    assert calls(sums(daemon, "a")) == calls(sums(daemon, "main")) == reported


def test_runs_that_end_while_the_daemon_is_stopped_reach_it(jm, serve, orders, run):
    daemon = serve(*FAST)
    daemon.process.send_signal(signal.SIGSTOP)
    for amount in (1, 2, 4):
        jm.execute(*run, "-j", "short", orders, f"add={amount}")
    daemon.process.send_signal(signal.SIGCONT)
    await_idle(daemon, jm.runtime)
    assert sums(daemon, "short")["n_total"] == sums(daemon, "main")["n_total"] == 7
    assert jm.report("short")["job"]["attempts"] == 3


def test_a_dead_daemon_is_left_nothing(jm, serve, orders):
    serve(*FAST).kill()
    jm("run", orders, "add=1")
    assert list(jm.runtime.iterdir()) == []


def test_what_is_left_for_a_stopped_daemon_is_bounded_and_swept(jm, serve, orders):
    daemon = serve(*FAST)
    daemon.process.send_signal(signal.SIGSTOP)
    for i in range(999):
        (jm.runtime / f"done-1-{i:x}-{os.geteuid():x}-0").mkdir()
    for _ in range(3):
        jm("run", orders, "add=1")
    assert len(list(jm.runtime.iterdir())) == 1000
    daemon.kill()
    jm("run", orders, "add=1")
    assert len(list(jm.runtime.iterdir())) < 1000
    assert any(jm.runtime.glob("done-*/checkpoint"))


def test_a_run_that_ends_while_the_daemon_is_dead_reaches_the_next(jm, serve, orders, run):
    daemon = serve(*FAST)
    job = hold(jm, *run, "-j", "a", orders, "add=3", "wait", "add=4")
    await_value(daemon, "main", 3)
    daemon.kill()
    finish(job)
    await_idle(daemon.start(), jm.runtime)
    assert sums(daemon, "main")["n_total"] == jm.report("a")["counters"]["n_total"] == 7


def test_ranks_that_come_one_after_another_count_once(jm, serve, orders, run):
    daemon = serve(*FAST)
    step = {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "3"}
    for rank in range(3):
        jm.execute(*run, orders, "add=5", env=step | {"SLURM_PROCID": str(rank)})
        if rank == 0:
            await_idle(daemon, jm.runtime)
    await_idle(daemon, jm.runtime)
    assert sums(daemon, "main")["n_total"] == jm.report("7")["counters"]["n_total"] == 15


@pytest.mark.slow
def test_a_run_that_is_killed_whole_counts_once_also_when_recovered(jm, serve, orders, run):
    daemon = serve(*FAST)
    job = hold(jm, *run, "-j", "a", orders, "add=3", "wait")
    await_value(daemon, "a", 3)
    kill_everything(job)
    wait_for(lambda: daemon.get("/api/v1/jobs/a").json()["job"]["state"] == "killed")
    jm.execute(*run, "true")
    await_idle(daemon, jm.runtime)
    assert sums(daemon, "main")["n_total"] == jm.report("a")["counters"]["n_total"] == 3


def test_events_reach_the_daemons_own_archive_once(jm, serve, program):
    daemon, own, gate = serve(*FAST), jm.folder / "own", jm.folder / "gate"
    events = [program("events.c", client=True), "steps=50", f"await={gate}", "steps=40000"]
    job = hold(jm, JOBMETER, "run", "-q", "--state-dir", own, "-j", "a", *events)

    def log(state):
        return "".join(path.read_text() for path in state.glob("jobs/a/*.events"))

    wait_for(lambda: log(jm.state).count("\n") > 50)
    daemon.kill()
    gate.touch()
    finish(job)
    await_idle(daemon.start(), jm.runtime)
    assert log(jm.state).splitlines() == log(own).splitlines()
    assert jm.report("a")["goodput"]["max_productive_step"] >= 40048


@pytest.mark.threads
def test_a_program_without_run_is_a_job(jm, serve, orders):
    daemon = serve(*FAST)
    command = [orders, "--token=hunter2", "add=3", "set=8", "observe=2", "wait", "set=4", "kill"]
    job = hold(jm, *command, env=named("a"))
    await_value(daemon, "a", 3)
    wait_for(lambda: "command" in daemon.get("/api/v1/jobs/a").json()["job"])
    assert daemon.get("/api/v1/jobs/a").json()["job"]["state"] == "running"
    job.communicate("\n")
    await_idle(daemon, jm.runtime)
    report = jm.report("a")
    assert report["counters"]["n_total"] == 3
    assert report["gauges"]["level"] == {"last": 4, "min": 4, "max": 8, "avg": 6}
    assert "--token=***" in report["job"]["command"]
    assert "exit_code" not in report["job"]
    assert (sums(daemon, "main")["size_count"], sums(daemon, "main")["size_sum"]) == (1, 2)
    assert not any(b"hunter2" in p.read_bytes() for p in jm.state.rglob("*") if p.is_file())


@pytest.mark.parametrize(
    ("env", "job"),
    [
        ({"SLURM_JOB_ID": "4711"}, "4711"),
        ({"LSB_JOBID": "12", "LSB_JOBINDEX": "3"}, "12[3]"),
        ({"SLURM_JOB_ID": "4711", "JOBMETER_JOB": "../mine"}, "../mine"),
        ({}, f"unnamed-{os.geteuid()}"),
    ],
)
def test_a_program_that_ended_before_the_daemon_began(jm, serve, orders, env, job):
    jm.runtime.mkdir()
    jm.execute(orders, "add=2", "children=3", env=env)
    await_idle(serve(*FAST), jm.runtime)
    assert jm.report(job)["counters"]["n_total"] == 5


TRAINING = """
import jobmeter, os, sys
for step in range(3):
    with jobmeter.step(step):
        jobmeter.counter("n_total").add(1)
        input()
if sys.argv[1] == "killed":
    os.kill(os.getpid(), 9)
"""


def train(jm, daemon, *prefix, end="completed"):
    if not (BUILD / "python/jobmeter/_client.abi3.so").exists():
        missing("Python.h")
    env = named("a") | {"PYTHONPATH": BUILD / "python"}
    job = hold(jm, *prefix, sys.executable, "-c", TRAINING, end, env=env)
    for count in (1, 2, 3):
        await_value(daemon, "a", count)
        proceed(job)
    job.communicate()
    await_idle(daemon, jm.runtime)


@pytest.mark.uninstrumented
@pytest.mark.parametrize("end", ["completed", "killed"])
def test_python_without_run_keeps_the_goodput_and_end_that_it_logged(jm, serve, end):
    daemon = serve(*FAST)
    train(jm, daemon, end=end)
    report = jm.report("a")
    assert daemon.get("/api/v1/jobs").json()["jobs"][0]["state"] == report["job"]["state"] == end
    for profile in profiles(jm, "a"):
        profile.unlink()
    assert report["goodput"] == jm.report("a")["goodput"]


@pytest.mark.uninstrumented
def test_the_daemon_knows_its_archive_in_another_spelling(jm, serve):
    train(jm, serve(*FAST), JOBMETER, "run", "--state-dir", ".//state/./")
    lines = next((jm.state / "jobs" / "a").glob("*.events")).read_text().splitlines()
    assert len(lines) == len(set(lines)) > 3


def test_an_id_used_again_adds_up_in_one_file(jm, serve, orders):
    daemon = serve(*FAST)
    for done in range(1, 5):
        jm.execute(orders, "children=100", env=named("a"))
        await_idle(daemon, jm.runtime)
        assert sums(daemon, "a")["n_total"] == sums(daemon, "main")["n_total"] == 100 * done
        if done == 2:
            daemon.stop()
            daemon.start()
    assert len(profiles(jm, "a")) == 1


def test_a_program_that_comes_back_after_many_runs_counts_once(jm, serve, orders):
    daemon = serve(*FAST)
    jm.execute(orders, "add=100", env=named("a"))
    await_idle(daemon, jm.runtime)
    for _ in range(40):
        jm("run", "-q", "-j", "a", orders, "add=1")
    await_idle(daemon, jm.runtime)
    jm.execute(orders, "add=100", env=named("a"))
    await_idle(daemon, jm.runtime)
    assert sums(daemon, "a")["n_total"] == sums(daemon, "main")["n_total"] == 240


def test_ended_children_of_a_job_that_goes_on_are_cleared_away(jm, serve, orders):
    daemon = serve(*FAST)
    job = hold(jm, orders, "add=1", "children=200", "wait", env=named("a"))
    await_value(daemon, "a", 201)
    wait_for(lambda: len(list(jm.runtime.iterdir())) == 1)
    daemon.kill()
    await_value(daemon.start(), "a", 201)
    finish(job)


def test_counts_outlast_the_runtime_folder(jm, serve, orders):
    daemon = serve(*FAST)
    job = hold(jm, orders, "add=5", "wait", env=named("a"))
    await_value(daemon, "a", 5)
    daemon.stop()
    finish(job)
    shutil.rmtree(jm.runtime)
    daemon.start()
    jm.execute(orders, "add=1", env=named("a"))
    await_idle(daemon, jm.runtime)
    assert sums(daemon, "main")["n_total"] == jm.report("a")["counters"]["n_total"] == 6


def test_segments_stay_until_the_archive_has_them(jm, serve, orders):
    daemon = serve(*FAST)
    (jm.state / "jobs").mkdir(exist_ok=True)
    (jm.state / "jobs/a").touch()
    jm.execute(orders, "add=5", env=named("a"))
    wait_for(lambda: "the archive is behind" in daemon.log)
    assert len(list(jm.runtime.iterdir())) == 1
    (jm.state / "jobs/a").unlink()
    await_idle(daemon, jm.runtime)
    assert jm.report("a")["counters"]["n_total"] == 5


@pytest.mark.slow
def test_nothing_counts_twice_wherever_the_daemon_is_killed(jm, serve, orders, run):
    daemon, chance, rounds = serve("--period", "0.01"), random.Random(4), 20
    steady = hold(jm, orders, *["add=1", "children=2", "wait"] * rounds, env=named("loose"))
    ran = hold(jm, *run, "-j", "ran", orders, *["add=1", "children=2", "wait"] * rounds)
    await_value(daemon, "ran", 3)
    shown = 0
    for _ in range(rounds):
        jm.execute(orders, "children=5", env=named("bursts"))
        jm.execute(*run, "-j", "short", orders, "add=7")
        proceed(steady)
        proceed(ran)
        time.sleep(chance.uniform(0, 0.04))
        shown = max(shown, sums(daemon, "main")["n_total"])
        daemon.kill()
        daemon.start()
        assert sums(daemon, "main").get("n_total", 0) >= shown
    finish(steady)
    finish(ran)
    await_idle(daemon, jm.runtime)
    each = {"loose": 3, "ran": 3, "bursts": 5, "short": 7}
    assert {job: jm.report(job)["counters"]["n_total"] / rounds for job in each} == each
    assert sums(daemon, "main")["n_total"] == rounds * sum(each.values())


def plant_record(jm, change=lambda record: record):
    folder = jm.state / "nodes/n01"
    folder.mkdir(parents=True)
    record = (ROOT / "tests/fixtures/observed-1/observed").read_bytes()
    (folder / "observed").write_bytes(change(record))


def test_a_record_of_version_1_is_continued(jm, serve, orders):
    plant_record(jm)
    daemon = serve(*FAST, "--name", "n01")
    await_idle(daemon, jm.runtime)
    assert sums(daemon, "main")["n_total"] == 12
    assert jm.report("going")["counters"]["n_total"] == 5


def test_a_record_that_is_cut_short_keeps_its_sum(jm, serve):
    plant_record(jm, lambda record: record[:-40])
    daemon = serve(*FAST, "--name", "n01")
    assert "is damaged" in daemon.log
    assert sums(daemon, "main")["n_total"] == 12


def test_a_newer_record_is_named_and_left_alone(jm):
    plant_record(jm, lambda record: record.replace(b"observed 1", b"observed 2", 1))
    done = jm("serve", "--listen", "127.0.0.1:0", "--name", "n01", status=1, timeout=30)
    assert "nodes/n01/observed has format 2" in done.stderr
