"""Follows the training loop: where a step starts, what holds it up, and where it ends.

A step starts where the one before ended, but only a forward, a backward or an optimizer shows that
there is one: a loop often fetches one batch more than it uses.
"""

from __future__ import annotations

import os
import sys
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

import torch  # type: ignore[import-not-found, unused-ignore]

from . import _log
from ._evaluation import Evaluation
from ._journal import Journal
from ._meter import CudaClock, HostClock, Meter, NoClock

Leave = Callable[[Any], object]


def _first_parameter(optimizer: Any) -> Any:
    groups = getattr(optimizer, "param_groups", ())
    return next((parameter for group in groups for parameter in group["params"]), None)


def _device_of(optimizer: Any) -> Any:
    return getattr(_first_parameter(optimizer), "device", None)


def _clock_for(device: Any) -> HostClock:
    if device is None or device.type == "cpu":
        return HostClock()
    # CUDA is initialised already, since a parameter lives there.
    return CudaClock(torch.cuda, device) if device.type == "cuda" else NoClock()


def _rank_and_size() -> tuple[int, int]:
    if group := _log.distributed():
        return group.get_rank(), group.get_world_size()
    for names in (
        "RANK WORLD_SIZE",
        "OMPI_COMM_WORLD_RANK OMPI_COMM_WORLD_SIZE",
        "PMI_RANK PMI_SIZE",
    ):
        rank, size = (os.environ.get(name, "") for name in names.split())
        if rank.isdecimal() and size.isdecimal():
            return int(rank), int(size)
    rank = os.environ.get("SLURM_PROCID", "")
    return (int(rank) if rank.isdecimal() else 0), 1


def _call_site() -> list[object]:
    """Tells the loop's forward from one after it, for which few bother to turn gradients off."""
    site: list[object] = []
    frame: Any = sys._getframe(2)
    while frame:
        site += (id(frame.f_code), frame.f_lineno)
        frame = frame.f_back
    return site


