"""The hooks, on training loops of many shapes. One process runs them all: see loops.py."""

import json
import shutil

import pytest
from harness import ROOT, Jobmeter, ml_python
from torch_jobs import SOURCES, WITH_PACKAGE, Log

pytestmark = [pytest.mark.slow, pytest.mark.uninstrumented, pytest.mark.timeout(600)]

FIVE_STEPS = [
    "no_loader",
    "one_batch_too_many",
    "accumulation",
    "gan",
    "wgan",
    "new_optimizer",
    "closure",
    "scaler",
    "no_modules",
    "teacher",
    "validation",
    "no_checkpoints",
    "own_ranks",
]
OWN_STEPS = ["own_steps", "own_recorder"]
RESUMED = [
    "by_memory",
    "by_adam",
    "by_key",
    "by_key_and_scheduler",
    "by_scheduler",
    "by_safetensors",
    "by_folder",
]
UNKNOWN = ["unknown_file", "unknown_epochs", "unknown_pickle"]
UNCHANGED = ["numerics", "failures", "pickling_and_script", "compiled", "compiled_step"]
UNCHANGED += ["exported", "by_dynamo", "inspected"]
PAUSE = 0.03


class Loops:
    def __init__(self, jm, names, **env):
        self.jm = jm
        done = jm.execute(ml_python(), SOURCES / "loops.py", *names, env=WITH_PACKAGE | env)
        self.results = dict(json.loads(line) for line in done.stdout.splitlines())
        self.errors = done.stderr

    def log(self, name):
        assert self.results[name] != "failed", self.errors
        return Log(self.jm, name)


@pytest.fixture(scope="module")
def loops(tmp_path_factory):
    jm = Jobmeter(tmp_path_factory.mktemp("loops"))
    fixture = ROOT / "tests" / "fixtures" / "checkpoints-1"
    shutil.copytree(fixture, jm.state / "jobs" / "from_fixture")
    twice = [*RESUMED, *UNKNOWN, "pretrained", "weights_with_a_step"]
    once = [*FIVE_STEPS, *OWN_STEPS, *UNCHANGED, "inference", "rollback", "from_fixture"]
    once.append("behind_a_device")
    return Loops(jm, once + twice + twice, FIXTURE=str(fixture / "weights.pt"))


@pytest.fixture(scope="module")
def unhooked(tmp_path_factory):
    return Loops(Jobmeter(tmp_path_factory.mktemp("unhooked")), UNCHANGED, WITHOUT_HOOKS="1")


def test_no_hook_fails(loops):
    assert "jobmeter:" not in loops.errors


@pytest.mark.parametrize(
    "name", [*FIVE_STEPS, "numerics", "compiled", "compiled_step", "exported", "by_dynamo"]
)
def test_finds_the_steps(loops, name):
    log = loops.log(name)
    assert log.steps == [0, 1, 2, 3, 4] and len(log.mentions("job_end")) == 1


def test_a_step_that_the_scaler_skips_counts(loops):
    assert loops.results["scaler"] == 4


def test_what_follows_the_last_step_is_not_training(loops):
    log = loops.log("no_loader")
    trained = loops.results["no_loader"] - log.times("step_start_time")[0]
    goodput = json.loads(loops.jm("goodput", "--json", "no_loader").stdout)
    assert 0 < goodput["productive_seconds"] <= trained
    assert goodput["badput_seconds"]["other"] >= 0.3


def test_loads_block(loops):
    log = loops.log("one_batch_too_many")
    assert sum(span >= PAUSE for span in log.spans("data_loading")) >= 6
    assert all(entry["blocking"] for entry in log.mentions("data_loading"))


def test_loads_do_not_block_a_device_that_is_still_at_work(loops):
    loads = loops.log("behind_a_device").mentions("data_loading")
    assert {entry["blocking"] for entry in loads} == {False}


def test_validation_is_an_event_of_its_own(loops):
    log = loops.log("validation")
    by_loader, by_mode, at_the_end = log.spans("custom_badput_event")
    assert by_loader >= 3 * PAUSE and by_mode >= PAUSE and at_the_end >= PAUSE
    assert not log.mentions("data_loading")


@pytest.mark.parametrize("name", [name for name in FIVE_STEPS if name != "validation"])
def test_sees_no_checkpoint_or_validation_where_there_is_none(loops, name):
    log = loops.log(name)
    assert not log.mentions("checkpoint") and not log.mentions("custom")


@pytest.mark.parametrize("name", OWN_STEPS)
def test_leaves_steps_to_a_program_that_logs_them(loops, name):
    assert loops.log(name).steps == [100, 101, 102, 103, 104]


def test_leaves_saves_to_a_program_that_logs_them(loops):
    assert len(loops.log("own_steps").spans("checkpoint_save")) == 5


def test_a_program_that_does_not_train_logs_nothing(loops):
    assert loops.log("inference").entries == []


@pytest.mark.parametrize("name", RESUMED)
def test_the_step_number_continues(loops, name):
    log = loops.log(name)
    assert log.steps == [0, 1, 2, 3, 4, 5, 6, 4, 5, 6, 7]
    assert len(log.spans("checkpoint_save")) == 1 and log.spans("checkpoint_restore")
    assert not log.mentions("unknown")


@pytest.mark.parametrize("name", UNKNOWN)
def test_says_so_if_the_step_cannot_be_known(loops, name):
    log = loops.log(name)
    assert len(log.mentions("unknown")) == 1 and len(log.steps) == 11
    assert "could not know which step" in loops.jm("goodput", name).stdout


def test_pretrained_weights_are_no_resume(loops):
    log = loops.log("pretrained")
    assert log.steps == [0, 1, 0, 1, 2] and not log.mentions("unknown")


def test_weights_that_carry_a_step_go_on_from_it(loops):
    assert loops.log("weights_with_a_step").steps == [9000, 9001, 9000, 9001, 9002]


def test_a_rollback_turns_the_step_back(loops):
    assert loops.log("rollback").steps == [0, 1, 2, 3, 4, 2, 3]


def test_reads_the_first_version_of_its_notes(loops):
    assert loops.log("from_fixture").steps == [40]


@pytest.mark.parametrize("name", UNCHANGED)
def test_the_job_is_unchanged(loops, unhooked, name):
    assert unhooked.log(name).entries == []
    assert loops.results[name] == unhooked.results[name]
