"""Tells where a job's time went: your own metrics, and a training job's steps and phases.

There is nothing to initialise or flush, and recording never raises.
"""

from __future__ import annotations

import os
import sys

# Such a Python would load the extension and crash.
if "t" in sys.abiflags:
    raise ImportError("jobmeter needs a Python with the GIL, and this one is free-threaded")

from ._client import VERSION as __version__
from ._client import Counter, Gauge, Histogram, counter, gauge, histogram, step, total_steps
from ._phase import Phase, phase

# Importing typing would take longer than all the rest.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__all__ = [
    "Counter",
    "Gauge",
    "Histogram",
    "Phase",
    "__version__",
    "counter",
    "gauge",
    "histogram",
    "phase",
    "report",
    "step",
    "total_steps",
]


def report(job: str | int | None = None) -> dict[str, Any]:
    """What `jobmeter report --json` prints: by default of JOBMETER_JOB, else of the newest job.

    Raises FileNotFoundError if there is no such job, and OSError if it cannot be read.
    """
    import json

    from ._report import report_json

    name = (os.environ.get("JOBMETER_JOB") or None) if job is None else str(job)
    value: dict[str, Any] = json.loads(report_json(name))
    return value
