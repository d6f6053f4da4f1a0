"""The recorder and calculator for jobs that lose and regain slices while they run."""

from __future__ import annotations

from datetime import datetime

from .. import _client
from ._calculator import GoodputCalculator
from ._recorder import ELASTIC_REINIT, ELASTIC_WAIT, GoodputRecorder, note_failure, seconds_or_now

__all__ = ["ElasticGoodputCalculator", "ElasticGoodputRecorder", "GoodputRecorder"]


class ElasticGoodputRecorder(GoodputRecorder):
    def record_elastic_slice_counts(
        self,
        active_slices: int,
        total_slices: int,
        available_slices: int,
        timestamp: datetime | None = None,
    ) -> None:
        if not self._enabled:
            return
        try:
            active, total, available = int(active_slices), int(total_slices), int(available_slices)
            seconds = seconds_or_now(timestamp)
            if self._cloud_logger is None:
                slices = (active, available, total)
                _client.record(_client.SLICES, time=seconds, slices=slices, job_name=self.job_name)
                return
            fields = {
                "active_slices": active,
                "total_slices": total,
                "available_slices": available,
                "elastic_slice_counts_timestamp": seconds,
            }
            self._write_entry(self._cloud_logger, fields)
        except Exception as error:
            note_failure("slice counts", error)

    def record_elastic_wait_start_time(
        self, event_type: str, start_time: datetime | None = None
    ) -> None:
        self._mark(ELASTIC_WAIT, _client.BEGIN, start_time, event_type)

    def record_elastic_wait_end_time(
        self, event_type: str, end_time: datetime | None = None
    ) -> None:
        self._mark(ELASTIC_WAIT, _client.END, end_time, event_type)

    def record_elastic_reinit_start_time(self, start_time: datetime | None = None) -> None:
        self._mark(ELASTIC_REINIT, _client.BEGIN, start_time)

    def record_elastic_reinit_end_time(self, end_time: datetime | None = None) -> None:
        self._mark(ELASTIC_REINIT, _client.END, end_time)


class ElasticGoodputCalculator(GoodputCalculator):
    """Moves elastic waits out of infrastructure recovery, and adds slice efficiency to details."""

    _elastic = True
