"""The parts of the PyTorch hooks that need no PyTorch: timing on CUDA, and notes of checkpoints."""

import os
import sys

import pytest
from torch_jobs import SOURCES, WITH_PACKAGE, seconds


def meter(jm, case):
    report = jm.measure(sys.executable, SOURCES / "cuda_stand_in.py", case, env=WITH_PACKAGE)
    kinds = ("data", "compute", "wait", "untimed")
    return int(report["_stdout"]), *(seconds(report, kind) for kind in kinds)


def test_times_come_from_the_device_and_events_are_used_again(jm):
    events, *times = meter(jm, "steady")
    assert times == [100, 400, 200, None] and events <= 25


def test_steps_that_the_device_has_not_finished_are_left_out(jm):
    assert meter(jm, "unfinished")[1:] == (98, 392, 196, None)


def test_an_unmeasured_wait_is_absent(jm):
    assert meter(jm, "unknown_wait")[1:] == (100, 600, None, None)


def test_no_event_is_touched_during_a_graph_capture(jm):
    _, data, compute, wait, untimed = meter(jm, "capture")
    assert (data, compute, wait) == (98, 392, 196) and untimed > 0


def test_the_pool_of_events_is_bounded(jm):
    events, data, compute, wait, untimed = meter(jm, "stalled")
    assert events == 4096 and data == 4096 // 5
    assert (compute, wait) == (4 * data, 2 * data) and untimed > 0


def with_memory(jm, code, job="job", **options):
    code = f"from jobmeter.torch._memory import Memory; memory = Memory(); {code}"
    env = WITH_PACKAGE | {"JOBMETER_JOB": job}
    return jm("run", "-q", "--", sys.executable, "-c", code, env=env, **options)


@pytest.mark.parametrize("job", ["plain", "../a b/é*", "-" + "long/" * 60])
def test_notes_are_kept_in_the_folder_of_their_job(jm, job):
    with_memory(jm, "pass", job)
    with_memory(jm, "memory.note_step('key', 7)", job)
    assert with_memory(jm, "memory.read(); print(memory.steps)", job).stdout == "{'key': 7}\n"
    (folder,) = (jm.state / "jobs").iterdir()
    assert len(list(folder.glob("*.checkpoints"))) == 1


def test_damaged_and_newer_notes_are_passed_over(jm):
    folder = jm.state / "jobs" / "job"
    folder.mkdir(parents=True)
    (folder / "1.checkpoints").write_bytes(
        b'{"jobmeter_checkpoints": 1}\n\xff[\n{"file": "a", "step": 3}\n[]\n{"file": "b", "st'
    )
    (folder / "2.checkpoints").write_text('{"jobmeter_checkpoints": 2}\n{"file": "a", "step": 9}\n')
    done = with_memory(jm, "memory.read(); print(memory.steps)")
    assert done.stdout == "{'a': 3}\n"
    assert "2.checkpoints has version 2" in done.stderr


def test_a_state_folder_that_hangs_does_not_hold_the_job(jm):
    folder = jm.state / "jobs" / "job"
    folder.mkdir(parents=True)
    os.mkfifo(folder / "1.checkpoints")
    done = with_memory(jm, "[memory.note_step('key', n) for n in range(99)]; print(1)", timeout=60)
    assert done.stdout == "1\n"
