"""Events from real processes reach the archive once, whatever happens to them or to the folders."""

import json
import os
import signal
import time
from itertools import pairwise

import processes
import pytest
from harness import JOBMETER, ROOT, need, wait_for
from test_slurm import bed, slurm  # noqa: F401

# ruff: noqa: F811
KILLED = -signal.SIGKILL


@pytest.fixture
def app(program):
    return program("events.c", client=True)


@pytest.fixture(params=["under run", "by itself"])
def around(request):
    return [JOBMETER, "run", "-q", "--"] if request.param == "under run" else []


def logs(state):
    return sorted(state.glob("jobs/*/*.events"))


def entries(state):
    texts = [path.read_bytes().rpartition(b"\n")[0] for path in logs(state)]
    return [json.loads(line) for text in texts for line in text.splitlines()[1:]]


def values(state, key):
    return [entry[key] for entry in entries(state) if key in entry]


def steps(state):
    return values(state, "step_count")


def goodput(jm, job):
    result = json.loads(jm("goodput", "--json", "--", job).stdout)
    booked = result["productive_seconds"] + sum(result["badput_seconds"].values())
    assert booked == pytest.approx(result["elapsed_seconds"], abs=0.01)
    return result


def redone(result):
    """For each attempt, how many of the steps that it started were started again."""
    attempts = result["attempts"]
    counts = [a["last_step"] + 1 - b["first_step"] for a, b in pairwise(attempts)] + [0]
    # The step that it died in counts as done only if it ran its length, which is up to timing.
    assert all(a["redone_steps"] in (n, n - 1) for a, n in zip(attempts, counts, strict=True))
    return counts


def test_the_entries_of_a_process(jm, app, around):
    before = time.time()
    words = ["sleep=200000", "say", "phase=1", "total=9", "steps=2", 'custom=a"\n\udcff', "phase=7"]
    said = float(jm.execute(*around, app, *words).stdout)
    assert [next(iter(entry)) for entry in entries(jm.state)] == [
        "process_start_time",
        "tpu_init_start_time",
        "tpu_init_end_time",
        "total_steps",
        "step_count",
        "step_count",
        "custom_badput_event_start_time",
        "custom_badput_event_end_time",
        "process_end_time",
    ]
    assert before <= values(jm.state, "process_start_time")[0] <= said - 0.18
    assert said <= values(jm.state, "step_start_time")[0] <= time.time()
    assert values(jm.state, "custom_badput_event_type") == ['a"\n\ufffd'] * 2
    assert logs(jm.state)[0].read_bytes().endswith(b"}\n")
    assert not list(jm.runtime.glob("*"))


def test_fortran(jm, program):
    sources = ["-c", ROOT / "include/jobmeter.f90", "-std=f2008", "-Wall", "-Werror"]
    jm.execute(need("gfortran"), *sources)
    flags = [f"-I{jm.folder}", jm.folder / "jobmeter.o"]
    jm.execute(program("events_fortran.f90", *flags, compiler="gfortran", client=True))
    assert steps(jm.state) == [1, 5_000_000_000]
    assert values(jm.state, "total_steps") == [10]
    assert values(jm.state, "blocking") == [False]
    assert values(jm.state, "custom_badput_event_type") == ["eval"] * 2


def test_a_job_with_no_events_gets_no_file(jm, app, around):
    jm.execute(*around, app)
    assert not logs(jm.state)


def test_a_failure_is_no_job_end(jm, app, around):
    jm.execute(*around, app, "steps=1", "exit=3", status=3)
    assert values(jm.state, "failed") == [True]


@pytest.mark.threads
def test_kill_and_resume_books_the_lost_steps(jm, app, around):
    env = {"JOBMETER_JOB": "train"}
    jm.execute(*around, app, "pace=100", "steps=212", "kill", status=KILLED, env=env)
    jm.execute(*around, app, "pace=100", "from=200", "steps=50", "kill", status=KILLED, env=env)
    jm.execute(*around, app, "pace=100", "from=245", "steps=10", env=env)
    result = goodput(jm, "train")
    assert redone(result) == [12, 5, 0]
    assert (result["disruptions"], result["max_productive_step"]) == (2, 254)


