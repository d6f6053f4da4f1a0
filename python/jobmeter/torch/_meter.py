"""Splits one rank's step time into compute, waiting for other ranks, and waiting for data."""

from __future__ import annotations

import time
from collections import deque
from typing import Any

from .. import _client

MAX_EVENTS = 4096
RECENT_STEPS = 64

HELP = {
    "compute": "Time in training steps that was not spent on data or measured waiting",
    "wait": "Time in training steps spent blocked in collectives",
    "held": "The part of the wait in collectives beyond the least of recent steps",
    "data": "Time in training steps spent blocked on a data load",
    "untimed": "Time in training steps that could not be split",
}


class HostClock:
    """A mark is an instant on the clock's timeline, or None if it could not be taken."""

    def mark(self) -> Any:
        return time.perf_counter()

    def reached(self, mark: Any) -> bool:
        return True

    def between(self, first: Any, second: Any) -> float:
        return float(second - first)

    def release(self, mark: Any) -> None:
        pass

    def is_aside(self) -> bool:
        """Whether work issued now runs beside the timeline, and so may hold up nothing."""
        return False

    def follow(self) -> None:
        """The thread is at a step's end, so where it issues work is the timeline."""


class NoClock(HostClock):
    """For a device that runs behind the host and whose events are not known here."""

    def mark(self) -> Any:
        return None


class CudaClock(HostClock):
    """Marks are events, which are asked whether they are done and never waited for."""

    def __init__(self, cuda: Any, device: Any) -> None:
        self._cuda, self._device = cuda, device
        self._free: list[Any] = []
        self._made = 0
        self._stream = cuda.current_stream(device)

    def mark(self) -> Any:
        if self._cuda.is_current_stream_capturing():
            return None
        if not self._free:
            if self._made == MAX_EVENTS:
                return None
            self._free.append(self._cuda.Event(enable_timing=True))
            self._made += 1
        event = self._free.pop()
        event.record(self._stream)
        return event

    def reached(self, mark: Any) -> bool:
        return not self._cuda.is_current_stream_capturing() and bool(mark.query())

    def between(self, first: Any, second: Any) -> float:
        return float(first.elapsed_time(second)) / 1000

    def release(self, mark: Any) -> None:
        self._free.append(mark)

    def is_aside(self) -> bool:
        return bool(self._cuda.current_stream(self._device) != self._stream)

    def follow(self) -> None:
        if not self._cuda.is_current_stream_capturing():
            self._stream = self._cuda.current_stream(self._device)


class Lap:
    """From the end of one optimizer step to the end of the next."""

    __slots__ = ("marks", "kinds", "host_start", "complete")

    def __init__(self) -> None:
        self.marks: list[Any] = []
        self.kinds: list[str | None] = []  # What follows each mark; None is no part of the step.
        self.host_start = time.perf_counter()
        self.complete = True


class Meter:
    def __init__(self, clock: HostClock) -> None:
        self.clock = clock
        self.rank = 0
        self.wait_is_known = False
        self._counters: dict[tuple[str, int], _client.Counter] = {}
        self._lap = Lap()
        self._unread: deque[Lap] = deque()
        self._waits: deque[float] = deque(maxlen=RECENT_STEPS)
        self.turn("compute")

    def turn(self, kind: str | None) -> None:
        """From now on the time is of this kind."""
        lap = self._lap
        if not lap.complete:
            return
        mark = self.clock.mark() if len(lap.marks) < MAX_EVENTS else None
        if mark is None:
            lap.complete = False
        else:
            lap.marks.append(mark)
            lap.kinds.append(kind)

    def reclassify(self, kind: str) -> None:
        """The time since the latest turn has proved to be of this kind."""
        if self._lap.complete:
            self._lap.kinds[-1] = kind

    def is_ahead_of_device(self) -> bool:
        """Whether the device has yet to get to the latest turn."""
        lap = self._lap
        return lap.complete and not self.clock.reached(lap.marks[-1])

    def restart(self) -> None:
        """The time since the last lap was no part of a step."""
        self._release(self._lap)
        self._lap = Lap()
        self.turn("compute")

    def lap(self) -> None:
        self.turn(None)
        lap, self._lap = self._lap, Lap()
        if lap.complete:
            self._unread.append(lap)
        else:
            self._add("untimed", self._lap.host_start - lap.host_start)
            self._release(lap)
        self.clock.follow()
        self.read()
        self.turn("compute")

    def read(self) -> None:
        """Counts the laps that the device has finished."""
        while self._unread and self.clock.reached(self._unread[0].marks[-1]):
            lap = self._unread.popleft()
            seconds = {"compute": 0.0, "data": 0.0, "wait": 0.0}
            for kind, first, second in zip(lap.kinds, lap.marks, lap.marks[1:]):
                if kind:
                    seconds[kind] += self.clock.between(first, second)
            if not self.wait_is_known:
                seconds["compute"] += seconds.pop("wait")
            elif seconds["wait"] > 0:
                # In the step that waited least, this rank came last and paid only for the transfer.
                self._waits.append(seconds["wait"])
                seconds["held"] = seconds["wait"] - min(self._waits)
            for kind, amount in seconds.items():
                self._add(kind, amount)
            self._release(lap)

    def _release(self, lap: Lap) -> None:
        for mark in lap.marks:
            self.clock.release(mark)

    def _add(self, kind: str, seconds: float) -> None:
        counter = self._counters.get((kind, self.rank))
        if counter is None:
            name = f'jobmeter_step_{kind}_seconds_total{{rank="{self.rank}"}}'
            counter = self._counters[kind, self.rank] = _client.counter(name, HELP[kind])
        counter.add(seconds)
