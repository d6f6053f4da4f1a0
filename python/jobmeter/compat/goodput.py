"""Google's recorder and calculator."""

from ._calculator import GoodputCalculator
from ._recorder import GoodputRecorder
from .goodput_utils import (
    BadputType,
    GoodputType,
    IntervalMetricType,
    IntervalWorkloadMetricDetails,
    MetricType,
    UnproductiveTimeDict,
    WorkloadMetricDetails,
    get_timestamp_from_log_entry,
)

__all__ = [
    "BadputType",
    "GoodputCalculator",
    "GoodputRecorder",
    "GoodputType",
    "IntervalMetricType",
    "IntervalWorkloadMetricDetails",
    "MetricType",
    "UnproductiveTimeDict",
    "WorkloadMetricDetails",
    "get_timestamp_from_log_entry",
]