def test_an_attempt_ends_when_run_saw_it_die(jm, app):
    jm("run", "-j", "x", app, "steps=3", "sleep=300000", "kill", status=KILLED)
    jm("run", "-j", "x", app, "from=2", "steps=3")
    ends = [attempt["end_time"] for attempt in goodput(jm, "x")["attempts"]]
    assert ends == pytest.approx([a["end_time"] for a in jm.report("x")["attempts"]], abs=0.002)


@pytest.mark.threads
def test_threads_and_forks(jm, app, around):
    jm.execute(*around, app, "steps=1", "threads=20000")
    assert sorted(steps(jm.state)) == [0, *range(80000)]
    times = values(jm.state, "step_start_time")
    assert times == sorted(times)
    assert values(jm.state, "blocking") == [False] * 10
    for key in ("process_start_time", "process_end_time"):
        assert len(values(jm.state, key)) == 1
    assert len(list(jm.state.glob("jobs/*"))) == 1


@pytest.mark.parametrize(("ranks", "count"), [("", 1), ("all", 3), ("1-2", 2), ("0,2,7", 2)])
def test_which_ranks_log_into_the_nodes_one_file(jm, app, mpi, ranks, count):
    command = [*mpi.launch(3), JOBMETER, "run", app, "steps=100"]
    jm.execute(*command, env={"JOBMETER_LOG_RANKS": ranks})
    assert sorted(steps(jm.state)) == sorted([*range(100)] * count)
    assert len(logs(jm.state)) == 1


def test_a_cleared_environment(jm, app):
    jm("run", app, "clearenv", "steps=3")
    assert steps(jm.state) == [0, 1, 2]


def test_a_job_that_takes_every_descriptor(jm, app, around):
    jm.execute(*around, app, "steps=5", "descriptors=own", "steps=50000")
    assert steps(jm.state) == [*range(50005)]
    assert (jm.folder / "own").read_bytes() == b""


def test_a_network_file_system_is_written_to_and_not_mapped(jm, app, mounts):
    mounts.fuse(jm.state)
    words = ["steps=5", "descriptors=own", "steps=5", "kill"]
    mounts.execute(app, *words, status=KILLED)
    backing = jm.state.with_suffix(".backing")
    assert steps(backing) == [*range(10)]
    assert b"\0" not in logs(backing)[0].read_bytes()
    assert (jm.folder / "own").read_bytes() == b""


@pytest.mark.parametrize(("limit", "kept"), [(0, 0), (70, 0), (10000, 1000)])
def test_a_limit_on_file_sizes(jm, app, around, limit, kept):
    jm.execute(*around, app, f"limit={limit}", "steps=1000")
    assert sorted(steps(jm.state)) == [*range(kept)]


def test_a_disk_that_fills_up(jm, app, mounts):
    mounts.full(jm.state)
    mounts.execute(app, "steps=10")
    mounts.execute("rm", jm.state / "fill")
    mounts.execute(app, "steps=100000", env={"JOBMETER_JOB": "x"})
    result = json.loads(mounts.execute(JOBMETER, "goodput", "--json", "x").stdout)
    assert 100 < result["max_productive_step"] < 2000
    assert result["damaged_lines"] == 0


def test_a_runtime_folder_that_fills_up_is_a_gap(jm, app, mounts):
    jm.runtime.mkdir()
    mounts.execute("mount", "-t", "tmpfs", "-o", "size=1m", "small", jm.runtime)
    assert mounts.run(app, "steps=100000").returncode == 0
    assert "no room for them" in json.dumps(jm.report()["unchecked"])


