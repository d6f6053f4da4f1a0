"""The API of Google's ml-goodput-measurement 0.2.3, on jobmeter's event log and ledger."""

from . import goodput, goodput_elastic, goodput_utils, measurement, monitoring, monitoring_elastic
from ._aliases import install
from .checkpoint_logger import OrbaxLogger

__all__ = [
    "OrbaxLogger",
    "goodput",
    "goodput_elastic",
    "goodput_utils",
    "install",
    "measurement",
    "monitoring",
    "monitoring_elastic",
]
