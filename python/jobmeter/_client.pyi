"""The part of the package that records. Links libc only."""

from collections.abc import Sequence
from types import TracebackType
from typing import SupportsFloat, SupportsIndex, final

VERSION: str

# The values of enum jm_event_kind and enum jm_phase.
BEGIN: int
END: int
STEP: int
OPERATION: int
SLICES: int
TOTAL_STEPS: int
STEPS_UNKNOWN: int
PHASES: dict[str, int]

@final
class Counter:
    def add(self, amount: SupportsFloat = 1, /) -> None: ...

@final
class Gauge:
    def set(self, value: SupportsFloat, /) -> None: ...

@final
class Histogram:
    def observe(self, value: SupportsFloat, /) -> None: ...

@final
class Step:
    def __enter__(self) -> None: ...
    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
        /,
    ) -> None: ...

def counter(name: str, help: str = "") -> Counter: ...
def gauge(name: str, help: str = "") -> Gauge: ...
def histogram(name: str, help: str = "", buckets: Sequence[float] | None = None) -> Histogram: ...
def step(number: SupportsIndex, /) -> Step: ...
def total_steps(count: SupportsIndex, /) -> None: ...
def logs_by_default() -> bool: ...
def record(
    kind: int,
    *,
    phase: int = 0,
    time: float | None = None,
    step: int = 0,
    seconds: float = 0,
    label: str | None = None,
    job_name: str | None = None,
    blocking: bool | None = None,
    failed: bool = False,
    slices: tuple[float, float, float] | None = None,
) -> None:
    """Appends one event on any rank, as jm_events_record() does, or drops it if a value is bad.

    Slices: active, available, total.
    """