@pytest.mark.threads
def test_a_running_job_is_copied_and_its_spool_removed(jm, app):
    words = ["total=900000", "steps=100000", "await=go"]
    run = jm.spawn(JOBMETER, "run", "-j", "x", app, *words)
    wait_for(lambda: len(steps(jm.state)) == 100000)
    wait_for(lambda: len(list(jm.runtime.glob("*/*.spool"))) == 1)
    asked = time.time()
    result = goodput(jm, "x")
    (jm.folder / "go").touch()
    run.communicate()
    assert result["progress"]["step"] == 99999
    assert result["end_time"] >= asked - 0.001


@pytest.mark.threads
def test_killed_recorders_repeat_nothing(jm, app):
    run = jm.spawn(JOBMETER, "run", app, "pace=50", "steps=20000", "await=go", "steps=10")
    killed = []
    for _ in range(2):
        size = sum(path.stat().st_size for path in logs(jm.state))
        wait_for(lambda: processes.recorder_of(run.pid) not in [None, *killed])
        wait_for(lambda: size or logs(jm.state))  # noqa: B023
        killed.append(processes.recorder_of(run.pid))
        os.kill(killed[-1], signal.SIGKILL)
    (jm.folder / "go").touch()
    run.communicate()
    assert steps(jm.state) == [*range(20010)]


@pytest.mark.threads
def test_the_next_run_recovers_the_events_of_one_killed_whole(jm, app):
    words = ["steps=100", "await=go", "steps=112", "say", "await=never"]
    run = jm.spawn(JOBMETER, "run", "-j", "x", app, *words)
    wait_for(lambda: len(steps(jm.state)) == 100)
    (jm.folder / "go").touch()
    run.stdout.readline()
    processes.kill_everything(run)
    jm("run", "-j", "x", app, "from=200", "steps=20")
    assert sorted(steps(jm.state)) == sorted([*range(212), *range(200, 220)])
    assert redone(goodput(jm, "x")) == [12, 0]
    assert not list(jm.runtime.glob("*"))


def test_a_process_that_outlives_its_run_turns_to_the_archive(jm, app):
    script = f"{app} steps=1 say await=go sleep=1100000 steps=2 >said 2>&1 & "
    jm("run", "-j", "x", "sh", "-c", script + "until test -s said; do sleep 0.01; done")
    (jm.folder / "go").touch()
    wait_for(lambda: values(jm.state, "process_end_time"))
    assert sorted(steps(jm.state)) == [0, 1, 2]
    assert [path.name for path in jm.state.glob("jobs/*")] == ["x"]


@pytest.mark.slow
@pytest.mark.threads
def test_a_hung_archive_holds_up_no_step_and_loses_none(jm, app, mounts):
    server = mounts.fuse(jm.state)
    backing = jm.state.with_suffix(".backing")
    words = ["steps=100", "await=go", "steps=50000", "say"]
    run = jm.spawn(*mounts.enter, JOBMETER, "run", app, *words)
    wait_for(lambda: steps(backing))
    server.send_signal(signal.SIGSTOP)
    (jm.folder / "go").touch()
    assert "does not answer" in run.communicate()[1]
    assert run.returncode == 0
    server.send_signal(signal.SIGCONT)
    wait_for(lambda: mounts.run("true") and not list(jm.runtime.glob("*")))
    assert steps(backing) == [*range(50100)]


def test_events_wait_for_a_full_archive(jm, app, mounts):
    jm.state.mkdir()
    mounts.execute("mount", "-t", "tmpfs", "-o", "size=200k", "small", jm.state)
    assert "No space left" in mounts.run(app, "steps=20000").stderr
    mounts.execute("mount", "-o", "remount,size=20m", jm.state)
    wait_for(lambda: mounts.run("true") and not list(jm.runtime.glob("*")))
    mounts.execute("cp", "-r", jm.state, "copy")
    assert steps(jm.folder / "copy") == [*range(20000)]