class Tracker:
    def __init__(self, watch_forward: Callable[[bool], bool]) -> None:
        """`watch_forward` turns the calls of forward() on or off, and says whether they come."""
        self.journal = Journal()
        self.meter = Meter(HostClock())
        self.evaluation = Evaluation()
        self.thread = threading.main_thread().ident  # Other threads hold up no step.
        self.busy = False  # In a load, save or wait, whose inner calls are part of it.
        self.backwards = 0  # Under way. Their inner calls may come from the engine's threads.
        self.started = False
        self.sees_waits = False
        self.misses_waits = False
        self._watch_forward = watch_forward
        self._sees_forward = False
        self._optimizers: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._device: Any = None
        self._size = 1
        self._open = False  # The step that is under way has been logged.
        self._stepped: set[int] = set()  # The optimizers that have taken part in it.
        self._expected: set[int] = set()  # Those of the step before.
        self._site: object = None  # Of the latest forward that was seen,
        self._step_site: object = None  # and of the one with which the latest step began.
        self._boundary = time.time()  # Where a step would start.
        self._anchored = False  # Before the first step: its own work has begun.

    def is_free(self) -> bool:
        return not self.busy and (threading.get_ident() == self.thread or self.backwards > 0)

    @property
    def trains(self) -> bool:
        return self.started or bool(self._optimizers)

    def optimizer_made(self, optimizer: Any) -> None:
        self._optimizers[id(optimizer)] = optimizer
        if not self.started:
            self.thread = threading.get_ident()
        self.set_up()

    def set_up(self) -> None:
        """What has just ended was no part of the next step."""
        if not self._open:
            self._move_boundary()
            self._anchored = False
            self._sees_forward = self.trains and self._watch_forward(True)

    def _move_boundary(self) -> None:
        self._boundary = time.time()
        if not self.started:
            self._follow_device(next(iter(self._optimizers.values()), None))
        self.meter.restart()

    def _follow_device(self, optimizer: Any) -> None:
        if (device := _device_of(optimizer)) != self._device:
            self._device = device
            self.meter = Meter(_clock_for(device))

    def _anchor(self) -> None:
        if not self.started and not self._anchored:
            self._anchored = True
            self._move_boundary()

    def forward(self, module: Any) -> None:
        if not self.is_free():
            return
        self._watch_forward(False)
        learns = torch.is_grad_enabled() and (module.training or not self.evaluation.in_eval_mode)
        self._site = _call_site() if learns else None
        if not self.started:
            # It may be a trial before a checkpoint is restored, so only a backward starts the job.
            self._anchor()
        elif learns and self._site == self._step_site:
            self._step_is_under_way()
        else:
            self.evaluation.inferred = True

    def backward(self) -> None:
        if self.trains and not self.busy:
            self.thread = threading.get_ident()
            self._step_is_under_way()

    def _step_is_under_way(self) -> None:
        if self._open:
            return
        self._open = True
        self._step_site = self._site
        if not self.started:
            self.started = True
            _log.at_exit(self._finish)
            self._stepped = set(self._optimizers)
            self.meter.rank, self._size = _rank_and_size()
        self._expected, self._stepped = self._stepped, set()
        self._watch_forward(False)
        self._end_evaluation()
        self.evaluation.forget()
        self.journal.step_began(self._boundary)

    def before_optimizer(self, optimizer: Any) -> None:
        if self.busy:
            return
        self.thread = threading.get_ident()
        if id(optimizer) in self._stepped:
            self._open = False  # It is in the next step, although others have not had their turn.
        elif self._stepped and not self._open and id(optimizer) in self._optimizers:
            # No forward or backward since the last optimizer: one more that shares its step.
            self._open = True
        self._step_is_under_way()
        # Tensor parallelism and FSDP2 keep their collectives inside operators.
        if type(_first_parameter(optimizer)).__name__ == "DTensor":
            self.misses_waits = True

    def after_optimizer(self, optimizer: Any) -> None:
        if self.busy or not self.started:
            return
        self._stepped.add(id(optimizer))
        self._boundary = time.time()
        self.journal.step_may_have_ended(self._boundary)
        self.meter.wait_is_known = (self.sees_waits or self._size == 1) and not self.misses_waits
        self.meter.lap()
        if self._stepped >= self._expected:
            self._open = False
            self._sees_forward = self._watch_forward(True)

    def wait(self) -> Leave | None:
        if not self.is_free():
            return None
        if self.meter.clock.is_aside():
            self.misses_waits = True
            return None
        self.sees_waits |= self._anchored or self.started
        return self._interlude("wait", lambda _: None)

    def _interlude(self, kind: str | None, finish: Leave) -> Leave:
        def leave(result: Any) -> None:
            self.busy = False
            try:
                finish(result)
            finally:
                self.meter.turn("compute")

        self.meter.turn(kind)
        self.busy = True
        return leave

    def muted(self) -> Leave | None:
        return self._interlude("compute", lambda _: None) if self.is_free() else None

    def load(self, iterator: Any = None) -> Leave | None:
        """A DataLoader's next(), or without an iterator its iter()."""
        if not self.is_free():
            return None
        if iterator is None:
            self._anchored = False
        self._anchor()
        start = time.time()

        def finish(result: Any) -> None:
            end = time.time()
            blocking = not self.meter.is_ahead_of_device()
            if self.started and not self._open:
                presumed = not self._sees_forward and (
                    self.evaluation.in_eval_mode or not torch.is_grad_enabled()
                )
                self._sees_forward = self._watch_forward(True)
                if iterator is None:
                    self.evaluation.pass_began(id(result), start)
                elif self.evaluation.fetched_again(id(iterator), end, presumed):
                    self._move_boundary()
                    return
            self.journal.hold(_log.DATA, start, end, blocking)

        return self._interlude("data", finish)

    def set_mode(self, module: Any, training: bool) -> Leave | None:
        if not self.started or self._open or not self.is_free():
            return None
        if not training:
            self.evaluation.eval_mode(id(module), time.time())
        elif self.evaluation.train_mode(id(module), time.time(), not self._sees_forward):
            self._move_boundary()
        self._sees_forward = self._watch_forward(True)
        return self.muted()  # It calls itself for each submodule.

    def _end_evaluation(self) -> None:
        if span := self.evaluation.take():
            self.journal.drop_loads(span[0])
            self.journal.hold(_log.CUSTOM, *span)

    def save(self, identify: Callable[[Any], list[str]]) -> Leave | None:
        if not self.trains or not self.is_free():
            return None
        start = time.time()
        self._end_evaluation()
        self.journal.save_began(start)

        def finish(result: Any) -> None:
            keys = identify(result)
            in_step = self._open and not self._stepped
            self.journal.save_ended(start, time.time(), keys, in_step)
            self.set_up()

        return self._interlude(None, finish)

    def restore(self, identify: Callable[[Any], tuple[list[str], Any] | None]) -> Leave | None:
        """`identify` gives the keys and content of a checkpoint, or None for a file of samples."""
        if not self.is_free():
            return None
        start = time.time()

        def finish(result: Any) -> None:
            if (found := identify(result)) is None:
                self.meter.reclassify("data")
                self.journal.hold(_log.DATA, start, time.time(), True)
                return
            self._end_evaluation()
            self.journal.restored.take_file(*found)
            self.journal.hold(_log.RESTORE, start, time.time())
            self.set_up()

        return self._interlude(None, finish)

    def _finish(self) -> None:
        self._end_evaluation()
        self.journal.flush()
        self.meter.read()
