"""Google's monitor. A native thread does its work, and never takes the GIL."""

from __future__ import annotations

import atexit
import math
import os
import re
import time
from collections.abc import Iterable
from datetime import timedelta

from .. import _ledger
from . import _gcp
from ._calculator import GoodputCalculator
from ._support import logger, warn_once
from .goodput_utils import (
    BadputType,
    GCPOptions,
    IntervalMetricType,
    MetricType,
    MonitoringWindowType,
)

__all__ = [
    "BadputType",
    "GCPOptions",
    "GoodputCalculator",
    "GoodputMonitor",
    "IntervalMetricType",
    "MetricType",
    "MonitoringWindowType",
]

_NO_GCP_OPTIONS = GCPOptions()
_EXIT_PATIENCE_SECONDS = 1.0
_SIGNAL_CHECK_SECONDS = 0.1

# An uploader runs on when its caller drops the monitor.
_running: set[GoodputMonitor] = set()


@atexit.register
def _stop_all() -> None:
    monitors = list(_running)
    for monitor in monitors:
        for uploader in list(monitor._uploaders):
            monitor._request_stop(uploader, None)
    deadline = time.monotonic() + _EXIT_PATIENCE_SECONDS
    for monitor in monitors:
        monitor._wait(deadline)


def _local_folder(tensorboard_dir: str | os.PathLike[str]) -> str | None:
    path = os.fspath(tensorboard_dir).removeprefix("file://")
    # pathlib leaves a URL only one slash.
    if re.match(r"[a-z][a-z0-9+.-]*:/", path):
        warn_once(
            path,
            f"no goodput goes to TensorBoard, since {path} is not a local folder. Give one, or "
            "mount the bucket. Events are still recorded, and `jobmeter goodput` reads them.",
        )
        return None
    return os.path.abspath(path)


class GoodputMonitor:
    """Writes the goodput of `job_name` to `tensorboard_dir`/goodput, as TensorBoard scalars.

    With a project and credentials, it also sends it to Google Cloud Monitoring.
    """

    _elastic = False
    _include_slices = False

    def __init__(
        self,
        job_name: str,
        logger_name: str,
        tensorboard_dir: str | os.PathLike[str],
        upload_interval: float,
        monitoring_enabled: bool = False,
        pathway_enabled: bool = False,
        include_badput_breakdown: bool = False,
        include_step_deviation: bool = False,
        configured_ideal_step_time: float | None = None,
        step_deviation_interval_seconds: float = 10,
        gcp_options: GCPOptions = _NO_GCP_OPTIONS,
        skip_final_flush: bool = False,
        final_flush_timeout_seconds: float | None = 10,
        gcs_sync_interval_seconds: int = 3600,
        cache_dir: str = "/tmp",
        max_logs_retention_period: timedelta | None = None,
    ) -> None:
        self._job_name = str(job_name)
        self._folder = _local_folder(tensorboard_dir) if monitoring_enabled else None
        self._upload_interval = upload_interval
        self._include_badput = include_badput_breakdown
        self._include_step_deviation = include_step_deviation
        self._ideal_step_time = configured_ideal_step_time
        self._step_deviation_interval = step_deviation_interval_seconds
        self._skip_final_flush = skip_final_flush
        self._final_flush_timeout = final_flush_timeout_seconds
        self._native: _ledger.Monitor | None = None
        self._pid = os.getpid()
        self._uploaders: set[int] = set()
        self._gcp: _gcp.Settings | None = None
        if monitoring_enabled and gcp_options is not None:
            given = gcp_options is not _NO_GCP_OPTIONS
            try:
                self._gcp = _gcp.settings(gcp_options, given, include_step_deviation)
            except Exception as error:
                warn_once("gcp", f"nothing is sent to Google Cloud: {error}")
        self._enabled = self._folder is not None or self._gcp is not None

    def _monitor(self) -> _ledger.Monitor:
        if self._native is None:
            self._native = _ledger.Monitor(
                self._job_name,
                self._folder or "",
                badput=bool(self._include_badput),
                elastic=self._elastic,
                slices=bool(self._include_slices),
                ideal=self._ideal_step_time,
                gcp=self._gcp,
            )
        return self._native

    def _start(self, uploader: int, interval: float, windows: Iterable[float] = ()) -> None:
        if not self._enabled:
            return
        if self._pid != os.getpid():
            # The thread and its file stayed with the parent.
            self._pid, self._native, self._uploaders = os.getpid(), None, set()
        if uploader in self._uploaders:
            logger.warning("jobmeter: this uploader of %r is running already", self._job_name)
            return
        try:
            self._monitor().start(uploader, interval, list(windows))
        except Exception as error:
            logger.warning("jobmeter: could not start monitoring %r: %s", self._job_name, error)
            return
        self._uploaders.add(uploader)
        _running.add(self)

    def _request_stop(self, uploader: int, skip_final_flush: bool | None) -> bool:
        """Whether there is a last upload to wait for."""
        if not self._enabled or self._pid != os.getpid():
            return False
        skip = self._skip_final_flush if skip_final_flush is None else skip_final_flush
        self._uploaders.discard(uploader)
        if not self._uploaders:
            _running.discard(self)
        try:
            self._monitor().stop(uploader, not skip)
        except Exception as error:
            logger.warning("jobmeter: no last upload for %r: %s", self._job_name, error)
            return False
        return not skip

    def _wait(self, deadline: float) -> None:
        if self._native is None or self._pid != os.getpid():
            return
        while not self._native.wait(min(deadline - time.monotonic(), _SIGNAL_CHECK_SECONDS)):
            if time.monotonic() >= deadline:
                logger.warning(
                    "jobmeter: gave up waiting for the last upload of %r to %s",
                    self._job_name,
                    " and ".join(filter(None, [self._folder, self._gcp and "Google Cloud"])),
                )
                break
        if trouble := self._native.take_trouble():
            logger.warning("jobmeter: while monitoring %r: %s", self._job_name, trouble)

    def _stop(self, uploader: int, skip_final_flush: bool | None) -> None:
        if self._request_stop(uploader, skip_final_flush):
            timeout = self._final_flush_timeout
            self._wait(math.inf if timeout is None else time.monotonic() + timeout)

    def start_goodput_uploader(self) -> None:
        self._start(_ledger.GOODPUT, self._upload_interval)

    def stop_goodput_uploader(self, skip_final_flush: bool | None = None) -> None:
        """Uploads once more, even if the uploader was never started."""
        self._stop(_ledger.GOODPUT, skip_final_flush)

    def start_step_deviation_uploader(self) -> None:
        if self._include_step_deviation:
            self._start(_ledger.STEP_DEVIATION, self._step_deviation_interval)

    def stop_step_deviation_uploader(self, skip_final_flush: bool | None = None) -> None:
        if self._include_step_deviation:
            self._stop(_ledger.STEP_DEVIATION, skip_final_flush)

    def start_rolling_window_goodput_uploader(
        self, rolling_windows_seconds: Iterable[float]
    ) -> None:
        self._start(_ledger.ROLLING_WINDOWS, self._upload_interval, rolling_windows_seconds)

    def stop_rolling_window_goodput_uploader(self, skip_final_flush: bool | None = None) -> None:
        self._stop(_ledger.ROLLING_WINDOWS, skip_final_flush)
