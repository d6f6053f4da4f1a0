"""The part of the package that reads ledgers, for jobmeter.compat. Long calls release the GIL."""

from typing import TypedDict, final, type_check_only

# The values of enum jm_uploader.
GOODPUT: int
STEP_DEVIATION: int
ROLLING_WINDOWS: int

@type_check_only
class Summary(TypedDict):
    """Times are in seconds."""

    elapsed: float
    productive: float
    excluded: float
    badput: dict[str, float]  # By the lower-case name of a BadputType.
    custom: dict[str, float]
    max_step: int
    disruptions: int
    ideal: float | None
    stepping_slices: float | None
    available_slices: float | None

@final
class Ledger:
    """For one thread at a time. With nothing to account for, calls raise ValueError."""

    def __new__(cls, job_name: str | None, /) -> Ledger:
        """Follows a job in the archive, or with None takes JSON Lines through refresh()."""

    def refresh(self, lines: bytes = b"", /) -> tuple[int, str]:
        """Reads what is new. Returns how many entries were damaged, and names the first."""

    def summarize(
        self,
        *,
        elastic: bool = False,
        start: float | None = None,
        end: float | None = None,
        ideal: float | None = None,
        excluded: list[tuple[float, float]] = ...,
    ) -> Summary: ...
    def step_deviations(self, ideal: float, /) -> dict[int, float]:
        """As of the last summary."""

@final
class Monitor:
    """See sinks/compat/monitor.h. An empty `logdir` is none."""

    def __new__(
        cls,
        job_name: str,
        logdir: str,
        *,
        badput: bool = False,
        elastic: bool = False,
        slices: bool = False,
        ideal: float | None = None,
        gcp: tuple[bytes | bool | None, ...] | None = None,
    ) -> Monitor: ...
    def start(self, uploader: int, interval: float, windows: list[float], /) -> None: ...
    def stop(self, uploader: int, upload_once_more: bool, /) -> None: ...
    def wait(self, seconds: float, /) -> bool: ...
    def take_trouble(self) -> str | None: ...
