"""Loggers for Orbax, through which its saves and restores are booked by themselves."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Mapping
from typing import Any

from .. import _client
from . import _recorder


class OrbaxLogger:
    """For `CheckpointManager(..., logger=OrbaxLogger())`.

    Entries go where this process's recorder writes, unless `job_name` names another job. With no
    recorder, they go beside those of `jobmeter.step`, from the ranks that log steps.
    """

    def __init__(self, job_name: str | None = None, logger_name: str | None = None) -> None:
        self.job_name = job_name
        self.log_name = logger_name
        # Orbax's CompositeLogger takes no other kind, and importing Orbax here would cost seconds.
        base = getattr(sys.modules.get("orbax.checkpoint.logging"), "AbstractLogger", None)
        if base is not None and hasattr(base, "register"):
            base.register(OrbaxLogger)

    def log_entry(self, entry: Mapping[str, Any], *args: Any, **kwargs: Any) -> None:
        recorder = _recorder.latest
        if recorder is not None and self.job_name in (None, recorder.job_name):
            recorder.log_entry(entry)
        elif _client.logs_by_default():
            try:
                _recorder.record_operation(entry, self.job_name)
            except Exception as error:
                _recorder.note_failure("a checkpoint", error)


@dataclasses.dataclass
class CloudLoggerOptions:
    """Stands in for Orbax's class after install()."""

    job_name: str | None = None
    logger_name: str | None = None
    client: Any = None
    checkpoint_metadata: Any = None


class CloudLogger(OrbaxLogger):
    """Stands in for Orbax's class after install()."""

    def __init__(self, options: CloudLoggerOptions | None = None) -> None:
        self.options = options or CloudLoggerOptions()
        super().__init__(self.options.job_name, self.options.logger_name)
