"""The enums, options and result types of Google's API."""

from __future__ import annotations

import dataclasses
import datetime
import enum
import itertools
import json
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict, Union

from .. import _ledger


@dataclasses.dataclass
class GCPOptions:
    """What a monitor sends to Google Cloud Monitoring, given credentials: see docs/cloud.md."""

    project_id: str | None = None
    location: str | None = None
    replica_id: str = "0"
    acc_type: str | None = None
    cluster_name: str | None = None
    enable_gcp_goodput_metrics: bool = True
    enable_gcp_step_deviation_metrics: bool = True


class GoodputType(enum.Enum):
    TOTAL = 1


class BadputType(enum.Enum):
    TPU_INITIALIZATION = 1
    TRAINING_PREP = 2
    PROGRAM_STARTUP = 3
    DATA_LOADING_SYNC = 4
    DATA_LOADING_ASYNC = 5
    UNPRODUCTIVE_CHECKPOINT_SAVE_TIME = 6
    UNPRODUCTIVE_CHECKPOINT_RESTORE_TIME = 7
    WASTED_PROGRESS_FROM_DISRUPTION = 8
    INFRASTRUCTURE_RECOVERY_FROM_DISRUPTION = 9
    CUSTOM_BADPUT_EVENTS = 10
    OTHER = 11
    ELASTIC_SLICE_DOWN = 12
    ELASTIC_SCALE_UP = 13
    ELASTIC_REINITIALIZATION = 14


class MetricType(enum.Enum):
    GOODPUT_TIME = "goodput_time"
    BADPUT_TIME = "badput_time"
    MAX_PRODUCTIVE_STEP = "max_productive_step"
    TOTAL_ELAPSED_TIME = "total_elapsed_time"
    DISRUPTION_COUNT = "disruption_count"
    STEP_TIME_DEVIATION = "step_time_deviation"
    IDEAL_STEP_TIME = "ideal_step_time"
    TOTAL_EXCLUDED_TIME = "total_excluded_time"


class IntervalMetricType(enum.Enum):
    INTERVAL_GOODPUT = "interval_goodput"
    INTERVAL_BADPUT = "interval_badput"
    INTERVAL_SIZE = "interval_size"


class MonitoringWindowType(enum.Enum):
    CUMULATIVE = "cumulative"
    INTERVAL = "interval"


# Types that are in a breakdown but are no badput.
ACTIVITY_EXCLUSION_LIST = [BadputType.DATA_LOADING_ASYNC.name]

# Custom events are a dict by name; every other type is a number.
UnproductiveTimeDict = dict[BadputType, Union[float, dict[str, float]]]


class SliceEfficiency(TypedDict, total=False):
    """Only from the elastic calculator, for a job that recorded slice counts."""

    stepping_slice_efficiency: float
    available_slice_efficiency: float


class WorkloadMetricDetails(SliceEfficiency):
    goodput_time: dict[GoodputType, float]
    badput_time: UnproductiveTimeDict
    max_productive_step: int
    total_elapsed_time: float
    disruption_count: int
    step_time_deviation: dict[int, float]
    ideal_step_time: float
    total_excluded_time: float


class IntervalWorkloadMetricDetails(SliceEfficiency):
    interval_goodput: dict[GoodputType, float]
    interval_badput: UnproductiveTimeDict
    interval_size: int


ElasticWorkloadMetricDetails = WorkloadMetricDetails
ElasticIntervalWorkloadMetricDetails = IntervalWorkloadMetricDetails


def get_timestamp_from_log_entry(entry: Mapping[str, Any]) -> datetime.datetime | None:
    """The first time in an entry, by which in-memory loggers order and filter it."""
    for key, value in entry.items():
        if key.endswith(("_time", "_timestamp")) and value is not None:
            return datetime.datetime.fromtimestamp(value, datetime.timezone.utc)
    return None


def compute_ideal_step_time(step_times: Iterable[float]) -> float | None:
    """The ideal that the ledger would give for steps of these seconds; None without any."""
    starts = itertools.accumulate(map(float, step_times), initial=1.0)
    entries = ({"step_count": step, "step_start_time": at} for step, at in enumerate(starts))
    ledger = _ledger.Ledger(None)
    ledger.refresh("\n".join(map(json.dumps, entries)).encode())
    return ledger.summarize()["ideal"]