def test_a_job_outside_run_is_listed_and_kept_while_it_writes(jm, app):
    job = jm.spawn(app, "steps=3", "say", "await=never", env={"JOBMETER_JOB": "by hand"})
    job.stdout.readline()
    assert [job["id"] for job in json.loads(jm("jobs", "--json").stdout)["jobs"]] == ["by hand"]
    assert "damaged:" not in jm("report", "--full").stdout
    assert "1 still running" in jm("prune", "--older-than", "0s").stdout
    asked = time.time()
    assert goodput(jm, "by hand")["end_time"] >= asked - 0.001
    job.kill()
    job.communicate()
    assert goodput(jm, "by hand")["end_time"] <= asked
    assert "Removed 1 of 1" in jm("prune", "--older-than", "0s").stdout


def test_torchruns_restarts_are_one_job_and_its_next_start_another(jm, app):
    del jm.env["JOBMETER_RUNTIME_DIR"]
    env = {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "1", "LOCAL_WORLD_SIZE": "1"}
    env |= {"MASTER_ADDR": "localhost", "MASTER_PORT": "29500", "TORCHELASTIC_RUN_ID": "none"}
    for start, restart in [("a", 0), ("a", 1), ("b", 0)]:
        env["TORCHELASTIC_RESTART_COUNT"] = str(restart)
        env["TORCHELASTIC_ERROR_FILE"] = f"/{start}/attempt_{restart}/0/error.json"
        jm.execute(app, "steps=1", env=env)
    assert sorted(len(list(job.iterdir())) for job in jm.state.glob("jobs/*")) == [1, 2]


def test_three_submissions_on_three_nodes_are_one_ledger(jm, app):
    for number, words in enumerate([["steps=20", "kill"], ["from=15", "steps=9", "kill"], []]):
        env = {"SLURM_JOB_ID": str(100 + number), "JOBMETER_NODE": f"n{number}"}
        words = ["pace=1000", *(words or ["from=20", "steps=5"])]
        jm("run", "-j", "x", app, *words, env=env, status=None)
    result, report = goodput(jm, "x"), jm.report("x")
    assert redone(result) == [5, 4, 0]
    assert result["elapsed_seconds"] == pytest.approx(report["resources"]["wall_seconds"], abs=0.01)
    recovery = result["badput_seconds"]["infrastructure_recovery"]
    assert recovery == pytest.approx(report["time"]["down"], abs=0.01)


@pytest.mark.slow
@pytest.mark.uninstrumented
def test_a_real_requeue(jm, app, slurm):
    script = f"""
        if [ -z "$SLURM_RESTART_COUNT" ]; then words="steps=212 say await=never"
        else words="from=200 steps=20"; fi
        srun jobmeter run -- {app} pace=1000 $words"""
    job = slurm.submit(script, "-N2", "-n2", "--requeue")
    wait_for(lambda: len(steps(jm.state)) == 212, seconds=60)
    slurm.call("scontrol", "requeue", job)
    wait_for(lambda: "PD" in slurm.call("squeue", "-hj", job, "-o", "%t"), seconds=60)
    slurm.release(job)
    slurm.finish(job)
    result = goodput(jm, job)
    assert (redone(result), result["disruptions"]) == ([12, 0], 1)
    wall_seconds = jm.report(job)["resources"]["wall_seconds"]
    assert result["elapsed_seconds"] == pytest.approx(wall_seconds, abs=0.01)


@pytest.mark.slow
@pytest.mark.alone
def test_a_job_killed_whole_has_all_but_its_last_seconds(jm, app):
    words = ["steps=1", "await=go", "steps=211", "say", "await=never"]
    run = jm.spawn(JOBMETER, "run", "-j", "x", app, *words)
    wait_for(lambda: steps(jm.state))
    (jm.folder / "go").touch()
    run.stdout.readline()
    time.sleep(3)
    processes.kill_everything(run)
    assert steps(jm.state) == [*range(212)]
    assert goodput(jm, "x")["progress"]["step"] == 211
