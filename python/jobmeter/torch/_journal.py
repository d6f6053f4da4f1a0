"""Numbers the steps that the hooks find, and logs them with what happens in between."""

from __future__ import annotations

import os
import time
from typing import Any

from . import _log
from ._memory import FOLDER, Memory
from ._resume import Restored, looks_like_checkpoint

MAX_HELD_SPANS = 4096

Span = tuple[int, float, float, "bool | None"]


def _process_start() -> float:
    """Imports are preparation too. A little late, lest it seem to precede its own attempt."""
    try:
        with open("/proc/self/stat", "rb") as file:
            ticks = int(file.read().rpartition(b")")[2].split()[19])
    except (OSError, ValueError, IndexError):
        return time.time()
    age = time.clock_gettime(time.CLOCK_BOOTTIME) - (ticks + 2) / os.sysconf("SC_CLK_TCK")
    # Read last, so that losing the CPU between the two clocks errs on the late side too.
    return time.time() - max(age, 0)


class Journal:
    """Logs nothing before the first step, so a program that does not train leaves no events."""

    def __init__(self) -> None:
        self.restored = Restored()
        self._memory = Memory()
        self._born = _process_start()
        self._started = False
        self._logs = False
        self._next = 0
        self._exact = True
        self._undecided: tuple[Restored, float] | None = None
        self._held: list[Span] = []
        self._early_saves: list[str] = []
        self._saved: dict[str, int] = {}

    @property
    def _numbers_steps(self) -> bool:
        return self._logs and _log.STEPS not in _log.claimed

    def step_began(self, start: float) -> None:
        first = not self._started
        if first:
            self._started = True
            self._logs = _log.is_logging_rank()
            if not _log.program_logs_steps:
                self._held.insert(0, (_log.PREP, self._born, start, None))
        if self._numbers_steps:
            self._decide()
            _log.steps_may_end(None)
            # Weights alone may be a teacher's, or the best so far: they turn no step back.
            if first or (self.restored.training_state and self.restored.files):
                self._resume(start)
            else:
                self._write_step(start)
        self.restored = Restored()
        if not self._undecided:
            self._flush()
            # A program that marks one kind of load or event may well leave the others to us.
            _log.claimed -= {_log.DATA, _log.CUSTOM}

    def step_may_have_ended(self, end: float) -> None:
        if self._numbers_steps:
            _log.steps_may_end(end)

    def _write_step(self, start: float) -> None:
        # Readers are quickest with events in the order of their times.
        self._flush(before=start)
        _log.step(self._next, start)
        self._next += 1

    def _resume(self, start: float) -> None:
        number = self.restored.next_step(self._memory, 0)
        if number is None and self.restored.schedulers:
            self._undecided = (self.restored, start)
        else:
            self._go_on_at(number, self.restored, start)

    def _decide(self) -> None:
        """One step shows whether a scheduler counts steps."""
        if self._undecided:
            (restored, start), self._undecided = self._undecided, None
            self._go_on_at(restored.next_step(self._memory, 1), restored, start)

    def _go_on_at(self, number: int | None, restored: Restored, start: float) -> None:
        self._exact = number is not None
        if number is None:
            _log.steps_unknown(start)
        else:
            self._next = number
            for key in restored.files if number == 0 else ():
                if key not in self._memory.steps:
                    self._memory.note_step(key, 0)
        if self._memory.fresh_loads is None:
            self._memory.note_start(restored.module_loads if number == 0 else 0)
        self._saved.clear()
        self._remember(self._early_saves, self._next)
        self._early_saves = []
        self._write_step(start)

    def hold(self, phase: int, start: float, end: float, blocking: bool | None = None) -> None:
        """Keeps a span until it is known whether a step began before it."""
        held = self._held
        if len(held) < MAX_HELD_SPANS:
            held.append((phase, start, end, blocking))
        elif self._started:
            self.flush()
            held.append((phase, start, end, blocking))
        elif held[-1][0] == phase:  # A long run of loads, as when a resumed job skips batches.
            held[-1] = (phase, held[-1][1], end, blocking)

    def drop_loads(self, since: float) -> None:
        self._held[:] = [span for span in self._held if span[0] != _log.DATA or span[1] < since]

    def flush(self) -> None:
        if self._started:
            if self._numbers_steps:
                self._decide()
            self._flush()

    def _flush(self, before: float = float("inf")) -> None:
        later = []
        for span in self._held:
            if span[1] >= before:
                later.append(span)
            elif self._logs and span[0] not in _log.claimed:
                _log.span(*span)
        self._held[:] = later

    def save_began(self, start: float) -> None:
        """Logged at once, since a job that is about to be killed often saves."""
        self.flush()
        if self._logs and _log.SAVE not in _log.claimed:
            _log.begin(_log.SAVE, start)

    def save_ended(self, start: float, end: float, keys: list[str], in_step: bool) -> None:
        if not self._started:
            self.hold(_log.SAVE, start, end)
            self._early_saves = self._early_saves[-MAX_HELD_SPANS:] + keys
            return
        if self._logs and _log.SAVE not in _log.claimed:
            _log.end(_log.SAVE, end)
        if self._numbers_steps:
            self._remember(keys, self._next - in_step)

    def _remember(self, keys: list[str], step: int) -> None:
        for key in keys if self._exact else ():
            # Content that stays the same, such as a tokenizer's, says nothing about the step.
            unchanged = not key.startswith(FOLDER) and self._saved.setdefault(key, step) != step
            self._memory.note_step(key, None if unchanged else step)

    def is_checkpoint(self, keys: list[str], content: Any) -> bool:
        if looks_like_checkpoint(content):
            return True
        self._memory.read()
        return any(self._memory.steps.get(key) for key in keys)
