"""Google's calculator: the ledger's answers in Google's shapes."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from .. import _ledger
from ._support import CloudLogger, logger, unix_seconds
from .goodput_utils import (
    BadputType,
    GoodputType,
    IntervalWorkloadMetricDetails,
    SliceEfficiency,
    UnproductiveTimeDict,
    WorkloadMetricDetails,
)

if TYPE_CHECKING:
    from .._ledger import Summary

_encode = json.JSONEncoder(default=str, separators=(",", ":")).encode
_ENTRIES_AT_ONCE = 4096


def _percent(seconds: float, summary: Summary) -> float:
    return 100 * seconds / summary["elapsed"]


def _badput(summary: Summary, in_percent: bool) -> UnproductiveTimeDict:
    def scaled(seconds: float) -> float:
        return _percent(seconds, summary) if in_percent else seconds

    by_type: UnproductiveTimeDict = {
        BadputType[name.upper()]: scaled(seconds) for name, seconds in summary["badput"].items()
    }
    by_type[BadputType.CUSTOM_BADPUT_EVENTS] = {
        name: scaled(seconds) for name, seconds in summary["custom"].items()
    }
    return by_type


class GoodputCalculator:
    """Reads the ledger of `job_name`, a job_name or a job id, or the entries of `cloud_logger`.

    Each query reads only what is new. One that has no time to account for raises ValueError.
    """

    _elastic = False

    def __init__(
        self,
        job_name: str,
        logger_name: str,
        cloud_logger: CloudLogger | None = None,
        using_pathways: bool = False,
        max_logs_retention_period: timedelta | None = None,
        gcs_path: str | None = None,
        cache_dir: str = "/tmp",
    ) -> None:
        self.job_name = job_name
        self.using_pathways = using_pathways
        self._cloud_logger = cloud_logger
        self._cursor: Any = None
        self._ledger = _ledger.Ledger(str(job_name) if cloud_logger is None else None)
        self._lock = threading.Lock()
        self._last: Summary | None = None

    def _refresh(self, lines: bytes = b"") -> None:
        count, first = self._ledger.refresh(lines)
        if count:
            logger.warning("jobmeter: damaged entries skipped: %d. The first: %s", count, first)

    def _read_cloud_logger(self, cloud_logger: CloudLogger) -> None:
        if self._cursor is None:
            answer = cloud_logger.read_cloud_logging_entries()
        else:
            since = self._cursor[0]
            if isinstance(since, datetime):
                # A logger that filters by time alone would hide later entries of the same instant.
                since -= timedelta(microseconds=1)
            answer = cloud_logger.read_cloud_logging_entries(
                start_time=since, end_time=None, last_entry_info=self._cursor
            )
        # A logger that keeps no cursor returns the entries alone.
        entries, cursor = answer if isinstance(answer, tuple) else (answer, None)
        entries = list(entries)
        for start in range(0, len(entries), _ENTRIES_AT_ONCE):
            lines = "\n".join(map(_encode, entries[start : start + _ENTRIES_AT_ONCE]))
            self._refresh(lines.encode())
        if cursor and cursor[0] is not None:
            self._cursor = cursor

    def _summarize(self, **query: Any) -> Summary:
        """The caller holds the lock."""
        if self._cloud_logger is None:
            self._refresh()
        else:
            self._read_cloud_logger(self._cloud_logger)
        return self._ledger.summarize(elastic=self._elastic, **query)

    def _slice_efficiency(self, summary: Summary | None) -> SliceEfficiency:
        if not self._elastic or summary is None:
            return {}
        stepping, available = summary["stepping_slices"], summary["available_slices"]
        if stepping is None or available is None:
            return {}
        return {"stepping_slice_efficiency": stepping, "available_slice_efficiency": available}

    def _interval(self, start: datetime, end: datetime) -> Summary:
        start_time, end_time = unix_seconds(start), unix_seconds(end)
        if start_time >= end_time:
            raise ValueError(f"the interval from {start} to {end} does not end after it starts")
        with self._lock:
            summary = self._summarize(start=start_time, end=end_time)
        if not summary["elapsed"]:
            raise ValueError(f"job {self.job_name!r} did not run between {start} and {end}")
        return summary

    def get_job_goodput(
        self,
        include_badput_breakdown: bool = False,
        configured_ideal_step_time: float | None = None,
    ) -> tuple[float, UnproductiveTimeDict, int]:
        """Goodput in percent, badput in percent by type, and the highest productive step."""
        with self._lock:
            summary = self._summarize(ideal=configured_ideal_step_time)
            if not summary["elapsed"]:
                raise ValueError(f"no time has passed in job {self.job_name!r}")
            self._last = summary
        breakdown = _badput(summary, in_percent=True) if include_badput_breakdown else {}
        return _percent(summary["productive"], summary), breakdown, summary["max_step"]

    def get_job_goodput_with_exclusions(
        self,
        exclusion_intervals: Iterable[tuple[datetime, datetime]],
        include_badput_breakdown: bool = False,
        configured_ideal_step_time: float | None = None,
    ) -> tuple[float, UnproductiveTimeDict, int, float]:
        """As get_job_goodput() with those intervals cut out, and the seconds that were cut."""
        excluded = []
        for start, end in exclusion_intervals or ():
            if (interval := (unix_seconds(start), unix_seconds(end)))[0] < interval[1]:
                excluded.append(interval)
            else:
                logger.warning("jobmeter: skipped the empty exclusion from %s to %s", start, end)
        with self._lock:
            summary = self._summarize(ideal=configured_ideal_step_time, excluded=excluded)
            self._last = summary
        if not summary["elapsed"]:
            return 0.0, {}, summary["max_step"], summary["excluded"]
        breakdown = _badput(summary, in_percent=True) if include_badput_breakdown else {}
        goodput = _percent(summary["productive"], summary)
        return goodput, breakdown, summary["max_step"], summary["excluded"]

    def get_job_goodput_interval(
        self, interval_start: datetime, interval_end: datetime
    ) -> tuple[float, UnproductiveTimeDict, int, float, int]:
        """As get_job_goodput(), then the job's seconds in the interval, and its disruptions."""
        summary = self._interval(interval_start, interval_end)
        return (
            _percent(summary["productive"], summary),
            _badput(summary, in_percent=True),
            summary["max_step"],
            summary["elapsed"],
            summary["disruptions"],
        )

    def get_step_deviation(
        self, configured_ideal_step_time: float | None = None
    ) -> dict[int, float]:
        """Seconds between each finished step's time and the ideal, by step."""
        with self._lock:
            ideal = self._summarize(ideal=configured_ideal_step_time)["ideal"]
            deviations = {} if ideal is None else self._ledger.step_deviations(ideal)
            if self._last is not None:
                self._last["ideal"] = ideal
        if not deviations:
            raise ValueError(f"job {self.job_name!r} has finished no step")
        return deviations

    def get_job_goodput_details(self) -> WorkloadMetricDetails:
        """The last result for the whole job, in seconds; empty before there is one."""
        with self._lock:
            last = self._last
            ideal = last["ideal"] if last else None
            deviations = {} if ideal is None else self._ledger.step_deviations(ideal)
        return {
            "goodput_time": {GoodputType.TOTAL: last["productive"]} if last else {},
            "badput_time": _badput(last, in_percent=False) if last else {},
            "max_productive_step": last["max_step"] if last else 0,
            "total_elapsed_time": last["elapsed"] if last else 0.0,
            "disruption_count": last["disruptions"] if last else 0,
            "step_time_deviation": deviations,
            "ideal_step_time": ideal or 0.0,
            "total_excluded_time": last["excluded"] if last else 0.0,
            **self._slice_efficiency(last),
        }

    def get_interval_metric_details(
        self, interval_start: datetime, interval_end: datetime
    ) -> IntervalWorkloadMetricDetails:
        """An interval's percentages; empty, with a warning, if the job did not run in it."""
        size = int(round(unix_seconds(interval_end) - unix_seconds(interval_start), 5))
        try:
            summary = self._interval(interval_start, interval_end)
        except ValueError as error:
            logger.warning("jobmeter: %s", error)
            return {"interval_goodput": {}, "interval_badput": {}, "interval_size": size}
        return {
            "interval_goodput": {GoodputType.TOTAL: _percent(summary["productive"], summary)},
            "interval_badput": _badput(summary, in_percent=True),
            "interval_size": size,
            **self._slice_efficiency(summary),
        }

    def sync_to_gcs(self) -> None:
        """Does nothing: there is no cache to copy."""
