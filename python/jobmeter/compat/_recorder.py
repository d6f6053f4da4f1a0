"""Google's recorder. No method raises: the first failure of each kind is a warning."""

from __future__ import annotations

import time
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from .. import _client
from ._support import CloudLogger, unix_seconds, warn_once


class Span(NamedTuple):
    phase: int
    key: str  # Google's entries are KEY_start_time and KEY_end_time.
    label_key: str | None = None


JOB = Span(_client.PHASES["job"], "job")
TPU_INIT = Span(_client.PHASES["accelerator_init"], "tpu_init")
TRAINING_PREP = Span(_client.PHASES["training_prep"], "training_prep")
DATA_LOADING = Span(_client.PHASES["data_loading"], "data_loading")
CUSTOM = Span(_client.PHASES["custom"], "custom_badput_event", "custom_badput_event_type")
ELASTIC_WAIT = Span(_client.PHASES["elastic_wait"], "elastic_wait", "elastic_wait_event_type")
ELASTIC_REINIT = Span(_client.PHASES["elastic_reinit"], "elastic_reinit")

# By Orbax's event_type: the phase, and the pair of keys that covers the time that training waits.
_OPERATIONS = {
    "save": (_client.PHASES["checkpoint_save"], "checkpoint_manager_blocking"),
    "restore": (_client.PHASES["checkpoint_restore"], "checkpoint_manager"),
    "emergency_restore": (_client.PHASES["checkpoint_restore"], "checkpoint_manager"),
}

# The enabled recorder that this process made last.
latest: GoodputRecorder | None = None


def seconds_or_now(moment: datetime | None) -> float:
    return time.time() if moment is None else unix_seconds(moment)


def note_failure(what: str, error: Exception) -> None:
    warn_once(what, f"could not record {what}: {error!r}. Training goes on without that entry.")


def record_operation(entry: Mapping[str, Any], job_name: str | None) -> None:
    """Appends what Orbax says of a save or restore to the event log."""
    if entry.get("event_type") not in _OPERATIONS:
        return
    phase, pair = _OPERATIONS[entry["event_type"]]
    seconds = entry.get(f"{pair}_duration_secs")
    if seconds is not None:
        _client.record(
            _client.OPERATION,
            phase=phase,
            time=entry.get(f"{pair}_start_time"),
            seconds=seconds,
            step=int(entry.get("step") or 0),
            label=str(entry.get("directory") or ""),
            job_name=job_name,
        )


class GoodputRecorder:
    """Records to the job's event log, or to `cloud_logger` alone. A time of None is now."""

    def __init__(
        self,
        job_name: str,
        logger_name: str,
        logging_enabled: bool = False,
        cloud_logger: CloudLogger | None = None,
        *,
        background_grace_period_s: float = 5.0,
        background_batch_size: int = 100,
        background_max_latency_s: float = 2.0,
    ) -> None:
        global latest
        self.job_name = str(job_name)
        self._enabled = bool(logging_enabled)
        self._cloud_logger = cloud_logger if self._enabled else None
        if self._enabled:
            latest = self

    def _write_entry(self, cloud_logger: CloudLogger, fields: Mapping[str, Any]) -> None:
        cloud_logger.write_cloud_logging_entry({"job_name": self.job_name, **fields})

    def _mark(self, span: Span, kind: int, moment: datetime | None, label: object = None) -> None:
        if not self._enabled:
            return
        try:
            text = str(label) if span.label_key else None
            if self._cloud_logger is None:
                seconds = None if moment is None else unix_seconds(moment)
                _client.record(
                    kind, phase=span.phase, time=seconds, label=text, job_name=self.job_name
                )
                return
            fields: dict[str, Any] = {span.label_key: text} if span.label_key else {}
            edge = "start" if kind == _client.BEGIN else "end"
            fields[f"{span.key}_{edge}_time"] = seconds_or_now(moment)
            self._write_entry(self._cloud_logger, fields)
        except Exception as error:
            note_failure(span.key, error)

    def record_step_start_time(self, step: int, start_time: datetime | None = None) -> None:
        if not self._enabled:
            return
        try:
            if self._cloud_logger is None:
                seconds = None if start_time is None else unix_seconds(start_time)
                _client.record(_client.STEP, step=int(step), time=seconds, job_name=self.job_name)
            else:
                fields = {"step_count": int(step), "step_start_time": seconds_or_now(start_time)}
                self._write_entry(self._cloud_logger, fields)
        except Exception as error:
            note_failure("a step", error)

    def record_job_start_time(self, start_time: datetime | None = None) -> None:
        self._mark(JOB, _client.BEGIN, start_time)

    def record_job_end_time(self, end_time: datetime | None = None) -> None:
        self._mark(JOB, _client.END, end_time)

    def record_tpu_init_start_time(self, start_time: datetime | None = None) -> None:
        self._mark(TPU_INIT, _client.BEGIN, start_time)

    def record_tpu_init_end_time(self, end_time: datetime | None = None) -> None:
        self._mark(TPU_INIT, _client.END, end_time)

    def record_training_preparation_start_time(self, start_time: datetime | None = None) -> None:
        self._mark(TRAINING_PREP, _client.BEGIN, start_time)

    def record_training_preparation_end_time(self, end_time: datetime | None = None) -> None:
        self._mark(TRAINING_PREP, _client.END, end_time)

    def record_data_loading_start_time(self, start_time: datetime | None = None) -> None:
        self._mark(DATA_LOADING, _client.BEGIN, start_time)

    def record_data_loading_end_time(self, end_time: datetime | None = None) -> None:
        self._mark(DATA_LOADING, _client.END, end_time)

    def record_custom_badput_event_start_time(
        self, start_time: datetime | None = None, custom_badput_event_type: str = "unknown"
    ) -> None:
        self._mark(CUSTOM, _client.BEGIN, start_time, custom_badput_event_type)

    def record_custom_badput_event_end_time(
        self, end_time: datetime | None = None, custom_badput_event_type: str = "unknown"
    ) -> None:
        self._mark(CUSTOM, _client.END, end_time, custom_badput_event_type)

    def record_checkpoint_progress(self, step: int, checkpoint_start_time: datetime) -> None:
        """Does nothing, as in Google's library."""

    def log_entry(self, entry: Mapping[str, Any], *args: Any, **kwargs: Any) -> None:
        """Books one of Orbax's saves or restores: pass the recorder to Orbax as its `logger`."""
        if not self._enabled:
            return
        try:
            if self._cloud_logger is None:
                record_operation(entry, self.job_name)
            else:
                self._write_entry(self._cloud_logger, entry)
        except Exception as error:
            note_failure("a checkpoint", error)

    def flush(self) -> None:
        """Only a `cloud_logger` can have anything to flush."""
        try:
            if flush := getattr(self._cloud_logger, "flush", None):
                flush()
        except Exception as error:
            note_failure("what the cloud_logger holds", error)
