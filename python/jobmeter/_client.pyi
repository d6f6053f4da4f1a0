"""The part of the package that records. Links libc only."""

from types import TracebackType
from typing import Sequence, final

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
    def add(self, amount: float = 1, /) -> None: ...

@final
class Gauge:
    def set(self, value: float, /) -> None: ...

@final
class Histogram:
    def observe(self, value: float, /) -> None: ...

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
def step(number: int, /) -> Step: ...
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
    """Appends one event on any rank, as jm_events_record() does. Slices: active, available, total."""
