"""`run --steps-from` follows a log that the job writes for its own reasons."""

import json
import os
import signal
import sys

import processes
import pytest
from harness import JOBMETER, ml_python, wait_for
from test_events import goodput, redone, steps, values

PATTERN = ["--pattern", r"step (?P<step>\d+)"]


def writer(code):
    """A job in which log(range) writes Google's entries, as lines of `form`."""
    prelude = """
import json, os, time
def log(numbers, mode="a", path="log", encoding="utf-8", shift=0, name="model", form=None):
    with open(path, mode, encoding=encoding) as file:
        for n in numbers:
            entry = {"job_name": name, "step_count": n, "step_start_time": time.time() + shift}
            print(form.format(n) if form else json.dumps(entry), file=file, flush=True)
            time.sleep(0.002)
def await_file(path):
    while not os.path.exists(path):
        time.sleep(0.01)
"""
    return [sys.executable, "-c", prelude + code]


def follow(jm, code, *flags, job="x", **options):
    return jm("run", "-q", "-j", job, "--steps-from", "log", *flags, *writer(code), **options)


def start(jm, code, *flags):
    return jm.spawn(JOBMETER, "run", "-q", "-j", "x", "--steps-from", "log", *flags, *writer(code))


@pytest.mark.threads
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("mode", ["a", "w"])
def test_what_an_earlier_attempt_wrote_is_not_counted_again(jm, mode, encoding):
    follow(jm, f"log(range(12), encoding='{encoding}'); os._exit(1)", status=1)
    assert not follow(jm, f"log(range(8, 30), '{mode}', encoding='{encoding}')").stderr
    assert sorted(steps(jm.state)) == sorted([*range(12), *range(8, 30)])
    assert redone(goodput(jm, "x")) == [4, 0]


@pytest.mark.parametrize(
    "change",
    [
        "log(range(5, 9), 'w')",
        "os.rename('log', 'old'); log(range(5, 9))",
        "os.system('cp log new'); log(range(5, 9), path='new'); os.rename('new', 'log')",
    ],
)
def test_a_log_that_is_cut_rotated_or_rewritten(jm, change):
    run = start(jm, f"log(range(5)); await_file('go'); {change}")
    wait_for(lambda: len(steps(jm.state)) == 5)
    (jm.folder / "go").touch()
    run.communicate()
    assert steps(jm.state) == [*range(9)]


def test_a_recorder_that_is_replaced_carries_on(jm):
    run = start(jm, "log(range(5)); await_file('go'); log(range(5, 9))")
    wait_for(lambda: len(steps(jm.state)) == 5)
    os.kill(processes.recorder_of(run.pid), signal.SIGKILL)
    (jm.folder / "go").touch()
    run.communicate()
    assert steps(jm.state) == [*range(9)]


@pytest.mark.parametrize("shift", [-8 * 3600, 5.5 * 3600, -1e8 - 400])
def test_dates_from_another_zone_or_clock_land_in_the_attempt(jm, shift):
    follow(jm, f"log(range(5), shift={shift})")
    job, times = jm.report("x")["job"], values(jm.state, "step_start_time")
    assert len(times) == 5
    assert all(job["start_time"] - 1 < time < job["end_time"] + 1 for time in times)


def test_a_text_log_is_timed_by_its_arrival_and_says_what_it_cannot_show(jm):
    code = "for n in range(1, 9): log([n], form='step {} loss 2'); print(time.time()); "
    written = follow(jm, code + "time.sleep(0.15)", *PATTERN).stdout.split()
    result = goodput(jm, "x")
    mean = (float(written[-1]) - float(written[0])) / 7
    assert result["ideal_step_seconds"] == pytest.approx(mean, rel=0.5)
    assert result["progress"]["step"] in (8, 9)
    assert "checkpoint_save" in result["unknown"]


def test_only_rank_0_follows(jm, mpi):
    job = writer("if os.getenv('PMI_RANK', os.getenv('PMIX_RANK')) == '0': log(range(5))")
    jm.execute(*mpi.launch(3), JOBMETER, "run", "--steps-from", "log", *job)
    assert steps(jm.state) == [*range(5)]


@pytest.mark.parametrize(
    ("code", "why"),
    [
        ("pass", "No such file"),
        ("open('log', 'w')", "nothing new"),
        ("log(range(3), form='hello')", "tried"),
        ("os.mkdir('log')", "no TensorBoard event files"),
        ("os.mkfifo('log')", "not a plain file"),
    ],
)
def test_no_steps_is_one_warning_that_says_why(jm, code, why):
    (warning,) = follow(jm, code).stderr.splitlines()
    assert warning.startswith("jobmeter: warning: --steps-from") and why in warning


@pytest.mark.parametrize("flags", [PATTERN, ["--steps-from", "log", "--pattern", "("]])
def test_wrong_use_starts_no_job(jm, flags):
    assert "pattern" in jm("run", *flags, "touch", "ran", status=2).stderr
    assert not (jm.folder / "ran").exists()


def test_a_job_name_joins_jobs_until_they_are_pruned(jm):
    follow(jm, "log(range(12)); os._exit(1)", job="101", status=1)
    follow(jm, "log(range(50), name='other')", job="102")
    follow(jm, "log(range(10, 20))", job="103")
    for name in ("101", "103", "model"):
        assert redone(goodput(jm, name)) == [2, 0]
    assert redone(goodput(jm, "other")) == [0]
    jm("prune", "--older-than", "0s")
    assert not list(jm.state.glob("*/*"))


@pytest.mark.slow
@pytest.mark.uninstrumented
def test_a_tensorboard_folder_across_a_restart(jm):
    script = """
import sys, time
from tensorboard.summary import Writer
folder, first, last = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
train, evaluation = Writer(f"log/{folder}"), Writer("log/eval")
for step in range(first, last + 1):
    time.sleep(0.01)
    train.add_scalar("loss", 1.0, step)
    evaluation.add_scalar("loss", 1.0, step // 5 * 5)
train.close(), evaluation.close()
sys.exit(first == 1)
"""
    run = ["run", "-j", "x", "--steps-from", "log", ml_python(), "-c", script]
    jm(*run, "version_0", 1, 12, status=1)
    jm(*run, "version_1", 9, 20)
    result = json.loads(jm("goodput", "--json", "x").stdout)
    assert (result["disruptions"], result["log_format"]) == (1, "TensorBoard")
    assert result["max_productive_step"] == 20
    assert [(it["first_step"], it["last_step"]) for it in result["attempts"]] == [(1, 12), (9, 20)]
    # The last counts only if it ran its length, which is up to timing.
    assert result["attempts"][0]["redone_steps"] in (3, 4)
