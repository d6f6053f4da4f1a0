"""`run -e torch` and the callbacks, on real jobs that are killed and resumed."""

import json
import signal

import pytest
from harness import JOBMETER, ROOT, Jobmeter, ml_python
from torch_jobs import QUIET, SOURCES, WITH_PACKAGE, Log, seconds

pytestmark = [pytest.mark.slow, pytest.mark.uninstrumented, pytest.mark.timeout(600)]

FLAGS = ("-j", "a job", "-e", "torch")
FOLDER = "a%20job"


def torchrun(*options):
    where = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    return [ml_python(), "-m", "torch.distributed.run", "--nproc-per-node=2", *where, *options]


def check_goodput(goodput, last_step):
    badput = goodput["badput_seconds"]
    assert goodput["disruptions"] == 1 and goodput["max_productive_step"] == last_step
    for bucket in ("wasted_progress", "checkpoint_save", "checkpoint_restore"):
        assert badput[bucket] > 0
    total = goodput["productive_seconds"] + sum(badput.values())
    assert total == pytest.approx(goodput["elapsed_seconds"], abs=0.01)


def test_the_example(jm):
    train = [ml_python(), ROOT / "examples" / "train.py", "--steps=31", "--save-every=10"]
    train.append("--width=16")
    plain = jm.execute(*train, "--checkpoint=plain.pt", env=QUIET).stdout.splitlines()
    first = jm.measure(*train, "--crash-at=23", flags=FLAGS, env=QUIET, status=-signal.SIGKILL)
    report = jm.measure(*train, flags=FLAGS, env=QUIET)

    assert first["_stdout"].splitlines() == plain[:3]
    assert report["_stdout"].splitlines() == plain[2:]
    assert Log(jm, FOLDER).steps == [*range(24), *range(20, 31)]
    check_goodput(report["goodput"], 30)
    assert report["goodput"]["badput_seconds"]["data_loading_sync"] > 0
    assert report["goodput"]["badput_seconds"]["training_prep"] > 0
    assert seconds(report, "compute") > 0 and seconds(report, "data") > 0
    assert seconds(report, "wait") == 0


def own_steps(jm, rank):
    return [json.loads(line) for line in (jm.folder / f"steps.{rank}").open()]


def check_ranks(jm):
    report = jm.report("a job")
    assert Log(jm, FOLDER).steps == [*range(7), *range(4, 10)]
    check_goodput(report["goodput"], 9)
    slept = sum(step["slept"] for step in own_steps(jm, 1))
    blocked = sum(step["blocked"] for step in own_steps(jm, 0))
    assert seconds(report, "compute", 1) >= slept
    assert 0.5 * blocked < seconds(report, "wait", 0) <= blocked
    assert seconds(report, "compute", 1) > seconds(report, "compute", 0)
    assert seconds(report, "wait", 1) < seconds(report, "wait", 0)


def test_around_torchrun_with_its_own_restart(jm, tmp_path_factory):
    command = torchrun("--max-restarts=1", SOURCES / "ranks.py", "ddp")
    jm("run", *FLAGS, "--", *command, env=QUIET)
    check_ranks(jm)

    plain = Jobmeter(tmp_path_factory.mktemp("plain"))
    plain.execute(*command, env=QUIET)
    for rank in (0, 1):
        ours, theirs = ([step["loss"] for step in own_steps(each, rank)] for each in (jm, plain))
        assert ours == theirs and len(ours) == 12


def test_inside_torchrun_with_its_own_restart(jm):
    ranks = [JOBMETER, "run", *FLAGS, "--", ml_python(), SOURCES / "ranks.py", "zero"]
    jm.execute(*torchrun("--max-restarts=1", "--no-python", *ranks), env=QUIET)
    check_ranks(jm)


def test_around_torchrun_and_submitted_again(jm):
    for status in (1, 0):
        jm("run", *FLAGS, "--", *torchrun(SOURCES / "ranks.py", "manual"), env=QUIET, status=status)
    check_ranks(jm)


def check_trainer(jm, done):
    assert "time is not measured" not in done.stderr
    log = Log(jm, FOLDER)
    assert log.steps == [*range(7), *range(4, 8)]
    assert len(log.spans("checkpoint_save")) == 2
    assert len(log.spans("custom_badput_event")) == 2
    assert min(log.times("checkpoint_restore_start_time")) > log.times("step_start_time")[6]
    assert {entry["total_steps"] for entry in log.mentions("total_steps")} == {8}
    check_goodput(json.loads(jm("goodput", "--json", "a job").stdout), 7)
    return done.stdout.splitlines()[-1]


@pytest.mark.parametrize(
    "by_hand, by_run", [("huggingface", "huggingface"), ("pytorch_lightning", "lightning")]
)
def test_a_trainer_with_its_callback_and_under_run(jm, tmp_path_factory, by_hand, by_run):
    train = [ml_python(), SOURCES / "trainers.py"]
    alone = Jobmeter(tmp_path_factory.mktemp("alone"))
    done = alone.execute(*train, by_hand, "callback", env=WITH_PACKAGE | {"JOBMETER_JOB": "a job"})
    weights = check_trainer(alone, done)

    done = jm("run", *FLAGS, "--", *train, by_run, env=QUIET)
    assert check_trainer(jm, done) == weights and weights.startswith("weights")
    assert Log(jm, FOLDER).spans("data_loading")
    assert seconds(jm.report("a job"), "compute") > 0
