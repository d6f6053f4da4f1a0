"""What the recorder, calculator and monitor share."""

from __future__ import annotations

import datetime
import logging
import time
from typing import Any, Protocol

logger = logging.getLogger("jobmeter.compat")

# Under half of the smallest step between time zones.
_SAME_INSTANT_SECONDS = 400

_warned: set[str] = set()
_naive_is_local: bool | None = None


class CloudLogger(Protocol):
    """A store for Google's entries, in place of jobmeter's event log."""

    def write_cloud_logging_entry(self, entry: dict[str, Any]) -> None: ...

    def read_cloud_logging_entries(
        self, start_time: Any = None, end_time: Any = None, last_entry_info: Any = None
    ) -> Any: ...


def warn_once(topic: str, message: str) -> None:
    """Through logging, since a filter can turn what warnings.warn says into an exception."""
    if topic not in _warned:
        _warned.add(topic)
        logger.warning("jobmeter: %s", message)


def unix_seconds(moment: datetime.datetime) -> float:
    """Google documents naive times as UTC but reads them as local, so scripts pass both.

    They are UTC, unless the first that this process passes is the present on the local clock.
    """
    global _naive_is_local
    if moment.utcoffset() is not None:
        return moment.timestamp()
    if _naive_is_local is None:
        _naive_is_local = abs(moment.timestamp() - time.time()) < _SAME_INSTANT_SECONDS
    if _naive_is_local:
        return moment.timestamp()
    return moment.replace(tzinfo=datetime.timezone.utc).timestamp()
