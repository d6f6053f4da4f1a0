"""The context manager that Google's guide shows."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Iterator
from typing import Any

from .. import _client
from . import _recorder

__all__ = ["Event", "GoodputRecorder"]


class Event(enum.Enum):
    """Each value is the N of record_N_start_time."""

    JOB = "job"
    ACCELERATOR_INIT = "tpu_init"
    TRAINING_PREP = "training_preparation"
    DATA_LOADING = "data_loading"
    STEP = "step"
    CUSTOM = "custom_badput_event"


class GoodputRecorder(_recorder.GoodputRecorder):
    def _record_edge(
        self, event: Event, edge: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        try:
            event = Event(getattr(event, "value", event))
            if event is Event.STEP and edge == "end":
                return
            if event is Event.CUSTOM and args:
                args = (None, *args)
            getattr(self, f"record_{event.value}_{edge}_time")(*args, **kwargs)
        except Exception as error:
            _recorder.note_failure("an event", error)

    def _record_job_failure(self) -> None:
        """Google's entries have no word for it, and a job end would hide the disruption."""
        if self._enabled and self._cloud_logger is None:
            phase = _recorder.JOB.phase
            _client.record(_client.END, phase=phase, failed=True, job_name=self.job_name)

    @contextlib.contextmanager
    def record_event(self, event: Event, *args: Any, **kwargs: Any) -> Iterator[None]:
        """Records the block as `event`. STEP takes the step's number, and CUSTOM a name."""
        self._record_edge(event, "start", args, kwargs)
        failed = False
        try:
            yield
        except BaseException as error:
            failed = not (isinstance(error, SystemExit) and error.code in (None, 0))
            raise
        finally:
            if failed and getattr(event, "value", event) == Event.JOB.value:
                self._record_job_failure()
            else:
                self._record_edge(event, "end", args, kwargs)
