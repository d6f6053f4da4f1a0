"""What the callbacks for trainers have in common."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable
from typing import Any

from . import _log
from ._patch import Probe, guarded


def hook(method: Callable[..., None]) -> Callable[..., None]:
    """Keeps a callback's errors from its trainer."""

    @functools.wraps(method)
    def call(*args: Any, **keywords: Any) -> None:
        guarded(lambda: method(*args, **keywords))

    return call


class TrainerLog:
    """Holds plain values only, since trainers pickle their callbacks."""

    def __init__(self) -> None:
        self._logs = False
        self._number: int | None = None
        self._boundary = 0.0  # Where the next step starts.

    def train_began(self, is_first_rank: bool, total_steps: float | None) -> None:
        _log.claimed.add(_log.STEPS)
        self._logs = is_first_rank and _log.is_logging_rank()
        self._number = None
        self._boundary = time.time()
        if self._logs and total_steps and 0 < total_steps < 2**53:
            _log.total_steps(int(total_steps))

    def step_began(self, number: int) -> None:
        if self._logs and number != self._number and not _log.program_logs_steps:
            self._number = number
            _log.steps_may_end(None)
            _log.step(number, max(self._boundary, _log.last_pause_end))

    def step_ended(self) -> None:
        self._boundary = time.time()
        if self._logs and not _log.program_logs_steps:
            _log.steps_may_end(self._boundary)


def pause(phase: int, applies: Callable[[tuple[Any, ...], dict[str, Any]], object]) -> Probe:
    """A probe that logs a trainer's method as a phase, in the calls to which it applies."""

    def probe(args: tuple[Any, ...], keywords: dict[str, Any]) -> Callable[[Any], None] | None:
        if not applies(args, keywords) or not _log.pause_began(phase):
            return None
        return lambda _: _log.pause_ended(phase)

    return probe
