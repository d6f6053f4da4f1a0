"""Writes events, and keeps the hooks from repeating what the program logs itself."""

from __future__ import annotations

import atexit
import os
import sys
import time
from collections.abc import Callable
from typing import Any

from .. import _client
from ._patch import guarded

JOB = _client.PHASES["job"]
PREP = _client.PHASES["training_prep"]
DATA = _client.PHASES["data_loading"]
SAVE = _client.PHASES["checkpoint_save"]
RESTORE = _client.PHASES["checkpoint_restore"]
CUSTOM = _client.PHASES["custom"]
STEPS = -1  # Stands beside the phases in `claimed`.

EVALUATION = "evaluation"

_record, _step = _client.record, _client.step

# What the program or a callback logs, so that the hooks must not.
claimed: set[int] = set()
program_logs_steps = False

last_pause_end = 0.0
_pauses: set[int] = set()

_steps_end: float | None = None
_stepping_process = 0


def distributed() -> Any:
    """torch.distributed, if it has a process group."""
    module = sys.modules.get("torch.distributed")
    return module if module and module.is_available() and module.is_initialized() else None


def is_logging_rank() -> bool:
    if not _client.logs_by_default():
        return False
    # The ranks of torch.multiprocessing.spawn have no launcher to tell them apart.
    group = distributed()
    return not group or group.get_rank() == 0 or bool(os.environ.get("JOBMETER_LOG_RANKS"))


def step(number: int, at: float) -> None:
    _record(_client.STEP, step=number, time=at)


def total_steps(count: int) -> None:
    _record(_client.TOTAL_STEPS, step=count)


def steps_unknown(at: float) -> None:
    _record(_client.STEPS_UNKNOWN, time=at)


def begin(phase: int, at: float, blocking: bool | None = None) -> None:
    label = EVALUATION if phase == CUSTOM else None
    _record(_client.BEGIN, phase=phase, time=at, label=label, blocking=blocking)


def end(phase: int, at: float, blocking: bool | None = None) -> None:
    label = EVALUATION if phase == CUSTOM else None
    _record(_client.END, phase=phase, time=at, label=label, blocking=blocking)


def span(phase: int, start: float, stop: float, blocking: bool | None = None) -> None:
    begin(phase, start, blocking)
    end(phase, stop, blocking)


def at_exit(action: Callable[[], None]) -> None:
    """In this process alone, also if it is a child of multiprocessing, which may skip atexit."""
    owner = [os.getpid()]

    def once() -> None:
        if owner and owner.pop() == os.getpid():
            guarded(action)

    atexit.register(once)
    util = sys.modules.get("multiprocessing.util")
    if util and sys.modules["multiprocessing"].parent_process():
        util.Finalize(None, once, exitpriority=0)


def steps_may_end(at: float | None) -> None:
    """Unless another step follows (None), the last one ended at this time."""
    global _steps_end, _stepping_process
    _steps_end = at
    if _stepping_process != os.getpid():
        _stepping_process = os.getpid()
        at_exit(_end_steps)


def _end_steps() -> None:
    """A step lasts until the next or the job's end, which would make training of the exit."""
    if _steps_end is not None and JOB not in claimed:
        failed = hasattr(sys, "last_value") or sys.exc_info()[0] is not None
        _record(_client.END, phase=JOB, time=_steps_end, failed=failed)


def _claim_steps() -> None:
    global program_logs_steps
    if not program_logs_steps:
        program_logs_steps = True
        claimed.add(STEPS)
        steps_may_end(None)


def _claiming_record(*args: Any, **keywords: Any) -> None:
    if args and args[0] == _client.STEP:
        _claim_steps()
    elif args and args[0] in (_client.BEGIN, _client.OPERATION):
        claimed.add(keywords.get("phase", JOB))
    _record(*args, **keywords)


def _claiming_step(*args: Any, **keywords: Any) -> Any:
    _claim_steps()
    return _step(*args, **keywords)


def watch_program() -> None:
    """Also covers the modules that took `step` or `record` before torch was imported."""
    for name, module in list(sys.modules.items()):
        if name == __name__ or name.startswith("torch.") or type(module) is not type(sys):
            continue
        for key, value in list(vars(module).items()):
            if value is _record or value is _step:
                setattr(module, key, _claiming_record if value is _record else _claiming_step)


def pause_began(phase: int) -> bool:
    """A trainer's save, restore or evaluation, which stands for those that the hooks see in it."""
    claimed.add(phase)
    if phase in _pauses or not is_logging_rank():
        return False
    _pauses.add(phase)
    begin(phase, time.time())
    return True


def pause_ended(phase: int) -> None:
    global last_pause_end
    if phase in _pauses:
        _pauses.remove(phase)
        last_pause_end = time.time()
        end(phase, last_pause_end)
